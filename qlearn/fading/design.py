"""The choice of shots: those that wear down the remaining explanations soonest.

No guarantee rests on any of this. The constants were tuned on random instances.
"""

from collections import Counter
from typing import Any

import numpy as np

from qlearn.base.angles import Floats
from qlearn.fading.fringes import Fringes
from qlearn.fading.hypotheses import Cells
from qlearn.likelihood.evidence import Indices

#: The depths on offer. They are few, since each one used gives a wrong explanation some freedom.
DEPTHS = np.unique(np.geomspace(3, 3000, 110).round().astype(int))
# Past this product of depth and spread, a shot's fringes blur into a coin toss.
_DEEPEST_USEFUL = 1.5
# A shot's gain against a cell is −ln E[(its law / forecast)^s] with this s, a Chernoff exponent.
_EXPONENT = 0.4
# A cell's weight grows as exp(this × its doubt), and is zero this many nats past its closing.
_FOCUS, _CLOSED = 0.5, 1.5
_THREATS, _FORECASTERS, _PICKS = 80, 48, 10
_AIM = 0.5
_NEAR = 0.0
_WP = 0.5
# The share of the open readout error that a wrong explanation is taken to claim.
_CLAIMED = 0.3
_HOPE = 0.01
_SHOTS = 3


def choose_shots(
    fringes: Fringes,
    means: Floats,
    wanted: Floats,
    depths: Indices,
    allowance: float,
    rng: np.random.Generator,
) -> Counter[int]:
    """The shots at each depth, for about `allowance` queries.

    `wanted` is the wealth that deep shots would need to rule out each of `means` by themselves.
    """
    misread = min(fringes.readout.most, fringes.readout.estimate + _HOPE)
    # Cells are split as deeper shots arrive, so their present widths should not put those off.
    points = fringes.cells.points(rng)
    chances, needs = _most_doubtful(fringes, points, means, wanted, _CLAIMED * misread)
    needs += _NEAR * np.log(
        np.minimum(np.abs(chances - fringes.chance) / fringes.spread / 4, 1) + 1e-3
    )
    worst = needs.max()
    weights = np.exp(_FOCUS * (needs - worst)) - np.exp(_FOCUS * (min(-worst, 0) - _CLOSED))
    widths = fringes.cells.stop - fringes.cells.start
    threats = _sample(np.maximum(weights, 0) * widths**_WP, _THREATS, rng)

    depths = depths[: np.searchsorted(depths, _DEEPEST_USEFUL / fringes.spread) + 2]
    forecast = fringes.forecast(depths, _sample(fringes.masses, _FORECASTERS, rng))[:, None]
    low, high = points.take(threats).deep_range(
        depths[:, None], fringes.bands[:, threats][depths % 2], misread
    )
    # A cell is credited with the law in its range that suits the outcomes, once they are known.
    shots = np.array([[np.sum(fringes.tallies.get(depth, 0))] for depth in depths]) + _SHOTS
    one = np.clip(forecast + (1 - forecast) / shots, low, high)
    zero = 1 - np.clip(forecast - forecast / shots, low, high)
    plain = _kept(fringes.chance, chances[threats], 1 - chances[threats])
    kept = np.vstack([plain, _kept(forecast, one, zero)])
    return _picks(np.append(1, depths), kept, allowance, max(worst, 0))


def _most_doubtful(
    fringes: Fringes, points: Cells, means: Floats, wanted: Floats, misread: float
) -> tuple[Floats, Floats]:
    """For each cell, the most doubtful plain chance that it allows, and the nats missing there."""
    low, high = points.plain_range(misread)
    is_below = means < fringes.chance
    peaks = [means[np.where(side, wanted, -np.inf).argmax()] for side in (is_below, ~is_below)]
    chances = np.clip(np.array(peaks)[:, None], low, high)
    needs = np.interp(chances, means, wanted) - fringes.wealth
    return np.where(needs[0] > needs[1], *chances), needs.max(axis=0)


def _picks(depths: Indices, kept: Floats, allowance: float, doubt: float) -> Counter[int]:
    """Each pick is made for the doubt that the picks before it are expected to leave."""
    picks: Counter[int] = Counter()
    weights = np.ones(kept.shape[1])
    wanted = _FOCUS * (_AIM * doubt + 0.5)
    shots = np.maximum(allowance / _PICKS // depths, 1)
    costs = shots * depths
    factors = np.exp(np.clip(_FOCUS / _EXPONENT * shots[:, None] * np.log(kept + 1e-30), -50, 0.5))
    while allowance > 0 and wanted > 0:
        weights /= weights.sum()
        gains = -np.log(factors @ weights)
        best = int((gains / costs).argmax()) if gains.max() > 0 else 0
        picks[int(depths[best])] += int(shots[best])
        weights *= factors[best]
        allowance -= costs[best]
        wanted -= gains[best]
    return picks


def _kept(forecast: Any, one: Floats, zero: Floats) -> Floats:
    """The factor by which a shot is expected to shrink the weight of a cell with this law."""
    rest = 1 - _EXPONENT
    one, zero = np.abs(one) ** _EXPONENT, np.abs(zero) ** _EXPONENT
    return np.minimum(forecast**rest * one + (1 - forecast) ** rest * zero, 1.05)


def _sample(weights: Floats, size: int, rng: np.random.Generator) -> Indices:
    totals = np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(size) + rng.random(size)) / size * totals[-1])
