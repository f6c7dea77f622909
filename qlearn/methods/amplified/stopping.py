"""The joint stopping rule: when the leaders are known to beat all other arms, or to tie them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from qlearn.base.angles import RIGHT_ANGLE, Floats, Indices, angle_of, mean_of
from qlearn.base.protocols import Goal, Status, Tolerance
from qlearn.methods.amplified.e_values import LogEValues, chunks, cohorts

# What an arm must show: that it is above the others, below the leaders, or not much above them.
_LEADS, _TRAILS, _TIES = range(3)


@dataclass(frozen=True)
class StoppingDecision:
    """What the e-values show so far. An evidence deficit is the nats that they still lack."""

    #: The m arms of highest estimate, best first, and the others.
    leaders: Indices
    others: Indices
    #: The leaders, and the arms that may yet beat one of them.
    contenders: Indices
    #: Each arm's greatest deficit.
    deficits: Floats
    #: The difference in the angle that the test lets pass, for each arm: 0 unless it looks tied.
    leeways: Floats
    #: Equal for arms on one side that have one history.
    cohort: Indices
    # At each edge: each cohort's log e-value, and what each of the three roles needs.
    _held: Floats
    _needed: Floats
    _roles: Indices
    status: Status | None = None
    #: With "within-tolerance": the most by which another mean may exceed a leader's.
    tolerance: float | None = None

    def deficits_at_edges(self, arms: Indices) -> Floats:
        """The nats missing to rule out that an arm is on the wrong side, at each edge's angle.

        Where it is negative, that angle is ruled out.
        """
        return self._needed[self._roles[arms]] - self._held[self.cohort[arms]]


def stopping_rule(log_e: LogEValues, goal: Goal) -> StoppingDecision:
    """Test every leader against every other arm, in time linear in the number of arms.

    The rule watches one e-process: the product of a + (1 − a) × the mean e-value of the true top m
    against angles too high, and the same for the rest against angles too low. With the floor
    a = 1 − n^(−⅓) for a side of n arms, an arm far behind a well-measured leader needs about
    ln(1/δ) nats, and only the leader pays ln K. See "The stopping rule" in
    docs/theory/sequential.md.
    """
    edges, angles = log_e.edges, log_e.angles
    order = np.argsort(-angles, kind="stable")
    leaders, others = order[: goal.m], order[goal.m :]
    floors = _floor(len(others)) * _floor(len(leaders))
    threshold = math.log(floors + (1 - floors) / goal.delta)

    chosen, among_others = cohorts(log_e.rows(others))
    members, cohort = np.concatenate([leaders, others[chosen]]), np.empty_like(order)
    cohort[order] = np.concatenate([np.arange(goal.m), goal.m + among_others])
    leading, trailing = np.split(np.arange(len(members)), [goal.m])
    held, margins = np.empty((len(members), len(edges)), log_e.slope.dtype), np.zeros(len(members))
    # A wrong leader is one of K − m arms, and an arm wrongly left out is one of m.
    for some in chunks(leading):
        held[some] = _factor(log_e, log_e.too_low, members[some], len(others))
    weakest_leader = _least(held, leading)
    to_trail = threshold - np.minimum.accumulate(weakest_leader)
    for some in chunks(trailing):
        held[some] = curves = _factor(log_e, log_e.too_high, members[some], len(leaders))
        margins[some] = (curves - to_trail).min(axis=1)
    margins = margins[cohort[others]]
    is_near = look_tied(angles[others], angles[leaders[-1]], goal.tolerance)

    def decide(extra: float) -> StoppingDecision:
        is_tied = is_near & (margins < extra)
        tied, roles = others[is_tied], np.full(len(order), _TRAILS)
        roles[leaders], roles[tied] = _LEADS, _TIES
        strongest = _from_here_up(_least(held, trailing[~is_tied[chosen]])) - extra
        to_tie, leeways = to_trail, np.zeros(len(order))
        if len(tied):
            reach = _reach(edges, goal.tolerance)
            back = np.searchsorted(reach, np.arange(len(reach)), side="right")
            to_tie = np.append(-np.inf, to_trail)[back]
            beyond = np.append(_from_here_up(_least(held, trailing[is_tied[chosen]])), np.inf)[
                reach
            ]
            strongest = np.minimum(strongest, beyond)
            leeways[tied] = _width(angles[leaders[-1]], goal.tolerance)
        needed = np.array([threshold - strongest, to_trail + extra, to_tie])
        rivals = np.concatenate([leaders, others[margins < extra]])
        deficits = np.empty(len(order))
        found = StoppingDecision(
            leaders, others, rivals, deficits, leeways, cohort, held, needed, roles
        )
        deficits[others] = extra - margins
        for some in chunks(members[np.concatenate([leading, trailing[is_tied[chosen]]])]):
            deficits[some] = found.deficits_at_edges(some).max(axis=1)
        deficits[tied] = deficits[members[cohort[tied]]]
        return found

    found = decide(0.0)
    if margins.min() >= 0:
        return replace(found, status="separated")
    if found.deficits[others].max() > 0:
        return found
    # A tie also claims that no arm outside `contenders` is best. Up to K arms may share the top, so
    # that takes a union bound: ln K more nats.
    found = decide(math.log(len(order)))
    if found.deficits[others].max() > 0:
        return found
    is_open = weakest_leader + _from_here_up(_least(held, trailing)) < threshold + 1e-9
    met = _tolerance_met(edges, is_open, goal.tolerance)
    return replace(found, status="within-tolerance", tolerance=met)


def look_tied(angles: Floats, leader: float, tolerance: Tolerance) -> Any:
    """Which estimates may be called tied. The others go on until they are separated, or are too."""
    gaps = leader - angles if tolerance.in_angle else mean_of(leader) - mean_of(angles)
    return gaps <= tolerance.size / 2


def _floor(candidates: int) -> float:
    """The constant part a of a side's factor."""
    return 1 - candidates ** (-1 / 3)


