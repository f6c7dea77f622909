"""Simulators whose plugins take no mid-circuit measurement, and only some channels."""

from collections.abc import Sequence
from typing import Any

import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.backends.branches import branching_law
from qlearn.backends.drivers.driver import Driver, Task
from qlearn.backends.drivers.wrappers import (
    behind_facade,
    is_transformed,
)
from qlearn.backends.memory import most_wires, too_wide
from qlearn.base.errors import TooLargeError
from qlearn.circuits.dynamic import CHANNEL, MID_CIRCUIT, deferred, is_dynamic, kind_of, needs_of


class DeferringDriver(Driver):
    """Puts off each measurement onto a qubit of its own, and gives channels as Kraus operators."""

    @property
    def takes_kraus(self) -> bool:
        raise NotImplementedError

    @property
    def non_unitary(self) -> frozenset[str]:
        """Deferring keeps the law only if the device adds no noise to the gates that it adds."""
        is_noisy = self.ready is not None and (
            is_transformed(self.ready) or any(self.noise_of(behind_facade(self.ready)))
        )
        return (frozenset() if is_noisy else MID_CIRCUIT).union([CHANNEL] * self.takes_kraus)

    def compile(self, tasks: Sequence[Task]) -> Any:
        return super().compile(list(map(self._deferred, tasks)))

    def exact(self, task: Task) -> Any:
        # Without shots, a state-vector simulator gives one trajectory of a channel.
        is_unitary = task.fringe or not needs_of(task.tape.operations)
        return super().exact(task) if is_unitary else branching_law(task.tape)

    @qml.QueuingManager.stop_recording()
    def fitted(self, task: Task, device: Any) -> QuantumScript:
        tape = super().fitted(task, device)
        return tape.copy(
            operations=[
                qml.QubitChannel(gate.kraus_matrices(), gate.wires) if kind_of(gate) else gate
                for gate in tape.operations
            ]
        )

    def _deferred(self, task: Task) -> Task:
        if not is_dynamic(task.tape.operations):
            return task
        tape = deferred(task.tape)
        width = len(tape.wires)
        if width > len(self.wires) > 0:
            raise TooLargeError(
                f"{self.profile.name} runs each mid-circuit measurement on a qubit of its own, so "
                f"it needs {width} wires. Make the device with those."
            )
        if reason := too_wide(width, most_wires(False), "Use qiskit.aer, or a smaller circuit."):
            raise TooLargeError(reason)
        return Task(tape)
