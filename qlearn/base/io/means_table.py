"""A table with a row for each arm: what each of its columns holds, and the arms' means."""

import re
from collections.abc import Sequence
from os import PathLike
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.io.tables import NOTES, SUMMARY, Column, Table, folded, parse_number, read_table

# Each of these matches a whole heading, after `folded`.
SUCCESSES = re.compile(r"((n|num|number of) ?)?(successes|hits|counts?)")
_SHOTS = re.compile(
    r"(.*\W)?(n|num)?shots\b.*|((n|num|number of|total) ?)?(trials|samples|runs)|n|total"
    r"|sample size"
)
_JOB = re.compile(r"(job|batch)( ?(id|no|number))?")
_MEAN = re.compile(r"mean( ?\W*%\W*)?")
_ROW_NUMBER = re.compile(r"|#|unnamed: 0|index|row|no|id")
_STAMP = re.compile(
    r"(.* )?(date|time|datetime|timestamp|created|submitted)( .*)?|(task|run)( ?id)?"
)
# Whole numbers that describe a circuit, and so are no sample size.
_PROPERTY = re.compile(
    r"(.*\W|n|num)?((qubit|wire|layer|gate|cnot|parameter|step)s?|cx|cz|depth|seed|version|year)"
    r"( count)?|p"
)
# "95% interval" and "top 5%" state no unit.
_PER_CENT = re.compile(r"(?<!\d)(?<!\d )%|\b(per ?cent(age)?|pct)\b")
_OTHER_UNIT = re.compile(
    r"‰|‱|\b(per ?mille?|pp[mb]|bps?|thousands?|millions?|per 10+|1e ?\d+)\b|[(\[][km][)\]]"
    r"|(\b|x)10 ?[\^−]|[x×] ?1[0e]"
)
_WHOLE_NUMBER = re.compile(r"\d+([.,]0+)?|[1-9]\d{0,2}([^\w]\d{3})+")
_BROKEN_MEAN = re.compile(r"|-|nan|n/?a|null|none|#.*[!?a]|.{0,2}[.,]\d.*", re.IGNORECASE)


class ObservedCountsError(InputError):
    """A table holds counts where true means are needed."""


class ArmColumns(NamedTuple):
    """The purpose of each column of a table."""

    table: Table
    value: int
    shots: int | None
    job: int | None
    #: Those that could name the arms, the likeliest first. The rest of them are not read.
    others: list[int]

    @property
    def heading(self) -> str:
        return self.table.headings[self.value]

    @property
    def is_per_cent(self) -> bool:
        return bool(_PER_CENT.search(folded(self.heading)))

    def numbers(self, column: int) -> Floats:
        """As fractions, if the heading says per cent. Any other multiple is refused."""
        heading, values = folded(self.table.headings[column]), self.table.numbers(column)
        if _OTHER_UNIT.search(heading):
            raise InputError(
                f"{self.table.source}: the heading {self.table.names([column])} seems to scale its "
                "numbers. Write them in full or in per cent, and take the scale off the heading."
            )
        if _PER_CENT.search(heading):
            return np.where(self.table.has_per_cent_sign(column), values, values / 100)
        return values

    def names(self) -> list[str]:
        """The arm of each row, as it is written."""
        table = self.table
        if not self.others:
            if self.job is not None:
                raise InputError(
                    f"{table.source} has jobs and no arms' names. Add a column of names."
                )
            return [f"arm {row}" for row in range(len(table))]
        column = self.others[0]
        names, heading = table.cells[:, column].tolist(), table.headings[column]
        # A row of totals may have its label in the first column, and no name.
        labelled = column if names[-1] else 0
        if SUMMARY.fullmatch(label := table.cells[-1, labelled]):
            raise InputError(
                f"{table.place(-1, labelled)}: {label!r} looks like a summary. Remove the row, or "
                "rename it."
            )
        table.require(column, table.cells[:, column] != "", "is no name. Give the arm one.")
        if self.job is None:
            remedy = (
                "Give each arm its own name. For counts from several jobs, add a column headed job."
            )
            table.require(column, is_first(table.coded(column)[1]), f"is there twice. {remedy}")
        if heading and _is_numeric(table, column):
            # "qubit 1" says more than "1".
            noun = heading.lower() if heading[1:].islower() else heading
            return [f"{noun} {name}" for name in names]
        return names

    def unread(self) -> list[str]:
        """The headings of the columns that play no part, apart from row numbers."""
        table = self.table
        return [table.name(each) for each in self.others[1:] if not _is_row_number(table, each)]

    def sample_sizes(self) -> list[str]:
        """The headings of the columns that may say on how many trials each row's value rests."""
        table = self.table

        def may_be(column: int) -> bool:
            heading = folded(table.headings[column])
            if any(each.fullmatch(heading) for each in (_ROW_NUMBER, _STAMP, _PROPERTY)):
                return False
            cells = set(table.coded(column)[0]) - {"", "0", "1"}
            return bool(cells) and all(map(_WHOLE_NUMBER.fullmatch, cells))

        # Numbers are taken for names without a doubt only if there is nothing else.
        columns = self.others if self.unread() else []
        return [table.name(column) for column in columns if may_be(column)]

    def rival_names(self) -> list[int]:
        """The columns of which each could name the arms, if there are several."""
        table = self.table
        jobs = np.zeros(len(table), int) if self.job is None else table.coded(self.job)[1]

        def could_name(column: int) -> bool:
            heading, (labels, codes) = folded(table.headings[column]), table.coded(column)
            if any(each.fullmatch(heading) for each in (_ROW_NUMBER, _STAMP, NOTES)):
                return False
            # An arm is in a job once, and most arms are in several jobs if there are several.
            recurs = len(labels) <= 0.6 * len(table)
            if _is_numeric(table, column) and not (recurs and _is_numbering(table.parsed(column))):
                return False
            is_once = bool(is_first(jobs * len(labels) + codes).all())
            return len(labels) > 1 and all(labels) and is_once

        rivals = [column for column in self.others[1:] if could_name(column)]
        return sorted([self.others[0], *rivals]) if rivals else []


