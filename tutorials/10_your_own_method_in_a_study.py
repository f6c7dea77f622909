# %% [markdown]
# # Your own method in a study
#
# You have an idea for a quantum estimator: is it right, and is it cheaper than those that exist?
#
# In qlearn a method is a plain function. It pays for measurements, gets their outcomes and never
# sees a true mean, so its cost can be set fairly beside that of any other. This tutorial derives an
# estimator, writes it in twenty lines, and tests it in a *study*: many trials of several methods on
# several problems. It builds on [the first tutorial](01_estimate_a_mean.py).

# %%
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml

import qlearn

# %% [markdown]
# ## The problem
#
# Our circuit is two layers of QAOA for the maximum cut of a graph with five nodes. We want its
# *mean*, the chance that it gives a maximum cut. Here it is with one Grover step.

# %%
oracle = qlearn.examples.max_cut_oracles()["p=2 step=0.8"]
qml.draw_mpl(oracle.qnode("default.qubit", steps=1), style="pennylane")()
plt.show()

# %% [markdown]
# ## The idea
#
# Write the mean as $\sin^2\theta$. A shot that uses the circuit or its inverse $n$ times costs $n$
# *queries*, and succeeds with probability $\sin^2(n\theta)$. The larger the *depth* $n$ is, the
# more a shot says about $\theta$. But the curve rises and falls, so we can invert it only if we
# already know on which slope $\theta$ lies.
#
# That suggests a loop, in the spirit of iterative amplitude estimation [1]. Keep an interval
# $[a, b]$ for $\theta$. The curve turns at the multiples of $\pi/2$, so take the largest $n$ for
# which $na$ and $nb$ lie in the same quarter turn. Then narrow the interval with shots of that
# depth, and go round again.

# %%
QUARTER = np.pi / 2


