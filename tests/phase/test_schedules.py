import json

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml
import pytest
from fake_devices import Remote
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import ENTANGLED_GOOD, ENTANGLED_WIRES, entangled, entangled_mean, entangled_oracle

import qlearn
from qlearn import InputError, Oracle, phase
from qlearn.base.search import Search, Threshold
from qlearn.templates import AmplitudeAmplification

PHASES = np.array([[0.7, -2.1], [2.9, 1.3], [-1.0, 0.4]])


def miscalibrated(excess):
    """A simulator whose phase gates turn too far by this share."""

    def overshoot(gate, **_):
        qml.PhaseShift(excess * gate.data[0], gate.wires)

    model = qml.NoiseModel({qml.noise.op_eq(qml.PhaseShift): overshoot})
    return qml.add_noise(qml.device("default.qubit"), model)


def two_qubits(p):
    def circuit():
        qml.RY(2 * np.arcsin(p**0.25), 0)
        qml.CRX(2 * np.arcsin(p**0.25), [0, 1])

    return Oracle(circuit, flag=1)


def test_the_template_is_the_papers_product_of_steps():
    expected = oracle = qml.matrix(entangled, wire_order=ENTANGLED_WIRES)()
    good = np.isin(np.arange(8), [int(bits, 2) for bits in ENTANGLED_GOOD])
    start = np.outer(oracle[:, 0], oracle[:, 0].conj())
    for first, second in np.exp(1j * PHASES):
        expected = -(np.eye(8) + (second - 1) * start) @ np.diag(first**good) @ expected
    template = AmplitudeAmplification(entangled_oracle(), PHASES)
    assert qml.matrix(template, ENTANGLED_WIRES) == pytest.approx(expected)
    rho, sigma = phase.ratios(PHASES, entangled_mean())
    before, after = abs(oracle[:, 0]) ** 2, abs(expected[:, 0]) ** 2
    assert after == pytest.approx(np.where(good, rho, sigma) * before)


def test_a_wide_oracle_needs_no_dense_matrix():
    def circuit():
        for wire in range(15):
            qml.RY(0.3, wire)

    found = phase.circuit_success(PHASES[:1], Oracle(circuit, good=["1" + "0" * 14]))
    assert found == pytest.approx(phase.success(PHASES[:1], np.tan(0.15) ** 2 * np.cos(0.15) ** 30))


@given(st.floats(-7, 7), st.floats(0, 1))
def test_one_step_has_the_ratios_of_lemma_1(phi, p):
    expected = phase.rho(phi, p), phase.sigma(phi, p)
    assert phase.ratios([[phi, phi]], p) == pytest.approx(expected, abs=1e-9)


@given(st.integers(0, 12), st.floats(0, 1))
def test_grovers_schedule_turns_by_twice_the_angle(steps, p):
    expected = np.sin((2 * steps + 1) * np.arcsin(np.sqrt(p))) ** 2
    assert phase.success(phase.grover_schedule(steps), p) == pytest.approx(expected, abs=1e-6)


@given(st.floats(1e-3, 1) | st.sampled_from([0.25, 1.0]), st.integers(0, 2))
def test_the_exact_schedule_is_certain_in_the_fewest_steps(p, spare):
    steps = len(phase.exact_schedule(p))
    assert (2 * steps - 1) * np.arcsin(np.sqrt(p)) < np.pi / 2 - 1e-12
    assert phase.success(phase.exact_schedule(p, steps + spare), p) == pytest.approx(1, abs=1e-8)


@given(st.integers(1, 12), st.floats(0.001, 0.5))
def test_the_fixed_point_schedule_meets_its_bound_and_serves_the_search(steps, least):
    phases = phase.fixed_point_schedule(steps, least)
    failures = 1 - phase.success(phases, np.linspace(least, 1, 200))
    bound = np.cosh((2 * steps + 1) * np.arctanh(np.sqrt(least))) ** -2
    assert [failures[0], failures.max()] == pytest.approx([bound, bound], abs=1e-10)
    assert np.array(Search(2, Threshold(0.8, 2, 0.4), steps, least).phases) == pytest.approx(phases)


