"""Amplitude estimation by phase estimation of the Grover iterate."""

from collections.abc import Hashable

import numpy as np
import pennylane as qml
from pennylane.wires import Wires, WiresLike

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.measurements import Tapered
from qlearn.circuits.circuit import Circuit
from qlearn.templates.around_oracle import AroundOracle, OracleLike
from qlearn.templates.blocks import Gates, GroverGates, controlled_addition, inverse_fourier


class AmplitudeEstimation(AroundOracle):
    """The oracle, then textbook phase estimation of its Grover iterate.

    With t estimation wires and M = 2^t it costs 2M − 1 queries. Their reading y, first wire most
    significant, estimates the success probability as sin²(πy/M).

    Args:
        oracle: A `qlearn.Oracle`. Its parameters stay trainable.
        estimation_wires: One or more wires that the oracle does not use.

    Raises:
        InputError: If `oracle` is a bare circuit, or the wires are not such.

    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit():
    ...     qlearn.templates.AmplitudeEstimation(qlearn.Oracle.bernoulli(0.5), ["a", "b"])
    ...     return qml.probs(wires=["a", "b"])
    >>> circuit().round(3).tolist()
    [0.0, 0.5, 0.0, 0.5]
    """

    def __init__(self, oracle: OracleLike | Circuit, estimation_wires: WiresLike) -> None:
        if not Wires(estimation_wires):
            raise InputError("estimation_wires is empty. Give at least one wire.")
        super().__init__(oracle, estimation_wires)

    @staticmethod
    def _around(oracle: GroverGates, extra: list[Hashable]) -> Gates:
        gates = [*map(qml.Hadamard, extra), *oracle.forward]
        for place, wire in enumerate(reversed(extra)):
            gates += oracle.step(wire) * 2**place
        return gates + inverse_fourier(extra)


class TaperedAmplitudeEstimation(AroundOracle):
    """The oracle, then two-way phase estimation with a Slepian window of M points.

    It costs M + 1 queries and needs `shot.extra_wires` estimation wires. Their reading y estimates
    the success probability as sin²(`shot.angle(y)`).

    Args:
        oracle: A `qlearn.Oracle`. Its parameters stay trainable.
        estimation_wires: Wires that the oracle does not use.
        shot: The window: its even size M, and the half-width in θ that it concentrates on.

    Raises:
        InputError: If `oracle` is a bare circuit, or the wires do not suit the window.

    >>> shot = qlearn.Tapered(size=26, half_width=0.1)
    >>> wires = range(1, 1 + shot.extra_wires)
    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit():
    ...     qlearn.templates.TaperedAmplitudeEstimation(qlearn.Oracle.bernoulli(0.3), wires, shot)
    ...     return qml.probs(wires=wires)
    >>> print(f"{np.sin(shot.angle(circuit().argmax())) ** 2:.1f}")
    0.3
    """

    def __init__(
        self, oracle: OracleLike | Circuit, estimation_wires: WiresLike, shot: Tapered
    ) -> None:
        check_window(shot, estimation_wires)
        super().__init__(oracle, estimation_wires, shot=shot)

    @staticmethod
    def _around(oracle: GroverGates, extra: list[Hashable], shot: Tapered) -> Gates:
        return [*oracle.forward, *tapered_reading(oracle, extra, shot)]


def tapered_reading(oracle: GroverGates, extra: list[Hashable], shot: Tapered) -> Gates:
    """The estimate of a state that is already in the oracle's plane. It costs M queries."""
    half = 2 ** (len(extra) - 1)
    # The top qubit weighs only what the window needs, so no query is spent on empty slots.
    top = shot.size - half
    weights = [top, *(half >> place for place in range(1, len(extra)))]
    slots = np.concatenate([shot.window[:half], np.zeros(half - top), shot.window[half:]])

    gates = [qml.MottonenStatePreparation(slots, extra)]
    step = oracle.step()
    for wire, weight in zip(extra, weights, strict=True):
        if weight > 1:
            # Z Q Z = Q†: the two branches turn opposite ways, for twice the phase a query.
            turn_round = oracle.flip_good(wire)
            gates += turn_round + step * (weight // 2) + turn_round
        if weight % 2:
            gates += oracle.step_back(wire)
        gates.append(qml.PhaseShift(weight * shot.offset, wire))
    return gates + controlled_addition(top, extra[0], extra[1:]) + inverse_fourier(extra)


def check_window(shot: Tapered, estimation_wires: WiresLike) -> None:
    if checks.count("The window's size", shot.size, low=2) % 2:
        raise InputError(f"The window's size must be even, not {shot.size}.")
    checks.number("half_width", shot.half_width, 0, np.pi / 2, strict=True)
    if len(Wires(estimation_wires)) != shot.extra_wires:
        raise InputError(f"A window of {shot.size} needs {shot.extra_wires} estimation wires.")
