"""A schedule's probability of success, read from the circuit of any oracle."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.arms.oracle import Oracle
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.circuits.tensors import Tensor
from qlearn.execution.allowance import Funds, TariffLike
from qlearn.execution.qnodes import QNodeRunner
from qlearn.phase.qnodes import differentiable
from qlearn.templates.amplification import AmplitudeAmplification


def circuit_success(
    phases: Tensor,
    oracle: Oracle,
    *,
    device: DeviceLike = None,
    diff_method: str = "best",
    shots: int | None = None,
    budget: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    seed: checks.Seed = None,
) -> Tensor:
    """The probability of success of `templates.AmplitudeAmplification`, as a device shows it.

    Args:
        phases: A row (φ₁, φ₂) for each step, or a batch of such schedules.
        oracle: A `qlearn.Oracle`.
        device: By default the oracle's own, or else default.qubit.
        diff_method: "backprop", "parameter-shift", or "best" for the first that is right there.
        shots: The shots of each circuit. Without them, a simulator gives exact probabilities.
        budget: The most shots of this call and its gradient. A remote device needs this or
            `max_cost`.
        tariff: The prices, or a profile that has them. By default, the device's own.
        max_cost: The most to pay for the same, in the tariff's unit.
        seed: Makes a simulator's shots repeatable.

    Returns:
        The probability, differentiable in the phases and in the oracle's parameters.

    Raises:
        InputError: If an argument is outside its range, or does not suit the device.
        OutOfBudgetError: Before a batch that would pass `budget` or `max_cost`.

    >>> oracle = qlearn.Oracle.bernoulli(0.1)
    >>> print(qlearn.phase.circuit_success([[np.pi, np.pi]], oracle).round(3))
    0.676
    """
    funds = Funds(budget, tariff, max_cost)
    _, node = success_qnode([oracle], device, diff_method, shots, funds, checks.generator(seed))
    return node(phases)[..., 0][()]


def success_qnode(
    oracles: Sequence[Oracle],
    device: DeviceLike,
    diff_method: str,
    shots: int | None,
    funds: Funds,
    rng: np.random.Generator,
) -> tuple[QNodeRunner, qml.QNode]:
    """A QNode from a schedule to each oracle's probability of success, and what runs it."""
    if not all(isinstance(oracle, Oracle) for oracle in oracles):
        raise InputError("Wrap the circuit first: qlearn.Oracle(circuit, flag=...).")
    if len({(oracle.wires, repr(oracle.device_for(device))) for oracle in oracles}) > 1:
        raise InputError(
            "The oracles differ in their wires or devices. Keep them the same for all p."
        )
    runner = oracles[0].placed_on(device, rng, funds)
    circuits = [oracle.standard() for oracle in oracles]

    def amplified(phases: Tensor) -> Any:
        AmplitudeAmplification(circuits[0], phases)
        return qml.probs(wires=circuits[0].measured)

    def each_oracle(tape: QuantumScript) -> list[QuantumScript]:
        phases = tape.operations[0].data[0]
        return [
            QuantumScript(
                [AmplitudeAmplification(circuit, phases)],
                [qml.probs(wires=circuit.measured)],
                tape.shots,
            )
            for circuit in circuits
        ]

    def successes(laws: list[Tensor]) -> Tensor:
        goods = (law[..., np.array(each.good)] for law, each in zip(laws, circuits, strict=True))
        return qml.math.stack([qml.math.sum(good, axis=-1) for good in goods], axis=-1)

    first = circuits[0]
    node = differentiable(
        runner, amplified, first.width, diff_method, shots, each_oracle, successes, first.parameters
    )
    return runner, node
