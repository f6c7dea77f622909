"""From a task to a circuit that a Qiskit backend runs as it is."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qlearn.backends.drivers.driver import Layout, Task, width_of
from qlearn.backends.drivers.qiskit_couplers import Couplers
from qlearn.backends.drivers.qiskit_pieces import Pieces
from qlearn.base.errors import InputError
from qlearn.circuits.dynamic import Branch, Measure, Reset, is_bit, nested
from qlearn.circuits.gates import portable
from qlearn.circuits.tensors import known

# The method of a QuantumCircuit for each gate that has one.
_METHODS = {
    **{name: name.lower() for name in ("RX", "RY", "RZ", "S", "T", "SX", "CY", "CZ", "CH", "ECR")},
    **{name: name.lower() for name in ("SWAP", "CSWAP", "CRX", "CRY", "CRZ", "CCZ", "Barrier")},
    **{f"Pauli{axis}": axis.lower() for axis in "XYZ"},
    **{f"Ising{axis * 2}": f"r{axis.lower() * 2}" for axis in "XYZ"},
    "Hadamard": "h",
    "PhaseShift": "p",
    "ControlledPhaseShift": "cp",
    "CNOT": "cx",
    "Toffoli": "ccx",
    "Identity": "id",
}


class Compiler:
    """Transpiles for one backend, with the user's own `options` where they gave any."""

    def __init__(self, backend: Any, options: dict[str, Any]) -> None:
        self._backend, self._target = backend, backend.target
        self.qubits: int = backend.num_qubits or 2**31
        # Layout and routing are random unless they are seeded.
        self._options = {"seed_transpiler": 0} | options
        self._plain_runs: dict[Any, Any] = {}

    @cached_property
    def _couplers(self) -> Couplers:
        return Couplers(self._backend, self._options)

    @cached_property
    def _pieces(self) -> Pieces:
        return Pieces(
            self._couplers, self._options, lambda task, n: self._circuit(task, range(n), n)
        )

    @property
    def _has_layouts(self) -> bool:
        return self._couplers.map_for(()) is not None

    def is_transpiled(self, circuit: Any) -> bool:
        """Whether it is as wide as the backend, and has only gates that the backend has there."""
        is_as_wide = circuit is not None and circuit.num_qubits == self.qubits
        return is_as_wide and self._has_layouts and self._runs_as_it_is(circuit)

    def given_layout(self, numbers: Sequence[int]) -> Layout | None:
        """Where a circuit's qubits go, if that is not left to the transpiler."""
        given = self._options.get("initial_layout")
        if given is not None:
            if not isinstance(given, Sequence) or max(numbers) >= len(given):
                raise InputError("initial_layout must list a qubit for each wire of the device.")
            return tuple(given[number] for number in numbers)
        is_trivial = self._options.get("layout_method") == "trivial"
        if is_trivial or self._options.get("optimization_level") == 0 or not self._has_layouts:
            return tuple(numbers)
        return None

    def good_layout(self, task: Task, numbers: Sequence[int]) -> Layout:
        """The transpiler's choice for a circuit whose wires are the qubits with these numbers."""
        if max(numbers) >= self.qubits:
            numbers = range(len(numbers))
        if given := self.given_layout(numbers):
            return given
        circuit = self._circuit(task, numbers, max(numbers) + 1)
        compiled = self._transpiled(circuit, self._options)
        physical = compiled.layout.initial_index_layout()
        return tuple(physical[number] for number in numbers)

    def compile(self, task: Task, is_noisy: bool) -> Any:
        if task.fringe and is_noisy:
            layout = self._widened(task.layout, width_of(task.tape))
            width = self.qubits if self._has_layouts else max(layout) + 1
            return self._pieces.joined(task, layout, width)
        if task.original is None:
            return self._compiled(task, is_noisy)
        key = task.original, task.layout
        if key not in self._plain_runs:
            self._plain_runs[key] = self._compiled(task, is_noisy)
        return self._plain_runs[key]

    def _compiled(self, task: Task, is_noisy: bool) -> Any:
        from qiskit import QuantumCircuit

        layout = self._widened(task.layout, width_of(task.tape))
        circuit = self._circuit(task, range(len(layout)), len(layout))
        options = {key: value for key, value in self._options.items() if key != "initial_layout"}
        is_shielded = any(gate.name == "Barrier" for gate in task.tape.operations)
        is_scheduled = "delay" in circuit.count_ops()
        if is_scheduled or not (is_noisy and (task.original or is_shielded)):
            # The optimiser would merge decoupling pulses, and steps with no barriers between them.
            options = {"optimization_level": 0} | options
        original = task.original
        is_placed = original and (original.is_laid_out or self.is_transpiled(original.native))
        if self._has_layouts and not is_placed:
            return self._transpiled(circuit, options | {"initial_layout": list(layout)})
        width = self.qubits if self._has_layouts else max(layout) + 1
        wide = QuantumCircuit(width, circuit.num_clbits)
        if is_placed and self._runs_as_it_is(placed := wide.compose(circuit, layout)):
            return placed
        if self._has_layouts:
            return self._transpiled(circuit, options | {"initial_layout": list(layout)})
        return wide.compose(self._transpiled(circuit, options), layout)

    def _circuit(self, task: Task, qubits: Sequence[int], width: int) -> Any:
        """The task with wire i on `qubits[i]`, and its measured wires read into bits 0, 1, …"""
        from qiskit import QuantumCircuit

        from qlearn.circuits.control_flow import bits_of
        from qlearn.circuits.unrolling import write_steps

        measured, original = list(task.tape.measurements[0].wires), task.original
        program = original and original.program
        where = dict(zip(original.labels if original else range(width), qubits, strict=False))
        if original:
            gates = [*(() if program else original.gates), *original.basis]
        else:
            gates = task.tape.operations
        bits = [gate.bit for gate in nested(gates) if isinstance(gate, Measure)]
        bits += [
            bit for gate in nested(gates) if isinstance(gate, Branch) for bit in gate.condition.bits
        ]
        labels = list(dict.fromkeys([*measured, *bits, *bits_of(program.steps if program else ())]))
        circuit = QuantumCircuit(width, len(labels))
        clbits = dict(zip(labels, circuit.clbits, strict=True))
        if program:
            write_steps(circuit, program.steps, where, clbits)
        _write_gates(circuit, portable(gates, keep=_METHODS), where, clbits)
        for wire in measured:
            if not is_bit(wire):
                circuit.measure(qubits[wire], clbits[wire])
        return circuit

    def _transpiled(self, circuit: Any, options: dict[str, Any]) -> Any:
        if "delay" in circuit.count_ops() and self._target.dt:
            circuit = self._aligned(circuit)
        return self._couplers.transpiled(circuit, options.get("initial_layout") or (), options)

    def _aligned(self, circuit: Any) -> Any:
        """With each delay rounded to the grid on which the machine starts its pulses."""
        from qiskit.circuit import Delay
        from qiskit.utils import apply_prefix

        target, aligned = self._target, circuit.copy()
        grid = math.lcm(target.pulse_alignment, target.acquire_alignment)
        for place, step in enumerate(circuit.data):
            if step.name == "delay" and (unit := step.operation.unit) != "expr":
                length = step.params[0]
                ticks = length if unit == "dt" else apply_prefix(length, unit) / target.dt
                aligned.data[place] = step.replace(operation=Delay(grid * round(ticks / grid)))
        return aligned

    def _runs_as_it_is(self, circuit: Any, outer: Sequence[int] = ()) -> bool:
        """`outer` has the qubits of a circuit that is a branch of another."""

        def runs(step: Any) -> bool:
            on = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
            on = tuple(outer[place] for place in on) if outer else on
            if step.name == "if_else":
                return all(self._runs_as_it_is(block, on) for block in step.operation.blocks)
            return step.name == "barrier" or self._target.instruction_supported(step.name, on)

        return all(map(runs, circuit.data))

    def _widened(self, layout: Any, width: int) -> list[int]:
        """The layout, and the nearest qubits for any wires beyond it."""
        if len(layout) >= width:
            return list(layout[:width])
        coupling = self._couplers.map_for(layout)
        usable = range(coupling.size() if coupling else width + len(layout))
        spare = [qubit for qubit in usable if qubit not in layout]
        if coupling:
            # With no layout, the circuit starts from a qubit in the largest connected part.
            near = list(layout) or [np.isfinite(coupling.distance_matrix).sum(axis=1).argmax()]
            spare.sort(key=lambda qubit: coupling.distance_matrix[qubit, near].min())
        return [*layout, *spare][:width]


