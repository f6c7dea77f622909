"""Policies and gradients on the real plugins, under noise, and against a budget."""

import numpy as np
import pennylane as qml
import pytest
from devices_under_test import DEVICES, FAKE_IBM, IDEAL
from scipy.stats import chisquare, norm
from support import FALSE_ALARM, needs

import qlearn
from qlearn import InputError, phase
from qlearn.base.errors import OutOfBudgetError
from qlearn.templates.amplified_choice import AmplifiedChoice

Z = norm.isf(FALSE_ALARM / 2)
LAW = [0.25, 0.35, 0.4]


class Unknown(qml.devices.DefaultQubit):
    """A local simulator that qlearn does not know, and which counts its own shots."""

    name = "unknown.simulator"
    shots_run = 0

    def execute(self, circuits, execution_config=None):
        self.shots_run += sum(tape.shots.total_shots for tape in circuits)
        return super().execute(circuits, execution_config)


def play(policy, rounds):
    decisions = []
    for _ in range(rounds):
        law = policy.probabilities
        decisions.append(decision := policy.ask())
        assert decision.probability == law[decision.arm] > 0
        assert law.sum() == pytest.approx(1)
        policy.tell(decision, (0.55, 0.5, 0.4)[decision.arm])
    return decisions


@pytest.mark.parametrize("device", DEVICES)
def test_qaa_plays(device):
    policy = qlearn.QAA(3, device=device, seed=1)
    play(policy, 4)
    # On a noisy device, a round with nothing to amplify runs no circuit.
    assert policy.shots_spent in ((100, 200, 300) if device == "fake.manila" else (4,))


@pytest.mark.parametrize("device", IDEAL)
def test_state_preparation_in_mid_circuit_amplifies_and_has_a_gradient(device):
    # A device that reset the qubits there would give ς = 1 and a slope of 0.
    shots, node = 2000, phase.qnode(LAW, 2, device, "parameter-shift", 2000, seed=1)
    slope = qml.grad(lambda phi: node(phi)[2] / 0.4, argnums=0)
    # Four shifted circuits count half each, so the slope's error is at most that of one circuit.
    error = Z * 0.5 / np.sqrt(shots) / 0.4
    assert slope(-1.0) == pytest.approx(phase.rho_derivative(-1.0, 0.4), abs=error)
    assert slope.forward == pytest.approx(phase.rho(-1.0, 0.4), abs=error)


@pytest.mark.parametrize("device", IDEAL[3:])
def test_the_template_runs_in_a_users_own_qnode(device):
    @qml.qnode(qml.device(device, wires=2), shots=50)
    def circuit():
        AmplifiedChoice(np.pi, np.pi, [0.25, 0.25, 0.5], 1, [0, 1])
        return qml.counts(wires=[0, 1])

    assert circuit() == {"01": 50}


def test_a_measured_arm_follows_the_law():
    policy = qlearn.Exp3QAA(3, horizon=1000, device="lightning.qubit", seed=2, eta=0.1)
    play(policy, 8)
    law = policy.probabilities
    counts = np.bincount([policy.ask().arm for _ in range(150)], minlength=3)
    assert chisquare(counts, 150 * law).pvalue > FALSE_ALARM
    assert chisquare(counts).pvalue < FALSE_ALARM


@pytest.mark.parametrize(
    "device", ["default.mixed", pytest.param("qiskit.aer", marks=needs("pennylane_qiskit"))]
)
def test_a_seed_repeats_a_run_and_draws_are_fresh(device):
    first, second = (phase.qnode(LAW, 2, device, shots=1000, seed=3) for _ in range(2))
    draws = [list(first(-1.0)) for _ in range(2)]
    assert list(second(-1.0)) == draws[0] != draws[1]


@pytest.mark.parametrize(
    "device", [pytest.param("qiskit.aer", marks=needs("pennylane_qiskit")), FAKE_IBM]
)
def test_qiskit_is_never_asked_for_exact_probabilities(device):
    with pytest.raises(InputError, match="only gives samples"):
        phase.qnode(LAW, 2, device)


