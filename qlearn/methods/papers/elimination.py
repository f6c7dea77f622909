"""Uniform sampling: refine every undecided arm, then accept and reject what the intervals allow."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from qlearn.base.protocols import Arms, Goal, Standing, Tolerance
from qlearn.methods.papers.intervals import Intervals, SampleMeans


def q_elim(arms: Arms, goal: Goal, rng: np.random.Generator) -> Iterator[Standing]:
    """Q-Elim, Algorithm 1 of Wang et al.: halve ε each round, and drop the arms that trail.

    Round p estimates each of the |C| undecided arms to 2^(−p) with failure δ/(2^p |C|), so all the
    intervals hold together with probability 1 − δ. For m > 1, arms are accepted as well as dropped.
    """
    intervals = Intervals(len(arms))
    rounds = count(1)

    def refine(undecided: list[int]) -> None:
        epsilon = 2.0 ** -next(rounds)
        failure = goal.delta * epsilon / len(undecided)
        intervals.set(undecided, goal.estimator(arms, undecided, epsilon, failure, rng))

    return eliminate(intervals, refine, goal.m, goal.tolerance)


def succ_elim(arms: Arms, goal: Goal, rng: np.random.Generator) -> Iterator[Standing]:
    """Successive elimination (Even-Dar, Mannor and Mansour 2006), a classical baseline.

    After t runs an arm's radius is √(ln(4Kt²/δ)/t).
    """
    means = SampleMeans(arms)

    def refine(undecided: list[int]) -> None:
        means.sample(undecided)
        means.widen(undecided, lambda t: np.sqrt(np.log(4 * len(arms) * t**2 / goal.delta) / t))

    return eliminate(means, refine, goal.m, replace(goal.tolerance, in_angle=False))


def eliminate(
    intervals: Intervals, refine: Callable[[list[int]], None], m: int, tolerance: Tolerance
) -> Iterator[Standing]:
    """Right whenever all the intervals hold. For m = 1 it drops arms below the best lower bound."""
    values, lower, upper = intervals.values, intervals.lower, intervals.upper
    accepted: list[int] = []
    undecided = np.arange(len(values))
    while True:
        refine(undecided.tolist())
        wanted = m - len(accepted)
        is_in = lower[undecided] > np.sort(upper[undecided])[-wanted - 1]
        is_out = upper[undecided] < np.sort(lower[undecided])[-wanted]
        accepted += undecided[is_in].tolist()
        undecided = undecided[~(is_in | is_out)]

        ranked = undecided[np.argsort(-values[undecided], kind="stable")]
        chosen, others = np.split(ranked, [m - len(accepted)])
        top = accepted + chosen.tolist()
        if not (len(chosen) and len(others)):
            yield Standing(values, lower, upper, "separated", top, top)
            return
        contenders = accepted + ranked.tolist()
        floor, ceiling = lower[chosen].min(), upper[others].max()
        # Narrow intervals too, or a gap of several tolerances could end as a tie.
        if tolerance.spans(floor, ceiling) and tolerance.spans(lower[ranked], upper[ranked]).all():
            yield Standing(
                values, lower, upper, "within-tolerance", top, contenders, ceiling - floor
            )
            return
        yield Standing(values, lower, upper, None, top, contenders)
