"""Qiskit's circuits and backends, against Qiskit's own runs."""

from functools import partial

import numpy as np
import pennylane as qml
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm2, qasm3, transpile
from qiskit.circuit.random import random_circuit
from scipy.stats import chi2, norm
from support import FALSE_ALARM, entangled_oracle, needs, setup_of

import qlearn
from qlearn import Amplified, InputError, Oracle, Request

pytestmark = [
    needs("qiskit_ibm_runtime"),
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning"),
]
SHOTS = 4000
# Two frequencies of one chance differ by more than this with probability FALSE_ALARM at most.
APART = norm.isf(FALSE_ALARM / 2) * np.sqrt(0.5 / SHOTS)


@pytest.fixture(scope="module")
def lagos():
    from qiskit_ibm_runtime.fake_provider import FakeLagosV2

    return FakeLagosV2()


@pytest.fixture
def sent(monkeypatch):
    """The circuits of each job on a fake backend."""
    from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

    jobs, run = [], FakeBackendV2.run

    def noting(backend, circuits, **options):
        jobs.append(circuits)
        return run(backend, circuits, **options)

    monkeypatch.setattr(FakeBackendV2, "run", noting)
    return jobs


def bell():
    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.measure_all()
    return circuit


def measure(oracle, device, *depths, shots=SHOTS):
    with setup_of([oracle], device, "none", shortcut=False).open({}) as session:
        outcomes = session.arms.measure([Request(0, Amplified(each), shots) for each in depths])
        qubits = session.setup.conditions()["physical_qubits"].get(0)
    return [counts[1] / shots for counts in outcomes], qubits


def own_rate(circuit, backend, good):
    counts = backend.run(circuit, shots=SHOTS, seed_simulator=1).result().get_counts()
    return sum(counts.get(bits[::-1], 0) for bits in good) / SHOTS


def qubits_of(circuit):
    steps = (step for step in circuit.data if step.name != "barrier")
    return {circuit.find_bit(qubit).index for step in steps for qubit in step.qubits}


def test_three_layouts_are_ranked_as_qiskit_runs_them(lagos):
    layouts, good = [(1, 2), (3, 5), (0, 1)], ["00", "11"]
    circuits = {pair: transpile(bell(), lagos, initial_layout=list(pair)) for pair in layouts}
    own = {pair: own_rate(circuit, lagos, good) for pair, circuit in circuits.items()}
    arms = {pair: Oracle(circuit, good=good) for pair, circuit in circuits.items()}
    result = qlearn.best_arm(arms, FALSE_ALARM, tolerance=0.06, device=lagos, seed=0)
    assert own[result.arm] > max(own.values()) - 0.06 - APART
    assert result.physical_qubits == {pair: pair for pair in layouts}
    for pair, arm in arms.items():
        assert measure(arm, lagos, 1)[0][0] == pytest.approx(own[pair], abs=APART)
        lower, upper = result.intervals[pair]
        assert lower - APART < own[pair] < upper + APART
    assert own[3, 5] - own[1, 2] > 2 * APART


@settings(max_examples=6)
@given(st.integers(0, 1000), st.permutations(range(7)), st.permutations(range(3)), st.data())
def test_a_transpiled_circuit_has_the_law_of_its_own_run(lagos, seed, layout, bits, data):
    circuit = QuantumCircuit(3, 3).compose(random_circuit(3, 2, max_operands=2, seed=seed))
    circuit.measure(range(3), bits)
    circuit = transpile(circuit, lagos, initial_layout=layout[:3], seed_transpiler=seed)
    good = ["100", "101", "110", "011"]
    export = data.draw(st.sampled_from([None, qasm2.dumps, qasm3.dumps]))
    oracle = Oracle.from_qasm(export(circuit), good) if export else Oracle(circuit, good=good)
    (rate,), qubits = measure(oracle, lagos, 1)
    assert rate == pytest.approx(own_rate(circuit, lagos, good), abs=APART)
    assert set(qubits) == qubits_of(circuit)


def test_a_transpiled_circuit_is_sent_as_it_is(lagos, sent):
    circuit = QuantumCircuit(7, 1)
    circuit.x(5)
    circuit.x(5)
    circuit.delay(160, 5)
    circuit.measure(5, 0)
    measure(Oracle(circuit, flag=0), lagos, 1, shots=1)
    assert [step.name for step in sent[0][0].data] == ["x", "x", "delay", "measure"]
    assert qubits_of(sent[0][0]) == {5}


def idling(pulses, microseconds=1):
    """From |+⟩ and back, with a wait on each side of the pulses, which follow each other."""
    circuit = QuantumCircuit(1, 1)
    circuit.h(0)
    circuit.delay(microseconds, 0, "us")
    for pulse in pulses:
        getattr(circuit, pulse)(0)
    circuit.delay(microseconds, 0, "us")
    circuit.h(0)
    circuit.measure(0, 0)
    return circuit


