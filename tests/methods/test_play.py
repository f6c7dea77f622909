import json
import math

import numpy as np
import pennylane as qml
import pytest
from scipy.optimize import brentq
from scipy.special import rel_entr
from scipy.stats import ks_2samp
from support import FALSE_ALARM, needs

import qlearn
from qlearn.base.errors import InputError, QlearnError
from qlearn.base.measurements import Amplified, Request
from qlearn.methods.papers import regret
from qlearn.methods.registry import REGRET
from qlearn.questions.play import play

METHODS = REGRET.names()


def regrets(means, horizon, method, runs):
    rng = np.random.default_rng(0)
    return np.array(
        [
            play(rng.permutation(means), horizon, method, "exact", seed=rng).total
            for _ in range(runs)
        ]
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("horizon", [1, 2, 37, 3000])
def test_every_round_is_one_query_and_is_scored(method, horizon):
    result = play({"a": 0.0, "b": 1.0, "c": 0.6}, horizon, method, "exact", seed=1)
    rounds = result.queries_per_arm
    assert result.queries == sum(rounds.values()) == result.checkpoints[-1] == horizon
    assert result.total == pytest.approx(rounds["a"] + 0.4 * rounds["c"])
    assert (np.diff(result.regret) >= 0).all()
    assert result.total < 150
    assert result == play({"a": 0.0, "b": 1.0, "c": 0.6}, horizon, method, "exact", seed=1)


@pytest.mark.parametrize("method", ["q-ucb", "thompson"])
def test_it_plays_circuits_with_rewards_in_their_units(method):
    arms = [qlearn.Oracle(qml.RY(turn, 0), reward=lambda bits: 10 * bits[0]) for turn in (1, 2)]
    result = play(arms, 200, method, seed=2)
    gap = 10 * (math.sin(1) ** 2 - math.sin(0.5) ** 2)
    assert result.device == "lightning.qubit"
    assert result.total == pytest.approx(gap * result.queries_per_arm[0])
    assert result.queries_per_arm[0] < 100


def kl_index(wins, plays, rounds):
    mean, most = wins / plays, 1 - 1e-15

    def excess(q):
        return plays * (rel_entr(mean, q) + rel_entr(1 - mean, 1 - q)) - math.log(rounds)

    return 1.0 if mean == 1 or excess(most) < 0 else brentq(excess, mean, most, xtol=1e-14)


def test_the_kl_index_solves_its_equation():
    cases = np.array(
        [(0, 1, 2), (1, 1, 2), (1, 2, 1e9), (0, 1e6, 1e6), (499, 1e3, 1e4), (5e8, 1e9, 1e9)]
    )
    assert regret.kl_ucb_index(*cases.T) == pytest.approx(
        [kl_index(*case) for case in cases], abs=1e-10
    )


class Tape:
    """A handle that deals out fixed rewards."""

    is_priced, remaining_cost = False, np.inf

    def __init__(self, rewards, horizon):
        self.rewards, self.remaining, self.used = rewards, horizon, [0] * len(rewards)

    def __len__(self):
        return len(self.rewards)

    def measure(self, requests):
        ((arm, _, shots),) = requests
        wins = int(self.rewards[arm][self.used[arm] : self.used[arm] + shots].sum())
        self.used[arm] += shots
        self.remaining -= shots
        return [{0: shots - wins, 1: wins}]


class InOrder:
    permutation = staticmethod(np.arange)


@pytest.mark.parametrize("index", [regret.ucb1_index, regret.kl_ucb_index])
def test_blocks_of_rounds_decide_as_single_rounds_do(index, monkeypatch):
    # With lots this large blocks are long. The tape is rewritten to the order that a lot is played.
    monkeypatch.setattr(regret, "_PLAYS_FOR_A_SHOT_AHEAD", 4)
    tape = Tape(np.random.default_rng(3).random((3, 2000)) < [[0.5], [0.55], [0.4]], 2000)
    rounds, played, buy = regret.Plays(tape, InOrder), [[], [], []], regret.Plays._buy

    def noted(self, arm):
        played[arm] += reversed(lot := buy(self, arm))
        return lot

    monkeypatch.setattr(regret.Plays, "_buy", noted)
    rounds.follow(index)

    wins, plays = np.array([each[0] for each in played], dtype=float), np.ones(3)
    while plays.sum() < sum(rounds.plays):
        arm = index(wins, plays, plays.sum()).argmax()
        wins[arm] += played[arm][int(plays[arm])]
        plays[arm] += 1
    assert (plays.tolist(), wins.tolist()) == (rounds.plays, rounds.wins)


def test_queries_run_at_most_half_a_per_cent_ahead_of_plays():
    tape = Tape(np.random.default_rng(4).random((2, 20000)) < [[0.5], [0.52]], 20000)
    rounds = regret.Plays(tape, np.random.default_rng(4))
    rounds.follow(regret.ucb1_index)
    assert sum(tape.used) == 20000
    assert all(
        own <= used <= 1.005 * own for used, own in zip(tape.used, rounds.plays, strict=True)
    )


def test_thompson_sampling_has_the_regret_of_the_textbook_loop():
    means, horizon, runs = np.array([0.4, 0.6]), 400, 4000
    rng, rows = np.random.default_rng(5), np.arange(runs)
    wins, losses = np.zeros((2, runs, 2))
    for _ in range(horizon):
        arm = rng.beta(1 + wins, 1 + losses).argmax(axis=1)
        won = rng.random(runs) < means[arm]
        wins[rows, arm] += won
        losses[rows, arm] += ~won
    ours = np.round(regrets(means, horizon, "thompson", 120) / 0.2)
    assert ks_2samp(ours, (wins + losses)[:, 0]).pvalue > FALSE_ALARM


def test_quantum_regret_grows_as_the_logarithm_of_the_horizon():
    small, large = (regrets([0.5, 0.52], horizon, "q-ucb", 30).mean() for horizon in (1e4, 1e8))
    # Twice the logarithm. A fourth root of the horizon would be ten times the regret.
    assert small < large < 3 * small


@pytest.mark.parametrize("gap", [0.002, 0.02, 0.4])
def test_quantum_regret_keeps_its_bound_whatever_the_gap(gap):
    # 8c for the worse arm, with c = 8.39 at this horizon, and 3 queries a stage for rounding.
    # It fails only if one of at most 30 estimates misses, each with probability 1e-6.
    assert regrets([0.5, 0.5 + gap], 10**6, "q-ucb", 1)[0] <= 8 * 8.39 + 3 * 15 * gap


def test_auto_is_quantum_only_where_deep_circuits_can_be_trusted():
    def chosen(**options):
        return play([0.2, 0.8], 100, device="exact", **options).method

    assert chosen() == "q-ucb"
    assert chosen(noise="decay") == chosen(max_depth=9) == "thompson"
    with pytest.raises(InputError, match="without noise"):
        chosen(method="q-ucb", noise="any")


def test_your_own_learner_is_scored_in_the_order_that_it_played():
    def second_then_first(arms, horizon, rng):
        arms.measure([Request(1, Amplified(5), 2), Request(0, Amplified(1), horizon - 10)])

    seen = []
    result = play(
        [0.75, 0.25], 100, second_then_first, "exact", checkpoints=5, progress=seen.append
    )
    assert result.checkpoints.tolist() == [1, 3, 10, 32, 100]
    assert result.regret == pytest.approx([0.5, 1.5, 5, 5, 5])
    assert (result.method, seen) == ("second_then_first", [100])
    assert "Regret 5.0 after 100 rounds" in str(result)
    assert json.loads(json.dumps(result.to_dict()))["total"] == pytest.approx(5)
    assert result.plot().lines[0].get_ydata() == pytest.approx(result.regret)


def test_a_learner_cannot_lower_its_regret_by_stopping():
    with pytest.raises(QlearnError, match="stopped after 0 of 10"):
        play([0.2, 0.8], 10, lambda arms, horizon, rng: None, "exact")


@pytest.mark.parametrize("method", ["q-ucb", "thompson"])
def test_a_journal_replays_the_run(method, tmp_path):
    first, second = (
        play([0.4, 0.6], 60, method, "exact", journal=tmp_path / "run.jsonl") for _ in range(2)
    )
    assert (second.total, second.replayed_queries) == (first.total, 60)


@pytest.mark.parametrize(
    ("arms", "horizon", "method", "message"),
    [
        ([0.5], 10, "auto", "at least two"),
        ([0.2, 0.8], 0, "auto", "horizon"),
        ([0.2, 0.8], 1e12, "auto", "horizon"),
        ([0.2, 0.8], 10, "tompson", "Did you mean 'thompson'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arms, horizon, method, message):
    with pytest.raises(InputError, match=message):
        play(arms, horizon, method, "exact")


@needs("pennylane_qiskit")
def test_regret_is_not_claimed_where_the_devices_means_are_unknown():
    result = play([0.2, 0.8], 2, device=qml.device("qiskit.basicsim", wires=1), seed=1)
    assert (result.total, result.regret, result.means) == (None, None, None)
    assert "unknown, and so is the regret" in str(result)
    with pytest.raises(InputError, match="no regret to plot"):
        result.plot()
