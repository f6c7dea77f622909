"""The model of a device on which a shot of depth n succeeds with probability sin²(nθ)."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence

import numpy as np

from qlearn.base.measurements import Amplified, Counts, Request
from qlearn.base.protocols import Arms
from qlearn.likelihood._p import P
from qlearn.likelihood.allocation import Orders
from qlearn.likelihood.bets import CHUNK, Bets
from qlearn.likelihood.depths import Menu, ladder
from qlearn.likelihood.evidence import Evidence


class IdealModel:
    """A `qlearn.likelihood.race.Model`. At a `max_depth` of 1 it assumes nothing about noise.

    It covers the arms in `which`, by default all. Orders and evidence number them from 0.
    """

    def __init__(
        self,
        arms: Arms,
        rng: np.random.Generator,
        max_depth: float = math.inf,
        which: Sequence[int] | None = None,
        bets: Bets | None = None,
    ) -> None:
        self._arms = arms
        self._rng = rng
        self._which = range(len(arms)) if which is None else which
        self.bets = bets or Bets(len(self._which))
        self._limits = np.full(len(self._which), float(min(max_depth, arms.max_depth)))

    @property
    def evidence(self) -> Evidence:
        return self.bets.evidence

    def plan(self, orders: Orders) -> list[Request]:
        requests = self._best_shots(orders)
        while not all([self._is_allowed(request) for request in requests]):  # noqa: C419
            requests = self._best_shots(orders)
        return requests

    def update(self, requests: Sequence[Request], counts: Sequence[Counts]) -> None:
        # An arm's second request of a batch is settled after its first, and so on.
        turns: dict[int, list[tuple[int, int, int, int]]] = {}
        seen: Counter[int] = Counter()
        for (arm, measurement, _), outcome in zip(requests, counts, strict=True):
            row = (self._which.index(arm), measurement.queries, outcome.get(1, 0), outcome.get(0, 0))
            turns.setdefault(seen[arm], []).append(row)
            seen[arm] += 1
        tables = [np.array(rows, dtype=float).T for rows in turns.values()]
        for places, depths, ones, zeros in tables:
            self.bets.observe(places.astype(np.intp), depths, ones, zeros)
        self.bets.refine(tables[0][0].astype(np.intp))

    def _best_shots(self, orders: Orders) -> list[Request]:
        # Far deeper than an arm's precision, a shot's fringes blur into a coin toss.
        useful = P["reach"] * np.sqrt(self.bets.information[orders.arms] + 1)
        limits = np.minimum(self._limits[orders.arms], np.minimum(useful, self._arms.remaining))
        limits = np.maximum(limits // 1, 1)
        # An arm held at its depth limit has little to adapt, so larger batches cost it nothing.
        allowances = orders.allowances * np.where(useful > P["held"] * limits, 2, 1)
        menu = Menu(ladder(limits.max(), self._rng), self.bets.edges)
        shots: Counter[tuple[int, int]] = Counter()
        for start in range(0, len(limits), CHUNK):
            part = slice(start, start + CHUNK)
            places = orders.arms[part]
            posterior = self.bets.posterior(places)
            b = self.bets
            measure = b.widths / (np.abs(b.middles - b.angles[places, None]) + 0.5 / np.sqrt(b.information[places, None] + 1)) ** P["meas"]
            depths, counts = menu.choose(
                posterior, orders.doubts[part], allowances[part], limits[part], measure
            )
            for row, pick in zip(*np.nonzero(counts.T), strict=True):
                shots[self._which[places[row]], int(depths[pick, row])] += int(counts[pick, row])
        return [Request(arm, Amplified(depth), count) for (arm, depth), count in shots.items()]

    def _is_allowed(self, request: Request) -> bool:
        """Whether the shot can run. If not, the arm's limit drops to a depth that can."""
        arm, depth = request.arm, request.measurement.queries
        # If even one query is refused, `measure` says why.
        if depth == 1 or self._arms.allows(arm, request.measurement):
            return True
        allowed = bisect_left(
            range(2, depth), True, key=lambda n: not self._arms.allows(arm, Amplified(n))
        )
        self._limits[self._which.index(arm)] = 1 + allowed
        return False
