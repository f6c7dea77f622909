"""Which arms the next batch measures, and how many queries each may take."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.measurements import Counts, Request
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


class Allocator:
    """Shares out batches among `count` arms. Unbatched, it orders one shot of one arm."""

    def __init__(self, count: int, batched: bool = True) -> None:
        self.spent = np.zeros(count)
        self._batched = batched
        self._waited = math.inf

    def record(self, requests: Sequence[Request], counts: Sequence[Counts]) -> None:
        for request, outcome in zip(requests, counts, strict=True):
            self.spent[request.arm] += request.measurement.queries * sum(outcome.values())

    def orders(self, verdict: Verdict) -> Orders:
        spent, deficits = self.spent + 1, verdict.deficits
        # Without the second term, two tied bad arms could take every query from the best one.
        urgency = deficits - P["c"] * np.log(spent)
        leaders, others = (
            side[deficits[side] >= min(0, deficits[side].max())]
            for side in (verdict.leaders, verdict.others)
        )
        lag = P["lead"] * np.linalg.norm(spent[others], P["p"]) / np.linalg.norm(spent[leaders], P["p"])
        # A best arm dismissed by bad luck would leave the rest to a long race among themselves.
        surplus = P["rc"] * np.maximum(np.log(spent.mean() / spent) - P["r0"], 0) * (deficits < 0)
        rechecked = (deficits < 0) & (deficits + surplus > 0)

        growth = np.where(rechecked, P["growth"], np.nan)
        if not self._batched:
            side = np.flatnonzero(rechecked) if rechecked.any() else leaders if lag > 1 else others
            arms = side[[urgency[side].argmax()]]
            return Orders(arms, verdict.doubts[arms] + surplus[arms, None], np.zeros(1))

        # The others wait for a leader only briefly, or each arm in turn could hold up the rest.
        do_wait = lag > P["slack"] and self._waited < P["pat"]
        self._waited = self._waited + 1 if do_wait else 0
        for side, behind, is_due in (leaders, lag, lag * P["slack"] >= 1), (others, 1 / lag, not do_wait):
            if is_due:
                due = side[urgency[side] >= urgency[side].max() - P["W"]]
                growth[due] = np.clip((1 + P["growth"]) * behind**P["bh"] - 1, P["gmin"]*P["growth"], P["gmax"])
        arms = np.flatnonzero(np.isfinite(growth))
        arms = arms[np.argsort(-urgency[arms], kind="stable")]
        allowances = growth[arms] * spent[arms] + P["add"]
        return Orders(arms, verdict.doubts[arms] + surplus[arms, None], allowances)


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
