"""What a live service meets: change, arms that come and go, and losses that never come."""

import gc
import json

import numpy as np
import pytest
from scipy.stats import chisquare
from support import FALSE_ALARM

import qlearn
from qlearn import InputError
from qlearn.base.amplification import Plan, phase_of, sigma
from qlearn.policies import POLICIES, Learner, Policy, decisions
from qlearn.policies.amplified import in_one_step


class Hedged(Learner):
    def start(self):
        self.losses = self.zeros()

    def law(self):
        weights = np.exp(0.05 * (self.losses.min(axis=1, keepdims=True) - self.losses))
        return weights / weights.sum(axis=1, keepdims=True)

    def update(self, arm, loss, probability):
        self.losses[range(self.trials), arm] += loss / probability


class HedgedPolicy(Policy):
    learner = Hedged


built_in = pytest.mark.parametrize("kind", POLICIES.values(), ids=POLICIES)
every_policy = pytest.mark.parametrize("kind", [*POLICIES.values(), HedgedPolicy])
LOSSES = {"a": 0.6, "b": 0.1, "c": 0.9}


def serve(policy, rounds, losses=LOSSES, available=None, jitter=0.0, seed=0):
    """The arms played. An arm that is not in `losses` never answers."""
    arms = []
    for factor in np.random.default_rng(seed).lognormal(0, jitter, rounds).tolist():
        arms.append((decision := policy.ask(available)).arm)
        if decision.arm in losses:
            policy.tell(decision, losses[decision.arm] * factor)
    return arms


def latencies(seed, trials, rounds):
    rng = np.random.default_rng(seed)
    means = rng.permuted(np.tile([30.0, 42, 55, 75, 90], (trials, 1)), axis=1)
    return means[:, None] * rng.lognormal(0, 0.2, (trials, rounds, 5)).clip(max=2)


@pytest.mark.parametrize("uptime", [500, 20_000])
def test_qaa_leaves_an_arm_that_slows_at_any_uptime(uptime):
    policy = qlearn.QAA(["x", "y", "z"], loss_range=None, seed=1)
    assert serve(policy, uptime, {"x": 70, "y": 30, "z": 45}, jitter=0.2)[-100:].count("y") > 90
    after = serve(policy, 150, {"x": 70, "y": 80, "z": 45}, jitter=0.2)
    # At the quarter that stays, 45 of 100 is 4.6 standard errors away.
    assert after[50:].count("y") < 45


def test_qaa_leaves_an_arm_that_starts_to_fail():
    rng = np.random.default_rng(2)
    rates = np.repeat([[0.1, 0.02, 0.15], [0.1, 0.8, 0.15]], [3000, 200], axis=0)
    run = qlearn.simulate("qaa", rng.random((30, 3200, 3)) < rates, 2, checkpoints=32)
    assert (run.loss[:, -1] - run.loss[:, -2]).mean() / 100 < 0.4


@pytest.mark.parametrize("p", [1e-9, 0.01, 0.1, 0.6])
@pytest.mark.parametrize("ratio", [0.05, 0.25, 0.99, 1.0])
def test_one_step_lifts_any_leader(p, ratio):
    plan = Plan(np.array([[0.3 * (1 - p), p, 0.7 * (1 - p)]]), np.array([1]), np.array([ratio]))
    step = in_one_step(plan)
    assert step.law() == pytest.approx(plan.law())
    lifted = step.base[0, 1]
    assert sigma(phase_of(step.sigma, lifted), lifted) == pytest.approx(step.sigma)
    assert (lifted == pytest.approx(p)) == (ratio >= max(1 - 4 * p, 0) ** 2)


def test_a_device_draws_from_the_law_that_follows_a_change():
    policy = qlearn.QAA(["a", "b", "c"], seed=3)
    serve(policy, 3000)
    serve(policy, 20, LOSSES | {"b": 1.0})
    on_device = qlearn.QAA.from_json(policy.to_json(), device="lightning.qubit")
    on_device._silence.longest_wait = 1000
    law = on_device.probabilities
    assert law[0] > 0.74
    count = serve(on_device, 80, {}).count("a")
    assert chisquare([count, 80 - count], [80 * law[0], 80 * (1 - law[0])]).pvalue > FALSE_ALARM
    assert [on_device.ask(arms).arm in arms for arms in (["c"], ["a", "c"])] == [True, True]


