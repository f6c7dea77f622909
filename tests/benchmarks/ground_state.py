"""Whole runs of `adapt.ground_state`, scored by exact energies.

Run: python tests/benchmarks/ground_state.py runs [NAME:RUNS ...] | rival | pools
"""

import resource
import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pennylane as qml
from _runs import header, row
from scipy.sparse.linalg import eigsh

sys.path.insert(0, str(Path(__file__).parents[1]))
from molecules import Exact, Molecule, h4, lih

import qlearn
from qlearn.adapt.generators import Action
from qlearn.adapt.gradients import Gradients
from qlearn.adapt.pool import checked_pool
from qlearn.circuits.observables import hermitian_sentence, pauli_sum
from qlearn.methods.paired.grouping import pauli_terms

CHEMICAL_ACCURACY = 1.6e-3


class Problem(NamedTuple):
    circuit: object
    hamiltonian: object
    pool: list
    epsilon: float

    def energy(self, gates):
        @qml.qnode(qml.device("lightning.qubit"))
        def circuit():
            self.circuit()
            for gate in gates:
                qml.apply(gate)
            return qml.expval(self.hamiltonian)

        return float(circuit())

    def ground(self):
        terms = hermitian_sentence(self.hamiltonian)
        matrix = terms.to_mat(format="csr", buffer_size=2**22).real
        return eigsh(matrix, 1, which="SA")[0][0]


def molecule(symbols, coordinates, electrons=None, orbitals=None):
    atoms = qml.qchem.Molecule(symbols, np.array(coordinates, float), unit="angstrom")
    active = {"active_electrons": electrons, "active_orbitals": orbitals}
    hamiltonian, wires = qml.qchem.molecular_hamiltonian(atoms, **active)
    singles, doubles = qml.qchem.excitations(electrons or atoms.n_electrons, wires)
    return Molecule(hamiltonian, electrons or atoms.n_electrons, wires, doubles + singles)


def beh2():
    return molecule(["H", "Be", "H"], [[0, 0, -1.33], [0, 0, 0], [0, 0, 1.33]], 4, 6)


def water():
    y, z = 0.96 * np.sin(np.radians(52.25)), 0.96 * np.cos(np.radians(52.25))
    return molecule(["O", "H", "H"], [[0, 0, 0], [0, y, z], [0, -y, z]])


def fermionic_pool(of):
    def between(first, last):
        return list(range(first, last + 1))

    return [
        qml.FermionicDoubleExcitation(0.0, between(*ends[:2]), between(*ends[2:]))
        if len(ends) == 4
        else qml.FermionicSingleExcitation(0.0, between(*ends))
        for ends in of.excitations
    ]


def chemistry(make, is_fermionic=False):
    of = make()
    pool = fermionic_pool(of) if is_fermionic else of.pool
    return Problem(of.ansatz(), of.hamiltonian, pool, CHEMICAL_ACCURACY)


def pairs(sites, words):
    near = [(i, j) for i in range(sites) for j in range(sites) if 0 < abs(i - j) <= 3]
    return [qml.PauliRot(0.0, word, each) for word in words for each in near]


def ising():
    hamiltonian = qml.spin.transverse_ising("chain", [8], 1.0, 1.5)
    return Problem(lambda: [qml.H(wire) for wire in range(8)], hamiltonian, pairs(8, ["YZ"]), 0.02)


def xxz():
    """Six spins in a staggered field, from the Néel state."""
    hamiltonian = qml.spin.heisenberg("chain", [6], [0.5, 0.5, 1.0])
    hamiltonian += qml.sum(*(0.5 * (-1) ** wire * qml.Z(wire) for wire in range(6)))
    fours = [qml.PauliRot(0.0, "XXXY", range(first, first + 4)) for first in range(3)]
    neel = partial(qml.BasisState, np.array([1, 0] * 3), range(6))
    return Problem(neel, hamiltonian, pairs(6, ["XY"]) + fours, 0.02)


PROBLEMS = {
    "H4": partial(chemistry, h4),
    "LiH": partial(chemistry, lih),
    "Ising": ising,
    "BeH2": partial(chemistry, beh2),
    "BeH2-fermionic": partial(chemistry, beh2, True),
    "H4-uneven": partial(chemistry, partial(h4, (0.0, 1.3, 2.3, 3.9))),
    "XXZ": xxz,
}


