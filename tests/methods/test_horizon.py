"""The interval of plain runs: its level under any rule, and its cost beside the normal law's."""

import numpy as np
import pennylane as qml
import pytest
from support import most_failures

import qlearn
from qlearn.methods import horizon
from qlearn.methods.horizon import HorizonInterval, Stratum

DELTA = 0.2


@pytest.fixture
def few_blocks(monkeypatch):
    """The level holds for any number of blocks, and these are quick."""
    monkeypatch.setattr(horizon, "BLOCKS", 6)


def drawn(values, chances, shots, rng):
    values = np.array(values, dtype=float)
    return Stratum(values, rng.multinomial(shots, chances), (values[0], values[-1]), values[0], 0)


@pytest.mark.parametrize(
    "strata",
    [
        [([0, 0.01, 1], [0.5, 0.496, 0.004], 500)],
        [([0, 0.5], [0.02, 0.98], 300), ([0, 0.1, 0.5], [0.6, 0.3, 0.1], 40)],
    ],
    ids=["heavy tail", "unequal groups"],
)
def test_it_holds_with_wrong_forecasts_and_a_horizon_that_follows_the_outcomes(strata, few_blocks):
    mean = sum(np.dot(values, chances) for values, chances, _ in strata)
    variance = sum(np.cov(v, aweights=c, ddof=0) / shots for v, c, shots in strata)
    runs, misses, widths = 120, 0, []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        interval, first = HorizonInterval(DELTA, rng), [drawn(*each, rng) for each in strata]
        interval.add(first, variance / 3, 1.0, variance**0.5)
        is_high = sum(each.values @ each.counts / each.counts.sum() for each in first) > mean
        for ahead in [0.0] if is_high else [0.0, 0.0]:
            interval.add([drawn(*each, rng) for each in strata], variance, ahead, variance**0.5)
        misses += not interval.lower <= mean <= interval.upper
        widths.append(interval.upper - interval.lower)
    assert misses <= most_failures(runs, DELTA)
    assert np.median(widths) < 4 * variance**0.5


def test_under_drift_it_meets_the_range_of_the_means(few_blocks):
    runs, misses = 100, 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        interval = HorizonInterval(DELTA, rng)
        interval.add([drawn([0, 1], [0.7, 0.3], 400, rng)], 5e-4, 1.0, 0.02)
        interval.add_last_coins(drawn([0, 1], [0.69, 0.31], 400, rng), 5e-4, 0.02)
        misses += interval.lower > 0.31 or interval.upper < 0.3
    assert misses <= most_failures(runs, DELTA)


def plain(oracle, runs, **options):
    options = {"device": "exact", "noise": "any"} | options
    return [qlearn.estimate(oracle, seed=seed, **options) for seed in range(runs)]


def misses_of(results, mean):
    return sum(not each.interval[0] <= mean <= each.interval[1] for each in results)


def test_it_takes_under_one_and_a_half_times_the_normal_law_s_shots():
    misses = 0
    for mean in 0.001, 0.05, 0.5, 0.999:
        shots = 300 / min(mean, 1 - mean)
        results = plain(mean, 10, epsilon=1.96 * np.sqrt(mean * (1 - mean) / shots))
        assert {each.status for each in results} == {"complete"}
        assert np.mean([each.shots for each in results]) < 1.5 * shots
        misses += misses_of(results, mean)
    assert misses <= most_failures(40, 0.05)


def test_rounding_to_cells_does_not_send_a_run_past_its_horizon():
    # At a mean of ½ the plan has no spare variance, and a run that passes it costs about threefold.
    assert max(each.shots for each in plain(0.5, 20, epsilon=0.02)) < 1.5 * 2401


