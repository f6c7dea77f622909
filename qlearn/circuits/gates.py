"""The form of a circuit that every plugin runs alike, and simulated noise on it."""

from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from typing import Any

import pennylane as qml
from pennylane.operation import Operator

from qlearn.base.channels import Channels
from qlearn.base.errors import InputError
from qlearn.circuits.dynamic import Branch, Measure, is_bit, is_dynamic, kind_of, nested

_ROTATIONS = frozenset({"RX", "RY", "RZ", "PhaseShift"})
PORTABLE = _ROTATIONS | {"Hadamard", "PauliX", "PauliY", "PauliZ", "S", "T", "CNOT"}
_WITHOUT_EFFECT = frozenset({"GlobalPhase", "Identity", "Barrier"})


@qml.QueuingManager.stop_recording()
def portable(operations: Iterable[Operator], keep: Container[str] = PORTABLE) -> list[Operator]:
    """The same circuit up to a global phase, in one-qubit gates and CNOT, or those in `keep`."""
    # Templates repeat one Grover step many times; it is decomposed once.
    done: dict[int, tuple[Operator, list[Operator]]] = {}

    def expand(operation: Operator) -> list[Operator]:
        if isinstance(operation, Branch):
            return [operation.rewritten(lambda gates: portable(gates, keep))]
        if operation.name in keep or kind_of(operation):
            return [operation]
        if operation.name in _WITHOUT_EFFECT:
            return []
        if id(operation) not in done:
            if not operation.has_decomposition:
                raise InputError(
                    f"{operation.name} cannot be written in one-qubit gates and CNOT, which this "
                    "device needs. Give it a decomposition, or use lightning.qubit."
                )
            if (
                keep is PORTABLE
                and isinstance(operation, qml.ops.Controlled)
                and not operation.data
            ):
                gates = _controlled(operation)
            else:
                gates = [gate for part in operation.decomposition() for gate in expand(part)]
            done[id(operation)] = operation, gates
        return done[id(operation)][1]

    return [gate for operation in operations for gate in expand(operation)]


@lru_cache(maxsize=64)
def _controlled(operation: Operator) -> list[Operator]:
    """A reflection on twenty wires takes a second to decompose, and every arm has the same ones."""
    return portable(operation.decomposition())


def gate_counts(operations: Iterable[Operator]) -> tuple[int, int]:
    """The one-qubit gates and the CNOTs of the portable form."""
    widths = [len(gate.wires) for gate in nested(portable(operations)) if not kind_of(gate)]
    return widths.count(1), widths.count(2)


@qml.QueuingManager.stop_recording()
def with_noise(gates: list[Operator], measured: Any, channels: Channels) -> list[Operator]:
    """Portable gates as a device with these channels would apply them."""
    if channels == Channels():
        return gates

    def applied(gate: Operator) -> Iterator[Operator]:
        if isinstance(gate, Measure) and channels.readout:
            yield qml.BitFlip(channels.readout, gate.wires)
        if isinstance(gate, Branch):
            gate = gate.rewritten(lambda inner: with_noise(list(inner), (), channels))
        if kind_of(gate):
            yield gate
            return
        if gate.name in _ROTATIONS:
            gate = type(gate)(gate.data[0] * (1 + channels.over_rotation), gate.wires)
        yield gate
        for wire in gate.wires:
            if channels.depolarizing:
                yield qml.DepolarizingChannel(channels.depolarizing, wire)
            if channels.amplitude_damping:
                yield qml.AmplitudeDamping(channels.amplitude_damping, wire)

    # A deep shot repeats a few gates many times.
    distinct = {id(gate): gate for gate in gates}
    forms = {key: list(applied(gate)) for key, gate in distinct.items()}
    noisy = [each for gate in gates for each in forms[id(gate)]]
    if channels.readout:
        qubits = [wire for wire in measured if not (is_bit(wire) and is_dynamic(gates))]
        noisy += [qml.BitFlip(channels.readout, wire) for wire in qubits]
    return noisy
