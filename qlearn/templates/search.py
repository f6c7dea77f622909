"""Search of a strong oracle's arms for those above a threshold."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.search import Search
from qlearn.oracles.indexed import IndexedCircuit, bits
from qlearn.oracles.strong import StrongOracle
from qlearn.templates.blocks import Gates, GroverGates, inverse
from qlearn.templates.estimation import TaperedAmplitudeEstimation


class ThresholdSearch(TaperedAmplitudeEstimation):
    """Tapered estimates of all arms at once, with the arms that read high amplified.

    The oracle takes the wires 0, 1, …, its index first. If `estimation_wires` end up with a
    reading in `search.threshold.marked`, the index holds a marked arm. It costs `search.queries`.

    >>> from qlearn.base.search import Search, Threshold
    >>> oracle = qlearn.StrongOracle([0.1, 0.2, 0.9, 0.1])
    >>> search = Search(4, Threshold(angle=0.85, size=12, half_width=0.4), steps=1)
    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit():
    ...     qlearn.templates.search.ThresholdSearch(oracle, ["a", "b", "c", "d"], search)
    ...     return qml.probs(wires=[0, 1])
    >>> circuit().round(2).tolist()
    [0.0, 0.0, 1.0, 0.0]
    """

    def __init__(
        self, oracle: StrongOracle | IndexedCircuit, estimation_wires: Any, search: Search
    ) -> None:
        indexed = oracle.indexed if isinstance(oracle, StrongOracle) else oracle
        if not isinstance(indexed, IndexedCircuit):
            raise InputError("A search needs a strong oracle: qlearn.StrongOracle(arms).")
        checks.count("The search's arms", search.arms, 1, 2**indexed.index_width)
        super().__init__(indexed.circuit, estimation_wires, search.threshold.shot)
        self._hyperparameters |= {"search": search, "index_width": indexed.index_width}

    def _gates(self, oracle: GroverGates, extra: list[Any]) -> Gates:
        circuit, search = self.hyperparameters["circuit"], self.hyperparameters["search"]
        width = self.hyperparameters["index_width"]
        wires = list(self.wires[len(extra) :])
        # The Grover iterate reflects about 0 outside the index only, so each arm turns by itself.
        measured = [wires[place] for place in circuit.measured]
        each_arm = GroverGates(oracle.forward, wires[width:], measured, circuit.good)
        spread = qml.MottonenStatePreparation(index_amplitudes(search, width), wires[:width])
        return amplified([spread, *super()._gates(each_arm, extra)], search, wires, extra)


def index_amplitudes(search: Search, width: int) -> Any:
    return np.pad(np.sqrt(search.weights), (0, 2**width - search.arms))


@qml.QueuingManager.stop_recording()
def amplified(estimate: Gates, search: Search, wires: Sequence[Any], extra: Sequence[Any]) -> Gates:
    """`estimate`, which acts on `wires` and leaves its reading on `extra`, then the steps."""
    gates, back = list(estimate), inverse(estimate) if search.steps else []
    everything = [*wires, *extra]
    for on_marked, on_start in search.phases:
        for prefix in _prefixes(search.threshold.marked, len(extra)):
            gates += _phase(on_marked, prefix, extra)
        gates += [*back, *_phase(on_start, [0] * len(everything), everything), *estimate]
    return gates


def _prefixes(readings: range, width: int) -> Iterator[list[int]]:
    """At most 2 × `width` patterns of leading bits that match just these readings, 0 not one."""
    start = readings.start
    while start < readings.stop:
        free = min(start & -start, readings.stop - start).bit_length() - 1
        yield bits(start >> free, width - free)
        start += 1 << free


def _phase(turn: float, pattern: list[int], wires: Sequence[Any]) -> Gates:
    """The phase `turn` where the first of `wires` read `pattern`."""
    *controls, target = wires[: len(pattern)]
    shift = qml.PhaseShift(turn, target)
    zeros = [qml.X(wire) for wire, bit in zip(wires, pattern, strict=False) if not bit]
    return [*zeros, qml.ctrl(shift, controls) if controls else shift, *zeros]
