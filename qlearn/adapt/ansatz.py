"""The user's circuit with gates added at its end, as arms."""

import copy
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import pennylane as qml
from pennylane.operation import Operator
from pennylane.pauli import PauliSentence, PauliWord
from pennylane.tape import QuantumScript

from qlearn.adapt.pool import short_form
from qlearn.arms.oracle import Oracle
from qlearn.circuits.observables import pauli_sum


class State(NamedTuple):
    """A recorded circuit, on which any observable of the ansatz's wires can be read."""

    oracle: Oracle
    #: The ansatz's wire at each place of the oracle, or None.
    wires: tuple[Hashable, ...]

    def reading(self, observable: PauliSentence) -> Oracle:
        terms = pauli_sum(observable, self.wires)
        reach = terms.norm or 1.0
        return self.oracle.with_observable(terms, (terms.constant - reach, terms.constant + reach))


class Ansatz:
    """`wires` are all that its observables and its added gates will have."""

    def __init__(self, circuit: Any, wires: Sequence[Hashable]) -> None:
        self._circuit, self._wires = circuit, list(dict.fromkeys(wires))
        self._start = self._state(circuit, self._wires)

    @qml.QueuingManager.stop_recording()
    def state(self, gates: Sequence[Operator] = ()) -> State:
        if not gates:
            return self._start
        added = [part for gate in gates for part in short_form(gate)]
        if isinstance(self._circuit, qml.QNode):
            # Its transforms may add noise, which the new gates must get too.
            return self._state(extended(self._circuit, added), self._wires)
        # A circuit from Qiskit may have been laid out on other qubits.
        start = self._start.oracle
        labels = [start.original.labels[place] for place in start.plain.measured]
        moved = [gate.map_wires(dict(zip(self._wires, labels, strict=False))) for gate in added]
        tape = QuantumScript([*start.original.gates, *start.original.basis, *moved])
        return self._state(tape, labels, start.device)

    def _state(self, circuit: Any, read: list[Hashable], device: Any = None) -> State:
        word = PauliWord(dict.fromkeys(read, "X"))
        oracle = Oracle(circuit, reward=word, wires=read or None, device=device)
        named = dict(zip(oracle.plain.measured, self._wires, strict=False))
        return State(oracle, tuple(map(named.get, range(oracle.plain.width))))


def extended(circuit: qml.QNode, gates: Sequence[Operator]) -> qml.QNode:
    """The QNode with more gates, which come before its transforms."""

    @qml.transform
    def extend(tape: QuantumScript) -> tuple[list[QuantumScript], Any]:
        return [tape.copy(operations=[*tape.operations, *gates])], lambda results: results[0]

    longer = copy.copy(circuit)
    longer.func = extend(circuit.func)
    return longer
