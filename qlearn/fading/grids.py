"""Grids of angles, and lower bounds on them."""

from dataclasses import replace

import numpy as np

from qlearn.base.angles import Floats, angle_of
from qlearn.likelihood.evidence import Evidence, Indices

# The edges around an estimate, in its standard errors.
_OFFSETS = 2 * np.sinh(np.linspace(-2.5, 2.5, 81))


def edges_around(chance: float, spread: float) -> Floats:
    """Angles that are multiples of powers of two, so that arms share most of them."""
    angles = angle_of(chance + spread * _OFFSETS)
    steps = 2.0 ** np.floor(np.log2(np.maximum(np.gradient(angles), 1e-9)))
    return angles // steps * steps


def row_of(evidence: Evidence, row: int) -> Evidence:
    """A copy of one arm's evidence."""
    arrays = evidence.too_high, evidence.too_low, evidence.slope, evidence.angles
    return Evidence(evidence.edges, *(array[[row]] for array in arrays))


def regridded(evidence: Evidence, edges: Floats) -> Evidence:
    """A copy with the same lines, on a grid that has all its edges and more."""
    parents = np.searchsorted(evidence.edges, edges[:-1], side="right") - 1
    shifts = (edges[:-1] + edges[1:] - evidence.edges[parents] - evidence.edges[parents + 1]) / 2
    slope = evidence.slope[:, parents]
    return replace(
        evidence,
        edges=edges,
        too_high=evidence.too_high[:, parents] + slope * shifts,
        too_low=evidence.too_low[:, parents] + slope * shifts,
        slope=slope,
        angles=evidence.angles.copy(),
    )


def cells_at(edges: Floats, values: Floats) -> Indices:
    return np.searchsorted(edges[1:-1], values)


def least_covering(first: Indices, last: Indices, values: Floats, cells: int) -> Floats:
    """For each cell, the least of the values whose range from `first` to `last` holds it."""
    # Each range is two blocks of the same power of two, and blocks hand their least on to halves.
    powers = np.log2(last - first + 1).astype(int)
    table = np.full((cells.bit_length(), cells), np.inf)
    for starts in first, last + 1 - 2**powers:
        np.minimum.at(table.reshape(-1), powers * cells + starts, values)
    for power in range(len(table) - 1, 0, -1):
        blocks, halves, half = table[power], table[power - 1], 2 ** (power - 1)
        np.minimum(halves, blocks, out=halves)
        np.minimum(halves[half:], blocks[:-half], out=halves[half:])
    return table[0]


def least_between(values: Floats, first: Indices, last: Indices) -> Floats:
    """The least of `values` in each range from `first` to `last`."""
    table = np.tile(values, (len(values).bit_length(), 1))
    for power in range(1, len(table)):
        half = 2 ** (power - 1)
        np.minimum(table[power - 1, :-half], table[power - 1, half:], out=table[power, :-half])
    powers = np.log2(last - first + 1).astype(int)
    return np.minimum(table[powers, first], table[powers, last + 1 - 2**powers])
