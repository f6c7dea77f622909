"""The searches that tell arms at `high` and above from arms at `low` and below, and their cost."""

import math
from dataclasses import replace
from functools import cache

from qlearn.base.search import Search, Threshold
from qlearn.base.windows import MIN_WINDOW_MISS, window_size

# These three only set the cost. The guarantee comes from `Threshold.least_chance`.
# The chance that an arm at `low` is marked, times the passes squared that amplify it.
_LEAKAGE = 0.5
# How far the threshold lies below `high`, times the window's size.
_MARGIN = 1.1
# About the chance that this margin gives an arm at `high` of being marked.
_MARKING_CHANCE = 0.73


@cache
def window_product(miss: float) -> float:
    """The size times the half-width of a window that misses with this probability."""
    return 0.02 * window_size(0.02, max(miss, MIN_WINDOW_MISS))


def passes_for(pool: int, miss: float, chance: float = _MARKING_CHANCE) -> int:
    """The fewest passes that find one arm of `pool`, marked with `chance`, but for `miss`."""
    passes = math.acosh(miss**-0.5) / math.atanh(math.sqrt(chance / pool))
    return 2 * math.ceil((passes - 1) / 2) + 1


def queries_for(passes: int, width: float) -> float:
    """About the cost of a search whose `high` and `low` are `width` apart."""
    return passes * (_product(passes) + _MARGIN) / width


def exploring(
    arms: int, skipped: tuple[int, ...], low: float, high: float, passes: int, miss: float
) -> Search:
    """A search of a given length, for as small a share as it can find but for `miss`."""
    share = math.tanh(math.acosh(miss**-0.5) / passes) ** 2
    return Search(arms, _threshold(low, high, passes), passes // 2, share, skipped)


def certifying(arms: int, skipped: tuple[int, ...], low: float, high: float, miss: float) -> Search:
    """A search that finds nothing with probability at most `miss`, if any arm reaches `high`."""
    pool = arms - len(skipped)
    threshold = _threshold(low, high, passes_for(pool, miss))
    # Near π/2 the marked band is narrow, and a short window spills over both of its edges.
    while (chance := threshold.least_chance(high)) < _MARKING_CHANCE / 2:
        threshold = replace(threshold, angle=threshold.angle - 0.5 / threshold.size)
    return Search(arms, threshold, passes_for(pool, miss, chance) // 2, chance / pool, skipped)


def _product(passes: int) -> float:
    return window_product(min(2 * _LEAKAGE / passes**2, 0.1))


def _threshold(low: float, high: float, passes: int) -> Threshold:
    product = _product(passes)
    size = 2 * math.ceil((product + _MARGIN) / (high - low) / 2)
    return Threshold(high - _MARGIN / size, size, product / size)
