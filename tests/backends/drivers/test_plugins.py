"""One suite for all seven devices, with the silent failures that each is prone to."""

import numpy as np
import pennylane as qml
import pytest
from devices_under_test import DEVICES, FAKE_IBM, IDEAL
from fake_devices import Remote
from support import entangled_mean, entangled_oracle, fits, needs, setup_of

import qlearn
from qlearn import Amplified, Oracle, Qpe, Request, Tapered
from qlearn.backends.drivers.target import Target, resolve

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def measure(oracle, device, requests, seed=0, batches=1):
    with setup_of([oracle], device, noise="none", seed=seed, shortcut=False).open({}) as session:
        return [counts for _ in range(batches) for counts in session.arms.measure(requests)]


@pytest.mark.parametrize("device", IDEAL)
def test_each_measurement_has_its_law(device):
    # A three-qubit operator under phase estimation is what panics Qiskit's transpiler.
    shots = [Amplified(1), Amplified(3), Amplified(4), Qpe(1), Tapered(6, 0.4, 0.3)]
    angle = np.arcsin(np.sqrt(entangled_mean()))
    outcomes = measure(entangled_oracle(), device, [Request(0, shot, 600) for shot in shots])
    assert all(fits(counts, shot.law(angle)) for shot, counts in zip(shots, outcomes, strict=True))


@pytest.mark.parametrize("device", DEVICES)
class TestEveryDevice:
    def test_estimation_tells_a_mean_from_its_complement(self, device):
        result = qlearn.estimate(0.9, 0.25, 1e-5, device=device, seed=0)
        assert result.value == pytest.approx(0.9, abs=0.3)

    def test_identification(self, device):
        result = qlearn.best_arm({"low": 0.05, "high": 0.95}, 1e-4, device=device, seed=0)
        assert (result.arm, result.status) == ("high", "separated")
        assert result.noise == ("any" if device == "fake.manila" else "none")
        assert result.seeded == (device != "braket.local.qubit")
        assert result.seeded or "cannot be seeded" in str(result)

    def test_state_preparation_is_not_a_reset(self, device):
        oracle = Oracle(qml.StatePrep(np.sqrt([0.75, 0.25]), "q"), flag="q")
        (counts,) = measure(oracle, device, [Request(0, Amplified(3), 200)])
        assert counts[1] > 160

    def test_the_first_wire_is_leftmost(self, device):
        oracle = Oracle(qml.X("a"), good="100", wires=["a", "b", "c"])
        (counts,) = measure(oracle, device, [Request(0, Amplified(1), np.int64(100))])
        assert counts[1] > 60

    def test_draws_are_fresh_and_follow_the_seed(self, device):
        def heads(seed):
            outcomes = measure(0.5, device, [Request(0, Amplified(1), 3000)] * 2, seed, batches=2)
            return [counts[1] for counts in outcomes]

        # Two pairs of counts agree by chance with probability 1e-4.
        first = heads(0)
        assert first[:2] != first[2:]
        assert first[::2] != first[1::2]
        assert (first == heads(0)) == (device != "braket.local.qubit")


@pytest.mark.parametrize(
    "device", [FAKE_IBM, pytest.param("qiskit.aer", marks=needs("pennylane_qiskit"))]
)
def test_qiskit_devices_refuse_to_pass_samples_off_as_exact(device):
    with pytest.raises(qlearn.InputError, match="Set a number of shots"):
        Oracle.bernoulli(0.3).qnode(device)()


@needs("pennylane_qiskit")
class TestReadyQiskitDevices:
    def manila(self, **options):
        from qiskit_ibm_runtime.fake_provider import FakeManilaV2

        return qml.device("qiskit.remote", wires=5, backend=FakeManilaV2(), **options)

    def test_a_fixed_simulator_seed_does_not_repeat_draws(self):
        device = qml.device("qiskit.aer", wires=["x"], seed_simulator=5)
        outcomes = measure(0.5, device, [Request(0, Amplified(1), 3000)], batches=4)
        assert len({counts[1] for counts in outcomes}) > 1
        assert device.target_device.run_args["seed_simulator"] == 5

    def test_circuits_that_share_a_batch_never_share_samples(self):
        # This device returns samples grouped by outcome, so slices of one run would be lopsided.
        outcomes = measure(0.5, self.manila(), [Request(0, Amplified(1), 200)] * 2)
        assert all(50 < counts[1] < 150 for counts in outcomes)

    def test_a_fake_backend_is_local_and_noisy(self):
        target = Target(*resolve(self.manila()))
        assert (target.local, target.ideal) == (True, False)

    def test_aer_with_a_noise_model_is_not_ideal(self):
        from qiskit_aer.noise import NoiseModel, depolarizing_error

        model = NoiseModel()
        model.add_all_qubit_quantum_error(depolarizing_error(0.1, 1), ["ry"])
        noisy, plain = (
            qml.device("qiskit.aer", 1, **each) for each in ({"noise_model": model}, {})
        )
        assert Target(*resolve(noisy)).profile.options != Target(*resolve(plain)).profile.options
        assert [Target(*resolve(each)).ideal for each in (noisy, plain)] == [False, True]


