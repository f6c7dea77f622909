"""A mean μ and its angle θ in [0, π/2], with μ = sin²θ."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

RIGHT_ANGLE = np.pi / 2


def angle_of(mean: Any) -> Any:
    return np.arcsin(np.sqrt(np.clip(mean, 0.0, 1.0)))


def mean_of(angle: Any) -> Any:
    """The mean at `angle`, which is first moved into [0, π/2]."""
    return np.sin(np.clip(angle, 0.0, RIGHT_ANGLE)) ** 2
