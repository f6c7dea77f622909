"""From whatever PennyLane calls a circuit to its gates, its measurement and its device."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import pennylane as qml
from pennylane.measurements import (
    ExpectationMP,
    MeasurementProcess,
    ProbabilityMP,
    SampleMeasurement,
)
from pennylane.operation import Operator, StatePrepBase
from pennylane.tape import QuantumScript

from qlearn.base.errors import InputError
from qlearn.circuits.dynamic import Measure, is_bit, is_dynamic
from qlearn.circuits.qnodes import Followed, follow
from qlearn.circuits.unitary import (
    MARKS,
    refuse_batch,
    standard_gates,
    unitary_gates,
    with_own_parameters,
)
from qlearn.circuits.wire_order import WireOrders, lone_order, returned_orders

_PAULIS = {"X": qml.X, "Y": qml.Y, "Z": qml.Z}


@dataclass(frozen=True)
class Recording:
    #: Each operation as it was written, or None if it cannot be kept so, with its standard gates.
    steps: list[tuple[Operator | None, list[Operator]]]
    #: Every wire that the circuit names: numbers in rising order, other labels as first used.
    wires: list[Any]
    #: The wires that the circuit itself reads out, in its order, if it says.
    measured: list[Any]
    measurements: list[MeasurementProcess]
    #: The wires of a `qml.measure` that no gate follows.
    collapsed: list[Any]
    #: Those of the QNodes that it is, or calls.
    devices: list[Any]
    orders: WireOrders
    #: For each wire that a transform has moved by routing, where it ends.
    moved: dict[Any, Any]
    #: For "m0", "m1", …: the bit of that `qml.measure`, or its wire if no gate follows.
    named_bits: dict[str, Any]

    @property
    def is_dynamic(self) -> bool:
        return is_dynamic(self.gates)

    @property
    def gates(self) -> list[Operator]:
        return [gate for _, gates in self.steps for gate in gates]

    def as_written(self, wires: set[Any]) -> Iterator[Operator]:
        """The author's own operations, but for what they do on idle wires outside `wires`."""
        for written, gates in self.steps:
            yield from [written] if written is not None and wires >= set(written.wires) else gates

    def measurement_within(self, wires: set[Any]) -> MeasurementProcess | None:
        """The one final measurement, if it can be sampled on these wires."""
        if len(self.measurements) != 1 or not isinstance(self.measurements[0], SampleMeasurement):
            return None
        if self.is_dynamic:
            return None
        (final,) = self.measurements
        if final.mv is None and wires >= set(final.wires):
            return final
        kept = qml.wires.Wires([wire for wire in final.wires if wire in wires])
        return type(final)(wires=kept) if kept and final.obs is final.mv is None else None

    @qml.QueuingManager.stop_recording()
    def basis(self, read: Sequence[Any]) -> list[Operator]:
        """The gates that turn the final measurement's basis into bits, on the wires `read`."""
        bases: dict[Any, set[Any]] = {wire: set() for wire in read}
        for final in self.measurements:
            for factor in _factors(final, read):
                for wire in set(read) & set(factor.wires):
                    bases[wire].add(factor)
        if mixed := [wire for wire, factors in bases.items() if len(factors) > 1]:
            raise InputError(
                f"The circuit ends by measuring the wires {mixed} in more than one basis, so their "
                "bits have no one meaning. Return qml.probs for the basis that you mean."
            )
        factors = dict.fromkeys(factor for each in bases.values() for factor in each)
        gates = list(unitary_gates(gate for each in factors for gate in each.diagonalizing_gates()))
        return [*self.collapses(wire for gate in gates for wire in gate.wires), *gates]

    @qml.QueuingManager.stop_recording()
    def collapses(self, turned: Iterable[Any]) -> list[Operator]:
        """A `qml.measure` may be dropped only where its wire is later read in the same basis."""
        turned = set(turned)
        return [Measure([wire], ~k) for k, wire in enumerate(self.collapsed) if wire in turned]

    def check_not_moved(self, named: Iterable[Any]) -> None:
        for wire in named:
            if wire in self.moved:
                raise InputError(
                    f"The transform transpile moves wire {wire!r} to wire {self.moved[wire]!r}, so "
                    f"{wire!r} could mean either. Let the QNode's own measurement name the wires, "
                    "or leave the transform out."
                )


def _factors(final: MeasurementProcess, read: Sequence[Any]) -> Iterator[Operator]:
    """Observables whose bases together make up a measurement's."""
    if final.obs is None:
        yield from map(qml.Z, final.wires or read)
        return
    sentence = final.obs.pauli_rep
    if sentence is not None and (len(sentence) == 1 or not isinstance(final, ProbabilityMP)):
        yield from (_PAULIS[axis](wire) for word in sentence for wire, axis in word.items())
    elif final.obs.has_diagonalizing_gates:
        yield final.obs
    else:
        raise InputError(f"{final.obs.name} has no basis to read bits in. Return qml.probs.")


