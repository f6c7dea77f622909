"""PennyLane's adaptive optimizer, with each gate chosen by a race and trained by its curve."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any, cast

import numpy as np
import pennylane as qml
from pennylane.measurements import ExpectationMP
from pennylane.operation import Operator
from pennylane.pauli import PauliSentence
from pennylane.tape import QuantumScript

from qlearn.adapt.ansatz import Ansatz, extended
from qlearn.adapt.generators import Action
from qlearn.adapt.gradients import Gradients
from qlearn.adapt.pool import at_angle, checked_pool, has_one_angle, without_matrix
from qlearn.adapt.selection import GateSelection, OperatorChoice, arms_of, positive
from qlearn.adapt.stages import Stages
from qlearn.adapt.training import Trainer
from qlearn.arms.arm_set import FINEST_PRECISION
from qlearn.backends.drivers import DeviceLike
from qlearn.backends.drivers.target import resolve
from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.circuits.observables import hermitian_sentence
from qlearn.circuits.recording import record
from qlearn.methods.curves import Aim
from qlearn.methods.paired.grouping import terms_of
from qlearn.questions.estimate import Estimation
from qlearn.questions.options import JournalPath, Options, TariffLike

# Training leaves a slope of about these shares of the threshold or of the gate's gradient.
_OF_THRESHOLD, _OF_GRADIENT = 0.25, 0.02
# Qiskit's devices take this many when they are given none.
_USUAL_SHOTS = 1024


class AdaptiveOptimizer(qml.AdaptiveOptimizer):
    """Takes the place of `qml.AdaptiveOptimizer`, and chooses each gate with a stated confidence.

    The new gate's angle goes to the minimum of its Fourier curve, which is fitted from shots. Every
    shot is counted, and keeps to the limits.

    Args:
        param_steps: The most fits for each new angle. One is enough, unless the gate's frequencies
            are many or unknown. With 0, no angle is trained.
        stepsize: Has no effect, since a fit takes no steps. PennyLane's optimizer has it.
        delta: The most that the chance of a false claim may be, in each selection.
        tolerance: By how much another gradient may exceed the chosen one. By default it is about
            a tenth of the largest gradient.
        threshold: Once no gradient exceeds this, no gate is added. None never ends a run.
        method: "paired" keeps to plain runs. "auto" goes over to Grover steps where they pay.
        device: Where all shots run. By default, on the QNode's device if that is not ideal, and
            otherwise on lightning.qubit.
        noise: What may be assumed of that device: "none", "decay" or "any".
        seed: Makes the run repeatable.
        budget: The most queries for each selection, and again for each training and each energy.
            One that runs out gives its best guess.
        tariff: The device's prices.
        max_cost: The most money for each of the same.
        journal: One file for all steps. After a crash, the same script goes on from it, and
            repeats no shot. A device not known to be local always has one.
        shortcut: With False, a simulator runs every gate and every shot.

    Attributes:
        selections: The `OperatorChoice` of each step so far. Under `drain_pool`, its arms are
            places among the gates that were left.
        converged: Whether the last step added no gate.
        queries, shots, jobs, cost: Of all steps so far. Without a tariff, the cost is None.

    Raises:
        InputError: A setting cannot be used.

    Example:
        >>> @qml.qnode(qml.device("default.qubit"))
        ... def circuit():
        ...     qml.X(0)
        ...     return qml.expval(qml.X(0) + qml.Z(0))
        >>> optimizer = qlearn.adapt.AdaptiveOptimizer(threshold=0.01, seed=1)
        >>> while not optimizer.converged:
        ...     circuit = optimizer.step(circuit, [qml.RX(0.0, 0), qml.RY(0.0, 0)])
        >>> round(float(circuit()), 3), optimizer.shots > 0
        (-1.414, True)
    """

    def __init__(
        self,
        param_steps: int = 10,
        stepsize: float = 0.5,
        *,
        delta: float = 0.05,
        tolerance: float | None = None,
        threshold: float | None = 1e-3,
        method: str = "auto",
        device: DeviceLike = None,
        noise: str = "auto",
        seed: checks.Seed = None,
        budget: int | None = None,
        tariff: TariffLike = None,
        max_cost: float | None = None,
        journal: JournalPath = None,
        shortcut: bool = True,
    ) -> None:
        super().__init__(checks.count("param_steps", param_steps, low=0), stepsize)
        self.selections: list[OperatorChoice] = []
        self.converged = False
        self._delta, self._method = checks.delta(delta), method
        self._bounds = positive("tolerance", tolerance), positive("threshold", threshold)
        self._stages = Stages(Options.among(locals()), {})

    queries = property(lambda self: self._stages.total("queries"))
    shots = property(lambda self: self._stages.total("shots"))
    jobs = property(lambda self: self._stages.total("jobs"))
    cost = property(lambda self: self._stages.total("cost"))

    def step_and_cost(
        self,
        circuit: qml.QNode,
        operator_pool: Iterable[Operator],
        drain_pool: bool = False,
        params_zero: bool = True,
    ) -> tuple[qml.QNode, Any, float]:
        """Add the gate of largest gradient to the circuit, and train its angle.

        Args:
            circuit: A QNode of no arguments that returns one `qml.expval`.
            operator_pool: Gates with one angle each.
            drain_pool: Leave out the gates that the circuit already has, at any angle and under
                any name.
            params_zero: Start the new angle at 0, and not at the one that it has in the pool.

        Returns:
            The new circuit, the energy before the step, and the estimated magnitude of the chosen
            gradient. Once the run has converged, these are the same circuit, its energy and 0, so
            that a loop that waits for a small gradient ends. If the QNode has shots, the energy is
            estimated from as many for each group of terms.

        Raises:
            InputError: The circuit does not return one `qml.expval`; and those of `select`.
        """
        pool, tape = checked_pool(operator_pool), _tape_of(circuit)
        energy = _energy_of(circuit, tape)
        if drain_pool:
            used = set(_directions(tape.operations))
            pool = [gate for gate in pool if Action(at_angle(gate, 0.0)).direction not in used]
        # This refuses a gate that could not be added, before anything is paid for.
        wires = [*energy.wires, *(wire for gate in pool for wire in without_matrix(gate).wires)]
        ansatz, stages = Ansatz(circuit, wires), self._stages
        with stages.call():
            choices = [self._choice(ansatz, energy, pool)] if pool else []
            gate, gradient = self._chosen(choices[0], pool) if pool else (None, 0.0)
            shots = _shots_of(circuit, tape)
            before = self._measured(ansatz, energy, shots) if shots else float(circuit())
            gates = [] if gate is None else [at_angle(gate, 0.0) if params_zero else gate]
            error = max(_OF_THRESHOLD * (self._bounds[1] or 0), _OF_GRADIENT * gradient)
            if gates and error:
                trainer = Trainer(ansatz, energy, stages, self.param_steps)
                trainer.train(gates, 0, Aim(0.0, error), self._limits)
            if not gates:
                stages.journal.finish()
        self.selections += choices
        self.converged = not gates
        grown = extended(circuit, [without_matrix(gates[0])]) if gates else circuit
        return grown, before, gradient

    @property
    def _limits(self) -> Floats:
        return self._stages.spent + self._stages.limits

    def _choice(
        self, ansatz: Ansatz, energy: PauliSentence, pool: list[Operator]
    ) -> OperatorChoice:
        stages, gradients = self._stages, Gradients(energy, list(map(Action, pool)))
        arms = arms_of(ansatz.state(), gradients, *self._bounds)
        setup = stages.setup(arms, self._limits, rank="magnitude")
        race = GateSelection(setup, len(pool), self._delta, self._method, *self._bounds)
        return cast(OperatorChoice, stages.answer("selection", race))

    def _chosen(
        self, choice: OperatorChoice, pool: list[Operator]
    ) -> tuple[Operator | None, float]:
        """The gate, unless the run has converged, and the magnitude of its gradient."""
        place, size = None if choice.converged else choice.arm, abs(choice.estimates[choice.arm])
        kept = self._stages.keep({"gate": place, "gradient": size})
        return (None, 0.0) if kept["gate"] is None else (pool[kept["gate"]], kept["gradient"])

    def _measured(self, ansatz: Ansatz, energy: PauliSentence, shots: int) -> float:
        """The QNode is not called, since nothing would count its shots."""
        stages, arms = self._stages, [ansatz.state().reading(energy)]
        groups = terms_of(stages.setup(arms, self._limits).rewards).groups  # type: ignore[arg-type]
        own = stages.spent + np.array([shots * len(groups), np.inf])
        setup = stages.setup(arms, np.minimum(own, self._limits))
        finest = FINEST_PRECISION * setup.arm_set.span
        found = stages.answer("energy", Estimation(setup, finest, None, self._delta, "classical"))
        return float(stages.keep({"energy": found.value})["energy"])


def _shots_of(circuit: qml.QNode, tape: QuantumScript) -> int:
    """For each group of terms, or 0 if a call of the QNode is exact and free."""
    profile, _ = resolve(circuit.device)
    return int(tape.shots.total_shots or _USUAL_SHOTS * (not (profile.local and profile.analytic)))


def _directions(operations: Iterable[Operator]) -> Iterator[Hashable]:
    for gate in filter(has_one_angle, operations):
        # What no pool may hold drains nothing.
        with suppress(InputError):
            yield Action(*checked_pool([at_angle(gate, 0.0)])).direction


def _tape_of(circuit: Any) -> QuantumScript:
    """As it was written, since a transform may take its gates and its observable apart."""
    is_qnode = isinstance(circuit, qml.QNode)
    tape = qml.workflow.construct_tape(circuit, level="top")() if is_qnode else None
    finals: Any = getattr(tape, "measurements", ())
    if len(finals) != 1 or not isinstance(finals[0], ExpectationMP) or finals[0].obs is None:
        raise InputError("The circuit must be a QNode that returns one qml.expval: the energy.")
    return tape


def _energy_of(circuit: qml.QNode, tape: QuantumScript) -> PauliSentence:
    """Gates are added before the QNode's transforms, so those must leave its value an energy."""
    energy = hermitian_sentence(tape.measurements[0].obs)
    finals = record(circuit).measurements
    rest = energy - hermitian_sentence(finals[0].obs) if len(finals) == 1 else energy
    if sum(map(abs, rest.values())) > 1e-9 * sum(map(abs, energy.values())):
        raise InputError("A transform changes the QNode's observable or result. Leave it out.")
    return energy
