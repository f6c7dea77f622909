"""Delimited text as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from qlearn.base.errors import InputError

# In order of preference: a file that splits evenly at both ";" and "," has decimal commas.
_SEPARATORS = "\t;|, "
# The separator is chosen on this many lines, so that a long file is split only once.
_SAMPLE_LINES = 200
_PLAIN_SIGNS = str.maketrans("−．\u00a0\u202f", "-.  ")
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_THOUSANDS_POINT = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
# Thousands that cannot be taken for decimals: before another decimal mark, or set off by spaces.
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?:(,)\d{3}(?:,\d{3})*\.\d+|(\.)\d{3}(?:\.\d{3})*,\d+"
    r"|([ '’])\d{3}(?:\3\d{3})*(?:[.,]\d+)?)"
)
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Rows of equal length, the header among them if there is one."""

    source: str
    rows: list[Row]

    def number(self, row: Row, column: int) -> float:
        """The number in a cell, or an error that says where it is."""
        cell = row.cells[column]
        place = f"{self.source}, row {row.line}, column {column + 1}"
        if _THOUSANDS_OR_DECIMAL.fullmatch(cell) and not self._has_decimal_commas:
            raise InputError(
                f"{place}: {cell!r} may be {cell.replace(',', '.')} or {cell.replace(',', '')}. "
                "Write it with a decimal point and no thousands separator."
            )
        if _THOUSANDS_POINT.fullmatch(cell) and self._has_decimal_commas:
            raise InputError(
                f"{place}: {cell!r} may be {cell.replace('.', ',')} or {cell.replace('.', '')}, as "
                "other cells have decimal commas. Use one decimal mark and no thousands separator."
            )
        value = parse_number(cell)
        if value is None:
            found = f"{cell!r} is not a number" if cell else "the cell is empty"
            raise InputError(f"{place}: {found}. Write a number there, or remove the row.")
        return value

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return any(
            "," in cell
            and parse_number(cell) is not None
            and cell.rfind(",") > cell.rfind(".")
            and not _THOUSANDS_OR_DECIMAL.fullmatch(cell)
            for row in self.rows
            for cell in row.cells
        )


def parse_number(cell: str) -> float | None:
    """The finite number that a cell holds, with a decimal point or comma, or in per cent."""
    text = cell.removesuffix("%").strip().translate(_PLAIN_SIGNS)
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2] or grouped[3], "")
    if _DECIMAL_COMMA.fullmatch(text):
        text = text.replace(",", ".")
    if not _PLAIN_NUMBER.fullmatch(text) or not math.isfinite(value := float(text)):
        return None
    return value / 100 if cell.endswith("%") else value


def read_text(path: str | PathLike[str]) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_table(path: str | PathLike[str]) -> Table:
    """The table in a file, without titles above it, empty rows and empty last columns."""
    text = read_text(path)
    try:
        sample = "".join(islice(io.StringIO(text.lstrip()), _SAMPLE_LINES))
        separator = max(_SEPARATORS, key=lambda each: _evenly_split(_split(sample, each)))
        rows = _split(text, separator)
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}. Save it as CSV.") from None
    if not rows:
        raise InputError(f"{path} is empty. Give a table with at least one row.")
    width = _usual_width(rows)
    while len(rows) > 1 and _is_title(rows[0], rows[1], width):
        del rows[0]
    width = max(len(row.cells) for row in rows)
    padded = [Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows]
    return Table(str(path), padded)


def _split(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        # A table that was copied from a chat or a README may still have its fences.
        if cells and not cells[0].startswith("```"):
            rows.append(Row(reader.line_num, cells))
    return rows


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _evenly_split(rows: list[Row]) -> int:
    """How many rows have the usual number of cells, if that is more than one, and a number."""
    width = _usual_width(rows)
    return sum(len(row.cells) == width > 1 and _has_number(row) for row in rows)


def _has_number(row: Row) -> bool:
    return any(parse_number(cell) is not None for cell in row.cells)


def _is_title(row: Row, below: Row, width: int) -> bool:
    """A short row of words, with no data right below it that it could belong to."""
    return len(row.cells) < width and not _has_number(row) and not _has_number(below)
