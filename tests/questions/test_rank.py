from collections import Counter
from dataclasses import replace

import numpy as np
import pennylane as qml
import pytest
from support import fits, most_failures, setup_of, shuffled

import qlearn
from qlearn import InputError, Oracle, StrongOracle
from qlearn.arms.strong_arms import strong_arm_set
from qlearn.base.measurements import Amplified, Qpe, Request, Tapered
from qlearn.base.search import Search, Threshold
from qlearn.base.views import ArmsView
from qlearn.methods.registry import IDENTIFIERS
from qlearn.questions.options import Options
from qlearn.questions.session import Setup

MEANS = {"low": 0.15, "middle": 0.45, "high": 0.9}


@pytest.mark.parametrize("device", ["exact", "lightning.qubit"])
@pytest.mark.parametrize(
    "shot", [Amplified(1), Amplified(2), Amplified(5), Qpe(1), Qpe(3), Tapered(6, 0.2, 0.3)]
)
def test_a_mirrored_arm_has_the_law_of_its_complement(shot, device):
    with setup_of([0.3], device).open({}) as session:
        (counts,) = ArmsView(session.arms, mirrored=True).measure([Request(0, shot, 4000)])
    assert fits(counts, shot.law(np.arcsin(np.sqrt(0.7))))


@pytest.mark.parametrize(
    ("device", "shortcut"), [("exact", True), ("lightning.qubit", True), ("lightning.qubit", False)]
)
def test_a_mirrored_search_has_the_law_of_the_complements(device, shortcut):
    means, sieve = np.array([0.1, 0.8, 0.45]), Search(3, Threshold(0.6, 4, 0.4))
    oracle, search = StrongOracle(means), Search(3, Threshold(0.85, 4, 0.4), 1, 0.1, sieve=sieve)
    options = Options(device=device, noise="none", seed=0, shortcut=shortcut)
    setup = Setup(strong_arm_set(oracle), options)
    with setup.open({}) as session:
        (counts,) = ArmsView(session.arms, mirrored=True).measure([Request(3, search, 4000)])
    assert fits(counts, search.law(np.arcsin(np.sqrt(1 - means))))


@pytest.mark.parametrize("method", IDENTIFIERS.names())
def test_each_method_finds_the_lowest_and_reports_the_users_means(method):
    result = qlearn.best_arm(MEANS, 1e-4, method, device="exact", seed=1, rank="lowest")
    assert result.arm == "low" == result.ranking()[0]
    assert "low has the lowest mean" in str(result)
    for name, (lower, upper) in result.intervals.items():
        assert lower <= MEANS[name] <= upper
        assert lower <= result.estimates[name] <= upper


def test_errors_stay_within_delta():
    arms = [shuffled([0.3, 0.33, 0.36, 0.6], seed) for seed in range(60)]
    found = [
        sorted(
            each[arm]
            for arm in qlearn.top_arms(each, 2, 0.1, device="exact", seed=seed, rank="lowest").arms
        )
        for seed, each in enumerate(arms)
    ]
    assert sum(top != [0.3, 0.33] for top in found) <= most_failures(60, 0.1)


def test_the_other_calls_take_a_rank():
    low = {"rank": "lowest", "device": "exact", "seed": 1}
    searched = qlearn.best_arm(StrongOracle(MEANS), 1e-4, "strong", **low)
    assert searched.arm == "low"
    assert searched.strong_queries
    guess = qlearn.likeliest_best(MEANS, 3000, "sequential-halving", **low)
    assert guess.ranking() == ["low", "middle", "high"]
    assert guess.estimates["low"] == pytest.approx(0.15, abs=0.05)
    played = qlearn.play(MEANS, 5000, **low)
    assert Counter(played.queries_per_arm).most_common(1)[0][0] == "low"
    lost = sum(rounds * (MEANS[name] - 0.15) for name, rounds in played.queries_per_arm.items())
    assert played.total == pytest.approx(lost)
    assert qlearn.worth_it(MEANS, rank="lowest", runs=2, seed=1).gap == pytest.approx(0.3)
    assert qlearn.dry_run(MEANS, gap=0.3, rank="lowest", seed=1).whole_run.queries


def _rewarded(low, high):
    return {
        name: Oracle(qml.RY(turn, 0), reward=lambda bits: (low, high)[bits[0]])
        for name, turn in (("small turn", 0.5), ("large turn", 2.5))
    }


def test_magnitude_follows_the_sign_of_the_rewards():
    options = {"rank": "magnitude", "device": "exact", "seed": 1, "delta": 1e-4}
    assert qlearn.best_arm(_rewarded(1, 3), **options).arm == "large turn"
    negative = qlearn.best_arm(_rewarded(-3, -1), **options)
    assert negative.arm == "small turn" == negative.ranking()[0]
    assert "largest mean in magnitude" in negative.verdict()
    assert qlearn.best_arm(_rewarded(-3, 1), **options).arm == "small turn"


def test_an_unknown_rank_is_refused():
    with pytest.raises(InputError, match="Did you mean 'lowest'"):
        qlearn.best_arm(MEANS, rank="lowst")


@pytest.mark.parametrize(("first", "second"), [("highest", "lowest"), ("lowest", "highest")])
def test_a_journal_serves_its_own_rank_only(first, second, tmp_path):
    options = {"device": "exact", "seed": 1, "journal": tmp_path / "run.jsonl"}
    result = qlearn.best_arm(MEANS, rank=first, **options)
    again = qlearn.best_arm(MEANS, rank=first, **options)
    assert (again.arm, again.replayed_queries) == (result.arm, result.queries)
    with pytest.raises(InputError, match="other rank"):
        qlearn.best_arm(MEANS, rank=second, **options)


def test_a_verdict_names_the_quantity_and_the_footer_the_qubits():
    result = qlearn.best_arm(MEANS, device="exact", seed=1)
    assert "Physical" not in str(result)
    named = replace(result, quantity="Readout error", physical_qubits={"low": (1, 2), "high": (3,)})
    assert "high has the highest Readout error" in str(named)
    assert "Physical qubits: low on [1, 2]; high on [3]." in str(named)
