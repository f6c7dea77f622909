"""Arms from a command's arguments."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qlearn.base.errors import InputError
from qlearn.base.tables import parse_number, read_text
from qlearn.user_code import blamed_on, load_object

_TABLES = (".csv", ".tsv", ".txt")


def read_arms(
    sources: list[str] | None, means: str | None, good: list[str] | None, flag: int | None
) -> Any:
    """Oracles or means by name, or one strong oracle. With no source, there are none."""
    sources = sources or []
    outcomes = [part for item in good for part in item.split(",")] if good else None
    if (good or flag is not None) and all(_is_table(source) for source in sources):
        raise InputError("--good and --flag are for circuits. Name the files, or leave them out.")
    if means is not None:
        if sources:
            raise InputError("Give either --means or files, not both.")
        return dict(enumerate(map(_mean, means.split(","))))
    if len(sources) == 1 and ".py:" in sources[0]:
        from qlearn.oracles.strong import StrongOracle

        if isinstance(strong := load_object(sources[0]), StrongOracle):
            return strong
    found = [
        (source, name, arm)
        for source in sources
        for name, arm in _read(source, outcomes, flag).items()
    ]
    uses = Counter(name for _, name, _ in found)
    arms = {name if uses[name] == 1 else f"{source} ({name})": arm for source, name, arm in found}
    if len(arms) < len(found):
        raise InputError("A file is given twice. Name each once.")
    return arms


def _mean(text: str) -> float:
    mean = parse_number(text.strip())
    if mean is None:
        raise InputError(f"--means has {text!r}, which is not a number. Write it as 0.5,0.4.")
    return mean


def _is_table(source: str) -> bool:
    return source.lower().endswith(_TABLES)


def _read(source: str, good: list[str] | None, flag: int | None) -> Mapping[Any, Any]:
    if _is_table(source):
        from qlearn.means_table import read_means

        return read_means(source)
    if ".py:" in source or source.endswith(".py"):
        return _from_python(source, good, flag)
    if source.lower().endswith((".xlsx", ".xls", ".ods")):
        raise InputError(f"{source} is a spreadsheet. Save it as CSV.")
    text = read_text(source)
    if (good is None) == (flag is None):
        raise InputError(f"Say what counts as success in {source}, with either --good or --flag.")
    from qlearn.oracles.oracle import Oracle

    try:
        return {Path(source).stem: Oracle.from_qasm(text, good=good, flag=flag)}
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _from_python(source: str, good: list[str] | None, flag: int | None) -> Mapping[Any, Any]:
    from qlearn.oracles.oracle import Oracle

    found, name = load_object(source), source.rpartition(":")[2]
    if isinstance(found, list | tuple):
        found = {f"{name}[{place}]": item for place, item in enumerate(found)}
    arms = dict(found) if isinstance(found, Mapping) else {name: found}
    for key, arm in arms.items():
        if isinstance(arm, Oracle | float | int):
            if good is not None or flag is not None:
                raise InputError(f"{source} says what succeeds. Leave out --good and --flag.")
        elif good is None and flag is None:
            raise InputError(f"{source} is no Oracle. Make it one, or give --good or --flag.")
        else:
            with blamed_on(source):
                arms[key] = Oracle(arm, flag=flag, good=good)
    return arms
