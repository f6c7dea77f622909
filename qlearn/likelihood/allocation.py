"""Which arms the next batch measures, and how many queries each may take.

No guarantee rests on any of this. The constants were tuned on random instances.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.measurements import Counts, Request
from qlearn.likelihood.evidence import Indices
from qlearn.likelihood.stopping import Verdict

# An arm's batch, as a share of its queries so far, and the queries that are added to that.
_GROWTH, _LEAST_GROWTH, _MOST_GROWTH = 0.1, 0.03, 1.0
_EXTRA_QUERIES = 2.0
# In nats: what each e-fold of queries takes off an arm's urgency, and how far below the most urgent
# arm another still joins the batch.
_FATIGUE = 1.5
_WINDOW = 1.0
# The sides are in balance when this norm of the leaders' queries is this multiple of the others'.
_NORM, _LEAD = 2.7, 1.15
# A side that is ahead by more than this factor waits, the others for this many batches at most.
_SLACK, _PATIENCE = 1.2, 2
# The nats by which a dismissed arm is rechecked, for each e-fold that it falls behind the average.
_RECHECK = 1.2
# A run may take this many batches for each e-fold of its queries, and ln²K besides. Past that, its
# batches grow by their usual size for every so many more.
_PACE, _HURRY = 3.0, 3.0


class Orders(NamedTuple):
    """What a model is asked to plan shots for. Each array has one row for each of `arms`."""

    #: Most urgent first.
    arms: Indices
    #: The nats of evidence that are missing against the angle at each edge.
    doubts: Floats
    #: About how many queries to spend. Each arm gets at least one shot.
    allowances: Floats
    #: Above 1 when the run has taken many batches, and wants more done in each.
    haste: float = 1.0


def allowance(spent: Floats, growth: Floats | float = _GROWTH) -> Floats:
    """Batches grow with the queries spent, so that their number grows as its logarithm."""
    return growth * spent + _EXTRA_QUERIES


class Allocator:
    """Shares out batches among `count` arms. Unbatched, it orders one shot of one arm."""

    def __init__(self, count: int, batched: bool = True) -> None:
        self._spent = np.zeros(count)
        self._batched = batched
        self._batches = 0
        # The first batch waits for no one.
        self._waited = math.inf

    def record(self, requests: Sequence[Request], counts: Sequence[Counts]) -> None:
        self._batches += 1
        for request, outcome in zip(requests, counts, strict=True):
            self._spent[request.arm] += request.measurement.queries * sum(outcome.values())

    def orders(self, verdict: Verdict) -> Orders:
        spent, deficits = self._spent + 1, verdict.deficits
        # Without fatigue, two tied bad arms could take every query from the best one.
        urgency = deficits - _FATIGUE * np.log(spent)
        leaders, others = (
            side[deficits[side] >= min(0, deficits[side].max())]
            for side in (verdict.leaders, verdict.others)
        )
        lag = _LEAD * np.linalg.norm(spent[others], _NORM) / np.linalg.norm(spent[leaders], _NORM)
        # A best arm dismissed by bad luck would leave the rest to a long race among themselves.
        surplus = (deficits < 0) * _RECHECK * np.maximum(np.log(spent.mean() / spent) - 1, 0)
        is_rechecked = (deficits < 0) & (deficits + surplus > 0)

        if not self._batched:
            side = leaders if lag > 1 else others
            side = np.flatnonzero(is_rechecked) if is_rechecked.any() else side
            arms = side[[urgency[side].argmax()]]
            return Orders(arms, verdict.doubts[arms] + surplus[arms, None], np.zeros(1))

        on_time = _PACE * math.log(spent.sum()) + math.log(len(spent)) ** 2
        haste = 1 + max(self._batches - on_time, 0) / _HURRY
        growth = np.where(is_rechecked, _GROWTH, 0.0)
        for side, behind in self._sides_due(leaders, others, float(lag), haste):
            due = side[urgency[side] >= urgency[side].max() - _WINDOW * haste]
            growth[due] = np.clip((1 + _GROWTH * haste) * behind - 1, _LEAST_GROWTH, _MOST_GROWTH)
        arms = np.flatnonzero(growth)
        arms = arms[np.argsort(-urgency[arms], kind="stable")]
        doubts = verdict.doubts[arms] + surplus[arms, None]
        return Orders(arms, doubts, allowance(spent[arms], growth[arms]), haste)

    def _sides_due(
        self, leaders: Indices, others: Indices, lag: float, haste: float
    ) -> list[tuple[Indices, float]]:
        """The sides to measure, each with the factor by which it is behind."""
        slack = _SLACK**haste
        # With endless patience, each arm in turn could lead and hold up all the rest.
        if lag > slack and self._waited < _PATIENCE:
            self._waited += 1
            return [(leaders, lag)]
        self._waited = 0
        return [(others, 1 / lag)] + [(leaders, lag)] * (lag * slack >= 1)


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
