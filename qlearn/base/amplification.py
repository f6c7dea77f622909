"""Closed forms of one step of amplitude amplification with matched phases φ.

The step multiplies the leader's probability p by ϱ and every other probability by ς. Functions
take their array library as `xp`, so that the same formulas serve NumPy and differentiation.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qlearn.base import checks
from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import InputError


class Plan(NamedTuple):
    """One round's amplification, for each trial."""

    #: The probabilities before amplification, shaped (trials, arms).
    base: Floats
    leader: Indices
    sigma: Floats

    def law(self) -> Floats:
        """ς times the base, with all that this frees on the leader."""
        if len(self.base) == 1:
            # A live loop has one trial, and scalars are five times faster than arrays of one.
            law = self.base * (ratio := self.sigma.item())
            law[0, self.leader.item()] += 1 - ratio
            return law
        law = self.base * self.sigma[:, None]
        law[np.arange(len(law)), self.leader] += 1 - self.sigma
        return law


def sigma(phi: Any, p: Any, xp: Any = np) -> Any:
    return (1 - 4 * p * xp.sin(phi / 2) ** 2) ** 2


def rho(phi: Any, p: Any, xp: Any = np) -> Any:
    # (1 − (1 − p) ς) / p, with the division carried out so that p = 0 is no special case.
    versine = 2 * xp.sin(phi / 2) ** 2
    return sigma(phi, p, xp) + 4 * versine * (1 - p * versine)


def least_sigma(p: Any) -> Any:
    return ((1.0 - 4.0 * p) * (p < 0.25)) ** 2


def paper_sigma(p: Any, disparity: Any) -> Any:
    """Proposition 1: the disparity in [0, 1], mapped onto the range that ς can reach."""
    least = least_sigma(p)
    return least + (1.0 - least) * disparity


def phase_of(ratio: Any, p: Any, xp: Any = np) -> Any:
    """The φ of the monotone range whose ς is nearest to `ratio`."""
    share = (1 - root(ratio, xp)) / (4 * xp.where(p > 0, p, 1.0))
    return -2 * xp.arctan2(root(share, xp), root(1 - share, xp))


def reflect(good: Any, bad: Any, turn: Any, p: Any) -> tuple[Any, Any]:
    """Apply U(φ, Ψ₀), with `turn` = exp(iφ), to the factors on Ψ₀'s good and bad amplitudes.

    Unlike the amplitudes, which hold √p, these factors are polynomials in p.
    """
    shift = (turn - 1) * (p * good + (1 - p) * bad)
    return good + shift, bad + shift


def fixed_point_phases(numbers: Any, least_p: Any, xp: Any = np) -> Any:
    """Yoder, Low and Chuang's (φ₁, φ₂) for the steps with these `numbers`, which are 1 to n."""
    steps = len(numbers)
    order = xp.stack([steps + 1 - numbers, numbers], axis=-1)
    slopes = xp.tan(2 * np.pi * order / (2 * steps + 1)) * xp.sqrt(least_p)[..., None, None]
    return -2 * xp.arctan2(1 + 0 * slopes, slopes)


def root(value: Any, xp: Any) -> Any:
    """√value, and 0 with slope 0 from 0 down, where the true slope is infinite."""
    return xp.where(value > 0, xp.sqrt(xp.where(value > 0, value, 1.0)), 0.0)


@dataclass(frozen=True)
class PhaseRule:
    """A map from (p, disparity) to φ with four weights. The default weights are Proposition 1.

    It is Proposition 1 with the disparity D replaced by the logistic function of
    w₀ + w₁ logit D + w₂ p + w₃ p logit D, so φ never leaves the monotone range. Call it with
    the leader's probability p and the disparity, as arrays of any framework.

    Attributes:
        weights: The four weights.

    Raises:
        InputError: If the weights are not four finite numbers.

    >>> print((qlearn.phase.PhaseRule()(0.5, 0.25) / np.pi).round(4))
    -0.3333
    """

    weights: Sequence[float] = (0.0, 1.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        if np.asarray(self.weights, dtype=object).shape != (4,):
            raise InputError(f"A phase rule needs a list of 4 weights, not {self.weights!r}.")
        weights = tuple(checks.number("A rule's weight", weight) for weight in self.weights)
        object.__setattr__(self, "weights", weights)

    def __call__(self, p: Any, disparity: Any) -> Any:
        xp: Any = np
        if not all(type(each) in (np.ndarray, np.float64, float, int) for each in (p, disparity)):
            # `qlearn.phase`, which users take this class from, has imported it.
            xp = sys.modules["pennylane"].math
            zero = 0 * (p + disparity)
            p, disparity = p + zero, disparity + zero
        return phase_of(rule_sigma(self.weights, p, disparity, xp), p, xp)


def rule_sigma(weights: Any, p: Any, disparity: Any, xp: Any = np) -> Any:
    """The ς of a `PhaseRule` with these weights."""
    logit = xp.log((disparity + 1e-12) / (1 - disparity + 1e-12))
    score = weights[0] + weights[1] * logit + p * (weights[2] + weights[3] * logit)
    return paper_sigma(p, (1 + xp.tanh(score / 2)) / 2)
