"""Arms that are no circuit, and the backend that puts them beside those that are."""

from abc import abstractmethod
from collections.abc import Collection, Sequence

import numpy as np

from qlearn.backends.arm import Arm
from qlearn.backends.backend import Backend, JobRules, PreparedJob, SentJob
from qlearn.base.measurements import Counts, Measurement, Request

# One call of a sampler returns at most this many values.
_MOST_VALUES = 10**6
_UNCUT = 10**12


class DrawnArm(Arm):
    """Finds its own outcomes, from a function."""

    @abstractmethod
    def draw(self, request: Request, rng: np.random.Generator) -> Counts: ...


class DrawingBackend(Backend):
    """Passes circuits on to `inner`."""

    def __init__(self, inner: Backend, arms: Sequence[Arm], rng: np.random.Generator) -> None:
        from qlearn.backends.drivers.profiles import Limits

        self._inner, self._rng = inner, rng
        self._drawn = {at: arm for at, arm in enumerate(arms) if isinstance(arm, DrawnArm)}
        # A sampler may be a laboratory that drifts, so its jobs are mirrored.
        self._of_samplers = JobRules(Limits(shots=_MOST_VALUES), interleaves=False)
        self._uncut = JobRules(Limits(shots=_UNCUT))

    @property
    def shortcuts(self) -> Collection[str]:  # type: ignore[override]
        return self._inner.shortcuts

    def terms(self, arm: int) -> JobRules:
        if arm in self._drawn:
            return self._of_samplers
        rules = self._inner.terms(arm)
        # Rules without limits would lift the run's limit on shots, which samplers need.
        return rules if rules.limits else self._uncut

    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        return None if arm in self._drawn else self._inner.refusal(arm, measurement)

    def prepare(self, circuits: Sequence[Request]) -> PreparedJob:
        if circuits[0].arm in self._drawn:
            return super().prepare(circuits)
        self._inner.watch = self.watch
        return self._inner.prepare(circuits)

    def fetch(self, job_id: str, circuits: Sequence[Request]) -> SentJob[Counts]:
        return self._inner.fetch(job_id, circuits)

    def add_arm(self, arm: Arm, qubits: Sequence[int] = ()) -> Sequence[int]:
        return self._inner.add_arm(arm, qubits)

    def run(self, circuits: Sequence[Request]) -> list[Counts]:
        counts = []
        for request in circuits:
            counts.append(self._drawn[request.arm].draw(request, self._rng))
            if self.watch:
                self.watch(request.queries)
        return counts
