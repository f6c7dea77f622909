"""The methods of `mitigate=True`: for one estimate, and for a race."""

from abc import abstractmethod

import numpy as np

from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.measurements import Fringe, Request
from qlearn.base.protocols import Arms, Goal, Job, Standing, Status
from qlearn.methods.loop import Method
from qlearn.methods.mitigated.confidence import FringeFit
from qlearn.methods.mitigated.design import DepthPlan, DepthPlanner, requests_for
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
        targets = self._targets()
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

    _growth = _ESTIMATE_GROWTH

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
        lower, upper = mean_of(self.fits[0].bounds())
        start = max(min(mean_of(self.fits[0].angle) - self._epsilon, upper - self._width), lower)
        return {0: [angle_of(np.array([start - 1e-15, start + self._width]))]}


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
        low, high = _divide(angles[top[-1]], angles[rest[0]], self._goal)
        low, high = min(low, upper[rest].max()), max(high, lower[top].min())
        keeps = {int(arm): (low, np.inf) for arm in top if lower[arm] < low}
        keeps |= {int(arm): (-np.inf, high) for arm in rest if upper[arm] > high}
        return {arm: _with_looser(keep, self.fits[arm]) for arm, keep in keeps.items()}


def _divide(last: float, rival: float, goal: Goal) -> tuple[float, float]:
    """The angle that the chosen arms must be shown above, and the one for the others below.

    They are both midway between `last` and `rival`, or the tolerance apart if those two are close.
    """
    middle, half = (last + rival) / 2, goal.tolerance.size / 2 * (1 - 1e-9) * np.array([-1, 1])
    low, high = angle_of(mean_of(middle) + half)
    return (middle, middle) if last - rival > 2 * (high - low) else (low, high)


def _with_looser(keep: tuple[float, float], fit: FringeFit) -> list[Floats]:
    """A gap that looks out of reach may only be poorly known, so a looser target comes next."""
    least, most = fit.angle + 2 * fit.draws.angles.std() * np.array([-1, 1])
    return [np.array(keep), np.array([min(keep[0], least), max(keep[1], most)])]
