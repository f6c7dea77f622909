"""What the sequential identifiers promise beyond the contract of all identifiers."""

import numpy as np
import pytest
from support import most_failures, shuffled

import qlearn
from qlearn.backends.analytic import AnalyticBackend
from qlearn.base.angles import angle_of
from qlearn.base.measurements import Amplified
from qlearn.base.protocols import Goal, Tolerance
from qlearn.execution.executor import Executor
from qlearn.execution.ledger import Ledger
from qlearn.instances import INSTANCES
from qlearn.methods import loop, top_two
from qlearn.methods.amplified import race as shallow
from qlearn.methods.papers import kl_lucb

METHODS = ["shallow", "top-two", "kl-lucb"]
SURE = 1e-5


def run(means, m=1, **options):
    return qlearn.top_arms(means, m, **{"device": "exact", "seed": 0, "delta": SURE} | options)


class Watched(AnalyticBackend):
    """Notes each request. It can refuse deep shots on some arms, and lose half of the shots."""

    def __init__(self, means, limits=None, is_lossy=False):
        super().__init__(angle_of(means), np.random.default_rng(0))
        self.limits, self.is_lossy, self.requests = limits or {}, is_lossy, []

    def refusal(self, arm, measurement):
        return "Too deep." if measurement.queries > self.limits.get(arm, np.inf) else None

    def run(self, requests):
        self.requests += requests
        if self.is_lossy:
            requests = [each._replace(shots=(each.shots + 1) // 2) for each in requests]
        return super().run(requests)

    def standings(self, identify, max_depth=np.inf):
        self.arms = Executor(self, Ledger(len(self._angles)), max_depth)
        goal = Goal(1, SURE, Tolerance(), None)
        return list(loop.standings(identify, self.arms, goal, np.random.default_rng(1)))

    def deepest(self, arm):
        return max(each.measurement.queries for each in self.requests if each.arm == arm)


@pytest.mark.parametrize("method", METHODS)
def test_errors_and_missed_intervals_stay_within_delta(method):
    runs, delta, wrong, missed = 120, 0.2, 0, 0
    for seed in range(runs):
        means = shuffled([0.5, 0.38, 0.38], seed)
        result = run(means, method=method, delta=delta, tolerance=0.119, seed=seed)
        wrong += means[result.arm] != 0.5
        missed += any(not low <= means[arm] <= up for arm, (low, up) in result.intervals.items())
    assert max(wrong, missed) <= most_failures(runs, delta)


def test_setting_4_takes_few_queries_in_few_batches():
    queries = {}
    for method in "shallow", "top-two":
        results = [
            run(shuffled(INSTANCES["setting 4"], seed), method=method, delta=0.1, seed=seed)
            for seed in range(25)
        ]
        assert np.median([result.batches for result in results]) <= 40
        queries[method] = np.median([result.queries for result in results])
    # The medians are near 550 and 4,000, with standard errors near 7% and 10%.
    assert queries["shallow"] < 1000 < queries["top-two"] / 2 < 3200


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mean", [0, 0.3, 1])
def test_the_finest_tolerance_and_a_tiny_delta_end(method, mean):
    result = run([mean, mean], method=method, tolerance=1e-6, delta=1e-15)
    assert (result.status, len(result.contenders)) == ("within-tolerance", 2)
    if method == "shallow":
        assert result.queries < 3e9


def test_a_tiny_delta_keeps_the_speed_up():
    quantum, classical = (run([0.5, 0.4], method=each, delta=1e-100) for each in METHODS[:2])
    assert quantum.queries < classical.queries / 3


@pytest.mark.parametrize("method", METHODS)
def test_a_gap_of_several_tolerances_is_no_tie(method):
    result = run([0.5, 0.54, 0.54, 0.2], 2, method=method, tolerance=0.01)
    assert (result.status, set(result.arms)) == ("separated", {1, 2})
    result = run([0.5, 0.54, 0.54, 0.2], method=method, tolerance=0.01)
    assert (result.status, set(result.contenders)) == ("within-tolerance", {1, 2})


@pytest.mark.parametrize("method", METHODS)
def test_many_poor_arms_take_few_batches(method):
    means = shuffled([0.1] * 499 + [0.3], 0)
    result = run(means, method=method)
    assert means[result.arm] == 0.3
    assert result.batches < 120


@pytest.mark.parametrize("method", METHODS)
def test_a_budget_is_used_to_the_last_query(method):
    assert run([0.5, 0.4999, 0.2], method=method, budget=1234).queries == 1234


def test_shallow_keeps_to_the_limits_of_the_run_and_of_each_arm():
    backend = Watched([0.5, 0.49, 0.51], limits={0: 4})
    assert backend.standings(shallow.identify, max_depth=9)[-1].top == [2]
    assert all(isinstance(each.measurement, Amplified) for each in backend.requests)
    assert (backend.deepest(0), backend.deepest(2)) == (4, 9)


@pytest.mark.parametrize("module", [top_two, kl_lucb])
def test_the_classical_methods_take_plain_runs_only(module):
    backend = Watched([0.5, 0.4])
    backend.standings(module.identify)
    assert {each.measurement for each in backend.requests} == {Amplified(1)}


@pytest.mark.parametrize("module", [shallow, top_two, kl_lucb])
def test_lost_shots_are_not_counted_as_failures(module):
    means = [0.7, 0.8]
    backend = Watched(means, is_lossy=True)
    standings = backend.standings(module.identify)
    last = standings[-1]
    running = [each for each in standings if each.status is None]
    assert last.top == [1]
    # A method of the loop gives its last standing once more, with its status.
    assert len(running) + (module is kl_lucb) == backend.arms.batches
    assert np.all((last.lower <= means) & (means <= last.upper))


def test_two_close_leaders_go_deep_while_many_other_arms_are_undecided():
    means = np.random.default_rng([256, 4]).permutation(np.linspace(0.1, 0.9, 256))
    result = qlearn.best_arm(means, device="exact", seed=4)
    assert result.queries < 30 * qlearn.bounds.complexities(means.tolist()).weak
