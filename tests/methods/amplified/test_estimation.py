from functools import partial

import numpy as np
import pytest
from support import most_failures

import qlearn

estimate = partial(qlearn.estimate, method="shallow", device="exact", seed=0)


def test_it_keeps_its_guarantee_in_under_ten_over_epsilon():
    means, epsilon, delta = np.linspace(0, 1, 101), 0.02, 0.05
    results = [estimate(mean, epsilon, delta, seed=seed) for seed, mean in enumerate(means)]
    lower, upper = np.array([result.interval for result in results]).T
    values = np.array([result.value for result in results])
    assert np.sum((means < lower) | (means > upper)) <= most_failures(len(means), delta)
    assert np.all((values - epsilon <= lower) & (upper <= values + epsilon))
    assert np.mean([result.queries for result in results[30:71]]) < 10 / epsilon


@pytest.mark.parametrize("mean", [0, 0.3, 1])
def test_the_finest_precision_and_a_tiny_delta(mean):
    result = estimate(mean, 1e-6, 1e-15)
    assert abs(result.value - mean) <= 1e-6
    assert result.queries < 200 / 1e-6


@pytest.mark.parametrize("max_depth", [1, 2, 7])
def test_a_depth_limit_costs_queries_and_not_the_guarantee(max_depth):
    result = estimate(0.3, 0.002, 1e-5, max_depth=max_depth)
    assert abs(result.value - 0.3) <= 0.002
    assert result.queries > estimate(0.3, 0.002, 1e-5).queries


def test_a_spent_budget_leaves_the_interval_so_far():
    result = estimate(0.3, 1e-4, 1e-5, budget=1000)
    lower, upper = result.interval
    assert (result.status, result.queries) == ("out-of-budget", 1000)
    assert lower <= 0.3 <= upper < lower + 0.5
