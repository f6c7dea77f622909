"""The methods of `mitigate=True`: for one estimate, and for a race."""

from abc import abstractmethod

import numpy as np

from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.measurements import Fringe, Request
from qlearn.base.protocols import Arms, Goal, Job, Standing, Status
from qlearn.methods.loop import Method
from qlearn.methods.mitigated.confidence import FringeFit
from qlearn.methods.mitigated.design import (
    ADVISED_SHOTS,
    REACH_SHOTS,
    DepthPlan,
    DepthPlanner,
    requests_for,
)
from qlearn.methods.mitigated.least_squares import DepthCounts
from qlearn.methods.mitigated.model import FASTEST_DECAY, SCATTER
from qlearn.methods.pricing import Pricing
from qlearn.methods.sampling import settled

# The share of δ that goes to the forecasts, α₀. A single job has no stakes, and gives them all but
# a little. See "Sharing δ" in docs/theory/mitigation.md.
_FORECAST_SHARE, _SINGLE_JOB_SHARE = 0.05, 0.999
# An estimate's first job has this many shots over ε, up to a limit, and a race's this many an arm.
_ESTIMATE_SHOTS, _MOST_FIRST_SHOTS, _RACE_SHOTS = 3.5, 2000, 25
# The least and the most that a job costs, as multiples of the cost so far. An estimate knows its
# target and can leap to it. A race must find its gap, and small steps overshoot it less.
_ESTIMATE_GROWTH, _RACE_GROWTH = (0.2, 2.5), (0.04, 0.3)
# Without a tariff, an estimate plans as if starting a shot cost this many queries. That saves two
# thirds of the shots for a few more queries.
_SHOT_OVERHEAD = 100
# An estimate whose target is out of reach aims at what _CHEAP_SHOTS give. A job must cut its
# interval to _MOST_LEFT of the width, and by more as jobs grow dearer, from half those shots on.
_CHEAP_SHOTS, _MOST_LEFT, _CHEAP_GROWTH = 10_000, 0.75, (0.2, 1.0)
# A gap is close to the limit if it is within this many times the two arms' finest errors.
_CLOSE = 4


class FringeMethod(Method):
    """What an estimate and a race share. With `shots`, there is one job of that many an arm.

    The claim needs the lower bounds of `lowers` arms to hold, and the upper bounds of `uppers`.
    """

    _growth: tuple[float, float]

    def __init__(
        self,
        arms: Arms,
        delta: float,
        rng: np.random.Generator,
        shots: int | None,
        twirl: bool,
        lowers: int = 1,
        uppers: int = 1,
    ) -> None:
        self._arms, self._shots, self._twirler = arms, shots, rng if twirl else None
        self._pricing = Pricing(arms)
        self.planners = [DepthPlanner(arms, arm) for arm in range(len(arms))]
        forecasts = delta * (_SINGLE_JOB_SHARE if shots else _FORECAST_SHARE)
        self._side_delta = (delta - forecasts) / 2
        deltas = [forecasts / len(arms), self._side_delta / lowers, self._side_delta / uppers]
        self.fits = [FringeFit(np.array(deltas), rng) for _ in self.planners]
        self._plans: dict[int, DepthPlan] = {}
        # Why the last `ask` gave no job, if the question was open.
        self._stopped: Status | None = None

    @abstractmethod
    def _first_size(self) -> float:
        """What an arm's first job costs, in shots of three queries."""

    @abstractmethod
    def _targets(self) -> dict[int, list[Floats]]:
        """For each arm that needs shots, intervals to confine θ to. The first in reach is taken."""

    @abstractmethod
    def advised(self) -> float:
        """The least ε, or tolerance, to ask for under the noise seen so far."""

    def ask(self) -> list[Request]:
        self._plans, self._stopped = {}, None
        if self.standing().status:
            return []
        untried = [arm for arm, fit in enumerate(self.fits) if not fit.counts.shots.any()]
        self._stopped = "out-of-budget"
        if (self._shots and len(untried) < len(self.fits)) or not self._pricing.has_room():
            return []
        if untried:
            size = self._first_size()
            self._plans = {arm: self.planners[arm].first_job(size, self._shots) for arm in untried}
        else:
            self._plans = self._next_plans()
        if not self._plans:
            self._stopped = "below-slack"
        elif requests := requests_for(self._arms, self._plans, self._twirler):
            self._stopped = None
            return requests
        return []

    def reads(self, request: Request) -> bool:
        """Without its twirl a circuit has other chances, so the two kinds are never mixed."""
        shot = request.measurement
        if not isinstance(shot, Fringe) or shot.shift < 0:
            return False
        return (shot.twirl is None) == (self._twirler is None)

    def tell(self, job: Job) -> None:
        rows: dict[int, list] = {}
        for (arm, shot, _), counts in zip(job.requests, job.counts, strict=True):
            assert isinstance(shot, Fringe)
            depth = -shot.queries if shot.shift else shot.queries
            rows.setdefault(arm, []).append((depth, sum(counts.values()), counts.get(1, 0)))
        for arm, own in rows.items():
            depths, shots, successes = np.transpose(own)
            weights = 1 / (1 + 4 * SCATTER**2 * shots * (self._twirler is not None))
            # The stakes were fixed before these outcomes. A depth that was not planned has none.
            stakes = np.zeros((2, len(depths)))
            if plan := self._plans.get(arm):
                stakes = plan.stakes @ np.equal.outer(plan.depths, depths)
            weighted = (weights * each for each in (shots, successes, shots * stakes))
            self.fits[arm].update(DepthCounts(depths, *weighted))
        self._plans, self._stopped = {}, None

    def _next_plans(self) -> dict[int, DepthPlan]:
        if not (targets := self._targets()):
            return {}
        spent = {arm: self.planners[arm].price(self.fits[arm].counts) for arm in targets}
        plans, fees = {}, self._pricing.job_size(total := sum(spent.values())) / total
        for arm, keeps in targets.items():
            # A job's fee raises its limits, to around the size that is worth that fee.
            costs = np.maximum(self._growth, [fees / 3, 1.5 * fees]) * spent[arm]
            found = (self.planners[arm].next_job(self.fits[arm], keep, *costs) for keep in keeps)
            if plan := next(filter(None, found), None):
                plans[arm] = plan
        return plans

    def _status(self, claim: Status | None) -> Status | None:
        """`claim`, unless a rule withholds it. See "When a run makes no claim"."""
        status = (claim or self._stopped) if all(fit.fits for fit in self.fits) else "misfit"
        # A decay that is probably too fast voids a result, and one that surely is stops the run.
        quantile = (0.5 if status else 0.01) / len(self.fits)
        decays = (np.quantile(fit.draws.decays, quantile) for fit in self.fits)
        return "faded" if max(decays) > FASTEST_DECAY else status


