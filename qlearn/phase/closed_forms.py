"""One step with equal phases: its ratios, and the phase of the QAA paper's Proposition 1.

Every function broadcasts, and is differentiable in Autograd, JAX and Torch.
"""

import numpy as np
import pennylane as qml
from numpy.polynomial import polynomial

from qlearn.base import amplification, checks
from qlearn.base.amplification import root
from qlearn.circuits.tensors import Tensor, real, together

# With v = 1 − cos φ, each ratio is 1 + a(p) v + b(p) v². These are the coefficients of a and b.
_SIGMA = (0, -4), (0, 0, 4)
_RHO = (4, -4), (0, -4, 4)


def sigma(phi: Tensor, p: Tensor) -> Tensor:
    """ς = (1 − 2p(1 − cos φ))², the factor on the probability of each arm but the leader.

    Args:
        phi: The step's phase φ.
        p: The leader's probability before the step.

    Returns:
        ς, in the framework of the arguments.

    Raises:
        InputError: If φ is not a finite real number, or p is outside [0, 1].

    >>> print(qlearn.phase.sigma(-np.pi / 3, 0.5).round(6))
    0.25
    """
    return amplification.sigma(*_checked(phi, p), qml.math)


def rho(phi: Tensor, p: Tensor) -> Tensor:
    """ϱ = (1 − (1 − p) ς) / p, the factor on the leader's probability, and its limit at p = 0.

    Its arguments and errors are those of `sigma`.

    Returns:
        ϱ, in the framework of the arguments.

    >>> print(qlearn.phase.rho(-np.pi / 3, 0.5).round(6))
    1.75
    """
    return amplification.rho(*_checked(phi, p), qml.math)


def sigma_derivative(phi: Tensor, p: Tensor, in_phi: int = 1, in_p: int = 0) -> Tensor:
    """A derivative of ς, in closed form.

    Args:
        phi: The step's phase φ.
        p: The leader's probability before the step.
        in_phi: How often to differentiate in φ, from 0 to 64.
        in_p: Likewise in p.

    Returns:
        The derivative, in the framework of the arguments.

    Raises:
        InputError: If an argument is outside its range.

    >>> print(qlearn.phase.sigma_derivative(-np.pi / 4, 0.5).round(6))
    1.0
    """
    return _derivative(_SIGMA, phi, p, in_phi, in_p)


def rho_derivative(phi: Tensor, p: Tensor, in_phi: int = 1, in_p: int = 0) -> Tensor:
    """A derivative of ϱ, in closed form. Its arguments and errors are those of `sigma_derivative`.

    Returns:
        The derivative, in the framework of the arguments.

    >>> print(qlearn.phase.rho_derivative(np.pi, 0.0, in_phi=0, in_p=1).round(6))
    -24.0
    """
    return _derivative(_RHO, phi, p, in_phi, in_p)


def least_sigma(p: Tensor) -> Tensor:
    """ς_min = max(1 − 4p, 0)², the least ς that one step can reach.

    Args:
        p: The leader's probability before the step.

    Returns:
        ς_min, which is 0 from p = ¼ up.

    Raises:
        InputError: If p is outside [0, 1].

    >>> qlearn.phase.least_sigma([0.125, 0.5]).tolist()
    [0.25, 0.0]
    """
    return amplification.least_sigma(real("p", p, 0, 1))


def monotone_range(p: Tensor) -> tuple[Tensor, Tensor]:
    """The phases (φ_min, 0) between which ς rises from ς_min to 1.

    Args:
        p: The leader's probability before the step.

    Returns:
        The two ends, each shaped like p.

    Raises:
        InputError: If p is outside [0, 1].

    >>> print(qlearn.phase.monotone_range(0.5)[0] / np.pi)
    -0.5
    """
    p = real("p", p, 0, 1)
    return -2 * qml.math.arctan2(1 + 0 * p, root(4 * p - 1, qml.math)), 0 * p


def select(p: Tensor, disparity: Tensor) -> Tensor:
    """Proposition 1's phase: the φ of the monotone range with ς = ς_min + (1 − ς_min) disparity.

    Args:
        p: The leader's probability.
        disparity: The other arms' mean probability over the leader's. The ends 0 and 1 count as
            clipped values, in which the slope is 0.

    Returns:
        The phase φ, between −π and 0.

    Raises:
        InputError: If either is outside [0, 1].

    >>> print((qlearn.phase.select(0.5, 0.25) / np.pi).round(4))
    -0.3333
    """
    p, disparity = together(real("p", p, 0, 1), real("disparity", disparity, 0, 1))
    # The clipping below would hide a NaN, which marks a bad argument under jit.
    zero = 0 * (p + disparity)
    disparity = qml.math.where(disparity > 0, qml.math.where(disparity < 1, disparity, 1.0), 0.0)
    # (1 − √ς)/(4p), in a form that neither cancels nor divides by p near 0.
    room = qml.math.where(p < 0.25, 2 - 4 * p, 0.25 / qml.math.where(p < 0.25, 1.0, p))
    amplitude = root(amplification.paper_sigma(p, disparity), qml.math)
    sine_squared = room * (1 - disparity) / (1 + amplitude)
    sine, cosine = root(sine_squared, qml.math), root(1 - sine_squared, qml.math)
    return -2 * qml.math.arctan2(sine, cosine + zero)


def _checked(phi: Tensor, p: Tensor) -> tuple[Tensor, Tensor]:
    phi, p = together(real("phi", phi), real("p", p, 0, 1))
    return phi, p


def _derivative(coefficients: tuple, phi: Tensor, p: Tensor, in_phi: int, in_p: int) -> Tensor:
    phi, p = _checked(phi, p)
    in_phi, in_p = checks.count("in_phi", in_phi, 0, 64), checks.count("in_p", in_p, 0, 64)
    a, b = (
        sum(float(term) * p**power for power, term in enumerate(polynomial.polyder(each, in_p)))
        for each in coefficients
    )
    once, twice = (k**in_phi * qml.math.cos(k * phi + in_phi * np.pi / 2) for k in (1.0, 2.0))
    constant = float(in_phi == 0)
    versine, square = constant - once, 1.5 * constant - 2 * once + twice / 2
    return constant * (in_p == 0) + a * versine + b * square
