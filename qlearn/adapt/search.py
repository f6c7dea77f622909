"""A whole run of ADAPT-VQE. docs/theory/adapt.md gives the reasons for its rules."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.pauli import PauliSentence

from qlearn.adapt.ansatz import Ansatz
from qlearn.adapt.generators import Action
from qlearn.adapt.gradients import Gradients
from qlearn.adapt.pool import at_angle, checked_pool, short_form
from qlearn.adapt.results import AdaptStep, GroundState
from qlearn.adapt.selection import GateSelection, OperatorChoice, arms_of
from qlearn.adapt.stages import KINDS, Stages
from qlearn.adapt.training import Trainer
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.digests import digest
from qlearn.base.errors import InputError
from qlearn.base.progress import Progress, reporting
from qlearn.base.protocols import Arms, Standing
from qlearn.circuits.observables import hermitian_sentence
from qlearn.execution.executor import Executor
from qlearn.methods.classical import PlainEstimate
from qlearn.methods.curves import Aim
from qlearn.questions.estimate import Estimation
from qlearn.questions.options import JournalPath, Options, TariffLike
from qlearn.questions.simulated_run import for_prices

# The guarantee depends on none of these.
# A gain is negligible below this share of ε. Small gains add up, so after so many gates the share
# falls in proportion to their number.
_NEGLIGIBLE, _FEW_GATES = 0.25, 10
# The run also ends when so many steps in a row have gained nothing.
_IDLE_STEPS = 3
# A choice may trail the largest gradient by this share of it, or by a gradient that is worth so
# many negligible gains. The race's estimates are about five times as sharp as its proof.
_RELATIVE, _MISSED_GAINS = 0.25, 2.0
# Once no gradient exceeds this many of the least tolerance, a choice may trail by that much.
_FLAT = 1.5
# A trained angle may cost this share of a negligible gain. While the pool promises more, it may
# cost only the second share of the gate's own promise, so that small gains are not lost in noise.
_LOSS, _LOSS_OF_OWN = 0.1, 0.04
# Training all angles again is expected to gain at least this share of what new gates have since.
_LEAST_RETURN = 0.015
# Selections may go on until this share of a limit is spent, and training until this one.
_SELECTING, _TRAINING = 0.7, 0.75
# The shots of each circuit, in the smallest job that is worth keeping for the last energy.
_KEPT_SHOTS = 20
# A search that ran out goes on under a limit that is this many times as large.
_LARGER = 1.5
# Half of the selections' δ goes to the first so many.
_USUAL_STEPS = 12


def ground_state(
    circuit: Any,
    hamiltonian: Any,
    pool: Iterable[Operator],
    epsilon: float = 0.0016,
    method: str = "auto",
    device: DeviceLike = None,
    max_cost: float | None = None,
    seed: checks.Seed = None,
    *,
    delta: float = 0.05,
    max_steps: int = 100,
    noise: str = "auto",
    budget: int | None = None,
    tariff: TariffLike = None,
    max_depth: int | None = None,
    journal: JournalPath = None,
    progress: Progress = None,
    shortcut: bool = True,
) -> GroundState:
    """Run ADAPT-VQE from shots, and end with a confidence interval for the energy.

    Each step adds the gate of about the largest gradient, and trains its angle. Earlier angles are
    trained again when that promises more than a new gate. The search ends with a step at which the
    gradients of the whole pool promise less than `epsilon`/2, and training gains less than that.

    Args:
        circuit: Prepares the first state, in any form that `Oracle` takes.
        hamiltonian: The observable whose mean is the energy.
        pool: Gates with one angle each, which do nothing at the angle 0. Each starts there,
            whatever its angle in the pool, and may be added more than once.
        epsilon: The half-width of the last interval, and the energy that is not worth more gates.
            The default is chemical accuracy in hartree.
        method: "paired" keeps to plain runs. "auto" takes Grover steps for the selections and the
            last energy, where the device is ideal and they cost less.
        max_cost: The most money for the whole run. The search leaves at least a quarter of it for
            the last energy.
        budget: The most queries, likewise.
        delta: The most that the chance may be that the interval or any of the choices is wrong.
        max_steps: The most selections.
        journal: One file for the whole run. After a crash, the same call goes on from it.

    The other arguments are those of `top_arms`.

    Returns:
        A `GroundState`, with the added `gates` and the `energy` that they reach.

    Raises:
        InputError: A gate does something at the angle 0; and those of `select`.

    Example:
        >>> hamiltonian = qml.X(0) @ qml.X(1) + 0.5 * qml.Z(0) + 0.5 * qml.Z(1)
        >>> pool = [qml.RY(0.0, 0), qml.RY(0.0, 1), qml.PauliRot(0.0, "XY", [0, 1])]
        >>> result = qlearn.adapt.ground_state(lambda: None, hamiltonian, pool, 0.01, seed=1)
        >>> round(result.energy, 1), [gate.name for gate in result.gates]
        (-1.4, ['PauliRot'])
    """
    options, energy = Options.among(locals()), hermitian_sentence(hamiltonian)
    terms = sorted((sorted(map(repr, word.items())), f"{c:.10e}") for word, c in energy.items())
    settings = {
        "hamiltonian": digest(terms),
        "energy's epsilon": (epsilon := checks.number("epsilon", epsilon, 0, strict=True)),
        "run's delta": (delta := checks.delta(delta)),
        "run's method": (method := checks.choice("method", method, ["auto", "paired"])),
        "max_steps": (max_steps := checks.count("max_steps", max_steps, low=0)),
    }
    with reporting(progress, "queries") as show:
        stages = Stages(replace(options, progress=show), settings)
        with stages.call():
            return _Search(circuit, energy, pool, stages, epsilon, delta, method).run(max_steps)


class _Search:
    """Its course follows only from what its stages keep, so a journal takes it the same way."""

    @qml.QueuingManager.stop_recording()
    def __init__(
        self,
        circuit: Any,
        energy: PauliSentence,
        pool: Iterable[Operator],
        stages: Stages,
        epsilon: float,
        delta: float,
        method: str,
    ) -> None:
        self._energy, self._stages, self._method = energy, stages, method
        self._epsilon, self._delta = epsilon, delta
        self._pool = [at_angle(gate, 0.0) for gate in checked_pool(pool)]
        wires = [wire for gate in self._pool for part in short_form(gate) for wire in part.wires]
        self._ansatz = Ansatz(circuit, [*energy.wires, *wires])
        self._trainer = Trainer(self._ansatz, energy, stages)
        self._gates: list[Operator] = []
        # This checks epsilon and the device, before anything is paid for.
        self._estimation(stages.limits)
        actions = list(map(Action, self._pool))
        for place, action in enumerate(actions):
            if not action.is_identity:
                raise InputError(
                    f"Entry {place} of the pool does something at the angle 0, so its gradient "
                    "does not tell what adding it would gain. Give a gate such as qml.evolve(G, 0)."
                )
        self._gradients = Gradients(energy, actions)
        # Until a gate is trained, h ≈ ω × the size of i[H, G], as it is for one qubit.
        sizes = [each.spread for each in self._gradients.on(self._ansatz.state().wires)]
        largest = int(np.argmax(sizes))
        self._first_curvature = sizes[largest] * actions[largest].frequencies()[0] / 2 or epsilon
        self._curvatures: list[float] = []
        self._selections = 0
        #: For each step: its choice, its gate's place in `_gates`, its gain and the shots so far.
        self._steps: list[tuple[OperatorChoice, int | None, float, int]] = []
        self._ending, self._idle_steps = "", 0
        # What new gates have gained since all angles were trained, and what that then returned.
        self._new_gains, self._return = 0.0, 1.0

    def run(self, max_steps: int) -> GroundState:
        stages = self._stages
        while not (self._ending or stages.cut or len(self._steps) == max_steps):
            self._step()
            cut = np.array(stages.cut or stages.limits)
            is_larger = np.isfinite(cut) & (stages.limits >= _LARGER * cut) & (stages.limits > cut)
            if is_larger.any() and (stages.limits >= cut).all():
                # An earlier call ended here, and its last energy is the journal's next step.
                stages.answer("energy", self._estimation(cut))
                stages.keep({})
                stages.cut = []
        was_cut = bool(stages.cut)
        found = stages.answer("energy", self._estimation(stages.limits))
        status: Any = self._ending or "max-steps"
        if was_cut or stages.cut:
            status = "out-of-budget"
        else:
            stages.journal.finish()
        gains = [gain for _, _, gain, _ in self._steps]
        steps = [
            AdaptStep(
                choice,
                None if place is None else self._gates[place],
                gain,
                found.value + sum(gains[number:]),
                shots,
            )
            for number, (choice, place, gain, shots) in enumerate(self._steps, 1)
        ]
        assumed = [found.assumes, *(each.choice.assumes for each in steps)]
        report = stages.report()
        report["assumes"] = ". Choices of gates rest on ".join(dict.fromkeys(assumed))
        return GroundState(
            energy=found.value,
            interval=found.interval,
            gates=tuple(self._gates),
            steps=tuple(steps),
            status=status,
            converged=self._ending == "converged",
            epsilon=self._epsilon,
            delta=self._delta,
            queries_by_stage={kind: stages.total("queries", kind) for kind in KINDS},
            **report,
        )

    def _step(self) -> None:
        stages, gates = self._stages, self._gates
        selecting, training = self._limits()
        choice = self._choice(selecting)
        # A gradient g promises a gain of g²/2h.
        squares = np.array([choice.estimates[choice.arm] ** 2, _clear_squares(choice)])
        own, of_pool = (squares / (2 * self._curvature)).tolist()
        kept = stages.keep({"gate": choice.arm, "own": own, "pool": of_pool})
        if stages.cut:
            return
        gates.append(self._pool[kept["gate"]])
        is_flat, loss = kept["pool"] < self._epsilon / 2, _LOSS * self._negligible
        if not is_flat:
            loss = float(np.clip(_LOSS_OF_OWN * kept["own"], loss / 4, loss))
        _, gain, curvature = self._trainer.train(gates, len(gates) - 1, self._aim(loss), training)
        if gain:
            self._curvatures += [curvature] * (curvature > 0)
        else:
            gates.pop()
        whole = gain + self._retrained(gain, training)
        self._steps.append((choice, len(gates) - 1 if gain else None, whole, stages.total("shots")))
        if not stages.cut:
            self._idle_steps = 0 if whole else self._idle_steps + 1
            if is_flat and whole < self._epsilon / 2:
                self._ending = "converged"
            elif self._idle_steps == _IDLE_STEPS:
                self._ending = "stalled"

    def _choice(self, limits: Floats) -> OperatorChoice:
        # These shares add up to 1 over all k.
        share = _USUAL_STEPS / math.perm(_USUAL_STEPS + self._selections + 1, 2)
        self._selections += 1
        least = math.sqrt(2 * self._curvature * _MISSED_GAINS * self._negligible)
        arms = arms_of(self._ansatz.state(self._gates), self._gradients, least)
        setup = self._stages.setup(arms, limits, rank="magnitude")
        # The race and its intervals each take half.
        delta, leeway = share * self._delta / 4, (_RELATIVE, least)
        race = _Choice(setup, len(self._pool), delta, self._method, leeway=leeway)
        return cast(OperatorChoice, self._stages.answer("selection", race))

    def _retrained(self, new_gain: float, limits: Floats) -> float:
        """Train all angles in turn, for as long as that promises more than a new gate."""
        gates, stages, total = self._gates, self._stages, 0.0
        self._new_gains += new_gain
        worthwhile = max(new_gain, _NEGLIGIBLE * self._epsilon)
        if len(gates) < 2 or self._return * self._new_gains <= worthwhile:
            return 0.0
        gain, aim = math.inf, self._aim(_LOSS * self._negligible)._replace(gain=self._negligible)
        # Another round is expected to gain half as much as the last.
        while gain / 2 > worthwhile:
            fits = (at for at in range(len(gates)) if not stages.cut)
            gain = sum(self._trainer.train(gates, at, aim, limits).gain for at in fits)
            total += gain
        self._new_gains, self._return = 0.0, max(total / self._new_gains, _LEAST_RETURN)
        return total

    def _estimation(self, limits: Floats) -> Estimation:
        oracle = self._ansatz.state(self._gates).reading(self._energy)
        aim = self._stages.setup([oracle], limits), self._epsilon, None, self._delta / 2
        chosen = Estimation(*aim, "auto" if self._method == "auto" else "classical")
        # A plan that is fixed in advance would give no interval if it did not fit.
        is_at_risk = chosen.method.name == "tapered" and np.isfinite(limits).any()
        return Estimation(*aim, "shallow") if is_at_risk else chosen

    def _limits(self) -> tuple[Floats, Floats]:
        """For the step's selection and for its training. The rest is the last energy's."""
        limits, (room, price) = self._stages.limits, np.zeros((2, 2))
        if np.isfinite(limits).any():
            oracle = self._ansatz.state(self._gates).reading(self._energy)
            arms = cast(Executor, for_prices(self._stages.setup([oracle], limits)))
            first = PlainEstimate(arms, [0], 0.1, self._delta, np.random.default_rng(0)).ask()
            job = [each._replace(shots=_KEPT_SHOTS) for each in first]
            room[:] = arms.room_for(job)
            price[:] = room[0], arms.price(job)
        # The energy gets two such jobs at least, and a selection leaves one more for the training.
        return (
            np.minimum(_SELECTING * limits, limits - room - 2 * price),
            np.minimum(_TRAINING * limits, limits - room - price),
        )

    @property
    def _negligible(self) -> float:
        return _NEGLIGIBLE * self._epsilon / max(len(self._gates) / _FEW_GATES, 1)

    @property
    def _curvature(self) -> float:
        """A low one among the gates', by which a gradient g is worth g²/2h."""
        return float(np.quantile(self._curvatures or [self._first_curvature], 0.25))

    def _aim(self, loss: float) -> Aim:
        """A flat curve is measured as if it had a quarter of the usual curvature."""
        return Aim(loss, math.sqrt(loss * self._curvature / 2))


class _Choice(GateSelection):
    """Any gate will do once all gradients are small. A race would long go on changing leaders."""

    def standings(self, arms: Arms, rng: np.random.Generator) -> Iterator[Standing]:
        for each in super().standings(arms, rng):
            # A gradient of 0 is at ½ of the arms' scale.
            largest = float(np.abs(np.append(each.lower, each.upper) - 0.5).max())
            if each.status is None and largest <= _FLAT * self.goal.tolerance.size:
                everyone = range(len(each.values))
                yield replace(
                    each, status="within-tolerance", tolerance=largest, contenders=everyone
                )
            yield each


def _clear_squares(choice: OperatorChoice) -> float:
    """Σ g² over the gradients that stand out of their noise, of which a pool has much.

    A quarter of a race's interval is about three standard errors.
    """
    gradients = np.array(list(choice.estimates.values()))
    is_clear = np.abs(gradients) > np.ptp(list(choice.intervals.values()), axis=1) / 4
    return float(gradients[is_clear] @ gradients[is_clear])
