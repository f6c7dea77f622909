import json
import pickle
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm
from support import FALSE_ALARM

import qlearn
from qlearn import InputError, environments
from qlearn.environments import Fog, Stochastic, Switching, Trace
from qlearn.policies import POLICIES, Learner, Policy
from qlearn.policies.players import Together

Z = norm.isf(FALSE_ALARM / 2)


class InTurn:
    def __init__(self, arms, horizon=None, seed=None, first=0):
        self.arms, self.next = arms, first

    def ask(self):
        self.next += 1
        return SimpleNamespace(arm=(self.next - 1) % self.arms)

    def tell(self, decision, loss):
        pass


class Uniform(Learner):
    def start(self, total=1.0):
        self._total = total

    def law(self):
        return self.zeros() + self._total / self.arms

    def update(self, arm, loss, probability):
        pass


class UniformPolicy(Policy):
    learner = Uniform


def table_of(environment, trials, rounds):
    step = environment.start(trials, rounds, np.random.default_rng(0))
    return np.stack([step(now, None, None) for now in range(rounds)], axis=1)


def test_regret_is_against_each_trials_best_fixed_arm_so_far():
    losses = np.random.default_rng(0).random((4, 10, 3))
    result = qlearn.simulate(InTurn, losses, checkpoints=3, first=1)
    paid = losses[:, np.arange(10), np.arange(1, 11) % 3].cumsum(axis=1)
    assert list(result.checkpoints) == [3, 6, 10]
    assert result.regret == pytest.approx((paid - losses.cumsum(axis=1).min(axis=2))[:, [2, 5, 9]])
    assert result.plays.tolist() == [[3, 4, 3]] * 4


def test_every_policy_meets_the_same_losses():
    runs = [qlearn.simulate(kind, "fog", 3, trials=4, rounds=30) for kind in [*POLICIES, InTurn]]
    for run in runs:
        assert run.loss - run.regret == pytest.approx(runs[0].loss - runs[0].regret)
    assert (qlearn.simulate("qaa", Fog(), 3, trials=4, rounds=30).regret == runs[0].regret).all()


@pytest.mark.parametrize("kind", POLICIES.values(), ids=POLICIES)
@pytest.mark.parametrize("arms", [4, 40])
def test_a_batch_learns_as_the_live_policy_does(kind, arms):
    live, batch = kind(arms, seed=1), Together(learner := kind.learner(arms, 3, None))
    for loss in np.random.default_rng(1).random(60) / 4:
        assert batch.law() == pytest.approx(np.tile(live.probabilities, (3, 1)))
        live.tell(decision := live.ask(), loss)
        learner.choose = lambda law, arm=decision.arm: learner.xp.index(arm)
        batch.tell(batch.draw()[1], np.full(3, loss))


@pytest.mark.parametrize("trials", [1, 3])
def test_a_simulation_prints_plots_and_turns_into_json(trials):
    result = qlearn.simulate(InTurn, np.tile([0.0, 1.0], (10, 1)), trials=trials, checkpoints=2)
    assert str(result).startswith("regret 5.0 ± 0.0 " if trials > 1 else "regret 5.0 against")
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["mean"] == [2, 5]
    assert list(result.plot().lines[0].get_ydata()) == [2, 5]


def test_a_simulation_is_drawn_in_its_policys_colour():
    (line,) = qlearn.simulate("exp3-ix", "fog", trials=2, rounds=10).plot().lines
    assert (line.get_label(), line.get_color()) == ("Exp3IX", qlearn.plots.method_colour("exp3-ix"))


def test_a_users_learner_runs_in_a_batch_and_live():
    plays = qlearn.simulate(Uniform, Fog(4), 1, trials=50, rounds=80).plays.sum(axis=0)
    assert plays == pytest.approx(1000, abs=1.2 * Z * np.sqrt(750))
    assert UniformPolicy.from_json(UniformPolicy(4).to_json()).ask().probability == 0.25


def test_a_subclass_that_changes_tell_is_obeyed():
    class Contrary(qlearn.UCB):
        def tell(self, decision, loss):
            super().tell(decision, 1 - loss)

    assert qlearn.simulate(Contrary, np.tile([0.0, 1.0], (100, 1)), 1).mean[-1] > 80


