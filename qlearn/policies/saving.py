"""A policy's state as versioned JSON."""

import json
import os
from dataclasses import asdict
from os import PathLike
from typing import Any, TypeVar

import numpy as np

from qlearn.base import upgrades
from qlearn.base.amplification import PhaseRule
from qlearn.base.errors import InputError
from qlearn.base.io.files import StateFile
from qlearn.base.tariff import Tariff
from qlearn.execution.allowance import Funds
from qlearn.policies.amplified import DEVICE_SETTINGS

Kind = TypeVar("Kind")


def new_file() -> StateFile:
    return StateFile("policy", version=3)


def encode(kind: type, state: dict[str, Any]) -> dict[str, Any]:
    # Pending decisions may name arms that have since been removed.
    lists = state["arms"], *(arms for each in state["pending"] for arms in each["arms"])
    names = (arm for arms in lists if isinstance(arms, list) for arm in arms)
    if unfit := [arm for arm in names if not isinstance(arm, str | int | float)]:
        raise InputError(f"The arm {unfit[0]!r} cannot be saved. Name arms by text or numbers.")
    # A ready device may hold an account, and is never written.
    device = state["settings"]["device"]
    state["settings"]["device"] = os.fspath(device) if isinstance(device, str | PathLike) else None
    return json.loads(json.dumps({"policy": _stored_name(kind), **state}, default=_plain))


def decode(
    base: type[Kind],
    file: StateFile,
    state: dict[str, Any],
    source: str,
    device: Any,
    funds: Funds,
) -> Kind:
    """The `base` or its subclass that `file` has read, with the caller's device and funds."""
    name = state["policy"]
    kinds = [kind for kind in _family(base) if name in (_stored_name(kind), kind.__name__)]
    if not kinds:
        raise InputError(
            f"{source} holds a {name} policy, not a {base.__name__}. Load it with its own class."
        )
    state = upgraded(kinds[0], state)
    settings = state["settings"]
    if device is not None:
        settings["device"] = device
    elif settings["device"] is None:
        raise InputError(f"{source} was saved with a ready device. Give it again as device=.")
    if isinstance(device, str) and device == "exact":
        for setting in DEVICE_SETTINGS:
            settings.pop(setting, None)
    settings |= {name: value for name, value in funds._asdict().items() if value is not None}
    policy = object.__new__(kinds[0])
    policy.__setstate__(state | {"saves": file.saves})
    return policy


def upgraded(kind: type, state: dict[str, Any]) -> dict[str, Any]:
    built_in = next(each for each in kind.__mro__ if each.__module__.startswith("qlearn."))
    return upgrades.policy_state(state, getattr(built_in, "name", None))


def _stored_name(kind: type) -> str:
    return vars(kind).get("name", kind.__name__)


def _family(kind: Any) -> list[Any]:
    return [kind, *(each for child in kind.__subclasses__() for each in _family(child))]


def _plain(value: Any) -> Any:
    if isinstance(value, PhaseRule):
        return value.weights
    if isinstance(value, Tariff):
        return asdict(value)
    if isinstance(value, PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(f"{value!r} cannot be saved as JSON. Use a PhaseRule or plain settings.")
