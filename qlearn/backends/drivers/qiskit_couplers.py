"""The couplers of a Qiskit backend that work.

IBM leaves a coupler whose calibration failed in the coupling map, with an error of 1. Qiskit's
routing looks at no errors, and would swap through it.
"""

import math
from collections.abc import Sequence
from typing import Any

# A two-qubit gate with this error or more passes on next to nothing of its input.
_DEAD_ERROR = 0.5


class Couplers:
    """Transpiles without dead couplers, unless a layout's qubits cannot meet otherwise."""

    def __init__(self, backend: Any, options: dict[str, Any]) -> None:
        from qiskit.transpiler import CouplingMap

        self._backend = backend
        given = options.get("coupling_map", backend.coupling_map)
        self._whole = CouplingMap(given) if isinstance(given, list) else given
        # Qiskit would ignore the user's own description of the machine beside a target.
        is_described = options.keys() & {"coupling_map", "basis_gates", "target"}
        self._live_target = None if is_described else _without_dead_couplers(backend.target)
        self._live = self._live_target and self._live_target.build_coupling_map()

    def map_for(self, layout: Sequence[int]) -> Any:
        """The couplers for a circuit on these qubits, or None if any two qubits can meet."""
        return self._live if self._can_avoid(layout) else self._whole

    def transpiled(self, circuit: Any, layout: Sequence[int], options: dict[str, Any]) -> Any:
        """`layout` has the qubits that the circuit is put on, if they are chosen."""
        from qiskit import transpile

        avoiding = {"target": self._live_target} if self._can_avoid(layout) else {}
        return transpile(circuit, self._backend, **options | avoiding)

    def _can_avoid(self, layout: Sequence[int]) -> bool:
        return self._live is not None and all(
            math.isfinite(self._live.distance_matrix[layout[0], qubit]) for qubit in layout
        )


def _without_dead_couplers(target: Any) -> Any:
    """A copy of the target, or None if all its couplers work."""
    from qiskit.transpiler import Target

    def is_dead(qubits: Any, gate: Any) -> bool:
        return bool(gate and qubits and len(qubits) == 2 and (gate.error or 0) >= _DEAD_ERROR)

    if not any(is_dead(*each) for gates in target.values() for each in gates.items()):
        return None
    kept = ("num_qubits", "dt", "qubit_properties", "concurrent_measurements")
    live = Target(
        **{name: getattr(target, name) for name in kept}, **vars(target.timing_constraints())
    )
    for name, gates in target.items():
        operation = target.operation_from_name(name)
        working = {qubits: gate for qubits, gate in gates.items() if not is_dead(qubits, gate)}
        # A target does not give its bounds back. IBM's only ones are those of RZZ.
        bounds = [(0, math.pi / 2)] if target.gate_has_angle_bounds(name) else None
        is_control_flow = isinstance(operation, type)
        live.add_instruction(
            operation, None if is_control_flow else working, name, angle_bounds=bounds
        )
    return live
