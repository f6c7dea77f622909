"""The default for rewards on ideal devices: plain runs, until Grover steps look cheaper.

Plain runs pay for a reward's variance over the squared gap. Grover steps pay for its range over the
gap, or on bands for many times its standard deviation. Each route has half of δ, and the second
takes only the arms that the first has left.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from qlearn.base.angles import Floats, Indices, angle_of
from qlearn.base.bands import InBand
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Cutoff, Goal, Job, Standing, Tolerance
from qlearn.base.views import ArmsView
from qlearn.methods import loop, magnitude
from qlearn.methods.amplified import race as amplified
from qlearn.methods.amplified.threshold import ShallowTest
from qlearn.methods.bands.race import BandedRace, PlainRuns, tie_width
from qlearn.methods.loop import Method, OnView
from qlearn.methods.paired.allocation import GroupShots
from qlearn.methods.paired.budget import BudgetedValues
from qlearn.methods.paired.race import PairedRace
from qlearn.methods.paired.sizing import PriceList
from qlearn.methods.paired.stopping import PairedDecision
from qlearn.methods.paired.threshold import ValueTest
from qlearn.methods.paired.values import GoodEnough, ValueModel
from qlearn.methods.threshold import Aims, ThresholdTest

# Before any data, the gaps are taken to be this share of the range.
_FIRST_GAP = 0.1
# The first job aims at the first share of the quantum route's price, and may cost the second.
_LOOK, _DEAREST_LOOK = 0.1, 0.3
# A threshold's look has this many shots in each circuit at least.
_LEAST_LOOK = 50
# Where that price is less than this many fees, a look costs more than it could save.
_FEES = 3
# Plain runs may be left these shares of the open comparisons, easiest first.
_SHARES = (0.5, 0.85, 1.0)
# Bands are chosen if they cost under this share of the whole range's price, at a gap that is this
# many times narrower than the closest one seems. That takes this many runs of each circuit to tell.
_BANDED_SHARE, _NARROWER, _RUNS_TO_CUT = 0.85, 30, 50
_HANDED_OVER = "Grover steps took over from plain runs after {:,} queries, as they looked cheaper."


def identify(arms: Arms, goal: Goal, rng: np.random.Generator) -> Method:
    return HybridRace(arms, goal, rng) if arms.rewards else amplified.identify(arms, goal, rng)


def choose(arms: Arms, rng: np.random.Generator) -> Method | tuple[int, Floats]:
    """For a fixed budget: the route that would resolve the smaller gap."""
    if arms.rewards is None:
        return amplified.choose(arms, rng)
    plain, is_signed = BudgetedValues(arms, arms.rewards), arms.rewards.by_magnitude
    if plain.variance() <= amplified_variance(arms, len(arms) * (1 + is_signed)):
        return plain
    if is_signed:
        return magnitude.likeliest(partial(loop.choice, amplified.choose), arms, rng)
    return amplified.choose(arms, rng)


class HybridRace(Method):
    """Hands over for good with the first job of Grover steps that it is told."""

    def __init__(self, arms: Arms, goal: Goal, rng: np.random.Generator) -> None:
        assert arms.rewards
        self._arms, self._goal, self._rng = arms, replace(goal, delta=goal.delta / 2), rng
        self._model = ValueModel(arms.rewards)
        self._plain = PairedRace(arms, self._goal, self._model)
        self._amplified: _AmplifiedRest | None = None
        self._has_handed_over, self._plain_queries = False, 0
        self._runs, self._is_banded = PlainRuns(arms, self._goal), False

    def ask(self) -> list[Request]:
        if not self._has_handed_over:
            self._amplified, decision = None, self._plain.decision
            if decision.status:
                return []
            gaps = np.hypot(decision.gaps, np.sqrt(decision.variances))
            least = self._goal.tolerance.size
            gaps = np.where(np.isfinite(gaps), np.maximum(gaps, least), _FIRST_GAP)
            quantum, prices = self._choose_route(decision, gaps), self._plain.prices
            requests = _plain_job(self._arms, self._model, prices, decision, gaps, quantum)
            if self._is_banded and not requests:
                planned = self._model.plan(decision, prices, 0.0)
                if self._plain_queries < _RUNS_TO_CUT * len(planned):
                    requests = [each._replace(shots=_RUNS_TO_CUT) for each in planned]
            if requests and len(paid := self._arms.affordable(requests)) == len(requests):
                return paid
        return self._rest().ask()

    def reads(self, request: Request) -> bool:
        if self._plain.reads(request):
            return not self._has_handed_over
        return not self._plain.decision.status and self._rest(request).reads(request)

    def tell(self, job: Job) -> None:
        plain = _read_by(self._plain, job)
        if not plain.requests:
            self._rest(job.requests[0]).tell(job)
            self._has_handed_over = True
            return
        self._plain.tell(plain)
        self._runs.add(job)
        self._amplified = None
        self._plain_queries += sum(each.queries for each in plain.requests)

    def standing(self) -> Standing:
        return (self._amplified or self._plain).standing()

    def _choose_route(self, decision: PairedDecision, gaps: Floats) -> Callable[[Indices], float]:
        """Settle whether Grover steps would run on bands. Gives their price for some entrants."""
        arms, goal = self._arms, self._goal
        assert arms.rewards is not None
        mean = arms.rewards.origin + self._model.estimates.scores[decision.leaders].min()

        def whole(entrants: Indices, gaps: Floats) -> float:
            # Grover steps see the gaps in the angle, which are wider near the ends of the range.
            top = np.clip(mean, gaps, 1)
            angles = np.maximum(angle_of(top) - angle_of(top - gaps), gaps)
            return amplified_price(arms, entrants % len(arms), angles, goal.delta)

        def banded(gap: float) -> float:
            return sum(self._runs.price(int(each) % len(arms), gap) for each in closest)

        unsettled = np.flatnonzero(decision.deficits)
        closest = unsettled[np.argsort(gaps[unsettled], kind="stable")[:2]]
        gap = gaps[closest].min(initial=1)
        fine = max(gap / _NARROWER, tie_width(goal.tolerance, mean))
        self._is_banded = banded(fine) < _BANDED_SHARE * whole(closest, np.full(len(closest), fine))
        if not self._is_banded:
            return lambda entrants: whole(entrants, gaps[entrants])
        # The price of a far band falls only as the root of the gap.
        each = banded(gap) / len(closest)
        return lambda entrants: float(each * np.sqrt(gap / gaps[entrants]).sum())

    def _rest(self, stored: Request | None = None) -> "_AmplifiedRest":
        """The second route. Until it has begun, it is the one that can read a `stored` request."""
        is_banded = isinstance(stored.measurement, InBand) if stored else self._is_banded
        if is_banded != self._is_banded and not self._has_handed_over:
            self._amplified, self._is_banded = None, is_banded
        if self._amplified is None:
            start = partial(BandedRace, runs=self._runs) if is_banded else amplified.identify
            notes = (_HANDED_OVER.format(self._plain_queries),) * bool(self._plain_queries)
            self._amplified = _AmplifiedRest(
                self._arms, self._goal, self._plain, partial(start, rng=self._rng), notes
            )
        return self._amplified


def _read_by(route: Method, job: Job) -> Job:
    own = [at for at, each in enumerate(job.requests) if route.reads(each)]
    return Job([job.requests[at] for at in own], [job.counts[at] for at in own], job.parts)


def _plain_job(
    arms: Arms,
    model: ValueModel,
    prices: PriceList,
    decision: PairedDecision,
    gaps: Floats,
    quantum: Callable[[Indices], float],
) -> list[Request]:
    """The next job of plain runs, or none if Grover steps should take over.

    Shared shots rule out many weak arms at once. So plain runs go on if they are the cheaper way to
    settle even some of the comparisons.
    """
    order = np.flatnonzero(decision.deficits)
    order = order[np.argsort(decision.deficits[order] / gaps[order] ** 2, kind="stable")]

    def plain(entrants: Indices) -> tuple[PairedDecision, GroupShots, float]:
        is_kept = np.isin(np.arange(len(gaps)), entrants)
        part = decision._replace(deficits=decision.deficits * is_kept)
        allocation, needs = model.to_finish(part, prices)
        return part, allocation, float(np.median(needs))

    least, chosen = quantum(order), None
    if np.isinf(decision.variances).any():
        _, allocation, need = plain(order)
        if least < _FEES * prices.least_fee(allocation.arms):
            return []
        whole = prices.price(allocation.requests(need, prices))
        if whole < least:
            return model.plan(decision, prices, 0.0)
        requests = allocation.requests(need * _LOOK * least / whole, prices)
        return requests if prices.price(requests) < _DEAREST_LOOK * least else []
    # The last two are the leader and its closest rival, who go together.
    for count in {len(order) if share == 1 else int(share * (len(order) - 2)) for share in _SHARES}:
        if count:
            part, allocation, need = plain(order[:count])
            price = prices.price(allocation.requests(need, prices)) + quantum(order[count:])
            if price < least:
                least, chosen = price, part
    return [] if chosen is None else model.plan(chosen, prices, arms.cost)


class _Following(Tolerance):
    """A relative tolerance, which is told of the leader's mean as the rounds go by."""

    def __init__(self, rule: GoodEnough) -> None:
        self.rule, self.distance = rule, 0.0

    in_angle = False

    @property
    def size(self) -> float:
        return self.rule.at(self.distance)


