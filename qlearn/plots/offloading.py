"""Regret of adversarial policies."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from qlearn.plots import style
from qlearn.plots.labels import legible
from qlearn.policies.simulation import RIVALS, Simulation


@legible
def regret_curves(
    results: Mapping[str, Simulation], ax: Axes | None = None, title: str = ""
) -> Axes:
    """Each named simulation's mean regret over the rounds, within one standard error.

    Args:
        results: From each curve's name to a result of `simulate`.
        ax: The axes to draw on. By default, new ones.
        title: The plot's title.

    Returns:
        The axes.

    >>> runs = {name: qlearn.simulate(name, "fog", trials=5, rounds=50) for name in ("qaa", "ucb")}
    >>> ax = qlearn.plots.regret_curves(runs)
    """
    rivals = sorted({RIVALS[result.against] for result in results.values()})
    ax = style.axes(ax, "round", f"regret against {' or '.join(rivals)}", style.plain(title))
    for (name, result), look in zip(results.items(), style.methods(results), strict=True):
        mean, error = result.mean, np.nan_to_num(result.standard_error)
        look |= style.SPARSE
        style.band(ax, result.checkpoints, mean, mean - error, mean + error, name, **look)
    style.outside_legend(ax)
    return ax


@legible
def latency_curves(results: Mapping[str, Simulation], timeout_ms: float, title: str = "") -> Axes:
    """Each named simulation of `Queues`: its mean latency between checkpoints."""
    ax = style.axes(None, "task", "mean latency, ms", style.plain(title))
    for (name, result), look in zip(results.items(), style.methods(results), strict=True):
        steps = np.diff(result.loss, prepend=0.0) / np.diff(result.checkpoints, prepend=0)
        mean = timeout_ms * steps.mean(axis=0)
        ax.plot(result.checkpoints, mean, label=style.plain(name), **look, **style.SPARSE)
    ax.set_yscale("log")
    # 40, and not 4 × 10¹.
    ax.yaxis.set_major_formatter(LogFormatter())
    ax.yaxis.set_minor_formatter(LogFormatter())
    style.outside_legend(ax)
    return ax
