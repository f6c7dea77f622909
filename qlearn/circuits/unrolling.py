"""Qiskit's gates, expanded by their own definitions.

`qml.from_qasm` and Qiskit's transpiler go by a gate's name, and so misread one that the author
has defined under a name that they know.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pennylane as qml
from pennylane.operation import Operator
from qiskit import QuantumCircuit, quantum_info, transpile
from qiskit.circuit import (
    Barrier,
    CircuitInstruction,
    Clbit,
    ControlFlowOp,
    ControlledGate,
    Gate,
    Instruction,
    library,
)
from qiskit.converters import circuit_to_dag, dag_to_circuit
from qiskit.exceptions import QiskitError
from qiskit.synthesis import LieTrotter
from scipy.linalg import expm

from qlearn.base.errors import InputError
from qlearn.circuits.circuit import DENSE_WIRES
from qlearn.circuits.control_flow import (
    CHANNELS,
    IfElse,
    MeasureInto,
    bits_of,
    branches_of,
    write_branch,
)
from qlearn.circuits.dynamic import Branch, Measure, Reset
from qlearn.circuits.limits import barrier_size, check_limit
from qlearn.circuits.unitary import not_unitary

STANDARD = library.get_standard_gate_name_mapping()
_PENNYLANE = {"rx": qml.RX, "ry": qml.RY, "rz": qml.RZ, "h": qml.H, "x": qml.X, "cx": qml.CNOT}
_WITHOUT_GATES = {"barrier", "delay", "id", "global_phase", "measure", "reset"}
_LEAVES = {*_PENNYLANE, *_WITHOUT_GATES, "u", "unitary"}
_BRANCHING = ("if_else", "switch_case")


class FileGate(Gate):
    """A gate that an OpenQASM 3 file defines. It is expanded only when its definition is read."""

    def __init__(
        self, name: str, qubits: int, body: Callable[..., QuantumCircuit], *angles: float
    ) -> None:
        super().__init__(name, qubits, list(angles))
        self._body = body

    def _define(self) -> None:
        self._definition = self._body(*self.params)

    def __getstate__(self) -> dict[str, Any]:
        # The body holds the whole syntax tree.
        return self.__dict__ | {"_definition": self.definition, "_body": None}


def check_size(circuit: QuantumCircuit) -> None:
    """Refuse a circuit that is past a limit. Each definition is visited only once."""
    check_limit("qubits", circuit.num_qubits)
    check_limit("classical bits", circuit.num_clbits)
    # The operation is kept so that its id is not used again.
    known: dict[Hashable, tuple[int, int, Any]] = {}

    def size_of(body: QuantumCircuit, depth: int) -> tuple[int, int]:
        """The gates in `body`, and the levels below it."""
        check_limit("levels of nesting", depth)
        gates = levels = 0
        for step in body.data:
            is_standard = step.is_standard_gate()
            is_leaf = step.name in _LEAVES and (is_standard or not _is_authors(step.operation))
            if is_leaf or _is_channel(step):
                is_free = step.name == "measure" and depth == 0
                gates += barrier_size(len(step.qubits)) if step.name == "barrier" else not is_free
                continue
            operation = None if is_standard else step.operation
            key = (is_standard, step.name) if is_standard or _is_files(operation) else id(operation)
            if key not in known:
                operation = step.operation
                is_level = not is_standard
                is_branch = isinstance(operation, ControlFlowOp) and step.name in _BRANCHING
                blocks = operation.blocks if is_branch else [_body(operation)]
                sizes, depths = zip(
                    *(size_of(each, depth + is_level) for each in blocks), strict=True
                )
                size, below = sum(sizes), max(depths)
                rounds = len(operation.params[0]) if step.name == "for_loop" else 1
                # A call or a round counts too, or empty ones could run for hours.
                known[key] = rounds * (size + is_level), below + is_level, operation
            gates += known[key][0]
            levels = max(levels, known[key][1])
            check_limit("gates", gates)
        check_limit("gates", gates)
        check_limit("levels of nesting", levels)
        return gates, levels

    size_of(circuit, 0)


def inlined(circuit: QuantumCircuit) -> Iterator[tuple[Any, Sequence[int], Sequence[int]]]:
    """The circuit without loops and boxes, and with its author's own gates written out."""
    is_standard: dict[Hashable, bool] = {}

    def restates_standard(gate: Any) -> bool:
        # Exporters define `ecr` and others in the file, and hardware should get them whole.
        key = (gate.name if _is_files(gate) else id(gate.definition), *gate.params)
        if key not in is_standard:
            is_standard[key] = _restates_standard(gate)
        return is_standard[key]

    def walk(body: QuantumCircuit, qubits: Iterable[int], clbits: Iterable[int]) -> Iterator[Any]:
        number = dict(zip((*body.qubits, *body.clbits), (*qubits, *clbits), strict=True))
        for step in body.data:
            operation = step.operation
            on, into = [number[bit] for bit in step.qubits], [number[bit] for bit in step.clbits]
            if step.is_standard_gate():
                yield operation, on, into
            elif isinstance(operation, library.PauliEvolutionGate):
                yield _evolution(operation), on, into
            elif _is_channel(step):
                yield operation, on, into
            elif isinstance(operation, ControlFlowOp) and operation.name in _BRANCHING:
                for branch, within in branches_of(
                    operation, number, partial(block_steps, on, into)
                ):
                    yield branch, within, []
            elif not _is_authors(operation):
                yield operation.copy() if hasattr(operation, "copy") else operation, on, into
            elif isinstance(operation, ControlFlowOp):
                for block in _rounds(operation):
                    yield from walk(block, on, into)
            elif operation.name in STANDARD and restates_standard(operation):
                yield operation, on, into
            else:
                yield from walk(_body(operation), on, into)

    def block_steps(on: list[int], into: list[int], block: QuantumCircuit) -> list[Any]:
        return [
            (MeasureInto(~bits[0]) if each.name == "measure" and bits else each, qubits)
            for each, qubits, bits in walk(block, on, into)
        ]

    # Stored journals know an oracle by a hash of its gates in this order.
    ordered = dag_to_circuit(circuit_to_dag(circuit, copy_operations=False), copy_operations=False)
    return walk(ordered, range(circuit.num_qubits), range(circuit.num_clbits))


