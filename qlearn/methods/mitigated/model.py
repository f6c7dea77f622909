"""The model of fading fringes. See "The model" in docs/theory/mitigation.md.

With S = exp(−γ(n − 1)), a shot of n queries succeeds with the chance

    trough × (S + z)/2 + crest × (S − z)/2 + asymptote × (1 − S) + lag × (√S − S) ± slack,

where the signal z is S cos 2nθ if the noise damps both axes of the Grover plane alike. The four
*levels* enter linearly, and odd and even depths each have their own. In the arrays here, the last
axis is for depths and the one before it for hypotheses.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qlearn.base.angles import RIGHT_ANGLE, Floats

#: The queries in one shot, negated for a shifted one.
Depths = NDArray[np.int_]

#: The largest standard deviation among the chances of one depth's twirls.
SCATTER = 0.03
#: Past this decay a run makes no claim, since the first query alone may break the levels' limits.
FASTEST_DECAY = 0.25
#: The limits of the trough, the crest, the asymptote and the lag, at even and at odd depths.
LOWEST_LEVELS = np.array([[0, 0], [0.85, 0.85], [0.25, 0], [-0.5, -0.5]]).reshape(4, 1, 2)
HIGHEST_LEVELS = np.array([[0.15, 0.15], [1, 1], [1, 1], [0.5, 0.5]]).reshape(4, 1, 2)
# The slack's constants hold exactly simulated devices. See tests/benchmarks/noise_coverage.py.
_LEAST_SLACK, _FADED_SLACK, _LEAST_SINE = 0.003, 0.003, 0.3


class Hypotheses(NamedTuple):
    """The unknowns that do not enter linearly, as arrays that broadcast together."""

    #: θ, for the noiseless mean sin²θ.
    angles: Floats
    #: γ, the mean of the two axes' decay rates for one query.
    decays: Floats
    #: κ, from −1 to 1. The axis of good and bad decays at γ(1 − κ), and the other at γ(1 + κ).
    anisotropies: Floats

    def at(self, index: NDArray[np.int_] | np.integer) -> "Hypotheses":
        return Hypotheses._make(column[index] for column in self)


def basis(hypotheses: Hypotheses, depths: Depths) -> Floats:
    """What multiplies the trough, the crest, the asymptote and the lag."""
    kept = np.exp(-hypotheses.decays[..., None] * (abs(depths) - 1))
    signal = _signal(hypotheses, depths)
    terms = (kept + signal) / 2, (kept - signal) / 2, 1 - kept, np.sqrt(kept) - kept
    return np.array(np.broadcast_arrays(*terms))


def chances(basis: Floats, levels: Floats, depths: Depths) -> Floats:
    return np.einsum("khd,khd->hd", basis[: len(levels)], levels[..., depths % 2])


def _signal(hypotheses: Hypotheses, depths: Depths) -> Floats:
    """S uᵀMᵐv, for the Bloch vector v that m Grover steps act on and the axis u that is read.

    A step is M = H R(4θ) H with H = diag(eᵏ, e⁻ᵏ) and k = κγ. Its determinant is 1, so with x for
    half its trace, Mᵐ = Tₘ(x) + Uₘ₋₁(x) (M − x) in Chebyshev's polynomials.
    """
    angles, decays, anisotropies = (each[..., None] for each in np.broadcast_arrays(*hypotheses))
    steps, log_kept = _steps(depths), -decays * (abs(depths) - 1)
    cos, sin, skew = np.cos(2 * angles), np.sin(2 * angles), 2 * anisotropies * decays
    turn_cos, turn_sin = cos**2 - sin**2, 2 * sin * cos
    first, second = _chebyshev(turn_cos * np.cosh(skew), steps, log_kept)
    stretch = turn_cos * np.sinh(skew)
    # uᵀv and uᵀ(M − x)v, for a shot that is even, odd or shifted.
    along = np.concatenate([turn_cos, cos, cos**3 + sin**2], axis=-1)
    turned = np.concatenate([turn_sin, sin, sin * cos * (cos - 1)], axis=-1)
    mirrored = np.concatenate([np.ones_like(cos), along[..., 1:]], axis=-1)
    kind = depths % 2 + (depths < 0)
    return first * along[..., kind] + second * (stretch * mirrored - turn_sin * turned)[..., kind]


def _steps(depths: Depths) -> Depths:
    """The whole Grover steps of a shot, apart from a shifted one."""
    return (abs(depths) - 1) // 2 - (depths < 0)


def _chebyshev(x: Floats, steps: Depths, log_scale: Floats) -> tuple[Floats, Floats]:
    """Tₘ(x) and Uₘ₋₁(x), each times exp(`log_scale`). Past |x| = 1 they grow, and do not turn."""
    # The offset keeps sin mω / sin ω defined at |x| = 1.
    size, is_negative = abs(x), x < 0
    rate = np.arccos(np.minimum(size, 1)) + 1e-12
    scale, phases = np.exp(log_scale), rate * steps
    first, second = scale * np.cos(phases), scale * np.sin(phases) / np.sin(rate)
    if (is_overdamped := size[..., 0] > 1).any():
        rate = np.arccosh(size[is_overdamped])
        rising = np.exp(log_scale[is_overdamped] + rate * steps) / 2
        falling = np.expm1(-2 * rate * steps)
        first[is_overdamped] = rising * (2 + falling)
        second[is_overdamped] = -rising * falling / np.sinh(rate)
    signs = np.where(is_negative, 1 - 2 * (steps % 2), 1)
    return signs * first, np.where(is_negative, -signs, 1) * second


def slack(lower: Hypotheses, upper: Hypotheses, depths: Depths) -> Floats:
    """How far a chance may be from the model's curve: the most in a box with these corners.

    "The slack" in the theory page says what each term stands for.
    """
    decay, later = np.minimum(upper.decays, FASTEST_DECAY)[..., None], abs(depths) - 1
    sin = np.minimum(np.sin(2 * lower.angles), np.sin(2 * upper.angles))[..., None]
    faded = -np.expm1(-decay * later)
    others = (_LEAST_SLACK + _FADED_SLACK * faded) / np.maximum(sin, _LEAST_SINE)
    from_the_ends = np.minimum(upper.angles, RIGHT_ANGLE - lower.angles)[..., None]
    shift = np.minimum(decay, from_the_ends) * np.sqrt(1 - sin**2) / 2
    phase = shift * np.exp(-lower.decays[..., None] * later / 2)
    return (others + phase) * (2 - depths.clip(0) % 2)


def interpolation_errors(lower: Hypotheses, upper: Hypotheses, depths: Depths) -> Floats:
    """For each of θ, γ and κ, how far a curve in a box can be from the mixtures of its corners.

    A function leaves its chord by at most h²/8 times its second derivative. The theory page
    derives the bounds on those under "No hypothesis is sampled".
    """
    (left, slow, least), (right, fast, most) = (np.array(end)[..., None] for end in (lower, upper))
    queries, steps = abs(depths), _steps(depths)
    anisotropy, kept = np.maximum(abs(least), abs(most)), np.exp(-slow * (queries - 1))
    # The least |sin 4θ| in the box, which is 0 at a mean of 0, ½ or 1.
    sin = np.minimum(abs(np.sin(4 * left)), abs(np.sin(4 * right)))
    sin *= np.floor(4 * left / np.pi) == np.floor(4 * right / np.pi)
    cos, skew = np.sqrt(1 - sin**2), 2 * anisotropy * fast
    stretch = cos * np.sinh(skew)
    # Where the step still turns the plane, M is similar to a rotation, with the condition number E.
    turns = stretch < sin
    turn = np.sqrt(np.where(turns, sin**2 - stretch**2, 1))
    q, u = stretch / turn, cos * np.cosh(skew) / turn
    turning = kept * np.where(turns, (q + np.sqrt(1 + q**2)) ** 3, 1)
    size = np.exp(-slow * (1 - anisotropy) * (queries - 1))
    size = np.where(turns, np.minimum(size, turning), size)
    averaged = turning * ((steps * q + u) ** 2 + steps * u + q * (1 + 2 * u**2))
    fading = size * ((1 + anisotropy) * (queries - 1)) ** 2 / 2
    second_derivatives = [
        2 * size * queries**2,
        (1.1 * kept + np.sqrt(kept) / 8) * (queries - 1) ** 2
        + fading / np.maximum(fading * slow**2, 1),
        2 * fast**2 * np.minimum(size * steps**2, np.where(turns, averaged, np.inf)),
    ]
    widths = np.array([right - left, fast - slow, most - least])
    # Nor can a curve leave its chord by more than its range.
    return np.minimum(widths**2 / 8 * second_derivatives, 2 * size + np.sqrt(kept) / 2)
