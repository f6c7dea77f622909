"""One arm's evidence from deep shots, against every explanation that the model allows.

The wealth against an explanation is the probability that was forecast for the deep shots, over the
greatest that it could give them. Boxes of explanations hold lower bounds on that, and those that
stand in the way of an answer are halved, which tightens them.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln, chdtri

from qlearn.base.angles import Floats
from qlearn.fading.forecasts import Forecaster
from qlearn.fading.grids import cells_at, least_between, least_covering
from qlearn.fading.hypotheses import DRIFT, LOSS, Boxes, best_fit, contrast
from qlearn.fading.readout import Readout

# After each batch, up to this many boxes are halved, this many times over. They are those whose
# doubt is within this many nats of the worst.
_HALVED, _PASSES, _WINDOW = 150, 9, 2.0
# A box is small enough at this size in standard errors, plus this much for each nat that is
# missing, up to this many. The second part grows by itself again for each so many boxes.
_FINEST, _LEEWAY, _MOST_MISSING, _CROWD = 0.1, 0.1, 8, 4000
# The wealth against a chance that no open box allows. Any amount would be valid.
_RULED_OUT = 60.0
# The level of each test of fit, after each batch.
_FALSE_ALARM = 5e-4
_ROUNDING = 1e-14


class Wanted(NamedTuple):
    """The wealth that would rule out the plain chances between each two `edges`."""

    edges: Floats
    wealth: Floats
    #: The readout error that explanations are taken to claim.
    misread: float

    def doubts(self, boxes: Boxes, wealth: Floats) -> Floats:
        """The nats missing against each box."""
        first, last = (cells_at(self.edges, end) for end in boxes.plain_range(self.misread))
        return -least_between(-self.wealth, first, last) - wealth

    def chances(self, boxes: Boxes) -> Floats:
        """The end of each box's plain chances that is more in doubt."""
        ends = boxes.plain_range(self.misread)
        at_low, at_high = (self.wealth[cells_at(self.edges, end)] for end in ends)
        return np.where(at_low > at_high, *ends)


