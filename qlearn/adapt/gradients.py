"""The gradient of an energy in a new gate's angle, as an observable of the state before it.

Words are rows of codes, with 0, 1, 2, 3 for I, X, Y, Z. A product of two is then their XOR, times a
power of i.
"""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.pauli import PauliSentence

from qlearn.adapt.generators import Action
from qlearn.base.angles import Floats
from qlearn.base.errors import TooLargeError
from qlearn.base.rewards import PauliSum
from qlearn.methods.paired.grouping import MOST_TERMS

#: The most products of a term of the Hamiltonian and a term of a generator, over the whole pool.
MAX_PRODUCTS = 20_000_000
_LETTERS = np.frombuffer(b"IXYZ", np.uint8)
# The power of i in the product of two letters, as in XY = iZ.
_POWERS = np.array([[0, 0, 0, 0], [0, 0, 1, 3], [0, 3, 0, 1], [0, 1, 3, 0]], np.uint8)
_REMEDY = "Give a smaller pool, or a smaller active space."


class _Terms(NamedTuple):
    codes: NDArray[np.uint8]
    coefficients: Floats


class Gradients:
    """For each gate U = exp(iφG), the observable i[U†HU, U†GU], whose mean is dE/dφ."""

    @qml.QueuingManager.stop_recording()
    def __init__(self, energy: PauliSentence, actions: Sequence[Action]) -> None:
        if (products := len(energy) * sum(len(each.generator) for each in actions)) > MAX_PRODUCTS:
            raise TooLargeError(
                f"The gradients take {products:,} products of Pauli terms, and the limit is "
                f"{MAX_PRODUCTS:,}. {_REMEDY}"
            )
        pairs = [(each.before(energy), each.before(each.generator)) for each in actions]
        # Most gates leave the energy as it is, and so share one object.
        distinct = {id(each): each for pair in pairs for each in pair}
        wires = {wire: None for each in distinct.values() for word in each for wire in word}
        self._columns = {wire: column for column, wire in enumerate(wires or [0])}
        coded = {key: self._coded(each) for key, each in distinct.items()}
        # Terms that cancel must cancel wholly, or their rounding errors would get circuits.
        least = 1e-12 * max(map(abs, energy.values()), default=0.0)
        self._gradients: list[_Terms] = []
        words: set[bytes] = set()
        read: dict[Hashable, None] = {}
        for first, second in pairs:
            self._gradients.append(found := _commutator(coded[id(first)], coded[id(second)], least))
            words.update(_spelled(found.codes).tolist())
            if len(words) > MOST_TERMS:
                raise TooLargeError(
                    f"The gradients have more than {MOST_TERMS:,} Pauli terms, which is the "
                    f"limit. {_REMEDY}"
                )
            is_read = np.asarray(found.codes.any(axis=0))
            if any(is_read[column] and wire not in read for wire, column in self._columns.items()):
                # Journals know a circuit's measured wires in the order of PennyLane's commutator.
                terms = first.commutator(second).items()
                read |= {wire: None for word, size in terms if abs(size) > least for wire in word}
        #: Those that some gradient has.
        self.wires = list(read)
        self.on = lru_cache(maxsize=1)(self._on)

    def _on(self, wires: tuple[Hashable, ...]) -> list[PauliSum]:
        """With a letter for each of `wires`, which must include `self.wires`."""
        sums = []
        columns = [self._columns.get(wire, -1) for wire in wires]
        for codes, coefficients in self._gradients:
            words = _spelled(np.pad(codes, [(0, 0), (0, 1)])[:, columns])
            order = np.argsort(words)
            spelled = tuple(words[order].astype(str).tolist())
            sums.append(PauliSum(spelled, tuple(coefficients[order].tolist())))
        return sums

    def _coded(self, sentence: PauliSentence) -> _Terms:
        codes = np.zeros((len(sentence), len(self._columns)), np.uint8)
        for row, word in zip(codes, sentence, strict=True):
            row[[self._columns[wire] for wire in word]] = list(map("IXYZ".index, word.values()))
        return _Terms(codes, np.real(list(sentence.values())))


def _commutator(first: _Terms, second: _Terms, least: float) -> _Terms:
    """i[A, B] = Σ 2i ab PQ over the pairs of words that anticommute. Smaller terms are dropped."""
    support = second.codes.any(axis=0)
    letters = first.codes[:, None, support], second.codes[:, support]
    powers = _POWERS[letters].sum(axis=2, dtype=np.uint8) % 4
    rows, columns = np.nonzero(powers % 2)
    # i × i = −1, and i × i³ = 1.
    signs = powers[rows, columns] - 2.0
    sizes = 2 * signs * first.coefficients[rows] * second.coefficients[columns]
    products = first.codes[rows] ^ second.codes[columns]
    _, firsts, places = np.unique(_spelled(products), return_index=True, return_inverse=True)
    sums = np.bincount(places, sizes).astype(float)
    is_kept = np.abs(sums) > least
    return _Terms(products[firsts[is_kept]], sums[is_kept])


def _spelled(codes: NDArray[np.uint8]) -> Any:
    """Each row as one string of bytes."""
    return np.ascontiguousarray(_LETTERS[codes]).view(f"S{codes.shape[1]}").ravel()
