"""One estimate and its confidence interval."""

from matplotlib.axes import Axes

from qlearn.plots import style
from qlearn.plots.labels import legible
from qlearn.questions.results import Estimate, confidence, decimals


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
    colour = style.series(row)["color"]
    ax.errorbar([result.value], [row], xerr=errors, fmt="o", capsize=6, color=colour)
    text = f"{result.value:.{decimals(result.epsilon)}f}, with {confidence(result.delta)}"
    ax.annotate(text, (result.value, row), (0, 9), textcoords="offset points", ha="center")
    labels.append(f"{style.plain(result.method)}\n{result.queries:,} queries")
    ax.set_yticks(range(row + 1), labels)
    ax.set_ylim(row + 0.6, -0.7)
    ax.margins(x=0.3)
    ax.grid(False, axis="y")
    return ax
