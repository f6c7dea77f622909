"""From a study's file or dict to its cells, with every key checked."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np

from qlearn.base import checks, plugins
from qlearn.base.checks import known_keys
from qlearn.base.errors import InputError
from qlearn.base.io.toml import Settings, check, located, read_toml
from qlearn.base.snapshot import Snapshot
from qlearn.base.tariff import Tariff
from qlearn.execution.allowance import checked_tariff
from qlearn.experiments.kinds._kind import Instance, Kind, Trial, label, labelled, resolved
from qlearn.experiments.release import library_version

VERSION = 1
MOST_CELLS = 10_000
# The study sets these for each trial.
_RESERVED = ("device", "devices", "seed", "trials", "progress", "journal", "policy", "losses")

StudySource = str | PathLike[str] | Mapping[str, Any]


class StudyFile(Settings):
    """The keys of a study. Its kind checks what the lists and tables hold."""

    version: Annotated[int, check(checks.count)] = VERSION
    kind: Any = None
    trials: Annotated[int, check(checks.count, 1, 1e9)] = 50
    seed: Annotated[int, check(checks.count, low=0)] = 0
    instances: Any = None
    environments: Any = None
    methods: Any = None
    devices: Any = "exact"
    settings: Any = None
    sweep: Any = None
    total_budget: Annotated[int, check(checks.count)] | None = None
    total_cost: Annotated[float, check(checks.number, low=0)] | None = None


class _Device(NamedTuple):
    name: str
    #: "exact", or a profile, so that a worker needs no file.
    value: Any
    #: As `Instance.identity`.
    identity: Any


@dataclass(frozen=True)
class Cell:
    """One point of the grid."""

    #: A digest of all that decides the results. Names and the number of trials are no part of it.
    digest: str
    #: What its trials are stored under: the digest, unless the results file has a key for it.
    key: str
    instance: str
    method: str
    device: str
    sweep: dict[str, Any]
    trial: Trial
    batch_size: int
    #: The devices that are not known to be local.
    paid: tuple[str, ...]
    is_noisy: bool
    #: Of its trials' costs, or None if they have none.
    unit: str | None

    def __str__(self) -> str:
        return labelled(f"{self.method} on {self.instance} ({self.device})", self.sweep)


@dataclass(frozen=True)
class Study:
    kind: Kind
    trials: int
    seed: int
    cells: list[Cell]
    total_budget: int | None
    total_cost: float | None

    @property
    def measures(self) -> list[str]:
        """The kind's own, with the cost and the jobs where there are prices."""
        own, is_priced = list(self.kind.measures), [cell.unit is not None for cell in self.cells]
        if all(is_priced) and own[0] == "queries":
            return ["cost", "jobs", *(name for name in own if name != "batches")]
        return own + ["cost", "jobs"] * any(is_priced)

    def outline(self) -> dict[str, Any]:
        """What a results file keeps of the study, so that it can be read without it."""
        return {
            "kind": self.kind.name,
            "measures": self.measures,
            "scores": list(self.kind.scores),
            "clock": self.kind.clock,
            "trials": self.trials,
            "seed": self.seed,
            "qlearn": library_version(),
            "cells": [
                {
                    "key": cell.key,
                    "digest": cell.digest,
                    "instance": cell.instance,
                    "method": cell.method,
                    "device": cell.device,
                    "noisy": cell.is_noisy,
                    "sweep": cell.sweep,
                    "settings": _plain(cell.trial.settings),
                }
                | ({} if cell.unit is None else {"unit": cell.unit})
                for cell in self.cells
            ],
        }


def read_study(source: StudySource, trials: int | None = None, seed: int | None = None) -> Study:
    """Paths in a study file are read from its folder, and those in a dict from the working one."""
    overrides = {key: n for key, n in (("trials", trials), ("seed", seed)) if n is not None}
    if isinstance(source, Mapping):
        return _study(source, overrides, Path())
    if not isinstance(source, str | PathLike):
        raise InputError(f"A study is a TOML file's path or a dict, not a {type(source).__name__}.")
    table = read_toml(source)
    with located(source):
        return _study(table, overrides, Path(source).parent)


