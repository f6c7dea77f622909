"""An interval for a bounded mean that is nearly as narrow as the normal law's, at a planned end.

For each candidate mean and each end of the interval, a gambler bets that the candidate is wrong.
The wealth starts at δ/2, and a wealth of 1 rules the candidate out. The stakes aim at exactly 1 on
the last planned shot, the *horizon*. See "Plain runs" in docs/theory/estimation.md.

Nothing here knows how a shot got its value.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri, ndtri_exp

from qlearn.base.angles import Floats, Indices

# The guarantee depends on none of these.
#: A job is dealt into at most this many blocks, with one stake for each.
BLOCKS = 100
_RESERVE = 0.05  # the share of δ for a bet that has no horizon
_REFILL = 0.9  # the share of the reserve that the gamblers get when they must go past a horizon
_LARGEST_LOSS = 0.8  # the share of the wealth that the worst possible shot may take
_LEAST_AHEAD = 0.25  # the share of a job that stays ahead of it, if its variance proves low
_OVERSHOOT = 0.04  # nats past a wealth of 1 to aim at, or small wins would never quite reach it
_CELLS = 64  # at least so many cells of candidates span the reserve's half-width
_EXACT_CELLS = 512  # more for an exact test, whose ends are rounded outwards to whole cells
_MOST_SHUFFLED = 20_000  # more shots than this are dealt without listing them, if values repeat
_PARTS = 4  # a block's terms are summed apart as large and small losses and wins
_TINY = 1e-150

# The first axis of a wealth is the lower end, which bets on high values, and then the upper end.
_SIGNS = np.array([[1.0], [-1.0]])


class Stratum(NamedTuple):
    """One circuit's independent shots in a job. The means of a job's strata add up to the mean.

    The last three fields must not depend on the job's outcomes.
    """

    values: Floats
    #: How often each value came up.
    counts: Indices
    #: The least and the greatest value that a shot could have.
    bounds: tuple[float, float]
    #: A forecast of the mean, and the number of earlier shots that it rests on.
    centre: float
    earlier: float


class _Blocks(NamedTuple):
    """A job in blocks, which are the last axis. A *term* is (value − centre)/its block's shots."""

    shares: Floats
    #: Each block's own estimate of the mean.
    means: Floats
    #: For each end: the furthest that a term could fall.
    falls: Floats
    #: For each part of the terms, by sign and size: their sum of squares.
    squares: Floats
    #: For each end and part: the least of sign × term.
    least: Floats
    #: The sums of the terms' third and fourth powers.
    powers: Floats

    def gains(self, block: int | slice, stakes: Floats) -> Floats:
        """A lower bound on Σ ln(1 + stake × term) + stake × Σ centres, for each end.

        The exponential of that sum has a mean of at most exp(stake × the true mean). It is the
        better of two. One holds since (y − ln(1 + y))/y² falls with y, and is exact for successes.
        The other is Taylor's series, which loses less to a few large terms among many small ones.
        """
        worst = stakes[:, None] * self.least[..., block].reshape(2, _PARTS, -1)
        # Nearer to 0 the quotient would lose its digits.
        worst = np.where(np.abs(worst) < 1e-4, -1e-4, worst)
        squares = self.squares[:, block].reshape(_PARTS, -1)
        paid = (squares * (worst - np.log1p(worst)) / worst**2).sum(axis=1)
        cubes, fourths = self.powers[:, block]
        rest = stakes * fourths * quartic_factor(np.maximum(-worst.min(axis=1), 0))
        paid = np.minimum(paid, squares.sum(axis=0) / 2 + stakes * (rest - _SIGNS * cubes / 3))
        return np.asarray(stakes * (_SIGNS * self.means[block] - stakes * paid))


