"""Which arms the next batch measures, and how many queries each may take."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.measurements import Request
from qlearn.likelihood._p import P
from qlearn.likelihood.evidence import Indices
from qlearn.likelihood.stopping import Verdict


class Orders(NamedTuple):
    """What a model is asked to plan shots for. Each array has one row for each of `arms`."""

    #: Most urgent first.
    arms: Indices
    #: The nats of evidence that are missing against the angle at each edge.
    doubts: Floats
    #: About how many queries to spend. Each arm gets at least one shot.
    allowances: Floats


def allocate(verdict: Verdict, spent: Floats, batched: bool = True) -> Orders:
    """The arms most in doubt, given the queries `spent` on each. Unbatched: one shot of one arm."""
    # Without the second term, two tied bad arms could take every query from the best one.
    urgency = verdict.deficits - P["c"] * np.log1p(spent)
    sides = [side[verdict.deficits[side] > 0] for side in (verdict.leaders, verdict.others)]
    if not len(sides[0]):
        sides[0] = verdict.leaders
    sizes = [np.sum((spent[side] + 1) ** P["p"]) ** (1 / P["p"]) for side in sides]
    lag = P["lead"] * sizes[1] / sizes[0]
    if not batched:
        side = sides[0] if lag > 1 else sides[1]
        arms = side[[urgency[side].argmax()]]
        return Orders(arms, verdict.doubts[arms], np.zeros(1))

    chosen, allowances = [], []
    for side, behind in zip(sides, (lag, 1 / lag), strict=True):
        if behind * P["slack"] < 1:
            continue
        arms = side[urgency[side] >= urgency[side].max() - P["W"]]
        growth = np.clip((1 + P["growth"]) * behind**0.5 - 1, 0, P["gmax"])
        chosen.append(arms)
        allowances.append(growth * spent[arms] + P["add"])
    arms = np.concatenate(chosen)
    order = np.argsort(-urgency[arms], kind="stable")
    return Orders(arms[order], verdict.doubts[arms[order]], np.concatenate(allowances)[order])


def affordable(requests: Iterable[Request], budget: float) -> list[Request]:
    """The requests in their order, with shots cut so that `budget` pays for them all."""
    kept = []
    for request in requests:
        if request.queries > budget:
            request = request._replace(shots=int(budget // request.measurement.queries))
        if request.shots:
            kept.append(request)
            budget -= request.queries
    return kept
