"""What a local simulator tells without shots: distributions and states, and whether they fit."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import lru_cache, reduce
from itertools import groupby
from typing import Any

import numpy as np
import pennylane as qml
from cachetools import LRUCache
from numpy.typing import NDArray
from pennylane.tape import QuantumScript

from qlearn.backends.drivers.driver import Task
from qlearn.backends.drivers.target import Target, resolve
from qlearn.backends.memory import most_wires, too_wide
from qlearn.base.angles import Floats
from qlearn.base.errors import TooLargeError
from qlearn.base.rewards import X_BITS, Z_BITS, PauliSum, Rotated
from qlearn.circuits.circuit import Circuit

_GATES = {"H": np.array([[1, 1], [1, -1]]) * 0.5**0.5, "S": np.diag([1, 1j])}
# One product of matrices applies the gates of this many wires faster than a pass for each gate.
_WIRES_AT_ONCE = 3


@qml.QueuingManager.stop_recording()
def law_of(task: Task, target: Target) -> Floats | None:
    """The law of the wires that a task measures, or None if the device does not tell it."""
    wires = task.tape.measurements[0].wires
    # A copy of the tape would copy each gate, and a deep shot repeats a few gates many times.
    tape = QuantumScript(task.tape.operations, [qml.probs(wires=wires)], trainable_params=[])
    law = target.exact(task._replace(tape=tape))
    if law is None:
        return None
    # A density matrix rounds some zeros to below zero, and some devices have single precision.
    law = np.maximum(np.asarray(law, dtype=float), 0)
    return law / law.sum(axis=-1, keepdims=True)


class Simulator:
    """An ideal device that tells laws."""

    def __init__(self, target: Target) -> None:
        self.target = target

    @classmethod
    def holding(cls, wires: int) -> "Simulator":
        """For a circuit whose call names no simulator."""
        if reason := too_wide(wires, most_wires(), "Use a smaller circuit."):
            raise TooLargeError(reason)
        return cls(Target(*resolve("lightning.qubit")))

    def run(self, tape: QuantumScript) -> Floats:
        """The law of the wires that the tape measures."""
        law = law_of(Task(tape), self.target)
        if law is None:
            raise TooLargeError(
                "The circuit has too many qubits and measured bits for its exact distribution. "
                "Name a simulator that runs shots, such as qiskit.aer."
            )
        return law

    @qml.QueuingManager.stop_recording()
    def law(self, circuit: Circuit) -> Floats:
        """The law of the circuit's measured wires."""
        readout = qml.probs(wires=circuit.measured)
        return self.run(QuantumScript(circuit.gates, [readout], trainable_params=[]))

    @qml.QueuingManager.stop_recording()
    def state(self, circuit: Circuit) -> NDArray[np.complex128]:
        """The state vector up to a global phase, with wire 0 most significant."""
        # A device without wires of its own holds those that it is shown, in that order.
        gates = [*(qml.RZ(0.0, wire) for wire in range(circuit.width)), *circuit.gates]
        tape = QuantumScript(gates, [qml.state()], trainable_params=[])
        state = np.asarray(self.target.exact(Task(tape)), dtype=complex)
        if state.ndim == 2:
            # Each column of a pure state's density matrix is a multiple of the state.
            state = state[:, state.diagonal().real.argmax()]
        # Any further wires of the device are still at 0.
        state = state.reshape(2**circuit.width, -1)[:, 0]
        return state / np.linalg.norm(state)


class Cache:
    """Keeps the arrays that were last used, up to this many numbers in all."""

    def __init__(self, numbers: int) -> None:
        # An array that is larger than the whole cache takes it for itself.
        self._kept: LRUCache = LRUCache(numbers, lambda each: min(np.size(each), numbers))

    def get(self, key: Hashable, simulate: Callable[[], Any]) -> Any:
        if key not in self._kept:
            self._kept[key] = simulate()
        return self._kept[key]


class States:
    """The states of one call's arms. Each is simulated once, however many arms have its `key`."""

    def __init__(self) -> None:
        # Apart, so that the many readings of a large state do not push the state out.
        self._vectors, self._laws = Cache(2**24), Cache(2**24)

    def vector(self, key: Hashable, circuit: Circuit, simulator: Simulator) -> Any:
        return self._vectors.get(key, lambda: simulator.state(circuit))

    def law(self, key: Hashable, circuit: Circuit, simulator: Simulator, reading: Rotated) -> Any:
        return self._laws.get(
            (key, reading), lambda: reading_law(self.vector(key, circuit, simulator), reading)
        )

    def mixed_law(self, key: Hashable, reading: Rotated, simulate: Callable[[], Floats]) -> Any:
        return self._laws.get((key, reading), simulate)


def reading_law(state: Any, reading: Rotated) -> Floats:
    """The chance of each outcome. `state` is flat, with wire 0 most significant."""
    width = len(state).bit_length() - 1
    state = np.array(state, dtype=complex, copy=bool(reading.gates) or None)
    for is_entangling, gates in groupby(reading.gates, lambda gate: gate[0] == "CZ"):
        if is_entangling:
            for first, last in (sorted(wires) for _, wires in gates):
                state.reshape(2**first, 2, 2 ** (last - first - 1), 2, -1)[:, 1, :, 1] *= -1
            continue
        names = [""] * width
        for name, (wire,) in gates:
            names[wire] += name
        # Each product turns the first few wires and moves them to the end, until all are back.
        for start in range(0, width, _WIRES_AT_ONCE):
            matrix = _matrix(tuple(names[start : start + _WIRES_AT_ONCE]))
            state = state.reshape(len(matrix), -1).T @ matrix.T
    chances = (state.real**2 + state.imag**2).reshape([2] * width)
    if reading.wires != tuple(range(width)):
        chances = np.einsum(chances, range(width), reading.wires)
    law = chances.ravel()
    return np.asarray(law / law.sum())


@lru_cache(maxsize=4096)
def _matrix(names: tuple[str, ...]) -> Any:
    """Of neighbouring wires, each with the one-qubit gates that its string names in order."""
    each = (reduce(np.matmul, map(_GATES.__getitem__, own[::-1]), np.eye(2) + 0j) for own in names)
    return reduce(np.kron, each)


def expectation(state: Any, observable: PauliSum) -> float:
    width = len(state).bit_length() - 1
    by_flips = defaultdict(list)
    for word, coefficient in zip(observable.words, observable.coefficients, strict=True):
        phase = 1j ** word.count("Y")
        by_flips[word.translate(X_BITS)].append(
            (int(word.translate(Z_BITS), 2), phase * coefficient)
        )
    total, tensor, low = observable.constant, np.reshape(state, [2] * width), width // 2
    for flips, terms in by_flips.items():
        signs, weights = map(np.array, zip(*terms, strict=True))
        flipped = np.flip(tensor, tuple(wire for wire, flip in enumerate(flips) if flip == "1"))
        products = flipped.conj() * tensor if "1" in flips else tensor.real**2 + tensor.imag**2
        # A parity is the product of those of the two halves of the wires, so all terms are one
        # product of matrices.
        rows, columns = _parities(signs >> low, width - low), _parities(signs, low)
        total += (((rows @ products.reshape(-1, 2**low)) * columns).sum(axis=1) @ weights).real
    return float(total)


def _parities(masks: Any, bits: int) -> Floats:
    return 1.0 - 2.0 * (np.bitwise_count(np.asarray(masks)[:, None] & np.arange(2**bits)) & 1)
