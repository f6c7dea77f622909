"""The jobs that earlier calls of a run paid for, on their way to this call's method.

A method with `tell` takes them round by round, in their order. One that calls `arms.measure` takes
each circuit's stored shots first, and then new ones. docs/theory/journals.md shows that neither way
costs any confidence.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qlearn.backends.backend import Backend, SentJob
from qlearn.base.errors import InputError, JobLostError
from qlearn.base.measurements import Counts, Request
from qlearn.execution.billing import Piece
from qlearn.execution.journal import Journal, OpaqueMeasurement, PaidJob, PaidRound, key_of


@dataclass(eq=False)
class _StoredShots:
    """What is left of one stored circuit."""

    round_number: int
    job: PaidJob
    place: int
    #: How many of its shots were asked for and have not been handed on.
    asked: int
    rest: Counts | None = None

    @property
    def counts(self) -> Counts:
        """Empty while its job has given nothing."""
        if self.rest is not None:
            return self.rest
        return self.job.counts[self.place] if self.job.counts else {}


class Replay:
    """One step of a journal, as this call found it."""

    def __init__(self, backend: Backend, journal: Journal, step: int = 0) -> None:
        self.journal, self._backend = journal, backend
        self.step = journal.steps[step]
        #: The rounds that this call has not yet come to.
        self.waiting = deque(self.step.rounds)
        self._earlier_jobs = list(self.step.jobs)
        self._pending = [job for job in self.step.jobs if job.is_pending]
        # The arms that earlier calls added, and this one has not yet.
        self._unclaimed = set(self.step.added)
        #: The stored queries that this call has used.
        self.replayed = 0

    @property
    def earlier_jobs(self) -> int:
        return len(self._earlier_jobs)

    @property
    def is_closed(self) -> bool:
        """Whether later steps rest on this one's answer, so that it may buy no more."""
        return self.step.kept is not None or self.step is not self.journal.steps[-1]

    @property
    def unused(self) -> int:
        """The stored queries that this call has not used, other than those that were lost."""
        arrived = (pair for job in self._earlier_jobs for pair in job.arrived)
        return sum(queries_of(*pair) for pair in arrived) - self.replayed

    def claim(self, arm: int, fingerprint: str) -> Sequence[int]:
        """Take over the stored jobs of an arm that an earlier call added, and give its qubits."""
        stored = self.step.added[arm]
        if stored.fingerprint != fingerprint:
            raise InputError(
                f"The journal {self.journal.path} is of a run that added another arm, "
                f"{stored.name!r}, as number {arm}. Repeat that call, or give another path."
            )
        self._unclaimed.discard(arm)
        return stored.qubits

    def knows(self, circuit: Request) -> bool:
        """Whether this call can tell what a stored circuit measured, and on which arm."""
        is_opaque = isinstance(circuit.measurement, OpaqueMeasurement)
        return not is_opaque and circuit.arm not in self._unclaimed

    def collect(self, job: PaidJob, sent: SentJob[Counts]) -> None:
        """Wait for a job, and write down what became of it."""
        try:
            counts = sent.results()
        except JobLostError:
            self.journal.lost(job, sent.bill())
            raise
        self.journal.received(job, counts, sent.bill())

    def fetch(self, jobs: Sequence[PaidJob], requests: Sequence[Request] = ()) -> None:
        """Collect the jobs that were sent and not read. `requests` name any opaque circuits."""
        if self.is_closed or not (pending := [job for job in jobs if job.is_pending]):
            return
        known = {key_of(each): each.measurement for each in requests}
        for job in pending:
            circuits = [
                each._replace(measurement=known.get(key_of(each), each.measurement))
                for each in job.circuits
            ]
            if not all(map(self.knows, circuits)):
                continue
            # A lost job counts as paid, and the run goes on without it.
            try:
                sent = self._backend.fetch(str(job.id), circuits)
            except JobLostError:
                self.journal.lost(job, None)
                continue
            with suppress(JobLostError):
                self.collect(job, sent)

    def lacking(self, requests: Sequence[Request]) -> Sequence[Request]:
        """Each request, with the shots that `recall` would not find."""
        if not self._stacks:
            return requests
        if self.waiting:
            self.fetch(self._pending, requests)
        wanted: Counter[tuple[int, str]] = Counter()
        lacking = []
        for request in requests:
            wanted[key := key_of(request)] += request.shots
            short = wanted[key]
            for stored in self._stacks.get(key, ()):
                if (short := short - stored.asked * bool(stored.counts)) <= 0:
                    break
            lacking.append(request._replace(shots=min(max(short, 0), request.shots)))
        return lacking

    def recall(
        self, requests: Sequence[Request], rng: np.random.Generator | None
    ) -> tuple[list[tuple[Piece, Counts]], list[PaidRound]]:
        """The stored shots of each request, oldest first, and the rounds that this has come to."""
        if not self._stacks:
            return [], []
        recalled, newest = [], -1
        for place, request in enumerate(requests):
            for stored, asked, counts in self._take(request, rng):
                recalled.append((Piece(place, request, asked), counts))
                self.replayed += request.measurement.queries * sum(counts.values())
                newest = max(newest, stored.round_number)
        passed = []
        while self.waiting and (self.waiting[0].number <= newest or _is_lost(self.waiting[0])):
            passed.append(self.waiting.popleft())
        return recalled, passed

    def _take(
        self, request: Request, rng: np.random.Generator | None
    ) -> Iterator[tuple[_StoredShots, int, Counts]]:
        stack, missing = self._stacks.get(key_of(request), deque()), request.shots
        while stack and (missing or not stack[0].asked):
            stored = stack[0]
            counts, asked = stored.counts, min(stored.asked, missing)
            if counts and asked < stored.asked:
                taken = at_most(counts, asked, rng)
                stored.rest = dict(Counter(counts) - Counter(taken))
                stored.asked -= asked
            else:
                taken = stack.popleft().counts
            if taken:
                missing -= asked
                yield stored, asked, taken

    @cached_property
    def _stacks(self) -> dict[tuple[int, str], deque[_StoredShots]]:
        stacks: dict[tuple[int, str], deque[_StoredShots]] = defaultdict(deque)
        for paid_round in self.waiting:
            keys = list(map(key_of, paid_round.requests))
            for job in paid_round.jobs:
                for place, piece in enumerate(job.pieces):
                    stacks[keys[piece.place]].append(
                        _StoredShots(paid_round.number, job, place, piece.asked)
                    )
        return stacks


def queries_of(piece: Piece, counts: Counts) -> int:
    return piece.circuit.measurement.queries * sum(counts.values())


def at_most(counts: Counts, shots: int, rng: np.random.Generator | None) -> Counts:
    """A random choice of this many shots, if there are more."""
    if sum(counts.values()) <= shots:
        return counts
    outcomes = sorted(counts)
    sizes = [counts[each] for each in outcomes]
    chosen = np.random.default_rng(rng).multivariate_hypergeometric(sizes, shots)
    return {each: int(count) for each, count in zip(outcomes, chosen, strict=True) if count}


def _is_lost(paid_round: PaidRound) -> bool:
    return not any(job.arrived or job.is_pending for job in paid_round.jobs)
