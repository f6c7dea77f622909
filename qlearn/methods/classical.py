"""Plain runs of the circuit, with Clopper and Pearson's exact interval.

Rewards keep each shot's value, and so pay for their variance and not for their range.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv, ndtri

from qlearn.base.errors import OutOfBudgetError, TooManyShotsError
from qlearn.base.measurements import Amplified, Request
from qlearn.base.protocols import Arms, Interval
from qlearn.base.views import ArmsView
from qlearn.methods.loop import Method, OnView
from qlearn.methods.paired.estimate import ValueEstimate
from qlearn.methods.sampling import all_shots, settled


def exact_bounds(successes: int, shots: int, delta: float) -> tuple[float, float]:
    def lower(count: int) -> float:
        return float(betaincinv(count, shots - count + 1, delta / 2)) if count else 0.0

    return lower(successes), 1 - lower(shots - successes)


@lru_cache(maxsize=256)
def shots_for(epsilon: float, delta: float) -> int:
    """Enough shots that the widest interval, the one around ½, is at most 2ε."""
    # The search starts at the normal approximation.
    shots = math.ceil((ndtri(delta / 2) / (2 * epsilon)) ** 2)
    while np.ptp(exact_bounds(shots // 2, shots, delta)) > 2 * epsilon:
        shots += 1 + shots // 1000
    return shots


def check_shots(arms: Arms, epsilon: float, delta: float, multiple: float) -> None:
    """Refuse a plan that needs this multiple of `shots_for`, if no device could run it."""
    shots = multiple * shots_for(epsilon, delta)
    if min(shots, arms.remaining) > arms.max_shots:
        # Shots grow as 1/ε².
        fitting = epsilon * math.sqrt(shots / arms.max_shots)
        raise TooManyShotsError(shots, arms.max_shots, fitting)


def price(arms: Arms, epsilon: float, delta: float) -> float:
    """What an estimate of arm 0 costs, or infinity if no device could run so many shots."""
    shots, rewards = shots_for(epsilon, delta), arms.rewards
    prices = [ValueEstimate(arms, rewards, epsilon, delta).price()] if rewards else []
    if shots <= arms.max_shots and not (rewards and rewards.is_encoded):
        prices.append(arms.price([Request(0, Amplified(1), shots)]))
    return min(prices, default=math.inf)


def estimate(
    arms: Arms, which: Sequence[int], epsilon: float, delta: float, rng: np.random.Generator
) -> Method | list[Interval]:
    if arms.rewards:
        view = ArmsView(arms, which)
        values = ValueEstimate(view, arms.rewards.of(which), epsilon, delta)
        # A reward that is mostly at its two ends is as good as a coin, whose interval is exact.
        if arms.rewards.is_encoded or values.beats(len(which) * shots_for(epsilon, delta)):
            return OnView(values, view)
    check_shots(arms, epsilon, delta, len(which))
    shots = shots_for(epsilon, delta)
    intervals = []
    for counts in all_shots(arms, [Request(arm, Amplified(1), shots) for arm in which]):
        lower, upper = exact_bounds(counts[1], counts.total(), delta)
        intervals.append(settled(counts[1] / counts.total(), lower, upper, epsilon))
    return intervals


def decay(
    arms: Arms, which: Sequence[int], epsilon: float, delta: float, rng: np.random.Generator
) -> Method | list[Interval]:
    """`estimate`, except that a budget which is too small still gives an interval.

    On a device whose signal fades with depth, the chance that a plain run succeeds includes the
    readout error. Deep shots say nothing of that, so this takes plain runs.
    """
    try:
        return estimate(arms, which, epsilon, delta, rng)
    except OutOfBudgetError as error:
        shots = shots_for(epsilon, delta)
        intervals = dict.fromkeys(which, Interval(0.5, 0.0, 1.0))
        # A journal's earlier jobs may have taken what seems to be left.
        with suppress(OutOfBudgetError):
            requests = arms.affordable([Request(arm, Amplified(), shots) for arm in which])
            for request, counts in zip(
                requests, arms.measure(requests) if requests else (), strict=True
            ):
                successes, runs = counts.get(1, 0), sum(counts.values())
                bounds = exact_bounds(successes, runs, delta)
                intervals[request.arm] = Interval(successes / runs, *bounds)
        error.partial = list(intervals.values())
        raise
