"""Hashes that stored files know their runs by. They must never change."""

import hashlib
from typing import Any

import numpy as np


def digest(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def rounded_bytes(array: Any) -> bytes:
    """Equal for arrays that differ only by rounding."""
    # Adding zero turns −0.0 into 0.0.
    return bytes((np.round(np.asarray(array, dtype=complex), 12) + 0).tobytes())
