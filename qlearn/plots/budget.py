"""Where a fixed budget went."""

from matplotlib.axes import Axes

from qlearn.base.text import arm_label
from qlearn.plots import style
from qlearn.plots.labels import legible, short
from qlearn.questions.likeliest_best import BestGuess

_ARMS_NAMED = 7


@legible
def plot_best_guess(result: BestGuess, ax: Axes | None = None) -> Axes:
    """Each arm's estimate against the queries spent on it. A star marks the chosen arm.

    Args:
        result: What `likeliest_best` returned.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    >>> guess = qlearn.likeliest_best([0.3, 0.5, 0.4], budget=300, device="exact", seed=1)
    >>> ax = qlearn.plots.plot_best_guess(guess)
    """
    title = f"{result.queries:,} queries by {result.method}"
    ax = style.axes(ax, "queries on the arm", "estimate of the mean", title)
    ranking = result.ranking()
    queries = [result.queries_per_arm[name] for name in ranking]
    values = [result.estimates[name] for name in ranking]
    for place, name in enumerate(ranking[:_ARMS_NAMED]):
        label = short(arm_label(name))
        marker, size = ("o", 6) if place else ("*", 15)
        colour = style.series(place)["color"]
        ax.plot(queries[place], values[place], marker, markersize=size, color=colour, label=label)
    if rest := queries[_ARMS_NAMED:]:
        ax.scatter(rest, values[_ARMS_NAMED:], s=12, color=style.GREY, label=f"{len(rest):,} more")
    ax.set_xlim(0, 1.08 * max(*queries, 1))
    ax.margins(y=0.1)
    style.outside_legend(ax)
    return ax
