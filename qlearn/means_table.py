"""A table of arms' names and means."""

import re
from os import PathLike

from qlearn.base.errors import InputError
from qlearn.base.tables import Row, Table, parse_number, read_table

_MEAN_HEADINGS = ("mean", "success", "probability", "prob", "p", "rate", "mu", "fidelity")
_SUMMARY_ROWS = ("total", "grand total", "sum", "average", "mean")
_BROKEN_MEAN = re.compile(r"|-|nan|n/?a|null|none|#.*[!?a]|.{0,2}[.,]\d.*", re.IGNORECASE)


def read_means(path: str | PathLike[str]) -> dict[str, float]:
    """Names in the first column and means in another, with or without a header."""
    table = read_table(path)
    rows = table.rows
    header = None
    if all(parse_number(cell) is None for cell in rows[0].cells):
        header, rows = rows[0], rows[1:]
    if not rows:
        raise InputError(f"{path} has no row with a number. Write rows such as: first,0.5")
    column = _mean_column(table, header, rows)
    if header and _BROKEN_MEAN.fullmatch(header.cells[column]):
        # That is an arm whose mean is missing or mistyped, and not a header.
        table.number(header, column)
    others = [place for place in range(len(rows[0].cells)) if place != column]
    others = [place for place in others if any(row.cells[place] for row in rows)]
    # Words make better names than a column of row numbers does.
    name_column = min(others, key=lambda place: _has_numbers_only(rows, place), default=None)

    means: dict[str, float] = {}
    for place, row in enumerate(rows):
        name = f"arm {place}" if name_column is None else row.cells[name_column]
        where = f"{path}, row {row.line}"
        mean = table.number(row, column)
        if not name:
            raise InputError(f"{where}: the arm has no name. Give it one, or remove the row.")
        if row is rows[-1] and name.lower().rstrip(":") in _SUMMARY_ROWS:
            raise InputError(
                f"{where}: {name!r} looks like a summary. Remove the row, or rename it."
            )
        if name in means:
            raise InputError(f"{where}: {name!r} is there twice. Give each arm its own name.")
        if not 0 <= mean <= 1:
            raise InputError(
                f"{where}: the mean {row.cells[column]} is outside [0, 1]. Write 0.5 or 50%."
            )
        means[name] = mean
    return means


def _has_numbers_only(rows: list[Row], column: int) -> bool:
    return all(parse_number(row.cells[column]) is not None for row in rows)


def _mean_column(table: Table, header: Row | None, rows: list[Row]) -> int:
    columns = range(len(rows[0].cells))
    numeric = [
        place
        for place in columns
        if any(parse_number(row.cells[place]) is not None for row in rows)
    ]
    if header:
        words = [cell.lower().replace("_", " ").split() for cell in header.cells]
        named = [place for place in numeric if set(words[place]) & set(_MEAN_HEADINGS)]
        if len(named) == 1:
            return named[0]
    # Names may be numbers, so the first column holds the means only if no other can.
    candidates = [place for place in numeric if place > 0] or numeric
    if len(candidates) != 1:
        raise InputError(
            f"{table.source} has {len(candidates)} columns of numbers. Keep one of names and one "
            "of means, or head the right one 'mean'."
        )
    return candidates[0]
