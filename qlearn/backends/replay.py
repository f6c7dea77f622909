"""Continuing a run from its journal, so that nothing is paid for twice.

Learners are functions of their seed and their outcomes. Given the same ones back they ask the same
questions, so a run resumes by replay and no learner's state is stored.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from qlearn.backends.backend import Backend, Dispatch
from qlearn.backends.billing import Piece, PlannedJob
from qlearn.backends.journal import Journal, Key, StoredCircuit, key_of
from qlearn.base.errors import JobLostError, JobRefusedError
from qlearn.base.ledger import Spending
from qlearn.base.measurements import Counts, Request


class Replay:
    """Answers from the journal while it can, and writes down what runs after that."""

    def __init__(self, backend: Backend, journal: Journal) -> None:
        self._backend, self._journal = backend, journal
        #: Queries that an earlier call paid for, and this one has used.
        self.replayed = 0
        jobs = list(enumerate(journal.jobs))
        self._pending = [number for number, job in jobs if job.pending_id]
        self._kept = [number for number, job in jobs if job.is_received or job.pending_id]
        self._unused: dict[Key, list[StoredCircuit]] = defaultdict(list)
        for job in journal.jobs:
            self._offer(job.circuits)
        self._newest_used: float = -1

    @property
    def paid(self) -> Spending:
        return self._journal.paid

    def set_aside(self, spent: int, cost: float) -> Spending:
        """What was paid beyond this. To ask as it did, a learner must see what it saw then."""
        later = bisect_right(self._kept, self._newest_used)
        if later < len(self._kept):
            return self._journal.jobs[self._kept[later]].set_aside
        return Spending(self.paid.queries - spent, self.paid.cost - cost)

    def recall(
        self, requests: Sequence[Request]
    ) -> tuple[list[tuple[Piece, Counts]], list[Request]]:
        """The stored outcomes of a batch, and each request with the shots that it still lacks."""
        keys = list(map(key_of, requests))
        self._fetch_pending(dict(zip(keys, requests, strict=True)))
        recalled, rest = [], []
        for place, (key, request) in enumerate(zip(keys, requests, strict=True)):
            missing, unused = request.shots, self._unused.get(key, [])
            for stored in list(unused):
                if stored.counts and stored.asked <= missing:
                    unused.remove(stored)
                    missing -= stored.asked
                    piece = Piece(place, request._replace(shots=stored.shots), stored.asked)
                    recalled.append((piece, stored.counts))
                    self.replayed += stored.depth * sum(stored.counts.values())
                    self._newest_used = max(self._newest_used, stored.job)
            rest.append(request._replace(shots=missing))
        return recalled, rest

    def run(
        self, jobs: Sequence[PlannedJob], set_aside: Spending
    ) -> Iterator[tuple[PlannedJob, Sequence[Counts]]]:
        """Jobs that can be fetched again all leave before any is awaited, and so run together."""
        journal, waiting = self._journal, []
        for planned, prepared in [(job, self._backend.prepare(job.circuits)) for job in jobs]:
            self._newest_used = math.inf
            if not self._backend.terms(planned.circuits[0].arm).is_remote:
                # A simulation that is cut short has cost nothing.
                counts = prepared.send(Dispatch()).results()
                journal.received(journal.sending(planned, set_aside), counts)
                yield planned, counts
                continue
            number = journal.sending(planned, set_aside)
            try:
                job = prepared.send(Dispatch())
            except JobRefusedError:
                journal.refused(number)
                raise
            if job.id is None:
                yield planned, self._collect(number, job.results)
            else:
                journal.sent(number, job.id)
                waiting.append((planned, number, job))
        for planned, number, job in waiting:
            yield planned, self._collect(number, job.results)

    def _collect(self, number: int, results: Callable[[], Sequence[Counts]]) -> Sequence[Counts]:
        try:
            counts = results()
        except JobLostError:
            self._journal.lost(number)
            raise
        self._journal.received(number, counts)
        return counts

    def _fetch_pending(self, asked: dict[Key, Request]) -> None:
        """Collect the jobs for these requests that an earlier call sent and did not read."""
        for number in list(self._pending):
            job = self._journal.jobs[number]
            if not all(each.key in asked for each in job.circuits):
                continue
            self._pending.remove(number)
            circuits = [asked[each.key]._replace(shots=each.shots) for each in job.circuits]
            # What a lost job should have measured is asked for again.
            with suppress(JobLostError):
                self._collect(number, partial(self._fetched, str(job.pending_id), circuits))
                self._offer(job.circuits)

    def _fetched(self, job_id: str, circuits: list[Request]) -> Sequence[Counts]:
        return self._backend.fetch(job_id, circuits).results()

    def _offer(self, circuits: list[StoredCircuit]) -> None:
        for circuit in circuits:
            if circuit.counts:
                self._unused[circuit.key].append(circuit)
