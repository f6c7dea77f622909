"""Several steps of amplification, each with its own two phases: closed forms, known schedules."""

import math
from typing import NamedTuple

import numpy as np
import pennylane as qml

from qlearn.base import amplification, checks
from qlearn.base.errors import InputError
from qlearn.base.gradients import nan_unless
from qlearn.circuits.tensors import Tensor, known, real, together
from qlearn.templates.amplification import as_schedule

_MOST_STEPS = 10**6


class Ratios(NamedTuple):
    """The factors by which a schedule multiplies probabilities."""

    #: ϱ, the factor on each outcome that succeeds.
    rho: Tensor
    #: ς, the factor on each outcome that fails.
    sigma: Tensor


def success(phases: Tensor, p: Tensor) -> Tensor:
    """The probability that `templates.AmplitudeAmplification` succeeds, if its oracle does with p.

    Args:
        phases: A row (φ₁, φ₂) for each step. Axes before those two broadcast against p.
        p: The oracle's probability of success, or an array of them.

    Returns:
        ϱ p, in the framework of the arguments, and differentiable in both.

    Raises:
        InputError: If `phases` has another shape, or p is outside [0, 1].

    >>> qlearn.phase.success([[np.pi, np.pi]], [0.1, 0.25]).round(3).tolist()
    [0.676, 1.0]
    """
    phases, p = together(as_schedule(phases), real("p", p, 0, 1))
    return ratios(phases, p).rho * p


def ratios(phases: Tensor, p: Tensor) -> Ratios:
    """ϱ and ς of a whole schedule. For one step with equal phases, they are `rho` and `sigma`.

    Args:
        phases: A row (φ₁, φ₂) for each step. Axes before those two broadcast against p.
        p: The oracle's probability of success, or an array of them. It may be 0 or 1.

    Returns:
        `rho` and `sigma`, in the framework of the arguments, and differentiable in both.

    Raises:
        InputError: If `phases` has another shape, or p is outside [0, 1].

    >>> rho, sigma = qlearn.phase.ratios(qlearn.phase.grover_schedule(2), 0.0)
    >>> print(rho.round(6), sigma.round(6))
    25.0 1.0
    """
    phases, p = together(as_schedule(phases), real("p", p, 0, 1))
    shapes = tuple(qml.math.shape(phases)[:-2]), tuple(qml.math.shape(p))
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(
            "A batch of schedules, shaped {}, does not broadcast against p, shaped {}. For every "
            "pair, add an axis: phases[:, None].".format(*shapes)
        ) from None
    turns = qml.math.cos(phases) + 1j * qml.math.sin(phases)
    # A sum over the phases gives a schedule of no steps the shape of its batch.
    good = bad = 1 + 0j * (p + qml.math.sum(phases, axis=(-2, -1)))
    for step in range(qml.math.shape(phases)[-2]):
        good, bad = amplification.reflect(turns[..., step, 0] * good, bad, turns[..., step, 1], p)
    return Ratios(*(qml.math.real(each) ** 2 + qml.math.imag(each) ** 2 for each in (good, bad)))


def grover_schedule(steps: int) -> Tensor:
    """Grover's schedule, in which every phase is π. It overshoots if p is larger than thought.

    Args:
        steps: The number of steps.

    Returns:
        The phases, shaped (steps, 2).

    Raises:
        InputError: If `steps` is not a count.

    >>> qlearn.phase.grover_schedule(2).round(2).tolist()
    [[3.14, 3.14], [3.14, 3.14]]
    """
    return np.full((checks.count("steps", steps, 0, _MOST_STEPS), 2), np.pi)


def exact_schedule(p: Tensor, steps: int | None = None) -> Tensor:
    """Long's schedule, which succeeds with certainty if p is known.

    Every phase is 2 arcsin(sin(π / (4n + 2)) / √p), for n steps.

    Args:
        p: The oracle's probability of success, above 0, or an array of them.
        steps: By default the fewest that reach certainty. It is needed under `jit` and `vmap`.

    Returns:
        The phases, shaped (…, steps, 2), and differentiable in p.

    Raises:
        InputError: If p is outside (0, 1], or these steps cannot reach certainty.

    >>> phases = qlearn.phase.exact_schedule(0.05)
    >>> print(len(phases), qlearn.phase.success(phases, 0.05).round(12))
    3 1.0
    """
    p = real("p", p, 0, 1)
    if (values := known(p)) is not None:
        least = checks.number("p", values.min(initial=1), 0, strict=True)
        # Rounding must not add a step where Grover's own steps are exact, as at p = ¼.
        fewest = math.ceil(math.pi / 4 / math.asin(math.sqrt(least)) - 0.5 - 1e-9)
        steps = fewest if steps is None else steps
        if checks.count("steps", steps, 0) < fewest:
            raise InputError(f"From p = {least:g}, certainty takes {fewest} steps, not {steps}.")
    elif steps is None:
        raise InputError("Under jit and vmap, the number of steps cannot follow p. Set steps=.")
    steps = checks.count("steps", steps, 0, _MOST_STEPS)
    reach = math.sin(math.pi / (4 * steps + 2))
    if values is None:
        p = nan_unless(p >= reach**2 * (1 - 1e-6), p)
    phi = 2 * qml.math.arctan2(reach + 0 * p, amplification.root(p - reach**2, qml.math))
    phi, ones = together(phi, np.ones((steps, 2)))
    return phi[..., None, None] * ones


def fixed_point_schedule(steps: int, least_p: Tensor) -> Tensor:
    """The fixed-point schedule of Yoder, Low and Chuang, which cannot overshoot.

    For every p of at least `least_p` it fails with probability at most
    1 / cosh²((2n + 1) artanh √least_p). No schedule of n steps has a lower such bound.

    Args:
        steps: The number of steps, n.
        least_p: The least probability of success that the oracle may have, or an array of them.

    Returns:
        The phases, shaped (…, steps, 2), and differentiable in `least_p` above 0.

    Raises:
        InputError: If `least_p` is outside [0, 1].

    >>> phases = qlearn.phase.fixed_point_schedule(3, 0.1)
    >>> print(qlearn.phase.success(phases, np.linspace(0.1, 1, 1000)).min().round(3))
    0.96
    """
    steps = checks.count("steps", steps, 0, _MOST_STEPS)
    least_p, numbers = together(real("least_p", least_p, 0, 1), np.arange(1, steps + 1))
    return amplification.fixed_point_phases(numbers, least_p * np.float64(1), qml.math)
