"""The choice of shots: those that wear down the remaining explanations soonest.

No guarantee rests on any of this. The constants were tuned on random instances.
"""

from collections import Counter
from typing import Any

import numpy as np

from qlearn.base.angles import Floats
from qlearn.fading.fringes import Fringes, Wanted
from qlearn.likelihood.evidence import Indices

#: The depths on offer. They are few, since each one used gives a wrong explanation some freedom.
DEPTHS = np.unique(np.geomspace(2, 3000, 110).round().astype(int))
# Past these products of depth with spread and with loss, a shot is little better than a coin toss.
_BLURRED, _FADED = 1.5, 0.6
# A shot's gain against an explanation is −ln E[(its law / forecast)^s] with this s.
_EXPONENT = 0.4
# An explanation's weight grows as exp(this × its doubt), and is zero this many nats past closing.
_FOCUS, _CLOSED = 1.2, 1.5
# Points drawn from the boxes in doubt, those of them that are aimed at, and the forecast's points.
_CANDIDATES, _THREATS, _FORECASTS = 400, 80, 64
# The shots that a depth is taken to have had already. The fewer, the more a new depth is avoided.
_FRESH = 1.0
# A batch is made of this many picks, and ends early once it should remove this share of the doubt.
_PICKS, _AIM = 20, 0.4


def choose_shots(
    fringes: Fringes,
    wanted: Wanted,
    misread: float,
    depths: Indices,
    allowance: float,
    rng: np.random.Generator,
) -> Counter[int]:
    """The shots at each depth, for about `allowance` queries at most."""
    forecaster, boxes = fringes.forecaster, fringes.boxes
    doubts = wanted.doubts(boxes, fringes.wealth)
    # Boxes are halved as shots arrive, so the shots aim at points in them.
    weights = _weights(doubts) * (boxes.high - boxes.low).prod(axis=0) ** 0.25
    points = boxes.take(_sample(weights, _CANDIDATES, rng)).points(rng)
    weights = _weights(wanted.doubts(points, fringes.wealth_against(points)))
    threats = points.take(_sample(weights, _THREATS, rng))

    deepest = min(_BLURRED / forecaster.spread, _FADED / forecaster.loss)
    depths = depths[: np.searchsorted(depths, deepest) + 2]
    forecast = forecaster.chances(depths, _sample(forecaster.masses, _FORECASTS, rng))[:, None]
    low, high = threats.deep_range(depths, misread)
    # A threat is credited with the law in its range that suits the outcomes, once they are known.
    shots = np.array([[np.sum(forecaster.tallies.get(depth, 0))] for depth in depths]) + _FRESH
    one = np.clip(forecast + (1 - forecast) / shots, low, high)
    zero = 1 - np.clip(forecast - forecast / shots, low, high)
    chances = wanted.chances(threats)
    kept = np.vstack([_kept(forecaster.chance, chances, 1 - chances), _kept(forecast, one, zero)])
    return _picks(np.append(1, depths), kept, allowance, max(doubts.max(), 0))


def _weights(doubts: Floats) -> Floats:
    worst = doubts.max()
    closed = np.exp(_FOCUS * (min(-worst, 0) - _CLOSED))
    return np.maximum(np.exp(_FOCUS * np.maximum(doubts - worst, -100)) - closed, 0)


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
    """The factor by which a shot is expected to shrink the weight of a threat with this law."""
    rest = 1 - _EXPONENT
    one, zero = np.abs(one) ** _EXPONENT, np.abs(zero) ** _EXPONENT
    return np.minimum(forecast**rest * one + (1 - forecast) ** rest * zero, 1.05)


def _sample(weights: Floats, size: int, rng: np.random.Generator) -> Indices:
    totals = np.cumsum(weights)
    return np.searchsorted(totals, (np.arange(size) + rng.random(size)) / size * totals[-1])
