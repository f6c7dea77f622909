"""A study's stored results."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from qlearn.base import checks
from qlearn.experiments.results import StudyResults, Summary
from qlearn.plots import style
from qlearn.plots.labels import find_fonts, legible, short

_BANDS = {"error": "standard error", "deviation": "standard deviation"}
_MOST_PANELS = 12
# Positive values that span more than this factor get a logarithmic axis.
_WIDE = 8


@legible
def plot_study(
    results: StudyResults,
    ax: Axes | None = None,
    measure: str | None = None,
    band: str = "error",
    instance: str | None = None,
) -> Axes:
    """Each method's mean: against a swept number, else over time, else on each instance.

    Args:
        results: What `run_study` or `load_results` returned.
        ax: The axes to draw on. By default, those of a new figure.
        measure: A column of numbers. By default the first of `results.measures`.
        band: "error" for the standard error of the mean, or "deviation" for that of one trial.
        instance: Draw only this one.

    Returns:
        The axes.

    Raises:
        InputError: The study has no such measure or instance.

    >>> study = {"kind": "estimation", "instances": [0.3], "methods": ["auto"], "trials": 2}
    >>> ax = qlearn.plots.plot_study(qlearn.run_study(study, "example.jsonl", workers=0))
    """
    measure = _checked_measure(results, measure)
    cells = [cell for cell in results.summaries if measure in cell.mean]
    if instance is not None:
        instance = checks.choice("instance", instance, dict.fromkeys(c.instance for c in cells))
        cells = [cell for cell in cells if cell.instance == instance]
    band = checks.choice("band", band, _BANDS)
    ax = style.axes(ax, "instance", f"{measure}, mean ± {_BANDS[band]}")
    names = list(dict.fromkeys(cell.instance for cell in cells))
    if swept := _swept_number(cells):
        _against_setting(ax, cells, swept, measure, band)
    elif _is_curve(results, measure):
        # Checkpoints that are evenly spaced in the logarithm get such an axis.
        marks = cells[0].checkpoints
        ax.set(xlabel=results.clock, xscale=_scale(marks[len(marks) // 2 :]))
        for name, (cell,), look in _lines(cells, along=""):
            mean, spread = np.array(cell.mean["curve"]), _spread(cell, "curve", band)
            look |= style.SPARSE
            style.band(ax, cell.checkpoints, mean, mean - spread, mean + spread, name, **look)
    else:
        _on_instances(ax, cells, names, measure, band)
        names = []
    ax.set_title(style.plain(names[0]) if len(names) == 1 else "")
    style.outside_legend(ax)
    return ax


def plot_panels(
    results: StudyResults, measure: str | None = None, band: str = "error"
) -> list[Axes]:
    """A new figure of `plot_study`, with a panel for each instance unless they share an axis."""
    import matplotlib.pyplot as plt

    measure = _checked_measure(results, measure)
    cells = [cell for cell in results.summaries if measure in cell.mean]
    names = list(dict.fromkeys(cell.instance for cell in cells))
    has_lines = _swept_number(cells) or _is_curve(results, measure)
    if not has_lines or not 1 < len(names) <= _MOST_PANELS:
        _, ax = plt.subplots(figsize=(9, 4.5), layout="constrained")
        return [plot_study(results, ax, measure, band)]
    columns = min(len(names), 2 if len(names) == 4 else 3)
    rows = math.ceil(len(names) / columns)
    figure = plt.figure(figsize=(4.5 * columns + 2, 3.8 * rows), layout="constrained")
    panels = [
        plot_study(results, figure.add_subplot(rows, columns, place), measure, band, name)
        for place, name in enumerate(names, start=1)
    ]
    legends = [ax.get_legend_handles_labels() for ax in panels]
    if all(labels == legends[0][1] for _, labels in legends):
        for ax in panels:
            ax.legend().remove()
        figure.legend(*legends[0], loc="outside right upper", frameon=False)
        find_fonts(panels[0])
    return panels


def _checked_measure(results: StudyResults, measure: str | None) -> str:
    columns = dict.fromkeys(n for cell in results.summaries for n in cell.mean if n != "curve")
    scored = [name for name in results.measures if name in columns]
    return checks.choice("measure", measure or scored[0], columns)


def _is_curve(results: StudyResults, measure: str) -> bool:
    return bool(results.clock) and measure == results.measures[0]


def _swept_number(cells: Sequence[Summary]) -> str | None:
    """The first swept setting that can be an axis."""
    for name in cells[0].sweep:
        values = {cell.sweep[name] for cell in cells}
        if len(values) > 1 and not any(isinstance(value, str) for value in values):
            return name
    return None


def _lines(cells: Sequence[Summary], along: str) -> list[tuple[str, list[Summary], dict]]:
    """Each line's name, cells and look. It is named by its method and by all else that differs."""
    traits = [
        {"instance": cell.instance, "device": cell.device}
        | {name: f"{name}={value}" for name, value in cell.sweep.items()}
        for cell in cells
    ]
    differing = [
        name for name in traits[0] if name != along and len({each[name] for each in traits}) > 1
    ]
    lines = defaultdict(list)
    for cell, own in zip(cells, traits, strict=True):
        lines[", ".join([cell.method, *(own[name] for name in differing)])].append(cell)
    looks = style.methods(line[0].method for line in lines.values())
    if len(lines) > 1 and len({cell.method for cell in cells}) == 1:
        # No methods are compared, so colour is free to tell the cases apart.
        looks = [look | style.series(index) for index, look in enumerate(looks)]
    return list(zip(lines, lines.values(), looks, strict=True))


def _spread(cell: Summary, column: str, band: str) -> np.ndarray:
    return np.asarray(cell.standard_error(column) if band == "error" else cell.deviation[column])


def _against_setting(ax: Axes, cells: list[Summary], swept: str, measure: str, band: str) -> None:
    for name, line, look in _lines(cells, along=swept):
        line.sort(key=lambda cell: cell.sweep[swept])
        mean = np.array([cell.mean[measure] for cell in line])
        spread = np.array([_spread(cell, measure, band) for cell in line])
        values = [cell.sweep[swept] for cell in line]
        style.band(ax, values, mean, mean - spread, mean + spread, name, **look)
    ax.set(
        xlabel=swept,
        xscale=_scale([cell.sweep[swept] for cell in cells]),
        yscale=_scale([cell.mean[measure] for cell in cells]),
    )


def _on_instances(
    ax: Axes, cells: list[Summary], names: list[str], measure: str, band: str
) -> None:
    lines = _lines(cells, along="instance")
    for index, (name, line, look) in enumerate(lines):
        shift = 0.6 * ((index + 0.5) / len(lines) - 0.5)
        ax.errorbar(
            [names.index(cell.instance) + shift for cell in line],
            [cell.mean[measure] for cell in line],
            [float(_spread(cell, measure, band)) for cell in line],
            capsize=3,
            label=style.plain(name),
            fmt=look["marker"],
            color=look["color"],
        )
    is_crowded = len(names) * max(map(len, names)) > 60
    slant: dict = {"rotation": 30, "ha": "right"} if is_crowded else {}
    ax.set_xticks(range(len(names)), list(map(short, names)), **slant)
    ax.set(xlim=(-0.5, len(names) - 0.5), yscale=_scale([cell.mean[measure] for cell in cells]))
    ax.grid(False, axis="x")


def _scale(values: Sequence[float]) -> str:
    return "log" if 0 < _WIDE * min(values) < max(values) else "linear"
