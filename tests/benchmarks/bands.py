"""Queries for rewards whose range is far wider than their standard deviation σ.

python tests/benchmarks/bands.py [estimates] [races] [coverage] [--runs N]
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from _runs import header, row

import qlearn

sys.path.insert(0, str(Path(__file__).parents[1]))
from wide_rewards import normal, reward, spikes

EXACT = {"device": "exact"}


def estimates(runs):
    z, k = np.linspace(-7, 7, 1024), np.arange(1.0, 4097)
    cases = {f"Spikes at ±{size}": spikes(size) for size in (2, 8, 128)} | {
        "Normal, within ±4 σ": normal(4),
        "Normal, within ±32 σ": normal(32),
        "Call option": reward(np.maximum(np.exp(z / 2) - 1.5, 0), np.exp(-(z**2) / 2)),
        "Power law": reward(k, k**-4),
    }
    header("Reward", "Range / σ", "`tapered`", "`auto`", "90th percentile", "Jobs", "Misses")
    for name, (oracle, mean, deviation) in cases.items():
        epsilon = 0.02 * deviation
        whole = qlearn.estimate(oracle, epsilon, method="tapered", seed=0, **EXACT).queries
        results = [qlearn.estimate(oracle, epsilon, seed=seed, **EXACT) for seed in range(runs)]
        queries = [each.queries for each in results]
        row(
            name,
            f"{np.ptp(oracle.reward_range) / deviation:,.0f}",
            f"{whole:,}",
            _with_error(queries),
            f"{np.quantile(queries, 0.9):,.0f}",
            f"{np.mean([each.jobs for each in results]):.1f}",
            f"{np.mean([not low <= mean <= high for low, high in _intervals(results)]):.1%}",
        )


def coverage(runs):
    header("Chance of the rare value", "Queries", "Misses")
    for chance in 1e-2, 1e-3, 1e-5:
        usual = (1 - chance) / 3
        oracle, mean, _ = reward([0, 0.1, 0.2, 0.9 / chance], [usual, usual, usual, chance])
        results = [qlearn.estimate(oracle, 0.3, seed=seed, **EXACT) for seed in range(runs)]
        misses = np.mean([not low <= mean <= high for low, high in _intervals(results)])
        queries = _with_error([each.queries for each in results])
        row(f"{chance:g}", queries, f"{misses:.1%}")


def races(runs):
    methods = {
        "`shallow`": {"method": "shallow"},
        "`auto`": {},
        "Q-Elim, `tapered`": {"method": "q-elim", "estimator": "tapered"},
        "Q-Elim": {"method": "q-elim"},
        "Q-GapE, `tapered`": {"method": "q-gape", "estimator": "tapered"},
        "Q-GapE": {"method": "q-gape"},
    }
    header("Rewards", *methods, "Wrong")
    cases = [("Spikes at ±{}", spikes, size) for size in (2, 8, 128)]
    for name, kind, size in cases + [("Normal, within ±{} σ", normal, size) for size in (4, 32)]:
        oracles, cells, wrong = [kind(size, -gap).oracle for gap in (0, 0.1, 0.2, 0.4)], [], 0
        for options in methods.values():
            results = []
            for seed in range(runs):
                rng = np.random.default_rng(seed)
                arms = {at: oracles[at] for at in rng.permutation(len(oracles)).tolist()}
                results.append(qlearn.best_arm(arms, tolerance=0.01, seed=rng, **options, **EXACT))
            cells.append(_with_error([each.queries for each in results]))
            wrong += sum(each.arm != 0 for each in results)
        row(name.format(size), *cells, wrong)


def _intervals(results):
    return (each.interval for each in results)


def _with_error(queries):
    return f"{np.mean(queries):,.0f} ± {np.std(queries, ddof=1) / np.sqrt(len(queries)):,.0f}"


if __name__ == "__main__":
    parts = {each.__name__: each for each in (estimates, coverage, races)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--runs", type=int, default=20)
    given = parser.parse_args()
    for part in given.parts:
        parts[part](given.runs)
