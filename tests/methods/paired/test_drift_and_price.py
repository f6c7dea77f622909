"""The default on a device that is not known to be ideal."""

import numpy as np
import pytest
from drifting import Drifting, declining, is_wrong, jumping, last_standing, steady, wandering
from fake_devices import Remote
from support import most_failures, shuffled

import qlearn

IBM = qlearn.Tariff(job=3.2, shot=0.00056)
GARNET = qlearn.Tariff(job=0.3, shot=0.00145)
WIDE = [0.5, 0.4, 0.3, 0.2]


def priced(means, seed=0, m=1, tariff=IBM, **options):
    return qlearn.top_arms(
        means, m, device="exact", noise="any", tariff=tariff, seed=seed, **options
    )


@pytest.mark.parametrize(("drift", "m"), [(wandering, 1), (declining, 1), (jumping, 2)])
def test_errors_stay_within_delta_under_drift(drift, m):
    runs, wrong = 200, 0
    for seed in range(runs):
        means = np.array(shuffled([0.505] * m + [0.5] * (5 - m), seed))
        backend = Drifting(means, drift, np.random.default_rng(seed))
        standing = last_standing(backend, m=m, tariff=qlearn.Tariff(job=1e5, shot=1))
        assert standing.status in ("separated", "within-tolerance")
        wrong += is_wrong(standing, means)
    assert wrong <= most_failures(runs, 0.05)


def test_a_tie_is_seldom_claimed_of_arms_just_past_the_tolerance():
    runs, delta, wrong = 150, 0.2, 0
    for seed in range(runs):
        means = np.array(shuffled([0.521, 0.5, 0.5], seed))
        backend = Drifting(means, wandering, np.random.default_rng(seed))
        wrong += is_wrong(last_standing(backend, delta=delta, tariff=IBM, tolerance=0.02), means)
    assert wrong <= most_failures(runs, delta)


@pytest.mark.parametrize("tariff", [None, IBM])
@pytest.mark.parametrize("m", [1, 3])
def test_each_round_is_one_job_even_with_more_arms_than_a_job_holds(tariff, m):
    means = np.array(shuffled(np.append([0.8] * m, np.linspace(0.3, 0.6, 20)), m))
    backend = Drifting(means, wandering, np.random.default_rng(0), circuits=8, least_shots=30)
    standing = last_standing(backend, m=m, delta=1e-5, tariff=tariff)
    assert standing.status == "separated"
    assert not is_wrong(standing, means)
    assert "may drift between jobs" in standing.assumes


def test_it_says_when_arms_could_not_share_a_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"budget": 10**5, "delta": 1e-5}
    together = qlearn.best_arm([0.2, 0.8], device=Remote(), **options)
    assert (together.method, together.jobs) == ("paired", 1)
    assert "may drift between jobs" in together.assumes
    apart = [qlearn.Oracle.bernoulli(mean, device=Remote()) for mean in (0.2, 0.8)]
    assert "could not all share a job" in qlearn.best_arm(apart, **options).assumes
    one_at_a_time = Drifting([0.2, 0.8], steady, np.random.default_rng(0), circuits=1)
    assert "could not all share a job" in last_standing(one_at_a_time, tariff=IBM).assumes


def test_each_tariff_is_cheapest_when_it_is_the_one_planned_by():
    def mean_cost(planned, billed):
        runs = [priced(shuffled(WIDE, seed), seed, tariff=planned) for seed in range(30)]
        return np.mean([billed.job * run.jobs + billed.shot * run.shots for run in runs])

    dear_shots = qlearn.Tariff(job=0.3, shot=0.02)
    assert 2 * mean_cost(IBM, IBM) < mean_cost(dear_shots, IBM)
    assert 2 * mean_cost(dear_shots, dear_shots) < mean_cost(IBM, dear_shots)


def test_wide_gaps_take_two_dear_jobs_at_most():
    runs = 100
    longer = sum(priced(shuffled(WIDE, seed), seed).jobs > 2 for seed in range(runs))
    assert longer <= most_failures(runs, 0.002)


@pytest.mark.parametrize("limit", [0, 3.2, 3.202, 4, 8.4, 30])
def test_max_cost_is_kept_and_no_fee_is_paid_for_nothing(limit):
    result = priced([0.5, 0.5001, 0.4999], max_cost=limit)
    assert result.status == "out-of-budget"
    assert result.cost <= limit
    shots = np.diff([0, *(each.queries for each in result.history)])
    assert (shots[1:] >= 0.03 * shots.cumsum()[:-1]).all()


@pytest.mark.parametrize("method", ["paired", "top-two", "shallow"])
def test_the_history_shows_each_rival_cross_the_threshold(method):
    result = qlearn.best_arm([0.497, 0.5, 0.3], 1e-4, method, device="exact", tariff=GARNET, seed=0)
    first, last = result.history[0], result.history[-1]
    assert np.isnan(last.log_e[1])
    assert np.nanmin(first.log_e) < last.threshold <= np.nanmin(last.log_e)
    assert first.cost < last.cost == pytest.approx(result.cost)


def test_too_many_pairs_are_refused_before_any_job():
    with pytest.raises(qlearn.InputError, match=r"1,500 of 3,000 arms.*top-two"):
        priced(np.linspace(0, 1, 3000), m=1500)
