"""The cost of `threshold` on one arm, beside a race with a constant arm and two classical tests."""

import math

import numpy as np
from _runs import header, row
from scipy.stats import binom

import qlearn

DELTA, RUNS = 0.05, 40
CASES = (0.6, 0.5), (0.51, 0.5), (0.98, 0.99), (0.995, 0.99), (0.999, 0.99)
IBM = qlearn.Tariff(job=3.2, shot=0.00041)


def exact_test(mean, threshold):
    """The least size at which a two-sided exact binomial test finds the side 95% of the time."""
    if mean < threshold:
        mean, threshold = 1 - mean, 1 - threshold
    shots = np.arange(1, 10**5)
    critical = binom.isf(DELTA / 2, shots, threshold)
    return int(shots[np.argmax(binom.sf(critical, shots, mean) >= 1 - DELTA)])


def sprt(mean, threshold, runs=2000):
    """The mean shots until the likelihood ratio of the true mean to the threshold reaches 2/δ."""
    rng, ratios, total = np.random.default_rng(0), np.zeros(runs), 0
    steps = math.log(mean / threshold), math.log((1 - mean) / (1 - threshold))
    while len(ratios):
        total += len(ratios)
        ratios += np.where(rng.random(len(ratios)) < mean, *steps)
        ratios = ratios[ratios < math.log(2 / DELTA)]
    return total / runs


def cells(mean, threshold, **options):
    """The mean cost of `threshold`, and its ratio to that of the race."""
    settings = [{"delta": DELTA, "device": "exact", "seed": s} | options for s in range(RUNS)]
    alone = [qlearn.threshold(mean, threshold, **each) for each in settings]
    raced = [qlearn.best_arm([mean, threshold], **each) for each in settings]
    own, other = (np.mean([each.cost or each.queries for each in runs]) for runs in (alone, raced))
    return f"{own:,.{2 if 'tariff' in options else 0}f} ({own / other:.2f})"


if __name__ == "__main__":
    header("Mean", "Threshold", "Ideal", "Noisy", "Exact test", "SPRT", "Noisy, IBM", "Exact, IBM")
    for case in CASES:
        fixed = exact_test(*case)
        row(
            *case,
            cells(*case),
            cells(*case, noise="any"),
            f"{fixed:,}",
            f"{sprt(*case):,.0f}",
            cells(*case, noise="any", tariff=IBM),
            f"{IBM.job + IBM.shot * fixed:.2f}",
        )
