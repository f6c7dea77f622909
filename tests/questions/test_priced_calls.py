"""Tariffs in `estimate`, `likeliest_best`, `play`, `dry_run` and `worth_it`."""

import numpy as np
import pennylane as qml
import pytest
from scipy.stats import norm
from support import most_failures, needs, shuffled

import qlearn
from qlearn import Tariff
from qlearn.questions.fixed_job import POWER, shots_to_certify

IBM = Tariff(3.2, 0.00056, unit="USD")
EXACT = {"device": "exact", "seed": 1}


@pytest.mark.parametrize(
    ("options", "cheapest"),
    [
        ({}, "tapered"),
        ({"max_depth": 20}, "shallow"),
        ({"max_depth": 3, "epsilon": 0.3}, "classical"),
    ],
)
def test_estimate_takes_the_cheapest_method(options, cheapest):
    options = options | EXACT | {"tariff": IBM}
    chosen = qlearn.estimate(0.5, **options)
    assert chosen.method == cheapest
    for other in "shallow", "classical":
        assert chosen.cost <= qlearn.estimate(0.5, method=other, **options).cost


@needs("braket")
def test_a_floor_on_shots_rules_out_the_one_deep_shot():
    options = {"epsilon": 0.003, "device": "braket.forte", "noise": "none", "seed": 1}
    by_query = Tariff(0.3, query=0.01)
    assert qlearn.estimate(0.5, 0.003, tariff=by_query, **EXACT).method == "tapered"
    assert qlearn.dry_run(0.5, tariff=by_query, **options).method == "shallow"


@pytest.mark.parametrize(
    "method", ["shallow", "top-two", "sequential-halving", "successive-rejects"]
)
@pytest.mark.parametrize("tariff", [IBM, Tariff(0.3, 0.00145), Tariff(least_job=5, query=0.001)])
def test_money_is_a_fixed_budget(method, tariff):
    arms = shuffled([0.55, 0.45, 0.45, 0.4, 0.3], 0)
    result = qlearn.likeliest_best(arms, method=method, tariff=tariff, max_cost=20, **EXACT)
    assert arms[result.arm] == 0.55
    assert (result.budget, result.max_cost) == (None, 20)
    assert result.cost <= 20
    assert result.jobs * tariff.job < 20 / 3


@pytest.mark.parametrize("method", ["q-ucb", "thompson", "kl-ucb", "ucb1"])
def test_money_is_a_horizon(method):
    result = qlearn.play([0.3, 0.5], method=method, tariff=IBM, max_cost=60, **EXACT)
    assert 60 - 3.3 < result.cost <= 60
    assert result.checkpoints[-1] == result.horizon == result.queries > 10_000
    assert result.total == pytest.approx(0.2 * result.queries_per_arm[0])
    assert result.queries_per_arm[0] < result.horizon / 10


def test_a_horizon_ends_a_priced_run_in_few_jobs():
    result = qlearn.play([0.3, 0.5], 5000, "thompson", tariff=IBM, **EXACT)
    assert result.queries == result.horizon == 5000
    assert result.jobs < 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say how long"),
        ({"max_cost": 5}, "needs prices"),
        ({"max_cost": 3, "tariff": IBM}, "do not pay for one job"),
    ],
)
def test_play_needs_a_limit_that_pays_for_something(options, message):
    with pytest.raises(qlearn.InputError, match=message):
        qlearn.play([0.3, 0.5], **options, **EXACT)