@pytest.mark.parametrize(
    ("policy", "losses", "options", "cause"),
    [
        ("qaa", [[0.1, 0.2], [0.3, np.nan]], {}, r"losses\[1, 1\] is nan"),
        ("qaa", [[0.1, 2]], {}, r"losses\[0, 1\] is 2"),
        ("qaa", [0.1, 0.2], {}, "shaped"),
        ("qaa", [[0.1, 0.2]], {"rounds": 5}, "1 rounds"),
        ("qaa", Fog, {}, r"Fog\(\)"),
        ("qaa", "fog", {"trials": 10**9}, "too many"),
        (qlearn.QAA(5), "fog", {}, "must be a class"),
        (Uniform, "fog", {"total": 2}, "sum to 1"),
        (InTurn, "leader-punishing", {}, "probabilities"),
        (InTurn, "fog", {"speed": 2}, "speed"),
    ],
)
def test_bad_input_is_named(policy, losses, options, cause):
    with pytest.raises(InputError, match=cause):
        qlearn.simulate(policy, losses, **options)


def test_memory_does_not_hold_the_table_of_losses():
    tracemalloc.start()
    qlearn.simulate("exp3-qaa", Fog(20), 1, trials=100, rounds=1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 100 * 1000 * 20 / 10


@pytest.mark.parametrize("name", sorted(environments.ENVIRONMENTS.keys() - {"trace"}))
def test_environments_are_made_by_name_and_pickle(name):
    first, second = (
        qlearn.simulate("qaa", each, 1, trials=3, rounds=40).regret
        for each in (name, pickle.loads(pickle.dumps(environments.make(name))))
    )
    assert (first == second).all()
    with pytest.raises(InputError, match="Its settings"):
        environments.make(name, colour=1)


def test_fog_agrees_with_the_link_budget():
    # At 100 m: 24 dBm, less 90.5 dB, over −104 dBm of noise.
    assert Fog().signal_to_noise(100) == pytest.approx(10**3.75)
    # Within 1 m the ratio is 112.7 dB. A quarter of 4 GHz takes 1 s.
    near = Fog(3, frequencies_ghz=[4, 8], shares=(0.25, 0.25), range_m=1)
    upload, _ = quad(lambda h: np.exp(-h) * 0.1 / np.log2(1 + 10**11.27 * h), 1e-9, 40)
    seconds = 1.5 * table_of(near, 50, 100).mean(axis=(0, 1))
    assert seconds - [1, 0.5, 1] == pytest.approx(upload, rel=0.01)


@pytest.mark.parametrize(("phases", "changes"), [(4, [9, 19, 29]), (None, list(range(39)))])
def test_fog_redraws_shares_at_each_phase(phases, changes):
    losses = table_of(Fog(phases=phases, bandwidth_hz=1e15, power_dbm=200), 5, 40)
    assert list(np.flatnonzero(np.abs(np.diff(losses, axis=1)).max(axis=(0, 2)) > 1e-6)) == changes


def test_bernoulli_means_are_dealt_to_the_arms():
    means = table_of(Stochastic([0.1, 0.9]), 40, 200).mean(axis=1)
    assert means.min(axis=1).mean() == pytest.approx(0.1, abs=Z * 0.3 / np.sqrt(8000))
    assert set(means.argmin(axis=1)) == {0, 1}
    moves = np.abs(np.diff(table_of(Switching([0, 1], phases=2), 40, 10), axis=1)).max(axis=(0, 2))
    assert list(np.flatnonzero(moves)) == [4]


def test_adversaries_punish_what_they_see():
    rng = np.random.default_rng(0)
    step = environments.LeaderPunishing(2).start(2, 5, rng)
    assert step(0, np.array([[0.9, 0.1], [0.4, 0.6]]), None).tolist() == [[1, 0], [0, 1]]
    step = environments.HabitPunishing(2, memory=2).start(1, 5, rng)
    assert [step(0, None, np.array([arm])).tolist() for arm in (0, 1)] == [
        [[0.5, 0]],
        [[0.25, 0.5]],
    ]


def test_a_trace_is_mapped_stretched_and_sampled():
    trace = Trace([[1, 2, 3], [4, 8, 20]], cap=10)
    assert table_of(trace, 1, 4)[0].tolist() == [[0.1, 0.2, 0.3]] * 2 + [[0.4, 0.8, 1]] * 2
    assert trace.mapping == "loss = min(cost / 10, 1), which clips 17% of the costs"
    pairs = table_of(Trace([[0.1, 0.2, 0.3]], arms=2), 60, 1)[:, 0]
    assert {frozenset(pair) for pair in pairs} == set(
        map(frozenset, [(0.1, 0.2), (0.1, 0.3), (0.2, 0.3)])
    )
    assert Trace([[-2, 2]]).losses.tolist() == [[0, 1]]
    assert Trace([[10, 20]] * 200 + [[10, 1e9]]).cap == 20


def test_progress_is_a_bar_or_a_function(capsys):
    seen = []
    for progress in True, seen.append:
        qlearn.simulate("ucb", "fog", trials=2, rounds=30, checkpoints=3, progress=progress)
    assert seen == [10, 20, 30]
    assert "100%" in capsys.readouterr().err
