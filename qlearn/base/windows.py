"""Slepian windows: the amplitudes that put the most of a phase estimate within ±ε."""

import math
from functools import lru_cache

import numpy as np
from scipy.linalg import eigh_tridiagonal

from qlearn.base.angles import Floats
from qlearn.base.errors import TooLargeError

MAX_WINDOW_SIZE = 2**24
# Below this, rounding in the concentration is no longer small beside the miss probability.
MIN_WINDOW_MISS = 1e-12
_SHORT = 128
# About how fast the logarithm of the miss probability falls with size × half_width.
_SLOPE = 1.7


@lru_cache(maxsize=64)
def slepian(size: int, half_width: float) -> Floats:
    """The unit-norm window of `size` points that best confines the angle to ±`half_width`."""
    # Slepian's tridiagonal matrix has the same eigenvectors as the concentration problem.
    index = np.arange(size)
    diagonal = ((size - 1) / 2 - index) ** 2 * math.cos(2 * half_width)
    beside = index[1:] * (size - index[1:]) / 2
    _, vectors = eigh_tridiagonal(diagonal, beside, select="i", select_range=(size - 1, size - 1))
    window = np.abs(vectors[:, 0])
    window.flags.writeable = False
    return window


def miss_probability(window: Floats, half_width: float) -> float:
    """The chance that a shot with this window, at a random offset, errs by over `half_width`."""
    size = len(window)
    power = np.abs(np.fft.rfft(window, 2 << (size - 1).bit_length())) ** 2
    correlation = np.fft.irfft(power)[:size]
    lags = np.arange(1, size)
    inside = 2 * half_width * correlation[0]
    inside += 2 * np.sum(correlation[1:] * np.sin(2 * half_width * lags) / lags)
    return float(1 - inside / np.pi)


@lru_cache(maxsize=4096)
def window_size(half_width: float, delta: float) -> int:
    """The smallest even size whose window misses ±`half_width` with probability at most `delta`."""
    # The miss probability depends on little but size × half_width, so a short window finds that.
    product = 1 - math.log(delta) / 2
    if product / half_width > 2 * _SHORT:
        for _ in range(4):
            width = product / _SHORT
            miss = miss_probability(slepian.__wrapped__(_SHORT, width), width)
            product = max(product + math.log(max(miss, 1e-16) / delta) / _SLOPE, product / 8)
    if product / half_width > MAX_WINDOW_SIZE:
        raise TooLargeError(
            f"A precision of {half_width:.3g} needs a window of {product / half_width:.3g} points, "
            f"and the limit is {MAX_WINDOW_SIZE:,}. Ask for a larger epsilon or tolerance."
        )

    # Newton steps on the logarithm, inside a bracket.
    too_small, enough = 0, math.inf
    guess = product / half_width
    while enough - too_small > 2:
        size = int(min(max(2 * math.ceil(guess / 2), too_small + 2), enough - 2))
        miss = miss_probability(slepian(size, half_width), half_width)
        if miss <= delta:
            enough = size
        else:
            too_small = size
        guess = size + math.log(max(miss, 1e-16) / delta) / (_SLOPE * half_width)
    return int(enough)
