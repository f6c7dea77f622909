"""PennyLane's adaptive optimizer, with each gate chosen by `select`."""

import copy
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, cast

import pennylane as qml
from pennylane.measurements import ExpectationMP
from pennylane.operation import Operator
from pennylane.pauli import PauliSentence
from pennylane.tape import QuantumScript

from qlearn.adapt.generators import Action
from qlearn.adapt.gradients import gradient_after
from qlearn.adapt.pool import angle_of, at_angle, checked_pool, has_one_angle, without_matrix
from qlearn.adapt.selection import OperatorChoice, select
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.circuits.observables import hermitian_sentence
from qlearn.circuits.recording import record
from qlearn.execution.runs import Steps
from qlearn.questions.options import JournalPath, TariffLike


class AdaptiveOptimizer(qml.AdaptiveOptimizer):
    """Takes the place of `qml.AdaptiveOptimizer`, and chooses each gate with a stated confidence.

    The new gate's angle is then trained by gradient descent on the QNode's own device. Those
    runs are not counted, and no budget of qlearn's limits them.

    Args:
        param_steps: The steps of gradient descent on each new angle.
        stepsize: Their size, for a gate such as `qml.RX` whose generator's eigenvalues span 1. If
            they span ω, it is divided by ω².
        delta: The most that the chance of a false claim may be, in each selection.
        tolerance: By how much another gradient may exceed the chosen one. By default it is about
            a tenth of the largest gradient.
        threshold: Once no gradient exceeds this, no gate is added. None never ends a run.
        method: "paired" keeps to plain runs. "auto" goes over to Grover steps where they pay.
        device: Where selections run. By default, on the QNode's device if that is not ideal, and
            otherwise on lightning.qubit.
        noise: What may be assumed of that device: "none", "decay" or "any".
        seed: Makes the selections repeatable.
        budget: The most queries for each selection. One that runs out adds its best guess.
        tariff: The device's prices.
        max_cost: The most money for each selection.
        journal: One file for all steps. After a crash, the same script goes on from it, and
            repeats no step's shots or training. A device not known to be local always has one.
        shortcut: With False, a simulator runs every gate and every shot of each selection.

    Attributes:
        selections: The `OperatorChoice` of each step so far. Under `drain_pool`, its arms are
            places among the gates that were left.
        converged: Whether the last step added no gate.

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
        >>> round(float(circuit()), 3), len(optimizer.selections)
        (-1.414, 2)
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
        self._rng = checks.generator(seed)
        self._is_seeded = seed is not None
        self._steps = Steps(journal)
        self._select = partial(
            select,
            journal=cast(JournalPath, self._steps),
            delta=checks.delta(delta),
            tolerance=tolerance,
            threshold=threshold,
            method=method,
            device=device,
            noise=noise,
            budget=budget,
            tariff=tariff,
            max_cost=max_cost,
            shortcut=shortcut,
        )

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
            that a loop that waits for a small gradient ends.

        Raises:
            InputError: The circuit does not return one `qml.expval`; and those of `select`.
        """
        pool, tape = checked_pool(operator_pool), _tape_of(circuit)
        energy = _energy_of(circuit, tape)
        if drain_pool:
            used = set(_directions(tape.operations))
            pool = [gate for gate in pool if Action(at_angle(gate, 0.0)).direction not in used]
        if not pool:
            self.converged = True
            return circuit, circuit(), 0.0
        # A journal knows its run by the seed, so an unseeded script must give none.
        seed = int(self._rng.integers(2**63)) if self._is_seeded else None
        self.selections.append(choice := self._select(circuit, energy, pool, seed=seed))
        # Training is noisy on a real device, and the journal's later steps rest on its outcome.
        step = self._steps.kept or self._step(circuit, energy, pool, choice, params_zero)
        self.converged = step["gate"] is None
        self._steps.end_step(step, is_last=self.converged)
        if self.converged:
            return circuit, step["energy"], 0.0
        gate = at_angle(pool[step["gate"]], step["angle"])
        return _extended(circuit, gate), step["energy"], abs(choice.estimates[step["gate"]])

    def _step(
        self,
        circuit: qml.QNode,
        energy: PauliSentence,
        pool: list[Operator],
        choice: OperatorChoice,
        params_zero: bool,
    ) -> dict[str, Any]:
        """The energy before the step, and the place and the angle of the gate to add."""
        if choice.converged:
            return {"energy": float(circuit()), "gate": None}
        gate = pool[cast(int, choice.arm)]
        gate = self._trained(circuit, energy, at_angle(gate, 0.0) if params_zero else gate)
        return {"energy": float(circuit()), "gate": choice.arm, "angle": float(angle_of(gate))}

    def _trained(self, circuit: qml.QNode, energy: PauliSentence, gate: Operator) -> Operator:
        """Each gradient is measured as i[H, G], since PennyLane's own is 0 for some gates."""
        for _ in range(self.param_steps):
            action = Action(gate)
            if not (gradient := gradient_after(energy, action)):
                break
            slope = float(_extended(circuit, gate, gradient)())
            # The curvature grows with the frequency's square, so this step suits any weight of G.
            gate = at_angle(gate, angle_of(gate) - self.stepsize * slope / action.frequency**2)
        return gate


@qml.QueuingManager.stop_recording()
def _extended(circuit: qml.QNode, gate: Operator, read: PauliSentence | None = None) -> qml.QNode:
    """The QNode with one more gate, and with the mean of `read` in place of its own."""
    added = without_matrix(gate)
    finals = None if read is None else [qml.expval(read.operation())]

    @qml.transform
    def extend(tape: QuantumScript) -> tuple[list[QuantumScript], Any]:
        operations = [*tape.operations, added]
        return [tape.copy(operations=operations, measurements=finals or tape.measurements)], _only

    extended = copy.copy(circuit)
    extended.func = extend(circuit.func)
    return extended


def _only(results: Any) -> Any:
    return results[0]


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
