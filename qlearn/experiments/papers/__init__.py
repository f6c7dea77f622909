"""Both papers' figures, the data behind them, and their claims beside what was measured."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qlearn.base import checks, html
from qlearn.base.errors import InputError
from qlearn.base.io.files import replacing
from qlearn.base.results import Result
from qlearn.base.text import printable
from qlearn.experiments.papers import best_arm, qaa, rates, variance
from qlearn.experiments.papers.report import Claim, Section, markdown
from qlearn.experiments.runner import load_results, run_study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RESULTS, _REPORT = "trials.jsonl", "report.md"


@dataclass(frozen=True)
class Reproduction(Result):
    """What `reproduce` wrote, and each claim of the papers beside what was measured.

    Attributes:
        report: The report, a Markdown file.
        files: The figures and their data.
        claims: For each claim, its text, its source in the paper, what was measured, and whether
            it holds.

    >>> found = qlearn.reproduce("papers")  # doctest: +SKIP
    >>> [claim.holds for claim in found.claims]  # doctest: +SKIP
    """

    report: Path
    files: tuple[Path, ...]
    claims: tuple[Claim, ...]

    def __str__(self) -> str:
        lines = [f"{c.holds:<7}{c.claim} ({c.source})\n{'':<7}{c.measured}" for c in self.claims]
        where = (
            f"The report is {printable(self.report)}, with the figures and their data beside it."
        )
        return "\n".join([*lines, "", where])

    def _repr_html_(self) -> str:
        rows = [(claim.claim, claim.source, claim.measured, claim.holds) for claim in self.claims]
        header = "claim", "source", "measured", "holds"
        return html.report([header, *rows], notes=str(self).splitlines()[-1:], left=len(header))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The regret of each policy on the fog model. The folder has the other figures."""
        return load_results(self.report.with_name(_RESULTS)).plot(ax, instance=qaa.FOG)


class _Papers(NamedTuple):
    best_arm: Section
    qaa: Section

    def plot(self, folder: Path) -> None:
        from qlearn.plots import papers

        papers.write_best_arm_figures(self.best_arm.results, folder)
        papers.write_rates(self.best_arm.tables, folder)
        papers.write_qaa_figures(self.qaa.results, folder)


def reproduce(
    folder: str | PathLike[str] = "reproduction",
    *,
    trials: int = 50,
    rounds: int = 3000,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | Callable[[str, int, int], None] | None = None,
) -> Reproduction:
    """Write the figures, their data and a report into `folder`. An interrupted run resumes.

    Args:
        folder: A new or empty folder, or that of an earlier run.
        trials: Of each identifier on each instance. Policies, which are cheaper, get four times
            as many.
        rounds: Of the fog model.
        seed: Decides every draw.
        workers: Local processes, by default one for each core. 0 runs the trials in this process.
        scheduler: The address of a Dask scheduler, in place of local processes.
        progress: True for a progress bar, or a function that is told a study's name, its stored
            trials and its wanted ones.

    Returns:
        A `Reproduction`, with the files' paths and a verdict on each claim.

    Raises:
        InputError: An argument is out of range, or `folder` holds other files.

    >>> print(qlearn.reproduce("papers", trials=2, rounds=50))  # doctest: +SKIP
    """
    folder = Path(folder)
    trials, rounds = checks.count("trials", trials, 2), checks.count("rounds", rounds, 10)
    if folder.is_dir() and any(folder.iterdir()) and not (folder / _RESULTS).exists():
        raise InputError(f"{folder} holds other files, which could be lost. Name a new folder.")

    def run(name: str, study: dict[str, Any]) -> Any:
        told = partial(progress, name) if callable(progress) else progress
        return run_study(
            study, folder / _RESULTS, seed=seed, workers=workers, scheduler=scheduler, progress=told
        )

    first = rates.with_rates(best_arm.reproduce(run, folder, trials), folder, trials, seed)
    sections = _Papers(
        variance.with_remark_3(first, trials, seed),
        qaa.reproduce(run, folder, 4 * trials, rounds),
    )
    sections.plot(folder)
    with replacing(folder / _REPORT) as file:
        file.write(markdown(sections, seed))
    return Reproduction(
        folder / _REPORT,
        tuple(folder / name for section in sections for name in section.files),
        tuple(claim for section in sections for claim in section.claims),
    )
