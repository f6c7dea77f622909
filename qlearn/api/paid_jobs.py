"""The jobs in a journal: to read them as data, and to cancel those that are still queued."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from qlearn.backends.drivers import DeviceLike
from qlearn.backends.drivers.profiles import shipped_paths
from qlearn.base import html
from qlearn.base.errors import InputError
from qlearn.base.measurements import Counts, stored_form
from qlearn.base.results import Result
from qlearn.base.tariff import amount
from qlearn.base.text import counted, printable, table
from qlearn.execution.allowance import for_cost
from qlearn.execution.journal import JournalState, PaidJob, Step
from qlearn.execution.runs import tag_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_JOBS_SHOWN = 20


class CircuitRecord(NamedTuple):
    """One circuit of a job in a journal."""

    #: The arm's place among the call's arms, and its name where the journal has one.
    arm: int
    name: str
    #: Its "kind" and its settings.
    measurement: dict[str, Any]
    #: Those that came back, or that were sent if no results did.
    shots: int
    queries: int
    #: By outcome, or None without results.
    counts: Counts | None


class JobRecord(NamedTuple):
    """One job in a journal."""

    step: int
    #: A job that is "sent" can still be fetched. A "lost" one was paid for, and gave nothing.
    status: Literal["received", "sent", "lost"]
    #: The provider's name for it, if it has one.
    id: str | None
    #: By the provider's bill if there is one, and by its quote. None without a tariff.
    cost: float | None
    quoted: float | None
    circuits: tuple[CircuitRecord, ...]

    @property
    def shots(self) -> int:
        return sum(each.shots for each in self.circuits)


@dataclass(frozen=True, kw_only=True)
class JournalContents(Result):
    """What `load_journal` returns: all that a run has paid for.

    Attributes:
        path: The file.
        method: The one that began the run.
        finished: Whether the run came to its answer.
        jobs: In the order in which they left. Each has its `step`, a `status` of "received", "sent"
            or "lost", the provider's `id`, its `cost`, what was `quoted`, its `shots` and its
            `circuits`. Each circuit has its `arm` and that arm's `name`, a `measurement`, its
            `shots` and `queries`, and its `counts` by outcome.
        shots, queries: Totals over the jobs.
        cost: The total by the bills, or else the quotes. None unless all jobs have one unit.
        unit: That of `cost`.
        tag: The name under which a provider lists the run's jobs.

    Example:
        >>> result = qlearn.estimate(0.3, method="classical", device="exact", journal="plain.jsonl")
        >>> qlearn.load_journal("plain.jsonl").jobs[0].circuits[0].measurement
        {'kind': 'Amplified', 'queries': 1}
    """

    path: str
    method: str
    finished: bool
    jobs: tuple[JobRecord, ...] = field(repr=False)
    shots: int
    queries: int
    cost: float | None
    unit: str
    tag: str

    def __str__(self) -> str:
        header, *rows = self._table()
        return "\n".join([table(header, rows, left=3), "", self._summary()])

    def _repr_html_(self) -> str:
        return html.report(self._table(), self._summary(), left=3)

    def _table(self) -> list[tuple[str, ...]]:
        rows = [
            (
                str(number),
                job.status,
                printable((job.id or "").partition(" ")[0]),
                f"{len(job.circuits):,}",
                f"{job.shots:,}",
                "" if job.cost is None else amount(job.cost, self.unit),
            )
            for number, job in list(enumerate(self.jobs))[-_JOBS_SHOWN:]
        ]
        return [("job", "status", "id", "circuits", "shots", "cost"), *rows]

    def _summary(self) -> str:
        statuses = Counter(job.status for job in self.jobs)
        waiting = "".join(
            f", {statuses[each]:,} {each}" for each in ("sent", "lost") if statuses[each]
        )
        cost = for_cost(self.cost, self.unit)
        return printable(
            f"{'A finished' if self.finished else 'An unfinished'} run of {self.method}: "
            f"{counted(len(self.jobs), 'job')}{waiting}, with {counted(self.shots, 'shot')} and "
            f"{counted(self.queries, 'query', 'queries')}{cost}."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The shots of each arm, added up over the jobs."""
        from qlearn.plots.devices import plot_journal

        return plot_journal(self, ax)


