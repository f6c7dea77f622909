"""Queries of Q-GapE (adaptive) over those of Q-Elim (uniform), across gaps, K and m.

Both halve ε in each round, so a single gap can flatter either. Each run draws its gap from an
octave around the one named, and both methods get the same instances.
"""

import argparse

import numpy as np
from _runs import header, paired_ratio, row, sample

GAPS = [0.1, 0.03, 0.01]


def instance(shape, count, m, gap):
    """The top m at ½. The others all trail by the gap, or are spread from there down to 0.1."""

    def draw(rng):
        nearest = 0.5 - gap * 2 ** rng.uniform(-0.5, 0.5)
        return [0.5] * m + list(
            np.linspace(nearest, nearest if shape == "flat" else 0.1, count - m)
        )

    return draw


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--runs", type=int, default=50)
runs = parser.parse_args().runs

header("Others", "K", "m", *(f"gap {gap}" for gap in GAPS))
for shape in "flat", "spread":
    for count, m in (4, 1), (16, 1), (16, 8), (64, 1), (64, 8):
        cells = []
        for gap in GAPS:
            draw = instance(shape, count, m, gap)
            adaptive, uniform = (
                sample(draw, runs, m, method=each) for each in ("q-gape", "q-elim")
            )
            cells.append(paired_ratio(adaptive, uniform, digits=2))
        row(shape, count, m, *cells)
