"""The conditions of OpenQASM 3's `if`, as truth tables over classical bits."""

import operator
from collections.abc import Callable
from typing import Any

from openqasm3 import ast
from qiskit.circuit import Clbit

from qlearn.circuits.dynamic import Condition
from qlearn.circuits.qasm.expressions import Scope, value_of, whole
from qlearn.circuits.qasm.source import not_supported

_OPERATORS: dict[str, Callable[..., Any]] = {
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge, "&": operator.and_, "|": operator.or_},
    "^": operator.xor,
    "&&": lambda left, right: bool(left and right),
    "||": lambda left, right: bool(left or right),
}


def condition_of(node: Any, scope: Scope) -> Condition:
    """Its bits are `Clbit`s. A register reads as a number whose lowest bit is bit 0."""
    bits: list[Clbit] = []

    def function(node: Any) -> Callable[[dict[Clbit, int]], Any]:
        match node:
            case ast.BooleanLiteral() | ast.BitstringLiteral():
                return lambda _: node.value
            case ast.BinaryExpression() if node.op.name in _OPERATORS:
                left, right = function(node.lhs), function(node.rhs)
                return lambda read: _OPERATORS[node.op.name](left(read), right(read))
            case ast.UnaryExpression() if node.op.name == "!":
                inner = function(node.expression)
                return lambda read: not inner(read)
            case ast.Cast(type=ast.BoolType()):
                inner = function(node.argument)
                return lambda read: bool(inner(read))
            case ast.Cast(type=ast.IntType(size=size) | ast.UintType(size=size)):
                inner, span = (
                    function(node.argument),
                    2 ** min(whole(size, scope) if size else 64, 64),
                )
                # An int is in two's complement.
                low = -span // 2 if isinstance(node.type, ast.IntType) else 0
                return lambda read: (int(inner(read)) - low) % span + low
        value = value_of(node, scope)
        if isinstance(value, int | float):
            return lambda _: value
        register = value if isinstance(value, list) else [value]
        if not all(isinstance(each, Clbit) for each in register):
            raise not_supported("A condition on anything but bits and numbers")
        bits.extend(register)
        return lambda read: sum(read[bit] << place for place, bit in enumerate(register))

    holds = function(node)
    return Condition.of(bits, holds)
