"""A small real problem: which QAOA circuit finds a graph's maximum cut most often."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import pennylane as qml

from qlearn.arms.oracle import Oracle

__all__ = ["EDGES", "NODES", "cut_size", "max_cut_oracles", "qaoa"]

#: A square with a roof.
EDGES = ((0, 1), (1, 2), (2, 3), (3, 0), (2, 4), (3, 4))
NODES = 5


def cut_size(bits: Sequence[int]) -> int:
    """The size of a cut of the example graph, a square with a roof.

    Args:
        bits: For each of the five nodes, its side of the cut: 0 or 1.

    Returns:
        How many edges join the two sides.

    >>> qlearn.examples.cut_size([0, 1, 0, 1, 1])
    5
    """
    return sum(bits[a] != bits[b] for a, b in EDGES)


def qaoa(layers: int, time_step: float) -> None:
    """QAOA with angles that ramp from the mixer to the cost, as a slow anneal would.

    Args:
        layers: How many pairs of cost and mixer layers there are.
        time_step: The sum of the two angles in each pair.

    Returns:
        Nothing. It is a quantum function, which queues its gates on wires 0 to 4.

    >>> len(qml.tape.make_qscript(qlearn.examples.qaoa)(1, 0.8).operations)
    16
    """
    for node in range(NODES):
        qml.Hadamard(node)
    for layer in range(layers):
        progress = (layer + 0.5) / layers
        for edge in EDGES:
            qml.IsingZZ(-time_step * progress, edge)
        for node in range(NODES):
            qml.RX(time_step * (1 - progress), node)


def max_cut_oracles() -> dict[str, Oracle]:
    """Six QAOA circuits, which succeed when they measure a maximum cut.

    Returns:
        An `Oracle` for each of 1, 2 and 3 layers and two time steps, by name.

    >>> qlearn.best_arm(qlearn.examples.max_cut_oracles(), device="exact", seed=1).arm
    'p=3 step=1.2'
    """
    cuts = {bits: cut_size(bits) for bits in product((0, 1), repeat=NODES)}
    best = [bits for bits, size in cuts.items() if size == max(cuts.values())]
    return {
        f"p={layers} step={step}": Oracle(partial(qaoa, layers, step), good=best)
        for layers in (1, 2, 3)
        for step in (0.8, 1.2)
    }
