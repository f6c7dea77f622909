# %% [markdown]
# # Live routing
#
# Which provider should get the next task, when providers queue and may hang? We write an asyncio
# client with the policy `QAA`, and take it through a rush and an outage, beside peak-EWMA, the load
# balancer of service meshes.
#
# ## The idea
#
# A *policy* chooses a provider for each task, and later learns that task's *loss*, here its
# latency. A learner with a guarantee must weigh all of its history, so after a long calm it takes
# very long to believe in a change. `QAA` therefore has two parts. A cautious learner gives a *base
# law* $p$, which is a probability for each provider. A tracker of recent losses names a *leader*
# $m$. One step of amplitude amplification [1] then turns $p$ into
#
# $$q = \varsigma\,p + (1 - \varsigma)\,e_m ,$$
#
# where $e_m$ is the law that is all on the leader. If each loss is told before the next task is
# sent, $\varsigma$ is at least $1/4$, which is enough for [a guarantee](../docs/theory/qaa.md).
# Where tasks overlap there is no guarantee. `QAA` then learns how each provider's latency grows
# with its tasks in flight, and amplifies the one at which the next task would cost least.
#
# With three providers the step is a circuit on two qubits, and the measured bits are the number of
# the provider. Here the second one leads.

# %%
import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

one_round = qml.decompose(qlearn.templates.AmplifiedChoice, max_expansion=1)
draw = qml.draw(one_round, show_matrices=False, max_length=120)
print(draw(-0.8, -0.8, [0.3, 0.5, 0.2], 1, wires=[0, 1]))

# %% [markdown]
# On a device, each decision is one shot of that circuit. We `ask` for a decision, send the task,
# and `tell` the policy the loss. With `loss_range=None` it learns the scale of the losses itself.

# %%
policy = qlearn.QAA(["edge", "fog", "cloud"], loss_range=None, device="lightning.qubit", seed=1)
for _ in range(20):
    decision = policy.ask()
    policy.tell(decision, {"edge": 30, "fog": 55, "cloud": 90}[decision.arm])
print(policy.shots_spent, "shots; the law is now", policy.probabilities.round(2))

# %% [markdown]
# ## Providers that queue
#
# From here on we leave out `device`, and the policy draws from the same law in closed form. Each
# provider serves a few tasks at once, and the others wait. Together they can serve 470 a second.

# %%
SLOTS_AND_MS = {"edge": (6, 25), "fog": (8, 50), "cloud": (7, 100)}
#: The seconds and the tasks a second of each part of the day.
DAY = {"calm": (3, 120), "rush": (3, 380), "edge hangs": (3, 120), "calm again": (4, 120)}
TIMEOUT_S = 0.6


class Provider:
    def __init__(self, slots, mean_ms):
        self.slots, self.mean_ms, self.hangs = asyncio.Semaphore(slots), mean_ms, False

    async def serve(self, size):
        if self.hangs:
            await asyncio.Event().wait()
        async with self.slots:
            await asyncio.sleep(size * self.mean_ms / 1000)


# %% [markdown]
# ## The client
#
# This is all that a client needs: `ask` when a task leaves, and `tell` when it ends. A time-out is
# told as the latency that it cost. The policy is given neither the slots nor a clock.


# %%
async def send(policy, providers, size):
    decision, start = policy.ask(), time.monotonic()
    with suppress(TimeoutError):
        await asyncio.wait_for(providers[decision.arm].serve(size), TIMEOUT_S)
    latency_ms = 1000 * (time.monotonic() - start)
    policy.tell(decision, latency_ms)
    return decision.arm, latency_ms


# %% [markdown]
# ## A bad day
#
# Tasks of random sizes arrive at random times. Three clients live through the same day at once,
# each with providers of its own. Peak-EWMA picks the least recent peak latency × (tasks in
# flight + 1), among two random providers or among all.

# %%
rng, tasks, begins = np.random.default_rng(1), [], {}
for part, (seconds, rate) in DAY.items():
    begins[part] = begin = sum(DAY[each][0] for each in begins)
    for arrival in np.sort(rng.uniform(begin, begin + seconds, seconds * rate)):
        tasks.append((arrival, part, rng.lognormal(-0.125, 0.5)))


