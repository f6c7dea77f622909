"""Rewards to a given precision, from plain runs whose number follows the variance."""

import math

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.errors import TooManyShotsError
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Job, Standing
from qlearn.base.rewards import Rewards
from qlearn.methods.loop import Method
from qlearn.methods.paired.allocation import GroupShots
from qlearn.methods.paired.bernstein import ValueJob
from qlearn.methods.paired.sizing import PriceList
from qlearn.methods.paired.values import ValueModel

# The first job learns the variances from this share of the shots that their prior calls for.
# It has at most some shots over ε, which even a variance of zero would need.
_PILOT, _LONGEST_PILOT, _PILOT_SHOTS = 0.02, 0.25, 3
# A later one trusts its forecast for only so much growth.
_MOST_GROWTH = 40
# Where jobs are free, one takes this share of the forecast, until that is this share of the shots
# so far. A last job aims this far past it.
_CAUTION, _LAST_JOB, _MARGIN = 0.8, 0.1, 1.04
# A job that falls just short would cost another.
_SPARE_NATS = 0.05


class ValueEstimate(Method):
    """A confidence sequence for each arm, whose stake in each job is aimed at ±`epsilon`."""

    def __init__(self, arms: Arms, rewards: Rewards, epsilon: float, delta: float) -> None:
        self._arms, self._origin, self._epsilon = arms, rewards.origin, epsilon
        self._model, self._prices = ValueModel(rewards), PriceList.of(arms)
        self._nats, self._taken = math.log(2 / delta), 0
        self._readable = {each[:2] for each in self._model.circuits}
        #: The half-width that the next job's stakes aim at.
        self._width = epsilon
        # For the lower and the upper bound of each arm.
        self._staked, self._log_e = np.zeros((2, 2, len(arms)))

    def price(self) -> float:
        """That of the whole run, as forecast, or infinity if no device could run it."""
        allocation = self._to_finish()
        if allocation.shots.sum() > self._arms.max_shots:
            return math.inf
        return self._arms.price(allocation.requests(None, self._prices))

    def beats(self, shots: float) -> bool:
        """Whether it needs fewer shots than these. Finding out may take a small job.

        That job is left out of the evidence, so that either method can follow with the whole δ.
        """
        prices, allocation = self._prices, self._to_finish()
        if shots > allocation.most_shots(self._arms, prices):
            return True
        if shots * prices.shot.max() < prices.fee(allocation.arms):
            return False
        if not (requests := self._next_job(is_evidence=False)):
            return True
        self._learn(Job(requests, self._arms.measure(requests)))
        return bool(self._to_finish().shots.sum() < shots)

    def ask(self) -> list[Request]:
        return self._next_job(is_evidence=True) if (self._deficits > 0).any() else []

    def reads(self, request: Request) -> bool:
        return request[:2] in self._readable

    def tell(self, job: Job) -> None:
        values = self._learn(job)
        stakes = values.aimed_at(self._width)
        self._staked[:, values.arms] += stakes[:, 0]
        self._log_e[:, values.arms] += values.log_e_of_ends(stakes)[..., 0]

    def standing(self) -> Standing:
        with np.errstate(divide="ignore"):
            bounds = (self._log_e - self._nats) / self._staked * [[1], [-1]]
        lower, upper = np.sort(np.clip(self._origin + bounds, 0, 1), axis=0)
        # The sample mean, moved if need be to within ε of both ends.
        least = np.maximum(lower, upper - self._epsilon)
        most = np.minimum(upper, lower + self._epsilon)
        means = self._origin + self._model.means
        values = np.where(least <= most, means.clip(least, most), means.clip(lower, upper))
        return Standing(values, lower, upper, None if (self._deficits > 0).any() else "complete")

    def _learn(self, job: Job) -> ValueJob:
        self._taken += sum(each.shots for each in job.requests)
        return self._model.add(job.requests, job.counts, self._deficits > 0)

    def _next_job(self, is_evidence: bool) -> list[Request]:
        arms, prices, taken, allocation = self._arms, self._prices, self._taken, self._to_finish()
        need, left = _MARGIN * allocation.shots.sum(), allocation.most_shots(arms, prices)
        aim = min(need, left)
        if taken and aim > arms.max_shots:
            # Another run would forecast a little more or less.
            fitting = 1.1 * self._epsilon * math.sqrt(need / arms.max_shots)
            raise TooManyShotsError(need, arms.max_shots, fitting)
        size = _MOST_GROWTH * taken or min(_PILOT * aim, _PILOT_SHOTS / self._epsilon)
        if not arms.is_priced and _LAST_JOB * taken < need <= left:
            size = min(size, _CAUTION * need)
        if is_evidence and arms.is_priced:
            # A job with a fee is not held back for a better forecast.
            size = (
                aim
                if taken
                else max(size, prices.least_size(*allocation.mix, _LONGEST_PILOT * aim))
            )
        # A budget that cannot reach ±ε goes to the narrowest interval that it can.
        self._width = self._epsilon * math.sqrt(max(need / max(left + taken, 1), 1))
        return allocation.payable(min(size, aim), arms, prices)

    @property
    def _deficits(self) -> Floats:
        """The nats that each arm lacks for an interval of the wanted width."""
        return np.asarray(self._nats - (self._log_e + self._epsilon * self._staked).mean(axis=0))

    def _to_finish(self) -> GroupShots:
        which = np.flatnonzero(self._deficits > 0)
        aims = np.tile(self._deficits[which], 2) + _SPARE_NATS
        targets = self._epsilon**2 / (2 * aims)
        return self._model.to_estimate(which).allocate(targets, aims, self._prices)