def _study(table: Mapping[str, Any], overrides: dict[str, int], folder: Path) -> Study:
    for key in table if "kind" in table else ():
        if key not in StudyFile.model_fields and key in _kind(table["kind"]).settings:
            raise InputError(f"{key} is a setting. Move it under [settings].")
    given = StudyFile.checked(known_keys(table, StudyFile.model_fields) | overrides)
    if given.version > VERSION:
        raise InputError("This study is for a newer qlearn. Upgrade qlearn.")
    if given.instances is not None and given.environments is not None:
        raise InputError("instances and environments are two names for one list. Keep one.")
    kind = _kind(given.kind)
    shared = _settings(given.settings, kind, "[settings]", folder)
    sweep = _sweep(given.sweep, kind, shared)
    listed = given.environments if given.instances is None else given.instances
    instances = _instances(listed, kind, folder)
    methods = _methods(given.methods, kind, folder, sweep)
    opened = [_device(each, folder) for each in _listed(given.devices)]
    devices = _named("device", [(each.name, each) for each in opened])
    size = math.prod(map(len, (instances, methods, devices, *sweep.values())))
    if size > MOST_CELLS:
        raise InputError(f"The grid has {size:,} cells, and the most is {MOST_CELLS:,}. Split it.")

    cells: dict[str, Cell] = {}
    for name, instance in instances.items():
        own_devices = [_device(each, Path()) for each in instance.devices]
        # Large instances are digested once, and not for each cell.
        identity = Snapshot((instance.identity, [each.identity for each in own_devices])).digest
        for method_name, device, *point in product(methods, devices.values(), *sweep.values()):
            method, own = methods[method_name]
            swept = dict(zip(sweep, point, strict=True))
            settings = shared | _settings(swept, kind, "[sweep]", folder) | own
            with located(f"the method {method_name}"):
                trial = kind.fitted(Trial(instance.value, method, device.value, settings))
                batch_size = kind.batch_size(trial)
            if trial.device == "exact":
                device = _device("exact", folder)
            task = kind.name, given.seed, batch_size, _identity(trial.settings)
            parts = task, identity, kind.method_identity(trial.method), device.identity
            digest = Snapshot(parts).digest[:24]
            profiles = [each.value for each in (device, *own_devices) if each.value != "exact"]
            # A method that runs no circuit has one cell for all devices.
            cells[repr((name, method_name, device.name, _plain(swept)))] = Cell(
                digest=digest,
                key=digest,
                instance=name,
                method=method_name,
                device=device.name,
                sweep=_plain(swept),
                trial=trial,
                batch_size=batch_size,
                paid=tuple(each.name for each in profiles if not each.local),
                is_noisy=any(each.noise != "none" for each in profiles),
                unit=_unit(trial.settings, profiles) if "tariff" in kind.settings else None,
            )
    totals = given.total_budget, given.total_cost
    return Study(kind, given.trials, given.seed, list(cells.values()), *totals)


