"""Finds the header, the index and the costs in a table."""

import re
from collections import Counter
from os import PathLike

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.tables import Row, Table, parse_number, read_table

_INDEX_NAME = re.compile(
    r"(#|t|ts|i|no|nr|id|idx|index|row|round|step|slice|slot|tick|task|sample|iter|iteration|epoch"
    r"|day|hour|minute|second|week|date|time|stamp|elapsed|unnamed)s?"
    r"([\W_]*(id|no|nr|index|number|time|stamp|step|slice|slot|utc|s|ms|sec|min|h))*\W*"
    r"|unnamed: 0|",
    re.IGNORECASE,
)
# A date or a time of day, in digits or with the month's name.
_MOMENT = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}|\d{1,2}:\d\d|\d{4}-\d\d"
    r"|\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d",
    re.IGNORECASE,
)
# Independent costs rise through this many rows by chance once in 40,320 times.
_SUSPICIOUS_RISE = 8


def read_costs(
    path: str | PathLike[str], index: bool | None
) -> tuple[Floats, list[str], tuple[str, ...]]:
    """The costs, the providers' names, and the names of the columns that hold no costs."""
    table = read_table(path)
    width = len(table.rows[0].cells)
    has_header = _is_header(table.rows[0], table.rows[1:])
    rows = table.rows[has_header:]
    if not rows:
        raise InputError(f"{path} has a header and no costs. Add a row for each round.")
    header = table.rows[0].cells if has_header else None
    names = [(header and header[column]) or f"column {column + 1}" for column in range(width)]
    skipped = [
        column
        for column in range(width)
        if (index if column == 0 and index is not None else _is_index(table, header, rows, column))
    ]
    columns = [column for column in range(width) if column not in skipped]
    if len(columns) < 2:
        raise InputError(
            f"{path} has {len(columns)} column(s) of costs. Give one column for each of at least "
            "two providers, and one row for each round."
        )
    name, times = Counter(names[column] for column in columns).most_common(1)[0]
    if times > 1:
        raise InputError(f"{path} has {times} columns named {name!r}. Give each its own name.")
    cells = (table.number(row, column) for row in rows for column in columns)
    costs = np.fromiter(cells, float).reshape(len(rows), len(columns))
    return costs, [names[column] for column in columns], tuple(names[column] for column in skipped)


def _is_header(first: Row, below: list[Row]) -> bool:
    numbers = [parse_number(cell) for cell in first.cells]
    if all(number is None for number in numbers):
        return True
    # Providers may be named by numbers: after a named index, or from 0 as pandas names them.
    if _INDEX_NAME.fullmatch(first.cells[0]) and all(
        re.fullmatch(r"\w+", c) for c in first.cells[1:]
    ):
        return True
    if numbers in (list(range(len(numbers))), list(range(1, len(numbers) + 1))):
        cells = (parse_number(cell) for row in below for cell in row.cells)
        return any(cell is not None and cell % 1 for cell in cells)
    words = sum(
        number is None and bool(cell) for number, cell in zip(numbers, first.cells, strict=True)
    )
    return words >= max(2, len(numbers) / 2) and not _MOMENT.search(first.cells[0])


def _is_index(table: Table, header: list[str] | None, rows: list[Row], column: int) -> bool:
    cells = [row.cells[column] for row in rows]
    if all(_MOMENT.search(cell) and parse_number(cell) is None for cell in cells):
        return True
    named = header is not None and bool(_INDEX_NAME.fullmatch(header[column]))
    if not named and column > 0:
        return False
    numbers = [parse_number(cell) for cell in cells]
    if None in numbers:
        # Labels such as "r1", "r2". One word among numbers is a damaged cost, unless named.
        return column == 0 and (named or all(number is None for number in numbers))
    steps = np.diff(np.array(numbers, dtype=float))
    if named:
        # A provider may be called "t" or "time" too, but then its costs go up and down.
        is_ordered = bool((steps >= 0).all() or (steps <= 0).all())
        return is_ordered and (column == 0 or (len(steps) > 1 and bool(steps.all())))
    if len(steps) > 1 and (steps == 1).all() and numbers[0] in (0, 1):
        return True
    if len(rows) >= _SUSPICIOUS_RISE and (steps > 0).all():
        raise InputError(
            f"{table.source}, column 1 rises in every row, so it may be a time and no provider. "
            "Name it `time`, or say which it is with --index or --no-index (index= in Python)."
        )
    return False