class _AmplifiedRest(OnView):
    """The rest of the run by `start`'s method, among the contenders of the plain runs."""

    def __init__(
        self,
        arms: Arms,
        goal: Goal,
        race: PairedRace,
        start: Callable[[Arms, Goal], Method],
        notes: tuple[str, ...],
    ) -> None:
        assert arms.rewards is not None
        plain, left, count = race.standing(), race.decision.contenders, len(arms)
        self._rewards, self._log_e, self._notes = arms.rewards, race.decision.log_e, notes
        self._before = np.array([plain.values, plain.lower, plain.upper])
        if arms.rewards.by_magnitude:
            # Plain runs never test a leader against its own negative.
            left = np.union1d(left, (race.decision.leaders + count) % (2 * count))
            self._before = np.hstack([self._before, 1 - self._before[[0, 2, 1]]])
        if isinstance(goal.tolerance, GoodEnough):
            goal = replace(goal, tolerance=_Following(goal.tolerance))
        mirrored = (left >= count).tolist() if arms.rewards.by_magnitude else False
        view = ArmsView(arms, (left % count).tolist(), mirrored=mirrored)
        self._left, self._goal = left, goal
        super().__init__(start(view, goal), view)

    def standing(self) -> Standing:
        standing, left, goal = super().standing(), self._left, self._goal
        assert standing.top is not None
        assert standing.contenders is not None
        values, lower, upper = self._before.copy()
        bounds = np.maximum(lower[left], standing.lower), np.minimum(upper[left], standing.upper)
        lower[left], upper[left] = np.sort(bounds, axis=0)
        values[left] = standing.values.clip(lower[left], upper[left])
        if (log_e := standing.log_e) is not None:
            log_e = self._log_e.copy()
            log_e[left] = standing.log_e
        top, contenders = (
            left[list(each)].tolist() for each in (standing.top, standing.contenders)
        )
        if isinstance(goal.tolerance, _Following):
            goal.tolerance.distance = float(values[top].min() - self._rewards.origin)
        whole = replace(
            standing, values=values, lower=lower, upper=upper, top=top, contenders=contenders
        )
        whole = replace(whole, notes=self._notes + whole.notes, log_e=log_e)
        return magnitude.folded(whole, goal.m) if self._rewards.by_magnitude else whole


