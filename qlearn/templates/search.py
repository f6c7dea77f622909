"""Search of a strong oracle's arms for those above a threshold."""

from collections.abc import Hashable, Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pennylane as qml
from pennylane.wires import Wires, WiresLike

from qlearn.base import checks
from qlearn.base.errors import InputError
from qlearn.base.search import Search
from qlearn.circuits.circuit import Circuit
from qlearn.templates.around_oracle import AroundOracle
from qlearn.templates.blocks import Gates, GroverGates, inverse, on_outcome, phase_shift
from qlearn.templates.estimation import check_window, tapered_reading


@runtime_checkable
class Indexed(Protocol):
    """A strong oracle in standard form: a circuit whose first wires hold the arm's number."""

    @property
    def circuit(self) -> Circuit: ...

    @property
    def index_width(self) -> int: ...


class StrongOracleLike(Protocol):
    """What a template needs of a `qlearn.StrongOracle`."""

    @property
    def indexed(self) -> Indexed: ...


class ThresholdSearch(AroundOracle):
    """Tapered estimates of all arms at once, with the arms that read high amplified.

    The oracle takes the wires 0, 1, …, its index first. If the last `search.read_wires` of
    `estimation_wires` end up with a reading in `search.marked`, the index holds a marked arm. It
    costs `search.queries`. A search with a `sieve` is nested: each pass runs that coarser search,
    and then its own estimate.

    Args:
        oracle: A `qlearn.StrongOracle`.
        estimation_wires: `search.extra_wires` wires that the oracle does not use.
        search: The arms to search, the threshold, the number of amplification steps and any sieve.

    Raises:
        InputError: If the oracle is not strong, has too few arms, or the wires do not suit.

    >>> from qlearn.base.search import Search, Threshold
    >>> oracle = qlearn.StrongOracle([0.1, 0.2, 0.9, 0.1])
    >>> search = Search(4, Threshold(angle=0.85, size=12, half_width=0.4), steps=1)
    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit():
    ...     qlearn.templates.search.ThresholdSearch(oracle, ["a", "b", "c", "d"], search)
    ...     return qml.probs(wires=[0, 1])
    >>> circuit().round(2).tolist()
    [0.0, 0.0, 1.0, 0.0]
    >>> nested = Search(4, Threshold(angle=1.1, size=30, half_width=0.1), steps=1, sieve=search)
    >>> search.queries, nested.queries, nested.extra_wires
    (39, 207, 10)
    """

    def __init__(
        self, oracle: StrongOracleLike | Indexed, estimation_wires: WiresLike, search: Search
    ) -> None:
        indexed = getattr(oracle, "indexed", oracle)
        if not isinstance(indexed, Indexed):
            raise InputError("A search needs a strong oracle: qlearn.StrongOracle(arms).")
        checks.count("The search's arms", search.arms, 1, 2**indexed.index_width)
        _check_levels(search, list(Wires(estimation_wires)))
        super().__init__(
            indexed.circuit, estimation_wires, search=search, index_width=indexed.index_width
        )

    @staticmethod
    def _around(
        oracle: GroverGates, extra: list[Hashable], search: Search, index_width: int
    ) -> Gates:
        index, rest = oracle.wires[:index_width], oracle.wires[index_width:]
        # The Grover iterate reflects about 0 outside the index only, so each arm turns by itself.
        each_arm = GroverGates(oracle.forward, rest, oracle.measured, oracle.good)
        return _searched(each_arm, index, extra, search)


def _check_levels(search: Search, wires: list[Hashable]) -> None:
    if search.sieve:
        if search.sieve.arms != search.arms:
            raise InputError(f"A search of {search.arms} arms needs a sieve of as many.")
        if len(wires) != search.extra_wires:
            raise InputError(f"This nested search needs {search.extra_wires} estimation wires.")
        _check_levels(search.sieve, wires[: -search.read_wires])
        wires = wires[1 - search.read_wires :]
    check_window(search.threshold.shot, wires)


def _searched(arm: GroverGates, index: list[Any], extra: list[Any], search: Search) -> Gates:
    """One pass, and then for each step a phase on the marked readings and one on the start."""
    inner, read = extra[: -search.read_wires], extra[-search.read_wires :]
    if sieve := search.sieve:
        passed, *register = read
        start = _searched(arm, index, inner, sieve)
        for prefix, length in _prefixes(sieve.marked, sieve.read_wires):
            reading = inner[-sieve.read_wires :][:length]
            start += _flip(passed, prefix, reading)
            for number in set(search.skipped):
                start += _flip(passed, number << length | prefix, [*index, *reading])
    else:
        amplitudes = np.pad(np.sqrt(search.weights), (0, 2 ** len(index) - search.arms))
        register, start = read, [qml.MottonenStatePreparation(amplitudes, index), *arm.forward]
    # An estimate leaves each arm in its own plane, so the next needs no fresh copy of its state.
    estimate = start + tapered_reading(arm, register, search.threshold.shot)
    gates, back = list(estimate), inverse(estimate) if search.steps else []
    for on_marked, on_start in search.phases:
        for prefix, length in _prefixes(search.marked, len(read)):
            gates += phase_shift(on_marked, prefix, read[:length])
        gates += [*back, *phase_shift(on_start, 0, [*index, *arm.wires, *extra]), *estimate]
    return gates


def _flip(target: Hashable, reading: int, wires: list[Any]) -> Gates:
    return on_outcome([qml.ctrl(qml.X(target), wires)], reading, wires)


def _prefixes(readings: range, width: int) -> Iterator[tuple[int, int]]:
    """At most 2 × `width` (leading bits, their number) that match just these readings, all > 0."""
    start = readings.start
    while start < readings.stop:
        free = min(start & -start, readings.stop - start).bit_length() - 1
        yield start >> free, width - free
        start += 1 << free
