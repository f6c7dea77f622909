"""Deep circuits for a Qiskit backend, joined from pieces that are each compiled once.

A transpiler that sees a whole deep circuit routes each repetition in its own way, and lets the
qubits wander. The noise then differs from depth to depth, and cannot be fitted.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import pennylane as qml
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from qlearn.backends.drivers.driver import Task
from qlearn.backends.drivers.qiskit_couplers import Couplers
from qlearn.circuits.twirling import PAULIS, Twirlable, twirlable, twirled

# Routing is random, so a piece that needs it gets several tries.
_TRIES = 4


class Pieces:
    """`written(task, width)` is the task as a `QuantumCircuit`, before any transpiling."""

    def __init__(
        self, couplers: Couplers, options: dict[str, Any], written: Callable[[Task, int], Any]
    ) -> None:
        self._couplers, self._written = couplers, written
        self._options = {"optimization_level": 2} | options | {"qubits_initially_zero": False}
        self._options.pop("initial_layout", None)
        self._compiled: dict[Any, list[Twirlable]] = {}
        with qml.QueuingManager.stop_recording():
            self._paulis, self._unread = [pauli(0) for pauli in PAULIS], [qml.counts(wires=[0])]

    def joined(self, task: Task, layout: Sequence[int], qubits: int) -> Any:
        """The task's circuit on a backend of this many qubits. Barriers divide its pieces."""
        from qiskit import QuantumCircuit
        from qiskit.circuit import Barrier, CircuitInstruction

        groups = groupby(task.tape.operations, key=lambda gate: gate.name == "Barrier")
        runs = [list(run) for is_barrier, run in groups if not is_barrier]
        # Each Grover step repeats the very same gates, so a piece is looked up only once.
        names = [tuple(map(id, run)) for run in runs]
        distinct = dict(zip(names, runs, strict=True))
        pieces = {name: self._piece(run, layout) for name, run in distinct.items()}
        wires = (at for piece in pieces.values() for gate in piece for at in gate.wires)
        used = sorted({*layout, *wires})
        barrier = Barrier(len(used)), used
        gates = [gate for name in names for gate in (*pieces[name], barrier)]

        @cache
        def pauli(index: int, qubit: int) -> list[Any]:
            return twirled(self._piece([self._paulis[index]], [qubit]), pauli, None)

        measured = [layout[wire] for wire in task.tape.measurements[0].wires]
        circuit = QuantumCircuit(qubits, len(measured))
        # Most steps recur hundreds of times, and each is bound to this circuit's qubits once.
        bound: dict[int, Any] = {}
        for step in twirled(gates, pauli, task.fringe.twirl if task.fringe else None):
            if id(step) not in bound:
                bound[id(step)] = CircuitInstruction(
                    step[0], [circuit.qubits[at] for at in step[1]]
                )
            circuit._append(bound[id(step)])
        circuit.measure(measured, range(len(measured)))
        return circuit

    def _piece(self, gates: Sequence[Operator], layout: Sequence[int]) -> list[Twirlable]:
        key = *((gate.name, gate.wires, *map(float, gate.data)) for gate in gates), tuple(layout)
        if key not in self._compiled:
            circuit = self._written(Task(QuantumScript(gates, self._unread)), len(layout))
            circuit.remove_final_measurements()
            if self._couplers.map_for(layout) is None:
                # With nothing to route, a swap would be dropped and the wires relabelled.
                circuit = self._transpiled(circuit, layout, routing_method="none")
            else:
                circuit, layout = self._routed(circuit, list(layout)), range(2**31)
            steps = [
                (step.operation, [layout[circuit.find_bit(qubit).index] for qubit in step.qubits])
                for step in circuit.data
            ]
            # Qiskit's first qubit is the least significant.
            self._compiled[key] = [
                twirlable((gate, on), [(gate.inverse(), on)], on[::-1], gate.to_matrix())
                for gate, on in steps
            ]
        return self._compiled[key]

    def _routed(self, circuit: Any, layout: list[int]) -> Any:
        """On the backend's qubits, with each wire back in its place at the end."""
        from qiskit.transpiler.passes.routing.algorithms import ApproximateTokenSwapper

        graph = self._couplers.map_for(layout).graph
        tries = []
        for seed in range(_TRIES):
            routed = self._transpiled(circuit, layout, initial_layout=layout, seed_transpiler=seed)
            ends = routed.layout.final_index_layout()
            if ends != layout:
                swapper = ApproximateTokenSwapper(graph.to_undirected(), seed)
                for pair in swapper.map(dict(zip(ends, layout, strict=True))):
                    routed.swap(*pair)
                routed = self._transpiled(
                    routed, layout, layout_method="trivial", routing_method="none"
                )
            tries.append(routed)
            if routed.num_nonlocal_gates() <= circuit.num_nonlocal_gates():
                break
        return min(tries, key=lambda each: each.num_nonlocal_gates())

    def _transpiled(self, circuit: Any, layout: Sequence[int], **options: Any) -> Any:
        return self._couplers.transpiled(circuit, layout, self._options | options)
