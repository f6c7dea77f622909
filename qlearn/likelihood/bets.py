"""Test martingales for `Amplified` shots on an ideal device, on a grid that refines itself.

Before a shot, each cell of angles bets on its outcome, with a forecast drawn from the posterior.
The martingale at θ is the product of forecast over true law at θ. Any forecast made beforehand is
valid, so the grid and the posterior only affect how fast evidence grows. The true law is never
approximated: each cell holds a line that is below the evidence at every angle in it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, Floats
from qlearn.likelihood._p import P
from qlearn.likelihood.evidence import Evidence, Indices

#: The weight that a cell's forecast gives to true angles within a distance: a rising function.
Prior = Callable[[Floats], Floats]

# Arms handled at once, which keeps the temporary arrays in the processor's cache.
CHUNK = 256


def any_scale(distance: Floats) -> Floats:
    """For gaps of unknown size: ten times smaller costs only 0.8 nats more."""
    return distance ** P["alpha"]


def blurred_law(depths: Any, middles: Floats, widths: Floats) -> Floats:
    """The chance of outcome 1, averaged over each cell."""
    blur = depths * widths
    law = 0.5 - 0.5 * np.cos(2 * depths * middles) * np.sin(blur) / blur
    return np.clip(law, 1e-15, 1 - 1e-15)


class Bets:
    """The evidence about each of `count` arms. `lean` is a forecast's weight on its own side."""

    def __init__(self, count: int, prior: Prior = any_scale, lean: float | None = None) -> None:
        self._prior = prior
        self._lean = 1 - P["wrong"] if lean is None else lean
        self._set_edges(np.linspace(0, RIGHT_ANGLE, int(P["cells"]) + 1))
        shape = (count, len(self.widths))
        self._too_high, self._too_low, self._slope = (np.zeros(shape) for _ in range(3))
        # The posterior's logarithm, with a maximum of 0 for each arm.
        self._log_density = np.zeros(shape)
        self.angles = np.full(count, RIGHT_ANGLE / 2)
        #: Σ shots × depth² for each arm. Its angle is known to about 1 / (2 √this).
        self.information = np.zeros(count)

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.edges, self._too_high, self._too_low, self._slope, self.angles)

    def posterior(self, arms: Indices) -> Floats:
        masses = np.exp(self._log_density[arms]) * self.widths
        return masses / masses.sum(axis=1, keepdims=True)

    def refine(self, arms: Indices) -> None:
        """Split cells until they are narrow beside the distance to each of these arms' angles."""
        spreads = 0.5 / np.sqrt(self.information[arms] + 1)
        wanted = np.full(len(self.widths), np.inf)
        for start in range(0, len(arms), CHUNK):
            part = slice(start, start + CHUNK)
            distances = np.abs(self.middles - self.angles[arms[part], None])
            limits = np.maximum(spreads[part, None] / P["core"], distances / P["flank"])
            is_heavy = self.posterior(arms[part]).max(axis=0) > P["mass"]
            wanted = np.minimum(wanted, np.where(is_heavy, self.widths / 2, np.inf))
            wanted = np.minimum(wanted, limits.min(axis=0))
        is_split = wanted < self.widths
        if not is_split.any():
            return
        parents = np.repeat(np.arange(len(is_split)), 1 + is_split)
        old_middles = self.middles[parents]
        self._set_edges(np.sort(np.concatenate([self.edges, self.middles[is_split]])))
        self._slope = self._slope[:, parents]
        rise = self._slope * (self.middles - old_middles)
        self._too_high = self._too_high[:, parents] + rise
        self._too_low = self._too_low[:, parents] + rise
        self._log_density = self._log_density[:, parents] - rise
        self._log_density -= self._log_density.max(axis=1, keepdims=True)

    def observe(self, arms: Indices, depths: Floats, ones: Floats, zeros: Floats) -> None:
        """Settle the bets on one run of shots for each of `arms`, which must be distinct."""
        for start in range(0, len(arms), CHUNK):
            part = slice(start, start + CHUNK)
            self._observe(arms[part], depths[part], ones[part, None], zeros[part, None])

    def _observe(self, arms: Indices, depths: Floats, ones: Floats, zeros: Floats) -> None:
        distinct, row = np.unique(depths, return_inverse=True)
        column = distinct[:, None]
        law = blurred_law(column, self.middles, self.widths)
        before = self._log_density[arms]
        after = before + ones * np.log(law)[row] + zeros * np.log1p(-law)[row]
        peak = after.max(axis=1, keepdims=True)
        after -= peak
        density = np.exp(after)
        forecasts = np.log((density @ self._weights) / (np.exp(before) @ self._weights)) + peak

        sines, cosines = np.sin(column * self.middles), np.cos(column * self.middles)
        # A cell too wide for this depth does not bet, which leaves its martingales as they are.
        does_bet = column * self.widths <= P["res"]
        turn = np.where(does_bet, column * self.widths / 2, 0.5)
        one_level, one_slope = _surprise(sines, cosines, turn)
        zero_level, zero_slope = _surprise(cosines, -sines, turn)
        level = ones * one_level[row] + zeros * zero_level[row]
        slope = (ones * one_slope[row] + zeros * zero_slope[row]) * depths[:, None]
        cells, does_bet = len(self.widths), does_bet[row]
        self._too_high[arms] += does_bet * (level + forecasts[:, :cells])
        self._too_low[arms] += does_bet * (level + forecasts[:, cells:])
        self._slope[arms] += does_bet * slope

        self._log_density[arms] = after
        self.angles[arms] = self._medians(density * self.widths)
        self.information[arms] += (ones + zeros)[:, 0] * depths**2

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
        # Row g, column c: the prior weight of cell g in the forecasts of cell c.
        offsets = edges[:, None] - self.middles
        within = self._prior(np.abs(offsets))
        below = np.maximum(-np.diff(within * (offsets < 0), axis=0), 0) / within[0]
        above = np.maximum(np.diff(within * (offsets > 0), axis=0), 0) / within[-1]
        lean = self._lean
        self._weights = np.hstack(
            [lean * below + (1 - lean) * above, lean * above + (1 - lean) * below]
        ) + 1e-30


def _surprise(sine: Floats, cosine: Floats, turn: Floats) -> tuple[Floats, Floats]:
    """The level and slope of a line below −ln sin²(x + t) for |t| ≤ `turn` ≤ π/4.

    `sine` and `cosine` are those of x. The function is convex between the zeros of the sine, so its
    tangent will do. Across a zero, its least value is at the far end.
    """
    size, sweep = np.abs(sine), np.sin(turn)
    has_zero = size <= sweep
    greatest = np.where(has_zero, size * np.cos(turn) + np.abs(cosine) * sweep, size)
    return -2 * np.log(greatest), np.where(has_zero, 0, -2 * cosine * np.sign(sine) / greatest)
