"""The shortcut on simulators gives the laws of the circuits that it stands for."""

import shutil
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from devices_under_test import FAKE_IBM, IDEAL
from hypothesis import given
from hypothesis import strategies as st
from support import (
    ENTANGLED_WIRES,
    FALSE_ALARM,
    entangled,
    entangled_mean,
    entangled_oracle,
    fits,
    needs,
    setup_of,
)

import qlearn
from qlearn import Amplified, Oracle, Qpe, Request, Tapered
from qlearn.backends import shortcut
from qlearn.backends.simulator import Simulator, law_of
from qlearn.base.windows import slepian
from qlearn.circuits.circuit import Circuit

MEASUREMENTS = [*map(Amplified, (1, 2, 5, 8)), Qpe(3), Tapered(10, 0.25, 0.1)]
ORACLES = {
    "outcomes": entangled_oracle,
    "reward": lambda: Oracle(entangled, reward=qml.Z("a") @ qml.Z(5) - 0.4 * qml.Z("b")),
}


@pytest.fixture
def at_once(monkeypatch):
    """Takes the shortcut from the first shot, however small the circuits are."""
    monkeypatch.setattr(shortcut, "_PATIENCE_SECONDS", -1)


def law_with_every_gate(oracle, measurement):
    arm = setup_of([oracle], "lightning.qubit").arms[0]
    tape = arm.tape(measurement, 1, True)
    readout = qml.probs(wires=tape.measurements[0].wires)
    (law,) = qml.execute(
        [tape.copy(measurements=[readout], shots=None)], qml.device("default.qubit")
    )
    if measurement == Amplified(1):
        return np.array([1 - arm.plain_chance(law), arm.plain_chance(law)])
    outcomes = arm.outcomes(measurement, dict(enumerate(law)), None)
    return np.array([outcomes[outcome] for outcome in range(len(outcomes))])


def law_on_the_image(angle, measurement, device="lightning.qubit"):
    simulator = Simulator(setup_of([0.5], device).targets[0])
    if isinstance(measurement, Amplified):
        return simulator.run(
            shortcut.amplified_image(np.array([angle]), measurement.queries)
        ).ravel()
    return simulator.run(shortcut.phase_estimation_image(angle, measurement))


def qaoa(nodes, turn):
    edges = [(node, (node + step) % nodes) for node in range(nodes) for step in (1, 3)]

    def circuit():
        for node in range(nodes):
            qml.Hadamard(node)
        for edge in edges:
            qml.IsingZZ(-turn, edge)
        for node in range(nodes):
            qml.RX(0.6, node)

    return circuit, sum(0.5 - 0.5 * qml.Z(one) @ qml.Z(other) for one, other in edges)


@pytest.mark.parametrize("measurement", MEASUREMENTS, ids=repr)
@pytest.mark.parametrize("kind", ORACLES)
class TestOneLaw:
    @pytest.mark.parametrize("device", ["default.qubit", "lightning.qubit"])
    def test_the_image_has_the_law_of_every_gate(self, kind, measurement, device):
        oracle = ORACLES[kind]()
        setup = setup_of([oracle], device)
        angle = setup.arms[0].angle(Simulator(setup.targets[0]))
        law = law_on_the_image(angle, measurement, device)
        assert law == pytest.approx(law_with_every_gate(oracle, measurement), abs=1e-9)

    @pytest.mark.parametrize("is_taken", [True, False])
    def test_the_shots_and_the_queries_are_the_same(self, kind, measurement, is_taken, at_once):
        oracle = ORACLES[kind]()
        with setup_of([oracle], "lightning.qubit", shortcut=is_taken).open({}) as session:
            (counts,) = session.arms.measure([Request(0, measurement, 4000)])
        assert fits(counts, law_with_every_gate(oracle, measurement))
        assert session.ledger.spent == 4000 * measurement.queries
        assert session.took_shortcut == is_taken


@given(st.floats(0, np.pi / 2), st.integers(1, 200), st.floats(0.002, 1), st.floats(0, 1))
def test_images_of_any_size(angle, half_size, half_width, offset):
    shot = Tapered(2 * half_size, min(half_width, 3 / half_size), offset)
    assert law_on_the_image(angle, shot) == pytest.approx(shot.law(angle), abs=1e-8)


