"""The measurements that a learner can ask for: what each costs, and the law of its outcome.

A query is one use of the oracle A or of its inverse, in one shot. With A|0⟩ = sin θ |good⟩ +
cos θ |bad⟩, each law is a known function of θ alone.
"""

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, Floats
from qlearn.base.windows import slepian

#: How often each outcome came up. Devices do not keep the order of shots, so there is none.
Counts = dict[int, int]


def tallied(counts: Any) -> Counts:
    """From an array with the count of each outcome 0, 1, …."""
    seen = np.flatnonzero(counts)
    return dict(zip(seen.tolist(), counts[seen].tolist(), strict=True))


def added(first: Counts | None, second: Counts) -> Counts:
    return Counter(first) + Counter(second) if first else second


class Measurement(Hashable, Protocol):
    """A frozen description of one circuit around an oracle."""

    @property
    def queries(self) -> int:
        """Queries in one shot."""

    @property
    def extra_wires(self) -> int:
        """Qubits beside the oracle's own."""

    def law(self, angle: Any) -> Floats:
        """The probability of each outcome 0, 1, … on an ideal device."""


def stored_form(measurement: Any) -> dict[str, Any]:
    """What a journal knows a measurement by.

    Each of qlearn's has a method `stored` that gives a "kind" and its settings, under keys that
    never change. One of a user's own is known by its class and its fields.
    """
    if hasattr(measurement, "stored"):
        return measurement.stored()
    return {"kind": type(measurement).__name__, **asdict(measurement)}


class Request(NamedTuple):
    """Some shots of one measurement on one arm, as a method of your own asks for them.

    Attributes:
        arm: The arm's number, from 0.
        measurement: An `Amplified`, a `Qpe` or a `Tapered`.
        shots: How many times to run it.

    >>> qlearn.Request(0, qlearn.Amplified(3), shots=100).queries
    300
    """

    arm: int
    measurement: Measurement
    shots: int = 1

    @property
    def queries(self) -> int:
        """The queries of all the shots together."""
        return self.measurement.queries * self.shots


@dataclass(frozen=True)
class Amplified:
    """Outcome 1 with probability sin²(nθ), for n queries and no extra qubit.

    One query is a plain run of the circuit. An odd n = 2k + 1 adds k Grover steps. An even n ends
    with the sign flip and A†, and its outcome is whether any wire reads 1.

    Attributes:
        queries: The number n of uses of the oracle or its inverse in one shot.

    >>> qlearn.Amplified(3).law(np.pi / 6).round(3).tolist()  # one step takes ¼ to 1
    [0.0, 1.0]
    """

    queries: int = 1

    @property
    def extra_wires(self) -> int:
        return 0

    def law(self, angle: float) -> Floats:
        """The probabilities of the outcomes 0 and 1, where the mean is sin²(`angle`)."""
        success = np.sin(self.queries * angle) ** 2
        return np.array([1 - success, success])

    def stored(self) -> dict[str, Any]:
        return {"kind": "Amplified", "queries": self.queries}


@dataclass(frozen=True)
class Fringe(Amplified):
    """An amplified shot whose noise can be fitted: every depth repeats the same compiled pieces.

    `twirl` seeds its random Pauli gates. With None it has none. With a `shift` of ±1, for an odd
    depth from 3, the first Grover step has the phases π/2 and ∓π/2 in place of π. Near a mean of ½,
    where the other odd depths are all even odds, such a shot is at a crest or a trough.
    """

    twirl: int | None = None
    shift: int = 0

    def law(self, angle: float) -> Floats:
        success = fringe_chance(angle, self.queries, self.shift)
        return np.array([1 - success, success])

    def stored(self) -> dict[str, Any]:
        return {"kind": "Fringe", "queries": self.queries, "twirl": self.twirl, "shift": self.shift}


@dataclass(frozen=True)
class Qpe:
    """Textbook phase estimation of the Grover iterate.

    Attributes:
        bits: The number of extra qubits, which hold the outcome.

    >>> shot = qlearn.Qpe(bits=3)
    >>> likeliest = shot.law(np.pi / 8).argmax()
    >>> shot.queries, bool(np.isclose(shot.angle(likeliest), np.pi / 8))
    (15, True)
    """

    bits: int

    @property
    def queries(self) -> int:
        return 2 ** (self.bits + 1) - 1

    @property
    def extra_wires(self) -> int:
        return self.bits

    def law(self, angle: float) -> Floats:
        """The probability of each outcome, where the mean is sin²(`angle`)."""
        points = 2**self.bits
        return _phase_law(np.full(points, points**-0.5), points, angle, 0.0)

    def angle(self, outcome: Any) -> Any:
        """The estimate of θ that an outcome stands for."""
        return _folded(np.pi * outcome / 2**self.bits)

    def stored(self) -> dict[str, Any]:
        return {"kind": "Qpe", "bits": self.bits}


