"""OpenQASM 2 and 3. Qiskit's parser reads version 2, and the reference parser version 3."""

import re
from pathlib import Path

from qlearn.base.errors import InputError
from qlearn.circuits.program import Program, program_of
from qlearn.circuits.qasm.source import whole_source


def read_qasm(text: str, folder: Path | None = None) -> Program:
    """The program in `text`. Its includes are looked for in `folder`, or the working folder."""
    # Qiskit takes a second to load, and most runs never need it.
    from qlearn.circuits.qasm import version2, version3

    if not isinstance(text, str):
        raise InputError(f"OpenQASM is given as text or as a Path, not as {type(text).__name__}.")
    code = whole_source(text, folder or Path())
    if not code.strip():
        raise InputError("The OpenQASM program is empty. Give one with qubits and gates.")
    if re.fullmatch(r"[^;\n]*\.qasm\d?", code.strip()):
        raise InputError("That is a file's name, not OpenQASM. Pass it as a pathlib.Path.")
    version = re.match(r"\s*OPENQASM\s+(\d)", code)
    if version[1] == "2" if version else "qelib1.inc" in code or "hqslib1" in code:
        return program_of(version2.circuit_of(code))
    if 'include "hqslib1' in code:
        raise InputError("hqslib1.inc is a library of OpenQASM 2. Begin with 'OPENQASM 2.0;'.")
    circuit = version2.circuit_of_flat_version3(code)
    if circuit is None:
        circuit = version3.circuit_of(code)
    return program_of(circuit, is_physical=bool(re.search(r"\$\d", code)))