class MeansTable(NamedTuple):
    means: dict[str, float]
    columns: ArmColumns


def read_means(
    path: str | PathLike[str], column: Column | None = None, skip: Sequence[Column] = ()
) -> MeansTable:
    """The arguments are those of `read_columns`. A table of observed counts is refused."""
    columns = read_columns(path, column, skip)
    if columns.shots is not None:
        raise ObservedCountsError(
            f"{path} has a column of shots, so it holds observed counts and not true means. "
            "Simulating them would claim evidence that was never gathered. `qlearn best-arm` "
            "takes them as data. To simulate them all the same, remove that column."
        )
    values, names = columns.numbers(columns.value), columns.names()
    remedy = "Write 0.5 or 50%. For counts, add a column headed shots."
    is_mean = (values >= 0) & (values <= 1)
    columns.table.require(columns.value, is_mean, f"is outside [0, 1]. {remedy}")
    return MeansTable(dict(zip(names, values.tolist(), strict=True)), columns)


def read_columns(
    path: str | PathLike[str], column: Column | None = None, skip: Sequence[Column] = ()
) -> ArmColumns:
    """The table in a file, with the purpose of each column.

    `column` is the one to rank. It is needed if several hold numbers, unless one is headed "mean"
    or "successes". The columns in `skip` are left out.
    """
    whole = table = read_table(path)
    first = whole.cells[0].tolist()
    # A lone name above wider rows is an arm without its mean.
    if any(first[1:] or first) and all(parse_number(cell) is None for cell in first):
        table = whole.with_header()
    named, free = table.divided([] if column is None else [column], skip)
    shots = _headed(table, _SHOTS, free)
    job = None if shots is None else _headed(table, _JOB, free)
    free = [each for each in free if each not in (shots, job) and table.cells[:, each].any()]
    value = named[0] if named else _value_column(table, free, has_shots=shots is not None)
    if table is not whole and column is None and _BROKEN_MEAN.fullmatch(table.headings[value]):
        # That is an arm whose mean is missing or mistyped, and not a header.
        whole.numbers(value)
    others = _likeliest_names_first(table, [each for each in free if each != value], job)
    return ArmColumns(table, value, shots, job, others)


def is_first(codes: np.ndarray) -> np.ndarray:
    """For each entry, whether no earlier one equals it."""
    found = np.zeros(len(codes), dtype=bool)
    found[np.unique(codes, return_index=True)[1]] = True
    return found


def _headed(table: Table, pattern: re.Pattern[str], columns: list[int]) -> int | None:
    found = [column for column in columns if pattern.fullmatch(folded(table.headings[column]))]
    if len(found) > 1:
        raise InputError(f"{table.source} has both {table.names(found)}. Keep one, or rename it.")
    return found[0] if found else None


def _value_column(table: Table, columns: list[int], has_shots: bool) -> int:
    numeric = [column for column in columns if not np.isnan(table.parsed(column)).all()]
    if not numeric:
        raise InputError(
            f"{table.source} has no row with a number to rank. Write rows such as: first,0.5"
        )
    for heading in (SUCCESSES,) * has_shots + (_MEAN,):
        if (named := _headed(table, heading, columns)) is not None:
            return named
    # Arms may be known by number: in the first column, or in any if no words name them.
    labels = columns[:1] if len(numeric) < len(columns) else columns
    label = next((column for column in labels if _is_numbering(table.parsed(column))), None)
    candidates = [column for column in numeric if column != label] or numeric
    if len(candidates) > 1:
        raise InputError(
            f"{table.source} has {len(candidates)} columns of numbers: {table.names(candidates)}. "
            "Say which to rank with --column (column in a study), and add --rank lowest if less "
            "is better." + " If one is the number of trials, head it shots." * (not has_shots)
        )
    return candidates[0]


def _likeliest_names_first(table: Table, columns: list[int], job: int | None) -> list[int]:
    """In the file's order, but row numbers, measurements, notes, times and constants come last."""
    jobs_have_rivals = job is None or not is_first(table.coded(job)[1]).all()

    def doubts(column: int) -> tuple[bool, bool, bool]:
        heading = folded(table.headings[column])
        is_measured = _is_numeric(table, column) and not _is_numbering(table.parsed(column))
        is_constant = jobs_have_rivals and len(table.coded(column)[0]) == 1
        return (
            _is_row_number(table, column),
            is_measured or bool(NOTES.fullmatch(heading)),
            is_constant or bool(_STAMP.fullmatch(heading)),
        )

    return sorted(columns, key=doubts) if len(columns) > 1 else columns


def _is_row_number(table: Table, column: int) -> bool:
    is_headed = _ROW_NUMBER.fullmatch(folded(table.headings[column]))
    return bool(is_headed) and _is_numbering(table.parsed(column))


def _is_numeric(table: Table, column: int) -> bool:
    # The first cell spares a column of words from being parsed.
    is_number = parse_number(table.cells[0, column]) is not None
    return is_number and not np.isnan(table.parsed(column)).any()


def _is_numbering(values: Floats) -> bool:
    values = values[~np.isnan(values)]
    return bool((values % 1 == 0).all()) and len(np.unique(values)) >= min(len(values), 2) > 0
