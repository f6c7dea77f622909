"""What a worker does: some batches of one cell."""

import pickle
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from qlearn.base.errors import InputError, QlearnError
from qlearn.base.io.logs import to_json
from qlearn.base.snapshot import is_own_file
from qlearn.experiments.release import library_version

# PennyLane records gates in a global queue, so threads of one process must take turns.
_TURN = threading.Lock()


class Assignment(NamedTuple):
    #: The kind, the instance and the rest of the trial, each pickled if it goes to a worker.
    work: tuple[Any, Any, Any]
    name: str
    seed: int
    batches: range
    software: str
    journal: Path | None = None


class Outcome(NamedTuple):
    rows: list[dict[str, Any]]
    checkpoints: list[int]
    seconds: float


def software() -> str:
    return f"qlearn {library_version()} on Python {sys.version_info[0]}.{sys.version_info[1]}"


def perform(task: Assignment) -> Outcome:
    if task.software != software():
        raise QlearnError(
            f"A worker has {software()}, and the study has {task.software}. Install the same "
            "on both, and start the workers anew."
        )
    with _TURN, blamed_on_cell(task.name):
        kind, instance, rest = (
            pickle.loads(part) if isinstance(part, bytes) else part for part in task.work
        )
        trial = replace(rest, instance=instance)
        start = time.perf_counter()
        # A batch's seed depends on its number alone: not on the worker, the order or the cell.
        batches = [
            kind.run(trial, np.random.default_rng([task.seed, number]), task.journal)
            for number in task.batches
        ]
        rows = [row for batch in batches for row in batch.rows]
        if any(word in to_json(list(map(_numbers, rows))) for word in ("NaN", "Infinity")):
            raise InputError("The method gave a result that is not a finite number.")
        return Outcome(rows, list(batches[0].checkpoints), time.perf_counter() - start)


def _numbers(row: dict[str, Any]) -> list[Any]:
    return [value for value in row.values() if not isinstance(value, str)]


@contextmanager
def blamed_on_cell(name: str) -> Iterator[None]:
    """Name the cell and the user's line in an error, and keep prints out of a JSON result."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except QlearnError as error:
        raise type(error)(f"{name}: {error}") from error
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if is_own_file(frame.filename)]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise QlearnError(f"{name} raised {type(error).__name__}{place}: {error}") from error
