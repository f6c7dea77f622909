"""What "auto" costs beside the best named method, on random tasks of each kind.

`tasks` gives that table, `variance` the plain estimator's shots beside the normal law's, and `grid`
the likeliest best point of a QAOA grid beside halving by hand.
"""

import argparse
import itertools

import numpy as np
import pennylane as qml
from _runs import header, row
from scipy.stats import gmean, norm

import qlearn
from qlearn.base.errors import TooLargeError

TARIFFS = {"no": None, "IBM": "ibm.hardware", "Forte": qlearn.Tariff(job=0.3, shot=0.08)}


def any_mean(rng):
    """Half of them are uniform, and half lie within 0.001 to 0.1 of an end."""
    near = 10 ** rng.uniform(-3, -1)
    return rng.uniform() if rng.random() < 0.5 else rng.choice([near, 1 - near])


def close_means(rng, most):
    gap = 0.02 * 5 ** rng.random()
    trailing = gap * rng.uniform(1, 3, rng.integers(1, most))
    return rng.permutation(rng.uniform(0.35, 0.9) - np.append(0, trailing))


def successes(rng):
    return lambda mean: mean


def rewards(rng):
    """Makes oracles of given means, whose range a rare reward widens by 1 to 10.

    In half of the tasks, a term of mean 0 does not commute with the rest.
    """
    wider, across = 10 ** rng.random(), rng.choice([0, 0.3])
    reward = 0.5 * (qml.I(0) - qml.Z(0)) + 0.5 * wider * (qml.I(1) - qml.Z(1))
    reward = reward + across * qml.Y(0) if across else reward

    def oracle(mean):
        chances = np.array([0.99 * mean, 0.01 * mean / wider])
        angles = 2 * np.arcsin(chances**0.5)
        return qlearn.Oracle(lambda: [qml.RY(angles[0], 0), qml.RY(angles[1], 1)], reward=reward)

    return oracle


def spent(result):
    return result.queries if result.cost is None else result.cost


def an_estimate(rng, arm, **options):
    mean, epsilon = any_mean(rng), 10 ** rng.uniform(-3, -2)
    return spent(qlearn.estimate(arm(mean), epsilon, seed=rng, **options))


def a_relative_estimate(rng, arm, **options):
    mean, relative = 10 ** rng.uniform(-3, -0.3), rng.uniform(0.05, 0.2)
    return spent(qlearn.estimate(arm(mean), relative=relative, seed=rng, **options))


def a_threshold(rng, arm, **options):
    level, count = rng.uniform(0.2, 0.8), rng.integers(1, 5)
    means = level + rng.choice([-1, 1], count) * 0.02 * 5 ** rng.random(count)
    return spent(qlearn.threshold(list(map(arm, means)), level, seed=rng, **options))


def a_best_arm(rng, arm, **options):
    return spent(qlearn.best_arm(list(map(arm, close_means(rng, 8))), seed=rng, **options))


def a_fixed_budget(rng, arm, **options):
    """The cost of a fixed budget is the regret: the best mean less the chosen one."""
    means = rng.uniform(0.3, 0.7) + 0.04 * rng.normal(size=int(4 * 10 ** rng.random()))
    limit = {"budget": 30 * len(means)}
    if options["tariff"] == TARIFFS["IBM"]:
        limit = {"max_cost": rng.uniform(7, 20)}
    elif options["tariff"]:
        limit = {"max_cost": 100 * options["tariff"].shot * len(means) + 2}
    chosen = qlearn.likeliest_best(list(map(arm, means)), seed=rng, **limit, **options).arm
    return means.max() - means[chosen]


# Each kind's named methods: for any device, for ideal ones, and for rewards on those. The papers'
# algorithms send a job for every few shots, and cost many times more on the page about
# identification.
KINDS = {
    "estimate": (an_estimate, ["classical"], ["tapered", "shallow", "qpe"], []),
    "relative": (a_relative_estimate, ["classical"], ["shallow"], []),
    "threshold": (a_threshold, ["classical"], ["shallow"], ["hybrid"]),
    "best arm": (a_best_arm, ["paired", "top-two"], ["shallow"], ["hybrid"]),
    "fixed budget": (
        a_fixed_budget,
        ["top-two", "sequential-halving", "successive-rejects"],
        ["shallow"],
        ["hybrid"],
    ),
}
SHOTS = {"successes": successes, "rewards": rewards}
# The defaults were tuned on other seeds.
FIRST_SEED = 10**6


def cost_of(task, shot, seed, **options):
    """NaN where a named method refuses, as halving does terms that do not commute, under noise."""
    rng = np.random.default_rng(seed)
    try:
        return task(rng, SHOTS[shot](rng), device="exact", **options)
    except TooLargeError:
        if options["method"] == "auto":
            raise
        return np.nan