class FringeEstimator(FringeMethod):
    """Narrows one arm's interval to ±`epsilon`."""

    _growth: tuple[float, float] = _ESTIMATE_GROWTH

    def __init__(
        self,
        arms: Arms,
        epsilon: float,
        delta: float,
        rng: np.random.Generator,
        shots: int | None,
        twirl: bool,
    ) -> None:
        super().__init__(arms, delta, rng, shots, twirl)
        self._epsilon, self._width = epsilon, 2 * epsilon * (1 - 1e-9)
        if not arms.is_priced:
            self.planners[0].pricing.query = 1 / _SHOT_OVERHEAD

    def standing(self) -> Standing:
        lower, upper = mean_of(self.fits[0].bounds())
        status = self._status("complete" if upper - lower <= self._width else None)
        found = settled(mean_of(self.fits[0].angle), lower, upper, self._epsilon)
        value, *ends = np.array(found)[:, None]
        return Standing(value, ends[0], ends[1], status)

    def _first_size(self) -> float:
        shots, pricing = min(_ESTIMATE_SHOTS / self._epsilon, _MOST_FIRST_SHOTS), self._pricing
        if self._arms.remaining_cost < 2.5 * pricing.fee * pricing.unit:
            # No second job will be worth its fee.
            return max(shots, pricing.job_size(0) / pricing.shot(3))
        return shots

    def _targets(self) -> dict[int, list[Floats]]:
        (fit,), (planner,), width = self.fits, self.planners, self._width
        lower, upper = mean_of(fit.bounds())
        self._growth = _ESTIMATE_GROWTH
        if all(each > width for each in planner.widths(fit, REACH_SHOTS)):
            width = float(np.median(list(planner.widths(fit, _CHEAP_SHOTS))))
            self._growth = _CHEAP_GROWTH
            dearness = max(2 * fit.counts.shots.sum() / _CHEAP_SHOTS, 1)
            if width * dearness > _MOST_LEFT * (upper - lower):
                return {}
        start = max(min(mean_of(fit.angle) - width / 2, upper - width), lower)
        return {0: [angle_of(np.array([start - 1e-15, start + width]))]}

    def advised(self) -> float:
        return max(self.planners[0].widths(self.fits[0], ADVISED_SHOTS)) / 2


