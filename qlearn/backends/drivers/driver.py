"""How circuits reach a PennyLane device. A plugin's own file overrides what it does otherwise."""

import re
from collections.abc import Collection, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.backends.backend import Dispatch, SentJob
from qlearn.backends.drivers import identity
from qlearn.backends.drivers.profiles import Profile
from qlearn.backends.drivers.wrappers import (
    behind_facade,
    is_transformed,
    transform_arguments,
    untransformed,
)
from qlearn.base.channels import Channels
from qlearn.base.errors import InputError
from qlearn.base.measurements import Fringe
from qlearn.base.tariff import Tariff
from qlearn.circuits import gates
from qlearn.circuits.original import Original
from qlearn.circuits.twirling import twirled_gates

#: The device's wire for each wire 0, 1, … of a circuit.
Layout = tuple[Hashable, ...]

# A simulator of more wires than this is slow if it carries idle ones.
_CHEAP_WIRES = 12
_ACCOUNT_WORDS = re.compile(
    r"credential|unauthori[sz]ed|authenticat|api.?key|\b401\b", re.IGNORECASE
)


class Task(NamedTuple):
    """One circuit of a job."""

    #: On wires 0, 1, …, with barriers between the pieces that no compiler may merge.
    tape: QuantumScript
    #: Where its first wires go. The driver finds room for the rest.
    layout: Layout = ()
    #: Set for a plain run, which is compiled as its author's own run would be.
    original: Original | None = None
    #: Set for a shot of a mitigated run. Its twirl is added to the gates that the device runs.
    fringe: Fringe | None = None

    def twirled(self) -> QuantumScript:
        """The tape with its twirl, for a device that takes PennyLane's gates."""
        if self.fringe is None or self.fringe.twirl is None:
            return self.tape
        return self.tape.copy(operations=twirled_gates(self.tape.operations, self.fringe.twirl))


