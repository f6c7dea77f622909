"""The sampling rule: which arms the next batch measures, and how much each may spend.

It is a top-two rule: the leaders and their closest challengers are sampled, and the two sides are
kept in balance. See step 2 of "How a run goes" in docs/theory/sequential.md. Spending is in the
units of `Pricing`, which are queries without a tariff. The constants were tuned on random
instances, and no guarantee rests on them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.base.measurements import Counts, Request
from qlearn.methods.amplified.e_values import VERY_MANY, LogEValues, chunks, cohorts
from qlearn.methods.amplified.stopping import StoppingDecision
from qlearn.methods.pricing import Pricing

# An arm that has spent s gets growth × s + extra, so a run takes O(ln s) batches.
_GROWTH, _GROWTH_RANGE = 0.1, (0.03, 1.0)
_EXTRA_QUERIES = 2.0
# An arm's urgency is its deficit − this × ln s.
_DISCOUNT_PER_E_FOLD = 1.2
# Arms within this many nats of the most urgent one join the batch.
_URGENCY_WINDOW = 1.0
# A side that is ahead by more than this factor waits, the others for this many batches at most.
_MOST_IMBALANCE, _LONGEST_WAIT = 1.2, 2
# Forced exploration: an arm that is ruled out is sampled again until it has a surplus of
# this × ln²(mean s / its s) nats, up to the limit.
_RECHECK_NATS, _MOST_RECHECK_NATS = 0.7, 30.0
# A run is on time up to this × ln(Σ s) + min(ln²K, the limit) batches.
_BATCHES_PER_E_FOLD, _MOST_EXTRA_BATCHES = 3.0, 20.0
# A late run's batches are 1 + (batches too many)/this times as large.
_LATE_BATCHES_PER_SCALE = 3.0
# No arm can rule out the angles next to its own estimate. This share of a gap lies so close to one
# of its two arms that the other has to rule it out.
_LEFT_TO_RIVALS = 0.5
#: Stands for −∞ at the angles which an arm need not rule out.
NO_DEFICIT = -100.0
# With this many undecided arms, the grid is kept no finer than a typical one needs.
_MANY_ARMS = 50
# A rival whose deficit is this many nats below the closest one's gets half of its spending.
_EASE_NATS = 1.0
# A job that is sized by its fee aims at the deficit plus this many nats, since falling short
# costs another fee.
_SPARE_NATS = 3.0
# The first aims at no gap below this angle, and each later one at a gap this many times smaller.
# So circuits grow deep only once shallow ones have failed.
_FIRST_GAP, _ZOOM = 0.016, 30.0


class Allocation(NamedTuple):
    """What a model is asked to plan shots for. Each array has one entry for each of `arms`."""

    #: Most urgent first.
    arms: Indices
    #: The nats that the log e-value lacks against the angle at each edge of the grid.
    deficits: Floats
    #: About how much to spend. Each arm gets at least one shot.
    allowances: Floats
    #: Above 1 when jobs are dear or have been many, so that each should do more.
    batch_scale: float = 1.0
    #: If many arms are undecided, a typical one. A finer grid than it needs is of no use yet.
    typical: int | None = None
    #: In a job that is sized by its fee, about the Fisher information that would end the run.
    information: Floats | None = None
    #: Each arm's row of `deficits`, where arms with one history share a row.
    shared_rows: Indices | None = None

    @property
    def rows(self) -> Indices:
        return np.arange(len(self.arms)) if self.shared_rows is None else self.shared_rows


def allowance(spent: Floats, growth: Floats | float = _GROWTH) -> Floats:
    """Batches grow with the queries spent, so that their number grows as its logarithm."""
    return growth * spent + _EXTRA_QUERIES


class Allocator:
    """Shares out batches among `count` arms."""

    def __init__(self, count: int, pricing: Pricing) -> None:
        self._pricing = pricing
        self._spent = np.zeros(count)
        self._batches = 0
        # The first batch waits for no one.
        self._waited = math.inf

    def record(self, requests: Sequence[Request], counts: Sequence[Counts]) -> None:
        self._batches += 1
        depths = np.array([request.measurement.queries for request in requests])
        shots = np.array([sum(outcome.values()) for outcome in counts])
        np.add.at(self._spent, [each.arm for each in requests], self._pricing.of(depths, shots))

    def allocate(self, decision: StoppingDecision, log_e: LogEValues) -> Allocation:
        spent = self._spent + 1
        # If the best arm is ruled out by chance, the rest may be close, and the run very long.
        behind = np.maximum(np.log(spent.mean() / spent), 0)
        surplus = np.minimum(_RECHECK_NATS * behind**2, _MOST_RECHECK_NATS)
        own = _OwnDeficits(decision, log_e, decision.deficits + surplus > 0)
        deficits = own.deficits
        # Without the discount, two tied bad arms could take every query from the best one.
        urgency = deficits - _DISCOUNT_PER_E_FOLD * np.log(spent)
        leaders, others = (side[deficits[side] > 0] for side in (decision.leaders, decision.others))
        lag = 1.0
        if len(leaders) and len(others):
            # The optimal allocation for Gaussian arms has Σ s² equal on the two sides.
            lag = float(np.linalg.norm(spent[others]) / np.linalg.norm(spent[leaders]))
        is_rechecked = (deficits + surplus > 0) & (deficits < surplus)
        surplus *= is_rechecked

        arms, information = np.flatnonzero((deficits > 0) | is_rechecked), None
        size = self._pricing.job_size(self._spent.sum())
        if (batch_scale := size / allowance(spent[arms]).sum()) > 1:
            arms = arms[np.argsort(-urgency[arms], kind="stable")]
            # Against n rivals, a leader is best given √n times the shots of each.
            lead = math.sqrt(max(len(others), 1) / max(len(leaders), 1))
            weights = np.where(np.isin(arms, decision.leaders), lead, 1)
            # Rivals that are nearer to being ruled out need less.
            ease = np.clip(deficits[others].max(initial=0) - deficits[arms], 0, None)
            ease[np.isin(arms, decision.leaders)] = 0
            allowances = _levelled(spent[arms], weights / (1 + ease / _EASE_NATS), size)
            nats = decision.deficits[arms] + surplus[arms]
            information = np.sqrt(weights) * self._information(own.gaps[arms], nats)
        else:
            batch_scale = self._scale_if_late()
            growth = is_rechecked * _GROWTH * batch_scale
            for side, trails in self._sides_due(leaders, others, lag, batch_scale):
                least = urgency[side].max(initial=-np.inf) - _URGENCY_WINDOW * batch_scale
                due = side[urgency[side] >= least]
                growth[due] = np.clip((1 + _GROWTH * batch_scale) * trails - 1, *_GROWTH_RANGE)
            if self._waited:
                # The √K best challengers run anyway. Otherwise each would become the leader in
                # turn, at one batch apiece.
                runners_up = others[: math.isqrt(len(others)) - 1]
                growth[runners_up] = _GROWTH * batch_scale
            arms = np.flatnonzero(growth)
            arms = arms[np.argsort(-urgency[arms], kind="stable")]
            allowances = allowance(spent[arms], growth[arms])
        chosen, rows = cohorts(decision.cohort[arms])
        by_edge = np.empty((len(chosen), len(log_e.edges)), log_e.slope.dtype)
        for part in chunks(np.arange(len(chosen))):
            some = arms[chosen[part]]
            by_edge[part] = own.deficits_at_edges(some) + surplus[some, None]
        typical = _typical(others, spent[others])
        return Allocation(arms, by_edge, allowances, batch_scale, typical, information, rows)

    def allocate_apart(
        self, arms: Indices, gaps: Floats, deficits: Floats, rows: Indices
    ) -> Allocation:
        """For arms that are each tested against a known angle, which is their gap away.

        `rows` has each arm's row of `deficits`.
        """
        spent, nats = self._spent[arms] + 1, deficits.max(axis=1).clip(0)[rows]
        size, information = self._pricing.job_size(self._spent.sum()), None
        if (batch_scale := size / allowance(spent).sum()) > 1:
            allowances = _levelled(spent, 1 / (1 + (nats.max() - nats) / _EASE_NATS), size)
            information = self._information(gaps, nats)
        else:
            batch_scale = self._scale_if_late()
            allowances = allowance(spent, min(_GROWTH * batch_scale, _GROWTH_RANGE[1]))
        typical = _typical(arms, spent)
        return Allocation(arms, deficits, allowances, batch_scale, typical, information, rows)

    def _information(self, gaps: Floats, nats: Floats) -> Floats:
        """About the Fisher information with which a job would make up these deficits."""
        return 4 * (nats + _SPARE_NATS) / np.maximum(gaps, _FIRST_GAP * _ZOOM**-self._batches) ** 2

    def _scale_if_late(self) -> float:
        extra = math.log(len(self._spent)) ** 2
        # Among very many arms, the first leaders are poor arms with lucky outcomes. Refuting
        # each takes a small batch, and counting those as late would nearly double the queries.
        if len(self._spent) <= VERY_MANY:
            extra = min(extra, _MOST_EXTRA_BATCHES)
        on_time = _BATCHES_PER_E_FOLD * math.log((self._spent + 1).sum()) + extra
        return 1 + max(self._batches - on_time, 0) / _LATE_BATCHES_PER_SCALE

    def _sides_due(
        self, leaders: Indices, others: Indices, lag: float, batch_scale: float
    ) -> list[tuple[Indices, float]]:
        """The sides to measure, each with the factor by which it is behind."""
        slack = _MOST_IMBALANCE**batch_scale
        # The wait is bounded, or a string of short-lived leaders could starve the challengers.
        if lag > slack and len(leaders) and self._waited < _LONGEST_WAIT:
            self._waited += 1
            return [(leaders, lag)]
        self._waited = 0
        return [(others, 1 / lag)] + [(leaders, lag)] * (lag * slack >= 1)


def _typical(arms: Indices, spent: Floats) -> int | None:
    """Among many arms, the one that holds the median query.

    The median arm would not do: a few close rivals can take most queries, and a grid that suits
    the rest would keep their shots shallow.
    """
    if len(arms) < _MANY_ARMS:
        return None
    order = np.argsort(spent)
    return int(arms[order[np.searchsorted(np.cumsum(spent[order]), spent.sum() / 2)]])


def _levelled(spent: Floats, weights: Floats, size: float) -> Floats:
    """Parts of `size` that bring the arms' spending close to the proportions of `weights`."""
    shares = weights / weights.sum()
    parts = np.maximum(shares * (spent.sum() + size) - spent, 1)
    return parts * (size / parts.sum())


