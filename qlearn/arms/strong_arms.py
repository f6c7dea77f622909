"""The arms of a strong oracle: K single ones, and one more for all of them in superposition."""

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.arms.arm_set import ArmSet
from qlearn.arms.oracle_arms import MeanArm, OracleArm
from qlearn.arms.strong import StrongOracle
from qlearn.backends.arm import Arm
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.gradients import refuse_gradient
from qlearn.base.measurements import Counts, Measurement
from qlearn.base.search import Search

if TYPE_CHECKING:
    from pennylane.tape import QuantumScript

    from qlearn.arms.oracle import Oracle
    from qlearn.backends.simulator import Simulator


def strong_arm_set(strong: StrongOracle) -> ArmSet:
    """The last arm has no name. It takes the searches, so the ledger counts their queries apart."""
    if singles := strong.members:
        circuits = [each.oracle.plain for each in singles if not isinstance(each, MeanArm)]
    else:
        singles = [IndexArm(strong, index) for index in range(len(strong))]
        circuits = [strong.indexed.circuit]
    refuse_gradient(value for circuit in circuits for value in circuit.parameters)
    return ArmSet(strong.names, [*singles, SearchArm(strong)], strong.scale)


class IndexArm(OracleArm):
    """The user's circuit with its index set to one arm. It is only made if its gates run."""

    state_width = 1

    def __init__(self, strong: StrongOracle, index: int) -> None:
        self._strong, self._index = strong, index

    def fingerprint(self) -> str:
        return f"{self._strong.indexed.circuit.fingerprint}[{self._index}]"

    def angle(self, simulator: "Simulator | None" = None) -> float:
        return float(self._strong.indexed.angles[self._index])

    def device_for(self, named: Any) -> Any:
        return _device_for(self._strong, named)

    @cached_property
    def oracle(self) -> "Oracle":  # type: ignore[override]
        return self._strong.indexed.arm(self._index)


class SearchArm(Arm):
    """The index has the first wires, the arms the next, and the phase registers the rest."""

    def __init__(self, strong: StrongOracle) -> None:
        self._strong = strong

    def fingerprint(self) -> str:
        # The single arms' fingerprints say the rest.
        return "strong" if self._strong.members else f"index {self._strong.indexed.index_width}"

    def tape(self, measurement: Measurement, shots: int, matrices: bool) -> "QuantumScript":
        from pennylane import QueuingManager

        from qlearn.arms.tapes import counted
        from qlearn.templates.search import ThresholdSearch

        with QueuingManager.stop_recording():
            search, indexed = _search(measurement), self._strong.indexed
            register = range(indexed.circuit.width, self.width(search))
            gates = ThresholdSearch(indexed, register, search).decomposition()
        return counted(gates, [*range(indexed.index_width), *register[-search.read_wires :]], shots)

    def outcomes(
        self, measurement: Measurement, counts: Counts, rng: np.random.Generator
    ) -> Counts:
        search = _search(measurement)
        outcomes: Counter[int] = Counter()
        for both, count in counts.items():
            arm, reading = divmod(both, 2**search.read_wires)
            # Only noise can leave the index on a value that is no arm.
            is_found = reading in search.marked and arm < search.arms
            outcomes[arm + 1 if is_found else 0] += count
        return dict(outcomes)

    def width(self, measurement: Measurement) -> int:
        return self._strong.indexed.circuit.width + measurement.extra_wires

    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        search, circuit = _search(measurement), self._strong.indexed.circuit
        return search.queries * (len(circuit.gates) if matrices else self._portable_size)

    def angle(self, simulator: "Simulator | None" = None) -> Floats:
        """One for each single arm."""
        if members := self._strong.members:
            return np.array([each.angle(simulator) for each in members])
        return self._strong.indexed.angles[: len(self._strong)]

    def device_for(self, named: Any) -> Any:
        return _device_for(self._strong, named)

    @cached_property
    def _portable_size(self) -> int:
        from qlearn.circuits.gates import portable

        return len(portable(self._strong.indexed.circuit.gates))


def _search(measurement: Measurement) -> Search:
    if not isinstance(measurement, Search):
        raise InputError(f"Arms in superposition can be searched, but not given {measurement}.")
    return measurement


def _device_for(strong: StrongOracle, named: Any) -> Any:
    source = None if strong.members else strong.indexed.source
    return named if source is None else source.device_for(named)
