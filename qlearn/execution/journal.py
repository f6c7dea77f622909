"""A file of the jobs that a run has paid for, and of their outcomes.

docs/reference/journal-format.md describes the format.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from qlearn.base import upgrades
from qlearn.base.bands import InBand
from qlearn.base.errors import InputError
from qlearn.base.io.logs import AppendLog, read_log, to_json
from qlearn.base.measurements import (
    Amplified,
    AtPoint,
    Counts,
    Fringe,
    Measurement,
    Request,
    stored_form,
)
from qlearn.base.rewards import Rotated
from qlearn.execution.billing import Piece, PlannedJob
from qlearn.execution.ledger import Spending

FORMAT, VERSION = "qlearn-journal", 3

Line = dict[str, Any]


@dataclass(frozen=True)
class OpaqueMeasurement:
    """A stored measurement that no method reads as evidence, such as one of a user's own."""

    form: str
    queries: int
    extra_wires = 0

    def law(self, angle: Any) -> Any:
        raise TypeError("Only its name is stored.")

    def stored(self) -> Line:
        return dict(json.loads(self.form))


@dataclass(eq=False)
class PaidJob:
    """A job that has been sent, with what is known of it so far."""

    pieces: list[Piece]
    #: Its quote, and the most that it may cost. None if the run had no prices.
    quote: float | None
    ceiling: float | None
    unit: str = ""
    #: The provider's name for it.
    id: str | None = None
    #: For each piece, once the results have come.
    counts: Sequence[Counts] | None = None
    #: What the provider charged, if it has said.
    bill: float | None = None
    is_lost: bool = False
    #: Its place among the jobs of its step.
    number: int = 0

    @property
    def circuits(self) -> list[Request]:
        return [piece.circuit for piece in self.pieces]

    @property
    def ran(self) -> list[Request]:
        """The circuits, each with the shots that came back if any results did."""
        if self.counts is None:
            return self.circuits
        pairs = zip(self.circuits, self.counts, strict=True)
        return [circuit._replace(shots=sum(counts.values())) for circuit, counts in pairs]

    @property
    def is_pending(self) -> bool:
        """Whether its results may yet be fetched."""
        return self.id is not None and self.counts is None and not self.is_lost

    @property
    def arrived(self) -> list[tuple[Piece, Counts]]:
        return [pair for pair in zip(self.pieces, self.counts or (), strict=False) if pair[1]]


@dataclass(eq=False)
class PaidRound:
    """Requests that were all settled before any outcome of theirs was seen, and their jobs."""

    number: int
    requests: list[Request] = field(default_factory=list)
    jobs: list[PaidJob] = field(default_factory=list)


class AddedArm(NamedTuple):
    """An arm that joined during the run, and so is not in the header's hash of the oracles."""

    name: str
    fingerprint: str
    qubits: Sequence[int]


@dataclass(eq=False)
class Step:
    """The jobs that one question has bought. Most journals have one step."""

    #: What the run is known by, its method's seed, and where its circuits run.
    header: Line
    rounds: list[PaidRound] = field(default_factory=list)
    jobs: list[PaidJob] = field(default_factory=list)
    #: By their numbers.
    added: dict[int, AddedArm] = field(default_factory=dict)
    #: What the caller made of the answer, and needs again for the next step.
    kept: Line | None = None


class JournalState:
    """What the lines of a journal say."""

    def __init__(self, path: Path, header: Line, lines: Iterable[Line]) -> None:
        self.path, self.finished = path, False
        with _undamaged(path):
            self.steps = [Step(_checked(upgrades.journal_header(header)))]
            for line in upgrades.journal_lines(header, lines):
                self._note(line)

    @classmethod
    def read(cls, path: Path, header_only: bool = False) -> "JournalState":
        """It takes no lock, so the run may be under way."""
        lines = read_log(path, FORMAT, VERSION)
        if (header := next(lines, None)) is None:
            raise InputError(f"{path} is empty, so it is no journal. Check the path.")
        return JournalState(path, header, () if header_only else lines)

    @property
    def paid(self) -> Spending:
        """Of all jobs that were sent, whatever became of them, at their bills or else quotes."""
        jobs = [job for step in self.steps for job in step.jobs]
        costs = (job.quote or 0.0 if job.bill is None else job.bill for job in jobs)
        return Spending(sum(each.queries for job in jobs for each in job.ran), sum(costs))

    def _note(self, line: Line) -> None:
        step = self.steps[-1]
        if "sending" in line:
            _note_sending(step, line)
        elif "sent" in line:
            step.jobs[line["sent"]].id = str(line["id"])
        elif "refused" in line:
            step.rounds[-1].jobs.remove(step.jobs.pop(line["refused"]))
            if not step.rounds[-1].jobs:
                step.rounds.pop()
        elif "lost" in line:
            job = step.jobs[line["lost"]]
            job.is_lost, job.bill = True, _cost(line.get("bill"))
        elif "received" in line:
            job = step.jobs[line["received"]]
            job.bill = _cost(line.get("bill"))
            job.counts = [
                {int(outcome): int(count) for outcome, count in counts.items()}
                for _, counts in zip(job.pieces, line["counts"], strict=True)
            ]
        elif "added" in line:
            qubits = tuple(map(int, line["qubits"]))
            step.added[int(line["added"])] = AddedArm(line["name"], line["fingerprint"], qubits)
        elif "kept" in line:
            step.kept = dict(line["kept"])
        elif "step" in line:
            self.steps.append(Step(_checked(line["step"])))
        self.finished |= "finished" in line


