"""QAA beside both forms of peak-EWMA on providers that queue, and its way back after an outage.

python tests/benchmarks/queues.py cases | recovery
python tests/benchmarks/queues.py worlds [COUNT]
"""

import sys

import numpy as np
from routing import SEED, row

import qlearn
from qlearn.environments import Environment, Queues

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


def report(worlds, trials):
    row("case", "peak-EWMA, two", "peak-EWMA, all", "QAA", "over the better")
    ratios = []
    for name, world in worlds.items():
        *cells, ratio = compared(world, trials)
        row(name, *("{:.1f} / {:.0f}".format(*each) for each in cells), ratio.round(2))
        ratios.append(ratio)
    print("geometric mean", np.exp(np.log(ratios).mean(axis=0)).round(3))
    for limit in 1, 1.1:
        print(f"above {limit}:", (np.array(ratios) > limit).sum(axis=0), "of", len(ratios))


def cases():
    report(CASES, 3)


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


def worlds(count=8):
    drawn = [random_world(np.random.default_rng([SEED, each])) for each in range(int(count))]
    names = (
        f"{place}: {each.arms} providers, {each.load:.0%} load, {each.workers} workers"
        + ", outage" * bool(each.outages)
        for place, each in enumerate(drawn)
    )
    report(dict(zip(names, drawn, strict=True)), 1)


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
                "qaa", world, SEED, trials=200, rounds=end + tasks + 400, loss_range=None
            )
            show(f"σ = {sigma}, outage of {tasks}", world.plays, end, tasks + 300)
        world = Watched(sigma, slow_calls=20)
        qlearn.simulate("qaa", world, SEED, trials=200, rounds=3000, loss_range=None)
        show(f"σ = {sigma}, slow start", world.plays, 0, 2000)
    queued_recovery()


def queued_recovery():
    for tasks in 300, 1000:
        rounds, plays = 2000 + 2 * tasks + 400, []

        class Logged(qlearn.QAA):
            def ask(self, log=plays):
                log.append((decision := super().ask()).arm == 0)
                return decision

        world = Queues(load=0.3, outages=[(0, 2000 / rounds, (2000 + tasks) / rounds)])
        qlearn.simulate(Logged, world, SEED, trials=40, rounds=rounds)
        name = f"queues at 30% load, outage of {tasks}"
        show(name, np.reshape(plays, (rounds, -1)), 2000 + tasks, tasks + 300)


if __name__ == "__main__":
    part, *arguments = sys.argv[1:] or ["cases"]
    {each.__name__: each for each in (cases, worlds, recovery)}[part](*arguments)
