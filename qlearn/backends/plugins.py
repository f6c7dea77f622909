"""What each PennyLane plugin needs to be opened, seeded and trusted."""

from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from unittest import mock

import numpy as np
import pennylane as qml

from qlearn.backends.profiles import Profile
from qlearn.base.errors import InputError

#: Simulators that hold a state vector in this process.
STATE_VECTOR = ("default.qubit", "lightning.qubit", "lightning.gpu")
_OWN = (*STATE_VECTOR, "default.mixed")
_QISKIT = ("qiskit.aer", "qiskit.remote")


def can_seed(profile: Profile) -> bool:
    return profile.local and profile.plugin in (*_OWN, *_QISKIT, "cirq.simulator")


def create(profile: Profile, wires: int) -> Any:
    options = dict(profile.options)
    if profile.plugin in _OWN:
        # The default would draw from NumPy's global generator.
        options["seed"] = None
    if profile.plugin == "qiskit.remote":
        options["backend"] = _ibm_backend(options.get("backend"))
    return qml.device(profile.plugin, wires=wires, **options)


def _ibm_backend(name: object) -> Any:
    from qiskit_ibm_runtime import QiskitRuntimeService, fake_provider

    if not isinstance(name, str):
        raise InputError('qiskit.remote needs a profile with backend = "NAME" under [options].')
    if name.startswith("Fake"):
        return getattr(fake_provider, name)()
    return QiskitRuntimeService().backend(name)


def job_key(profile: Profile, place: int, shots: Hashable) -> Hashable:
    """Circuits of a batch that have the same key go to the device together."""
    if profile.plugin == "qiskit.remote":
        # The plugin sends one job a circuit, and would give them all one seed.
        return place
    if profile.plugin == "qiskit.aer" and profile.noise != "none":
        # Aer seeds noisy shots one after another, so circuits of one job would share draws.
        return place
    if profile.plugin.startswith(("qiskit.", "braket.", "ionq.")):
        # These take one number of shots for a job.
        return shots
    return None


@contextmanager
def prepared(device: Any, profile: Profile, seed: int) -> Iterator[None]:
    """Seed the device for one job, then leave it as it was, since it may be the user's own."""
    inner = getattr(device, "target_device", device)
    seeding = _seeding(inner, profile.plugin, seed) if can_seed(profile) else nullcontext()
    with seeding, _without_folding(inner, profile.plugin), _without_readout_option(inner):
        yield


def _seeding(device: Any, plugin: str, seed: int) -> AbstractContextManager[Any]:
    if plugin == "qiskit.aer":
        return mock.patch.dict(device.run_args, seed_simulator=seed)
    if plugin == "qiskit.remote":
        simulator = {**device._kwargs.get("simulator", {}), "seed_simulator": seed}
        return mock.patch.dict(device._kwargs, simulator=simulator)
    if plugin == "cirq.simulator":
        return mock.patch.object(device._simulator, "_prng", np.random.RandomState(seed))
    return _generator_state(device._rng.bit_generator, seed)


@contextmanager
def _generator_state(bits: np.random.BitGenerator, seed: int) -> Iterator[None]:
    # In place, because lightning's state vector holds on to the generator.
    before = bits.state
    bits.state = type(bits)(seed).state
    try:
        yield
    finally:
        bits.state = before


def _without_readout_option(device: Any) -> AbstractContextManager[Any]:
    """default.mixed crashes on its own `readout_prob`, so the profile applies it as a channel."""
    has_option = getattr(device, "readout_err", None) is not None
    return mock.patch.object(device, "readout_err", None) if has_option else nullcontext()


def _without_folding(device: Any, plugin: str) -> AbstractContextManager[Any]:
    """Qiskit's optimiser merges Grover steps, and its routing is random unless it is seeded."""
    if plugin not in _QISKIT:
        return nullcontext()
    given = device.transpile_args if plugin == "qiskit.aer" else device._transpile_args
    return mock.patch.dict(given, {"optimization_level": 0, "seed_transpiler": 0} | given)
