"""Peak-EWMA, the load balancer of service meshes, among two random arms or among all."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.policies.base import BaseLearner
from qlearn.policies.policy import Policy
from qlearn.policies.vectors import Index, Number, Vector

# The cost of an arm that has a task in flight and has told no loss yet.
_UNKNOWN = 1e200


@dataclass(eq=False, repr=False, kw_only=True)
class PeakEWMAAllLearner(BaseLearner):
    decay: float = 1000.0
    timer: Callable[[], float] | None = None
    idle_decay: bool = True

    stored, sums = ("peaks", "stamps", "in_flight"), None

    def start(self) -> None:
        self.decay = checks.number("decay", self.decay, 0, strict=True)
        if not (self.timer is None or callable(self.timer)):
            raise InputError(f"timer must be a function that gives the time, not {self.timer!r}.")
        if self.memory:
            raise InputError("Peak-EWMA forgets by its decay. Leave out memory, and set decay.")
        #: Each arm's average, which is −1 before its first loss, and the time of its last loss.
        self.peaks, self.stamps, self.in_flight = self.filled(-1.0), self.filled(), self.filled()

    def now(self) -> float:
        return self.timer() if self.timer else self.rounds

    def costs(self) -> Vector:
        xp, now, rate = self.xp, self.now(), bool(self.idle_decay) / self.decay

        def cost(peak: Number, stamp: Number, tasks: Number) -> Number:
            known = peak * xp.exp(rate * xp.minimum(stamp - now, 0.0)) * (tasks + 1)
            return xp.where(peak < 0, _UNKNOWN * tasks, known)

        return xp.each(cost, self.peaks, self.stamps, self.in_flight)

    def law(self) -> Vector:
        return self.on_least(self.costs())

    def drawn(self, law: Vector, at: Index) -> tuple[Any, ...]:
        self.in_flight[at] += 1
        return ()

    def dropped(self, number: int, place: int) -> None:
        self.in_flight[place] -= 1
        self.prepared = None

    def update(self, at: Index, loss: Number, law: Vector, *notes: Any) -> None:
        xp, now, peak = self.xp, self.now(), self.peaks[at]
        kept = xp.exp(xp.minimum(self.stamps[at] - now, 0.0) / self.decay)
        is_peak = loss > peak * (kept if self.idle_decay else 1.0)
        self.peaks[at] = xp.where(is_peak | (peak < 0), loss, kept * peak + (1 - kept) * loss)
        self.stamps[at] = now
        self.in_flight[at] -= 1


class PeakEWMALearner(PeakEWMAAllLearner):
    def law(self) -> Vector:
        xp, size = self.xp, self.arms
        if size == 1:
            return self.filled(1.0)
        # An arm wins each pair with a dearer arm, and half of each tie.
        wins = np.empty((self.trials, size))
        for row, costs in zip(wins, xp.table(self.costs()), strict=True):
            order = np.sort(costs)
            row[:] = 2 * size - 1 - order.searchsorted(costs) - order.searchsorted(costs, "right")
        return xp.vector(wins / (2 * math.comb(size, 2)))


class PeakEWMA(Policy):
    """Of two random arms, plays that of least peak average × (tasks in flight + 1).

    The average jumps to any higher loss, and otherwise fades with time. The first arguments are
    those of `Policy`.

    Args:
        decay: The time in which the average fades by a factor of e, in the unit of `timer`.
        timer: Gives the time. By default it is the number of decisions, and in a simulation of
            `Queues` their milliseconds. A policy that has one cannot be saved.
        idle_decay: Whether the average also fades between losses, so that an arm is tried again.

    >>> policy = qlearn.policies.PeakEWMA(["edge", "cloud"], seed=1)
    >>> sorted(policy.ask().arm for _ in range(4))
    ['cloud', 'cloud', 'edge', 'edge']
    """

    name, learner = "peak-ewma", PeakEWMALearner


class PeakEWMAAll(Policy):
    """`PeakEWMA` among all arms, and not two. The first arguments are those of `Policy`.

    Args:
        decay: The time in which the average fades by a factor of e, in the unit of `timer`.
        timer: Gives the time. By default it is the number of decisions.
        idle_decay: Whether the average also fades between losses.

    >>> policy = qlearn.policies.PeakEWMAAll(3, seed=1)
    >>> sorted(policy.ask().arm for _ in range(3))
    [0, 1, 2]
    """

    name, learner = "peak-ewma-all", PeakEWMAAllLearner