def threshold_test(arms: Arms, cutoff: Cutoff, rng: np.random.Generator) -> Method:
    return HybridTest(arms, cutoff, rng) if arms.rewards else ShallowTest(arms, cutoff, rng)


class HybridTest(ThresholdTest):
    """Takes the cheaper route for each job. An arm's interval is what both routes allow."""

    def __init__(self, arms: Arms, cutoff: Cutoff, rng: np.random.Generator) -> None:
        super().__init__(arms, cutoff)
        half = cutoff._replace(delta=cutoff.delta / 2)
        self._plain, self._amplified = ValueTest(arms, half), ShallowTest(arms, half, rng)

    def estimates(self) -> tuple[Floats, Floats]:
        plain, amplified = np.array(self._plain.estimates()), self._amplified.estimates()
        means, variances = np.where(plain[1] < amplified[1], plain, amplified)
        return means, variances

    def plan(self, aims: Aims) -> list[Request]:
        errors = np.sqrt(np.minimum(aims.variances, _FIRST_GAP**2))
        gaps = np.hypot(np.nanmin(np.abs(aims.means - aims.targets), axis=0), errors)
        slopes = 2 * np.sqrt(np.maximum(aims.means * (1 - aims.means), gaps / 4))
        delta = self._cutoff.delta / (4 * len(self._arms))
        quantum = amplified_price(self._arms, aims.arms, 2 * gaps / slopes, delta, jobs=1)
        prices, (allocation, need) = self._plain.prices, self._plain.to_finish(aims)
        need = max(need, prices.least_size(*allocation.mix, math.inf))
        if (whole := prices.price(allocation.requests(need, prices))) < quantum:
            return self._plain.plan(aims)
        if np.isinf(self._plain.estimates()[1][aims.arms]).any():
            # Until plain runs have shown the variance, their forecast is for the worst case.
            look = allocation.requests(need * _LOOK * quantum / whole, prices, _LEAST_LOOK)
            if prices.price(look) < _DEAREST_LOOK * quantum:
                return self._arms.affordable(look) or self._amplified.plan(aims)
        return self._amplified.plan(aims)

    def reads(self, request: Request) -> bool:
        return self._plain.reads(request) or self._amplified.reads(request)

    def tell(self, job: Job) -> None:
        for route in self._plain, self._amplified:
            if (own := _read_by(route, job)).requests:
                route.tell(own)
        (lower, upper), other = self._plain.bounds, self._amplified.bounds
        self.bounds = np.sort([np.maximum(lower, other[0]), np.minimum(upper, other[1])], axis=0)