class FringeRace(FringeMethod):
    """Finds the top m arms. They need their upper bounds to hold, and the others their lower."""

    _growth = _RACE_GROWTH

    def __init__(
        self, arms: Arms, goal: Goal, rng: np.random.Generator, shots: int | None, twirl: bool
    ) -> None:
        super().__init__(arms, goal.delta, rng, shots, twirl, len(arms) - goal.m, goal.m)
        self._goal = goal

    def standing(self) -> Standing:
        angles, lower, upper, top, rest = self._ranked()
        floor, ceiling = mean_of(lower[top].min()), mean_of(upper[rest].max())
        low, high = _divide(angles[top[-1]], angles[rest[0]], self._goal)
        claim: Status | None = "separated" if ceiling <= floor else None
        # Arms that look far apart go on until they are separated, or the run has to stop.
        if not claim and (low < high or self._stopped):
            claim = "within-tolerance" if self._goal.tolerance.spans(floor, ceiling) else None
        joint = [fit.bounds(self._side_delta / len(self.fits)) for fit in self.fits]
        value, *ends = mean_of(np.c_[angles, joint].T)
        rivals = list(rest[mean_of(upper[rest]) > floor])
        status = self._status(claim)
        return Standing(value, ends[0], ends[1], status, list(top), rivals, ceiling - floor)

    def _ranked(self) -> tuple[np.ndarray, ...]:
        """The angles, their lower and upper bounds, and the arms in and out of the top m."""
        angles, lower, upper = np.array([(fit.angle, *fit.bounds()) for fit in self.fits]).T
        return angles, lower, upper, *np.split(np.argsort(-angles), [self._goal.m])

    def _first_size(self) -> float:
        return max(_RACE_SHOTS, self._pricing.job_size(0) / len(self.fits) / self._pricing.shot(3))

    def _targets(self) -> dict[int, list[Floats]]:
        angles, lower, upper, top, rest = self._ranked()
        last, rival = angles[top[-1]], angles[rest[0]]
        # Close to the limit, the arm that fades faster needs the larger share of the gap.
        own, other = self._finest(top[-1], -1), self._finest(rest[0], 1)
        share = own / (own + other) if last - rival < _CLOSE * (own + other) else 0.5
        low, high = _divide(last, rival, self._goal, share)
        low, high = min(low, upper[rest].max()), max(high, lower[top].min())
        ends = {int(arm): (-1, low) for arm in top if lower[arm] < low}
        ends |= {int(arm): (1, high) for arm in rest if upper[arm] > high}
        return {arm: self._in_reach(arm, *end) for arm, end in ends.items()}

    def advised(self) -> float:
        _, lower, upper, top, rest = self._ranked()
        is_open = np.r_[lower[top] < upper[rest].max(), upper[rest] > lower[top].min()]
        arms = np.r_[top, rest][is_open]
        return max(max(self.planners[arm].widths(self.fits[arm], ADVISED_SHOTS)) for arm in arms)

    def _finest(self, arm: int, sign: int) -> float:
        """The least error in θ below (`sign` −1) or above (1), at the median decay."""
        return next(self.planners[arm].errors(self.fits[arm], REACH_SHOTS, sign, [0.5]))

    def _in_reach(self, arm: int, sign: int, end: float) -> list[Floats]:
        """Targets that take one of an arm's bounds to `end`, or towards it."""
        fit, finest = self.fits[arm], np.inf
        distance, doubt = sign * (end - fit.angle), 2 * fit.draws.angles.std()
        for error in self.planners[arm].errors(fit, REACH_SHOTS, sign):
            if (finest := min(finest, error)) <= distance:
                break
        ends = [end] if finest <= distance else []
        # A gap that looks out of reach may only be poorly known, so a looser target comes next.
        if distance < (looser := max(doubt, finest)) and finest <= max(distance, 0) + doubt:
            ends.append(fit.angle + sign * looser)
        return [np.sort([each, -sign * np.inf]) for each in ends]


def _divide(last: float, rival: float, goal: Goal, share: float = 0.5) -> tuple[float, float]:
    """The angle that the chosen arms must be shown above, and the one for the others below.

    Both leave `last` its `share` of the gap to `rival`. If that gap is small, they are the
    tolerance apart.
    """
    middle = last - share * (last - rival)
    half = goal.tolerance.size / 2 * (1 - 1e-9) * np.array([-1, 1])
    low, high = angle_of(mean_of(middle) + half)
    return (middle, middle) if last - rival > 2 * (high - low) else (low, high)
