"""The largest magnitude, by any method that seeks the highest mean: each arm enters twice."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.protocols import (
    Arms,
    Goal,
    Identifier,
    Standing,
    contenders_of,
    leaders_of,
    tolerance_of,
)
from qlearn.base.views import ArmsView


def with_both_signs(arms: Arms) -> Arms:
    """The arms, and then their mirror images. A reward of zero must lie at a mean of ½."""
    count = len(arms)
    return ArmsView(arms, [*range(count)] * 2, mirrored=[False] * count + [True] * count)


def likeliest(
    choose: Callable[..., tuple[int, Floats]], arms: Arms, rng: np.random.Generator
) -> tuple[int, Floats]:
    """By a method for a fixed budget."""
    entrant, values = choose(with_both_signs(arms), rng)
    own, mirrored = np.split(np.asarray(values, dtype=float), 2)
    # A method measures the sign that looks higher the better.
    return entrant % len(arms), np.where(own >= mirrored, own, 1 - mirrored)


def by_magnitude(
    identify: Identifier, arms: Arms, goal: Goal, rng: np.random.Generator
) -> Iterator[Standing]:
    for standing in identify(with_both_signs(arms), goal, rng):
        yield folded(standing, goal.m)


def folded(standing: Standing, m: int) -> Standing:
    """The arms' standing, from that of their two signs."""
    count = len(standing.values) // 2
    both = np.array([standing.values, standing.lower, standing.upper])
    own, mirrored = both[:, :count], 1 - both[[0, 2, 1], count:]
    lower, upper = np.sort([np.maximum(own, mirrored)[1], np.minimum(own, mirrored)[2]], axis=0)
    values = np.where(own[2] - own[1] <= mirrored[2] - mirrored[1], own[0], mirrored[0])

    def arms_of(entrants: Iterable[int]) -> list[int]:
        return list(dict.fromkeys(int(entrant) % count for entrant in entrants))

    order = np.argsort(-standing.values, kind="stable")
    top = leaders_of(standing, m)
    return replace(
        standing,
        values=values.clip(lower, upper),
        lower=lower,
        upper=upper,
        # An arm is chosen with both signs only if it and all that are left are about zero.
        top=arms_of([*top, *order])[:m],
        contenders=arms_of([*top, *contenders_of(standing, top)]),
        tolerance=tolerance_of(standing, top),
        log_e=None if standing.log_e is None else standing.log_e.reshape(2, -1).min(axis=0),
    )