# These forecast the amplified route's cost. They were fitted to `shallow` on random instances.
# An arm at a gap g takes about (ln(1/δ) + this)/g queries, in shots that are this deep, over g.
# Where no shot may be deeper than D, and gD < 1, it takes 1/gD times as many.
_SEARCH_NATS, _DEPTH = 9.0, 0.25
_JOBS = 2
# With q queries in deep shots, an estimate is off by about this much, over q.
_ERROR = 4.0


def amplified_price(
    arms: Arms, which: Indices, gaps: Floats, delta: float, jobs: int = _JOBS
) -> float:
    """The price of telling each of the arms `which` from a mean that is its gap away."""
    if not len(which):
        return 0.0
    job, circuit, shot, query, least_job = np.array([arms.prices(int(arm)) for arm in which]).T
    depths = np.clip(_DEPTH / gaps, 1, arms.max_depth)
    queries = (_SEARCH_NATS - math.log(delta)) / gaps / np.minimum(gaps * arms.max_depth, 1)
    shots = (queries * (query + shot / depths)).sum()
    return float(max(jobs * (job.max() + circuit.sum()) + shots, jobs * least_job.max()))


def amplified_variance(arms: Arms, entrants: int) -> float:
    """That of a gap after an even split of the whole budget."""
    job, _, _, query, _ = arms.prices(0)
    bought = (arms.remaining_cost - _JOBS * job) / query if query else math.inf
    queries = min(arms.remaining, bought) / entrants
    if queries < 1:
        return math.inf
    return 2 * max((_ERROR / queries) ** 2, 1 / (4 * queries * min(arms.max_depth, queries)))
