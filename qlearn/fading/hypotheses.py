"""What "decay" assumes, as ranges of probabilities over cells of its unknowns.

A shot of n queries is sound with probability about (1 − loss)^n, and then succeeds with probability
sin²(nθ). Otherwise it succeeds with a probability that is its drift. A plain run may have any
drift. Those of deeper shots stay in one band for odd n and in one for even n. After that, readout
may turn the outcome round.
"""

from typing import Any, NamedTuple

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, Floats

#: The edges of the classes of loss, which is the share of contrast that one query takes.
LOSSES = np.concatenate([[0, 1e-4, 3e-4, 6e-4], np.geomspace(1e-3, 0.3, 19), [0.45, 0.7, 1]])
#: The middles of the bands of drift. They overlap by half.
DRIFTS = np.arange(1, 8) / 8
_HALF_BAND = 1 / 8
# The first queries of a shot have no reflection about |0⟩ beside them, and may be spared.
_SPARED = 2


class Cells(NamedTuple):
    """Each is a range of the ideal angle θ, and a class of loss."""

    start: Floats
    stop: Floats
    least_loss: Floats
    most_loss: Floats

    @classmethod
    def covering(cls, angles: int) -> "Cells":
        edges = np.linspace(0, RIGHT_ANGLE, angles + 1)
        angle, loss = np.indices((angles, len(LOSSES) - 1)).reshape(2, -1)
        return cls(edges[angle], edges[angle + 1], LOSSES[loss], LOSSES[loss + 1])

    @property
    def loss(self) -> Floats:
        return (self.least_loss + self.most_loss) / 2

    def take(self, which: Any) -> "Cells":
        return Cells(*(column[which] for column in self))

    def split(self, pieces: Any) -> "Cells":
        """Each cell's range of angles, cut into its number of equal `pieces`."""
        parents = np.repeat(np.arange(len(pieces)), pieces)
        place = np.arange(len(parents)) - (np.cumsum(pieces) - pieces)[parents]
        start, stop, *losses = self.take(parents)
        step = (stop - start) / pieces[parents]
        return Cells(start + place * step, start + (place + 1) * step, *losses)

    def points(self, rng: np.random.Generator) -> "Cells":
        """Each cell narrowed to one of its angles."""
        angles = rng.uniform(self.start, self.stop)
        return self._replace(start=angles, stop=angles)

    def plain_range(self, misread: Any) -> tuple[Floats, Floats]:
        """The least and greatest chance that a plain run succeeds."""
        sound = (1 - self.most_loss) * (1 - misread)
        return sound * np.sin(self.start) ** 2, 1 - sound * np.cos(self.stop) ** 2

    def deep_range(self, depth: Any, drift: Any, misread: float) -> tuple[Floats, Floats]:
        """The same for a shot of 2 queries or more, in the band around `drift`."""
        low, high = _fringe_range(depth, self.start, self.stop)
        least, most = (1 - self.most_loss) ** depth, (1 - self.least_loss) ** (depth - _SPARED)
        floor, ceiling = drift - _HALF_BAND, drift + _HALF_BAND
        low, high = low - floor, high - ceiling
        low = floor + np.minimum(least * low, most * low)
        high = ceiling + np.maximum(least * high, most * high)
        return low * (1 - misread), high + misread * (1 - high)

    def typical_law(self, depth: Any, drift: Any, misread: float) -> Floats:
        """The chance of outcome 1 in the middle of each cell. Only forecasts use it."""
        blur = np.sinc(depth * (self.stop - self.start) / np.pi)
        fringe = 0.5 - 0.5 * blur * np.cos(depth * (self.start + self.stop))
        sound = (1 - self.loss) ** depth * (1 - misread)
        return sound * fringe + (1 - sound) * drift


def _fringe_range(depth: Any, start: Floats, stop: Floats) -> tuple[Floats, Floats]:
    """The least and greatest sin²(nθ) for θ from `start` to `stop`."""
    first, last = depth * start / np.pi, depth * stop / np.pi
    ends = np.sin(np.pi * first) ** 2, np.sin(np.pi * last) ** 2
    has_trough = np.ceil(first) <= last
    has_crest = np.ceil(first - 0.5) <= last - 0.5
    return np.where(has_trough, 0, np.minimum(*ends)), np.where(has_crest, 1, np.maximum(*ends))
