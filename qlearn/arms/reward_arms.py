"""Arms with a reward: plain runs in any basis, and the flag qubit that Grover steps need."""

import hashlib
import math
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from qlearn.arms.oracle import Oracle
from qlearn.arms.oracle_arms import OracleArm
from qlearn.arms.tapes import counted
from qlearn.backends.arm import Arm
from qlearn.backends.simulator import Simulator, States, expectation
from qlearn.base.angles import Floats
from qlearn.base.bands import Band, InBand
from qlearn.base.measurements import Amplified, Counts, Measurement
from qlearn.base.rewards import PauliSum, Rotated
from qlearn.base.sorted_insertion import qubit_wise_parts
from qlearn.circuits.block_encoding import added_gates
from qlearn.circuits.original import Original


class RewardArm(OracleArm):
    """Each outcome has a reward. Its share of `scale` is the outcome's chance to be a success."""

    scale: tuple[float, float]

    def __init__(self, oracle: Oracle, scale: tuple[float, float], states: States) -> None:
        super().__init__(oracle)
        self.scale, self.states = scale, states
        self._originals: dict[Rotated, Original] = {}
        self._bands: dict[Band, RewardArm] = {}

    def on_scale(self, scale: tuple[float, float]) -> "RewardArm":
        return type(self)(self.oracle, scale, self.states)

    def band(self, shot: InBand) -> Arm:
        if self.oracle.rewards is None:
            return super().band(shot)
        if shot.band not in self._bands:
            self._bands[shot.band] = self.on_scale(shot.scale(self.oracle.rewards))
        return self._bands[shot.band]

    def fingerprint(self) -> str:
        return super().fingerprint() + hashlib.sha256(self._written_reward()).hexdigest()

    @qml.QueuingManager.stop_recording()
    def tape(self, measurement: Measurement, shots: int, matrices: bool) -> QuantumScript:
        plain = self.oracle.plain
        if isinstance(measurement, InBand):
            return self.band(measurement).tape(measurement.shot, shots, matrices)
        if not self._is_plain(measurement):
            return super().tape(measurement, shots, matrices)
        if not isinstance(measurement, Rotated):
            return counted(plain.gates, plain.measured, shots)
        gates = [*plain.gates, *basis_gates(measurement, range(plain.width))]
        used = {*measurement.wires, *(wire for gate in gates for wire in gate.wires)}
        # A circuit's width is read from its last wire, which this basis may leave idle.
        if (last := plain.width - 1) not in used:
            gates.append(qml.Identity(last))
        return counted(gates, measurement.wires, shots)

    def outcomes(
        self, measurement: Measurement, counts: Counts, rng: np.random.Generator
    ) -> Counts:
        if not measurement == self.plain_run == Amplified(1):
            return super().outcomes(measurement, counts, rng)
        # A coin for each shot does the work of the reward's flag qubit, with no noisy gates.
        successes = int(rng.binomial(list(counts.values()), self.chances[list(counts)]).sum())
        return {0: sum(counts.values()) - successes, 1: successes}

    def width(self, measurement: Measurement) -> int:
        return self.state_width if self._is_plain(measurement) else super().width(measurement)

    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        if isinstance(measurement, Rotated):
            return len(self.oracle.plain.gates) + len(measurement.gates)
        return super().gate_count(measurement, matrices)

    def angle(self, simulator: Simulator | None = None) -> float:
        mean, (low, high) = self._mean(simulator or self._simulator), self.scale
        return math.atan2(math.sqrt(max(mean - low, 0)), math.sqrt(max(high - mean, 0)))

    def reading_law(self, reading: Rotated, simulator: Simulator | None = None) -> Floats:
        oracle, simulator = self.oracle, simulator or self._simulator
        if self.why_irreversible:
            # It leaves no one state vector to read.
            return self.states.mixed_law(
                oracle.state, reading, lambda: simulator.run(self.tape(reading, 1, True))
            )
        return self.states.law(oracle.state, oracle.plain, simulator, reading)

    def plain_chance(self, law: Floats) -> float:
        return float(law @ self.chances)

    def as_written(self, measurement: Measurement) -> Original | None:
        if not isinstance(measurement, Rotated):
            return super().as_written(measurement)
        # Drivers keep what they compile by the object.
        if measurement not in self._originals:
            original = self.original
            basis = (*original.basis, *basis_gates(measurement, original.labels))
            self._originals[measurement] = replace(original, basis=basis)
        return self._originals[measurement]

    def _is_plain(self, measurement: Measurement) -> bool:
        """Whether it runs without the gates that turn the reward into a flag."""
        return isinstance(measurement, Rotated) or measurement == self.plain_run

    def _mean(self, simulator: Simulator) -> float:
        law = self.reading_law(Rotated((), self.oracle.plain.measured), simulator)
        # A band's scale is narrower than the range, and its flag is then certain past either end.
        return float(law @ np.clip(np.asarray(self.oracle.rewards), *self.scale))

    def _written_reward(self) -> bytes:
        return self.chances.round(12).tobytes()

    @property
    def _gates_per_query(self) -> int:
        # The flag takes a rotation and a CNOT for each outcome.
        return super()._gates_per_query + 2 * len(self.chances)

    @cached_property
    def chances(self) -> Floats:
        return cast(Floats, self.oracle.chances(self.scale))


class EncodedArm(RewardArm):
    """Its observable takes a block encoding to become a flag, so even `Amplified(1)` runs that."""

    def __init__(self, oracle: Oracle, scale: tuple[float, float], states: States) -> None:
        super().__init__(oracle, scale, states)
        self.plain_run = Rotated((), oracle.plain.measured)
        self._terms = cast(PauliSum, oracle.encoded)

    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        if self._is_plain(measurement):
            return super().gate_count(measurement, matrices)
        plain = self.oracle.plain
        return measurement.queries * (len(plain.gates) + added_gates(self._terms, plain.width))

    def _mean(self, simulator: Simulator) -> float:
        if self.why_irreversible:
            mean = self._terms.constant
            for group, weights in qubit_wise_parts(self._terms):
                law = self.reading_law(group.measurement, simulator)
                mean += float(law @ group.values(range(len(law))) @ weights)
            return mean
        state = self.states.vector(self.oracle.state, self.oracle.plain, simulator)
        return expectation(state, self._terms)

    def _written_reward(self) -> bytes:
        terms = self._terms
        # Adding zero turns −0.0 into 0.0.
        numbers = np.array([*terms.coefficients, terms.constant, *self.scale]) + 0.0
        return repr((terms.words, [f"{number:.10e}" for number in numbers])).encode()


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