class Fringes:
    """A box is dropped for good once all the arm's shots give `decisive` evidence against it."""

    def __init__(self, forecaster: Forecaster, readout: Readout, decisive: float) -> None:
        self.forecaster, self._readout, self._decisive = forecaster, readout, decisive
        self.boxes = Boxes.covering()
        #: The logarithm of the least wealth in each box.
        self.wealth = np.zeros(self.boxes.low.shape[1])

    def fits(self) -> bool:
        """Whether some box explains all the shots, and the fringes agree with the plain runs.

        Giving up on deep shots is always safe, so this may raise more false alarms than δ.
        """
        (depths, zeros, ones), plain = self._deep_tallies(), self.forecaster.tallies[1]
        ranges = self.boxes.plain_range(self._readout.most)
        explained = self.forecaster.log_forecast - self.wealth + best_fit(*ranges, *plain)
        perfect = best_fit(0.0, 1.0, zeros, ones).sum() + best_fit(0.0, 1.0, *plain)
        # Under the model, each of these is about χ² at most.
        misfits = [2 * (perfect - explained.max(initial=-np.inf)), self.forecaster.conflict]
        return bool(np.all(misfits < chdtri([len(depths) + 1, 1], _FALSE_ALARM)))

    def update(self, wanted: Wanted) -> None:
        """Weigh every box afresh from the totals, so that a halved box loses nothing."""
        boxes, scores = self._open(self.boxes, wanted)
        for _ in range(_PASSES):
            _, misfits, doubts = scores
            if not len(misfits):
                break
            # A bound needs to be tight only once it is near what is wanted. The boxes that fit
            # best are halved too, or the test of fit could never fail.
            worst, least = max(doubts.max(), 0), misfits.min()
            blocks, fits_best = doubts > worst - _WINDOW, misfits < least + 1
            near = np.flatnonzero(blocks | fits_best)
            missing = np.where(blocks[near], worst, self._decisive - least)
            sizes = self._sizes(boxes.take(near))
            leeway = _LEEWAY * np.minimum(missing, _MOST_MISSING) * (1 + len(misfits) / _CROWD)
            excess = sizes.max(axis=0) / (_FINEST + leeway)
            order = np.argsort(-2 * np.log(excess) - np.maximum(doubts[near], worst - _WINDOW))
            order = order[excess[order] > 1][:_HALVED]
            if not len(order):
                break
            halves = boxes.take(near[order]).halves(sizes[:, order].argmax(axis=0))
            halves, their_scores = self._open(halves, wanted)
            rest = np.delete(np.arange(len(misfits)), near[order])
            boxes = boxes.take(rest).joined(halves)
            scores = np.hstack([scores.take(rest, axis=1), their_scores])
        self.boxes, self.wealth = boxes, scores[0]

    def wealth_against(self, boxes: Boxes) -> Floats:
        depths, zeros, ones = self._deep_tallies()
        fits = best_fit(*boxes.deep_range(depths, self._readout.most), zeros, ones)
        return self.forecaster.log_forecast - fits.sum(axis=0, dtype=float)

    def against_chances(self, edges: Floats, misreads: Floats) -> Floats:
        """The least wealth against a plain chance between two edges, in a row for each misread."""
        low, high = self.boxes.plain_range(0)
        first, last = cells_at(edges, low - _ROUNDING), cells_at(edges, high + _ROUNDING)
        unread = np.minimum(least_covering(first, last, self.wealth, len(edges) - 1), _RULED_OUT)
        # The chances that readout could have turned into those of each cell.
        misreads = misreads[:, None]
        kept = 1 - misreads + _ROUNDING
        first = cells_at(edges, (edges[:-1] - misreads) / kept)
        return least_between(unread, first, np.maximum(cells_at(edges, edges[1:] / kept), first))

    def _open(self, boxes: Boxes, wanted: Wanted) -> tuple[Boxes, Floats]:
        """The boxes that are not ruled out, and rows of their wealth, misfit and doubt.

        The misfit adds the plain runs, and a second forecast that is free of the model.
        """
        wealth, tallies = self.wealth_against(boxes), self.forecaster.tallies
        free = betaln(*(np.array(list(tallies.values())).T + 0.5)) - math.log(math.pi)
        misfits = wealth + free[0] - best_fit(*boxes.plain_range(self._readout.most), *tallies[1])
        misfits += np.logaddexp(0, free[1:].sum() - self.forecaster.log_forecast) - math.log(2)
        doubts = wanted.doubts(boxes, wealth)
        kept = np.flatnonzero(misfits < self._decisive)
        return boxes.take(kept), np.array([wealth, misfits, doubts]).take(kept, axis=1)

    def _sizes(self, boxes: Boxes) -> Floats:
        """About how many standard errors each box spans, along each of its unknowns."""
        depths, zeros, ones = self._deep_tallies()
        loss, shots = (boxes.low[LOSS] + boxes.high[LOSS]) / 2, 4 * (zeros + ones)[:, 0]
        sound = contrast(loss, depths[:, None])
        fringes = np.sqrt((shots * depths**2) @ sound**2)
        drifts = np.sqrt(shots * (depths % 2 == np.arange(2)[:, None]) @ (1 - sound) ** 2)
        rates = np.vstack([fringes, 0.6 * fringes, drifts])
        rates[:DRIFT] += np.array([[1], [0.4]]) / self.forecaster.spread
        rates[DRIFT + 1] += loss / self.forecaster.spread
        return rates * (boxes.high - boxes.low)

    def _deep_tallies(self) -> tuple[Any, Any, Any]:
        tallies = self.forecaster.tallies
        counts = np.array(list(tallies.values()), dtype=np.float32)[1:]
        return np.array(list(tallies))[1:], counts[:, :1], counts[:, 1:]
