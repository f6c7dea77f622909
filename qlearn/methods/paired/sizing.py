"""How large the next job should be, given its price."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms

# Tuned on random instances. The guarantee depends on none of them.
_LIKELY_GAPS = np.array([-0.7, 0.0, 0.7])  # to plan for, in deviations from the estimate
_EXTRA_NATS = 0.5  # for not knowing the best stake
_MARGIN = 1.2  # on the forecast of the shots that a comparison needs
_SHOTS_TO_FEE = 0.6  # a job spends at least this share of its fee on shots
# Waiting for a job counts as this share of the price so far, which keeps free jobs few.
_WAITING, _UNPRICED_WAITING = 0.003, 0.012

# In a larger job, rounding would begin to show in the e-values.
_SIZES = np.round(2 ** np.arange(0, 36.5, 0.125))


@dataclass(frozen=True)
class PriceList:
    """What plain runs cost, with an entry for each arm."""

    job: Floats
    circuit: Floats
    shot: Floats
    least_job: Floats
    least_shots: Indices
    #: Equal for arms that can share a job.
    groups: Indices
    is_priced: bool
    #: In one job.
    most_circuits: float = math.inf

    @classmethod
    def of(cls, arms: Arms) -> "PriceList":
        everyone = range(len(arms))
        job, circuit, shot, query, least_job = np.array([arms.prices(a) for a in everyone], float).T
        least = np.array([arms.shot_limits(arm)[0] for arm in everyone])
        numbers: dict[object, int] = {}
        groups = np.array([numbers.setdefault(arms.job_group(a), len(numbers)) for a in everyone])
        limits = np.array([arms.circuit_limit(arm) for arm in everyone])
        # Where each circuit is a job of its own, the circuit's price holds the fee.
        job[limits == 1] = 0.0
        return cls(
            job, circuit, shot + query, least_job, least, groups, arms.is_priced, limits.min()
        )

    def price(self, requests: Sequence[Request]) -> float:
        arms, shots = np.array([(each.arm, each.shots) for each in requests]).T
        return float(self._price(arms, self.shot[arms] @ shots))

    def fee(self, arms: Indices) -> float:
        """The price of a job without its shots, if it has a circuit for each entry of `arms`."""
        return float(self.job[self._one_for_each_job(arms)].sum() + self.circuit[arms].sum())

    def least_fee(self, arms: Indices) -> float:
        """`fee`, or the least price of a job if that is more."""
        return max(self.fee(arms), float(self.least_job.max()))

    def circuit_fee(self, arm: int) -> float:
        """The fee of one of the arm's circuits, in its shots."""
        return float(self.circuit[arm] / (self.shot[arm] or math.inf))

    def least_size(self, arms: Indices, shares: Floats, most: float) -> float:
        """The size, up to `most`, at which a job's shots are worth its fee. See `job_size`."""
        rate, fee = float(self.shot[arms] @ shares), self.fee(arms)
        included = float(self._price(arms, np.zeros(()))) - fee
        return min(max(_SHOTS_TO_FEE * fee, included) / rate, most) if rate else most

    def job_size(
        self, arms: Indices, shares: Floats, needs: Floats, spent: float, overhead: float = 0.0
    ) -> int:
        """The size of job that has the lowest price for each useful shot.

        A shot is useful if its comparison is still open when it is taken. Small jobs waste fees,
        and large ones waste shots.

        Args:
            arms: The arm of each circuit.
            shares: Each circuit's shots in a job of size 1.
            needs: Sizes that would end the comparisons, from `sizes_to_finish`.
            spent: The price of the jobs so far.
            overhead: Without a tariff, the queries that each circuit's time is worth.
        """
        rate, most = float(self.shot[arms] @ shares), min(300 * needs.max(), _SIZES[-1])
        sizes = np.unique(np.ceil(np.clip(_SIZES, self.least_size(arms, shares, most), most)))
        waiting = (
            _WAITING * spent if self.is_priced else _UNPRICED_WAITING * spent + overhead * len(arms)
        )
        prices = self._price(arms, rate * sizes) + waiting
        # The real need is taken to be exponential about its forecast. A sample of them is enough.
        needs = np.sort(needs, axis=None)[:: -(-needs.size // 300)]
        useful = -np.expm1(-sizes[:, None] / needs) @ needs
        return int(sizes[np.argmin(prices / useful)])

    def _price(self, arms: Indices, shots: Floats) -> Floats:
        least = self.least_job[self._one_for_each_job(arms)].sum()
        return np.maximum(self.fee(arms) + shots, least)

    def _one_for_each_job(self, arms: Indices) -> Indices:
        return arms[np.unique(self.groups[arms], return_index=True)[1]]


class OpenTests(Protocol):
    """For each arm's open test: the estimated gap, its variance, and the nats that it lacks."""

    @property
    def gaps(self) -> Floats: ...

    @property
    def variances(self) -> Floats: ...

    @property
    def deficits(self) -> Floats: ...


def sizes_to_finish(
    tests: OpenTests, arms: Indices, unit_variances: Floats, first_gap: float
) -> Floats:
    """The size of job that would end each arm's comparison, with a column for each likely gap.

    Args:
        unit_variances: The variance of each gap, as a job of size 1 estimates it.
        first_gap: The gap to expect before any data, in deviations of that estimate.
    """
    unit = unit_variances[:, None]
    variances = 1 / (1 / tests.variances[arms, None] + 1 / (first_gap**2 * unit))
    gaps = np.maximum(tests.gaps[arms, None] + np.sqrt(variances) * _LIKELY_GAPS, 0)
    # A gap below its own deviation cannot be planned for yet.
    nats_a_shot = (gaps**2 + variances) / (2 * unit)
    return _MARGIN * (tests.deficits[arms, None] + _EXTRA_NATS) / nats_a_shot
