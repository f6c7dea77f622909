"""The prices that plans are made by, and the size of a job that is worth its fee.

No guarantee rests on any of this. The constants were tuned on random instances.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from qlearn.base.protocols import Arms

# Depth that a tariff leaves free still takes time, so a shot this deep counts as two at least.
_DEPTH_THAT_DOUBLES = 200
# A shot counts as this share of a job's fee at least, or a free shot would fill jobs without end.
_LEAST_SHOT_PER_FEE = 1e-5
# A job spends this many times its fee on shots at least.
_SHOTS_PER_FEE = 1.5
# A circuit spends this many times its own fee on shots at least.
_SHOTS_PER_CIRCUIT_FEE = 0.3
# The share of a budget of queries that the first job may take. The second knows where they pay.
_FIRST_JOB_SHARE = 1 / 3
# A fee is not paid for less than this share of the queries spent so far.
_LEAST_LAST_JOB = 0.1


def rounds_worth_paying(fees: float, arms: int) -> int:
    """Into how many jobs to split a sum that would pay this many `fees`, to find the best arm.

    The more arms there are, the more is gained by dropping most of them early. The rule was fitted
    to the regret of halving on normal means, for 3 to 200 arms and 4 to 20 fees.
    """
    return max(round(min(math.sqrt(max(fees, 0) * math.log2(arms)) / 2.4, fees / 2, 1e9)), 1)


class Pricing:
    """Prices in units of one plain run, averaged over the arms in `which`.

    Without a tariff there are no fees, and a shot costs its queries.
    """

    def __init__(self, arms: Arms, which: Sequence[int] | None = None) -> None:
        self._arms = arms
        self.job = self.least_job = self.circuit = 0.0
        self.query = self.unit = 1.0
        #: The fewest shots that a circuit may have, or that are worth its fee.
        self.fewest_shots = 1
        if not arms.is_priced:
            return
        which = range(len(arms)) if which is None else which
        prices = [arms.prices(arm) for arm in which]
        # Arms that cannot share a job each pay a fee of their own.
        groups = {arms.job_group(arm): each for arm, each in zip(which, prices, strict=True)}
        job, least_job = np.sum([(each.job, each.least_job) for each in groups.values()], axis=0)
        circuit, shot, query = np.mean([(p.circuit, p.shot, p.query) for p in prices], axis=0)
        self.unit = float(max(shot + query, _LEAST_SHOT_PER_FEE * (job + least_job + circuit)) or 1)
        self.job, self.least_job = float(job / self.unit), float(least_job / self.unit)
        self.circuit = float(circuit / self.unit)
        self.query = float(max(query / self.unit, 1 / _DEPTH_THAT_DOUBLES))
        least = max(arms.shot_limits(arm)[0] for arm in which)
        self.fewest_shots = max(int(least), int(_SHOTS_PER_CIRCUIT_FEE * self.circuit))

    @property
    def fee(self) -> float:
        """What one more job costs at least."""
        return max(self.job, self.least_job)

    def shot(self, depth: Any) -> Any:
        return 1 - self.query + self.query * depth

    def of(self, depth: Any, shots: Any) -> Any:
        """The price of one circuit."""
        return self.circuit + shots * self.shot(depth)

    def job_size(self, spent: float) -> float:
        """What the next job should spend on shots, after `spent` on those before.

        With about as much still to go, jobs of size s cost fee × spent / s in fees, and overshoot
        the end by s / 2. The square root below makes the sum least.
        """
        if not self.fee:
            return 0.0
        size = max(_SHOTS_PER_FEE * self.job, math.sqrt(2 * self.job * spent))
        size = max(size, self.least_job - self.job)
        room = max(self._arms.remaining_cost / self.unit - self.job, 1)
        # What is too little for another job goes into this one.
        return room if room < 1.5 * size + self.fee else size

    def job_queries(self) -> float:
        """The most queries that the next job should take of the budget."""
        is_early = self._arms.spent < _FIRST_JOB_SHARE / 2 * self._arms.remaining
        return self._arms.remaining * (_FIRST_JOB_SHARE if is_early else 1)

    def has_room(self) -> bool:
        """Whether the queries left in the budget are worth another job."""
        return self._arms.remaining >= max(_LEAST_LAST_JOB * self._arms.spent * (self.fee > 0), 1)
