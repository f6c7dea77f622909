"""Policies other than QAA draw as those of qlearn 0.2.0 did, and all its saved states open.

This file wrote its own fixtures, run as a script with that release.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import qlearn
from qlearn.policies import POLICIES, Learner, Policy

STORED = Path(__file__).with_name("policies_v2.jsonl")
PICKLED = Path(__file__).with_name("policy_v2.pickle")
MEANS = {"a": 50, "b": 20, "c": 70, "d": 35, "e": 15}


class Softmax(Learner):
    def start(self, rate=0.1):
        self.rate, self.losses = rate, self.zeros()

    def law(self):
        weights = np.exp(self.rate * (self.losses.min(axis=1, keepdims=True) - self.losses))
        return weights / weights.sum(axis=1, keepdims=True)

    def drawn(self, law, arm):
        return (law.max(axis=1),)

    def update(self, arm, loss, probability, most):
        self.losses[range(self.trials), arm] += most * loss / probability


class SoftmaxPolicy(Policy):
    learner = Softmax


KINDS = POLICIES | {"own": SoftmaxPolicy}
CASES = [
    *((name, {"loss_range": (0, 200), "horizon": 150}) for name in KINDS),
    *((name, {"loss_range": None, "floor": 0.02, "memory": 30}) for name in POLICIES),
    ("own", {"loss_range": None, "floor": 0.02, "rate": 0.3}),
    ("qaa", {"loss_range": None, "leader": "quantum", "rule": [-1, 1, 0, 0.5]}),
    ("exp3-qaa", {"loss_range": None, "eta": 0.2, "gamma": 0.01, "disparity": "all"}),
]


def serve(policy, rounds, silent=()):
    """The arms played, with each loss told two rounds late, and "a" away in every seventh."""
    arms, waiting = "", []
    for now, jitter in enumerate(np.random.default_rng(rounds).uniform(0.5, 1.5, rounds).tolist()):
        waiting.append(policy.ask(None if now % 7 else policy.arms[1:]))
        arms += waiting[-1].arm
        if len(waiting) > 2 and (oldest := waiting.pop(0)).arm not in silent:
            policy.tell(oldest, MEANS[oldest.arm] * jitter)
        elif len(waiting) == 2 and now > 1:
            policy.drop(oldest)
    return arms


def past(name, settings):
    """A policy with pending decisions, a removed arm, an added one and a silent one."""
    policy = KINDS[name](list("abcd"), seed=3, **settings)
    arms = serve(policy, 40)
    policy.remove("c")
    policy.add("e")
    return policy, arms + serve(policy, 70, silent="e")


def future(policy):
    law = policy.probabilities.tolist()
    for decision in policy.pending:
        policy.tell(decision, MEANS[decision.arm])
    return {"law": law, "arms": serve(policy, 30), "last_law": policy.probabilities.tolist()}


def simulated(name, settings):
    run = qlearn.simulate(KINDS[name], "fog", 4, trials=3, rounds=60, delay=1, **settings)
    return run.regret[:, -1].tolist()


def assert_same(found, expected):
    assert found["arms"] == expected["arms"]
    for law in "law", "last_law":
        assert found[law] == pytest.approx(expected[law], rel=1e-9)


def places(is_qaa):
    found = [place for place, (name, _) in enumerate(CASES) if (name == "qaa") == is_qaa]
    return pytest.mark.parametrize("place", found, ids=[CASES[place][0] for place in found])


@places(is_qaa=True)
def test_a_saved_qaa_opens_whole_and_learns_on(place):
    # QAA now sees load and tries arms again, so only its first law is as it was.
    stored = json.loads(STORED.read_text().splitlines()[place])
    policy = Policy.from_json(json.dumps(stored["saved"]))
    saved = json.loads(policy.to_json())
    assert stored["saved"]["progress"]["learner"].items() <= saved["progress"]["learner"].items()
    assert [list(each.probabilities) for each in policy.pending] == [
        each["law"] for each in stored["saved"]["pending"]
    ]
    copied, found = Policy.from_json(policy.to_json()), future(policy)
    assert found["law"] == pytest.approx(stored["future"]["law"], rel=1e-9)
    assert_same(future(copied), found)


@places(is_qaa=False)
def test_a_seed_and_a_saved_state_give_what_they_gave(place):
    stored = json.loads(STORED.read_text().splitlines()[place])
    policy, arms = past(*CASES[place])
    assert arms == stored["past"]
    restored = Policy.from_json(json.dumps(stored["saved"]))
    assert type(restored) is type(policy)
    assert [each.law for each in restored.pending] == [
        pytest.approx(each.law) for each in policy.pending
    ]
    for each in Policy.from_json(restored.to_json()), restored, policy:
        assert_same(future(each), stored["future"])
    assert simulated(*CASES[place]) == pytest.approx(stored["regret"], rel=1e-9)


def test_a_pickled_policy_and_its_decision_go_on():
    policy, decision, expected = pickle.loads(PICKLED.read_bytes())
    assert decision == policy.pending[0]
    assert future(policy)["law"] == pytest.approx(expected["law"], rel=1e-9)


if __name__ == "__main__":
    with STORED.open("w") as file:
        for case in CASES:
            policy, arms = past(*case)
            line = {"past": arms, "saved": json.loads(policy.to_json()), "future": future(policy)}
            print(json.dumps(line | {"regret": simulated(*case)}), file=file)
    policy, twin = (past(*CASES[0])[0] for _ in range(2))
    PICKLED.write_bytes(pickle.dumps((policy, policy.pending[0], future(twin))))