def native_circuit(steps: Sequence[tuple[Any, Sequence[int]]], width: int) -> QuantumCircuit:
    circuit = QuantumCircuit(width)
    qubits, clbits = circuit.qubits, {bit: Clbit() for bit in bits_of(steps)}
    if clbits:
        circuit.add_bits(clbits.values())
        write_steps(circuit, steps, {qubit: qubit for qubit in range(width)}, clbits)
        return circuit
    for operation, on in steps:
        # Qiskit documents this as the fast way to add what is already checked.
        circuit._append(
            CircuitInstruction(_as_standard(operation), [qubits[qubit] for qubit in on])
        )
    return circuit


def write_steps(
    circuit: QuantumCircuit,
    steps: Iterable[tuple[Any, Sequence[int]]],
    where: Mapping[Any, int],
    clbits: Mapping[Any, Clbit],
) -> None:
    """`where` has a place for each qubit that is kept."""
    for operation, qubits in steps:
        # Only a barrier, a delay or an identity can be on a qubit that is left out.
        if not (on := [where[qubit] for qubit in qubits if qubit in where]):
            continue
        if isinstance(operation, IfElse):
            write_branch(
                circuit, operation, clbits, lambda it: write_steps(circuit, it, where, clbits)
            )
        elif isinstance(operation, MeasureInto):
            circuit.measure(on[0], clbits[operation.bit])
        else:
            circuit.append(
                Barrier(len(on)) if operation.name == "barrier" else _as_standard(operation), on
            )


def _as_standard(operation: Any) -> Any:
    """Qiskit's own gate, for a step that the author has defined to be the same."""
    if _is_authors(operation) and operation.name not in CHANNELS:
        return STANDARD[operation.name].base_class(*operation.params)
    return operation


def pennylane_gates(steps: Iterable[tuple[Any, Sequence[int]]]) -> list[Operator]:
    """Journals know an oracle by a hash of these gates, so their sequence must not change."""
    known: dict[Hashable, list[Any]] = {}

    def parts(operation: Any) -> list[tuple[Any, Sequence[Any], Sequence[int]]]:
        """Each gate's class, its parameters, and its places among the operation's qubits."""
        name, places = operation.name, range(operation.num_qubits)
        if isinstance(operation, library.UnitaryGate) and len(places) > 2:
            return [(qml.QubitUnitary, operation.params, places[::-1])]
        if name in _LEAVES and name != "unitary" and not _is_authors(operation):
            if name in _WITHOUT_GATES:
                return []
            angles = [float(angle) for angle in operation.params]
            if name == "u":
                turns = (qml.RZ, angles[2]), (qml.RY, angles[0]), (qml.RZ, angles[1])
                return [(gate, [angle], places) for gate, angle in turns if angle]
            return [(_PENNYLANE[name], angles, places)]
        is_standard = name in STANDARD and STANDARD[name].base_class is operation.base_class
        key = (name, *operation.params) if is_standard else None
        if key is None or key not in known:
            body = _body(operation)
            known[key] = [
                (gate, values, [body.find_bit(step.qubits[place]).index for place in inner])
                for step in body.data
                for gate, values, inner in parts(step.operation)
            ]
        return known[key]

    def gates(steps: Iterable[tuple[Any, Sequence[int]]]) -> Iterator[Operator]:
        for operation, on in steps:
            if isinstance(operation, IfElse):
                branch = Branch(
                    operation.condition, gates(operation.then), gates(operation.otherwise)
                )
                yield from [branch] if branch.wires else []
            elif isinstance(operation, MeasureInto):
                yield Measure(on, operation.bit)
            elif operation.name == "reset":
                yield Reset(on)
            elif operation.name in CHANNELS:
                yield qml.QubitChannel(_kraus_matrices(operation), on[::-1])
            else:
                for gate, values, places in parts(operation):
                    yield gate(*values, wires=[on[place] for place in places])

    return list(gates(steps))