def test_batches_of_schedules_broadcast():
    batch, p = np.stack([PHASES, -2 * PHASES]), [0.1, 0.5, 0.9]
    expected = np.array([phase.success(each, p) for each in batch])
    assert phase.success(batch[:, None], p) == pytest.approx(expected)
    for device in "default.qubit", "lightning.qubit":
        found = phase.circuit_success(batch, Oracle.bernoulli(0.1), device=device)
        assert found == pytest.approx(expected[:, 0])


def test_parameter_shift_runs_two_circuits_for_each_phase():
    slope = phase.gradient(phase.circuit_success)
    options = {"device": "lightning.qubit", "shots": 10}
    slope(PHASES, entangled_oracle(), budget=10 * (1 + 2 * PHASES.size), **options)
    with pytest.raises(qlearn.OutOfBudgetError):
        slope(PHASES, entangled_oracle(), budget=10 * 2 * PHASES.size, **options)


def test_an_oracle_runs_on_its_own_device():
    oracle = Oracle.bernoulli(0.3, device=miscalibrated(0.2))
    assert phase.circuit_success(PHASES, oracle) == pytest.approx(phase.success(1.2 * PHASES, 0.3))


@pytest.mark.parametrize(
    ("band", "steps", "most"),
    [
        ((0.2, 0.6), 2, 0.0149),
        ((0.1, 0.3), 3, 0.0113),
        ((0.05, 0.2), 4, 0.0256),
        ((0.02, 0.05), 6, 0.0406),
    ],
)
def test_trained_schedules_halve_the_fixed_point_failure_on_circuits(band, steps, most):
    learned = phase.learn_schedule(steps, band, seed=1)
    grid = np.linspace(*band, 2000)
    failures = 1 - phase.success(learned.phases, grid)
    assert learned.failure == pytest.approx(failures.max(), rel=1e-4)
    assert learned.failure <= min(most, learned.baseline_failure / 2)
    for p in (*band, grid[failures.argmax()]):
        failure = 1 - phase.circuit_success(learned.phases, two_qubits(p), device="lightning.qubit")
        assert failure <= learned.failure * 1.001


def test_every_seed_finds_the_best_schedule():
    # The linear program of tests/benchmarks/phase_schedules.py allows no less than 0.00365.
    failures = [phase.learn_schedule(3, (0.125, 0.3), seed).failure for seed in range(4)]
    assert failures == pytest.approx([0.00366] * 4, rel=0.01)


def test_a_prior_lowers_the_mean_failure():
    prior = stats.beta(4, 12)
    sample = prior.rvs(20_000, random_state=1)
    learned = phase.learn_schedule(2, prior=prior, seed=1)
    for_band = phase.learn_schedule(2, learned.band, seed=1)
    mean, band_mean = (
        1 - phase.success(each.phases, sample).mean() for each in (learned, for_band)
    )
    assert learned.failure == pytest.approx(mean, rel=0.1)
    assert mean < min(band_mean, learned.baseline_failure)
    assert phase.learn_schedule(2, prior=sample, seed=1).failure == pytest.approx(mean, rel=0.05)


def test_a_priors_weights_count():
    weighted = phase.learn_schedule(1, prior={0.2: 3, 0.7: 1, 0.9: 0}, seed=1)
    assert weighted.failure == pytest.approx(
        1 - phase.success(weighted.phases, [0.2] * 3 + [0.7]).mean()
    )
    assert weighted.band == (0.2, 0.7)


def test_training_through_a_miscalibrated_device_beats_the_ideal_schedule():
    band, excess = (0.2, 0.6), 0.1
    learned = phase.learn_schedule(2, band, 1, device=miscalibrated(excess), shots=10_000, rounds=4)
    trained, ideal = (
        1 - phase.success((1 + excess) * phases, np.linspace(*band, 500)).min()
        for phases in (learned.phases, learned.baseline_phases)
    )
    # The true gain is about 20 standard errors, so a false alarm is far below 1e-4.
    assert learned.baseline_failure - learned.failure > 3 * learned.standard_error > 0
    assert ideal - trained > 3 * learned.standard_error
    assert [learned.failure, learned.baseline_failure] == pytest.approx(
        [trained, ideal], abs=5 * learned.standard_error
    )
    assert tuple(learned.plot().lines[0].get_ydata()) == learned.history


