"""Adaptive sampling: refine one of the two arms that stand between the top m and the rest."""

import bisect
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from typing import Protocol

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.protocols import Arms, Goal, Standing, Tolerance
from qlearn.methods.papers.intervals import Intervals, SampleMeans


def q_gape(arms: Arms, goal: Goal, rng: np.random.Generator) -> Iterator[Standing]:
    """Q-GapE, Algorithm 2 of Wang et al., repaired.

    As printed, it raises an arm's round p after the estimate, and so trusts an interval half as
    wide as the one it paid for. Here each arm starts at p = 0 with all of [0, 1], and p rises
    first. The estimate at 2^(−p) fails with probability δ/(2^p K), which sums to δ over arms and
    rounds.
    """
    intervals = Intervals(len(arms))
    rounds = np.zeros(len(arms), dtype=int)

    def refine(arm: int) -> bool:
        rounds[arm] += 1
        epsilon = 2.0 ** -int(rounds[arm])
        failure = goal.delta * epsilon / len(arms)
        intervals.set([arm], goal.estimator(arms, [arm], epsilon, failure, rng))
        return False

    return explore_gaps(intervals, rounds, refine, goal.m, goal.tolerance)


def ugape(arms: Arms, goal: Goal, rng: np.random.Generator) -> Iterator[Standing]:
    """UGapEc (Gabillon, Ghavamzadeh and Lazaric 2012) with b = 1 and c = ½, a classical baseline.

    After t runs in all, an arm with T of its own has the radius √(ln(4Kt³/δ) / 2T).
    """
    means = SampleMeans(arms)
    everyone = list(range(len(arms)))
    clock = 0.0

    def widen(arm: int) -> bool:
        # t moves every radius. Reading it 2% ahead lets most steps touch one arm only.
        nonlocal clock
        is_late = arms.spent > clock
        if is_late:
            clock = 1.02 * arms.spent
        level = math.log(4 * len(arms) * clock**3 / goal.delta)
        means.widen(everyone if is_late else [arm], lambda shots: np.sqrt(level / (2 * shots)))
        return is_late

    def refine(arm: int) -> bool:
        means.sample([arm])
        return widen(arm)

    means.sample(everyone)
    widen(0)
    tolerance = replace(goal.tolerance, in_angle=False)
    yield from explore_gaps(means, means.tally.shots, refine, goal.m, tolerance)


class Refine(Protocol):
    def __call__(self, arm: int) -> bool:
        """Narrow one arm's interval, and say whether the others' moved too."""


class _Ranking:
    """Arms from the highest bound down, kept sorted so that a step does not cost K."""

    def __init__(self, bounds: Floats) -> None:
        self._bounds = bounds
        self._keys = (-bounds).tolist()
        self._sorted = sorted(zip(self._keys, range(len(bounds)), strict=True))

    def update(self, arm: int) -> None:
        del self._sorted[bisect.bisect_left(self._sorted, (self._keys[arm], arm))]
        self._keys[arm] = -float(self._bounds[arm])
        bisect.insort(self._sorted, (self._keys[arm], arm))

    def first(self, count: int) -> list[int]:
        return [arm for _, arm in self._sorted[:count]]

    def down_to(self, bound: float) -> list[int]:
        return [arm for _, arm in takewhile(lambda entry: -entry[0] >= bound, self._sorted)]


def explore_gaps(
    intervals: Intervals, effort: np.ndarray, refine: Refine, m: int, tolerance: Tolerance
) -> Iterator[Standing]:
    """Gabillon, Ghavamzadeh and Lazaric's rule. The arm with less `effort` is the one refined."""
    values, lower, upper = intervals.values, intervals.lower, intervals.upper
    by_lower, by_upper = _Ranking(lower), _Ranking(upper)
    loose: list[int] = []
    while True:
        highest = by_upper.first(m + 1)
        # B_k, the m-th highest upper bound of the others less k's lower bound, where it can be low.
        gaps = {arm: upper[highest[m - 1]] - lower[arm] for arm in by_lower.first(2 * m)}
        gaps |= {arm: upper[highest[m]] - lower[arm] for arm in highest[:m]}
        top = sorted(gaps, key=gaps.__getitem__)[:m]
        weakest = min(top, key=lower.__getitem__)
        members = set(top)
        challenger = next(arm for arm in highest if arm not in members)
        floor, ceiling = lower[weakest], upper[challenger]
        if floor > ceiling:
            yield Standing(values, lower, upper, "separated", top, top)
            return

        arm = min(weakest, challenger, key=effort.__getitem__)
        # A tie is called only among narrow intervals, so that its members really are tied.
        if tolerance.spans(floor, ceiling) and tolerance.spans(lower[arm], upper[arm]):
            loose = loose or [
                other
                for other in by_upper.down_to(floor)
                if lower[other] <= ceiling and not tolerance.spans(lower[other], upper[other])
            ]
            if not loose:
                yield Standing(values, lower, upper, "within-tolerance", top, None, ceiling - floor)
                return
            arm = loose.pop()
        yield Standing(values, lower, upper, None, top)
        if refine(arm):
            by_lower, by_upper = _Ranking(lower), _Ranking(upper)
        else:
            by_lower.update(arm)
            by_upper.update(arm)
