"""The design of a batch: the depths that remove the most deficit for their price.

A depth's gain against θ is the Chernoff exponent −ln E[(p(x|θ)/q(x))^s] of the forecast q, and the
design maximises its weighted mean over the open cells, greedily. See step 3 of "How a run goes" in
docs/theory/sequential.md. The constants were tuned on random instances, and no guarantee rests on
them.
"""

import math

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.methods.amplified.e_process import EProcess, blurred_law, is_resolved
from qlearn.methods.pricing import Pricing

# The ratio between neighbouring candidate depths.
_DEPTH_RATIO = 1.03
# The s of the Chernoff exponent. Near 0 it would be the KL divergence, which ignores the risk.
_CHERNOFF_ORDER = 0.3
# A cell's weight grows as exp(this × its deficit), and is zero at this many nats of surplus.
_WEIGHT_PER_NAT, _AMPLE_SURPLUS = 0.6, 1.5
# The share of an arm's deficit that a batch aims to remove, and the most that a shot counts for.
_BATCH_SHARE, _SHOT_SHARE = 0.3, 0.5
# The most depths that one arm uses in a batch. Each is a circuit on hardware.
_MOST_DEPTHS = 4


def geometric_depths(deepest: float, rng: np.random.Generator) -> Floats:
    """Depths to choose from. The jitter varies the phases at which they meet an angle."""
    steps = np.arange(math.ceil(math.log(deepest, _DEPTH_RATIO)) + 1)
    depths = _DEPTH_RATIO ** (steps + rng.random(len(steps))) // 1
    return np.unique(np.minimum(depths, deepest))


class CandidateDepths:
    """What a shot at each of `depths` would show in each cell of the e-process's grid."""

    def __init__(self, depths: Floats, process: EProcess, pricing: Pricing) -> None:
        self._prices, self._fewest = pricing.shot(depths), pricing.fewest_shots
        self._depths = depths
        self._process = process
        self._law = blurred_law(depths[:, None], process.middles, process.widths)
        is_updated = is_resolved(depths[:, None], process.widths)
        self._skipped = 1.0 - is_updated
        self._ones = is_updated * self._law**_CHERNOFF_ORDER
        self._zeros = is_updated * (1 - self._law) ** _CHERNOFF_ORDER

    def choose(
        self,
        arms: Indices,
        deficits: Floats,
        allowances: Floats,
        limits: Floats,
        batch_scale: float,
    ) -> tuple[Floats, Floats]:
        """Depths and their shots, shaped (arms, picks). Each arm gets one shot at least.

        Each pick is made for the deficit that the picks before it are expected to leave.
        """
        greatest = np.maximum(deficits.max(axis=1), 0)
        weights = self._weights(arms, deficits)
        # The candidates go as deep as the best-known arm can use, and most arms stop far short.
        usable = slice(max(np.searchsorted(self._depths, limits.max(), side="right"), 1))
        tables = [each[usable].T for each in (self._ones, self._zeros, self._skipped)]
        forecast = np.clip(self._process.posterior(arms) @ self._law[usable].T, 1e-15, 1 - 1e-15)
        ones, zeros = forecast ** (1 - _CHERNOFF_ORDER), (1 - forecast) ** (1 - _CHERNOFF_ORDER)
        prices = np.where(self._depths[usable] <= limits[:, None], self._prices[usable], np.inf)
        most_credit = batch_scale * _SHOT_SHARE * _CHERNOFF_ORDER * (greatest[:, None] + 0.3)
        wanted = _BATCH_SHARE * _CHERNOFF_ORDER * (batch_scale * greatest + batch_scale - 1)

        picks = min(_MOST_DEPTHS, len(self._depths))
        depths, shots = np.ones((len(arms), picks)), np.zeros((len(arms), picks))
        rows, left = np.arange(len(arms)), allowances.copy()
        for pick in range(picks):
            weights /= weights.sum(axis=1, keepdims=True)
            by_ones, by_zeros, skipped = (weights @ table for table in tables)
            kept = ones[rows] * by_ones + zeros[rows] * by_zeros
            gains = np.maximum(-np.log(kept + skipped), 1e-30)
            best = (np.minimum(gains, most_credit[rows]) / prices[rows]).argmax(axis=1)
            depth, gain = self._depths[best], gains[np.arange(len(rows)), best]
            count = np.minimum(left[rows] / self._prices[best], wanted[rows] / gain)
            is_taken = (count >= self._fewest / 2) | (pick == 0)
            count = is_taken * np.maximum(np.round(count / (picks - pick)), self._fewest)
            depths[rows, pick], shots[rows, pick] = depth, count
            left[rows] -= count * self._prices[best]
            wanted[rows] -= count * gain

            goes_on = is_taken & (left[rows] > 0) & (wanted[rows] > 0)
            if not goes_on.any():
                break
            rows, best, count, weights = (each[goes_on] for each in (rows, best, count, weights))
            kept = ones[rows, best, None] * self._ones[best] + self._skipped[best]
            kept += zeros[rows, best, None] * self._zeros[best]
            weights = weights * np.minimum(kept, 1) ** count[:, None] + 1e-100
        return depths, shots

    def _weights(self, arms: Indices, deficits: Floats) -> Floats:
        """How much each cell matters. Those near the estimate are the dearest to rule out."""
        process = self._process
        deficits = np.maximum(deficits[:, :-1], deficits[:, 1:])
        worst = deficits.max(axis=1, keepdims=True)
        closed = np.exp(_WEIGHT_PER_NAT * (np.minimum(-worst, 0) - _AMPLE_SURPLUS))
        weights = np.exp(np.maximum(_WEIGHT_PER_NAT * (deficits - worst), -100))
        distances = np.abs(process.middles - process.angles[arms, None])
        distances += process.standard_errors(arms)[:, None]
        return np.maximum(weights - closed, 0) * process.widths / np.sqrt(distances)
