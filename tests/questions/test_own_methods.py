"""Slips that are easy to make in a method of one's own."""

import numpy as np
import pytest

import qlearn


@pytest.mark.parametrize("found", [0.3, [0.3], qlearn.Interval(0.3, 0.2, 0.4), []])
def test_an_estimator_that_returns_no_list_of_intervals(found):
    with pytest.raises(qlearn.InputError, match="one Interval"):
        qlearn.estimate(0.3, method=lambda *_: found, device="exact")


@pytest.mark.parametrize("found", [1, None, (1, [0.2, 0.5])])
def test_an_identifier_that_yields_no_standings(found):
    with pytest.raises(qlearn.InputError, match="must yield a Standing"):
        qlearn.best_arm([0.2, 0.5], method=lambda *_: found, device="exact")


def test_a_plain_policy_is_told_losses_between_0_and_1():
    told = []

    class First:
        def __init__(self, arms):
            pass

        def ask(self):
            return 0

        def tell(self, arm, loss):
            told.append(loss)

    run = qlearn.simulate(First, np.tile([60, 20], (3, 1)), trials=1, loss_range=(10, 110))
    assert told == [0.5] * 3
    assert run.mean[-1] == 120