@built_in
def test_memory_finds_an_arm_that_has_turned_good(kind):
    losses = np.repeat([[0.3, 0.9], [0.6, 0.0]], [2400, 600], axis=0)
    run = qlearn.simulate(kind, losses, 4, trials=10, checkpoints=10, memory=100, against="moment")
    assert run.mean[-1] - run.mean[-2] < 0.25 * 0.6 * 300


def test_regret_against_each_moment():
    losses = np.random.default_rng(5).random((3, 20, 4))
    run = qlearn.simulate("qaa", losses, 5, checkpoints=20, against="moment")
    assert run.loss - run.regret == pytest.approx(losses.min(axis=2).cumsum(axis=1))
    assert "of each moment" in str(run)
    assert "of each moment" in run.plot().get_ylabel()


def test_a_loose_or_unknown_range_costs_qaa_nothing():
    costs = latencies(6, 20, 1000)
    tight, loose, unknown = (
        qlearn.simulate("qaa", costs, 6, loss_range=each).loss[:, -1].mean() / 1000
        for each in ((0, 180), (0, 30_000), None)
    )
    assert max(loose, unknown) < 1.01 * tight
    # So early in a run, each slower arm is still retried about once in 75 rounds.
    assert tight < 1.09 * 30 * np.exp(0.02)


@every_policy
@pytest.mark.parametrize("shift", [0, -700])
def test_every_policy_learns_with_no_range(kind, shift):
    losses = {arm: 1000 * loss + shift for arm, loss in LOSSES.items()}
    policy = kind(list(LOSSES), loss_range=None, seed=7)
    assert serve(policy, 1200, losses)[-300:].count("b") > 200
    with pytest.raises(InputError, match="loss must be"):
        policy.tell(policy.ask(), float("inf"))


@built_in
@pytest.mark.parametrize("memory", [None, 2])
def test_extreme_losses_leave_a_law(kind, memory):
    policy = kind(3, loss_range=None, memory=memory, seed=8)
    for loss in [0.0] * 30 + [1e-300, 1e100, 0.0, -1e100, 1.0] * 5 + [-1e100] * 1200:
        policy.tell(policy.ask(), loss)
    assert policy.probabilities.min() >= 0
    assert policy.probabilities.sum() == pytest.approx(1)


def test_one_slow_start_does_not_set_the_scale():
    costs = latencies(9, 20, 3000)
    costs[:, 0] = 3000
    run = qlearn.simulate("qaa", costs, 9, loss_range=None, checkpoints=3)
    assert (run.loss[:, -1] - run.loss[:, -2]).mean() / 1000 < 1.05 * 30 * np.exp(0.02)


@pytest.mark.parametrize("name", ["qaa", "tsallis-inf", "exp3-ix", "exp3-p"])
def test_losses_that_go_missing_teach_as_much_each(name):
    costs = latencies(10, 40, 3000) / 180
    some, every = (
        qlearn.simulate(name, costs, 10, rounds=rounds, untold=untold, horizon=None).mean[-1]
        / rounds
        for rounds, untold in ((3000, 0.9), (300, 0))
    )
    assert some < 1.3 * every


def test_losses_that_go_missing_at_random_silence_no_arm_for_long():
    policy, rng = qlearn.QAA(list(LOSSES), seed=11), np.random.default_rng(11)
    arms = []
    for is_told in rng.random(4000) < 0.1:
        arms.append((decision := policy.ask()).arm)
        if is_told:
            policy.tell(decision, LOSSES[decision.arm])
    assert arms[2000:].count("b") > 1900


def test_a_loaded_policy_keeps_more_pending_decisions_than_it_would_gather(monkeypatch):
    serve(policy := qlearn.Exp3(3, seed=22), 80, {})
    monkeypatch.setattr(decisions, "MOST_PENDING", 50)
    policy = qlearn.Exp3.from_json(policy.to_json())
    assert len(policy.pending) == 80
    serve(policy, 10, {})
    assert len(policy.pending) == 80


