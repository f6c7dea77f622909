"""Qiskit's objects and OpenQASM's gates, where a quick reading would give another value."""

import numpy as np
import pytest
from drawn_qnodes import mean
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp, Statevector
from qiskit.synthesis import SuzukiTrotter
from qiskit.transpiler import CouplingMap
from scipy.linalg import expm

from qlearn import InputError, Oracle
from qlearn.circuits.qasm import read_qasm

X, Y, Z = (Pauli(letter).to_matrix() for letter in "XYZ")


def tilted():
    circuit = QuantumCircuit(3)
    circuit.ry(0.7, 0)
    circuit.rx(2.0, 2)
    return circuit


@pytest.mark.parametrize(
    "reward",
    [
        Pauli("-YIX"),
        SparseObservable.from_list([("1I+", 0.5), ("rIZ", -2)]),
        SparsePauliOp(["IIX"], [Parameter("w")]).assign_parameters([0.4]),
    ],
)
def test_qiskits_observables_are_rewards(reward):
    is_sparse = isinstance(reward, SparseObservable)
    matrix = (SparsePauliOp.from_sparse_observable(reward) if is_sparse else reward).to_matrix()
    state = Statevector(tilted()).data
    expected = np.vdot(state, matrix.astype(complex) @ state).real
    assert mean(Oracle(tilted(), reward=reward)) == pytest.approx(expected)


def test_a_weight_without_a_value_is_refused():
    with pytest.raises(InputError, match="Give each parameter a value"):
        Oracle(tilted(), reward=SparsePauliOp(["IIX"], [Parameter("w")]))


def test_an_observable_on_a_full_device_must_say_which_qubits_it_means():
    placed = transpile(tilted(), coupling_map=CouplingMap.from_line(3), initial_layout=[2, 0, 1])
    first = SparsePauliOp("IIZ")
    with pytest.raises(InputError, match=r"physical qubits \(qubit 0\) or on .* \(qubit 2\)"):
        Oracle(placed, reward=first)
    stated = Oracle(placed, reward=first.apply_layout(placed.layout), wires=range(3))
    assert mean(stated) == pytest.approx(np.cos(0.7))
    either_way = Oracle(placed, reward=SparsePauliOp(["IIZ", "IZI", "ZII"]))
    assert mean(either_way) == pytest.approx(np.cos(0.7) + 1 + np.cos(2))


def evolved(terms, **options):
    circuit = QuantumCircuit(terms.num_qubits)
    circuit.append(PauliEvolutionGate(terms, 1.3, **options), circuit.qubits)
    return circuit


def test_an_evolution_is_exact_unless_it_names_a_formula():
    terms = SparsePauliOp(["IX", "ZZ", "YI"], [0.9, -0.5, 0.3])
    exact = np.sum(np.abs(expm(-1.3j * terms.to_matrix())[1::2, 0]) ** 2)
    assert mean(Oracle(evolved(terms), flag=0)) == pytest.approx(exact)
    formula = evolved(terms, synthesis=SuzukiTrotter())
    stepped = Statevector(formula.decompose()).probabilities([0])[1]
    assert mean(Oracle(formula, flag=0)) == pytest.approx(stepped) != exact


def test_a_wide_evolution_is_read_only_if_its_terms_commute():
    assert mean(Oracle(evolved(SparsePauliOp(["X" * 8, "Z" * 8])), flag=0)) == pytest.approx(
        np.sin(1.3) ** 2
    )
    with pytest.raises(InputError, match="exact evolution or one Trotter step"):
        Oracle(evolved(SparsePauliOp(["X" * 7, "Z" * 7])), flag=0)


@pytest.mark.parametrize(
    ("gate", "eigenphases"),
    [
        ("p(5)", [0, 5 - 2 * np.pi]),
        ("p(2)", [0, 2]),
        ("rz(7)", [2 * np.pi - 3.5, 3.5 - 2 * np.pi]),
        ("z", [0, np.pi]),
    ],
)
def test_a_fractional_power_takes_the_principal_branch(gate, eigenphases):
    program = read_qasm(f"OPENQASM 3; qubit[2] q; ctrl @ pow(0.3) @ {gate} q[1], q[0];")
    expected = np.diag(np.exp(0.3j * np.array([0, 0, *eigenphases])))
    assert Operator(program.native).equiv(expected)


def turn(*terms):
    return expm(-0.5j * sum(terms))


@pytest.mark.parametrize("library", ["hqslib1", "hqslib1_dev"])
@pytest.mark.parametrize(
    ("gates", "matrix"),
    [
        ("U1q(0.7,0.2) q[0];", turn(0.7 * np.kron(np.eye(2), np.cos(0.2) * X + np.sin(0.2) * Y))),
        ("Rz(0.7) q[1];", turn(0.7 * np.kron(Z, np.eye(2)))),
        ("ZZ q[0],q[1]; ZZ() q[1],q[0];", turn(np.pi * np.kron(Z, Z))),
        ("ZZ q[0],q[1]; RZZ(0.2) q[0],q[1];", turn((np.pi / 2 + 0.2) * np.kron(Z, Z))),
        (
            "Rxxyyzz(0.1,0.5,0.9) q[0],q[1];",
            turn(0.1 * np.kron(X, X), 0.5 * np.kron(Y, Y), 0.9 * np.kron(Z, Z)),
        ),
        ("cs q[0],q[1]; order2 q[0],q[1]; sleep(0.01) q[0]; z q[0];", np.diag([1, -1, 1, -1j])),
    ],
)
def test_quantinuums_gates(library, gates, matrix):
    program = read_qasm(f'OPENQASM 2.0;\ninclude "{library}.inc";\nqreg q[2];\n{gates}')
    assert Operator(program.native).equiv(matrix)


def test_a_gate_that_quantinuums_library_defines_otherwise_is_refused():
    with pytest.raises(InputError, match="cu3 could mean"):
        read_qasm('OPENQASM 2.0; include "hqslib1.inc"; qreg q[2]; cu3(1,2,3) q[0],q[1];')
