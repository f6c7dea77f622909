"""Grover's search, drawn from its closed-form law."""

import math

import numpy as np


def exact_search(marked: np.ndarray, steps: int, rng: np.random.Generator) -> int:
    """One outcome of this many Grover steps from the uniform state."""
    angle = math.asin(math.sqrt(np.count_nonzero(marked) / len(marked)))
    is_hit = rng.random() < math.sin((2 * steps + 1) * angle) ** 2
    candidates = np.flatnonzero(marked == is_hit)
    return int(candidates[rng.integers(len(candidates))])
