"""Outcomes from circuits that run on PennyLane devices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qlearn.backends.arm import Arm
from qlearn.backends.backend import Backend, Dispatch, JobRules, PreparedJob, SentJob
from qlearn.backends.drivers.target import Target, counts_of
from qlearn.backends.placed_arms import PlacedArms
from qlearn.base.measurements import Counts, Measurement, Request


class DeviceBackend(Backend):
    """Sends each job through the driver of its arms' device."""

    def __init__(self, placed: PlacedArms, rng: np.random.Generator) -> None:
        self._placed, self._rng = placed, rng
        self._terms = placed.terms()

    def terms(self, arm: int) -> JobRules:
        return self._terms[arm]

    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        return self._placed.refusal(arm, measurement)

    def run(self, circuits: Sequence[Request]) -> Sequence[Counts]:
        return self.prepare(circuits).send(Dispatch()).results()

    def prepare(self, circuits: Sequence[Request]) -> PreparedJob:
        target, compiled = self._compiled(circuits)
        return PreparedJob(
            lambda dispatch: self._read(target.send(compiled, self._rng, dispatch), circuits),
            lambda: target.quote(compiled),
        )

    def fetch(self, job_id: str, circuits: Sequence[Request]) -> SentJob[Counts]:
        target, compiled = self._compiled(circuits)
        return self._read(target.fetch(job_id, compiled), circuits)

    def add_arm(self, arm: Arm, qubits: Sequence[int] = ()) -> Sequence[int]:
        layout = self._placed.add(arm, tuple(qubits))
        self._terms.append(self._terms[0])
        # Wires with other labels are the author's own choice, and are found again.
        return layout if all(type(wire) is int for wire in layout) else ()  # type: ignore[return-value]

    def _compiled(self, circuits: Sequence[Request]) -> tuple[Target, Any]:
        target = self._placed.targets[circuits[0].arm]
        tasks = [self._placed.task(circuit) for circuit in circuits]
        return target, target.compile(tasks)

    def _read(self, job: SentJob, circuits: Sequence[Request]) -> SentJob[Counts]:
        def outcomes() -> list[Counts]:
            results = job.results()
            if self.watch:
                self.watch(sum(circuit.queries for circuit in circuits))
            return [
                self._placed.arms[arm].outcomes(measurement, counts, self._rng)
                if (counts := counts_of(result))
                else {}
                for (arm, measurement, _), result in zip(circuits, results, strict=True)
            ]

        return job._replace(results=outcomes)