def _write_gates(circuit: Any, gates: Any, where: dict[Any, int], clbits: dict[Any, Any]) -> None:
    from qiskit.quantum_info import Kraus

    from qlearn.circuits.control_flow import write_branch

    for gate in gates:
        on = [where[wire] for wire in gate.wires]
        if gate.name in _METHODS:
            arguments = [on] if gate.name in ("Barrier", "Identity") else on
            getattr(circuit, _METHODS[gate.name])(*map(_angle, gate.data), *arguments)
        elif isinstance(gate, Branch):
            write_branch(circuit, gate, clbits, lambda it: _write_gates(circuit, it, where, clbits))
        elif isinstance(gate, Measure):
            circuit.measure(on[0], clbits[gate.bit])
        elif isinstance(gate, Reset):
            circuit.reset(on[0])
        else:
            matrices = [np.asarray(known(each), complex) for each in gate.kraus_matrices()]
            circuit.append(Kraus(matrices).to_instruction(), on[::-1])


def _angle(value: Any) -> float:
    """A layout is chosen before a gradient's circuits are, while angles may still be traced."""
    if isinstance(value, float):
        return float(value)
    # Only a layout is asked for under jit, and there any angle that cancels nothing will do.
    return 1.0 if (number := known(value)) is None else float(number)
