"""Finds the header, the index and the costs in a table."""

import re
from collections import Counter
from os import PathLike

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.tables import Row, Table, parse_number, read_table

_INDEX_NAME = re.compile(
    r"(#|t|no|nr|id|idx|index|row|round|step|slice|slot|tick|task|sample|iter|iteration|epoch"
    r"|day|hour|minute|second|week|date|time|elapsed)s?"
    r"([\W_]*(id|no|nr|index|number|time|stamp|step|slice|slot|utc|s|ms|sec|min|h)){0,3}\W*"
    r"|unnamed: 0",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg|median|min|max)\W*", re.IGNORECASE)
# A date or a time of day, in digits or with the month's name.
_MOMENT = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{1,2}:\d\d|\d{4}-\d\d"
    r"|(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d",
    re.IGNORECASE,
)
# What stands where a cost should be: a number with a unit, or the mark of a missing one.
_DAMAGED_COST = re.compile(
    r"\W*\d.*|\W*|[+-]?(nan?|n/a|null|none|inf(inity)?|time[d ]*out)|#.+", re.IGNORECASE
)
# Independent costs rise through this many rows by chance once in 40,320 times.
_SUSPICIOUS_RISE = 8


def read_costs(
    path: str | PathLike[str], index: bool | None
) -> tuple[Floats, list[str], tuple[str, ...]]:
    """The costs, the providers' names, and the columns and rows that hold no costs."""
    table = read_table(path)
    header, rows = _header_and_rows(table)
    summaries = []
    while rows and _SUMMARY.fullmatch(rows[-1].cells[0]):
        summaries.append(f"the row {rows.pop().cells[0]}")
    if not rows:
        raise InputError(f"{path} has a header and no costs. Add a row for each round.")
    width = len(rows[0].cells)
    columns: list[int] = []
    names, skipped = [], []
    for column in range(width):
        title = None if header is None else header[column]
        cells = [row.cells[column] for row in rows]
        name = title or f"column {column + 1}"
        if not title and not any(cells):
            continue
        if column == 0 and index is not None:
            is_skipped = index
        elif _is_text(cells):
            is_skipped = True
        else:
            is_skipped = _is_counter(title, cells) if columns else _is_index(path, title, cells)
        if is_skipped:
            skipped.append(name)
        else:
            names.append(name)
            columns.append(column)
    values = (table.number(row, column) for row in rows for column in columns)
    costs = np.fromiter(values, float).reshape(len(rows), len(columns))
    if len(columns) < 2:
        others = f", beside {', '.join(skipped)}" if skipped else ""
        raise InputError(
            f"{path} has {'one column' if columns else 'no column'} of costs{others}. Give a "
            "column for each of at least two providers, and a row for each round."
        )
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{path} has {times} columns named {name!r}. Give each its own name.")
    return costs, names, (*skipped, *summaries)


def _header_and_rows(table: Table) -> tuple[list[str] | None, list[Row]]:
    rows = list(table.rows)
    # One cell of words cannot name two providers, so it is a title.
    while len(rows) > 1 and not any(rows[0].cells[1:]) and parse_number(rows[0].cells[0]) is None:
        del rows[0]
    return (rows[0].cells, rows[1:]) if _is_header(rows[0].cells, rows[1:]) else (None, rows)


def _is_header(cells: list[str], below: list[Row]) -> bool:
    numbers = [parse_number(cell) for cell in cells]
    if all(number is None for number in numbers) or _INDEX_NAME.fullmatch(cells[0]):
        return True
    # pandas names columns 0, 1, 2, after an empty cell if it writes its index.
    counted = numbers[not cells[0] :]
    if len(counted) > 1 and counted in [list(range(at, at + len(counted))) for at in (0, 1)]:
        values = (parse_number(cell) for row in below for cell in row.cells)
        return not cells[0] or any(value is not None and value % 1 for value in values)
    # Some names are numbers. Then the others stand above numbers, which no note in a row does.
    under = below[0].cells if below else cells
    names = sum(
        not _DAMAGED_COST.fullmatch(cell) and parse_number(lower) is not None
        for cell, lower in zip(cells, under, strict=True)
    )
    return names >= max(2, len(cells) / 2) and not any(number and number % 1 for number in numbers)


def _is_text(cells: list[str]) -> bool:
    """Whether a column holds dates, labels or notes, and nothing that was meant as a cost."""
    if all(_MOMENT.search(cell) and parse_number(cell) is None for cell in cells):
        return True
    return (
        len(cells) > 1 and any(cells) and not any(map(_DAMAGED_COST.fullmatch, filter(None, cells)))
    )


def _is_index(path: object, title: str | None, cells: list[str]) -> bool:
    """Whether a column of numbers that comes before any provider is an index or a time."""
    if title is not None and _INDEX_NAME.fullmatch(title):
        return True
    steps = _steps(cells)
    if (len(steps) > 1 or title == "") and (steps == 1).all() and parse_number(cells[0]) in (0, 1):
        return True
    if len(cells) >= _SUSPICIOUS_RISE and (steps > 0).all():
        raise InputError(
            f"{path}: the first column of numbers rises in every row, so it may be a time and no "
            "provider. Name it `time`, or put it first and say which it is with --index or "
            "--no-index (index= in Python)."
        )
    return False


def _is_counter(title: str | None, cells: list[str]) -> bool:
    """A later column needs both an index's name and its order, as a provider may be "T"."""
    if not title or not _INDEX_NAME.fullmatch(title):
        return False
    steps = _steps(cells)
    return len(steps) > 1 and bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _steps(cells: list[str]) -> Floats:
    return np.diff(np.array([parse_number(cell) for cell in cells], dtype=float))