def test_training_takes_the_users_oracle_on_a_noisy_device():
    learned = phase.learn_schedule(
        1, (0.3, 0.3), 1, device=miscalibrated(0.15), oracle=two_qubits, rounds=2
    )
    found = phase.circuit_success(learned.phases, two_qubits(0.3), device=miscalibrated(0.15))
    assert 1 - found == pytest.approx(learned.failure)
    assert learned.failure < learned.baseline_failure / 2


def test_training_keeps_to_its_budget_and_still_measures_the_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    device = Remote()
    learned = phase.learn_schedule(1, (0.2, 0.5), 1, device=device, shots=100, budget=2500)
    assert learned.status == "out-of-budget"
    assert device.shots_run == learned.shots_spent == 3 * 4 * 100
    with pytest.raises(qlearn.OutOfBudgetError, match="1,200 shots"):
        phase.learn_schedule(1, (0.2, 0.5), device=device, shots=100, budget=1000)
    assert device.shots_run == 1200


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: phase.success([1.0, 2.0], 0.3), r"a row \(φ₁, φ₂\) for each step"),
        (lambda: phase.success([[1.0, 2.0], [1.0]], 0.3), "phases must be"),
        (lambda: phase.success(np.ones((3, 1, 2)), [0.1, 0.2]), "does not broadcast"),
        (lambda: AmplitudeAmplification(qml.Hadamard(0), PHASES), "Wrap the circuit"),
        (lambda: phase.circuit_success(PHASES, 0.3), "Wrap the circuit"),
        (lambda: phase.exact_schedule(0.01, 2), "takes 8 steps"),
        (lambda: phase.exact_schedule(0), "above 0"),
        (lambda: phase.exact_schedule(1e-30), "steps must be"),
        (lambda: phase.learn_schedule(2), "one of band"),
        (lambda: phase.learn_schedule(2, (0.3, 0.1)), "0 < low ≤ high"),
        (lambda: phase.learn_schedule(10**6, (0.1, 0.3)), "from 1 to 100"),
        (lambda: phase.learn_schedule(2, prior=[]), "no weight"),
        (lambda: phase.learn_schedule(2, prior=stats.norm(0.3, 0.2)), "between 0 and 1"),
        (lambda: phase.learn_schedule(2, (0.1, 0.3), shots=100), "Set device="),
        (lambda: phase.learn_schedule(2, (0.1, 0.3), oracle=two_qubits(0.2)), "a function from p"),
        (lambda: phase.learn_schedule(2, (0.1, 0.3), device=Remote(), shots=10), "budget="),
        (lambda: qlearn.plots.bloch_path(PHASES, 0.1, plt.subplots()[1]), "3D axes"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_learned_schedule_prints_serialises_and_plots():
    learned = phase.learn_schedule(2, (0.2, 0.6), seed=1)
    assert "worst probability of failure is 0.0131" in str(learned)
    assert json.loads(json.dumps(learned.to_dict()))["phases"] == learned.phases.tolist()
    p, failure = learned.plot().lines[1].get_data()
    assert failure == pytest.approx(1 - phase.success(learned.phases, p), abs=1e-12)


def test_the_bloch_path_is_unbroken_and_ends_at_the_probability_of_success():
    lines = qlearn.plots.bloch_path(PHASES, 0.2).lines
    arcs = [np.array(line.get_data_3d()) for line in lines if len(line.get_data_3d()[0]) > 2]
    path = np.hstack(arcs)
    assert len(arcs) == PHASES.size
    assert np.linalg.norm(path, axis=0) == pytest.approx(1)
    assert np.linalg.norm(np.diff(path), axis=0).max() < 0.06
    assert (1 + path[2, [0, -1]]) / 2 == pytest.approx([0.2, phase.success(PHASES, 0.2)])
