"""Choosing ADAPT-VQE's next operator, beside two baselines.

Run: python tests/benchmarks/adapt.py [selection] [check] [whole] [time]
"""

import sys
import time
from pathlib import Path

import numpy as np
import pennylane as qml
from _runs import header, row
from scipy.stats import norm

sys.path.insert(0, str(Path(__file__).parents[1]))
from molecules import Exact, h4, lih

import qlearn
from qlearn.adapt.gradients import gradient_observables
from qlearn.backends.simulator import reading_law
from qlearn.circuits.observables import pauli_sum
from qlearn.methods.paired.grouping import pauli_terms

DELTA = 0.05
CHEMICAL_ACCURACY = 1.6e-3
# The molecule, the steps, and the runs with commuting groups, by default, and qubit-wise.
CASES = {
    "H₄": (h4, (0, 2, 4), (30, 16, 5)),
    "H₄, uneven": (lambda: h4((0.0, 1.3, 2.3, 3.9)), (0, 3), (12, 8, 2)),
    "LiH": (lih, (0, 2, 4), (6, 4, 0)),
}


def mean(values):
    values = np.array(values)
    return f"{values.mean():,.0f} ± {values.std(ddof=1) / np.sqrt(len(values)):,.0f}"


def deviations_alone(groups, state):
    """Of one shot of each gradient, in its own commuting groups and with Neyman's shares."""
    found = []
    for _, (coefficients,), own in groups:
        left, total = coefficients.copy(), 0.0
        for group in own:
            law = reading_law(state, group.measurement)
            values = group.values(range(len(law))) @ left[group.terms]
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
    titles = "Molecule", "Step", "Largest gradients", "Plain, commuting", "Default", "Qubit-wise"
    header(*titles, "Wrong", "Each alone", "`qml.AdaptiveOptimizer`")
    rng = np.random.default_rng(0)
    for name, (make, steps, runs) in CASES.items():
        molecule = make()
        exact, pool = Exact(molecule), molecule.pool
        sums = gradient_observables(molecule.hamiltonian, pool)
        groups = [pauli_terms([pauli_sum(each, range(molecule.wires))], False) for each in sums]
        for step in steps:
            ansatz = exact.after(step)
            gradients = exact.gradients(*ansatz)
            sizes = np.abs(gradients)
            tolerance, cells, wrong = 0.1 * sizes.max(), [], 0
            ways = {"method": "paired"}, {}, {"noise": "any"}
            for count, way in zip(runs, ways, strict=True):
                queries = []
                for seed in range(count):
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


def whole():
    """Sampled selection, with all angles trained exactly after each step."""
    molecule = h4()
    exact = Exact(molecule)
    ground = np.linalg.eigvalsh(exact.matrix.toarray())[0]
    header("Selection", "Gates", "Error, mHa", "Queries in all")
    for method in ("exact", "paired", "auto"):
        places, angles, queries = [], [], 0
        while (error := exact.energy(places, angles) - ground) > CHEMICAL_ACCURACY:
            if method == "exact":
                places.append(int(np.abs(exact.gradients(places, angles)).argmax()))
            else:
                problem = molecule.ansatz(places, angles), molecule.hamiltonian, molecule.pool
                result = qlearn.adapt.select(*problem, method=method, seed=len(places))
                places, queries = [*places, result.arm], queries + result.queries
            angles = exact.trained(places, angles)
        row(method, len(places), f"{1000 * error:.2f}", f"{queries:,}")

    @qml.qnode(qml.device("lightning.qubit", wires=molecule.wires))
    def circuit():
        molecule.ansatz()()
        return qml.expval(molecule.hamiltonian)

    optimizer = qlearn.adapt.AdaptiveOptimizer(stepsize=1.0, seed=0)
    while (error := circuit() - ground) > CHEMICAL_ACCURACY and not optimizer.converged:
        circuit = optimizer.step(circuit, molecule.pool)
    queries = sum(each.queries for each in optimizer.selections)
    row("`AdaptiveOptimizer`", len(optimizer.selections), f"{1000 * error:.2f}", f"{queries:,}")


def seconds():
    header("Molecule, step 4", "Default", "Plain, commuting", "Qubit-wise")
    for name, molecule in ("H₄", h4()), ("LiH", lih()):
        problem = molecule.ansatz(*Exact(molecule).after(4)), molecule.hamiltonian, molecule.pool
        cells = []
        for way in {}, {"method": "paired"}, {"noise": "any"}:
            start = time.process_time()
            qlearn.adapt.select(*problem, device="lightning.qubit", seed=0, **way)
            cells.append(f"{time.process_time() - start:.1f}")
        row(name, *cells)


if __name__ == "__main__":
    parts = {"selection": selection, "check": check, "whole": whole, "time": seconds}
    for part in sys.argv[1:] or parts:
        parts[part]()
