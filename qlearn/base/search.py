"""The one measurement that needs a strong oracle: a search of the arms in superposition."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from qlearn.base.amplification import fixed_point_phases
from qlearn.base.angles import RIGHT_ANGLE, Floats
from qlearn.base.measurements import Tapered

_GRID_POINTS_A_TERM = 16
_TAYLOR_TERMS = 16
# Up to this many cosines are faster than the Fourier transforms.
_FEW_TERMS = 4096


@dataclass(frozen=True)
class Threshold:
    """A tapered estimate that marks an arm if it reads an angle above about `angle`."""

    angle: float
    size: int
    half_width: float

    @property
    def _points(self) -> int:
        return 1 << (self.size - 1).bit_length()

    @property
    def _edge(self) -> int:
        """The lowest marked reading, in halves of the distance between two readings."""
        return min(max(round(self.angle / RIGHT_ANGLE * self._points) + 1, 2), self._points)

    @property
    def shot(self) -> Tapered:
        # These two offsets put the readings of +θ and of −θ on the same angles.
        return Tapered(self.size, self.half_width, self._edge % 2 * math.pi / self._points)

    @property
    def marked(self) -> range:
        """The readings of the estimation wires that mark an arm."""
        first = (self._edge + 1) // 2
        return range(first, first + self._points - self._edge + 1)

    def chance(self, angles: Any) -> Floats:
        """The probability that an arm at each of `angles` is marked."""
        distinct, places = np.unique(angles, return_inverse=True)
        return np.clip(_cosine_sum(self._series(), 2 * distinct), 0.0, 1.0)[places]

    def least_chance(self, angle: float) -> float:
        """A lower bound on `chance` from `angle` up to π/2."""
        series, points = self._series(), _GRID_POINTS_A_TERM * self._points
        beyond = np.fft.rfft(series, points).real[math.ceil(angle / math.pi * points) :]
        least = beyond.min(initial=self.chance([angle])[0])
        # By Bernstein's inequality, a polynomial within [0, 1] sags no more between grid points.
        return float(least - (2 * math.pi * self.size / points) ** 2 / 16)

    def _series(self) -> Floats:
        """The coefficients of `chance` in cos 2θ, cos 4θ, …, after the constant."""
        size, points, marked = self.size, self._points, len(self.marked)
        power = np.abs(np.fft.rfft(self.shot.window, 2 * points)) ** 2
        lags = np.arange(1, size)
        band = np.sin(np.pi * (lags * marked % (2 * points)) / points)
        band *= (-1.0) ** lags / np.sin(np.pi * lags / points)
        return np.concatenate([[marked], 2 * np.fft.irfft(power)[1:size] * band]) / points


@dataclass(frozen=True)
class Search:
    """Amplify the arms that a threshold marks. The outcome is k + 1 for arm k, or 0 for none.

    The index starts evenly on the first `arms` values, less those in `skipped`. The `steps` have
    the fixed-point phases of Yoder, Low and Chuang, so they cannot overshoot: if the marked share
    of the state is `share` or more, outcome 0 has probability at most `miss`. With a `share` of 0
    they are Grover's steps.

    With a `sieve`, the search is nested. It starts from the state that the sieve leaves,
    unmeasured, and marks only arms that the sieve has found and that are not in `skipped`.
    """

    arms: int
    threshold: Threshold
    steps: int = 0
    share: float = 0.0
    skipped: tuple[int, ...] = ()
    sieve: "Search | None" = None

    @property
    def passes(self) -> int:
        """How often the estimate runs, forwards or backwards."""
        return 2 * self.steps + 1

    @property
    def queries(self) -> int:
        # All estimates of a pass share the one query that prepares the arm's state.
        return self.passes * (self.threshold.size + (self.sieve.queries if self.sieve else 1))

    @property
    def extra_wires(self) -> int:
        """The sieve's wires, then those that are read."""
        return self.read_wires + (self.sieve.extra_wires if self.sieve else 0)

    @property
    def read_wires(self) -> int:
        """The estimate's wires. A nested search has one before them, for the sieve's verdict."""
        return self.threshold.shot.extra_wires + bool(self.sieve)

    @property
    def marked(self) -> range:
        """The readings of those wires that find an arm."""
        own, passed = self.threshold.marked, 2 ** (self.read_wires - 1) if self.sieve else 0
        return range(own.start + passed, own.stop + passed)

    @property
    def thresholds(self) -> list[Threshold]:
        """From the innermost sieve's to its own."""
        return [*(self.sieve.thresholds if self.sieve else ()), self.threshold]

    @property
    def miss(self) -> float:
        return math.cosh(self.passes * math.atanh(math.sqrt(self.share))) ** -2

    @property
    def weights(self) -> Floats:
        """Each arm's probability at the start of a search that has no sieve."""
        weights = np.ones(self.arms)
        weights[list(self.skipped)] = 0
        return weights / weights.sum()

    @property
    def phases(self) -> list[tuple[float, float]]:
        """For each step, the phase on the marked readings and then that on the start."""
        return list(
            map(tuple, fixed_point_phases(np.arange(1, self.steps + 1), self.share).tolist())
        )

    def law(self, angle: Any) -> Floats:
        """`angle` holds the angles of all arms."""
        start = self.sieve.law(angle)[1:] if self.sieve else self.weights
        marked = start * self.threshold.chance(angle)
        marked[list(self.skipped)] = 0
        total = min(float(marked.sum()), 1.0)
        none = float(self.none(total))
        return np.concatenate([[none], marked * ((1 - none) / total if total else 0.0)])

    def none(self, share: Any) -> Floats:
        """The probability of outcome 0, if this `share` of the state is marked."""
        # A Chebyshev polynomial, as a cosine that turns hyperbolic where too little is marked.
        turn = np.arccos(np.sqrt((1 - share) / (1 - self.share)) + 0j)
        return np.minimum(self.miss * np.abs(np.cos(self.passes * turn)) ** 2, 1.0)

    def share_for(self, none: float) -> float:
        """The greatest marked share at which outcome 0 has the probability `none` or more."""
        if none <= self.miss:
            return 1.0
        turn = math.acosh(math.sqrt(none / self.miss)) / self.passes
        return 1 - (1 - self.share) * math.cosh(turn) ** 2

    def stored(self) -> dict[str, Any]:
        mark = self.threshold
        return {
            "kind": "Search",
            "arms": self.arms,
            "threshold": {"angle": mark.angle, "size": mark.size, "half_width": mark.half_width},
            "steps": self.steps,
            "share": self.share,
            "skipped": self.skipped,
            **({"sieve": self.sieve.stored()} if self.sieve else {}),
        }


def _cosine_sum(series: Floats, at: Floats) -> Floats:
    """Σ series[l] cos(l x) to rounding, by Taylor's series about the nearest point of an FFT."""
    if len(at) * len(series) <= _FEW_TERMS:
        return np.cos(np.outer(at, np.arange(len(series)))) @ series
    points = 4 << (len(series) - 1).bit_length()
    nearest = np.rint(at / (2 * np.pi) * points).astype(int)
    offsets = at * points - 2 * np.pi * nearest
    slopes = -1j * np.arange(len(series)) / points
    terms, powers, total = series.astype(complex), np.ones(len(at)), np.zeros(len(at))
    for order in range(1, _TAYLOR_TERMS + 1):
        total += np.fft.fft(terms, points).real[nearest % points] * powers
        terms *= slopes / order
        powers *= offsets
    return total
