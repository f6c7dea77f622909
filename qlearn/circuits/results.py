"""What a QNode returns while it is recorded: a symbol, with which only linear arithmetic works."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.measurements import ExpectationMP, MeasurementProcess
from pennylane.tape import QuantumScript

from qlearn.base.gradients import is_traced
from qlearn.circuits.tensors import known


@dataclass(frozen=True, eq=False)
class Measured:
    """One measurement of one circuit."""

    tape: QuantumScript
    measurement: MeasurementProcess


class Symbol:
    """A constant plus a weighted sum of measurements. Any other use of it raises an error."""

    # NumPy's numbers then leave their arithmetic with a symbol to the methods below.
    __array_ufunc__ = None

    def __init__(self, weights: dict[Measured, float], constant: float = 0.0) -> None:
        self.weights, self.constant = weights, constant

    @property
    def is_plain(self) -> bool:
        """Whether it is one measurement's result as it came."""
        return list(self.weights.values()) == [1] and not self.constant

    @qml.QueuingManager.stop_recording()
    def measurement(self) -> MeasurementProcess:
        """The one that has this value, if all of its terms are taken on one state."""
        if self.is_plain:
            return next(iter(self.weights)).measurement
        terms = [qml.s_prod(weight, each.measurement.obs) for each, weight in self.weights.items()]
        return qml.expval(qml.sum(*terms, self.constant * qml.I(terms[0].wires[:1])))

    def __add__(self, other: Any) -> "Symbol":
        if not isinstance(other, Symbol):
            return Symbol(self._means(), self.constant + _number(other))
        ours, theirs = self._means(), other._means()
        weights = {each: ours.get(each, 0.0) + theirs.get(each, 0.0) for each in ours | theirs}
        return Symbol(weights, self.constant + other.constant)

    def __mul__(self, other: Any) -> "Symbol":
        factor = _number(other)
        weights = {each: factor * weight for each, weight in self._means().items()}
        return Symbol(weights, factor * self.constant)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Symbol":
        return self * -1

    def __sub__(self, other: Any) -> "Symbol":
        return self + -other

    def __rsub__(self, other: Any) -> "Symbol":
        return -self + other

    def __truediv__(self, other: Any) -> "Symbol":
        return self * (1 / _number(other))

    def __bool__(self) -> bool:
        raise TypeError("a choice depends on the result")

    def __eq__(self, other: object) -> bool:
        return bool(self)

    def __hash__(self) -> int:
        raise TypeError("the result is used as a key")

    def __repr__(self) -> str:
        return "<the result of a QNode that qlearn is recording>"

    def _means(self) -> dict[Measured, float]:
        for final in (each.measurement for each in self.weights):
            if not isinstance(final, ExpectationMP) or final.obs is None:
                raise TypeError(f"{final!r:.60} is not the mean of an observable")
        return self.weights


def _number(value: Any) -> float:
    if isinstance(value, Symbol):
        raise TypeError("one result is multiplied or divided by another")
    number = None if is_traced(value) else known(value)
    if number is None or np.ndim(number) or not isinstance(number.item(), Real):
        raise TypeError(f"{value!r:.60} is not a plain real number")
    return float(number)


def symbols_of(tape: QuantumScript) -> Any:
    """In the shape of a device's result for the tape."""
    symbols = tuple(Symbol({Measured(tape, each): 1.0}) for each in tape.measurements)
    result = symbols[0] if len(symbols) == 1 else symbols
    return (result,) * tape.shots.num_copies if tape.shots.has_partitioned_shots else result


def leaves(value: Any) -> list[Any]:
    """The entries of nested tuples, lists, dicts and arrays of objects."""
    if isinstance(value, dict):
        value = list(value.values())
    elif isinstance(value, np.ndarray) and value.dtype == object:
        value = list(value.flat)
    if isinstance(value, tuple | list):
        return [leaf for each in value for leaf in leaves(each)]
    return [value]
