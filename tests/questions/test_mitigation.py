"""mitigate=True: right about the noiseless mean, or silent."""

import json
import math
import re
from unittest.mock import Mock

import numpy as np
import pennylane as qml
import pytest
from noisy_simulator import (
    Noise,
    NoisyArm,
    estimate_on,
    fading,
    one_flag,
    random_oracle,
    reordered_pair,
    top_arms_on,
)
from support import most_failures, needs, setup_of
from twirl_average import average_chances, law_of

import qlearn
from qlearn.backends.device import DeviceBackend
from qlearn.base.measurements import Fringe

# With so small a δ, a few runs can show a fault.
DELTA = 1e-3
IBM = qlearn.Tariff(job=3.2, shot=0.00056)


def holds(result, mean):
    return result.interval[0] - 1e-9 <= mean <= result.interval[1] + 1e-9


@pytest.fixture(scope="module")
def oracles():
    aims = enumerate([0.999, None])
    return [random_oracle(2, np.random.default_rng(seed), aim) for seed, aim in aims]


@pytest.mark.parametrize(
    "noise",
    [Noise(0.003), Noise(damping=0.003, readout=(0, 0.05)), Noise(0.002, zz=0.02)],
    ids=["depolarising", "damping", "coherent"],
)
def test_intervals_hold_the_noiseless_means_of_real_circuits(noise, oracles):
    misses = 0
    for seed, (oracle, mean) in enumerate(oracles):
        result = estimate_on(NoisyArm(oracle, noise), epsilon=0.02, delta=DELTA, seed=seed)
        assert (result.status, result.about) == ("complete", "noiseless mean")
        assert np.abs(np.subtract(result.interval, result.value)).max() <= 0.02 + 1e-9
        misses += not holds(result, mean)
    assert misses <= most_failures(len(oracles), DELTA)


def test_twirling_keeps_a_coherent_error_from_passing_for_the_mean():
    oracle, mean = random_oracle(2, np.random.default_rng(0))
    arm = NoisyArm(oracle, Noise(0.003, zz=0.05))
    twirled, bare = (estimate_on(arm, shots=4000, twirl=each, seed=0) for each in (True, False))
    assert holds(twirled, mean)
    assert not abs(bare.value - mean) < 3 * abs(twirled.value - mean)
    assert "without twirling" in bare.assumes
    assert "one-qubit rotation" in twirled.assumes


def test_dephasing_near_a_half_does_not_pass_for_the_mean():
    law = law_of(average_chances(NoisyArm(one_flag(0.475), Noise(dephasing=0.007)), 60))
    result = estimate_on(law, epsilon=0.006, delta=DELTA, max_depth=60, tariff=IBM, seed=0)
    assert (result.status, holds(result, 0.475)) == ("complete", True)
    assert result.fringes.anisotropy > 0.2
    assert result.value == pytest.approx(0.475, abs=0.003)


def test_the_shortcut_draws_from_each_twirl_s_own_distribution(tmp_path):
    """Under damping, every twirl has another. Each count is within 4.5 standard errors."""
    path = tmp_path / "damped.toml"
    path.write_text(
        'plugin = "default.mixed"\nlocal = true\nanalytic = true\n'
        "[channels]\namplitude_damping = 0.02"
    )
    setup, shots = setup_of([one_flag(0.3, 2)], path, "decay"), 100_000
    requests = [qlearn.Request(0, Fringe(3, twirl), shots) for twirl in (1, 4, 7, 10)]
    backend = setup.backend(np.random.default_rng(0))
    drawn = np.array([counts[1] for counts in backend.run(requests)]) / shots
    assert backend.shortcuts
    sent = DeviceBackend(setup.placed, np.random.default_rng(1)).run(requests)
    error = 4.5 * np.sqrt(0.5 / shots)
    assert np.abs(drawn - [counts[1] / shots for counts in sent]).max() < error < np.ptp(drawn) / 2


