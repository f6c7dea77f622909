"""Rewards that a plain run gives a value of, as data that an algorithm may see."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.errors import InputError

#: Translate a word into the bits that it flips, and those by which it changes the sign.
X_BITS, Z_BITS = str.maketrans("IXYZ", "0110"), str.maketrans("IXYZ", "0011")
#: "H", "S" or "CZ", with its wires.
Clifford = tuple[str, tuple[int, ...]]


@dataclass(frozen=True)
class PauliSum:
    """`constant` + Σ coefficient × word. A word has one of the letters IXYZ for each wire."""

    words: tuple[str, ...]
    coefficients: tuple[float, ...]
    constant: float = 0.0

    @property
    def norm(self) -> float:
        """No eigenvalue is further than this from the constant."""
        return float(np.abs(self.coefficients).sum())

    @property
    def spread(self) -> float:
        """The standard deviation of the eigenvalues."""
        return float(np.linalg.norm(self.coefficients))

    @property
    def is_diagonal(self) -> bool:
        return not any("X" in word or "Y" in word for word in self.words)

    def __mul__(self, factor: float) -> "PauliSum":
        coefficients = tuple(factor * each for each in self.coefficients)
        return PauliSum(self.words, coefficients, factor * self.constant)


@dataclass(frozen=True, eq=False)
class RewardTable:
    """A value for each reading of `wires`, the first wire most significant."""

    wires: tuple[int, ...]
    values: Floats

    def __mul__(self, factor: float) -> "RewardTable":
        return RewardTable(self.wires, factor * self.values)


@dataclass(frozen=True)
class Rewards:
    """What each arm's shots are worth. An arm's mean is `origin` + its observable's mean."""

    observables: Sequence[PauliSum | RewardTable]
    #: Equal for arms that prepare one state on one device, so that a shot serves them all.
    states: Sequence[Hashable]
    #: Where a reward of zero lies on the scale from 0 to 1.
    origin: float = 0.0
    #: Whether two-qubit gates that are added for a measurement could spoil it.
    noisy_gates: bool = True
    #: Whether arms are ranked by their distance from the origin, which is then ½.
    by_magnitude: bool = False
    #: Whether an observable takes a block encoding to become a chance of success.
    is_encoded: bool = False
    #: Whether the arms are mixtures over one data set, which take `AT_SHARED_POINTS`.
    share_points: bool = False
    #: Whether a method must ask only for the circuits that it began with.
    fixed_circuits: bool = False

    def of(self, arms: Sequence[int]) -> "Rewards":
        observables, states = [self.observables[a] for a in arms], [self.states[a] for a in arms]
        return replace(self, observables=observables, states=states)

    def mirrored(self, which: Sequence[bool]) -> "Rewards":
        """With the mean 1 − μ in place of μ for these arms: all, unless the origin is ½."""
        pairs = zip(self.observables, which, strict=True)
        negated = [each * -1.0 if is_mirrored else each for each, is_mirrored in pairs]
        return replace(self, observables=negated, origin=1 - self.origin, by_magnitude=False)


@dataclass(frozen=True)
class Rotated:
    """A plain run, then `gates` that change the basis. The outcome is the reading of `wires`.

    The first of `wires` is the most significant bit.
    """

    gates: tuple[Clifford, ...]
    wires: tuple[int, ...]

    @property
    def queries(self) -> int:
        return 1

    @property
    def extra_wires(self) -> int:
        return 0

    def law(self, angle: float) -> Floats:
        raise InputError("A measurement in another basis needs an oracle with a reward.")

    def stored(self) -> dict[str, Any]:
        gates = "; ".join(" ".join([name, *map(str, wires)]) for name, wires in self.gates)
        return {"kind": "Rotated", "gates": gates, "wires": list(self.wires)}

    @classmethod
    def restored(cls, gates: str, wires: Sequence[int]) -> "Rotated":
        """From the settings that `stored` gave."""
        words = (gate.split() for gate in gates.split(";") if gate)
        return cls(tuple((name, tuple(map(int, on))) for name, *on in words), tuple(wires))


#: A mixture's plain run, at points that all arms with equal shots in the job have in common. Its
#: outcome is the point × the length of the arm's `RewardTable`, plus the place in that table.
AT_SHARED_POINTS = Rotated((("points", ()),), ())
