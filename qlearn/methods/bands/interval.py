"""One arm's interval from tapered shots on its bands, which holds at all times."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, Floats, mean_of
from qlearn.base.bands import Band, InBand, table_of
from qlearn.base.measurements import Counts, Request, Tapered
from qlearn.base.protocols import Arms, Interval, Job
from qlearn.base.rewards import Rotated
from qlearn.base.windows import MIN_WINDOW_MISS, slepian, window_size
from qlearn.methods.bands.forecast import Forecast
from qlearn.methods.loop import Method

#: With a smaller δ for an arm, its shots' parts of that would be lost in rounding.
LEAST_DELTA = 1e3 * MIN_WINDOW_MISS
#: A new aim is narrower than the interval by this factor at least.
LEAST_NARROWING = 1.5
#: An arm that is to be told from some mean aims at this share of its distance from it.
REACH = 0.75
WHOLE = (0.0, 1.0)
_ANY_ANGLE = np.array([0.5, 0, 1]) * RIGHT_ANGLE
# Bounds are widened by this, for the rounding in sums over bands.
_ROUNDING = 1e-14
# Planned shots share this part of their δ, and leave the rest for a second try. A look has this
# part of the share that its size would give it.
_FIRST_TRY, _LOOK = 0.8, 0.3
# Second tries make a plan this many times as dear as it seems, and a shot up to so much longer.
_RISK, _SECOND_TRY = 1.1, 2
# No shot is coarser than this, in the angle.
_COARSEST = 0.5


class Shot(NamedTuple):
    """A planned one, with its chance to miss ±`half_width`."""

    band: Band
    half_width: float
    miss: float
    #: Whether `miss` is all of the δ that is left for the aim, so that it may not be passed.
    is_last: bool = False

    @property
    def queries(self) -> float:
        """A window's miss depends on little but its size × its half-width."""
        miss = max(2 ** (round(3 * math.log2(self.miss)) / 3), MIN_WINDOW_MISS)
        return window_size(2**-7, miss) * 2**-7 / self.half_width

    @property
    def size(self) -> int:
        if self.is_last:
            return window_size(self.half_width, self.miss)
        return 2 * math.ceil(self.queries / 2)

    def on(self, arm: int, rng: np.random.Generator) -> Request:
        return Request(arm, InBand(self.band, Tapered.dithered(self.size, self.half_width, rng)))


def have_bands(arms: Arms, delta: float) -> bool:
    """Whether the arms have rewards that can be cut."""
    return bool(arms.rewards and not arms.rewards.is_encoded and delta >= LEAST_DELTA)


def longest(shots: Sequence[Shot]) -> InBand:
    """One that is as long as any of a plan, or of a second try."""
    size = 2 * math.ceil(_SECOND_TRY * max((each.queries for each in shots), default=1) / 2)
    return InBand(WHOLE, Tapered(size, 1 / size))