def load_journal(path: str | PathLike[str]) -> JournalContents:
    """Read a journal as data. It needs no circuits, and the run may be under way.

    Args:
        path: The journal, as a result's `journal` names it.

    Returns:
        A `JournalContents`, with the jobs, their counts, and the `shots` and `cost` in all.

    Raises:
        InputError: The file cannot be read, or is no journal.

    Example:
        >>> result = qlearn.best_arm([0.3, 0.6], device="exact", journal="race.jsonl", seed=1)
        >>> qlearn.load_journal("race.jsonl").shots == result.shots
        True
    """
    journal = JournalState.read(Path(path))
    steps = list(enumerate(journal.steps))
    jobs = tuple(_record(job, step, number) for number, step in steps for job in step.jobs)
    # A job of a run that had no prices has no unit.
    units = {None if job.quote is None else job.unit for _, step in steps for job in step.jobs}
    unit = units.pop() if len(units) == 1 else None
    return JournalContents(
        path=str(path),
        method=str(journal.steps[0].header.get("method")),
        finished=journal.finished,
        jobs=jobs,
        shots=sum(job.shots for job in jobs),
        queries=journal.paid.queries,
        cost=None if unit is None else journal.paid.cost,
        unit=unit or "",
        tag=tag_of(journal),
    )


def cancel(journal: str | PathLike[str], device: DeviceLike = None) -> list[str]:
    """Cancel the jobs of a run that still wait in their provider's queue.

    A run that is waiting for one of them ends with a `DeviceError`. Repeating its call sends the
    cancelled circuits again.

    Args:
        journal: The run's journal.
        device: Where the jobs were sent. It is needed unless that was one of qlearn's own profiles.

    Returns:
        The ids of the jobs that were cancelled. One that has begun to run is left to finish.

    Raises:
        InputError: The file is no journal, or the device has to be named.
        DeviceError: The provider could not be reached.

    Example:
        >>> result = qlearn.best_arm([0.3, 0.6], device="exact", journal="done.jsonl", seed=1)
        >>> qlearn.cancel("done.jsonl")
        []
    """
    step = JournalState.read(Path(journal)).steps[-1]
    if not (pending := [job for job in step.jobs if job.is_pending]):
        return []
    from qlearn.backends.drivers.target import Target, resolve

    # One for each arm, or one for them all.
    names = step.header.get("devices") or [None]
    by_device: dict[Any, list[str]] = {}
    for job in pending:
        by_device.setdefault(names[job.circuits[0].arm % len(names)], []).append(str(job.id))
    if device is not None:
        target = Target(*resolve(device))
        if len(by_device) > 1 and target.name not in by_device:
            raise InputError(f"The jobs are on {_listed(by_device)}. Name one of these as device.")
        targets = {target: by_device.get(target.name) or next(iter(by_device.values()))}
    elif all(name in shipped_paths() for name in by_device):
        targets = {Target(*resolve(name)): ids for name, ids in by_device.items()}
    else:
        raise InputError(f"Give the device that the run in {journal} was given, to reach its jobs.")
    return [each for target, ids in targets.items() for each in ids if target.cancel(each)]


def _listed(names: Any) -> str:
    return " and ".join(map(str, names))


def _record(job: PaidJob, step: Step, step_number: int) -> JobRecord:
    names = [*step.header.get("arms", ()), *(each.name for each in step.added.values())]
    circuits = tuple(
        CircuitRecord(
            arm,
            str(names[arm] if arm < len(names) else arm),
            stored_form(measurement),
            shots,
            measurement.queries * shots,
            counts,
        )
        for (arm, measurement, shots), counts in zip_longest(job.ran, job.counts or ())
    )
    status: Any = "received" if job.counts is not None else "sent" if job.is_pending else "lost"
    cost = job.quote if job.bill is None else job.bill
    return JobRecord(step_number, status, job.id, cost, job.quote, circuits)
