"""A threshold by plain runs, whose means may drift.

Each end of an arm's interval rests on a mixture over stakes λ, with weights that are fixed before
the arm's first outcome. See "Plain runs" in docs/theory/threshold.md.
"""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, Floats, Indices, mean_of
from qlearn.base.measurements import Amplified, Request
from qlearn.base.protocols import Arms, Cutoff, Job, Standing
from qlearn.methods.paired import counts, values
from qlearn.methods.paired.allocation import GroupShots
from qlearn.methods.paired.binomial import TILTS
from qlearn.methods.paired.race import worth_sending
from qlearn.methods.paired.sizing import PriceList, sizes_to_finish
from qlearn.methods.paired.values import STAKES_PER_SHOT
from qlearn.methods.threshold import Aims, ThresholdTest

# The prior on a gap, in standard deviations of one shot, is log-logistic with this median and
# shape. A gap that is ten times smaller then costs 1.6 nats more at most.
_TYPICAL_GAP, _SHAPE = 0.1, 0.7
# These find a bound to 4e-10 in the angle.
_BISECTIONS = 32
# Rounding can leave an arm undecided whose e-value has just reached its mark.
_LEAST_DEFICIT = 0.01

_ASSUMES = (
    "independent shots. If a mean drifts, the claim is about its average over the arm's shots"
)


class _Tests(NamedTuple):
    """A `sizing.OpenTests`: for each undecided arm, the bound that needs most shots."""

    gaps: Floats
    variances: Floats
    deficits: Floats
    targets: Floats


class PlainTest(ThresholdTest):
    """What successes and rewards share. Arrays have the axes end, arm and stake, in that order."""

    def __init__(self, arms: Arms, cutoff: Cutoff, circuits: list[Request]) -> None:
        super().__init__(arms, cutoff)
        #: Those that the first job is chosen from.
        self.circuits = circuits
        self.prices, self._spent = PriceList.of(arms), 0.0

    @abstractmethod
    def _add(self, job: Job) -> Indices:
        """Take in a job's outcomes, and give the arms that it measured."""

    @abstractmethod
    def _log_terms(self, arms: Indices, means: Floats) -> Floats:
        """ln(weight × e-value) of each stake, against μ ≤ `means[0]` and against μ ≥ `means[1]`."""

    @abstractmethod
    def _requests(self, aims: Aims, tests: _Tests) -> list[Request]: ...

    def plan(self, aims: Aims) -> list[Request]:
        return worth_sending(self._requests(aims, self._open(aims)), self._arms)

    def tell(self, job: Job) -> None:
        arms = self._add(job)
        self._spent += self.prices.price(job.requests)
        # Each e-value is monotone in the mean. `outer` is always an end of the range, or ruled out.
        outer = np.repeat([[0.0], [RIGHT_ANGLE]], len(arms), axis=1)
        inner = outer[::-1]
        for _ in range(_BISECTIONS):
            middle = (outer + inner) / 2
            is_out = self._log_e(arms, mean_of(middle)) >= self._nats
            outer, inner = np.where(is_out, middle, outer), np.where(is_out, inner, middle)
        self.bounds[:, arms] = np.sort(mean_of(outer), axis=0)

    def standing(self) -> Standing:
        return replace(super().standing(), assumes=_ASSUMES)

    def _log_e(self, arms: Indices, means: Floats) -> Floats:
        terms = self._log_terms(arms, means)
        top = terms.max(axis=2, keepdims=True)
        return np.asarray(top[..., 0] + np.log(np.exp(terms - top).sum(axis=2)))

    def _open(self, aims: Aims) -> _Tests:
        targets = np.nan_to_num(aims.targets)
        deficits = np.maximum(self._nats - self._log_e(aims.arms, targets), _LEAST_DEFICIT)
        gaps = np.abs(aims.means - targets)
        efforts = deficits / (gaps**2 + np.minimum(aims.variances, 1))
        hardest = (
            np.where(np.isnan(aims.targets), 0, efforts).argmax(axis=0),
            np.arange(len(gaps.T)),
        )
        return _Tests(gaps[hardest], aims.variances, deficits[hardest], targets[hardest])


