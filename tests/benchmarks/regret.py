"""Regret of Quantum UCB beside the classical learners, by gap and by horizon.

python tests/benchmarks/regret.py [small_gaps | large_gaps | horizons]
"""

import sys
import time

import numpy as np

from qlearn.questions.play import play


def cell(gap, horizon, method, runs):
    """Mean regret ± its standard error on two arms around ½, and CPU seconds a run."""
    rng, start = np.random.default_rng(0), time.process_time()
    means = [0.5 - gap / 2, 0.5 + gap / 2]
    totals = [
        play(rng.permutation(means), horizon, method, "exact", seed=rng).total for _ in range(runs)
    ]
    error = np.std(totals, ddof=1) / np.sqrt(runs)
    seconds = (time.process_time() - start) / runs
    return f"{method} {np.mean(totals):6.1f} ± {error:4.1f} ({seconds:.2f} s)"


def by_gap(gaps):
    for gap in gaps:
        runs = {"q-ucb": 100, "thompson": 30, "kl-ucb": 15, "ucb1": 15}
        print(f"gap {gap:<5}", *(cell(gap, 10**6, *each) for each in runs.items()), flush=True)


def small_gaps():
    by_gap([0.002, 0.02])


def large_gaps():
    by_gap([0.1, 0.2, 0.3, 0.4, 0.8])


def horizons():
    for power in range(4, 10):
        print(f"gap 0.02, T = 1e{power}:", cell(0.02, 10**power, "q-ucb", 400), flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (small_gaps, large_gaps, horizons)}
    for name in sys.argv[1:] or parts:
        parts[name]()
