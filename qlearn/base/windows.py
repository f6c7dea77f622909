"""Slepian windows: the amplitudes that put the most of a phase estimate within ±ε."""

import math
from functools import lru_cache

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.errors import TooLargeError

MAX_WINDOW_SIZE = 2**24
# Below this, rounding in the concentration is no longer small beside the miss probability.
MIN_WINDOW_MISS = 1e-12
_SHORT_WINDOW = 128
# A much longer window is this one stretched. Up to this size × half_width, its miss probability is
# that of the best window to about ten digits.
_LONG_WINDOW, _MOST_STRETCHED_PRODUCT = 2**13, 7
# About how fast the logarithm of the miss probability falls with size × half_width.
_LOG_MISS_SLOPE = 1.7


@lru_cache(maxsize=64)
def slepian(size: int, half_width: float) -> tuple[Floats, float]:
    """The unit-norm window of `size` points that best confines the angle to ±`half_width`.

    With it comes the chance that a shot, at a random offset, errs by more.
    """
    if size > 4 * _LONG_WINDOW and size * half_width < _MOST_STRETCHED_PRODUCT:
        window = _stretched(_first_slepian(_LONG_WINDOW, size * half_width / _LONG_WINDOW), size)
    else:
        window = _first_slepian(size, half_width)
    window.flags.writeable = False
    return window, 1 - _concentration(window, half_width)


def _first_slepian(size: int, half_width: float) -> Floats:
    """The top eigenvector of the tridiagonal matrix that commutes with the concentration's.

    `scipy.signal.windows.dpss` gives the same, but importing it takes a second and 50 MB.
    """
    from scipy.linalg import eigh_tridiagonal

    places = np.arange(size, dtype=float)
    diagonal = ((size - 1) / 2 - places) ** 2 * math.cos(2 * half_width)
    beside = places[1:] * (size - places[1:]) / 2
    _, vectors = eigh_tridiagonal(diagonal, beside, select="i", select_range=(size - 1, size - 1))
    return vectors[:, 0] * np.sign(vectors.sum())


def _stretched(window: Floats, size: int) -> Floats:
    from scipy.interpolate import CubicSpline

    known, wanted = ((np.arange(points) + 0.5) / points for points in (len(window), size))
    stretched = CubicSpline(known, window)(wanted)
    return stretched / np.linalg.norm(stretched)


def _concentration(window: Floats, half_width: float) -> float:
    """The share of any window's power spectrum that lies within ±`half_width`."""
    from scipy import fft

    points = fft.next_fast_len(2 * len(window), real=True)
    spectrum, lags = fft.rfft(window, points), np.arange(1, len(window))
    overlaps = fft.irfft(spectrum.real**2 + spectrum.imag**2, points)[1 : len(window)]
    return float(2 * (half_width + np.sum(overlaps * np.sin(2 * half_width * lags) / lags)) / np.pi)


@lru_cache(maxsize=4096)
def window_size(half_width: float, delta: float) -> int:
    """The smallest even size whose window misses ±`half_width` with probability at most `delta`."""
    # The miss probability depends on little but size × half_width, so a short window finds that.
    product = 1 - math.log(delta) / 2
    for size in [_SHORT_WINDOW] * 5 + [_LONG_WINDOW] * 3:
        if product / half_width > 4 * size:
            _, miss = slepian.__wrapped__(size, product / size)
            step = math.log(max(miss, 1e-16) / delta) / _LOG_MISS_SLOPE
            product = max(product + step, product / 8)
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
        _, miss = slepian(size, half_width)
        if miss <= delta:
            enough = size
        else:
            too_small = size
        guess = size + math.log(max(miss, 1e-16) / delta) / (_LOG_MISS_SLOPE * half_width)
    return int(enough)
