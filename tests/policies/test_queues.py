"""Providers that queue or recover, and several workers."""

import heapq
import json
import pickle

import numpy as np
import pytest

import qlearn
from qlearn import InputError
from qlearn.environments import Queues
from qlearn.experiments import run_study
from qlearn.policies import Learner, PeakEWMA, PeakEWMAAll


class First(Learner):
    def start(self): ...

    def law(self):
        return self.zeros() + np.eye(self.arms)[0]

    def update(self, arm, loss, probability): ...


def mean_ms(policy, world, rounds, trials=1, **settings):
    run = qlearn.simulate(policy, world, 1, trials=trials, rounds=rounds, **settings)
    return world.timeout_ms * run.loss[:, -1].mean() / rounds


def test_one_queue_has_the_latency_of_pollaczek_and_khinchine():
    # All tasks go to one slot, which is then half used. The standard error is about 0.3 ms.
    expected = 10 * (1 + np.exp(0.5**2) / 2)
    world = Queues([10, 10], slots=1, load=0.25, sigma=0.5)
    assert mean_ms(First, world, 2000, trials=4) == pytest.approx(expected, abs=1.5)


def test_an_outage_times_out_and_leaves_no_backlog():
    world = Queues([10, 10], slots=50, load=0.1, sigma=0, outages=[(0, 0.25, 0.5)])
    run = qlearn.simulate(First, world, 1, trials=1, rounds=100, checkpoints=4)
    assert np.diff(run.loss[0], prepend=0) / 25 == pytest.approx([0.01, 1, 0.01, 0.01])
    assert run.percentile_99.tolist() == [1]


def test_qaa_beats_peak_ewma_on_unequal_queues():
    world = Queues([10, 25, 60], slots=[3, 6, 20], load=0.7)
    assert mean_ms("qaa", world, 3000) < 0.9 * mean_ms("peak-ewma-all", world, 3000)


def test_decisions_that_are_never_told_do_not_pass_for_load():
    world = Queues([10, 25, 60], slots=20, load=0.15)
    # The best provider can serve all of it.
    assert mean_ms("qaa", world, 4000, untold=0.5) < 14


@pytest.mark.parametrize("delay", [0, 10])
def test_load_does_not_steer_where_losses_are_only_late(delay):
    policy, rng, waiting, steered = qlearn.QAA(3, seed=1), np.random.default_rng(1), [], []
    for _ in range(600):
        steered.append(policy._learner.load.is_steering)
        waiting.append(policy.ask())
        if len(waiting) > delay:
            policy.tell(told := waiting.pop(0), (told.arm + 1) * rng.uniform(0.1, 0.3))
    # The proof needs a policy that never steers when each loss is told at once.
    assert not any(steered[5 * delay :])


def test_a_batch_of_tasks_is_spread_over_the_slots_and_a_copy_goes_on_alike():
    def batch(policy):
        decisions = [policy.ask() for _ in range(8)]
        arms = [each.arm for each in decisions]
        for at, each in enumerate(decisions):
            queue = max((arms[:at].count(each.arm) + 1) / 4, 1)
            policy.tell(each, {"a": 10, "b": 12, "c": 90, "d": 5}[each.arm] * queue)
        return "".join(sorted(arms))

    policy = qlearn.QAA(list("cab"), loss_range=None, seed=1)
    assert [batch(policy) for _ in range(100)][50:].count("aaaabbbb") > 35
    policy.ask()
    policy.remove("c")
    policy.add("d")
    policy.drop(policy.ask(["a"]))
    copied = qlearn.QAA.from_json(policy.to_json())
    futures = [[batch(each) for _ in range(30)] for each in (policy, copied)]
    assert futures[0] == futures[1]
    assert futures[0][-1].count("d") >= 4


def test_the_best_arm_is_taken_back_after_an_outage():
    losses = np.random.default_rng(2).lognormal(0, 0.3, (20, 1100, 3)) * [30, 20, 60]
    losses[:, 200:500, 1] = 1000
    before, after = (
        qlearn.simulate("qaa", losses, 2, rounds=rounds, loss_range=None) for rounds in (1000, 1100)
    )
    assert np.sum((after.plays - before.plays)[:, 1] > 50) >= 19


def served(policy, latency, tasks):
    """The arms of tasks that come one in each unit of time, and are told when they end."""
    arms, in_flight = [], []
    for now, size in enumerate(np.random.default_rng(1).lognormal(0, 0.4, tasks).tolist()):
        while in_flight and in_flight[0][0] <= now:
            policy.tell(*heapq.heappop(in_flight)[2:])
        arms.append((decision := policy.ask()).arm)
        taken = size * latency(now, decision.arm)
        heapq.heappush(in_flight, (now + taken, now, decision, taken))
    return np.array(arms)


