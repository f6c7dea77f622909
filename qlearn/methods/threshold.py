"""Which arms are above a number, and which below, as read from a confidence sequence for each.

The engines keep the sequences and plan the shots. docs/theory/threshold.md has the argument.
"""

import math
from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Cutoff, Standing
from qlearn.methods.loop import Method


class Aims(NamedTuple):
    """The undecided arms, and what each should show next."""

    arms: Indices
    #: Each one's likeliest mean, or without data the threshold, and the variance of that estimate.
    means: Floats
    variances: Floats
    #: Two rows: the mean that the lower bound has to pass, and the one for the upper bound.
    #: NaN for a bound that has nothing to pass.
    targets: Floats


class ThresholdTest(Method):
    """Measures each arm until its interval is clear of the threshold, or within the tolerance."""

    def __init__(self, arms: Arms, cutoff: Cutoff) -> None:
        self._arms, self._cutoff = arms, cutoff
        #: The log e-value that rules a mean out. Each end of each interval has δ/2K.
        self._nats = math.log(2 * len(arms) / cutoff.delta)
        #: Two rows: each arm's lower and upper bound. They hold together, and at all times.
        self.bounds = np.repeat([[0.0], [1.0]], len(arms), axis=1)

    @abstractmethod
    def estimates(self) -> tuple[Floats, Floats]:
        """Each arm's mean, and the variance of that estimate, which is infinite without data."""

    @abstractmethod
    def plan(self, aims: Aims) -> list[Request]:
        """The next batch, within the limits on spending."""

    def ask(self) -> list[Request]:
        arms = np.flatnonzero(self._cutoff.verdicts(*self.bounds) == "undecided")
        if not len(arms):
            return []
        means, variances = (each[arms] for each in self.estimates())
        (threshold, low, high, _), (lower, upper) = self._cutoff, self.bounds[:, arms]
        means = np.where(np.isinf(variances), threshold, means.clip(lower, upper))
        # The verdict whose targets are furthest from the estimate needs the fewest shots.
        is_above, is_below = means > (threshold + high) / 2, means < (threshold + low) / 2
        floors = np.select([is_above, is_below | (lower >= low)], [threshold, np.nan], low)
        ceilings = np.select([is_below, is_above | (upper <= high)], [threshold, np.nan], high)
        return self.plan(Aims(arms, means, variances, np.array([floors, ceilings])))

    def standing(self) -> Standing:
        lower, upper = self.bounds
        values = self.estimates()[0].clip(lower, upper)
        return Standing(values, lower, upper, self._cutoff.status(lower, upper))
