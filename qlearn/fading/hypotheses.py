"""What "decay" assumes, as ranges of probabilities over boxes of its unknowns.

An arm has an angle θ, a loss ℓ, and a drift b for odd and for even depths. A shot of n queries
succeeds with about the probability b + c (sin²(nθ) − b), for a contrast c from (1 − ℓ)^n to
(1 − ℓ)^(n − 1). After that, readout may turn the outcome round.
"""

from typing import Any, NamedTuple

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, Floats

#: The rows of a box's corners. The drift of depth n is in row DRIFT + n % 2.
ANGLE, LOSS, DRIFT = range(3)
# A chance may miss the formula by a share of the loss, and by a little more for coherent errors.
_PLAIN_SLACK, _PLAIN_COHERENT = 0.05, 1e-4
_DEEP_SLACK, _MOST_DEEP_SLACK, _DEEP_COHERENT = 0.3, 0.04, 2e-3

_FIRST_ANGLES = np.linspace(0, RIGHT_ANGLE, 19)
_FIRST_LOSSES = np.array([0, 0.003, 0.01, 0.025, 0.06, 0.12, 0.25, 0.5, 1])
_TINY = 1e-12


class Boxes(NamedTuple):
    """The least and greatest value of each unknown, shaped (4, boxes)."""

    low: Floats
    high: Floats

    @classmethod
    def covering(cls) -> "Boxes":
        angle, loss = np.indices((len(_FIRST_ANGLES) - 1, len(_FIRST_LOSSES) - 1)).reshape(2, -1)
        drift = np.zeros(len(angle))
        return cls(
            np.array([_FIRST_ANGLES[angle], _FIRST_LOSSES[loss], drift, drift]),
            np.array([_FIRST_ANGLES[angle + 1], _FIRST_LOSSES[loss + 1], drift + 1, drift + 1]),
        )

    def take(self, which: Any) -> "Boxes":
        return Boxes(self.low.take(which, axis=1), self.high.take(which, axis=1))

    def joined(self, others: "Boxes") -> "Boxes":
        return Boxes(np.hstack([self.low, others.low]), np.hstack([self.high, others.high]))

    def halves(self, rows: Any) -> "Boxes":
        """Each box, cut across the unknown in its row."""
        is_cut, middle = np.arange(4)[:, None] == rows, (self.low + self.high) / 2
        lower = Boxes(self.low, np.where(is_cut, middle, self.high))
        return lower.joined(Boxes(np.where(is_cut, middle, self.low), self.high))

    def points(self, rng: np.random.Generator) -> "Boxes":
        """Each box narrowed to one of its points."""
        points = rng.uniform(self.low, self.high)
        return Boxes(points, points)

    def plain_range(self, misread: float) -> tuple[Floats, Floats]:
        """The least and greatest chance that a plain run succeeds."""
        loss = self.high[LOSS]
        low, high = np.sin(self.low[ANGLE]) ** 2, np.sin(self.high[ANGLE]) ** 2
        low += loss * np.minimum(self.low[DRIFT + 1] - low, 0)
        high += loss * np.maximum(self.high[DRIFT + 1] - high, 0)
        return _widened(low, high, _PLAIN_SLACK * loss + _PLAIN_COHERENT, misread)

    def deep_range(self, depths: Any, misread: float) -> tuple[Floats, Floats]:
        """The same for shots of 2 queries or more, with a row for each of `depths`."""
        # Single precision is several times faster, and `_fringe_range` allows for its rounding.
        column, drifts = depths[:, None].astype(np.float32), DRIFT + depths % 2
        starts, stops = self.low.astype(np.float32), self.high.astype(np.float32)
        low, high = _fringe_range(column, starts[ANGLE], stops[ANGLE])
        least, most = contrast(stops[LOSS], column), contrast(starts[LOSS], column - 1)
        floor, ceiling = starts[drifts], stops[drifts]
        low, high = low - floor, high - ceiling
        low = floor + np.minimum(least * low, most * low)
        high = ceiling + np.maximum(least * high, most * high)
        slack = np.minimum(_DEEP_SLACK * stops[LOSS], _MOST_DEEP_SLACK) + _DEEP_COHERENT
        return _widened(low, high, slack, misread)


def contrast(loss: Any, depth: Any) -> Floats:
    # Numbers near underflow make the processor crawl.
    return np.exp(np.maximum(depth * np.log1p(-np.minimum(loss, 1 - 1e-7)), -30))


def log_likelihood(chance: Any, zeros: Any, ones: Any) -> Floats:
    return ones * np.log(chance) + zeros * np.log(1 - chance)


def best_fit(low: Any, high: Any, zeros: Any, ones: Any) -> Floats:
    """An upper bound on the log-likelihood of chances from `low` to `high`."""
    nearest = np.minimum(np.maximum(ones / (zeros + ones), low), high)
    # This is finite at chances of 0 and 1.
    return ones * np.log(nearest + _TINY) + zeros * np.log(1 - nearest + _TINY)


def _widened(low: Floats, high: Floats, slack: Floats, misread: float) -> tuple[Floats, Floats]:
    kept = 1 - misread
    return kept * np.maximum(low - slack, 0), misread + kept * np.minimum(high + slack, 1)


def _fringe_range(depth: Any, start: Floats, stop: Floats) -> tuple[Floats, Floats]:
    """The least and greatest sin²(nθ) for θ from `start` to `stop`."""
    middle, reach = depth * ((start + stop) / 2), depth * ((stop - start) / 2 + 1e-6)
    from_trough = np.abs(middle - np.pi * np.rint(middle / np.pi))
    low, high = np.maximum(from_trough - reach, 0), np.minimum(from_trough + reach, RIGHT_ANGLE)
    return np.sin(low) ** 2, np.sin(high) ** 2
