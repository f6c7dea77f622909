"""The circuits of an oracle with a reward: plain runs in any basis, and its block encoding."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from qlearn.arms.builders import OracleBuilder
from qlearn.arms.oracle import Oracle
from qlearn.backends.simulator import Simulator
from qlearn.backends.state_vectors import States, angle_of_mean, expectation
from qlearn.base.angles import Floats
from qlearn.base.measurements import Amplified, Measurement
from qlearn.base.rewards import Rotated
from qlearn.circuits.block_encoding import added_gates
from qlearn.circuits.original import Original


class RewardBuilder(OracleBuilder):
    """Where the reward takes a block encoding, even `Amplified(1)` runs it."""

    def __init__(self, oracle: Oracle, scale: tuple[float, float] | None, states: States) -> None:
        super().__init__(oracle, scale)
        self._states = states
        self._originals: dict[Rotated, Original] = {}
        if oracle.encoded:
            self.plain_run = Rotated((), oracle.plain.measured)

    def rotated(self, reading: Rotated) -> Original:
        # Drivers keep what they compile by the object.
        if reading not in self._originals:
            original = self._oracle.original
            basis = (*original.basis, *basis_gates(reading, original.labels))
            self._originals[reading] = replace(original, basis=basis)
        return self._originals[reading]

    def angle(self, simulator: Simulator) -> float:
        if terms := self._oracle.encoded:
            state = self._states.vector(self._oracle.state, partial(simulator.state, self._plain))
            mean = expectation(state, terms)
        else:
            law = self.reading_law(Rotated((), self._plain.measured), simulator)
            mean = float(law @ np.asarray(self._oracle.rewards))
        assert self._scale
        return angle_of_mean(mean, self._scale)

    def reading_law(self, reading: Rotated, simulator: Simulator) -> Floats:
        return self._states.law(self._oracle.state, partial(simulator.state, self._plain), reading)

    def width(self, measurement: Measurement) -> int:
        if isinstance(measurement, Rotated):
            return self._plain.width
        if self._oracle.encoded:
            return len(self._oracle.wires) + measurement.extra_wires
        return super().width(measurement)

    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        if isinstance(measurement, Rotated):
            return len(self._plain.gates) + len(measurement.gates)
        if terms := self._oracle.encoded:
            size = len(self._plain.gates) + added_gates(terms, self._plain.width)
            return measurement.queries * size
        return super().gate_count(measurement, matrices)

    @qml.QueuingManager.stop_recording()
    def tape(self, measurement: Measurement, shots: int, matrices: bool) -> QuantumScript:
        plain = self._plain
        if isinstance(measurement, Rotated):
            gates = [*plain.gates, *basis_gates(measurement, range(plain.width))]
            read = measurement.wires
            # A circuit's width is read from its last wire, which this basis may leave idle.
            if (last := plain.width - 1) not in {*read, *(w for gate in gates for w in gate.wires)}:
                gates.append(qml.Identity(last))
        elif self._oracle.encoded and measurement == Amplified(1):
            gates, read = list(self._circuit.gates), self._circuit.measured
        else:
            return super().tape(measurement, shots, matrices)
        return QuantumScript(gates, [qml.counts(wires=read)], shots=int(shots), trainable_params=[])


@qml.QueuingManager.stop_recording()
def basis_gates(reading: Rotated, labels: Any) -> list[Operator]:
    gates: list[Operator] = []
    for name, wires in reading.gates:
        on = [labels[wire] for wire in wires]
        if name == "CZ":
            # PennyLane would write it with two CNOTs.
            gates += [qml.Hadamard(on[1]), qml.CNOT(on), qml.Hadamard(on[1])]
        else:
            gates.append(qml.S(on) if name == "S" else qml.Hadamard(on))
    return gates
