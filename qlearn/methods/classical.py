"""Estimates from plain runs, whose number follows the real variance.

`horizon` has the interval. This plans the jobs, and gives it each shot's value.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from qlearn.base.angles import Floats
from qlearn.base.errors import TooManyShotsError
from qlearn.base.measurements import Amplified, Counts, Measurement, Request, added
from qlearn.base.protocols import Arms, Interval, Job, Standing
from qlearn.base.rewards import PauliSum, Rewards
from qlearn.methods.horizon import BLOCKS, HorizonInterval, Stratum, normal_information
from qlearn.methods.loop import Method
from qlearn.methods.paired.allocation import GroupShots
from qlearn.methods.paired.lessons import Lessons
from qlearn.methods.paired.sizing import PriceList
from qlearn.methods.paired.states import TINY, Forecast, SharedState
from qlearn.methods.sampling import Precision, settled

# These only plan the jobs, and the guarantee depends on none of them.
# The interval's shots over the normal law's, and the same where a shot has only two values.
_OVERHEAD, _COIN_OVERHEAD = 1.13, 1.03
# The first job has this share of the shots that the prior calls for, or up to this share if its fee
# is worth more. Without a fee each circuit's shots are within these bounds.
_PILOT, _LONGEST_PILOT, _PILOT_SHOTS = 0.02, 0.25, np.array([12, 2000])
_PILOT_BY_WIDTH = 3  # and all are at most this over ε, which even a variance of zero would need
_FEW_SHOTS = 150  # if these are enough for any chance of success, they go in one job
_MOST_GROWTH = 40  # a job has at most this many times the shots before it, or as many fees
_CAUTION = 0.8  # a job before the last one goes up to this share of all shots
_LEAST_JOB = 0.25  # as a share of the shots before it
_NEGLIGIBLE = 0.1  # no further job is sent to save this share of the shots
_DEVIATIONS = 2.8  # the last job allows for so many standard errors in the forecast variance,
_UNEVEN = 0.3  # and for the luck of earlier bets, by this much if they had all the shots,
_OWN_LUCK = 0.2  # and for that of its own, unless it ends in an exact test
_MOST_DOUBT = 10  # the factor by which a relative error's shots may be off, near a mean of 0
_NEARLY = 0.98  # a job with this share of the last one's planned shots is the last
_RANGE_SHOTS = 3.0  # a circuit has this many shots for each standard error in its range
_FILLING = 0.04  # the share of a job that may go to more shots for small groups
_LEAST_LACKING = 0.3  # shots are shared as if this part of the information were still lacking
_FITTED_LUCK = 0.15  # more for the last job if weights are fitted, since its stakes are then capped


def exact_bounds(successes: int, shots: int, delta: float) -> tuple[float, float]:
    """Clopper and Pearson's interval."""

    def lower(count: int) -> float:
        return float(betaincinv(count, shots - count + 1, delta / 2)) if count else 0.0

    return lower(successes), 1 - lower(shots - successes)


