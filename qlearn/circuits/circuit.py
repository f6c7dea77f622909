"""An oracle in standard form: gates on wires 0, 1, …, and the outcomes that succeed."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.operation import Channel, Operator

from qlearn.base.digests import rounded_bytes
from qlearn.circuits.dynamic import Branch, Measure, Reset, needs_of, nested

#: A gate on up to this many wires may be handled as a dense matrix.
DENSE_WIRES = 6


@dataclass(frozen=True, eq=False)
class Circuit:
    gates: tuple[Operator, ...]
    width: int
    #: Wires, and in a dynamic circuit also classical bits.
    measured: tuple[int, ...]
    #: Readings of the measured wires, the first wire most significant.
    good: tuple[int, ...]

    @property
    def parameters(self) -> list[Any]:
        return [value for gate in nested(self.gates) for value in gate.data]

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """What it has besides unitary gates, such as "a reset"."""
        return needs_of(self.gates)

    def placed(self, wires: Sequence[Any], parameters: Sequence[Any]) -> list[Operator]:
        """The gates on other wires, with other parameters."""
        return placed(self.gates, wires, parameters)

    def is_good(self) -> NDArray[np.bool_]:
        """For each basis state of all the wires, whether it succeeds."""
        states = np.arange(2**self.width)
        readings = np.zeros_like(states)
        for wire in self.measured:
            readings = 2 * readings + (states >> (self.width - 1 - wire) & 1)
        return np.isin(readings, self.good)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of what the circuit does, the same in every process."""
        digest = hashlib.sha256(repr((self.width, self.measured, self.good)).encode())
        for gate in nested(self.gates):
            digest.update(repr(gate.wires.labels).encode())
            if isinstance(gate, Branch):
                bits, rows = gate.condition
                digest.update(
                    repr((bits, sorted(rows), len(gate.then), len(gate.otherwise))).encode()
                )
                continue
            if isinstance(gate, Channel):
                arrays = gate.kraus_matrices()
            elif not isinstance(gate, Measure | Reset) and 0 < len(gate.wires) <= DENSE_WIRES:
                arrays = [gate.matrix()]
            else:
                digest.update(repr((gate.name, gate.hyperparameters)).encode())
                arrays = gate.data
            for array in qml.math.unwrap(arrays):
                digest.update(rounded_bytes(array))
        return digest.hexdigest()

    # PennyLane compares templates by their hyperparameters, and caches them by the text of those.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Circuit) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"Circuit({self.fingerprint[:16]})"


@qml.QueuingManager.stop_recording()
def placed(
    gates: Sequence[Operator], wires: Sequence[Any], parameters: Sequence[Any]
) -> list[Operator]:
    """Gates on wires 0, 1, …, moved to `wires` and given these parameters in turn."""
    labels, values = dict(enumerate(wires)), iter(parameters)
    bind = qml.ops.functions.bind_new_parameters
    bound = (bind(gate, [next(values) for _ in gate.data]) if gate.data else gate for gate in gates)
    return [gate.map_wires(labels) for gate in bound]
