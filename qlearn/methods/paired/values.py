"""The paired race's model of shots that have values, such as those of an observable.

It keeps each arm's estimate and confidence sequence, and turns a job's counts into the e-values of
`bernstein`. docs/theory/energies.md has the proofs, under the headings that are quoted here.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from qlearn.base.angles import Floats, Indices
from qlearn.base.measurements import Counts, Measurement, Request, added
from qlearn.base.protocols import Tolerance
from qlearn.base.rewards import Rewards, RewardTable
from qlearn.methods.paired.allocation import Demands, GroupShots
from qlearn.methods.paired.bernstein import Entrants, Observed, Parts, ValueEstimates, ValueJob
from qlearn.methods.paired.lessons import revised_job
from qlearn.methods.paired.sizing import OpenTests, PriceList, sizes_to_finish
from qlearn.methods.paired.states import TINY, Measured, SharedState
from qlearn.methods.paired.stopping import PairedDecision, in_steps

#: The λ of the confidence sequences. About √(2 ln(1/δ)/n) suits n shots, so these reach n = 10¹¹.
STAKES_PER_SHOT = 2 / 1.8 ** np.arange(22)
# A shot that adds at most ±b lies within 2b of its centre, so a stake must be below 1/2b.
_LARGEST_STAKE = 0.45

# These only steer the race, and the guarantee depends on none of them.
_FIRST_GAP = 0.04  # the gap to plan for before any data, in standard deviations of one shot
# Without a tariff, each circuit counts as 3 queries. It counts as more in a job of few circuits,
# and of very many, where the time to plan and simulate them would be out of proportion.
_CIRCUITS, _CIRCUIT_TIMES = (10, 30, 500, 2000, 10_000), (10, 3, 3, 15, 40)
_FALSE_SIGNS = 0.0124  # how often a job may show a sign that is not there: 2.5 errors for two arms
_TRIAL_SHOTS = 20  # for each circuit, in the first job after the terms were grouped anew


@dataclass(frozen=True)
class GoodEnough(Tolerance):
    """Any arm within the tolerance of the best will do, even where they could be told apart.

    The tolerance is about `relative` × |the leader's mean|, kept between `size` and `most`.
    """

    in_angle: bool = False
    relative: float = 0.0
    most: float = math.inf

    def at(self, distance: float) -> float:
        steps = in_steps(max(self.relative * abs(distance) / self.size, 1.0))
        return min(self.size * steps, self.most)


class ValueModel:
    """Plain runs of arms with rewards. See `race.ShotModel`.

    The stopping rule compares *entrants*. Those are the arms, followed by their negatives if
    `rewards.by_magnitude`, since |μ| = max(μ, −μ). See "Magnitudes".
    """

    def __init__(self, rewards: Rewards) -> None:
        self.signed, self._origin = rewards.by_magnitude, rewards.origin
        self._count = len(rewards.states)
        sharing = defaultdict(list)
        for arm, (state, each) in enumerate(zip(rewards.states, rewards.observables, strict=True)):
            sharing[state, each.wires if isinstance(each, RewardTable) else None].append(arm)
        self._members = [np.array(each) for each in sharing.values()]
        self._states = [SharedState(rewards.of(each), len(sharing)) for each in sharing.values()]
        states, places = np.zeros((2, self._count), dtype=np.intp)
        for state, members in enumerate(self._members):
            states[members], places[members] = state, np.arange(len(members))
        signs = np.repeat([1.0, -1.0][: 1 + self.signed], self._count)
        #: The arm of each entrant.
        self._arms = np.arange(len(signs)) % self._count
        self._entrants = Entrants(states[self._arms], places[self._arms], signs)
        # For each arm: its shots, and their average of the drift that all arms of a job shared.
        self._shots, self._drifts = np.zeros((2, self._count))
        # The intervals' Σa for each arm and λ, and their Σ ln e for the lower and the upper end.
        self._staked = np.zeros((self._count, len(STAKES_PER_SHOT)))
        self._log_e = np.zeros((2, *self._staked.shape))
        # For each arm: whether a job has shown it positive, and negative.
        self._has_shown = np.zeros((2, self._count), bool)
        # Σ |mean|/variance and Σ 1/variance. A large job may measure an arm only in passing.
        self._magnitudes = np.zeros((2, self._count))
        # Among many arms near zero, a fixed bar would take luck for a change of sign.
        self._clear_sign = -ndtri(_FALSE_SIGNS / max(self._count, 2))
        self._tie, self._importance = 0.0, np.zeros(self._count)
        self._summarise()

    @property
    def flipping(self) -> Indices:
        return np.flatnonzero(self._has_shown.all(axis=0) & self.signed)

    @property
    def circuits(self) -> list[Request]:
        """Those that the next job is chosen from."""
        pairs = zip(self._members, self._states, strict=True)
        return [Request(int(arms[0]), g.measurement) for arms, state in pairs for g in state.groups]

    def reads(self, request: Request) -> bool:
        return self._states[self._entrants.states[request.arm]].reads(request.measurement)

    def focus(self, efforts: Floats) -> None:
        """Regroup for the entrants that are still open, by the shots that each one's test needs."""
        self._importance = np.sqrt(efforts.reshape(-1, self._count).max(axis=0))
        for state, members in zip(self._states, self._members, strict=True):
            state.regroup(self._importance[members])

    def add(
        self, requests: Sequence[Request], counts: Sequence[Counts], is_open: NDArray[np.bool_]
    ) -> ValueJob:
        """Take one job's counts, and return its e-values for the entrants that it compares.

        It compares all that it measured, except those that are not open and only share the state
        of one that is. The shots were not allocated for them, so they would tend to lose evidence.
        """
        # This is settled before any outcome is read, as the proof requires.
        states = self._entrants.states
        is_compared = is_open | ~np.isin(states, states[is_open])
        is_compared |= np.isin(self._arms, self.flipping)

        by_state: dict[int, dict[Measurement, Counts]] = defaultdict(dict)
        for (arm, measurement, _), outcomes in zip(requests, counts, strict=True):
            groups = by_state[int(self._entrants.states[arm])]
            groups[measurement] = added(groups.get(measurement), outcomes)

        observed = Observed({})
        means, shots = np.full(self._count, np.nan), np.zeros(self._count)
        stakes = np.zeros_like(self._staked)
        for number, groups in by_state.items():
            if not (found := (state := self._states[number]).add(groups)):
                continue
            arms, observed.moments[number] = (
                self._members[number][found.moments.arms],
                found.moments,
            )
            means[arms], shots[arms] = found.means, sum(sum(c.values()) for c in groups.values())
            stakes[arms] = _interval_stakes(state.norms[found.moments.arms], found)
            errors = np.maximum(found.errors, np.sqrt(found.moments.forecast.diagonal()))
            self._has_shown[:, arms] |= np.outer([1, -1], means[arms]) > self._clear_sign * errors
            self._magnitudes[:, arms] += np.abs(found.means) ** [[1], [0]] / (errors**2 + TINY)
        has_run = ~np.isnan(means)

        def job_of(some: Indices) -> ValueJob:
            entrants, arms = self._entrants.of(some), self._arms[some]
            size = float(shots[arms].sum() / max(len(arms), 1))
            return ValueJob(
                self.estimates,
                some,
                entrants,
                entrants.signs * means[arms],
                observed,
                size,
                self._tie,
            )

        ran = np.flatnonzero(has_run)
        compared = job_of(np.flatnonzero(is_compared & has_run[self._arms]))
        self._log_e[:, ran] += job_of(ran).log_e_of_ends(stakes[ran])
        self._staked[ran] += stakes[ran]
        self._follow_drift(ran, means[ran], shots[ran])
        self._summarise()
        return compared

    def plan(self, decision: PairedDecision, prices: PriceList, spent: float) -> list[Request]:
        return self.sized_job(*self.to_finish(decision, prices), prices, spent)

    def sized_job(
        self, allocation: GroupShots, needs: Floats, prices: PriceList, spent: float
    ) -> list[Request]:
        overhead = float(np.interp(len(allocation.circuits), _CIRCUITS, _CIRCUIT_TIMES))
        size: float = prices.job_size(*allocation.mix, needs, spent, overhead)
        if any(
            self._states[each].is_untried for each in set(self._entrants.states[allocation.arms])
        ):
            # Stakes on a variance that is only guessed may lose evidence, so they get few shots.
            trial = _TRIAL_SHOTS * len(allocation.circuits)
            size = min(size, max(trial, prices.least_size(*allocation.mix, size)))
        by_owner: dict[int, dict[Measurement, int]] = defaultdict(dict)
        for owner, measurement, shots in allocation.requests(size, prices):
            by_owner[owner][measurement] = shots
        requests = []
        for owner, job in by_owner.items():
            number = self._entrants.states[owner]
            if (state := self._states[number]).is_split:
                importance = self._importance[self._members[number]]
                job = revised_job(state, job, importance, prices.circuit_fee(owner))
            requests += [Request(owner, *each) for each in job.items()]
        return requests

    def to_finish(self, decision: PairedDecision, prices: PriceList) -> tuple[GroupShots, Floats]:
        arms = np.flatnonzero(decision.deficits)
        demands = self.to_compare(decision.partners[arms], arms)
        return shots_to_finish(demands, decision, arms, prices)

    def to_compare(self, arms: Indices, rivals: Indices) -> Demands:
        """What each circuit adds to the variance of μ(arm) − μ(rival), for each such pair."""
        return self._demands(self._entrants.contrasts(arms, rivals), len(arms))

    def to_estimate(self, arms: Indices) -> Demands:
        """The same for μ(arm), and then for −μ(arm): the two ends of each arm's interval."""
        return self._demands(self._entrants.alone(arms), 2 * len(arms))

    def tie(self, tolerance: Tolerance, m: int) -> float:
        self._tie = tolerance.size
        if isinstance(tolerance, GoodEnough):
            self._tie = tolerance.at(np.sort(self.estimates.scores)[-m])
        return self._tie

    def intervals(self, delta: float) -> tuple[Floats, Floats, Floats]:
        """Σaμ/Σa ≥ (Σ ln e − ln(1/δ′))/Σa, with a union bound over arms, ends and λ."""
        nats = math.log(2 * self._staked.size / delta)
        with np.errstate(divide="ignore"):
            ends = (self._log_e - nats) / self._staked
        # Both ends take the λ with the narrowest interval, so that they bound the same average.
        bounds = ends[:, np.arange(self._count), ends.sum(axis=0).argmax(axis=1)] * [[1], [-1]]
        lower, upper = np.sort(np.clip(self._origin + bounds, 0, 1), axis=0)
        return np.clip(self._origin + self.means, lower, upper), lower, upper

    def variances(self) -> Floats:
        """That of each arm's estimate, which is infinite without data."""
        variances = np.zeros(self._count)
        for members, covariance in zip(self._members, self.estimates.covariances, strict=True):
            variances[members] = covariance.diagonal() + TINY
        return np.where(self._shots > 0, variances, np.inf)

    def log_e_of_means(self, arms: Indices, means: Floats) -> Floats:
        """ln e against μ ≤ `means[0]` and against μ ≥ `means[1]`, for each of `arms` and each λ."""
        signed = (means - self._origin) * [[1], [-1]]
        return np.asarray(self._log_e[:, arms] - self._staked[arms] * signed[..., None])

    def _demands(self, parts: Parts, count: int) -> Demands:
        return Demands(parts, count, self._states, [int(arms[0]) for arms in self._members])

    def _follow_drift(self, arms: Indices, means: Floats, shots: Floats) -> None:
        """Estimate the shift that this job's arms share, which the ranking should not count.

        It is the weighted mean of their residuals, job's mean − earlier score. The weight
        1/(1/earlier shots + 1/job's shots) is the inverse of a residual's variance.
        """
        weights = self._shots[arms] * shots / (self._shots[arms] + shots)
        self._shots[arms] += shots
        if weights.any() and len(self._states) > 1 and not self.signed:
            drift = np.average(means - self.estimates.scores[arms], weights=weights)
            self._drifts[arms] += (drift - self._drifts[arms]) * shots / self._shots[arms]

    def _summarise(self) -> None:
        #: From all shots so far, less the origin.
        self.means = np.zeros(self._count)
        for state, members in zip(self._states, self._members, strict=True):
            self.means[members] = state.means
        scores = self._entrants.signs * (self.means - self._drifts)[self._arms]
        # Where the sign changes, the mean cancels. Both entrants then score the average of |mean|.
        is_flipping = np.isin(self._arms, self.flipping)
        flipping = self._arms[is_flipping]
        scores[is_flipping] = np.divide(*self._magnitudes[:, flipping])
        covariances = [each.covariance for each in self._states]
        self.estimates = ValueEstimates(
            scores, self._entrants, covariances, self._shots[self._arms]
        )


def _interval_stakes(norms: Floats, job: Measured) -> Floats:
    """min(λ‖c‖/v, 0.45/b) for each arm and λ, where v is the job's variance on a mixed state.

    They grow in proportion to the job, so under drift an interval is for the average over the
    shots. See "Intervals and estimates" in docs/theory/energies.md.
    """
    scales = np.sqrt(norms**2 + TINY) / (job.mixed_variances + TINY)
    largest = _LARGEST_STAKE / np.maximum(job.bounds, np.sqrt(TINY))
    return np.minimum(np.outer(scales, STAKES_PER_SHOT), largest[:, None])


def shots_to_finish(
    demands: Demands, tests: OpenTests, arms: Indices, prices: PriceList
) -> tuple[GroupShots, Floats]:
    """The shots that should end these arms' tests, and their total at three likely gaps.

    `demands` has a contrast for each of `arms`. See "Where the shots go".
    """
    alone = demands.least_variances()
    needs = sizes_to_finish(tests, arms, alone, _FIRST_GAP)
    likeliest = np.median(needs, axis=1)
    allocation = demands.allocate(alone / likeliest, tests.deficits[arms], prices)
    return allocation, needs[likeliest.argmax()] * allocation.shots.sum() / likeliest.max()
