"""The fringes of a mitigated run, with their fit and their decay."""

from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from qlearn.base.text import arm_label
from qlearn.plots import style
from qlearn.plots.labels import legible
from qlearn.questions.fringes import Fringes

_SMOOTH, _ARMS_SHOWN = 2000, 4


@legible
def plot_fringes(arms: dict[Hashable, Fringes], title: str, ax: Axes | None = None) -> Axes:
    """One arm's odd and even depths, or the odd depths of the first few arms."""
    arms = dict(list(arms.items())[:_ARMS_SHOWN])
    xlabel = "queries in one shot" + ", odd depths only" * (len(arms) > 1)
    ax = style.axes(ax, xlabel, "chance of success", title)
    deepest = max(max(each.depths, default=1) for each in arms.values())
    series = [(f"{arm_label(name)}, {_decay(each)}", each, 1) for name, each in arms.items()]
    if len(arms) == 1:
        series = [("odd depths", series[0][1], 1), ("even depths", series[0][1], 0)]
    for index, (label, fringes, parity) in enumerate(series):
        colour = style.series(index)["color"]
        counts = np.array([fringes.depths, fringes.shots, fringes.successes])
        # Shifted shots lie on another curve.
        depths, shots, successes = counts[
            :, (counts[0] % 2 == parity) & np.logical_not(fringes.shifted)
        ]
        # A rate of 0 or 1 still has an error.
        guess = (successes + 1) / (shots + 2)
        errors = np.sqrt(guess * (1 - guess) / shots)
        rates, label = successes / shots, style.plain(label)
        ax.errorbar(depths, rates, errors, fmt="o", ms=3.5, lw=0.8, color=colour, label=label)
        whole = np.arange(2 - parity, deepest + 2, 2 * (1 + deepest // _SMOOTH))
        ax.plot(whole, fringes.curve(whole), color=colour, linewidth=1, alpha=0.7)
        if len(arms) == 1:
            trough, crest, asymptote = np.array(fringes.levels)[:, parity]
            edges = np.outer(np.exp(-fringes.decay * (whole - 1)), [trough, crest] - asymptote)
            ax.plot(whole, asymptote + edges, color=colour, linewidth=0.8, linestyle=":")
    ax.plot([], color=style.GREY, linewidth=1, label="fit")
    if len(arms) == 1:
        ax.plot([], color=style.GREY, linestyle=":", label=_decay(series[0][1]))
    ax.set_ylim(-0.03, 1.03)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    style.outside_legend(ax)
    return ax


def _decay(fringes: Fringes) -> str:
    return f"decay {-np.expm1(-fringes.decay):.2%} a query"
