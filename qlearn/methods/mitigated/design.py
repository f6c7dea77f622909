"""The depths, shots and stakes of the next job. They affect its cost, and not its guarantee.

See "The choice of depths" in docs/theory/mitigation.md.
"""

from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from qlearn.base.angles import RIGHT_ANGLE, Floats, mean_of
from qlearn.base.measurements import Fringe, Request
from qlearn.base.protocols import Arms
from qlearn.methods.mitigated import model
from qlearn.methods.mitigated.confidence import (
    FORECAST_RANGE,
    STAKE_WEIGHT,
    FringeFit,
    hypotheses_at,
)
from qlearn.methods.mitigated.least_squares import USUAL_LEVELS, DepthCounts, closest, least_misfit
from qlearn.methods.mitigated.model import SCATTER, Depths, Hypotheses
from qlearn.methods.mitigated.reach import reachable_error
from qlearn.methods.pricing import Pricing

# No arm gets more shots than this. Their noise is then about as small as the least slack.
_MOST_SHOTS = 200_000
#: A target is in reach if this many shots are forecast to meet it. Twirls make that about the most
#: shots, since those of a large job each count as 2/3 of an independent one or little more.
REACH_SHOTS = 130_000
#: A target at the very limit takes all those shots, so users are advised what this many reach.
ADVISED_SHOTS = 40_000
# Depths for a job that knows nothing yet. Their phases differ whatever the angle is.
_LADDER = np.array([1, 2, 3, 4, 5, 7, 9, 10, -13, 16, 19, 23, 25, 29, -31, 34, 37, 41, 47, 55])
# The slope in θ is about n exp(−γn), so depth stays below _LIFETIMES / γ. It also stays below
# _SAFE_PHASE / (θ's standard deviation), so that the fringes' phase is still known there.
_LIFETIMES, _SAFE_PHASE = 1.5, 0.4
# These limit the time that planning takes, and the number of depths in a job.
_MOST_RIVALS, _ITERATIONS, _MOST_DEPTHS = 150, 30, 24
# With this many, the scatter of a twirl adds a tenth to the variance of its shots.
_SHOTS_PER_TWIRL = 25
# The planner takes a soft maximum over rivals at this temperature, in units of evidence. A job aims
# past the threshold by as much, so that chance seldom leaves it just short.
_TEMPERATURE = 0.6
# Forecasts are made for the draws at these quantiles of the decay.
_QUANTILES = 0.1, 0.3, 0.5, 0.7, 0.9


class DepthPlan(NamedTuple):
    """One arm's part of a job."""

    depths: Depths
    shots: Floats
    #: λ for one shot at each depth: against lower angles, and against higher.
    stakes: Floats


def advised_error(angle: float, decay: float) -> float:
    """The error in θ that `ADVISED_SHOTS` reach at this decay, with usual levels and any depth."""
    point, depths = Hypotheses(*np.array([angle, decay, 0])), _candidates(_lasting_depth(decay))
    return reachable_error(point, USUAL_LEVELS, depths, ADVISED_SHOTS, 1)


