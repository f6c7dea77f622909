"""The model of a device on which a shot of depth n succeeds with probability sin²(nθ)."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.measurements import Amplified, Counts, Request
from qlearn.base.protocols import Arms, cut_after_top
from qlearn.methods.amplified.allocation import Allocation
from qlearn.methods.amplified.depths import CandidateDepths, geometric_depths
from qlearn.methods.amplified.e_process import EProcess
from qlearn.methods.amplified.e_values import LogEValues, chunks, cohorts
from qlearn.methods.amplified.ladders import Need, ladder
from qlearn.methods.amplified.steps import Cut, observe_in_steps
from qlearn.methods.pricing import Pricing

# Once depth × the standard error of θ passes this, sin²(nθ) averages to ½ over the posterior.
_DEEPEST_USEFUL = 1.5
# Where `max_depth` is this many times below that depth, the best shot is always the deepest. There
# is nothing to adapt, so batches are this many times as large.
_FAR_BELOW_USEFUL, _LIMITED_BATCH_SCALE = 8, 2.5
# A job of this many usual batches or more holds ladders.
_LADDER_SCALE = 12.0
# A cell is not refined once its log e-value is this far past the greatest deficit so far.
_AMPLE_SURPLUS = 8.0
# Up to this many shots move the posterior so little that the planned grid is still fine enough.
_FEW_SHOTS = 4


class IdealModel:
    """A `race.DeviceModel`. At a `max_depth` of 1 it assumes nothing about noise.

    It covers the arms in `which`, by default all. Allocations and e-values number them from 0.
    The grid is finest near `cut`, by default that after the best arm.
    """

    def __init__(
        self,
        arms: Arms,
        rng: np.random.Generator,
        max_depth: float = math.inf,
        which: Sequence[int] | None = None,
        process: EProcess | None = None,
        cut: Cut | None = None,
    ) -> None:
        self._arms = arms
        self._rng = rng
        self._which = range(len(arms)) if which is None else which
        self._process = process or EProcess(len(self._which))
        self._max_depth = float(min(max_depth, arms.max_depth))
        self._limits = np.full(len(self._which), self._max_depth)
        self._pricing, self._cut = Pricing(arms, self._which), cut or partial(cut_after_top, 1)
        self._ample, self._reads_in_steps = 0.0, False

    @property
    def log_e_values(self) -> LogEValues:
        return self._process.log_e_values

    def plan(self, allocation: Allocation) -> list[Request]:
        edges = self._process.edges
        members = np.empty(len(allocation.deficits), dtype=np.intp)
        members[allocation.rows] = allocation.arms
        self._process.refine(members, allocation.deficits, allocation.typical)
        self._ample = max(self._ample, allocation.deficits.max() + _AMPLE_SURPLUS)
        has_ladders = self._calls_for_ladders(allocation)
        plan = self._ladders if has_ladders else self._best_shots
        self._reads_in_steps = has_ladders or self._pricing.fewest_shots > _FEW_SHOTS
        while True:
            requests = plan(allocation, edges)
            # If even one query is refused, `measure` will say why.
            refused = [
                (arm, shot.queries)
                for arm, shot, _ in requests
                if shot.queries > 1 and not self._arms.allows(arm, shot)
            ]
            if not refused:
                return requests
            for arm, depth in refused:
                place = self._which.index(arm)
                self._limits[place] = _deepest(self._arms, arm, min(self._limits[place], depth - 1))

    def reads(self, request: Request) -> bool:
        arm, shot, _ = request
        return arm in self._which and type(shot) is Amplified and shot.queries <= self._max_depth

    def update(
        self, requests: Sequence[Request], counts: Sequence[Counts], is_planned: bool
    ) -> None:
        places = [self._which.index(request.arm) for request in requests]
        steps = (
            [request.measurement.queries for request in requests],
            [seen.get(1, 0) for seen in counts],
            [seen.get(0, 0) for seen in counts],
        )
        # The grid was refined for the planned shots. Any others may need a finer one on the way.
        if self._reads_in_steps or not is_planned:
            outcomes = defaultdict(list)
            for place, step in zip(places, zip(*steps, strict=True), strict=True):
                outcomes[place].append(step)
            observe_in_steps(
                self._process, outcomes, self._cut, self._ample or 2 * _AMPLE_SURPLUS, self._rng
            )
            return
        # An arm's second request of a batch is taken in after its first, and so on.
        arms, table = np.array(places, dtype=np.intp), np.array(steps, dtype=float)
        while len(arms):
            turn = np.sort(np.unique(arms, return_index=True)[1])
            self._process.observe(arms[turn], *table[:, turn])
            arms, table = np.delete(arms, turn), np.delete(table, turn, axis=1)

    def _calls_for_ladders(self, allocation: Allocation) -> bool:
        if allocation.information is None:
            return False
        useful = _DEEPEST_USEFUL / self._process.standard_errors(allocation.arms)
        is_limited = np.all(useful > _FAR_BELOW_USEFUL * self._limits[allocation.arms])
        return bool(is_limited or allocation.batch_scale >= _LADDER_SCALE)

    def _ladders(self, allocation: Allocation, edges: Floats) -> list[Request]:
        places, allowances = allocation.arms, allocation.allowances
        deficits = allocation.deficits[allocation.rows]
        assert allocation.information is not None
        distances = np.abs(edges - self._process.angles[places, None])
        farthest = distances.max(axis=1, where=deficits > 0, initial=0)
        farthest = np.maximum(farthest, self._process.standard_errors(places))
        queries = self._pricing.job_queries() * allowances / allowances.sum()
        limits = np.minimum(self._limits[places], self._arms.remaining)
        needs = farthest, allocation.information, allowances, queries, limits
        return [
            Request(self._which[place], Amplified(depth), shots)
            for place, *need in zip(places, *needs, strict=True)
            for depth, shots in ladder(Need(*need), self._pricing).items()
        ]

    def _best_shots(self, allocation: Allocation, edges: Floats) -> list[Request]:
        """`edges` are those of the allocation's deficits. The grid may have been refined since."""
        below = np.searchsorted(edges, self._process.edges, side="right") - 1
        above = np.searchsorted(edges, self._process.edges)
        useful = _DEEPEST_USEFUL / self._process.standard_errors(allocation.arms)
        limits = np.minimum(self._limits[allocation.arms], np.minimum(useful, self._arms.remaining))
        limits = np.maximum(limits // 1, 1)
        is_limited = useful > _FAR_BELOW_USEFUL * limits
        allowances = allocation.allowances * np.where(is_limited, _LIMITED_BATCH_SCALE, 1)
        depths = geometric_depths(limits.max(), self._rng)
        candidates = CandidateDepths(depths, self._process, self._pricing)
        chosen, cohort = cohorts(allocation.rows, allowances, limits)
        shot_of = cache(Amplified)
        plans: list[list[tuple[Amplified, int]]] = []
        for part in chunks(chosen):
            places, deficits = allocation.arms[part], allocation.deficits[allocation.rows[part]]
            deficits = np.add(deficits[:, below], deficits[:, above], dtype=float) / 2
            depths, counts = candidates.choose(
                places, deficits, allowances[part], limits[part], allocation.batch_scale
            )
            for picks in zip(depths.astype(int).tolist(), counts.astype(int).tolist(), strict=True):
                shots: dict[int, int] = defaultdict(int)
                for depth, count in zip(*picks, strict=True):
                    if count:
                        shots[depth] += count
                plans.append([(shot_of(depth), count) for depth, count in shots.items()])
        return [
            Request(self._which[place], shot, count)
            for place, plan in zip(allocation.arms.tolist(), cohort.tolist(), strict=True)
            for shot, count in plans[plan]
        ]


def _deepest(arms: Arms, arm: int, limit: float) -> int:
    """The greatest depth up to `limit` that the arm is allowed, or 1."""
    depths = range(2, int(limit) + 1)
    return 1 + bisect_left(depths, True, key=lambda depth: not arms.allows(arm, Amplified(depth)))
