"""The exact distribution of a dynamic circuit, by following every outcome of its measurements.

PennyLane's simulators give it only by adding a qubit for each measurement. Here a *branch* is the
classical bits with the unnormalised state that goes with them. See docs/theory/sampling.md.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript

from qlearn.base.angles import Floats
from qlearn.circuits.circuit import DENSE_WIRES
from qlearn.circuits.dynamic import Branch, Measure, Reset, nested
from qlearn.circuits.gates import portable

#: The most amplitudes of all branches together, and the most outcomes.
MOST_ENTRIES = 2**24
# Branches below this chance are rounding errors.
_NEGLIGIBLE = 1e-24
_PROJECTORS = np.array([[[1, 0], [0, 0]], [[0, 0], [0, 1]]])
_RESET = np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]])


class _Branches(NamedTuple):
    """The first axis of both is the branch's."""

    bits: Any
    states: Any


class _TooManyError(Exception):
    pass


@qml.QueuingManager.stop_recording()
def branching_law(tape: QuantumScript) -> Floats | None:
    """That of the wires and bits which the tape reads, or None if it takes too much memory."""
    gates = list(nested(tape.operations))
    splits = sum(isinstance(gate, Measure | Reset) for gate in gates)
    qubits = {wire for gate in gates for wire in gate.wires}
    # Density matrices with the same bits add up, so there may be fewer of them than of vectors.
    is_noisy = any(isinstance(gate, Channel) for gate in gates)
    for is_mixed in [True] if is_noisy else [splits > len(qubits), splits <= len(qubits)]:
        try:
            return _Simulation(tape, is_mixed).law()
        except _TooManyError:
            continue
    return None


class _Simulation:
    """A state has an axis for each qubit, and if it `is_mixed` then one more for each."""

    def __init__(self, tape: QuantumScript, is_mixed: bool) -> None:
        self._gates, self._read = tape.operations, list(tape.measurements[0].wires)
        written = {gate.bit for gate in nested(self._gates) if isinstance(gate, Measure)}
        self._bits = {bit: column for column, bit in enumerate(written)}
        qubits = [wire for wire in tape.wires if wire not in written]
        self._axes = {wire: 1 + place for place, wire in enumerate(qubits)}
        self._is_mixed = is_mixed

    def law(self) -> Floats:
        width = len(self._axes)
        shape = (1, *[2] * (width * (1 + self._is_mixed)))
        _check_size(max(2 ** (len(shape) - 1), 2 ** len(self._read)))
        now = _Branches(np.zeros((1, len(self._bits)), np.int8), np.zeros(shape, complex))
        now.states.flat[0] = 1
        last_use = {bit: at for at, gate in enumerate(self._gates) for bit in _tested(gate)}
        last_use |= dict.fromkeys(self._read, len(self._gates))
        for at, gate in enumerate(self._gates):
            now = self._after(gate, now)
            if isinstance(gate, Measure | Branch):
                now.bits[:, [c for bit, c in self._bits.items() if last_use.get(bit, 0) <= at]] = 0
                now = self._merged(now)

        basis, outcomes = np.arange(2**width), np.zeros((len(now.bits), 2**width), np.intp)
        for wire in self._read:
            if wire in self._bits:
                outcomes = 2 * outcomes + now.bits[:, [self._bits[wire]]]
            else:
                outcomes = 2 * outcomes + (basis >> (width - self._axes[wire]) & 1)
        chances = self._chances(now.states)
        return np.bincount(outcomes.ravel(), chances.ravel(), 2 ** len(self._read)).astype(float)

    def _after(self, gate: Operator, now: _Branches) -> _Branches:
        if isinstance(gate, Branch):
            rows = (dict(zip(self._bits, row, strict=True)) for row in now.bits.tolist())
            holds = np.array([gate.condition.holds(row) for row in rows])
            parts = []
            for gates, which in (gate.then, holds), (gate.otherwise, ~holds):
                parts.append(_Branches(now.bits[which], now.states[which]))
                for each in gates if which.any() else ():
                    parts[-1] = self._after(each, parts[-1])
            return self._joined(parts)
        if isinstance(gate, Measure):
            parts = self._split(_PROJECTORS, gate, now)
            for value, part in enumerate(parts):
                part.bits[:, self._bits[gate.bit]] = value
            return self._joined(parts)
        if isinstance(gate, Reset | Channel):
            kraus = _RESET if isinstance(gate, Reset) else gate.kraus_matrices()
            if not self._is_mixed:
                return self._joined(self._split(kraus, gate, now))
            return now._replace(states=sum(self._times(each, gate, now.states) for each in kraus))
        if gate.has_matrix and 0 < len(gate.wires) <= DENSE_WIRES:
            return now._replace(states=self._times(gate.matrix(), gate, now.states))
        for part in portable([gate]):
            now = self._after(part, now)
        return now

    def _split(self, kraus: Sequence[Any] | Any, gate: Operator, now: _Branches) -> list[_Branches]:
        _check_size(now.states.size)
        return [_Branches(now.bits.copy(), self._times(each, gate, now.states)) for each in kraus]

    def _times(self, matrix: Any, gate: Operator, states: Any) -> Any:
        """Kψ, or KρK†."""
        count, axes = len(gate.wires), [self._axes[wire] for wire in gate.wires]
        tensor = np.reshape(qml.math.unwrap([matrix])[0], [2] * (2 * count))
        for _ in range(1 + self._is_mixed):
            states = np.tensordot(tensor, states, (list(range(count, 2 * count)), axes))
            states = np.moveaxis(states, range(count), axes)
            tensor, axes = tensor.conj(), [axis + len(self._axes) for axis in axes]
        return states

    def _chances(self, states: Any) -> Floats:
        """Of each basis state, with a row for each branch."""
        size = 2 ** len(self._axes)
        if self._is_mixed:
            return np.asarray(states.reshape(-1, size, size).diagonal(axis1=1, axis2=2).real)
        return np.asarray(np.abs(states.reshape(-1, size)) ** 2)

    def _joined(self, parts: list[_Branches]) -> _Branches:
        bits, states = map(np.concatenate, zip(*parts, strict=True))
        is_kept = self._chances(states).sum(axis=1) > _NEGLIGIBLE
        return _Branches(bits[is_kept], states[is_kept])

    def _merged(self, now: _Branches) -> _Branches:
        if not (self._is_mixed and self._bits):
            return now
        bits, places = np.unique(now.bits, axis=0, return_inverse=True)
        states = np.zeros((len(bits), *now.states.shape[1:]), complex)
        for place, state in zip(places.ravel(), now.states, strict=True):
            states[place] += state
        return _Branches(bits, states)


def _tested(gate: Operator) -> list[Any]:
    return [
        bit for each in nested([gate]) if isinstance(each, Branch) for bit in each.condition.bits
    ]


def _check_size(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise _TooManyError
