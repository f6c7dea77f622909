"""Estimates with their confidence intervals."""

from matplotlib.axes import Axes

from qlearn.base.text import arm_label
from qlearn.plots import style
from qlearn.plots.labels import legible, short
from qlearn.questions.results import Estimate, confidence
from qlearn.questions.threshold import ThresholdResult

_MARKERS = {"above": "^", "below": "v", "tied": "s", "undecided": "o"}


@legible
def plot_estimate(result: Estimate, ax: Axes | None = None) -> Axes:
    """An estimate and its confidence interval. Each further one on the same axes gets its own row.

    Args:
        result: What `estimate` returned.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    >>> ax = qlearn.plots.plot_estimate(qlearn.estimate(0.3, device="exact", seed=1))
    """
    ax = style.axes(ax, "mean, with its interval", "", height=2.5)
    labels = [label.get_text() for label in ax.get_yticklabels()] if ax.containers else []
    row, (lower, upper) = len(labels), result.interval
    errors = [[max(result.value - lower, 0)], [max(upper - result.value, 0)]]
    colour = style.method_colour(result.method)
    ax.errorbar([result.value], [row], xerr=errors, fmt="o", capsize=6, color=colour)
    text = f"{result.value:.{result.digits}f}, with {confidence(result.delta)}"
    ax.annotate(text, (result.value, row), (0, 9), textcoords="offset points", ha="center")
    labels.append(f"{style.plain(result.method)}\n{result.queries:,} queries")
    ax.set_yticks(range(row + 1), labels)
    ax.set_ylim(row + 0.6, -0.7)
    ax.margins(x=0.3)
    ax.grid(False, axis="y")
    return ax


@legible
def plot_threshold(result: ThresholdResult, ax: Axes | None = None) -> Axes:
    """The intervals of the 20 arms nearest to the threshold, and the band in which a mean is tied.

    Args:
        result: What `threshold` returned.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    >>> ax = qlearn.plots.plot_threshold(qlearn.threshold([0.3, 0.6], 0.5, device="exact", seed=1))
    """
    shown, count, level = result.shown(), len(result.estimates), result.threshold
    title = f"{result.status}, with {confidence(result.delta)}"
    if len(shown) < count:
        title += f": the nearest {len(shown)} of {count:,} arms"
    label = f"{short(result.quantity or 'mean')}, with its interval"
    ax = style.axes(ax, label, "", title, height=1.9 + 0.28 * len(shown))
    ax.axvspan(level - result.tolerance, level + result.tolerance, color=style.GREY, alpha=0.3)
    ax.axvline(level, color="black", linewidth=1, label=f"threshold {level:.12g}")
    for index, (verdict, marker) in enumerate(_MARKERS.items()):
        if rows := {row: name for row, name in enumerate(shown) if shown[name] == verdict}:
            colour = style.series(index)["color"]
            lower, upper = zip(*(result.intervals[name] for name in rows.values()), strict=True)
            ax.hlines(list(rows), lower, upper, color=colour)
            values = [result.estimates[name] for name in rows.values()]
            ax.plot(values, list(rows), marker, color=colour, label=verdict)
    ax.set_yticks(range(len(shown)), [short(arm_label(name)) for name in shown])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.grid(False, axis="y")
    style.outside_legend(ax)
    return ax
