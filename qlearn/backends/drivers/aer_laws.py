"""The exact result of a compiled circuit on Aer, noise and readout errors included."""

from typing import Any

import numpy as np

# Past this many qubits, a density matrix takes longer than the shots of most runs.
_MOST_NOISY_QUBITS = 11


def is_run_by_aer(backend: Any) -> bool:
    """Whether it is Aer's own simulator, or one of IBM's fake backends, which hold one."""
    module = type(backend).__module__
    return module.startswith(("qiskit_aer.", "qiskit_ibm_runtime.fake_provider."))


def exact_law(simulator: Any, circuit: Any, model: Any) -> Any:
    """The law of the classical bits, bit 0 most significant, or None if shots must be run.

    `circuit` ends with one measurement for each bit, and `model` is the noise model or None.
    """
    measured = {
        circuit.find_bit(step.clbits[0]).index: circuit.find_bit(step.qubits[0]).index
        for step in circuit.data
        if step.name == "measure"
    }
    qubits = [measured[bit] for bit in range(circuit.num_clbits)]
    unmeasured = _without_measurements(circuit)
    used = {qubit for step in circuit.data if step.name != "barrier" for qubit in step.qubits}
    if model and (len(used) > _MOST_NOISY_QUBITS or not _has_simple_readout(model)):
        return None
    unmeasured.save_probabilities(qubits[::-1])
    method = "density_matrix" if model else "statevector"
    result = simulator.run(unmeasured, method=method, noise_model=model, shots=1).result()
    law = np.reshape(result.data()["probabilities"], [2] * len(qubits))
    for axis, qubit in enumerate(qubits if model else ()):
        if error := model._local_readout_errors.get((qubit,), model._default_readout_error):
            law = np.moveaxis(np.moveaxis(law, axis, -1) @ error.probabilities, -1, axis)
    return law.ravel()


def exact_state(simulator: Any, circuit: Any) -> Any:
    """The state vector of a circuit without noise, qubit 0 most significant."""
    unmeasured = _without_measurements(circuit)
    unmeasured.save_statevector()
    result = simulator.run(unmeasured, method="statevector", shots=1).result()
    return result.get_statevector().reverse_qargs().data


def _without_measurements(circuit: Any) -> Any:
    unmeasured = circuit.copy_empty_like()
    for step in circuit.data:
        if step.name != "measure":
            unmeasured._append(step)
    return unmeasured


def _has_simple_readout(model: Any) -> bool:
    """Whether a measurement only confuses each bit by itself."""
    disturbs = "measure" in model._default_quantum_errors or model._local_quantum_errors.get(
        "measure"
    )
    return not disturbs and all(len(qubits) == 1 for qubits in model._local_readout_errors)
