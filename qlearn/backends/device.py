"""Outcomes from circuits that run on PennyLane devices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qlearn.backends.arm_circuits import ArmCircuits
from qlearn.backends.backend import Backend, Dispatch, JobRules, PreparedJob, SentJob
from qlearn.backends.drivers.target import Target, counts_of
from qlearn.base.measurements import Counts, Measurement, Request


class DeviceBackend(Backend):
    """`runs_originals` has plain runs compiled as their authors' own would be."""

    def __init__(
        self, circuits: ArmCircuits, rng: np.random.Generator, runs_originals: bool = True
    ) -> None:
        self._circuits, self._rng, self._runs_originals = circuits, rng, runs_originals
        self._terms = circuits.terms()

    def terms(self, arm: int) -> JobRules:
        return self._terms[arm]

    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        return self._circuits.refusal(arm, measurement)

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

    def _compiled(self, circuits: Sequence[Request]) -> tuple[Target, Any]:
        target = self._circuits.targets[circuits[0].arm]
        tasks = [self._circuits.task(circuit, self._runs_originals) for circuit in circuits]
        return target, target.compile(tasks)

    def _read(self, job: SentJob, circuits: Sequence[Request]) -> SentJob[Counts]:
        def outcomes() -> list[Counts]:
            results = job.results()
            if self.watch:
                self.watch(sum(circuit.queries for circuit in circuits))
            return [
                self._circuits.builders[arm].outcomes(measurement, counts, self._rng)
                if (counts := counts_of(result))
                else {}
                for (arm, measurement, _), result in zip(circuits, results, strict=True)
            ]

        return job._replace(results=outcomes)
