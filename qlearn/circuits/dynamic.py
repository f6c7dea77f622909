"""The operations that have no inverse: measurements, resets, feed-forward and channels.

Classical bit k has the label ~k = −1 − k. No operation has a bit among its wires, but a final
measurement may read bits beside qubits.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import pennylane as qml
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript

from qlearn.base.errors import InputError, TooLargeError

#: What a device must be able to run, in the words of messages.
MEASUREMENT, RESET = "a mid-circuit measurement", "a reset"
FEED_FORWARD, CHANNEL = "a gate conditioned on a measurement", "a noise channel"
MID_CIRCUIT = frozenset({MEASUREMENT, RESET, FEED_FORWARD})
#: A condition is kept as a truth table, which doubles with each bit.
MOST_CONDITION_BITS = 16


class Condition(NamedTuple):
    """Holds where `bits` read one of the `rows`. A bit that is not yet written reads 0."""

    bits: tuple[Any, ...]
    rows: frozenset[tuple[int, ...]]

    @classmethod
    def of(cls, bits: Iterable[Any], holds: Callable[[dict[Any, int]], Any]) -> "Condition":
        bits = tuple(dict.fromkeys(bits))
        if len(bits) > MOST_CONDITION_BITS:
            raise TooLargeError(
                f"A condition may read at most {MOST_CONDITION_BITS} bits, not {len(bits)}. "
                "Split it into several."
            )
        rows = product((0, 1), repeat=len(bits))
        return cls(bits, frozenset(row for row in rows if holds(dict(zip(bits, row, strict=True)))))

    def holds(self, values: Mapping[Any, Any]) -> bool:
        return tuple(int(values.get(bit, 0)) for bit in self.bits) in self.rows


class Measure(Operator):
    """Measures its wire into `bit`."""

    def __init__(self, wires: Any, bit: int) -> None:
        super().__init__(wires=wires)
        self.bit = self.hyperparameters["bit"] = bit


class Reset(Operator):
    num_wires = 1


class Branch(Operator):
    """Applies the gates `then` if the condition holds, and else those of `otherwise`."""

    def __init__(
        self, condition: Condition, then: Iterable[Operator], otherwise: Iterable[Operator] = ()
    ) -> None:
        self.condition, self.then, self.otherwise = condition, tuple(then), tuple(otherwise)
        wires = (wire for gate in (*self.then, *self.otherwise) for wire in gate.wires)
        super().__init__(wires=list(dict.fromkeys(wires)))
        self.hyperparameters.update(condition=condition, then=self.then, otherwise=self.otherwise)

    @qml.QueuingManager.stop_recording()
    def rewritten(self, rewrite: Callable[[Sequence[Operator]], Iterable[Operator]]) -> "Branch":
        return Branch(self.condition, rewrite(self.then), rewrite(self.otherwise))

    def map_wires(self, wire_map: dict[Any, Any]) -> "Branch":
        return self.rewritten(lambda gates: [gate.map_wires(wire_map) for gate in gates])


def is_bit(label: Any) -> bool:
    return isinstance(label, Integral) and int(label) < 0


def nested(gates: Iterable[Operator]) -> Iterator[Operator]:
    """Each operation, and after a branch those within it."""
    for gate in gates:
        yield gate
        if isinstance(gate, Branch):
            yield from nested((*gate.then, *gate.otherwise))


def kind_of(gate: Operator) -> str | None:
    """None for a unitary gate."""
    kinds = {Measure: MEASUREMENT, Reset: RESET, Branch: FEED_FORWARD}
    return CHANNEL if isinstance(gate, Channel) else kinds.get(type(gate))


def needs_of(gates: Iterable[Operator]) -> tuple[str, ...]:
    """The kinds of operation without an inverse, in the order of their first use."""
    return tuple(kind for kind in dict.fromkeys(map(kind_of, nested(gates))) if kind)


def is_dynamic(gates: Iterable[Operator]) -> bool:
    return any(isinstance(gate, Measure | Reset | Branch) for gate in gates)


@qml.QueuingManager.stop_recording()
def in_pennylane(tape: QuantumScript) -> QuantumScript:
    """A tape that ends in `qml.counts`, written with `qml.measure` and `qml.cond`."""
    if not is_dynamic(tape.operations):
        return tape
    operations: list[Operator] = []
    latest: dict[Any, Any] = {}

    def measured(wire: Any) -> Any:
        operations.append(qml.ops.MidMeasure(wire, meas_uid=f"{len(operations):09}"))
        return operations[-1]

    def write(gates: Iterable[Operator], tests: list[tuple[Condition, bool]]) -> None:
        for gate in gates:
            if isinstance(gate, Branch):
                write(gate.then, [*tests, (gate.condition, True)])
                write(gate.otherwise, [*tests, (gate.condition, False)])
            elif isinstance(gate, Measure | Reset) and tests:
                raise InputError(
                    "PennyLane cannot run a measurement or a reset under a condition shot by shot. "
                    "Use qiskit.aer, or leave shortcut on."
                )
            elif isinstance(gate, Measure):
                latest[gate.bit] = measured(gate.wires)
            elif isinstance(gate, Reset):
                test = qml.ops.MeasurementValue([measured(gate.wires)], lambda bit: bit)
                operations.append(qml.ops.Conditional(test, qml.X(gate.wires)))
            else:
                operations.extend(_conditioned(gate, tests, latest))

    write(tape.operations, [])
    (final,) = tape.measurements
    if any(wire in latest for wire in final.wires):
        reads = [latest[wire] if wire in latest else measured(wire) for wire in final.wires]
        final = qml.counts([qml.ops.MeasurementValue([each]) for each in reads])
    return QuantumScript(operations, [final], shots=tape.shots, trainable_params=[])


@qml.QueuingManager.stop_recording()
def deferred(tape: QuantumScript) -> QuantumScript:
    """The same counts with no measurement before the end, on wires 0, 1, … that may be more."""
    (tape,), _ = qml.defer_measurements(in_pennylane(tape))
    tape = tape.copy(measurements=[qml.counts(wires=tape.measurements[0].wires)])
    (tape,), _ = qml.map_wires(tape, {wire: place for place, wire in enumerate(tape.wires)})
    return tape


def _conditioned(
    gate: Operator, tests: list[tuple[Condition, bool]], latest: dict[Any, Any]
) -> list[Operator]:
    bits = [bit for bit in latest if any(bit in condition.bits for condition, _ in tests)]

    def holds(*values: Any) -> bool:
        read = dict(zip(bits, values, strict=True))
        return all(condition.holds(read) == wanted for condition, wanted in tests)

    if not bits:
        return [gate] if holds() else []
    value = qml.ops.MeasurementValue([latest[bit] for bit in bits], holds)
    return [qml.ops.Conditional(value, copy.copy(gate))]
