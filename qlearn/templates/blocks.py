"""Lists of gates that the templates are made of. Nothing here queues anything."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operator

from qlearn.circuits.tensors import Tensor

Gates = list[Operator]

# Simulators apply a diagonal gate, or a phase with many controls, as a dense matrix.
_MAX_DENSE_WIRES = 10


def is_diagonal_cheaper(width: int, outcomes: int) -> bool:
    """A diagonal on n wires costs 2^n CNOTs whatever it holds, and one outcome about 16 n."""
    return width >= 3 and 2**width <= 16 * width * outcomes


@qml.QueuingManager.stop_recording()
def sign_flip(outcomes: Sequence[int], wires: Sequence[Any], control: Any = None) -> Gates:
    """Flip the sign of these readings of `wires`, where `control`, if there is one, reads 1."""
    if control is not None:
        return sign_flip([outcome + 2 ** len(wires) for outcome in outcomes], [control, *wires])
    width = len(wires)
    if width <= _MAX_DENSE_WIRES and is_diagonal_cheaper(width, len(outcomes)):
        signs = np.ones(2**width)
        signs[list(outcomes)] = -1
        return [qml.DiagonalQubitUnitary(signs, wires)]
    flip = qml.ctrl(qml.Z(wires[-1]), wires[:-1]) if width > 1 else qml.Z(wires[0])
    return [gate for outcome in outcomes for gate in on_outcome([flip], outcome, wires)]


@qml.QueuingManager.stop_recording()
def phase_shift(phi: Tensor, outcome: int, wires: Sequence[Any]) -> Gates:
    """Multiply one reading of `wires` by exp(iφ)."""
    *controls, target = wires
    gates = []
    while len(controls) >= _MAX_DENSE_WIRES:
        # A controlled RZ(φ) is the controlled phase, less φ/2 where all the controls read 1.
        flip, phi = qml.MultiControlledX([*controls, target]), phi / 2
        gates += [qml.RZ(phi, target), flip, qml.RZ(-phi, target), flip]
        *controls, target = controls
    shift = qml.PhaseShift(phi, target)
    return on_outcome([*gates, qml.ctrl(shift, controls) if controls else shift], outcome, wires)


def on_outcome(on_ones: Gates, outcome: int, wires: Sequence[Any]) -> Gates:
    """Gates that do to `outcome` what `on_ones` do to the reading 1…1."""
    bits = format(outcome, f"0{len(wires)}b")
    zeros = [qml.X(wire) for wire, bit in zip(wires, bits, strict=True) if bit == "0"]
    return [*zeros, *on_ones, *zeros]


@qml.QueuingManager.stop_recording()
def inverse(gates: Sequence[Operator]) -> Gates:
    return [qml.adjoint(gate, lazy=False) for gate in reversed(gates)]


@qml.QueuingManager.stop_recording()
def inverse_fourier(wires: Sequence[Any]) -> Gates:
    """As gates, because default.qubit would build `adjoint(QFT)` as a dense matrix."""
    width = len(wires)
    gates = [qml.SWAP([wires[place], wires[-1 - place]]) for place in range(width // 2)]
    for target in reversed(range(width)):
        gates += [
            qml.ControlledPhaseShift(
                -np.pi / 2 ** (source - target), [wires[source], wires[target]]
            )
            for source in range(target + 1, width)
        ]
        gates.append(qml.Hadamard(wires[target]))
    return gates


@qml.QueuingManager.stop_recording()
def controlled_addition(addend: int, control: Any, wires: Sequence[Any]) -> Gates:
    """Add `addend` modulo 2^n to `wires` where `control` reads 1, by phases in Fourier space."""
    if addend % 2 ** len(wires) == 0:
        return []
    back = inverse_fourier(wires)
    phases = [
        qml.ControlledPhaseShift(np.pi * addend / 2**place % (2 * np.pi), [control, wire])
        for place, wire in enumerate(wires)
    ]
    return [*inverse(back), *phases, *back]


class GroverGates:
    """The parts of Q = (2 A|0⟩⟨0|A† − I) Z_good, for an oracle A given as gates."""

    def __init__(
        self, forward: Gates, wires: Sequence[Any], measured: Sequence[Any], good: Sequence[int]
    ) -> None:
        self.forward = forward
        self.backward = inverse(forward)
        self.wires, self.measured, self.good = list(wires), list(measured), tuple(good)

    def flip_good(self, control: Any = None) -> Gates:
        return sign_flip(self.good, self.measured, control)

    @qml.QueuingManager.stop_recording()
    def reflection(self, control: Any = None) -> Gates:
        """Only the flip in the middle is controlled: without it, A undoes A†."""
        # Under a control the overall sign is a relative one; without it μ reads as 1 − μ.
        sign = qml.GlobalPhase(np.pi) if control is None else qml.Z(control)
        return [*self.backward, *sign_flip([0], self.wires, control), *self.forward, sign]

    def step(self, control: Any = None) -> Gates:
        return self.flip_good(control) + self.reflection(control)

    def step_back(self, control: Any = None) -> Gates:
        return self.reflection(control) + self.flip_good(control)