@pytest.mark.parametrize("device", [FAKE_IBM])
def test_a_gradient_on_a_fake_ibm_backend_is_right_but_for_noise(device):
    slope = phase.gradient(phase.circuit_sigma)(
        -1.0, [0.6, 0.4], 1, device=device, shots=4000, seed=1
    )
    ideal, error = phase.sigma_derivative(-1.0, 0.4), Z * 0.5 / np.sqrt(4000) / 0.6
    assert 0.8 * ideal - error < slope < ideal + error


@pytest.fixture
def noisy(tmp_path):
    (path := tmp_path / "noisy.toml").write_text(
        'plugin = "default.mixed"\nlocal = true\nanalytic = true\n[channels]\ndepolarizing = 0.01'
    )
    return path


def test_under_noise_no_missing_arm_is_played_and_the_weight_is_the_real_one(noisy):
    assert phase.qnode(LAW, 2, noisy)(-1.0).sum() < 0.97
    policy = qlearn.Exp3QAA(3, device=noisy, seed=4, shots=3, eta=0.5)
    play(policy, 12)
    # Three shots make a coarse law, far from the closed form. The draws must follow that law.
    law, arms = policy.probabilities, []
    assert np.abs(law - policy._learner.circuit_plan().law()).max() > 0.01
    saved = policy._learner.prepared
    for _ in range(2000):
        policy._learner.prepared = saved
        arms.append(policy.ask().arm)
    assert chisquare(np.bincount(arms, minlength=3), 2000 * law).pvalue > FALSE_ALARM


def test_parameter_shift_is_the_slope_of_the_noisy_circuit_and_calibrates_it(noisy):
    def measured(phi):
        return phase.circuit_sigma(phi, LAW, 2, device=noisy)

    below, above = measured([-1.0001, -0.9999])
    assert phase.gradient(measured)(-1.0) == pytest.approx((above - below) / 2e-4, abs=1e-6)
    found = phase.calibrate(LAW, 2, 0.6, noisy)
    assert measured(found.phi) == pytest.approx(0.6)
    assert measured(found.phi / found.gain) > 0.65
    assert phase.calibrate([0.5, 0.5], 0, 0.0, noisy, steps=6).status == "not-reached"


def test_a_device_not_known_to_be_local_needs_a_budget():
    device = Unknown()
    for call in (
        lambda: qlearn.QAA(3, device=device),
        lambda: qlearn.simulate("qaa", "fog", device=device),
        lambda: phase.qnode(LAW, 2, device, shots=10),
        lambda: phase.calibrate(LAW, 2, 0.5, device, shots=10),
    ):
        with pytest.raises(InputError, match="budget="):
            call()
    assert device.shots_run == 0


@pytest.mark.parametrize("leader", ["classical", "quantum"])
def test_a_policy_never_overspends_and_goes_on_when_the_budget_is_raised(leader):
    policy = qlearn.Exp3QAA(3, device=(device := Unknown()), seed=5, budget=250, leader=leader)
    with pytest.raises(OutOfBudgetError, match="Raise the budget"):
        play(policy, 20)
    assert 150 < device.shots_run == policy.shots_spent <= 250
    restored = qlearn.Exp3QAA.from_json(policy.to_json(), device)
    with pytest.raises(OutOfBudgetError):
        restored.ask()
    assert device.shots_run <= 250
    restored.budget = 500
    assert restored.ask().number == policy.rounds


def test_a_gradient_never_overspends(tmp_path):
    node = phase.qnode([0.4, 0.6], 0, device := Unknown(), shots=100, budget=950)
    slope = phase.gradient(lambda phi: node(phi)[0])
    slope(-1.0)
    assert device.shots_run == 500
    with pytest.raises(OutOfBudgetError):
        slope(-1.0)
    assert device.shots_run == 600
    options = {"shots": 1000, "budget": 5500, "journal": tmp_path / "run.jsonl"}
    found = phase.calibrate([0.4, 0.6], 0, 0.9, device := Unknown(), **options)
    assert (found.status, found.shots_spent, device.shots_run) == ("out-of-budget", 5000, 5000)
