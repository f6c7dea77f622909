"""Rotations that depend on the reading of other wires, as RY, RZ and CNOT."""

from collections.abc import Hashable, Sequence

import numpy as np
import pennylane as qml
from pennylane.operation import Operator

from qlearn.base.amplification import root
from qlearn.circuits.tensors import Tensor, together


def state_preparation(probabilities: Tensor, wires: Sequence[Hashable]) -> list[Operator]:
    """Gates that take |0⟩ to Σ √p_k |k⟩. Each wire splits what the wires before it have left."""
    *batch, arms = qml.math.shape(probabilities)
    padding = np.zeros((*batch, 2 ** len(wires) - arms))
    padded = qml.math.concatenate(together(probabilities, padding), axis=len(batch))
    gates = []
    for level in range(len(wires)):
        halves = qml.math.sum(qml.math.reshape(padded, (*batch, 2**level, 2, -1)), axis=-1)
        zero, one = root(halves[..., 0], qml.math), root(halves[..., 1], qml.math)
        angles = 2 * qml.math.arctan2(one, qml.math.where(zero + one > 0, zero, 1.0))
        # A root drops a NaN, which under jit marks what is no distribution.
        angles = angles + 0 * qml.math.sum(halves, axis=-1)
        gates += _multiplexed(qml.RY, _gray_angles(angles), wires[: level + 1])
    return gates


def diagonal_phase(phi: Tensor, marked: np.ndarray, wires: Sequence[Hashable]) -> list[Operator]:
    """Gates that multiply each marked basis state by exp(iφ). Every angle is a multiple of φ."""
    weights = marked.astype(float)
    gates = []
    for level in reversed(range(len(wires))):
        pairs = weights.reshape(-1, 2)
        shares = _gray_angles(pairs[:, 1] - pairs[:, 0])
        gates += _multiplexed(qml.RZ, [phi * float(share) for share in shares], wires[: level + 1])
        weights = pairs.mean(axis=1)
    return [*gates, qml.GlobalPhase(-phi * float(weights[0]))]


def _gray_angles(angles: Tensor) -> Tensor:
    """The angles for `_multiplexed` that turn by `angles[..., c]` when the controls read c."""
    *batch, size = qml.math.shape(angles)
    # The Walsh-Hadamard transform, one bit at a time.
    for bit in range(size.bit_length() - 1):
        pairs = qml.math.reshape(angles, (-1, 2, size >> (bit + 1)))
        angles = qml.math.stack([pairs[:, 0] + pairs[:, 1], pairs[:, 0] - pairs[:, 1]], axis=1)
    steps = np.arange(size)
    return qml.math.T(qml.math.reshape(angles, (*batch, size)))[steps ^ (steps >> 1)] / size


def _multiplexed(rotation: type, angles: Tensor, wires: Sequence[Hashable]) -> list[Operator]:
    """Rotations of the last wire, between CNOTs from the others in the order of a Gray code."""
    *controls, target = wires
    gates = []
    for step in range(1, 2 ** len(controls) + 1):
        gates.append(rotation(angles[step - 1], target))
        if controls:
            lowest_bit = min((step & -step).bit_length(), len(controls))
            gates.append(qml.CNOT([controls[-lowest_bit], target]))
    return gates