def _factor(log_e: LogEValues, levels: Floats, arms: Indices, candidates: int) -> Floats:
    """A bound at the edges on ln(floor + (1 − floor) × e-value / candidates), for each arm."""
    level, slope = (np.asarray(each[log_e.rows(arms)], float) for each in (levels, log_e.slope))
    if floor := _floor(candidates):
        # The function is convex in the level, so its tangent is a lower bound.
        level += math.log((1 - floor) / (floor * candidates))
        slope *= expit(level)
        level = math.log(floor) + np.maximum(level, 0) + np.log1p(np.exp(-np.abs(level)))
    return log_e.at_edges(level, slope)


def _least(curves: Floats, rows: Indices) -> Floats:
    least = np.full(curves.shape[1], np.inf)
    for some in chunks(rows):
        least = np.minimum(least, curves[some].min(axis=0))
    return least


def _from_here_up(curve: Floats) -> Floats:
    return np.minimum.accumulate(curve[::-1])[::-1]


def _width(angle: float, tolerance: Tolerance) -> float:
    """About the tolerance in the angle, near `angle`."""
    if tolerance.in_angle:
        return tolerance.size
    start = np.clip(mean_of(angle) - tolerance.size / 2, 0, 1 - tolerance.size)
    return float(angle_of(start + tolerance.size) - angle_of(start))


def _reach(edges: Floats, tolerance: Tolerance) -> Indices:
    """For each edge, the last edge within a tolerance of all angles in the cells beside it.

    It is never before the edge itself, and is `len(edges)` if the tolerance reaches past them all.
    """
    starts = np.append(edges[0], edges[:-1])
    size = tolerance.size
    targets = starts + size if tolerance.in_angle else angle_of(mean_of(starts) + size)
    last = np.searchsorted(edges, targets, side="right") - (targets < RIGHT_ANGLE)
    return np.maximum(last, np.arange(len(edges)))


def _tolerance_met(edges: Floats, is_open: Any, tolerance: Tolerance) -> float:
    """The tolerance in units of the mean, over the angles at which a leader may still be beaten."""
    if not tolerance.in_angle:
        return tolerance.size
    places = np.flatnonzero(is_open)
    lowest, highest = edges[np.clip([places[0] - 1, places[-1] + 1], 0, len(edges) - 1)]
    size = min(tolerance.size, RIGHT_ANGLE)
    steepest = np.clip((RIGHT_ANGLE - size) / 2, lowest, highest)
    return float(mean_of(steepest + size) - mean_of(steepest))
