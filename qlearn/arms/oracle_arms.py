"""Arms whose shots succeed or fail. A plain mean needs no PennyLane until a circuit runs."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.backends.arm import Arm
from qlearn.base.angles import Floats
from qlearn.base.measurements import Amplified, Counts, Fringe, Measurement

if TYPE_CHECKING:
    from pennylane.tape import QuantumScript

    from qlearn.arms.oracle import Oracle
    from qlearn.arms.tapes import Tapes
    from qlearn.backends.simulator import Simulator
    from qlearn.circuits.circuit import Circuit
    from qlearn.circuits.original import Original


class OracleArm(Arm):
    """The oracle has the first wires, and a phase register the ones after."""

    def __init__(self, oracle: "Oracle") -> None:
        self.oracle = oracle
        self.why_irreversible, self.needs = oracle.why_irreversible, oracle.plain.needs

    def fingerprint(self) -> str:
        return self.oracle.plain.fingerprint

    def tape(self, measurement: Measurement, shots: int, matrices: bool) -> "QuantumScript":
        return self._tapes.of(measurement, shots, matrices)

    def outcomes(
        self, measurement: Measurement, counts: Counts, rng: np.random.Generator
    ) -> Counts:
        if not isinstance(measurement, Amplified):
            return counts
        shots = sum(counts.values())
        if measurement.queries % 2 == 0:
            successes = shots - counts.get(0, 0)
        else:
            successes = sum(count for outcome, count in counts.items() if outcome in self._good)
        return {0: shots - successes, 1: successes}

    def width(self, measurement: Measurement) -> int:
        return len(self.oracle.wires) + measurement.extra_wires

    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        if measurement.queries == 1 and not isinstance(measurement, Fringe):
            return len(self.oracle.plain.gates)
        if not matrices:
            return measurement.queries * self._tapes.portable_step_size // 2
        return measurement.queries * self._gates_per_query

    def angle(self, simulator: "Simulator | None" = None) -> float:
        plain = self.oracle.plain
        law = (simulator or self._simulator).law(plain)
        # From both sides, so that an angle near π/2 keeps its digits.
        good, bad = self.plain_chance(law), np.delete(law, plain.good).sum()
        return math.atan2(math.sqrt(good), math.sqrt(bad))

    def plain_chance(self, law: Floats) -> float:
        return float(law[list(self.oracle.plain.good)].sum())

    @property
    def state_width(self) -> int:
        return self.oracle.plain.width

    @property
    def original(self) -> "Original":
        return self.oracle.original

    def device_for(self, named: Any) -> Any:
        return self.oracle.device_for(named)

    @cached_property
    def circuit(self) -> "Circuit":
        """With any gates that turn a reward into a flag, which may be very many."""
        return self.oracle.flagged(self.scale)

    @property
    def _gates_per_query(self) -> int:
        # A sign flip takes an X on each side of half its wires, and a step has two queries.
        plain = self.oracle.plain
        return len(plain.gates) + (plain.width + len(plain.good) * len(plain.measured)) // 2

    @cached_property
    def _good(self) -> frozenset[int]:
        return frozenset(self.circuit.good)

    @cached_property
    def _tapes(self) -> "Tapes":
        from qlearn.arms.tapes import Tapes

        return Tapes(self.circuit)

    @cached_property
    def _simulator(self) -> "Simulator":
        from qlearn.backends.simulator import Simulator

        return Simulator.holding(self.state_width)


class MeanArm(OracleArm):
    """One of perhaps very many plain means, whose oracle is only made if its gates have to run."""

    state_width = 1

    def __init__(self, mean: float) -> None:
        self.mean = mean

    def fingerprint(self) -> str:
        return repr(self.mean)

    def angle(self, simulator: "Simulator | None" = None) -> float:
        return math.atan2(math.sqrt(self.mean), math.sqrt(1 - self.mean))

    def device_for(self, named: Any) -> Any:
        return named

    @cached_property
    def oracle(self) -> "Oracle":  # type: ignore[override]
        from qlearn.arms.oracle import Oracle

        return Oracle.bernoulli(self.mean)