class Driver:
    """Runs the device of a profile, or a `ready` one that the user has made."""

    #: Whether a local device's draws follow the seed that `send` is given.
    can_seed = False
    #: Whether all circuits of a job take one number of shots.
    equal_shots = False

    def __init__(self, profile: Profile, ready: Any = None) -> None:
        self.profile = profile
        self.ready = ready
        #: The prices of this run. Quotes, bills and `Dispatch.most_cost` are in their unit.
        self.tariff = profile.tariff
        self._opened: dict[int, Any] = {}

    @classmethod
    def describe(cls, device: Any, profile: Profile) -> Profile:
        """`profile`, with what this plugin's ready device shows of itself."""
        return profile

    @classmethod
    def noise_of(cls, device: Any) -> list[Any]:
        """The noise that the user has given a ready simulator. Any entry makes it not ideal."""
        return []

    def identity(self) -> AbstractContextManager[str]:
        """Open during a run: a digest of what the profile does not say of a ready device."""
        if self.ready is None or self.profile.noise == "none":
            return nullcontext("")
        return identity.watching(self.ready)

    def create(self, wires: int) -> Any:
        return qml.device(self.profile.plugin, wires=wires, **self.profile.options)

    def device(self, wires: int) -> Any:
        """The PennyLane device for circuits of this width. Asking for it may connect to it."""
        is_wasteful = self.profile.noise == "none" and len(self.wires) > max(wires, _CHEAP_WIRES)
        if self.ready is not None and not is_wasteful:
            return self.ready
        if wires not in self._opened:
            self._opened[wires] = self.create(wires)
        return self._opened[wires]

    @property
    def wires(self) -> Layout:
        """The labels of a ready device's wires, if it has any."""
        return tuple(getattr(self.ready, "wires", None) or ())

    @property
    def is_uniform(self) -> bool:
        """Whether all wires are known to be alike, as they are under a profile's channels."""
        return self.ready is None and self.profile.plugin in ("default.mixed", "default.qubit")

    def first_wires(self, count: int) -> Layout:
        return self.wires[:count] or tuple(range(count))

    def fixed_layout(self, original: Original) -> Layout | None:
        """The wires that the author's labels name here, or None if the choice is qlearn's."""
        labels, wires = original.labels, self.wires
        if original.is_unlabelled:
            return None
        if self.ready is None:
            most = self.profile.limits.wires or float("inf")
            fits = all(isinstance(label, Integral) and 0 <= label < most for label in labels)
            return labels if (fits or original.is_laid_out) and not self.is_uniform else None
        if not wires or set(labels) <= set(wires):
            return labels
        if {isinstance(label, Integral) for label in labels}.isdisjoint(
            isinstance(wire, Integral) for wire in wires
        ):
            # Names on a device of numbered wires, or numbers on one of named wires, name nothing.
            return None
        raise InputError(
            f"The circuit uses the wires {[each for each in labels if each not in wires]}, which "
            f"{self.profile.name} does not have. Use its wires, or make the device with those."
        )

    def choose_layout(self, task: Task) -> Layout:
        """Good wires for a circuit that names none of this device's."""
        return self.first_wires(width_of(task.tape))

    def told_limits(self) -> dict[str, int]:
        """The fields of `Limits` that the device tells. Asking may connect to it."""
        return {}

    def told_tariff(self) -> Tariff | None:
        """The prices that the device tells, in place of its profile's. Asking may connect to it."""
        return None

    def duration(self, task: Task) -> float | None:
        """The seconds of machine time for one shot, or None if unknown. This must not connect."""
        return None

    @property
    def non_unitary(self) -> Collection[str]:
        """What it runs besides unitary gates, in the words of `qlearn.circuits.dynamic`."""
        return ()

    @property
    def interleaves(self) -> bool:
        """Whether the device is known to interleave the shots of a job's circuits, or cannot drift.

        Otherwise each arm is spread over the job. This must not connect.
        """
        is_told = self.profile.interleaves or self.profile.noise == "none"
        return is_told or (self.tells_laws and self.is_steady)

    def gate_counts(self, task: Task) -> tuple[int, int]:
        """The one-qubit and two-qubit gates, as they are billed and limited."""
        return gates.gate_counts(task.twirled().operations)

    def is_credential_error(self, error: BaseException) -> bool:
        """Whether a missing or a wrong account is the cause."""
        return bool(_ACCOUNT_WORDS.search(f"{type(error).__name__} {error}"))

    def is_refusal(self, error: BaseException) -> bool:
        """Whether this error of `send` proves that no job was made."""
        return False

    def compile(self, tasks: Sequence[Task]) -> Any:
        """All that can be done, and can fail, before anything is paid for. `send` takes it."""
        layouts = [self._widened(task.layout, width_of(task.tape)) for task in tasks]
        numbered = [wire for layout in layouts for wire in layout if self.ready is None]
        device = self.device(max(*map(len, layouts), *(wire + 1 for wire in numbered), 1))  # type: ignore[operator]
        if device is not self.ready and self.ready is not None:
            layouts = [tuple(range(len(layout))) for layout in layouts]
        tapes = [
            self.fitted(task._replace(layout=layout), device)
            for task, layout in zip(tasks, layouts, strict=True)
        ]
        return untransformed(device), tapes

    def quote(self, compiled: Any) -> float | None:
        """What the provider says that the job would cost, or None if it does not say."""
        return None

    def send(self, compiled: Any, seed: int, dispatch: Dispatch) -> SentJob:
        """One job. Its results are one for each task, as `qml.execute` would give them."""
        device, tapes = compiled
        with self.prepared(behind_facade(device), seed):
            results = qml.execute(tapes, device, diff_method=None, cache=False)
        return SentJob(lambda: results)

    @property
    def tells_laws(self) -> bool:
        """Whether `exact` gives the law of the shots. With noise, a simulator may give one draw."""
        return self.profile.local and self.profile.analytic and self.profile.noise == "none"

    @property
    def is_steady(self) -> bool:
        """Whether a circuit has one law all through a run. A user's transform may change."""
        return not is_transformed(self.ready)

    def exact(self, task: Task) -> Any:
        """The result of a task without shots, or None if this one can only be sampled."""
        return self.send(self.compile([task]), 0, Dispatch()).results()[0]

    def fetch(self, job_id: str, compiled: Any) -> SentJob:
        """The job that `send` gave this id, maybe in another process.

        If the provider has forgotten the job, this or its `results` raises `JobLostError`.
        """
        raise NotImplementedError

    def cancel(self, job_id: str) -> bool:
        """Whether the job was still queued, and is now cancelled."""
        return False

    def prepared(self, device: Any, seed: int) -> AbstractContextManager[Any]:
        """Seed the device for one job, then leave it as it was, since it may be the user's own."""
        return nullcontext()

    def _widened(self, layout: Layout, width: int) -> Layout:
        spare = [wire for wire in self.first_wires(width + len(layout)) if wire not in layout]
        return (*layout, *spare)[:width]

    def fitted(self, task: Task, device: Any) -> QuantumScript:
        """The circuit that the device is given, with any noise that qlearn or a transform adds."""
        tape, original = task.twirled(), task.original
        if not self.profile.matrices:
            tape = tape.copy(operations=gates.portable(tape.operations))
        tape = on_wires(tape, dict(enumerate(task.layout)))
        if not (tape.operations or self.profile.local):
            # Providers refuse a circuit without a gate.
            return tape.copy(operations=[qml.RZ(0.0, tape.wires[0])])
        if self.profile.noise == "none":
            return tape
        operations, basis, own = tape.operations, [], []
        if original and self.takes_original:
            own = [original.measurement] if original.measurement else []
            written = on_wires(
                QuantumScript([*original.gates, *original.basis], own),
                dict(zip(original.labels, task.layout, strict=False)),
            )
            split, own = len(original.gates), written.measurements
            operations, basis = written.operations[:split], written.operations[split:]
        measured = qml.wires.Wires.all_wires([each.wires for each in tape.measurements])
        if is_transformed(device):
            # As in a QNode, its noise sees the author's measurement and not the change of basis.
            operations = _transformed(device, operations, own or _readouts(device, measured))
        noisy = gates.with_noise([*operations, *basis], measured, self.profile.channels)
        return tape.copy(operations=noisy)

    @property
    def takes_original(self) -> bool:
        """Whether a plain run has the author's own gates, and not one-qubit gates and CNOT."""
        # A profile's channels are defined on the second form.
        return replace(self.profile.channels, readout=0.0) == Channels()