def _identity(settings: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """As `Instance.identity`. A tariff is its prices, wherever they came from."""
    return sorted(
        (key, label(value) if isinstance(value, Tariff) else value)
        for key, value in settings.items()
    )


def _unit(settings: Mapping[str, Any], profiles: list[Any]) -> str | None:
    if settings.get("tariff") is not None:
        return settings["tariff"].unit
    if any(not (each.local or each.tariff) for each in profiles):
        return None
    return next((each.tariff.unit for each in profiles if each.tariff), None)


def _kind(name: Any) -> Kind:
    package = "qlearn.experiments.kinds"
    if name is None:
        kinds = ", ".join(f'"{each}"' for each in plugins.names_in(package))
        raise InputError(f"Say what the study is, with kind = one of: {kinds}.")
    return name if isinstance(name, Kind) else plugins.load(package, "kind", name)[1].KIND


def _settings(table: Any, kind: Kind, place: str, folder: Path) -> dict[str, Any]:
    given = _known_settings(table, kind, place)
    return {key: _setting(key, value, folder) for key, value in given.items()}


def _setting(key: str, value: Any, folder: Path) -> Any:
    value = resolved(value, folder)
    if key != "tariff" or value is None:
        return value
    return checked_tariff(folder / value if _is_file(value) else value)


def _with_tariffs(table: dict[str, Any]) -> dict[str, Any]:
    """Each table of prices as a `Tariff`, which has a label."""

    def read(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(read, value))
        return Tariff.checked(value) if isinstance(value, Mapping) else value

    return {key: read(value) if key == "tariff" else value for key, value in table.items()}


def _is_file(profile: Any) -> bool:
    return isinstance(profile, PathLike) or str(profile).lower().endswith(".toml")


def _known_settings(table: Any, kind: Kind, place: str) -> dict[str, Any]:
    if table is None:
        return {}
    for key in table if isinstance(table, Mapping) else ():
        if str(key).lower() in StudyFile.model_fields:
            raise InputError(f"{key} is under {place}. Move it above the first [table].")
    return _with_tariffs(known_keys(table, kind.settings, place))


def _sweep(table: Any, kind: Kind, shared: dict[str, Any]) -> dict[str, list[Any]]:
    sweep = {key: _listed(each) for key, each in _known_settings(table, kind, "[sweep]").items()}
    for key, values in sweep.items():
        if key in shared:
            raise InputError(f"{key} is in both [settings] and [sweep]. Keep one.")
        if not values or len(set(map(label, values))) < len(values):
            raise InputError(f"In [sweep], {key} must list each of its values once.")
    return sweep


def _entries(what: str, given: Any, subject: str) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """The name, the subject and the other keys of each entry of a list, or of a table by name."""
    if given is None:
        raise InputError(f"The study has no {what}s. List them, as in {what}s = [...].")
    pairs = given.items() if isinstance(given, Mapping) else [(None, e) for e in _listed(given)]
    for name, entry in pairs:
        if name is not None and str(name).lower() in ("name", subject):
            raise InputError(f"[{what}s] is a table by name. For a list, write [[{what}s]].")
        if not isinstance(entry, Mapping) or (subject == "arms" and _is_arms(entry)):
            yield name, entry, {}
            continue
        own = ("name", subject)
        keys = {key.lower() if key.lower() in own else key: entry[key] for key in map(str, entry)}
        if subject not in keys:
            has = ", ".join(keys) or "no key"
            raise InputError(f"Each table in {what}s needs the key {subject}. One has: {has}.")
        yield keys.pop("name", name), keys.pop(subject), keys


def _is_arms(table: Mapping[Any, Any]) -> bool:
    """Whether it holds means or oracles by name, as `best_arm` takes them."""
    others = str | PathLike | list | tuple | Mapping
    return "arms" not in table and not any(isinstance(each, others) for each in table.values())


def _instances(given: Any, kind: Kind, folder: Path) -> dict[str, Instance]:
    found = []
    for name, subject, options in _entries("instance", given, kind.subject):
        instance = kind.instance(subject, options, folder)
        found.append((instance.name if name is None else name, instance))
    return _named("instance", found)


def _methods(given: Any, kind: Kind, folder: Path, sweep: dict[str, Any]) -> dict[str, Any]:
    found = []
    for name, method, options in _entries("method", given, "method"):
        place = f"the method {label(method)}"
        if reserved := [
            key for key in options if key.lower() in (*_RESERVED, *StudyFile.model_fields)
        ]:
            raise InputError(
                f"{place} cannot set {reserved[0]}. The study's keys go above the first [table]."
            )
        if not kind.methods_have_settings:
            options = _with_tariffs(known_keys(options, kind.settings, place))
        if swept := [key for key in options if key in sweep]:
            raise InputError(f"{swept[0]} is in both [sweep] and {place}. Keep one.")
        own = {key: _setting(key, value, folder) for key, value in options.items()}
        name = labelled(label(method), options) if name is None else name
        found.append((name, (resolved(method, folder), own)))
    return _named("method", found)


def _device(device: Any, folder: Path) -> _Device:
    if not isinstance(device, str | PathLike):
        raise InputError(
            "A study opens its devices in each worker. Give a device's name or a profile's path, "
            f"not a {type(device).__name__}."
        )
    if str(device).strip().lower() == "exact":
        return _Device("exact", "exact", "exact")
    # Imported here, so that "exact" does not wait for PennyLane.
    from qlearn.backends.drivers.profiles import find_profile

    is_file = _is_file(device)
    profile = find_profile(folder / device if is_file else device)
    # A shipped profile is part of the release, so an upgrade that changes it keeps its trials.
    return _Device(profile.name, profile, read_toml(folder / device) if is_file else profile.name)


def _listed(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _named(what: str, pairs: list[tuple[Any, Any]]) -> dict[str, Any]:
    if not pairs:
        raise InputError(f"The list of {what}s is empty. Give at least one.")
    name, times = Counter(str(name) for name, _ in pairs).most_common(1)[0]
    if times > 1:
        raise InputError(f"{times} {what}s are called {name!r}. Give each its own name.")
    return {str(name): value for name, value in pairs}


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Numbers as they are, and all else by its label."""
    values = {key: v.item() if isinstance(v, np.generic) else v for key, v in settings.items()}
    return {key: v if isinstance(v, int | float) else label(v) for key, v in values.items()}
