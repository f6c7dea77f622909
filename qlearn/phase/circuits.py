"""The amplified law and its ratios, read from a circuit."""

from typing import Any

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.gradients import is_traced
from qlearn.circuits.tensors import Tensor, known, real, together
from qlearn.execution.allowance import Funds, TariffLike
from qlearn.execution.choices import wires_on
from qlearn.execution.qnodes import QNodeRunner
from qlearn.phase.qnodes import differentiable
from qlearn.templates.amplified_choice import AmplifiedChoice, as_law, may_be_trained_below

# The gates' angles have no slope in a probability of 0, but on an ideal device the amplified law is
# a cubic in the probabilities. So it is measured with these shares of the uniform law mixed in, and
# Lagrange's weights take it back to a share of 0. That is exact, and so is every derivative.
_UNIFORM_SHARES = (0.02, 0.27, 0.75, 1.0)
_LAGRANGE_WEIGHTS = np.linalg.inv(np.vander(_UNIFORM_SHARES))[-1].tolist()
# This is done if a gradient is taken in an arm with less than this much of an even share.
_RARE = 1e-3
# The slope of a ratio magnifies rounding by 1/p², so it needs a probability of at least this.
_LEAST_DIVISOR = 1e-6


def qnode(
    probabilities: Tensor,
    target: int,
    device: DeviceLike = "default.qubit",
    diff_method: str = "best",
    shots: int | None = None,
    *,
    budget: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    seed: checks.Seed = None,
) -> qml.QNode:
    """A QNode from φ to the probabilities of K arms, after one step that amplifies one of them.

    Args:
        probabilities: The arms' probabilities before the step. They may be trainable.
        target: The number of the arm to amplify.
        device: A device's name, a profile's path, or a device.
        diff_method: "backprop", "parameter-shift", or "best" for the first that is right there.
        shots: The shots of each circuit. Without them, a simulator gives exact probabilities.
        budget: The most shots of all calls and gradients together. A remote device needs this or
            `max_cost`.
        tariff: The prices, or a profile that has them. By default, the device's own.
        max_cost: The most to pay for the same, in the tariff's unit.
        seed: Makes a simulator's shots repeatable.

    Returns:
        A QNode of one phase or a batch, with a second argument if φ₂ differs from φ₁. On a noisy
        device, outcomes that are no arm are left out, so its K results may sum to less than 1.

    Raises:
        InputError: If an argument is outside its range, or does not suit the device.
        OutOfBudgetError: From the QNode, before a batch that would pass `budget` or `max_cost`.

    >>> qlearn.phase.qnode([0.5, 0.3, 0.2], 0)(-np.pi / 3).round(3)
    array([0.875, 0.075, 0.05 ])
    """
    runner = QNodeRunner(device, checks.generator(seed), Funds(budget, tariff, max_cost))
    return qnode_on(runner, probabilities, target, diff_method, shots)


def circuit_sigma(
    phi: Tensor,
    probabilities: Tensor,
    target: int = 0,
    *,
    device: DeviceLike = "default.qubit",
    diff_method: str = "best",
    shots: int | None = None,
    budget: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    seed: checks.Seed = None,
) -> Tensor:
    """ς as a circuit shows it, differentiable in φ and in the probabilities.

    The other arguments, and the errors, are those of `qnode`.

    Args:
        phi: One phase, or a batch.

    Returns:
        ς for each phase.

    >>> print(qlearn.phase.circuit_sigma(-np.pi / 3, [0.5, 0.3, 0.2]).round(6))
    0.25
    """
    runner = QNodeRunner(device, checks.generator(seed), Funds(budget, tariff, max_cost))
    node = qnode_on(runner, probabilities, target, diff_method, shots)
    return measured_ratio("sigma", node, phi, as_law(probabilities), target, runner.target.ideal)


def circuit_rho(
    phi: Tensor,
    probabilities: Tensor,
    target: int = 0,
    *,
    device: DeviceLike = "default.qubit",
    diff_method: str = "best",
    shots: int | None = None,
    budget: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    seed: checks.Seed = None,
) -> Tensor:
    """ϱ as a circuit shows it, differentiable in φ and in the probabilities.

    The other arguments, and the errors, are those of `qnode`.

    Args:
        phi: One phase, or a batch.

    Returns:
        ϱ for each phase.

    >>> print(qlearn.phase.circuit_rho(-np.pi / 3, [0.5, 0.3, 0.2]).round(6))
    1.75
    """
    runner = QNodeRunner(device, checks.generator(seed), Funds(budget, tariff, max_cost))
    node = qnode_on(runner, probabilities, target, diff_method, shots)
    return measured_ratio("rho", node, phi, as_law(probabilities), target, runner.target.ideal)


def measured_ratio(
    name: str, node: qml.QNode, phi: Tensor, law: Tensor, target: int, is_ideal: bool
) -> Tensor:
    """The share of the target (rho) or the others (sigma) after the step, over that before."""
    arms = (np.arange(len(law)) == target) == (name == "rho")
    values = known(law)
    if values is not None and values[arms].sum() <= _LEAST_DIVISOR * is_traced(law):
        which = "the target" if name == "rho" else "every other arm"
        raise InputError(
            f"No circuit shows {name} if {which} has probability 0, nor its slope in a "
            f"probability below {_LEAST_DIVISOR:g}. Use phase.{name}."
        )
    after, law, counted = together(node(phi), law, 1.0 * arms)
    share = qml.math.sum(after * counted, axis=-1)
    if not is_ideal:
        # Only the outcomes that are arms count.
        total = qml.math.sum(after, axis=-1)
        share = share / qml.math.where(total > 0, total, 1.0)
    return share / qml.math.sum(law * counted)


def qnode_on(
    runner: QNodeRunner, probabilities: Tensor, target: int, diff_method: str, shots: int | None
) -> qml.QNode:
    law = as_law(probabilities)
    target = checks.count("target", target, 0, len(law) - 1)
    wires = wires_on(runner.target, len(law))
    # A list is passed on as it is, since it shows which of its zeros are constants.
    laws, weights = [probabilities if is_traced(law) else law], [1.0]
    if runner.target.ideal and may_be_trained_below(probabilities, _RARE / len(law)):
        laws = [(1 - share) * law + share * qml.math.mean(law) for share in _UNIFORM_SHARES]
        weights = _LAGRANGE_WEIGHTS

    def circuit(phi: Tensor, phi2: Tensor = None) -> Any:
        first = _phases(phi)
        second = first if phi2 is None else _phases(phi2)
        if qml.math.ndim(first) and qml.math.ndim(second) and len(first) != len(second):
            raise InputError("The two batches of phases differ in length. Make them the same.")
        AmplifiedChoice(first, second, laws[0], target, wires)
        return qml.probs(wires=wires)

    def each_law(tape: QuantumScript) -> list[QuantumScript]:
        return [tape, *(tape.bind_new_parameters([other], [2]) for other in laws[1:])]

    def arms_of(results: list[Tensor]) -> Tensor:
        pairs = zip(weights, results, strict=True)
        return sum(weight * result[..., : len(law)] for weight, result in pairs)

    return differentiable(runner, circuit, len(wires), diff_method, shots, each_law, arms_of, [law])


def _phases(phi: Tensor) -> Tensor:
    # PennyLane cannot differentiate a gate whose angle is a traced Python float.
    phi = real("phi", phi) * np.float64(1)
    if qml.math.ndim(phi) > 1 or 0 in qml.math.shape(phi):
        raise InputError(f"phi must be one phase or a list of them, not {qml.math.shape(phi)}.")
    return phi
