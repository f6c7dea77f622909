"""One contract for every policy."""

import copy
import dataclasses
import inspect
import pickle

import numpy as np
import pytest
from scipy.stats import chisquare
from support import FALSE_ALARM

import qlearn
from qlearn import InputError
from qlearn.policies import POLICIES, make, named

every_policy = pytest.mark.parametrize("kind", POLICIES.values(), ids=POLICIES)


def play(policy, rounds, losses=(0.7, 0.2, 0.9)):
    decisions = []
    for _ in range(rounds):
        decisions.append(policy.ask())
        policy.tell(decisions[-1], losses[policy.arms.index(decisions[-1].arm)])
    return decisions


def test_each_policy_is_one_file_and_shows_its_arguments():
    for name, kind in POLICIES.items():
        assert kind.__module__ == f"qlearn.policies.{name.replace('-', '_')}"
        for each in inspect.signature(kind).parameters.values():
            assert each.kind != each.VAR_KEYWORD
            assert each.annotation is not each.empty
    assert named("Exp3_IX") is named("exp3ix") is qlearn.Exp3IX
    assert make("exp3-ix", 3, horizon=10, eta=0.1).horizon == 10


def test_a_subclass_shows_its_own_arguments_and_its_settings_can_be_read():
    class Pair(qlearn.Exp3):
        def __init__(self, rate):
            super().__init__(2, eta=rate)

    assert list(inspect.signature(Pair).parameters) == ["rate"]
    assert list(inspect.signature(qlearn.Exp3).parameters)[3:] == [
        *("seed", "loss_range", "floor", "memory", "eta")
    ]
    assert Pair.from_json(Pair(0.5).to_json()).eta == 0.5


@every_policy
@pytest.mark.parametrize("horizon", [None, 100, 600])
def test_learns_named_arms_with_any_horizon(kind, horizon):
    policy = kind(["a", "b", "c"], horizon=horizon, seed=1)
    late = [decision.arm for decision in play(policy, 600)[400:]]
    assert late.count("b") > 110


@every_policy
def test_a_decision_has_the_probability_that_was_shown(kind):
    watched, unwatched = kind(3, seed=2), kind(3, seed=2)
    for _ in range(50):
        law = watched.probabilities
        (decision,) = play(watched, 1)
        assert law.sum() == pytest.approx(1)
        assert decision.probability == law[decision.arm] > 0
        assert [decision] == play(unwatched, 1)


def test_draws_follow_the_law():
    policy = qlearn.Exp3QAA(3, horizon=5000, seed=3)
    play(policy, 60)
    law = policy.probabilities
    counts = np.bincount([policy.ask().arm for _ in range(3000)])
    assert chisquare(counts, 3000 * law).pvalue > FALSE_ALARM


@every_policy
def test_loss_range_only_rescales(kind):
    scaled = kind(3, seed=4, loss_range=(-8, 8))
    assert play(scaled, 80, (4, -4, 6)) == play(kind(3, seed=4), 80, (0.75, 0.25, 0.875))


@every_policy
def test_learns_from_losses_that_come_late_and_out_of_order(kind):
    policy, rng = kind(3, seed=5), np.random.default_rng(5)
    for _ in range(30):
        batch = [policy.ask() for _ in range(20)]
        assert policy.pending == batch
        for place in rng.permutation(20):
            policy.tell(batch[place], (0.7, 0.9, 0.2)[batch[place].arm])
    assert policy.probabilities.argmax() == 2
    assert not policy.pending


def test_a_late_loss_is_weighted_by_the_probability_of_its_own_draw():
    policy = qlearn.Exp3(3, seed=6, eta=0.1)
    first = policy.ask()
    play(policy, 30)
    weights = policy.probabilities
    policy.tell(first, 0.5)
    weights[first.arm] *= np.exp(-0.1 * 0.5 * 3)
    assert policy.probabilities == pytest.approx(weights / weights.sum())


