"""What a job's shots on one state show of any difference of two arms, without keeping the shots."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from qlearn.base.angles import Floats, Indices

#: The most numbers to hold at once, in an array with a row for each outcome.
BLOCK = 250_000


class Contrasts(NamedTuple):
    """Differences `sign × arm − rival_sign × rival`. A sign of 0 leaves that side out."""

    arms: Indices
    signs: Floats
    rivals: Indices
    rival_signs: Floats

    def among(self, arms: Indices) -> "Contrasts":
        """With each arm known by its place in `arms`, which rise."""
        first, second = (arms[:-1].searchsorted(each) for each in (self.arms, self.rivals))
        return Contrasts(first, self.signs, second, self.rival_signs)

    def matrix(self, arms: int) -> Floats:
        """A row for each arm, and a column for each contrast."""
        matrix, columns = np.zeros((arms, len(self.arms))), np.arange(len(self.arms))
        matrix[self.arms, columns] = self.signs
        matrix[self.rivals, columns] -= self.rival_signs
        return matrix

    def variances(self, covariances: Floats) -> Floats:
        i, s, j, t = self
        total = s * s * covariances[i, i] + t * t * covariances[j, j]
        return np.asarray(np.maximum(total - 2 * s * t * covariances[i, j], 0.0))


class Moments:
    """Sums over a job's shots of powers of d, which is what a shot adds to an arm, less its centre.

    Args:
        arms: Those that the job measures. They are the columns of the next two.
        bounds: For each group, the most that one of its shots can add in magnitude.
        centres: For each group, what a shot is expected to add. None if nothing is known yet.
        shots: Of each group.
        forecast: The covariances of the job's estimates.
    """

    def __init__(
        self, arms: Indices, bounds: Floats, centres: Floats | None, shots: Floats, forecast: Floats
    ) -> None:
        self.arms, self.forecast, self._shots = arms, forecast, shots
        #: Whether the shots are centred on each other instead. See "A state's first job".
        self.is_first = centres is None
        self.centres = np.zeros_like(bounds) if centres is None else centres
        falls = bounds * (1 + self.is_first)
        self._falls = _greatest_sums(np.hstack([falls - self.centres, falls + self.centres]))
        # For two arms: Σ d d′, Σ d² d′, Σ d³ d′ and Σ d² d′².
        self._sums = np.zeros((1 if self.is_first else 4, len(arms), len(arms)))
        self._extremes = np.zeros((2, len(arms)))
        # In a first job, the average over all orders of the shots adds this share to their scatter.
        self._added = (digamma(shots) + np.euler_gamma) / np.maximum(shots - 1, 1)

    def add(self, groups: Indices, times: Floats, distances: Floats) -> None:
        """Take in some outcomes: the group of each, how often it came up, and a row of its d."""
        np.minimum(self._extremes[0], distances.min(axis=0), out=self._extremes[0])
        np.maximum(self._extremes[1], distances.max(axis=0), out=self._extremes[1])
        if self.is_first:
            times = times * (1 + self._added + 1 / self._shots)[groups]
        powers = distances * times[:, None]
        self._sums[0] += powers.T @ distances
        if not self.is_first:
            squares = distances * distances
            powers *= distances
            self._sums[1] += powers.T @ distances
            self._sums[2] += (powers * distances).T @ distances
            self._sums[3] += powers.T @ squares

    def close(self, totals: Floats) -> None:
        """After the last outcome. `totals` has each group's Σ d."""
        if self.is_first:
            self._sums[0] -= totals.T * ((1 + self._added) / self._shots) @ totals
        del self.centres, self._shots, self._added

    def falls(self, contrasts: Contrasts) -> Floats:
        """The furthest below its centre that a shot could be, for each contrast of `arms`."""
        i, s, j, t = contrasts
        count = len(self.arms)
        first, second = (
            np.where(sign, arm + count * (sign > 0), -1) for arm, sign in ((i, s), (j, -t))
        )
        return np.asarray(self._falls[first, second])

    def seen_falls(self, contrasts: Contrasts) -> Floats:
        """A bound on how far below its centre any shot was."""
        i, s, j, t = contrasts
        low, high = self._extremes
        reaches = high - low if self.is_first else np.maximum(high, -low)
        return np.minimum(self.falls(contrasts), np.abs(s) * reaches[i] + np.abs(t) * reaches[j])

    def squares(self, contrasts: Contrasts) -> Floats:
        """Σ y² over the shots, where y = sign × d − rival_sign × d′."""
        return contrasts.variances(self._sums[0])

    def cubes_and_fourths(self, contrasts: Contrasts) -> tuple[Floats, Floats]:
        """Σ y³ and Σ y⁴, by the binomial theorem. A first job has none."""
        i, s, j, t = contrasts
        _, third, fourth, mixed = self._sums
        both = s * t
        cubes = s * third[i, i] - t * third[j, j] + 3 * both * (t * third[j, i] - s * third[i, j])
        fourths = s * s * fourth[i, i] + t * t * fourth[j, j]
        fourths += both * (6 * both * mixed[i, j] - 4 * (fourth[i, j] + fourth[j, i]))
        return cubes, np.maximum(fourths, 0.0)


def _greatest_sums(rows: Floats) -> Floats:
    """For each two columns, their greatest sum in any row. One more column holds zeros."""
    rows = np.hstack([np.maximum(rows, 0.0), np.zeros((len(rows), 1))])
    tops = rows.max(axis=0)
    if rows.size * len(tops) <= BLOCK:
        return np.asarray((rows[:, :, None] + rows[:, None]).max(axis=0))
    # A sum passes both columns' own greatest values only in a row where one is above half of its.
    sums = np.maximum.outer(tops, tops)
    for column, top in enumerate(tops):
        high = rows[rows[:, column] > top / 2]
        sums[column] = np.vstack([sums[column], high + high[:, column, None]]).max(axis=0)
    return np.asarray(np.maximum(sums, sums.T))