def test_a_spent_budget_gives_an_interval_that_holds(few_blocks):
    results = plain(0.1, 60, epsilon=1e-3, delta=DELTA, budget=900)
    assert {(each.status, each.queries) for each in results} == {("out-of-budget", 900)}
    assert misses_of(results, 0.1) <= most_failures(60, DELTA)
    # The normal law's interval is 0.026 wide.
    assert np.mean([np.ptp(each.interval) for each in results]) < 0.033


def test_where_the_fee_is_most_of_the_price_there_is_one_job():
    (result,) = plain(0.3, 1, epsilon=0.03, tariff="ibm.hardware")
    assert (result.jobs, result.status) == (1, "complete")


@pytest.mark.parametrize(("noise", "runs"), [("any", 40), ("none", 8)])
def test_a_relative_error_holds(noise, runs, few_blocks):
    results = plain(0.00022, runs, relative=0.1, noise=noise)
    for each in results:
        assert each.status == "complete"
        assert 0.9 * each.interval[1] <= each.value <= 1.1 * each.interval[0]
    assert misses_of(results, 0.00022) <= most_failures(runs, 0.05)
    assert noise == "any" or np.mean([each.queries for each in results]) < 10_000


@pytest.mark.parametrize("noise", ["any", "none"])
def test_a_mean_of_zero_ends_with_an_upper_bound(noise):
    (result,) = plain(0.0, 1, relative=0.1, noise=noise)
    assert result.status == "near-zero"
    assert result.interval[0] == 0 < result.interval[1] <= 2e-6
    assert "too near for ±10%" in str(result)


def test_a_relative_error_is_of_the_mean_in_the_reward_s_units():
    oracle = qlearn.Oracle(lambda: qml.RY(1.8, 0), reward=qml.Z(0))
    (result,) = plain(oracle, 1, relative=0.1, delta=1e-4)
    assert result.value == pytest.approx(np.cos(1.8), rel=0.1)
    assert 0.1 < np.ptp(result.interval) / abs(result.value) <= 0.21


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"relative": 1}, "relative must be"),
        ({"relative": 0.1, "method": "tapered"}, "needs its precision in advance"),
        ({"relative": 0.1, "mitigate": True}, "cannot aim at a relative error"),
    ],
)
def test_what_cannot_give_a_relative_error_is_refused(options, message):
    with pytest.raises(qlearn.InputError, match=message):
        qlearn.estimate(0.3, **options)


def test_auto_pays_little_near_an_end_and_little_more_at_a_half():
    tapered = plain(0.5, 1, epsilon=1e-3, noise="none", method="tapered")[0].queries
    for mean, share in (0.001, 0.3), (0.999, 0.3), (0.5, 1.05):
        assert plain(mean, 1, epsilon=1e-3, noise="none")[0].queries < share * tapered
    results = plain(0.15, 60, noise="none", delta=DELTA, epsilon=0.005 / 1.5)
    assert misses_of(results, 0.15) <= most_failures(60, DELTA)


@pytest.mark.parametrize("first", ["auto", "tapered", "shallow", "classical"])
def test_auto_goes_on_with_the_outcomes_of_any_method(first, tmp_path):
    options = {"epsilon": 0.005, "device": "exact", "seed": 1, "journal": tmp_path / "run.jsonl"}
    earlier = qlearn.estimate(0.01, method=first, **options)
    again = qlearn.estimate(0.01, **options)
    assert (again.replayed_queries, again.status) == (earlier.queries, "complete")


def test_a_dry_run_of_an_energy_is_near_the_run_s_cost():
    oracle = qlearn.Oracle(lambda: qml.RY(0.3, 0), reward=qml.Z(0) + 0.2 * qml.X(0))
    options = {"epsilon": 0.002, "device": "exact", "noise": "any", "tariff": "ibm.hardware"}
    quote = qlearn.dry_run(oracle, seed=0, **options)
    assert quote.whole_run.cost == pytest.approx(plain(oracle, 1, **options)[0].cost, rel=0.3)
    assert quote.other_end.cost > 3 * quote.whole_run.cost