@every_policy
def test_bad_input_changes_nothing(kind):
    policy, twin = kind(3, seed=7), kind(3, seed=7)
    (told,), _ = play(policy, 1), play(twin, 1)
    decision, foreign = policy.ask(), twin.ask()
    before = policy.to_json()
    for loss in (float("nan"), float("inf"), -0.1, 1.5, "0.5", None, [0.5]):
        with pytest.raises(InputError, match="loss must be a number between 0 and 1"):
            policy.tell(decision, loss)
    for wrong, cause in [
        (told, "already told"),
        (foreign, "another policy"),
        (decision.arm, "that ask"),
        (dataclasses.replace(decision, probability=1e-9), "changed"),
    ]:
        with pytest.raises(InputError, match=cause):
            policy.tell(wrong, 0.5)
    assert policy.to_json() == before
    policy.tell(decision, np.float32(0.5))


def test_a_dropped_decision_cannot_be_told():
    policy = qlearn.QAA(2, seed=0)
    policy.drop(decision := policy.ask())
    with pytest.raises(InputError, match="dropped"):
        policy.tell(decision, 0.1)


@pytest.mark.parametrize(
    ("arms", "settings", "cause"),
    [
        (1, {}, "arms must be"),
        (10**9, {}, "arms must be"),
        ("abc", {}, "list of names"),
        (["a", "a"], {}, "name of its own"),
        (3, {"horizon": 0}, "horizon"),
        (3, {"loss_range": (1, 1)}, "loss_range"),
        (3, {"eta": 0.1}, "no setting 'eta'"),
        (3, {"rule": [1, 2]}, "4 weights"),
        (3, {"shots": 10}, "need a device"),
        (3, {"leader": "best"}, "Unknown leader"),
    ],
)
def test_bad_settings_are_named(arms, settings, cause):
    with pytest.raises(InputError, match=cause):
        make("qaa", arms, **settings)


def test_a_classical_policy_refuses_a_device():
    with pytest.raises(InputError, match="classical"):
        qlearn.UCB(3, device="default.qubit")


@every_policy
def test_copies_continue_identically(kind):
    policy = kind(["a", "b", "c"], seed=8)
    play(policy, 30)
    waiting = policy.ask()
    copies = [
        pickle.loads(pickle.dumps(policy)),
        copy.deepcopy(policy),
        kind.from_json(policy.to_json()),
    ]
    futures = []
    for each in [policy, *copies]:
        each.tell(waiting, 0.4)
        futures.append(play(each, 30))
    assert all(future == futures[0] for future in futures)


@every_policy
def test_stays_finite_with_many_arms_and_a_long_past(kind):
    policy, rng = kind(10_000, seed=9), np.random.default_rng(9)
    # The sums of a billion rounds, far apart.
    learner = policy._learner
    learner.rounds = learner.count = learner.clock = 10**9
    learner.size = learner.scale = 1.0
    for name in learner.untried:
        getattr(learner, name)[:] = rng.integers(1, 10**9, 10_000)
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        for _ in range(5):
            assert policy.probabilities.min() >= 0
            assert policy.probabilities.sum() == pytest.approx(1)
            policy.tell(policy.ask(), 1.0)


@pytest.mark.parametrize("disparity", ["others", "all"])
def test_algorithm_1_and_the_sole_ratio_follow_the_papers_formulas(disparity):
    policies = [
        kind(4, horizon=200, seed=10, disparity=disparity)
        for kind in (qlearn.Exp3QAA, qlearn.SoleRatioQAA)
    ]
    eta = np.sqrt(2 * np.log(4) / (4 * 200))
    for policy in policies:
        scores = np.zeros(4)
        for _ in range(40):
            weights = np.exp(-eta * scores)
            base, leader = weights / weights.sum(), weights.argmax()
            p, relative = base[leader], weights / weights.max()
            mean = relative.mean() if disparity == "all" else np.delete(relative, leader).mean()
            least = max(1 - 4 * p, 0) ** 2
            turn = np.exp(-1j * np.arccos(1 - (1 - np.sqrt(least + (1 - least) * mean)) / (2 * p)))
            law = base * (abs(turn + (1 - turn) ** 2 * p) ** 2 if policy is policies[0] else 1)
            law[leader] = p * abs(1 - 2 * turn - (1 - turn) ** 2 * p) ** 2
            law /= law.sum()
            assert policy.probabilities == pytest.approx(law)
            (decision,) = play(policy, 1, losses := (0.7, 0.9, 0.2, 0.5))
            scores[decision.arm] += losses[decision.arm] / (law[decision.arm] + eta / 2)
