"""The exact results of circuits on a local device, for which it draws no shots."""

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.tape import QuantumScript

from qlearn.backends.drivers.driver import Task
from qlearn.backends.drivers.target import Target
from qlearn.base.angles import Floats
from qlearn.circuits.circuit import Circuit


@qml.QueuingManager.stop_recording()
def law_of(task: Task, target: Target) -> Floats | None:
    """The law of the wires that a task measures, or None if the device does not tell it."""
    wires = task.tape.measurements[0].wires
    # A copy of the tape would copy each gate, and a deep shot repeats a few gates many times.
    tape = QuantumScript(task.tape.operations, [qml.probs(wires=wires)], trainable_params=[])
    law = target.exact(task._replace(tape=tape))
    if law is None:
        return None
    # A density matrix rounds some zeros to below zero, and some devices have single precision.
    law = np.maximum(np.asarray(law, dtype=float), 0)
    return law / law.sum(axis=-1, keepdims=True)


class Simulator:
    """An ideal device that tells laws."""

    def __init__(self, target: Target) -> None:
        self.target = target

    def run(self, tape: QuantumScript) -> Floats:
        """The law of the wires that the tape measures."""
        law = law_of(Task(tape), self.target)
        assert law is not None
        return law

    @qml.QueuingManager.stop_recording()
    def law(self, circuit: Circuit) -> Floats:
        """The law of the circuit's measured wires."""
        readout = qml.probs(wires=circuit.measured)
        return self.run(QuantumScript(circuit.gates, [readout], trainable_params=[]))

    @qml.QueuingManager.stop_recording()
    def state(self, circuit: Circuit) -> NDArray[np.complex128]:
        """The state vector up to a global phase, with wire 0 most significant."""
        # A device without wires of its own holds those that it is shown, in that order.
        gates = [*(qml.RZ(0.0, wire) for wire in range(circuit.width)), *circuit.gates]
        tape = QuantumScript(gates, [qml.state()], trainable_params=[])
        state = np.asarray(self.target.exact(Task(tape)), dtype=complex)
        if state.ndim == 2:
            # Each column of a pure state's density matrix is a multiple of the state.
            state = state[:, state.diagonal().real.argmax()]
        # Any further wires of the device are still at 0.
        state = state.reshape(2**circuit.width, -1)[:, 0]
        return state / np.linalg.norm(state)
