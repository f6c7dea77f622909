"""What is known of single arms, and the δ that is left to spend."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, angle_of
from qlearn.base.protocols import Arms
from qlearn.methods.papers.phase_estimation import tapered

# The miss probability of an estimate that only steers.
_ROUGH_MISS = 0.05


class DeltaBudget:
    """Shares of δ. However many are taken, some is left, and the nth is polynomially small."""

    def __init__(self, delta: float) -> None:
        self.left = delta
        self._taken: Counter[str] = Counter()

    def offer(self, purpose: str, first_share: float) -> float:
        return self.left * first_share / (1 + self._taken[purpose])

    def take(self, purpose: str, amount: float) -> None:
        self._taken[purpose] += 1
        self.left -= amount


class ArmEstimates:
    """Rough angles, which only steer the search, and confidence bounds, which use up some of δ."""

    def __init__(self, arms: Arms, count: int, rng: np.random.Generator) -> None:
        self._arms, self._rng = arms, rng
        self.angles: dict[int, float] = {}
        self.radii: dict[int, float] = {}
        self.lower = np.zeros(count)
        self.upper = np.full(count, RIGHT_ANGLE)

    def ranked(self) -> list[int]:
        return sorted(self.angles, key=self.angles.__getitem__, reverse=True)

    def measure(self, radii: dict[int, float], miss: float | None = None) -> None:
        """Estimate each arm to its radius. With a `miss` for each, set its bounds as well."""
        for radius, which in _batches(radii):
            intervals = tapered(self._arms, which, radius, miss or _ROUGH_MISS, self._rng)
            for arm, interval in zip(which, intervals, strict=True):
                self.angles[arm], self.radii[arm] = float(angle_of(interval.value)), radius
                if miss:
                    self.lower[arm], self.upper[arm] = angle_of(interval[1:])


def _batches(radii: dict[int, float]) -> Sequence[tuple[float, list[int]]]:
    """Radii rounded down to quarter powers of two, so that arms share windows and jobs."""
    batches: dict[float, list[int]] = {}
    for arm, radius in radii.items():
        batches.setdefault(float(2 ** (np.floor(4 * np.log2(radius)) / 4)), []).append(arm)
    return list(batches.items())
