"""Tables of counts that were observed, which `best-arm` and `threshold` take as data."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from qlearn.base.errors import InputError
from qlearn.base.io.counts_table import TableJob, read_counts
from qlearn.base.io.tables import is_table
from qlearn.cli.inputs import unread_note

if TYPE_CHECKING:
    from qlearn.api.race import RaceResult, ThresholdRaceResult

# The options that mean something where nothing is run.
_READING = ("sources", "column", "skip")
_OPTIONS = (
    *_READING,
    "rank",
    "top",
    "delta",
    "tolerance",
    "tariff",
    "as_json",
    "plot",
    "threshold",
)
# A false alarm stops a command and not a program, so it may be likelier than in a `Race`.
_FALSE_ALARMS = 0.01
_NEXT = (
    "Add the next job's counts as new rows, with a column headed job, or as another file. Do not "
    "add them to the earlier totals."
)
_LONE = (
    "In {:,} of the {:,} jobs only one arm ran, which says nothing of the order. If circuits were "
    "sent together, give their rows one job."
)
_FROM_RATES = "The successes were worked out from each row's shots and rate, taken as unrounded."


def race_so_far(
    context: typer.Context, sources: list[str], column: str | None, skip: list[str], **settings: Any
) -> "RaceResult | ThresholdRaceResult":
    """The race so far. A table holds one job, or one for each entry of its column "job"."""
    from qlearn.api.race import Race

    for option in context.command.params:
        if option.name not in _OPTIONS and context.params[str(option.name)] != option.default:
            raise InputError(
                f"{option.opts[0]} is for a run, and with a table of counts nothing runs. "
                "Leave it out."
            )
    if len({Path(source).resolve() for source in sources}) < len(sources):
        raise InputError("A file is given twice. Name each once.")
    for source in sources:
        if not is_table(source):
            raise InputError(f"{source} is no table of counts, as the others are. Leave it out.")
    observed = read_counts(sources, column, skip)
    jobs = [job for job in observed.jobs if any(shots for _, shots in job.counts.values())]
    _check_no_copies(jobs)
    race = Race(observed.arms, **settings)
    for number, job in enumerate(jobs):
        race.tell(job.counts, job_id=str(number))
    notes = (_FROM_RATES,) * observed.from_rates + unread_note(observed.unread)
    notes += (_NEXT,) * (not race.done)
    if "threshold" not in settings and (lone := sum(len(job.counts) == 1 for job in jobs)):
        notes += (_LONE.format(lone, len(jobs)),)
    result = race.result
    quantity = observed.heading if observed.from_rates else f"rate of {observed.heading}"
    return replace(result, quantity=quantity or None, notes=result.notes + notes)


def _check_no_copies(jobs: list[TableJob]) -> None:
    """Within a file, ids tell jobs apart. Another file may have the same job under another id."""
    from qlearn.api.race_repeats import Repeats

    repeats, sources = Repeats(_FALSE_ALARMS), dict[object, str]()
    for source, counts in jobs:
        outcomes = [(arm, {0: shots - good, 1: good}) for arm, (good, shots) in counts.items()]
        first = sources.setdefault(frozenset(counts.items()), source)
        if first != source and repeats.copies(outcomes):
            raise InputError(
                f"{source} repeats the very counts of a job in {first}, which chance cannot "
                "explain. Leave out the copy. If they are two jobs, put both in one file, with a "
                "column headed job."
            )
        repeats.add(outcomes)
