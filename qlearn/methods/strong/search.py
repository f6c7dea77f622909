"""The top m of a strong oracle: eliminate arms in superposition, then race what is left."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from qlearn.base.angles import mean_of
from qlearn.base.errors import TooLargeError
from qlearn.base.protocols import Arms, Goal, Standing, contenders_of, leaders_of
from qlearn.base.views import ArmsView
from qlearn.methods import loop
from qlearn.methods.strong.elimination import ThresholdElimination

_DEARER = "Arms were queried one at a time where a search in superposition looked dearer."
_TOO_LARGE = "Arms were queried one at a time where a search in superposition was too large to run."
# Measured: at IBM's prices a search and a race cost the same near 600 arms.
_EVEN_SHOTS = 10


def identify(
    arms: Arms,
    goal: Goal,
    rng: np.random.Generator,
    *,
    weak: Callable[..., Any],
    forced: bool = True,
) -> Iterator[Standing]:
    """`weak` races the shortlist. Unless `forced`, it takes all arms once searches stop paying."""
    elimination = ThresholdElimination(arms, goal, rng)
    notes: tuple[str, ...] = ()
    try:
        while not elimination.outcome:
            if not (forced or (_jobs_are_cheap(arms) and elimination.pays())):
                notes = (_DEARER,)
                break
            elimination.advance()
            if not elimination.outcome:
                yield _standing(elimination, goal)
    except TooLargeError:
        if forced:
            raise
        notes = (_TOO_LARGE,)

    standing = _standing(elimination, goal)
    if elimination.outcome == "tie":
        yield replace(standing, status="within-tolerance", contenders=None)
    elif len(elimination.shortlist) == goal.m:
        yield replace(standing, status="separated")
    else:
        which = np.array(elimination.shortlist or range(len(arms) - 1))
        rest = replace(goal, delta=elimination.delta_budget.left)
        for inner in loop.standings(weak, ArmsView(arms, which.tolist()), rest, rng):
            yield _merged(standing, inner, which, goal.m, notes)


def _jobs_are_cheap(arms: Arms) -> bool:
    """A search sends some twenty jobs of one shot, and a race a few jobs of every arm."""
    prices = arms.prices(0)
    one_arm = prices.circuit + _EVEN_SHOTS * (prices.shot + prices.query)
    return max(prices.job, prices.least_job) <= (len(arms) - 1) * one_arm


def _standing(elimination: ThresholdElimination, goal: Goal) -> Standing:
    estimates = elimination.estimates
    lower, upper = mean_of(estimates.lower), mean_of(estimates.upper)
    # An arm that was never measured alone has no estimate but the middle of its interval.
    values = (lower + upper) / 2
    values[list(estimates.angles)] = mean_of(list(estimates.angles.values()))
    top = (elimination.shortlist or estimates.ranked())[: goal.m]
    return Standing(np.clip(values, lower, upper), lower, upper, top=top or None)


def _merged(
    outer: Standing, inner: Standing, which: np.ndarray, m: int, notes: tuple[str, ...]
) -> Standing:
    """The race's standing among `which`, as one among all arms."""
    outer.values[which], outer.lower[which] = inner.values, inner.lower
    outer.upper[which] = inner.upper
    top = leaders_of(inner, m)
    return replace(
        outer,
        status=inner.status,
        top=which[top].tolist(),
        contenders=which[contenders_of(inner, top)].tolist(),
        tolerance=inner.tolerance,
        notes=notes + inner.notes,
    )