class BandedInterval:
    """Each shot has a known chance to miss, and those that count add up to `delta` at most."""

    def __init__(self, arms: Arms, arm: int, delta: float) -> None:
        assert arms.rewards
        self._arms, self._arm, self.state = arms, arm, arms.rewards.states[arm]
        self._table = table = table_of(arms.rewards.observables[arm])
        #: The plain run whose readings show where to cut.
        self.reading = Rotated((), table.wires)
        self._least = arms.rewards.origin + float(table.values.min())
        #: From the least reward to the greatest, on the call's scale.
        self.span = float(np.ptp(table.values))
        self._shares = (table.values - table.values.min()) / (self.span or 1)
        #: How often each reading came up in plain runs, their mean, and its standard error.
        self._runs, self._plain = np.zeros(len(self._shares)), (0.5, math.inf)
        self._shots: list[tuple[Band, float, int]] = []
        self._forecast: Forecast | None = None
        #: For each band, the likeliest angle and its bounds.
        self._angles: dict[Band, Floats] = {WHOLE: _ANY_ANGLE}
        self._unspent, self._reserved, self._aim = delta, 0.0, math.inf
        self.interval = self._summed()

    @property
    def runs(self) -> int:
        return int(self._runs.sum())

    @property
    def half_width(self) -> float:
        return (self.interval.upper - self.interval.lower) / 2

    def guess(self) -> tuple[float, float]:
        """The likeliest mean and about its standard error, from the bands or from plain runs."""
        return min(
            self._plain, (self.interval.value, self.half_width / 3), key=lambda each: each[1]
        )

    def add_runs(self, reading: Rotated, counts: Counts) -> None:
        """Take in plain runs, if they read the reward's wires. They only steer."""
        if reading.gates or not set(self._table.wires) <= set(wires := reading.wires):
            return
        # Python's integers hold a reading of any width.
        outcomes = np.array(list(counts), dtype=object if len(wires) > 62 else np.int64)
        own = np.zeros_like(outcomes)
        for wire in self._table.wires:
            own = 2 * own + (outcomes >> (len(wires) - 1 - wires.index(wire))) % 2
        np.add.at(self._runs, own.astype(np.intp), list(counts.values()))
        mean = self._runs @ self._shares / self.runs
        error = math.sqrt(self._runs @ (self._shares - mean) ** 2 + 1 / self.runs) / self.runs
        self._plain, self._forecast = (self._least + self.span * mean, self.span * error), None

    def add(self, shot: InBand, counts: Counts) -> None:
        window, (outcome,) = shot.shot, counts
        angle, miss = window.angle(outcome), slepian(window.size, window.half_width)[1]
        self._shots.append((shot.band, angle, window.size))
        if self._forecast:
            self._forecast.add(*self._shots[-1])
        # This is settled by the window alone, and not by the outcome.
        if miss <= self._unspent:
            self._unspent -= max(miss, MIN_WINDOW_MISS)
            found = angle + np.array([0, -1, 1]) * window.half_width
            self._angles[shot.band] = _meet(self._angles.get(shot.band, found), found)
            self.interval = self._summed()

    def aim_at(self, half_width: float, share: float) -> None:
        """Plan for this half-width, and spend this share of the δ that is left on it."""
        self._aim, self._reserved = half_width, (1 - share) * self._unspent

    @property
    def is_on_aim(self) -> bool:
        return self.half_width <= self._aim

    def sure_shot(self, widening: float = 1.0) -> list[Shot]:
        """The one that meets the aim, or a wider one, whatever the mean. No shot if that is met."""
        delta = max(self._unspent - self._reserved, self._unspent / 100)
        if widening > 1:
            # A journal may go on under wider limits.
            delta /= 2
        if self.half_width <= widening * self._aim or delta < MIN_WINDOW_MISS:
            return []
        # An error in the mean is never larger than the one in the angle.
        return [Shot(WHOLE, (widening * self._aim - 2 * _ROUNDING) / self.span, delta, True)]

    def plan(self, widening: float = 1.0) -> list[Shot]:
        """The shots that should do the same at the least price, with the next first."""
        sure = self.sure_shot(widening)
        if not (sure and self.runs) or sure[0].miss < LEAST_DELTA / 10:
            return sure
        _, aim, delta, _ = sure[0]
        if not self._forecast:
            self._forecast = Forecast(self._shares, self._runs, aim / 100)
            for each in self._shots:
                self._forecast.add(*each)
        held = {
            band: (band[1] - band[0]) * float(np.ptp(mean_of(angles[1:]))) / 2
            for band, angles in self._angles.items()
        }
        # The width that a shot leaves is least certain near an end, and later shots can make it up.
        steps = sorted(self._forecast.plan(aim, held), key=lambda step: step.angle)
        rate = _FIRST_TRY * delta / (sum(1 / step.half_width for step in steps) or 1)
        shots = [Shot(band, look, _LOOK * rate / look) for band, _, look, _ in steps if look]
        shots += [Shot(band, min(half, _COARSEST), rate / half) for band, half, *_ in steps]
        return shots if 0 < _RISK * self.price(shots) < self.price(sure) else sure

    def price(self, shots: list[Shot]) -> float:
        """About that of the shots, each in a job of its own."""
        job, circuit, shot, query, least_job = self._arms.prices(self._arm)
        fewest = self._arms.shot_limits(self._arm)[0]
        return sum(
            max(job + circuit + fewest * (shot + query * each.queries), least_job) for each in shots
        )

    def _summed(self) -> Interval:
        """What all chains of bands from the least reward to the greatest allow."""
        cuts = sorted({cut for band in self._angles for cut in band})
        # A narrow band may need no shot.
        bands = dict.fromkeys(pairwise(cuts), _ANY_ANGLE) | self._angles
        # For each cut c, the likeliest E min(X, c) and its bounds.
        sums = {0.0: np.zeros(3)}
        for (low, high), angles in sorted(bands.items()):
            found = sums[low] + (high - low) * mean_of(angles)
            sums[high] = _meet(sums.get(high, found), found)
        value, lower, upper = (self._least + self.span * sums[1.0]).tolist()
        return Interval(value, lower - _ROUNDING, upper + _ROUNDING)


class OnBands(Method):
    """Keeps an interval for each arm in `which`, and asks for the shots that they plan."""

    def __init__(
        self, arms: Arms, which: Sequence[int], delta: float, rng: np.random.Generator
    ) -> None:
        self._arms = arms
        self.intervals = {arm: BandedInterval(arms, arm, delta) for arm in which}
        self._entropy, self._told = int(rng.integers(2**63)), 0

    def reads(self, request: Request) -> bool:
        arm, measurement, shots = request
        # Shots of one circuit share its offset, so they are not independent draws of the error.
        return arm in self.intervals and isinstance(measurement, InBand) and shots == 1

    def tell(self, job: Job) -> None:
        self._told += 1
        for (arm, measurement, _), counts in zip(job.requests, job.counts, strict=True):
            if isinstance(measurement, InBand):
                self.intervals[arm].add(measurement, counts)

    def _batch(self, plans: Mapping[int, list[Shot]]) -> list[Request]:
        # No offset is drawn twice, whatever was asked for in place of a journal's jobs.
        rng = np.random.default_rng([self._entropy, self._told])
        batch = [shots[0].on(arm, rng) for arm, shots in plans.items() if shots]
        return [each._replace(shots=1) for each in batch and self._arms.affordable(batch)]


def _meet(first: Floats, second: Floats) -> Floats:
    """Two values with their bounds, as one. If they exclude each other, a shot has missed."""
    lower, upper = max(first[1], second[1]), min(first[2], second[2])
    finer = min(first, second, key=lambda each: each[2] - each[1])
    return np.array([np.clip(finer[0], lower, upper), lower, upper]) if lower <= upper else finer
