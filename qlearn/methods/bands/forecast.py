"""Where to cut a reward, and how finely to measure each band. No guarantee rests on this.

Rewards are shares of their own range. A band of width w at the angle θ, measured to ±x, leaves
about w (x sin 2θ + x² |cos 2θ|) in the interval's half-width, and costs in proportion to 1/x. See
"Choosing the cuts" in docs/theory/estimation.md. The constants were tuned on random distributions.
"""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, Floats, angle_of, mean_of
from qlearn.base.bands import Band

# Cuts are tried at these distances from the median.
_DISTANCES = 2.0 ** (-np.arange(41) / 2)
# Cuts are multiples of this, so that 1 − (1 − cut) is exactly the cut.
_GRID = 2.0**-48
# A shot of M points errs in the angle by about this over M.
_ERROR_TIMES_SIZE = 1.5
# Plans allow for an angle that is this many errors nearer to π/4 than its shot found.
_MARGIN = 1.3
# Where a band has had no shot: the same for its forecast, and a factor on the term in x².
_FIRST_MARGIN, _FIRST_BEND = 0.3, 3.0
# This many runs' worth of chance is taken to lie beyond the rewards that were seen.
_UNSEEN = 0.5
# A window's errors have heavy tails, so a shot this many errors from its forecast is in doubt.
_SURPRISE = 6.0
# A first look at a band is this many times coarser than its planned shot at least.
_LEAST_COARSENING = 3.5
_MULTIPLIERS = 48


class Step(NamedTuple):
    """A band that needs a shot."""

    band: Band
    #: The error in the angle that the shot may have.
    half_width: float
    #: That of a rough shot which should come first, since it would save more than it costs, or 0.
    look: float
    #: How far its angle seems to be from 0 or π/2.
    angle: float


