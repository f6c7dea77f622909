"""Rounds per CPU second beside River's Exp3, and the memory of a long simulation.

Needs River: pip install river
"""

import time
import tracemalloc
from collections import deque
from functools import partial

import numpy as np
from river import bandit

import qlearn
from qlearn.policies import POLICIES

ARMS, ROUNDS, TRIALS = 5, 3000, 1000
LOSSES = np.random.default_rng(0).random((ROUNDS, ARMS)).tolist()


def river():
    policy, arms = bandit.Exp3(gamma=0.1, seed=0), list(range(ARMS))
    for losses in LOSSES:
        arm = policy.pull(arms)
        policy.update(arm, 1 - losses[arm])
    return ROUNDS


def live(kind):
    policy = kind(ARMS, horizon=ROUNDS, seed=0)
    for losses in LOSSES:
        decision = policy.ask()
        policy.tell(decision, losses[decision.arm])
    return ROUNDS


def overlapping():
    policy = qlearn.QAA(ARMS, horizon=ROUNDS, seed=0)
    in_flight = deque(policy.ask() for _ in range(7))
    for losses in LOSSES:
        in_flight.append(policy.ask())
        decision = in_flight.popleft()
        policy.tell(decision, losses[decision.arm])
    return ROUNDS


def batch(kind):
    qlearn.simulate(kind, "fog", seed=0, trials=TRIALS, rounds=ROUNDS)
    return TRIALS * ROUNDS


def rate(run):
    start = time.process_time()
    return run() / (time.process_time() - start)


if __name__ == "__main__":
    runs = {
        "River Exp3, live": river,
        "Exp3QAA, 1,000 trials on fog": lambda: batch(qlearn.Exp3QAA),
        "QAA, 1,000 trials on fog": lambda: batch(qlearn.QAA),
        "QAA, live, 8 tasks in flight": overlapping,
    }
    runs |= {f"{kind.__name__}, live": partial(live, kind) for kind in POLICIES.values()}
    # In turn, so that a busy moment slows all alike.
    rates = np.median([[rate(run) for run in runs.values()] for _ in range(9)], axis=0)
    for name, each in zip(runs, rates, strict=True):
        print(f"{name:30} {1e6 / each:6.2f} µs a round, {rates[0] / each:5.2f} of River's time")
    tracemalloc.start()
    batch(qlearn.QAA)
    peak, table = tracemalloc.get_traced_memory()[1], 8 * TRIALS * ROUNDS * ARMS
    print(f"Peak memory {peak / 1e6:.1f} MB; the table of losses would take {table / 1e6:.0f} MB")
