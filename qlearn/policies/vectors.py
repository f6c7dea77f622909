"""The arithmetic that policies are written in, so that one formula serves a live loop and a batch.

A vector has a value for each arm, and a number has one for each trial. `vector[at]` is the number
of each trial's own arm. A live policy with few arms holds lists and floats, on which Python is
several times faster than NumPy. All others hold arrays.
"""

import math
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from operator import mul
from typing import Any, TypeAlias

import numpy as np

from qlearn.base.angles import Floats, Indices

Vector: TypeAlias = Any
Number: TypeAlias = Any
Index: TypeAlias = Any

#: Arrays are faster than lists from about this many arms.
MOST_LISTED = 24
# A call of NumPy takes about as long as accumulating this many numbers.
_MANY_TRIALS = 150


class Arrays:
    """One trial with many arms."""

    trials = 1
    # NumPy's own types are too narrow for the plain methods that stand in for these.
    _np: Any = np
    sqrt, exp, maximum, minimum = _np.sqrt, _np.exp, _np.maximum, _np.minimum
    multiply, divide, total, least = _np.multiply, _np.divide, _np.add.reduce, _np.minimum.reduce
    dot: Any = staticmethod(np.dot)
    where: Any = staticmethod(np.where)
    argmax: Any = staticmethod(np.ndarray.argmax)
    argmin: Any = staticmethod(np.ndarray.argmin)
    listed: Any = staticmethod(np.array)
    any: Any = bool
    place = int

    def clip(self, value: Number, least: Number, most: Number) -> Number:
        return np.minimum(np.maximum(value, least), most)

    def each(self, formula: Callable[..., Any], *vectors: Vector) -> Vector:
        return formula(*vectors)

    def inverse_squares(
        self, vector: Vector, least: Number, offset: Number, width: Number
    ) -> tuple[Vector, Number, Number]:
        """With r = width/(vector − least + offset): r², its sum, and the sum of r³."""
        roots = width / (vector - least + offset)
        squares = roots * roots
        return squares, squares.sum(), squares @ roots

    def draw(self, law: Vector, rng: np.random.Generator) -> Index:
        sums = law.cumsum()
        # Scaling by the last sum keeps rounding from picking an arm of probability 0.
        return sums.searchsorted(rng.random() * sums[-1], "right")

    def pick(self, condition: Number, first: Index, second: Index) -> Index:
        return first if condition else second

    def vector(self, table: Floats) -> Vector:
        """The vector for an array shaped (trials, arms), which `table` gives back."""
        return table.flatten(order="F")

    def table(self, vector: Vector) -> Floats:
        return vector.reshape(-1, self.trials).T

    def is_vector(self, value: Vector | Number) -> bool:
        return np.ndim(value) > 0

    def number(self, values: Any) -> Number:
        return np.asarray(values).item()

    def index(self, arms: Any) -> Index:
        """The index for an arm of each trial, which `arms` gives back."""
        return self.number(arms)

    def arms(self, at: Index) -> Indices:
        return np.array([at])

    def as_array(self, value: Vector | Number) -> np.ndarray:
        """With a leading axis of trials."""
        return self.table(value) if self.is_vector(value) else np.full(self.trials, value)

    def from_array(self, values: Any) -> Vector | Number:
        array = np.array(values)
        return self.vector(array) if array.ndim == 2 else self.number(array)

    def take(self, vector: Vector, places: list[int]) -> Vector:
        return vector[places]

    def put(self, vector: Vector, places: list[int], values: Vector) -> None:
        vector[places] = values

    def frozen(self, vector: Vector) -> Vector:
        """A single trial's vector, safe to hand to the user."""
        vector.flags.writeable = False
        return vector


