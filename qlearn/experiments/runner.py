"""Run a study, or open its results."""

import json
import math
import tempfile
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.io.logs import AppendLog, to_json
from qlearn.base.progress import Progress, reporting
from qlearn.base.snapshot import Snapshot
from qlearn.experiments import pools, spending
from qlearn.experiments.results import StudyResults
from qlearn.experiments.schedule import Backlog, run_backlogs
from qlearn.experiments.store import FORMAT, VERSION, Index
from qlearn.experiments.study import Cell, Study, StudySource, read_study
from qlearn.experiments.tasks import Outcome, blamed_on_cell

ResultsPath = str | PathLike[str] | None


def run_study(
    study: StudySource,
    results: ResultsPath = None,
    *,
    trials: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: Progress = None,
) -> StudyResults:
    """Run the trials of a study that its results file lacks.

    A study is a grid of instances, methods and devices. The reference page "Study files" has its
    keys.

    Args:
        study: A TOML file's path, or a dict with the same keys, which may hold your own objects.
        results: The file that trials are added to. By default `NAME.results.jsonl` beside the
            study's file, or `study.results.jsonl` for a dict.
        trials: In place of the study's own number.
        seed: In place of the study's own seed.
        workers: Local processes, by default one for each core. 0 runs the trials in this process.
        executor: Your own, in place of local processes. `workers` then says how many it has.
        scheduler: The address of a Dask scheduler, in place of local processes.
        progress: True for a progress bar, or a function that is told the trials that are stored
            and those that are wanted.

    Returns:
        The `StudyResults`, with the trials that were stored before and the new ones.

    Raises:
        InputError: If any cell has a bad key or setting, or could spend too much. No trial has run.

    >>> study = {"kind": "estimation", "instances": [0.3], "methods": ["auto"], "trials": 2}
    >>> qlearn.run_study(study, "example.jsonl", workers=0).summary("auto").trials
    2
    """
    workers = pools.checked_workers(workers, executor, scheduler)
    plan = read_study(study, trials=trials, seed=seed)
    spending.check_budgets(plan)
    _check_cells(plan)
    path = results_path(study, results)
    with (
        closing(AppendLog(path, FORMAT, VERSION, {})) as log,
        reporting(progress, "trials") as show,
    ):
        index = Index(path)
        plan = _keyed(plan, index)
        spending.check_total(plan, index)
        in_process = workers == 0 and scheduler is None
        backlogs, lacking = _backlogs(plan, index, in_process)
        outline = json.loads(to_json(plan.outline()))
        if index.outlines[-1:] != [outline]:
            log.append({"study": outline})
        wanted = plan.trials * len({cell.key for cell in plan.cells})
        stored = wanted - lacking

        def store(cell: Cell, first: int, outcome: Outcome) -> None:
            nonlocal stored
            extras = {"checkpoints": outcome.checkpoints} | spending.paid(plan, cell, outcome.rows)
            extras = {name: value for name, value in extras.items() if value}
            log.append({"cell": cell.key, "first": first, **extras, "rows": outcome.rows})
            stored += min(len(outcome.rows), plan.trials - first)
            show(stored, wanted)

        try:
            if free := [backlog for backlog in backlogs if not backlog.cell.paid]:
                batches = sum(len(gap) for backlog in free for gap in backlog.gaps)
                with pools.open_pool(min(workers, batches), executor, scheduler) as pool:
                    run_backlogs(free, pool, store)
            # Last, when free trials have shown any fault; and here, where no pool repeats a task.
            run_backlogs(
                [backlog for backlog in backlogs if backlog.cell.paid], pools.IN_PROCESS, store
            )
        except BaseException as error:
            error.add_note(f"{stored:,} of {wanted:,} trials are in {path}. Run again to go on.")
            raise
        return StudyResults(Index(path), outline, lacking)