class _OwnDeficits:
    """The part of the evidence deficit that falls to each arm.

    Two arms are separated by ruling out the angles between them. An arm cannot rule out those near
    its own estimate, however deep its shots go, so they are left to its rivals. The side with fewer
    undecided arms takes the larger part of the gap.
    """

    def __init__(self, decision: StoppingDecision, log_e: LogEValues, matters: np.ndarray) -> None:
        self._decision, self._edges = decision, log_e.edges
        leaders, others = (
            side[decision.deficits[side] >= min(0, decision.deficits[side].max())]
            for side in (decision.leaders, decision.others)
        )
        share = 1 / (1 + np.cbrt(len(others) / len(leaders)))
        angles, places = log_e.angles, log_e.angles - decision.leeways
        #: Each arm's distance from the other side, with the tolerance added for a tie.
        self.gaps = places[leaders].min() - places
        self._starts = angles + _LEFT_TO_RIVALS * (1 - share) * self.gaps
        self._stops = np.full(len(angles), np.inf)
        self.gaps[decision.leaders] = leads = places[decision.leaders] - places[others].max()
        self._starts[decision.leaders] = -np.inf
        self._stops[decision.leaders] = angles[decision.leaders] - _LEFT_TO_RIVALS * share * leads

        #: Each arm's greatest deficit: of its own if the arm `matters`, and otherwise of all.
        self.deficits = decision.deficits.copy()
        arms = np.flatnonzero(matters)
        chosen, cohort = cohorts(decision.cohort[arms])
        for some in chunks(arms[chosen]):
            self.deficits[some] = self.deficits_at_edges(some).max(axis=1)
        self.deficits[arms] = self.deficits[arms[chosen]][cohort]
        if self.deficits.max() <= 0:
            # Cells wider than the tolerance can leave a deficit that belongs to no arm.
            self._starts[:], self._stops[:] = -np.inf, np.inf
            self.deficits = decision.deficits

    def deficits_at_edges(self, arms: Indices) -> Floats:
        edges, deficits = self._edges, self._decision.deficits_at_edges(arms)
        is_own = (edges >= self._starts[arms, None]) & (edges <= self._stops[arms, None])
        return np.where(is_own, np.maximum(deficits, NO_DEFICIT), NO_DEFICIT)
