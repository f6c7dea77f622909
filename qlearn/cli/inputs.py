"""Arms, devices and methods from a command's arguments."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from qlearn.base.errors import InputError
from qlearn.base.io.means_table import read_means
from qlearn.base.io.tables import is_table, parse_number
from qlearn.base.io.user_code import blamed_on, is_reference, load_object
from qlearn.base.tariff import Tariff
from qlearn.base.text import listed

_COINS = (
    "The given means were simulated as coins: the result is about these figures, and is no new "
    "evidence on whatever they were measured on."
)


@dataclass(frozen=True)
class Given:
    #: Oracles or means by name, or one strong oracle. With no source, there are none.
    arms: Any
    #: The heading of the column that the means came from.
    column: str | None = None
    #: The headings of the columns that play no part.
    unread: Sequence[str] = ()

    def explained(self, result: Any) -> Any:
        """The result, saying what was ranked and what was only simulated."""
        if self.column and hasattr(result, "quantity"):
            result = replace(result, quantity=self.column)
        if isinstance(self.arms, dict) and any(isinstance(a, float) for a in self.arms.values()):
            result = replace(result, notes=(*result.notes, _COINS, *unread_note(self.unread)))
        return result


def unread_note(headings: Sequence[str]) -> tuple[str, ...]:
    names = listed([repr(heading) for heading in dict.fromkeys(headings)])
    return (f"These columns were not read: {names}.",) if headings else ()


def read_arms(
    sources: list[str] | None,
    means: str | None,
    good: list[str] | None,
    flag: int | None,
    column: str | None,
    skip: list[str] | None,
) -> Given:
    sources = sources or []
    outcomes = [part for item in good for part in item.split(",")] if good else None
    if (good or flag is not None) and all(map(is_table, sources)):
        raise InputError("--good and --flag are for circuits. Name the files, or leave them out.")
    if (column is not None or skip) and not any(map(is_table, sources)):
        option = "--skip" if skip else "--column"
        raise InputError(f"{option} is for a table. Name a CSV file, or leave it out.")
    if means is not None:
        if sources:
            raise InputError("Give either --means or files, not both.")
        return Given(dict(enumerate(map(_mean, means.split(",")))))
    if len(sources) == 1 and ".py:" in sources[0]:
        from qlearn.arms.strong import StrongOracle

        if isinstance(strong := load_object(sources[0]), StrongOracle):
            if outcomes or flag is not None:
                raise InputError(f"{sources[0]} says what succeeds. Leave out --good and --flag.")
            return Given(strong)
    parts = [
        (each, _from_table(each, column, skip) if is_table(each) else _read(each, outcomes, flag))
        for each in sources
    ]
    found = [(source, name, arm) for source, part in parts for name, arm in part.arms.items()]
    uses = Counter(name for _, name, _ in found)
    arms = {name if uses[name] == 1 else f"{source} ({name})": arm for source, name, arm in found}
    if len(arms) < len(found):
        raise InputError("A file is given twice. Name each once.")
    headings = {part.column.casefold(): part.column for _, part in parts if part.column}
    if len(headings) > 1:
        raise InputError(
            f"The tables hold different things: {', '.join(map(repr, headings.values()))}. If "
            "they can be compared, give their columns one heading."
        )
    unread = [heading for _, part in parts for heading in part.unread]
    return Given(arms, next(iter(headings.values()), None), unread)


def loaded(name: str | None) -> Any:
    """A device or a method: the object that `file.py:name` names, and any other name as it is."""
    return load_object(name) if name and is_reference(name) else name


def read_tariff(text: str | None) -> Tariff | str | None:
    """The prices in a list such as "job=3.2,shot=0.00056". A profile's name stays as it is."""
    if text is None or ("=" not in text and parse_number(text) is None):
        return text
    given: dict[str, str | float] = {}
    for part in filter(str.strip, text.split(",")):
        key, equals, value = (each.strip() for each in part.partition("="))
        key = key.lower().replace("-", "_")
        if not equals:
            raise InputError(
                f"--tariff has {part!r}, which does not say what it is the price of. Write it as "
                "job=3.2,shot=0.00056, with decimal points."
            )
        if key in given:
            raise InputError(f"--tariff gives {key} twice. Keep one.")
        number = None if key in ("unit", "date") else parse_number(value)
        given[key] = value if number is None else number
    return Tariff.checked(given)


def _mean(text: str) -> float:
    mean = parse_number(text.strip())
    if mean is None:
        raise InputError(f"--means has {text!r}, which is not a number. Write it as 0.5,0.4.")
    return mean


def _from_table(source: str, column: str | None, skip: list[str] | None) -> Given:
    means, columns = read_means(source, column, skip or ())
    for heading in columns.sample_sizes():
        raise InputError(
            f"{source}: {heading!r} may be the number of trials behind each value. If it is, head "
            "it shots, and `qlearn best-arm` weighs the evidence. If not, leave it out with "
            f"--skip {heading!r}, and the values are simulated as exact means."
        )
    return Given(means, columns.heading or None, columns.unread())


def _read(source: str, good: list[str] | None, flag: int | None) -> Given:
    if is_reference(source):
        return Given(_from_python(source, good, flag))
    if source.lower().endswith((".xlsx", ".xls", ".ods")):
        raise InputError(f"{source} is a spreadsheet. Save it as CSV.")
    if not Path(source).exists():
        raise InputError(f"There is no file {source}. Check the path.")
    if (good is None) == (flag is None):
        raise InputError(f"Say what counts as success in {source}, with either --good or --flag.")
    from qlearn.arms.oracle import Oracle

    with blamed_on(source):
        return Given({Path(source).stem: Oracle.from_qasm(Path(source), good=good, flag=flag)})


def _from_python(source: str, good: list[str] | None, flag: int | None) -> Mapping[Any, Any]:
    from qlearn.arms.oracle import Oracle

    found, name = load_object(source), source.rpartition(":")[2]
    if isinstance(found, list | tuple) or (isinstance(found, np.ndarray) and found.ndim):
        found = {f"{name}[{place}]": item for place, item in enumerate(found)}
    arms = dict(found) if isinstance(found, Mapping) else {name: found}
    for key, arm in arms.items():
        if isinstance(arm, Oracle | float | int):
            if good is not None or flag is not None:
                raise InputError(f"{source} says what succeeds. Leave out --good and --flag.")
            continue
        try:
            # Without either, it may still be a circuit that returns an expectation.
            with blamed_on(source):
                arms[key] = Oracle(arm, flag=flag, good=good)
        except InputError as error:
            if good is None and flag is None:
                raise InputError(f"{error} A command also takes --good or --flag.") from None
            raise
    return arms
