"""Tables of observed counts: the successes and shots of each arm in each job."""

import re
import unicodedata
from collections.abc import Sequence
from os import PathLike
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.io.means_table import SUCCESSES, ArmColumns, is_first, read_columns
from qlearn.base.io.tables import Column, folded, last_digit, parse_number

# Headings under which a whole number is a count, and cannot be per cent.
_EVENTS = re.compile(
    r"((n|num|number of|#) ?)?(good|correct|wrong|passe[sd]|failed|failures|errors|wins|ones"
    r"|conversions|clicks)|.*\b(successes|hits|counts?|shots)"
)
_EXPECTATION = re.compile(
    r".*(\bexp ?val|expectation|energy|parity|magneti[sz]ation|[<⟨].+[>⟩]).*|evs?"
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_MOST_SHOTS = 10**15


class TableJob(NamedTuple):
    #: The first file that has it.
    source: str
    #: The successes and shots of each arm that ran.
    counts: dict[str, tuple[int, int]]


class ObservedCounts(NamedTuple):
    #: In the order in which the files first have them.
    jobs: list[TableJob]
    arms: list[str]
    #: The heading of the successes, or of the rates from which they were worked out.
    heading: str
    from_rates: bool
    #: The headings of the columns that play no part.
    unread: list[str]


def read_counts(
    paths: Sequence[str | PathLike[str]], column: Column | None = None, skip: Sequence[Column] = ()
) -> ObservedCounts:
    """The jobs in these files. One id is one job, in whichever files it stands.

    A file with no column of jobs is one job. `column` and `skip` are those of `read_columns`.
    """
    files = [read_columns(path, column, skip) for path in paths]
    jobs: dict[str | int, TableJob] = {}
    from_rates = False
    for number, columns in enumerate(files):
        table = columns.table
        if columns.shots is None:
            raise InputError(
                f"{table.source} has no column of shots, so it cannot be compared with observed "
                "counts. Add its shots, or leave it out."
            )
        names = _names(columns)
        successes, shots, are_rates = _successes_and_shots(columns, columns.shots)
        from_rates |= are_rates
        ids = [number] * len(table) if columns.job is None else _job_ids(columns, columns.job)
        rows = zip(ids, names, successes.tolist(), shots.tolist(), strict=True)
        for row, (job_id, name, good, runs) in enumerate(rows):
            job = jobs.setdefault(job_id, TableJob(table.source, {}))
            if (earlier := job.counts.setdefault(name, (int(good), int(runs)))) != (good, runs):
                raise InputError(
                    f"{table.place(row, columns.value)}: an earlier file gives {name!r} "
                    f"{earlier[0]:,} of {earlier[1]:,} shots in the job {job_id!r}. If these are "
                    "two jobs, give each its own id. If not, correct one of the rows."
                )
    if len({folded(each.heading) for each in files}) > 1:
        headings = ", ".join(dict.fromkeys(repr(each.heading) for each in files))
        raise InputError(
            f"The tables hold different things: {headings}. If they can be compared, give their "
            "columns one heading."
        )
    unread = list(dict.fromkeys(heading for each in files for heading in each.unread()))
    found = list(jobs.values())
    return ObservedCounts(found, _arms(found), files[0].heading, from_rates, unread)


def _names(columns: ArmColumns) -> list[str]:
    table = columns.table
    if rivals := columns.rival_names():
        raise InputError(
            f"{table.source}: the arms may be named by any of {table.names(rivals)}. Leave out "
            "all but one with --skip, or join them in one column."
        )
    return columns.names()


def _successes_and_shots(columns: ArmColumns, shots_column: int) -> tuple[Floats, Floats, bool]:
    """Of each row, and whether the successes were worked out from rates."""
    table, column = columns.table, columns.value
    values, shots = columns.numbers(column), columns.numbers(shots_column)
    is_clear = [not _THOUSANDS.fullmatch(cell) for cell in table.cells[:, shots_column].tolist()]
    remedy = "Write the shots in digits alone."
    table.require(shots_column, np.array(is_clear), f"may have a thousands separator. {remedy}")
    is_count = (shots % 1 == 0) & (shots >= 0) & (shots <= _MOST_SHOTS)
    table.require(shots_column, is_count, "is no number of shots. Write a whole number.")
    if not _are_rates(columns, values, shots):
        fits = (values % 1 == 0) & (values >= 0) & (values <= shots)
        table.require(column, fits, "is no whole number from 0 to that row's shots. Correct it.")
        return values, shots, False
    if _EXPECTATION.fullmatch(folded(columns.heading)):
        # Outcomes of ±1 with a mean of 0.1 have eleven times the variance of a rate of 0.1.
        raise InputError(
            f"{table.source} has the column {table.names([column])}, and an expectation value "
            "is no rate of success. Give a column headed successes. For one Pauli word, they "
            "are the shots that gave +1: shots × (1 + value) / 2."
        )
    for heading in columns.sample_sizes():
        raise InputError(
            f"{table.source}: the rates may be shares of {heading!r} or of "
            f"{table.names([shots_column])}. Give the successes, or head the right column shots "
            "and leave the other out with --skip."
        )
    remedy = "Give the successes, in a column of that heading."
    is_rate = (values >= 0) & (values <= 1)
    table.require(column, is_rate, f"is no rate in [0, 1]. For per cent, write %. {remedy}")
    successes = (values * shots).round()
    fits = abs(successes - values * shots) <= shots * (last_digit(values) / 2 + 1e-12)
    table.require(column, fits, f"is no share of that row's shots. {remedy}")
    return successes, shots, True


def _are_rates(columns: ArmColumns, values: Floats, shots: Floats) -> bool:
    """Whether the values are rates or counts. Whole numbers that could be either are refused."""
    table, column, heading = columns.table, columns.value, folded(columns.heading)
    if columns.is_per_cent or table.has_per_cent_sign(column).all():
        return True
    if SUCCESSES.fullmatch(heading):
        is_plain = ~table.has_per_cent_sign(column)
        table.require(column, is_plain, "is a rate among counts. Write the successes.")
        return False
    if (values % 1).any():
        return True
    if values.max() <= 1:
        is_clear = (values != 1) | (shots <= 1) | (heading == "mean")
        remedy = "Head the column successes, or mean."
        table.require(column, is_clear, f"may be one success or a rate. {remedy}")
        return True
    if values.max() <= 100 and not _EVENTS.fullmatch(heading):
        remedy = "Head the column successes, or add (%) to its heading."
        is_clear = (values == 0) | (shots == 100)
        table.require(column, is_clear, f"may be successes or per cent. {remedy}")
    return False


def _job_ids(columns: ArmColumns, column: int) -> list[str | int]:
    table = columns.table
    table.require(column, table.cells[:, column] != "", "names no job. Name one.")
    ids = list(map(_spelling_aside, table.cells[:, column].tolist()))
    names, arms = table.coded(columns.others[0])
    is_new = is_first(np.unique(ids, return_inverse=True)[1] * len(names) + arms)
    remedy = "If both rows are of one circuit on one device, add them up. If not, rename one."
    table.require(column, is_new, f"has that arm twice. {remedy}")
    return [*ids]


def _arms(jobs: list[TableJob]) -> list[str]:
    """Two spellings are two arms only if a job has both."""
    names = list(dict.fromkeys(name for job in jobs for name in job.counts))
    first: dict[object, str] = {}
    for name in names:
        # A spreadsheet saves 01 as 1, and 1.10 as 1.1.
        *words, last = _spelling_aside(name).split(" ")
        number = parse_number(last)
        other = first.setdefault((*words, last if number is None else number), name)
        if not any(name in job.counts and other in job.counts for job in jobs):
            raise InputError(
                f"{other!r} and {name!r} may be one arm. Spell them alike, or give them names that "
                "differ more."
            )
    return names


def _spelling_aside(name: str) -> str:
    """Equal for names that differ only as one name does when it is typed twice."""
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")