@every_policy
@pytest.mark.parametrize("uptime", [0, 1000])
def test_an_arm_whose_losses_never_come_loses_its_traffic_until_they_do(kind, uptime):
    policy = kind(list(LOSSES), seed=12)
    serve(policy, uptime)
    assert serve(policy, 1000, {"a": 0.6, "c": 0.9}).count("b") < 30
    assert serve(policy, 1000)[-300:].count("b") > 200


@every_policy
def test_a_long_delay_silences_no_arm(kind):
    policy = kind(list(LOSSES), seed=13)
    waiting = [policy.ask() for _ in range(200)]
    for _ in range(600):
        policy.tell(waiting[0], LOSSES[waiting[0].arm])
        waiting = [*waiting[1:], policy.ask()]
    assert not policy._silence.silent


def test_untold_decisions_are_bounded_and_can_still_be_told_by_their_holder(monkeypatch):
    monkeypatch.setattr(decisions, "MOST_PENDING", 50)
    policy = qlearn.Exp3(3, seed=14)
    held = policy.ask()
    serve(policy, 400, {})
    gc.collect()
    assert [each.number for each in policy.pending] == list(range(351, 401))
    assert len(policy._pending._overdue) == 1
    policy.tell(held, 1.0)
    assert policy._learner.losses[held.arm] == pytest.approx(3)
    with pytest.raises(InputError, match="already told"):
        policy.tell(held, 1.0)


@every_policy
@pytest.mark.parametrize("floor", [0, 0.1])
def test_draws_among_available_arms_follow_the_law_that_they_carry(kind, floor):
    policy, rng = kind(list("abcd"), floor=floor, seed=15), np.random.default_rng(15)
    counts, expected = dict.fromkeys("abcd", 0), dict.fromkeys("abcd", 0.0)
    for _ in range(500):
        available = rng.choice(list("abcd"), rng.integers(1, 5), replace=False).tolist()
        law = (decision := policy.ask(available)).law
        assert sum(law[arm] for arm in available) == pytest.approx(1) == sum(law.values())
        assert min(law[arm] for arm in available) >= floor - 1e-12
        assert decision.probability == law[decision.arm] > 0
        counts[decision.arm] += 1
        expected = {arm: expected[arm] + law[arm] for arm in law}
        # "d" never answers, so it is mostly paused, and then has only its floor.
        if decision.arm != "d":
            policy.tell(decision, LOSSES[decision.arm])
    assert chisquare(list(counts.values()), list(expected.values())).pvalue > FALSE_ALARM


@built_in
@pytest.mark.parametrize(("away", "favourite"), [("b", "a"), ("c", "b")])
def test_an_arm_gains_and_loses_nothing_by_being_away(kind, away, favourite):
    policy = kind(list(LOSSES), seed=16)
    serve(policy, 500)
    others = [arm for arm in LOSSES if arm != away]
    assert serve(policy, 1000, available=others)[-200:].count(favourite) > 120
    assert serve(policy, 200).count("b") > 120


@every_policy
@pytest.mark.parametrize("spare", [0, 30])
def test_arms_are_added_and_removed_with_decisions_pending(kind, spare):
    losses = LOSSES | dict.fromkeys(range(spare), 0.9)
    policy = kind(list(losses), seed=17)
    serve(policy, 200, losses)
    waiting = [policy.ask([arm]) for arm in "abc"] + [policy.ask()]
    for arm in "b", *range(spare):
        policy.remove(arm)
    policy.add("new")
    copied = kind.from_json(policy.to_json())
    futures = []
    for each in policy, copied:
        assert [decision.law for decision in each.pending] == [each.law for each in waiting]
        for decision in waiting:
            each.tell(decision, losses[decision.arm])
        futures.append(serve(each, 800, LOSSES | {"new": 0.05}))
    assert policy.arms == ("a", "c", "new")
    assert futures[0] == futures[1]
    assert futures[0][-200:].count("new") > 120


