"""Arms with one history share their arithmetic, and nothing else changes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import most_failures, shuffled

import qlearn
from qlearn.base.protocols import Goal, Tolerance
from qlearn.methods.amplified import e_process
from qlearn.methods.amplified import e_values as cohorts
from qlearn.methods.amplified.e_process import EProcess
from qlearn.methods.amplified.stopping import stopping_rule

ARMS = np.arange(2 * cohorts.CROWD)


@given(st.integers(0, 2**32), st.integers(1, 50))
def test_cohorts_are_the_places_with_equal_keys(seed, values):
    numbers, *keys = table = np.random.default_rng(seed).integers(values, size=(3, len(ARMS)))
    chosen, cohort = cohorts.cohorts(numbers, *keys)
    assert np.array_equal(table[:, chosen][:, cohort], table)
    assert len(chosen) == len(set(zip(*table, strict=True)))


def after_random_shots():
    rng, process = np.random.default_rng(0), EProcess(len(ARMS))
    angles = rng.uniform(0.3, 0.9, len(ARMS))
    for depth in 1, 1, 2, 3, 5:
        arms = rng.permutation(ARMS)[: 3 * len(ARMS) // 4]
        process.refine(arms, np.ones((len(arms), len(process.edges))))
        ones = rng.binomial(2, np.sin(depth * angles[arms]) ** 2).astype(float)
        process.observe(arms, np.full(len(arms), float(depth)), ones, 2 - ones)
    log_e = process.log_e_values
    lines = [each[log_e.rows(ARMS)] for each in (log_e.too_high, log_e.too_low, log_e.slope)]
    decision = stopping_rule(log_e, Goal(1, 0.05, Tolerance(0.3), None))
    return len(log_e.slope), np.array(lines), log_e.angles, np.sort(decision.deficits)


@pytest.mark.parametrize(("very_many", "error"), [(np.inf, 1e-9), (0, 1e-4)])
def test_shared_rows_hold_each_arms_own_e_values(monkeypatch, very_many, error):
    monkeypatch.setattr(e_process, "VERY_MANY", very_many)
    shared_rows, *shared = after_random_shots()
    monkeypatch.undo()
    for module in cohorts, e_process:
        monkeypatch.setattr(module, "CROWD", np.inf)
    own_rows, *own = after_random_shots()
    assert shared_rows < own_rows == len(ARMS)
    for ours, theirs in zip(shared, own, strict=True):
        assert np.abs(ours - theirs).max() < error


def test_a_crowd_is_ranked_within_delta(monkeypatch):
    monkeypatch.setattr(e_process, "VERY_MANY", 0)
    wrong = missed = 0
    for seed in range(6):
        means = np.array(shuffled([*np.linspace(0, 0.5, 220), 0.7], seed))
        device = "exact" if seed % 2 else "lightning.qubit"
        result = qlearn.best_arm(means, 0.001, device=device, seed=seed)
        lower, upper = np.array(list(result.intervals.values())).T
        wrong += means[result.arm] != 0.7
        missed += np.any((means < lower) | (means > upper))
    assert max(wrong, missed) <= most_failures(6, 0.001)
