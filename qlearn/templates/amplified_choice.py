"""The circuit of the amplitude-amplification bandit, for any number of arms.

Arm k is the basis state |k⟩, with the first wire most significant. All decomposes to RY, RZ and
CNOT. `qml.StatePrep` is never used, since some devices run it in mid-circuit as a reset.
"""

import numpy as np
import pennylane as qml
from pennylane.wires import Wires, WiresLike

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.gradients import is_traced, nan_unless
from qlearn.circuits.tensors import Tensor, known, real
from qlearn.templates.blocks import Gates
from qlearn.templates.multiplexers import diagonal_phase, state_preparation
from qlearn.templates.template import Template

# Rounding swamps the slope in a probability below this.
_NEAR_ZERO = 1e-14


def wires_for(arms: int) -> int:
    """The number of qubits that hold this many arms."""
    return max(arms - 1, 1).bit_length()


class ArmState(Template):
    """Takes |0⟩ to Ψ₀ = Σ √p_k |k⟩, as a unitary that may stand anywhere in a circuit.

    Args:
        probabilities: The p_k of K arms, or a batch of such rows. They are trainable where they
            are above 0.
        wires: At least ⌈log₂ K⌉ wires, the first most significant.

    Raises:
        InputError: If the probabilities are no distribution, the wires are too few, or a gradient
            is taken in a probability of 0.

    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit():
    ...     qlearn.templates.ArmState([0.5, 0.3, 0.2], wires=[0, 1])
    ...     return qml.probs(wires=[0, 1])
    >>> circuit().round(3)
    array([0.5, 0.3, 0.2, 0. ])
    """

    num_params = 1
    ndim_params = (1,)

    def __init__(self, probabilities: Tensor, wires: WiresLike) -> None:
        super().__init__(_preparable(probabilities, wires), wires=wires)

    _gates = staticmethod(state_preparation)


class ArmPhase(Template):
    """U(φ, arm) = I + (exp(iφ) − 1) |arm⟩⟨arm|, which multiplies one basis state by exp(iφ).

    Args:
        phi: The trainable phase φ, or a batch of phases.
        arm: The number of the basis state.
        wires: Its wires, the first most significant.

    Raises:
        InputError: If the wires have no such basis state.

    >>> qml.matrix(qlearn.templates.ArmPhase(np.pi, 2, wires=[0, 1])).diagonal().real.round(3)
    array([ 1.,  1., -1.,  1.])
    """

    num_params = 1
    ndim_params = (0,)
    # The generator is a projector, so two shifts give the gradient for any number of wires.
    grad_method = "A"
    parameter_frequencies = ((1,),)

    def __init__(self, phi: Tensor, arm: int, wires: WiresLike) -> None:
        arm = checks.count("arm", arm, 0, 2 ** len(Wires(wires)) - 1)
        super().__init__(phi, wires=wires, arm=arm)

    @staticmethod
    def _gates(phi: Tensor, wires: Wires, arm: int) -> Gates:
        return diagonal_phase(phi, np.arange(2 ** len(wires)) == arm, wires)


