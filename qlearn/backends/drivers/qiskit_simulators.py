"""Qiskit's noisy simulators, cut down to the qubits in use.

For a hundred qubits, a noise model takes ten seconds to build, and as long again for each job,
which copies and serialises it.
"""

import copy
from functools import cache
from typing import Any

from qlearn.base.foreign import is_a


def is_simulator(backend: Any) -> bool:
    return is_a(backend, "AerBackend", "FakeBackendV2", "GenericBackendV2", "BasicSimulator")


class LightCopies:
    """Copies of a simulator that have no noise on idle qubits. The simulator is left as it is."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        self._set_up = cache(self._set_up_anew)

    def for_circuits(self, circuits: list[Any]) -> Any:
        used = frozenset(
            circuit.find_bit(qubit).index
            for circuit in circuits
            for step in circuit.data
            for qubit in step.qubits
        )
        # A fake backend builds its simulator, and the noise model, on first use.
        backend = self._backend if getattr(self._backend, "sim", True) else self._set_up(used)
        if not backend.options.get("noise_model"):
            return backend

        def in_use(errors: dict[tuple[int, ...], Any]) -> dict[tuple[int, ...], Any]:
            return {qubits: error for qubits, error in errors.items() if used.issuperset(qubits)}

        model = copy.copy(backend.options.noise_model)
        model._local_readout_errors = in_use(model._local_readout_errors)
        model._local_quantum_errors = {
            gate: in_use(errors) for gate, errors in model._local_quantum_errors.items()
        }
        light = _copy(backend)
        light.options.noise_model = model
        return light

    def _set_up_anew(self, used: frozenset[int]) -> Any:
        backend = _copy(self._backend)
        if snapshot := getattr(backend, "_props_dict", None):
            gates = [gate for gate in snapshot["gates"] if used.issuperset(gate["qubits"])]
            backend._props_dict = snapshot | {"gates": gates}
        backend._setup_sim()
        return backend


def _copy(backend: Any) -> Any:
    """A copy with options of its own, which a job does not copy again."""
    light = copy.copy(backend)
    light._options = copy.copy(backend.options)
    light.__deepcopy__ = lambda memo: light
    return light
