"""What can be known of a device that the user has already made."""

import hashlib
import re
from dataclasses import replace
from importlib.metadata import entry_points
from types import FunctionType
from typing import Any

import pennylane as qml

from qlearn.backends.drivers.braket import BraketDriver, LocalBraketDriver
from qlearn.backends.drivers.cirq import CirqDriver
from qlearn.backends.drivers.driver import Driver
from qlearn.backends.drivers.ionq import IonQDriver
from qlearn.backends.drivers.profiles import Profile, outside_driver, read_profile, shipped_paths
from qlearn.backends.drivers.qiskit import QiskitDriver
from qlearn.backends.drivers.simulators import SimulatorDriver, TensorDriver
from qlearn.backends.drivers.wrappers import (
    behind_facade,
    transform_arguments,
    transform_layers,
    untransformed,
)
from qlearn.base.foreign import is_a

_BARE_BACKEND = "qiskit.backend"
_DRIVERS: dict[str, type[Driver]] = {
    **dict.fromkeys(
        ("default.qubit", "default.mixed", "lightning.qubit", "lightning.gpu"), SimulatorDriver
    ),
    "lightning.tensor": TensorDriver,
    "qiskit": QiskitDriver,
    "cirq": CirqDriver,
    "braket": LocalBraketDriver,
    "braket.aws.qubit": BraketDriver,
    "ionq": IonQDriver,
}
# Simulators without noise that have no profile.
_IDEAL = ("default.clifford", "default.tensor", "reference.qubit", "lightning.kokkos")
# Addresses and Aer's identifiers of errors differ from one process to the next.
_UNSTABLE = re.compile(r"0x[0-9a-f]+|'id': '\w+'")


def driver_for(plugin: str) -> type[Driver]:
    return (
        outside_driver(plugin)
        or _DRIVERS.get(plugin)
        or _DRIVERS.get(plugin.partition(".")[0], Driver)
    )


def is_ready(device: object) -> bool:
    """Whether it is a PennyLane device or a Qiskit backend."""
    return is_a(device, "BackendV2") or isinstance(device, qml.devices.Device)


def is_ideal(device: Any) -> bool:
    """Whether a QNode on this device gives the law of its gates alone."""
    if device.name in _IDEAL:
        return not _additions(device, Driver)
    return describe(device).noise == "none"


def has_noise_functions(device: Any) -> bool:
    """Whether its noise is given by functions, which the digest in its profile cannot see into."""
    arguments = transform_arguments(device)
    return any(isinstance(each, qml.NoiseModel | FunctionType) for each in arguments)


def treats_wires_alike(device: Any) -> bool:
    """Whether it is one of PennyLane's simulators, with no noise but a channel after each gate."""
    is_plain = type(untransformed(device)) in (qml.devices.DefaultQubit, qml.devices.DefaultMixed)
    only_inserts = all(each.transform is qml.noise.insert for each in transform_layers(device))
    return is_plain and only_inserts and not has_noise_functions(device)


def describe(device: Any) -> Profile:
    """A profile that assumes no more than can be seen."""
    is_pennylane = isinstance(device, qml.devices.Device)
    plugin = str(getattr(device, "short_name", device.name)) if is_pennylane else _BARE_BACKEND
    inner, driver = behind_facade(device), driver_for(plugin)
    profile, additions = Profile(plugin, plugin), _additions(device, driver)
    if plugin in shipped_paths():
        shipped = read_profile(shipped_paths()[plugin])
        profile = replace(profile, local=shipped.local, analytic=shipped.analytic)
        makers = [entry.load() for entry in entry_points(group="pennylane.plugins", name=plugin)]
        if type(inner) in makers and not additions:
            profile = shipped
    if is_pennylane and device.wires is not None:
        profile = replace(profile, limits=replace(profile.limits, wires=len(device.wires)))
    profile = driver.describe(inner, profile)
    if additions:
        # Journals know a simulator's noise by this digest.
        digest = hashlib.sha256(_UNSTABLE.sub("", repr(additions)).encode()).hexdigest()
        profile = replace(profile, noise="any", options={"additions": digest})
    return profile


def _additions(device: Any, driver: type[Driver]) -> list[Any]:
    """The transforms and noise that a device has beyond what its plugin gives it."""
    layers = transform_layers(device)
    transforms = [part for each in layers for part in (each.transform, each.targs, each.tkwargs)]
    return [*transforms, *filter(None, driver.noise_of(behind_facade(untransformed(device))))]