async def live_through_the_day(policy):
    providers = {name: Provider(*each) for name, each in SLOTS_AND_MS.items()}
    start, sent = time.monotonic(), []
    for arrival, part, size in tasks:
        await asyncio.sleep(start + arrival - time.monotonic())
        providers["edge"].hangs = part == "edge hangs"
        sent.append(asyncio.create_task(send(policy, providers, size)))
    return await asyncio.gather(*sent)


names, timed = list(SLOTS_AND_MS), {"timer": time.monotonic, "decay": 1.0}
policies = {
    "QAA": qlearn.QAA(names, loss_range=None, seed=1),
    "peak-EWMA, two": qlearn.policies.PeakEWMA(names, loss_range=None, seed=1, **timed),
    "peak-EWMA, all": qlearn.policies.PeakEWMAAll(names, loss_range=None, seed=1, **timed),
}


async def main():
    return await asyncio.gather(*map(live_through_the_day, policies.values()))


# A notebook's own thread already runs an event loop. A script can call asyncio.run directly.
with ThreadPoolExecutor(1) as thread:
    logs = dict(zip(policies, thread.submit(asyncio.run, main()).result(), strict=True))

# %%
arrivals, parts, _ = map(np.array, zip(*tasks, strict=True))
bins, edges = (2 * arrivals).astype(int), np.arange(2 * arrivals[-1] + 1) / 2
figure, axes = plt.subplots(4, figsize=(9, 8), sharex=True, layout="constrained")
print(f"{'mean / 99%, ms':16}", *(f"{part:>12}" for part in DAY))
for ax, (title, log) in zip(axes, logs.items(), strict=False):
    arms, latencies = map(np.array, zip(*log, strict=True))
    cells = (latencies[parts == part] for part in DAY)
    print(f"{title:16}", *(f"{each.mean():6.0f} /{np.quantile(each, 0.99):4.0f}" for each in cells))
    middles, counts = edges[: bins[-1] + 1] + 0.25, np.bincount(bins)
    shares = [np.bincount(bins, arms == each) / counts for each in names]
    ax.stackplot(middles, shares, labels=names, colors=["#4C9A8F", "#B5D9D3", "#E8E8E8"])
    ax.set(title=title, ylabel="share of tasks", ylim=(0, 1))
    colour = qlearn.plots.method_colour(title)
    axes[3].plot(middles, np.bincount(bins, latencies) / counts, color=colour, label=title)
for ax in axes:
    for begin in begins.values():
        ax.axvline(begin, color="black", linestyle="--", linewidth=1)
for ax in axes[0], axes[3]:
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
axes[3].set(ylabel="mean latency, ms", ylim=0, xlim=(0, edges[-1]))
axes[3].set_xticks(
    list(begins.values()), [f"{at} s\n{part}" for part, at in begins.items()], ha="left"
)
plt.show()

# %% [markdown]
# These are real times, so they differ a little from run to run.
#
# - **In the calm**, `QAA` keeps most tasks on `edge`. Peak-EWMA counts each task in flight as a
#   delay, also where a slot is free, and so sends more to slower providers.
# - **In the rush**, `QAA` spills over as the slots of `edge` fill.
# - **In the outage**, tasks pile up at `edge`, which turns the others away before the first
#   time-out. `QAA` then tries `edge` again now and then, and takes it back when it answers.
#
# ## Conclusion
#
# One `ask` and one `tell` make a router that sees queues and outages.
# [The benchmarks](../docs/benchmarks/routing.md) measure it over long runs, with the cases that
# peak-EWMA wins. [The guide](../docs/guide/routing.md) shows how to save it, share it among
# workers, and try it on `Queues` of your own.
#
# ## References
#
# 1. B. Cho, Y. Xiao, P. Hui and D. Dong, "Quantum Bandit With Amplitude Amplification Exploration
#    in an Adversarial Environment", IEEE Transactions on Knowledge and Data Engineering (2023),
#    doi:10.1109/TKDE.2023.3279207.
