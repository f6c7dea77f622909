"""QAA beside both forms of peak-EWMA on providers that queue, and its way back after an outage.

python tests/benchmarks/queues.py cases | recovery
python tests/benchmarks/queues.py worlds [COUNT] [FIRST]
"""

import heapq
import math
import random
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
from routing import SEED, row

import qlearn
from qlearn.environments import Environment, Queues
from qlearn.environments.queues import Traffic

TASKS = 15_000
CASES = {
    **{f"{load:.0%} load": Queues(load=load) for load in (0.2, 0.5, 0.8, 0.95)},
    "80%, from 8 workers": Queues(workers=8),
    "30%, the best hangs for a fifth of the run": Queues(load=0.3, outages=[(0, 0.4, 0.6)]),
    "70%, with 2, 4, 16 and 32 slots": Queues(slots=(2, 4, 16, 32), load=0.7),
}


def latency(policy, world, trials, **settings):
    """The mean and the 99th percentile, in ms."""
    run = qlearn.simulate(policy, world, SEED, trials=trials, rounds=TASKS, **settings)
    return world.timeout_ms * np.array([run.loss[:, -1].mean() / TASKS, run.percentile_99.mean()])


def compared(world, trials):
    """Each form of peak-EWMA with its better `idle_decay` for each figure, QAA, and the ratios."""
    two, every = (
        np.minimum(*(latency(name, world, trials, idle_decay=each) for each in (True, False)))
        for name in qlearn.policies.BALANCERS
    )
    ours = latency("qaa", world, trials)
    return two, every, ours, ours / np.minimum(two, every)


def cases():
    row("case", "peak-EWMA, two", "peak-EWMA, all", "QAA", "over the better")
    ratios = []
    for name, world in CASES.items():
        *cells, ratio = compared(world, 3)
        row(name, *("{:.1f} / {:.0f}".format(*each) for each in cells), ratio.round(2))
        ratios.append(ratio)
    print("geometric mean", np.exp(np.log(ratios).mean(axis=0)).round(3))


class PlainPeakEWMA:
    """`PeakEWMA` without its checks and laws, which would make hundreds of worlds take hours."""

    def __init__(self, choices, idle_decay, arms, seed, clock):
        self.choices, self.rate, self.clock = choices or arms, idle_decay / 1000, clock
        self.arms = [SimpleNamespace(arm=at, peak=None, stamp=0, tasks=0) for at in range(arms)]
        self.random = random.Random(seed)

    def faded(self, arm):
        return arm.peak * math.exp(self.rate * (arm.stamp - self.clock.now))

    def cost(self, arm):
        return 1e200 * arm.tasks if arm.peak is None else self.faded(arm) * (arm.tasks + 1)

    def ask(self):
        # Once every arm has answered there are no ties, and so no need to shuffle.
        is_sampled = self.choices == 2 or self.clock.now < 2000
        among = self.random.sample(self.arms, self.choices) if is_sampled else self.arms
        arm = min(among, key=self.cost)
        arm.tasks += 1
        return arm

    def tell(self, arm, loss):
        kept = math.exp((arm.stamp - self.clock.now) / 1000)
        is_peak = arm.peak is None or loss > self.faded(arm)
        arm.peak = loss if is_peak else kept * arm.peak + (1 - kept) * loss
        arm.stamp, arm.tasks = self.clock.now, arm.tasks - 1


def plain_latency(build, world, seed):
    """As `latency`, for one run in plain Python. A provider serves as in `Queues`."""
    rng, clock = np.random.default_rng(seed), SimpleNamespace(now=0.0)
    workers = [
        build(world.arms, int(each), clock) for each in rng.integers(2**32, size=world.workers)
    ]
    rate = world.load * np.divide(world.slots, world.means_ms).sum()
    times = rng.exponential(1 / rate, TASKS).cumsum().tolist()
    sizes = rng.lognormal(-(world.sigma**2) / 2, world.sigma, TASKS).tolist()
    free, in_flight, latencies = [[0.0] * each for each in world.slots], [], []
    for task, worker in enumerate(rng.choice(workers, TASKS)):
        while in_flight and in_flight[0][0] <= times[task]:
            clock.now, earlier, policy, decision = heapq.heappop(in_flight)
            policy.tell(decision, latencies[earlier] / world.timeout_ms)
        clock.now, taken = times[task], world.timeout_ms
        arm = (decision := worker.ask()).arm
        if not any(at == arm and start <= task / TASKS < stop for at, start, stop in world.outages):
            wait = max(free[arm][0] - clock.now, 0)
            taken = min(wait + sizes[task] * world.means_ms[arm], taken)
            heapq.heapreplace(free[arm], clock.now + max(wait, taken))
        heapq.heappush(in_flight, (clock.now + taken, task, worker, decision))
        latencies.append(taken)
    return np.mean(latencies), np.quantile(latencies, 0.99)


def plain_ratio(world, seeds):
    rivals = [partial(PlainPeakEWMA, choices, idle) for choices in (2, None) for idle in (0, 1)]
    ours, *others = (
        np.mean([plain_latency(build, world, seed) for seed in seeds], axis=0)
        for build in (lambda arms, seed, clock: qlearn.QAA(arms, seed=seed), *rivals)
    )
    return ours / np.min(others, axis=0)


