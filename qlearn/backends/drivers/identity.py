"""What tells one ready device from another, so that a journal is never replayed for the wrong one.

Nothing is known of the device's class, so all that it holds counts as a setting, except what is
seen to change while qlearn runs it: that is the device's own bookkeeping, such as a list of jobs.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FunctionType
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.transforms.core import Transform

from qlearn.backends.drivers.wrappers import (
    behind_facade,
)
from qlearn.base.snapshot import Snapshot

_PROCESS = uuid.uuid4().hex
_WITHOUT_EFFECT = (np.random.Generator, np.random.RandomState, qml.Tracker)
# For each place that a run has changed: what keeps its id in use, and its digest before that run.
_bookkeeping: dict[tuple[int, str], tuple[object, str | None]] = {}


class DeviceSettings(Snapshot):
    """A digest that passes over generators and caches, and never guesses."""

    def _parts(self, value: Any) -> Any:
        if isinstance(value, _WITHOUT_EFFECT) or type(value).__module__ == "_thread":
            return ()
        if isinstance(value, qml.wires.Wires):
            return value.labels
        if isinstance(value, qml.operation.Operator):
            return value.wires, value.data, value.hyperparameters
        if isinstance(value, Transform):
            return [value.tape_transform]
        return super()._parts(value)

    def _unreadable(self, value: Any) -> Any:
        # It is known to be equal only to itself.
        return _PROCESS, id(value)


@contextmanager
def watching(device: Any) -> Iterator[str]:
    """Gives the digest of the device's settings, and notes on exit which were none."""
    before = {
        name: (place, DeviceSettings(value).digest) for name, place, value in _holdings(device)
    }
    digests = {
        name: _bookkeeping.get(_key(place), (None, digest))[1]
        for name, (place, digest) in before.items()
    }
    try:
        yield DeviceSettings(sorted(item for item in digests.items() if item[1] is not None)).digest
    finally:
        for name, place, value in _holdings(device):
            if name not in before or before[name][1] != DeviceSettings(value).digest:
                _bookkeeping.setdefault(_key(place), (place, digests.get(name)))


def _key(place: tuple[object, str]) -> tuple[int, str]:
    return id(place[0]), place[1]


def _holdings(device: Any, prefix: str = "") -> Iterator[tuple[str, tuple[object, str], Any]]:
    """Each value's name, the place where it is kept, and the value."""
    device = behind_facade(device)
    kind = type(device)
    held = {name: (device, value) for name, value in vars(device).items()}
    if original := held.pop("_original_device", None):
        # A transformed device copies the attributes of the one that really runs.
        held = {name: held[name] for name in ("transform", "targs", "tkwargs")}
        yield from _holdings(original[1], f"{prefix}original.")
    else:
        yield f"{prefix}class", (kind, ""), f"{kind.__module__}.{kind.__qualname__}"
        held |= _closed_over(kind)
    for name, (owner, value) in held.items():
        # Several devices may write to one list.
        is_container = isinstance(value, list | dict | set)
        yield prefix + name, (value, "") if is_container else (owner, name), value


def _closed_over(kind: type) -> dict[str, tuple[object, Any]]:
    """A class that a function made may keep its settings in that function's variables."""
    held: dict[str, tuple[object, Any]] = {}
    for method in vars(kind).values():
        if isinstance(method, FunctionType) and "<locals>" in method.__qualname__:
            for name, cell in zip(
                method.__code__.co_freevars, method.__closure__ or (), strict=True
            ):
                with suppress(ValueError):  # The variable has no value yet.
                    if not isinstance(cell.cell_contents, type):
                        held[f"variable {name}"] = cell, cell.cell_contents
    return held
