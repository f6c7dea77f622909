"""Delimited text as people and spreadsheets save it."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from statistics import multimode
from typing import Any

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.text import listed

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
#: The heading of a column, or the name of a row, that sums up the others.
SUMMARY = re.compile(
    r"(grand )?(totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?)\W*(\(.*\)|\[.*\])?",
    re.IGNORECASE,
)
#: The heading of a column of free text, after `folded`.
NOTES = re.compile(r"(note|remark|comment|description)s?|status")
_SAMPLE_CHARACTERS = 3000
# As Python strings, cells take four times the memory that they take in an array.
_BLOCK_ROWS = 1000
_MOST_STRAY_CELLS = 100
_PLAIN_SIGNS = str.maketrans("−．\u00a0\u202f", "-.  ")
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
# Thousands that cannot be taken for decimals: before another decimal mark, or set off by spaces.
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?:(,)\d{3}(?:,\d{3})*\.\d+|(\.)\d{3}(?:\.\d{3})*,\d+"
    r"|([ '’])\d{3}(?:\3\d{3})*(?:[.,]\d+)?)"
)
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")

#: A column as users name it: by its heading, or by its number from 1.
Column = str | int


@dataclass(frozen=True)
class Table:
    """Text shaped (rows, columns). Columns are counted from 0 here, and from 1 for users."""

    source: str
    cells: np.ndarray
    #: Each row's line in the file.
    lines: np.ndarray
    #: Empty where a column has none.
    headings: list[str]
    _codes: dict[int, tuple[list[str], np.ndarray]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: slice) -> "Table":
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def with_header(self) -> "Table":
        """The table whose headings are this one's first row."""
        table = replace(self[1:], headings=self.cells[0].tolist())
        for column, heading in enumerate(table.headings):
            # As when a decimal comma splits a number in two.
            if column and not heading and (found := ~np.isnan(table.parsed(column))).any():
                raise InputError(
                    f"{table.place(found.argmax(), column)} has a number and no heading. Give the "
                    "column one, or check that row's separators."
                )
        return table

    def name(self, column: int) -> str:
        return self.headings[column] or f"column {column + 1}"

    def names(self, columns: list[int]) -> str:
        return listed([repr(self.name(column)) for column in columns])

    def place(self, row: Any, column: int) -> str:
        return f"{self.source}, row {self.lines[row]}, column {column + 1}"

    def find(self, wanted: Column) -> int:
        """The column with this heading, in any letter case, or else with this number."""
        text, columns = unicodedata.normalize("NFC", str(wanted).strip()), range(len(self.headings))
        found = (
            [column for column in columns if self.name(column) == text]
            or [column for column in columns if folded(self.name(column)) == folded(text)]
            or [column for column in columns if str(column + 1) == text]
        )
        if len(found) != 1:
            raise InputError(
                f"{self.source} has {len(found) or 'no'} columns named {text!r}. Give the heading "
                f"or the number of one of these: {self.names(list(columns))}."
            )
        return found[0]

    def divided(
        self, named: Sequence[Column], skip: Sequence[Column]
    ) -> tuple[list[int], list[int]]:
        """The `named` columns, and the others that hold anything and are not in `skip`."""
        chosen, unwanted = list(dict.fromkeys(map(self.find, named))), set(map(self.find, skip))
        if twice := [each for each in chosen if each in unwanted]:
            raise InputError(f"{self.names(twice)} is named for two purposes. Name it once.")
        return chosen, [each for each in self.filled if each not in {*chosen, *unwanted}]

    @cached_property
    def filled(self) -> list[int]:
        """The columns that have a heading or a cell."""
        return [
            at for at, heading in enumerate(self.headings) if heading or self.cells[:, at].any()
        ]

    def coded(self, column: int) -> tuple[list[str], np.ndarray]:
        """The column's distinct cells in the order of the file, and each row's place among them."""
        if column not in self._codes:
            places: dict[str, int] = {}
            cells = self.cells[:, column].tolist()
            codes = np.array([places.setdefault(cell, len(places)) for cell in cells])
            self._codes[column] = list(places), codes
        return self._codes[column]

    def require(self, column: int, holds: np.ndarray, otherwise: str) -> None:
        """Refuse the first cell of the column for which `holds` is false."""
        if not holds.all():
            row = holds.argmin()
            raise InputError(f"{self.place(row, column)}: {self.cells[row, column]!r} {otherwise}")

    def has_per_cent_sign(self, column: int) -> np.ndarray:
        return np.strings.endswith(self.cells[:, column], "%")

    def parsed(self, column: int, rows: Any = slice(None)) -> Floats:
        """The numbers in a column, with NaN for any other cell."""
        cells = self.cells[rows, column]
        try:
            has_comma = self._commas[rows, column].any()
            values = (np.strings.replace(cells, ",", ".") if has_comma else cells).astype(float)
        except ValueError:
            values = np.array([parse_number(cell) for cell in cells.tolist()], dtype=float)
        return np.where(np.isfinite(values), values, np.nan)

    def numbers(self, column: int, rows: Any = slice(None), remedy: str = "") -> Floats:
        """The numbers in a column, or an error that names the first ambiguous cell.

        `remedy` is added for a cell with no digit, which takes the place of its `{}`.
        """
        cells, values = self.cells[rows, column], self.parsed(column, rows)
        places = np.arange(len(self))[rows]
        for row in np.flatnonzero(np.isnan(values))[:1]:
            found = f"{cells[row]!r} is not a number" if cells[row] else "the cell is empty"
            more = "" if re.search(r"\d", cells[row]) else remedy.format(cells[row])
            raise InputError(
                f"{self.place(places[row], column)}: {found}. Write a number there, or remove the "
                f"row.{more}"
            )
        mark, marked = ",", self._commas[rows, column]
        if self._has_decimal_commas:
            mark, marked = ".", np.strings.find(cells, ".") >= 0
        for row in np.flatnonzero(marked):
            if _THOUSANDS_OR_DECIMAL.fullmatch(cell := cells[row]):
                raise InputError(
                    f"{self.place(places[row], column)}: {cell!r} may be "
                    f"{cell.replace(mark, ',' if mark == '.' else '.')} or "
                    f"{cell.replace(mark, '')}. Use one decimal mark in the whole table, and no "
                    "thousands separator."
                )
        return values

    @cached_property
    def _commas(self) -> np.ndarray:
        return np.strings.find(self.cells, ",") >= 0

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return any(
            cell.rfind(",") > cell.rfind(".")
            and parse_number(cell) is not None
            and not _THOUSANDS_OR_DECIMAL.fullmatch(cell)
            for column, marked in zip(self.cells.T, self._commas.T, strict=True)
            for cell in column[marked]
        )


