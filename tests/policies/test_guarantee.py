"""Each step of the proof in docs/theory/qaa.md, held against the code, and its outcome."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qlearn
from qlearn import environments
from qlearn.policies.amplified import law_from_counts
from qlearn.policies.qaa import QAALearner
from qlearn.policies.tsallis_inf import tsallis_law
from qlearn.policies.vectors import Batch


def strongest(p, disparity):
    return qlearn.phase.monotone_range(p)[0]


@given(st.integers(0, 2**32), st.integers(2, 9), st.integers(0, 7), st.booleans())
def test_one_round_meets_the_premises(seed, arms, decades, is_noisy):
    rng, now = np.random.default_rng(seed), 6 * arms * 10**decades
    learner = QAALearner(arms, 1, rng, rule=strongest)
    learner.rounds, learner.count, learner.clock = now - 1, now, now
    learner.losses = (10 ** rng.uniform(-2, decades + 1, arms)).tolist()
    learner.mean, learner.variance, learner.largest = rng.random(), 0.0, 1.0
    learner.scale = learner.size = 10 ** rng.uniform(-3, 0)
    learner.instability = instability = rng.choice([0, 30 * np.sqrt(now)])
    # Any leader, and any counts from a device.
    learner.averages = rng.random(arms).tolist()
    q = np.array(learner.law())
    p, tau = np.array(learner.plan[0]), learner.temperature
    if is_noisy:
        q = law_from_counts(p, q, rng.multinomial(3, rng.dirichlet(np.ones(arms))))
    learner.prepared = q.tolist()
    losses, gamma = rng.choice([0, 1, rng.random()], arms), 0.004 / np.sqrt(arms * now)
    baselines = np.minimum(learner.mean, 1.5 * tau * q / np.sqrt(p))

    outcomes = []
    for arm in range(arms):
        branch, notes = copy.deepcopy(learner), learner.drawn(q.tolist(), arm)
        branch.losses, branch.rounds = [0.0] * arms, now
        branch.learn((now - 1, arm, q.tolist(), notes), losses[arm])
        outcomes.append((branch.losses, branch.debt, branch.instability - instability))
        assert branch.scale <= min(learner.scale + 5 / now, 1)
    estimates, debts, bounds = map(np.array, zip(*outcomes, strict=True))
    steps, slack = np.sqrt(p) * estimates / tau, 1 + 1e-6

    assert q.sum() == pytest.approx(1)
    assert (q * slack >= p / 4).all()
    assert tau * slack >= instability / (16 * np.sqrt(arms))
    assert q @ debts == pytest.approx((q - p) @ losses)
    assert debts.max() <= 3 * slack
    assert q @ estimates == pytest.approx(losses - gamma * (losses + baselines) / (q + gamma))
    assert (np.abs(estimates) <= slack / q).all()
    assert (steps >= -1.5 * slack).all()
    assert ((p * estimates * steps / (2 + steps)).sum(axis=1) <= bounds * slack + 1e-10).all()
    assert q @ bounds <= (1 + 8 * np.sqrt(arms)) / tau
    assert q @ bounds**2 <= 43
    assert (q @ np.exp(gamma * (estimates - losses)) <= slack).all()


@given(st.integers(0, 2**32), st.sampled_from([2, 5, 1000]))
def test_the_base_law_is_the_regularised_leader(seed, arms):
    rng = np.random.default_rng(seed)
    losses, rate = 10 ** rng.uniform(-2, 4, (3, arms)), 10 ** rng.uniform(-3, 0.6)
    xp = Batch(3)
    law = xp.table(tsallis_law(xp, xp.vector(losses), 1 / rate, guess=rng.uniform(1, 40))[0])
    slopes = losses - 2 / (rate * np.sqrt(law))
    assert law.sum(axis=1) == pytest.approx(1)
    assert slopes == pytest.approx(slopes[:, :1] * np.ones(arms), abs=1e-6 * losses.max() + 1e-5)


@pytest.mark.parametrize("delay", [0, 25])
def test_the_debt_stays_within_its_allowance_on_every_path(delay):
    debts = []

    class WatchedLearner(QAALearner):
        def law(self):
            debts.append(self.debt - 0.3 * (2 + 0.2 * np.sqrt(5 * (self.rounds + 1))))
            return super().law()

    class Watched(qlearn.QAA):
        learner = WatchedLearner

    class QuietPunisher(environments.LeaderPunishing):
        # Losses too quiet for the variance to stop amplification, which leaves it to the debt.
        def start(self, *run):
            step = super().start(*run)
            return lambda *now: 0.3 * step(*now)

    qlearn.simulate(Watched, QuietPunisher(), 1, trials=20, delay=delay, rule=strongest)
    assert 0 < np.max(debts) <= 0.3 * 3 * (delay + 1)


def test_a_scale_that_is_too_small_cannot_keep_the_base_law_greedy():
    # The learned scale follows the mean loss, which a long calm has made tiny.
    policy = qlearn.QAA(2, seed=1)
    learner = policy._learner
    learner.rounds = learner.count = learner.clock = 10**6
    lost, totals = 0, np.zeros(2)
    for _ in range(3000):
        losses = np.arange(2) == policy.probabilities.argmax()
        policy.tell(decision := policy.ask(), losses[decision.arm])
        lost, totals = lost + losses[decision.arm], totals + losses
    assert learner.temperature > 2 * learner.scale * np.sqrt(learner.clock) / 4
    assert lost - totals.min() < 0.15 * 3000


def regret(policy, environment, rounds=3000, **settings):
    return qlearn.simulate(policy, environment, 1, trials=60, rounds=rounds, **settings).mean[-1]


def test_the_adversary_that_defeats_algorithm_1_does_not_defeat_qaa():
    assert regret("exp3-qaa", "leader-punishing") > 0.3 * 3000
    short, long = (regret("qaa", "leader-punishing", rounds) for rounds in (750, 3000))
    assert long < regret("exp3-ix", "leader-punishing")
    assert long < 3 * short


def test_amplification_pays_on_the_fog_model():
    # Each margin is above four standard errors of the difference.
    plain, sole, paper = (regret(name, "fog") for name in ("exp3-ix", "sole-ratio-qaa", "exp3-qaa"))
    assert paper < 0.65 * plain
    assert paper < 0.75 * sole
    guarded = regret("qaa", "fog")
    assert guarded < plain / 4
    assert guarded < regret("qaa", "fog", rule=lambda p, disparity: 0.0) - 5
