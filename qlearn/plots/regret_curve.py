"""The regret of one run of a stochastic bandit."""

from matplotlib.axes import Axes

from qlearn.playing import Regret
from qlearn.plots import style


def plot_regret_curve(result: Regret, ax: Axes | None = None) -> Axes:
    """On a logarithmic axis of rounds, so that logarithmic regret is a straight line."""
    ax = style.axes(ax, "rounds, one query each", "regret")
    look = style.series(len(ax.lines))
    ax.plot(result.checkpoints, result.regret, label=style.plain(result.method), **look)
    ax.set_xscale("log")
    ax.legend(loc="upper left", frameon=False)
    return ax
