"""What can be known of a device that the user has already made."""

import hashlib
import re
from dataclasses import replace
from importlib.metadata import entry_points
from typing import Any

from qlearn.backends.profiles import Channels, Profile, read_profile, shipped_paths

# Addresses and Aer's identifiers of errors differ from one process to the next.
_UNSTABLE = re.compile(r"0x[0-9a-f]+|'id': '\w+'")


def describe(device: Any) -> Profile:
    """A profile that assumes no more than can be seen."""
    plugin = str(getattr(device, "short_name", device.name))
    profile = Profile(plugin, plugin)
    additions = _additions(device)
    if plugin == "qiskit.remote":
        from qiskit_aer.backends.aerbackend import AerBackend
        from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

        is_local = isinstance(device.backend, FakeBackendV2 | AerBackend)
        profile = replace(profile, name=f"{plugin} ({device.backend.name})", local=is_local)
    elif plugin in shipped_paths():
        shipped = read_profile(shipped_paths()[plugin])
        profile = replace(profile, local=shipped.local, analytic=shipped.analytic)
        makers = [entry.load() for entry in entry_points(group="pennylane.plugins", name=plugin)]
        if type(getattr(device, "target_device", device)) in makers and not additions:
            profile = shipped
    elif machine := getattr(getattr(device, "_device", None), "arn", None):
        profile = replace(profile, name=f"{plugin} ({machine.rpartition('/')[2]})")
    elif plugin.startswith("ionq."):
        profile = replace(profile, name=f"{plugin} ({device.target})")

    if additions:
        # By this a journal tells two simulators of one plugin apart.
        digest = hashlib.sha256(_UNSTABLE.sub("", repr(additions)).encode()).hexdigest()
        profile = replace(profile, options={"additions": digest})
    wires = None if device.wires is None else len(device.wires)
    channels = Channels(readout=getattr(device, "readout_err", None) or 0.0)
    return replace(profile, limits=replace(profile.limits, wires=wires), channels=channels)


def _additions(device: Any) -> list[Any]:
    """The transforms and noise that a device has beyond what its plugin gives it."""
    if original := getattr(device, "original_device", None):
        return [device.transform, device.targs, device.tkwargs, *_additions(original)]
    inner = getattr(device, "target_device", device)
    found = [getattr(inner, "readout_err", None), str(getattr(inner, "_noise_model", None) or "")]
    if type(inner).__module__.startswith("pennylane_qiskit"):
        model = getattr(inner, "run_args", {}).get("noise_model")
        model = model or inner.backend.options.get("noise_model")
        # A fake backend makes its model on first use, and is known by its name.
        if model and not inner.backend.name.startswith("fake_"):
            found.append(model.to_dict(serializable=True))
        # A simulator that copies a real backend is named "aer_simulator_from(...)".
        if not re.fullmatch(r"aer_\w+", inner.backend.name):
            found.append(inner.backend.name)
    if type(inner).__module__.startswith("pennylane_cirq"):
        import cirq

        found.append(inner._simulator.noise is not cirq.NO_NOISE and inner._simulator.noise)
    return [each for each in found if each]
