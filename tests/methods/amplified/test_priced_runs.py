"""`shallow` and `top-two` under a tariff: ladders, and jobs that are sized by their fee."""

from pathlib import Path

import numpy as np
import pytest
from support import most_failures, shuffled

import qlearn
from qlearn import Tariff
from qlearn.methods.amplified.e_process import EProcess

IBM, GARNET, FORTE = Tariff(3.2, 0.00056), Tariff(0.3, 0.00145), Tariff(0.3, 0.08)


def runs(means, count, **options):
    options = {"device": "exact"} | options
    for seed in range(count):
        arms = shuffled(means, seed)
        yield arms, qlearn.best_arm(arms, seed=seed, **options)


def mean_cost(means, count, **options):
    return np.mean([result.cost for _, result in runs(means, count, **options)])


@pytest.mark.parametrize(("method", "tariff"), [("shallow", GARNET), ("top-two", IBM)])
def test_claims_and_intervals_hold(method, tariff):
    wrong = missed = 0
    options = {"method": method, "tariff": tariff, "delta": 0.1, "tolerance": 0.02}
    for arms, result in runs([0.5, 0.479, 0.479], 100, **options):
        wrong += arms[result.arm] < 0.5
        missed += any(not low <= arms[a] <= high for a, (low, high) in result.intervals.items())
    assert max(wrong, missed) <= most_failures(100, 0.1)


def test_the_estimator_covers_any_mean_in_one_dear_job():
    options = {"method": "shallow", "device": "exact", "tariff": IBM, "delta": 0.1}
    means = [0, 1, 0.5, *np.random.default_rng(0).random(97)]
    results = [qlearn.estimate(mean, 0.005, seed=s, **options) for s, mean in enumerate(means)]
    missed = sum(abs(each.value - mean) > 0.005 for each, mean in zip(results, means, strict=True))
    assert missed <= most_failures(100, 0.1)
    assert np.median([each.jobs for each in results]) == 1


@pytest.mark.parametrize(("gap", "most"), [(0.6, 1), (0.1, 1), (0.01, 1 / 3)])
def test_depth_pays_where_a_shot_has_one_price(gap, most):
    means = [0.5 + gap / 2, 0.5 - gap / 2]
    quantum, classical = (mean_cost(means, 8, tariff=IBM, noise=each) for each in ("none", "any"))
    assert quantum <= most * classical


@pytest.mark.parametrize("method", ["shallow", "top-two"])
def test_planning_by_price_costs_less_than_planning_by_queries(method):
    means = [0.5, 0.45, 0.4]
    unpriced = [3.2 * run.jobs + 0.00056 * run.shots for _, run in runs(means, 4, method=method)]
    assert mean_cost(means, 4, method=method, tariff=IBM) < np.mean(unpriced) / 2


def test_a_ladder_at_the_depth_limit_does_not_stall_on_a_crest():
    options = {"device": "exact", "max_depth": 11, "tariff": GARNET}
    means = np.linspace(0.05, 0.95, 12)
    costs = [qlearn.estimate(mean, 0.003, seed=s, **options).cost for s, mean in enumerate(means)]
    # With all further shots at depth 11, two of these means cost over 40 times the median.
    assert max(costs) < 10 * np.median(costs)


def test_depth_follows_its_price():
    def depth(tariff):
        return np.mean([r.queries / r.shots for _, r in runs([0.7, 0.3], 4, tariff=tariff)])

    assert depth(IBM) > 4 * depth(Tariff(0.3, query=0.08))


@pytest.mark.parametrize("tariff", [GARNET, FORTE, Tariff(0.3, 0.00145, circuit=0.3)])
def test_a_tie_keeps_the_grid_small(tariff, monkeypatch):
    set_edges = EProcess._set_edges

    def checked(self, edges):
        assert len(edges) < 800
        set_edges(self, edges)

    monkeypatch.setattr(EProcess, "_set_edges", checked)
    assert all(run.status != "out-of-budget" for _, run in runs([0.5] * 4, 3, tariff=tariff))


@pytest.mark.parametrize("method", ["shallow", "top-two", "kl-lucb"])
@pytest.mark.parametrize(
    "limits", [{"max_cost": 0}, {"max_cost": 3.3}, {"max_cost": 9}, {"budget": 7}, {"budget": 900}]
)
def test_no_limit_is_passed(method, limits):
    ((_, run),) = runs([0.5, 0.5, 0.5], 1, method=method, tariff=IBM, tolerance=1e-5, **limits)
    assert run.status == "out-of-budget"
    assert run.cost <= limits.get("max_cost", np.inf)
    assert run.queries <= limits.get("budget", np.inf)


def test_ladders_keep_to_a_devices_limits_and_resume_from_a_journal(tmp_path):
    profile = Path(tmp_path, "limited.toml")
    profile.write_text(
        'plugin = "default.qubit"\nnoise = "none"\n[limits]\nleast_shots = 100\ndepth = 9\n'
        "[tariff]\njob = 0.3\nshot = 0.001\n"
    )
    options = {"device": profile, "seed": 1, "journal": tmp_path / "run.jsonl", "delta": 1e-4}
    cut = qlearn.best_arm([0.5, 0.51], max_cost=3, **options)
    whole = qlearn.best_arm([0.5, 0.51], max_cost=200, **options)
    assert (cut.status, whole.status, whole.arm) == ("out-of-budget", "separated", 1)
    assert whole.replayed_queries > 0
    assert whole.shots < whole.queries <= 9 * whole.shots


def test_an_estimate_goes_on_when_only_the_inside_of_a_cell_is_left_to_rule_out():
    for seed in range(10**6, 10**6 + 30):
        rng = np.random.default_rng(seed)
        options = {"device": "exact", "max_depth": 100, "tariff": qlearn.Tariff(0.3, 0.08)}
        result = qlearn.estimate(rng.random(), 0.01, method="shallow", seed=rng, **options)
        assert result.status == "complete"
