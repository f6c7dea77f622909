"""The paired race's model of shots that succeed or fail.

With h from `binomial.log_exponential`, a job's e-value for the arms i and j at the stake a is
eᵢⱼ(a) = hᵢ(successes) · hⱼ(failures) · exp(−a). In docs/theory/paired.md, "One pair in one job"
proves it, and "The method" describes how jobs are planned.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qlearn.base.angles import Floats, Indices
from qlearn.base.measurements import Amplified, Counts, Request
from qlearn.base.protocols import Tolerance
from qlearn.methods.paired.binomial import log_exponential, lower_bound
from qlearn.methods.paired.sizing import PriceList, sizes_to_finish
from qlearn.methods.paired.stopping import (
    Design,
    PairedDecision,
    in_steps,
    log_chances_to_lead,
    log_sum_of_others,
    stake_grid,
)

# Tuned on random instances. The guarantee depends on none of them.
# The gaps that the stakes' prior and the first job assume, in standard deviations of one shot.
_TYPICAL_GAP, FIRST_GAP = 0.1, 0.12
_LARGEST_STAKE = 0.9  # times the number of shots
# An arm that k others are compared with gets k to this power times their shots. The power ½ would
# be optimal if it were known to be the best, and suits the top m, whose opponents are counted.
_OPPONENT_POWER = 0.7
# With fewer shots than this, a count says too little of its own variance.
_LEAST_SHOTS = 5
# An arm that is out runs again once another has 30 times its shots, if that costs 4% of the total.
_STALE, _RECHECK_SHARE = 30, 0.04
# Arms get unequal shots by running as several circuits: up to this many each, and in all.
_FINEST_GRAIN, _MOST_COPIES = 4, 100


@dataclass(frozen=True)
class CountEstimates:
    """Each arm's counts over some jobs."""

    successes: Floats
    shots: Floats
    #: The sample means, with the drift that each job's arms had in common taken out.
    scores: Floats

    def plus(self, arms: Indices, successes: Floats, shots: Floats) -> "CountEstimates":
        """With one more job, whose drift is the inverse-variance mean of the arms' residuals."""
        after = CountEstimates(self.successes.copy(), self.shots.copy(), self.scores.copy())
        after.successes[arms] += successes
        after.shots[arms] += shots
        shares = shots / after.shots[arms]
        surprises, weights = successes / shots - self.scores[arms], self.shots[arms] * shares
        drift = np.average(surprises, weights=weights) if weights.any() else 0.0
        after.scores[arms] += (surprises - drift) * shares
        return after

    def rates(self, arms: Indices | int) -> Floats:
        """The posterior means under Jeffreys' prior, which are never 0 or 1."""
        return np.asarray((self.successes[arms] + 0.5) / (self.shots[arms] + 1))

    def shot_variances(self, first: Indices | int, second: Indices) -> Floats:
        """The variance of one shot of either arm, if the two had the same mean."""
        mean = (self.rates(first) + self.rates(second)) / 2
        return np.asarray(mean * (1 - mean))

    def variances(self, arm: int, rivals: Indices) -> Floats:
        with np.errstate(divide="ignore"):
            return self.shot_variances(arm, rivals) * (1 / self.shots[arm] + 1 / self.shots[rivals])


class CountJob:
    """One job's counts. See `stopping.JobEValues`."""

    def __init__(
        self, before: CountEstimates, arms: Indices, successes: Floats, shots: Floats
    ) -> None:
        self.before, self.arms, self._shots = before, arms, shots
        self.most_opponents = len(arms)
        size = np.sort(shots)[-2:][0]
        smallest = 0.2 * size / math.sqrt((before.shots[arms] + shots).max())
        # The grid ends at the largest stake that any pair allows. See `design`.
        if before.rates(arms[shots.argmax()]) > 0.5:
            size = shots.max()
        self.stakes = stake_grid(float(_largest_stake(size)), smallest)
        # Failures estimate exp(a (1 − μ)), and so exp(−aμ).
        both = np.append(successes, shots - successes)
        self._high, failures = np.split(log_exponential(both, np.tile(shots, 2), self.stakes), 2)
        self._low = failures - self.stakes

    def design(self, opponent: int) -> Design:
        shots, own = self._shots, self._shots[opponent]
        inverse = 1 / shots + 1 / own
        rates = self.before.rates(self.arms)
        level = (rates * shots + rates[opponent] * own) / (shots + own)
        deviations = np.sqrt(level * (1 - level))
        # h has a term for each success of the opponent, or each failure of the other arm. The shots
        # of whichever has more terms limit the stake.
        largest = _largest_stake(np.where(level > 0.5, own, shots))
        return Design(deviations**2 * inverse, _TYPICAL_GAP / (deviations * inverse), largest)

    def log_e(self, opponents: Indices, log_weights: Floats) -> Floats:
        high = np.full_like(self._high, -np.inf)
        high[opponents] = self._high[opponents] + log_weights[:, None]
        return log_sum_of_others(high) + self._low


