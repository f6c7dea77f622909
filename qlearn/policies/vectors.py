"""The arithmetic that policies are written in, so that one formula serves a live loop and a batch.

A vector has a value for each arm, and a number has one for each trial. `vector[at]` is the number
of each trial's own arm. A live policy with few arms holds lists and floats, on which Python is
several times faster than NumPy. All others hold arrays shaped (arms, trials) and (trials,).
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


class Arithmetic:
    """What `Arrays` and `Lists` share: the way to and from arrays with a leading axis of trials."""

    def as_array(self: Any, value: Vector | Number) -> np.ndarray:
        return self.table(value) if self.is_vector(value) else np.full(self.trials, value)

    def from_array(self: Any, values: Any) -> Vector | Number:
        array = np.array(values)
        return self.vector(array) if array.ndim == 2 else self.number(array)


class Arrays(Arithmetic):
    """Many trials at once, or one trial with many arms, which needs no axis for trials."""

    sqrt, exp, maximum, minimum = np.sqrt, np.exp, np.maximum, np.minimum
    multiply, divide = np.multiply, np.divide
    total, least, where = np.add.reduce, np.minimum.reduce, staticmethod(np.where)

    def __init__(self, trials: int) -> None:
        self.trials = trials
        self._shape = (trials,) if trials > 1 else ()
        self._columns = [np.arange(size) for size in self._shape]

    def clip(self, value: Number, least: Number, most: Number) -> Number:
        return np.minimum(np.maximum(value, least), most)

    def each(self, formula: Callable[..., Any], *vectors: Vector) -> Vector:
        return formula(*vectors)

    def dot(self, first: Vector, second: Vector) -> Number:
        return np.einsum("ij,ij->j", first, second) if self._shape else first @ second

    def inverse_squares(
        self, vector: Vector, least: Number, offset: Number, width: Number
    ) -> tuple[Vector, Number, Number]:
        """With r = width/(vector − least + offset): r², its sum, and the sum of r³."""
        roots = width / (vector - least + offset)
        squares = roots * roots
        return squares, self.total(squares), self.dot(squares, roots)

    def argmax(self, vector: Vector) -> Index:
        return vector.argmax(axis=0), *self._columns

    def argmin(self, vector: Vector) -> Index:
        return vector.argmin(axis=0), *self._columns

    def any(self, condition: Number) -> bool:
        return bool(np.count_nonzero(condition) if self._shape else condition)

    def draw(self, law: Vector, rng: np.random.Generator) -> Index:
        # NumPy accumulates one trial at a time. With many trials, adding whole rows is faster.
        sums = np.array([*accumulate(law)]) if self.trials > _MANY_TRIALS else law.cumsum(axis=0)
        # Scaling by the last sum keeps rounding from picking an arm of probability 0.
        return self.total(sums <= rng.random(self._shape) * sums[-1]), *self._columns

    def vector(self, table: Floats) -> Vector:
        """The vector for an array shaped (trials, arms), which `table` gives back."""
        return np.array(table.T, order="C").reshape(-1, *self._shape)

    def listed(self, values: list[float]) -> Vector:
        """A single trial's vector."""
        return np.array(values)

    def table(self, vector: Vector) -> Floats:
        return vector.T.reshape(self.trials, -1)

    def is_vector(self, value: Vector | Number) -> bool:
        return np.ndim(value) > len(self._shape)

    def number(self, values: Any) -> Number:
        return np.full(self.trials, values) if self._shape else np.asarray(values).item()

    def index(self, arms: Any) -> Index:
        """The index for an arm of each trial, which `arms` gives back."""
        return self.number(arms), *self._columns

    def arms(self, at: Index) -> Indices:
        return at[0] if self._shape else np.array(at)

    def place(self, at: Index) -> int:
        """The arm of a single trial."""
        return int(at[0])

    def pick(self, condition: Number, first: Index, second: Index) -> Index:
        return np.where(condition, first[0], second[0])[()], *self._columns

    def take(self, vector: Vector, places: list[int]) -> Vector:
        return vector[places]

    def put(self, vector: Vector, places: list[int], values: Vector) -> None:
        vector[places] = values

    def frozen(self, vector: Vector) -> Vector:
        """A single trial's vector, safe to hand to the user."""
        vector.flags.writeable = False
        return vector


class Lists(Arithmetic):
    """One trial with few arms. The methods are those of `Arrays`."""

    trials = 1
    sqrt, exp, total, least, any = math.sqrt, math.exp, sum, min, bool

    # These two take half the time of Python's own.
    def maximum(self, first: float, second: float) -> float:
        return first if first > second else second

    def minimum(self, first: float, second: float) -> float:
        return first if first < second else second

    def clip(self, value: float, least: float, most: float) -> float:
        return least if value < least else most if value > most else value

    def where(self, condition: bool, first: Any, second: Any) -> Any:
        return first if condition else second

    pick = where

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

    def number(self, values: Any) -> Number:
        return np.asarray(values).item()

    def arms(self, at: int) -> Indices:
        return np.array([at])

    index, place, frozen, listed = number, int, tuple, list

    def take(self, vector: Vector, places: list[int]) -> Vector:
        return [vector[place] for place in places]

    def put(self, vector: Vector, places: list[int], values: Vector) -> None:
        for place, value in zip(places, values, strict=True):
            vector[place] = value
