"""The count of queries, shots, jobs and money."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from qlearn.base.errors import OutOfBudgetError
from qlearn.base.measurements import Request
from qlearn.base.tariff import amount


class Spending(NamedTuple):
    """The two things that a user can limit."""

    queries: int = 0
    cost: float = 0.0


class Ledger:
    """What a run has spent, against a `budget` of queries and a `max_cost` that it never passes.

    A job counts at its quote until its provider bills it. Until then `max_cost` also keeps room for
    the job's *ceiling*, which is its cost under the dearer reading of a price that is not sure.

    Args:
        unit: That of the costs, or None if the prices only guide the plans and are not stated.
    """

    def __init__(
        self,
        arms: int,
        budget: int | None = None,
        max_cost: float | None = None,
        unit: str | None = "",
    ) -> None:
        self.budget = math.inf if budget is None else budget
        self.max_cost = math.inf if max_cost is None else max_cost
        self.unit = unit
        self.per_arm = [0] * arms
        self.spent = self.shots = self.jobs = 0
        #: By the bills where there are any, and by the quotes alone.
        self.cost = self.quoted = 0.0
        #: The queries of jobs whose results never came.
        self.lost = 0
        self._reserved = self._billed = self._billed_ceilings = 0.0

    @property
    def remaining(self) -> float:
        return max(self.budget - self.spent, 0)

    @property
    def remaining_cost(self) -> float:
        """By the quotes. If bills have passed their ceilings, later ones are expected to."""
        left = max(self.max_cost - self.cost - self._reserved, 0)
        is_over = self._billed > self._billed_ceilings > 0
        return left * self._billed_ceilings / self._billed if is_over else left

    def can_pay(self, needed: Spending) -> bool:
        is_within_cost = needed.cost <= self.remaining_cost and (
            # Rounding must not let the sum pass the limit either.
            not needed.cost or self.cost + needed.cost <= self.max_cost
        )
        return needed.queries <= self.remaining and is_within_cost

    def require(self, needed: Spending) -> None:
        """Raise `OutOfBudgetError` unless `can_pay`."""
        if self.can_pay(needed):
            return
        if needed.queries > self.remaining:
            shortfall = (
                f"needs {needed.queries:,} queries, and the budget has {self.remaining:,} left"
            )
            remedy = "Raise the budget"
        else:
            cost, left = (amount(x, self.unit or "") for x in (needed.cost, self.remaining_cost))
            shortfall, remedy = f"may cost {cost}, and max_cost leaves {left}", "Raise max_cost"
        if self.lost:
            shortfall += f", after {self.lost:,} queries whose results were lost"
        raise OutOfBudgetError(
            f"The next batch {shortfall}. {remedy}, or ask for less precision or confidence."
        )

    def charge(self, circuits: Sequence[Request], quote: float = 0, ceiling: float = 0) -> None:
        """Count one job."""
        self.jobs += 1
        self.cost += quote
        self.quoted += quote
        self._reserved += ceiling - quote
        for arm, measurement, shots in circuits:
            queries = measurement.queries * shots
            self.per_arm[arm] += queries
            self.spent += queries
            self.shots += shots

    def correct(self, circuit: Request, shots: int) -> None:
        """Count the `shots` that came back in place of those that were sent."""
        if difference := shots - circuit.shots:
            self.shots += difference
            self.spent += difference * circuit.measurement.queries
            self.per_arm[circuit.arm] += difference * circuit.measurement.queries

    def settle(self, quote: float, ceiling: float, bill: float) -> None:
        """Count a job at the provider's `bill`, in place of what it was charged."""
        self.cost += bill - quote
        self._reserved -= ceiling - quote
        self._billed += bill
        self._billed_ceilings += ceiling
