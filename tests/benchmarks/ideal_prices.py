"""What answers cost on a device without noise, under providers' tariffs.

Name the parts to run; with none, all of them run. "By queries" is the same method planned without
a tariff, and then billed one job for each batch.
"""

import argparse
import time

import numpy as np
from _runs import header, random_means, row, shuffled

import qlearn
from qlearn.questions.fixed_job import shots_to_certify

TARIFFS = {
    "IBM": qlearn.Tariff(job=3.2, shot=0.00041),
    "Garnet": qlearn.Tariff(job=0.3, shot=0.00145),
    "Forte": qlearn.Tariff(job=0.3, shot=0.08),
}
IBM = TARIFFS["IBM"]
#: The two-qubit gates within which each machine's signal fades, by its profile, at one a query.
DEPTHS = {"IBM": 300, "Garnet": 100, "Forte": 133}


def generators(runs):
    """Tuning used other seeds."""
    return map(np.random.default_rng, range(10**6, 10**6 + runs))


def identified(instance, runs, **options):
    """The results, and how many were wrong."""
    results, wrong = [], 0
    for rng in generators(runs):
        means = shuffled(instance, rng)
        results.append(result := qlearn.best_arm(means, device="exact", seed=rng, **options))
        wrong += means[result.arm] < means.max() - result.tolerance
    return results, wrong


def bills(results, tariff):
    return np.array([tariff.job * each.jobs + tariff.shot * each.shots for each in results])


def shown(results):
    costs, jobs = np.array([(each.cost, each.jobs) for each in results]).T
    digits = 2 if costs.mean() < 20 else 0
    error = costs.std(ddof=1) / np.sqrt(len(costs))
    return f"{costs.mean():,.{digits}f} ± {error:,.{digits}f} ({jobs.mean():.1f})"


def gaps(runs=20):
    """Dollars (and jobs) of both defaults under the IBM tariff. All rivals trail by the gap."""
    header("Arms", "Gap", "Quantum", "Classical", "One fixed job", "Quantum / classical", "Wrong")
    for count in 2, 4, 20:
        for gap in 0.9, 0.3, 0.1, 0.03, 0.01, 0.003:
            means = np.array([0.5 + gap / 2] + [0.5 - gap / 2] * (count - 1))
            (quantum, wrong), (classical, _) = (
                identified(means, runs, tariff=IBM, noise=noise, max_depth=DEPTHS["IBM"])
                for noise in ("none", "any")
            )
            fixed = IBM.job + IBM.shot * count * shots_to_certify(means)
            ratio = bills(quantum, IBM).mean() / bills(classical, IBM).mean()
            row(
                count, gap, shown(quantum), shown(classical), f"{fixed:,.2f}", f"{ratio:.3f}", wrong
            )


def planning(runs=40):
    """The cost when planned by price over that when planned by queries, as a geometric mean."""
    header("Method", "Arms", *TARIFFS, "Wrong")
    for method in "shallow", "top-two":
        for count in 2, 5, 20:

            def draw(rng, count=count):
                return random_means(count, rng.choice([0, 0.5, 1]))(rng)

            options = {"method": method, "max_depth": min(DEPTHS.values())}
            by_queries, _ = identified(draw, runs, **options)
            cells, wrong = [], 0
            for tariff in TARIFFS.values():
                priced, more = identified(draw, runs, tariff=tariff, **options)
                logs = np.log(bills(priced, tariff) / bills(by_queries, tariff))
                ratio = np.exp(logs.mean())
                cells.append(f"{ratio:.2f} ± {ratio * logs.std(ddof=1) / np.sqrt(runs):.2f}")
                wrong += more
            row(method, count, *cells, wrong)


def estimation(runs=30):
    """Dollars (and jobs) of an estimate, at means drawn uniformly, with no deeper shot than 100."""
    header("ε", "Tariff", "auto", "Its method", "shallow, by queries", "classical", "Misses")
    for epsilon in 0.01, 0.001:

        def estimated(epsilon=epsilon, **options):
            options |= {"device": "exact", "max_depth": min(DEPTHS.values())}
            return [
                (mean := rng.random(), qlearn.estimate(mean, epsilon, seed=rng, **options))
                for rng in generators(runs)
            ]

        _, by_queries = zip(*estimated(method="shallow"), strict=True)
        _, plain = zip(*estimated(method="classical"), strict=True)
        for name, tariff in TARIFFS.items():
            found = estimated(tariff=tariff)
            misses = sum(abs(result.value - mean) > epsilon for mean, result in found)
            others = (f"{bills(each, tariff).mean():,.2f}" for each in (by_queries, plain))
            results = [result for _, result in found]
            row(epsilon, name, shown(results), results[0].method, *others, misses)


def fixed_budget(runs=200):
    """Wrong answers of `likeliest_best` for 15 dollars, on the means 0.5, 0.49, … 0.43."""
    methods = "shallow", "top-two", "sequential-halving", "successive-rejects"
    header("Tariff", *methods)
    for name in "IBM", "Garnet":
        cells = []
        for method in methods:
            options = {"method": method, "tariff": TARIFFS[name], "max_cost": 15, "device": "exact"}
            options["max_depth"], wrong = DEPTHS[name], 0
            for rng in generators(runs):
                means = rng.permutation(qlearn.instances.INSTANCES["close"])
                wrong += means[qlearn.likeliest_best(means, seed=rng, **options).arm] < 0.5
            cells.append(f"{wrong / runs:.1%}")
        row(name, *cells)


def worth_it(runs=3):
    """CPU seconds of `worth_it`, as the median of a few calls, beside one run of `best_arm`."""

    def seconds(call, means, **options):
        times = []
        for seed in range(runs if len(means) < 100 else 1):
            start = time.process_time()
            call(means, seed=seed, **options)
            times.append(time.process_time() - start)
        return np.median(times)

    header("Arms", "Gap", "No tariff", "IBM", "best_arm on exact")
    for count, gap in (4, 0.05), (4, 0.005), (40, 0.05), (400, 0.05):
        means = [0.5, *np.linspace(0.5 - gap, 0.3, count - 1)]
        one = seconds(qlearn.best_arm, means, device="exact")
        times = (seconds(qlearn.worth_it, means, tariff=tariff) for tariff in (None, IBM))
        row(count, gap, *(f"{each:.1f}" for each in times), f"{one:.3f}")


PARTS = {part.__name__: part for part in (gaps, planning, estimation, fixed_budget, worth_it)}
if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--runs", type=int, help="Runs for each figure.")
    options = parser.parse_args()
    for name in options.parts or PARTS:
        print(f"\n{name}: {PARTS[name].__doc__}\n")
        PARTS[name](*filter(None, [options.runs]))