@pytest.mark.parametrize("outage", [50, 300])
def test_time_outs_that_arrive_after_an_outage_do_not_count(outage):
    def latency(now, arm):
        return 280 if arm == 1 and 500 <= now < 500 + outage else (9, 5, 14)[arm]

    arms = served(qlearn.QAA(3, loss_range=None, seed=1), latency, 800 + 2 * outage)
    assert np.mean(arms[-100:] == 1) > 0.5


def test_a_favourite_that_slows_under_load_is_left():
    def latency(now, arm):
        return (8, 16 if now >= 1000 else 4)[arm]

    arms = served(qlearn.QAA(2, loss_range=None, seed=1), latency, 1200)
    assert arms[900:1000].mean() > 0.7
    assert arms[1100:].mean() < 0.3


def test_retries_of_many_slow_arms_stay_rare_under_load():
    arms = served(qlearn.QAA(12, loss_range=None, seed=1), lambda _, arm: 60 if arm else 4, 1800)
    # Each would get 15 at the pause of 96 tasks that holds without load.
    assert np.count_nonzero(arms[300:]) < 11 * 4


def test_a_rush_wakes_a_policy_that_saw_no_sign_of_load():
    policy, waiting = qlearn.QAA(3, loss_range=None, seed=1), []
    for jitter in np.random.default_rng(1).uniform(1, 2, 600):
        waiting.append(policy.ask())
        if len(waiting) > 1:
            policy.tell(told := waiting.pop(0), (told.arm + 1) * jitter)
    assert policy._learner.load.is_asleep
    served(policy, lambda _, arm: 20 * (arm + 1), 150)
    assert policy._learner.load.is_steering


def test_an_arm_with_a_slow_warm_up_is_found():
    policy, arms = qlearn.QAA(["old", "spare"], loss_range=None, seed=3), []
    for now in range(2300):
        if now == 300:
            policy.add("new")
        arms.append((decision := policy.ask()).arm)
        new = 400 if arms.count("new") <= 20 else 10
        policy.tell(decision, {"old": 30, "spare": 50, "new": new}[decision.arm])
    assert arms[-100:].count("new") > 50


def test_peak_ewma_follows_its_formula():
    time = [0.0]
    every, two = (
        kind(3, loss_range=None, timer=lambda: time[0], decay=10)
        for kind in (PeakEWMAAll, PeakEWMA)
    )
    for policy in every, two:
        for now, arm, loss in (0, 0, 100), (10, 0, 20), (10, 1, 30), (10, 2, 70):
            time[0] = now
            policy.tell(policy.ask([arm]), loss)
    # Arm 0 has 100/e + 20 (1 − 1/e) = 49.
    assert two.probabilities == pytest.approx([1 / 3, 2 / 3, 0])
    assert [every.ask().arm for _ in range(4)] == [1, 0, 1, 2]


@pytest.mark.parametrize("copy", ["load", "pickle"])
def test_workers_of_one_checkpoint_draw_independently(copy, tmp_path):
    def draws(policy):
        return [policy.ask().arm for _ in range(8)]

    (policy := qlearn.Exp3(1000)).save(path := tmp_path / "state.json")
    first, second = (
        qlearn.Exp3.load(path) if copy == "load" else pickle.loads(pickle.dumps(policy))
        for _ in range(2)
    )
    assert draws(first) != draws(second)
    one, again, other = (draws(qlearn.Exp3.load(path, seed=seed)) for seed in (1, 1, 2))
    assert one == again != other


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Queues(slots=[1, 2]), "one for each of 4"),
        (lambda: Queues(outages=(0, 0.1, 0.2)), "triples"),
        (lambda: Queues(outages=[(0, 100, 200)]), "share of the run"),
        (lambda: Queues(outages=[(4, 0, 1)]), "provider"),
        (lambda: qlearn.simulate("qaa", "queues", delay=3), "when its task ends"),
        (lambda: qlearn.simulate("qaa", "queues", device="default.qubit"), "without circuits"),
        (lambda: PeakEWMA(3, memory=10), "decay"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_study_takes_queues_and_peak_ewma(tmp_path):
    study = {
        "kind": "offloading",
        "trials": 2,
        "environments": [{"environment": "queues", "workers": 2, "outages": [[0, 0.0, 1.0]]}],
        "methods": ["qaa", "peak-ewma"],
        "settings": {"rounds": 30},
    }
    rows = [*run_study(study, tmp_path / "results.jsonl", workers=0).rows()]
    assert [row["percentile_99"] > row["loss"] / 30 for row in rows] == [True] * 4


def test_the_command_ranks_queues_by_latency(cli, tmp_path):
    line = "offload --queues load=0.5 --queues outages=0,0.4,0.6 --rounds 60 --trials 1 --seed 1"
    found = json.loads(cli(*line.split(), "--json").out)["policies"]
    assert {"QAA", "PeakEWMA", "PeakEWMAAll"} <= found.keys()
    assert (losses := [each["loss"] for each in found.values()]) == sorted(losses)
    shown = cli(*line.split(), "--policy", "qaa", "--plot", str(tmp_path / "plot.png")).out
    assert "99th percentile, ms" in shown
