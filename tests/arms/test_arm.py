"""What the contract of an arm promises beyond circuits: no inverse, and joining a run."""

import pennylane as qml
import pytest
from support import setup_of

import qlearn
from qlearn import Amplified, InputError, Oracle, Qpe, Request, Tariff
from qlearn.arms import arm_set
from qlearn.arms.oracle_arms import MeanArm
from qlearn.base.errors import TooLargeError
from qlearn.base.rewards import Rotated

REASON = "arm 1 has no inverse: it resets a qubit"


class Resetting(MeanArm):
    why_irreversible = "it resets a qubit"


@pytest.mark.parametrize("device", ["exact", "default.qubit"])
class TestAnArmThatCannotRunBackwards:
    @pytest.fixture(autouse=True)
    def the_high_mean_resets(self, monkeypatch):
        monkeypatch.setattr(arm_set, "MeanArm", lambda p: (Resetting if p > 0.5 else MeanArm)(p))

    def test_auto_keeps_to_plain_runs(self, device):
        means, options = [0.45, 0.55], {"device": device, "seed": 0}
        reversible = qlearn.best_arm([0.35, 0.45], **options)
        assert reversible.queries > reversible.shots
        best = qlearn.best_arm(means, **options)
        assert best.arm == 1
        for result in (
            best,
            qlearn.estimate(0.55, 0.02, **options),
            qlearn.likeliest_best(means, 2000, **options),
            qlearn.play(means, 200, **options),
        ):
            assert result.queries == result.shots > 0

    def test_grover_steps_are_refused_with_the_reason(self, device):
        with setup_of([0.45, 0.55], device).open({}) as session:
            allowed = [session.arms.allows(1, each) for each in (Amplified(), Amplified(2), Qpe(1))]
            assert allowed == [True, False, False]
        with pytest.raises(TooLargeError, match=REASON):
            qlearn.best_arm([0.45, 0.55], estimator="tapered", device=device)

    def test_it_may_join_arms_that_can(self, device):
        with setup_of([0.45], device).open({}) as session:
            session.add_arm(1, 0.55)
            assert session.arms.allows(0, Amplified(3))
            with pytest.raises(TooLargeError, match=REASON):
                session.arms.measure([Request(1, Amplified(3), 1)])
            assert session.ledger.spent == 0


def plain(session, arm, shots=100):
    return session.arms.measure([Request(arm, Amplified(), shots)])[0]


class TestAddedArms:
    @pytest.mark.parametrize("device", ["exact", "lightning.qubit", "default.mixed"])
    def test_one_is_run_and_billed_like_the_others(self, device):
        with setup_of([0.0], device, tariff=Tariff(job=1, shot=0.01)).open({}) as session:
            assert plain(session, 0).get(1, 0) < 20
            assert session.add_arm("new", 1.0) == 1
            assert plain(session, 1, 200)[1] > 160
            assert session.queries_per_arm == {0: 100, "new": 200}
            assert session.ledger.cost == pytest.approx(5)

    def test_a_reward_is_read_on_the_scale_of_the_run(self):
        def flipped(reward):
            return Oracle(qml.X(0), reward=reward)

        with setup_of([flipped(2 * qml.Z(0))], "exact").open({}) as session:
            session.add_arm("half", flipped(qml.Z(0)))
            assert len(session.arms.rewards.observables) == 2
            assert session.setup.true_means() == pytest.approx([-2, -1])
            assert session.arms.measure([Request(1, Rotated((), (0,)), 9)]) == [{1: 9}]
            for unfit in flipped(3 * qml.Z(0)), 0.5:
                with pytest.raises(InputError, match="a reward between -2 and 2"):
                    session.add_arm("unfit", unfit)

    def test_it_needs_a_new_name_and_the_runs_device(self):
        with setup_of([0.5], "lightning.qubit").open({}) as session:
            with pytest.raises(InputError, match="new name"):
                session.add_arm(0, 0.3)
            with pytest.raises(InputError, match="one device"):
                session.add_arm(1, Oracle.bernoulli(0.3, device="default.mixed"))
            assert len(session.arms) == 1

    @pytest.mark.parametrize("device", ["exact", "default.mixed"])
    def test_stored_outcomes_go_to_the_same_arm_and_to_no_other(self, device, tmp_path):
        path = tmp_path / "run.jsonl"

        def opened(**options):
            return setup_of([0.5], device, journal=path, **options).open({})

        with opened() as session:
            first = plain(session, session.add_arm("new", 0.3))
        assert qlearn.load_journal(path).jobs[0].circuits[0].name == "new"
        with opened() as session:
            with pytest.raises(InputError, match="added another arm, 'new'"):
                session.add_arm("new", 0.9)
            assert plain(session, session.add_arm("renamed", 0.3)) == first
            assert session.ledger.spent == 100
        assert len(qlearn.load_journal(path).jobs) == 1

        # A call that never adds the arm has still paid for its job, and is not told of it.
        with opened(tariff=Tariff(shot=0.01)) as session:
            assert not session.handle.stored_job([], lambda request: True).requests
            assert (len(session.arms), session.ledger.spent, session.ledger.cost) == (1, 100, 1)
