"""How the energy of ADAPT-VQE fell as the shots were spent."""

from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from qlearn.base.text import counted
from qlearn.plots import style
from qlearn.questions.results import confidence

if TYPE_CHECKING:
    from qlearn.adapt.results import GroundState


def plot_ground_state(result: "GroundState", ax: Axes | None = None) -> Axes:
    """The energy after each step against the shots so far, and the interval of the last energy.

    Args:
        result: What `adapt.ground_state` returned.
        ax: The axes to draw on. By default, those of a new figure.

    Returns:
        The axes.

    >>> result = qlearn.adapt.ground_state(qml.H(0), qml.Z(0), [qml.RY(0.0, 0)], 0.02, seed=1)
    >>> ax = qlearn.plots.plot_ground_state(result)
    """
    title = (
        f"{result.status}: {counted(len(result.gates), 'gate')}, {counted(result.shots, 'shot')}"
    )
    if result.queries != result.shots:
        title += f" ({result.queries:,} queries)"
    ax = style.axes(ax, "shots", "energy", title)
    steps, energy, (lower, upper) = result.steps, result.energy, result.interval
    if steps:
        shots = [0, *(each.shots for each in steps)]
        energies = [steps[0].energy + steps[0].gain, *(each.energy for each in steps)]
        label = "after each step, by the fitted gains"
        ax.plot(shots, energies, "o", label=label, **style.series(0))
    colour, errors = style.series(1)["color"], [[max(energy - lower, 0)], [max(upper - energy, 0)]]
    ax.axhspan(lower, upper, color=colour, alpha=0.15, linewidth=0)
    label = f"last energy, with {confidence(result.delta)}"
    ax.errorbar([result.shots], [energy], errors, fmt="s", capsize=5, color=colour, label=label)
    style.counts(ax.xaxis)
    ax.ticklabel_format(axis="y", useOffset=False)
    ax.legend(frameon=False)
    return ax
