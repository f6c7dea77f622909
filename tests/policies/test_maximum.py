"""Quantum maximum finding."""

from functools import partial

import numpy as np
import pennylane as qml
import pytest
from scipy.stats import chisquare
from support import FALSE_ALARM, most_failures

import qlearn
from qlearn.backends.analytic import exact_search
from qlearn.execution.choices import grover_search
from qlearn.policies.maximum import find_maximum


def runs(arms, count, delta=0.05):
    rng = np.random.default_rng(arms)
    search, wrong, spent = partial(exact_search, rng=rng), 0, 0
    for _ in range(count):
        values = rng.integers(arms, size=arms)
        found, comparisons = find_maximum(values, search, delta, rng)
        wrong, spent = wrong + (found != values.argmax()), spent + comparisons
    return wrong, spent / count


@pytest.mark.parametrize(
    ("marked", "steps"), [([5], 1), ([0, 3, 4], 0), ([1, 6], 2), ([2, 7, 0], 3)]
)
def test_the_closed_form_draws_from_the_circuits_law(marked, steps):
    mask, rng = np.isin(np.arange(8), marked), np.random.default_rng(1)

    @qml.qnode(qml.device("lightning.qubit", wires=3))
    def circuit():
        grover_search(mask, steps, range(3))
        return qml.probs()

    hit = np.sin((2 * steps + 1) * np.arcsin(np.sqrt(mask.mean()))) ** 2
    law = circuit()
    assert law == pytest.approx(np.where(mask, hit / mask.sum(), (1 - hit) / (~mask).sum()))
    counts = np.bincount([exact_search(mask, steps, rng) for _ in range(3000)], minlength=8)
    assert chisquare(counts, 3000 * law).pvalue > FALSE_ALARM


@pytest.mark.parametrize("arms", [2, 3, 5, 64])
def test_the_leader_is_wrong_at_most_delta_of_the_time(arms):
    assert runs(arms, 500)[0] <= most_failures(500, 0.05)


def test_comparisons_grow_as_the_root_of_the_arms():
    slope = np.log(runs(2**14, 40)[1] / runs(2**6, 40)[1]) / np.log(2**8)
    assert 0.4 < slope < 0.6


def test_every_grover_step_and_check_is_counted():
    rng, calls = np.random.default_rng(2), []

    def search(marked, steps):
        calls.append(steps)
        return exact_search(marked, steps, rng)

    assert find_maximum(rng.random(100), search, 0.05, rng)[1] == sum(calls) + len(calls)


def test_circuits_find_the_leader_of_a_policy():
    policy = qlearn.Exp3QAA(
        5, device="lightning.qubit", seed=3, leader="quantum", leader_delta=1e-4
    )
    for _ in range(3):
        policy.tell(policy.ask(), 0.9)
    assert policy.comparisons >= policy.shots_spent > 20
    learner = policy._learner
    base = learner.base_law()
    assert policy.probabilities == pytest.approx(
        learner.amplified(base, base.index(max(base)), learner.sigma(max(base)))
    )


def test_a_wrong_leader_leaves_the_importance_weights_right():
    policy = qlearn.Exp3QAA(
        5, 10**6, seed=4, leader="quantum", leader_delta=0.999, rule=lambda p, disparity: -0.8
    )
    decisions = [policy.ask() for _ in range(3000)]
    favoured = {each.arm for each in decisions if each.probability > 0.2}
    assert len(favoured) > 2
    # Each arm's weights 1/probability have mean 1 a round and a variance below 6.
    weights = np.bincount(
        [each.arm for each in decisions], [1 / each.probability for each in decisions]
    )
    assert weights / 3000 == pytest.approx(1, abs=4.3 * np.sqrt(6 / 3000))


def test_a_simulation_reports_comparisons():
    assert qlearn.simulate("qaa", "fog", 1, trials=2, rounds=5).comparisons is None
    result = qlearn.simulate("qaa", "fog", 1, trials=2, rounds=5, leader="quantum")
    assert result.comparisons.shape == (2,)
    assert result.comparisons.min() >= 5
