"""The fringes of a mitigated run, with their fit and their decay."""

from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy.interpolate import CubicSpline

from qlearn.base.text import arm_label
from qlearn.plots import style
from qlearn.plots.labels import legible, short
from qlearn.questions.fringes import Fringes

_ARMS_SHOWN = 4
# A wave of more turns would fill its panel with ink, and one of more depths is slow to work out.
_MOST_TURNS, _MOST_DEPTHS = 20, 2000
_EVEN, _ODD = 0, 1


@legible
def plot_fringes(arms: dict[Hashable, Fringes], title: str, ax: Axes | None = None) -> Axes:
    """One arm's odd and even depths, or the odd depths of the first few arms.

    Each has a panel of its own, unless `ax` is given. The first panel is returned.
    """
    shown = list(arms.items())[:_ARMS_SHOWN]
    waves = [(short(arm_label(name)), fringes, _ODD) for name, fringes in shown]
    if len(shown) == 1:
        waves = [("odd depths", shown[0][1], _ODD), ("even depths", shown[0][1], _EVEN)]
    panels = _panels(len(waves)) if ax is None else [ax] * len(waves)
    is_dense = any(_is_dense(fringes) for _, fringes in shown)
    for index, (panel, (name, fringes, parity)) in enumerate(zip(panels, waves, strict=True)):
        style.axes(panel, "", "chance of success")
        colour, deepest = style.series(index)["color"], max([2, *fringes.depths])
        depths = _measured(panel, fringes, parity, name, colour)
        if is_dense:
            fit = fringes.curve(depths)
            panel.plot(depths, fit, "_", color="black", markersize=9, zorder=3, label="fit")
            panel.set_xscale("log")
        else:
            # The model has a value at whole depths only. A spline overshoots near its ends, so
            # those lie outside the plot, and the wave is mirrored at depth 0.
            whole = np.arange(-8 - parity, deepest + 9, 2)
            between = np.linspace(2 - parity, deepest, 800)
            fit = CubicSpline(whole, fringes.curve(np.abs(whole)))(between)
            panel.plot(between, fit, color=colour, linewidth=1.2, label="fit")
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        _envelope(panel, fringes, parity, deepest, colour)
        panel.set_ylim(-0.03, 1.03)
        # The dots name the panel, so they come first.
        style.outside_legend(panel, reverse=True)
    panels[0].set_title(title)
    panels[-1].set_xlabel("depth: queries in one shot" + ", odd depths only" * (len(shown) > 1))
    return panels[0]


def _panels(count: int) -> list[Axes]:
    import matplotlib.pyplot as plt

    size = 9, 0.8 + 2.2 * count
    return list(plt.subplots(count, figsize=size, sharex=True, layout="constrained")[1])


def _is_dense(fringes: Fringes) -> bool:
    """A Grover step adds two queries and turns the wave by 4θ, which shows as at most π."""
    deepest = max(fringes.depths, default=1)
    turns = np.arccos(np.cos(4 * fringes.angle)) * deepest / (4 * np.pi)
    return deepest > _MOST_DEPTHS or turns > _MOST_TURNS


def _measured(ax: Axes, fringes: Fringes, parity: int, name: str, colour: str) -> np.ndarray:
    """Draws the rates within one standard error, and gives their depths."""
    counts = np.array([fringes.depths, fringes.shots, fringes.successes])
    # Shifted shots lie on another curve.
    is_shown = (counts[0] % 2 == parity) & np.logical_not(fringes.shifted)
    depths, shots, successes = counts[:, is_shown]
    # A rate of 0 or 1 still has an error.
    guess = (successes + 1) / (shots + 2)
    errors = np.sqrt(guess * (1 - guess) / shots)
    ax.errorbar(depths, successes / shots, errors, fmt="o", ms=4.5, lw=1, color=colour, label=name)
    return depths


def _envelope(ax: Axes, fringes: Fringes, parity: int, deepest: int, colour: str) -> None:
    depths = np.geomspace(2 - parity, deepest, 200)
    trough, crest, asymptote = np.array(fringes.levels)[:, parity]
    kept = np.exp(-fringes.decay * (depths - 1))
    edges = (asymptote + kept * (level - asymptote) for level in (trough, crest))
    label = f"decay {-np.expm1(-fringes.decay):.2%} a query"
    ax.fill_between(depths, *edges, color=colour, alpha=0.12, linewidth=0, label=label)
