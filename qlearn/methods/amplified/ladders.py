"""Ladders: an arm's shots at rising depths, all in one job, for when jobs are dear.

Each rung removes the aliases of those above it. A ladder is planned before any rung's outcomes are
seen, so it takes more queries than adaptive shots do. No guarantee rests on any of this. The
constants were tuned on random instances. See "Ladders" in docs/theory/sequential.md.
"""

import math
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import Floats
from qlearn.methods.pricing import Pricing

# The first depth, times the distance to the farthest angle that has to be ruled out.
_FIRST_PHASE = 0.5
# The ratio between neighbouring rungs.
_RATIO = 1.5
# A rung has 1 + a × ln(1 + fee / the price of b shots) shots, with these a and b. They buy a lower
# chance of paying for another job.
_SHOTS_PER_E_FOLD, _FEE_IN_SHOTS = 3.0, 50
# A ladder has this many rungs if it can, with fewer shots each if need be.
_FEWEST_RUNGS = 4
# The rungs above the first that should be enough, in case the gap is narrower than it looks.
_SPARE_RUNGS = 2
# Where a ladder can rise no further, its two highest rungs share the further shots so. At a depth
# limit the top rung is the same in every job, and alone cannot tell the two sides of a crest apart.
_TOP_SHARES = np.array([0.25, 0.75])


class Need(NamedTuple):
    """What one arm's ladder has to show, and what it may use."""

    #: The distance to the farthest angle to rule out.
    farthest: float
    #: About the Fisher information that would be enough.
    information: float
    allowance: float
    most_queries: float
    most_depth: float


def ladder(need: Need, pricing: Pricing) -> dict[int, int]:
    """Shots by depth. The ladder ends once it holds enough information, or reaches a limit."""
    rungs = _rungs(need)
    # Where queries are scarcer than money, they set the price.
    prices = np.maximum(pricing.shot(rungs), rungs * need.allowance / need.most_queries)
    lowest = prices[:_FEWEST_RUNGS]
    shots = 1 + _SHOTS_PER_E_FOLD * math.log1p(pricing.fee / (_FEE_IN_SHOTS * lowest[-1]))
    shots = max(round(min(shots, need.allowance / lowest.sum())), pricing.fewest_shots)

    gains = 4 * rungs**2
    paid, gained = np.cumsum(pricing.circuit + shots * prices), shots * np.cumsum(gains)
    wanted = max(int(gained.searchsorted(need.information)) + 1 + _SPARE_RUNGS, _FEWEST_RUNGS)
    count = max(min(wanted, int(paid.searchsorted(need.allowance, "right"))), 1)
    counts, shares = np.full(count, float(shots)), _TOP_SHARES[-count:]
    top = slice(count - len(shares), count)
    more = min(
        (need.allowance - paid[count - 1]) / (shares @ prices[top]),
        (need.information - gained[count - 1]) / (shares @ gains[top]),
    )
    counts[top] += max(more, 0) * shares
    return {int(depth): int(each) for depth, each in zip(rungs[:count], counts, strict=True)}


def _rungs(need: Need) -> Floats:
    """Every depth that the ladder could use."""
    first = max(_FIRST_PHASE / need.farthest, 1)
    last = min(need.most_depth, max(math.sqrt(need.information), first * _RATIO**_FEWEST_RUNGS))
    # One depth alone can never tell an angle from its mirror image in a fringe.
    first = min(first, last / _RATIO**1.5)
    depths = first * _RATIO ** np.arange(math.log(last / first, _RATIO) + 1.5)
    # Even depths give the same outcomes at μ and 1 − μ, so those above 2 are made odd.
    depths = np.where(depths < 2.5, depths.round(), depths // 2 * 2 + 1)
    return np.unique(np.clip(depths, 1, last // 1))
