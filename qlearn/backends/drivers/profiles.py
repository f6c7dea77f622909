"""Device profiles: what a device is, what it can run, and what may be assumed of it."""

import re
from copy import deepcopy
from dataclasses import dataclass, field, fields, replace
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator, StrictBool

from qlearn.base import checks
from qlearn.base.channels import Channels
from qlearn.base.errors import InputError, MissingExtraError
from qlearn.base.io.toml import check, located, read_toml, spelled_like, validated
from qlearn.base.protocols import NOISE_LEVELS
from qlearn.base.tariff import Tariff

VERSION = 3
_DIFF_METHODS = ("backprop", "parameter-shift")
_SECRET_KEY = re.compile("token|secret|password|api_?key|access_?key|credential", re.IGNORECASE)
_VARIABLE_NAME = re.compile("[A-Z][A-Z0-9]*(_[A-Z0-9]+)+")

_PACKAGE = Path(__file__).parents[2]
# A wheel carries the profiles inside the package; a checkout has them beside it.
_SHIPPED = _PACKAGE / "_profiles"
if not _SHIPPED.is_dir():
    _SHIPPED = _PACKAGE.parent / "devices"


_Count = Annotated[int, check(checks.count)]


@dataclass(frozen=True)
class Limits:
    wires: _Count | None = None
    #: In one circuit. A larger request is split.
    shots: _Count = 100_000
    #: Queries in one shot.
    depth: _Count | None = None
    #: In one circuit. A smaller request is paid for as this many.
    least_shots: _Count = 1
    #: In one job.
    circuits: _Count | None = None
    #: Over all circuits of one job.
    job_shots: _Count | None = None
    #: In one circuit.
    gates: _Count | None = None
    #: Gates times shots, in one circuit.
    gate_shots: _Count | None = None
    #: Over all circuits of one job.
    job_gates: _Count | None = None

    def with_told(self, told: dict[str, int]) -> "Limits":
        """The stricter of these limits and those that a device tells."""
        stricter = {
            name: (max if name == "least_shots" else min)(value, getattr(self, name) or value)
            for name, value in told.items()
        }
        limits = Limits(**vars(self) | stricter)
        if limits.least_shots > min(limits.shots, limits.job_shots or limits.shots):
            raise InputError(
                f"The device takes at least {limits.least_shots:,} shots, which its profile's "
                "[limits] do not allow. Raise shots and job_shots there."
            )
        return limits


@dataclass(frozen=True)
class Profile:
    """The defaults are those of a device of which nothing is known."""

    name: str
    plugin: str
    description: str = ""
    local: StrictBool = False
    noise: Annotated[str, check(checks.choice, NOISE_LEVELS)] = "any"
    matrices: StrictBool = False
    analytic: StrictBool = False
    diff_methods: tuple[Annotated[str, check(checks.choice, _DIFF_METHODS)], ...] = (
        "parameter-shift",
    )
    untried: StrictBool = False
    #: The machine is known to interleave the shots of a job's circuits.
    interleaves: StrictBool = False
    #: The machine's typical error of a two-qubit gate, or 0 if it is not known.
    gate_error: Annotated[float, check(checks.number, low=0, high=1)] = 0.0
    install: str = ""
    credentials: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    limits: Annotated[Limits, spelled_like(Limits)] = Limits()
    channels: Annotated[Channels, spelled_like(Channels)] = field(default_factory=Channels)
    tariff: Annotated[Tariff | None, PlainValidator(Tariff.checked)] = None


#: The drivers that users have added in this process, by the name of their plugin.
REGISTERED_DRIVERS: dict[str, Any] = {}


@cache
def _advertised_drivers() -> dict[str, Any]:
    return {entry.name: entry for entry in entry_points(group="qlearn.drivers")}


def outside_driver(plugin: str) -> Any:
    """The driver that a user or another package has given for a plugin, or None."""
    entry = _advertised_drivers().get(plugin)
    return REGISTERED_DRIVERS.get(plugin) or (entry and entry.load())


def installed_plugins() -> frozenset[str]:
    return _pennylane_plugins().union(REGISTERED_DRIVERS, _advertised_drivers())


@cache
def _pennylane_plugins() -> frozenset[str]:
    names = entry_points(group="pennylane.plugins").names
    # qlearn reaches IBM through its runtime, with or without PennyLane's plugin.
    has_ibm = find_spec("qiskit_ibm_runtime") and find_spec("qiskit_aer")
    return frozenset(names | {"qiskit.remote"} if has_ibm else names)


def shipped_paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def find_profile(device: str | PathLike[str]) -> Profile:
    """The profile for a shipped name, a file's path, or the name of any installed device."""
    if not isinstance(device, str) or device.lower().endswith(".toml"):
        return read_profile(Path(device))
    shipped = shipped_paths()
    if device in installed_plugins() and device not in shipped:
        return Profile(device, device)
    extras = {"qiskit.remote": "ibm", "braket.aws.qubit": "braket"}
    if device in extras:
        raise MissingExtraError.of(extras[device], device)
    name = checks.choice("device", device, ["exact", *shipped])
    if name == "exact":
        raise InputError('"exact" runs no circuits. Name a device, such as default.qubit.')
    profile = _shipped_profile(shipped[name], shipped[name].read_bytes())
    return replace(profile, options=deepcopy(profile.options))


@cache
def _shipped_profile(path: Path, content: bytes) -> Profile:
    """Each call of a QNode names its device. `content` is in the key, so that an edit counts."""
    return read_profile(path)


def read_profile(path: str | PathLike[str]) -> Profile:
    keys = ["version", *(item.name for item in fields(Profile) if item.name != "name")]
    given = checks.known_keys(read_toml(path), keys, str(path))
    with located(path):
        if checks.count("version", given.pop("version", VERSION)) > VERSION:
            raise InputError("this profile is for a newer qlearn. Upgrade qlearn.")
        if "plugin" not in given:
            raise InputError('name the PennyLane device, as in plugin = "default.qubit".')
        profile = validated(Profile, given | {"name": Path(path).stem})
        _check_consistent(profile)
    return profile


def _check_consistent(profile: Profile) -> None:
    profile.limits.with_told({})
    if any(map(_SECRET_KEY.search, profile.options)) or not all(
        map(_VARIABLE_NAME.fullmatch, profile.credentials)
    ):
        raise InputError(
            "a profile holds no secret. Put it in the plugin's environment variable, and list "
            'only the name, as in credentials = ["IONQ_API_KEY"].'
        )
    if taken := [key for key in profile.options if key in ("wires", "shots") or "seed" in key]:
        raise InputError(f"qlearn sets {taken[0]} for each job. Remove it from [options].")
    if profile.channels != Channels() and (profile.noise == "none" or profile.matrices):
        raise InputError(
            'with [channels] the device is noisy. Set noise to "decay" or "any", and matrices '
            "to false."
        )