class HorizonInterval:
    """`lower` and `upper` hold a mean from 0 to 1 at all times, with probability 1 − `delta`.

    The candidates lie in cells of equal width. In a cell, ln wealth = level − sign × staked × mean.
    """

    def __init__(self, delta: float, rng: np.random.Generator) -> None:
        self.lower, self.upper, self._rng = 0.0, 1.0, rng
        self._edges = np.array([0.0, 1.0])
        self._levels = np.full((2, 1), math.log((1 - _RESERVE) * delta / 2))
        self._reserve_levels = np.full((2, 1), math.log(_RESERVE * delta / 2))
        self._staked, self._reserve_staked = np.zeros((2, 2, 1))
        self._reserve_nats, self._planned_stake = -math.log(_RESERVE * delta / 2), 0.0
        self._step = 1.0

    def information_to(self, centre: float, half_width: float) -> float:
        """1/variance of the further shots that would bring it to this, by the normal law."""
        ends = centre - _SIGNS[:, 0] * half_width
        cells = np.clip(np.searchsorted(self._edges, ends) - 1, 0, len(self._edges) - 2)
        own = np.arange(2), cells
        log_wealth = self._levels[own] - _SIGNS[:, 0] * self._staked[own] * ends
        # A wealth of p takes a further −Φ⁻¹(p) standard errors.
        lacking = -ndtri_exp(np.minimum(log_wealth, 0))
        # What one end loses to chance the other gains, unless it has arrived and stakes no more.
        has_arrived = (lacking < 0).any() or ends[0] < self.lower or ends[1] > self.upper
        return float((max(lacking.max() if has_arrived else lacking.mean(), 0) / half_width) ** 2)

    def add(
        self, strata: Sequence[Stratum], variance: float, ahead: float, half_width: float
    ) -> None:
        """Take in a job. No argument but the strata's outcomes may depend on what it measured.

        Args:
            variance: That of the job's estimate, as forecast.
            ahead: The shots between this job and the horizon, as a multiple of its own.
            half_width: What the interval is to come to.
        """
        blocks = self._with_reserve(strata, variance, half_width, _CELLS)
        # The forecast learns from each block for the next ones.
        weight = sum(each.earlier for each in strata) / sum(each.counts.sum() for each in strata)
        weight, before = weight + 1 / BLOCKS, np.cumsum(blocks.shares) - blocks.shares
        scatter = blocks.squares.sum(axis=0) * blocks.shares**2
        variances = (weight * variance + np.cumsum(scatter) - scatter) / (weight + before)
        # The horizon lies at a fixed information, 1/variance, unless that is inside the job.
        information = blocks.shares / variances
        to_go = (1 - before + min(ahead, _LEAST_AHEAD)) / variances
        if ahead:
            to_go = np.maximum(to_go, (1 + ahead) / variance - information.cumsum() + information)
        scales = information / np.sqrt(2 * math.pi * to_go)
        limits, hardest = _LARGEST_LOSS / blocks.falls, self._hardest
        for block, scale in enumerate(scales):
            log_wealth = self._levels - self._staked * hardest
            # φ(Φ⁻¹(p))/p, for the share p of the aim. It is 0 once a candidate is ruled out.
            log_share = np.where(log_wealth < 0, log_wealth - _OVERSHOOT, 0)
            stakes = scale * np.exp(-(ndtri_exp(log_share) ** 2) / 2 - log_share)
            stakes = np.minimum(stakes, limits[:, block, None])
            self._levels += blocks.gains(block, stakes)
            self._staked += stakes
        self._narrow(is_horizon=not ahead)

    def add_last_coins(self, stratum: Stratum, variance: float, half_width: float) -> None:
        """`add` for a job that ends at the horizon, if a shot can only be at one of its bounds.

        With a wealth of p, the best bet is all of it on the exact binomial test of level p.
        """
        self._with_reserve([stratum], variance, half_width, _EXACT_CELLS)
        values, counts, (low, high), *_ = stratum
        # Each end bets on many of its own outcome, whose chance in the cell is at most this.
        chances = np.clip((self._hardest - [[low], [-high]]) / (high - low), 0, 1)
        seen = np.array(
            [[counts[sign * (values - (low + high) / 2) > 0].sum()] for sign in (1, -1)]
        )
        tails = np.where(seen, betainc(np.maximum(seen, 1), seen[::-1] + 1, chances), 1.0)
        wealth = np.exp(np.minimum(self._levels - self._staked * self._hardest, 0))
        self._levels = np.where(tails <= wealth, 0.0, math.log(_TINY) - self._reserve_nats)
        self._staked = np.zeros_like(self._levels)
        self._narrow(is_horizon=True)

    @property
    def _hardest(self) -> Floats:
        """For each end and cell: sign × the candidate against which the wealth is least."""
        return np.array([self._edges[1:], -self._edges[:-1]])

    def _with_reserve(
        self, strata: Sequence[Stratum], variance: float, width: float, cells: int
    ) -> _Blocks:
        """Deal a job, let the reserve bet on it, and divide the cells that the reserve leaves."""
        largest = min(each.counts.sum() / (np.ptp(each.bounds) + _TINY) for each in strata)
        stake = min(width / variance, _LARGEST_LOSS * largest, 1e15)
        # The width of the cells is settled before any outcome is read. They are never joined.
        self._planned_stake += stake
        step = min(self._reserve_nats / self._planned_stake, 1) / cells
        step = self._step = min(2.0 ** max(math.floor(math.log2(step)), -45), self._step)

        blocks = _dealt(strata, self._rng)
        stakes = np.minimum(stake * blocks.shares, _LARGEST_LOSS / blocks.falls)
        self._reserve_levels += blocks.gains(slice(None), stakes).sum(axis=1, keepdims=True)
        self._reserve_staked += stakes.sum(axis=1, keepdims=True)
        self._keep(*(_SIGNS * self._reserve_levels / (self._reserve_staked + _TINY))[:, 0])

        first = min(math.floor(self.lower / step), round(1 / step) - 1)
        edges = step * np.arange(first, max(math.ceil(self.upper / step), first + 1) + 1)
        parents = np.searchsorted(self._edges, edges[:-1], side="right") - 1
        parents = parents.clip(0, len(self._edges) - 2)
        self._edges = edges
        self._levels, self._staked = self._levels[:, parents], self._staked[:, parents]
        return blocks

    def _narrow(self, is_horizon: bool) -> None:
        """Each end moves in as far as the first candidate that is not ruled out."""
        hardest = self._hardest
        is_open = self._levels - self._staked * hardest < 0
        # In a cell that is open, the wealth is 1 at level/staked, if that is inside.
        bounds = np.maximum(self._levels / (self._staked + _TINY), -hardest[::-1])
        bounds = np.where(is_open, bounds, hardest.max(axis=1, keepdims=True)).min(axis=1)
        self._keep(bounds[0], -bounds[1])
        if is_horizon:
            # The gamblers have staked all. If more shots come, they go on with most of the reserve.
            refill = self._reserve_levels + math.log(_REFILL)
            is_poorer = self._levels - self._staked * hardest < (
                refill - self._reserve_staked * hardest
            )
            self._levels = np.where(is_poorer, refill, self._levels)
            self._staked = np.where(is_poorer, self._reserve_staked, self._staked)
            self._reserve_levels += math.log(1 - _REFILL)

    def _keep(self, lower: float, upper: float) -> None:
        """Ends that cross have missed, or the mean has drifted. They then meet in the middle."""
        lower, upper = np.clip([lower, upper], self.lower, self.upper).tolist()
        self.lower, self.upper = (lower, upper) if lower <= upper else [(lower + upper) / 2] * 2


