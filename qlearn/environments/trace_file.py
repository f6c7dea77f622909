"""Finds the costs in a table, beside its header, times, notes, summaries and failure markers."""

import re
from collections import Counter
from collections.abc import Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.io.tables import (
    SUMMARY,
    Column,
    Table,
    folded,
    last_digit,
    parse_number,
    read_table,
)
from qlearn.environments import trace_long

_INDEX_NAME = re.compile(
    r"(#|t|no|nr|id|idx|index|row|round|step|slice|slot|tick|task|sample|iter|iteration|epoch"
    r"|day|hour|minute|second|week|date|time|elapsed)s?"
    r"([\W_]*(id|no|nr|index|number|time|stamp|step|slice|slot|utc|s|ms|sec|min|h)){0,3}\W*"
    r"|unnamed: 0",
    re.IGNORECASE,
)
# A date or a time of day, in digits or with the name of the month or the day.
_MOMENT = re.compile(
    r"(?<![\d.])(\d{1,4}([-/.])\d{1,2}\2\d{1,4}(?!\.?\d)|\d{1,2}:\d\d(?!\d)|\d{4}-\d\d)"
    r"|(?<![a-z])(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d"
    r"|^(mon|tue|wed|thu|fri|sat|sun)([a-z]*day)?$",
    re.IGNORECASE,
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# What stands where a cost should be: a number with a unit, or the mark of a missing one.
_DAMAGED_COST = re.compile(
    r"\W*\d[\d\s,]*\.?[\d\s,]*([^\d.]\D*)?|\W*"
    r"|[+-]?(nan?|n/a|null|none|inf(inity)?|time[d ]*out)|#.+",
    re.IGNORECASE,
)
# Independent costs rise through this many rows by chance once in 40,320 times.
_SUSPICIOUS_RISE = 8
# A column's kind is decided on this many rows. Every cost is checked.
_SAMPLE_ROWS = 1000
_MOST_ERROR_CODES = 3


class Costs(NamedTuple):
    #: Shaped (rounds, providers), and infinite for a failure.
    values: Floats
    names: list[str]
    #: The columns and rows that hold no costs.
    skipped: tuple[str, ...]
    #: For a table in long form, the column that they came from.
    column: str | None


def read_costs(
    path: str | PathLike[str],
    index: bool | None = None,
    column: Column | Sequence[Column] | None = None,
    by: Column | None = None,
    skip: Column | Sequence[Column] | None = None,
    failure: str | float | Sequence[str | float] | None = None,
) -> Costs:
    """The arguments are those of `Trace.read`."""
    table, summary_rows = _body(read_table(path))
    markers = [str(marker).strip() for marker in _several(failure)]
    label = None if by is None else table.find(by)
    # The column of providers is set aside as a skipped one is.
    chosen, free = table.divided(_several(column), _several(skip) + _several(by))
    numeric, times, words = _sort_columns(table, free, index, markers, is_chosen=bool(chosen))
    _check_oldest_first(table, times)

    if label is None and len(chosen) < 2:
        label = trace_long.provider_column(table, words, times, numeric, len(chosen or numeric))
    costs = chosen or numeric
    if label is not None:
        values = _costs(table, [trace_long.cost_column(table, label, costs)], markers)[:, 0]
        values, names = trace_long.widened(table, label, times, values, "" in markers)
    else:
        costs = chosen or _without_summaries(table, costs)
        values, names = _costs(table, costs, markers), list(map(table.name, costs))
    skipped = [table.name(each) for each in table.filled if each not in {label, *costs}]
    _check_providers(path, names, skipped)
    if failure is None or markers:
        _check_no_marker(path, values)
    heading = None if label is None else table.name(costs[0])
    return Costs(values, names, (*skipped, *summary_rows), heading)


def _several(value: Any) -> list[Any]:
    return [] if value is None else checks.one_or_more(value)


def _body(table: Table) -> tuple[Table, list[str]]:
    """The table between its header and its rows of totals, and the names of those."""
    # One cell of words cannot name two providers, so it is a title.
    while (
        len(table) > 1 and not any(table.cells[0, 1:]) and parse_number(table.cells[0, 0]) is None
    ):
        table = table[1:]
    if _is_header(table.cells[0].tolist(), table[1:_SAMPLE_ROWS]):
        table = table.with_header()
    summaries = []
    while len(table) and SUMMARY.fullmatch(table.cells[-1, 0]):
        summaries.append(f"the row {table.cells[-1, 0]}")
        table = table[:-1]
    if not len(table):
        raise InputError(f"{table.source} has a header and no costs. Add a row for each round.")
    return table, summaries


def _is_header(cells: list[str], below: Table) -> bool:
    numbers = [parse_number(cell) for cell in cells]
    if all(number is None for number in numbers) or _INDEX_NAME.fullmatch(cells[0]):
        return True
    # pandas names columns 0, 1, 2, after an empty cell if it writes its index.
    counted = numbers[not cells[0] :]
    if len(counted) > 1 and counted in [list(range(at, at + len(counted))) for at in (0, 1)]:
        return not cells[0] or any((below.parsed(at) % 1 > 0).any() for at in range(len(cells)))
    # Some names are numbers. Then the others stand above numbers, which no note in a row does.
    under = below.cells[0] if len(below) else cells
    names = sum(
        not _DAMAGED_COST.fullmatch(cell) and parse_number(lower) is not None
        for cell, lower in zip(cells, under, strict=True)
    )
    return names >= max(2, len(cells) / 2) and not any(number and number % 1 for number in numbers)


def _sort_columns(
    table: Table, columns: list[int], index: bool | None, markers: list[str], is_chosen: bool
) -> tuple[list[int], list[int], list[int]]:
    """Those that may hold costs, those that hold an index or a time, and those of words."""
    numeric: list[int] = []
    times: list[int] = []
    words: list[int] = []
    for column in columns:
        heading, cells = table.headings[column], table.cells[:_SAMPLE_ROWS, column].tolist()
        if column == 0 and index is not None:
            kind = times if index else numeric
        elif all(_MOMENT.search(cell) and parse_number(cell) is None for cell in cells):
            kind = times
        elif _is_words(table, column, markers):
            kind = words
        elif numeric or is_chosen:
            kind = times if _is_counter(heading, table, column) else numeric
        else:
            kind = times if _is_index(heading, table, column) else numeric
        kind.append(column)
    return numeric, times, words


def _check_oldest_first(table: Table, times: list[int]) -> None:
    """Many logs are exported newest first, and would be replayed backwards."""
    sample = table[:_SAMPLE_ROWS]
    for column in times:
        moments: list[Any] = sample.coded(column)[0]
        # ISO dates sort as text. A falling column of numbers may be a mere index.
        if not all(map(_ISO_DATE.match, moments)):
            is_time = re.search("time|date", folded(table.headings[column]))
            moments = list(map(parse_number, moments)) if is_time else []
        if len(moments) > 2 and None not in moments and moments == sorted(moments, reverse=True):
            name = table.name(column)
            raise InputError(
                f"{table.source}: {name!r} falls from row to row, so the newest row seems to come "
                f"first. Sort the rows from oldest to newest. To replay them as they are, give "
                f"--skip {name!r} (skip= in Python)."
            )


def _is_words(table: Table, column: int, markers: list[str]) -> bool:
    """Whether it holds labels or notes, and nothing that was meant as a cost."""
    if len(table) < 2 or parse_number(table.cells[0, column]) is not None:
        return False
    distinct = set(table.coded(column)[0]) - {""}
    is_failures = set(map(str.casefold, distinct)) <= set(map(str.casefold, markers))
    return not is_failures and not any(map(_DAMAGED_COST.fullmatch, distinct))


def _is_index(heading: str, table: Table, column: int) -> bool:
    """Whether a column of numbers that comes before any provider is an index or a time."""
    if _INDEX_NAME.fullmatch(heading):
        return True
    values = table.parsed(column)
    steps = np.diff(values)
    is_unheaded = any(table.headings) and not heading
    if (len(steps) > 1 or is_unheaded) and (steps == 1).all() and values[0] in (0, 1):
        return True
    if len(values) >= _SUSPICIOUS_RISE and (steps > 0).all():
        raise InputError(
            f"{table.source}: {table.names([column])} rises in every row, so it may be a time and "
            "no provider. Name it `time`, or put it first and say which it is with --index or "
            "--no-index (index= in Python)."
        )
    return False


def _is_counter(heading: str, table: Table, column: int) -> bool:
    """A later column needs both an index's name and its order, as a provider may be "T"."""
    if not _INDEX_NAME.fullmatch(heading):
        return False
    steps = np.diff(table.parsed(column))
    is_ordered = len(steps) > 1 and steps.any() and ((steps >= 0).all() or (steps <= 0).all())
    return column == 0 or bool(is_ordered)


def _without_summaries(table: Table, columns: list[int]) -> list[int]:
    """Without averages and totals. A heading and the values that disagree are refused."""
    columns = [each for each in columns if not SUMMARY.fullmatch(table.headings[each])]
    worded = [
        each
        for each in columns
        if any(map(SUMMARY.fullmatch, folded(table.headings[each]).split()))
    ]
    # Headings such as "edge mean" and "fog mean" all name providers.
    if len(worded) == len(columns):
        worded = []
    plain = [each for each in columns if each not in worded]
    values = {each: table.parsed(each, slice(_SAMPLE_ROWS)) for each in columns}
    total = sum(values[each] for each in plain)
    doubtful = [each for each in worded if not _sums_up(values[each], total, len(plain))]
    for order in plain, plain[::-1]:
        total = 0
        for count, each in enumerate(order):
            if len(np.unique(values[each])) > 2 and _sums_up(values[each], total, count):
                doubtful.append(each)
            total = total + values[each]
    if doubtful:
        name = table.name(doubtful[0])
        raise InputError(
            f"{table.source}: {name!r} looks like an average or a total, and no provider. Leave it "
            f"out with --skip {name!r}, or name each provider with --column (skip= and column= "
            "in Python)."
        )
    return plain


def _sums_up(values: Floats, total: Any, count: int) -> bool:
    """Whether the values are the total of `count` columns, or their mean, up to rounding."""
    known = np.isfinite(values + total)
    if count < 2 or not known.any():
        return False
    values, total = values[known], total[known]
    # Costs that hardly vary are all within rounding of their mean.
    slack = min(last_digit(values), np.ptp(values) / 8 or np.inf) * 0.51 + 1e-9 * abs(values).max()
    return any(abs(values - each).max() <= slack for each in (total, total / count))


def _costs(table: Table, columns: list[int], markers: list[str]) -> Floats:
    costs = np.full((len(table), len(columns)), np.inf)
    codes = [code for code in map(parse_number, markers) if code is not None]
    words = set(map(str.lower, markers))
    remedy = " If it marks a failure, give --failure {!r} (failure= in Python)."
    for place, column in enumerate(columns):
        rows: Any = slice(None)
        if markers:
            rows = np.array([cell.lower() not in words for cell in table.cells[:, column].tolist()])
        costs[rows, place] = table.numbers(column, rows, remedy)
    costs[np.isin(costs, codes)] = np.inf
    return costs


def _check_providers(path: object, names: list[str], skipped: list[str]) -> None:
    if len(names) < 2:
        others = f", beside {', '.join(skipped)}" if skipped else ""
        raise InputError(
            f"{path} has {'one column' if names else 'no column'} of costs{others}. Give a "
            "column for each of at least two providers, or a column that names the provider of "
            "each row."
        )
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{path} has {times} columns named {name!r}. Give each its own name.")


def _check_no_marker(path: object, costs: Floats) -> None:
    """Refuse the numbers that logs write for a failure: -1 and its like, and a lone 9999."""
    codes = np.unique(costs[costs < 0])
    if len(codes) > _MOST_ERROR_CODES or (codes % 1).any() or not (costs >= 0).any():
        codes = codes[:0]
    finite = np.isfinite(costs)
    highest = costs.max(where=finite, initial=0)
    is_apart = highest > 2 * costs.max(where=costs < highest, initial=0)
    if is_apart and re.fullmatch("9{3,}", f"{highest:.15g}"):
        codes = np.append(codes, highest)
    if len(codes):
        code = f"{codes[0]:.15g}"
        raise InputError(
            f"{path}: {code} stands in {np.sum(costs == codes[0]):,} cells, and looks like the "
            f"mark of a failure. If it is, give --failure {code} (failure={code} in Python). If "
            "it is a cost, give --no-failures (failure=[])."
        )