def tasks(runs, shots, kinds, noises, tariffs):
    header("Shots", "Task", "Device", "Tariff", "Best named method", "auto / best")
    for shot, kind, noise, tariff in itertools.product(shots, kinds, noises, tariffs):
        task, plain, quantum, mixed = KINDS[kind]
        is_regret, costs, ratios = task is a_fixed_budget, {}, {}
        seeds = range(FIRST_SEED, FIRST_SEED + runs * (4 if is_regret else 1))
        named = plain + (quantum + mixed * (shot == "rewards")) * (noise == "none")
        for method in ["auto", *named]:
            options = {"method": method, "noise": noise, "tariff": TARIFFS[tariff]}
            costs[method] = np.array([cost_of(task, shot, seed, **options) for seed in seeds])
        for method in named:
            both = np.array([costs["auto"], costs[method]])[:, np.isfinite(costs[method])] + 1e-12
            default, own = both.mean(axis=1) if is_regret else gmean(both, axis=1)
            ratios[method] = default / own
        best, device = max(ratios, key=ratios.get), "ideal" if noise == "none" else "noisy"
        row(shot, kind, device, tariff, best, f"{ratios[best]:.2f}")


def three_values(chance):
    """A rare large reward beside a small common one."""

    def circuit():
        qml.RY(2 * np.arcsin(chance**0.5), 0)
        qml.Hadamard(1)

    oracle = qlearn.Oracle(circuit, reward=lambda bits: bits[0] + 0.001 * bits[1])
    return oracle, chance + 0.0005, chance * (1 - chance) + 0.0005**2


def variance(runs):
    header("Shot", "Mean", "Rarer outcomes", "Shots / normal law's", "Over 1.5", "Jobs", "Misses")
    cases = [("success", p, 300) for p in (0.001, 0.1, 0.5, 0.999)]
    cases += [("success", p, 3000) for p in (0.001, 0.5)]
    cases += [("reward", p, rare) for p in (0.001, 0.5) for rare in (300, 3000)]
    for kind, p, rare in cases:
        oracle, mean, spread = three_values(p) if kind == "reward" else (p, p, p * (1 - p))
        shots = rare / min(p, 1 - p)
        epsilon = norm.isf(0.025) * np.sqrt(spread / shots)
        found = [
            qlearn.estimate(oracle, epsilon, device="exact", noise="any", seed=seed)
            for seed in range(runs)
        ]
        ratios = np.array([each.shots for each in found]) / shots
        misses = np.mean([not each.interval[0] <= mean <= each.interval[1] for each in found])
        jobs = np.mean([each.jobs for each in found])
        figures = f"{ratios.mean():.2f}", f"{np.mean(ratios > 1.5):.0%}", f"{jobs:.1f}"
        row(kind, p, f"{rare:,}", *figures, f"{misses:.0%}")


def grid(runs, money=25):
    """One-layer QAOA on a ring of 8 nodes with its 4 diagonals. The reward is the share cut."""
    edges = [(node, (node + 1) % 8) for node in range(8)] + [(node, node + 4) for node in range(4)]

    def point(gamma, beta):
        def circuit():
            for node in range(8):
                qml.Hadamard(node)
            for edge in edges:
                qml.IsingZZ(-gamma, edge)
            for node in range(8):
                qml.RX(2 * beta, node)

        return qlearn.Oracle(circuit, reward=lambda b: np.mean([b[i] != b[j] for i, j in edges]))

    angles = list(itertools.product(np.linspace(0.3, 0.9, 7), np.linspace(0.25, 0.55, 7)))
    arms, rng = [point(*each) for each in angles], np.random.default_rng(0)
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    cuts = np.sum([bits[:, i] != bits[:, j] for i, j in edges], axis=0)
    laws = []
    for gamma, beta in angles:
        mixer = np.ones((1, 1))
        for _ in range(8):
            mixer = np.kron(mixer, qml.RX.compute_matrix(2 * beta))
        laws.append(np.abs(mixer @ np.exp(-1j * gamma * cuts) / 16) ** 2)
    laws = np.array(laws)
    means = laws @ cuts
    options = {"device": "exact", "noise": "any", "tariff": "ibm.hardware", "max_cost": money}
    found = [qlearn.likeliest_best(arms, seed=seed, **options) for seed in range(runs)]

    def halved(shots):
        """Two jobs with the same shots in all, of which the second has the best 7 points."""
        sums = rng.multinomial(shots // 98, laws) @ cuts
        kept = np.argsort(-sums)[:7]
        return kept[np.argmax(sums[kept] + rng.multinomial(shots // 14, laws[kept]) @ cuts)]

    # Each job has a fee of $3.20, and the rest buys shots at the price that qlearn paid.
    rate = (found[0].cost - 3.2 * found[0].jobs) / found[0].shots
    picks = {"auto": [each.arm for each in found]}
    picks["two rounds by hand"] = [halved(int((money - 6.4) / rate)) for _ in range(2000)]
    header("Method", "Within 0.01 of the best cut", "Mean regret, in edges")
    for name, chosen in picks.items():
        regrets = means.max() - means[chosen]
        row(name, f"{np.mean(regrets <= 0.01):.0%} of {len(chosen)}", f"{regrets.mean():.4f}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table", choices=["tasks", "variance", "grid"])
parser.add_argument("--runs", type=int, default=10)
parser.add_argument("--shots", nargs="+", default=list(SHOTS), choices=list(SHOTS))
parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=list(KINDS))
parser.add_argument("--noises", nargs="+", default=["none", "any"], choices=["none", "any"])
parser.add_argument("--tariffs", nargs="+", default=list(TARIFFS), choices=list(TARIFFS))
given = parser.parse_args()
if given.table == "tasks":
    tasks(given.runs, given.shots, given.kinds, given.noises, given.tariffs)
else:
    {"variance": variance, "grid": grid}[given.table](given.runs)