class CountModel:
    """Plain runs of `arms` arms. See `race.ShotModel`."""

    signed, flipping = False, np.zeros(0, dtype=np.intp)

    def __init__(self, arms: int) -> None:
        self.estimates = CountEstimates(np.zeros(arms), np.zeros(arms), np.full(arms, 0.5))
        self._rechecked_at = 0.0

    @property
    def circuits(self) -> list[Request]:
        return [Request(arm, Amplified()) for arm in range(len(self.estimates.shots))]

    def reads(self, request: Request) -> bool:
        return request.measurement == Amplified()

    def focus(self, efforts: Floats) -> None:
        """Each arm has one circuit, so there is nothing to regroup."""

    def add(
        self, requests: Sequence[Request], counts: Sequence[Counts], is_open: NDArray[np.bool_]
    ) -> CountJob:
        arms, successes, shots = totals(requests, counts)
        before = self.estimates
        self.estimates = before.plus(arms, successes, shots)
        if (before.shots[arms] * _STALE < before.shots.max()).any():
            self._rechecked_at = before.shots.max()
        return CountJob(before, arms, successes, shots)

    def plan(self, decision: PairedDecision, prices: PriceList, spent: float) -> list[Request]:
        arms, shots = self._recheck(decision, prices, spent) or self._open(decision, prices, spent)
        return plain_job(arms, shots, prices)

    def intervals(self, delta: float) -> tuple[Floats, Floats, Floats]:
        successes, shots = self.estimates.successes, self.estimates.shots
        failure = delta / (2 * len(shots))
        means = np.where(shots > 0, successes / np.maximum(shots, 1), 0.5)
        upper = 1 - lower_bound(shots - successes, shots, failure)
        return means, lower_bound(successes, shots, failure), upper

    def tie(self, tolerance: Tolerance, m: int) -> float:
        if not tolerance.in_angle:
            return tolerance.size
        cut = np.sort(self.estimates.rates(np.arange(len(self.estimates.shots))))[-m]
        return tolerance.size * in_steps(max(2 * math.sqrt(cut * (1 - cut)), tolerance.size))

    def _open(
        self, decision: PairedDecision, prices: PriceList, spent: float
    ) -> tuple[Indices, int]:
        """The arm of each circuit for the open comparisons, and the shots of one circuit."""
        tally = self.estimates
        arms = self._within_one_job(np.flatnonzero(decision.deficits), decision, prices)
        grain = grain_of(arms, prices)
        variances = tally.shot_variances(arms, decision.partners[arms])

        def needs(opponent_share: float) -> Floats:
            """The shots that each comparison needs, if the opponent gets this multiple of them."""
            unit = variances * (1 + 1 / opponent_share)
            # Near 0 and 1 the stake gap/variance reaches its limit, so less variance is no help.
            unit = np.maximum(unit, decision.gaps[arms] / (2 * _LARGEST_STAKE))
            return sizes_to_finish(decision, arms, unit, FIRST_GAP)

        own = copies_by_need(needs(1.0), grain)
        rivals = self._rivals(arms, (own / grain) ** 2, decision)
        power = _OPPONENT_POWER if len(decision.leaders) == 1 else 0.5
        copies = np.maximum(own, np.round(grain * rivals**power))
        if copies.sum() > prices.most_circuits:
            copies = own
        sizes = needs(copies.max() / grain) / own[:, None]
        circuits = np.repeat(arms, copies.astype(np.intp))
        return circuits, prices.job_size(circuits, np.ones(len(circuits)), sizes, spent)

    def _rivals(self, arms: Indices, weights: Floats, decision: PairedDecision) -> Floats:
        """How many arms each is the opponent of. The arms count by their `weights`."""
        tally, scores = self.estimates, self.estimates.scores[arms]
        if len(decision.leaders) > 1:
            return np.bincount(decision.partners[arms], weights, len(tally.shots))[arms].astype(
                float
            )
        chances = np.exp(log_chances_to_lead(scores, tally.variances(arms[scores.argmax()], arms)))
        return np.asarray(chances * (weights.sum() - weights.max()))

    def _within_one_job(
        self, arms: Indices, decision: PairedDecision, prices: PriceList
    ) -> Indices:
        """If a job cannot hold all the arms: those run least so far, each with its opponent."""
        if len(arms) <= prices.most_circuits or prices.most_circuits == 1:
            return arms
        waiting = arms[np.argsort(self.estimates.shots[arms], kind="stable")]
        pairs = np.column_stack([waiting, decision.partners[waiting]]).ravel()
        return np.sort(list(dict.fromkeys(pairs.tolist()))[: int(prices.most_circuits)])

    def _recheck(
        self, decision: PairedDecision, prices: PriceList, spent: float
    ) -> tuple[Indices, int] | None:
        """A small job for arms that were ruled out long ago.

        If the best arm goes by bad luck, the rest may tie, and a tie takes far longer than this.
        """
        shots = self.estimates.shots
        stale = np.flatnonzero((decision.deficits == 0) & (shots * _STALE < shots.max()))
        if not len(stale) or shots.max() < 8 * self._rechecked_at:
            return None
        arms, size = np.union1d(stale, decision.leaders), int(2 * shots[stale].max())
        if len(arms) > prices.most_circuits > 1:
            return None
        price = prices.fee(arms) + size * prices.shot[arms].sum()
        return (arms, size) if price <= _RECHECK_SHARE * spent else None


