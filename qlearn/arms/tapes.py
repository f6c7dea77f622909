"""The circuit of each kind of measurement, on a unitary with good outcomes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.base.errors import InputError
from qlearn.base.measurements import Amplified, Fringe, Measurement, Qpe, Tapered
from qlearn.circuits.circuit import Circuit
from qlearn.circuits.gates import portable
from qlearn.templates.amplification import OutcomePhase
from qlearn.templates.blocks import Gates, GroverGates, inverse, sign_flip
from qlearn.templates.estimation import AmplitudeEstimation, TaperedAmplitudeEstimation


class Tapes:
    """Builds each part once, so that all depths share its gates."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._steps: dict[bool, tuple[GroverGates, Gates]] = {}

    @qml.QueuingManager.stop_recording()
    def of(self, measurement: Measurement, shots: int, matrices: bool) -> QuantumScript:
        circuit = self._circuit
        # A shot of even depth ends with the inverse, and fails only if every wire reads 0.
        read = circuit.measured if measurement.queries % 2 else range(circuit.width)
        register = range(circuit.width, circuit.width + measurement.extra_wires)
        match measurement:
            case Fringe():
                gates = self._fringes.of(measurement)
            case Amplified(1):
                gates = list(circuit.gates)
            case Amplified(queries):
                gates = self._amplified(queries, matrices)
            case Qpe():
                gates = AmplitudeEstimation(self._oracle(matrices), register).decomposition()
            case Tapered():
                oracle = self._oracle(matrices)
                gates = TaperedAmplitudeEstimation(oracle, register, measurement).decomposition()
            case _:
                raise InputError(f"No circuit is known for {measurement}. Use device='exact'.")
        return counted(gates, register or read, shots)

    @cached_property
    def portable_step_size(self) -> int:
        """The one-qubit gates and CNOTs in a Grover step."""
        return len(portable(self._parts(True)[1]))

    def _amplified(self, queries: int, matrices: bool) -> Gates:
        parts, step = self._parts(matrices)
        gates = parts.forward + step * ((queries - 1) // 2)
        return gates if queries % 2 else gates + parts.flip_good() + parts.backward

    def _parts(self, matrices: bool) -> tuple[GroverGates, Gates]:
        """The parts of the Grover iterate, and one whole step."""
        if matrices not in self._steps:
            circuit = self._oracle(matrices)
            wires = range(circuit.width)
            parts = GroverGates(list(circuit.gates), wires, circuit.measured, circuit.good)
            self._steps[matrices] = parts, parts.step()
        return self._steps[matrices]

    def _oracle(self, matrices: bool) -> Circuit:
        return self._circuit if matrices else self._shielded

    @cached_property
    def _shielded(self) -> Circuit:
        """Between barriers, so that no compiler cancels the oracle against its inverse."""
        barrier = qml.Barrier(range(self._circuit.width))
        return replace(self._circuit, gates=(barrier, *self._circuit.gates, barrier))

    @cached_property
    def _fringes(self) -> "_FringeGates":
        return _FringeGates(self._circuit)


@qml.QueuingManager.stop_recording()
def counted(
    gates: Sequence[qml.operation.Operator], wires: Sequence[int], shots: int
) -> QuantumScript:
    """The tape that runs the gates, and counts what the wires read."""
    return QuantumScript(
        list(gates), [qml.counts(wires=wires)], shots=int(shots), trainable_params=[]
    )


class _FringeGates:
    """The circuits of a mitigated run: the same few pieces at every depth, between barriers."""

    def __init__(self, circuit: Circuit) -> None:
        wires, oracle = range(circuit.width), portable(circuit.gates)

        def piece(gates: Gates) -> Gates:
            return [*portable(gates), qml.Barrier(wires)]

        forward, backward = piece(oracle), piece(inverse(oracle))
        self._first = forward
        self._even = piece(sign_flip(circuit.good, circuit.measured)) + backward
        self._step = self._even + piece(sign_flip([0], wires)) + forward
        quarter = (
            piece([OutcomePhase(np.pi / 2, wires=circuit.measured, outcomes=circuit.good)])
            + backward
        )
        self._shifted = {
            shift: quarter
            + piece([OutcomePhase(-shift * np.pi / 2, wires=wires, outcomes=(0,))])
            + forward
            for shift in (1, -1)
        }

    def of(self, shot: Fringe) -> Gates:
        steps, is_even = divmod(shot.queries - 1, 2)
        start = self._first + self._shifted.get(shot.shift, [])
        return start + self._step * (steps - abs(shot.shift)) + self._even * is_even
