"""Evidence about each arm's chance of success in one plain run on a noisy device."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from qlearn.base.angles import Floats, mean_of
from qlearn.base.measurements import Amplified, Blank, Counts, Request
from qlearn.base.protocols import Arms
from qlearn.fading.branch import Branch
from qlearn.fading.design import DEPTHS
from qlearn.fading.grids import edges_around, regridded, row_of
from qlearn.fading.readout import Readout
from qlearn.likelihood.allocation import Orders
from qlearn.likelihood.evidence import Indices
from qlearn.likelihood.ideal import IdealModel

# The shares of δ that go to ruling out, for good, the true explanation and the true readout error.
_FIT_RISK, _READOUT_RISK = 0.03, 0.12
#: The share of δ that is left for the evidence.
EVIDENCE_RISK = 1 - _FIT_RISK - _READOUT_RISK

# No guarantee rests on the constants below, which were tuned on random instances.
# An arm goes deep after this many plain runs, if it would need this many more, and if its doubts
# are this many times as far away as its loss plus twice its readout error.
_WARM_UP, _WORTHWHILE, _MARGIN = 200, 2500, 1.1
# Blanks of each kind at first. Later ones aim to rule out an error this many times below the
# distance to an arm's doubts.
_FIRST_BLANKS, _BLANKS = 80, 3.5
# The fewest blanks and plain runs for each query in a deep shot. The fit is tested against these.
_BLANK_SHARE, _PLAIN_SHARE = 0.1, 0.05
# A deep batch may take this share of its allowance, or this share of the arm's queries so far.
_BATCH, _GROWTH = 0.8, 0.15
# Below this depth there is too little to gain.
_SHALLOWEST = 8


class FadingModel:
    """A `qlearn.likelihood.race.Model` of the arms in `which`, numbered from 0 in its arrays.

    Each arm begins with plain runs alone, and all return to them if the fit fails. `m` is the
    number of arms to choose, or None for an estimate.
    """

    def __init__(
        self,
        arms: Arms,
        rng: np.random.Generator,
        which: Sequence[int],
        delta: float,
        m: int | None = None,
    ) -> None:
        self._arms, self._rng, self._which, self._m = arms, rng, which, m
        self._places = {arm: place for place, arm in enumerate(which)}
        self._plain = IdealModel(arms, rng, 1, which)
        self._decisive = math.log(len(which) / (_FIT_RISK * delta))
        groups = [arms.readout_group(arm) for arm in which]
        decisive = math.log(len(set(groups)) / (_READOUT_RISK * delta))
        readouts = {group: Readout(size, decisive) for group, size in Counter(groups).items()}
        self._readouts = [readouts[group] for group in groups]
        self._branches: dict[int, Branch] = {}
        self._menus: dict[int, Indices] = {}
        # How many of each arm's plain runs failed and succeeded, and the queries of its deep shots.
        self._tallies = np.zeros((len(which), 2))
        self._deep_queries = np.zeros(len(which))
        self.fits = True
        self.evidence = self._plain.evidence

    def plan(self, orders: Orders) -> list[Request]:
        coarse = np.searchsorted(self.evidence.edges, self._plain.evidence.edges)
        plain = self._plain.plan(orders._replace(doubts=orders.doubts[:, coarse]))
        requests = {request.arm: [request] for request in plain}
        halfways = self._halfways()
        blanks = {readout: readout.tally[:2].sum() for readout in set(self._readouts)}
        for place, doubts, allowance in zip(*orders[:3], strict=True):
            arm, readout = self._which[place], self._readouts[place]
            distance = self._deep_target(place, doubts, halfways[place])
            if distance is None:
                continue
            if readout.tally.any():
                shots = self._deep_shots(place, doubts, halfways[place], distance, allowance)
                requests[arm] = [Request(arm, Amplified(depth), n) for depth, n in shots.items()]
                deep = sum(depth * count for depth, count in shots.items() if depth > 1)
                owed = _BLANKS * readout.shots_to_rule_out(distance) - blanks[readout]
                count = math.ceil(np.clip(owed, _BLANK_SHARE * deep, deep) / 2)
                blanks[readout] += 2 * count
                requests[arm] += [Request(arm, Blank(bit), count) for bit in (0, 1)]
            elif not blanks[readout]:
                blanks[readout] = 2 * _FIRST_BLANKS
                requests[arm] += [Request(arm, Blank(bit), _FIRST_BLANKS) for bit in (0, 1)]
        return [request for each in requests.values() for request in each if request.shots]

    def update(self, requests: Sequence[Request], counts: Sequence[Counts]) -> None:
        batches: dict[int, dict[int, Floats]] = defaultdict(dict)
        plain = {}
        for request, outcome in zip(requests, counts, strict=True):
            place, shot = self._places[request.arm], request.measurement
            tally = np.array([outcome.get(0, 0), outcome.get(1, 0)], dtype=float)
            if isinstance(shot, Blank):
                self._readouts[place].observe(shot.bit, outcome)
                continue
            batches[place][shot.queries] = tally
            if shot.queries == 1:
                plain[request] = outcome
                self._tallies[place] += tally
            else:
                self._deep_queries[place] += shot.queries * tally.sum()
        self._plain.update(list(plain), list(plain.values()))
        live = self._branches if self.fits else {}
        for place in batches.keys() & live.keys():
            live[place].observe(batches[place])
        self.fits = all(branch.fits for branch in self._branches.values())

        self.evidence = self._plain.evidence
        if self._branches:
            forecasters = [branch.forecaster for branch in live.values()]
            fine = [edges_around(each.chance, each.spread) for each in forecasters]
            self.evidence = regridded(self.evidence, np.union1d(self.evidence.edges, fine))
        for place, branch in self._branches.items():
            (branch.mix_into if self.fits else branch.forfeit)(self.evidence, place)

    def _deep_target(self, place: int, doubts: Floats, halfway: float) -> float | None:
        """The distance to the dearest doubt, or None if plain runs look cheaper than depth."""
        runs, branch = self._tallies[place].sum(), self._branches.get(place)
        if not self.fits or runs < _WARM_UP:
            return None
        mean = mean_of(self.evidence.angles[place])
        distances = np.maximum(np.abs(mean_of(self.evidence.edges) - mean), halfway)
        variance = mean * (1 - mean) + 1 / runs
        distances += branch.forecaster.spread if branch else 0.5 * math.sqrt(variance / runs)
        costs = 2 * variance * doubts / distances**2
        if not branch and costs.max() < _WORTHWHILE:
            return None
        noise = 2 * self._readouts[place].estimate + (branch.forecaster.loss if branch else 0)
        distance = float(distances[costs.argmax()])
        if distance < _MARGIN * noise or self._depths(place).max(initial=0) < _SHALLOWEST:
            return None
        return distance

    def _deep_shots(
        self, place: int, doubts: Floats, halfway: float, distance: float, allowance: float
    ) -> Counter[int]:
        runs, depths = self._tallies[place], self._depths(place)
        depths = depths[depths <= max(1 / distance, _SHALLOWEST)]
        if place not in self._branches:
            start = row_of(self._plain.evidence, place)
            self._branches[place] = Branch(start, runs, self._readouts[place], self._decisive)
        allowance = max(_BATCH * allowance, _GROWTH * (self._deep_queries[place] + runs.sum()))
        shots = self._branches[place].plan(
            self.evidence.edges, doubts, halfway, depths, allowance, self._rng
        )
        deep = sum(depth * count for depth, count in shots.items() if depth > 1)
        return shots | Counter(
            {1: int(_PLAIN_SHARE * (self._deep_queries[place] + deep) - runs.sum())}
        )

    def _halfways(self) -> Floats:
        """Half of each arm's gap to the nearest arm on the other side of the choice."""
        means = mean_of(self.evidence.angles)
        if self._m is None:
            return np.zeros(len(means))
        other, leader = np.sort(means)[[-self._m - 1, -self._m]]
        return np.maximum(means - other, leader - means) / 2

    def _depths(self, place: int) -> Indices:
        """The depths that the arm may run and the budget can pay for."""

        def is_refused(depth: int) -> bool:
            return not self._arms.allows(self._which[place], Amplified(depth))

        if place not in self._menus:
            is_blank_allowed = self._arms.allows(self._which[place], Blank(0))
            count = is_blank_allowed * bisect_left(DEPTHS.tolist(), True, key=is_refused)
            self._menus[place] = DEPTHS[:count]
        return self._menus[place][self._menus[place] <= self._arms.remaining]
