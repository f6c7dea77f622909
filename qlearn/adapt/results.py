"""What a whole run of ADAPT-VQE returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from pennylane.operation import Operator

from qlearn.adapt.selection import OperatorChoice
from qlearn.base import html
from qlearn.base.text import counted, printable, table
from qlearn.questions.results import NOTHING_RAN, Run, confidence, decimals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ENDINGS = {
    "converged": "further gates promise less than half of epsilon",
    "stalled": "the gradients promise more, but training could not find it. Lower epsilon",
    "max-steps": "the search had not converged. Raise max_steps",
    "out-of-budget": "the search had not converged. Raise max_cost or budget",
}


@dataclass(frozen=True)
class AdaptStep:
    """One selection of `ground_state`, and the training that followed it.

    Attributes:
        choice: The selection. Its `arm` is the place of the chosen gate in the pool.
        gate: That gate at its last angle, or None if it showed no gain and was left out.
        gain: By how much the step lowered the energy, by the fitted curves. It has no guarantee.
        energy: After the step: the run's last energy, plus the gains of later steps.
        shots: Those of the whole run, up to the end of the step.

    Example:
        >>> result = qlearn.adapt.ground_state(qml.H(0), qml.Z(0), [qml.RY(0.0, 0)], 0.02, seed=1)
        >>> [step.gate is not None for step in result.steps], round(result.steps[0].gain)
        ([True, False], 1)
    """

    choice: OperatorChoice = field(repr=False)
    gate: Operator | None
    gain: float
    energy: float
    shots: int


@dataclass(frozen=True, kw_only=True)
class GroundState(Run):
    """What `ground_state` returns: a circuit, and an interval for its energy.

    With probability 1 − `delta`, the interval holds the circuit's energy and every step's choice is
    within its tolerance. That this is the ground state is not proved.

    Attributes:
        energy: The estimate for the user's circuit followed by `gates`.
        interval: The lower and the upper bound on that energy.
        gates: Those that were added, in order, each at its trained angle.
        steps: An `AdaptStep` for each selection that ended with a choice.
        status: "converged"; "stalled" if chosen gates gained nothing that training could see;
            "max-steps"; or "out-of-budget" if a limit ended the search or left the interval wider
            than ±`epsilon`.
        converged: Whether the search ended because further gates promised little.
        epsilon, delta: As they were asked for.
        queries_by_stage: The queries of "selection", of "training" and of the last "energy".

    Example:
        >>> result = qlearn.adapt.ground_state(qml.H(0), qml.Z(0), [qml.RY(0.0, 0)], 0.02, seed=1)
        >>> result.status, len(result.gates), round(result.energy, 1)
        ('converged', 1, -1.0)
    """

    energy: float
    interval: tuple[float, float]
    gates: tuple[Operator, ...]
    steps: tuple[AdaptStep, ...] = field(repr=False)
    status: Literal["converged", "stalled", "max-steps", "out-of-budget"]
    converged: bool
    epsilon: float
    delta: float
    queries_by_stage: dict[str, int]

    def verdict(self) -> str:
        """What the run found, and what it does not show."""
        if not self.queries:
            return NOTHING_RAN
        digits, (lower, upper) = decimals(self.epsilon), self.interval
        ending = _ENDINGS[self.status]
        if self.converged and self.status != "converged":
            ending = (
                f"the search had converged, but the interval is wider than ±{self.epsilon:g}. "
                "Raise max_cost or budget"
            )
        return (
            f"{self.status} after {counted(len(self.gates), 'gate')}: {ending}.\n"
            f"Energy {self.energy:.{digits}f}, in [{lower:.{digits}f}, {upper:.{digits}f}]. This "
            f"interval and all choices hold together with {confidence(self.delta)}.\n"
            "That the circuit prepares the ground state is not proved."
        )

    def table(self) -> list[tuple[str, ...]]:
        """The header, then a row for each step."""
        rows: list[tuple[str, ...]] = [("step", "", "gradient", "gain", "energy", "shots so far")]
        for number, step in enumerate(self.steps, 1):
            gate, choice = step.gate, step.choice
            name = "no gate" if gate is None else f"{gate.name} on {gate.wires.tolist()}"
            figures = choice.estimates[choice.arm], step.gain, step.energy
            written = (f"{each:.{decimals(self.epsilon)}f}" for each in figures)
            rows.append((str(number), printable(name), *written, f"{step.shots:,}"))
        return rows

    def footer(self) -> list[str]:
        first, *rest = super().footer()
        parts = (f"{count:,} for {kind}" for kind, count in self.queries_by_stage.items())
        return [first, f"Of the queries: {', '.join(parts)}.", *rest]

    def __str__(self) -> str:
        header, *rows = self.table()
        steps = [table(header, rows, left=2), ""] if rows else []
        return "\n".join([*steps, self.verdict(), *self.footer()])

    def _repr_html_(self) -> str:
        verdict, *notes = self.verdict().splitlines()
        return html.report(self.table(), verdict, [*notes, *self.footer()], 2)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The energy against the shots, on `ax` or on new axes."""
        from qlearn.plots.adapt import plot_ground_state

        return plot_ground_state(self, ax)
