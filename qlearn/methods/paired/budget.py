"""The likeliest best of arms with rewards, from a fixed budget of plain runs."""

import math

import numpy as np

from qlearn.base.errors import InputError
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Job, Standing
from qlearn.base.rewards import Rewards
from qlearn.methods.loop import Method
from qlearn.methods.paired.allocation import GroupShots
from qlearn.methods.paired.sizing import PriceList
from qlearn.methods.paired.values import ValueModel
from qlearn.methods.pricing import rounds_worth_paying

_MOST_JOBS = 6
# So many arms stay in to the end.
_FINALISTS = 4
# A job is worth sending with this many shots for each circuit.
_SHOTS_A_CIRCUIT = 15


class BudgetedValues(Method):
    """Spends the budget in a few equal jobs, each on the comparisons that look closest.

    Each job drops the same share of the arms, as in halving. Shots that were spread over them all
    would leave the leaders unresolved.
    """

    def __init__(self, arms: Arms, rewards: Rewards) -> None:
        self._arms, self._origin = arms, rewards.origin
        self._model, self._prices = ValueModel(rewards), PriceList.of(arms)
        self._jobs_left: int | None = None
        #: The entrants that are still in, best first once there are outcomes.
        self._alive = np.arange(len(self._model.estimates.scores))

    def variance(self) -> float:
        """That of a gap after an even split of the whole budget, before any data."""
        allocation = self._allocation()
        left = allocation.most_shots(self._arms, self._prices)
        return float(allocation.shots.sum() / left) if left >= len(allocation.circuits) else np.inf

    def ask(self) -> list[Request]:
        arms, prices, allocation = self._arms, self._prices, self._allocation()
        if self._jobs_left is None:
            self._jobs_left = self._jobs_worth_sending(allocation)
        while left := self._jobs_left:
            size = min(allocation.most_shots(arms, prices, left) / left, arms.max_shots / 2)
            if requests := allocation.payable(size, arms, prices):
                return requests
            self._jobs_left -= 1
        return []

    def reads(self, request: Request) -> bool:
        return self._model.reads(request)

    def tell(self, job: Job) -> None:
        everyone = np.ones(len(self._model.estimates.scores), dtype=bool)
        self._model.add(job.requests, job.counts, everyone)
        scores, count = self._model.estimates.scores, len(self._alive)
        if self._jobs_left:
            count = max(math.ceil(count ** (1 - 1 / self._jobs_left)), _FINALISTS)
            self._jobs_left -= 1
        self._alive = self._alive[np.argsort(-scores[self._alive], kind="stable")[:count]]

    def standing(self) -> Standing:
        means, count = self._origin + self._model.means, len(self._arms)
        return Standing(means, np.zeros(count), np.ones(count), top=[int(self._alive[0]) % count])

    def _jobs_worth_sending(self, allocation: GroupShots) -> int:
        arms, prices = self._arms, self._prices
        if not allocation.payable(0, arms, prices):
            raise InputError(
                f"The observables need {len(allocation.circuits):,} circuits, and the budget "
                "cannot pay for a shot of each. Raise it."
            )
        jobs = allocation.most_shots(arms, prices) / (_SHOTS_A_CIRCUIT * len(allocation.circuits))
        if fee := prices.least_fee(allocation.arms):
            worth = rounds_worth_paying(arms.remaining_cost / fee, len(arms))
            jobs = min(jobs, worth, _MOST_JOBS / 2)
        return int(np.clip(jobs, 1, _MOST_JOBS))

    def _allocation(self) -> GroupShots:
        """Shots that give each gap to the leader a variance in proportion to its square."""
        estimates = self._model.estimates
        leader, rivals = int(self._alive[0]), self._alive[1:]
        gaps, variances = (
            estimates.scores[leader] - estimates.scores[rivals],
            estimates.variances(leader, rivals),
        )
        if np.isfinite(variances).all():
            demands = self._model.to_compare(np.full_like(rivals, leader), rivals)
            # A gap below its own deviation may be anything of that size.
            targets = gaps**2 + variances
        else:
            # There is no leader yet, so each arm is held against the next.
            ring = np.arange(len(estimates.scores))
            demands, targets = self._model.to_compare(ring, np.roll(ring, 1)), np.ones(len(ring))
        return demands.allocate(targets, np.zeros(len(targets)), self._prices)
