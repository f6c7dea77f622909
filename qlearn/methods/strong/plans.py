"""The searches that tell arms at `high` and above from arms at `low` and below, and their cost."""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from qlearn.base.search import Search, Threshold
from qlearn.base.windows import MIN_WINDOW_MISS, window_size

# These only set the cost. The guarantee comes from `Threshold.least_chance`.
# The chance that an arm at `low` is marked, times the passes squared that amplify it.
_LEAKAGE = 0.5
# How far the threshold lies below `high`, times the window's size.
_MARGIN = 1.1
# About the chance that this margin gives an arm at `high` of being marked.
MARKING_CHANCE = 0.73
# If the whole pool is at `low`, a sieve lets about this many arms through at most.
_LEAKED_ARMS = 16


class Pool(NamedTuple):
    """The state that a search starts from: all arms but the `skipped`, perhaps through a sieve."""

    arms: int
    skipped: tuple[int, ...] = ()
    sieve: Search | None = None
    #: The sieve's steps multiply the probability of every arm that it marks by at least this.
    gain: float = 1.0

    @property
    def size(self) -> float:
        """The number of arms among which a search without a sieve would take as many passes."""
        return max(self.arms / self.gain, 1.0) if self.sieve else self.arms - len(self.skipped)

    def search(self, threshold: Threshold, passes: int = 1, share: float = 0.0) -> Search:
        return Search(self.arms, threshold, passes // 2, share, self.skipped, self.sieve)


@cache
def window_product(miss: float) -> float:
    """The size times the half-width of a window that misses with this probability."""
    return 0.02 * window_size(0.02, max(miss, MIN_WINDOW_MISS))


def passes_for(pool: Pool, miss: float, chance: float = MARKING_CHANCE) -> int:
    """The fewest passes that find one arm of `pool`, marked with `chance`, but for `miss`."""
    passes = math.acosh(miss**-0.5) / math.atanh(math.sqrt(chance / pool.size))
    return 2 * math.ceil((passes - 1) / 2) + 1


def window_for(passes: int, width: float) -> float:
    """About the size of the window of a search whose `high` and `low` are `width` apart."""
    return (_product(passes) + _MARGIN) / width


def queries_for(pool: Pool, miss: float, width: float) -> float:
    """About the cost of such a search, if it finds a lone arm but for `miss`."""
    passes = passes_for(pool, miss)
    return passes * (window_for(passes, width) + (pool.sieve.queries if pool.sieve else 0))


def exploring(pool: Pool, low: float, high: float, passes: int, miss: float) -> Search:
    return lengthened(pool.search(_threshold(low, high, passes)), passes, miss)


def lengthened(search: Search, passes: int, miss: float) -> Search:
    """The search at a given length, for as small a share as it can find but for `miss`."""
    share = math.tanh(math.acosh(miss**-0.5) / passes) ** 2
    return replace(search, steps=passes // 2, share=share)


def sifting(pool: Pool, low: float, high: float) -> Search:
    """One pass of a sieve."""
    passes = math.ceil(math.sqrt(pool.size / _LEAKED_ARMS))
    return pool.search(_lowered(_threshold(low, high, passes), high, MARKING_CHANCE))


def certifying(pool: Pool, low: float, high: float, miss: float) -> Search:
    """A search that finds nothing with probability at most `miss`, if any arm reaches `high`."""
    threshold = _lowered(_threshold(low, high, passes_for(pool, miss)), high, MARKING_CHANCE / 2)
    chance = math.prod(each.least_chance(high) for each in pool.search(threshold).thresholds)
    return pool.search(threshold, passes_for(pool, miss, chance), chance / pool.size)


def _product(passes: int) -> float:
    return window_product(min(2 * _LEAKAGE / passes**2, 0.1))


def _threshold(low: float, high: float, passes: int) -> Threshold:
    product = _product(passes)
    size = 2 * math.ceil((product + _MARGIN) / (high - low) / 2)
    return Threshold(high - _MARGIN / size, size, product / size)


def _lowered(threshold: Threshold, high: float, chance: float) -> Threshold:
    # Near π/2 the marked band is narrow, and a short window spills over both of its edges.
    while threshold.angle > 0 and threshold.least_chance(high) < chance:
        threshold = replace(threshold, angle=threshold.angle - 0.5 / threshold.size)
    return threshold