def random_world(rng):
    arms = round(2 * 25 ** rng.random())
    slots = (40 ** rng.random(arms if rng.random() < 0.6 else 1) * np.ones(arms)).round()
    means, load = 10 * np.exp(rng.uniform(0, rng.uniform(0.5, 3), arms)), rng.uniform(0.1, 0.95)
    outages = [(means.argmin(), 0.4, 0.6)] if rng.random() < 0.25 else []
    if outages:
        # The load is a share of what the other providers can serve.
        load *= 1 - (slots / means)[means.argmin()] / (slots / means).sum()
    workers = rng.choice([1, 1, 1, 1, 1, 3, 6])
    return Queues(means, slots.astype(int), load, rng.uniform(0.3, 1.1), 1000, outages, workers)


def worlds(count=200, first=200):
    """A world above 1.1 gets four more runs, since one 99th percentile is noisy.

    Those before the 200th have informed the design, and are no fair test of it.
    """
    row("world", "providers", "load", "workers", "outage", "over the better", "in four more runs")
    ratios = []
    for place in range(int(first), int(first) + int(count)):
        world = random_world(np.random.default_rng([SEED, place]))
        ratios.append(ratio := plain_ratio(world, [[place, 0]]))
        if ratio.max() > 1.1:
            again = plain_ratio(world, [[place, run] for run in range(1, 5)])
            traits = world.arms, f"{world.load:.0%}", world.workers, bool(world.outages)
            row(place, *traits, ratio.round(2), again.round(2))
    print("geometric mean", np.exp(np.log(ratios).mean(axis=0)).round(3))
    for limit in 1, 1.1:
        print(f"above {limit}:", (np.array(ratios) > limit).sum(axis=0), "of", len(ratios))


class Watched(Environment):
    """Providers with no queues. The best times out in `outage`, or is slow in its first calls."""

    arms = 4

    def __init__(self, sigma, outage=(), slow_calls=0):
        self.sigma, self.outage, self.slow_calls, self.plays = sigma, outage, slow_calls, []

    def start(self, trials, rounds, rng):
        means = rng.permuted(np.tile([20.0, 30, 45, 80], (trials, 1)), axis=1)
        rows, best, calls = np.arange(trials), means.argmin(axis=1), np.zeros(trials)

        def step(now, law, played):
            if played is not None:
                self.plays.append(played == best)
                calls[:] += played == best
            losses = means * rng.lognormal(-(self.sigma**2) / 2, self.sigma, means.shape)
            losses[rows, best] *= np.where(calls < self.slow_calls, 10, 1)
            losses[rows, best] += 1000 * (now in self.outage)
            return np.minimum(losses, 1000)

        return step


def waits(plays, start):
    """In each trial, the tasks after `start` until the best has had over half of the last 100."""
    shares = np.lib.stride_tricks.sliding_window_view(plays[start:], 100, axis=0).mean(axis=2)
    return np.where((shares > 0.5).any(axis=0), (shares > 0.5).argmax(axis=0) + 100, np.inf)


def show(name, plays, start, limit):
    found = waits(np.array(plays), start)
    row(name, f"{np.median(found):,.0f}", limit, f"{np.mean(found <= limit):.1%}")


def recovery():
    row("case", "median tasks", "limit", "runs within it")
    for sigma in 0.3, 0.8:
        for tasks in 50, 300, 3000:
            world, end = Watched(sigma, range(2000, 2000 + tasks)), 2000 + tasks
            qlearn.simulate(
                "qaa", world, SEED, trials=500, rounds=end + tasks + 400, loss_range=None
            )
            show(f"σ = {sigma}, outage of {tasks}", world.plays, end, tasks + 300)
        world = Watched(sigma, slow_calls=20)
        qlearn.simulate("qaa", world, SEED, trials=500, rounds=2100, loss_range=None)
        show(f"σ = {sigma}, slow start", world.plays, 0, 2000)
    queued_recovery()


def queued_plays(world, rounds):
    """Whether each task went to the best provider."""
    plays = []

    class Logged(qlearn.QAA):
        def ask(self):
            plays.append((decision := super().ask()).arm == 0)
            return decision

    qlearn.simulate(Logged, world, SEED, trials=100, rounds=rounds)
    return np.reshape(plays, (rounds, -1))


class SlowStart(Queues):
    """The best provider's first 20 tasks take ten times as long."""

    def start(self, trials, rounds, rng):
        means, calls = np.tile(self.means_ms, (trials, 1)), np.zeros(trials)

        class Slowed(Traffic):
            def __call__(self, now, law, played):
                calls[:] += played == 0
                self._means = means * np.where(calls[:, None] < 20, [10, 1, 1, 1], 1)
                return super().__call__(now, law, played)

        return Slowed(self, trials, rounds, rng)


def queued_recovery():
    for tasks in 50, 300, 1000:
        rounds = 2000 + 2 * tasks + 300
        world = Queues(load=0.3, outages=[(0, 2000 / rounds, (2000 + tasks) / rounds)])
        show(f"queues, outage of {tasks}", queued_plays(world, rounds), 2000 + tasks, tasks + 300)
    show("queues, slow start", queued_plays(SlowStart(load=0.3), 2000), 0, 2000)


if __name__ == "__main__":
    part, *arguments = sys.argv[1:] or ["cases"]
    {each.__name__: each for each in (cases, worlds, recovery)}[part](*arguments)
