"""Queries of the strong search beside a plain list of the same arms, and how often it errs.

python tests/benchmarks/strong_search.py [scaling | families | tops | errors]
"""

import math
import sys

import numpy as np

from qlearn.arms.strong import StrongOracle
from qlearn.questions.top_arms import top_arms

ROUTES = "list", "strong", "auto"


def one_good(count, gap=0.1):
    return np.array([0.5] + [0.5 - gap] * (count - 1))


def tiers(count, lead=None):
    near = math.isqrt(count)
    return np.repeat([0.5, 0.5 - (lead or 0.1 / count**0.25), 0.4], [1, near, count - near - 1])


def clusters(count, rng):
    top, far = rng.uniform(0.3, 0.9), rng.uniform(0.05, 0.25)
    near = int(count ** rng.uniform(0.25, 0.75))
    close = far / rng.uniform(3, 15) * rng.uniform(1, 1.5, near)
    return top - np.r_[0, close, far * rng.uniform(1, 1.2, count - near - 1)]


FAMILIES = {
    "equal": lambda count, rng: one_good(count, rng.uniform(0.03, 0.2)),
    "ahead": lambda count, rng: np.r_[0.5, rng.uniform(0.2, 0.4, count - 1)],
    "clusters": clusters,
    "normal": lambda count, rng: rng.normal(0.5, 0.1, count).clip(0, 1),
    "skewed": lambda count, rng: rng.beta(1, 8, count),
    "uniform": lambda count, rng: rng.uniform(0.1, 0.9, count),
}


def is_wrong(result, means):
    lead = means[list(result.arms)].min() - np.delete(means, result.arms).max()
    return lead <= 0 if result.status == "separated" else lead < -result.tolerance


def measured(instances, route, m=1, **options):
    """Mean queries and the number of wrong answers. Each route gets the same shuffles and seeds."""
    queries, wrong = [], 0
    for seed, means in enumerate(instances):
        shuffled = np.random.default_rng([seed, 1]).permutation(means)
        arms, method = (shuffled, "auto") if route == "list" else (StrongOracle(shuffled), route)
        result = top_arms(arms, m, method=method, device="exact", seed=seed, **options)
        queries.append(result.queries)
        wrong += is_wrong(result, shuffled)
    return np.mean(queries), wrong


def power(sizes, queries):
    return np.polyfit(np.log(sizes), np.log(queries), 1)[0]


def scaling():
    counts = [4**each for each in range(4, 9)]
    for family, runs in (one_good, 10), (tiers, 20):
        found = [measured([family(each)] * runs, "strong") for each in counts]
        queries, wrong = zip(*found, strict=True)
        print(family.__name__, *(f"{each:,.0f}" for each in queries), sep=" | ")
        print(f"K^{power(counts, queries):.2f}, {sum(wrong)} wrong")
    for route, sizes, runs in ("auto", counts, 8), ("list", counts[:3], 3):
        queries = [measured([tiers(count)] * runs, route)[0] for count in sizes]
        print(f"tiers, {route}", *(f"{each:,.0f}" for each in queries), sep=" | ")


def families(*names):
    for name in names or FAMILIES:
        ratios, wrong = [], 0
        for count, runs in (16, 4), (64, 4), (128, 8), (256, 8), (512, 6), (1024, 4), (4096, 3):
            rng = np.random.default_rng([count, 2])
            # Among normal means, a few close races set the average.
            runs *= 3 if name == "normal" else 1
            instances = [FAMILIES[name](count, rng) for _ in range(runs)]
            (plain, _), (strong, _), (auto, errors) = (measured(instances, each) for each in ROUTES)
            ratios.append(auto / min(plain, strong))
            wrong += errors
            print(
                f"{name:9} K = {count:5,}: list {plain:9,.0f}, strong over list "
                f"{strong / plain:.2f}, auto over the cheaper {ratios[-1]:.2f}",
                flush=True,
            )
        print(f"{name:9} mean {np.mean(ratios):.2f}, {wrong} wrong")


def tops():
    sizes = 1, 4, 16, 64
    for route, runs in zip(ROUTES, (2, 8, 4), strict=True):
        queries = [
            measured([np.where(np.arange(1024) < m, 0.5, 0.4)] * runs, route, m)[0] for m in sizes
        ]
        print(
            route,
            *(f"{each:,.0f}" for each in queries),
            f"m^{power(sizes, queries):.2f}",
            sep=" | ",
        )


def errors():
    instances = {
        "one arm just past the tolerance": (one_good(16, 0.0105), 1),
        "the same behind a sieve": (tiers(1024, 0.0105), 1),
        "means of 1 and 0": (np.array([1.0] + [0.98] * 20 + [0.0] * 491), 1),
        "a tie for the lead": (np.r_[0.5, one_good(31)], 1),
        "top 3": (np.r_[0.9, 0.5, one_good(30)], 3),
    }
    for name, (means, m) in instances.items():
        _, wrong = measured([means] * 150, "strong", m, tolerance=0.01)
        print(f"{name:32} {wrong} of 150 wrong at δ = 0.05", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scaling, families, tops, errors)}
    for name in sys.argv[1:2] or parts:
        parts[name](*sys.argv[2:])
