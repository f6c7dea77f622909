"""Stored trials, as rows, summaries, a CSV file or a plot."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.base import html, upgrades
from qlearn.base.errors import InputError
from qlearn.base.results import Result, jsonable
from qlearn.base.text import printable, table
from qlearn.experiments.export import check_csv_path, write_csv
from qlearn.experiments.store import Index

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES = ("instance", "method", "device")


@dataclass(frozen=True)
class Summary:
    """The trials of one cell of a study.

    `mean`, `deviation` and `count` have an entry for each column of numbers that has a score.

    Attributes:
        instance, method, device: The cell's names, as in the table of results.
        sweep: The cell's values of the swept settings.
        trials: How many trials are stored.
        mean: The mean of each column. Under "curve" it is a list, with one for each checkpoint.
        deviation: The sample standard deviation of one trial, which is 0 if there is only one.
        checkpoints: The rounds at which a curve was recorded.
        count: How many of the trials have a value.

    >>> study = {"kind": "estimation", "instances": [0.3], "methods": ["auto"], "trials": 2}
    >>> qlearn.run_study(study, "example.jsonl", workers=0).summary("auto").mean["queries"]
    272.0
    """

    instance: str
    method: str
    device: str
    sweep: dict[str, Any]
    trials: int
    mean: dict[str, Any] = field(repr=False)
    deviation: dict[str, Any] = field(repr=False)
    checkpoints: list[int] = field(repr=False)
    count: dict[str, int] = field(repr=False)

    def standard_error(self, column: str) -> Any:
        """The standard error of the mean of `column`."""
        return np.divide(self.deviation[column], math.sqrt(self.count[column]))


class _Moments:
    """Welford's running mean and deviation, of numbers or of arrays."""

    def __init__(self) -> None:
        self.count = 0
        self.mean: Any = 0.0
        self._squares: Any = 0.0
        self._total: Any = 0

    def add(self, value: Any) -> None:
        self.count += 1
        # From the total, so that the mean of counts is exact.
        self._total = self._total + value
        before, self.mean = self.mean, self._total / self.count
        self._squares = self._squares + (value - before) * (value - self.mean)

    @property
    def deviation(self) -> Any:
        return np.sqrt(np.maximum(self._squares, 0) / max(self.count - 1, 1))


