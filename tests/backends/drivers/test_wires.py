"""A circuit runs as its author would see it run: on their wires, their device and their basis."""

import numpy as np
import pennylane as qml
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import needs, setup_of

import qlearn
from qlearn import InputError, Oracle

LABELS = [4, "a", 0, 2, "b"]
FLIPS = dict(zip(LABELS, [0.3, 0.15, 0.01, 0.22, 0.08], strict=True))


def chance(oracle, device=None):
    """The exact chance that a plain run succeeds there."""
    return setup_of([oracle], device).true_means()[0]


def uneven_device(wires=LABELS):
    """Noise that differs by wire, by gate and by kind of measurement."""

    def after_gate(gate, **_):
        for wire in gate.wires:
            qml.BitFlip(FLIPS[wire] * (0.4 if gate.name in ("CZ", "Identity") else 1), wire)

    def before_readout(measurement, **_):
        for wire in measurement.wires:
            qml.AmplitudeDamping(FLIPS[wire], wire)

    model = qml.NoiseModel(
        {qml.BooleanFn(lambda gate: True): after_gate},
        meas_map={qml.noise.meas_eq(qml.probs): before_readout},
    )
    return qml.add_noise(qml.device("default.mixed", wires=wires), model)


@st.composite
def circuits(draw):
    wires = draw(st.permutations(LABELS))[: draw(st.integers(2, 4))]
    gates = [qml.BasisState(np.array([1, 0]), wires[:2])] * draw(st.booleans())
    for _ in range(draw(st.integers(1, 6))):
        kind = draw(st.sampled_from([qml.RY, qml.CRX, qml.CZ, qml.H, qml.Identity, qml.SWAP]))
        angles = [draw(st.floats(-3, 3)) for _ in range(kind.num_params)]
        gates.append(kind(*angles, wires=draw(st.permutations(wires))[: kind.num_wires or 1]))
    read = draw(st.permutations(wires))[: draw(st.integers(1, len(wires)))]
    return gates, read, draw(st.none() | st.lists(st.sampled_from("XYZ"), min_size=4, max_size=4))


@given(circuits(), st.booleans(), st.integers(0, 15))
def test_a_plain_run_has_the_law_of_the_qnode(circuit, has_wires, outcome):
    gates, read, axes = circuit

    @qml.qnode(uneven_device(LABELS if has_wires else None))
    def node():
        for gate in gates:
            qml.apply(gate)
        if axes is None:
            return qml.probs(wires=read)
        factors = (getattr(qml, axis)(wire) for axis, wire in zip(axes, read, strict=False))
        return qml.probs(op=qml.prod(*factors))

    outcome %= 2 ** len(read)
    oracle = Oracle(lambda: node(), good=format(outcome, f"0{len(read)}b"))
    assert chance(oracle) == pytest.approx(node()[outcome], abs=1e-9)


def test_each_wire_has_its_own_noise_and_the_result_names_it():
    arms = {wire: Oracle(qml.X(wire), flag=wire) for wire in (4, "a", 0)}
    result = qlearn.best_arm(arms, 1e-4, device=uneven_device(), seed=0)
    assert result.arm == 0
    assert result.physical_qubits == {4: (4,), "a": ("a",), 0: (0,)}
    # A flip after the gate, and damping before the readout.
    truths = np.square([0.7, 0.85, 0.99])
    assert [chance(arm, uneven_device()) for arm in arms.values()] == pytest.approx(truths)


def test_deep_shots_and_qnodes_stay_on_the_same_wires():
    oracle = Oracle(qml.RY(np.pi, "a"), flag="a")
    assert oracle.qnode(uneven_device())()[1] == pytest.approx(0.85 * 0.85)
    with setup_of([oracle], uneven_device(), "none", shortcut=False).open({}) as session:
        with session.setup.targets[0].driver.ready.tracker as tracker:
            session.arms.measure([qlearn.Request(0, qlearn.Amplified(3), 5)])
        assert tracker.history["resources"][0].num_allocs == 1
        assert session.setup.conditions()["physical_qubits"] == {0: ("a",)}


def test_a_wire_that_a_noisy_device_lacks_is_refused():
    with pytest.raises(InputError, match=r"wires \[7\]"):
        qlearn.estimate(Oracle(qml.X(7), flag=7), device=uneven_device())


