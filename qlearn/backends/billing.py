"""How a batch of requests becomes jobs that a device takes, and what they cost."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from qlearn.backends.backend import Backend, JobRules
from qlearn.backends.ordering import balanced_order
from qlearn.base.errors import TooLargeError
from qlearn.base.ledger import Spending
from qlearn.base.measurements import Amplified, Fringe, Measurement, Request
from qlearn.base.search import Search
from qlearn.base.tariff import Prices, Tariff

#: The one-qubit and the two-qubit gates in one shot.
GateCounts = Callable[[int, Measurement], tuple[int, int]]
#: The seconds of machine time for one shot, or None where the device does not tell.
Durations = Callable[[int, Measurement], float | None]
_Placed = list[tuple[int, Request]]

# A shot that is free still takes time. Plans count it as this share of the dearest price.
_FREE_SHOT = 1e-5
# Where a device tells no durations, a shot is timed as on a superconducting machine that runs its
# gates one after another: seconds to reset and read, and for a one- and a two-qubit gate.
_RESET_SECONDS, _ONE_QUBIT_SECONDS, _TWO_QUBIT_SECONDS = 253e-6, 36e-9, 68e-9
# To fit requests of unequal shots in one job, each may be run as about this many more circuits.
_SPARE_CIRCUITS = 4
_SPARE_CIRCUITS_IN_ALL = 16
# Where circuits are free, an arm runs as up to this many in each half of a mirrored job, which
# evens out a drift that is not linear. A circuit of few shots is too noisy to show such a drift.
_SLICES, _LEAST_SLICED_SHOTS = 4, 100
# A deep shot's size grows in a line with its queries. It is found from shots of these depths.
_BUILT_DEPTHS = 5, 11


class Piece(NamedTuple):
    """One circuit of a job."""

    #: The place in the batch of the request that it serves.
    place: int
    circuit: Request
    #: How many of its shots were asked for. A device's limits may call for more.
    asked: int


class PlannedJob(NamedTuple):
    pieces: list[Piece]
    #: By the tariff.
    cost: float
    #: The cost under the dearer reading of a price that is not known for sure.
    ceiling: float

    @property
    def circuits(self) -> list[Request]:
        return [piece.circuit for piece in self.pieces]


class Batch(NamedTuple):
    jobs: list[PlannedJob]

    @property
    def pieces(self) -> list[Piece]:
        return [piece for job in self.jobs for piece in job.pieces]

    @property
    def spending(self) -> Spending:
        queries = sum(piece.circuit.queries for piece in self.pieces)
        return Spending(queries, math.fsum(job.cost for job in self.jobs))

    @property
    def ceiling(self) -> float:
        """What `max_cost` must leave room for."""
        return math.fsum(job.ceiling for job in self.jobs)


class _Load(NamedTuple):
    """What a job holds, or the most that it may."""

    circuits: float = 0
    shots: float = 0
    gates: float = 0

    def plus(self, other: "_Load") -> "_Load":
        return _Load(*(own + more for own, more in zip(self, other, strict=True)))

    def holds(self, load: "_Load") -> bool:
        return all(each <= most for each, most in zip(load, self, strict=True))


class Billing:
    """Packs and prices batches. `tariffs` has one for each arm, or None where it runs for free."""

    def __init__(
        self,
        backend: Backend,
        tariffs: Sequence[Tariff | None] = (),
        gate_counts: GateCounts = lambda arm, measurement: (0, 0),
        durations: Durations = lambda arm, measurement: None,
        plain_runs: Callable[[int], Measurement] = lambda arm: Amplified(1),
    ) -> None:
        self._rules, self._tariffs = backend.terms, tariffs
        self._gate_counts, self._durations = gate_counts, durations
        self._plain_runs = plain_runs
        self.is_priced = any(tariffs)
        dearest = (max(each.prices().values()) for each in set(tariffs) if each)
        self._free_shot = _FREE_SHOT * max(dearest, default=0.0)

    def shot_limits(self, arm: int) -> tuple[int, float]:
        if not (limits := self._rules(arm).limits):
            return 1, math.inf
        most = min(limits.shots, limits.job_shots or limits.shots)
        least = limits.least_shots * _copies(self._rules(arm))
        return least, max(most, least)

    def circuit_limit(self, arm: int) -> float:
        """The most requests in one job."""
        return _room(self._rules(arm), _copies(self._rules(arm))).circuits

    def job_group(self, arm: int) -> Hashable:
        rules = self._rules(arm)
        return (rules, arm) if _room(rules).circuits == 1 else rules

    def prices(self, arm: int, may_go_deep: bool) -> Prices:
        if not self.is_priced:
            return Prices()
        if not (tariff := self._tariffs[arm]):
            return Prices(shot=self._free_shot, query=0.0)
        # An observable's plain run is its author's circuit, and not its far larger block encoding.
        is_own = tariff.prices_depth and not may_go_deep
        plain = self._shot_price(arm, self._plain_runs(arm) if is_own else Amplified(1))
        query = tariff.query
        if tariff.prices_depth and may_go_deep:
            query = max(self._shot_price(arm, Amplified(3)) - plain, 0) / 2
        rules = self._rules(arm)
        circuit = tariff.circuit + tariff.least_job * (tariff.least_per == "circuit")
        if self.circuit_limit(arm) == 1:
            circuit = tariff.circuit + max(tariff.job, tariff.least_job)
        elif _may_bill_each_circuit(tariff, rules):
            # Any fee has plans use few circuits, each of which takes room under max_cost.
            circuit = circuit or self._free_shot
        circuit *= _copies(rules)
        shot = (plain or self._free_shot) - query
        return Prices(tariff.job, circuit, shot, query, tariff.least_job)

    def batches(self, requests: Sequence[Request]) -> list[Batch]:
        """The ways to run the requests, cheapest first. One adds few shots, if any.

        Raises:
            TooLargeError: A circuit has more gates than a job can hold.
        """
        devices: dict[JobRules, _Placed] = defaultdict(list)
        for place, request in enumerate(requests):
            if request.shots:
                devices[self._rules(request.arm)].append((place, request))
        apart: list[PlannedJob] = []
        together: list[PlannedJob] = []
        for rules, placed in devices.items():
            copies = _copies(rules) if _is_comparison(placed) else 1
            is_priced = self._tariff(placed[0][1].arm) is not None
            if copies > 1 and rules.equal_shots and not is_priced:
                # Unpriced plans use a budget to the last shot, so none may be added.
                even, rest = _without_remainders(placed)
                jobs = self._jobs(rules, even, copies, None) + self._jobs(rules, rest, 1, None)
            else:
                jobs = self._jobs(rules, placed, copies, None)
            apart += jobs
            if len(jobs) > 1 and rules.equal_shots and is_priced:
                jobs = self._jobs(rules, placed, copies, self._common_shots(rules, placed, copies))
            together += jobs
        if together == apart:
            return [Batch(apart)]
        return sorted(map(Batch, (together, apart)), key=lambda batch: batch.spending.cost)

    def shuffled(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """The batch as it is sent: in a random order, where the device may drift during it."""
        if all(self._rules(job.pieces[0].circuit.arm).interleaves for job in batch.jobs):
            return batch
        jobs = []
        for number in rng.permutation(len(batch.jobs)):
            job = batch.jobs[number]
            kinds = [piece.circuit[:2] for piece in job.pieces]
            order = balanced_order(kinds, [piece.asked for piece in job.pieces], rng)
            jobs.append(job._replace(pieces=[job.pieces[place] for place in order]))
        return Batch(jobs)

    def learn(self, job: PlannedJob, bill: float) -> None:
        """Take the bill of a job that ran. It may show that the least price is for a whole job."""
        known = self._tariff(job.pieces[0].circuit.arm)
        if not known or known.least_per:
            return
        # The margins allow for a bill in whole cents.
        if 0.99 * known.least_job <= bill < 0.99 * known.least_job * len(job.pieces):
            learned = replace(known, least_per="job")
            self._tariffs = [learned if each == known else each for each in self._tariffs]

    def _tariff(self, arm: int) -> Tariff | None:
        return self._tariffs[arm] if self.is_priced else None

    def _shot_price(self, arm: int, measurement: Measurement) -> float:
        if not (tariff := self._tariff(arm)):
            return 0.0
        price = tariff.shot + tariff.query * measurement.queries
        if tariff.counts_gates:
            one, two = self._gate_counts(arm, measurement)
            price += tariff.one_qubit_gate * one + tariff.two_qubit_gate * two
        if tariff.second:
            price += tariff.second * extrapolated(partial(self._seconds, arm), measurement)
        return price

    def _seconds(self, arm: int, measurement: Measurement) -> float:
        if (told := self._durations(arm, measurement)) is not None:
            return told
        one, two = self._gate_counts(arm, measurement)
        return _RESET_SECONDS + one * _ONE_QUBIT_SECONDS + two * _TWO_QUBIT_SECONDS

    def _priced(self, rules: JobRules, pieces: list[Piece]) -> PlannedJob:
        if not (tariff := self._tariff(pieces[0].circuit.arm)):
            return PlannedJob(pieces, 0.0, 0.0)
        prices = [shots * self._shot_price(arm, shot) for _, (arm, shot, shots), _ in pieces]
        ceiling = cost = max(
            tariff.job + tariff.circuit * len(pieces) + sum(prices), tariff.least_job
        )
        if _may_bill_each_circuit(tariff, rules):
            ceiling = tariff.job + sum(
                max(tariff.circuit + each, tariff.least_job) for each in prices
            )
        if tariff.least_per == "circuit":
            cost = ceiling
        if tariff.second and rules.is_remote:
            # A limit on a job's time is given in whole seconds.
            ceiling = max(tariff.second * math.ceil(round(ceiling / tariff.second, 9)), ceiling)
        return PlannedJob(pieces, cost, ceiling)

    def _has_free_circuits(self, arm: int) -> bool:
        tariff = self._tariff(arm)
        return not (tariff and (tariff.circuit or _may_bill_each_circuit(tariff, self._rules(arm))))

    def _rounded(self, arm: int, copies: int, shots: Any) -> Any:
        """A circuit's shots, rounded up so that they can be cut in equal slices."""
        if copies == 1 or not (self._rules(arm).equal_shots and self._has_free_circuits(arm)):
            return shots
        return shots + (shots >= _LEAST_SLICED_SHOTS) * (-shots % _SLICES)

    def _gates(self, circuit: Request) -> int:
        return sum(self._gate_counts(circuit.arm, circuit.measurement))

    def _load(self, rules: JobRules, pieces: Sequence[Piece]) -> _Load:
        # Counting gates may compile the circuits, so it is done only where they are limited.
        counts_gates = rules.limits and rules.limits.job_gates
        gates = sum(self._gates(piece.circuit) for piece in pieces) if counts_gates else 0
        return _Load(len(pieces), sum(piece.circuit.shots for piece in pieces), gates)

    def _circuit_shots(self, rules: JobRules, placed: _Placed, copies: int) -> tuple[int, float]:
        """The limits of one circuit, such that each job has room for a circuit of each request."""
        if not (limits := rules.limits):
            return 1, math.inf
        most, room = float(limits.shots), _room(rules, copies)
        if limits.gate_shots:
            most = min(
                most, limits.gate_shots // max(1, *(self._gates(each) for _, each in placed))
            )
        if limits.job_shots:
            most = min(most, room.shots // min(len(placed), room.circuits))
        if copies > 1 and most >= _LEAST_SLICED_SHOTS:
            most -= most % _SLICES
        return limits.least_shots, max(most, limits.least_shots)

    def _jobs(
        self, rules: JobRules, placed: _Placed, copies: int, common_shots: int | None
    ) -> list[PlannedJob]:
        """With two `copies`, half of each request is packed in half a job, which is mirrored."""
        if not placed:
            return []
        least, most = self._circuit_shots(rules, placed, copies)
        if common_shots:
            least = most = common_shots
        groups: dict[int, list[Piece]] = defaultdict(list)
        for place, request in placed:
            shots = -(-request.shots // copies)
            step = int(min(most, shots))
            for start in range(0, shots, step):
                asked = min(step, shots - start)
                size = int(min(self._rounded(request.arm, copies, max(asked, least)), most))
                piece = Piece(place, request._replace(shots=size), asked)
                groups[size * rules.equal_shots].append(piece)
        room = _room(rules, copies)
        jobs = [job for each in groups.values() for job in self._within(rules, room, each)]
        if copies > 1:
            odd = {place for place, request in placed if request.shots % 2}
            jobs = [job for half in jobs for job in self._mirrored(rules, half, odd)]
        return [self._priced(rules, pieces) for pieces in jobs]

    def _mirrored(self, rules: JobRules, half: list[Piece], odd: set[int]) -> list[list[Piece]]:
        """The half and its mirror image. Each request in `odd` has one shot fewer in that."""
        if self._has_free_circuits(half[0].circuit.arm):
            half = self._sliced(rules, half)
        mirror = []
        for piece in reversed(half):
            if piece.place in odd and piece.asked:
                odd.remove(piece.place)
                piece = _asking(rules, piece, piece.asked - 1, piece.circuit.shots)
            if piece.circuit.shots:
                mirror.append(piece)
        # A circuit may be too large to be in one job twice.
        fits = _room(rules).holds(self._load(rules, half + mirror))
        return [half + mirror] if fits else [half, mirror]

    def _sliced(self, rules: JobRules, half: list[Piece]) -> list[Piece]:
        """The same shots in more circuits, as far as the job has room for them."""
        fewest = min(Counter(piece.circuit[:2] for piece in half).values())
        load, least = self._load(rules, half), _least_shots(rules)
        for count in range(-(-_SLICES // fewest), 1, -1):
            sliced = []
            for piece in half:
                shots = piece.circuit.shots
                is_cut = shots >= max(count * least, _LEAST_SLICED_SHOTS)
                parts = count if is_cut and not (rules.equal_shots and shots % count) else 1
                sliced.append(
                    [
                        _asking(rules, piece, (piece.asked + at) // parts, shots // parts)
                        for at in range(parts)
                    ]
                )
            fits = _room(rules, 2).holds(_Load(count * load.circuits, 0, count * load.gates))
            if fits and any(parts[1:] for parts in sliced):
                return [piece for layer in zip_longest(*sliced) for piece in layer if piece]
        return half

    def _common_shots(self, rules: JobRules, placed: _Placed, copies: int) -> int:
        """The cheapest number of shots for all circuits, if each request is run several times."""
        least, most = self._circuit_shots(rules, placed, copies)
        shots, room = (
            -(-np.array([each.shots for _, each in placed]) // copies),
            _room(rules, copies),
        )
        wholes = np.array([[np.gcd.reduce(shots)], [shots.min()], [shots.max()]])
        parts = np.ceil(wholes / most).clip(1) + np.arange(_SPARE_CIRCUITS_IN_ALL + _SPARE_CIRCUITS)
        sizes = np.ceil(np.append(wholes / parts, np.geomspace(1, shots.max(), 40))).clip(least)
        sizes = np.unique(self._rounded(placed[0][1].arm, copies, sizes).clip(least, most))[::-1]
        repeats = np.ceil(shots / sizes[:, None])
        circuits = repeats.sum(axis=1)
        gates = [self._load(rules, [Piece(0, each, 0)]).gates for _, each in placed]
        fills = (
            circuits / room.circuits,
            circuits * sizes / room.shots,
            repeats @ gates / room.gates,
        )
        jobs = np.ceil(np.max(fills, axis=0)).clip(1)
        tariff = self._tariff(placed[0][1].arm)
        assert tariff
        rates = [self._shot_price(arm, shot) or self._free_shot for _, (arm, shot, _) in placed]
        prices = tariff.circuit + np.outer(sizes, rates)
        if _may_bill_each_circuit(tariff, rules):
            # The least price comes first, and of sizes that it covers, the one with fewest shots.
            prices = prices.clip(tariff.least_job) + _FREE_SHOT * prices
        costs = max(tariff.job, tariff.least_job) * jobs + copies * (repeats * prices).sum(axis=1)
        spare = _SPARE_CIRCUITS * len(placed) + _SPARE_CIRCUITS_IN_ALL
        costs[circuits > circuits[0] + spare] = np.inf
        # The sizes fall, so that of equal costs the one with the fewest circuits comes first.
        return int(sizes[np.argmax(costs <= costs.min() * (1 + 1e-12))])

    def _within(self, rules: JobRules, room: _Load, pieces: list[Piece]) -> Iterator[list[Piece]]:
        """The pieces as jobs. Each job has as many of one request as of another, so that a drift
        between jobs moves all arms alike."""
        load = partial(self._load, rules)
        if room.holds(load(pieces)):
            yield pieces
            return
        layers: dict[int, list[Piece]] = defaultdict(list)
        seen: Counter[int] = Counter()
        for piece in pieces:
            if (gates := load([piece]).gates) > (most := _room(rules).gates):
                raise TooLargeError(
                    f"One circuit would have {gates:,} gates, and a job takes {most:,} gates. "
                    "Use a smaller circuit, or a lower max_depth."
                )
            layers[seen[piece.place]].append(piece)
            seen[piece.place] += 1
        job: list[Piece] = []
        held = _Load()
        for layer in layers.values():
            for part in [layer] if room.holds(load(layer)) else [[each] for each in layer]:
                if job and not room.holds(held.plus(load(part))):
                    yield job
                    job, held = [], _Load()
                job += part
                held = held.plus(load(part))
        yield job


def extrapolated(size: Callable[[Measurement], float], measurement: Measurement) -> float:
    """A shot's gates or seconds, without building its circuit if that is deep."""
    low, high = _BUILT_DEPTHS
    if measurement.queries <= high:
        return size(measurement)

    def like(queries: int) -> Measurement:
        if isinstance(measurement, Search):
            return Search(measurement.arms, replace(measurement.threshold, size=queries - 1))
        return Amplified(queries)

    first, second = size(like(low)), size(like(high))
    return second + (second - first) * (measurement.queries - high) / (high - low)


def _room(rules: JobRules, copies: int = 1) -> _Load:
    """The limits of a job, or of each half of one that has two `copies` of every circuit."""
    limits = rules.limits
    given = (limits.circuits, limits.job_shots, limits.job_gates) if limits else (None,) * 3
    return _Load(*(each // copies if each else math.inf for each in given))


def _copies(rules: JobRules) -> int:
    """2 where jobs are mirrored, as in A B B A, which takes room for four circuits."""
    has_room = _room(rules).holds(_Load(4, 4 * _least_shots(rules)))
    return 2 if has_room and not rules.interleaves else 1


def _least_shots(rules: JobRules) -> int:
    return rules.limits.least_shots if rules.limits else 1


def _is_comparison(placed: _Placed) -> bool:
    """Whether a drift could favour one of the circuits. Mitigation assumes steady noise."""
    kinds = {request[:2] for _, request in placed}
    return len(kinds) > 1 and not all(isinstance(shot, Fringe) for _, shot in kinds)


def _may_bill_each_circuit(tariff: Tariff, rules: JobRules) -> bool:
    """Whether the least price may apply to each circuit. A simulator's bill is only a trial."""
    is_unknown = rules.is_remote and not tariff.least_per
    return bool(tariff.least_job) and (is_unknown or tariff.least_per == "circuit")


def _without_remainders(placed: _Placed) -> tuple[_Placed, _Placed]:
    """Each request's shots that can be halved and sliced, and the few that are left."""
    even, rest = [], []
    for place, request in placed:
        left = request.shots % (2 * _SLICES if request.shots >= 2 * _LEAST_SLICED_SHOTS else 2)
        even += [(place, request._replace(shots=request.shots - left))] * (left < request.shots)
        rest += [(place, request._replace(shots=left))] * (left > 0)
    return even, rest


def _asking(rules: JobRules, piece: Piece, asked: int, equal_shots: int) -> Piece:
    padded = max(asked, _least_shots(rules)) if _least_shots(rules) > 1 else asked
    shots = equal_shots if rules.equal_shots else padded
    return Piece(piece.place, piece.circuit._replace(shots=shots), asked)
