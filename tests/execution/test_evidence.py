"""A journal is evidence: any method can go on from it, and the confidence holds."""

import itertools
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from support import most_failures, shuffled

import qlearn

EXACT = {"device": "exact", "journal": "j"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Hundreds of journals are written here, and none has to survive a power cut.
    monkeypatch.setattr("os.fsync", lambda file: None)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *itertools.permutations(["paired", "top-two", "kl-lucb"], 2),
        ("paired", "shallow"),
        ("succ-elim", "paired"),
    ],
)
@pytest.mark.parametrize("rank", ["highest", "lowest"])
def test_another_method_goes_on_with_all_the_outcomes(first, second, rank):
    means, options = [0.5, 0.56, 0.44], EXACT | {"rank": rank, "delta": 1e-4, "seed": 1}
    begun = qlearn.best_arm(means, method=first, budget=300, **options)
    ended = qlearn.best_arm(means, method=second, **options)
    assert (begun.status, ended.status) == ("out-of-budget", "separated")
    assert (ended.arm, ended.replayed_queries) == (1 if rank == "highest" else 2, begun.queries)
    assert ended.queries == qlearn.load_journal("j").queries


def test_plain_runs_leave_deep_shots_unused_and_say_so():
    begun = qlearn.best_arm([0.5, 0.52], method="shallow", budget=300, seed=1, **EXACT)
    ended = qlearn.best_arm([0.5, 0.52], method="paired", budget=1000, seed=1, **EXACT)
    circuits = [each for job in qlearn.load_journal("j").jobs for each in job.circuits]
    deep = sum(each.queries for each in circuits if each.queries > each.shots)
    assert ended.replayed_queries == begun.queries - deep
    assert ended.queries <= 1000
    assert f"{deep:,} of the queries were paid for by earlier calls" in str(ended)


def cherry_picking(arms, goal, rng):
    """Chooses its shots so as to mislead the method that follows it."""
    wins, shots = np.zeros((2, len(arms)))
    due = range(len(arms))
    while True:
        requests = [qlearn.Request(arm, qlearn.Amplified(1), 3) for arm in due]
        for arm, counts in zip(due, arms.measure(requests), strict=True):
            wins[arm], shots[arm] = wins[arm] + counts.get(1, 0), shots[arm] + 3
        # It leaves the luckiest arm alone, so that its luck stands.
        due = np.argsort(wins / shots)[:-1].tolist()
        yield qlearn.Standing(wins / shots, 0 * wins, 0 * wins + 1)


@pytest.mark.parametrize(
    ("first", "second"),
    [(cherry_picking, "paired"), (cherry_picking, "kl-lucb"), ("q-elim", "shallow")],
)
def test_the_error_rate_holds_across_a_change_of_method(first, second):
    runs, delta, wrong = 40, 0.1, 0
    for seed in range(runs):
        means = shuffled([0.5, 0.35, 0.35], seed)
        options = {"device": "exact", "journal": f"j{seed}", "delta": delta, "seed": seed}
        inner = {"estimator": "shallow"} if first == "q-elim" else {}
        qlearn.best_arm(means, method=first, budget=60, **inner, **options)
        result = qlearn.best_arm(means, method=second, **options)
        assert result.replayed_queries > 0
        wrong += result.status != "separated" or means[result.arm] != 0.5
    assert wrong <= most_failures(runs, delta)


def stopping_when_high(arms, which, epsilon, delta, rng):
    """Stops as soon as its sample mean is high, which biases the journal that it leaves."""
    wins = shots = 0
    while shots < 60 and wins <= 0.3 * shots + 1:
        (counts,) = arms.measure([qlearn.Request(0, qlearn.Amplified(1), 5)])
        wins, shots = wins + counts.get(1, 0), shots + 5
    raise KeyboardInterrupt