def deepest(low, high, limit):
    """The largest n for which sin²(nθ) only rises, or only falls, from `low` to `high`."""
    depths = range(int(min(QUARTER / (high - low), limit)), 1, -1)
    return next((n for n in depths if n * low // QUARTER == n * high // QUARTER), 1)


low, high = 0.62, 0.75
n, angles = deepest(low, high, np.inf), np.linspace(0, QUARTER, 500)
_, ax = plt.subplots(figsize=(7, 3.2), layout="constrained")
ax.plot(angles, np.sin(angles) ** 2, "--", label="a plain run")
ax.plot(angles, np.sin(n * angles) ** 2, label=f"depth {n}")
ax.axvspan(low, high, color="grey", alpha=0.25, label="the interval so far")
ax.set(xlabel="θ", ylabel="chance of success")
ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown]
# By Hoeffding's inequality, the share of successes in $N$ shots misses their true chance by more
# than $\sqrt{\ln(2/\delta_r)/2N}$ with probability at most $\delta_r$. We give round $r$ the share
# $\delta_r = \delta/(r(r + 1))$. These add up to $\delta$, so with probability $1 - \delta$ no
# round ever loses the true angle. An error in the mean is at most that in the angle, so we can stop
# when the interval is $2\varepsilon$ wide.
#
# ## The estimator
#
# An estimator is given `arms`, on which it calls `measure`, and the numbers `which` of the circuits
# to estimate. It returns an interval for each. `qlearn.Amplified(n)` is a shot of depth $n$.


# %%
def zoom_in(arms, arm, epsilon, delta, first_shots):
    low, high, rounds, depth, shots = 0.0, QUARTER, 0, 0, 0
    while high - low > 2 * epsilon:
        rounds += 1
        before, depth = depth, deepest(low, high, arms.max_depth)
        shots = first_shots if depth > before else 2 * shots  # if we cannot go deeper, look harder
        (counts,) = arms.measure([qlearn.Request(arm, qlearn.Amplified(depth), shots)])
        runs = sum(counts.values())
        radius = np.sqrt(np.log(2 * rounds * (rounds + 1) / delta) / (2 * runs))
        chances = np.clip(counts.get(1, 0) / runs + np.array([-radius, radius]), 0, 1)
        turns, slope = np.arcsin(np.sqrt(chances)), depth * low // QUARTER
        turns = QUARTER - turns[::-1] if slope % 2 else turns  # an odd slope falls
        low, high = np.clip((slope * QUARTER + turns) / depth, low, high)
    return qlearn.Interval.around_angle((low + high) / 2, (high - low) / 2)


def zoom(arms, which, epsilon, delta, rng, first_shots=100):
    return [zoom_in(arms, arm, epsilon, delta, first_shots) for arm in which]


zoom.NOISE = "none"  # Our argument needs a device without noise, and qlearn will hold us to that.

print(qlearn.estimate(oracle, epsilon=0.01, method=zoom, device="lightning.qubit", seed=1))

# %% [markdown]
# qlearn built the circuits, ran them and counted the queries. The same function would run on any
# other device.
#
# ## The study
#
# One run says little about a randomised method. A study is a dict, or a TOML file with the same
# keys. Ours compares `zoom` with plain runs and with qlearn's default, and *sweeps* the precision
# over four values. It runs on the default device of studies, `"exact"`, which draws outcomes from
# their known probabilities.

# %%
study = {
    "kind": "estimation",
    "instances": {"QAOA": oracle},
    "methods": [zoom, "classical", "tapered"],
    "settings": {"delta": 0.05},
    "sweep": {"epsilon": [0.03, 0.01, 0.003, 0.001]},
    "trials": 40,
    "seed": 1,
}
folder = tempfile.TemporaryDirectory()
file = Path(folder.name, "zoom.results.jsonl")
print(qlearn.run_study(study, file, workers=0))

# %% [markdown]
# `workers=0` runs the trials in this process, which suits a study this small. Without it, there is
# a process for each core.
#
# The column `covered` is the share of trials whose interval held the true mean. We promised 95%,
# and `zoom` does far better. That is a sign of waste: its intervals are wider than they need be.
#
# ## Change it, and run again
#
# Would fewer shots in each round be cheaper? qlearn stores each trial under a hash of everything
# that decides it, your code included. So when we add a variant, only its trials run.

# %%
study["methods"].append({"name": "zoom, 30 shots", "method": partial(zoom, first_shots=30)})
results = qlearn.run_study(study, file, workers=0)
print(f"{results.new_trials} new trials")

for method in "zoom", "zoom, 30 shots", "tapered":
    cell = results.summary(method, epsilon=0.001)
    print(f"{method:<16}{cell.mean['queries']:>8,.0f} ± {cell.standard_error('queries'):,.0f}")

results.plot()
plt.show()

# %% [markdown]
# The cost of `zoom` grows as $1/\varepsilon$, like that of the default, and so it overtakes plain
# runs as the precision gets finer. Fewer shots do help, but its constant stays far larger than the
# default's.
#
# For your own analysis, `results.rows()` gives a dict for each trial, ready for
# `pandas.DataFrame`, and `results.to_csv(path)` writes the same.

# %%
print(next(results.rows()))
folder.cleanup()

# %% [markdown]
# ## Conclusion
#
# A new estimator is one function. qlearn runs its circuits and counts their cost, and a study
# checks its promise and sets it beside the others, with error bars. Ours is right and has the
# quantum speed-up, but it throws away each round's counts. The built-in `"shallow"` uses the same
# circuits and [keeps them all](../docs/theory/sequential.md).
#
# The guide has the interfaces for [identifiers and policies](../docs/guide/extending.md) too, and
# shows how to run [a large study](../docs/guide/studies.md) from a file or on a cluster.
#
# ## References
#
# 1. D. Grinko, J. Gacon, C. Zoufal and S. Woerner, "Iterative Quantum Amplitude Estimation",
#    arXiv:1912.05559.
