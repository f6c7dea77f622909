"""Settings past what can be run are refused before anything is spent."""

import re

import pennylane as qml
import pytest

import qlearn
from qlearn import bounds
from qlearn.execution import executor as arms
from qlearn.methods import registry

MEANS = [0.3, 0.6, 0.1]


@pytest.mark.parametrize(
    "call",
    [
        lambda delta: qlearn.estimate(0.3, delta=delta),
        lambda delta: qlearn.best_arm(MEANS, delta),
        lambda delta: qlearn.best_arm(qlearn.StrongOracle(MEANS), delta),
        lambda delta: qlearn.dry_run(MEANS, delta=delta),
        lambda delta: qlearn.worth_it(MEANS, delta=delta),
        lambda delta: qlearn.QAA(3, leader="quantum", leader_delta=delta),
        lambda delta: bounds.theorem_1(MEANS, delta),
        lambda delta: bounds.theorem_4(MEANS, 1, delta),
    ],
)
def test_a_delta_near_the_end_of_floats_is_refused(call):
    with pytest.raises(qlearn.InputError, match="the least that can be run is 1e-200"):
        call(1e-310)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", registry.ESTIMATORS.names())
def test_every_estimator_runs_at_the_least_delta(method):
    lower, upper = qlearn.estimate(0.3, 0.1, 1e-200, method, device="exact", seed=0).interval
    assert lower <= 0.3 <= upper <= lower + 0.2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", [*registry.IDENTIFIERS.names(), "strong"])
def test_every_identifier_runs_at_the_least_delta(method):
    means = qlearn.StrongOracle(MEANS) if method == "strong" else MEANS
    result = qlearn.best_arm(means, 1e-200, method, device="exact", seed=0)
    assert (result.arm, result.status) == (1, "separated")


@pytest.mark.parametrize("span", [1, 10])
@pytest.mark.parametrize(
    "options",
    [{"noise": "any"}, {"noise": "decay"}, {"max_depth": 2}],
    ids=["classical", "decay", "shallow"],
)
def test_billions_of_shots_are_refused_with_an_epsilon_that_fits(options, span, monkeypatch):
    oracle = qlearn.Oracle(lambda: qml.RY(1.0, 0), reward=lambda bits: span * bits[0])
    with pytest.raises(qlearn.InputError, match=r"needs about [\d,]{13,} shots"):
        qlearn.estimate(oracle, 1e-6 * span, seed=0, **options)

    monkeypatch.setattr(arms, "MAX_SHOTS", 10_000)
    with pytest.raises(qlearn.InputError) as refusal:
        qlearn.estimate(oracle, 1e-3 * span, seed=0, **options)
    epsilon = float(re.search(r"epsilon to (\S+)", str(refusal.value))[1])
    assert epsilon < 0.012 * span
    assert qlearn.estimate(oracle, epsilon, seed=0, **options).status == "complete"


def test_any_method_s_batch_of_billions_is_refused():
    with pytest.raises(qlearn.InputError, match="Lower the budget"):
        qlearn.likeliest_best(MEANS, 10**11, "sequential-halving")


def test_plans_that_run_few_shots_are_not_refused(monkeypatch):
    monkeypatch.setattr(arms, "MAX_SHOTS", 10_000)
    assert qlearn.estimate(0.3, 1e-5, method="classical", device="exact").queries > 8e9
    assert qlearn.estimate(0.3, 1e-6, max_depth=1, budget=300).status == "out-of-budget"
    assert qlearn.estimate(0.0, 1e-3, max_depth=1, seed=0).status == "complete"
