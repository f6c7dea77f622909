"""The stopping rule of a race whose arms are compared only within jobs.

A job gives e-values eᵢⱼ(a) against "arm j is at least as good as arm i", for a grid of *stakes* a.
Their average over *opponents* i and stakes, with weights fixed before the job, is j's factor. The
product of its factors is an e-process against "j is the best", and j is out while that is at least
1/δ, which by Ville's inequality happens to the best arm with probability at most δ.

docs/theory/paired.md has the proof, under the headings that are quoted here. For e-processes, see
Ramdas, Grünwald, Vovk and Shafer, arXiv:2210.01948.
"""

import math
from dataclasses import dataclass, field
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import comb, log_ndtr

from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import TooLargeError
from qlearn.base.protocols import Status

# Between neighbours in the grid. The nearest stake then loses at most 5% of the best one's growth.
_STAKE_RATIO = 1.5
# The top m of K arms take m(K − m) e-processes, and this many take a minute or two.
_MOST_PAIRS = 10**6
# Up to this many sets of m arms each get an e-process. The pairs then keep this share of δ.
_MOST_SETS, _PAIRS_SHARE = 2000, 0.2
# The most that a logarithm may be, where a product of two exponentials must not overflow.
_LARGEST_LOG = 300.0

# Tuned on random instances. The guarantee depends on none of them.
_OPPONENT_FOCUS = 3.0  # how fast an opponent's weight falls as it trails the leader
_HEAD_START = 0.3  # tolerances by which a rival must pass a leader to take its place
_RESERVE = 0.001  # a factor is r + (1 − r) e, so one job costs an e-process at most ln(1/r)
_PRIOR_SHARE = 0.001  # the weight kept on every stake's prior, so a new leader can be noticed
_WIDE_GAP = 3.0  # the prior variance of a gap over the variance among the means
_UNSEEN_SPREAD = 0.3  # standard errors that are added to the estimate of that variance
# The weight of the stake for a gap of so many tolerances, at an e-value of 1, and its most.
_TIE_STAKE, _PATIENCE, _MOST_PATIENCE = 1.5, 0.4, 0.9


class Estimates(Protocol):
    """What the jobs so far suggest. It steers the race, and need not be right."""

    @property
    def scores(self) -> Floats:
        """Each arm's mean, up to a constant that all share."""

    def variances(self, arm: int, rivals: Indices) -> Floats:
        """The variance of the estimated gap from `arm` to each rival; infinite without data."""


class Design(NamedTuple):
    """What was known before a job ran of the gap from one opponent to each of its arms."""

    #: The variance of the job's own estimate of the gap.
    variances: Floats
    #: The median of the prior on the stake, and the largest stake that the shots allow.
    typical: Floats
    largest: Floats


class JobEValues(Protocol):
    """One job's outcomes, as e-values. Arms are known here by their places in `arms`."""

    arms: Indices

    @property
    def stakes(self) -> Floats:
        """From `stake_grid`."""

    @property
    def most_opponents(self) -> int:
        """How many opponents `log_e` can take in good time."""

    @property
    def before(self) -> Estimates:
        """The estimates from earlier jobs alone."""

    def design(self, opponent: int) -> Design: ...

    def log_e(self, opponents: Indices, log_weights: Floats) -> Floats:
        """ln Σ wᵢ eᵢⱼ(a) over the opponents i ≠ j, with a row for each arm j and stakes across.

        The mean of eᵢⱼ(a) is at most exp(a (μᵢ − μⱼ)), for the arms' means in this job.
        """


class PairedDecision(NamedTuple):
    """What the jobs so far show. The arrays after `status` have an entry for each arm."""

    leaders: Indices
    #: The leaders, and the arms that are not shown to trail them all.
    contenders: Indices
    status: Status | None
    #: Of the open comparison in which the arm needs most shots: the other arm; the estimated gap,
    #: plus the tolerance in a test for a tie; its variance; and the deficit, ln(threshold/e).
    #: An arm with no deficit need not run again.
    partners: Indices
    gaps: Floats
    variances: Floats
    deficits: Floats
    #: The log e-value against the arm in its weakest comparison, and NaN for a leader.
    log_e: Floats


