"""The chance that one plain run succeeds on a device whose signal fades with depth.

That chance includes the readout error, of which deep shots say nothing, so it takes plain runs.
It is `classical`, except that a budget which is too small still gives an interval.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from qlearn.algorithms.estimation import classical
from qlearn.algorithms.loop import Method
from qlearn.base.errors import OutOfBudgetError
from qlearn.base.measurements import Amplified, Request
from qlearn.base.protocols import Arms, Interval

NOISE = "any"


def estimate(
    arms: Arms, which: Sequence[int], epsilon: float, delta: float, rng: np.random.Generator
) -> Method | list[Interval]:
    try:
        return classical.estimate(arms, which, epsilon, delta, rng)
    except OutOfBudgetError as error:
        shots = classical.shots_for(epsilon, delta)
        intervals = dict.fromkeys(which, Interval(0.5, 0.0, 1.0))
        # A journal's earlier jobs may have taken what seems to be left.
        with suppress(OutOfBudgetError):
            requests = arms.affordable([Request(arm, Amplified(), shots) for arm in which])
            for request, counts in zip(
                requests, arms.measure(requests) if requests else (), strict=True
            ):
                successes, runs = counts.get(1, 0), sum(counts.values())
                bounds = classical.exact_bounds(successes, runs, delta)
                intervals[request.arm] = Interval(successes / runs, *bounds)
        error.partial = list(intervals.values())
        raise
