from functools import partial

import numpy as np
import pennylane as qml
import pytest
from scipy.sparse import csr_matrix
from support import entangled_mean, entangled_oracle, fits, setup_of

import qlearn
from qlearn import InputError, Oracle
from qlearn.arms.arm_set import as_arm_set


def mean(oracle):
    return np.sin(as_arm_set([oracle]).arms[0].angle()) ** 2


def tilt(angle=1.0):
    qml.RY(angle, "x")
    qml.CNOT(["x", "y"])


@qml.qnode(qml.device("default.qubit"))
def tilt_node(angle=1.0):
    tilt(angle)
    return qml.expval(qml.Z("y"))


def calls_a_qnode():
    tilt_node(0.4)
    qml.CNOT(["x", "y"])
    tilt_node(0.6)


@pytest.mark.parametrize(
    "circuit",
    [
        tilt,
        tilt_node,
        partial(tilt_node, 1.0),
        lambda: tilt_node(1.0),
        calls_a_qnode,
        qml.tape.make_qscript(tilt)(),
        qml.RY(1.0, "y"),
        qml.prod(qml.CNOT(["x", "y"]), qml.RY(1.0, "x")),
    ],
)
def test_every_kind_of_circuit_gives_its_mean(circuit):
    assert mean(Oracle(circuit, flag="y")) == pytest.approx(np.sin(0.5) ** 2)


def test_a_qnode_still_runs_after_it_was_recorded():
    Oracle(tilt_node, flag="y")
    assert tilt_node(0.0) == pytest.approx(1)


def test_entangled_mean():
    assert mean(entangled_oracle()) == pytest.approx(entangled_mean())


def test_outcomes_follow_the_wires_in_order():
    def circuit():
        qml.X(2)
        qml.Identity(0)

    @qml.qnode(qml.device("default.qubit"))
    def measured():
        circuit()
        return qml.probs(wires=[2, 0])

    assert mean(Oracle(circuit, good="01")) == 1
    assert mean(Oracle(circuit, good=[(1, 0)], wires=[2, 0])) == 1
    assert mean(Oracle(circuit, good="001", wires=range(3))) == 1
    assert mean(Oracle(measured, good="10")) == 1


def test_state_preparation_becomes_gates_that_amplify():
    oracle = Oracle(qml.StatePrep(np.sqrt([0.5, 0.25, 0.15, 0.1]), [0, 1]), good="11")
    angle = np.arcsin(np.sqrt(0.1))
    assert oracle.qnode("default.mixed", steps=1)()[3] == pytest.approx(np.sin(3 * angle) ** 2)


@pytest.mark.parametrize("device", ["exact", "lightning.qubit", "default.mixed"])
def test_gates_that_have_only_a_matrix(device):
    def circuit():
        qml.Hadamard(2)
        qml.ctrl(qml.evolve(qml.X(0) @ qml.X(1) + qml.Z(0), 0.9), 2)
        qml.pow(qml.Hadamard(1), 0.5)

    truth = np.sum(np.abs(qml.matrix(circuit, wire_order=[1, 0, 2])()[4:, 0]) ** 2)
    with setup_of([Oracle(circuit, flag=1)], device, shortcut=device == "exact").open(
        {}
    ) as session:
        (counts,) = session.arms.measure([qlearn.Request(0, qlearn.Amplified(3), 3000)])
    assert fits(counts, qlearn.Amplified(3).law(np.arcsin(np.sqrt(truth))))


TURN = qml.RY.compute_matrix(2.6)


