"""KL-LUCB (Kaufmann and Kalyanakrishnan 2013), a classical baseline, in its cheapest sound form.

An arm's bounds are the means μ with n kl(mean, μ) ≤ ln(1/failure) + regret. The regret is that of
Jeffreys' mixture on the arm's own outcomes, about ½ ln n, so by Ville's inequality the bounds hold
at all times. As in LUCB++, only the m true top arms' upper bounds and the K − m others' lower
bounds need to hold, which splits δ over fewer bounds.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import betaln, xlogy

from qlearn.base.angles import RIGHT_ANGLE, Floats, Indices, angle_of, mean_of
from qlearn.base.measurements import Amplified, Request
from qlearn.base.protocols import Arms, Goal, Standing, Status
from qlearn.methods.amplified.stopping import look_tied
from qlearn.methods.papers.intervals import Tally

# A batch adds this share to an arm's shots, for each arm whose overlap with the other side is at
# least this share of the largest.
_GROWTH, _OVERLAP = 0.15, 0.6
# How far the leaders' shots may run ahead of the challengers'.
_MOST_LEAD = 1.3
_SIDES = np.array([-1, 1, -1, 1])[:, None]


def identify(arms: Arms, goal: Goal, rng: np.random.Generator) -> Iterator[Standing]:
    count, m = len(arms), goal.m
    # The bounds that decide, then those that are reported, which hold for all arms together.
    failures = goal.delta / np.array([2 * (count - m), 2 * m, count, count])[:, None]
    tally = Tally(arms)
    shots = tally.shots
    bounds = np.repeat(np.maximum(_SIDES, 0.0), count, axis=1)
    lower = bounds[0]
    due = np.arange(count)
    while True:
        wanted = [Request(int(arm), Amplified(), int(_GROWTH * shots[arm]) + 2) for arm in due]
        if requests := arms.affordable(wanted):
            tally.measure(requests)
        bounds[:, due] = _bounds(tally.successes[due], shots[due], failures)

        means = tally.means
        leaders, others = np.split(np.argsort(-means, kind="stable"), [m])
        floor = lower[leaders].min()
        is_near = look_tied(angle_of(means), angle_of(means[leaders[-1]]), goal.tolerance)
        # A tie lists its arms. Any number of them may be best, so each needs the joint bound.
        for upper in bounds[1], bounds[1::2].max(axis=0):
            rivals = others[upper[others] >= floor]
            unsettled = rivals[~(is_near[rivals] & goal.tolerance.spans(floor, upper[rivals]))]
            if len(unsettled) or not len(rivals):
                break
        status: Status | None = "out-of-budget" if arms.remaining < 1 or not requests else None
        if not len(unsettled):
            status = "within-tolerance" if len(rivals) else "separated"
        met = float(upper[rivals].max() - floor) if status == "within-tolerance" else None
        contenders = [*leaders.tolist(), *rivals.tolist()]
        yield Standing(means, bounds[2], bounds[3], status, leaders.tolist(), contenders, met)
        if status:
            return
        ceiling = upper[unsettled].max()
        due = _due(
            leaders[ceiling - lower[leaders] >= _OVERLAP * (ceiling - floor)],
            unsettled[upper[unsettled] - floor >= _OVERLAP * (ceiling - floor)],
            shots,
        )


def _due(leaders: Indices, challengers: Indices, shots: Floats) -> Indices:
    """The critical arms. The leaders wait if they are ahead in squared shots, the best balance."""
    if np.linalg.norm(shots[leaders]) > _MOST_LEAD * np.linalg.norm(shots[challengers]):
        return challengers
    return np.concatenate([leaders, challengers])


def _bounds(ones: Floats, shots: Floats, failures: Floats) -> Floats:
    """For each row of `failures`, the end of the confidence set on that row's side."""
    zeros = shots - ones
    least = betaln(ones + 0.5, zeros + 0.5) - math.log(math.pi) + np.log(failures)
    inside = angle_of(ones / np.maximum(shots, 1)) + np.zeros_like(least)
    outside = RIGHT_ANGLE * (_SIDES > 0) + np.zeros_like(least)
    # Bisection that returns the outer end, so its error only widens the bounds.
    for _ in range(12 + int(math.log2(shots.max() + 1) / 2)):
        middle = (inside + outside) / 2
        is_inside = 2 * (xlogy(ones, np.sin(middle)) + xlogy(zeros, np.cos(middle))) >= least
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    return mean_of(outside)
