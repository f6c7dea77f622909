"""The loop that all likelihood-based identifiers share."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, mean_of
from qlearn.base.measurements import Counts, Request
from qlearn.base.protocols import Arms, Goal, Standing
from qlearn.likelihood.allocation import Allocator, Orders, affordable
from qlearn.likelihood.evidence import Evidence, chunks
from qlearn.likelihood.stopping import judge


class Model(Protocol):
    """What is assumed of the device: it turns outcomes into evidence, and doubts into shots."""

    @property
    def evidence(self) -> Evidence: ...

    def plan(self, orders: Orders) -> list[Request]:
        """The next batch, most urgent first, with no shot that costs more than the budget left."""

    def update(self, requests: Sequence[Request], counts: Sequence[Counts]) -> None: ...


def race(arms: Arms, goal: Goal, model: Model, batched: bool = True) -> Iterator[Standing]:
    """Measure the arms in doubt until the stopping rule is met, or the budget is spent."""
    allocator = Allocator(len(arms), batched)
    bounds = np.repeat([[0.0], [RIGHT_ANGLE]], len(arms), axis=1)
    # Each of an arm's two martingales ever passes this with probability δ/2K at most.
    threshold = math.log(2 * len(arms) / goal.delta)
    evidence = model.evidence
    verdict = judge(evidence, goal)
    while True:
        measured = np.zeros(0, dtype=np.intp)
        if verdict.status is None and arms.remaining >= 1:
            orders = allocator.orders(verdict, evidence)
            # With many arms these are large, and the model is about to make new ones.
            del evidence, verdict
            requests = affordable(model.plan(orders), arms.remaining)
            counts = arms.measure(requests)
            allocator.record(requests, counts)
            model.update(requests, counts)
            measured = np.unique([request.arm for request in requests])
        evidence = model.evidence
        verdict = judge(evidence, goal)
        for some in chunks(measured):
            level = np.maximum(evidence.too_high[some], evidence.too_low[some])
            bounds[:, some] = evidence.narrowed(some, bounds[:, some], level, threshold)
        status = verdict.status or ("out-of-budget" if arms.remaining < 1 else None)
        yield Standing(
            mean_of(evidence.angles),
            mean_of(np.minimum(bounds[0], evidence.angles)),
            mean_of(np.maximum(bounds[1], evidence.angles)),
            status,
            verdict.leaders.tolist(),
            verdict.contenders.tolist(),
            verdict.tolerance,
        )
        if status:
            return
