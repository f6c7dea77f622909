"""Quantinuum's `hqslib1.inc` and `hqslib1_dev.inc`, as far as they differ from `qelib1.inc`."""

import re
from math import pi

from qiskit.circuit import Delay, Gate, library

from qlearn.base.errors import InputError
from qlearn.circuits.qasm.gates import BUILT_IN, Signature, composed

_INCLUDE = re.compile(r'include "hqslib1(_dev)?\.inc";')


def _rxxyyzz(xx: float, yy: float, zz: float) -> Gate:
    turns = library.RXXGate(xx), library.RYYGate(yy), library.RZZGate(zz)
    return composed(2, *((turn, 0, 1) for turn in turns))


# Qiskit's parser takes no capital at the start of a name, so those get this before them.
_PREFIX = "hqslib1_"
_CAPITALS = {
    "Rz": BUILT_IN["rz"],
    "U1q": BUILT_IN["r"],
    "ZZ": Signature(0, 2, lambda: library.RZZGate(pi / 2)),
    "RZZ": BUILT_IN["rzz"],
    "Rxxyyzz": Signature(3, 2, _rxxyyzz),
}
_GATES = {
    **{_PREFIX + name: signature for name, signature in _CAPITALS.items()},
    "cs": BUILT_IN["cs"],
    "csdg": BUILT_IN["csdg"],
    "sleep": Signature(1, 1, lambda seconds: Delay(seconds, "s")),
}
# The library's own definitions of these are not the gates that pytket and Qiskit mean by them.
_TWO_READINGS = {
    "cu3": "the controlled u3, or that without its phase on the control",
    "c3sqrtx": "the controlled square root of X, or its inverse",
}


def in_qiskits_terms(code: str) -> tuple[str, dict[str, Signature]]:
    """The program, and the gates that it then needs. One without these includes stays as it is."""
    if not _INCLUDE.search(code):
        return code, {}
    for name, readings in _TWO_READINGS.items():
        if re.search(rf"\b{name}\b", code):
            raise InputError(
                f"Under hqslib1.inc, {name} could mean {readings}, as that file defines it. "
                "Compile the circuit to Quantinuum's native gates before you export it."
            )
    first = "" if 'include "qelib1.inc";' in code else 'include "qelib1.inc";'
    code = _INCLUDE.sub("", _INCLUDE.sub(first, code, count=1))
    # These only tell the compiler what to run together.
    code = re.sub(r"(?<=[;{}])(\s*)(order|group)\d+\b\s*(\(\s*\))?", r"\1barrier ", code)
    return re.sub(rf"\b({'|'.join(_CAPITALS)})\b", rf"{_PREFIX}\1", code), _GATES