class AmplifiedChoice(Template):
    """Prepares Ψ₀ = Σ √p_k |k⟩, and applies G = −U(φ₂, Ψ₀) U(φ₁, leader).

    U(φ, ψ) multiplies the state ψ by exp(iφ). Measuring then gives the leader with probability
    ϱ p_leader, and any other arm k with probability ς p_k: see `phase.rho` and `phase.sigma`.

    Args:
        phi1: The trainable phase on the leader, or a batch of phases.
        phi2: Likewise, the phase on Ψ₀.
        probabilities: The p_k, as for `ArmState`.
        leader: The number of the arm to amplify.
        wires: At least ⌈log₂ K⌉ wires, the first most significant.

    Raises:
        InputError: As `ArmState` does, or if `leader` is no arm.

    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit(phi):
    ...     qlearn.templates.AmplifiedChoice(phi, phi, [0.5, 0.3, 0.2], 0, [0, 1])
    ...     return qml.probs(wires=[0, 1])
    >>> circuit(-np.pi / 3).round(3)
    array([0.875, 0.075, 0.05 , 0.   ])
    """

    num_params = 3
    ndim_params = (0, 0, 1)

    def __init__(
        self, phi1: Tensor, phi2: Tensor, probabilities: Tensor, leader: int, wires: WiresLike
    ) -> None:
        law = _preparable(probabilities, wires)
        leader = checks.count("leader", leader, 0, qml.math.shape(law)[-1] - 1)
        super().__init__(phi1, phi2, law, wires=wires, leader=leader)

    @staticmethod
    def _gates(phi1: Tensor, phi2: Tensor, law: Tensor, wires: Wires, leader: int) -> Gates:
        # The law is not checked again: as an array, it no longer shows which zeros are constants.
        prepare = ArmState._unflatten([law], (wires, ()))
        return [
            prepare,
            ArmPhase(phi1, leader, wires),
            qml.adjoint(prepare),
            ArmPhase(phi2, 0, wires),
            prepare,
            qml.GlobalPhase(np.pi),
        ]


def as_law(probabilities: Tensor, batched: bool = False) -> Tensor:
    """`probabilities` as a checked array that is still differentiable."""
    law = real("probabilities", probabilities)
    shape, values = qml.math.shape(law), known(law)
    is_negative = values is not None and (values < 0).any()
    if not 1 <= len(shape) <= 1 + batched or shape[-1] < 2 or is_negative:
        raise InputError(
            f"probabilities must be two or more numbers, none negative, not {probabilities!r}."
        )
    if values is None:
        # The slack is wider than below, since this sum is rounded in the array's own precision.
        sums_to_1 = qml.math.abs(qml.math.sum(law, axis=-1)[..., None] - 1) < 1e-5
        return nan_unless(sums_to_1 & (law >= 0), law)
    for total in np.atleast_1d(values.sum(axis=-1, dtype=float)):
        if abs(total - 1) >= 1e-6:
            raise InputError(f"probabilities sum to {total:.7g}. Divide them by their sum.")
    return law


def _preparable(probabilities: Tensor, wires: WiresLike) -> Tensor:
    law = as_law(probabilities, batched=True)
    arms, width = qml.math.shape(law)[-1], len(Wires(wires))
    if (needed := wires_for(arms)) > width:
        raise InputError(f"{arms} arms need {needed} wires, not {width}. Give more wires.")
    preparable = real("probabilities", _with_finite_slopes(probabilities))
    # Under jit, this carries the NaN by which `as_law` marks what is no distribution.
    return preparable + 0 * law if known(law) is None else preparable


def _with_finite_slopes(probabilities: Tensor) -> Tensor:
    if isinstance(probabilities, list | tuple):
        return [_with_finite_slopes(part) for part in probabilities]
    if not is_traced(probabilities):
        return probabilities
    if (values := known(probabilities)) is None:
        # Compiled code cannot raise. This adds 0, with a slope of NaN where there is no other.
        zero = qml.math.where(probabilities < _NEAR_ZERO, 0 * probabilities, 1.0)
        return probabilities + 0 * qml.math.sqrt(zero)
    if values.min() < _NEAR_ZERO:
        raise InputError(
            "A gradient is taken in a probability of 0, where the amplitude √p has no finite "
            "slope. Keep it above 0, or give it as a constant in a list, as in [p, 1 - p, 0]. On "
            "an ideal device, phase.qnode, circuit_sigma and circuit_rho do have slopes there."
        )
    return probabilities


def may_be_trained_below(probabilities: Tensor, floor: float) -> bool:
    """Whether a gradient may be taken in a probability that is below `floor`."""
    if isinstance(probabilities, list | tuple):
        return any(may_be_trained_below(part, floor) for part in probabilities)
    if not is_traced(probabilities):
        return False
    values = known(probabilities)
    return values is None or values.min() < floor