class DepthPlanner:
    """Plans the jobs of one arm."""

    def __init__(self, arms: Arms, arm: int) -> None:
        self.pricing = Pricing(arms, [arm])
        most = bisect(range(1, 2**24), False, key=lambda n: not arms.allows(arm, Fringe(n, 0)))
        # Under a limit on gates, another twirl may have a few more of them than this one.
        self._deepest = most if most == arms.max_depth else max(int(0.9 * most) - 1, 1)

    def price(self, counts: DepthCounts) -> float:
        return self.pricing.shot(abs(counts.depths)) @ counts.shots

    def errors(
        self, fit: FringeFit, shots: float, sign: int, quantiles: Sequence[float] = _QUANTILES
    ) -> Iterator[float]:
        """Forecasts of θ's error on one side after `shots` in all, at these quantiles of γ."""
        for draw in _draws_at(fit, quantiles):
            point = fit.draws.at(draw)
            depths = _candidates(min(self._deepest, _lasting_depth(point.decays)))
            yield reachable_error(point, fit.levels[:, draw], depths, shots, sign)

    def widths(self, fit: FringeFit, shots: float) -> Iterator[float]:
        """The same for the width of the mean's interval."""
        angles = fit.draws.angles[_draws_at(fit, _QUANTILES)]
        sides = self.errors(fit, shots, -1), self.errors(fit, shots, 1)
        for angle, below, above in zip(angles, *sides, strict=True):
            yield float(np.ptp(mean_of(np.clip([angle - below, angle + above], 0, RIGHT_ANGLE))))

    def first_job(self, size: float, shots: int | None) -> DepthPlan:
        """For the price of `size` shots of three queries; or all the `shots` of a single job.

        It has from 5 depths, the fewest that the fit needs, to 12 unless it is the only job.
        """
        ladder = _LADDER[self._deepest >= abs(_LADDER)][: None if shots else 12]
        totals = (np.ones(len(ladder)) if shots else self.pricing.shot(abs(ladder))).cumsum()
        cost, fewest = shots or size * self.pricing.shot(3), max(self.pricing.fewest_shots, 4)
        count = min(max((fewest * totals <= cost).sum(), 5), len(ladder))
        each = max(cost // totals[count - 1], 0 if shots else fewest)
        return DepthPlan(ladder[:count], np.full(count, each), np.zeros((2, count)))

    def next_job(self, fit: FringeFit, keep: Floats, least: float, most: float) -> DepthPlan | None:
        """The cheapest shots that should rule out all angles outside `keep`, if any can.

        The job costs from `least` to `most`. This is a maximin design by multiplicative updates.
        Each iteration fits the rivals to the expected outcomes, and moves the cost towards the
        depths that tell most against those rivals that lack the most evidence.
        """
        sides, rivals = _rivals(fit, keep)
        if not len(sides) or (so_far := fit.counts.shots.sum()) > _MOST_SHOTS:
            return None
        deepest = self._useful_depth(fit)
        counts = fit.counts.plus(DepthCounts.empty(_candidates(deepest)))
        depths, (past, zero) = counts.depths, fit.staked(counts, sides)
        expected = model.chances(model.basis(fit.draws, depths), fit.levels, depths).mean(axis=0)
        basis, slack = model.basis(rivals, depths), model.slack(rivals, rivals, depths)
        needed = zero + STAKE_WEIGHT * (fit.thresholds[sides, 0] + _TEMPERATURE)
        prices, shares, cost = self.pricing.shot(abs(depths)), 1.0 * (abs(depths) <= deepest), most
        to_go = np.inf
        for left in range(_ITERATIONS, -1, -1):
            shots = cost * (shares := shares / shares.sum()) / prices
            if not left:
                shots = self._in_lots(shots)
            # With the best stakes, a new shot adds its squared gap to both ln F and ln L.
            new = (1 + STAKE_WEIGHT) * shots
            both = past._replace(shots=past.shots + new, successes=past.successes + new * expected)
            fitted, residuals = closest(basis, both, slack)
            misfits = least_misfit(residuals, basis[:, None], both, slack)
            # Pooling the old and the new rate at a depth leaves out the variance between them.
            misfits += 2 * (expected - past.rates) ** 2 @ (past.shots * new / (both.shots + 1e-12))
            deficits = (needed - misfits) / (1 + STAKE_WEIGHT)
            gaps = expected - np.clip(expected, fitted - slack, fitted + slack)
            # The evidence that a unit of cost buys at each depth.
            gains = (softmax(deficits / _TEMPERATURE) @ (2 * gaps**2) + 1e-12) / prices
            shortfall = deficits.max() / (shares @ gains)
            to_go = min(to_go, shots.sum() * (1 + shortfall / cost))
            # Half a Newton step for the cost, and a shrinking step for the shares.
            cost = np.clip(cost + shortfall / 2, least, most)
            shares *= gains ** (0.15 + 0.8 * left / _ITERATIONS)
        # This forecast is poor while the posterior is wide, so it is not heeded at first.
        if so_far > _MOST_SHOTS / 10 and so_far + to_go > _MOST_SHOTS:
            return None
        # λ = 4 × gap makes the expected evidence λ × gap − λ²/8 greatest.
        stakes = np.zeros((2, len(depths)))
        for side in np.unique(sides):
            stakes[side] = 4 * softmax(deficits[sides == side] / _TEMPERATURE) @ gaps[sides == side]
        return DepthPlan(depths[shots > 0], shots[shots > 0], stakes[:, shots > 0])

    def _useful_depth(self, fit: FringeFit) -> float:
        # Both limits leave a few depths, however fast the decay and however vague the angle.
        lasting = _lasting_depth(np.median(fit.draws.decays))
        in_phase = max(_SAFE_PHASE / fit.draws.angles.std(), 4)
        return min(self._deepest, lasting, in_phase, FORECAST_RANGE * abs(fit.counts.depths).max())

    def _in_lots(self, shots: Floats) -> Floats:
        """Rounded to whole lots of one size, so that all circuits can have equal shots."""
        lot = np.ceil(max(shots.sum() / _MOST_DEPTHS, self.pricing.fewest_shots))
        ends = np.round(shots.cumsum() / shots.sum() * np.ceil(shots.sum() / lot))
        return lot * np.diff(ends, prepend=0)


def requests_for(
    arms: Arms, plans: dict[int, DepthPlan], rng: np.random.Generator | None
) -> list[Request]:
    """One job, twirled by `rng`. Its circuits have equal shots, so depths differ in copies."""
    sizes, pricing = np.concatenate([plan.shots for plan in plans.values()]), Pricing(arms)
    # More shots share a twirl in a large job, which would otherwise have thousands of circuits.
    # Under a fee f for each circuit, k = √(f / 4σ²) makes (f + k)(1 + 4kσ²) / k least.
    most = max(_SHOTS_PER_TWIRL**2, sizes.sum() / 6, pricing.circuit / (4 * SCATTER**2)) ** 0.5
    typical, requests = np.quantile(sizes, 0.1, method="lower"), []
    equal = typical // max(min(np.ceil(typical / most), typical // pricing.fewest_shots), 1)
    for arm, plan in plans.items():
        for depth, shots in zip(plan.depths.tolist(), plan.shots, strict=True):
            each = int(equal if rng or arms.is_priced else shots)
            # A job without stakes may have a fixed number of shots, so it is rounded down.
            for _ in range(max(int(shots / each + 0.5 * plan.stakes.any()), 1)):
                twirl = int(rng.integers(2**31)) if rng else None
                requests.append(Request(arm, Fringe(abs(depth), twirl, int(depth < 0)), each))
    return arms.affordable(requests)


def _draws_at(fit: FringeFit, quantiles: Sequence[float]) -> Depths:
    order = np.argsort(fit.draws.decays)
    return order[np.multiply(quantiles, len(order)).astype(int)]


def _lasting_depth(decay: float | Floats) -> float:
    return max(_LIFETIMES / float(decay), 8)


def _candidates(deepest: float) -> Depths:
    """Pairs of neighbouring depths and their shifted forms, so that all phases are on offer."""
    depths = np.r_[np.geomspace(1, deepest, 10), np.linspace(deepest / 4, deepest, 18)].astype(int)
    depths = np.maximum(np.r_[depths, depths - 1], 1)
    return np.unique(np.r_[depths, -depths[(depths % 2 == 1) & (depths > 1)]])


def _rivals(fit: FringeFit, keep: Floats) -> tuple[Depths, Hypotheses]:
    """What is yet to be ruled out: of each open cell, its side and its point nearest `keep`."""
    left, right = fit.cells[:, 0]
    pairs = np.array(np.nonzero(fit.is_open & [left < keep[0], right > keep[1]]))
    pairs = pairs[:, np.argsort(fit.misfits[pairs[1]])]
    # The cells at the edge of `keep` are the hardest to rule out, so they get their own share.
    is_at_edge = np.array([right >= keep[0], left <= keep[1]])[tuple(pairs)]
    groups = pairs[:, is_at_edge], pairs[:, ~is_at_edge]
    sides, cells = np.hstack([each[:, :: 1 + each.shape[1] // _MOST_RIVALS] for each in groups])
    points = fit.cells[..., cells].mean(axis=0)
    # κ moves the frequency most at a cell's faces, so the rivals take those in turn.
    points[2] = fit.cells[np.arange(len(cells)) % 2, 2, cells]
    points[0] = np.array([np.minimum(right, keep[0]), np.maximum(left, keep[1])])[sides, cells]
    return sides, hypotheses_at(points)
