"""The order of a job's circuits, on a device that runs them one after another while it drifts.

See "Drift within a job" in docs/theory/paired.md.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np


def balanced_order(
    kinds: Sequence[Hashable], shots: Sequence[int], rng: np.random.Generator
) -> list[int]:
    """A random order of the circuits, in which the second half mirrors the first.

    Circuits of one kind are paired off, and the pairs are spread evenly over the half. One that is
    left without a partner goes in the middle.
    """
    places = defaultdict(list)
    for place in np.argsort(shots, kind="stable")[::-1].tolist():
        places[kinds[place]].append(place)
    pairs: list[tuple[float, int, int]] = []
    middle: list[int] = []
    for own in places.values():
        if len(own) % 2:
            middle.append(own.pop())
        sizes = np.array([shots[place] for place in own[::2]])
        # Each pair gets a random time within its share of this kind's shots.
        times = (sizes.cumsum() - rng.random(len(sizes)) * sizes) / max(sizes.sum(), 1)
        pairs += zip(times.tolist(), own[::2], own[1::2], strict=True)
    pairs.sort()
    rng.shuffle(middle)
    return [pair[1] for pair in pairs] + middle + [pair[2] for pair in reversed(pairs)]