def test_depth_follows_the_decay_and_the_tariff():
    def depth(loss, tariff=IBM):
        result = estimate_on(fading(0.3, loss), epsilon=0.003, tariff=tariff, seed=0)
        return result.queries / result.shots

    assert depth(0.003) > 2 * depth(0.04)
    assert depth(0.003) > 1.5 * depth(0.003, qlearn.Tariff(query=0.001))


def test_a_fixed_number_of_shots_is_one_job():
    result = estimate_on(fading(0.3, 0.02), shots=4000, delta=DELTA, tariff=IBM, seed=0)
    assert (result.jobs, result.shots, sum(result.fringes.shots)) == (1, 4000, 4000)
    assert holds(result, 0.3)
    assert result.fringes.decay == pytest.approx(0.02, abs=0.006)


def test_noise_reverses_an_order_and_each_quantity_is_ranked_rightly():
    arms = reordered_pair()
    on_device = qlearn.best_arm(arms, DELTA, device="noisy.mixed", seed=0)
    # With dear jobs there are few of them, which keeps the test quick.
    options = {"mitigate": True, "twirl": False, "tariff": IBM}
    noiseless = qlearn.best_arm(arms, DELTA, device="noisy.mixed", seed=0, **options)
    assert (on_device.arm, on_device.about) == ("short", "mean on the device")
    assert (noiseless.arm, noiseless.about) == ("long", "noiseless mean")
    assert on_device.status == noiseless.status == "separated"
    assert "on the device" in str(on_device)
    assert "highest noiseless mean" in str(noiseless)


@pytest.mark.parametrize("rank", ["highest", "lowest"])
def test_the_top_arms_are_found_in_any_order(rank):
    runs, wrong = 1, 0
    for seed in range(runs):
        means = np.random.default_rng(seed).permutation([0, 0.3, 0.38, 1])
        laws = [
            fading(mean, loss, 0.8, 0.4, 0.02)
            for mean, loss in zip(means, [0.01, 0.03] * 2, strict=True)
        ]
        result = top_arms_on(
            laws, 2, delta=DELTA, rank=rank, tariff=qlearn.Tariff(1, 0.01), seed=seed
        )
        assert result.status == "separated"
        is_right = all((means[arm] > 0.35) == (rank == "highest") for arm in result.arms)
        bounds = np.array(list(result.intervals.values()))
        wrong += not (is_right and np.all((bounds[:, 0] <= means) & (means <= bounds[:, 1])))
        for fringes, law in zip(result.fringes.values(), laws, strict=True):
            assert fringes.curve([1])[0] == pytest.approx(law(Fringe(1)), abs=0.1)
    assert wrong <= most_failures(runs, DELTA)


def test_a_tie_ends_within_the_tolerance_or_below_the_slack():
    laws = [fading(0.4, 0.03)] * 2
    tied = top_arms_on(laws, tolerance=0.03, delta=DELTA, tariff=IBM, twirl=False, seed=0)
    assert (tied.status, sorted(tied.contenders)) == ("within-tolerance", [0, 1])
    silent = top_arms_on(laws, tolerance=1e-5, delta=DELTA, tariff=IBM, twirl=False, seed=0)
    assert (silent.status, silent.tolerance) == ("below-slack", None)


@pytest.mark.parametrize("epsilon", [0.1, 0.003])
def test_a_signal_that_fades_at_once_gives_no_value(epsilon):
    result = estimate_on(fading(0.1, 0.6, even=0.9), epsilon=epsilon, seed=0)
    assert (result.status, result.interval) == ("faded", (0, 1))
    assert math.isnan(result.value)
    assert result.to_dict()["value"] is None
    assert "confidence" not in str(result)


def test_a_race_with_a_faded_arm_chooses_none():
    result = top_arms_on([fading(0.9, 0.6), fading(0.7, 0.01)], seed=0)
    assert (result.status, result.arm, result.arms) == ("faded", None, ())
    assert "no claim" in str(result)
    assert result.plot().get_title().startswith("faded")