class Forecast:
    """A guess at a reward's distribution, from plain runs and then from shots on its bands.

    Args:
        rewards: Those of all readings.
        runs: How often each came up in plain runs.
        finest: No two cuts need be closer than this.
    """

    def __init__(self, rewards: Floats, runs: Floats, finest: float) -> None:
        self._runs, seen, weights = runs.sum(), rewards[runs > 0], runs[runs > 0] / runs.sum()
        median = np.quantile(seen, 0.5, weights=weights, method="inverted_cdf")
        offsets = np.abs(seen - median)
        far = _DISTANCES[max(weights @ offsets / 2, finest) < _DISTANCES]
        cuts = _nearest(np.unique(rewards), np.r_[0, median - far, median, median + far, 1])
        self._cuts = cuts = np.unique(np.round(cuts / _GRID) * _GRID)
        self._offsets = cuts - np.round(median / _GRID) * _GRID
        self._is_above, widths = self._offsets[:-1] >= 0, np.diff(cuts)
        # For each cell between two cuts: ∫ P(X > t) dt above the median, and ∫ P(X < t) dt below.
        passed = weights @ np.clip(seen[:, None] - cuts[:-1], 0, widths)
        self._masses = np.where(self._is_above, passed, widths - passed).clip(0)
        self._masses += _UNSEEN * offsets.max() / self._runs * self._tail(offsets.max())
        #: For each band that has had a shot: its angle, the margin for that, and the doubt in it.
        self._measured: dict[tuple[int, int], tuple[float, float, float]] = {}

    def add(self, band: Band, angle: float, size: int) -> None:
        """Take in the angle that a shot of this size found."""
        if not np.isin(band, self._cuts).all():
            return
        first, last = self._cuts.searchsorted(band).tolist()
        error, surprise = _ERROR_TIMES_SIZE / size, abs(angle - self._angles()[0][first, last])
        doubt = surprise if surprise > _SURPRISE * error else error
        self._measured[first, last] = angle, _MARGIN * error, doubt
        if self._is_above[first] != self._is_above[last - 1]:
            return
        masses, rarer = (
            self._masses[first:last],
            angle if self._is_above[first] else RIGHT_ANGLE - angle,
        )
        least, most = (band[1] - band[0]) * mean_of(rarer + np.array([-error, error]))
        if (lacking := least - masses.sum()) > 0:
            # Plain runs missed it, so it is far out.
            inner = np.abs(self._offsets[[first, last]]).min()
            tail = self._tail(max(inner, self._runs * lacking))[first:last]
            masses += lacking * tail / tail.sum()
        elif masses.sum() > most:
            masses *= most / masses.sum()

    def plan(self, aim: float, held: Mapping[Band, float]) -> list[Step]:
        """The shots that should bring the half-width to `aim` with the fewest queries.

        `held` has the half-widths that earlier shots left. For a Lagrange multiplier λ, each band
        costs 1/x + λ × its half-width, and the best cuts are a shortest path from 0 to 1.
        """
        cuts, (angles, margins, doubts) = self._cuts, self._angles()
        angles, widths = np.minimum(angles, RIGHT_ANGLE - angles), np.abs(cuts - cuts[:, None])
        allowed = np.minimum(angles + margins, RIGHT_ANGLE / 2)
        slopes, bends = widths * np.sin(2 * allowed), _FIRST_BEND * widths * np.cos(2 * allowed)
        kept = widths / 2
        for pair in self._measured:
            bends[pair] /= _FIRST_BEND
            kept[pair] = held.get(tuple(cuts[list(pair)].tolist()), kept[pair])

        multipliers = np.geomspace(1 / aim, 32 / aim**2, _MULTIPLIERS)[:, None]
        rows, shape = np.arange(_MULTIPLIERS), (_MULTIPLIERS, len(cuts))
        # For the best path to each cut: its cost, its half-width, its last band's 1/x and start.
        costs, reached, sizes = np.zeros((3, *shape))
        starts = np.zeros(shape, dtype=np.intp)
        for end in range(1, len(cuts)):
            slope, bend, old = slopes[:end, end], bends[:end, end], kept[:end, end]
            # The best 1/x where either term outweighs the other, and nearly so in between.
            size = np.cbrt((multipliers * slope) ** 1.5 + 2 * multipliers * bend)
            left = (slope + bend / size) / size
            is_shot = size + multipliers * left < multipliers * old
            size, left = size * is_shot, np.where(is_shot, left, old)
            totals = costs[:, :end] + size + multipliers * left
            starts[:, end] = best = totals.argmin(axis=1)
            costs[:, end], sizes[:, end] = totals[rows, best], size[rows, best]
            reached[:, end] = reached[rows, best] + left[rows, best]

        row, path = np.argmax(reached[:, -1] <= aim), [len(cuts) - 1]
        while path[0]:
            path.insert(0, starts[row, path[0]])
        shot = [pair for pair in pairwise(path) if sizes[row, pair[1]]]
        if not shot:
            return []
        # The multiplier is from a grid, so all shots are made coarser by what that leaves spare.
        pairs = tuple(np.transpose(shot))
        halves = 1 / sizes[row, pairs[1]]
        linear, square = slopes[pairs] @ halves, bends[pairs] @ halves**2
        room = aim - reached[row, -1] + linear + square
        halves *= 2 * room / (linear + math.sqrt(linear**2 + 4 * square * room))
        # A look to ±z costs 1/z, and leaves a margin of about z cot 2θ in the later shot's 1/x.
        looks = np.sqrt(halves * np.tan(2 * angles[pairs]) / 2)
        looks *= (_LEAST_COARSENING * halves < looks) & (looks < doubts[pairs])
        bands = zip(*(cuts[each].tolist() for each in pairs), strict=True)
        return list(map(Step, bands, halves.tolist(), looks.tolist(), angles[pairs].tolist()))

    def _angles(self) -> tuple[Floats, Floats, Floats]:
        """For the band between any two cuts: its angle, the margin for that, and its doubt."""
        cuts = self._cuts
        sums = np.r_[
            0, np.where(self._is_above, self._masses, np.diff(cuts) - self._masses).cumsum()
        ]
        angles = angle_of((sums - sums[:, None]) / (cuts - cuts[:, None] + np.eye(len(cuts))))
        doubts = np.minimum(np.minimum(angles, RIGHT_ANGLE - angles), 0.5 / math.sqrt(self._runs))
        margins = _FIRST_MARGIN * doubts
        for pair, found in self._measured.items():
            angles[pair], margins[pair], doubts[pair] = found
        return angles, margins, doubts

    def _tail(self, reach: float) -> Floats:
        """Each cell's share of a tail in which P(|X − median| > d) falls as 1/(reach + d)³."""
        reach = max(reach, _GRID)
        return np.abs(np.diff((reach / (reach + np.abs(self._offsets))) ** 2))


def _nearest(rewards: Floats, wanted: Floats) -> Floats:
    """A cut between two neighbouring rewards gains nothing over one at either."""
    return rewards[np.searchsorted((rewards[1:] + rewards[:-1]) / 2, wanted)]