@dataclass(frozen=True)
class Tapered:
    """Phase estimation with a Slepian window, which makes a miss of ±`half_width` least likely.

    Attributes:
        size: The number of points in the window, which is even. A shot is `size` + 1 queries.
        half_width: The error in θ that the window aims at.
        offset: A shift of the grid of outcomes. Drawn afresh for each shot, it makes the chance of
            a miss the same at every θ.

    >>> shot = qlearn.Tapered.dithered(26, 0.1, np.random.default_rng(1))
    >>> likeliest = shot.law(0.5).argmax()
    >>> shot.queries, bool(abs(shot.angle(likeliest) - 0.5) < 0.1)
    (27, True)
    """

    size: int
    half_width: float
    offset: float = 0.0

    @classmethod
    def dithered(cls, size: int, half_width: float, rng: np.random.Generator) -> "Tapered":
        """A shot of this `size` and `half_width`, with an offset drawn from `rng`."""
        return cls(size, half_width, rng.uniform(0, 2 * np.pi / 2 ** (size - 1).bit_length()))

    @property
    def queries(self) -> int:
        return self.size + 1

    @property
    def extra_wires(self) -> int:
        return (self.size - 1).bit_length()

    @property
    def window(self) -> Floats:
        return slepian(self.size, self.half_width)[0]

    def law(self, angle: float) -> Floats:
        """The probability of each outcome, where the mean is sin²(`angle`)."""
        return _phase_law(self.window, 2**self.extra_wires, angle, self.offset)

    def angle(self, outcome: Any) -> Any:
        """The estimate of θ that an outcome stands for."""
        return _folded(np.pi * outcome / 2**self.extra_wires - self.offset / 2)

    def stored(self) -> dict[str, Any]:
        window = {"size": self.size, "half_width": self.half_width}
        return {"kind": "Tapered", **window, "offset": self.offset}


@dataclass(frozen=True)
class AtPoint:
    """A mixture's `measurement` at one of its points, which is one circuit. The executor makes it.

    Its outcomes are those of `measurement`.
    """

    point: int
    measurement: Measurement
    #: The place in its batch of the request that it was drawn for, and that request's shots.
    place: int = field(default=0, compare=False)
    among: int = field(default=0, compare=False)

    queries, extra_wires = 1, 0

    def law(self, angle: float) -> Floats:
        raise TypeError("A mixture's mean does not tell that of a point.")

    def stored(self) -> dict[str, Any]:
        return {"kind": "AtPoint", **vars(self), "measurement": stored_form(self.measurement)}


def fringe_chance(angle: Any, queries: Any, shift: Any) -> Any:
    """The chance that a `Fringe` succeeds on an ideal device. The arguments may be arrays."""
    turn = 2 * angle * (queries - 2 * np.abs(shift))
    along = np.where(shift, np.cos(2 * angle) ** 2, 1) * np.cos(turn)
    return (1 - along - shift * np.sin(2 * angle) * np.sin(turn)) / 2


def _phase_law(window: Floats, points: int, angle: float, offset: float) -> Floats:
    # A|0⟩ is an even mixture of the two eigenvectors, of phases ±2θ.
    steps = np.arange(math.isqrt(len(window)) + 1)
    phases = np.outer([offset + 2 * angle, offset - 2 * angle], steps)
    # A product of a long turn and a short one takes a tenth of the time of an exponential.
    turns = np.exp(1j * len(steps) * phases)[:, :, None] * np.exp(1j * phases)[:, None]
    amplitudes = np.fft.fft(window * turns.reshape(2, -1)[:, : len(window)], points)
    return np.sum(amplitudes.real**2 + amplitudes.imag**2, axis=0) / (2 * points)


def _folded(angle: Any) -> Any:
    """The angle in [0, π/2] with the same sin²."""
    return RIGHT_ANGLE - np.abs(angle % np.pi - RIGHT_ANGLE)
