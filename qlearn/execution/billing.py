"""What a batch of requests costs, in the cheapest jobs that its devices take."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from qlearn.backends.backend import Backend, JobRules, extrapolated
from qlearn.base.angles import Floats
from qlearn.base.measurements import Amplified, AtPoint, Fringe, Measurement, Request
from qlearn.base.tariff import Prices, Tariff
from qlearn.execution import points
from qlearn.execution.ledger import Spending
from qlearn.execution.ordering import balanced_order
from qlearn.execution.packing import Packer, Placed, job_room, most_copies
from qlearn.execution.packing import Piece as Piece

#: The one-qubit and the two-qubit gates in one shot.
GateCounts = Callable[[int, Measurement], tuple[int, int]]
#: The seconds of machine time for one shot, or None where the device does not tell.
Durations = Callable[[int, Measurement], float | None]

# A shot that is free still takes time. Plans count it as this share of the dearest price.
_FREE_SHOT = 1e-5
# Where a device tells no durations, a shot is timed as on a superconducting machine that runs its
# gates one after another: seconds to reset and read, and for a one- and a two-qubit gate.
_RESET_SECONDS, _ONE_QUBIT_SECONDS, _TWO_QUBIT_SECONDS = 253e-6, 36e-9, 68e-9
# Plans expect a job to reach every point of a mixture up to this size. Past it, they expect each
# shot to be a circuit of its own.
_FEW_POINTS = 1000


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


class Billing:
    """Packs and prices batches.

    Args:
        tariffs: One for each arm, or None where it runs for free.
        weights: For each arm that is a mixture, the chance of each point.
    """

    def __init__(
        self,
        backend: Backend,
        tariffs: Sequence[Tariff | None] = (),
        gate_counts: GateCounts = lambda arm, measurement: (0, 0),
        durations: Durations = lambda arm, measurement: None,
        plain_runs: Callable[[int], Measurement] = lambda arm: Amplified(1),
        weights: Mapping[int, Floats] | None = None,
    ) -> None:
        self._rules, self._tariffs = backend.terms, tariffs
        self._gate_counts, self._durations = gate_counts, durations
        self._plain_runs, self.weights = plain_runs, weights or {}
        self._points_by_price = cache(self._sorted_points)
        self.is_priced = any(tariffs)
        dearest = (max(each.prices().values()) for each in set(tariffs) if each)
        self._free_shot = _FREE_SHOT * max(dearest, default=0.0)

    def add_arm(self) -> None:
        """It has the first arm's tariff."""
        self._tariffs = [*self._tariffs, *self._tariffs[:1]]

    def shot_limits(self, arm: int) -> tuple[int, float]:
        if not (limits := self._rules(arm).limits):
            return 1, math.inf
        most = min(limits.shots, limits.job_shots or limits.shots)
        least = limits.least_shots * most_copies(self._rules(arm))
        return least, max(most, least)

    def circuit_limit(self, arm: int) -> float:
        """The most requests in one job."""
        return job_room(self._rules(arm), most_copies(self._rules(arm))).circuits

    def job_group(self, arm: int) -> Hashable:
        rules = self._rules(arm)
        return (rules, arm) if job_room(rules).circuits == 1 else rules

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
        circuit *= most_copies(rules)
        shot = (plain or self._free_shot) - query
        if arm in self.weights:
            # Each point takes a circuit, a share of a job, and the fewest shots of a circuit.
            fee, limit = max(tariff.job, tariff.least_job), self.circuit_limit(arm)
            each = circuit + fee / limit * (limit > 1) + (self.shot_limits(arm)[0] - 1) * plain
            count = np.count_nonzero(self.weights[arm])
            circuit, shot = (count * each, shot) if count <= _FEW_POINTS else (0.0, shot + each)
        return Prices(tariff.job, circuit, shot, query, tariff.least_job)

    def dearest(self, requests: Sequence[Request]) -> list[Request]:
        """The batch with each mixture at its dearest. Shots that suited a draw would bias it."""
        circuits = []
        for request in requests:
            if (arm := request.arm) in self.weights:
                by_price = self._points_by_price(arm, request.measurement)
                circuits += points.dearest(request, by_price, self._rules(arm))
            else:
                circuits.append(request)
        return circuits

    def batches(self, requests: Sequence[Request]) -> list[Batch]:
        """The ways to run the requests, cheapest first. One adds few shots, if any.

        Raises:
            TooLargeError: A circuit has more gates than a job can hold.
        """
        devices: dict[JobRules, Placed] = defaultdict(list)
        for place, request in enumerate(requests):
            if request.shots:
                devices[self._rules(request.arm)].append((place, request))
        apart: list[PlannedJob] = []
        together: list[PlannedJob] = []
        for rules, placed in devices.items():
            packer, tariff = self._packer(rules, placed), self._tariff(placed[0][1].arm)
            # Unpriced plans use a budget to the last shot, so none may be added.
            packed = packer.jobs(placed) if tariff else packer.jobs_of_the_same_shots(placed)
            jobs = [self._priced(rules, pieces) for pieces in packed]
            apart += jobs
            if len(jobs) > 1 and rules.equal_shots and tariff:
                packed = packer.jobs(placed, self._common_shots(packer, placed, tariff))
                jobs = [self._priced(rules, pieces) for pieces in packed]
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

    def _sorted_points(self, arm: int, shot: Measurement) -> list[int]:
        possible = np.flatnonzero(self.weights[arm]).tolist()
        return sorted(possible, key=lambda point: -self._shot_price(arm, AtPoint(point, shot)))

    def _shot_price(self, arm: int, measurement: Measurement) -> float:
        if not (tariff := self._tariff(arm)):
            return 0.0
        price = tariff.shot + tariff.query * measurement.queries
        if tariff.counts_gates:
            one, two = self._gate_counts(arm, measurement)
            price += tariff.one_qubit_gate * one + tariff.two_qubit_gate * two
        if tariff.second:
            if isinstance(measurement, AtPoint):
                # Timing takes a compilation, so a mixture's largest circuit stands for all.
                measurement = self._plain_runs(arm)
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

    def _packer(self, rules: JobRules, placed: Placed) -> Packer:
        return Packer(
            rules,
            lambda circuit: sum(self._gate_counts(circuit.arm, circuit.measurement)),
            most_copies(rules) if _is_comparison(placed) else 1,
            self._has_free_circuits(placed[0][1].arm),
        )

    def _common_shots(self, packer: Packer, placed: Placed, tariff: Tariff) -> int:
        """The cheapest number of shots for all circuits, if each request is run several times."""
        sizes, repeats, jobs = packer.common_sizes(placed)
        rates = [self._shot_price(arm, shot) or self._free_shot for _, (arm, shot, _) in placed]
        prices = tariff.circuit + np.outer(sizes, rates)
        if _may_bill_each_circuit(tariff, packer.rules):
            # The least price comes first, and of sizes that it covers, the one with fewest shots.
            prices = prices.clip(tariff.least_job) + _FREE_SHOT * prices
        costs = max(tariff.job, tariff.least_job) * jobs + (repeats * prices).sum(axis=1)
        # The sizes fall, so that of equal costs the one with the fewest circuits comes first.
        return int(sizes[np.argmax(costs <= costs.min() * (1 + 1e-12))])


def _is_comparison(placed: Placed) -> bool:
    """Whether a drift could favour one of the circuits. Mitigation assumes steady noise."""
    kinds = {points.whole(request)[:2] for _, request in placed}
    return len(kinds) > 1 and not all(isinstance(shot, Fringe) for _, shot in kinds)


def _may_bill_each_circuit(tariff: Tariff, rules: JobRules) -> bool:
    """Whether the least price may apply to each circuit. A simulator's bill is only a trial."""
    is_unknown = rules.is_remote and not tariff.least_per
    return bool(tariff.least_job) and (is_unknown or tariff.least_per == "circuit")
