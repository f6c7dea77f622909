"""The look that all plots share."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from os import PathLike
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from qlearn.base.errors import InputError
from qlearn.plots.labels import plain

# Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_MARKERS = "osD^vP*Xh<>pd"
GREY = "#999999"
#: For a line of many points: a marker at each fifth of the axes' diagonal.
SPARSE: dict[str, Any] = {"markevery": 0.2, "markersize": 5}

# The colour of each method and schedule, also under its name in `qlearn reproduce`. Those that
# share one seldom meet in a plot. With six more than Okabe and Ito's, no two are closer than
# their closest pair, in CAM02-UCS and under simulated protanopia, deuteranopia and tritanopia.
_METHODS = {
    "#0072B2": ("auto", "shallow", "q-ucb", "qaa", "qlearn's default", "qlearn's QAA"),
    "#D55E00": ("classical", "top-two", "decay", "thompson", "exp3-ix", "classical top-two"),
    "#009E73": ("tapered", "q-gape", "successive-rejects", "kl-ucb", "tsallis-inf", "trained"),
    "#CC79A7": ("qpe", "q-elim", "exp3-qaa", "Algorithm 1", "fixed-point"),
    "#E69F00": ("paired", "ucb1", "sole-ratio-qaa", "peak-ewma-all", "sole ratio"),
    "#56B4E9": ("hybrid", "bands", "exp3"),
    "#000000": ("succ-elim", "sequential-halving", "ucb", "grover"),
    "#5500AA": ("strong", "fringes", "kl-lucb", "exp3-p", "peak-ewma"),
    "#99CC88": ("ugape", "UGapEc", "epsilon-greedy", "ε-greedy"),
}
_OWN_COLOURS = ("#9977FF", "#994411", "#004455", "#885566")


def axes(ax: Axes | None, xlabel: str, ylabel: str, title: str = "", height: float = 4.5) -> Axes:
    """The caller's axes, or new ones, labelled and styled."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(7, height), layout="constrained")
    ax.set(xlabel=xlabel, ylabel=ylabel, title=title)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    return ax


def series(index: int) -> dict[str, Any]:
    """The colour and dashes of the `index`th line, where the lines are not methods."""
    lap, place = divmod(index, len(_COLOURS))
    return {"color": _COLOURS[place], "linestyle": _DASHES[lap % len(_DASHES)]}


def method_colour(name: str) -> str:
    """The colour that a method or a policy has in every plot.

    Case and punctuation do not count, and nor do the options that follow a name, as in
    "q-elim estimator=qpe" or "zoom, 30 shots". Any other name picks one of four colours that no
    built-in method has, and always the same one.

    Args:
        name: The method's name, or a line's label that starts with it.

    Returns:
        A colour for Matplotlib.

    >>> qlearn.plots.method_colour("Exp3-IX") == qlearn.plots.method_colour("exp3-ix eta=0.1")
    True
    """
    known = {_letters(each): colour for colour, names in _METHODS.items() for each in names}
    stem = _letters(re.split(r",| \(| \w+=", str(name))[0])
    own = _OWN_COLOURS[zlib.crc32(stem.encode()) % len(_OWN_COLOURS)]
    return known.get(_letters(name)) or known.get(stem, own)


def _letters(name: object) -> str:
    return "".join(filter(str.isalnum, str(name).lower()))


def methods(names: Iterable[str]) -> list[dict[str, Any]]:
    """The looks of one plot's methods. Lines of one colour differ in dashes and marker."""
    looks, palette = [], [*_METHODS, *_OWN_COLOURS]
    earlier: Counter[str] = Counter()
    for colour in map(method_colour, names):
        dashes = _DASHES[earlier[colour] % len(_DASHES)]
        marker = _MARKERS[(palette.index(colour) + earlier[colour]) % len(_MARKERS)]
        looks.append({"color": colour, "linestyle": dashes, "marker": marker})
        earlier[colour] += 1
    return looks


def band(
    ax: Axes,
    x: Any,
    centre: Any,
    lower: Any,
    upper: Any,
    label: object,
    **look: Any,
) -> None:
    """A line inside its error band. `look` has its colour."""
    ax.plot(x, centre, label=plain(label), **look)
    ax.fill_between(x, lower, upper, color=look["color"], alpha=0.18, linewidth=0)


def counts(axis: Axis) -> None:
    """Ticks that are written out in full, and few enough to fit."""
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:,.10g}")


def outside_legend(ax: Axes, reverse: bool = False) -> None:
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, reverse=reverse)


def save(ax: Axes, path: str | PathLike[str]) -> None:
    """Write the figure that holds `ax`."""
    try:
        ax.figure.savefig(path, dpi=150)  # type: ignore[union-attr]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot write the plot to {path}: {error}") from None