def test_a_scheduled_circuit_keeps_its_delays_and_pulses(lagos, sent):
    circuit = idling("xx" * 4)
    for oracle in Oracle(circuit, good="0"), Oracle.from_qasm(qasm3.dumps(circuit), "0"):
        measure(oracle, lagos, 1, shots=1)
        timed = [step.name for step in sent[-1][0].data if step.name != "rz"]
        assert timed == ["sx", "delay", *"x" * 8, "delay", "sx", "measure"]
        # 1 µs is 4,500 ticks, and this machine starts its pulses at every 16th.
        assert [step.params for step in sent[-1][0].data if step.name == "delay"] == [[4496]] * 2


@pytest.mark.parametrize("shortcut", [True, False])
def test_decoupling_sequences_are_raced_by_their_noise(shortcut):
    from qiskit_aer import AerSimulator
    from qiskit_aer.noise import NoiseModel, depolarizing_error

    model = NoiseModel(["x", "y", "h", "delay"])
    model.add_all_qubit_quantum_error(depolarizing_error(0.1, 1), ["x", "y"])
    arms = {each: Oracle(idling(each), good="0") for each in ("xyxy", "xx", "xxxxxxxx")}
    options = {"device": AerSimulator(noise_model=model), "shortcut": shortcut, "seed": 0}
    result = qlearn.best_arm(arms, FALSE_ALARM, **options)
    assert result.arm == "xx"
    for pulses, (lower, upper) in result.intervals.items():
        assert lower <= (1 + 0.9 ** len(pulses)) / 2 <= upper


def test_a_fake_backends_law_has_the_decay_during_a_delay(lagos):
    circuit = transpile(idling("", 32), lagos, initial_layout=[3])
    (mean,) = setup_of([Oracle(circuit, good="0")], lagos).true_means()
    assert mean == pytest.approx(own_rate(circuit, lagos, ["0"]), abs=APART)
    assert mean < 0.9


def test_a_circuit_without_a_layout_gets_good_qubits_at_every_depth(lagos, sent):
    errors = [lagos.target["measure"][(qubit,)].error for qubit in range(7)]
    _, qubits = measure(Oracle.bernoulli(0.05), lagos, 1, 4, 9, shots=1)
    assert errors[qubits[0]] < 1.2 * min(errors) < errors[0]
    assert [qubits_of(circuit) for circuit in sent[0]] == [set(qubits)] * 3


def test_plain_runs_are_optimised_and_deep_shots_are_not_folded(lagos, sent):
    def padded():
        qml.RY(0.4, 0)
        for _ in range(5):
            qml.CNOT([0, 1])

    measure(Oracle(padded, flag=1), lagos, 1, 21, shots=1)
    plain, deep = (circuit.count_ops()["cx"] for circuit in sent[0])
    assert plain == 1
    assert deep >= 21


@needs("pennylane_qiskit")
def test_the_plugins_device_keeps_its_own_layout(lagos):
    device = qml.device("qiskit.remote", wires=["a", "b"], backend=lagos, initial_layout=[5, 2])
    assert measure(Oracle(qml.X("b"), flag="b"), device, 1, shots=1)[1] == (2,)


def test_a_layout_for_another_backend_is_refused(lagos):
    oracle = Oracle.from_qasm('OPENQASM 3; include "stdgates.inc"; x $30;', flag=30)
    with pytest.raises(InputError, match="only 7"):
        qlearn.estimate(oracle, device=lagos)
    assert qlearn.estimate(oracle, 0.1, seed=0).value > 0.9


@pytest.mark.parametrize(
    "form", ["bare", pytest.param("plugins_device", marks=needs("pennylane_qiskit"))]
)
def test_aer_is_ideal_until_it_has_noise_and_then_each_qubit_has_its_own(form):
    from qiskit_aer import AerSimulator
    from qiskit_aer.noise import NoiseModel, ReadoutError

    assert qlearn.estimate(entangled_oracle(), 0.3, device=AerSimulator()).noise == "none"
    model = NoiseModel()
    model.add_readout_error(ReadoutError([[1, 0], [0.5, 0.5]]), [3])
    make = AerSimulator if form == "bare" else partial(qml.device, "qiskit.aer", wires=4)
    device = make(noise_model=model)
    rates = [measure(Oracle(qml.X(wire), flag=wire), device, 1)[0][0] for wire in (0, 3)]
    assert rates == pytest.approx([1, 0.5], abs=APART)


def test_circuits_of_one_job_draw_independently(lagos):
    # Aer offsets its seeds by 2,113 for each circuit, so shared draws would shrink this spread.
    rates, _ = measure(0.5, lagos, *[1] * 20, shots=40_000)
    assert np.sum(np.diff(rates)[::2] ** 2) / (0.5 / 40_000) > chi2.ppf(FALSE_ALARM, 10)


def test_a_fake_backend_is_left_as_it_was_and_its_noise_is_whole_where_it_is_used():
    from qiskit_ibm_runtime.fake_provider import FakeLagosV2

    circuit = QuantumCircuit(7, 2)
    circuit.x(3)
    for _ in range(31):
        circuit.cx(3, 5)
    circuit.measure([3, 5], [0, 1])
    unused = FakeLagosV2()
    (rate,), _ = measure(Oracle(circuit, good="11"), unused, 1)
    assert unused.sim is None
    assert rate == pytest.approx(own_rate(circuit, unused, ["11"]), abs=APART)
    assert rate < 0.9 - APART
