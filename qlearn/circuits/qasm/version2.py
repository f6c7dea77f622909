"""Programs that are a list of gates, read by Qiskit's compiled parser of version 2."""

import re
from collections import Counter
from collections.abc import Iterable

from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import library

from qlearn.circuits.limits import barrier_size, check_limit
from qlearn.circuits.qasm.gates import BUILT_IN, Signature
from qlearn.circuits.qasm.quantinuum import in_qiskits_terms
from qlearn.circuits.qasm.source import OTHER_STATEMENTS, not_valid

# Qiskit's own `u0` expands to as many gates as its argument says.
_GATES = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name != "u0"]
_GATES.append(qasm2.CustomInstruction("u0", 1, 1, lambda _: library.IGate(), builtin=True))
#: Modifiers, conditions, and the operators that mean something else in version 3.
_NOT_FLAT = re.compile(r"[@^#]|/(?<!pi/)|if\s*\(|qreg|creg")
_AS_VERSION2 = {
    r'OPENQASM\s+3(\.[01])?\s*;|include "\w+\.inc";': "",
    r"\bqubit\s*(\[\d+\])\s*(\w+)": r"qreg \2\1",
    r"\bbit\s*(\[\d+\])\s*(\w+)": r"creg \2\1",
    r"\b(\w+(?:\[\d+\])?)\s*=\s*measure\b([^;]*)": r"measure\2 -> \1",
}


def circuit_of(code: str) -> QuantumCircuit:
    code, more = in_qiskits_terms(code)
    try:
        return _parsed(code, [*_GATES, *_instructions(more)])
    except qasm2.QASM2Error as error:
        raise not_valid(re.sub(r"<input>:(\d+),\d+", r"line \1", error.message)) from None


def circuit_of_flat_version3(code: str) -> QuantumCircuit | None:
    """None unless the program is version 2 in other spelling, as exporters write it.

    The reference parser of version 3 is in Python, and far slower.
    """
    if _NOT_FLAT.search(code):
        return None
    for pattern, spelling in _AS_VERSION2.items():
        code = re.sub(pattern, spelling, code)
    if physical := set(re.findall(r"\$(\d+)", code)):
        if "qreg" in code:
            return None
        width = max(map(float, physical)) + 1
        check_limit("qubits", width)
        code = f"qreg physical[{width:.0f}];" + re.sub(r"\$(\d+)", r"physical[\1]", code)
    try:
        return _parsed(code, _instructions(BUILT_IN))
    except qasm2.QASM2Error:
        return None


def _instructions(gates: dict[str, Signature]) -> list[qasm2.CustomInstruction]:
    return [qasm2.CustomInstruction(name, *it, builtin=True) for name, it in gates.items()]


def _parsed(code: str, gates: Iterable[qasm2.CustomInstruction]) -> QuantumCircuit:
    _check_registers(code)
    # Exporters count on Qiskit's extra gates, but a name that the file gives must win.
    own = set(re.findall(r"(?:gate|[qc]reg)\s+(\w+)", code))
    if "gphase" in code and "gphase" not in own:
        # PennyLane writes it. With no `ctrl @` in the program, a global phase has no effect.
        code = re.sub(r"\bgphase\s*\([^;]*;", "", code)
    return qasm2.loads(
        code,
        include_path=(),
        custom_instructions=[gate for gate in gates if gate.name not in own],
        custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
    )


def _check_registers(code: str) -> None:
    """The parser makes every bit, and a gate for each qubit of a register, as it reads."""
    declared = re.findall(r"([qc])reg\s+(\w+)\s*\[\s*(\d+)", code)
    for kind, what in ("q", "qubits"), ("c", "classical bits"):
        check_limit(what, sum(float(size) for of, _, size in declared if of == kind))
    if huge := re.search(r"\[\s*\d{10}|OPENQASM\s+[\d.]{10}", code):
        raise qasm2.QASM2ParseError(f"the number in '{huge[0]}…' is out of range")
    sizes = {name: int(size) for kind, name, size in declared if kind == "q"}
    gates = code.count(";") - OTHER_STATEMENTS
    # A name that ends an operand is a whole register, unless it is within a gate's definition.
    whole = re.compile(r"\b(\w+)\s*(?:,|->|$)")
    for statement, times in Counter(re.sub(r"\{[^{}]*\}", ";", code).split(";")).items():
        if widths := [sizes[name] for name in whole.findall(statement) if name in sizes]:
            is_barrier = statement.lstrip().startswith("barrier")
            gates += times * ((barrier_size(sum(widths)) if is_barrier else max(widths)) - 1)
        elif statement.strip() == "barrier":
            gates += times * (barrier_size(sum(sizes.values())) - 1)
        check_limit("gates", gates)
