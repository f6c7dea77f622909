"""Sample means, and ever narrower intervals, for the algorithms that compare those."""

from collections.abc import Callable, Sequence

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.base.measurements import Amplified, Request
from qlearn.base.protocols import Arms, Interval


class Tally:
    def __init__(self, arms: Arms) -> None:
        self._arms = arms
        self.successes, self.shots = np.zeros((2, len(arms)))

    @property
    def means(self) -> Floats:
        """Sample means, and ½ for an arm that has not run."""
        halves = np.full(len(self.shots), 0.5)
        return np.divide(self.successes, self.shots, out=halves, where=self.shots > 0)

    def measure(self, requests: Sequence[Request]) -> None:
        """Run one batch of plain runs, and count the shots that come back."""
        for request, counts in zip(requests, self._arms.measure(requests), strict=True):
            self.successes[request.arm] += counts.get(1, 0)
            self.shots[request.arm] += sum(counts.values())

    def ranked(self, which: Indices, rng: np.random.Generator) -> Indices:
        """These arms, best first and with ties at random."""
        which = rng.permutation(which)
        return which[np.argsort(-self.means[which], kind="stable")]


class Intervals:
    """One interval for each arm, at first all of [0, 1]."""

    def __init__(self, arms: int) -> None:
        self.values = np.full(arms, 0.5)
        self.lower = np.zeros(arms)
        self.upper = np.ones(arms)

    def set(self, which: Sequence[int], intervals: Sequence[Interval]) -> None:
        for arm, interval in zip(which, intervals, strict=True):
            self.values[arm], self.lower[arm], self.upper[arm] = interval


class SampleMeans(Intervals):
    """Intervals of a given radius around the means of plain runs."""

    def __init__(self, arms: Arms) -> None:
        super().__init__(len(arms))
        self.tally = Tally(arms)

    def sample(self, which: Sequence[int]) -> None:
        # The bounds hold after every shot. Looking only after each 2% more wastes 1% of the
        # queries on average, and saves nearly all of the jobs.
        shots = self.tally.shots
        self.tally.measure([Request(arm, Amplified(), int(shots[arm]) // 50 or 1) for arm in which])

    def widen(self, which: Sequence[int], radius: Callable[[Floats], Floats]) -> None:
        """Set the intervals of `which` from a radius that depends on an arm's shots."""
        shots = self.tally.shots[which]
        values, radii = self.tally.successes[which] / shots, radius(shots)
        self.values[which] = values
        self.lower[which], self.upper[which] = values - radii, values + radii
