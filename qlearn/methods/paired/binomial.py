"""E-values and confidence sequences from counts of successes, for means that may move."""

import numpy as np
from scipy.special import gammaln

from qlearn.base.angles import Floats

_CHORDS = 48
#: The stakes λ on one shot, for confidence sequences.
TILTS = 8 / 1.5 ** np.arange(40)
# The tilts' shares of the chance of failure. They sum to less than 1.
_TILT_SHARES = 8 / (np.arange(8, 48) * np.arange(9, 49))


def log_exponential(successes: Floats, shots: Floats, stakes: Floats) -> Floats:
    """ln h, where h estimates exp(stake × mean) from a count, and is not too high on average.

    For x successes in n shots and a stake a, h = Σₖ aᵏ/k! · C(x, k)/C(n, k). The result has a row
    for each count and a column for each stake. The terms are log-concave in k, so chords through
    some of them bound the sum from below, and miss less than 0.02 nats.
    """
    # Many arms have few distinct counts.
    counts, places = np.unique(successes + 1j * shots, return_inverse=True)
    x, n, a = counts.real[:, None, None], counts.imag[:, None, None], stakes[:, None]
    peak = 2 * a * x / (n + a + np.sqrt((n - a) ** 2 + 4 * a * (n - x)))
    deviation = (1 / (peak + 1) + 1 / (x - peak + 1) - 1 / (n - peak + 1)) ** -0.5
    stride = np.ceil(9 * deviation / _CHORDS)
    first = np.maximum(np.round(peak) - stride * (_CHORDS // 2), 0)
    knots = np.minimum(first + stride * np.arange(_CHORDS + 1), x + 1)
    k = np.minimum(knots, x)
    terms = k * np.log(a) - gammaln(k + 1) - gammaln(x - k + 1) + gammaln(n - k + 1)
    lengths = np.diff(knots)
    middles = terms[..., :-1] + np.diff(terms) * (lengths - 1) / (2 * np.maximum(np.diff(k), 1))
    top = terms.max(axis=-1, keepdims=True)
    total = np.sum(lengths * np.exp(middles - top), axis=-1, keepdims=True)
    return (np.log(total) + top + gammaln(x + 1) - gammaln(n + 1))[places, :, 0]


def lower_bound(successes: Floats, shots: Floats, failure: float) -> Floats:
    """A confidence sequence for the shots' average mean: Chernoff's bound at the best tilt."""
    exponents = TILTS * successes[:, None] + np.log(_TILT_SHARES * failure)
    bounds = np.expm1(exponents / np.maximum(shots, 1)[:, None]) / np.expm1(TILTS)
    return np.maximum(bounds.max(axis=1), 0.0)
