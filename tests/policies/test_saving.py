import json
import pickle
from pathlib import Path

import pennylane as qml
import pytest

import qlearn
from qlearn import InputError
from qlearn.policies import Policy

STORED = Path(__file__).with_name("policy_v1.json")
# Written by 0.1.0, with what that release did next.
EVERY_STORED = Path(__file__).with_name("policies_v1.jsonl").read_text().splitlines()


def future(policy, rounds=6):
    decisions = [policy.ask() for _ in range(rounds)]
    for decision in decisions:
        policy.tell(decision, 0.1 * policy.arms.index(decision.arm))
    return decisions


def test_version_1_opens_whole():
    policy, stored = Policy.load(STORED), json.loads(STORED.read_text())
    assert type(policy) is qlearn.QAA
    assert (policy.arms, policy.horizon) == (("edge", "fog", "cloud"), 500)
    assert (policy.rounds, policy.loss_range) == (42, (0, 200))
    assert [decision.number for decision in policy.pending] == [40, 41]
    saved, learned = json.loads(policy.to_json())["progress"], stored["player"]["learner"]
    assert saved["losses"]["mean"] == learned.pop("level")
    assert learned.items() <= saved["learner"].items()
    policy.tell(policy.pending[1], 80)
    assert policy.probabilities.argmax() == 1


@pytest.mark.parametrize("line", EVERY_STORED, ids=lambda line: json.loads(line)["saved"]["policy"])
def test_every_policy_of_version_1_continues(line):
    case, losses = json.loads(line), {"edge": 90, "fog": 30, "cloud": 160}
    policy = Policy.from_json(json.dumps(case["saved"]))
    assert type(policy) is getattr(qlearn, case["saved"]["policy"])
    assert policy.probabilities == pytest.approx(case["law"])
    policy = Policy.from_json(policy.to_json())
    assert len(policy.pending) == 2
    for decision in policy.pending:
        policy.tell(decision, losses[decision.arm])
    # QAA starts from the same law, and learns in another way than it did.
    slack = 0.02 if type(policy) is qlearn.QAA else 1e-6
    if case["law_when_told"]:
        assert policy.probabilities == pytest.approx(case["law_when_told"], rel=slack)
    for initial in case["next_arms"]:
        policy.tell(decision := policy.ask(), losses[decision.arm])
        assert decision.arm[0] == initial


@pytest.mark.parametrize(
    "settings",
    [
        {"rule": qlearn.phase.PhaseRule([-1, 1, 0, 0.5])},
        {"leader": "quantum", "leader_delta": 0.9},
        {"device": "lightning.qubit"},
        {"device": "default.qubit", "shots": 20, "gain": 1.1, "budget": 1000},
    ],
)
def test_a_file_continues_identically(settings, tmp_path):
    policy = qlearn.Exp3QAA(3, seed=1, **settings)
    future(policy)
    law = policy.probabilities
    policy.save(tmp_path / "state.json")
    restored = qlearn.Exp3QAA.load(tmp_path / "state.json")
    assert list(restored.probabilities) == list(law)
    assert future(restored) == future(policy)
    assert restored.to_json() == policy.to_json()
    assert [path.name for path in tmp_path.iterdir()] == ["state.json"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[1]", "not a saved policy"),
        (lambda text: text.replace('"rounds": 42', '"rounds": 43'), "checksum"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "Upgrade"),
    ],
)
def test_a_damaged_file_is_refused(damage, cause):
    with pytest.raises(InputError, match=cause):
        Policy.from_json(damage(STORED.read_text()))


def test_another_policys_file_is_refused():
    with pytest.raises(InputError, match="holds a QAA"):
        qlearn.UCB.load(STORED)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (path := tmp_path / "state.json").write_text(STORED.read_text())
    for policy in qlearn.QAA(2, rule=lambda p, disparity: -0.5), qlearn.QAA([(1, 2), (3, 4)]):
        with pytest.raises(InputError, match="cannot be saved"):
            policy.save(path, overwrite=True)
    assert path.read_text() == STORED.read_text()


def test_a_ready_device_must_be_given_again():
    policy = qlearn.QAA(3, device=qml.device("default.qubit"), seed=2)
    text = policy.to_json()
    with pytest.raises(InputError, match="device="):
        qlearn.QAA.from_json(text)
    assert future(qlearn.QAA.from_json(text, qml.device("default.qubit"))) == future(policy)


def test_a_second_owner_does_not_lose_the_first_ones_rounds(tmp_path):
    qlearn.QAA(3, seed=1).save(path := tmp_path / "state.json")
    first, second = Policy.load(path), Policy.load(path)
    future(first, 9)
    first.save(path)
    future(second, 20)
    for other in second, qlearn.QAA(3, seed=1), qlearn.UCB(2):
        with pytest.raises(InputError, match="overwrite=True"):
            other.save(path)
    assert Policy.load(path).rounds == 9
    second.save(path, overwrite=True)
    assert Policy.load(path).rounds == 20


@pytest.mark.parametrize(
    "restart",
    [
        Policy.load,
        lambda path: Policy.from_json(path.read_text()),
        lambda path: pickle.loads(pickle.dumps(Policy.load(path))),
    ],
)
def test_one_owner_saves_again_after_a_restart_also_to_its_backup(restart, tmp_path):
    (path := tmp_path / "state.json").write_text(STORED.read_text())
    for _ in range(2):
        policy = restart(path)
        for each in tmp_path / "backup.json", path, path:
            future(policy, 1)
            policy.save(each)
    assert Policy.load(path).rounds == 42 + 6


@pytest.mark.parametrize("text", [b"a,b\n1,2\n", b'{"format": "qlearn-journal"}\n', b"{\xff"])
def test_only_a_saved_policy_is_replaced(text, tmp_path):
    (path := tmp_path / "other").write_bytes(text)
    with pytest.raises(InputError, match="not a saved policy, and was left"):
        qlearn.QAA(2).save(path, overwrite=True)
    assert path.read_bytes() == text
    assert list(tmp_path.iterdir()) == [path]
