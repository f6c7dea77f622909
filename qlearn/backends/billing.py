"""How a batch of requests becomes jobs that a device takes, and what they cost."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qlearn.backends.backend import Backend, JobRules
from qlearn.base.ledger import Spending
from qlearn.base.measurements import Amplified, Measurement, Request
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
        return Spending(queries, sum(job.cost for job in self.jobs))

    @property
    def ceiling(self) -> float:
        """What `max_cost` must leave room for."""
        return sum(job.ceiling for job in self.jobs)


class Billing:
    """Packs and prices batches. `tariffs` has one for each arm, or None where it runs for free."""

    def __init__(
        self,
        backend: Backend,
        tariffs: Sequence[Tariff | None] = (),
        gate_counts: GateCounts = lambda arm, measurement: (0, 0),
        durations: Durations = lambda arm, measurement: None,
    ) -> None:
        self._terms, self._tariffs = backend.terms, tariffs
        self._gate_counts, self._durations = gate_counts, durations
        self.is_priced = any(tariffs)
        dearest = (max(each.prices().values()) for each in set(tariffs) if each)
        self._free_shot = _FREE_SHOT * max(dearest, default=0.0)

    def shot_limits(self, arm: int) -> tuple[int, float]:
        if not (limits := self._terms(arm).limits):
            return 1, math.inf
        return limits.least_shots, min(limits.shots, limits.job_shots or limits.shots)

    def circuit_limit(self, arm: int) -> float:
        return _most_circuits(self._terms(arm))

    def job_group(self, arm: int) -> Hashable:
        terms = self._terms(arm)
        return (terms, arm) if _most_circuits(terms) == 1 else terms

    def prices(self, arm: int, may_go_deep: bool) -> Prices:
        if not self.is_priced:
            return Prices()
        if not (tariff := self._tariffs[arm]):
            return Prices(shot=self._free_shot, query=0.0)
        plain, query = self._shot_price(arm, Amplified(1)), tariff.query
        if tariff.prices_depth and may_go_deep:
            query = max(self._shot_price(arm, Amplified(3)) - plain, 0) / 2
        circuit = tariff.circuit
        if _most_circuits(self._terms(arm)) == 1:
            circuit += max(tariff.job, tariff.least_job)
        shot = (plain or self._free_shot) - query
        return Prices(tariff.job, circuit, shot, query, tariff.least_job)

    def batches(self, requests: Sequence[Request]) -> list[Batch]:
        """The ways to run the requests, cheapest first. One adds no shots that it can avoid."""
        devices: dict[JobRules, _Placed] = defaultdict(list)
        for place, request in enumerate(requests):
            if request.shots:
                devices[self._terms(request.arm)].append((place, request))
        apart: list[PlannedJob] = []
        together: list[PlannedJob] = []
        for terms, placed in devices.items():
            jobs = self._jobs(terms, placed, None)
            apart += jobs
            if len(jobs) > 1 and terms.equal_shots and self._tariff(placed[0][1].arm):
                jobs = self._jobs(terms, placed, self._common_shots(terms, placed))
            together += jobs
        if together == apart:
            return [Batch(apart)]
        return sorted(map(Batch, (together, apart)), key=lambda batch: batch.spending.cost)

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
            price += tariff.second * self._seconds(arm, measurement)
        return price

    def _seconds(self, arm: int, measurement: Measurement) -> float:
        if (told := self._durations(arm, measurement)) is not None:
            return told
        one, two = self._gate_counts(arm, measurement)
        return _RESET_SECONDS + one * _ONE_QUBIT_SECONDS + two * _TWO_QUBIT_SECONDS

    def _cost(self, pieces: list[Piece]) -> float:
        if not (tariff := self._tariff(pieces[0].circuit.arm)):
            return 0.0
        shots = sum(shots * self._shot_price(arm, shot) for _, (arm, shot, shots), _ in pieces)
        return max(tariff.job + tariff.circuit * len(pieces) + shots, tariff.least_job)

    def _circuit_shots(self, terms: JobRules, placed: _Placed) -> tuple[int, float]:
        """The limits of one circuit, such that each job has room for a circuit of each request."""
        least, most = self.shot_limits(placed[0][1].arm)
        if terms.limits and terms.limits.gate_shots:
            gates = max(sum(self._gate_counts(arm, shot)) for _, (arm, shot, _) in placed)
            most = min(most, max(terms.limits.gate_shots // max(gates, 1), least))
        sharing = min(len(placed), _most_circuits(terms))
        if math.isfinite(_most_job_shots(terms)):
            most = min(most, max(_most_job_shots(terms) // sharing, least))
        return least, most

    def _jobs(self, terms: JobRules, placed: _Placed, common_shots: int | None) -> list[PlannedJob]:
        least, most = (common_shots,) * 2 if common_shots else self._circuit_shots(terms, placed)
        groups: dict[int, list[Piece]] = defaultdict(list)
        for place, request in placed:
            step = int(min(most, request.shots))
            for start in range(0, request.shots, step):
                asked = min(step, request.shots - start)
                circuit = request._replace(shots=max(asked, least))
                groups[circuit.shots * terms.equal_shots].append(Piece(place, circuit, asked))
        jobs = (job for pieces in groups.values() for job in _within_limits(terms, pieces))
        return [PlannedJob(pieces, cost := self._cost(pieces), cost) for pieces in jobs]

    def _common_shots(self, terms: JobRules, placed: _Placed) -> int:
        """The cheapest number of shots for all circuits, if each request is run several times."""
        least, most = self._circuit_shots(terms, placed)
        shots = np.array([request.shots for _, request in placed])
        wholes = np.array([[np.gcd.reduce(shots)], [shots.min()], [shots.max()]])
        parts = np.ceil(wholes / most).clip(1) + np.arange(_SPARE_CIRCUITS_IN_ALL + _SPARE_CIRCUITS)
        spread = np.geomspace(1, shots.max(), 40)
        sizes = np.unique(np.ceil(np.append(wholes / parts, spread)).clip(least, most))[::-1]
        repeats = np.ceil(shots / sizes[:, None])
        circuits = repeats.sum(axis=1)
        jobs = np.maximum(
            np.ceil(circuits / _most_circuits(terms)),
            np.ceil(circuits * sizes / _most_job_shots(terms)),
        ).clip(1)
        tariff = self._tariff(placed[0][1].arm)
        assert tariff
        rates = [self._shot_price(arm, shot) or self._free_shot for _, (arm, shot, _) in placed]
        fee = max(tariff.job, tariff.least_job)
        costs = fee * jobs + tariff.circuit * circuits + sizes * (repeats @ rates)
        spare = _SPARE_CIRCUITS * len(placed) + _SPARE_CIRCUITS_IN_ALL
        costs[circuits > circuits[0] + spare] = np.inf
        # The sizes fall, so that of equal costs the one with the fewest circuits comes first.
        return int(sizes[np.argmax(costs <= costs.min() * (1 + 1e-12))])


def _most_circuits(terms: JobRules) -> float:
    return (terms.limits and terms.limits.circuits) or math.inf


def _most_job_shots(terms: JobRules) -> float:
    return (terms.limits and terms.limits.job_shots) or math.inf


def _within_limits(terms: JobRules, pieces: list[Piece]) -> Iterator[list[Piece]]:
    """The pieces as jobs. Each job has as many of one request as of another, so that a drift
    between jobs moves all arms alike."""

    def fits(circuits: int, shots: int) -> bool:
        return circuits <= _most_circuits(terms) and shots <= _most_job_shots(terms)

    if fits(len(pieces), _shots(pieces)):
        yield pieces
        return
    layers: dict[int, list[Piece]] = defaultdict(list)
    seen: dict[int, int] = defaultdict(int)
    for piece in pieces:
        layers[seen[piece.place]].append(piece)
        seen[piece.place] += 1
    job: list[Piece] = []
    shots = 0
    for layer in layers.values():
        for part in [layer] if fits(len(layer), _shots(layer)) else [[each] for each in layer]:
            if job and not fits(len(job) + len(part), shots + _shots(part)):
                yield job
                job, shots = [], 0
            job += part
            shots += _shots(part)
    yield job


def _shots(pieces: list[Piece]) -> int:
    return sum(piece.circuit.shots for piece in pieces)
