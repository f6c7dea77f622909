"""A posterior over one arm's angle and noise, which forecasts its shots.

Any forecast that is made before a shot is valid, so this only affects how fast evidence grows.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import betaln

from qlearn.base.angles import RIGHT_ANGLE, Floats, angle_of, mean_of
from qlearn.fading.hypotheses import best_fit, contrast, log_likelihood
from qlearn.likelihood.evidence import Indices

#: For each depth, the numbers of shots that gave 0 and 1.
Tallies = Mapping[int, Floats]

# The prior favours little loss, since only then do deep shots matter.
_LOSSES = np.array([2e-4, 1e-3, 2.5e-3, 4.5e-3, 7e-3, 0.011, 0.018, 0.03, 0.05, 0.1, 0.2, 0.5])
_LOSS_PRIOR = np.log([12, 12, 14, 14, 13, 11, 8, 5, 3, 2, 2, 2])
# Even depths drift to a high chance on several qubits, and all depths to ½ on one.
_DRIFTS = np.array([0.06, 0.22, 0.36, 0.5, 0.63, 0.75, 0.88])[:, None]
_DRIFT_PRIOR = np.log([[1, 2, 3, 44, 10, 20, 20], [10, 15, 12, 46, 8, 5, 4]])[:, :, None]
_FIRST_ANGLES = 75
# A point is split in three if its width blurs it by this many standard errors, and it is
# within this many nats of the best.
_BLUR, _MATTERS = 1.0, 12.0
# A point is forgotten this many nats below the best.
_NEGLIGIBLE = 16.0
# Each stretch of this width in the angle has its own forecasts. They weigh the points by the steps
# from them to it, since the chances that are hardest to rule out are those near the truth.
_ANCHORS = 800
_ANCHOR = RIGHT_ANGLE / _ANCHORS
_STEPS = np.arange(1 - _ANCHORS, _ANCHORS)
_NEARNESS = np.where([_STEPS > 0, _STEPS < 0], 1, 0.05) / (np.abs(_STEPS) + 3)


class Forecaster:
    """`misread` is a guess at the contrast that readout takes."""

    def __init__(self, plain: Floats, misread: float) -> None:
        #: The plain runs come first.
        self.tallies = {1: plain.copy()}
        self._information = np.full(len(_LOSSES), 4 * plain.sum())
        angle, self._classes = np.indices((_FIRST_ANGLES, len(_LOSSES))).reshape(2, -1)
        self._widths = np.full(len(angle), RIGHT_ANGLE / _FIRST_ANGLES)
        self._angles = (angle + 0.5) * self._widths
        self._misread = misread
        self._warm_up, self._plain_forecast = plain.copy(), 0.0
        #: The logarithm of the probability that was forecast for all the deep shots.
        self.log_forecast = 0.0
        self._tilts = np.zeros((2, _ANCHORS))
        self._fits = self._log_likelihoods({}, slice(None))
        self._summarise()

    def chances(self, depths: Indices, points: Indices) -> Floats:
        """The chance of outcome 1 at each depth, if these points are equally likely."""
        drifts = (np.exp(self._drifts[:, :, points]) * _DRIFTS).sum(axis=1)
        laws = self._law(depths[:, None], drifts[depths % 2], points)
        return np.clip(laws.mean(axis=1), 1e-4, 1 - 1e-4)

    def observe(self, batch: Tallies) -> None:
        # The batch's depths and shots were known beforehand, so the points may be suited to them.
        for depth, tally in batch.items():
            self._information += 4 * tally.sum() * (depth * contrast(_LOSSES, depth)) ** 2
        self._refine()
        gains = self._log_likelihoods(batch, slice(None))
        after = self._log_masses + _log_sum(self._drifts + gains, 1).sum(axis=0)
        forecast = _log_sum(after)
        self.log_forecast += float(forecast)
        self._tilts += self._tilt(after - forecast, self._log_masses)
        if 1 in batch:
            self._bet_on_plain(batch[1])
        for depth, tally in batch.items():
            self.tallies[depth] = self.tallies.get(depth, 0) + tally
        self._fits += gains
        self._summarise()

    def extra_wealth(self, edges: Floats) -> Floats:
        """What the forecasts made for each chance add to the wealth against it, in nats.

        It has the least between each two `edges`, which are angles, in a row for chances above the
        true one and a row for those below. It includes the plain runs since this began.
        """
        first = np.minimum(edges[:-1] // _ANCHOR, _ANCHORS - 1).astype(int)
        tilts = np.minimum.reduceat(self._tilts, first, axis=1)
        tilts[:, :-1] = np.minimum(tilts[:, :-1], self._tilts[:, first[1:]])
        if not (runs := self.tallies[1] - self._warm_up).any():
            return tilts
        means = mean_of(edges)
        return tilts + self._plain_forecast - best_fit(means[:-1], means[1:], *runs)

    def _tilt(self, after: Floats, before: Floats) -> Floats:
        """The gain of forecasts that expect the truth near each anchor, and on one side of it."""
        anchors, places = np.unique(self._anchors, return_inverse=True)
        masses = [np.bincount(places, np.exp(np.maximum(each, -200))) for each in (after, before)]
        windows = sliding_window_view(_NEARNESS, _ANCHORS, axis=1)
        sums = np.log(np.array(masses) @ windows[:, _ANCHORS - 1 - anchors])
        return sums[:, 0] - sums[:, 1]

    def _bet_on_plain(self, tally: Floats) -> None:
        chance = np.clip(self.chance, 1e-6, 1 - 1e-6)
        beta = np.array([1 - chance, chance]) * (chance * (1 - chance) / self.spread**2 + 1)
        self._plain_forecast += betaln(*(beta + tally)) - betaln(*beta)

    def _law(self, depth: Indices | int, drift: Floats | float, points: Indices | slice) -> Floats:
        blur = np.exp(-(np.minimum(depth * self._widths[points], 10) ** 2) / 6)
        fringe = 0.5 - 0.5 * blur * np.cos(2 * depth * self._angles[points])
        sound = contrast(_LOSSES[self._classes[points]], depth) * (1 - self._misread)
        return drift + sound * (fringe - drift)

    def _log_likelihoods(self, tallies: Tallies, points: Indices | slice) -> Floats:
        """Those of the deep shots, shaped (even and odd, drifts, points)."""
        sums = np.zeros((2, len(_DRIFTS), len(self._angles[points])))
        for depth, tally in tallies.items():
            if depth > 1:
                sums[depth % 2] += log_likelihood(self._law(depth, _DRIFTS, points), *tally)
        return sums

    def _refine(self) -> None:
        is_split = self._widths * np.sqrt(self._information)[self._classes] > _BLUR
        is_split &= self._log_masses > self._log_masses.max() - _MATTERS
        pieces = (self._log_masses > self._log_masses.max() - _NEGLIGIBLE) + 2 * is_split
        parents = np.repeat(np.arange(len(pieces)), pieces)
        fresh = np.flatnonzero(is_split[parents])
        self._angles, self._widths = self._angles[parents], self._widths[parents]
        self._classes, self._fits = self._classes[parents], self._fits[:, :, parents]
        self._widths[fresh] /= 3
        self._angles[fresh] += (np.arange(len(fresh)) % 3 - 1) * self._widths[fresh]
        self._fits[:, :, fresh] = self._log_likelihoods(self.tallies, fresh)
        self._summarise()

    def _summarise(self) -> None:
        plain = self.tallies[1]
        losses, fits = _LOSSES[self._classes], self._fits + _DRIFT_PRIOR
        deep = _log_sum(fits, 1)
        self._drifts = fits - deep[:, None]
        # A point fixes the plain chance only so well, so plain runs count for less as they mount.
        law = self._law(1, (np.exp(self._drifts[1]) * _DRIFTS).sum(axis=0), slice(None))
        slack = (losses**2 / 2 + self._misread**2 * 4 + self._widths**2) / 12
        own = (plain[1] + 0.5) / (plain.sum() + 1)
        noise = own * (1 - own) / (plain.sum() + 1)
        trust = noise / (noise + slack)
        log_masses = trust * (log_likelihood(law, *plain) - log_likelihood(own, *plain))
        log_masses += deep.sum(axis=0) + _LOSS_PRIOR[self._classes]
        log_masses += np.log(self._widths * np.sqrt(trust))
        self._log_masses = log_masses - _log_sum(log_masses)
        self.masses = np.exp(np.maximum(self._log_masses, -200))

        chances = own + trust * (law - own)
        self._anchors = np.minimum(angle_of(chances) // _ANCHOR, _ANCHORS - 1).astype(int)
        chance = self.masses @ chances
        #: The estimate of the plain chance, and its standard error.
        self.chance = float(chance)
        self.spread = math.sqrt(self.masses @ ((chances - chance) ** 2 + trust * slack))
        #: Its squared distance from the plain runs' own estimate, in their standard errors.
        self.conflict = (chance - own) ** 2 / noise
        self.loss = math.exp(self.masses @ np.log(losses))


def _log_sum(logs: Floats, axis: int = 0) -> Floats:
    """SciPy's `logsumexp` has several times the overhead."""
    peak = logs.max(axis=axis, keepdims=True)
    return np.log(np.exp(np.maximum(logs - peak, -200)).sum(axis=axis)) + peak.squeeze(axis)
