"""One contract for every file in qlearn/identification."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import most_failures, shuffled

import qlearn
from qlearn.base.protocols import Arms
from qlearn.instances import INSTANCES
from qlearn.methods import registry

METHODS = registry.IDENTIFIERS.names()
INTERVAL_METHODS = ["q-elim", "q-gape", "succ-elim", "ugape"]
# Small enough that a seed cannot matter.
SURE = 1e-5


def run(means, m=1, **options):
    return qlearn.top_arms(means, m, **{"device": "exact", "seed": 0, "delta": SURE} | options)


@pytest.mark.parametrize("method", METHODS)
class TestContract:
    @pytest.mark.parametrize("m", [1, 2, 4])
    def test_finds_the_top_of_shuffled_arms(self, method, m):
        means = shuffled([0, 0.3, 0.55, 0.8, 1], m)
        result = run(means, m, method=method)
        assert result.status == "separated"
        assert set(result.arms) == set(result.contenders) == set(np.argsort(means)[-m:])
        assert result.queries == sum(result.queries_per_arm.values()) == result.history[-1].queries
        for arm, (lower, upper) in result.intervals.items():
            assert lower - 1e-9 <= means[arm] <= upper + 1e-9

    @pytest.mark.parametrize("tied", [0, 0.5, 1])
    def test_a_tie_ends(self, method, tied):
        result = run([tied] * 3, method=method, tolerance=0.05)
        assert (result.status, result.tolerance) == ("within-tolerance", 0.05)
        assert sorted(result.contenders) == [0, 1, 2]

    def test_a_tie_lists_only_the_tied(self, method):
        result = run({"low": 0.3, "a": 0.7, "lower": 0.2, "b": 0.7}, method=method, tolerance=0.05)
        assert sorted(result.contenders) == ["a", "b"]

    def test_a_tie_among_losers_is_none(self, method):
        assert run([0.2, 0.2, 0.7, 0.2], method=method).status == "separated"

    @pytest.mark.parametrize("budget", [0, 1, 40, 700])
    def test_a_budget_is_never_overspent(self, method, budget):
        result = run([0.5, 0.501, 0.2], method=method, budget=budget)
        assert (result.status, result.tolerance) == ("out-of-budget", None)
        assert result.queries <= budget
        assert {0, 1} <= set(result.contenders)
        assert "no guarantee" in str(result)

    def test_a_seed_repeats_the_run_on_a_device(self, method):
        options = {"method": method, "delta": 0.1, "device": "lightning.qubit"}
        assert run([0.05, 0.95], **options) == run([0.05, 0.95], **options)


@pytest.mark.parametrize("method", INTERVAL_METHODS)
def test_errors_stay_within_delta(method):
    # The pair on which Q-GapE as printed fails.
    runs, delta, errors = 150 if method[0] == "q" else 25, 0.1, 0
    for seed in range(runs):
        means = shuffled([0.8, 0.9], seed)
        errors += means[run(means, method=method, delta=delta, seed=seed).arm] != 0.9
    assert errors <= most_failures(runs, delta)


@pytest.mark.parametrize("method", ["q-elim", "q-gape"])
@pytest.mark.parametrize("instance", INSTANCES)
def test_the_papers_instances(method, instance):
    runs, delta, errors = 12, 0.1, 0
    for seed in range(runs):
        means = shuffled(INSTANCES[instance], seed)
        errors += means[run(means, method=method, delta=delta, seed=seed).arm] != max(means)
    assert errors <= most_failures(runs, delta)


def test_q_gape_does_not_take_touching_intervals_for_a_tie():
    # On QPE's grid these intervals touch exactly, and only the leader needs another round.
    result = run([0.4] * 6 + [0.5], method="q-gape", estimator="qpe")
    assert sum(result.queries_per_arm[arm] >= result.queries_per_arm[6] for arm in range(6)) == 0


@given(
    st.lists(st.integers(0, 50), min_size=2, max_size=8),
    st.sampled_from(["q-elim", "q-gape"]),
    st.integers(0, 100),
)
def test_any_valid_intervals_give_a_right_answer(points, method, pick):
    means, m = np.array(points) / 50, 1 + pick % (len(points) - 1)

    def wayward(arms, which, epsilon, delta, rng):
        values = means[which] + epsilon * rng.choice([-0.999, 0.999], len(which))
        return [qlearn.Interval(value, value - epsilon, value + epsilon) for value in values]

    result = run(means, m, method=method, estimator=wayward, tolerance=0.03, seed=pick)
    lead = means[list(result.arms)].min() - np.delete(means, result.arms).max()
    assert len(set(result.arms)) == m
    assert lead > 0 if result.status == "separated" else lead >= -0.03


@pytest.mark.parametrize("estimator", registry.ESTIMATORS.names())
def test_q_elim_takes_any_estimator(estimator):
    result = run([0.2, 0.8], estimator=estimator)
    assert (result.arm, result.method) == (1, f"q-elim ({estimator})")


@pytest.mark.parametrize("method", ["auto", "q-elim", "q-gape", "top-two"])
def test_the_default_tolerance_is_finer_near_zero(method):
    result = run([0.0001, 0.0009], method=method)
    assert (result.arm, result.status) == (1, "separated")


@pytest.mark.parametrize("method", ["auto", "q-elim", "q-gape"])
def test_the_result_gives_the_default_tolerance_that_it_met(method):
    assert 0 < run([0.5, 0.5], method=method).tolerance <= 1e-3
    assert 0 < run([0.99, 0.99], method=method).tolerance <= 2.2e-4


def test_a_learner_is_given_no_way_to_a_mean():
    def prying(arms, goal, rng):
        public = {name for name in dir(arms) if not name.startswith("_")}
        for_the_session = {
            "add_arm",
            "batches",
            "deepest",
            "keep_to_plain_runs",
            "pass_over_stored",
            "room_for",
        }
        assert public == for_the_session | {name for name in dir(Arms) if not name.startswith("_")}
        yield qlearn.Standing(np.array([0.0, 1]), np.zeros(2), np.ones(2), "separated")

    assert run([0.9, 0.1], method=prying).arm == 1


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        ([], {}, "no arms"),
        ([0.5], {}, "nothing to decide"),
        ([0.5, 0.4], {"m": 2}, "nothing to decide"),
        ([0.5, 0.4], {"m": 0}, "m must be"),
        ([0.5, 1.2], {}, "mean of arm 1"),
        ([0.5, float("nan")], {}, "mean of arm 1"),
        ([0.5, print], {}, "qlearn.Oracle"),
        ("0.5,0.4", {}, "must be a list"),
        ([0.5, 0.4], {"delta": float("nan")}, "delta must be"),
        ([0.5, 0.4], {"tolerance": 0}, "tolerance must be"),
        ([0.5, 0.4], {"budget": -1}, "budget must be"),
        ([0.5, 0.4], {"method": "top-two", "estimator": "qpe"}, "uses no estimator"),
        ([0.5, 0.4], {"method": "strong"}, "StrongOracle"),
        ([0.5, 0.4], {"noise": "some"}, "Unknown noise"),
    ],
)
def test_bad_input_is_refused(arms, options, message):
    with pytest.raises(qlearn.InputError, match=message):
        run(arms, **options)