@pytest.mark.parametrize("means", [[0.5, 0.4, 0.4, 0.2], [0.99, 0.96]])
def test_the_fixed_job_certifies_as_often_as_it_says(means):
    shots, jobs = shots_to_certify(np.array(means)), 4000

    def uncertified(shots):
        counts = np.random.default_rng(0).binomial(shots, means, (jobs, len(means)))
        best, rival = counts[:, 0] / shots, counts[:, 1:].max(axis=1) / shots
        pooled = (best + rival) / 2
        return np.sum(best - rival <= norm.isf(0.025) * np.sqrt(2 * pooled * (1 - pooled) / shots))

    # Twice the rate, for the normal law's error and the gap that the tolerance lets pass.
    assert uncertified(shots) <= most_failures(jobs, 2 * (1 - POWER)) < uncertified(shots // 2)


@pytest.mark.parametrize("noise", ["none", "any"])
def test_a_dry_run_foretells_the_bill(noise):
    options = {"tariff": IBM, "noise": noise, **EXACT}
    plan = qlearn.dry_run([0.1, 0.9], gap=0.3, **options)
    result = qlearn.best_arm([0.35, 0.65], **options)
    assert plan.whole_run.cost == pytest.approx(result.cost, rel=0.02)
    shots = 2 * shots_to_certify(np.array([0.35, 0.65]))
    assert (plan.fixed_job.jobs, plan.fixed_job.shots) == (1, shots)
    assert plan.fixed_job.cost == pytest.approx(3.2 + 0.00056 * shots)
    assert not plan.cut_short


@needs("pennylane_qiskit")
def test_a_dry_run_says_when_the_money_would_run_out():
    plan = qlearn.dry_run([0.5, 0.5], gap=0.002, device="ibm.hardware", max_cost=12, seed=1)
    assert plan.whole_run.cost <= 12 < plan.fixed_job.cost
    assert "ended 100% of the simulated runs" in str(plan)
    with pytest.raises(qlearn.InputError, match="max_cost does not pay"):
        qlearn.dry_run([0.5, 0.5], device="ibm.hardware", max_cost=3)


def test_worth_it_answers_in_the_tariffs_unit():
    seconds = Tariff(2, 0.00035, unit="QPU seconds")
    worth = qlearn.worth_it([0.5, 0.495], tariff=seconds, max_cost=8, runs=2, seed=1)
    assert 2 < worth.quantum < 8 < worth.classical
    assert worth.within_max_cost == (1, 0)
    assert worth.fixed_job == pytest.approx(2 + 0.0007 * shots_to_certify(np.array([0.5, 0.495])))
    assert "QPU seconds" in worth.plot().get_ylabel()
    with pytest.raises(qlearn.InputError, match="stands in for a tariff"):
        qlearn.worth_it([0.5, 0.4], tariff=seconds, overhead=3)


def test_worth_it_simulates_fewer_runs_where_each_is_long():
    quick, slow = (qlearn.worth_it([0.5, 0.45], tariff=each, seed=1) for each in (IBM, None))
    assert quick.runs == 20 > slow.runs >= 3
    assert all(0 < point.quantum_error < point.quantum for point in slow.curve[:4])


def turned(angle, reward):
    return qlearn.Oracle(lambda: (qml.RY(angle, 0), qml.RY(angle, 1)), reward=reward)


@pytest.mark.parametrize("rank", ["lowest", "magnitude"])
@pytest.mark.parametrize("reward", [qml.Z(0) + qml.Z(1) + 0.5, lambda bits: 2.5 - 2 * sum(bits)])
@needs("pennylane_qiskit")
def test_a_dry_run_of_rewards_follows_their_variance(reward, rank):
    arms = [turned(0.49, reward), turned(0.51, reward)]
    plan = qlearn.dry_run(arms, gap=0.05, rank=rank, tolerance=1e-4, device="ibm.hardware", seed=1)
    # Each bit of ±1 has the variance sin² of the angle, and a difference of two arms has four bits.
    shots = 2 * 4 * np.sin(0.5) ** 2 * ((norm.isf(0.025) + norm.ppf(POWER)) / 0.05) ** 2
    assert plan.fixed_job.shots == pytest.approx(shots, rel=0.2)
    assert shots / 8 < plan.whole_run.shots < 2 * shots


@needs("pennylane_qiskit")
def test_a_dry_run_of_an_observable_simulates_no_state():
    chain = qml.sum(*(qml.Z(wire) @ qml.Z(wire + 1) for wire in range(69)))
    oracle = qlearn.Oracle(lambda: [qml.H(wire) for wire in range(70)], reward=chain)
    plan = qlearn.dry_run(oracle, epsilon=0.5, device="ibm.hardware", seed=1)
    assert plan.whole_run.qubits == 70
    assert plan.fixed_job.shots == pytest.approx(69 * (1.96 / 0.5) ** 2, rel=0.2)


def test_worth_it_takes_the_real_variance_of_rewards():
    def worth(*angles):
        arms = [turned(angle, qml.Z(0) + qml.Z(1)) for angle in angles]
        return qlearn.worth_it(arms, tariff=Tariff(0.3, 0.01), tolerance=0.02, runs=2, seed=1)

    # The gaps are equal, and the variances are near 0 and near 2.
    quiet, loud = worth(0, np.arccos(0.95)), worth(np.pi / 2, np.arccos(0.05))
    assert quiet.gap == pytest.approx(0.1) == loud.gap
    assert quiet.fixed_job < loud.fixed_job / 5


def test_a_priced_guess_on_a_noisy_device_gives_rivals_equal_shots():
    result = qlearn.likeliest_best([0.5, 0.49, 0.2], tariff=IBM, max_cost=60, noise="any", **EXACT)
    shots = result.queries_per_arm
    assert result.jobs == 2
    assert shots[0] == shots[1] > shots[2]


def test_a_limit_below_one_job_gives_no_guess():
    limits = {"tariff": IBM, "max_cost": 1, **EXACT}
    for result in (
        qlearn.best_arm([0.2, 0.9], **limits),
        qlearn.estimate(0.2, method="shallow", **limits),
    ):
        assert "nothing ran" in result.verdict()
        assert "chosen" not in str(result)


def test_one_shot_is_not_plural():
    assert "1 job, 1 shot and" in str(qlearn.estimate(0.3, tariff=IBM, **EXACT))


@pytest.mark.parametrize(
    ("arms", "option"),
    [([0.2, 0.3], {"epsilon": 0.1}), (0.2, {"m": 2}), (0.2, {"tolerance": 0.1})],
)
def test_a_dry_run_refuses_what_it_would_ignore(arms, option):
    with pytest.raises(qlearn.InputError, match=next(iter(option))):
        qlearn.dry_run(arms, tariff=IBM, **option)


@pytest.mark.parametrize("is_quick", [True, False])
def test_a_dry_run_of_rewards_has_their_own_variances_or_a_range(is_quick, monkeypatch):
    if not is_quick:
        monkeypatch.setattr("qlearn.questions.rehearsal._QUICK_WIRES", 0)
    # The variances, sin² of the angles, are under a tenth of a fair coin's.
    arms = [qlearn.Oracle(qml.RY(angle, 0), reward=qml.Z(0)) for angle in (0.2, 0.3)]
    options = {"device": "exact", "noise": "any", "tariff": qlearn.Tariff(shot=1.0)}
    paid = np.median([qlearn.best_arm(arms, seed=seed, **options).cost for seed in range(5)])
    quote = qlearn.dry_run(arms, gap=np.cos(0.2) - np.cos(0.3), seed=0, **options)
    assert quote.is_simulated == is_quick
    if is_quick:
        assert paid / 3 < quote.whole_run.cost < 3 * paid < quote.other_end.cost
    else:
        assert quote.other_end.cost < paid < quote.whole_run.cost


def test_a_dry_run_takes_a_sampler_to_spread_evenly():
    sampler = qlearn.Oracle.from_sampler(lambda shots, rng: pytest.fail("It was called."))
    plan = qlearn.dry_run(sampler, epsilon=0.01, tariff=IBM, **EXACT)
    assert plan.fixed_job.shots == pytest.approx((1.96 / 0.01) ** 2 / 12, rel=0.15)
    assert "spread evenly over its range" in str(plan)