def is_table(source: object) -> bool:
    return isinstance(source, str | PathLike) and str(source).lower().endswith(TABLE_SUFFIXES)


def folded(name: str) -> str:
    """A name without what people vary as they type it: letter case, spaces and punctuation."""
    return re.sub(r"[\s_.-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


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


def last_digit(values: Floats) -> float:
    """The power of ten to which all these numbers are rounded, from 1 down to 1e-12."""
    digits = (n for n in range(12) if np.allclose(values.round(n), values, rtol=1e-13, atol=0))
    return 10.0 ** -next(digits, 12)


def read_text(path: str | PathLike[str]) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_table(path: str | PathLike[str]) -> Table:
    """The table in a file, without titles above it, empty rows and empty last columns."""
    # Imported here, since every command imports this module and few read a table.
    import clevercsv

    text = unicodedata.normalize("NFC", read_text(path))
    sample = text[-_SAMPLE_CHARACTERS:].strip()
    # Names hold spaces, so a space is the separator only where no other is on offer.
    separators = [each for each in "\t;|," if each in sample] or [" "]
    try:
        dialect = clevercsv.Detector().detect(sample, separators)
        return _table(str(path), text, (dialect and dialect.delimiter) or separators[0])
    except (csv.Error, clevercsv.Error) as error:
        raise InputError(f"{path} is not a table: {error}. Save it as CSV in UTF-8.") from None


def _rows(text: str, separator: str, numbers: list[int]) -> Iterator[list[str]]:
    """The rows that hold anything. The number of each one's line is added to `numbers`."""
    lines = map(re.Match.group, re.finditer(r".*\n|.+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    for raw in reader:
        cells = [*map(str.strip, raw)]
        while cells and not cells[-1]:
            cells.pop()
        # A table that was copied from a chat or a README may still have its fences.
        if cells and cells[0][:3] != "```":
            numbers.append(reader.line_num)
            yield cells


def _table(source: str, text: str, separator: str) -> Table:
    lines: list[int] = []
    rows = _rows(text, separator, lines)
    first = list(islice(rows, _BLOCK_ROWS))
    if not first:
        raise InputError(f"{source} is empty. Give a table with at least one row.")
    usual = max(multimode(map(len, first)))
    while len(first) > 1 and _is_title(first[0], first[1], usual):
        del first[0], lines[0]
    rows = chain(first, rows)
    blocks: list[np.ndarray] = []
    while block := list(islice(rows, _BLOCK_ROWS)):
        widths = np.fromiter(map(len, block), int)
        if (width := int(widths.max())) > usual + _MOST_STRAY_CELLS:
            raise InputError(
                f"{source}, row {lines[len(blocks) * _BLOCK_ROWS + widths.argmax()]} has "
                f"{width:,} cells, and most rows have {usual:,}. Check its separators."
            )
        for row in np.flatnonzero(widths < width).tolist():
            block[row] += [""] * (width - len(block[row]))
        blocks.append(np.array(block, dtype="T"))
    cells = np.zeros((len(lines), max(each.shape[1] for each in blocks)), dtype="T")
    while blocks:
        last, start = blocks.pop(), len(blocks) * _BLOCK_ROWS
        cells[start : start + len(last), : last.shape[1]] = last
    return Table(source, cells, np.array(lines), [""] * cells.shape[1])


def _is_title(row: list[str], below: list[str], width: int) -> bool:
    """A short row of words, with no data right below it that it could belong to."""
    return len(row) < width and all(parse_number(cell) is None for cell in row + below)
