"""A race on bands. It takes over from plain runs that have shown a narrow reward in a wide range.

Each arm's interval has δ/K, so all of them hold together and at all times with probability 1 − δ.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from qlearn.base.angles import Indices, angle_of, mean_of
from qlearn.base.measurements import Counts, Request
from qlearn.base.protocols import Arms, Goal, Job, Standing, Tolerance, cut_after_top
from qlearn.base.rewards import Rotated
from qlearn.methods.bands.interval import (
    LEAST_NARROWING,
    REACH,
    WHOLE,
    BandedInterval,
    OnBands,
    Shot,
    have_bands,
    longest,
)

# An arm aims at no less than this share of its standard error.
_OF_ERROR = 0.6
# The finest half-width is the tolerance over this.
_PER_TIE = 2.5


class PlainRuns:
    """The readings of a race's plain runs. Arms on one state share them."""

    def __init__(self, arms: Arms, goal: Goal) -> None:
        self._arms, self._delta = arms, goal.delta / len(arms)
        # A level takes a small part of an arm's δ, and a tie may take one shot on the whole range.
        self._has_bands = have_bands(arms, self._delta / 100)
        if self._has_bands:
            shot = longest([Shot(WHOLE, goal.tolerance.size / _PER_TIE, self._delta / 100)])
            self._has_bands = all(arms.allows(arm, shot) for arm in range(len(arms)))
        self._readings: dict[Hashable, list[tuple[Rotated, Counts]]] = defaultdict(list)

    def add(self, job: Job) -> None:
        rewards = self._arms.rewards
        for (arm, reading, _), counts in zip(job.requests, job.counts, strict=True):
            if rewards and isinstance(reading, Rotated) and self._has_bands:
                self._readings[rewards.states[arm]].append((reading, counts))

    def shown_to(self, interval: BandedInterval) -> BandedInterval:
        for reading, counts in self._readings[interval.state]:
            interval.add_runs(reading, counts)
        return interval

    def price(self, arm: int, gap: float) -> float:
        """About what the arm would cost in a race on bands at this gap, or infinity."""
        if not any(self._readings.values()):
            return np.inf
        own = self.shown_to(BandedInterval(self._arms, arm, self._delta))
        # That is about one estimate to a third of the gap, with a level's share of δ.
        own.aim_at(gap / 3, 1 / 4)
        return own.price(own.plan())


class BandedRace(OnBands):
    """Narrows the intervals that hold the cut between the top m and the rest, level by level."""

    def __init__(self, arms: Arms, goal: Goal, rng: np.random.Generator, runs: PlainRuns) -> None:
        super().__init__(arms, range(len(arms)), goal.delta / len(arms), rng)
        self._goal, self._levels = goal, np.zeros(len(arms))
        for each in self.intervals.values():
            runs.shown_to(each)

    def ask(self) -> list[Request]:
        standing, m = self.standing(), self._goal.m
        if standing.status:
            return []
        cut, held = _at_cut(standing, m)
        unsettled = {arm: self.intervals[arm] for arm in held.tolist() if self.intervals[arm].span}
        if all(each.is_on_aim for each in unsettled.values()):
            finest = tie_width(self._goal.tolerance, cut) / _PER_TIE
            widest = max(each.half_width for each in unsettled.values())
            for arm, each in unsettled.items():
                if each.half_width > min(finest, widest / LEAST_NARROWING):
                    mean, error = each.guess()
                    aim = max(REACH * (abs(mean - cut) - error), _OF_ERROR * error, finest)
                    # After n levels an arm has 2/(n + 2) of its δ left.
                    self._levels[arm] += 1
                    aim = min(aim, each.half_width / LEAST_NARROWING)
                    each.aim_at(aim, 1 / (self._levels[arm] + 2))
        return self._batch({arm: each.plan() for arm, each in unsettled.items()})

    def standing(self) -> Standing:
        intervals, (m, tolerance) = self.intervals.values(), (self._goal.m, self._goal.tolerance)
        _, lower, upper = np.transpose([each.interval for each in intervals])
        values = np.clip([each.guess()[0] for each in intervals], lower, upper)
        top, others = np.split(np.argsort(-values, kind="stable"), [m])
        floor, ceiling = lower[top].min(), upper[others].max()
        contenders = [*top.tolist(), *others[upper[others] >= floor].tolist()]
        found = Standing(values, lower, upper, None, top.tolist(), contenders)
        if floor > ceiling:
            return replace(found, status="separated")
        # Narrow intervals too, or a gap of several tolerances could end as a tie.
        _, held = _at_cut(found, m)
        if tolerance.spans(floor, ceiling) and tolerance.spans(lower[held], upper[held]).all():
            return replace(found, status="within-tolerance", tolerance=ceiling - floor)
        return found


def _at_cut(standing: Standing, m: int) -> tuple[float, Indices]:
    """The mean between the top m and the rest, and the arms whose intervals hold it.

    Of two intervals that overlap from opposite sides, one does.
    """
    cut = cut_after_top(m, standing.values)
    return cut, np.flatnonzero((standing.lower <= cut) & (cut <= standing.upper))


def tie_width(tolerance: Tolerance, mean: float) -> float:
    """About the difference from `mean` that counts as a tie."""
    if not tolerance.in_angle:
        return tolerance.size
    return float(np.ptp(mean_of(angle_of(mean) + np.array([-0.5, 0.5]) * tolerance.size)))
