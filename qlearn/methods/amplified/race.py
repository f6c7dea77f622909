"""The race of e-processes for the top m, on any model of the device."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, mean_of
from qlearn.base.measurements import Counts, Request
from qlearn.base.protocols import Arms, Goal, Job, Standing, Tolerance, cut_after_top
from qlearn.methods.amplified.allocation import Allocation, Allocator
from qlearn.methods.amplified.e_values import LogEValues
from qlearn.methods.amplified.ideal import IdealModel
from qlearn.methods.amplified.stopping import StoppingDecision, stopping_rule
from qlearn.methods.loop import Method
from qlearn.methods.pricing import Pricing

# So strict that a run which meets it has nothing left to buy, and may save the rest of its budget.
_CERTAIN = Goal(m=1, delta=1e-15, tolerance=Tolerance(1e-6))
# Where only money is counted, depth may be nearly free. This keeps tied arms to a few thousand.
_PRICED_TIE = Tolerance(1e-3)


class DeviceModel(Protocol):
    """What is assumed of the device: it gives e-values for outcomes, and shots for deficits."""

    @property
    def log_e_values(self) -> LogEValues: ...

    def plan(self, allocation: Allocation) -> list[Request]:
        """The next batch, most urgent first, with no shot that costs more than the budget left."""

    def reads(self, request: Request) -> bool: ...

    def update(
        self, requests: Sequence[Request], counts: Sequence[Counts], is_planned: bool
    ) -> None: ...


class SequentialRace(Method):
    """Measures the undecided arms until the stopping rule is met, or the budget is spent."""

    def __init__(self, arms: Arms, goal: Goal, model: DeviceModel) -> None:
        self._arms, self._goal, self._model = arms, goal, model
        self._pricing = Pricing(arms)
        self._allocator = Allocator(len(arms), self._pricing)
        self._bounds = np.repeat([[0.0], [RIGHT_ANGLE]], len(arms), axis=1)
        self._asked: list[Request] = []

    def ask(self) -> list[Request]:
        self._asked = []
        if self._decision.status is None and self._pricing.has_room():
            allocation = self._allocator.allocate(self._decision, self._model.log_e_values)
            # With many arms it is large, and the model is about to refine its grid.
            del self._decision
            self._asked = self._arms.affordable(self._model.plan(allocation))
        return self._asked

    def reads(self, request: Request) -> bool:
        return self._model.reads(request)

    def tell(self, job: Job) -> None:
        vars(self).pop("_decision", None)
        self._allocator.record(job.requests, job.counts)
        self._model.update(job.requests, job.counts, job.requests == self._asked)
        # By Ville's inequality, each of an arm's two e-processes ever passes 2K/δ with
        # probability δ/2K at most.
        threshold = math.log(2 * len(self._arms) / self._goal.delta)
        ran = np.flatnonzero(np.bincount([request.arm for request in job.requests]))
        self._model.log_e_values.narrow(ran, self._bounds, threshold)

    def standing(self) -> Standing:
        decision, angles = self._decision, self._model.log_e_values.angles
        needed = -math.log(self._goal.delta)
        evidence = needed - decision.deficits
        evidence[decision.leaders] = np.nan
        return Standing(
            mean_of(angles),
            mean_of(np.minimum(self._bounds[0], angles)),
            mean_of(np.maximum(self._bounds[1], angles)),
            decision.status,
            decision.leaders.tolist(),
            decision.contenders.tolist(),
            decision.tolerance,
            log_e=evidence,
            threshold=needed,
        )

    @cached_property
    def _decision(self) -> StoppingDecision:
        return stopping_rule(self._model.log_e_values, self._goal)


def identify(
    arms: Arms, goal: Goal, rng: np.random.Generator, max_depth: float = math.inf
) -> SequentialRace:
    """`shallow`: it needs no extra qubit and no controlled step, and its queries grow as 1/gap."""
    model = IdealModel(arms, rng, max_depth, cut=partial(cut_after_top, goal.m))
    return SequentialRace(arms, goal, model)


def choose(arms: Arms, rng: np.random.Generator, max_depth: float = math.inf) -> SequentialRace:
    """The same race, until the budget ends."""
    goal = replace(_CERTAIN, tolerance=_PRICED_TIE) if math.isinf(arms.remaining) else _CERTAIN
    return identify(arms, goal, rng, max_depth)
