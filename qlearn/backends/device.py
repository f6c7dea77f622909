"""Outcomes from circuits that run on PennyLane devices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from qlearn.backends import memory
from qlearn.backends.circuits import Builder
from qlearn.backends.target import Target, counts_of
from qlearn.base.errors import DeviceError
from qlearn.base.measurements import Counts, Measurement, Request

MAX_GATES = 2_000_000
# Updates of an amplitude that take a simulator a few seconds.
_QUICK_WORK = 2e9


class DeviceBackend:
    """Each arm has a builder of circuits and a target, which arms may share."""

    def __init__(
        self, builders: Sequence[Builder], targets: Sequence[Target], rng: np.random.Generator
    ) -> None:
        self.builders = builders
        self.targets = targets
        self._rng = rng
        self._most_wires = {mixed: memory.most_wires(mixed) for mixed in (False, True)}

    def max_shots(self, arm: int) -> float:
        return self.targets[arm].profile.limits.shots

    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        profile, builder = self.targets[arm].profile, self.builders[arm]
        wires = builder.width(measurement)
        mend = "Use a smaller circuit or a larger device."
        if measurement.extra_wires:
            mend = "Use the method 'shallow', which adds no qubits, or ask for less precision."
        if profile.limits.wires is not None and wires > profile.limits.wires:
            return (
                f"{wires} qubits are needed, and {profile.name} has {profile.limits.wires}. {mend}"
            )
        most = self._most_wires[profile.plugin == "default.mixed"]
        if profile.local and (reason := memory.too_wide(wires, most, mend)):
            return reason
        if (gates := builder.gate_count(measurement, profile.matrices)) > MAX_GATES:
            return (
                f"One circuit would have about {gates:,} gates, and the limit is {MAX_GATES:,}. "
                "Ask for less precision, or use device='exact'."
            )
        return None

    def runs_readily(self, arm: int, measurement: Measurement) -> bool:
        """Whether the circuit is allowed, and would not keep a simulator busy for long."""
        profile, builder = self.targets[arm].profile, self.builders[arm]
        if self.refusal(arm, measurement):
            return False
        amplitudes = 2 ** builder.width(measurement)
        if profile.plugin == "default.mixed":
            # It holds a matrix, and takes far longer over each entry.
            amplitudes = 30 * amplitudes**2
        work = amplitudes * builder.gate_count(measurement, profile.matrices)
        return not profile.local or work <= _QUICK_WORK

    def run(self, requests: Sequence[Request]) -> Iterator[dict[int, Counts]]:
        by_target: dict[Target, list[int]] = defaultdict(list)
        for place, request in enumerate(requests):
            by_target[self.targets[request.arm]].append(place)
        for target, places in by_target.items():
            batch = [requests[place] for place in places]
            tapes = [
                self.builders[arm].tape(measurement, shots, target.profile.matrices)
                for arm, measurement, shots in batch
            ]
            for job in target.jobs(tapes):
                yield {
                    places[index]: self._outcomes(batch[index], counts_of(result))
                    for index, result in job.items()
                    if sum(result.values())
                }
                if not all(sum(result.values()) for result in job.values()):
                    raise DeviceError(f"{target.name} returned no shots for a circuit. Try again.")

    def _outcomes(self, request: Request, counts: Counts) -> Counts:
        return self.builders[request.arm].outcomes(request.measurement, counts, self._rng)