def record(circuit: Any) -> Recording:
    followed = _followed(circuit)
    tape, devices = followed.tape, followed.devices
    _refuse_computed_bits(tape.measurements)
    with qml.QueuingManager.stop_recording():
        written = list(_flattened(tape.operations))
        operations, collapsed = _without_final_measurements(written)
        bits: dict[str, int] = {}
        steps = []
        for each in operations:
            if isinstance(each, qml.ops.MidMeasure):
                if each.meas_uid in bits:
                    raise InputError("Two measurements have one id. Make each with qml.measure.")
                bits[each.meas_uid] = ~len(bits)
            steps.append((_kept(each), standard_gates(each, bits)))
    gates = [gate for _, gates in steps for gate in gates]
    # Inside a QNode, such as a Torch layer, a batch of inputs may set the parameters.
    if not qml.QueuingManager.recording():
        refuse_batch(operations)
    if not collapsed:
        followed.check(operations if bits else gates)
    wires = list(tape.wires)
    mid = [each for each in written if isinstance(each, qml.ops.MidMeasure)]
    named = {f"m{k}": bits.get(each.meas_uid, each.wires[0]) for k, each in enumerate(mid)}
    named = {name: label for name, label in named.items() if name not in wires}
    if is_dynamic(gates):
        if any(map(is_bit, wires)):
            raise InputError(
                "A dynamic circuit cannot have negative numbers as wires. Rename them."
            )
        tape = tape.copy(measurements=[_on_bits(each, bits) for each in tape.measurements])
    if all(isinstance(wire, Integral) for wire in wires):
        wires.sort()
    measured, returned = lone_order(tape, devices) or collapsed, returned_orders(tape, devices)
    of_device = [] if measured or not devices else list(devices[-1].wires or ())
    if isinstance(circuit, qml.QNode):
        measured = measured or of_device
    wires = list(dict.fromkeys(wires + measured))
    # With measurements and nothing returned, a rule could be about their bits or about the wires.
    default = measured or ([] if bits and not returned else wires)
    orders = WireOrders(
        default, returned, [] if returned else of_device, [*dict.fromkeys([*wires, *bits.values()])]
    )
    wires = [wire for wire in wires if wire not in bits.values()]
    finals = list(tape.measurements)
    moved = followed.moved
    return Recording(steps, wires, measured, finals, collapsed, devices, orders, moved, named)


@qml.QueuingManager.stop_recording()
def _on_bits(final: MeasurementProcess, bits: dict[str, int]) -> MeasurementProcess:
    """A measurement of the values of `qml.measure`, as one of their bits' labels."""
    if final.mv is None:
        return final
    values = final.mv if isinstance(final.mv, list) else [final.mv]
    read = [bits.get(each.meas_uid) for value in values for each in value.measurements]
    if None in read or len(set(read)) < len(read):
        raise InputError("The circuit must return only its own measured bits, and each once.")
    if isinstance(final, ExpectationMP):
        return qml.expval((qml.I(read) - qml.Z(read)) / 2)
    return qml.probs(wires=read)


def _refuse_computed_bits(finals: Iterable[MeasurementProcess]) -> None:
    for final in finals:
        values = [] if final.mv is None else final.mv if isinstance(final.mv, list) else [final.mv]
        if any(value.has_processing for value in values):
            raise InputError(
                "The circuit computes with its measured bits. Return the bits themselves, and say "
                "what they are worth with good= or reward=."
            )


def _flattened(operations: Iterable[Any]) -> Iterator[Operator]:
    for operation in operations:
        if isinstance(operation, QuantumScript):
            yield from _flattened(operation.operations)
        elif not isinstance(operation, MARKS):
            yield operation


def _without_final_measurements(operations: list[Operator]) -> tuple[list[Operator], list[Any]]:
    """The other operations, and the wires of those measurements in their order.

    If the circuit is dynamic even without them, it keeps them all.
    """
    kept, collapsed, busy = [], [], set()
    for each in reversed(operations):
        only_reads = isinstance(each, qml.ops.MidMeasure) and not each.reset
        if only_reads and each.postselect is None and each.wires[0] not in busy:
            collapsed.append(each.wires[0])
        else:
            kept.append(each)
            busy.update(each.wires)
    if any(isinstance(each, qml.ops.MidMeasure | qml.ops.Conditional) for each in kept):
        return operations, []
    return kept[::-1], list(dict.fromkeys(reversed(collapsed)))


def _kept(operation: Operator) -> Operator | None:
    """The operation, where a noisy device may treat it otherwise than its unitary gates."""
    if isinstance(operation, qml.ops.MidMeasure | qml.ops.Conditional):
        return None
    if not operation.data:
        return operation if operation.wires else None
    return with_own_parameters(operation) if isinstance(operation, StatePrepBase) else None


def _followed(circuit: Any) -> Followed:
    if isinstance(circuit, QuantumScript):
        return Followed(circuit)
    if isinstance(circuit, Operator):
        # Inside a QNode, the operator is the oracle and not also a gate of the circuit.
        qml.QueuingManager.remove(circuit)
        return Followed(QuantumScript([circuit]))
    if not callable(circuit):
        raise InputError(
            "A circuit is a quantum function, an Operator, a tape, a QNode or a QuantumCircuit, "
            f"not a {type(circuit).__name__}. For a mean use Oracle.bernoulli, and for OpenQASM "
            "Oracle.from_qasm."
        )
    try:
        inspect.signature(circuit.func if isinstance(circuit, qml.QNode) else circuit).bind()
    except TypeError as error:
        raise InputError(
            f"The circuit is called with no arguments, but is {error}. "
            "Bind them first: Oracle(lambda: circuit(parameters), ...)."
        ) from None
    return follow(circuit)
