"""Which wires of a PennyLane circuit `good` or a reward function reads, if `wires` does not say."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np
from pennylane import measurements
from pennylane.measurements import MeasurementProcess, ProbabilityMP, SampleMeasurement, StateMP
from pennylane.tape import QuantumScript

from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.circuits.outcomes import MAX_REWARD_WIRES

_OF_BITS = (ProbabilityMP, measurements.CountsMP, measurements.SampleMP, StateMP)


@dataclass(frozen=True)
class WireOrders:
    #: What the circuit reads if nothing speaks against it.
    default: list[Any]
    #: Those of its final measurements that give bits or amplitudes.
    returned: list[list[Any]]
    #: That of its QNode's device, if no measurement has one.
    device: list[Any]
    #: The wires that the circuit names. Any other reads 0.
    used: list[Any]

    def without(self, wires: Sequence[Any]) -> "WireOrders":
        def rest(order: list[Any]) -> list[Any]:
            return [wire for wire in order if wire not in wires]

        returned = [rest(each) for each in self.returned if rest(each)]
        used = rest(self.used)
        return WireOrders(rest(self.default) or used, returned, rest(self.device), used)

    def of(self, good: list[str] | None, reward: Any) -> list[Any]:
        """The one order that these outcomes, or else this reward function, can mean."""
        return self._of_reward(reward) if good is None else self._of_good(good)

    def _of_good(self, good: list[str]) -> list[Any]:
        def event(order: list[Any]) -> Hashable:
            fits = len(order) == len(good[0])
            return fits and frozenset(frozenset(zip(order, each, strict=True)) for each in good)

        return self._chosen("good", self.returned, event)

    def _of_reward(self, reward: Any) -> list[Any]:
        orders = self.default, self.device, *self.returned
        live = [wire for wire in self.used if any(wire in each for each in orders)]

        def values(order: list[Any]) -> Hashable:
            if len(live) > MAX_REWARD_WIRES:
                return tuple(order)
            rows = product((0, 1), repeat=len(live))
            outcomes = (dict(zip(live, row, strict=True)) for row in rows)
            try:
                rewards = [reward(tuple(each.get(w, 0) for w in order)) for each in outcomes]
                return tuple(np.array(rewards, dtype=float).round(12).tolist())
            except (LookupError, TypeError, ValueError):
                return None

        # A function has no length, which could tell a part of the wires from all of them.
        is_whole = all(set(each) >= set(self.default) for each in self.returned)
        return self._chosen("reward", self.returned if is_whole else [], values)

    def _chosen(
        self, name: str, preferred: list[list[Any]], meaning: Callable[[list[Any]], Hashable]
    ) -> list[Any]:
        """`meaning` is equal for orders that give the same rule, and false if it does not fit."""
        orders = [each for each in (self.default, *self.returned, self.device) if each]
        if all(each == self.default for each in orders):
            return self.default
        readings = {tuple(each): found for each in orders if (found := meaning(each))}
        fitting = [tuple(each) for each in preferred if tuple(each) in readings] or list(readings)
        for other in fitting[1:]:
            if readings[other] != readings[fitting[0]]:
                raise InputError(
                    f"{name} could read the wires {list(fitting[0])} or the wires {list(other)}. "
                    "Say which with wires=."
                )
        if not fitting or readings.get(tuple(self.default)) == readings[fitting[0]]:
            return self.default
        return list(fitting[0])


def returned_orders(tape: QuantumScript, devices: Sequence[Any]) -> list[list[Any]]:
    finals = [each for each in tape.measurements if isinstance(each, _OF_BITS)]
    orders = [_order(each, tape, devices) for each in finals]
    return [each for each in orders if each]


def lone_order(tape: QuantumScript, devices: Sequence[Any]) -> list[Any]:
    """That of a final measurement that stands alone, and that names its wires or is sampled."""
    finals = tape.measurements
    if len(finals) == 1 and (finals[0].wires or isinstance(finals[0], SampleMeasurement)):
        return _order(finals[0], tape, devices)
    return []


def _order(final: MeasurementProcess, tape: QuantumScript, devices: Sequence[Any]) -> list[Any]:
    """As PennyLane orders the bits of this measurement."""
    if final.obs is not None:
        return list(final.wires) if isinstance(final, ProbabilityMP) else []
    if final.wires or not devices:
        return list(final.wires)
    used = list(tape.wires)
    return list(devices[-1].wires or (sorted(used) if set(used) == set(range(len(used))) else used))


def check_one_meaning(arms: Iterable[tuple[tuple[Any, ...], Floats | None]]) -> None:
    """Refuse arms whose guessed orders would give one rule two meanings.

    Each arm comes as its order, and the table of its reward function if it has one.
    """
    orders: dict[frozenset[Any], tuple[Any, ...]] = {}
    uses: dict[_Use, None] = {}
    for order, table in arms:
        if (other := orders.setdefault(frozenset(order), order)) != order:
            raise _read_differently(other, order, "their gates come in different orders")
        if order and table is not None:
            uses[_use(order, table)] = None
    for first, second in combinations(uses, 2):
        overlap = first.order != second.order and not set(first.order).isdisjoint(second.order)
        is_alike = first.wires == second.wires or (first.is_symmetric and second.is_symmetric)
        if overlap and not is_alike:
            raise _read_differently(first.order, second.order, "their gates touch different wires")


class _Use(NamedTuple):
    """How a reward function uses the bits of one arm."""

    order: tuple[Any, ...]
    #: Those on which its value depends.
    wires: tuple[Any, ...]
    #: Whether the bits' order does not matter, as for their sum.
    is_symmetric: bool


def _use(order: tuple[Any, ...], table: Floats) -> _Use:
    values = table.reshape([2] * len(order))
    wires = tuple(wire for axis, wire in enumerate(order) if np.diff(values, axis=axis).any())
    swaps = (values.swapaxes(0, axis) for axis in range(1, len(order)))
    return _Use(order, wires, all(np.allclose(values, each, 1e-12, 0) for each in swaps))


def _read_differently(first: Sequence[Any], second: Sequence[Any], cause: str) -> InputError:
    return InputError(
        f"One arm would be read as {list(first)} and another as {list(second)}, since {cause}. "
        "Give each oracle wires=."
    )
