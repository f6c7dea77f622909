"""The price of one answer by `paired`, and its errors under drift.

Name the tables to print: instances, random, top, bound, drift, within. By default, all.

The rival is `top-two`, which plans by queries as a sampler that ignores prices would. It is billed
one job for each batch, and is held to no limits. `paired` keeps to each device's limits, and
mirrors its jobs on Braket.
"""

import sys
from bisect import bisect_left
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from _classical_rivals import top_lower_bound
from _runs import header, random_means, row
from scipy.stats import binom

import qlearn
from qlearn.backends.drivers.profiles import find_profile
from qlearn.questions.fixed_job import shots_to_certify

sys.path.insert(0, str(Path(__file__).parents[1]))
import drifting

TARIFFS = {
    "IBM": qlearn.Tariff(job=3.2, shot=0.00041),
    "Garnet": qlearn.Tariff(job=0.3, shot=0.00145),
    "Forte": qlearn.Tariff(job=0.3, shot=0.08),
}
PROFILES = {"IBM": "ibm.hardware", "Garnet": "braket.hardware", "Forte": "braket.forte"}
#: The share of the loss at each time of a job, from 0 to 1.
CURVES = {
    "linear": lambda time: time,
    "settling": lambda time: 1 - np.exp(-5 * time),
    "a step": lambda time: time > 0.3,
}
DRIFTS = {
    "wandering": drifting.wandering,
    "decline": drifting.declining,
    # Late enough that many shots have run on each side of it.
    "jump": partial(drifting.jumping, jobs=(10, 30)),
}
INSTANCES = [0.5, 0.4, 0.3, 0.2], [0.5, 0.48, 0.46, 0.44]
# Tuning used other seeds, and other instances.
FIRST_SEED = 10**6


def generators(runs):
    return map(np.random.default_rng, range(FIRST_SEED, FIRST_SEED + runs))


def sample(instance, runs, m=1, **options):
    """Jobs, shots and whether the answer was wrong, with an entry for each run."""
    rows = []
    for rng in generators(runs):
        means = rng.permutation(instance(rng) if callable(instance) else instance)
        result = qlearn.top_arms(means, m, device="exact", noise="any", seed=rng, **options)
        lead = means[list(result.arms)].min() - np.delete(means, result.arms).max()
        rows.append((result.batches, result.shots, lead < -result.tolerance))
    return np.array(rows).T


def on_device(name, instance, runs, m=1):
    """The same for `paired`, within a device's limits. The shots are those that are paid for."""
    rows, limits = [], vars(find_profile(PROFILES[name]).limits)
    for rng in generators(runs):
        means = rng.permutation(instance(rng) if callable(instance) else instance)
        backend = drifting.Drifting(means, drifting.steady, rng, None, name == "IBM", **limits)
        standing = drifting.last_standing(backend, m=m, tariff=TARIFFS[name])
        shots = sum(circuit.shots for job in backend.jobs for circuit in job)
        rows.append((len(backend.jobs), shots, drifting.is_wrong(standing, means)))
    return np.array(rows).T


def bill(tariff, jobs, shots, *_):
    return tariff.job * jobs + tariff.shot * shots


def with_error(values):
    digits = 2 if values.mean() < 20 else 1 if values.mean() < 200 else 0
    return f"{values.mean():,.{digits}f} ± {values.std() / np.sqrt(len(values)):.{digits}f}"


def ratio(first, second):
    """Of the means, with its standard error."""
    value = first.mean() / second.mean()
    return f"{value:.2f} ± {(first - value * second).std() / second.mean() / len(first) ** 0.5:.2f}"


def shots_to_guess(means):
    """The fewest equal shots with which the highest count is the best arm's 95% of the time."""
    best, *others = sorted(means, reverse=True)

    def is_enough(shots):
        counts = np.arange(shots + 1)
        # Half of a tie is won.
        beaten = [binom.cdf(counts, shots, p) - binom.pmf(counts, shots, p) / 2 for p in others]
        return binom.pmf(counts, shots, best) @ np.prod(beaten, axis=0) >= 0.95

    return bisect_left(range(10**5), True, key=is_enough)


