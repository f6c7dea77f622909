"""OpenQASM 2 and 3, read by Qiskit."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pennylane as qml
from pennylane.operation import Operator
from pennylane.tape import QuantumScript

from qlearn.base.errors import InputError, MissingExtraError, TooLargeError
from qlearn.oracles.recording import not_unitary

MAX_QUBITS = 1000
MAX_GATES = 200_000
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
        import qiskit  # noqa: F401
        import qiskit_qasm3_import  # noqa: F401
    except ImportError:
        raise MissingExtraError.of("qiskit", "Reading OpenQASM") from None

    program = _parsed(text)
    program.remove_final_measurements()
    steps = program.count_ops()
    if found := dict.fromkeys(what for name, what in _NOT_UNITARY.items() if name in steps):
        raise not_unitary(", ".join(found))
    wires = range(program.num_qubits)
    gates = list(islice(_unrolled(program, wires), MAX_GATES + 1))
    if len(gates) > MAX_GATES:
        raise TooLargeError(f"The program has over {MAX_GATES:,} gates. Use a smaller one.")
    return QuantumScript(gates, [qml.probs(wires=wires)])


def _unrolled(program: Any, wires: Sequence[int]) -> Iterator[Operator]:
    """By definitions alone: `qml.from_qasm` and Qiskit's transpiler misread a file's own gates."""
    for step in program.data:
        on = [wires[program.find_bit(qubit).index] for qubit in step.qubits]
        if step.is_standard_gate() and step.name in _GATES:
            yield _GATES[step.name](*_angles(step), wires=on)
        elif step.is_standard_gate() and step.name == "u":
            tilt, after, before = _angles(step)
            turns = (qml.RZ, before), (qml.RY, tilt), (qml.RZ, after)
            yield from (gate(angle, on) for gate, angle in turns if angle)
        elif step.name == "for_loop":
            values, counter, body = step.params
            for value in values:
                # A mark that counts against the limit, or an empty loop could run for hours.
                yield qml.Identity()
                bound = {counter: value} if counter in body.parameters else {}
                yield from _unrolled(body.assign_parameters(bound), on)
        elif getattr(step.operation, "definition", None) is not None:
            yield from _unrolled(step.operation.definition, on)
        elif step.name not in ("barrier", "delay"):
            raise not_unitary(
                _NOT_UNITARY.get(step.name, f"{step.name}, a gate with no definition")
            )


def _angles(step: Any) -> list[float]:
    try:
        return [float(value) for value in step.params]
    except TypeError:
        raise InputError("The program has inputs. Give them values in the file.") from None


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
