"""One arm from the moment that it goes deep: its evidence, and its next shots."""

import math
from collections import Counter

import numpy as np

from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.fading.design import choose_shots
from qlearn.fading.forecasts import Forecaster, Tallies
from qlearn.fading.fringes import Fringes, Wanted
from qlearn.fading.grids import regridded
from qlearn.fading.readout import Readout
from qlearn.likelihood.evidence import Evidence, Indices

# The share of the arm's wealth that moves to the deep shots. The rest stays on plain runs.
_STAKE = 0.3
# Shots are planned for at most this much more readout error than was seen, and for explanations
# that claim this share of it.
_HOPE, _CLAIMED = 0.006, 0.6
# Doubts nearer than the rivals' halfway point, or than this many standard errors, are left for
# last: they shrink as this power of their distance.
_NEAREST, _SHRINK = 2.5, 6
_MOST_WANTED = 20.0


class Branch:
    """`start` is the arm's evidence so far, and `plain` counts the failures and successes in it."""

    def __init__(self, start: Evidence, plain: Floats, readout: Readout, decisive: float) -> None:
        self._start, self._readout, self._first_blanks = start, readout, readout.tally.copy()
        self.forecaster = Forecaster(plain, readout.estimate / 2)
        self.fringes = Fringes(self.forecaster, readout, decisive)
        self.fits = True
        self._wanted = Wanted(np.array([0.0, 1.0]), np.zeros(1), 0.0)

    def plan(
        self,
        edges: Floats,
        doubts: Floats,
        halfway: float,
        depths: Indices,
        allowance: float,
        rng: np.random.Generator,
    ) -> Counter[int]:
        """The shots at each depth. `halfway` is half the gap to the arm's nearest rival."""
        forecaster, means = self.forecaster, mean_of(edges)
        misread = min(self._readout.most, self._readout.estimate + _HOPE)
        (held,) = self.fringes.against_chances(means, np.array([_CLAIMED * misread]))
        nearness = np.abs(means - forecaster.chance) / max(halfway, _NEAREST * forecaster.spread)
        doubts = np.where(doubts > 0, doubts * np.clip(nearness, 0.01, 1) ** _SHRINK, doubts)
        wealth = np.minimum(held, _MOST_WANTED) + np.maximum(doubts[:-1], doubts[1:])
        self._wanted = Wanted(means, wealth, _CLAIMED * misread)
        return choose_shots(self.fringes, self._wanted, misread, depths, allowance, rng)

    def observe(self, batch: Tallies) -> None:
        self.forecaster.observe(batch)
        self.fringes.update(self._wanted)
        self.fits = self.fringes.fits()

    def forfeit(self, evidence: Evidence, row: int) -> None:
        """Leave the plain runs' evidence in `row`, less the stake that went to the deep shots."""
        evidence.too_high[row] += math.log(1 - _STAKE)
        evidence.too_low[row] += math.log(1 - _STAKE)

    def mix_into(self, evidence: Evidence, row: int) -> None:
        """Replace the plain runs' evidence in `row` by its mixture with that of all shots."""
        edges, start = evidence.edges, regridded(self._start, evidence.edges)
        reach = np.diff(edges) / 2
        misreads, blanks = self._readout.steps(self._first_blanks)
        deep = (self.fringes.against_chances(mean_of(edges), misreads) + blanks[:, None]).min(
            axis=0
        )
        deep = deep + self.forecaster.extra_wealth(edges)
        deep += np.vstack([start.too_high, start.too_low]) - np.abs(start.slope) * reach
        plain = np.array([evidence.too_high[row], evidence.too_low[row]]) + math.log(1 - _STAKE)
        levels = np.logaddexp(plain, deep + math.log(_STAKE))

        # The mixture is convex along a line, so its tangent is a lower bound. Both rows must take
        # one slope, and the row that matters less in a cell is lowered to make up for that.
        evidence.angles[row] = angle_of(self.forecaster.chance)
        shares = np.exp(np.maximum(plain - levels, -100))
        share = np.where(edges[1:] > evidence.angles[row], *shares)
        levels -= np.abs((shares - share) * evidence.slope[row]) * reach
        evidence.too_high[row], evidence.too_low[row] = levels
        evidence.slope[row] *= share
