"""A strong oracle in standard form: a circuit whose first wires hold the arm's number."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.operation import Operator

from qlearn.arms.oracle import Oracle, as_program
from qlearn.arms.oracle_arms import MeanArm, OracleArm
from qlearn.backends.memory import most_wires, too_wide
from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError, TooLargeError
from qlearn.base.gradients import is_traced
from qlearn.circuits.circuit import Circuit
from qlearn.circuits.outcomes import bit_strings
from qlearn.circuits.recording import record
from qlearn.circuits.tensors import known

_SUCCESS_KEYS = ("flag", "good", "reward", "wires", "reward_range")


@dataclass(frozen=True)
class IndexedCircuit:
    circuit: Circuit
    index_width: int
    #: The oracle that the user's circuit makes, and its labels in the order of `circuit`.
    source: Oracle | None = field(default=None, compare=False)
    labels: tuple[Any, ...] = ()

    @cached_property
    def states(self) -> NDArray[np.complex128]:
        """A row for each value of the index: the state in which it leaves the other wires."""
        width, values = self.circuit.width, 2**self.index_width
        if reason := too_wide(width, most_wires(), "Use a smaller circuit."):
            raise TooLargeError(reason)
        # With uneven weights and phases, any traffic between values of the index shows.
        probe = np.random.default_rng(0)
        start = probe.uniform(1, 2, values) * np.exp(2j * np.pi * probe.random(values))
        start /= np.linalg.norm(start)
        with qml.QueuingManager.stop_recording():
            gates = [qml.StatePrep(start, range(self.index_width)), *self.circuit.gates]
            tape = qml.tape.QuantumScript(gates, [qml.state()])
        device = qml.device("lightning.qubit", wires=width, seed=None)
        (state,) = qml.execute([tape], device, diff_method=None)
        rows = np.reshape(state, (values, -1)) / start[:, None]
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        if not np.allclose(lengths, 1, rtol=0, atol=1e-6):
            raise InputError(
                "The circuit changes its index wires, and a strong oracle may only read them. "
                "Remove any gates that prepare the index, such as Hadamards, and check index=."
            )
        return rows / lengths

    @cached_property
    def is_good(self) -> NDArray[np.bool_]:
        """Which entries of `states` succeed."""
        return self.circuit.is_good().reshape(2**self.index_width, -1)

    @cached_property
    def angles(self) -> Floats:
        good, bad = (self.states * each for each in (self.is_good, ~self.is_good))
        return np.arctan2(np.linalg.norm(good, axis=1), np.linalg.norm(bad, axis=1))

    @qml.QueuingManager.stop_recording()
    def arm(self, number: int) -> Oracle:
        """The weak oracle that is left when the index is set to one value."""
        circuit = self.circuit
        setting = [qml.X(wire) for wire, bit in enumerate(bits(number, self.index_width)) if bit]
        # A tape's measurement names every wire, so that they all keep their places.
        tape = qml.tape.QuantumScript(
            [*setting, *circuit.gates], [qml.probs(wires=range(circuit.width))]
        )
        good = [bits(outcome, len(circuit.measured)) for outcome in circuit.good]
        oracle = Oracle(tape, good=good, wires=circuit.measured)
        if self.source is None:
            return oracle.unlabelled()
        labels: dict[Any, Any] = dict(enumerate(self.labels))
        oracle.original = replace(
            oracle.original,
            labels=tuple(labels[wire] for wire in oracle.original.labels),
            gates=tuple(gate.map_wires(labels) for gate in oracle.original.gates),
            measurement=None,
        )
        return oracle


def bits(number: int, width: int) -> list[int]:
    """The most significant first."""
    return [number >> place & 1 for place in reversed(range(width))]


def from_circuit(
    source: Any, index: Any, success: dict[str, Any]
) -> tuple[IndexedCircuit, tuple[float, float]]:
    """A user's circuit with its index moved to the front, and the range of its rewards."""
    success = {checks.choice("keyword", key, _SUCCESS_KEYS): each for key, each in success.items()}
    program = as_program(source)
    if program and program.is_laid_out:
        raise InputError(
            "A strong oracle chooses its own qubits. Give it the circuit untranspiled."
        )
    recording = record(program.tape if program else source)
    is_single = isinstance(index, str) or not np.iterable(index)
    index = [index] if is_single else list(index)
    if not index or any(wire not in recording.wires or index.count(wire) > 1 for wire in index):
        raise InputError(
            f"index must name wires of the circuit, each once, not {index}. "
            f"Its wires are {recording.wires}."
        )
    recording.check_not_moved(index)
    others = [wire for wire in recording.wires if wire not in index]
    if not others or success.get("flag") in index:
        raise InputError(
            "Success must be read from wires outside the index. Check index= and flag=."
        )
    is_given = success.get("flag") is not None or isinstance(success.get("reward"), Operator)
    if success.get("wires") is None and not is_given and not (program and program.numbering.bits):
        if success.get("good") is not None:
            success["good"] = bit_strings(success["good"])
        success["wires"] = recording.orders.without(index).of(
            success.get("good"), success.get("reward")
        )
    oracle = Oracle(program or source, **success)

    circuit = oracle.standard()
    # An index wire that no gate touches is not among the oracle's wires, and still counts.
    order = index + [wire for wire in oracle.wires if wire not in index]
    places = [order.index(wire) for wire in oracle.wires]
    gates = tuple(circuit.placed(places, circuit.parameters))
    measured = tuple(places[wire] for wire in circuit.measured)
    standard = Circuit(gates, len(order), measured, circuit.good)
    indexed = IndexedCircuit(standard, len(index), oracle, tuple(order))
    # Working out the states refuses a circuit that moves its index, before any query is paid.
    # Compiled code has no numbers to check, and cannot be sampled either.
    values = [known(value) for value in standard.parameters]
    if not any(map(is_traced, standard.parameters)):
        _ = indexed.states
    elif all(value is not None for value in values):
        untraced = tuple(standard.placed(range(len(order)), values))
        _ = replace(indexed, circuit=replace(standard, gates=untraced)).states
    return indexed, oracle.reward_range or (0.0, 1.0)


@qml.QueuingManager.stop_recording()
def from_members(members: Sequence[OracleArm]) -> IndexedCircuit:
    """Each arm's circuit, controlled on its value of the index. They share their other wires."""
    width = (len(members) - 1).bit_length()
    index = list(range(width))
    if all(isinstance(each, MeanArm) for each in members):
        turns = np.zeros(2**width)
        turns[: len(members)] = [2 * each.angle() for each in members]
        gates = record(qml.SelectPauliRot(turns, index, width, rot_axis="Y")).gates
        return IndexedCircuit(Circuit(tuple(gates), width + 1, (width,), (1,)), width)

    circuits = [each.circuit for each in members]
    end = width + max(circuit.width for circuit in circuits)
    # Arms that differ in what counts as success write it to one more wire.
    needs_flag = len({(circuit.measured, circuit.good) for circuit in circuits}) > 1
    gates = []
    for number, circuit in enumerate(circuits):
        value, measured = bits(number, width), [width + wire for wire in circuit.measured]
        placed = circuit.placed(range(width, end), circuit.parameters)
        gates += [qml.ctrl(gate, index, value) for gate in placed]
        if needs_flag:
            gates += [
                qml.ctrl(qml.X(end), index + measured, value + bits(outcome, len(measured)))
                for outcome in circuit.good
            ]
    if needs_flag:
        return IndexedCircuit(Circuit(tuple(gates), end + 1, (end,), (1,)), width)
    return IndexedCircuit(Circuit(tuple(gates), end, tuple(measured), circuit.good), width)
