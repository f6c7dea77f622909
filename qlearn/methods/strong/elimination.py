"""Threshold elimination: narrow K arms to a shortlist, by searches as in Dürr and Høyer.

The cutoff is the angle of the mth best arm so far. Each round searches the pool, which is every arm
off the shortlist, for one above a threshold, and estimates the arm that it finds. The claim rests
on three kinds of step, and each takes its share of δ before it runs: lower bounds for the leaders,
the counts of the sieves, and a certifying search that finds no arm at those bounds. All else only
steers, and may be wrong.
"""

import math
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, Floats, angle_of, mean_of
from qlearn.base.errors import TooLargeError
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Goal
from qlearn.base.search import Search
from qlearn.methods.strong import plans
from qlearn.methods.strong.estimates import ArmEstimates, DeltaBudget
from qlearn.methods.strong.sieves import Sieves

# None of these touches the guarantee. They were tuned for few queries on random instances.
# A climb searches this far above the cutoff at first, and half as far each time that it finds none.
_FIRST_STEP = 0.45
# How often a full exploring search misses a lone arm, and the most that any search misses many.
_EXPLORING_MISS, _RIPPLE = 0.08, 0.15
# The next search is this many times longer after nothing was found, and shorter after a find.
_PASSES_RISE, _PASSES_DROP = 5.0, 8.0
# A climb has to be followed by a certifying search, so it counts double.
_CLIMB_COST = 2.0
# With n rivals on the shortlist, a search counts (n + 1) to this power.
_RIVAL_COST = 1.25
# The shares of what is left of δ that the first bounds and the first certifying search take.
_BOUNDS_SHARE, _SEARCH_SHARE = 0.15, 0.75
# The cost still to come, in certifying searches at the present width. The first allows for what
# is lost if the race has to take over, so that no search starts below about 90 arms.
_SEARCHES_WHILE_CLIMBING, _SEARCHES_AFTER = 5.3, 2.0
# The same times √K, once the leaders are far above typical arms and yet have rivals. It was fitted
# to both routes on random instances: among more arms, the rivals make the race dearer too.
_SEARCHES_IN_A_CROWD = 170


class Aim(NamedTuple):
    """What the next search is for."""

    shortlist: list[int]
    #: The angle of the mth leader.
    cutoff: float
    #: The angle of the best known arm in the pool.
    low: float
    #: How far above `low` an arm has to be, to be found.
    width: float
    #: To "climb" above the cutoff, to "separate" the pool from it, or to show a "tie" with it.
    purpose: str


