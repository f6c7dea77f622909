"""Least squares for the model's levels, which enter linearly. `basis` is from `model.basis`.

The *misfit* of chances P is 2 Σ shots × (rate − P)², summed over depths. See "No hypothesis is
sampled" in docs/theory/mitigation.md.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qlearn.base.angles import Floats
from qlearn.methods.mitigated.model import HIGHEST_LEVELS, LOWEST_LEVELS, Depths, chances

#: The mean of the levels' normal prior, which affects the cost of a run and never its guarantee.
#: It has no lag, which the other three levels nearly mimic.
USUAL_LEVELS = np.array([[0.02, 0.02], [0.98, 0.98], [0.7, 0.5]]).reshape(3, 1, 2)
_PRIOR_DEVIATION = np.array([0.035, 0.035, 0.2]).reshape(3, 1, 1)


class DepthCounts(NamedTuple):
    """Totals for each depth, in which the k shots of one twirl each count as 1/(1 + 4kσ²)."""

    depths: Depths
    shots: Floats
    successes: Floats
    #: Σλ over the shots: the stakes against lower angles, and those against higher ones.
    stakes: Floats

    @classmethod
    def empty(cls, depths: Depths) -> "DepthCounts":
        return cls(depths, np.zeros(len(depths)), np.zeros(len(depths)), np.zeros((2, len(depths))))

    @property
    def rates(self) -> Floats:
        return self.successes / np.where(self.shots, self.shots, 1)

    @property
    def parity(self) -> Floats:
        """A product with this matrix sums over the even depths, and over the odd."""
        return np.eye(2)[self.depths % 2]

    def plus(self, other: "DepthCounts") -> "DepthCounts":
        """Both together, with one entry for each depth."""
        depths, places = np.unique(np.r_[self.depths, other.depths], return_inverse=True)
        merge = np.eye(len(depths))[places]
        pairs = zip(self[1:], other[1:], strict=True)
        return DepthCounts(depths, *(np.concatenate(pair, axis=-1) @ merge for pair in pairs))

    def where(self, chosen: NDArray[np.bool_]) -> "DepthCounts":
        return DepthCounts._make(column[..., chosen] for column in self)


def posterior(basis: Floats, counts: DepthCounts) -> tuple[Floats, Floats]:
    """The levels' posterior mean, and the log marginal likelihood.

    This is ridge regression, with the likelihood exp(−2 Σ (outcome − chance)²).
    """
    basis, ridge = basis[:3], 1 / (4 * _PRIOR_DEVIATION**2)
    gram = _gram(basis, basis, counts, ridge)
    moments = basis @ (counts.parity * counts.successes[:, None]) + ridge * USUAL_LEVELS
    # Cramer's rule, which is far quicker than LAPACK for thousands of 3 × 3 systems.
    adjugate = np.cross(gram[[1, 2, 0]], gram[[2, 0, 1]], axis=1)
    determinant = (adjugate[0] * gram[0]).sum(axis=0)
    levels = (adjugate * moments).sum(axis=1) / determinant
    squares = (ridge * USUAL_LEVELS**2 - levels * moments).sum(axis=(0, 2)) + counts.successes.sum()
    return levels, -2 * squares - np.log(determinant / ridge.prod()).sum(axis=1) / 2


def closest(
    basis: Floats, counts: DepthCounts, slack: Floats, trust: Floats | float = 1.0
) -> tuple[Floats, Floats]:
    """Nearly the best curve with levels in their limits, and the residuals that `slack` leaves.

    `trust` scales each shot's weight in the fit, and its residual.
    """
    trusted, weights = trust * basis, counts.parity * counts.shots[:, None]
    gram = _gram(basis, trusted, counts, 1e-7)
    targets = rates = counts.rates
    # Alternate between the best levels and the best use of the slack.
    for _ in range(2):
        levels = np.array(_within_limits(gram, (trusted * targets) @ weights))
        fitted = chances(basis, levels, counts.depths)
        residuals, targets = targets - fitted, rates - np.clip(rates - fitted, -slack, slack)
    return fitted, trust * residuals


def least_misfit(residuals: Floats, corners: Floats, counts: DepthCounts, slack: Floats) -> Floats:
    """A lower bound on the misfit of all chances within `slack` of a mixture of `corners`.

    The corners are bases, along the second axis. By the Cauchy–Schwarz inequality the bound holds
    for any `residuals`, and those of the best fit make it tight.
    """
    weights = counts.shots * residuals
    slopes = (corners * weights) @ counts.parity
    extremes = np.maximum(slopes * LOWEST_LEVELS[:, None], slopes * HIGHEST_LEVELS[:, None])
    highest = extremes.sum(axis=(0, 3)).max(axis=0)
    excess = (weights * counts.rates - np.abs(weights) * slack).sum(axis=1) - highest
    return 2 * np.maximum(excess, 0) ** 2 / ((weights * residuals).sum(axis=1) + 1e-12)


def _gram(left: Floats, right: Floats, counts: DepthCounts, ridge: Floats | float) -> Floats:
    gram = (left[:, None] * right) @ (counts.parity * counts.shots[:, None])
    gram[np.diag_indices(len(left))] += ridge
    return gram


def _within_limits(gram: Floats, moments: Floats) -> list[Floats]:
    """Least squares in a box: solve with the last level free, clip it, and solve for the rest."""
    last = len(moments) - 1
    rest, link, own = gram[:last, :last], gram[last, :last], gram[last, last]
    level = moments[last] / own
    if last:
        free = _within_limits(rest - link[:, None] * link / own, moments[:last] - link * level)
        level = level - (link * free).sum(axis=0) / own
    level = np.minimum(np.maximum(level, LOWEST_LEVELS[last]), HIGHEST_LEVELS[last])
    return [*_within_limits(rest, moments[:last] - link * level), level] if last else [level]