@pytest.mark.parametrize("device", IDEAL)
def test_each_ideal_simulator_tells_its_state_and_its_mean(device):
    oracle = entangled_oracle()
    setup = setup_of([oracle], device)
    simulator = Simulator(setup.targets[0])
    expected = qml.matrix(entangled, wire_order=ENTANGLED_WIRES)()[:, 0]
    assert list(oracle.wires) == ENTANGLED_WIRES
    assert abs(np.vdot(simulator.state(oracle.plain), expected)) == pytest.approx(1, abs=1e-6)
    result = qlearn.estimate(oracle, 1e-3, FALSE_ALARM, device=device, seed=0)
    assert (result.shortcut, result.method) == (True, "tapered")
    assert result.value == pytest.approx(entangled_mean(), abs=1e-3)


@pytest.mark.parametrize("wires", [None, ["x", "y", "z", "w"]])
def test_a_state_on_a_device_with_other_wires(wires):
    simulator = Simulator(setup_of([0.5], qml.device("default.qubit", wires=wires)).targets[0])
    assert np.abs(simulator.state(Circuit((qml.X(2),), 3, (), ()))) == pytest.approx(np.eye(8)[1])


@pytest.mark.parametrize("by", ["chance", "reward"])
def test_a_wide_oracle_is_simulated_once_on_the_users_device(by, at_once):
    circuits = [qaoa(14, turn) for turn in (0.1, 0.4, 0.41)]
    arms = [
        Oracle(circuit, good=["01" * 7]) if by == "chance" else Oracle(circuit, reward=cut)
        for circuit, cut in circuits
    ]
    device = qml.device("lightning.qubit", wires=14)
    with qml.Tracker(device) as tracker:
        result = qlearn.best_arm(arms, FALSE_ALARM, tolerance=1e-4, device=device, seed=0)
    assert tracker.totals["executions"] == 3 < result.batches

    @qml.qnode(device)
    def mean(circuit, cut):
        circuit()
        return qml.expval(qml.Projector([0, 1] * 7, range(14)) if by == "chance" else cut)

    for arm, each in enumerate(circuits):
        assert result.intervals[arm][0] <= mean(*each) <= result.intervals[arm][1]
    assert result.shortcut
    assert "shortcut=False" in str(result)


def test_without_the_shortcut_the_device_runs_every_shot():
    device = qml.device("default.qubit")
    with qml.Tracker(device) as tracker:
        result = qlearn.best_arm([0.5, 0.47], device=device, seed=0, shortcut=False)
    assert tracker.totals["shots"] == result.shots
    assert not result.shortcut
    assert "shortcut" not in str(result)
    assert qlearn.best_arm([0.5, 0.47], device=device, seed=0).shortcut


def test_a_quick_run_takes_no_shortcut():
    assert not qlearn.estimate(0.3, 0.2, method="classical", seed=0).shortcut


def test_the_option_is_honoured_or_refused():
    with pytest.raises(qlearn.InputError, match="runs no gates"):
        qlearn.estimate(0.3, device="exact", shortcut=False)
    with pytest.raises(qlearn.InputError, match="shortcut must be True or False"):
        qlearn.estimate(0.3, shortcut="no")


def test_a_devices_number_of_wires_still_limits_the_method():
    device = qml.device("lightning.qubit", wires=3)
    assert qlearn.estimate(entangled_oracle(), 1e-3, device=device, seed=0).method == "shallow"


def test_a_strong_oracle_of_many_arms_needs_no_wide_circuit():
    means = np.random.default_rng(0).uniform(0.1, 0.5, 3000)
    means[1234] = 0.7
    result = qlearn.best_arm(qlearn.StrongOracle(means), FALSE_ALARM, method="strong", seed=0)
    assert (result.arm, result.device, result.shortcut) == (1234, "lightning.qubit", True)