@pytest.mark.parametrize("second", ["classical", "shallow"])
def test_an_interval_holds_after_a_rule_that_stopped_on_good_luck(second):
    runs, delta, missed = 60, 0.1, 0
    for seed in range(runs):
        options = {"device": "exact", "journal": f"j{seed}", "seed": seed}
        with pytest.raises(KeyboardInterrupt):
            qlearn.estimate(0.3, 0.1, delta, stopping_when_high, **options)
        result = qlearn.estimate(0.3, 0.1, delta, second, **options)
        assert result.replayed_queries > 0
        missed += not result.interval[0] <= 0.3 <= result.interval[1]
    assert missed <= most_failures(runs, delta)


def test_a_stored_circuit_is_shared_out_among_smaller_requests():
    seen = []

    def in_tens(arms, which, epsilon, delta, rng):
        for _ in range(10):
            seen.extend(arms.measure([qlearn.Request(0, qlearn.Amplified(1), 10)]))
        return [qlearn.Interval(0.5, 0, 1)]

    def at_once(arms, which, epsilon, delta, rng):
        seen.extend(arms.measure([qlearn.Request(0, qlearn.Amplified(1), 100)]))
        return [qlearn.Interval(0.5, 0, 1)]

    qlearn.estimate(0.3, method=at_once, seed=1, **EXACT)
    assert qlearn.estimate(0.3, method=in_tens, seed=1, **EXACT).jobs == 1
    assert [sum(each.values()) for each in seen] == [100] + [10] * 10
    assert sum(each.get(1, 0) for each in seen[1:]) == seen[0][1]


def test_the_steps_of_an_optimizer_share_a_journal_and_none_is_repeated():
    def optimise(steps):
        @qml.set_shots(2000)
        @qml.qnode(qml.device("default.qubit"))
        def circuit():
            return qml.expval(qml.X(0) + 0.6 * qml.X(1) + 0.3 * qml.X(2) - qml.Z(0))

        pool = [qml.RY(0.0, wire) for wire in range(3)]
        options = {"device": "exact", "journal": "j", "tolerance": 0.1}
        optimizer = qlearn.adapt.AdaptiveOptimizer(2, **options)
        energies = []
        for _ in range(steps):
            circuit, energy, _ = optimizer.step_and_cost(circuit, pool)
            energies.append(energy)
        return optimizer, energies

    first, energies = optimise(2)
    before = Path("j").read_bytes()
    again, later_energies = optimise(3)
    # The energies and the angles come from unseeded shots, so only the journal can repeat them.
    assert later_energies[:2] == energies
    replayed = [each.replayed_queries for each in again.selections]
    assert replayed == [*(each.queries for each in first.selections), 0]
    assert Path("j").read_bytes().startswith(before)
    journal = qlearn.load_journal("j")
    assert journal.queries == again.queries
    # Each step selects, measures the energy and trains.
    assert {job.step for job in journal.jobs} == set(range(9))


def test_the_command_lists_a_journals_jobs(cli):
    result = qlearn.best_arm(
        {"a": 0.5, "b": 0.3}, tariff=qlearn.Tariff(2, 0.01, unit="EUR"), **EXACT
    )
    journal = qlearn.load_journal("j")
    assert (journal.cost, journal.unit) == (pytest.approx(result.cost), "EUR")
    assert {each.name for each in journal.jobs[0].circuits} == {"a", "b"}
    assert f"for {result.cost:.2f} EUR" in cli("journal", "j").out
    assert "Cancelled 0 jobs" in cli("journal", "j", "--cancel").out
    assert cli("journal", "absent").code == 2
    assert len(journal.plot().lines) == 2


def test_a_call_that_ran_out_gives_the_same_again():
    first, again = (qlearn.estimate(0.3, budget=200, noise="decay", **EXACT) for _ in range(2))
    assert (first.status, first.queries) == ("out-of-budget", 200)
    assert (again.interval, again.replayed_queries) == (first.interval, 200)
