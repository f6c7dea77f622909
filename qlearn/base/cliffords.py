"""The Clifford circuit that measures commuting Pauli words, and how its bits give their values."""

from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.base.rewards import X_BITS, Z_BITS, Clifford, Rotated

_TURNS = {"X": ("H",), "Y": ("S", "H"), "Z": ()}


class Words:
    """The Pauli words `texts[t]` for t in `terms`. A set of them is an integer, a bit for each.

    So one operation on integers applies a gate to all the words.
    """

    def __init__(self, texts: Sequence[str], terms: Indices) -> None:
        self.texts, self.terms, self.everything = texts, terms, (1 << len(terms)) - 1
        joined = "".join([texts[term] for term in terms[::-1].tolist()])
        #: For each wire: the words that have X or Y there, and those that have Z or Y.
        self.x, self.z = (
            [int(joined[wire :: len(texts[0])].translate(bits), 2) for wire in range(len(texts[0]))]
            for bits in (X_BITS, Z_BITS)
        )

    def members(self, words: int) -> Indices:
        """The places in `terms` of a set's words."""
        return np.flatnonzero(np.unpackbits(self.as_bytes([words]), bitorder="little").view(bool))

    def as_bytes(self, sets: Sequence[int]) -> Any:
        data = b"".join([each.to_bytes(len(self.terms) // 8 + 1, "little") for each in sets])
        return np.frombuffer(data, np.uint8).reshape(len(sets), -1)

    def can_read(self, measurement: object) -> bool:
        return (
            isinstance(measurement, Rotated)
            and all(name in ("H", "S", "CZ") for name, _ in measurement.gates)
            and all(max(wires, default=0) < len(self.x) for _, wires in measurement.gates)
            and max(measurement.wires, default=len(self.x)) < len(self.x)
        )

    def after(self, gates: Sequence[Clifford]) -> tuple[list[int], list[int], int]:
        """`x` and `z` of U P U† for each word P, and the words whose sign changes.

        These are the rules of a stabiliser tableau.
        """
        x, z, negated = list(self.x), list(self.z), 0
        for name, wires in gates:
            a, b = wires[0], wires[-1]
            if name == "CZ":
                negated ^= x[a] & x[b] & (z[a] ^ z[b])
                z[a], z[b] = z[a] ^ x[b], z[b] ^ x[a]
            else:
                negated ^= x[a] & z[a]
                x[a], z[a] = (z[a], x[a]) if name == "H" else (x[a], z[a] ^ x[a])
        return x, z, negated


class PauliGroup:
    """All the words that one circuit measures: its gates turn each into ± a parity of `wires`.

    Without `wires`, it reads those that any such word needs.
    """

    def __init__(
        self, words: Words, gates: tuple[Clifford, ...], wires: tuple[int, ...] | None = None
    ) -> None:
        x, z, negated = words.after(gates)
        unread = [] if wires is None else [each for at, each in enumerate(z) if at not in wires]
        measured = words.everything ^ reduce(or_, x + unread)
        if wires is None:
            wires = tuple(wire for wire, each in enumerate(z) if each & measured)
        places = words.members(measured)
        self.measurement, self.terms = Rotated(gates, wires), words.terms[places]
        rows = words.as_bytes([negated, *(z[wire] for wire in reversed(wires))])
        bits = (rows[:, places // 8] >> (places % 8).astype(np.uint8) & 1).T
        self._is_negated = bits[:, 0].copy()
        # Outcomes and the words' wires are rows of 64-bit integers, the least significant first.
        padded = np.zeros((len(places), 64 * -(-len(wires) // 64)), np.uint8)
        padded[:, : len(wires)] = bits[:, 1:]
        self._masks = np.packbits(padded, axis=1, bitorder="little").view("<u8")

    def values(self, outcomes: Sequence[int]) -> Floats:
        if (size := self._masks.shape[1]) == 1:
            read = np.fromiter(outcomes, np.uint64)[:, None] & self._masks[:, 0]
        else:
            data = b"".join(outcome.to_bytes(8 * size, "little") for outcome in outcomes)
            bits = np.frombuffer(data, dtype="<u8").reshape(-1, 1, size)
            read = np.bitwise_xor.reduce(bits & self._masks, axis=-1)
        is_odd = (np.bitwise_count(read) & 1) ^ self._is_negated
        return np.asarray(1 - 2 * is_odd.view(np.int8), dtype=float)


def diagonalising(generators: list[str]) -> tuple[Clifford, ...]:
    """Gates that turn commuting words into words of Z, with no CZ where none is needed."""
    letters = [set(column) - {"I"} for column in zip(*generators, strict=True)]
    tangled = [wire for wire, used in enumerate(letters) if len(used) > 1]
    gates: list[Clifford] = [
        (name, (wire,))
        for wire, used in enumerate(letters)
        if len(used) == 1
        for name in _TURNS[next(iter(used))]
    ]
    if not tangled:
        return tuple(gates)
    # Imported here, so that only runs with such groups hold it in memory.
    import stim

    # Only the signs of the words could contradict each other, and they are found afterwards.
    independent = _independent(["".join(word[wire] for wire in tangled) for word in generators])
    state = stim.Tableau.from_stabilizers(
        [stim.PauliString(word) for word in independent], allow_underconstrained=True
    )
    # This undoes the state's preparation, up to Pauli gates. The preparation opens with |+⟩.
    for step in reversed(list(state.to_circuit("graph_state"))):
        if name := {"RX": "H", "H": "H", "S": "S", "CZ": "CZ"}.get(step.name):
            gates += [(name, tuple(tangled[t.value] for t in on)) for on in step.target_groups()]
    return tuple(gates)


def _independent(words: list[str]) -> list[str]:
    kept: list[str] = []
    basis: list[int] = []
    for word in words:
        bits = int(word.translate(X_BITS) + word.translate(Z_BITS), 2)
        for other in basis:
            bits = min(bits, bits ^ other)
        if bits:
            kept.append(word)
            basis.append(bits)
    return kept