class Batch(Arrays):
    """Many trials at once. A vector is flat, arm after arm: two indices would take far longer."""

    pick: Any = staticmethod(np.where)

    def __init__(self, trials: int) -> None:
        self.trials, self._columns, self._grid = trials, np.arange(trials), (-1, trials)

    def any(self, condition: Number) -> bool:
        return bool(np.count_nonzero(condition))

    def each(self, formula: Callable[..., Any], *vectors: Vector) -> Vector:
        return formula(*[vector.reshape(self._grid) for vector in vectors]).ravel()

    def multiply(self, vector: Vector, factor: Number) -> Vector:
        return (vector.reshape(self._grid) * factor).ravel()

    def divide(self, vector: Vector, divisor: Number) -> Vector:
        return (vector.reshape(self._grid) / divisor).ravel()

    def total(self, vector: Vector) -> Number:
        return np.add.reduce(vector.reshape(self._grid))

    def least(self, vector: Vector) -> Number:
        return np.minimum.reduce(vector.reshape(self._grid))

    def dot(self, first: Vector, second: Vector) -> Number:
        return self.total(first * second)

    def inverse_squares(
        self, vector: Vector, least: Number, offset: Number, width: Number
    ) -> tuple[Vector, Number, Number]:
        roots = width / (vector.reshape(self._grid) - least + offset)
        squares = roots * roots
        return squares.ravel(), np.add.reduce(squares), np.add.reduce(squares * roots)

    def argmax(self, vector: Vector) -> Index:
        return self.index(vector.reshape(self._grid).argmax(0))

    def argmin(self, vector: Vector) -> Index:
        return self.index(vector.reshape(self._grid).argmin(0))

    def draw(self, law: Vector, rng: np.random.Generator) -> Index:
        law = law.reshape(self._grid)
        # NumPy accumulates one trial at a time. With many trials, adding whole rows is faster.
        sums = np.array([*accumulate(law)]) if self.trials > _MANY_TRIALS else law.cumsum(0)
        return self.index(np.add.reduce(sums[:-1] <= rng.random(self.trials) * sums[-1]))

    def is_vector(self, value: Vector | Number) -> bool:
        return np.size(value) > self.trials

    def number(self, values: Any) -> Number:
        return np.full(self.trials, values)

    def index(self, arms: Any) -> Index:
        return np.multiply(arms, self.trials) + self._columns

    def arms(self, at: Index) -> Indices:
        return at // self.trials


class Lists(Arrays):
    """One trial with few arms."""

    sqrt, exp, total, least, listed = math.sqrt, math.exp, sum, min, list
    frozen: Any = tuple

    # These two take half the time of Python's own.
    def maximum(self, first: float, second: float) -> float:
        return first if first > second else second

    def minimum(self, first: float, second: float) -> float:
        return first if first < second else second

    def clip(self, value: float, least: float, most: float) -> float:
        return least if value < least else most if value > most else value

    def where(self, condition: bool, first: Any, second: Any) -> Any:
        return first if condition else second

    def each(self, formula: Callable[..., Any], *vectors: Vector) -> Vector:
        return [*map(formula, *vectors)]

    def multiply(self, vector: Vector, factor: float) -> Vector:
        return [each * factor for each in vector]

    def divide(self, vector: Vector, divisor: float) -> Vector:
        return [each / divisor for each in vector]

    def dot(self, first: Vector, second: Vector) -> float:
        return sum(map(mul, first, second))

    def inverse_squares(
        self, vector: Vector, least: float, offset: float, width: float
    ) -> tuple[Vector, float, float]:
        squares, total, cubes = [], 0.0, 0.0
        for each in vector:
            root = width / (each - least + offset)
            squares.append(square := root * root)
            total += square
            cubes += square * root
        return squares, total, cubes

    def argmin(self, vector: Vector) -> int:
        return vector.index(min(vector))

    def argmax(self, vector: Vector) -> int:
        return vector.index(max(vector))

    def draw(self, law: Vector, rng: np.random.Generator) -> int:
        sums = [*accumulate(law)]
        return bisect_right(sums, rng.random() * sums[-1])

    def vector(self, table: Floats) -> Vector:
        return table[0].tolist()

    def table(self, vector: Vector) -> Floats:
        return np.array([vector])

    def is_vector(self, value: Vector | Number) -> bool:
        return isinstance(value, list)

    def take(self, vector: Vector, places: list[int]) -> Vector:
        return [vector[place] for place in places]

    def put(self, vector: Vector, places: list[int], values: Vector) -> None:
        for place, value in zip(places, values, strict=True):
            vector[place] = value