@dataclass
class _Process:
    """The logarithm of an e-process against each arm, after the first `jobs` jobs."""

    log_e: Floats
    jobs: int = 0


@dataclass
class _Round:
    """A job, with the tolerance and the deficits that it was aimed at."""

    job: JobEValues
    tolerance: float
    deficits: Floats
    #: If m is 1: the log weights of opponents and of stakes, and the log e-values that they give.
    opponents: Floats = field(init=False)
    stakes: Floats = field(init=False)
    log_e: Floats = field(init=False)


class StoppingRule:
    """Finds the top `m` of `arms` arms, whose means may move from job to job.

    Args:
        tie_reach: A pair may end as a tie while its estimates are within this many tolerances.
        signed: The second half of the arms are the negatives of the first, and at most one of
            each two is chosen.
    """

    def __init__(
        self, arms: int, m: int, delta: float, tie_reach: float = 1.0, signed: bool = False
    ) -> None:
        if m > 1 and (pairs := m * (arms - m)) > _MOST_PAIRS:
            raise TooLargeError(
                f"Choosing {m:,} of {arms:,} arms within jobs takes {pairs:,} comparisons, and the "
                f"limit is {_MOST_PAIRS:,}. Choose fewer, or use the method 'top-two' if the "
                "device does not drift."
            )
        self._count, self._m, self._tie_reach, self._signed = arms, m, tie_reach, signed
        self._takes_any_tie = math.isinf(tie_reach)
        # Only the best arm's e-process can cause an error. For m > 1, δ is split among the pairs
        # of one top arm and one other ("The top m").
        self.threshold = math.log((1 if m == 1 else m * (arms - m)) / delta)
        #: A row for each set of m arms, true at its members, and the log e-process against it.
        self._sets = np.zeros((0, arms), dtype=bool)
        if m > 1 and not signed and comb(arms, m) <= _MOST_SETS:
            sets = combinations(range(arms), m)
            self._sets = np.array([np.isin(np.arange(arms), each) for each in sets])
        self._against_sets = np.zeros(len(self._sets))
        # The threshold counts a union over the pairs, which the sets do not pay.
        self._log_set_weight = self.threshold + math.log((1 - _PAIRS_SHARE) * delta)
        self._rounds: list[_Round] = []
        self._processes: dict[tuple[int, float], _Process] = {}
        self._is_leader, self._was_out = np.zeros((2, arms), dtype=bool)
        self._tolerance, self._flipping = 0.0, np.zeros(0, dtype=np.intp)
        self._deficits = np.full(arms, self.threshold)

    def add(self, job: JobEValues) -> None:
        if len(job.arms) > 1:
            played = _Round(job, self._tolerance, self._deficits[job.arms])
            if self._m == 1:
                self._mix_opponents(played)
            elif len(self._sets):
                self._mix_pairs(played)
            self._rounds.append(played)

    def decide(self, estimates: Estimates, tolerance: float, flipping: Indices) -> PairedDecision:
        """Test each leader against each other arm.

        Args:
            tolerance: The difference of means that counts as a tie. It may follow the data.
            flipping: In a signed race, the arms of the first half whose sign varies among jobs.
        """
        self._tolerance = tolerance
        if len(flipping) != len(self._flipping):
            self._flipping, self._processes = flipping, {}
        scores = estimates.scores
        leaders = self._choose_leaders(scores)
        partners = np.zeros(self._count, dtype=np.intp)
        gaps, variances, deficits, efforts = np.zeros((4, self._count))
        is_unbeaten, weakest = np.zeros(self._count, dtype=bool), np.full(self._count, np.inf)
        is_out = np.ones(self._count, dtype=bool)
        for leader in leaders.tolist():
            log_e, gap = self._evidence(leader, 0.0), scores[leader] - scores
            is_out &= log_e >= self.threshold
            is_open = (log_e < self.threshold) & ~self._is_leader
            if self._signed:
                is_open[(leaders + self._count // 2) % self._count] = False
            is_unbeaten |= is_open
            is_near = is_open & (gap <= self._tie_reach * tolerance)
            if is_near.any():
                log_e = np.where(is_near, self._evidence(leader, tolerance), log_e)
                gap += tolerance * is_near
            weakest = np.minimum(weakest, log_e)
            rivals = np.flatnonzero(is_open & (log_e < self.threshold))
            if not len(rivals):
                continue
            gap, deficit = gap[rivals], self.threshold - log_e[rivals]
            variance = estimates.variances(leader, rivals)
            # The shots still needed are about 2 × deficit × (a shot's variance)/gap².
            effort = deficit / (gap**2 + np.minimum(variance, 1e100))
            # For each rival and for the leader, record the comparison that needs most shots.
            pairs, owners = (
                np.append(np.arange(len(rivals)), effort.argmax()),
                np.append(rivals, leader),
            )
            is_harder = effort[pairs] > efforts[owners]
            pairs, owners = pairs[is_harder], owners[is_harder]
            partners[owners] = np.where(owners == leader, rivals[pairs], leader)
            gaps[owners], variances[owners] = gap[pairs], variance[pairs]
            deficits[owners], efforts[owners] = deficit[pairs], effort[pairs]

        self._was_out |= is_out
        self._deficits = np.where(deficits > 0, deficits, self.threshold)
        status: Status | None = None
        if not deficits.any():
            status = "within-tolerance" if is_unbeaten.any() else "separated"
        contenders = np.append(leaders, np.flatnonzero(is_unbeaten))
        weakest[leaders] = np.nan
        return PairedDecision(
            leaders, contenders, status, partners, gaps, variances, deficits, weakest
        )

    def contradicts(self, decision: PairedDecision) -> bool:
        """Whether it would separate an arm from the rest that was itself ruled out before."""
        return decision.status == "separated" and bool(self._was_out[decision.leaders].any())

    def _choose_leaders(self, scores: Floats) -> Indices:
        is_beaten = self._m == 1 and self._log_e(0, 0.0) >= self.threshold
        order = np.lexsort((-self._favoured(scores), np.broadcast_to(is_beaten, self._count)))
        if self._signed:
            order = order[np.sort(np.unique(order % (self._count // 2), return_index=True)[1])]
        self._is_leader[:] = False
        self._is_leader[order[: self._m]] = True
        return order[: self._m]

    def _favoured(self, scores: Floats) -> Floats:
        """Scores with hysteresis. A tie is tested for one leader, so a change of it costs shots."""
        return scores + _HEAD_START * self._tolerance * self._is_leader

    def _evidence(self, leader: int, shift: float) -> Floats:
        """`_log_e`, together with the least evidence against a set that has j and not `leader`."""
        log_e = self._log_e(leader, shift)
        if not len(self._sets):
            return log_e
        lacks = ~self._sets[:, leader]
        least = np.where(self._sets[lacks], self._against_sets[lacks, None], np.inf).min(axis=0)
        least[leader] = -np.inf
        return np.logaddexp(log_e + math.log(_PAIRS_SHARE), least + self._log_set_weight)

    def _log_e(self, opponent: int, shift: float) -> Floats:
        """For each arm j, ln of the e-process against μⱼ ≥ μ(opponent) + shift.

        If m is 1, the hypothesis also has j as the best arm. Only leaders are needed as `opponent`,
        so each process is computed on demand from the stored jobs.
        """
        key = (0 if self._m == 1 and not shift else opponent, shift)
        if key not in self._processes:
            self._processes[key] = _Process(np.zeros(self._count))
        process = self._processes[key]
        for played in self._rounds[process.jobs :]:
            staked = math.log1p(-_RESERVE) + self._increment(played, opponent, shift)
            factors = np.zeros(self._count)
            factors[played.job.arms] = np.logaddexp(staked, math.log(_RESERVE))
            # Either sign may be the true one in this job, so only the smaller factor is valid.
            twins = np.array([self._flipping, self._flipping + self._count // 2])
            factors[twins] = factors[twins].min(axis=0)
            process.log_e += factors
        process.jobs = len(self._rounds)
        return process.log_e

    def _increment(self, played: _Round, opponent: int, shift: float) -> Floats | float:
        """One job's ln e for `_log_e`, before the reserve is mixed in."""
        job = played.job
        place = np.flatnonzero(job.arms == opponent)
        if self._m > 1:
            if not len(place):
                return 0.0
            log_e = job.log_e(place, np.zeros(1)) + job.stakes * shift
            return _log_sum(self._stake_weights(played, place[0]) + log_e)
        if not shift or not np.isfinite(played.opponents[place]).any():
            return played.log_e
        # The shift multiplies one opponent's part of the mixture by exp(stake × shift).
        rise = job.stakes * shift + np.log(-np.expm1(-job.stakes * shift))
        part = job.log_e(place, played.opponents[place]) + rise
        return np.logaddexp(played.log_e, _log_sum(played.stakes + part))

    def _mix_opponents(self, played: _Round) -> None:
        """Σᵢ Σₐ wᵢ v(a) eᵢⱼ(a) for each arm j. See "The best arm".

        wᵢ follows the chance that i is the best, given earlier jobs. Equal weights would cost ln K.
        """
        job = played.job
        scores = self._favoured(job.before.scores)[job.arms]
        first, second, *_ = order = np.argsort(-scores, kind="stable")
        weights = log_chances_to_lead(scores, job.before.variances(job.arms[first], job.arms))
        kept = order[: job.most_opponents]
        played.opponents = np.full(len(order), -np.inf)
        played.opponents[kept] = weights[kept]
        totals = log_sum_of_others(played.opponents)
        handicaps = totals - np.where(
            np.arange(len(order)) == first, weights[second], weights[first]
        )
        handicaps = handicaps.clip(0)
        played.stakes = self._stake_weights(played, first, handicaps)
        played.stakes[first] = self._stake_weights(played, second, handicaps)[first]
        played.stakes -= totals[:, None]
        played.log_e = _log_sum(played.stakes + job.log_e(kept, weights[kept]))

    def _mix_pairs(self, played: _Round) -> None:
        """Σ qᵢⱼ eᵢⱼ / Σ qᵢⱼ for each set, over i outside it and j inside. See "The top m".

        qᵢⱼ grows with the lead of i over j in earlier jobs, in standard errors.
        """
        arms, before = played.job.arms, played.job.before
        log_e = np.array([self._increment(played, arm, 0.0) for arm in arms])
        factors = _RESERVE + (1 - _RESERVE) * np.exp(log_e.clip(max=_LARGEST_LOG))
        errors = np.sqrt([before.variances(arm, arms) for arm in arms])
        leads = np.subtract.outer(before.scores[arms], before.scores[arms]) / errors
        weights = np.exp(np.clip(_OPPONENT_FOCUS * leads, -_LARGEST_LOG, _LARGEST_LOG))
        inside = self._sets[:, arms]
        mixed, total = (
            (~inside @ each * inside).sum(axis=1) for each in (weights * factors, weights)
        )
        # Ville's inequality is about the maximum, so a set that is ruled out once stays out.
        moves = (total > 0) & (self._against_sets + self._log_set_weight < self.threshold)
        self._against_sets[moves] += np.log(mixed[moves] / total[moves])

    def _stake_weights(
        self, played: _Round, opponent: int, handicaps: Floats | float = 0.0
    ) -> Floats:
        """The log posterior of the best stake against each arm, given that `opponent` beats it.

        `handicaps` are the nats that each arm's e-value loses by mixing over opponents.
        """
        job, arm = played.job, played.job.arms[opponent]
        stakes, scores = job.stakes, job.before.scores
        variances, typical, largest = job.design(opponent)
        gaps = scores[arm] - scores[job.arms]
        aims = played.tolerance * (gaps <= self._tie_reach * played.tolerance)

        # The prior is log-logistic, with the distribution function a/(a + typical). It is clipped
        # to the stakes between tolerance/variance and the largest that the shots allow.
        tops = stakes * math.sqrt(_STAKE_RATIO)
        below = tops / (tops + typical[:, None]) * (tops >= (aims / variances)[:, None])
        below[0.999 * _STAKE_RATIO * stakes > largest[:, None]] = 1.0
        below[:, 0] = 1.0
        # ln e ≈ a × gap − a² × variance/2 peaks at a = gap/variance. So the stake a stands for the
        # gap a × variance, which has a normal likelihood from the earlier jobs.
        misfits = stakes * variances[:, None] - (gaps + aims)[:, None]
        with np.errstate(divide="ignore"):
            prior = -np.diff(below, append=0.0)
            weights = np.log(prior) - misfits**2 / (
                2 * job.before.variances(arm, job.arms)[:, None]
            )
            if self._m > 1 or self._takes_any_tie:
                # While all the arms look alike, a pair's lead is more likely luck than a wide gap.
                beyond_aims = stakes * variances[:, None] - aims[:, None]
                weights -= beyond_aims**2 / (2 * _WIDE_GAP * _spread(job.before, arm))
            weights = np.exp(weights - weights.max(axis=1, keepdims=True))

            # The stake √(2 × deficit/variance) is the likeliest to make up the deficit in this job.
            # The weight of larger stakes moves to it.
            enough = np.sqrt(2 * (played.deficits + handicaps) / variances)
            columns = np.abs(np.log(stakes / enough[:, None])).argmin(axis=1)
            moved = weights * (stakes > stakes[columns, None])
            weights -= moved
            weights[np.arange(len(columns)), columns] += moved.sum(axis=1)
            if self._takes_any_tie and played.tolerance:
                # An arm that has lost evidence may be a near tie, which is dear to win back. So it
                # bets mostly the small stake that suits a tie.
                poverty = np.exp(np.minimum(played.deficits - self.threshold, 10))
                shares = np.minimum(_PATIENCE * poverty, _MOST_PATIENCE)
                small = np.minimum(_TIE_STAKE * aims / variances, largest / _STAKE_RATIO)
                columns = np.abs(np.log(stakes / small[:, None])).argmin(axis=1)
                weights *= ((1 - shares) / weights.sum(axis=1))[:, None]
                weights[np.arange(len(columns)), columns] += shares
            return np.log(
                (1 - _PRIOR_SHARE) * weights / weights.sum(axis=1, keepdims=True)
                + _PRIOR_SHARE * prior
            )


def log_chances_to_lead(scores: Floats, variances: Floats) -> Floats:
    """ln of weights ∝ Φ(3z), where z ≤ 0 is an arm's gap to the top score in standard errors."""
    weights = log_ndtr(_OPPONENT_FOCUS * (scores - scores.max()) / np.sqrt(variances))
    # The weights of hopeless arms must not be so far apart that rounding spoils their sum.
    weights = np.maximum(weights, -1e4)
    return weights - _log_sum(weights)


def _spread(estimates: Estimates, arm: int) -> float:
    """The variance among the arms' means: that of their scores, less what noise explains."""
    scores = estimates.scores
    noise = estimates.variances(arm, np.arange(len(scores))).mean() / 2
    error = noise * math.sqrt(2 / (len(scores) - 1))
    return float(max(scores.var(ddof=1) - noise, 0) + _UNSEEN_SPREAD * error)


def in_steps(share: float) -> float:
    """Rounded to a power of 2^¼. Each distinct tolerance needs a new pass over all the jobs."""
    return float(2 ** (round(4 * math.log2(share)) / 4))


def stake_grid(largest: float, smallest: float) -> Floats:
    """A geometric grid, from `largest` down to `smallest` or just below."""
    steps = max(math.ceil(math.log(largest / smallest, _STAKE_RATIO)), 0)
    return largest / _STAKE_RATIO ** np.arange(steps + 1)


def log_sum_of_others(logs: Floats) -> Floats:
    """For each row, ln Σ exp of the other rows. Subtracting from the total would lose them."""
    nothing = np.full_like(logs[:1], -np.inf)
    above = np.logaddexp.accumulate(np.concatenate([nothing, logs[:-1]]))
    below = np.logaddexp.accumulate(np.concatenate([nothing, logs[:0:-1]]))
    return np.logaddexp(above, below[::-1])


def _log_sum(logs: Floats) -> Floats:
    return np.logaddexp.reduce(logs, axis=-1)
