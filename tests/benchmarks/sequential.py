"""The sequential methods in detail. Name the parts to run; with none, all of them run."""

import argparse
from functools import partial

import numpy as np
from _runs import header, paired_ratio, random_means, row, sample

import qlearn
from qlearn.instances import INSTANCES

PAIR = "shallow", "top-two"


def errors(runs=1000):
    """Wrong answers, and runs in which an interval missed, where the gap barely exceeds a tie."""
    cases = {"two arms": [0.5, 0.449], "eight near-ties": [0.5] + [0.449] * 7}
    header("Case", "δ", *(f"{name}: {what}" for name in PAIR for what in ("wrong", "missed")))
    for name, means in cases.items():
        for delta in 0.3, 0.1, 0.01:
            found = [sample(means, runs, 1, delta, method=each, tolerance=0.05) for each in PAIR]
            rates = [rate for each in found for rate in (each.wrong.mean(), each.missed.mean())]
            row(name, delta, *(f"{rate:.1%}" for rate in rates))


def scaling(runs=60):
    """The exponent of queries against the gap."""
    gaps = [0.1, 0.03, 0.01, 0.003, 0.001]
    header("Method", *(f"gap {gap}" for gap in gaps), "exponent")
    for name in PAIR:
        found = [sample([0.5, 0.5 - gap], runs, method=name, tolerance=gap / 100) for gap in gaps]
        slope = np.polyfit(np.log(gaps), np.log([each.mean for each in found]), 1)[0]
        row(name, *found, f"{slope:.2f}")


def random(runs=15):
    """How many times more queries top-two needs, on the same random instances."""
    centres = {"near 0": 0, "near ½": 0.5, "near 1": 1}
    header("K", "m", *centres)
    for count, m in (2, 1), (5, 1), (5, 3), (20, 1), (20, 3), (200, 1), (200, 3):
        cells = []
        for centre in centres.values():
            draw = random_means(count, centre, m)
            ours, theirs = (sample(draw, runs, m, method=name) for name in PAIR)
            cells.append(paired_ratio(theirs, ours, digits=1))
        row(count, m, *cells)


def batches(runs=200):
    """The rounds of a run on setting 4."""
    header("Method", "batches, mean", "most", "queries")
    for name in PAIR:
        found = sample(INSTANCES["setting 4"], runs, method=name)
        row(name, f"{found.batches.mean():.0f}", f"{found.batches.max():.0f}", found)


def depth(runs=50):
    """Queries on setting 3 under a depth limit."""
    limits = [1, 3, 5, 11, 31, None]
    header("max_depth", *(limit or "none" for limit in limits))
    row("queries", *(sample(INSTANCES["setting 3"], runs, max_depth=each) for each in limits))


def estimation(runs=100):
    """Queries × ε of the estimator `shallow` at δ = 0.05, and the share of misses."""
    means = [0, 0.05, 0.3, 0.5, 0.8, 1]
    header("ε", *(f"μ = {mean}" for mean in means))
    for epsilon in 0.01, 0.001:
        cells = []
        for mean in means:
            estimate = partial(qlearn.estimate, mean, epsilon, method="shallow", device="exact")
            found = [estimate(seed=seed) for seed in range(runs)]
            missed = np.mean([not each.interval[0] <= mean <= each.interval[1] for each in found])
            cells.append(
                f"{epsilon * np.mean([each.queries for each in found]):.1f} ({missed:.0%})"
            )
        row(epsilon, *cells)


PARTS = {part.__name__: part for part in (errors, scaling, random, batches, depth, estimation)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
parser.add_argument("--runs", type=int, help="Runs for each figure, in place of the part's own.")
options = parser.parse_args()
for name in options.parts or PARTS:
    print(f"\n{name}: {PARTS[name].__doc__}\n")
    PARTS[name](*filter(None, [options.runs]))
