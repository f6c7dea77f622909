"""Arms that are no one circuit, and the backend that puts them beside those that are."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from qlearn.backends.arm import Arm
from qlearn.backends.backend import Backend, JobRules, PreparedJob, SentJob
from qlearn.base.measurements import Counts, Measurement, Request

#: Runs requests on an arm's members, which are known there by their places.
Runs = Callable[[Sequence[Request]], Sequence[Counts]]

# One call of a sampler returns at most this many values.
_MOST_VALUES = 10**6
# A mixture's request is never cut in pieces, so that arms with equal shots draw the same points.
_UNCUT = 10**12


class DrawnArm(Arm):
    """Finds its own outcomes: from a function, or from the runs of its `members`."""

    @abstractmethod
    def draw(
        self, request: Request, run: Runs, rng: np.random.Generator, shared: np.random.Generator, /
    ) -> Counts:
        """`shared` gives the same numbers to each arm of a job, and fresh ones in the next job."""


class DrawingBackend(Backend):
    """Passes circuits on to `inner`. `members` has a backend for each mixture, by its number."""

    shares_points = True

    def __init__(
        self,
        inner: Backend,
        arms: Sequence[Arm],
        members: dict[int, Backend],
        rng: np.random.Generator,
    ) -> None:
        from qlearn.backends.drivers.profiles import Limits

        self._inner, self._arms, self._members, self._rng = inner, arms, members, rng
        # A sampler may be a laboratory that drifts, so its jobs are mirrored.
        self._of_samplers = JobRules(Limits(shots=_MOST_VALUES), interleaves=False)
        self._uncut = JobRules(Limits(shots=_UNCUT))
        self._refusal_of_members = cache(self._members_refusal)

    @property
    def shortcuts(self) -> dict[str, None]:  # type: ignore[override]
        backends = self._inner, *self._members.values()
        return {note: None for each in backends for note in each.shortcuts}

    def terms(self, arm: int) -> JobRules:
        if self._is_drawn(arm):
            return self._uncut if arm in self._members else self._of_samplers
        rules = self._inner.terms(arm)
        # Rules without limits would lift the run's limit on shots, which samplers need.
        return rules if rules.limits else self._uncut

    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        if not self._is_drawn(arm):
            return self._inner.refusal(arm, measurement)
        return self._refusal_of_members(arm)

    def prepare(self, circuits: Sequence[Request]) -> PreparedJob:
        if any(self._is_drawn(each.arm) for each in circuits):
            return super().prepare(circuits)
        self._inner.watch = self.watch
        return self._inner.prepare(circuits)

    def fetch(self, job_id: str, circuits: Sequence[Request]) -> SentJob[Counts]:
        return self._inner.fetch(job_id, circuits)

    def add_arm(self, arm: Arm, qubits: Sequence[int] = ()) -> Sequence[int]:
        return self._inner.add_arm(arm, qubits)

    def run(self, circuits: Sequence[Request]) -> list[Counts]:
        seed, turns = int(self._rng.integers(2**63)), defaultdict[int, int](int)
        counts: list[Counts] = []
        for request in circuits:
            if not self._is_drawn(request.arm):
                counts += self._inner.run([request])
                continue
            # An arm that is twice in a job must not run on the same points twice.
            turns[request.arm] += 1
            shared = np.random.default_rng([seed, turns[request.arm]])
            arm, run = self._arms[request.arm], partial(self._run_members, request.arm)
            assert isinstance(arm, DrawnArm)
            counts.append(arm.draw(request, run, self._rng, shared))
            if self.watch:
                self.watch(request.queries)
        return counts

    def _is_drawn(self, arm: int) -> bool:
        return arm < len(self._arms) and isinstance(self._arms[arm], DrawnArm)

    def _members_refusal(self, arm: int) -> str | None:
        members = enumerate(self._arms[arm].members)
        reasons = (self._members[arm].refusal(at, each.plain_run) for at, each in members)
        return next(filter(None, reasons), None)

    def _run_members(self, arm: int, requests: Sequence[Request]) -> list[Counts]:
        backend = self._members[arm]
        jobs, has_equal_shots = defaultdict(list), backend.terms(0).equal_shots
        for request in requests:
            jobs[request.shots * has_equal_shots].append(request)
        found = {
            request: counts
            for job in jobs.values()
            for request, counts in zip(job, backend.run(job), strict=True)
        }
        return [found[request] for request in requests]
