"""OpenQASM 2 and 3, read by Qiskit."""

import re
from typing import Any

import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.base.errors import InputError, MissingExtraError, TooLargeError
from qlearn.oracles.recording import not_unitary

MAX_QUBITS = 1000
# `qml.from_qasm` misreads gates that a file defines, so Qiskit first unrolls them into these.
_GATES = {"rx": qml.RX, "ry": qml.RY, "rz": qml.RZ, "h": qml.H, "x": qml.X, "cx": qml.CNOT}
_NOT_UNITARY = {
    "reset": "a reset",
    "measure": "a mid-circuit measurement",
    "if_else": "a gate conditioned on a measurement",
    "while_loop": "a loop conditioned on a measurement",
    "switch_case": "a gate conditioned on a measurement",
}


@qml.QueuingManager.stop_recording()
def read_qasm(text: str) -> QuantumScript:
    """The program's gates, on wires numbered in the order that its qubits are declared."""
    try:
        import qiskit
        import qiskit_qasm3_import  # noqa: F401
        from qiskit.transpiler import passes
    except ImportError:
        raise MissingExtraError.of("qiskit", "Reading OpenQASM") from None

    cleaning = [passes.UnrollForLoops(), passes.RemoveBarriers(), passes.RemoveFinalMeasurements()]
    program = qiskit.transpiler.PassManager(cleaning).run(_parsed(text))
    found = dict.fromkeys(
        what for name, what in _NOT_UNITARY.items() if name in program.count_ops()
    )
    if found:
        raise not_unitary(", ".join(found))
    if program.parameters:
        names = ", ".join(map(str, program.parameters))
        raise InputError(
            f"The OpenQASM program has inputs ({names}). Give them values in the file."
        )
    try:
        program = qiskit.transpile(program, basis_gates=list(_GATES), optimization_level=0)
    except qiskit.QiskitError as error:
        raise InputError(f"The program has a gate with no definition: {error}") from None
    gates = [
        _GATES[step.name](
            *map(float, step.params), wires=[program.find_bit(qubit).index for qubit in step.qubits]
        )
        for step in program.data
        if step.name != "delay"
    ]
    return QuantumScript(gates, [qml.probs(wires=range(program.num_qubits))])


def _parsed(text: str) -> Any:
    from qiskit import qasm2, qasm3

    if not isinstance(text, str):
        raise InputError("from_qasm takes the program's text. Use Path(file).read_text().")
    text = text.removeprefix("\ufeff")
    code = re.sub(r"//.*", "", text)
    sizes = re.findall(r"\b(?:qreg\s+\w+|qubit)\s*\[\s*(\d+)", code)
    if sum(map(int, sizes)) > MAX_QUBITS:
        raise TooLargeError(f"The program declares over {MAX_QUBITS} qubits. Use a smaller one.")
    try:
        if not re.search(r"OPENQASM\s+2|qelib1\.inc", code):
            return qasm3.loads(text)
        # Exporters count on Qiskit's extra gates, but a file's own definition must win.
        own = set(re.findall(r"\bgate\s+(\w+)", code))
        extra = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in own]
        return qasm2.loads(text, custom_instructions=extra)
    except Exception as error:  # The two parsers share no class of errors.
        reason = str(error).strip("'\"") or "a syntax error"
        raise InputError(f"This is not valid OpenQASM 2 or 3: {reason}. Mend the text.") from None