def load_results(
    source: StudySource, results: ResultsPath = None, *, revision: int | None = None
) -> StudyResults:
    """Open stored trials, and run none.

    Args:
        source: A study, for the trials of it as it is now; or a results file, for the study that
            last ran into it.
        results: A study's results file, if it is not the default one.
        revision: Of a results file, an earlier study in it. The first is 1.

    Returns:
        The `StudyResults`.

    Raises:
        InputError: The file is missing, cannot be read, or holds no trial of the study.

    >>> study = {"kind": "estimation", "instances": [0.3], "methods": ["auto"], "trials": 2}
    >>> _ = qlearn.run_study(study, "example.jsonl", workers=0)
    >>> qlearn.load_results("example.jsonl").kind
    'estimation'
    """
    if not isinstance(source, Mapping) and Path(source).suffix.lower() != ".toml":
        if results is not None:
            raise InputError(f"{source} is read as the results file. Leave out the other one.")
        index = Index(Path(source))
        if not index.outlines:
            raise InputError(f"{source} holds no study yet. Run the study first.")
        last = len(index.outlines)
        chosen = last if revision is None else checks.count("revision", revision, 1, last)
        found = StudyResults(index, index.outlines[chosen - 1])
        if not found.summaries:
            raise InputError(f"{source} holds no trial of revision {chosen}. Run the study first.")
        return found
    if revision is not None:
        raise InputError("A revision is one of a results file. Name that file, not the study.")
    study, path = read_study(source), results_path(source, results)
    if not path.exists():
        raise InputError(f"There are no results in {path}. Run the study first.")
    index = Index(path)
    outline = _keyed(study, index).outline()
    for earlier in index.outlines:
        if [cell["key"] for cell in earlier["cells"]] == [cell["key"] for cell in outline["cells"]]:
            outline["trials"] = max(outline["trials"], earlier["trials"])
    found = StudyResults(index, outline)
    if not found.summaries:
        raise InputError(
            f"{path} holds no trial of the study as it is now. Run it, or name the results file "
            "to see the study that last ran."
        )
    return found


def results_path(study: StudySource, results: ResultsPath) -> Path:
    if results is not None:
        return Path(results)
    return Path("study" if isinstance(study, Mapping) else study).with_suffix(".results.jsonl")


def _keyed(study: Study, index: Index) -> Study:
    keys = index.keys_of(study.outline())
    return replace(study, cells=[replace(cell, key=keys[cell.digest]) for cell in study.cells])


def _check_cells(study: Study) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for place, cell in enumerate(study.cells):
            with blamed_on_cell(str(cell)):
                study.kind.check(cell.trial, Path(folder, str(place)) if cell.paid else None)


def _backlogs(study: Study, index: Index, in_process: bool) -> tuple[list[Backlog], int]:
    """What is left to run, and how many trials that is."""
    backlogs, lacking = [], 0
    # Cells share one copy of a large instance.
    instances: dict[str, bytes] = {}
    for key, cell in {cell.key: cell for cell in study.cells}.items():
        if not (missing := index.missing(key, study.trials)):
            continue
        lacking += sum(map(len, missing))
        size = cell.batch_size
        gaps = deque(range(gap.start // size, math.ceil(gap.stop / size)) for gap in missing)
        work: Any = study.kind, cell.trial.instance, replace(cell.trial, instance=None)
        if not (in_process or cell.paid):
            if cell.instance not in instances:
                instances[cell.instance] = _pickled(work[1], cell)
            work = _pickled(work[0], cell), instances[cell.instance], _pickled(work[2], cell)
        journals = index.path.with_suffix(".journals") if cell.paid else None
        backlogs.append(Backlog(cell, work, study.seed, gaps, journals))
    return backlogs, lacking


def _pickled(work: Any, cell: Cell) -> bytes:
    try:
        return Snapshot(work).pickled
    except Exception as error:
        raise InputError(
            f"{cell} cannot be sent to a worker: {error}. Open files, locks and devices inside "
            "your functions and not beside them, or run with 0 workers."
        ) from error