@lru_cache(maxsize=256)
def shots_for(epsilon: float, delta: float) -> int:
    """Enough shots that the widest of those intervals, the one around ½, is at most 2ε."""
    shots = math.ceil(normal_information(delta, epsilon) / 4)
    while np.ptp(exact_bounds(shots // 2, shots, delta)) > 2 * epsilon:
        shots += 1 + shots // 1000
    return shots


def check_shots(arms: Arms, epsilon: float, shots: float) -> None:
    """Refuse a plan for ±`epsilon` that needs this many shots, if no device could run it."""
    if min(shots, arms.remaining) > arms.max_shots:
        # Shots grow as 1/ε².
        fitting = epsilon * math.sqrt(shots / arms.max_shots)
        raise TooManyShotsError(shots, arms.max_shots, fitting)


class PlainEstimate(Method):
    """An interval for each arm in `which`, from a few jobs that learn its variance."""

    def __init__(
        self,
        arms: Arms,
        which: Sequence[int],
        epsilon: float | Precision,
        delta: float,
        rng: np.random.Generator,
    ) -> None:
        self._arms, self._prices, aim = arms, PriceList.of(arms), (Precision.of(epsilon), delta)
        # A stream of its own, since a journal's jobs may have been chosen with `rng`.
        (dealer,) = rng.spawn(1)
        self._estimates = {
            arm: _Values(arms.rewards.of([arm]), len(which), *aim, dealer)
            if arms.rewards
            else _Successes(*aim, dealer)
            for arm in which
        }

    def price(self) -> float:
        """That of the run if the prior's variance is right, or infinity if it is too large."""
        allocation = self._allocation({arm: each.need.safe for arm, each in self._open.items()})
        if allocation.shots.sum() > self._arms.max_shots:
            return math.inf
        return self._arms.price(allocation.requests(None, self._prices))

    def ask(self) -> list[Request]:
        if not self._open:
            return []
        arms, prices = self._arms, self._prices
        left, fee = self._left_and_fee()
        for arm, each in self._open.items():
            each.choose_circuits(left, fee, prices.circuit_fee(arm))
        left, fee = self._left_and_fee()
        sizes = {arm: each.next_job(arms, left, fee) for arm, each in self._open.items()}
        allocation = self._allocation(sizes)
        size = math.ceil(min(allocation.shots.sum(), arms.max_shots / 2))
        requests = allocation.payable(size, arms, prices)
        if 0 < (fitting := sum(each.shots for each in requests)) < size < left:
            # It takes several of the provider's jobs, and the last should not be a scrap.
            return allocation.payable(math.ceil(size / math.ceil(size / fitting)), arms, prices)
        return requests

    def reads(self, request: Request) -> bool:
        estimate = self._estimates.get(request.arm)
        return bool(estimate and estimate.reads(request.measurement))

    def tell(self, job: Job) -> None:
        by_arm: dict[int, dict[Measurement, Counts]] = defaultdict(dict)
        for (arm, measurement, _), counts in zip(job.requests, job.counts, strict=True):
            by_arm[arm][measurement] = added(by_arm[arm].get(measurement), counts)
        # Like all that sets the horizon, this does not depend on the job's outcomes.
        left = self._left_and_fee()[0] if self._open else 0.0
        for arm, counts_by_circuit in by_arm.items():
            self._estimates[arm].add(counts_by_circuit, left)

    def standing(self) -> Standing:
        values, lower, upper = np.array([each.interval for each in self._estimates.values()]).T
        return Standing(values, lower, upper, None if self._open else "complete")

    @property
    def _open(self) -> dict[int, "_Estimate"]:
        return {arm: each for arm, each in self._estimates.items() if not each.is_narrow}

    def _left_and_fee(self) -> tuple[float, float]:
        """For each open arm, in shots: what the limits leave for one more job, and its fee."""
        allocation, prices = self._allocation(dict.fromkeys(self._open, 1.0)), self._prices
        if rate := float(prices.shot[allocation.arms] @ allocation.shares):
            fee = prices.least_fee(allocation.arms) / rate
            left = allocation.most_shots(self._arms, prices)
        else:
            fee, left = self._arms.max_shots / 2, self._arms.remaining
        if not allocation.payable(0, self._arms, prices):
            left = 0.0
        return left / len(self._open), fee / len(self._open)

    def _allocation(self, sizes: Mapping[int, float]) -> GroupShots:
        circuits = [Request(arm, each) for arm in sizes for each in self._estimates[arm].circuits]
        shots = [self._estimates[arm].shared(size) for arm, size in sizes.items()]
        return GroupShots(circuits, np.concatenate(shots))


class _Need(NamedTuple):
    """The further shots that an interval needs, for a low, a likely and a high variance."""

    hopeful: float
    likely: float
    safe: float


class _Estimate(ABC):
    """One arm's interval and its plan. A subclass says what a shot is worth, and forecasts it."""

    #: Whether a shot has only two values, so that the last job can have an exact test.
    _is_coin = True
    #: The share by which the last job is longer than the rest of this plan calls for.
    _margin = 0.0

    def __init__(self, precision: Precision, delta: float, rng: np.random.Generator) -> None:
        self._precision, self._delta = precision, delta
        self._bounds, self._taken = HorizonInterval(delta, rng), 0

    @property
    @abstractmethod
    def circuits(self) -> Sequence[Measurement]:
        """Those of the next job."""

    @abstractmethod
    def reads(self, measurement: Measurement) -> bool: ...

    @property
    @abstractmethod
    def mean(self) -> float: ...

    @property
    @abstractmethod
    def variances(self) -> Floats:
        """The forecast for one shot of each circuit."""

    @property
    @abstractmethod
    def kurtosis(self) -> float:
        """The forecast for one shot. It says how far a sample's variance can be trusted."""

    @abstractmethod
    def shots_to(self, information: float, doubt: float = 1.0) -> Floats:
        """Each circuit's shots for this 1/variance, if the forecast is too low by `doubt`."""

    @abstractmethod
    def _learn(self, counts: Mapping[Measurement, Counts]) -> tuple[list[Stratum], float]:
        """Give a job to the forecasts.

        Returns its shots' values, or none if it missed a term, and its variance as forecast before.
        """

    def choose_circuits(self, left: float, fee: float, circuit_fee: float) -> None:  # noqa: B027
        """For the next job, given what the limits leave and the fees, all in shots."""

    @property
    def interval(self) -> Interval:
        return settled(self.mean, self._bounds.lower, self._bounds.upper, self._precision)

    @property
    def is_narrow(self) -> bool:
        return self._precision.is_met(self._bounds.lower, self._bounds.upper)

    @cached_property
    def need(self) -> _Need:
        at, zero = self._precision.at, self._precision.zero
        mean, error, width, taken = self.mean, self._error, self._width, self._taken
        overhead = _COIN_OVERHEAD if self._is_coin else _OVERHEAD
        information = self._bounds.information_to(mean, width / math.sqrt(overhead))
        likely = max(self.shots_to(information).sum(), _LEAST_JOB * taken, 1)
        if not taken:
            return _Need(likely / 2, likely, self.shots_to(information, 2.0).sum())
        # Both the forecast and the coming shots' own variance may be off, and so may the mean.
        spread = _DEVIATIONS * math.sqrt(1 + taken / likely)
        doubt = 1 + spread * math.sqrt(max(self.kurtosis - 1, 0) / taken)
        nearest = zero + max(abs(mean - zero) - _DEVIATIONS * error, 0)
        doubt = max(doubt, min((width / at(nearest)) ** 2, _MOST_DOUBT))
        # Bets in blocks also leave the wealth a little uneven among the candidates.
        own_luck = 0 if self._is_coin else _OWN_LUCK
        uneven = 1 + self._margin + (_UNEVEN * taken + own_luck * likely) / (taken + likely)
        safe = self.shots_to(uneven * information, max(doubt / uneven, 1)).sum()
        return _Need(likely / doubt, likely, max(safe, likely))

    def next_job(self, arms: Arms, left: float, fee: float) -> float:
        """The size of the next job, given what the limits leave and a job's fee, both in shots."""
        taken, (hopeful, likely, safe) = self._taken, self.need
        if taken and min(hopeful, left) > arms.max_shots:
            # Another run would forecast a little more or less.
            check_shots(arms, 1.1 * self._width, likely)
        last = min(safe, left)
        if not taken:
            size = min(_PILOT * min(likely, left), _PILOT_BY_WIDTH / self._width)
            size = float(np.clip(size, *_PILOT_SHOTS * len(self.circuits)))
            # A mean drawn evenly has ⅔ of the greatest variance, but few shots cannot gain by that.
            saving = 0 if safe == likely < _FEW_SHOTS else last / 3
            size = max(size, min(fee, _LONGEST_PILOT * last))
            # A relative error has no size that is safe for every mean.
            if self._precision.relative and last < left:
                return max(size, min(_LONGEST_PILOT * fee, left))
        else:
            size = _CAUTION * (taken + min(hopeful, left)) - taken
            saving = last - min(likely, left)
            if size > (most := _MOST_GROWTH * max(taken, fee)):
                return most
            if size < _LEAST_JOB * taken and last < 2 * likely:
                return last
            size = max(size, _LEAST_JOB * taken, fee)
        return last if saving <= fee + _NEGLIGIBLE * (taken + last) else min(size, last)

    def shared(self, size: float) -> Floats:
        """Each circuit's part of a job. Small groups get more, so that they cap no stake."""
        shots = self.shots_to(self._information)
        shots = size * (shots / shots.sum())
        ample = np.minimum(np.maximum(BLOCKS, 3 * shots), _FILLING * size / len(shots))
        return np.asarray(np.maximum(shots, ample) + TINY)

    def add(self, counts: Mapping[Measurement, Counts], left: float) -> None:
        """Take in a job, after which the limits leave about `left` shots."""
        if self.is_narrow:
            return
        size, (_, likely, safe) = sum(sum(each.values()) for each in counts.values()), self.need
        ahead = min(max(likely - size, (min(safe, 2 * likely) - size) / 2, size / 16), left)
        if size < likely / _MOST_DOUBT:
            # A small job has little to give, and would waste the wealth on too near a horizon.
            ahead = min(safe - size, left)
        if size >= _NEARLY * safe or left < (1 - _NEARLY) * size:
            ahead = 0.0
        width, (strata, variance) = self._width, self._learn(counts)
        # Limits that cannot reach the precision go to the narrowest interval that they can.
        reach = normal_information(self._delta, 1) * variance * size / (self._taken + size + ahead)
        if strata:
            self._stake(strata, variance, ahead / size, max(width, reach**0.5))
        self._taken += size
        self._look_ahead()
        del self.need

    def _look_ahead(self) -> None:  # noqa: B027
        """After the interval has taken a job."""

    def _stake(self, strata: list[Stratum], variance: float, ahead: float, aim: float) -> None:
        if self._is_coin and not ahead:
            self._bounds.add_last_coins(strata[0], variance, aim)
        else:
            self._bounds.add(strata, variance, ahead, aim)

    @property
    def _width(self) -> float:
        """The half-width to aim at. A mean that may be zero counts as a standard error from it."""
        precision = self._precision
        return max(precision.at(self.mean), precision.at(precision.zero + self._error))

    @property
    def _information(self) -> float:
        """What the interval still lacks, as 1/variance, or a part of the whole if that is more."""
        lacking = self._bounds.information_to(self.mean, self._width)
        return max(lacking, _LEAST_LACKING * normal_information(self._delta, self._width))

    @property
    def _error(self) -> float:
        """About the standard error of `mean`."""
        return float(np.sqrt(self.variances).sum() / math.sqrt(self._taken + 1))


class _Successes(_Estimate):
    circuits = (Amplified(1),)
    _successes = 0

    def reads(self, measurement: Measurement) -> bool:
        return measurement in self.circuits

    @property
    def mean(self) -> float:
        return self._successes / self._taken if self._taken else 0.5

    @property
    def variances(self) -> Floats:
        chance = (self._successes + 1) / (self._taken + 2)
        return np.array([chance * (1 - chance)])

    @property
    def kurtosis(self) -> float:
        return float(1 / self.variances[0] - 3)

    def shots_to(self, information: float, doubt: float = 1.0) -> Floats:
        if not (self._taken or self._precision.relative):
            return np.array([float(shots_for(self._precision.epsilon, self._delta))])
        variances = doubt * self.variances
        if not self._precision.relative:
            variances = np.minimum(variances, 0.25)
        # An exact interval is wider than the normal law's by one shot.
        return np.asarray(variances * information + 1 / self._width)

    def _learn(self, counts: Mapping[Measurement, Counts]) -> tuple[list[Stratum], float]:
        seen = np.array([counts[Amplified(1)].get(outcome, 0) for outcome in (0, 1)])
        stratum = Stratum(np.arange(2.0), seen, (0.0, 1.0), self.mean, self._taken)
        variance = float(self.variances[0] / seen.sum())
        self._successes += int(seen[1])
        return [stratum], variance

    def _stake(self, strata: list[Stratum], variance: float, ahead: float, aim: float) -> None:
        seen, bounds = strata[0].counts, self._bounds
        if not self._taken and seen.sum() >= shots_for(self._precision.epsilon, self._delta):
            # This is narrow enough at any mean, so it needs no reserve and has the whole of δ.
            bounds.lower, bounds.upper = exact_bounds(seen[1], seen.sum(), self._delta)
        else:
            super()._stake(strata, variance, ahead, aim)


class _Values(_Estimate):
    """A reward, or an observable with a circuit for each group of its terms."""

    def __init__(
        self,
        rewards: Rewards,
        states: int,
        precision: Precision,
        delta: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(precision, delta, rng)
        (reward,) = rewards.observables
        if isinstance(reward, PauliSum):
            self._is_coin = len(reward.words) == 1 and reward.norm > 0
        else:
            self._is_coin = len(np.unique(reward.values)) == 2
        self._state, self._origin = SharedState(rewards, states), rewards.origin
        self._kurtosis, self._margin = 3.0, _FITTED_LUCK * self._state.is_fitted
        self._lessons = Lessons(self._state, lambda each: _neyman(each, self._information))

    @property
    def circuits(self) -> Sequence[Measurement]:
        return self._lessons.circuits

    def reads(self, measurement: Measurement) -> bool:
        return self._state.reads(measurement)

    @property
    def mean(self) -> float:
        return float(self._origin + self._state.means[0])

    @property
    def variances(self) -> Floats:
        return self._lessons.forecast.variances[:, 0]

    @property
    def kurtosis(self) -> float:
        return self._kurtosis

    def shots_to(self, information: float, doubt: float = 1.0) -> Floats:
        return _neyman(self._lessons.forecast, information, doubt)

    def choose_circuits(self, left: float, fee: float, circuit_fee: float) -> None:
        self._lessons.plan(self._taken, min(self.need.likely, left), fee, circuit_fee)
        del self.need

    def next_job(self, arms: Arms, left: float, fee: float) -> float:
        return min(super().next_job(arms, left, fee), self._lessons.size)

    def shared(self, size: float) -> Floats:
        return self._lessons.shared(size, super().shared)

    def _learn(self, counts: Mapping[Measurement, Counts]) -> tuple[list[Stratum], float]:
        if not (found := self._state.add(counts, self._origin)):
            return [], 1.0
        second = fourth = 0.0
        for values, times, *_ in found.strata:
            terms = (values - np.average(values, weights=times)) / times.sum()
            second, fourth = second + times @ terms**2, fourth + times @ terms**4
        shots = sum(each.counts.sum() for each in found.strata)
        # Shots that were all alike may have missed a rare value.
        self._kurtosis = shots * (fourth / second**2 if second > TINY**2 else 1.0)
        return found.strata, float(found.moments.forecast[0, 0]) + TINY**2

    def _look_ahead(self) -> None:
        if not self.is_narrow:
            self._lessons.update()


def _neyman(forecast: Forecast, information: float, doubt: float = 1.0) -> Floats:
    """Neyman's shares, with the shots that keep a circuit's worst value from capping stakes."""
    deviations = np.sqrt(forecast.variances[:, 0])
    floors = _RANGE_SHOTS * forecast.falls.max(axis=1) * math.sqrt(information)
    shots = doubt * information * deviations * deviations.sum()
    return np.asarray(np.maximum(shots + floors / 4, floors) + TINY)
