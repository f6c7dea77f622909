"""One arm's evidence from deep shots, against each cell of angle and loss."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import betaln

from qlearn.base.angles import Floats
from qlearn.fading.hypotheses import DRIFTS, Cells
from qlearn.fading.readout import MISREADS, Readout

#: A depth, with the numbers of its shots that gave 0 and 1.
Tally = tuple[int, int, int]

_FIRST_ANGLES = 24
# A cell is split until its own width moves the chance of no outcome by more than this.
_BLUR = 0.05
_MOST_PIECES, _MOST_CELLS = 4, 3000
# The forecasts' prior. It favours little loss, since only then do deep shots matter.
_DRIFT_PRIOR = np.log([0.05, 0.05, 0.1, 0.55, 0.1, 0.05, 0.1])[:, None]
_USUAL_LOSS = 0.01
_TINY = 1e-12


class Fringes:
    """A cell is dropped for good once all the arm's shots give `decisive` evidence against it."""

    def __init__(self, readout: Readout, decisive: float, zeros: int, ones: int) -> None:
        self.readout = readout
        self._decisive = decisive
        self.tallies: dict[int, Floats] = defaultdict(lambda: np.zeros(2))
        self.tallies[1] += zeros, ones
        self.cells = Cells.covering(_FIRST_ANGLES)
        # The logarithm of the probability that was forecast for the deep shots so far.
        self._forecast = 0.0
        self._fit()

    @property
    def fits(self) -> bool:
        return len(self.wealth) > 0

    def observe(self, batch: Sequence[Tally]) -> None:
        gains = np.zeros_like(self._drifts)
        for depth, zeros, ones in batch:
            if depth > 1:
                law = self.cells.typical_law(depth, DRIFTS[:, None], self._misread)
                gains[depth % 2] += _log_likelihood(law, zeros, ones)
            self.tallies[depth] += zeros, ones
        self._forecast += _log_sum(self._log_mass + _log_sum(self._drifts + gains, 1).sum(axis=0))
        self._refine()
        self._fit()

    def forecast(self, depths: Floats, cells: np.ndarray) -> Floats:
        """The chance of outcome 1 at each depth, if these cells are equally likely."""
        drifts = np.einsum("pdc,d->pc", np.exp(self._drifts[:, :, cells]), DRIFTS)
        laws = self.cells.take(cells).typical_law(
            depths[:, None], drifts[depths % 2], self._misread
        )
        return np.clip(laws.mean(axis=1), 1e-4, 1 - 1e-4)

    def against(self, edges: Floats) -> Floats:
        """Between each two `edges` of the plain chance, the least evidence over its causes."""
        blanks = self.readout.evidence[:, None]
        kept = 1 - MISREADS[1 : len(blanks) + 1, None]
        low, high = self.cells.plain_range(0)
        bounds = []
        for needed, allowed in (low, edges[1:]), (1 - high, 1 - edges[:-1]):
            order = np.argsort(needed)
            weakest = np.minimum.accumulate(np.append(np.inf, self.wealth[order]))
            bounds.append(
                weakest[np.searchsorted(needed[order], (allowed + _TINY) / (kept + 1e-300))]
            )
        return (np.maximum(*bounds) + blanks).min(axis=0)

    def _refine(self) -> None:
        cells, depths = self.cells, np.array(list(self.tallies))[:, None]
        steepest = (depths * (1 - cells.loss) ** depths).max(axis=0)
        pieces = np.ceil(steepest * (cells.stop - cells.start) / _BLUR)
        most = np.clip(_MOST_CELLS // len(pieces), 1, _MOST_PIECES)
        self.cells = cells.split(np.clip(pieces, 1, most).astype(int))

    def _fit(self) -> None:
        """Weigh every cell afresh from the totals, so that a split cell loses nothing."""
        cells, self._misread = self.cells, self.readout.estimate / 2
        best, typical = np.zeros((2, 2, len(DRIFTS), len(cells.start)))
        for depth, (zeros, ones) in self.tallies.items():
            if depth > 1:
                low, high = cells.deep_range(depth, DRIFTS[:, None], self.readout.most)
                nearest = np.minimum(np.maximum(ones / (zeros + ones), low), high)
                best[depth % 2] += _log_likelihood(nearest, zeros, ones)
                law = cells.typical_law(depth, DRIFTS[:, None], self._misread)
                typical[depth % 2] += _log_likelihood(law, zeros, ones)
        wealth = self._forecast - best.max(axis=1).sum(axis=0)
        is_open = wealth + self._surplus() < self._decisive
        self.cells = cells.take(is_open)
        #: The evidence against each cell, whatever its bands of drift.
        self.wealth = wealth[is_open]
        if self.fits:
            #: For odd and even depths, the band with which each cell explains the outcomes best.
            self.bands = DRIFTS[(best + 1e-6 * _DRIFT_PRIOR).argmax(axis=1)[:, is_open]]
            self._summarise(typical[:, :, is_open] + _DRIFT_PRIOR)

    def _surplus(self) -> Floats:
        """What the test of fit adds to the wealth: plain runs, and a forecast free of the model."""
        free = {
            depth: betaln(*(tally + 0.5)) - math.log(math.pi)
            for depth, tally in self.tallies.items()
        }
        zeros, ones = self.tallies[1]
        nearest = np.clip(ones / (zeros + ones), *self.cells.plain_range(self.readout.most))
        plain = free.pop(1) - _log_likelihood(nearest, zeros, ones)
        return plain + np.logaddexp(0, sum(free.values()) - self._forecast) - math.log(2)

    def _summarise(self, typical: Floats) -> None:
        """The posterior, and from it the estimate. No guarantee rests on either."""
        cells, (zeros, ones) = self.cells, self.tallies[1]
        deep = _log_sum(typical, 1)
        self._drifts = typical - deep[:, None]
        # A cell fixes the plain chance only so well, so plain runs count for less as they mount.
        law = cells.typical_law(1, 0.5, self._misread)
        slack = (cells.loss**2 + self.readout.estimate**2 + (cells.stop - cells.start) ** 2) / 12
        own = (ones + 0.5) / (zeros + ones + 1)
        noise = own * (1 - own) / (zeros + ones + 1)
        trust = noise / (noise + slack)
        plain = trust * (_log_likelihood(law, zeros, ones) - _log_likelihood(own, zeros, ones))
        prior = (cells.stop - cells.start) * np.minimum(_USUAL_LOSS / cells.loss, 1) ** 0.5
        log_mass = deep.sum(axis=0) + plain + np.log(prior * np.sqrt(trust))
        self._log_mass = log_mass - _log_sum(log_mass)
        self.masses = np.exp(self._log_mass)
        chances = own + trust * (law - own)
        #: The estimate of the plain chance, and its standard error.
        self.chance = float(self.masses @ chances)
        self.spread = math.sqrt(self.masses @ ((chances - self.chance) ** 2 + trust * slack))


def _log_likelihood(chance: Floats | float, zeros: float, ones: float) -> Floats:
    # Rounding up both outcomes keeps an upper bound one.
    return ones * np.log(chance + _TINY) + zeros * np.log(1 + _TINY - chance)


def _log_sum(logs: Floats, axis: int = 0) -> Floats:
    """SciPy's `logsumexp` would take a third of a run's time."""
    peak = logs.max(axis=axis, keepdims=True)
    return np.log(np.exp(np.maximum(logs - peak, -200)).sum(axis=axis)) + peak.squeeze(axis)
