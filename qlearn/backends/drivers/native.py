"""Circuits in a machine's native gates and on its physical qubits, which no provider recompiles.

A provider's compiler would cancel a deep shot's oracle against its inverse, and choose new qubits
for each job. So Qiskit's transpiler lays out and optimises, with barriers that it respects.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from math import isclose, pi, remainder
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import Delay, Measure, Parameter, library
from qiskit.providers import BackendV2, Options
from qiskit.synthesis import OneQubitEulerDecomposer
from qiskit.transpiler import InstructionProperties, Target

from qlearn.backends.drivers.driver import Layout, Task, width_of
from qlearn.backends.drivers.qiskit_circuits import Compiler
from qlearn.base.errors import InputError

_ROTATIONS, _ENTANGLERS = ("prx", "gpi2", "rx"), ("cz", "zz", "xx", "ms")
_EULER = OneQubitEulerDecomposer("ZYZ")
_X, _Z, _H = (gate().to_matrix() for gate in (library.XGate, library.ZGate, library.HGate))
_ROUNDING = 1e-9
#: Gates that do nothing, for each kind of rotation.
_IDLE: dict[str, list[tuple[str, tuple[float, ...]]]] = {
    "prx": [("prx", (0.0, 0.0))],
    "gpi2": [("gpi", (0.0,))] * 2,
    "rx": [("rz", (0.0,))],
}


class NativeGate(NamedTuple):
    #: As Braket names it, with its angles in radians.
    name: str
    qubits: tuple[int, ...]
    angles: tuple[float, ...] = ()


class NativeCircuit(NamedTuple):
    gates: list[NativeGate]
    #: The qubit that each measured wire ends on.
    measured: tuple[int, ...]


@dataclass(frozen=True)
class Machine:
    """What a provider tells of a QPU."""

    qubits: tuple[int, ...]
    gates: Collection[str]
    #: The pairs that can meet, with their error rates. None if all can.
    couplings: Mapping[tuple[int, int], float] | None = None
    readout_errors: Mapping[int, float] = field(default_factory=dict)

    @property
    def rotation(self) -> str | None:
        return next((name for name in _ROTATIONS if name in self.gates), None)

    @property
    def entangler(self) -> str | None:
        return next((name for name in _ENTANGLERS if name in self.gates), None)


class NativeCompiler:
    """With `as_written`, the gates of a plain run are translated one by one, and not optimised."""

    def __init__(self, machine: Machine, as_written: bool = False) -> None:
        self._machine = machine
        options = {"optimization_level": 0} if as_written else {}
        self._compiler = Compiler(_Backend(machine), options)
        self._spare_layouts: dict[int, Layout] = {}

    def good_layout(self, task: Task) -> Layout:
        places = self._compiler.good_layout(task, range(width_of(task.tape)))
        return tuple(self._machine.qubits[place] for place in places)  # type: ignore[call-overload]

    def compile(self, task: Task) -> NativeCircuit:
        qubits, width = self._machine.qubits, width_of(task.tape)
        if not task.layout:
            if width not in self._spare_layouts:
                self._spare_layouts[width] = self.good_layout(task)
            task = task._replace(layout=self._spare_layouts[width])
        if absent := [qubit for qubit in task.layout if qubit not in qubits]:
            raise InputError(
                f"The circuit is laid out on the qubits {absent}, which the device lacks. Its "
                f"qubits run from {qubits[0]} to {qubits[-1]}."
            )
        layout = tuple(qubits.index(qubit) for qubit in task.layout)
        circuit = self._compiler.compile(task._replace(layout=layout), True)
        number = dict(zip(circuit.qubits, qubits, strict=False))
        pulses, measured = _Pulses(self._machine), {}
        for step in circuit.data:
            on = tuple(number[qubit] for qubit in step.qubits)
            if step.name == "measure":
                measured[circuit.find_bit(step.clbits[0]).index] = on[0]
            else:
                pulses.add(step, on)
        read = tuple(measured[bit] for bit in sorted(measured))
        return NativeCircuit(pulses.finished(read), read)


class _Backend(BackendV2):
    """The machine as the transpiler sees it, with its qubits numbered from 0."""

    max_circuits = None

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        place = {qubit: place for place, qubit in enumerate(machine.qubits)}
        self._target = target = Target(num_qubits=len(place))
        angles = [Parameter(name) for name in "abc"]
        singles = readouts = pairs = None
        if machine.couplings is not None:
            singles = dict.fromkeys((at,) for at in place.values())
            worst = max(machine.readout_errors.values(), default=0.0)
            readouts = {
                (at,): InstructionProperties(error=machine.readout_errors.get(qubit, worst))
                for qubit, at in place.items()
            }
            pairs = {
                (place[first], place[second]): InstructionProperties(error=error)
                for pair, error in machine.couplings.items()
                for first, second in (pair, pair[::-1])
            }
        for gate in library.UGate(*angles), library.IGate(), Delay(angles[0]):
            target.add_instruction(gate, singles)
        target.add_instruction(Measure(), readouts)
        target.add_instruction(library.CZGate(), pairs)
        if machine.entangler != "cz":
            target.add_instruction(library.RZZGate(angles[0]), pairs)

    @property
    def target(self) -> Target:
        return self._target

    @classmethod
    def _default_options(cls) -> Options:
        return Options()

    def run(self, run_input: Any, **options: Any) -> Any:
        raise NotImplementedError("This backend only describes a machine.")


class _Pulses:
    """Turns `u`, `cz` and `rzz` into native gates.

    A turn about Z needs no gate: it passes through the entanglers, and shifts later pulses' axes.
    """

    def __init__(self, machine: Machine) -> None:
        self._rotation, self._entangler = machine.rotation, machine.entangler
        self._gates: list[NativeGate] = []
        #: For each qubit, what is still to be applied to it.
        self._pending: dict[int, NDArray[Any]] = defaultdict(lambda: np.eye(2, dtype=complex))
        self._after_u: set[int] = set()

    def add(self, step: Any, on: tuple[int, ...]) -> None:
        match step.name:
            case "u":
                # The transpiler has merged all that may be merged.
                self._flush(self._after_u.intersection(on))
                self._turn(step.matrix, on)
                self._after_u.update(on)
            case "cz" if self._entangler == "cz":
                self._flush(on)
                self._gates.append(NativeGate("cz", on))
            case "cz":
                self._zz(pi / 2, on)
                self._turn(_rz(-pi / 2), on)
            case "rzz":
                self._zz(float(step.params[0]), on)
            case "barrier":
                self._flush(on)
            case "delay":
                raise InputError("This device takes no delays. Remove them from the circuit.")
            case other if other != "id":
                raise NotImplementedError(f"{other} has no native form.")

    def finished(self, measured: tuple[int, ...]) -> list[NativeGate]:
        self._flush(sorted(self._pending))
        used = {qubit for gate in self._gates for qubit in gate.qubits}
        # A provider refuses an empty circuit, and returns no bit for a qubit without gates.
        idle = _IDLE[str(self._rotation)]
        return self._gates + [
            NativeGate(name, (qubit,), angles)
            for qubit in measured
            if qubit not in used
            for name, angles in idle
        ]

    def _zz(self, angle: float, on: tuple[int, ...]) -> None:
        """Machines take angles from 0 to π/2. One-qubit gates make up the rest."""
        folded = remainder(angle, pi)
        if round((angle - folded) / pi) % 2:
            self._turn(_Z, on)
        flipped, rotated = on[: folded < 0], () if self._entangler == "zz" else on
        self._turn(_X, flipped)
        self._turn(_H, rotated)
        self._flush(on)
        frames = [float(np.angle(self._pending[qubit][1, 1])) for qubit in on]
        axes = tuple(-frame % (2 * pi) for frame in frames) if self._entangler == "ms" else ()
        if self._entangler == "xx":
            for qubit, frame in zip(on, frames, strict=True):
                self._gates.append(NativeGate("rz", (qubit,), (frame,)))
                del self._pending[qubit]
        self._gates.append(NativeGate(str(self._entangler), on, (*axes, abs(folded))))
        self._turn(_H, rotated)
        self._turn(_X, flipped)

    def _turn(self, matrix: NDArray[Any], qubits: Collection[int]) -> None:
        for qubit in qubits:
            self._pending[qubit] = matrix @ self._pending[qubit]

    def _flush(self, qubits: Collection[int]) -> None:
        """Apply what is pending, up to a turn about Z."""
        for qubit in qubits:
            tilt, after, before = _EULER.angles(self._pending[qubit])
            pulses, frame = [(tilt, pi / 2 - before)], after + before
            if tilt < _ROUNDING:
                pulses = []
            elif self._rotation != "prx" and abs(remainder(tilt, pi / 2)) > _ROUNDING:
                pulses, frame = [(pi / 2, -before), (pi / 2, -tilt - pi - before)], frame + tilt
            for angle, axis in pulses:
                self._gates += self._pulse((qubit,), angle, axis % (2 * pi))
            self._pending[qubit] = _rz(frame)
            self._after_u.discard(qubit)

    def _pulse(self, on: tuple[int, ...], angle: float, axis: float) -> Iterator[NativeGate]:
        """A turn about an axis in the XY plane. Without `prx`, it is by π/2 or π."""
        is_half_turn = isclose(angle, pi)
        if self._rotation == "prx":
            yield NativeGate("prx", on, (angle, axis))
        elif self._rotation == "gpi2":
            yield NativeGate("gpi" if is_half_turn else "gpi2", on, (axis,))
        else:
            yield NativeGate("rz", on, (-axis,))
            yield NativeGate("rx", on, (pi if is_half_turn else pi / 2,))
            yield NativeGate("rz", on, (axis,))


def _rz(angle: float) -> NDArray[Any]:
    return np.diag([1, np.exp(1j * angle)])
