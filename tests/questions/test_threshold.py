"""Thresholds: the error rate of each method, the cost, and each way in."""

import json
import pickle

import drifting
import numpy as np
import pennylane as qml
import pytest
from support import most_failures

import qlearn
from qlearn.base.protocols import Cutoff
from qlearn.cli.app import main
from qlearn.execution.executor import Executor
from qlearn.execution.ledger import Ledger
from qlearn.methods import loop
from qlearn.methods.paired.threshold import CountTest

IBM = qlearn.Tariff(job=3.2, shot=0.00041)


def on_exact(arms, threshold, **options):
    return qlearn.threshold(arms, threshold, **{"device": "exact", "seed": 1} | options)


def energy(angle):
    """Its mean is cos(angle) + ½ sin(angle), and it takes two circuits."""

    def circuit():
        qml.RY(angle, 0)
        return qml.expval(qml.Z(0) + 0.5 * qml.X(0))

    return qlearn.Oracle(circuit)


@pytest.mark.parametrize(
    "options", [{}, {"tariff": IBM}, {"noise": "any"}, {"noise": "any", "tariff": IBM}]
)
def test_a_mean_at_the_threshold_is_rarely_given_a_side(options):
    runs, delta = 25, 0.1
    results = [
        on_exact(0.9, 0.9, delta=delta, tolerance=0.07, seed=seed, **options)
        for seed in range(runs)
    ]
    assert sum(each.tied != (0,) for each in results) <= most_failures(runs, delta)


@pytest.mark.parametrize("method", ["classical", "hybrid"])
def test_a_reward_at_the_threshold_is_rarely_given_a_side(method):
    runs, delta, oracle, mean = 20, 0.1, energy(1.0), np.cos(1) + np.sin(1) / 2
    options = {"delta": delta, "tolerance": 0.2, "method": method, "max_depth": 3}
    results = [on_exact(oracle, mean, seed=seed, **options) for seed in range(runs)]
    assert sum(each.tied != (0,) for each in results) <= most_failures(runs, delta)


def test_under_drift_the_intervals_hold_the_average_over_each_arms_shots():
    runs, delta, missed = 25, 0.1, 0
    for rng in map(np.random.default_rng, range(runs)):
        backend = drifting.Drifting([0.7, 0.55], drifting.declining, rng)
        arms = Executor(backend, Ledger(2), 1, rng=rng)
        *_, last = loop.run(CountTest(arms, Cutoff(0.5, 0.45, 0.55, delta)), arms)
        shots = np.array(
            [np.bincount(*np.array(job)[:, ::2].astype(int).T, 2) for job in backend.jobs]
        )
        averages = backend.means - 0.004 * np.arange(len(shots)) @ shots / shots.sum(axis=0)
        missed += np.any((averages < last.lower) | (averages > last.upper))
    assert missed <= most_failures(runs, delta)


@pytest.mark.parametrize("noise", ["none", "any"])
def test_it_ends_at_the_ends_of_the_range(noise):
    for end, side in (0, "above"), (1, "below"):
        result = on_exact([end, 0.5, 1 - end], end, noise=noise, delta=1e-4)
        assert (result.tied, getattr(result, side)) == ((0,), (1, 2))
        assert result.tolerance == pytest.approx(1e-6, rel=1e-3)


@pytest.mark.parametrize("noise", ["none", "any"])
def test_one_arm_costs_under_half_of_a_race_with_a_constant(noise):
    options = [{"device": "exact", "noise": noise, "seed": seed} for seed in range(12)]
    alone = sum(qlearn.threshold(0.997, 0.99, **each).queries for each in options)
    assert alone < sum(qlearn.best_arm([0.997, 0.99], **each).queries for each in options) / 2


@pytest.mark.parametrize("noise", ["none", "any"])
def test_a_journal_goes_on_under_a_larger_budget(noise, tmp_path):
    arms, options = {"a": 0.1, "b": 0.505}, {"noise": noise, "journal": tmp_path / "run.jsonl"}
    first = on_exact(arms, 0.5, budget=200, **options)
    assert (first.status, first.below, first.undecided) == ("out-of-budget", ("a",), ("b",))
    second = on_exact(arms, 0.5, **options)
    assert (second.above, second.replayed_queries) == (("b",), first.queries)
    with pytest.raises(qlearn.InputError, match="threshold"):
        on_exact(arms, 0.6, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 99}, "between 0 and 1"),
        ({"mitigate": True}, "interval of estimate"),
        ({"method": "shallow", "noise": "any"}, "without noise"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(qlearn.InputError, match=message):
        on_exact(0.5, **{"threshold": 0.9} | options)


def test_a_race_is_saved_and_goes_on(tmp_path):
    race = qlearn.Race(["a", "b", "c"], threshold=0.99)
    race.tell({"a": (1999, 2000), "b": (1982, 2000), "c": (1900, 2000)})
    race.save(tmp_path / "race.json")
    race = pickle.loads(pickle.dumps(qlearn.Race.load(tmp_path / "race.json")))
    assert (race.result.above, race.result.below, list(race.ask())) == (("a",), ("c",), ["b"])
    race.tell({"b": (99_300, 100_000)})
    assert (race.done, race.result.above) == (True, ("a", "b"))
    assert [each.get_text() for each in race.result.plot().get_yticklabels()] == ["a", "b", "c"]
    with pytest.raises(qlearn.InputError, match="ranks nothing"):
        qlearn.Race(["a", "b", "c"], m=2, threshold=0.5)


def test_a_race_takes_values():
    race, rng = qlearn.Race(["a"], threshold=-1, reward_range=(-5, 5)), np.random.default_rng(0)
    while not race.done:
        race.tell({"a": rng.uniform(-2, 1, race.ask()["a"])})
    assert race.result.above == ("a",)


def test_the_command_reads_means_and_counts(tmp_path, capsys):
    (table := tmp_path / "counts.csv").write_text("arm,successes,shots\ncz,1999,2000\n")
    for arguments, above in (
        ([str(table)], ["cz"]),
        (["--means", "0.5,1", "--device", "exact"], [1]),
    ):
        with pytest.raises(SystemExit, match="0"):
            main(["threshold", "0.99", *arguments, "--json"])
        assert json.loads(capsys.readouterr().out)["above"] == above


def test_a_dry_run_costs_the_gap():
    options = {"threshold": 0.99, "device": "exact", "noise": "any", "tariff": IBM, "seed": 1}
    wide, narrow = (qlearn.dry_run(0.5, gap=gap, **options) for gap in (0.01, 0.001))
    # The normal law's size for 0.98 against 0.99: ((1.96 + 2.33)/(2 × 0.0417))².
    assert wide.fixed_job.shots == pytest.approx(2640, rel=0.01)
    assert narrow.whole_run.shots > 3 * wide.whole_run.shots


def test_a_study_scores_the_verdicts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = {"kind": "threshold", "instances": [[0.2, 0.8]], "methods": ["auto", "classical"]}
    study |= {"trials": 2, "settings": {"threshold": 0.5, "delta": 1e-4}}
    rows = qlearn.run_study(study, workers=0).rows()
    assert [(row["correct"], row["above"]) for row in rows] == [(True, "1")] * 4
