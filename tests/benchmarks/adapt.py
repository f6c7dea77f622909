"""Choosing ADAPT-VQE's next operator, beside two baselines.

Run: python tests/benchmarks/adapt.py [selection] [check] [sizes]
"""

import resource
import sys
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pennylane as qml
from _runs import header, row
from ground_state import beh2, fermionic_pool, water
from scipy.stats import norm

sys.path.insert(0, str(Path(__file__).parents[1]))
from molecules import Exact, h4, lih

import qlearn
from qlearn.adapt.generators import Action
from qlearn.adapt.gradients import Gradients
from qlearn.backends.simulator import reading_law
from qlearn.circuits.observables import hermitian_sentence
from qlearn.methods.paired.grouping import pauli_terms

DELTA = 0.05
# The molecule, the steps, and the runs with commuting groups and by default.
CASES = {
    "H₄": (h4, (0, 2, 4), (6, 2)),
    "H₄, uneven": (lambda: h4((0.0, 1.3, 2.3, 3.9)), (0, 3), (6, 2)),
    "LiH": (lih, (0, 2, 4), (3, 2)),
    "BeH₂": (beh2, (0, 5, 9), (2, 0)),
}


def mean(values):
    values = np.array(values)
    return f"{values.mean():,.0f} ± {values.std(ddof=1) / np.sqrt(len(values)):,.0f}"


def deviations_alone(groups, state):
    """Of one shot of each gradient, in its own commuting groups and with Neyman's shares."""
    found = []
    for _, coefficients, own, *_ in groups:
        left, total = coefficients.summed, 0.0
        for group in own:
            law = reading_law(state, group.measurement)
            seen = np.flatnonzero(law > 1e-18)
            values, law = group.values(seen.tolist()) @ left[group.terms], law[seen]
            total += np.sqrt(law @ (values - law @ values) ** 2)
            left[group.terms] = 0
        found.append(total)
    return np.array(found)


def elimination(gradients, deviations, tolerance, rng):
    """The shots of successive elimination. It is told every variance, trusts the normal law, and
    pays nothing for looking after each round."""
    reach = norm.isf(DELTA / len(gradients))
    alive, sums, weight, shots = np.arange(len(gradients)), np.zeros(len(gradients)), 0.0, 0.0
    while True:
        # Each round brings all live arms to one precision, with 20% more shots.
        more = max(0.2 * weight, 1 / np.abs(gradients).max() ** 2)
        sums[alive] += more * rng.normal(gradients[alive], more**-0.5)
        weight, shots = weight + more, shots + more * (deviations[alive] ** 2).sum()
        sizes, radius = np.abs(sums[alive]) / weight, reach * weight**-0.5
        alive = alive[(sizes + 2 * radius > sizes.max() + tolerance) | (sizes == sizes.max())]
        if len(alive) == 1:
            return shots


def parameter_shift(molecule, exact, ansatz):
    """Each gradient's deviation at one shot a circuit, and the circuits of all gradients."""
    coefficients, words = molecule.hamiltonian.terms()
    groups = zip(*qml.pauli.group_observables(words, coefficients), strict=True)
    order = range(molecule.wires)
    parts = [qml.dot(list(sizes), terms).sparse_matrix(order) for terms, sizes in groups]
    rule = qml.gradients.generate_shift_rule((0.5, 1.0))
    variances = []
    for place in range(len(molecule.pool)):
        states = np.array(
            [exact.state([*ansatz[0], place], [*ansatz[1], shift]) for shift in rule[:, 1]]
        ).T
        images = [part @ states for part in parts]
        spread = sum(
            (np.abs(each) ** 2).sum(0) - (states.conj() * each).sum(0).real ** 2 for each in images
        )
        variances.append(rule[:, 0] ** 2 @ spread)
    return np.sqrt(variances), len(variances) * len(rule) * len(parts)


def fewest_shots(gradients, deviations, tolerance, rng):
    """For each circuit, so that the largest estimate is within the tolerance 95% of the time."""
    noise = deviations * rng.normal(size=(4000, len(gradients)))
    sizes = np.abs(gradients)
    for shots in np.ceil(1.05 ** np.arange(400)):
        chosen = np.abs(gradients + noise / np.sqrt(shots)).argmax(axis=1)
        if np.mean(sizes[chosen] >= sizes.max() - tolerance) >= 1 - DELTA:
            return int(shots)
    raise AssertionError


