"""Evidence about each arm's chance of success in one plain run on a noisy device."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.measurements import Amplified, Blank, Counts, Request
from qlearn.base.protocols import Arms
from qlearn.fading.design import DEPTHS, choose_shots
from qlearn.fading.fringes import Fringes, Tally
from qlearn.fading.readout import Readout
from qlearn.likelihood.allocation import Orders
from qlearn.likelihood.bets import Bets
from qlearn.likelihood.evidence import Evidence, Indices
from qlearn.likelihood.ideal import IdealModel

# The shares of δ that go to ruling out, for good, a true cell and a true readout error.
_CELL_RISK, _READOUT_RISK = 0.04, 0.08
#: The share of δ that is left for the evidence.
EVIDENCE_RISK = 1 - _CELL_RISK - _READOUT_RISK
# The share of an arm's wealth that is staked on its deep shots.
_STAKE = 0.5
# The evidence against a chance that no open cell allows. Any amount would be valid.
_RULED_OUT = 60.0

# No guarantee rests on these. An arm goes deep after this many plain runs, if this many more
# would be needed, and if its doubts lie beyond this multiple of what noise leaves unknown.
_WARM_UP, _WORTHWHILE, _MARGIN = 30, 200, 1.0
# Blanks at first, and for each query of the arm that has had most deep shots.
_FIRST_BLANKS, _BLANK_SHARE = 60, 0.6
# The least share of plain runs, which are what the fit is tested against.
_PLAIN_SHARE = 0.1
# An arm's batch, as a multiple of its allowance.
_BATCH = 1.0
# The grid of evidence around an estimate, in its standard errors.
_OFFSETS = np.sinh(np.linspace(-2.5, 2.5, 81)) * 2


class FadingModel:
    """A `qlearn.likelihood.race.Model` of the arms in `which`, numbered from 0 in its arrays.

    An arm's evidence is that of its plain runs, times a factor from its deep and blank shots. The
    factor is 1 until it has had a deep shot, and again once the fit has failed.
    """

    def __init__(
        self,
        arms: Arms,
        rng: np.random.Generator,
        which: Sequence[int],
        delta: float,
        bets: Bets | None = None,
    ) -> None:
        self._arms, self._rng, self._which = arms, rng, which
        self._places = {arm: place for place, arm in enumerate(which)}
        self._plain = IdealModel(arms, rng, 1, which, bets)
        self._decisive = math.log(len(which) / (_CELL_RISK * delta))
        groups = [arms.readout_group(arm) for arm in which]
        decisive = math.log(len(set(groups)) / (_READOUT_RISK * delta))
        readouts = {group: Readout(size, decisive) for group, size in Counter(groups).items()}
        self._readouts = [readouts[group] for group in groups]
        self._fringes: dict[int, Fringes] = {}
        self._menus: dict[int, Indices] = {}
        #: How many of each arm's plain runs failed and succeeded, and the queries of its others.
        self._tallies = np.zeros((len(which), 2), dtype=int)
        self._deep_queries = np.zeros(len(which))
        self.fits = True
        self._combine()

    def plan(self, orders: Orders) -> list[Request]:
        edges, coarse = self.evidence.edges, self._plain.evidence.edges
        doubts = orders.doubts[:, np.searchsorted(edges, coarse)]
        plain = {each.arm: each for each in self._plain.plan(orders._replace(doubts=doubts))}
        means, requests = mean_of(edges), []
        blanks: dict[Readout, dict[int, int]] = {}
        for place, doubts, allowance in zip(*orders[:3], strict=True):
            arm, readout = self._which[place], self._readouts[place]
            if not self.depth_pays(place, doubts):
                requests.append(plain[arm])
                continue
            deep = self._deep_queries[place]
            shots = Counter({1: plain[arm].shots})
            if readout.shots:
                shots = self._deep_shots(place, means, doubts, _BATCH * allowance)
                deep += sum(depth * count for depth, count in shots.items() if depth > 1)
            shots |= {1: int(_PLAIN_SHARE * deep - self._tallies[place].sum())}
            requests += [Request(arm, Amplified(depth), count) for depth, count in shots.items()]
            owed = int(_FIRST_BLANKS + _BLANK_SHARE * deep - readout.shots) // 2
            blanks.setdefault(readout, {})[arm] = owed
        for readout, owing in blanks.items():
            if (count := max(owing.values())) > readout.shots / 20:
                # The arms take turns to pay, or one would look far ahead of its rivals.
                payer = int(self._rng.choice(list(owing)))
                requests += [Request(payer, Blank(bit), count) for bit in (0, 1)]
        return requests

    def depth_pays(self, place: int, doubts: Floats) -> bool:
        """Whether deep shots look cheaper than plain runs against these doubts."""
        runs, readout = self._tallies[place].sum(), self._readouts[place]
        if not self.fits or runs < _WARM_UP or not len(self._menu(place)):
            return False
        fringes, angle = self._fringes.get(place), self.evidence.angles[place]
        distances = np.abs(self.evidence.edges - angle) + 0.25 / math.sqrt(runs)
        costs = doubts / (2 * distances**2)
        hardest = costs.argmax()
        if costs[hardest] < _WORTHWHILE and not self._deep_queries[place]:
            return False
        loss = 0.0 if fringes is None else math.exp(fringes.masses @ np.log(fringes.cells.loss))
        unknown = (loss + readout.estimate) * max(math.tan(angle), 1 / math.tan(angle)) / 2
        return bool(distances[hardest] > _MARGIN * unknown)

    def update(self, requests: Sequence[Request], counts: Sequence[Counts]) -> None:
        batches: dict[int, list[Tally]] = defaultdict(list)
        plain = {}
        for request, outcome in zip(requests, counts, strict=True):
            place, shot = self._places[request.arm], request.measurement
            zeros, ones = outcome.get(0, 0), outcome.get(1, 0)
            if isinstance(shot, Blank):
                self._readouts[place].observe(shot.bit, outcome)
                continue
            batches[place].append((shot.queries, zeros, ones))
            if shot.queries == 1:
                plain[request] = outcome
                self._tallies[place] += zeros, ones
            else:
                self._deep_queries[place] += shot.queries * (zeros + ones)
        self._plain.update(list(plain), list(plain.values()))
        for place in batches.keys() & self._fringes.keys():
            self._fringes[place].observe(batches[place])
        if not all(fringes.fits for fringes in self._fringes.values()):
            self.fits = False
            self._fringes.clear()
        self._combine()

    def _deep_shots(
        self, place: int, means: Floats, doubts: Floats, queries: float
    ) -> Counter[int]:
        if place not in self._fringes:
            self._fringes[place] = Fringes(
                self._readouts[place], self._decisive, *self._tallies[place]
            )
        factor = self._factors.get(place, np.zeros(len(means) - 1))
        held = np.minimum(np.append(factor, np.inf), np.append(np.inf, factor))
        depths = self._menu(place)
        depths = depths[depths <= self._arms.remaining]
        if not len(depths):
            return Counter({1: 1})
        wanted = doubts + held - math.log(_STAKE)
        return choose_shots(self._fringes[place], means, wanted, depths, queries, self._rng)

    def _menu(self, place: int) -> Indices:
        """The depths that the arm may run."""

        def is_refused(depth: int) -> bool:
            return not self._arms.allows(self._which[place], Amplified(int(depth)))

        if place not in self._menus:
            self._menus[place] = DEPTHS[: bisect_left(DEPTHS.tolist(), True, key=is_refused)]
        return self._menus[place]

    def _combine(self) -> None:
        plain = self._plain.evidence
        deep = {place: each for place, each in self._fringes.items() if self._deep_queries[place]}
        fine = [_grid_around(each.chance, each.spread) for each in deep.values()]
        evidence = _on_grid(plain, np.unique(np.concatenate([plain.edges, *fine])))
        means = mean_of(evidence.edges)
        self._factors: dict[int, Floats] = {}
        for place, fringes in deep.items():
            wealth = np.minimum(fringes.against(means), _RULED_OUT)
            factor = np.logaddexp(math.log(1 - _STAKE), math.log(_STAKE) + wealth)
            self._factors[place] = factor
            evidence.too_high[place] += factor
            evidence.too_low[place] += factor
            evidence.angles[place] = angle_of(fringes.chance)
        self.evidence = evidence


def _grid_around(chance: float, spread: float) -> Floats:
    """Angles that are multiples of powers of two, so that arms share most of them."""
    angles = angle_of(chance + spread * _OFFSETS)
    steps = 2.0 ** np.floor(np.log2(np.maximum(np.gradient(angles), 1e-9)))
    return angles // steps * steps


def _on_grid(evidence: Evidence, edges: Floats) -> Evidence:
    """A copy with the same lines, on a grid that has more edges."""
    parents = np.searchsorted(evidence.edges, edges[:-1], side="right") - 1
    shifts = (edges[:-1] + edges[1:] - evidence.edges[parents] - evidence.edges[parents + 1]) / 2
    slope = evidence.slope[:, parents]
    return replace(
        evidence,
        edges=edges,
        too_high=evidence.too_high[:, parents] + slope * shifts,
        too_low=evidence.too_low[:, parents] + slope * shifts,
        slope=slope,
        angles=evidence.angles.copy(),
    )
