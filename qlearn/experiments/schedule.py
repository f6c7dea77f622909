"""Hands the missing trials to a pool, a few tasks at a time, and stores them as they return."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, CancelledError, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qlearn.base.errors import QlearnError
from qlearn.experiments.pools import Pool
from qlearn.experiments.study import Cell
from qlearn.experiments.tasks import Assignment, Outcome, perform, software

# Long enough that sending and storing cost little, and short enough that a kill loses little.
_TASK_SECONDS = 0.5
_MOST_TRIALS_A_TASK = 2_000
_FASTEST_GROWTH = 8


@dataclass
class Backlog:
    """The batches of one cell that are not yet submitted."""

    cell: Cell
    work: Any
    seed: int
    gaps: deque[range]
    #: Where trials that cost money keep their journals.
    journals: Path | None = None
    batches_a_task: int = 1

    def take(self, width: int) -> Assignment:
        gap = self.gaps.popleft()
        # Tasks shrink towards the end, so that the workers finish together.
        size = max(1, min(self.batches_a_task, len(gap) // width))
        if rest := gap[size:]:
            self.gaps.appendleft(rest)
        journal = self.journals and self.journals / f"{self.cell.key}-{gap[0]}.jsonl"
        return Assignment(self.work, str(self.cell), self.seed, gap[:size], software(), journal)

    def resize(self, task: Assignment, seconds: float) -> None:
        """Size the next task by how long this one took."""
        if self.journals is None:
            batches = len(task.batches)
            fitting = batches * _TASK_SECONDS / max(seconds, 1e-6)
            most = min(_FASTEST_GROWTH * batches, _MOST_TRIALS_A_TASK // self.cell.batch_size)
            self.batches_a_task = max(1, int(min(fitting, most)))


def run_backlogs(
    backlogs: Iterable[Backlog], pool: Pool, store: Callable[[Cell, int, Outcome], None]
) -> None:
    """Cells take turns, so that an interrupted study has some trials of each."""
    waiting = deque(backlogs)
    running: dict[Future, tuple[Backlog, Assignment]] = {}
    try:
        while waiting or running:
            width = pool.width()
            while waiting and len(running) < width:
                backlog = waiting.popleft()
                task = backlog.take(width)
                running[pool.executor.submit(perform, task)] = backlog, task
                if backlog.gaps:
                    waiting.append(backlog)
            done, _ = wait(running, timeout=1, return_when=FIRST_COMPLETED)
            # What finished is stored before any failure ends the run.
            for future in sorted(done, key=lambda each: each.cancelled() or bool(each.exception())):
                backlog, task = running.pop(future)
                outcome = _outcome(future, task)
                store(backlog.cell, task.batches[0] * backlog.cell.batch_size, outcome)
                backlog.resize(task, outcome.seconds)
    except BrokenExecutor as error:
        raise QlearnError(
            f"A worker died ({type(error).__name__}), perhaps for lack of memory. Use fewer "
            "workers, or workers=0 to run the trials in this process."
        ) from error
    finally:
        for future in running:
            future.cancel()


def _outcome(future: Future, task: Assignment) -> Outcome:
    try:
        return future.result()
    except (QlearnError, BrokenExecutor):
        raise
    except (Exception, CancelledError) as error:
        raise QlearnError(
            f"The workers could not run {task.name}: {type(error).__name__}: {error}"
        ) from error