def selection():
    titles = "Molecule", "Step", "Largest gradients", "Plain, commuting", "Default"
    header(*titles, "Wrong", "Each alone", "`qml.AdaptiveOptimizer`")
    rng = np.random.default_rng(0)
    for name, (make, steps, runs) in CASES.items():
        molecule = make()
        exact, pool = Exact(molecule), molecule.pool
        energy = hermitian_sentence(molecule.hamiltonian)
        sums = Gradients(energy, list(map(Action, pool))).on(tuple(range(molecule.wires)))
        groups = [pauli_terms([each], False) for each in sums]
        for step in steps:
            ansatz = exact.after(step)
            gradients = exact.gradients(*ansatz)
            sizes = np.abs(gradients)
            tolerance, cells, wrong = 0.1 * sizes.max(), [], 0
            ways = {"method": "paired"}, {}
            for count, way in zip(runs, ways, strict=True):
                queries = []
                for seed in range(100, 100 + count):
                    order = np.random.default_rng(seed).permutation(len(pool))
                    problem = (
                        molecule.ansatz(*ansatz),
                        molecule.hamiltonian,
                        [pool[k] for k in order],
                    )
                    result = qlearn.adapt.select(
                        *problem, DELTA, tolerance, "exact", seed=seed, **way
                    )
                    queries.append(result.queries)
                    wrong += sizes[order[result.arm]] < sizes.max() - tolerance
                cells.append(mean(queries) if queries else "")
            alone = deviations_alone(groups, exact.state(*ansatz))
            eliminated = np.mean(
                [elimination(gradients, alone, tolerance, rng) for _ in range(200)]
            )
            deviations, circuits = parameter_shift(molecule, exact, ansatz)
            shifted = circuits * fewest_shots(gradients, deviations, tolerance, rng)
            largest = "{:.3f}, {:.3f}".format(*np.sort(sizes)[:-3:-1])
            figures = f"{wrong} of {sum(runs)}", f"{eliminated:,.0f}", f"{shifted:,}"
            row(name, step, largest, *cells, *figures)


def check(runs=3):
    """Runs PennyLane's optimizer itself, to check the model of its shots and of its errors."""
    molecule = h4()
    exact, pool = Exact(molecule), molecule.pool
    gradients = exact.gradients()
    deviations, circuits = parameter_shift(molecule, exact, ((), ()))
    tolerance = 0.1 * np.abs(gradients).max()
    shots = fewest_shots(gradients, deviations, tolerance, np.random.default_rng(0))
    device = qml.device("default.qubit", seed=0)

    @qml.qnode(device, shots=shots)
    def circuit():
        molecule.ansatz()()
        return qml.expval(molecule.hamiltonian)

    best = np.abs(gradients).argmax()
    deviation = deviations[best] / shots**0.5
    print(f"The model: {shots * circuits:,} shots, and a deviation of {deviation:.4f}.")
    for _ in range(runs):
        with qml.Tracker(device) as tracker:
            grown, _, size = qml.AdaptiveOptimizer(param_steps=0).step_and_cost(circuit, pool)
        gate = qml.workflow.construct_tape(grown)().operations[-1]
        is_best = gate.wires == pool[best].wires
        error = size - abs(gradients[best])
        print(
            f"Run: {tracker.totals['shots']:,} shots, best: {is_best}, error {error:.4f}",
            flush=True,
        )


def sizes(cases=("BeH₂ qubit any", "BeH₂ fermionic any", "H₂O fermionic none")):
    """Each case has a process of its own, so that its memory is its own."""
    if len(cases) > 1:
        header("Molecule", "Gates", "Noise", "Shots", "Jobs", "CPU seconds", "MB")
        for case in cases:
            with get_context("spawn").Pool(1) as pool:
                pool.apply(sizes, [[case]])
        return
    name, kind, noise = cases[0].split()
    molecule = beh2() if name == "BeH₂" else water()
    pool = molecule.pool if kind == "qubit" else fermionic_pool(molecule)
    problem, start = (molecule.ansatz(), molecule.hamiltonian, pool), time.process_time()
    result = qlearn.adapt.select(*problem, noise=noise, method="paired", seed=0)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    row(name, kind, noise, f"{result.shots:,}", result.jobs, f"{seconds:.0f}", peak // 1000)


if __name__ == "__main__":
    parts = {"selection": selection, "check": check, "sizes": sizes}
    for part in sys.argv[1:] or parts:
        parts[part]()
