"""From a measurement on an oracle to a circuit, and from its counts back to outcomes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.arms.oracle import Oracle
from qlearn.backends.fringes import FringeGates
from qlearn.backends.simulator import Simulator
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.measurements import Amplified, Counts, Fringe, Measurement, Qpe, Tapered
from qlearn.circuits.circuit import Circuit
from qlearn.circuits.gates import portable
from qlearn.circuits.original import Original
from qlearn.templates.blocks import Gates, GroverGates
from qlearn.templates.estimation import AmplitudeEstimation, TaperedAmplitudeEstimation


class OracleBuilder:
    """The oracle has the first wires, and a phase register the ones after."""

    plain_run: Measurement = Amplified(1)

    def __init__(self, oracle: Oracle, scale: tuple[float, float] | None = None) -> None:
        self._oracle, self._scale = oracle, scale
        self.state_width = oracle.plain.width

    @property
    def original(self) -> Original | None:
        return self._oracle.original

    def angle(self, simulator: Simulator) -> float:
        law, chances = simulator.law(self._plain), self._chances
        # From both sides, so that an angle near π/2 keeps its digits.
        if chances is None:
            good, bad = law[list(self._plain.good)].sum(), np.delete(law, self._plain.good).sum()
        else:
            good, bad = law @ chances, law @ (1 - chances)
        return math.atan2(math.sqrt(good), math.sqrt(bad))

    def width(self, measurement: Measurement) -> int:
        if measurement == Amplified(1):
            return self._plain.width
        return len(self._oracle.wires) + measurement.extra_wires

    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        plain = self._plain
        if measurement.queries == 1 and not isinstance(measurement, Fringe):
            return len(plain.gates)
        if not matrices:
            return measurement.queries * self._portable_step_size // 2
        # A reward's flag takes a rotation and a CNOT for each outcome, and a flip an X on each side
        # of half its wires.
        marking = 0 if self._chances is None else 2 * len(self._chances)
        flips = plain.width + len(plain.good) * len(plain.measured)
        return measurement.queries * (len(plain.gates) + marking + flips // 2)

    @qml.QueuingManager.stop_recording()
    def tape(self, measurement: Measurement, shots: int, matrices: bool) -> QuantumScript:
        wires = range(len(self._oracle.wires))
        match measurement:
            case Fringe(queries):
                read = self._circuit.measured if queries % 2 else range(self._circuit.width)
                return _counted(self._fringes.of(measurement), read, shots)
            case Amplified(1):
                return _counted(list(self._plain.gates), self._plain.measured, shots)
        circuit = self._circuit if matrices else self._shielded
        extra = range(circuit.width, circuit.width + measurement.extra_wires)
        match measurement:
            case Amplified(queries):
                gates = self._amplified(queries, circuit)
                return _counted(gates, circuit.measured if queries % 2 else wires, shots)
            case Qpe():
                gates = AmplitudeEstimation(circuit, extra).decomposition()
            case Tapered():
                gates = TaperedAmplitudeEstimation(circuit, extra, measurement).decomposition()
            case _:
                raise InputError(f"No circuit is known for {measurement}. Use device='exact'.")
        return _counted(gates, extra, shots)

    def outcomes(
        self, measurement: Measurement, counts: Counts, rng: np.random.Generator
    ) -> Counts:
        if not isinstance(measurement, Amplified):
            return counts
        shots = sum(counts.values())
        if measurement.queries % 2 == 0:
            successes = shots - counts.get(0, 0)
        elif measurement == Amplified(1) and self._chances is not None:
            # A coin for each shot does the work of the reward's flag qubit, with no noisy gates.
            successes = int(rng.binomial(list(counts.values()), self._chances[list(counts)]).sum())
        else:
            successes = sum(count for outcome, count in counts.items() if outcome in self._good)
        return {0: shots - successes, 1: successes}

    def plain_chance(self, law: Floats) -> float:
        if self._chances is None:
            return float(law[list(self._plain.good)].sum())
        return float(law @ self._chances)

    def _amplified(self, queries: int, circuit: Circuit) -> Gates:
        parts, step = self._parts(circuit)
        gates = parts.forward + step * ((queries - 1) // 2)
        return gates if queries % 2 else gates + parts.flip_good() + parts.backward

    @property
    def _plain(self) -> Circuit:
        return self._oracle.plain

    @cached_property
    def _chances(self) -> Floats | None:
        return self._oracle.chances(self._scale)

    @cached_property
    def _steps(self) -> dict[int, tuple[GroverGates, Gates]]:
        return {}

    @cached_property
    def _circuit(self) -> Circuit:
        """With the gates that turn a reward into a flag, which may be very many."""
        return self._oracle.standard(self._scale)

    @cached_property
    def _good(self) -> frozenset[int]:
        return frozenset(self._circuit.good)

    @cached_property
    def _shielded(self) -> Circuit:
        """Between barriers, so that no compiler cancels the oracle against its inverse."""
        barrier = qml.Barrier(range(self._circuit.width))
        return replace(self._circuit, gates=(barrier, *self._circuit.gates, barrier))

    def _parts(self, circuit: Circuit) -> tuple[GroverGates, Gates]:
        """The parts of the Grover iterate, and one whole step."""
        if id(circuit) not in self._steps:
            wires = range(circuit.width)
            parts = GroverGates(list(circuit.gates), wires, circuit.measured, circuit.good)
            self._steps[id(circuit)] = parts, parts.step()
        return self._steps[id(circuit)]

    @cached_property
    def _fringes(self) -> FringeGates:
        return FringeGates(self._circuit)

    @cached_property
    def _portable_step_size(self) -> int:
        return len(portable(self._parts(self._circuit)[1]))


class KnownAngleBuilder(OracleBuilder):
    """For one of very many arms, whose oracle is only made if its gates have to run."""

    _scale, state_width = None, 1

    def __init__(self, make: Callable[[], Oracle], angle: float) -> None:
        self._make, self._angle = make, angle

    def angle(self, simulator: Simulator) -> float:
        return self._angle

    @cached_property
    def _oracle(self) -> Oracle:  # type: ignore[override]
        return self._make()


def _counted(gates: Gates, wires: range | tuple[int, ...], shots: int) -> QuantumScript:
    return QuantumScript(gates, [qml.counts(wires=wires)], shots=int(shots), trainable_params=[])