class CountTest(PlainTest):
    """For X successes in N shots, the e-value against μ is exp(λX)/(1 − μ + μ exp(λ))ᴺ."""

    def __init__(self, arms: Arms, cutoff: Cutoff) -> None:
        super().__init__(arms, cutoff, [Request(arm, Amplified()) for arm in range(len(arms))])
        self._successes, self._shots = np.zeros((2, len(arms)))
        threshold, low, high, _ = cutoff
        self._variance = max(mean * (1 - mean) for mean in (low, threshold, high))
        # The best stake on a gap is about gap/variance, and no gap below half a tolerance matters.
        smallest = min(max(high - threshold, threshold - low) / (4 * self._variance or 1), 1)
        self._stakes = TILTS[: np.count_nonzero(smallest <= TILTS)]
        self._log_weights = np.zeros((2, len(arms), len(self._stakes)))

    def reads(self, request: Request) -> bool:
        return request.measurement == Amplified()

    def estimates(self) -> tuple[Floats, Floats]:
        shots = self._shots
        means = np.where(shots > 0, self._successes / np.maximum(shots, 1), 0.5)
        # A count of 0 has a variance too, so each arm gets one more shot, at the threshold's mean.
        rates = (self._successes + (self._cutoff.low + self._cutoff.high) / 2) / (shots + 1)
        with np.errstate(divide="ignore"):
            return means, rates * (1 - rates) / shots

    def _add(self, job: Job) -> Indices:
        arms, successes, shots = counts.totals(job.requests, job.counts)
        is_new = self._shots[arms] == 0
        self._log_weights[:, arms[is_new]] = self._first_weights(shots[is_new])
        self._successes[arms] += successes
        self._shots[arms] += shots
        return arms

    def _first_weights(self, shots: Floats) -> Floats:
        """The prior, where the stake that needs the least count of so many shots takes the larger.

        Those could only end a test sooner than the first job does.
        """
        means = np.array([self._cutoff.threshold, 1 - self._cutoff.threshold])[:, None, None]
        stakes, places = self._stakes, np.arange(len(self._stakes))
        least = (self._nats + shots[:, None] * np.log1p(means * np.expm1(stakes))) / stakes
        largest = least.argmin(axis=2)[..., None]
        return _log_prior(np.where(places <= largest, math.inf, stakes * self._variance**0.5))

    def _log_terms(self, arms: Indices, means: Floats) -> Floats:
        shots, successes = self._shots[arms, None], self._successes[arms, None]
        # The upper bound on the chance of success is a lower bound on that of failure.
        wins, chances = np.array([successes, shots - successes]), np.array([means[0], 1 - means[1]])
        paid = shots * np.log1p(chances[..., None] * np.expm1(self._stakes))
        return np.asarray(self._log_weights[:, arms] + self._stakes * wins - paid)

    def _requests(self, aims: Aims, tests: _Tests) -> list[Request]:
        arms, prices = aims.arms, self.prices
        # KL(μ‖t) ≈ gap²/2v, for the variance v of a shot whose mean is a third of the way from t.
        between = (2 * tests.targets + aims.means) / 3
        unit = np.maximum(between * (1 - between), tests.gaps / 3)
        needs = sizes_to_finish(tests, np.arange(len(arms)), unit, counts.FIRST_GAP)
        own = counts.copies_by_need(needs, counts.grain_of(arms, prices))
        circuits = np.repeat(arms, own.astype(np.intp))
        shots = prices.job_size(circuits, np.ones(len(circuits)), needs / own[:, None], self._spent)
        return counts.plain_job(circuits, shots, prices)


class ValueTest(PlainTest):
    """The e-values of `bernstein`, which pay for a reward's variance and not for its range."""

    def __init__(self, arms: Arms, cutoff: Cutoff) -> None:
        assert arms.rewards
        self._model, self._origin = values.ValueModel(arms.rewards), arms.rewards.origin
        super().__init__(arms, cutoff, self._model.circuits)
        self._log_weights = _log_prior(STAKES_PER_SHOT)

    def reads(self, request: Request) -> bool:
        return self._model.reads(request)

    def estimates(self) -> tuple[Floats, Floats]:
        return self._origin + self._model.means, self._model.variances()

    def to_finish(self, aims: Aims) -> tuple[GroupShots, float]:
        """How to share the shots among the circuits, and how many should end the run."""
        allocation, needs = self._to_finish(aims, self._open(aims))
        return allocation, float(np.median(needs))

    def _add(self, job: Job) -> Indices:
        self._model.add(job.requests, job.counts, np.zeros(len(self._arms), dtype=bool))
        return np.flatnonzero(self._model.estimates.shots)

    def _log_terms(self, arms: Indices, means: Floats) -> Floats:
        return self._log_weights + self._model.log_e_of_means(arms, means)

    def _to_finish(self, aims: Aims, tests: _Tests) -> tuple[GroupShots, Floats]:
        efforts = np.zeros(len(self._arms))
        efforts[aims.arms] = tests.deficits / (tests.gaps**2 + np.minimum(tests.variances, 1))
        self._model.focus(efforts)
        # The two ends of an interval have the same stakes, so the shots must allow them for both.
        twice = np.tile(np.arange(len(aims.arms)), 2)
        return values.shots_to_finish(self._model.to_estimate(aims.arms), tests, twice, self.prices)

    def _requests(self, aims: Aims, tests: _Tests) -> list[Request]:
        return self._model.sized_job(*self._to_finish(aims, tests), self.prices, self._spent)


def plain_test(arms: Arms, cutoff: Cutoff, rng: np.random.Generator | None = None) -> PlainTest:
    """`classical`: it assumes nothing of the noise."""
    return ValueTest(arms, cutoff) if arms.rewards else CountTest(arms, cutoff)


def _log_prior(gaps: Floats) -> Floats:
    """ln of weights that sum to 1, for stakes that suit these falling gaps in the last axis."""
    # The prior's distribution function between each two neighbours. An infinite gap stands for a
    # stake that is not used, and the last of those takes the weight above its neighbour.
    between = np.sqrt(gaps[..., :-1].clip(max=1.5 * gaps[..., 1:]) * gaps[..., 1:])
    below = 1 / (1 + (_TYPICAL_GAP / between) ** _SHAPE)
    with np.errstate(divide="ignore"):
        return np.log(-np.diff(below, prepend=1.0, append=0.0))