def instances():
    header(
        "Means", "Tariff", "`paired`", "Its jobs", "Wrong", "`top-two`", "One fixed job", "No test"
    )
    for means in INSTANCES:
        rival = sample(means, 200, method="top-two")
        fixed, guess = (len(means) * shots(means) for shots in (shots_to_certify, shots_to_guess))
        for (name, tariff), runs in zip(TARIFFS.items(), (400, 200, 100), strict=True):
            jobs, shots, wrong = on_device(name, means, runs)
            row(
                ", ".join(map(str, means)),
                name,
                with_error(bill(tariff, jobs, shots)),
                f"{jobs.mean():.1f} (at most {jobs.max()})",
                f"{wrong.sum()} of {runs:,}",
                with_error(bill(tariff, *rival)),
                f"{bill(tariff, 1, fixed):,.2f}",
                f"{bill(tariff, 1, guess):,.2f}",
            )


def _beside_top_two(cases, runs):
    header("Arms", "Means near", *TARIFFS)
    wrong = 0
    for count, m, centre in cases:
        draw, cells = random_means(count, centre, m), []
        rival = sample(draw, runs, m, method="top-two")
        for name, tariff in TARIFFS.items():
            now = on_device(name, draw, runs, m)
            cells.append(ratio(bill(tariff, *now), bill(tariff, *rival)))
            wrong += now[2].sum()
        row(count if m == 1 else f"top {m} of {count}", centre, *cells)
    print(f"\n{wrong} of {len(cases) * len(TARIFFS) * runs:,} answers were wrong.")


def random():
    _beside_top_two([(count, 1, centre) for count in (2, 10, 50) for centre in (0, 0.5, 1)], 60)


def top():
    _beside_top_two([(10, 3, 0.5), (30, 10, 0.5)], 40)


def bound(runs=200):
    header("Top 3 of 10", "Shots over the lower bound")
    for name, instance in {
        "Evenly from 0.7 to 0.25": np.linspace(0.7, 0.25, 10),
        "Random, near ½": random_means(10, 0.5, 3),
        "Three at 0.55, seven at 0.45": [0.55] * 3 + [0.45] * 7,
    }.items():
        drawn = (instance(rng) if callable(instance) else instance for rng in generators(runs))
        least = [top_lower_bound(means, 3, 0.05) for means in drawn]
        row(name, with_error(sample(instance, runs, 3)[1] / least))


def drift(runs=200):
    header("Drift", "`paired`, IBM", "`paired`, no tariff", "`top-two`")
    for name, law in DRIFTS.items():
        cells = []
        for options in {"tariff": TARIFFS["IBM"]}, {}, {"method": "top-two"}:
            wrong = 0
            for rng in generators(runs):
                means = rng.permutation([0.505, 0.5, 0.5, 0.5, 0.5])
                standing = drifting.last_standing(drifting.Drifting(means, law, rng), **options)
                assert standing.status in ("separated", "within-tolerance")
                wrong += drifting.is_wrong(standing, means)
            cells.append(f"{wrong} of {runs}")
        row(name, *cells)


def within(runs=100, priced_as=("Garnet", "IBM")):
    header("Prices", "Loss", "One arm after the other", "A B B A", "Sliced")
    for prices, (name, curve) in product(priced_as, CURVES.items()):
        # Any fee for a circuit keeps a mirrored job from being sliced.
        tariffs = TARIFFS[prices], replace(TARIFFS[prices], circuit=1e-9), TARIFFS[prices]
        cells = []
        for column, tariff in enumerate(tariffs):
            wrong, means = 0, np.array([0.5, 0.505])
            for rng in generators(runs):
                # Billing keeps the arms' order for a device that is said to interleave.
                backend = drifting.Drifting(
                    means,
                    drifting.steady,
                    rng,
                    lambda time, f=curve: 1 - 0.06 * f(time),
                    not column,
                )
                wrong += drifting.is_wrong(drifting.last_standing(backend, tariff=tariff), means)
            cells.append(f"{wrong} of {runs}")
        row(prices, name, *cells)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (instances, random, top, bound, drift, within)}
    for title in sys.argv[1:] or tables:
        tables[title]()
        print()