@pytest.mark.parametrize(
    ("device", "noise"),
    [
        (qml.device("default.qubit"), "none"),
        (qml.device("lightning.qubit", wires=list("abcdef")), "none"),
        (qml.device("default.mixed", wires=3), "none"),
        (qml.device("default.mixed", wires=3, readout_prob=0.02), "any"),
        (qml.noise.insert(qml.device("default.mixed"), qml.DepolarizingChannel, 0.01), "any"),
    ],
)
def test_a_ready_device_is_ideal_only_if_it_is_plain(device, noise):
    first, again = (qlearn.best_arm([0.1, 0.9], 1e-4, device=device, seed=3) for _ in range(2))
    assert (first.arm, first.noise) == (1, noise)
    assert first == again
    assert ("speed-up" in str(first)) == (noise == "any")


def test_the_readout_option_of_default_mixed_takes_effect():
    device = qml.device("default.mixed", wires=1, readout_prob=0.2)
    assert qlearn.estimate(1.0, 0.03, 1e-5, device=device, seed=0).value == pytest.approx(
        0.8, abs=0.03
    )


def test_auto_estimation_goes_shallow_on_a_device_short_of_qubits_or_slow_with_them():
    device = qml.device("default.qubit", wires=1)
    assert qlearn.estimate(0.3, 0.05, device=device, seed=0).method == "shallow"
    every_gate = qlearn.estimate(0.3, 0.01, device="default.mixed", seed=0, shortcut=False)
    assert every_gate.method == "shallow"
    with pytest.raises(qlearn.InputError, match="qubits are needed"):
        qlearn.estimate(0.3, 0.05, method="tapered", device=device)


@pytest.mark.parametrize("method", ["q-elim", "shallow"])
def test_deep_circuits_need_a_stated_assumption_on_a_noisy_device(method):
    options = {"method": method, "device": "noisy.mixed", "noise": "any"}
    if method == "q-elim":
        options["estimator"] = "tapered"
    with pytest.raises(qlearn.InputError, match="confidently wrong"):
        qlearn.best_arm([0.1, 0.9], **options)


def test_arms_on_their_own_devices(tmp_path):
    poor = tmp_path / "poor.toml"
    poor.write_text('plugin = "default.mixed"\nlocal = true\n[channels]\nreadout = 0.3')
    arms = {
        "poor": Oracle.bernoulli(0.99, device=poor),
        "clean": Oracle.bernoulli(0.95, device="default.qubit"),
    }
    result = qlearn.best_arm(arms, 1e-4, seed=0)
    assert (result.arm, result.method, result.device) == ("clean", "paired", "poor, default.qubit")


def test_a_round_is_one_job_and_large_requests_are_split(tmp_path):
    device = Remote()
    result = qlearn.best_arm(
        [0.2, 0.5, 0.8], device=device, budget=10**4, seed=0, journal=tmp_path / "j"
    )
    assert len(device.jobs) == result.batches
    device = Remote()
    qlearn.estimate(0.5, 0.002, device=device, budget=10**6, seed=0, journal=tmp_path / "k")
    assert max(map(max, device.jobs)) == 100_000
    assert any(len(job) > 1 for job in device.jobs)


@pytest.mark.parametrize("method", ["classical", "qpe"])
def test_the_shots_that_came_back_are_counted(tmp_path, method):
    device = Remote(keep=0.6)
    options = {"device": device, "noise": "none", "budget": 10**4, "journal": tmp_path / "j"}
    result = qlearn.estimate(0.3, 0.2, method=method, seed=0, **options)
    assert result.queries == device.shots_run * (31 if method == "qpe" else 1)
    assert result.status == "complete"
    if method == "qpe":
        assert result.queries == qlearn.estimate(0.3, 0.2, method=method, device="exact").queries
