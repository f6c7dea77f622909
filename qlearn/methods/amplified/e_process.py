"""E-processes for `Amplified` shots on an ideal device, on a grid of angles that refines itself.

The e-value against θ is M(θ) = Π q(x)/p(x|θ), where q is the posterior predictive distribution of
each outcome x. Any q that is fixed beforehand gives a test martingale, so the grid and the
posterior affect only how fast M grows. p is never approximated: each cell holds a line that is
below ln M(θ) at every θ in it. See "The e-processes" and "The grid" in docs/theory/sequential.md.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qlearn.base.angles import RIGHT_ANGLE, Floats, Indices
from qlearn.methods.amplified.e_values import CROWD, VERY_MANY, LogEValues, chunks, cohorts

#: The weight that a cell's forecast gives to true angles within a distance: 0 at 0, and rising.
Prior = Callable[[Floats], Floats]

_FIRST_CELLS = 32
# A cell is halved if it is wider than these shares of an arm's standard error and of its distance
# from that arm's estimate, or if it holds this share of the arm's posterior.
_WIDTH_PER_ERROR, _WIDTH_PER_DISTANCE, _MOST_MASS = 1 / 5, 1 / 6, 1 / 4
# Nor is a cell halved for a deep shot once it is narrower than this share of that distance.
_FINEST_PER_DISTANCE = 1 / 16
# The most that a cell's width times a shot's depth may be. The bound holds up to π/2.
_WIDEST_PHASE = 1.2
# A floor under the posterior's logarithm. Numbers near underflow make the processor crawl.
_LEAST_LOG_DENSITY = -200.0
# Among very many arms, cells may be as wide as this share of a typical one's standard error.
_WIDTH_PER_ERROR_OF_MANY = 1 / 2


def is_resolved(depths: Any, widths: Floats) -> Any:
    """Whether cells are narrow enough for a depth. The others skip the shot, which is valid."""
    return depths * widths <= _WIDEST_PHASE


def blurred_law(depths: Any, middles: Floats, widths: Floats) -> Floats:
    """The mean of sin²(nθ) over each cell of width w: ½ − ½ cos(2n middle) sin(nw)/(nw)."""
    blur = depths * widths
    law = 0.5 - 0.5 * np.cos(2 * depths * middles) * np.sin(blur) / blur
    return np.clip(law, 1e-15, 1 - 1e-15)


class EProcess:
    """Two one-sided e-processes for each of `count` arms.

    The default `prior` has the mass d^⅓ within a distance d, so a gap that is ten times smaller
    costs only ⅓ ln 10 = 0.8 nats more.
    `lean` is the weight that each of a cell's two forecasts gives to its own side of the cell.
    The angles in `marks` are edges of the grid from the start.
    """

    def __init__(
        self, count: int, prior: Prior = np.cbrt, lean: float = 0.98, marks: ArrayLike = ()
    ) -> None:
        self._prior = prior
        self._lean = lean
        inner = np.linspace(0, RIGHT_ANGLE, _FIRST_CELLS + 1)[1:-1]
        # An edge that differs from a mark only by rounding would leave a cell without width.
        is_apart = ~np.isclose(inner[:, None], marks).any(axis=1)
        self._set_edges(np.unique(np.concatenate([[0, RIGHT_ANGLE], inner[is_apart], marks])))
        # Many arms start on one row, and part as their outcomes differ. Rows that are not yet in
        # use take no memory, as long as nothing is written to them.
        self._rows = np.arange(count) * (count < CROWD)
        self._rows_in_use = int(self._rows.max()) + 1
        shape, kind = (count, len(self.widths)), np.float64 if count <= VERY_MANY else np.float32
        self._too_high, self._too_low, self._slope = (np.zeros(shape, kind) for _ in range(3))
        # The posterior's logarithm, with a maximum of 0 for each arm.
        self._log_density = np.zeros(shape, kind)
        #: Fisher's information, which is 4 n² for a shot of depth n at any angle.
        self.information = np.full(count, 4.0)
        self.angles = np.full(count, RIGHT_ANGLE / 2)

    @property
    def log_e_values(self) -> LogEValues:
        used = slice(self._rows_in_use)
        lines = self._too_high[used], self._too_low[used], self._slope[used]
        return LogEValues(self.edges, *lines, self.angles, self._rows)

    def standard_errors(self, arms: Indices) -> Floats:
        """From Fisher's information, so they take no account of aliases."""
        return self.information[arms] ** -0.5

    def posterior(self, arms: Indices) -> Floats:
        masses = np.exp(self._log_density[self._rows[arms]], dtype=float) * self.widths
        return masses / masses.sum(axis=1, keepdims=True)

    def refine(self, arms: Indices, deficits: Floats, typical: int | None = None) -> None:
        """Halve the cells that are too wide for these arms.

        `deficits` has a row for each, which is positive at the edges that it has yet to rule out.
        Cells nearer to the estimate than those edges count as being that far. No cell is split that
        is narrow for the `typical` arm: otherwise each arm that briefly leads many others would add
        fine cells, which all arms have to store.
        """
        is_split = np.zeros(len(self.widths), dtype=bool)
        for part in chunks(np.arange(len(arms))):
            some = arms[part]
            distances = np.abs(self.edges - self.angles[some, None])
            nearest = distances.min(axis=1, where=deficits[part] > 0, initial=np.inf)
            is_wide = self.widths > _WIDTH_PER_ERROR * self.standard_errors(some)[:, None]
            to_middles = (distances[:, 1:] + distances[:, :-1]) / 2
            is_wide &= self.widths > _WIDTH_PER_DISTANCE * to_middles
            is_wide |= self.posterior(some) > _MOST_MASS
            is_wide &= self.widths > _WIDTH_PER_DISTANCE * nearest[:, None]
            is_split |= is_wide.any(axis=0)
        if typical is not None:
            share = _WIDTH_PER_ERROR if len(self.angles) <= VERY_MANY else _WIDTH_PER_ERROR_OF_MANY
            is_split &= self.widths > share * self.standard_errors(np.array([typical]))
        self._split(is_split)

    def refine_for(self, arms: Indices, widths: Floats, ample: float) -> bool:
        """Halve the cells that are wider than an arm's entry in `widths`, and say if any were.

        Cells that the arm has ruled out by `ample` nats are left as they are. So are those that are
        narrow for their distance from its estimate, or one deep shot could call for thousands.
        """
        is_split = np.zeros(len(self.widths), dtype=bool)
        for part in chunks(np.arange(len(arms))):
            some = arms[part]
            rows = self._rows[some]
            least = np.maximum(self._too_high[rows], self._too_low[rows])
            least -= np.abs(self._slope[rows]) * self.widths / 2
            finest = _FINEST_PER_DISTANCE * np.abs(self.middles - self.angles[some, None])
            is_wide = self.widths > np.maximum(widths[part, None], finest)
            is_split |= (is_wide & (least < ample)).any(axis=0)
        self._split(is_split)
        return bool(is_split.any())

    def _split(self, is_split: NDArray[np.bool_]) -> None:
        """Both halves of a cell keep its line."""
        if not is_split.any():
            return
        parents = np.repeat(np.arange(len(is_split)), 1 + is_split)
        old_middles = self.middles[parents]
        self._set_edges(np.sort(np.concatenate([self.edges, self.middles[is_split]])))
        shifts = self.middles - old_middles
        self._too_high = self._widened(self._too_high, parents)
        self._too_low = self._widened(self._too_low, parents)
        self._slope = self._widened(self._slope, parents)
        self._log_density = self._widened(self._log_density, parents)
        for some in chunks(np.arange(self._rows_in_use)):
            rows = slice(some[0], some[-1] + 1)
            rise = self._slope[rows] * shifts
            self._too_high[rows] += rise
            self._too_low[rows] += rise
            moved = self._log_density[rows]
            # Far from the estimate the slope is huge, and would undo the floor on the log density.
            moved -= np.clip(rise, -5, 5)
            np.maximum(moved - moved.max(axis=1, keepdims=True), _LEAST_LOG_DENSITY, out=moved)

    def _widened(self, table: Floats, parents: Indices) -> Floats:
        wider, used = np.empty((len(table), len(parents)), table.dtype), slice(self._rows_in_use)
        # In any other mode NumPy would write to a copy first.
        table[used].take(parents, axis=1, out=wider[used], mode="clip")
        return wider

    def observe(self, arms: Indices, depths: Floats, ones: Floats, zeros: Floats) -> None:
        """Take in one circuit's outcomes for each of `arms`, which must be distinct."""
        chosen, cohort = cohorts(self._rows[arms], depths, ones, zeros)
        if self._rows_in_use < len(self._rows):
            self._rows[arms] = self._rows_of_their_own(arms, chosen)[cohort]
        for part in chunks(chosen):
            self._observe(arms[part], depths[part], ones[part, None], zeros[part, None])
        self.information[arms] += 4 * (ones + zeros) * depths**2
        self.angles[arms] = self.angles[arms[chosen]][cohort]

    def _rows_of_their_own(self, arms: Indices, chosen: Indices) -> Indices:
        """For the cohort of each chosen arm, a row that no other arm has."""
        rows, used = self._rows[arms[chosen]], self._rows_in_use
        staying = np.bincount(self._rows) - np.bincount(self._rows[arms], minlength=used)
        # A row that all its arms leave goes to one of their cohorts.
        is_heir = np.zeros(len(rows), dtype=bool)
        is_heir[np.unique(rows, return_index=True)[1]] = True
        copied = np.flatnonzero(~is_heir | (staying[rows] > 0))
        self._rows_in_use += len(copied)
        for table in self._too_high, self._too_low, self._slope, self._log_density:
            table[used : self._rows_in_use] = table[rows[copied]]
        rows[copied] = np.arange(used, self._rows_in_use)
        return rows

    def _observe(self, arms: Indices, depths: Floats, ones: Floats, zeros: Floats) -> None:
        rows = self._rows[arms]
        distinct, row = np.unique(depths, return_inverse=True)
        column = distinct[:, None]
        sines, cosines = np.sin(column * self.middles), np.cos(column * self.middles)
        turn = np.minimum(column * self.widths, _WIDEST_PHASE) / 2
        one_level, one_slope = (each[row] for each in _line_below_log_loss(sines, cosines, turn))
        zero_level, zero_slope = (each[row] for each in _line_below_log_loss(cosines, -sines, turn))
        law = blurred_law(column, self.middles, self.widths)
        logs = np.log(law)[row], np.log1p(-law)[row]
        law, turn, shots = law[row], turn[row], ones + zeros

        # Which cells skip these shots must not depend on the outcomes.
        before = np.exp(self._log_density[rows], dtype=float)
        is_updated = is_resolved(column, self.widths)[row]
        if shots.max() > 1:
            # The tangent loses O((n × width)²) a shot against the true log-likelihood. A wide cell
            # skips a large circuit unless it expects to keep half of the KL divergence.
            masses = before * self.widths
            chance = (masses * law).sum(axis=1, keepdims=True) / masses.sum(axis=1, keepdims=True)
            gain = chance * (np.log(chance) - logs[0])
            gain += (1 - chance) * (np.log1p(-chance) - logs[1])
            kept = chance * (np.log(chance) + one_level)
            kept += (1 - chance) * (np.log1p(-chance) + zero_level)
            kept -= np.abs(chance * one_slope + (1 - chance) * zero_slope) * turn
            is_updated &= (shots * (2 * turn) ** 2 <= _WIDEST_PHASE**2) | (kept >= gain / 2)

        after = self._log_density[rows] + ones * logs[0] + zeros * logs[1]
        peak = after.max(axis=1, keepdims=True)
        after = np.maximum(after - peak, _LEAST_LOG_DENSITY)
        density = np.exp(after)
        forecasts = np.log((density @ self._weights) / (before @ self._weights)) + peak
        level, cells = ones * one_level + zeros * zero_level, len(self.widths)
        self._too_high[rows] += is_updated * (level + forecasts[:, :cells])
        self._too_low[rows] += is_updated * (level + forecasts[:, cells:])
        self._slope[rows] += is_updated * (ones * one_slope + zeros * zero_slope) * depths[:, None]

        self._log_density[rows] = after
        self.angles[arms] = self._medians(density * self.widths)

    def _medians(self, masses: Floats) -> Floats:
        totals = masses.cumsum(axis=1)
        half = totals[:, -1] / 2
        rows, cell = np.arange(len(masses)), (totals < half[:, None]).sum(axis=1)
        excess = (totals[rows, cell] - half) / masses[rows, cell]
        return self.edges[cell + 1] - excess * self.widths[cell]

    def _set_edges(self, edges: Floats) -> None:
        self.edges = edges
        self.widths = np.diff(edges)
        self.middles = edges[:-1] + self.widths / 2
        offsets = edges[:, None] - self.middles
        within = self._prior(np.abs(offsets))
        below = np.maximum(-np.diff(within * (offsets < 0), axis=0), 0) / within[0]
        above = np.maximum(np.diff(within * (offsets > 0), axis=0), 0) / within[-1]
        lean = self._lean
        sides = [lean * below + (1 - lean) * above, lean * above + (1 - lean) * below]
        # The prior weight of each cell (a row) in each forecast (a column), and never zero.
        self._weights = np.hstack(sides) + 1e-30


def _line_below_log_loss(sine: Floats, cosine: Floats, turn: Floats) -> tuple[Floats, Floats]:
    """The level and slope of a line below −ln sin²(x + t), for |t| ≤ `turn` ≤ π/4.

    `sine` and `cosine` are those of x. The function is convex between the zeros of the sine, so its
    tangent will do. Across a zero, its least value is at the far end.
    """
    size, sweep = np.abs(sine), np.sin(turn)
    has_zero = size <= sweep
    greatest = np.where(has_zero, size * np.cos(turn) + np.abs(cosine) * sweep, size)
    return -2 * np.log(greatest), np.where(has_zero, 0, -2 * cosine * np.sign(sine) / greatest)