class ThresholdElimination:
    """Call `advance` until `outcome` is set."""

    def __init__(self, arms: Arms, goal: Goal, rng: np.random.Generator) -> None:
        self._arms, self._goal, self._count, self._rng = arms, goal, len(arms) - 1, rng
        self.estimates = ArmEstimates(arms, self._count, rng)
        self.delta_budget = DeltaBudget(goal.delta)
        #: "separate": m arms of the shortlist beat the whole pool. "tie": the shortlist has m
        #: arms, and none in the pool beats one by more than the tolerance.
        self.outcome: str | None = None
        self.shortlist: list[int] = []
        self._sieves = Sieves(arms, goal.m, self.delta_budget)
        #: What the latest search started from, with no arm skipped.
        self._pool = plans.Pool(self._count)
        #: Arms drawn at random, which show what the pool is like.
        self._sample: list[int] = []
        self._step = _FIRST_STEP
        #: The passes of the next search. Short ones are enough while many arms stand out.
        self._passes = 1.0

    def advance(self) -> None:
        """One batch of estimates, one search, or one step towards a sieve."""
        try:
            self._advance()
        except TooLargeError:
            # A nested search has more wires, so the device may still take a flat one.
            if not self._sieves.give_up():
                raise

    @property
    def _precision(self) -> float:
        """An estimate's radius over a search's width. Precision is cheap beside a long search."""
        return min(0.2, 0.5 * self._pool.size**-0.25)

    def _advance(self) -> None:
        if not self._sample:
            size = min(self._goal.m + max(1, int(self._count**0.25 / 2)), self._count)
            self._sample = self._rng.choice(self._count, size, replace=False).tolist()
            self.estimates.measure(dict.fromkeys(self._sample, self._precision * self._step))
            return
        target = self._target()
        if rough := self._too_rough(target):
            self.estimates.measure(rough)
            return
        # A clear lead may end the run with the next search, and then a sieve would be wasted.
        bulk = float(np.median(self._others()))
        if not self._is_clear(target) and self._sieves.improve(bulk, target.cutoff, target.width):
            return
        self._pool = self._sieves.cheapest(target.cutoff, target.width)
        pool = self._pool._replace(skipped=tuple(sorted(target.shortlist)))
        longest = plans.passes_for(pool, _EXPLORING_MISS)
        if target.purpose != "climb" and self._passes >= longest / 2:
            self._certify(target)
            return
        is_full = self._passes >= longest / 2
        passes = longest if is_full else 2 * int(self._passes / 2) + 1
        high = min(target.low + target.width, RIGHT_ANGLE)
        if high - target.low >= target.width / 2:
            search = plans.exploring(pool, target.low, high, passes, _RIPPLE)
            if self._finds(search, target):
                return
        if is_full:
            self._step /= 2
        else:
            self._passes *= _PASSES_RISE

    def pays(self) -> bool:
        """Whether searching on looks cheaper than estimating every arm, at the gaps seen so far.

        Both costs come from the sizes of the windows that they need.
        """
        gaps, width, searches = np.ones(1), 1.0, _SEARCHES_WHILE_CLIMBING
        if self.estimates.angles:
            target = self._target()
            if self._too_rough(target):
                return True
            gaps, width = target.cutoff - self._others(), target.width
            if self._is_clear(target):
                searches = _SEARCHES_AFTER
            elif target.purpose == "separate" or np.median(gaps) > width:
                searches = _SEARCHES_IN_A_CROWD / math.sqrt(self._count)
        delta = self._goal.delta
        each = 2 * plans.window_product(delta / self._count) / np.maximum(gaps, width)
        search = plans.queries_for(self._pool, delta / 2, width)
        return bool(searches * math.sqrt(self._goal.m) * search < self._count * each.mean())

    def _is_clear(self, target: Aim) -> bool:
        return target.purpose == "separate" and len(target.shortlist) == self._goal.m

    def _others(self) -> Floats:
        """The angles of the sample, less its best m: leaders say nothing of the pool."""
        return np.sort([self.estimates.angles[arm] for arm in self._sample])[: -self._goal.m]

    def _target(self) -> Aim:
        """The cheapest way on. A search costs 1/width, and each rival found suggests another."""
        m, ranked = self._goal.m, self.estimates.ranked()
        angles = np.array([self.estimates.angles[arm] for arm in ranked])
        cutoff, low = angles[m - 1], angles[m]
        gaps = np.minimum(cutoff - angles[m:], self._sieves.widest(cutoff))
        worth = gaps / np.arange(1, len(gaps) + 1) ** _RIVAL_COST
        rivals = int(worth.argmax())
        tie = self._tied_with(cutoff) - cutoff
        if worth[rivals] * _CLIMB_COST >= max(self._step, tie, self._goal.tolerance.size):
            shortlist = ranked[: m + rivals]
            return Aim(shortlist, cutoff, cutoff - gaps[rivals], gaps[rivals], "separate")
        if self._step > tie:
            return Aim(ranked[:m], cutoff, low, self._step, "climb")
        return Aim(ranked[:m], cutoff, low, cutoff + tie - low, "tie")

    def _tied_with(self, angle: float) -> float:
        """The highest angle within the tolerance of `angle`. Past π/2, that is every arm."""
        tolerance = self._goal.tolerance
        if tolerance.in_angle:
            return angle + tolerance.size
        mean = mean_of(angle) + tolerance.size
        return float(angle_of(mean)) if mean < 1 else RIGHT_ANGLE + math.sqrt(tolerance.size)

    def _radius(self, arm: int, target: Aim) -> float:
        """Arms far from the cutoff need less precision."""
        distance = abs(self.estimates.angles[arm] - target.cutoff)
        return max(self._precision * target.width, distance / 3)

    def _too_rough(self, target: Aim) -> dict[int, float]:
        """The arms that the target depends on and that are too roughly known, with better radii."""
        radii = {arm: self._radius(arm, target) for arm in (*target.shortlist, *self._sample)}
        radii[self.estimates.ranked()[len(target.shortlist)]] = self._precision * target.width
        # With this much slack, an estimate often serves for two widths in a row.
        return {arm: each for arm, each in radii.items() if self.estimates.radii[arm] > 2.2 * each}

    def _certify(self, target: Aim) -> None:
        """Bound the leaders from below, and then search the pool for an arm at those bounds."""
        estimates, leaders = self.estimates, target.shortlist[: self._goal.m]
        floor = target.cutoff - 2 * self._precision * target.width
        if loose := [arm for arm in leaders if estimates.lower[arm] < floor]:
            self._bound({arm: self._radius(arm, target) for arm in loose})
            return
        high = float(estimates.lower[leaders].min())
        if target.purpose == "tie":
            high = self._tied_with(high)
        if high - target.low < target.width / 3:
            # Near 0 and 1, a tolerance in the mean spans far less from the bound than the cutoff.
            self._bound({arm: estimates.radii[arm] / 2 for arm in leaders})
            return
        if high <= RIGHT_ANGLE:
            # A shortlist with rivals on it still needs δ of its own.
            share = _SEARCH_SHARE if target.shortlist == leaders else _SEARCH_SHARE * 2 / 3
            miss = self.delta_budget.offer("search", share)
            pool = self._sieves.cheapest(high, high - target.low)
            pool = pool._replace(skipped=tuple(sorted(target.shortlist)))
            search = plans.certifying(pool, target.low, high, miss)
            self.delta_budget.take("search", search.miss)
            if self._finds(search, target):
                return
        rest = np.delete(np.arange(self._count), target.shortlist)
        estimates.upper[rest] = np.clip(high, estimates.lower[rest], estimates.upper[rest])
        self.shortlist, self.outcome = target.shortlist, target.purpose

    def _bound(self, radii: dict[int, float]) -> None:
        miss = self.delta_budget.offer("bounds", _BOUNDS_SHARE)
        self.delta_budget.take("bounds", miss)
        self.estimates.measure(radii, miss / len(radii))

    def _finds(self, search: Search, target: Aim) -> bool:
        (counts,) = self._arms.measure([Request(self._count, search)])
        if not (outcome := max(counts)):
            return False
        self.estimates.measure({outcome - 1: self._precision * target.width})
        self._passes = max(search.passes / _PASSES_DROP, 1.0)
        # An arm far above the step shows that a coarser climb missed it, and may have missed more.
        self._step = max(self._step, (self.estimates.angles[outcome - 1] - target.cutoff) / 2)
        return True
