"""The Clifford circuit that measures commuting Pauli words, and how its bits give their values."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.base.rewards import X_BITS, Z_BITS, Clifford, Rotated

_TURNS = {"X": ("H",), "Y": ("S", "H"), "Z": ()}


class PauliGroup:
    """Commuting Pauli words. After the measurement's gates, each is ± a parity of the bits."""

    def __init__(self, words: Sequence[str], terms: Indices, generators: Indices) -> None:
        # Imported here, so that only runs with an observable hold it in memory.
        import stim

        self.terms = terms
        gates = _diagonalising([words[each] for each in generators])
        circuit = stim.Circuit("\n".join(f"{name} {' '.join(map(str, on))}" for name, on in gates))
        turned = [str(stim.PauliString(words[each]).after(circuit)) for each in terms]
        self._signs = np.array([1.0 if each[0] == "+" else -1.0 for each in turned])
        is_read = np.array([list(each[1:]) for each in turned]) == "Z"
        wires = np.flatnonzero(is_read.any(axis=0))
        masks = (int("".join(row), 2) for row in np.where(is_read[:, wires], "1", "0").tolist())
        self._masks = packed(masks, len(wires))
        self.measurement = Rotated(gates, tuple(wires.tolist()))

    def values(self, outcomes: Sequence[int]) -> Floats:
        bits = packed(outcomes, len(self.measurement.wires))
        return np.where(is_odd(bits[:, None] & self._masks), -self._signs, self._signs)


def _diagonalising(generators: list[str]) -> tuple[Clifford, ...]:
    """Gates that turn commuting words into words of Z, with no CZ where none is needed."""
    import stim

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


def packed(numbers: Iterable[int], bits: int) -> Any:
    """Whole numbers of any length, as rows of 64-bit words."""
    size = -(-bits // 64)
    if size == 1:
        return np.fromiter(numbers, np.uint64)[:, None]
    data = b"".join(number.to_bytes(8 * size, "little") for number in numbers)
    return np.frombuffer(data, dtype="<u8").reshape(-1, size)


def is_odd(packed: Any) -> Any:
    return np.bitwise_count(np.bitwise_xor.reduce(packed, axis=-1)) & 1 == 1