@every_policy
@pytest.mark.parametrize("is_restored", [False, True])
def test_an_arm_that_takes_a_removed_ones_name_learns_nothing_from_it(kind, is_restored):
    laws = []
    for name in "c", "other":
        policy = kind(list(LOSSES), seed=23)
        serve(policy, 60)
        old = [policy.ask(["c"]) for _ in range(3)] + [policy.ask() for _ in range(20)]
        policy.remove("c")
        policy.add(name)
        if is_restored:
            policy = kind.from_json(policy.to_json())
        before = policy.probabilities
        for decision in old:
            if decision.arm == "c":
                policy.tell(decision, 1.0)
        assert list(policy.probabilities) == list(before)
        # The other arms' decisions were drawn beside the old arm, and its own new ones count.
        for decision in [*policy.pending, policy.ask([name])]:
            policy.tell(decision, 0.8)
        laws.append(list(policy.probabilities))
    assert laws[0] == laws[1]


def test_an_answer_for_a_removed_arm_does_not_wake_its_namesake():
    policy = qlearn.Exp3(["a", "b"], seed=24)
    old = policy.ask(["b"])
    policy.remove("b")
    policy.add("b")
    serve(policy, 60, {"a": 0.5})
    policy.tell(old, 0.5)
    assert policy.probabilities.tolist() == [1, 0]


def test_a_policy_goes_down_to_one_arm_and_back():
    policy = qlearn.QAA(2, seed=18)
    policy.remove(0)
    policy = qlearn.QAA.from_json(policy.to_json())
    assert serve(policy, 3, {1: 0.5}) == [1, 1, 1]
    with pytest.raises(InputError, match="last arm"):
        policy.remove(1)
    policy.add("new")
    assert "new" in serve(policy, 20, {1: 0.5, "new": 0.1})


@pytest.mark.parametrize("device", ["exact", "noisy.mixed"])
def test_a_saved_policy_keeps_its_silent_arms_and_its_law(device):
    policy = qlearn.QAA(list(LOSSES), floor=0.02, memory=50, loss_range=None, seed=19)
    serve(policy, 100)
    serve(policy, 14, {"a": 0.6, "c": 0.9})
    policy = qlearn.QAA.from_json(policy.to_json(), device=device)
    law = policy.probabilities
    restored = qlearn.QAA.from_json(policy.to_json())
    assert list(restored.ask().probabilities) == list(law)
    assert law[1] == 0.02
    json.loads(policy.to_json(), parse_constant=pytest.fail)


def test_logged_laws_evaluate_another_policy():
    policy, estimates = qlearn.UCB(list(LOSSES), floor=0.1, seed=20), []
    for _ in range(3000):
        policy.tell(decision := policy.ask(), loss := LOSSES[decision.arm])
        estimates.append(loss * (decision.arm == "c") / decision.law["c"])
    # Each estimate's deviation is at most 0.9 × 3.
    assert np.mean(estimates) == pytest.approx(0.9, abs=4.5 * 2.7 / np.sqrt(3000))


def test_a_floor_holds_in_a_simulation_and_does_not_stop_amplification():
    run = qlearn.simulate("qaa", np.tile([0.2, 0.4], (2000, 1)), 21, trials=20, floor=0.05)
    assert 0.045 < run.plays[:, 1].mean() / 2000 < 0.06


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda policy: policy.ask([]), "No arm"),
        (lambda policy: policy.ask("ab"), "list of arms"),
        (lambda policy: policy.ask([7]), "7 is not an arm"),
        (lambda policy: policy.ask([True, False, True]), "True is not an arm"),
        (lambda policy: policy.remove("x"), "not an arm"),
        (lambda policy: policy.add(1), "name of its own"),
        (lambda policy: policy.add(3), "floor"),
        (lambda policy: qlearn.QAA(3, floor=0.4), "floor"),
        (lambda policy: qlearn.QAA(3, memory=0.9), "memory"),
        (lambda policy: qlearn.simulate("qaa", "fog", against="best"), "against"),
        (lambda policy: qlearn.simulate("qaa", "fog", loss_range=(0, 0.1)), "loss_range="),
    ],
)
def test_bad_input_is_named_and_changes_nothing(call, cause):
    before = (policy := qlearn.QAA(3, floor=0.3)).to_json()
    with pytest.raises(InputError, match=cause):
        call(policy)
    assert policy.to_json() == before
