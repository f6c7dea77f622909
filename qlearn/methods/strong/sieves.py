"""Sieves: coarse searches that run inside finer ones, so that far arms get only short windows.

If a sieve marks the share sin²a of its state, L passes of Grover's steps multiply the probability
of each marked arm by sin²(La)/sin²a. Up to La = π that falls as a grows. So an upper bound on the
share, which takes its part of δ, gives a least gain. See "Sieves" in docs/theory/strong-oracle.md.
"""

import math
from dataclasses import replace

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms
from qlearn.base.search import Search
from qlearn.methods.strong import plans
from qlearn.methods.strong.estimates import DeltaBudget
from qlearn.methods.strong.plans import Pool

# None of these touches the guarantee. They were tuned for few queries on random instances.
# Shots that measure a share have passes × √share near this, and so find an arm half of the time.
_TURN, _RIPPLE = 0.8, 0.1
# A pilot goes on until the share is known within this factor.
_PILOT_SHOTS, _SPREAD = 4, 6.0
# A count takes at least this many shots for each nat of its ln(1/miss), and more up to a limit.
_SHOTS_A_NAT, _MOST_SHOTS = 2.7, 200
# The share of what is left of δ that the first count takes, and about its bound over the truth.
_COUNT_SHARE, _SLACK = 0.05, 2.2
# A pilot's job, or a count, may cost this part of one full search.
_BUDGET = 0.5
# A sieve is expected to serve this many searches, at half of the present width.
_USES = 3
# A threshold that marks more than this share gains too little. No step helps above the second.
_CROWDED, _MOST_SHARE = 0.09, 0.25
# So few arms beside the leaders are better put on the shortlist.
_FEW = 4
# Pools are compared by a search with this miss probability, and about this many passes.
_MISS, _PASSES = 0.05, 25


class Sieve:
    """A threshold on a pool, and what is known of the share of the state that it marks."""

    def __init__(self, pool: Pool, low: float, high: float) -> None:
        self.inner, self.low, self.search = pool, low, plans.sifting(pool, low, high)
        #: A confidence bound on the share.
        self.most = 1.0
        self._shares = np.geomspace(0.5 / pool.arms, 1, 128)
        self._log_likelihoods = np.zeros(128)

    def share(self, quantile: float = 0.5) -> float:
        """A quantile of the share's posterior. It only steers."""
        weights = np.cumsum(np.exp(self._log_likelihoods - self._log_likelihoods.max()))
        return float(self._shares[np.searchsorted(weights, quantile * weights[-1])])

    def pool(self, most: float, width: float) -> Pool:
        """The pool with the steps that make a search at `width` cheapest, given a share's bound."""
        turn = math.asin(math.sqrt(most))
        passes = np.arange(1, int(RIGHT_ANGLE / turn) + 1, 2)
        gains = self.inner.gain * np.sin(passes * turn) ** 2 / most
        costs = (passes * self.search.queries + plans.window_for(_PASSES, width)) / np.sqrt(gains)
        steps = int(costs.argmin())
        return Pool(self.inner.arms, (), replace(self.search, steps=steps), float(gains[steps]))

    def probe(self, quantile: float = 0.5) -> Search:
        """The shot that tells most about a share at this quantile."""
        passes = 2 * int(_TURN / math.sqrt(self.share(quantile)) / 2) + 1
        return plans.lengthened(self.search, passes, _RIPPLE)

    def measure(self, arms: Arms, probe: Search, shots: int, miss: float = 0.0) -> None:
        """Run the shots. With a `miss`, bound the share by them as well."""
        from scipy.special import betaincinv

        (counts,) = arms.measure([Request(probe.arms, probe, shots)])
        empty = counts.get(0, 0)
        found = sum(counts.values()) - empty
        # The clip keeps the zeros of the ripple from ruling out the shares between grid points.
        none = np.clip(probe.none(self._shares), 0.02, 0.9999)
        self._log_likelihoods += empty * np.log(none) + found * np.log1p(-none)
        if miss and empty:
            # Clopper and Pearson's lower bound on the chance that a shot finds nothing.
            self.most = probe.share_for(betaincinv(empty, found + 1, miss))


class Sieves:
    """The sieves so far, and the trial of the next one."""

    def __init__(self, arms: Arms, m: int, delta_budget: DeltaBudget) -> None:
        self._arms, self._m, self._delta_budget = arms, m, delta_budget
        self._all = Pool(len(arms) - 1)
        self._least_shots = round(-_SHOTS_A_NAT * math.log(_COUNT_SHARE * delta_budget.left))
        self._counted: list[Sieve] = []
        self._trial: Sieve | None = None
        #: Many arms lie not far below this angle, so the next threshold is to be above it.
        self._floor = -math.inf
        self._is_refused = False

    def widest(self, high: float) -> float:
        """How far below `high` a search can reach before it meets a known crowd."""
        if self._floor >= high:
            # The leader was overestimated.
            self._floor, self._trial = -math.inf, None
        return high - self._floor

    def cheapest(self, high: float, width: float) -> Pool:
        """The pool for a search at `width`, among those that keep arms at `high`."""
        pools = [
            sieve.pool(sieve.most, width)
            for sieve in self._counted
            if all(threshold.angle < high for threshold in sieve.search.thresholds)
        ]
        return min([self._all, *pools], key=lambda pool: plans.queries_for(pool, _MISS, width))

    def improve(self, bulk: float, high: float, width: float) -> bool:
        """Take a step towards a sieve for arms at `high`, if it pays for searches at `width`.

        Typical arms are at `bulk`. Returns whether anything changed.
        """
        if not self._trial:
            low = max(self._floor, bulk)
            if self._is_refused or high - low < width:
                return False
            self._trial = Sieve(self.cheapest(high, high - low), low, high)
        trial, budget = self._trial, _BUDGET * self._price(high, width)
        is_known = trial.share(0.85) < _SPREAD * trial.share(0.15)
        if trial.share(0.5 if is_known else 0.15) > _CROWDED:
            self._floor, self._trial = (trial.low + high) / 2, None
            return True
        share = trial.share() if is_known else (self._m + _FEW) / trial.inner.size
        sifted = trial.pool(min(_SLACK * share, 1.0), width / 2)
        saving = self._price(high, width / 2) - plans.queries_for(sifted, _MISS, width / 2)
        if is_known:
            if pays := _USES * saving > self._least_shots * trial.probe().queries:
                self._count(trial, high, budget)
            return pays
        # A pilot starts short, since a large share is cheap to see.
        probe = trial.probe(0.8)
        if pays := saving > 0 and _PILOT_SHOTS * probe.queries < budget:
            trial.measure(self._arms, probe, _PILOT_SHOTS)
        return pays

    def give_up(self) -> bool:
        """Do without sieves from now on. Returns whether there were any."""
        had_any = bool(self._counted or self._trial)
        self._counted, self._trial, self._is_refused = [], None, True
        return had_any

    def _price(self, high: float, width: float) -> float:
        return plans.queries_for(self.cheapest(high, width), _MISS, width)

    def _count(self, trial: Sieve, high: float, budget: float) -> None:
        probe, miss = trial.probe(), self._delta_budget.offer("count", _COUNT_SHARE)
        self._delta_budget.take("count", miss)
        shots = max(int(min(budget / probe.queries, _MOST_SHOTS)), self._least_shots)
        trial.measure(self._arms, probe, shots, miss)
        if trial.most < _MOST_SHARE:
            self._counted.append(trial)
            self._floor, self._trial = high - (high - trial.low) / 4, None
        elif trial.share() > _CROWDED / 2:
            self._floor, self._trial = (trial.low + high) / 2, None
