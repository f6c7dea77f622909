"""What the estimators share."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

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


def settled(guess: float, lower: float, upper: float, epsilon: float) -> Interval:
    """The interval, with `guess` moved into it, and within ε of both ends if it can be."""
    least, most = lower, upper
    if upper - lower <= 2 * epsilon:
        least, most = max(lower, upper - epsilon), min(upper, lower + epsilon)
    return Interval(float(np.clip(guess, least, most)), lower, upper)


def runs_for_median(miss: float, delta: float) -> int:
    """The least odd number of runs of which a majority miss with probability at most `delta`."""
    return next(runs for runs in count(1, 2) if bdtrc(runs // 2, runs, miss) <= delta)


def median(values: Sequence[float]) -> float:
    return float(np.sort(values)[len(values) // 2])
