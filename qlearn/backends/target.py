"""A PennyLane device behind one safe interface."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.backends import gates, plugins
from qlearn.backends.profiles import Profile, installed_plugins, read_profile, shipped_paths
from qlearn.backends.ready import describe
from qlearn.base import checks
from qlearn.base.errors import DeviceError, InputError, MissingExtraError, QlearnError
from qlearn.base.measurements import Counts


class Target:
    """Runs circuits on wires 0, 1, …, in a form and with seeds that suit the device."""

    def __init__(self, profile: Profile, rng: np.random.Generator, ready: Any = None) -> None:
        self.profile = profile
        self.name = profile.name
        self.ideal = profile.noise == "none"
        self.local = profile.local
        self.analytic = profile.analytic
        self.diff_methods = profile.diff_methods
        self.seeded = plugins.can_seed(profile)
        self.rng = rng
        self._ready = ready
        self._devices: dict[int, Any] = {}

    def qnode(
        self,
        circuit: Callable[..., Any],
        wires: int,
        shots: int | None = None,
        diff_method: str | None = None,
    ) -> qml.QNode:
        """`circuit` as a QNode whose draws are fresh on each call."""
        shots = None if shots is None else checks.count("shots", shots)
        if diff_method == "backprop" and self.analytic and shots is None:
            device = self._device(wires)
            node = qml.transform(self._fitting(device))(
                qml.QNode(circuit, device, diff_method="backprop")
            )
        else:
            node = qml.QNode(circuit, _Relay(self, wires), diff_method=diff_method)
        return qml.set_shots(node, shots)

    def sample(self, tapes: Sequence[QuantumScript]) -> list[Counts]:
        """The counts of tapes that each end in one `qml.counts`."""
        return [counts_of(result) for result in self.execute(tapes)]

    def execute(self, tapes: Sequence[QuantumScript]) -> list[Any]:
        results = {place: result for job in self.jobs(tapes) for place, result in job.items()}
        return [results[place] for place in range(len(tapes))]

    def jobs(self, tapes: Sequence[QuantumScript]) -> Iterator[dict[int, Any]]:
        """Run a batch in as few jobs as the plugin allows, and yield each one's results."""
        if not self.analytic and not all(tape.shots for tape in tapes):
            raise InputError(f"{self.name} only gives samples. Set a number of shots.")
        groups = defaultdict(list)
        for place, tape in enumerate(tapes):
            groups[plugins.job_key(self.profile, place, tape.shots)].append(place)
        for places in groups.values():
            device = self._device(max(max(tapes[place].wires) for place in places) + 1)
            job = [self._fitted(tapes[place], device) for place in places]
            seed = int(self.rng.integers(2**31 - 1))
            with self._failures("A job failed on"), plugins.prepared(device, self.profile, seed):
                results = qml.execute(job, device, diff_method=None, cache=False)
            yield dict(zip(places, results, strict=True))

    def _device(self, wires: int) -> Any:
        limit = self.profile.limits.wires
        if limit is not None and wires > limit:
            raise InputError(
                f"The circuit needs {wires} wires and {self.name} has {limit}. Use a larger device."
            )
        if self._ready is not None:
            return self._ready
        if wires not in self._devices:
            with self._failures("Cannot open"):
                self._devices[wires] = plugins.create(self.profile, wires)
        return self._devices[wires]

    def _fitting(self, device: Any) -> Callable[[QuantumScript], Any]:
        return lambda tape: ([self._fitted(tape, device)], _only)

    def _fitted(self, tape: QuantumScript, device: Any) -> QuantumScript:
        if not self.profile.matrices:
            measured = qml.wires.Wires.all_wires([each.wires for each in tape.measurements])
            operations = gates.portable(tape.operations)
            tape = tape.copy(
                operations=gates.with_noise(operations, measured, self.profile.channels)
            )
        labels = dict(enumerate(device.wires or ()))
        if any(wire != label for wire, label in labels.items()):
            (tape,), _ = qml.map_wires(tape, labels)
        return tape

    @contextmanager
    def _failures(self, what: str) -> Iterator[None]:
        try:
            yield
        except (QlearnError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # Qiskit's PanicException is no Exception.
            message = f"{what} {self.name}: {type(error).__name__}: {error}"
            for variable in self.profile.credentials:
                if secret := os.environ.get(variable):
                    message = message.replace(secret, f"${variable}")
            if unset := [name for name in self.profile.credentials if name not in os.environ]:
                message += f"\nIf you have no saved account, set {' and '.join(unset)}."
            # The original error of a remote device may quote a credential.
            raise DeviceError(message) from (error if self.local else None)


class _Relay(qml.devices.Device):
    """Lets a QNode send its circuits, shifted ones too, through a target."""

    def __init__(self, target: Target, wires: int) -> None:
        super().__init__(wires=wires)
        self._target = target

    @property
    def name(self) -> str:
        return self._target.name

    def preprocess_transforms(self, execution_config: Any = None) -> Any:
        pipeline = qml.CompilePipeline()
        pipeline.add_transform(qml.devices.preprocess.validate_device_wires, self.wires)
        if self._target.profile.plugin not in ("default.qubit", "lightning.qubit"):
            pipeline.add_transform(qml.transforms.broadcast_expand)
        return pipeline

    def execute(self, circuits: Any, execution_config: Any = None) -> Any:
        return tuple(self._target.execute(circuits))


def _only(results: Sequence[Any]) -> Any:
    return results[0]


def counts_of(result: dict[str, Any]) -> Counts:
    return {int(bits, 2): int(count) for bits, count in result.items()}


def find_profile(device: str | PathLike[str]) -> Profile:
    """The profile for a shipped name, a file's path, or the name of any installed device."""
    if not isinstance(device, str) or device.lower().endswith(".toml"):
        return read_profile(Path(device))
    shipped = shipped_paths()
    if device in installed_plugins() and device not in shipped:
        return Profile(device, device)
    extras = {"qiskit.remote": "qiskit", "braket.aws.qubit": "braket"}
    if device in extras:
        raise MissingExtraError.of(extras[device], device)
    name = checks.choice("device", device, ["exact", *shipped])
    if name == "exact":
        raise InputError('"exact" runs no circuits. Name a device, such as default.qubit.')
    return read_profile(shipped[name])


def open_target(device: Any, rng: np.random.Generator) -> Target:
    """`device` is a PennyLane device's name, a profile's name or path, or a ready device."""
    if isinstance(device, qml.devices.Device):
        return Target(describe(device), rng, ready=device)
    if not isinstance(device, str | PathLike | Profile):
        raise InputError(
            f"device must be a name, a profile's path or a PennyLane device, not a "
            f"{type(device).__name__}. `qlearn devices` lists the names."
        )
    profile = device if isinstance(device, Profile) else find_profile(device)
    if profile.plugin not in installed_plugins():
        mend = f"Run: {profile.install}" if profile.install else "Check the name, or install it."
        raise MissingExtraError(f"The PennyLane device {profile.plugin} is not installed. {mend}")
    return Target(profile, rng)