def totals(requests: Sequence[Request], counts: Sequence[Counts]) -> tuple[Indices, Floats, Floats]:
    """The arms of a job, with the successes and the shots of each."""
    arms, places = np.unique([each.arm for each in requests], return_inverse=True)
    successes = np.bincount(places, [each.get(1, 0) for each in counts]).astype(float)
    shots = np.bincount(places, [sum(each.values()) for each in counts]).astype(float)
    return arms, successes, shots


def plain_job(arms: Indices, shots: int, prices: PriceList) -> list[Request]:
    """Every circuit gets the same shots, which is what providers take in one job."""
    shots = max(shots, _LEAST_SHOTS, int(prices.least_shots[arms].max()))
    return [Request(arm, Amplified(), shots) for arm in arms.tolist()]


def copies_by_need(needs: Floats, grain: int) -> Floats:
    """An arm that is nearly done gets fewer circuits, though enough to spare it another job."""
    likeliest = np.median(needs, axis=1)
    return np.asarray(np.ceil(grain * np.sqrt(likeliest / likeliest.max()) - 0.4).clip(1))


def grain_of(arms: Indices, prices: PriceList) -> int:
    """How many copies of a circuit the closest rival gets. Other arms may then get fewer."""
    if not prices.is_priced or prices.circuit[arms].any():
        return 1
    least = max(_LEAST_SHOTS, prices.least_shots[arms].max())
    by_shots = prices.least_size(arms, np.ones(len(arms)), math.inf) / least
    by_circuits = min(prices.most_circuits, _MOST_COPIES) / (
        len(arms) + len(arms) ** _OPPONENT_POWER
    )
    return int(np.clip(min(by_shots, by_circuits), 1, _FINEST_GRAIN))


def _largest_stake(shots: Floats) -> Floats:
    """h is the Taylor series of exp(aμ) cut off after n terms, so a should stay below n − 2√n."""
    return np.asarray(np.clip(shots - 2 * np.sqrt(shots), shots / 2, _LARGEST_STAKE * shots))
