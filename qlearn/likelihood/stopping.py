"""The joint stopping rule: when the leaders are known to beat all other arms, or to tie them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from qlearn.base.angles import RIGHT_ANGLE, Floats, angle_of, mean_of
from qlearn.base.protocols import Goal, Status, Tolerance
from qlearn.likelihood.evidence import Evidence, Indices


@dataclass(frozen=True)
class Verdict:
    """What the evidence shows so far, and what it lacks."""

    #: The m arms of highest estimate, best first, and the others.
    leaders: Indices
    others: Indices
    #: Shaped (arms, edges): the nats still missing to rule out that the arm has this angle and is
    #: on the wrong side. Where it is negative, the matter is closed.
    doubts: Floats
    #: Each arm's greatest doubt.
    deficits: Floats
    #: The leaders, and the arms that may yet beat one of them.
    contenders: Indices
    status: Status | None = None
    #: With "within-tolerance": the most by which another mean may exceed a leader's.
    tolerance: float | None = None


def judge(evidence: Evidence, goal: Goal) -> Verdict:
    """Test every leader against every other arm, in time linear in the number of arms.

    The rule watches one martingale: the mean evidence that the true top arms are lower than they
    are, times the mean evidence that the rest are higher. Each factor has a floor, so that an arm
    far from a well-known rival pays for neither the rival's uncertainty nor the number of arms.
    """
    order = np.argsort(-evidence.angles, kind="stable")
    leaders, others = order[: goal.m], order[goal.m :]
    floors = _floor(len(others)) * _floor(len(leaders))
    threshold = math.log(floors + (1 - floors) / goal.delta)
    # A wrong leader is one of K − m arms, and an arm wrongly left out is one of m.
    leading = _factor(evidence, evidence.too_low, leaders, len(others))
    trailing = _factor(evidence, evidence.too_high, others, len(leaders)) - threshold
    weakest_leader = np.minimum.accumulate(leading.min(axis=0))
    margins = (trailing + weakest_leader).min(axis=1)
    is_near = look_tied(evidence.angles[others], evidence.angles[leaders[-1]], goal.tolerance)

    def verdict(extra: float) -> Verdict:
        is_tied = is_near & (margins < extra)
        doubts = np.empty((len(order), len(evidence.edges)))
        doubts[others] = extra - weakest_leader - trailing
        strongest = _least_from_here_up(trailing[~is_tied]) - extra
        if is_tied.any():
            reach = _reach(evidence.edges, goal.tolerance)
            back = np.searchsorted(reach, np.arange(len(reach)), side="right")
            doubts[others[is_tied]] = -np.append(np.inf, weakest_leader)[back] - trailing[is_tied]
            tied = np.append(_least_from_here_up(trailing[is_tied]), np.inf)
            strongest = np.minimum(strongest, tied[reach])
        doubts[leaders] = -strongest - leading
        deficits = doubts.max(axis=1)
        contenders = np.concatenate([leaders, others[margins < extra]])
        if deficits[others].max() > 0:
            return Verdict(leaders, others, doubts, deficits, contenders)
        if margins.min() >= 0:
            return Verdict(leaders, others, doubts, deficits, leaders, "separated")
        is_open = leading.min(axis=0) + _least_from_here_up(trailing) < 0
        met = _tolerance_met(evidence.edges, is_open, goal.tolerance)
        return Verdict(leaders, others, doubts, deficits, contenders, "within-tolerance", met)

    found = verdict(0.0)
    # A tie lists its arms. Any number of them may be best, so leaving one out takes more evidence.
    return verdict(math.log(len(order))) if found.status == "within-tolerance" else found


def _floor(candidates: int) -> float:
    """The share of a factor that is never staked."""
    return 1 - candidates ** (-1 / 3)


def _factor(evidence: Evidence, levels: Floats, arms: Indices, candidates: int) -> Floats:
    """A bound at the edges on ln(floor + (1 − floor) × martingale / candidates), for each arm."""
    level, slope = levels[arms], evidence.slope[arms]
    if floor := _floor(candidates):
        # The function is convex in the level, so its tangent is a lower bound.
        level += math.log((1 - floor) / (floor * candidates))
        slope *= expit(level)
        level = math.log(floor) + np.maximum(level, 0) + np.log1p(np.exp(-np.abs(level)))
    else:
        level -= math.log(candidates)
    return evidence.at_edges(level, slope)


def _least_from_here_up(curves: Floats) -> Floats:
    return np.minimum.accumulate(curves.min(axis=0, initial=np.inf)[::-1])[::-1]


def look_tied(angles: Floats, leader: float, tolerance: Tolerance) -> np.ndarray:
    """Which estimates look tied. The others go on until they are separated, or look tied too."""
    gaps = leader - angles if tolerance.in_angle else mean_of(leader) - mean_of(angles)
    return gaps <= tolerance.size / 2


def _beyond(angles: Floats, tolerance: Tolerance) -> Floats:
    """The angles one tolerance higher, or infinity where there is no such angle."""
    if tolerance.in_angle:
        return np.where(angles + tolerance.size < RIGHT_ANGLE, angles + tolerance.size, np.inf)
    means = mean_of(angles) + tolerance.size
    return np.where(means < 1, angle_of(means), np.inf)


def _reach(edges: Floats, tolerance: Tolerance) -> Indices:
    """For each edge, the last edge within a tolerance of all angles in the cells beside it.

    It is never before the edge itself, and is `len(edges)` if the tolerance reaches past them all.
    """
    targets = _beyond(np.append(edges[0], edges[:-1]), tolerance)
    last = np.searchsorted(edges, targets, side="right") - np.isfinite(targets)
    return np.maximum(last, np.arange(len(edges)))


def _tolerance_met(edges: Floats, is_open: np.ndarray, tolerance: Tolerance) -> float:
    """The tolerance in units of the mean, over the angles at which a leader may still be beaten."""
    if not tolerance.in_angle:
        return tolerance.size
    places = np.flatnonzero(is_open)
    lowest, highest = edges[np.clip([places[0] - 1, places[-1] + 1], 0, len(edges) - 1)]
    size = min(tolerance.size, RIGHT_ANGLE)
    steepest = np.clip((RIGHT_ANGLE - size) / 2, lowest, highest)
    return float(mean_of(steepest + size) - mean_of(steepest))