def test_fringes_that_change_their_frequency_do_not_fit():
    def chirp(shot):
        return np.sin(0.5 * shot.queries + 0.01 * shot.queries**2) ** 2

    assert estimate_on(chirp, epsilon=0.003, seed=0).status == "misfit"


def test_twirls_that_scatter_widely_do_not_fit():
    def scattered(shot):
        return fading(0.3, 0.02)(shot) + 0.25 * (-1) ** shot.twirl

    assert estimate_on(scattered, shots=4000, seed=0).status == "misfit"


def test_a_precision_below_the_slack_ends_at_a_cheap_interval_and_names_one_in_reach():
    result = estimate_on(fading(0.3, 0.03), epsilon=1e-4, delta=DELTA, tariff=IBM, seed=0)
    assert result.status == "below-slack"
    assert result.shots < 35_000
    assert holds(result, 0.3)
    assert "not claimed" in str(result)
    advised = float(re.search(r"epsilon can be about (\S+)", str(result))[1])
    assert advised < np.ptp(result.interval) / 2 < 4 * advised
    again = estimate_on(fading(0.3, 0.03), epsilon=advised, tariff=IBM, twirl=False, seed=0)
    assert again.status == "complete"


def test_the_precision_that_the_check_states_is_reached_and_a_tenth_of_it_is_not():
    check = qlearn.check_device("noisy.mixed", seed=0)
    law = fading(0.4, -math.expm1(-check.decay), even=0.85)
    reached, missed = (
        estimate_on(law, epsilon=share * check.precision, tariff=IBM, twirl=False, seed=0)
        for share in (1, 0.1)
    )
    assert (reached.status, missed.status) == ("complete", "below-slack")
    assert f"±{check.precision:g}" in str(check)


def test_a_target_just_out_of_reach_is_given_up_early():
    """200,000 shots would not reach it."""
    result = estimate_on(fading(0.3, 0.12), epsilon=0.005, tariff=IBM, delta=DELTA, seed=0)
    assert (result.status, holds(result, 0.3)) == ("below-slack", True)
    assert result.shots < 35_000


def test_a_race_saves_shots_by_leaving_most_of_the_gap_to_the_arm_that_fades(monkeypatch):
    laws, call = [fading(0.311, 0.06), fading(0.3, 0.004)], {"tariff": IBM, "twirl": False}
    shared = top_arms_on(laws, seed=0, **call)
    monkeypatch.setattr("qlearn.methods.mitigated.methods._CLOSE", 0)
    assert (shared.status, shared.arm) == ("separated", 0)
    assert shared.shots < top_arms_on(laws, seed=0, **call).shots


def test_a_budget_that_leaves_an_arm_untried_runs_out():
    result = top_arms_on(
        [fading(mean, 0.01) for mean in (0.2, 0.7)], tariff=IBM, budget=150, seed=0
    )
    assert (result.status, result.queries <= 150) == ("out-of-budget", True)


def test_the_method_s_name_means_mitigate():
    options = {"method": "fringes", "device": "exact", "seed": 0, "shots": 200}
    assert isinstance(qlearn.estimate(0.3, **options), qlearn.MitigatedEstimate)
    assert isinstance(qlearn.best_arm([0.3, 0.7], **options), qlearn.MitigatedIdentification)


@pytest.mark.parametrize(
    "limit", [{"budget": 3000}, {"max_cost": 4, "tariff": IBM}, {"budget": 0}, {"max_depth": 6}]
)
def test_limits_are_kept(limit):
    result = estimate_on(fading(0.3, 0.01), epsilon=0.002, delta=DELTA, seed=0, **limit)
    assert result.status == ("below-slack" if "max_depth" in limit else "out-of-budget")
    assert result.queries <= limit.get("budget", math.inf)
    assert (result.cost or 0) <= limit.get("max_cost", math.inf)
    assert max(result.fringes.depths, default=0) <= limit.get("max_depth", math.inf)
    assert holds(result, 0.3)


