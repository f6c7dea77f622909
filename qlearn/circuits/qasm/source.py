"""A program's text with its includes written in, held to the limits that a parser needs."""

import os
import re
from pathlib import Path

from qlearn.base.errors import InputError
from qlearn.base.text import printable
from qlearn.circuits.limits import LIMITS, check_limit, past_limit

STANDARD_INCLUDES = ("qelib1.inc", "stdgates.inc", "hqslib1.inc", "hqslib1_dev.inc")
#: Declarations and measurements are statements, but not gates.
OTHER_STATEMENTS = LIMITS["qubits"] + 2 * LIMITS["classical bits"]
_STRING_OR_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_INCLUDE = re.compile(r"""include\s*(["'])([^"'\n]*)\1\s*;""")


def whole_source(text: str, folder: Path) -> str:
    """Without comments. Each line keeps its number, since an include is put on one line."""
    code = _with_includes(text, folder, (), {})
    check_limit("gates", code.count(";") - OTHER_STATEMENTS)
    check_limit("gate definitions", len(re.findall(r"gate\s+\w", code)))
    for statement in re.sub(r"pragma\s.*", "", code).split(";"):
        # Both parsers recurse on an expression, and Qiskit's would crash the process.
        if len(statement) > LIMITS["operators in one statement"]:
            check_limit("characters in one statement", len(statement.strip()))
            check_limit("operators in one statement", sum(map(statement.count, "+-*/^({")))
    return code


def not_valid(reason: object) -> InputError:
    said = printable(str(reason).strip(" .'\"")[:200]) or "a syntax error"
    return InputError(f"This is not valid OpenQASM: {said}. Correct the text.")


def not_supported(what: str, remedy: str = "Write it out as gates.") -> InputError:
    return InputError(f"{what} is valid OpenQASM, but qlearn does not support it. {remedy}")


def _with_includes(text: str, folder: Path, chain: tuple[Path, ...], read: dict[Path, str]) -> str:
    check_limit("characters", len(text))
    check_limit("levels of nesting", len(chain))
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    code = _STRING_OR_COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    length = len(code)

    def included(found: re.Match[str]) -> str:
        nonlocal length
        if found[2] in STANDARD_INCLUDES:
            return f'include "{found[2]}";'
        path = _found(found[2], folder)
        if path in chain:
            raise InputError(f"{printable(found[2])} includes itself. Remove that include.")
        if path not in read:
            inner = _with_includes(_text_of(path), path.parent, (*chain, path), read)
            # A pragma ends with its line.
            read[path] = inner + "\n" if "pragma" in inner else inner.replace("\n", " ")
        length += len(read[path])
        check_limit("characters", length)
        return read[path]

    return _INCLUDE.sub(included, code)


def _found(name: str, folder: Path) -> Path:
    if os.path.isfile(folder / name):
        return (folder / name).resolve()
    raise InputError(
        f"The program includes {printable(name)}, which is not a file in "
        f"{printable(folder.resolve())}. Put it there."
    )


def _text_of(path: Path) -> str:
    try:
        if path.stat().st_size > LIMITS["characters"]:
            raise past_limit("characters")
        return path.read_text("utf-8")
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {printable(path)} as UTF-8 text: {error}.") from None