@pytest.mark.parametrize(
    "gate",
    [
        qml.ctrl(qml.QubitUnitary(TURN, 2), 0, control_values=[0]),
        qml.ctrl(qml.QubitUnitary(TURN, 2), [0, 1], control_values=[1, 0]),
        qml.ctrl(qml.RY(2.6, 2), [0, 1], control_values=[0, 1]),
        qml.ctrl(qml.X(2), [0, 1], control_values=[0, 0]),
        qml.ctrl(qml.SWAP([1, 2]), 0, control_values=[0]),
        qml.Select([qml.QubitUnitary(TURN, 2), qml.RX(0.3, 2), qml.H(2)], control=[0, 1]),
        qml.ControlledSequence(qml.RX(0.7, 2), control=[0, 1]),
        qml.QubitUnitary(csr_matrix(TURN), 2),
        qml.Hermitian(qml.H.compute_matrix(), 2),
        qml.PauliRot(0.9, "XYX", range(3)),
        qml.PCPhase(0.9, 3, range(3)) @ qml.H(2),
        qml.adjoint(qml.QFT(range(3))),
        qml.Permute([2, 0, 1], range(3)),
        qml.SelectPauliRot(np.arange(4.0), [0, 1], 2, rot_axis="X"),
        qml.pow(qml.SingleExcitation(0.8, [1, 2]), 2),
    ],
    ids=lambda gate: gate.name,
)
def test_a_gate_keeps_its_meaning_in_every_form(gate):
    tilts = [qml.RY(0.5 + wire / 2, wire) for wire in range(3)]
    tape = qml.tape.QuantumScript([*tilts, gate])
    dense = gate.sparse_matrix(range(3)).toarray() if isinstance(gate, qml.QubitUnitary) else None
    state = qml.matrix(qml.prod(*tilts), wire_order=range(3))[:, 0]
    state = (qml.matrix(gate, wire_order=range(3)) if dense is None else dense) @ state
    truth = np.sum(np.abs(state[1::2]) ** 2)
    oracle = Oracle(tape, flag=2)
    assert mean(oracle) == pytest.approx(truth)
    for device in ("lightning.qubit", "default.mixed"):
        amplified = oracle.qnode(device, steps=1)()[1]
        assert amplified == pytest.approx(np.sin(3 * np.arcsin(truth**0.5)) ** 2)


def test_an_oracle_keeps_the_parameters_that_it_was_made_with():
    weights = np.array([[0.0, 3.0]])
    oracle = Oracle(qml.BasicEntanglerLayers(weights, [0, 1]), flag=1)
    weights[:] = 0
    assert mean(oracle) == pytest.approx(np.sin(1.5) ** 2)


def test_arms_that_would_be_read_in_different_orders_are_refused():
    circuits = [lambda: [qml.X("a"), qml.Z("b")], lambda: [qml.Z("b"), qml.X("a")]]
    with pytest.raises(InputError, match="wires="):
        as_arm_set([Oracle(circuit, good="10") for circuit in circuits])


def test_qnode_runs_with_shots_and_draws():
    node = Oracle.bernoulli(0.25).qnode("lightning.qubit", steps=1, shots=np.int64(7))
    assert node().tolist() == [0, 1]
    assert "GroverIterate" in qml.draw(node)()


@pytest.mark.parametrize(
    ("circuit", "options", "message"),
    [
        (tilt, {}, "one of flag"),
        (tilt, {"flag": "x", "good": "00"}, "one of flag"),
        (tilt, {"flag": "z"}, "not a wire"),
        (tilt, {"good": "001"}, "3 bits, but 2 wires"),
        (tilt, {"good": ["0x"]}, "string of bits"),
        (tilt, {"good": [3]}, "string of bits"),
        (tilt, {"good": []}, "empty"),
        (tilt, {"good": "00", "wires": ["x", "x"]}, "once"),
        (lambda: None, {"flag": 0}, "no gates"),
        (lambda angle: None, {"flag": 0}, "Bind them"),
        (0.3, {"flag": 0}, "Oracle.bernoulli"),
        (qml.QubitUnitary(np.ones((2, 2)), 0), {"flag": 0}, "not unitary"),
        (qml.RX(np.nan, 0), {"flag": 0}, "NaN"),
        (qml.RX(np.ones(2), 0), {"flag": 0}, "batch"),
        (tilt, {"reward": qml.S("x")}, "not Hermitian"),
        (tilt, {"reward": sum, "reward_range": (0, 1)}, "run from 0 to 2"),
        (tilt, {"reward": lambda bits: np.nan}, "finite"),
    ],
)
def test_bad_oracles_are_refused(circuit, options, message):
    with pytest.raises(InputError, match=message):
        Oracle(circuit, **options)