class StudyResults(Result):
    """The stored trials of one study, as `run_study` and `load_results` return them.

    Trials are read from the file as they are needed.

    Attributes:
        path: The results file.
        kind, seed: As in the study.
        trials: The trials that the study asks for in each cell. An interrupted one has fewer.
        measures: The columns that the table shows.
        clock: What the checkpoints of a curve count.
        new_trials: The trials that this call ran. The others were read from the file.
        other_trials: The trials in the file that are of other studies, or of changed code or data.
        releases: How many of the counted trials each version of qlearn ran.

    >>> study = {"kind": "estimation", "instances": [0.3], "methods": ["auto"], "trials": 2}
    >>> results = qlearn.run_study(study, "example.jsonl", workers=0)
    >>> [row["trial"] for row in results.rows()]
    [0, 1]
    """

    def __init__(self, index: Index, outline: dict[str, Any], new_trials: int = 0) -> None:
        self._index = index
        self._cells: list[dict[str, Any]] = outline["cells"]
        self._scores: list[str] = outline.get("scores", [])
        self._release: str = outline["qlearn"]
        self.path = index.path
        self.kind: str = outline["kind"]
        self.seed: int = outline["seed"]
        self.trials: int = outline["trials"]
        self.measures: list[str] = outline["measures"]
        self.clock: str = outline["clock"]
        self.new_trials = new_trials
        self.other_trials = index.others({cell["key"] for cell in self._cells})
        lines = [
            (span, len(numbers))
            for key in {cell["key"] for cell in self._cells}
            for span, numbers in index.counted(key, self.trials)
        ]
        self.releases: Counter[str] = Counter()
        for span, count in lines:
            self.releases[span.release] += count
        self._has_adopted = "scores" in outline and not all(span.has_digest for span, _ in lines)

    def _trials(self, cell: dict[str, Any]) -> Iterator[tuple[int, dict[str, Any], list[int]]]:
        for trial, row, checkpoints, span in self._index.rows(cell["key"], self.trials):
            if not span.has_digest:
                row = upgrades.adopted_trial(row, cell, self._scores)
            yield trial, row, checkpoints

    def rows(self, curves: bool = False) -> Iterator[dict[str, Any]]:
        """A dict for each trial, or with `curves` for each checkpoint of each trial."""
        if curves and not self.clock:
            raise InputError(f"A study of {self.kind} has no curves. Export its trials instead.")
        for cell in self._cells:
            names = {name: cell[name] for name in _NAMES} | cell["sweep"]
            for trial, row, checkpoints in self._trials(cell):
                curve = row.pop("curve", None)
                if not curves:
                    yield names | {"trial": trial} | row
                elif curve:
                    for time, value in zip(checkpoints, curve, strict=True):
                        yield names | {"trial": trial, self.clock: time, self.measures[0]: value}

    @cached_property
    def summaries(self) -> list[Summary]:
        """One for each cell that has a trial, in the study's order."""
        return [summary for cell in self._cells if (summary := self._summarised(cell)).trials]

    def summary(self, method: str, instance: str | None = None, **others: Any) -> Summary:
        """The one cell of this method, instance, `device` and swept settings."""
        wanted = {"method": method} | ({} if instance is None else {"instance": instance}) | others
        found = [
            summary
            for summary in self.summaries
            if wanted.items() <= (vars(summary) | summary.sweep).items()
        ]
        if len(found) != 1:
            raise InputError(
                f"{len(found)} cells have {wanted}. Name exactly one, as the table of results does."
            )
        return found[0]

    def _summarised(self, cell: dict[str, Any]) -> Summary:
        columns: dict[str, _Moments] = defaultdict(_Moments)
        trials = 0
        marks: list[int] = []
        for _, row, checkpoints in self._trials(cell):
            trials, marks = trials + 1, checkpoints or marks
            for name, value in row.items():
                if isinstance(value, int | float | list):
                    columns[name].add(np.array(value) if isinstance(value, list) else value)
        return Summary(
            **{name: cell[name] for name in _NAMES},
            sweep=cell["sweep"],
            trials=trials,
            mean={name: np.asarray(each.mean).tolist() for name, each in columns.items()},
            deviation={name: each.deviation.tolist() for name, each in columns.items()},
            checkpoints=marks,
            count={name: each.count for name, each in columns.items()},
        )

    def to_csv(self, path: str | PathLike[str], curves: bool = False) -> None:
        """Write `rows`. Text that a spreadsheet would take for a formula gets a leading '."""
        check_csv_path(path)
        # Only the trials that had a tariff have a cost.
        empty = dict.fromkeys(name for row in self.rows(curves) for name in row)
        write_csv(path, (empty | row for row in self.rows(curves)))

    def to_dict(self) -> dict[str, Any]:
        """The fields, as `--json` prints them."""
        names = "kind", "seed", "trials", "new_trials", "other_trials", "releases", "path"
        return jsonable({name: getattr(self, name) for name in (*names, "summaries")})

    def plot(
        self,
        ax: "Axes | None" = None,
        measure: str | None = None,
        band: str = "error",
        instance: str | None = None,
    ) -> "Axes":
        """Each method's mean. The arguments are those of `qlearn.plots.plot_study`."""
        from qlearn.plots.studies import plot_study

        return plot_study(self, ax, measure, band, instance)

    def table(self) -> list[list[str]]:
        """The header, then a row for each cell, with means ± standard errors."""
        swept = list(self._cells[0]["sweep"])
        return [[*_NAMES, *swept, "trials", *self.measures]] + [
            [
                *(getattr(summary, name) for name in _NAMES),
                *(str(summary.sweep[name]) for name in swept),
                f"{summary.trials:,}",
                *(_shown(summary, measure) for measure in self.measures),
            ]
            for summary in self.summaries
        ]

    def __str__(self) -> str:
        header, *rows = self.table()
        return "\n".join([table(header, rows, left=len(_NAMES)), "", *self.footer()])

    def _repr_html_(self) -> str:
        return html.report(self.table(), notes=self.footer(), left=len(_NAMES))

    def footer(self) -> list[str]:
        lines = [f"Means ± standard errors, from seed {self.seed}.", *self.notes()]
        if self.other_trials:
            lines.append(
                f"{self.other_trials:,} stored trials are of other cells, or of changed code or "
                "data. They are kept, and not counted here."
            )
        return lines

    def notes(self) -> list[str]:
        """What to know of the trials that are counted."""
        lines = []
        lacking = {name for each in self.summaries for name in self.measures - each.mean.keys()}
        if lacking - {"cost", "jobs"}:
            lines.append("A dash is no score: the trials have no true means on that device.")
        if "cost" in lacking:
            lines.append("A dash is no cost: the trials had no tariff.")
        if units := sorted({cell["unit"] for cell in self._cells if cell.get("unit")}):
            lines.append(f"Costs are in {printable(' or '.join(units))}, by each cell's tariff.")
        for release, count in self.releases.items():
            if release != self._release:
                lines.append(
                    f"{count:,} of these trials were run by qlearn {printable(release)}, whose "
                    "methods may differ. To run them anew, use a new results file."
                )
        if self._has_adopted:
            lines.append(upgrades.ADOPTED_TRIALS_NOTE)
        return lines

    def __repr__(self) -> str:
        return f"<StudyResults of {len(self._cells):,} cells in {self.path}>"


def _shown(summary: Summary, measure: str) -> str:
    if measure not in summary.mean:
        return "-"
    mean, error = summary.mean[measure], summary.standard_error(measure)
    if not error:
        return f"{mean:,.0f}" if mean == round(mean) else f"{mean:.4g}"
    digits = min(max(0, 1 - math.floor(math.log10(error))), 12)
    return f"{mean:,.{digits}f} ± {error:,.{digits}f}"
