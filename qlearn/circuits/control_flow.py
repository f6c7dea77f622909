"""Qiskit's measurements, conditions and channels, read as steps and written back from them."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CASE_DEFAULT, ClassicalRegister, Clbit
from qiskit.circuit.classical import expr, types

from qlearn.base.errors import InputError
from qlearn.circuits.dynamic import Condition

#: Operations, each with the numbers of its qubits.
Steps = Sequence[tuple[Any, Sequence[int]]]
#: The names of Qiskit's and Aer's instructions that are channels.
CHANNELS = ("kraus", "quantum_channel")

_BINARY: dict[str, Callable[..., Any]] = {
    **{"BIT_AND": operator.and_, "BIT_OR": operator.or_, "BIT_XOR": operator.xor},
    **{"LOGIC_AND": operator.and_, "LOGIC_OR": operator.or_},
    **{"EQUAL": operator.eq, "NOT_EQUAL": operator.ne, "LESS": operator.lt},
    **{"LESS_EQUAL": operator.le, "GREATER": operator.gt, "GREATER_EQUAL": operator.ge},
    **{"SHIFT_LEFT": operator.lshift, "SHIFT_RIGHT": operator.rshift},
}


@dataclass(frozen=True)
class MeasureInto:
    """A measurement that is not final, with its bit's label."""

    bit: int
    name = "measure"


@dataclass(frozen=True)
class IfElse:
    condition: Condition
    then: Steps
    otherwise: Steps
    name = "if_else"

    @property
    def qubits(self) -> list[int]:
        return sorted({qubit for _, on in (*self.then, *self.otherwise) for qubit in on})

    def bits(self) -> Iterator[int]:
        """Those that it tests or writes."""
        yield from self.condition.bits
        yield from bits_of((*self.then, *self.otherwise))


def bits_of(steps: Steps) -> Iterator[int]:
    for operation, _ in steps:
        if isinstance(operation, MeasureInto):
            yield operation.bit
        elif isinstance(operation, IfElse):
            yield from operation.bits()


def written_bits(steps: Steps) -> Iterator[int]:
    for operation, _ in steps:
        if isinstance(operation, MeasureInto):
            yield operation.bit
        elif isinstance(operation, IfElse):
            yield from written_bits((*operation.then, *operation.otherwise))


def branches_of(
    operation: Any, number: Mapping[Any, int], steps_of: Callable[[QuantumCircuit], Steps]
) -> Steps:
    """An `if_else` or a `switch_case`. `number` gives each classical bit's."""
    if operation.name == "if_else":
        then, otherwise, *_ = *map(steps_of, operation.blocks), []
        branch = IfElse(_condition(operation.condition, number), then, otherwise)
        return [(branch, branch.qubits)]
    target, steps = expr.lift(operation.target), []
    for values, block in reversed(list(operation.cases_specifier())):
        if CASE_DEFAULT in values:
            steps = list(steps_of(block))
            continue
        branch = IfElse(_table(target, number, set(values).__contains__), steps_of(block), steps)
        steps = [(branch, branch.qubits)]
    return steps


def _condition(given: Any, number: Mapping[Any, int]) -> Condition:
    if isinstance(given, expr.Expr):
        return _table(given, number, bool)
    target, value = given
    bits = [target] if isinstance(target, Clbit) else list(target)
    value = bool(value) if isinstance(target, Clbit) else value
    row = tuple(value >> place & 1 for place in range(len(bits)))
    return Condition(
        tuple(~number[bit] for bit in bits), frozenset([row][: value < 2 ** len(bits)])
    )


def _table(node: Any, number: Mapping[Any, int], test: Callable[[int], Any]) -> Condition:
    def labels(variable: Any) -> list[int]:
        held = variable.var
        if not isinstance(held, Clbit | ClassicalRegister):
            raise _not_read(f"the variable {variable.name}")
        return [~number[bit] for bit in ([held] if isinstance(held, Clbit) else held)]

    def value(node: Any, read: dict[int, int]) -> int:
        match node:
            case expr.Var():
                found = sum(read[bit] << place for place, bit in enumerate(labels(node)))
            case expr.Value():
                found = node.value
            case expr.Cast():
                found = value(node.operand, read)
            case expr.Index():
                found = value(node.target, read) >> value(node.index, read) & 1
            case expr.Unary() if node.op.name in ("BIT_NOT", "LOGIC_NOT"):
                found = value(node.operand, read)
                found = not found if node.type == types.Bool() else ~found
            case expr.Binary() if node.op.name in _BINARY:
                found = _BINARY[node.op.name](value(node.left, read), value(node.right, read))
            case _:
                raise _not_read("arithmetic")
        if node.type.kind is types.Uint:
            return int(found) % 2**node.type.width
        if node.type.kind is not types.Bool:
            raise _not_read(f"a value of the type {node.type}")
        return int(bool(found))

    bits = (bit for variable in expr.iter_vars(node) for bit in labels(variable))
    return Condition.of(bits, lambda read: test(value(node, read)))


def _not_read(what: str) -> InputError:
    return InputError(f"A condition uses {what}. Write it with comparisons and logic on bits.")


def as_expression(condition: Condition, clbits: Mapping[Any, Clbit]) -> Any:
    """What `QuantumCircuit.if_test` takes."""
    bits, rows = [clbits[bit] for bit in condition.bits], sorted(condition.rows)
    if len(bits) == len(rows) == 1:
        return bits[0], rows[0][0]
    if not rows:
        return expr.logic_and(bits[0], expr.logic_not(bits[0]))

    def matches(row: tuple[int, ...]) -> Any:
        pairs = zip(bits, row, strict=True)
        return reduce(expr.logic_and, [expr.lift(b) if v else expr.logic_not(b) for b, v in pairs])

    # As a balanced tree, since a chain of many rows would pass the limit on recursion.
    terms = list(map(matches, rows))
    while len(terms) > 1:
        terms = [reduce(expr.logic_or, terms[at : at + 2]) for at in range(0, len(terms), 2)]
    return terms[0]


def write_branch(
    circuit: QuantumCircuit, branch: Any, clbits: Mapping[Any, Clbit], write: Callable[[Any], None]
) -> None:
    """`write` adds the `then` or the `otherwise` of the branch to the circuit."""
    with circuit.if_test(as_expression(branch.condition, clbits)) as otherwise:
        write(branch.then)
    if branch.otherwise:
        with otherwise:
            write(branch.otherwise)