def test_labels_that_cannot_name_its_wires_get_the_first():
    result = qlearn.estimate(Oracle(qml.X("q"), flag="q"), 0.2, device=uneven_device([2, 0]))
    assert result.physical_qubits == {0: (2,)}


def test_idle_wires_cost_an_ideal_simulator_nothing():
    device = qml.device("lightning.qubit", wires=60)
    assert qlearn.estimate(Oracle(qml.X(50), flag=50), 0.1, device=device, seed=0).value > 0.9


def noisy_node():
    @qml.qnode(uneven_device())
    def node(angle=np.pi):
        qml.RY(angle, 4)
        return qml.expval(qml.Z(4))

    return node


def test_a_qnode_runs_on_its_noisy_device():
    node = noisy_node()
    for circuit in (node, lambda: node(np.pi)):
        result = qlearn.estimate(Oracle(circuit, flag=4), 0.03, 1e-4, seed=0)
        assert result.value == pytest.approx(0.7, abs=0.03)
    assert chance(Oracle(node, flag=4), node.device) == pytest.approx(0.7)
    assert chance(Oracle(node, flag=4, device="default.qubit")) == pytest.approx(1)


@pytest.mark.parametrize("device", ["lightning.qubit", "exact", uneven_device()])
def test_a_call_cannot_move_a_noisy_qnode(device):
    with pytest.raises(InputError, match="names another device"):
        qlearn.estimate(Oracle(noisy_node(), flag=4), device=device)


def test_a_strong_oracle_keeps_its_qnodes_wires_and_device():
    @qml.qnode(uneven_device())
    def node():
        qml.CRY(np.pi, [0, 4])
        return qml.expval(qml.Z(4))

    result = qlearn.best_arm(qlearn.StrongOracle(node, index=[0], flag=4), 1e-4, seed=0)
    assert (result.arm, result.noise, result.physical_qubits[1]) == (1, "any", (0, 4))


def ideal(function, wires=None):
    return qml.QNode(function, qml.device("default.qubit", wires=wires))


def plus_then(measurement):
    def circuit():
        qml.H(0)
        qml.X(1)
        return measurement()

    return ideal(circuit)


@pytest.mark.parametrize(
    ("measurement", "options"),
    [
        (lambda: qml.probs(op=qml.X(0)), {"good": "0"}),
        (lambda: qml.probs(op=qml.Z(1) @ qml.X(0)), {"good": "10"}),
        (lambda: qml.expval(qml.X(0)), {"good": "01"}),
        (lambda: (qml.expval(qml.X(0)), qml.expval(qml.X(0) @ qml.Z(1))), {"good": "01"}),
        (lambda: qml.expval(qml.X(0) + qml.Z(0)), {"flag": 1}),
        (lambda: qml.probs(op=qml.Hermitian(qml.X.compute_matrix(), 0)), {"flag": 0}),
        (lambda: qml.probs(op=[qml.measure(1)]), {"good": "1"}),
    ],
)
def test_the_final_basis_is_kept(measurement, options):
    assert chance(Oracle(plus_then(measurement), **options)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("measurement", "options", "message"),
    [
        (lambda: qml.expval(qml.X(0) + qml.Z(0)), {"flag": 0}, "more than one basis"),
        (lambda: qml.probs(op=qml.X(0)), {"reward": qml.Z(0)}, "before it or"),
        (lambda: qml.probs(op=~qml.measure(1)), {"good": "1"}, "computes with"),
    ],
)
def test_bits_with_no_one_meaning_are_refused(measurement, options, message):
    with pytest.raises(InputError, match=message):
        Oracle(plus_then(measurement), **options)


@pytest.mark.parametrize("wires", [None, [2, 5], [5, 2]])
def test_a_measurement_without_wires_has_pennylanes_order(wires):
    node = ideal(lambda: (qml.X(5), qml.Z(2), qml.probs())[2], wires)
    good = format(node().argmax(), "02b")
    assert chance(Oracle(lambda: node(), good=good)) == pytest.approx(1)


@needs("pennylane_qiskit")
def test_a_converted_circuit_may_end_in_measurements():
    from qiskit import QuantumCircuit

    circuit = QuantumCircuit(2)
    circuit.x(0)
    circuit.measure_all()
    assert chance(Oracle(qml.from_qiskit(circuit), good="10")) == pytest.approx(1)
    assert chance(Oracle(circuit, good="10")) == pytest.approx(1)
