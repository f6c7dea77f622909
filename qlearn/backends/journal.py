"""A file of paid outcomes, so that an interrupted run continues without paying again.

Learners are functions of their seed and their outcomes. Given the same ones back they ask the same
questions, so a run resumes by replay and no learner's state is stored.
"""

import json
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from qlearn.arms import Backend
from qlearn.base.errors import InputError
from qlearn.base.ledger import Ledger
from qlearn.base.logs import AppendLog, to_json
from qlearn.base.measurements import Counts, Request

FORMAT, VERSION = "qlearn-journal", 1


class Journal:
    """The file: a header, a line for each job as it arrives, and a last line once finished."""

    def __init__(self, path: Path, run: dict[str, Any], entropy: int) -> None:
        self.path = path
        self._log = AppendLog(path, FORMAT, VERSION, {"run": run, "entropy": entropy})
        try:
            self._read(json.loads(to_json(run)))
        except BaseException:
            self.close()
            raise

    def _read(self, run: dict[str, Any]) -> None:
        try:
            stored = self._log.header["run"]
            self.entropy = int(self._log.header["entropy"])
            lines = list(self._log.records())
            self.finished = any("finished" in line for line in lines)
            self.circuits = [
                (
                    _key(int(entry["arm"]), entry["measurement"], int(entry["shots"])),
                    {int(outcome): int(count) for outcome, count in entry["counts"].items()},
                    int(entry["queries"]),
                )
                for line in lines
                for entry in line.get("job", ())
            ]
            differences = [key for key in run if stored.get(key) != run[key]]
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"The journal {self.path} is damaged. Give another path.") from None
        if differences:
            raise InputError(
                f"The journal {self.path} is of a run with other {', '.join(differences)}. "
                "Repeat that call, or give another path."
            )

    def add(self, job: list[tuple[Request, Counts]]) -> None:
        entries = [
            {
                "arm": int(request.arm),
                "measurement": _described(request.measurement),
                "shots": int(request.shots),
                "counts": counts,
                "queries": int(request.measurement.queries * sum(counts.values())),
            }
            for request, counts in job
        ]
        self._log.append({"job": entries})

    def finish(self) -> None:
        if not self.finished:
            self._log.append({"finished": True})

    def close(self) -> None:
        self._log.close()


class JournalledBackend:
    """Answers from the journal while it can, and writes down what runs after that."""

    def __init__(self, backend: Backend, journal: Journal, ledger: Ledger) -> None:
        self._backend, self._journal, self._ledger = backend, journal, ledger
        self.max_shots, self.refusal = backend.max_shots, backend.refusal
        self.replayed = 0
        self._paid = sum(queries for _, _, queries in journal.circuits)
        self._stored: dict[tuple[int, str, int], deque[tuple[Counts, int]]] = defaultdict(deque)
        for key, counts, queries in journal.circuits:
            self._stored[key].append((counts, queries))

    def run(self, requests: Sequence[Request]) -> Iterator[dict[int, Counts]]:
        fresh = []
        for place, request in enumerate(requests):
            stored = self._stored.get(
                _key(request.arm, _described(request.measurement), request.shots)
            )
            if stored:
                counts, queries = stored.popleft()
                self.replayed += queries
                yield {place: counts}
            else:
                fresh.append(place)
        if not fresh:
            return
        self._reserve_unused(sum(requests[place].queries for place in fresh))
        for job in self._backend.run([requests[place] for place in fresh]):
            self._journal.add([(requests[fresh[index]], counts) for index, counts in job.items()])
            yield {fresh[index]: counts for index, counts in job.items()}

    def _reserve_unused(self, cost: int) -> None:
        """Under another budget a learner may ask otherwise. What it skips was still paid for."""
        unused = self._paid - self.replayed
        if self._ledger.spent + unused > self._ledger.budget:
            raise InputError(
                f"The journal {self._journal.path} holds {unused:,} paid queries that this run "
                f"does not use, and {cost:,} more would pass the budget. Raise the budget."
            )
        self._ledger.reserved = unused


def _described(measurement: Any) -> dict[str, Any]:
    return {"kind": type(measurement).__name__, **asdict(measurement)}


def _key(arm: int, measurement: dict[str, Any], shots: int) -> tuple[int, str, int]:
    return arm, to_json(sorted(measurement.items())), shots
