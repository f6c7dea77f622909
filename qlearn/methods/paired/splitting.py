"""How a job splits each term's coefficient among the groups that measure the term.

Any weights that sum to the coefficients give an unbiased estimate. See "Splitting the terms" in
docs/theory/energies.md.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from qlearn.base.angles import Floats, Indices

# On a noisy device, the weights' magnitudes sum to at most this many times the coefficients'.
_MOST_MAGNIFIED = 1.5
# Conjugate gradients end after this many steps, or when a step gains less than this share.
_STEPS, _LEAST_GAIN = 60, 3e-4
# A group counts as very small at the lesser of so many shots and this share of the mean.
_FEW_SHOTS, _FEW_OF_MEAN = 200, 0.2


class Split:
    """The weights of one job. They start even: about in proportion to the groups' shots.

    A *slot* is one term in one group. `weights` has a row for each slot and a column for each arm,
    and is sparse if `coefficients`, which has a row for each term, is sparse.
    """

    def __init__(self, terms: Sequence[Indices], shots: Floats, coefficients: Any) -> None:
        sizes = [len(each) for each in terms]
        self.shots, self._ends = shots, np.cumsum([0, *sizes])
        #: Each slot's term and group.
        self.terms, self.groups = np.concatenate(terms), np.repeat(np.arange(len(sizes)), sizes)
        # A very small group gets less than its share, or its few shots would limit the stakes.
        self._trusted = shots**2 / (shots + min(_FEW_SHOTS, _FEW_OF_MEAN * shots.mean()))
        self._shares = self._shared(self._trusted[self.groups])
        self.weights = coefficients[self.terms] * self._shares
        self._is_dense = isinstance(coefficients, np.ndarray)
        if not self._is_dense:
            self.weights = self.weights.tocsr()

    def slots(self, group: int) -> slice:
        return slice(self._ends[group], self._ends[group + 1])

    def block(self, group: int) -> Floats:
        """One group's rows of `weights`."""
        slots, weights = self.slots(group), self.weights
        if self._is_dense:
            return np.asarray(weights[slots])
        # SciPy's own slicing takes ten times as long.
        ends = weights.indptr[slots.start : slots.stop + 1]
        rows, own = np.arange(len(ends) - 1).repeat(ends[1:] - ends[:-1]), slice(ends[0], ends[-1])
        block = np.zeros((len(ends) - 1, weights.shape[1]))
        block[rows, weights.indices[own]] = weights.data[own]
        return block

    def by_group(self, values: Any) -> Floats:
        """The sums over each group's slots, of an array with a row for each slot."""
        if isinstance(values, np.ndarray):
            return np.add.reduceat(values, self._ends[:-1])
        count = len(self.terms)
        sums = scipy.sparse.csr_array((np.ones(count), np.arange(count), self._ends))
        return np.asarray((sums @ values.tocsr()).toarray())

    def times(self, matrices: Sequence[Floats], weights: Floats) -> Floats:
        """Each group's matrix times its rows of `weights`."""
        ends = self._ends.tolist()
        return np.concatenate(
            [each @ weights[a:b] for each, a, b in zip(matrices, ends, ends[1:], strict=False)]
        )

    def fit(self, covariances: Sequence[Floats], is_noisy: bool) -> None:
        """Lower the variance Σ w'Cw/n by conjugate gradients, in steps that keep each term's sum.

        All arms take the same steps, so the weights are linear in the coefficients, and noise that
        two arms have in common still cancels between them.
        """
        shots = self._trusted[self.groups, None]
        scales = shots / np.concatenate([each.diagonal() for each in covariances])[:, None]
        shares, even = self._shared(scales[:, 0]), self.weights
        weights, direction, before = even.copy(), np.zeros_like(even), np.inf
        slopes = self.times(covariances, weights) / shots
        variance = np.vdot(weights, slopes)
        for _ in range(_STEPS):
            descent = scales * slopes
            descent -= shares * self.by_term(descent)[self.terms]
            if (size := float(np.vdot(descent, descent / scales))) <= 1e-12 * variance:
                break
            direction, before = size / before * direction - descent, size
            curvature = self.times(covariances, direction) / shots
            step = size / np.vdot(direction, curvature)
            weights += step * direction
            slopes += step * curvature
            variance -= step * size
            if step * size < _LEAST_GAIN * variance:
                break
        # Whatever the solver did, the change sums to zero over each term's slots.
        change = weights - even
        change -= self._shares * self.by_term(change)[self.terms]
        if is_noisy:
            # The sum of magnitudes is convex, so a part of the change keeps it within the limit.
            least, most = (np.abs(each).sum(axis=0) for each in (even, even + change))
            is_over = most > _MOST_MAGNIFIED * least
            excess = most[is_over] / least[is_over] - 1
            change *= np.min((_MOST_MAGNIFIED - 1) / excess, initial=1.0)
        self.weights = even + change

    def by_term(self, values: Floats) -> Floats:
        """The sums over each term's slots, of an array with a row for each slot."""
        return np.column_stack([np.bincount(self.terms, column) for column in values.T])

    def _shared(self, sizes: Floats) -> Floats:
        """A column with each slot's share of its term."""
        return np.asarray(sizes / np.bincount(self.terms, sizes)[self.terms])[:, None]
