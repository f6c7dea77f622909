"""The executor: it quotes, packs, charges, journals and runs requests. Nothing else sends one."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, cached_property

import numpy as np

from qlearn.backends.arm import Arm
from qlearn.backends.backend import Backend, Dispatch, PreparedJob, SentJob
from qlearn.base.errors import (
    DeviceError,
    InputError,
    JobRefusedError,
    OutOfBudgetError,
    TooLargeError,
    TooManyShotsError,
)
from qlearn.base.measurements import Amplified, AtPoint, Counts, Measurement, Request
from qlearn.base.protocols import Job
from qlearn.base.rewards import Rewards, Rotated
from qlearn.base.tariff import Prices
from qlearn.execution import points
from qlearn.execution.billing import Batch, Billing, Piece, PlannedJob
from qlearn.execution.journal import PaidJob, PaidRound
from qlearn.execution.ledger import Ledger, Spending
from qlearn.execution.replay import Replay, at_most, queries_of

# This many take hours on a simulator and days on hardware.
MAX_SHOTS = 10**9

_Arrived = list[tuple[Piece, Counts]]


class Executor:
    """Charges the ledger, then runs the batch. See `qlearn.base.protocols.Arms`.

    Args:
        billing: By default, nothing has a price.
        replay: The run's journal, with the jobs that earlier calls paid for.
        rng: Orders a job's circuits, draws the points of mixtures, and chooses among more shots
            than were asked for.
        rewards: What the arms' readings are worth, if they have rewards.
        tag: What the provider is told of the run that a job belongs to.
    """

    def __init__(
        self,
        backend: Backend,
        ledger: Ledger,
        max_depth: float = math.inf,
        billing: Billing | None = None,
        replay: Replay | None = None,
        rng: np.random.Generator | None = None,
        rewards: Rewards | None = None,
        tag: str = "qlearn",
    ) -> None:
        self.rewards = rewards
        self._backend, self._ledger, self._replay, self._rng = backend, ledger, replay, rng
        self._billing = billing or Billing(backend)
        self.max_depth = max_depth
        self.is_priced = self._billing.is_priced
        self.shot_limits, self.job_group = self._billing.shot_limits, self._billing.job_group
        self.circuit_limit = self._billing.circuit_limit
        runs_circuits = backend.terms(0).limits is not None
        self.max_shots = MAX_SHOTS if runs_circuits else math.inf
        self.batches = 0
        self._tag = tag
        #: The circuit with the most queries a shot, among the priced jobs that this call has sent.
        self.deepest: list[Request] = []
        self._arm_count = len(ledger.per_arm)
        if replay:
            # Stored jobs are charged to their arms, even those that this call never adds.
            ledger.per_arm += [0] * len(replay.step.added)
        #: For each arm that cannot run backwards, the refusal of its Grover steps.
        self._irreversible: dict[int, str] = {}
        self._weights = self._billing.weights
        if self._weights:
            self._refusal_of_points = cache(self._first_refusal)
            # A repeated call draws the same points, and so finds their shots in the journal.
            (self._point_rng,) = np.random.default_rng(rng).spawn(1)

    def __len__(self) -> int:
        return self._arm_count

    def add_arm(self, name: Hashable, arm: Arm, fingerprint: str) -> int:
        """Give one more arm its number. It runs on the first arm's device, at the same prices.

        Raises:
            InputError: The journal has an arm with another fingerprint under that number.
        """
        number, replay = len(self), self._replay
        if replay and number in replay.step.added:
            self._backend.add_arm(arm, replay.claim(number, fingerprint))
        else:
            qubits = self._backend.add_arm(arm)
            self._ledger.per_arm.append(0)
            if replay and not replay.is_closed:
                replay.journal.added(number, str(name), fingerprint, qubits)
        self._billing.add_arm()
        self._arm_count += 1
        if arm.why_irreversible:
            self.keep_to_plain_runs(number, name, arm.why_irreversible)
        return number

    def keep_to_plain_runs(self, arm: int, name: Hashable, why_irreversible: str) -> None:
        self._irreversible[arm] = (
            f"Grover steps run an arm backwards, and arm {name!r} has no inverse: "
            f"{why_irreversible}. Use the method 'auto', which keeps to plain runs."
        )

    @property
    def spent(self) -> int:
        return self._ledger.spent

    @property
    def remaining(self) -> float:
        return self._ledger.remaining

    @property
    def shots(self) -> int:
        return self._ledger.shots

    @property
    def jobs(self) -> int:
        return self._ledger.jobs

    @property
    def cost(self) -> float:
        return self._ledger.cost if self.is_priced else self.spent

    @property
    def remaining_cost(self) -> float:
        return self._ledger.remaining_cost

    def allows(self, arm: int, measurement: Measurement) -> bool:
        return self._refusal(arm, measurement) is None

    def prices(self, arm: int) -> Prices:
        return self._billing.prices(arm, self.is_priced and self.allows(arm, Amplified(3)))

    def price(self, requests: Sequence[Request]) -> float:
        if not self.is_priced:
            return sum(request.queries for request in requests)
        # For a mixture, that of a typical draw.
        return self._billing.batches(points.drawn(requests, self._weights, 0))[0].spending.cost

    def room_for(self, requests: Sequence[Request]) -> Spending:
        """The room that the limits must have for this batch."""
        return _most(self._billing.batches(requests)[0])

    def affordable(self, requests: Sequence[Request]) -> list[Request]:
        if not self.is_priced:
            return _within_budget(requests, self.remaining)
        # The last requests go, until the rest can have their fewest shots.
        fewest = [request._replace(shots=1) for request in requests]
        dearest = self._billing.dearest
        kept = _last_true(lambda count: bool(self._payable(dearest(fewest[:count]))), len(requests))
        if not kept:
            return []
        requests, longest = requests[:kept], max(each.shots for each in requests[:kept])
        most_jobs: float = min(len(batch.jobs) for batch in self._payable(dearest(fewest[:kept])))
        if has_points := any(each.arm in self._weights for each in requests):
            # Points may need several jobs, and few shots would waste the fees of their circuits.
            most_jobs = math.inf

        def cut(shots: int) -> list[Request]:
            return [each._replace(shots=max(each.shots * shots // longest, 1)) for each in requests]

        def scaled(shots: int) -> Batch | None:
            """The batch in which the longest request has these shots, if it is one round."""
            if sum(each.shots for each in cut(shots)) > self.max_shots:
                return None
            ways = self._payable(dearest(cut(shots)))
            return next((each for each in ways if len(each.jobs) <= most_jobs), None)

        most = max(_last_true(lambda shots: bool(scaled(shots)), longest), 1)
        if has_points:
            return cut(most)
        batch = scaled(most)
        assert batch
        if spare := self._free_shots(batch):
            cost, ceiling = batch.spending.cost, batch.ceiling

            def is_no_dearer(more: int) -> bool:
                larger = scaled(longest + more)
                return bool(larger and larger.spending.cost <= cost and larger.ceiling <= ceiling)

            batch = scaled(longest + _last_true(is_no_dearer, spare)) or batch
        shots: Counter[int] = Counter()
        for piece in batch.pieces:
            shots[piece.place] += piece.circuit.shots
        return [each._replace(shots=shots[place]) for place, each in enumerate(requests)]

    def measure(self, requests: Sequence[Request]) -> list[Counts]:
        count, total = len(self), 0
        for arm, measurement, shots in requests:
            if not (0 <= arm < count and shots >= 1 and measurement.queries >= 1):
                request = Request(arm, measurement, shots)
                raise InputError(f"{request} needs an arm below {count}, a shot and a query.")
            if reason := self._refusal(arm, measurement):
                raise TooLargeError(reason)
            total += shots
        if total > self.max_shots:
            self._ledger.require(Spending(sum(each.queries for each in requests)))
            raise TooManyShotsError(total, self.max_shots)
        if not self._weights:
            return self._measure(requests)
        circuits = points.drawn(requests, self._weights, int(self._point_rng.integers(2**63)))
        return points.joined(circuits, self._measure(circuits))[1]

    def _measure(self, requests: Sequence[Request]) -> list[Counts]:
        is_whole = math.isinf(self.max_shots) or self._backend.takes_whole(requests)
        if is_whole and not (self.is_priced or self._replay):
            # Monte Carlo work and crowds of arms make millions of requests, and none needs packing.
            self._ledger.require(Spending(sum([each.queries for each in requests])))
            self._ledger.charge(requests)
            self.batches += 1
            return list(self._backend.run(requests))
        replay, batch = self._replay, None
        missing = replay.lacking(requests) if replay else requests
        if any(each.shots for each in missing):
            # A batch that is too dear must leave all as it was, since the method may ask for less.
            self._ledger.require(_most(batch := self._cheapest(missing)))
        arrived: _Arrived = []
        if replay:
            arrived, passed = replay.recall(requests, self._rng)
            self._charge_earlier(passed)
        is_begun = bool(batch)
        if batch:
            self.pass_over_stored()
            arrived += self._send(batch, missing)
        while short := self._short_points(requests, arrived):
            arrived += self._send(self._cheapest(short), None if is_begun else short)
            is_begun = True
        self.batches += 1
        return self._gathered(requests, arrived)

    def stored_job(self, asked: Sequence[Request], reads: Callable[[Request], bool]) -> Job | None:
        replay = self._replay
        if not (replay and replay.waiting):
            return None
        paid = replay.waiting.popleft()
        replay.fetch(paid.jobs)
        self._charge_earlier([paid])
        # New rounds must not draw the points of the stored ones.
        self._point_rng = self._shuffler
        requests = paid.requests
        is_read = [replay.knows(each) and reads(points.whole(each)) for each in requests]
        arrived = [pair for job in paid.jobs for pair in job.arrived if is_read[pair[0].place]]
        stored, missing = list(arrived), _missing(requests, arrived)
        # A round that a crash cut short is finished, since its circuits are of use only together.
        may_finish = asked and all(is_read) and not (replay.waiting or replay.is_closed)
        if may_finish and any(each.shots for each in missing) and (ways := self._payable(missing)):
            arrived += self._send(ways[0], None)
        while may_finish and (short := self._short_points(requests, arrived)):
            if not (ways := self._payable(short)):
                break
            arrived += self._send(ways[0], None)
        wholes, outcomes = points.joined(requests, self._gathered(requests, arrived))
        places = [place for place, counts in enumerate(outcomes) if counts]
        used = {wholes[at][:2] for at in places}
        replay.replayed += sum(
            queries_of(*pair) for pair in stored if points.whole(pair[0].circuit)[:2] in used
        )
        self.batches += bool(places)
        parts = sum(bool(job.arrived) for job in paid.jobs)
        return Job([wholes[at] for at in places], [outcomes[at] for at in places], parts)

    def pass_over_stored(self) -> None:
        """Charge the stored jobs that the method has not come to, since they were paid for."""
        if self._replay:
            self._charge_earlier(self._replay.waiting)
            self._replay.waiting.clear()

    def _short_points(self, requests: Sequence[Request], arrived: _Arrived) -> list[Request]:
        """Each request with the shots that its point still lacks, or [] if no point lacks any."""
        if not self._weights:
            return []
        short = [each.shots * isinstance(each.measurement, AtPoint) for each in requests]
        for piece, counts in arrived:
            short[piece.place] -= min(piece.asked, sum(counts.values()), short[piece.place])
        if not any(short):
            return []
        return [each._replace(shots=shots) for each, shots in zip(requests, short, strict=True)]

    def _send(self, batch: Batch, requests: Sequence[Request] | None) -> _Arrived:
        """Run a new round of `requests`, or with None the rest of the journal's last round.

        Jobs that can be fetched again all leave before any is awaited, and so run together.
        """
        ledger, replay = self._ledger, self._replay
        ledger.require(_most(batch))
        if replay and replay.is_closed:
            raise OutOfBudgetError("The journal has gone on to a later step.")
        batch = self._billing.shuffled(batch, self._shuffler)
        prepared = [self._backend.prepare(job.circuits) for job in batch.jobs]
        batch = Batch(list(map(_as_quoted, batch.jobs, prepared)))
        ledger.require(_most(batch))
        if self.is_priced:
            circuits = self.deepest + [piece.circuit for piece in batch.pieces]
            self.deepest = [max(circuits, key=lambda each: each.measurement.queries)]
        # Jobs that run together must keep to `max_cost` together.
        room = ledger.remaining_cost / (batch.ceiling or 1)
        arrived: _Arrived = []
        waiting = []
        for job, ready in zip(batch.jobs, prepared, strict=True):
            dispatch = Dispatch(self._tag, room * job.ceiling if job.ceiling else math.inf)
            waiting.append((job, *self._dispatch(job, ready, dispatch, requests)))
            requests = None
            if waiting[-1][1].id is None:
                arrived += self._collect(*waiting.pop())
        for each in waiting:
            arrived += self._collect(*each)
        if not all(counts for _, counts in arrived):
            raise DeviceError("The device returned no shots for a circuit. Try again.")
        return arrived

    def _dispatch(
        self,
        job: PlannedJob,
        ready: PreparedJob,
        dispatch: Dispatch,
        requests: Sequence[Request] | None,
    ) -> tuple[SentJob[Counts], PaidJob | None]:
        """Send one job. A remote one counts as paid from just before it leaves."""
        journal, sent = self._replay and self._replay.journal, None
        if not self._backend.terms(job.pieces[0].circuit.arm).is_remote:
            # A simulation that is cut short has cost nothing.
            counts = ready.send(dispatch).results()
            sent = SentJob(lambda: counts)
        record = journal.sending(job, requests, self._ledger.unit) if journal else None
        is_refused = False
        try:
            sent = sent or ready.send(dispatch)
        except JobRefusedError:
            is_refused = True
            if journal and record:
                journal.refused(record)
            raise
        finally:
            if not is_refused:
                self._ledger.charge(job.circuits, job.cost, job.ceiling)
        if journal and record and sent.id is not None:
            journal.sent(record, sent.id)
        return sent, record

    def _collect(self, job: PlannedJob, sent: SentJob[Counts], record: PaidJob | None) -> _Arrived:
        if self._replay and record:
            self._replay.collect(record, sent)
            counts, bill = record.counts or (), record.bill
        else:
            counts, bill = sent.results(), sent.bill()
        self._settle(job, counts, bill)
        return list(zip(job.pieces, counts, strict=True))

    def _settle(self, job: PlannedJob, counts: Sequence[Counts] | None, bill: float | None) -> None:
        if counts is None:
            self._ledger.lost += sum(each.queries for each in job.circuits)
        for piece, each in zip(job.pieces, counts or (), strict=False):
            self._ledger.correct(piece.circuit, sum(each.values()))
        if bill is not None:
            self._ledger.settle(job.cost, job.ceiling, bill)
            if counts and all(counts) and job.pieces[0].circuit.arm < len(self):
                self._billing.learn(job, bill)

    def _charge_earlier(self, rounds: Iterable[PaidRound]) -> None:
        for paid in (job for each in rounds for job in each.jobs):
            if (
                paid.quote is not None
                and paid.ceiling is not None
                and paid.unit == self._ledger.unit
            ):
                job, bill = PlannedJob(paid.pieces, paid.quote, paid.ceiling), paid.bill
            else:
                job, bill = self._repriced(paid), None
            self._ledger.charge(job.circuits, job.cost, job.ceiling)
            self._settle(job, paid.counts, bill)

    def _repriced(self, paid: PaidJob) -> PlannedJob:
        """A job that had no price in this call's unit, at this call's prices."""
        if not self.is_priced:
            return PlannedJob(paid.pieces, 0.0, 0.0)
        batch = self._billing.batches(list(map(self._priced_like, paid.circuits)))[0]
        return PlannedJob(paid.pieces, batch.spending.cost, batch.ceiling)

    def _priced_like(self, stored: Request) -> Request:
        """A circuit that this call cannot build is priced as Grover steps of the same depth."""
        if self._replay and self._replay.knows(stored):
            return stored
        arm = stored.arm if stored.arm < len(self) else 0
        return Request(arm, Amplified(stored.measurement.queries), stored.shots)

    def _gathered(self, requests: Sequence[Request], arrived: _Arrived) -> list[Counts]:
        """Each request's counts. A device's limits may have called for more shots than it asked."""
        outcomes: list[Counts] = [{} for _ in requests]
        # In one order, so that a stored round gives the shots that it gave when it was new.
        for piece, counts in sorted(arrived, key=lambda pair: pair[0].place):
            total = outcomes[piece.place]
            for outcome, count in at_most(counts, piece.asked, self._rng).items():
                total[outcome] = total.get(outcome, 0) + count
        return outcomes

    @cached_property
    def _shuffler(self) -> np.random.Generator:
        """A resumed run must not repeat the orders of its first jobs."""
        (own,) = np.random.default_rng(self._rng).spawn(1)
        earlier = self._replay.earlier_jobs if self._replay else 0
        return np.random.default_rng([int(own.integers(2**63)), earlier])

    def _payable(self, requests: Sequence[Request]) -> list[Batch]:
        batches = self._billing.batches(requests)
        return [batch for batch in batches if self._ledger.can_pay(_most(batch))]

    def _cheapest(self, requests: Sequence[Request]) -> Batch:
        batches = self._billing.batches(requests)
        return next((each for each in batches if self._ledger.can_pay(_most(each))), batches[0])

    def _free_shots(self, batch: Batch) -> int:
        """At most this many more shots fit under the least price of a job."""
        prices = [self.prices(arm) for arm in {piece.circuit.arm for piece in batch.pieces}]
        return int(max(each.least_job / (each.shot + each.query) for each in prices))

    def _refusal(self, arm: int, measurement: Measurement) -> str | None:
        is_spoilt = self.rewards and self.rewards.is_encoded and self.rewards.noisy_gates
        if is_spoilt and not isinstance(measurement, Rotated):
            return (
                "Under noise, an observable that is not diagonal or has over 16 wires is measured "
                "only term by term, since its block encoding has too many gates. play, mitigate "
                "and methods that count successes cannot do that. estimate, best_arm, top_arms and "
                "likeliest_best can, by the method 'auto': they find its mean with the noise."
            )
        refusals = self._irreversible
        if refusals and measurement.queries > 1 and (arm in refusals or self.max_depth == 1):
            # One such arm is why its whole call has a depth of 1.
            return refusals.get(arm) or next(iter(refusals.values()))
        if measurement.queries > self.max_depth:
            return (
                f"One shot would use {measurement.queries:,} queries, and the limit is "
                f"{self.max_depth:,}. Use the method 'auto', or allow more by max_depth or noise."
            )
        if arm in self._weights:
            return self._refusal_of_points(arm, measurement)
        return self._backend.refusal(arm, measurement)

    def _first_refusal(self, arm: int, shot: Measurement) -> str | None:
        possible = np.flatnonzero(self._weights[arm]).tolist()
        reasons = (self._backend.refusal(arm, AtPoint(point, shot)) for point in possible)
        return next(filter(None, reasons), None)


def _last_true(holds: Callable[[int], bool], most: int) -> int:
    """The largest number from 1 to `most` for which something holds that holds for small ones."""
    if not most or holds(most):
        return most
    return bisect_left(range(1, most), True, key=lambda number: not holds(number))


def _within_budget(requests: Sequence[Request], budget: float) -> list[Request]:
    """The requests with their shots cut alike to fit `budget`. If that fails, the last ones go."""
    cost = sum(request.queries for request in requests)
    if cost <= budget:
        return list(requests)
    kept, share = [], budget / cost
    for request in requests:
        shots = min(max(int(share * request.shots), 1), int(budget // request.measurement.queries))
        if shots > 0:
            kept.append(request._replace(shots=shots))
            budget -= kept[-1].queries
    return kept


def _most(batch: Batch) -> Spending:
    return Spending(batch.spending.queries, batch.ceiling)


def _as_quoted(job: PlannedJob, ready: PreparedJob) -> PlannedJob:
    """A provider's quote replaces the tariff's. It is no promise, so it lowers no ceiling."""
    quote = ready.quote()
    return job if quote is None else job._replace(cost=quote, ceiling=max(quote, job.ceiling))


def _missing(requests: Sequence[Request], arrived: _Arrived) -> list[Request]:
    """Each request, with the shots that are still to be sent."""
    missing = list(requests)
    for (place, _, asked), _ in arrived:
        # Shots that a point lacked were asked for twice.
        missing[place] = missing[place]._replace(shots=max(missing[place].shots - asked, 0))
    return missing