@pytest.mark.parametrize("device", ["noisy.mixed", FAKE_IBM])
@pytest.mark.parametrize("measurement", [Amplified(1), Amplified(2)], ids=repr)
def test_a_noisy_simulators_law_is_that_of_its_shots(device, measurement):
    setup = setup_of([entangled_oracle()], device, "none")
    target, task = setup.targets[0], setup.placed.task(Request(0, measurement, 30_000))
    (counts,) = target.send(target.compile([task]), np.random.default_rng(0)).results()
    counts = {int(bits, 2): count for bits, count in counts.items()}
    assert fits(counts, law_of(task, target))
    ideal = setup_of([entangled_oracle()], "default.qubit")
    assert not fits(counts, law_of(ideal.placed.task(Request(0, measurement)), ideal.targets[0]))


def test_a_steady_noisy_simulator_runs_each_circuit_once(at_once):
    device = qml.device("default.mixed", wires=1, readout_prob=0.1)
    with qml.Tracker(device) as tracker:
        result = qlearn.best_arm([1.0] * 3, FALSE_ALARM, tolerance=0.01, device=device, seed=0)
    assert tracker.totals["executions"] == 3 < result.batches
    assert all(lower <= 0.9 <= upper for lower, upper in result.intervals.values())


def test_noise_that_may_change_is_simulated_for_every_job(at_once):
    flip = [0.0]
    noise = {qml.noise.op_eq(qml.RY): lambda gate, **_: qml.BitFlip(flip[0], gate.wires)}
    device = qml.add_noise(qml.device("default.mixed", wires=1), qml.NoiseModel(noise))
    with setup_of([Oracle(qml.RY(0.0, 0), flag=0)], device).open({}) as session:
        for flip[0] in 0.0, 1.0:
            (counts,) = session.arms.measure([Request(0, Amplified(1), 100)])
            assert counts[1] == 100 * flip[0]


def test_a_subclass_of_a_simulator_runs_every_shot(at_once):
    class Mine(qml.devices.default_mixed.DefaultMixed):
        pass

    device = Mine(wires=1)
    with qml.Tracker(device) as tracker:
        result = qlearn.estimate(0.3, 0.05, device=device, seed=0)
    assert (result.shortcut, tracker.totals["shots"]) == (False, result.shots)


@needs("pennylane_cirq")
def test_a_simulator_of_noisy_trajectories_tells_no_law():
    import cirq

    simulator = cirq.Simulator(noise=cirq.bit_flip(0.3))
    setup = setup_of([0.0], qml.device("cirq.simulator", wires=1, simulator=simulator))
    assert setup.true_means() is None
    assert not setup.targets[0].tells_laws


def test_a_very_fine_estimate_has_the_best_window_and_finds_the_mean():
    from scipy.signal.windows import dpss

    result = qlearn.estimate(entangled_oracle(), 4e-5, 0.01, "tapered", seed=0)
    size = result.queries - 1
    best, inside = dpss(size, size * 4e-5 / np.pi, Kmax=1, return_ratios=True)
    window, miss = slepian(size, 4e-5)
    assert (window @ best[0], miss) == pytest.approx((1, 1 - inside[0]), abs=1e-10)
    assert miss <= 0.01 < slepian(size - 2, 4e-5)[1]
    # A miss by ten times ε has a chance below a thousandth.
    assert size > 2**16
    assert result.value == pytest.approx(entangled_mean(), abs=4e-4)


@needs("pennylane_qiskit")
def test_a_priced_run_on_a_fake_machine_sends_every_job(at_once):
    options = {"epsilon": 0.1, "device": "fake.manila", "seed": 0}
    assert qlearn.estimate(0.3, **options).shortcut
    assert not qlearn.estimate(0.3, tariff=qlearn.Tariff(job=3, shot=0.001), **options).shortcut


def test_a_journal_of_0_1_0_is_evidence_for_the_method_that_wrote_it(tmp_path):
    journal = shutil.copy(Path(__file__).parents[1] / "execution/wide_estimate_v1.jsonl", tmp_path)
    oracle = Oracle(lambda: [qml.RY(1.0, wire) for wire in range(12)], flag=0)
    assert qlearn.estimate(oracle, 1e-3, seed=0).method == "tapered"
    result = qlearn.estimate(oracle, 1e-3, seed=0, journal=journal)
    assert (result.method, result.status) == ("shallow", "complete")
    assert result.replayed_queries > 0