class Journal(JournalState):
    """A journal that this process alone writes. A new file begins with `header`."""

    def __init__(self, path: Path, header: Line) -> None:
        self._log = AppendLog(path, FORMAT, VERSION, header)
        try:
            super().__init__(path, self._log.header, self._log.records())
        except InputError:
            self.close()
            raise

    def begin_step(self, header: Line) -> None:
        self._write({"step": header})

    def sending(
        self, job: PlannedJob, requests: Sequence[Request] | None, unit: str | None
    ) -> PaidJob:
        """From here on the job counts as paid. The first job of a round brings its `requests`."""
        line: Line = {"sending": len(self.steps[-1].jobs)}
        if requests is not None:
            line["requests"] = [
                {"arm": arm, "measurement": stored_form(shot), "depth": shot.queries, "shots": n}
                for arm, shot, n in requests
            ]
        line["circuits"] = [[place, circuit.shots, asked] for place, circuit, asked in job.pieces]
        if unit is not None:
            line |= {"cost": job.cost, "ceiling": job.ceiling, "unit": unit}
        self._write(line)
        return self.steps[-1].jobs[-1]

    def sent(self, job: PaidJob, job_id: str) -> None:
        self._write({"sent": job.number, "id": job_id})

    def received(self, job: PaidJob, counts: Sequence[Counts], bill: float | None) -> None:
        self._write({"received": job.number, "counts": list(counts), "bill": bill})

    def lost(self, job: PaidJob, bill: float | None) -> None:
        self._write({"lost": job.number, "bill": bill})

    def refused(self, job: PaidJob) -> None:
        """The job that was just leaving was turned away. It is as if it had never been sent."""
        self._write({"refused": job.number})

    def added(self, arm: int, name: str, fingerprint: str, qubits: Sequence[int]) -> None:
        self._write({"added": arm, "name": name, "fingerprint": fingerprint, "qubits": qubits})

    def keep(self, values: Line) -> None:
        """End the last step."""
        self._write({"kept": values})

    def finish(self) -> None:
        if not self.finished:
            self._write({"finished": True})

    def close(self) -> None:
        self._log.close()

    def _write(self, line: Line) -> None:
        log = self._log
        if log.header["version"] != VERSION:
            lines = list(upgrades.journal_lines(log.header, log.records()))
            log.rewrite(self.steps[0].header, lines)
        log.append(line)
        self._note(line)


def key_of(request: Request) -> tuple[int, str]:
    """Equal for requests that differ only in their shots."""
    shot = request.measurement
    if isinstance(shot, AtPoint):
        shot = AtPoint(shot.point, shot.measurement)
    return int(request.arm), _text(stored_form(shot))


def _text(form: Line) -> str:
    return to_json(sorted(form.items()))


def _note_sending(step: Step, line: Line) -> None:
    if "requests" in line:
        step.rounds.append(PaidRound(len(step.rounds)))
    requests = step.rounds[-1].requests
    for each in line.get("requests") or line.get("more_requests", ()):
        measurement = _restored(each["measurement"], int(each["depth"]))
        requests.append(Request(int(each["arm"]), measurement, int(each["shots"])))
    pieces = [
        Piece(place, requests[place]._replace(shots=int(shots)), int(asked))
        for place, shots, asked in line["circuits"]
    ]
    quote = _cost(line.get("cost"))
    ceiling = _cost(line.get("ceiling", quote))
    unit = str(line.get("unit", ""))
    step.jobs.append(PaidJob(pieces, quote, ceiling, unit, number=len(step.jobs)))
    step.rounds[-1].jobs.append(step.jobs[-1])


def _restored(form: Line, depth: int) -> Measurement:
    settings = {key: value for key, value in form.items() if key != "kind"}
    match form["kind"]:
        case "Amplified":
            return Amplified(**settings)
        case "Fringe":
            return Fringe(**settings)
        case "Rotated":
            return Rotated.restored(**settings)
        case "InBand":
            return InBand.restored(**settings)
        case "AtPoint":
            settings["measurement"] = _restored(form["measurement"], depth)
            return AtPoint(**settings)
    return OpaqueMeasurement(_text(form), depth)


def _checked(header: Line) -> Line:
    return header | {"run": dict(header["run"]), "entropy": int(header["entropy"])}


def _cost(value: Any) -> float | None:
    return None if value is None else float(value)


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError):
        raise InputError(f"The journal {path} is damaged. Give another path.") from None
