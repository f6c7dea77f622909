"""The operator of largest gradient in a pool."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, cast

from pennylane.operation import Operator

from qlearn.adapt.ansatz import Ansatz, State
from qlearn.adapt.generators import Action
from qlearn.adapt.gradients import Gradients
from qlearn.adapt.pool import checked_pool
from qlearn.arms.arm_set import as_arm_set
from qlearn.arms.oracle import Oracle
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.progress import Progress
from qlearn.base.protocols import Identifier
from qlearn.base.rewards import PauliSum
from qlearn.circuits.observables import hermitian_sentence
from qlearn.methods.paired.values import GoodEnough
from qlearn.questions.options import JournalPath, Options, TariffLike
from qlearn.questions.results import Identification, confidence
from qlearn.questions.selection import Selection
from qlearn.questions.session import Session, Setup

# The default tolerance is this share of the largest gradient, but no less than this of the range.
_RELATIVE, _FINEST = 0.1, 1e-4
# The threshold runs as an arm of constant value. That is this share of it lower, so that a tie
# with the arm still shows that no gradient passes the threshold.
_THRESHOLD_SLACK = 0.2


@dataclass(frozen=True, kw_only=True)
class OperatorChoice(Identification):
    """What `select` found. An arm is a place in the pool, and its mean is that gate's gradient.

    Attributes:
        threshold: The one that was given, or None.
        converged: Whether every gradient was shown to be at most `threshold` in magnitude. `arm`
            is then only the gate whose estimate is the largest.

    Example:
        >>> pool = [qml.RX(0.0, 0), qml.RY(0.0, 0)]
        >>> qlearn.adapt.select(qml.X(0), qml.Z(0), pool, threshold=0.05, seed=1).converged
        True
    """

    threshold: float | None
    converged: bool

    def verdict(self) -> str:
        if not self.converged:
            return super().verdict()
        return (
            f"converged: no gradient exceeds {self.threshold:g} in magnitude, with "
            f"{confidence(self.delta)}."
        )


def select(
    circuit: Any,
    hamiltonian: Any,
    pool: Iterable[Operator],
    delta: float = 0.05,
    tolerance: float | None = None,
    device: DeviceLike = None,
    noise: str = "auto",
    seed: checks.Seed = None,
    *,
    threshold: float | None = None,
    method: str | Identifier = "auto",
    budget: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    max_depth: int | None = None,
    journal: JournalPath = None,
    progress: Progress = None,
    shortcut: bool = True,
) -> OperatorChoice:
    """Find the gate of the pool whose gradient is the largest in magnitude.

    A gate's gradient is the derivative of the energy in its angle, when that gate alone is added
    at the end of the circuit. All gradients are read from the same shots. The run ends as soon as
    one gate is shown to be within the tolerance of the best.

    Args:
        circuit: Prepares the state, in any form that `Oracle` takes.
        hamiltonian: The observable whose mean is the energy.
        pool: Gates with one angle each, as for `qml.AdaptiveOptimizer`. The gradient is taken at
            the angle that a gate has, which is usually 0.
        delta: The most that the chance of a false claim may be.
        tolerance: By how much another gradient may exceed the chosen one, in units of energy. By
            default it is about a tenth of the largest gradient.
        threshold: End the run with `converged` set, if no gradient exceeds this. One that is
            below 0.6 times the threshold is then never chosen.
        method: "paired" keeps to plain runs. "auto" goes over to Grover steps where the device is
            ideal and they cost less.

    The other arguments are those of `top_arms`.

    Returns:
        An `OperatorChoice`. Its `arm` is a place in `pool`, and its `estimates` are the gradients.

    Raises:
        InputError: The pool is empty or holds something else than a gate with one angle, the
            Hamiltonian is not Hermitian, or the problem is past a limit of size.
        DeviceError: The device could not be opened, or a job failed.

    Example:
        >>> pool = [qml.RY(0.0, 0), qml.RY(0.0, 1), qml.RX(0.0, 1)]
        >>> hamiltonian = 0.2 * qml.X(0) - qml.X(1) + qml.Z(0) @ qml.Z(1)
        >>> qlearn.adapt.select(lambda: qml.X(0), hamiltonian, pool, seed=1).arm
        1
    """
    options = Options.among(locals(), rank="magnitude")
    tolerance, threshold = positive("tolerance", tolerance), positive("threshold", threshold)
    actions = list(map(Action, checked_pool(pool)))
    gradients = Gradients(hermitian_sentence(hamiltonian), actions)
    state = Ansatz(circuit, gradients.wires).state()
    setup = Setup(as_arm_set(arms_of(state, gradients, tolerance, threshold)), options)
    return cast(
        OperatorChoice,
        GateSelection(setup, len(actions), delta, method, tolerance, threshold).answer(),
    )


def positive(name: str, value: float | None) -> float | None:
    return None if value is None else checks.number(name, value, 0, strict=True)


def arms_of(
    state: State, gradients: Gradients, tolerance: float | None, threshold: float | None = None
) -> list[Oracle]:
    """One for each gate, and one for the threshold. A lone gate is held against a zero."""
    sums = list(gradients.on(state.wires))
    if threshold or len(sums) == 1:
        sums.append(PauliSum((), (), (1 - _THRESHOLD_SLACK) * (threshold or 0)))
    end = max(tolerance or 0, threshold or 0, *(each.norm for each in sums)) or 1.0
    return [state.oracle.with_observable(each, (-end, end)) for each in sums]


class GateSelection(Selection):
    """The race among the arms that `arms_of` gave for `count` gates.

    Args:
        leeway: In place of a `tolerance`: its share of the largest gradient, and its least size.
    """

    def __init__(
        self,
        setup: Setup,
        count: int,
        delta: float,
        method: str | Identifier,
        tolerance: float | None = None,
        threshold: float | None = None,
        leeway: tuple[float, float] = (_RELATIVE, 0.0),
    ) -> None:
        self._count, self._tolerance, self._threshold = count, tolerance, threshold
        span, most = setup.arm_set.span, tolerance or math.inf
        least = tolerance or min(max(leeway[1], _FINEST * span), span / 2)
        if threshold:
            least = min(most, _THRESHOLD_SLACK * threshold)
            setup.arm_set.precision(
                f"{_THRESHOLD_SLACK} times the threshold", _THRESHOLD_SLACK * threshold
            )
        super().__init__(setup, 1, delta, method, "auto", least)
        rule = GoodEnough(least / span, relative=leeway[0], most=most / span)
        self.goal = replace(self.goal, tolerance=rule)

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"largest tolerance": self._tolerance}

    def result(self, session: Session) -> OperatorChoice:
        return _choice(super().result(session), self._count, self._threshold)


def _choice(found: Identification, count: int, threshold: float | None) -> OperatorChoice:
    """The result without the arm that stands for the threshold, which follows the `count` gates."""

    def of_gates(by_arm: dict[Hashable, Any]) -> dict[Hashable, Any]:
        return {arm: value for arm, value in by_arm.items() if arm != count}

    estimates, queries = of_gates(found.estimates), of_gates(found.queries_per_arm)
    queries[0] += found.queries_per_arm.get(count, 0)
    history = [
        each._replace(
            values=each.values[:count],
            lower=each.lower[:count],
            upper=each.upper[:count],
            log_e=None if each.log_e is None else each.log_e[:count],
        )
        for each in found.history
    ]
    arm = found.arm if found.arm != count else max(estimates, key=lambda at: abs(estimates[at]))
    # If the threshold's arm wins, no gradient exceeds its value by more than the tolerance met.
    bound = None
    if threshold and found.arm == count and found.tolerance is not None:
        bound = (1 - _THRESHOLD_SLACK) * threshold + found.tolerance
    converged = bound is not None and bound <= (threshold or 0) * (1 + 1e-9)
    contenders = estimates if bound else [each for each in found.contenders if each != count]
    changed: dict[str, Any] = {
        "arm": arm,
        "arms": (arm,),
        "contenders": tuple(dict.fromkeys([arm, *contenders])),
        "estimates": estimates,
        "intervals": of_gates(found.intervals),
        "queries_per_arm": queries,
        "physical_qubits": of_gates(found.physical_qubits),
        "history": tuple(history),
        "quantity": "gradient",
    }
    if bound:
        changed |= {"status": "within-tolerance", "tolerance": threshold if converged else bound}
    kept = {each.name: getattr(found, each.name) for each in fields(found)}
    return OperatorChoice(**kept | changed, threshold=threshold, converged=converged)
