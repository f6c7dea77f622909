"""A Qiskit circuit, split into its operations and its final measurements."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.base.errors import InputError
from qlearn.circuits.limits import LIMITS, check_limit
from qlearn.circuits.readout import Numbering, Readout

#: A Qiskit operation, and the numbers of its qubits and classical bits.
Step = tuple[Any, Sequence[int], Sequence[int]]


@dataclass(frozen=True, eq=False)
class Program:
    """What an oracle needs of a Qiskit circuit or an OpenQASM file."""

    #: The operations before the final measurements, each with its qubits.
    steps: Sequence[tuple[Any, Sequence[int]]]
    numbering: Numbering

    @property
    def width(self) -> int:
        return self.numbering.width

    @property
    def is_laid_out(self) -> bool:
        return self.numbering.is_physical or self.numbering.virtual is not None

    @cached_property
    def native(self) -> Any:
        """The QuantumCircuit in its author's gates, with its barriers and delays."""
        from qlearn.circuits.unrolling import native_circuit

        return native_circuit(self.steps, self.width)

    @cached_property
    def tape(self) -> QuantumScript:
        """The same in PennyLane's gates, on wires that are the qubits' numbers."""
        from qlearn.circuits.unrolling import pennylane_gates

        with qml.QueuingManager.stop_recording():
            return QuantumScript(pennylane_gates(self.steps), [qml.probs(wires=range(self.width))])

    def readout(self, flag: Any = None, good: Any = None, wires: Any = None) -> Readout:
        """The qubits that are read, in order, and the good outcomes as bit strings over them.

        With no `flag` and no `good`, these are the qubits that a reward function reads.
        """
        return self.numbering.readout(flag, good, wires)


def program_of(circuit: Any, *, is_physical: bool = False) -> Program:
    """`is_physical` says that the qubits are a device's own, though there is no layout."""
    from qlearn.circuits.unrolling import check_size, inlined

    if not circuit.num_qubits:
        raise InputError("The circuit has no qubits. Declare some, and apply gates to them.")
    check_size(circuit)
    bits: list[int | None] = [None] * circuit.num_clbits
    active: set[int] = set()
    disturbed: set[int] = set()
    try:
        steps, is_dynamic = (
            list(_before_measurement(inlined(circuit), bits, active, disturbed)),
            False,
        )
    except _DynamicError:
        bits, disturbed, is_dynamic = [None] * circuit.num_clbits, set(), True
        steps = _dynamic_steps(inlined(circuit), bits, active)
    while steps and steps[-1][0].name == "barrier":
        steps.pop()

    places = [[circuit.find_bit(bit).index for bit in register] for register in circuit.cregs]
    unused = {at for group in places if all(bits[at] is None for at in group) for at in group}
    measures = any(qubit is not None for qubit in bits)
    numbering = Numbering(
        width=circuit.num_qubits,
        bits=tuple(bits),
        bits_in_use=tuple(qubit for at, qubit in enumerate(bits) if measures and at not in unused),
        active=frozenset(active),
        disturbed=frozenset(disturbed),
        virtual=tuple(circuit.layout.final_index_layout()) if circuit.layout else None,
        is_physical=is_physical,
        is_dynamic=is_dynamic,
    )
    return Program(steps, numbering)


class _DynamicError(Exception):
    """What the circuit does depends on a measurement or a reset."""


def _dynamic_steps(
    given: Iterator[Step], bits: list[int | None], active: set[int]
) -> list[tuple[Any, Sequence[int]]]:
    """All but the measurements on which nothing follows. Fills in the last two arguments."""
    from qlearn.circuits.control_flow import MeasureInto, bits_of, written_bits

    listed = list(islice(given, LIMITS["gates"] + len(bits) + 1))
    check_limit("gates", len(listed) - len(bits))
    steps, busy = [], set[int]()
    for operation, qubits, clbits in reversed(listed):
        step = (MeasureInto(~clbits[0]) if operation.name == "measure" else operation), qubits
        if operation.name == "measure" and busy.isdisjoint([qubits[0], ~clbits[0]]):
            bits[clbits[0]] = qubits[0]
        else:
            steps.append(step)
        for bit in written_bits([step]):
            if bits[~bit] is None:
                bits[~bit] = bit
        _check_parameters(operation)
        if operation.name != "barrier":
            busy.update(qubits, bits_of([step]))
    active |= busy
    return steps[::-1]


def _before_measurement(
    steps: Iterator[Step], bits: list[int | None], active: set[int], disturbed: set[int]
) -> Iterator[tuple[Any, Sequence[int]]]:
    """The steps that the measurements depend on. Fills in the last three arguments."""
    finished: set[int] = set()
    for count, (operation, qubits, clbits) in enumerate(steps):
        # A gate's size may depend on its arguments, and then `check_size` counts too few.
        check_limit("gates", count - len(bits))
        name = operation.name
        if name == "if_else" or (name == "measure" and qubits[0] in disturbed):
            raise _DynamicError
        if name == "measure":
            bits[clbits[0]] = qubits[0]
            finished.update(qubits)
            active.update(qubits)
        elif not finished.isdisjoint(qubits):
            if name == "barrier":
                if left := [qubit for qubit in qubits if qubit not in finished]:
                    yield type(operation)(len(left)), left
            elif name not in ("delay", "id"):
                disturbed.update(qubits)
                finished.update(qubits)
        elif name == "reset":
            if qubits[0] in active:
                raise _DynamicError
        else:
            if name not in ("barrier", "delay"):
                active.update(qubits)
            _check_parameters(operation)
            yield operation, qubits


def _check_parameters(operation: Any) -> None:
    for inner, _ in (*getattr(operation, "then", ()), *getattr(operation, "otherwise", ())):
        _check_parameters(inner)
    for value in getattr(operation, "params", ()):
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(
                f"{operation.name} has a parameter that is NaN or infinite. Correct it."
            )
        # A circuit's own list of parameters also has the counters of its loops.
        if unbound := getattr(value, "parameters", None):
            names = ", ".join(sorted(parameter.name for parameter in unbound))
            raise InputError(
                f"The circuit has parameters with no value, such as {names}. "
                "Bind them with assign_parameters."
            )
