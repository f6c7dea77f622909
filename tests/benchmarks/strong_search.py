"""Queries of the strong search beside the weak default, and how often it errs.

python tests/benchmarks/strong_search.py [scaling | crossover | shapes | errors | circuits]
"""

import sys
import time

import numpy as np

from qlearn.arms.strong import StrongOracle
from qlearn.questions.top_arms import top_arms


def one_good(count, gap=0.1):
    return np.array([0.5] + [0.5 - gap] * (count - 1))


def is_wrong(result, means):
    lead = means[list(result.arms)].min() - np.delete(means, result.arms).max()
    return lead <= 0 if result.status == "separated" else lead < -result.tolerance


def measured(means, route, runs, m=1, device="exact", **options):
    """Mean queries and the number of wrong answers, with the arms shuffled for each run."""
    rng, queries, wrong = np.random.default_rng(0), [], 0
    for _ in range(runs):
        shuffled = rng.permutation(means)
        settings = {"m": m, "device": device, "seed": rng, **options}
        if route == "weak":
            result = top_arms(shuffled, **settings)
        else:
            result = top_arms(StrongOracle(shuffled), method=route, **settings)
        queries.append(result.queries)
        wrong += is_wrong(result, shuffled)
    return np.mean(queries), wrong


def scaling():
    counts, queries = [4**power for power in range(2, 9)], []
    for count in counts:
        mean, wrong = measured(one_good(count), "strong", runs := 200 if count < 2000 else 40)
        queries.append(mean)
        print(
            f"K = {count:6,}: {mean:9,.0f} queries = {mean * 0.1 / count**0.5:.0f} √K/Δ, ", end=""
        )
        print(f"{wrong} of {runs} wrong")
    print(f"Queries grow as K^{np.polyfit(np.log(counts), np.log(queries), 1)[0]:.2f}")


def compared(name, means, runs, m=1):
    weak, strong, auto = (
        measured(means, route, runs * (1 if route == "weak" else 2), m)[0]
        for route in ("weak", "strong", "auto")
    )
    print(f"{name:32} weak {weak:9,.0f}  strong {strong:9,.0f}  auto {auto:9,.0f}", flush=True)


def crossover():
    for gap in 0.1, 0.02:
        for count in 8, 32, 48, 64, 96, 256:
            compared(f"gap {gap}, K = {count}", one_good(count, gap), 30 if count < 100 else 8)


def shapes():
    compared("256 evenly over [0.1, 0.9]", np.linspace(0.1, 0.9, 256), 8)
    compared("0.5, 255 evenly over [0.2, 0.4]", np.r_[0.5, np.linspace(0.2, 0.4, 255)], 8)
    compared("0.5, 0.495, 254 × 0.4", np.r_[0.495, one_good(255)], 8)
    compared("top 4: 4 × 0.5, 252 × 0.4", np.r_[[0.5] * 3, one_good(253)], 8, m=4)


def errors():
    instances = {
        "one good arm of 64": (one_good(64), 1),
        "one arm just past the tolerance": (one_good(16, 0.0105), 1),
        "means of 1 and 0": (np.array([1.0, 0.98, 0.98] + [0.0] * 13), 1),
        "a tie for the lead": (np.r_[0.5, one_good(31)], 1),
        "top 3": (np.r_[0.9, 0.5, one_good(30)], 3),
    }
    for name, (means, m) in instances.items():
        _, wrong = measured(means, "strong", 400, m, delta=0.05, tolerance=0.01)
        print(f"{name:32} {wrong} of 400 wrong at δ = 0.05", flush=True)


def circuits():
    for count in 3, 4, 64:
        start = time.process_time()
        mean, wrong = measured(one_good(count), "strong", 10, device="lightning.qubit")
        seconds = (time.process_time() - start) / 10
        print(f"K = {count}: {mean:,.0f} queries, {seconds:.2f} s a run, {wrong} of 10 wrong")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scaling, crossover, shapes, errors, circuits)}
    for name in sys.argv[1:] or parts:
        parts[name]()