def one_run(problem, ground, seed):
    order = np.random.default_rng(seed).permutation(len(problem.pool))
    shuffled, start = problem._replace(pool=[problem.pool[k] for k in order]), cpu()
    result = qlearn.adapt.ground_state(*shuffled, "paired", seed=seed)
    seconds, energy = cpu() - start, problem.energy(result.gates)
    missed = not result.interval[0] <= energy <= result.interval[1]
    figures = (energy - ground) / problem.epsilon, missed, len(result.gates), result.shots
    return [*figures, *result.queries_by_stage.values(), result.jobs, seconds]


def summary(name, rows):
    errors, missed, _, shots = np.array(rows).T[:4]
    error, _, gates, *medians, jobs, seconds = np.median(rows, axis=0)
    whole, *parts = (f"{each / 1e6:.2f}" for each in medians)
    scores = (errors <= 1).sum(), f"{error:.2f} ({errors.max():.2f})", int(missed.sum())
    spent = f"{whole} ({shots.max() / 1e6:.2f})", *parts, f"{jobs:.0f}", f"{seconds:.0f}"
    row(name, len(rows), *scores, f"{gates:g}", *spent)


def runs(*cases):
    """Each case is a problem's name and its number of runs, as in BeH2:10."""
    titles = "Within ε", "Error / ε", "Missed", "Gates", "Shots", "Selection", "Training", "Energy"
    header("Problem", "Runs", *titles, "Jobs", "CPU seconds")
    for case in cases or [f"{name}:10" for name in PROBLEMS]:
        name, count = case.split(":")
        problem = PROBLEMS[name]()
        ground = problem.ground()
        summary(name, [one_run(problem, ground, seed) for seed in range(int(count))])


def rival():
    """Elimination at each exact step, and sorted insertion at the end. Training is free."""
    # That script takes its molecules from this one.
    from adapt import deviations_alone, elimination

    header("Molecule", "Gates", "Selection", "Energy", "Shots")
    rng = np.random.default_rng(0)
    for name, of in ("BeH₂", beh2()), ("H₄", h4()), ("LiH", lih()):
        exact, energy, wires = Exact(of), hermitian_sentence(of.hamiltonian), range(of.wires)
        sums = Gradients(energy, list(map(Action, of.pool))).on(tuple(wires))
        groups = [pauli_terms([each], False) for each in sums]
        goal, places, angles, shots = eigsh(exact.matrix, 1, which="SA")[0][0], [], [], 0.0
        while exact.energy(places, angles) > goal + CHEMICAL_ACCURACY:
            gradients = exact.gradients(places, angles)
            known = deviations_alone(groups, exact.state(places, angles)), max(abs(gradients)) / 4
            shots += np.mean([elimination(gradients, *known, rng) for _ in range(50)])
            places.append(int(np.abs(gradients).round(9).argmax()))
            angles = exact.trained(places, angles)
        terms = [pauli_terms([pauli_sum(energy, wires)], False)]
        (deviation,) = deviations_alone(terms, exact.state(places, angles))
        last = (1.96 * deviation / CHEMICAL_ACCURACY) ** 2
        row(name, len(places), *(f"{each / 1e6:.2f}" for each in (shots, last, shots + last)))


def pools():
    """The gradients of a whole pool, beside PennyLane's commutators of the same generators."""
    header("Molecule", "Pool", "Gates", "Words", "Generators", "Commutators", "PennyLane's", "MB")
    for name, of in ("BeH₂", beh2()), ("H₂O", water()):
        energy = hermitian_sentence(of.hamiltonian)
        for kind, pool in ("qubit", of.pool), ("fermionic", fermionic_pool(of)):
            times = [cpu()]
            actions = list(map(Action, checked_pool(pool)))
            times.append(cpu())
            sums = Gradients(energy, actions).on(tuple(range(of.wires)))
            times.append(cpu())
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000
            for action in actions:
                energy.commutator(action.generator)
            seconds = (f"{each:.2f}" for each in np.diff([*times, cpu()]))
            words = len({word for each in sums for word in each.words})
            row(name, kind, len(pool), f"{words:,}", *seconds, peak)


cpu = time.process_time

if __name__ == "__main__":
    {"runs": runs, "rival": rival, "pools": pools}[sys.argv[1]](*sys.argv[2:])