def quartic_factor(x: Floats) -> Floats:
    """g(x), such that y − ln(1 + y) ≤ y²/2 − y³/3 + g(x) y⁴ for all y ≥ −x, if 0 ≤ x < 1."""
    return np.asarray(1 / 4 + x / 5 + x**2 / (6 * np.maximum(1 - x, _TINY)))


def normal_information(delta: float, half_width: float) -> float:
    """1/variance at which the normal law's interval has this half-width."""
    return float(ndtri(delta / 2) / half_width) ** 2


def _dealt(strata: Sequence[Stratum], rng: np.random.Generator) -> _Blocks:
    """Deal each stratum's shots at random into blocks, whose sizes depend on no outcome."""
    count = int(min(BLOCKS, *(each.counts.sum() for each in strata)))
    # Stakes change fastest near the horizon, so the blocks shrink towards the end.
    shares = np.linspace(count + 2, 3, count)
    shares /= shares.sum()
    means, falls, squares = np.zeros(count), np.full((2, count), _TINY), np.zeros((_PARTS, count))
    least, powers = np.full((2, _PARTS, count), np.inf), np.zeros((2, count))
    for values, counts, (low, high), centre, earlier in strata:
        if (shots := counts.sum()) <= max(_MOST_SHUFFLED, BLOCKS * len(values)):
            ends = np.arange(1, count + 1) + np.round((shots - count) * np.cumsum(shares))
            blocks = np.searchsorted(ends, np.arange(shots), side="right")
            values, times = rng.permutation(np.repeat(values, counts)), np.ones(shots)
        else:
            table = rng.multinomial(counts, shares)
            rows, blocks = np.nonzero(table)
            values, times = values[rows], table[rows, blocks]
        sizes, sums = np.bincount(blocks, times, count), np.bincount(blocks, times * values, count)
        # A block's centre is the mean of all shots before it.
        weight = earlier + 1
        centres = (weight * centre + np.cumsum(sums) - sums) / (weight + np.cumsum(sizes) - sizes)
        # Nothing is staked on a block that lacks a stratum.
        falls[:, sizes == 0] = np.inf
        sizes = np.maximum(sizes, 1)
        means += sums / sizes
        falls = np.maximum(falls, np.array([centres - low, high - centres]) / sizes)
        distances = values - centres[blocks]
        terms = distances / sizes[blocks]
        parts = np.digitize(distances, np.abs(distances).max() * np.array([-0.25, 0, 0.25]))
        places = blocks + count * parts
        squared = times * terms * terms
        squares += np.bincount(places, squared, _PARTS * count).reshape(_PARTS, count)
        powers += [np.bincount(blocks, squared * each, count) for each in (terms, terms * terms)]
        np.minimum.at(least[0].reshape(-1), places, terms)
        np.minimum.at(least[1].reshape(-1), places, -terms)
    return _Blocks(shares, means, falls, squares, np.where(np.isinf(least), 0.0, least), powers)