def width_of(tape: QuantumScript) -> int:
    # A deep shot repeats a few gates many times, and PennyLane is slow to list a gate's wires.
    distinct = {id(step): step for step in tape.circuit}
    return max(wire for step in distinct.values() for wire in step.wires) + 1


def on_wires(tape: QuantumScript, wires: dict[Any, Any]) -> QuantumScript:
    if all(old == new for old, new in wires.items()):
        return tape
    (moved,), _ = qml.map_wires(tape, wires)
    return moved


@qml.QueuingManager.stop_recording()
def _readouts(device: Any, wires: Any) -> list[Any]:
    """The ways to read bits that a transformed device may tell apart."""
    has_readout_noise = any(getattr(each, "meas_map", None) for each in transform_arguments(device))
    kinds = (qml.probs, qml.counts, qml.sample) if has_readout_noise else (qml.counts,)
    return [kind(wires=wires) for kind in kinds]


def _transformed(device: Any, operations: list[Any], readouts: list[Any]) -> list[Any]:
    """The operations after the device's transforms, for the readout that gets the most noise."""
    tapes = [QuantumScript(operations, [readout], shots=1) for readout in readouts]
    transformed, _ = device.preprocess_transforms()(tapes)
    if len(transformed) != len(tapes):
        raise InputError(
            f"A transform of {device.name} turns one circuit into several, so it gives no single "
            "shots. Use the device without it."
        )
    return max((tape.operations for tape in transformed), key=len)
