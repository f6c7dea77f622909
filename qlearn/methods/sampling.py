"""What the estimators share."""

from collections import Counter
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Interval


def all_shots(arms: Arms, requests: Sequence[Request]) -> list[Counter[int]]:
    """Like `arms.measure`, but asks again for any shots that a device drops."""
    totals: list[Counter[int]] = [Counter() for _ in requests]
    missing = dict(enumerate(requests))
    while missing:
        for place, counts in zip(list(missing), arms.measure(list(missing.values())), strict=True):
            totals[place].update(counts)
            left = requests[place].shots - totals[place].total()
            missing[place] = requests[place]._replace(shots=left)
        missing = {place: request for place, request in missing.items() if request.shots > 0}
    return totals


class Precision(NamedTuple):
    """An estimate may err by `epsilon`, or by `relative` × |mean − `zero`| if that is more."""

    epsilon: float
    relative: float = 0.0
    zero: float = 0.0

    @classmethod
    def of(cls, given: "float | Precision") -> "Precision":
        return given if isinstance(given, Precision) else cls(given)

    def at(self, mean: float) -> float:
        """A hair less, so that rounding cannot make an interval too wide."""
        return max(self.epsilon, self.relative * abs(mean - self.zero)) * (1 - 1e-9)

    def is_met(self, lower: float, upper: float) -> bool:
        """Whether one value is near enough to every mean from `lower` to `upper`."""
        return upper - self.at(upper) <= lower + self.at(lower)


def settled(guess: float, lower: float, upper: float, epsilon: float | Precision) -> Interval:
    """The interval, with `guess` moved into it, and near enough to both ends if it can be."""
    least, most, precision = lower, upper, Precision.of(epsilon)
    if precision.is_met(lower, upper):
        least = max(lower, upper - precision.at(upper))
        most = min(upper, lower + precision.at(lower))
    return Interval(float(np.clip(guess, least, most)), lower, upper)


def runs_for_median(miss: float, delta: float) -> int:
    """The least odd number of runs of which a majority miss with probability at most `delta`."""
    return next(runs for runs in count(1, 2) if bdtrc(runs // 2, runs, miss) <= delta)


def median(values: Sequence[float]) -> float:
    return float(np.sort(values)[len(values) // 2])
