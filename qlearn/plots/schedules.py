"""Schedules of several steps: how often they fail, and the path that the state takes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from qlearn import phase
from qlearn.base import checks
from qlearn.base.amplification import reflect
from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.errors import InputError
from qlearn.circuits.tensors import Tensor, plain, real
from qlearn.plots import style
from qlearn.plots.labels import legible
from qlearn.templates.amplification import as_schedule

if TYPE_CHECKING:
    from qlearn.phase.training import LearnedSchedule

_ARC_POINTS = 60


@legible
def schedule_failures(
    schedules: Mapping[str, Tensor],
    band: tuple[float, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each schedule's probability of failure against the oracle's p, on a logarithmic scale.

    Args:
        schedules: From each curve's name to its phases.
        band: A range of p to shade and to focus on. The legend gives each worst failure in it.
        ax: The axes to draw on. By default, new ones.

    Returns:
        The axes.

    Raises:
        InputError: If a schedule has no name or another shape, or the band is no range of p.

    >>> ax = qlearn.plots.schedule_failures({"Grover": qlearn.phase.grover_schedule(2)}, (0.1, 0.2))
    """
    if not isinstance(schedules, Mapping) or not schedules:
        raise InputError('Name each schedule, as in {"Grover": phase.grover_schedule(3)}.')
    ends = plain(real("band", (0, 1) if band is None else band, 0, 1))
    if ends.shape != (2,) or not 0 < ends[1] >= ends[0]:
        raise InputError(f"band must be (low, high), with low ≤ high, not {band!r}.")
    ax = style.axes(ax, "the oracle's probability of success p", "probability of failure")
    highest = min(1.75 * ends[1], 1.0)
    p = np.union1d(mean_of(np.linspace(0, angle_of(highest), 1500)), ends)
    inside, least_worst = (ends[0] <= p) & (p <= ends[1]), 0.01
    for (name, phases), look in zip(schedules.items(), style.methods(schedules), strict=True):
        failure = (1 - p) * phase.ratios(_one_schedule(phases), p).sigma
        worst = failure[inside].max()
        label = style.plain(name) + ("" if band is None else f": at worst {worst:.2g}")
        ax.plot(p, failure, label=label, color=look["color"], linestyle=look["linestyle"])
        least_worst = min(least_worst, worst)
    if band is not None:
        ax.axvspan(*ends, color=style.GREY, alpha=0.15, linewidth=0 if ends[1] > ends[0] else 3)
    ax.set(yscale="log", xlim=(0, highest), ylim=(max(least_worst / 30, 1e-8), 1.3))
    style.outside_legend(ax)
    return ax


def bloch_path(phases: Tensor, p: float, ax: Axes | None = None) -> Axes:
    """The path of the state on the Bloch sphere whose poles are success and failure.

    φ₁ turns the state about the vertical axis, and φ₂ about the axis of the starting state. A
    number marks the end of each step.

    Args:
        phases: A row (φ₁, φ₂) for each step.
        p: The oracle's probability of success.
        ax: Axes made with `projection="3d"`. By default, new ones.

    Returns:
        The axes.

    Raises:
        InputError: If `phases` is not one schedule, p is outside [0, 1], or the axes are flat.

    >>> ax = qlearn.plots.bloch_path(qlearn.phase.exact_schedule(0.1), 0.1)
    """
    arcs = _arcs(_one_schedule(phases), checks.number("p", plain(real("p", p)), 0, 1))
    space = _sphere(ax)
    start = arcs[0][:, 0]
    space.plot(*np.outer(start, [-1, 1]), color=style.GREY, linestyle="--", label="starting axis")
    names = "φ₁, about the poles", "φ₂, about the starting axis"
    for index, arc in enumerate(arcs[1:]):
        label = names[index] if index < 2 else None
        space.plot(*arc, linewidth=2, label=label, **style.series(index % 2))
    for step, arc in enumerate(arcs[::2]):
        space.plot(*arc[:, -1:], "o", color="black", markersize=4)
        space.text(*arc[:, -1], f"  {step or 'start'}", fontweight="bold", va="center")
    space.set_title(f"from p = {(1 + start[2]) / 2:.3g} to {(1 + arcs[-1][2, -1]) / 2:.3g}")
    space.legend(loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=2, frameon=False)
    return space


@legible
def plot_learned_schedule(learned: "LearnedSchedule", ax: Axes | None = None) -> Axes:
    """What `LearnedSchedule.plot` draws."""
    if learned.device is None:
        schedules = {"fixed-point": learned.baseline_phases, "trained": learned.phases}
        return schedule_failures(schedules, learned.band, ax)
    ylabel = f"{learned.objective} probability of failure"
    ax = style.axes(ax, "round", ylabel, f"Training on {style.plain(learned.device)}")
    ax.plot(learned.history, marker="o", label="the schedule tried", **style.series(0))
    ax.axhline(learned.baseline_failure, label="ideal schedule, afresh", **style.series(1))
    ax.axhline(learned.failure, label="trained schedule, afresh", **style.series(2))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_ylim(bottom=0)
    style.outside_legend(ax)
    return ax


def _one_schedule(phases: Tensor) -> Floats:
    return plain(as_schedule(phases, most_ndim=2))


def _arcs(phases: Floats, p: float) -> list[Floats]:
    """The start, and then the Bloch vectors along each turn, each shaped (3, points)."""
    states = [np.ones((2, 1), complex)]
    for place, phi in enumerate(np.angle(np.exp(1j * phases)).ravel()):
        (good, bad), turn = states[-1][:, -1], np.exp(1j * np.linspace(0, phi, _ARC_POINTS))
        after = reflect(good, bad, turn, p) if place % 2 else (turn * good, bad + 0 * turn)
        states.append(np.array(after))
    arcs = []
    for good, bad in states:
        sideways = 2 * np.sqrt(p * (1 - p)) * good.conj() * bad
        arcs.append(np.array([sideways.real, sideways.imag, 2 * p * np.abs(good) ** 2 - 1]))
    return arcs


def _sphere(ax: Axes | None) -> Any:
    space: Any = ax
    if ax is None:
        import matplotlib.pyplot as plt

        space = plt.figure(figsize=(5.5, 5.5), layout="constrained").add_subplot(projection="3d")
    elif ax.name != "3d":
        raise InputError('A Bloch sphere needs 3D axes: figure.add_subplot(projection="3d").')
    around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 73), np.linspace(0, np.pi, 37))
    surface = np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)
    space.plot_wireframe(*surface, rstride=6, cstride=6, color=style.GREY, linewidth=0.4, alpha=0.5)
    space.plot([0, 0], [0, 0], [-1, 1], color=style.GREY)
    space.text(0, 0, 1.1, "success", ha="center")
    space.text(0, 0, -1.17, "failure", ha="center")
    space.set(xlim=(-1, 1), ylim=(-1, 1), zlim=(-1, 1))
    space.set_box_aspect((1, 1, 1), zoom=1.45)
    space.set_proj_type("ortho")
    space.view_init(elev=18, azim=-110)
    space.set_axis_off()
    return space
