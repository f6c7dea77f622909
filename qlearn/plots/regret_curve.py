"""The regret of one run of a stochastic bandit."""

from matplotlib.axes import Axes

from qlearn.base.errors import InputError
from qlearn.plots import style
from qlearn.plots.labels import legible
from qlearn.questions.play import Regret


@legible
def plot_regret_curve(result: Regret, ax: Axes | None = None) -> Axes:
    """Regret on a logarithmic axis of rounds, where logarithmic regret is a straight line.

    Args:
        result: What `play` returned.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    Raises:
        InputError: The run has no regret, because the means on its device are unknown.

    >>> ax = qlearn.plots.plot_regret_curve(qlearn.play([0.5, 0.6], 1000, device="exact", seed=1))
    """
    if result.regret is None:
        raise InputError(
            f"The means on {result.device} are unknown, so this run has no regret to plot. "
            "See queries_per_arm for what it played."
        )
    ax = style.axes(ax, "rounds, one query each", "regret")
    look = style.methods([*ax.get_legend_handles_labels()[1], result.method])[-1] | style.SPARSE
    ax.plot(result.checkpoints, result.regret, label=style.plain(result.method), **look)
    ax.set_xscale("log")
    ax.legend(loc="upper left", frameon=False)
    return ax
