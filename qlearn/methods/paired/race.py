"""The race within jobs, which `best_arm` and `qlearn.Race` share."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from qlearn.base.angles import Floats, Indices
from qlearn.base.measurements import Counts, Request
from qlearn.base.protocols import Arms, Goal, Job, Standing, Tolerance
from qlearn.methods.loop import Method
from qlearn.methods.paired.counts import CountModel
from qlearn.methods.paired.points import PointModel
from qlearn.methods.paired.sizing import PriceList
from qlearn.methods.paired.states import TINY
from qlearn.methods.paired.stopping import Estimates, JobEValues, PairedDecision, StoppingRule
from qlearn.methods.paired.values import GoodEnough, ValueModel

# A fee is not paid for a last job with less than this share of the shots so far.
_LAST_JOB = 0.03

_WITHIN_JOBS = (
    "independent shots, and on the same arms leading in every job; the means may drift between jobs"
)
_ACROSS_JOBS = (
    "independent shots, and on the same arms leading in every round. The arms of a round could not "
    "all share a job, so drift between those jobs or their devices counts as a real difference"
)
_SAME_SIGN = ". A leading arm's mean must keep its sign, unless the jobs clearly show the change"
_SIGN_CHANGED = (
    "An arm's mean changed its sign between jobs. The verdict is about magnitudes within each job, "
    "while estimates and intervals are of signed averages, in which such changes cancel."
)
_LEAD_CHANGED = (
    "An arm both led and was ruled out, so the lead has probably changed hands during the run. The "
    "evidence up to round {} was set aside, and the verdict is about the rounds after it."
)


class ShotModel(Protocol):
    """What a shot is: it turns outcomes into e-values, and open comparisons into shots."""

    #: Whether each arm enters twice, the second time with its sign changed.
    signed: bool

    @property
    def flipping(self) -> Indices:
        """If signed: the arms that have been clearly positive in one job, and negative in one."""

    @property
    def estimates(self) -> Estimates: ...

    @property
    def circuits(self) -> list[Request]:
        """Those that the next job is chosen from."""

    def reads(self, request: Request) -> bool: ...

    def focus(self, efforts: Floats) -> None:
        """Told after each job how many shots each arm's open comparison needs, in proportion."""

    def add(
        self, requests: Sequence[Request], counts: Sequence[Counts], is_open: NDArray[np.bool_]
    ) -> JobEValues: ...

    def plan(self, decision: PairedDecision, prices: PriceList, spent: float) -> list[Request]: ...

    def tie(self, tolerance: Tolerance, m: int) -> float:
        """The difference of means that counts as a tie, at the level of the m-th arm."""

    def intervals(self, delta: float) -> tuple[Floats, Floats, Floats]:
        """Each arm's estimate, and bounds on its average over the jobs that it ran in."""


class PairedRace(Method):
    """Finds the top m arms from jobs of any size, asked for or not."""

    def __init__(self, arms: Arms, goal: Goal, model: ShotModel) -> None:
        # A pair may end as a tie while its estimates are within this many tolerances.
        tie_reach = math.inf if isinstance(goal.tolerance, GoodEnough) else 1.0
        self._arms, self._model, self.prices = arms, model, PriceList.of(arms)
        m, delta = self._m, self._delta = goal.m, goal.delta
        self._tolerance = goal.tolerance
        entrants = len(model.estimates.scores)
        self._new_rule = partial(StoppingRule, entrants, m, delta, tie_reach, model.signed)
        self._rule = self._new_rule()
        self._spent, self._rounds = 0.0, 0
        self._assumes = _WITHIN_JOBS
        self._notes: tuple[str, ...] = ()
        self._decide()

    @property
    def circuits(self) -> list[Request]:
        return self._model.circuits

    def ask(self) -> list[Request]:
        if self.decision.status:
            return []
        return worth_sending(self._model.plan(self.decision, self.prices, self._spent), self._arms)

    def reads(self, request: Request) -> bool:
        return self._model.reads(request)

    def tell(self, job: Job) -> None:
        requests, counts, parts = job
        self._rule.add(self._model.add(requests, counts, self._is_open()))
        self._spent += self.prices.price(requests)
        self._rounds += 1
        if parts > 1:
            self._assumes = _ACROSS_JOBS
        self._decide()
        # If the same arms lead throughout, this happens only after an error that δ has paid for.
        if self._rule.contradicts(self.decision):
            self._rule, self._notes = self._new_rule(), (_LEAD_CHANGED.format(self._rounds),)
            self._decide()
        _, _, status, _, gaps, variances, deficits, _ = self.decision
        if not status:
            self._model.focus(deficits / (gaps**2 + np.minimum(variances, 1) + TINY))

    def standing(self) -> Standing:
        values, lower, upper = self._model.intervals(self._delta)
        leaders, contenders, status, *_ = self.decision
        arms = len(values)
        top, rivals = (leaders % arms).tolist(), np.unique(contenders % arms).tolist()
        # An arm that enters with both signs is out once both are.
        log_e = self.decision.log_e.reshape(-1, arms).min(axis=0)
        return Standing(
            values,
            lower,
            upper,
            status,
            top,
            rivals,
            self._tie,
            self._notes + (_SIGN_CHANGED,) * bool(len(self._model.flipping)),
            log_e=log_e,
            threshold=self._rule.threshold,
            assumes=self._assumes + _SAME_SIGN * self._model.signed,
        )

    def _is_open(self) -> NDArray[np.bool_]:
        """The arms that still need comparing, and any that is out although it seems to lead."""
        scores, decision = self._model.estimates.scores, self.decision
        if decision.status:
            return np.ones(len(scores), dtype=bool)
        has_overtaken = scores > scores[decision.leaders].min()
        has_overtaken[decision.contenders] = False
        return np.asarray((decision.deficits > 0) | has_overtaken)

    def _decide(self) -> None:
        self._tie = self._model.tie(self._tolerance, self._m)
        self.decision = self._rule.decide(self._model.estimates, self._tie, self._model.flipping)


def identify(arms: Arms, goal: Goal, rng: np.random.Generator | None = None) -> PairedRace:
    """`paired`: a drift that the arms of a job share cannot pass for a gap."""
    if not (rewards := arms.rewards):
        return PairedRace(arms, goal, CountModel(len(arms)))
    return PairedRace(arms, goal, (PointModel if rewards.share_points else ValueModel)(rewards))


def worth_sending(asked: list[Request], arms: Arms) -> list[Request]:
    """What fits of a job, unless the end of the budget leaves too little of it to be of use."""
    requests = arms.affordable(asked)
    wanted, kept = ({each[:2] for each in job} for job in (asked, requests))
    if not requests or len(kept) < min(len(wanted), 2):
        return []
    shots = sum(each.shots for each in requests)
    if arms.is_priced and shots < min(sum(each.shots for each in asked), _LAST_JOB * arms.shots):
        is_last = 2 * shots > arms.remaining or 2 * arms.price(requests) > arms.remaining_cost
        return [] if is_last else requests
    return requests