def test_a_journal_repeats_the_run_without_paying_again(tmp_path):
    call = {"epsilon": 0.01, "journal": tmp_path / "run.jsonl", "tariff": IBM}
    first = estimate_on(fading(0.5, 0.02), **call)
    again = estimate_on(lambda shot: 1 / 0, **call)
    assert (again.interval, again.replayed_queries) == (first.interval, first.queries)


@pytest.mark.parametrize("device", ["exact", "default.qubit"])
def test_an_ideal_device_gives_the_same_quantity_in_a_reward_s_units(device):
    oracle = qlearn.Oracle(lambda: qml.RY(np.pi / 2, 0), reward=lambda bits: 10 * bits[0] - 2)
    result = qlearn.estimate(oracle, 0.02, DELTA, device=device, mitigate=True, seed=0)
    assert result.status == "complete"
    assert holds(result, 3)


@needs("qiskit_ibm_runtime")
def test_each_piece_is_transpiled_once_for_a_fake_backend(monkeypatch):
    import qiskit

    monkeypatch.setattr(qiskit, "transpile", transpile := Mock(wraps=qiskit.transpile))
    oracle, mean = random_oracle(2, np.random.default_rng(3))
    result = qlearn.estimate(oracle, 0.03, DELTA, device="fake.manila", mitigate=True, seed=0)
    assert result.status == "complete"
    assert holds(result, mean)
    assert result.jobs == result.batches
    # The layout, seven pieces, and three Paulis on each qubit.
    assert transpile.call_count <= 14


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mitigate": "no"}, "true or false"),
        ({"shots": 1000}, "only has a meaning with mitigate"),
        ({"twirl": False}, "only has a meaning with mitigate"),
        ({"mitigate": True, "shots": 10}, "at least 100"),
        ({"mitigate": True, "noise": "any"}, "allows none"),
        ({"mitigate": True, "method": "shallow"}, "method of its own"),
        ({"mitigate": True, "max_depth": 3}, "at least 5 queries"),
    ],
)
def test_what_cannot_be_honoured_is_refused(options, message):
    for call, arms in (qlearn.estimate, 0.3), (qlearn.best_arm, [0.3, 0.6]):
        with pytest.raises(qlearn.InputError, match=message):
            call(arms, device="exact", **options)


@pytest.mark.parametrize("mean", [0, 1])
def test_an_ideal_mean_at_an_end_is_not_taken_for_a_signal_that_faded(mean):
    result = qlearn.estimate(mean, 1e-3, DELTA, device="exact", mitigate=True, seed=0)
    assert result.status == "complete"
    assert holds(result, mean)


def test_a_tie_at_zero_ends_within_the_default_tolerance():
    result = top_arms_on([fading(0, 0)] * 2, tariff=IBM, twirl=False, seed=0)
    assert (result.status, result.tolerance) == ("within-tolerance", 0.001)


def test_arms_that_have_no_fringes_to_fit_are_refused():
    def oracle(observable):
        return qlearn.Oracle(lambda: qml.RY(0.7, 0), reward=observable)

    with pytest.raises(qlearn.InputError, match="Z basis"):
        qlearn.estimate(oracle(qml.Z(0) + qml.X(0)), device="noisy.mixed", mitigate=True)
    with pytest.raises(qlearn.InputError, match="both signs"):
        qlearn.best_arm([oracle(qml.Z(0)), oracle(-qml.Z(0))], rank="magnitude", mitigate=True)
    with pytest.raises(qlearn.InputError, match="separate oracles"):
        qlearn.best_arm(qlearn.StrongOracle([0.3, 0.6]), mitigate=True)