def _is_channel(step: CircuitInstruction) -> bool:
    return step.name in CHANNELS and not isinstance(step.operation, Gate)


def _kraus_matrices(channel: Any) -> list[Any]:
    if channel.name == "kraus":
        return list(channel.params)
    return list(quantum_info.Kraus(channel._quantum_error.to_quantumchannel()).data)


def _evolution(gate: library.PauliEvolutionGate) -> Gate:
    """exp(−itH) itself. Qiskit's default definition is one Trotter step, which may be far off."""
    formula = gate.synthesis
    is_default = type(formula) is LieTrotter and formula.reps == 1
    if not is_default or gate.is_parameterized():
        return gate.copy()
    parts = gate.operator if isinstance(gate.operator, list) else [gate.operator]
    terms = quantum_info.SparsePauliOp.sum([_pauli_sum(part) for part in parts])
    if all(terms.paulis.commutes(word).all() for word in terms.paulis):
        return gate.copy()
    if gate.num_qubits > DENSE_WIRES:
        raise InputError(
            "A PauliEvolutionGate has terms that do not commute, so it could mean the exact "
            "evolution or one Trotter step, and it is too wide for a matrix. "
            "Give it a formula with synthesis=, or call circuit.decompose() for the one step."
        )
    exact = library.UnitaryGate(expm(-1j * float(gate.time) * terms.to_matrix()))
    is_exact = quantum_info.Operator(exact).equiv(gate.definition, rtol=0, atol=1e-10)
    return gate.copy() if is_exact else exact


def _pauli_sum(operator: Any) -> quantum_info.SparsePauliOp:
    is_sum = isinstance(operator, quantum_info.SparsePauliOp)
    return operator if is_sum else quantum_info.SparsePauliOp.from_sparse_observable(operator)


def _is_files(operation: Any) -> bool:
    """Whether an OpenQASM file defines it, so that its name tells its structure."""
    return isinstance(operation, FileGate) or type(operation).__module__ == "qiskit.qasm2.parse"


def _is_authors(operation: Any) -> bool:
    """Whether only its definition tells what it does. The transpiler knows the others."""
    kind = getattr(operation, "base_class", type(operation))
    return (
        kind in (Gate, ControlledGate, Instruction, library.Initialize)
        or isinstance(operation, ControlFlowOp)
        or _is_files(operation)
        or not kind.__module__.startswith("qiskit.")
    )


def _restates_standard(gate: Any) -> bool:
    standard = STANDARD[gate.name]
    shapes = [(isinstance(it, Gate), it.num_qubits, len(it.params)) for it in (gate, standard)]
    if shapes[0] != shapes[1] or not isinstance(gate, Gate):
        return False
    expected = quantum_info.Operator(standard.base_class(*gate.params))
    return bool(expected.equiv(gate.definition, rtol=0, atol=1e-12))


def _body(operation: Any) -> QuantumCircuit:
    name = operation.name
    if isinstance(operation, ControlFlowOp):
        if name == "while_loop":
            raise InputError(
                "The circuit has a while loop, so a shot has no bound on its length. Write a fixed "
                "number of rounds, each under an if."
            )
        return operation.blocks[0]
    if not isinstance(operation, Instruction):
        # A Clifford or an annotated operation has no definition, only a synthesis.
        alone = QuantumCircuit(operation.num_qubits)
        alone.append(operation, alone.qubits)
        return transpile(
            alone, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
        )
    try:
        definition = operation.definition
    except InputError:
        raise
    except (ArithmeticError, ValueError, TypeError, QiskitError) as error:
        raise InputError(
            f"An angle in the gate {name} has no value: {error}. Correct it."
        ) from None
    if definition is None:
        raise not_unitary(f"{name}, an operation with no definition")
    return definition


def _rounds(operation: ControlFlowOp) -> Iterable[QuantumCircuit]:
    if operation.name != "for_loop":
        return operation.blocks
    values, counter, body = operation.params
    if counter not in body.parameters:
        return [body] * len(values)
    return (body.assign_parameters({counter: value}) for value in values)
