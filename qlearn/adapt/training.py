"""One angle of a circuit, moved to where the energy is least."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pennylane.operation import Operator
from pennylane.pauli import PauliSentence

from qlearn.adapt.ansatz import Ansatz
from qlearn.adapt.generators import Action
from qlearn.adapt.pool import at_angle, gate_angle
from qlearn.adapt.stages import Stages
from qlearn.base.angles import Floats
from qlearn.base.errors import OutOfBudgetError
from qlearn.methods import loop
from qlearn.methods.curves import Aim, Curve, CurveFit, Minimum
from qlearn.methods.registry import NamedMethod
from qlearn.questions.session import Session

_METHOD = NamedMethod("curve fit", CurveFit, "any", is_default=True)


class Trainer(NamedTuple):
    ansatz: Ansatz
    energy: PauliSentence
    stages: Stages
    #: A curve that is not exact is fitted again while its minimum lies at an end, up to this often.
    most_fits: int = 10

    def train(self, gates: list[Operator], place: int, aim: Aim, limits: Floats) -> Minimum:
        """Change the angle of `gates[place]`, and tell by how much and with what gain."""
        action, moved = Action(at_angle(gates[place], 0.0)), Minimum()
        energy = action.varying_part(self.energy) if place == len(gates) - 1 else self.energy
        for _ in range(self.most_fits):
            gate = gates[place]
            highest, harmonics = (action if action.is_linear else Action(gate)).frequencies()
            if not (highest and any(energy)):
                break
            curve, angle = Curve(highest, harmonics), float(gate_angle(gate))
            circuits = [
                [*gates[:place], at_angle(gate, angle + shift), *gates[place + 1 :]]
                for shift in curve.nodes.tolist()
            ]
            shift, gain, curvature = self._minimum(circuits, energy, curve, aim, limits)
            gates[place] = at_angle(gate, angle + shift)
            moved = Minimum(moved.shift + shift, moved.gain + gain, curvature)
            if curve.is_exact or abs(shift) < curve.grid[-1] or self.stages.cut:
                break
        return moved

    def _minimum(
        self,
        circuits: Sequence[list[Operator]],
        energy: PauliSentence,
        curve: Curve,
        aim: Aim,
        limits: Floats,
    ) -> Minimum:
        oracles = [self.ansatz.state(each).reading(energy) for each in circuits]
        setup = self.stages.setup(oracles, limits)
        found = self.stages.run("training", setup, _METHOD, {}, partial(_fitted, curve, aim))
        return Minimum(**self.stages.keep(found._asdict()))


def _fitted(curve: Curve, aim: Aim, session: Session) -> Minimum:
    span, arms = session.setup.arm_set.span, session.arms_with_progress
    fit = CurveFit(arms, curve, Aim(*(each / span for each in aim)))
    # A journal's step that has ended buys no more, even under a larger limit.
    with suppress(OutOfBudgetError):
        deque(loop.run(fit, arms, resumes=True), maxlen=0)
    session.ran_out = fit.standing().status is None
    shift, gain, curvature = fit.minimum()
    return Minimum(shift, span * gain, span * curvature)