@needs("pennylane_qiskit")
def test_the_commands(cli, tmp_path):
    shared = "--mitigate", "--device", "exact", "--seed", 0
    ran = cli("estimate", "--mean", 0.3, "--shots", 500, "--no-twirl", "--json", *shared)
    assert [json.loads(ran.out)[key] for key in ("about", "shots")] == ["noiseless mean", 500]
    ran = cli("best-arm", "--means", "0.3,0.6", "--plot", tmp_path / "fringes.png", *shared)
    assert "arm 1 has the highest noiseless mean" in ran.out
    assert (tmp_path / "fringes.png").exists()
    planned = "--mean", 0.3, "--mitigate", "--two-qubit-error", 0.01, "--device", "ibm.hardware"
    assert "nothing was sent. Method: fringes" in cli("estimate", *planned, "--dry-run").out
    assert "goes with --dry-run" in cli("estimate", *planned).err


@needs("pennylane_qiskit")
def test_a_dry_run_foretells_the_cost_at_the_error_that_it_assumes():
    oracle, _ = random_oracle(2, np.random.default_rng(1), 0.5)
    call = {"epsilon": 0.01, "tariff": IBM, "seed": 0}
    plan = qlearn.dry_run(oracle, device="noisy.mixed", mitigate=True, **call)
    real = estimate_on(NoisyArm(oracle, Noise(0.003)), twirl=False, **call)
    assert plan.decay == pytest.approx(real.fringes.decay, rel=0.5)
    assert plan.whole_run.cost == pytest.approx(real.cost, rel=0.6)
    assert (plan.fixed_job, plan.no_claim) == (None, 0)
    noisy = qlearn.dry_run(oracle, device="ibm.hardware", mitigate=True, two_qubit_error=0.2)
    assert noisy.no_claim == 1


def test_a_limit_that_pays_for_one_job_is_spent_on_it():
    law = fading(0.3, 0.02)
    assert 3.9 < estimate_on(law, tariff=IBM, max_cost=4, seed=0).cost <= 4
    assert "nothing ran" in str(estimate_on(law, tariff=IBM, max_cost=1, seed=0))


@pytest.mark.parametrize(("max_depth", "scale"), [(30, "linear"), (400, "log")])
def test_the_plot_shows_the_counts_the_fit_and_the_decay(max_depth, scale):
    options = {"mitigate": True, "max_depth": max_depth, "device": "exact", "seed": 0}
    result = qlearn.estimate(0.45, 0.001, **options)
    axes = result.plot().figure.axes
    for ax, parity in zip(axes, ["odd", "even"], strict=True):
        name, envelope, fit = (text.get_text() for text in ax.get_legend().get_texts())
        assert (name, envelope[:5], fit) == (f"{parity} depths", "decay", "fit")
        assert ax.get_xscale() == scale
        depths = ax.containers[0].lines[0].get_xdata()
        drawn = np.interp(depths, *ax.lines[-1].get_data())
        assert drawn == pytest.approx(result.fringes.curve(depths), abs=0.01)
    shown = np.concatenate([ax.containers[0].lines[0].get_xdata() for ax in axes])
    unshifted = np.array(result.fringes.depths)[~np.array(result.fringes.shifted)]
    assert sorted(shown) == sorted(unshifted)


def test_a_fast_fringe_is_drawn_between_0_and_1():
    result = qlearn.estimate(0.32, 0.01, mitigate=True, device="exact", seed=0)
    for ax in result.plot().figure.axes:
        assert ax.lines[-1].get_ydata() == pytest.approx(0.5, abs=0.51)


@needs("pennylane_ionq")
def test_a_provider_s_own_compiler_is_refused_before_anything_is_sent(monkeypatch):
    from stand_ins import IonQService

    service = IonQService().install(monkeypatch)
    device = qml.device("ionq.qpu", 2, backend="forte-1", compilation={"opt": 1})
    with pytest.raises(qlearn.InputError, match="undo the twirls"):
        qlearn.estimate(one_flag(0.3, 2), device=device, mitigate=True, max_cost=100)
    assert not service.requests
