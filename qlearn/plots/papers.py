"""The figures of `qlearn reproduce`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qlearn.bounds import PAPER_C1
from qlearn.experiments.papers import best_arm, qaa, rates
from qlearn.experiments.results import StudyResults
from qlearn.plots import phase, style
from qlearn.plots.studies import plot_study

_CHOICES = {"sigma": "chosen ς, the factor on the other arms", "phi": "chosen phase φ"}


def write_best_arm_figures(results: StudyResults, folder: Path) -> None:
    papers = [*best_arm.CLASSICAL, *best_arm.QUANTUM]
    for name, instances in best_arm.FIGURE_1.items():
        gaps = [best_arm.GAPS[each] for each in instances if each in best_arm.GAPS]
        with panels(folder / f"{name}.png", 2, share_y=True) as (left, right):
            queries(results, instances, papers, gaps, left, assumed=True)
            queries(
                results, instances, [*papers, best_arm.STRONGEST, best_arm.DEFAULT], gaps, right
            )


def write_rates(tables: Mapping[str, list[dict[str, Any]]], folder: Path) -> None:
    with panels(folder / "best-arm-rates.png", 2) as (left, right):
        style.axes(left, "the row's complexity", "mean queries", "Table 1")
        looks = style.methods(method for method, _ in rates.ROWS.values())
        for (oracle, (method, rate)), look in zip(rates.ROWS.items(), looks, strict=True):
            rows = [row for row in tables[rates.TABLE_1] if row["oracle"] == oracle]
            _power_law(left, rows, "complexity", 1, f"{oracle}, {rate}: {method}", look)
        left.plot([], [], color=style.GREY, linewidth=1, label="in proportion")
        left.legend(frameon=False)

        rows = tables[rates.REMARK_7]
        style.axes(right, "arms to find, m", "mean queries", f"Remark 7, K = {rows[0]['K']:,}")
        _power_law(right, rows, "m", 0.5, "strong", looks[-1])
        right.plot([], [], color=style.GREY, linewidth=1, label="in proportion to √m")
        right.axhline(rows[0]["queries"], color=style.GREY, linestyle="--", label="conjectured")
        right.set_xticks([row["m"] for row in rows], [str(row["m"]) for row in rows])
        right.legend(frameon=False)


def _power_law(
    ax: Axes, rows: list[dict[str, Any]], column: str, power: float, label: str, look: Any
) -> None:
    """The rows' queries as points, and the nearest line that grows as the column to `power`."""
    x, y = np.array([[row[column], row["queries"]] for row in rows]).T
    ax.loglog(x, y, label=label, **look | {"linestyle": "none"})
    scale = np.exp(np.mean(np.log(y / x**power)))
    ax.plot(np.sort(x), scale * np.sort(x) ** power, color=look["color"], linewidth=1)


def write_qaa_figures(results: StudyResults, folder: Path) -> None:
    with panels(folder / "qaa-fig2.png", 2) as (left, right):
        phase.sigma_profiles(qaa.LEADERS, left)
        phase.sigma_slope(right)
    with panels(folder / "qaa-fig3a.png", 2) as (left, right):
        plot_study(results, left, instance=qaa.FOG).legend().remove()
        left.set_title("K = 5, shares redrawn in 10 phases")
        plot_study(results, right, instance=qaa.RESTLESS)
    with panels(folder / "qaa-fig3b.png", 1) as (only,):
        regret_by_arms(results, qaa.SIZES, list(qaa.POLICIES), only)
    with panels(folder / "qaa-fig3c.png", 2) as (left, right):
        chosen(qaa.chosen_phases(), "sigma", left)
        chosen(qaa.chosen_phases(), "phi", right)


@contextmanager
def panels(path: Path, count: int, share_y: bool = False) -> Iterator[list[Axes]]:
    """Axes side by side, which are written to `path` once they are drawn on."""
    figure = Figure(figsize=(3 + 5 * count, 4.8), layout="constrained")
    axes = list(figure.subplots(1, count, sharey=share_y, squeeze=False)[0])
    yield axes
    style.save(axes[0], path)


def queries(
    results: StudyResults,
    instances: Sequence[str],
    methods: Sequence[str],
    gaps: Sequence[float] | None = None,
    ax: Axes | None = None,
    assumed: bool = False,
) -> Axes:
    """The best-arm paper's Fig. 1: against `gaps` if they are given, and else by instance.

    With `assumed`, methods that have the paper's accounting are drawn by it.
    """
    title = (
        f"If C₁ = {PAPER_C1:g} is assumed, as in the paper" if assumed else "Queries really made"
    )
    xlabel = "gap Δ" if gaps else "instance"
    ax = style.axes(ax, xlabel, "queries, mean ± standard deviation", title)
    for index, (method, look) in enumerate(zip(methods, style.methods(methods), strict=True)):
        cells = [results.summary(method, instance) for instance in instances]
        is_assumed = assumed and "assumed_queries" in cells[0].mean
        column = "assumed_queries" if is_assumed else "queries"
        mean = np.array([cell.mean[column] for cell in cells])
        spread = np.array([cell.deviation[column] for cell in cells])
        if is_assumed:
            look["markerfacecolor"] = "white"
        if gaps:
            style.band(ax, gaps, mean, mean - spread, mean + spread, method, **look)
        else:
            places = np.arange(len(instances)) + 0.11 * (index - (len(methods) - 1) / 2)
            look["linestyle"] = "none"
            ax.errorbar(places, mean, spread, capsize=3, label=method, **look)
    ax.set_yscale("log")
    if gaps:
        ax.set_xticks(gaps)
        ax.xaxis.set_inverted(True)
    else:
        ax.set_xticks(range(len(instances)), instances)
        ax.grid(False, axis="x")
    if assumed:
        ax.text(0.02, 0.02, "hollow markers: assumed, not counted", transform=ax.transAxes)
    else:
        style.outside_legend(ax)
    return ax


def regret_by_arms(
    results: StudyResults, sizes: Mapping[str, int], methods: Sequence[str], ax: Axes | None = None
) -> Axes:
    """The QAA paper's Fig. 3b. `sizes` has the number of arms of each instance."""
    ax = style.axes(ax, "providers K", "regret at the end, mean ± standard deviation")
    arms = np.array(list(sizes.values()))
    for index, (method, look) in enumerate(zip(methods, style.methods(methods), strict=True)):
        cells = [results.summary(method, instance) for instance in sizes]
        # Side by side, or the bars would hide each other.
        ax.errorbar(
            arms + 0.13 * (index - (len(methods) - 1) / 2),
            [cell.mean["regret"] for cell in cells],
            [cell.deviation["regret"] for cell in cells],
            elinewidth=0.8,
            capsize=2,
            label=style.plain(method),
            **look,
        )
    ax.set_xticks(arms)
    style.outside_legend(ax)
    return ax


def chosen(rows: Sequence[Mapping[str, Any]], column: str, ax: Axes | None = None) -> Axes:
    """The QAA paper's Fig. 3c: "sigma" or "phi" against p, with a line for each K."""
    ax = style.axes(ax, "the leader's probability p", _CHOICES[column])
    for index, arms in enumerate(dict.fromkeys(row["arms"] for row in rows)):
        line = [row for row in rows if row["arms"] == arms]
        leaders = [row["p"] for row in line]
        ax.plot(leaders, [row[column] for row in line], label=f"K = {arms}", **style.series(index))
    if column == "phi":
        least = [row["least_phi"] for row in line]
        ax.plot(leaders, least, color=style.GREY, linestyle="--", label="least φ allowed")
    ax.legend(frameon=False)
    return ax
