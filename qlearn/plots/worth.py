"""The cost of the quantum and the classical default, against the gap."""

import numpy as np
from matplotlib.axes import Axes

from qlearn.api.worth_it import Worth
from qlearn.plots import style
from qlearn.plots.labels import legible


@legible
def plot_worth(worth: Worth, ax: Axes | None = None) -> Axes:
    """The expected cost of the quantum and of the classical default, against the gap.

    The bands are two standard errors wide on each side. The dots are the given means.

    Args:
        worth: What `worth_it` returned.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    >>> ax = qlearn.plots.plot_worth(qlearn.worth_it([0.5, 0.3], runs=2, seed=1))
    """
    unit = "expected queries" if worth.overhead == 1 else "expected cost, in plain runs"
    if worth.unit is not None:
        unit = style.plain(f"expected cost, in {worth.unit}" if worth.unit else "expected cost")
    limit = "no depth limit" if worth.max_depth is None else f"max_depth = {worth.max_depth:,}"
    title = f"Quantum against classical: δ = {worth.delta:g}, {limit}"
    ax = style.axes(ax, "gap between the chosen arms and the rest", unit, title)
    gaps = [point.gap for point in worth.curve]
    for name, method, price in ("quantum", "shallow", worth.overhead), ("classical", "top-two", 1):
        colour = style.method_colour(method)
        costs, errors = (
            price * np.array([getattr(point, key) for point in worth.curve])
            for key in (name, f"{name}_error")
        )
        # On a logarithmic axis, the band must stay above zero.
        spread = 1 + 2 * errors / costs
        style.band(ax, gaps, costs, costs / spread, costs * spread, name, color=colour)
        if worth.gap:
            ax.plot(worth.gap, price * getattr(worth, name), "o", color=colour)
    fixed = [point.fixed_job for point in worth.curve]
    ax.plot(gaps, fixed, label="one fixed job", color="black", linestyle="--")
    if worth.max_cost:
        ax.axhline(worth.max_cost, color=style.GREY, linestyle="-.", label="max_cost", zorder=1)
    if worth.gap:
        ax.axvline(worth.gap, color=style.GREY, label=f"your gap, {worth.gap:.3g}", zorder=1)
    if worth.crossing_gap not in (None, gaps[-1]):
        label = f"quantum clearly cheaper below {worth.crossing_gap:.2g}"
        ax.axvline(worth.crossing_gap or 0, color=style.GREY, linestyle=":", label=label)
    ax.set(xscale="log", yscale="log")
    ax.legend(frameon=False)
    return ax
