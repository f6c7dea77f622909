"""Why the winner of a race won: the evidence against each rival, and where the cost went."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from qlearn.base.angles import Floats
from qlearn.base.text import arm_label, counted
from qlearn.plots import style
from qlearn.plots.labels import legible, plain, short
from qlearn.questions.ranking import merit
from qlearn.questions.results import Identification, confidence

_LINES = 6
_ROWS = 10
_CHOSEN = "black"


@legible
def plot_history(result: Identification, ax: Axes | None = None) -> Axes:
    """The evidence against each rival as the cost grows, up to the line that rules it out.

    The evidence is the log e-value of the stopping rule. For a method that compares confidence
    intervals, it is how far the rival's interval lies behind those of the chosen arms. Two smaller
    panels show each arm's final interval and the queries that it was given.

    Args:
        result: What `best_arm`, `top_arms` or a `Race` returned.
        ax: Axes for the evidence alone. By default, a new figure has all three panels.

    Returns:
        The axes of the evidence.

    >>> result = qlearn.best_arm({"a": 0.3, "b": 0.6, "c": 0.5}, device="exact", seed=1)
    >>> ax = qlearn.plots.plot_history(result)
    """
    ranking = result.ranking()
    rivals = [name for name in ranking if name not in result.arms]
    colours = dict.fromkeys(result.arms, _CHOSEN)
    colours |= {name: style.series(place)["color"] for place, name in enumerate(rivals[:_LINES])}
    if ax is None:
        import matplotlib.pyplot as plt

        shown = ranking[:_ROWS]
        heights = 3.2, 0.5 + 0.22 * len(shown)
        # The names stand on both sides: in the legend, and beside the rows.
        width = 7.5 + 0.16 * max(len(short(arm_label(name))) for name in shown)
        _, panels = plt.subplot_mosaic(
            "EE;IQ",
            height_ratios=heights,
            figsize=(width, 1.4 + sum(heights)),
            layout="constrained",
        )
        ax = panels["E"]
        _arms(result, shown, colours, panels["I"], panels["Q"])
    return _evidence(result, rivals, colours, ax)


def _evidence(
    result: Identification, rivals: list[Hashable], colours: dict[Hashable, str], ax: Axes
) -> Axes:
    # A race that hands over to a method without e-values is drawn by its intervals.
    has_e_values = any(each.log_e is not None for each in result.history[-1:])
    label = "evidence against the rival\n(log e-value)" if has_e_values else "lead over the rival"
    style.axes(ax, _spent(result), label, _title(result))
    if not result.history:
        return ax
    costs, evidence, needed = _log_e_values(result) if has_e_values else _leads(result)
    places = {name: place for place, name in enumerate(result.estimates)}
    # One rival that is far behind would flatten the others' lines.
    ceiling = 3 * needed if has_e_values else np.inf
    for name in rivals[:_LINES]:
        line = np.minimum(evidence[:, places[name]], ceiling)
        is_out = line[-1] >= needed
        end = np.flatnonzero(~(line >= needed)).max(initial=-1) + 2 if is_out else len(line)
        look: dict[str, Any] = {"color": colours[name], "marker": "o", "markevery": [-1]}
        fill = colours[name] if is_out else "white"
        ax.plot(costs[:end], line[:end], label=short(arm_label(name)), markerfacecolor=fill, **look)
    if rest := [places[name] for name in rivals[_LINES:]]:
        weakest = np.minimum(np.fmin.reduce(evidence[:, rest], axis=1), ceiling)
        label = f"the least of {len(rest):,} more"
        ax.plot(costs, weakest, color=style.GREY, linewidth=1, zorder=1, label=label)
    ax.axhline(needed, color="black", linestyle="--", linewidth=1, label="enough to stop")
    ax.set_xlim(left=0)
    style.counts(ax.xaxis)
    style.outside_legend(ax)
    return ax


def _log_e_values(result: Identification) -> tuple[Floats, Floats, float]:
    """From no cost and no evidence. An arm has none in a round in which it leads."""
    rounds = [each for each in result.history if each.log_e is not None]
    costs = np.array([0, *(each.cost for each in rounds)])
    evidence = np.array([np.zeros(len(result.estimates)), *(each.log_e for each in rounds)])
    return costs, np.maximum(np.nan_to_num(evidence, nan=0), 0), rounds[-1].threshold or 0


def _leads(result: Identification) -> tuple[Floats, Floats, float]:
    """The chosen arms' worst bound less each arm's best one, in the direction of the rank."""
    bounds = np.array([(each.lower, each.upper) for each in result.history])
    worst, best = np.sort(merit(result.rank, bounds), axis=1).transpose(1, 0, 2)
    if result.rank == "magnitude":
        worst[bounds.prod(axis=1) < 0] = 0
    is_chosen = [name in result.arms for name in result.estimates]
    leads = worst[:, is_chosen].min(axis=1, keepdims=True) - best
    return np.array([each.cost for each in result.history]), leads, -(result.tolerance or 0)


def _spent(result: Identification) -> str:
    if result.cost is None:
        return "queries, all arms together"
    unit = f" in {plain(result.unit)}" if result.unit else ""
    return f"cost{unit}, over {counted(result.jobs, 'job')}"


def _title(result: Identification) -> str:
    chosen = short(arm_label(result.arm))
    if len(result.arms) > 1:
        chosen += f" and {len(result.arms) - 1:,} more"
    if result.tolerance is None:
        return f"{result.status}: no guarantee, and the best guess is {chosen}"
    if result.tolerance:
        chosen += f" to {result.tolerance:.2g}"
    return f"{result.status}: {chosen}, with {confidence(result.delta)}"


def _arms(
    result: Identification,
    shown: list[Hashable],
    colours: dict[Hashable, str],
    left: Axes,
    right: Axes,
) -> None:
    style.axes(left, f"{plain(result.quantity or 'mean')}, with its interval", "")
    style.axes(right, "queries on the arm", "")
    hues = [colours.get(name, style.GREY) for name in shown]
    rows = np.arange(len(shown))
    lower, upper = np.transpose([result.intervals[name] for name in shown])
    left.hlines(rows, lower, upper, colors=hues)
    labels = [short(arm_label(name)) for name in shown]
    queries = [result.queries_per_arm[name] for name in shown]
    values = np.array([result.estimates[name] for name in shown])
    if strong := getattr(result, "strong_queries", 0):
        # An arm that was only searched in superposition has no estimate to speak of.
        values[np.equal(queries, 0)] = np.nan
    elif result.queries and not all(result.queries_per_arm.values()):
        right.set_xlabel("queries (a shared shot\ncounts under one arm)")
    left.scatter(values, rows, color=hues, zorder=3)
    if hidden := len(result.estimates) - len(shown):
        labels.append(f"{hidden:,} more")
        queries.append(sum(result.queries_per_arm.values()) - sum(queries))
    if strong:
        labels.append("all in superposition")
        queries.append(strong)
    hues += [style.GREY] * (len(labels) - len(hues))
    right.bar_label(right.barh(range(len(labels)), queries, 0.6, color=hues), fmt=" {:,.0f}")
    right.set(xlim=(0, 1.3 * max(*queries, 1)), xticks=[])
    right.spines["bottom"].set_visible(False)
    left.set_yticks(range(len(labels)), labels)
    right.set_yticks([])
    for ax in left, right:
        ax.set_ylim(len(labels) - 0.5, -0.5)
        ax.grid(False, axis="y")
