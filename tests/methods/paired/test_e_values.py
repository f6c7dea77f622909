"""The inequalities of docs/theory/paired.md, checked by summing over every outcome."""

import math
from functools import reduce
from itertools import product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import binom
from support import most_failures

from qlearn.base.measurements import Amplified, Request
from qlearn.methods.paired.binomial import log_exponential, lower_bound
from qlearn.methods.paired.counts import CountModel
from qlearn.methods.paired.stopping import StoppingRule


@pytest.mark.parametrize("shots", [1, 7, 400])
@pytest.mark.parametrize("spread", [(0, 0), (0.3, 0.3), (0.1, 0.9), (0.95, 1), (1, 1)])
def test_a_count_does_not_overestimate_the_exponential_of_its_mean(shots, spread):
    chances, stakes = np.linspace(*spread, shots), shots * np.array([0.01, 0.2, 0.8])
    law = reduce(np.convolve, np.column_stack([1 - chances, chances]))
    counts = np.arange(shots + 1.0)
    log_h = log_exponential(counts, np.full_like(counts, shots), stakes)
    excess = logsumexp(log_h, b=law[:, None], axis=0) - stakes * chances.mean()
    assert excess.max() < 1e-9
    if shots == 400 and spread[0] == spread[1]:
        assert excess.min() > -0.03


@pytest.mark.parametrize(
    ("successes", "shots", "stake"), [(0, 9, 2), (40, 50, 30), (900, 3000, 700)]
)
def test_the_chords_lie_just_below_the_series(successes, shots, stake):
    terms = [
        k * math.log(stake) + math.log(math.comb(successes, k)) - math.log(math.perm(shots, k))
        for k in range(successes + 1)
    ]
    found = log_exponential(*np.array([[successes], [shots], [stake]], dtype=float)).item()
    assert -1e-9 < logsumexp(terms) - found < 0.02


def told(rule, model, successes, shots):
    requests = [Request(arm, Amplified(), n) for arm, n in enumerate(shots)]
    counts = [{1: x, 0: n - x} for x, n in zip(successes, shots, strict=True)]
    rule.add(model.add(requests, counts, np.ones(len(shots), dtype=bool)))


@pytest.mark.parametrize(("m", "shift"), [(1, 0), (1, 0.2), (2, 0), (2, 0.2)])
def test_a_jobs_factor_against_a_best_arm_has_a_mean_of_at_most_one(m, shift):
    """An earlier job has made arm 2 look the worst. In this one it leads arm 0 by `shift`."""
    shots, factors = (6, 3, 5), {}
    for successes in product(*(range(n + 1) for n in shots)):
        model, rule = CountModel(3), StoppingRule(3, m, 0.05)
        told(rule, model, (7, 6, 4), (9, 9, 9))
        before = rule._log_e(0, shift)[2]
        told(rule, model, successes, shots)
        factors[successes] = math.exp(rule._log_e(0, shift)[2] - before)

    def mean_factor(means):
        return binom.pmf(list(factors), shots, means).prod(axis=1) @ list(factors.values())

    at_the_edge = [mean_factor([level - shift, level, level]) for level in np.linspace(shift, 1, 9)]
    assert 0.98 < max(at_the_edge) <= 1 + 1e-9
    assert mean_factor([0.9, 0.8, 0.2]) > 1.3


def test_a_jobs_factor_against_the_true_top_set_has_a_mean_of_at_most_one():
    """An earlier job has made the set of arms 2 and 3 look the worst."""
    shots, factors = (3, 2, 3, 2), {}
    for successes in product(*(range(n + 1) for n in shots)):
        model, rule = CountModel(4), StoppingRule(4, 2, 0.05)
        told(rule, model, (7, 6, 4, 3), (9, 9, 9, 9))
        before = rule._against_sets[-1]
        told(rule, model, successes, shots)
        factors[successes] = math.exp(rule._against_sets[-1] - before)

    def mean_factor(means):
        return binom.pmf(list(factors), shots, means).prod(axis=1) @ list(factors.values())

    true_sets = [
        means for means in product((0, 0.3, 0.7, 1), repeat=4) if max(means[:2]) <= min(means[2:])
    ]
    assert 0.98 < max(map(mean_factor, true_sets)) <= 1 + 1e-9
    assert mean_factor([0.9, 0.8, 0.2, 0.1]) > 1.2


def test_a_set_that_was_ruled_out_stays_out():
    model, rule = CountModel(3), StoppingRule(3, 2, 0.05)
    told(rule, model, (900, 550, 450), (1000, 1000, 1000))
    told(rule, model, (900, 460, 540), (1000, 1000, 1000))
    assert rule._log_e(1, 0.0)[2] < rule.threshold
    assert rule.decide(model.estimates, 1e-3, model.flipping).status == "separated"


@pytest.mark.parametrize("leads", [(0, 0, 0, 0, 0), (0.2, 0, 0, -0.2, -0.2)])
def test_the_top_m_rarely_rules_out_a_true_arm_under_drift(leads):
    """Arms tie at the cut, so the first two are a true set. Each job has another level."""
    runs, delta, wrong = 40, 0.1, 0
    for rng in map(np.random.default_rng, range(runs)):
        model, rule, is_wrong = CountModel(5), StoppingRule(5, 2, delta), False
        for shots in rng.integers(20, 400, (5, 5)):
            told(rule, model, rng.binomial(shots, rng.uniform(0.2, 0.8) + np.array(leads)), shots)
            contenders = rule.decide(model.estimates, 1e-3, model.flipping).contenders
            is_wrong |= not {0, 1} <= set(contenders)
        wrong += is_wrong
    assert wrong <= most_failures(runs, delta)


def test_intervals_hold_at_all_times_for_the_average_of_moving_means():
    runs, failure, rng = 1000, 0.1, np.random.default_rng(0)
    chances = np.linspace(0.7, 0.2, 30)
    successes = rng.binomial(20, chances, (runs, 30)).cumsum(axis=1)
    shots = np.broadcast_to(20 * np.arange(1, 31), successes.shape)
    lower = lower_bound(successes.ravel(), shots.ravel(), failure).reshape(runs, 30)
    averages = chances.cumsum() / np.arange(1, 31)
    assert (lower > averages).any(axis=1).sum() <= most_failures(runs, failure)
    assert averages[-1] - lower[:, -1].mean() < 0.08
