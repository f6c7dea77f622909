"""From a search of a strong oracle to a circuit, and from its counts back to outcomes."""

from collections import Counter
from functools import cached_property

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.arms.strong import StrongOracle
from qlearn.backends.simulator import Simulator
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.measurements import Amplified, Counts, Measurement
from qlearn.base.search import Search
from qlearn.circuits.gates import portable
from qlearn.circuits.original import Original
from qlearn.templates.search import ThresholdSearch

_NO_MEAN = "Arms in superposition can be searched, but have no one mean."


class SearchBuilder:
    """The index has the first wires, the arms the next, and the phase register the rest."""

    def __init__(self, oracle: StrongOracle) -> None:
        self._oracle = oracle
        self.original: Original | None = None
        self.state_width = 1
        self.plain_run: Measurement = Amplified(1)

    def angle(self, simulator: Simulator) -> float:
        raise InputError(_NO_MEAN)

    def plain_chance(self, law: Floats) -> float:
        raise InputError(_NO_MEAN)

    def width(self, measurement: Measurement) -> int:
        return self._oracle.indexed.circuit.width + measurement.extra_wires

    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        search, circuit = _search(measurement), self._oracle.indexed.circuit
        return search.queries * (len(circuit.gates) if matrices else self._portable_size)

    @qml.QueuingManager.stop_recording()
    def tape(self, measurement: Measurement, shots: int, matrices: bool) -> QuantumScript:
        search, indexed = _search(measurement), self._oracle.indexed
        wires = range(indexed.circuit.width)
        extra = range(len(wires), self.width(search))
        gates = ThresholdSearch(indexed, extra, search).decomposition()
        readout = qml.counts(wires=[*wires[: indexed.index_width], *extra])
        return QuantumScript(gates, [readout], shots=int(shots), trainable_params=[])

    def outcomes(
        self, measurement: Measurement, counts: Counts, rng: np.random.Generator
    ) -> Counts:
        search = _search(measurement)
        outcomes: Counter[int] = Counter()
        for both, count in counts.items():
            arm, reading = divmod(both, 2**search.extra_wires)
            # Only noise can leave the index on a value that is no arm.
            is_found = reading in search.threshold.marked and arm < search.arms
            outcomes[arm + 1 if is_found else 0] += count
        return dict(outcomes)

    @cached_property
    def _portable_size(self) -> int:
        return len(portable(self._oracle.indexed.circuit.gates))


def _search(measurement: Measurement) -> Search:
    if not isinstance(measurement, Search):
        raise InputError(f"Arms in superposition can be searched, but not given {measurement}.")
    return measurement
