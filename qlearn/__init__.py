"""Quantum bandits for PennyLane."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

# Names load on first use, so that `qlearn --help` does not wait for PennyLane.
_HOMES = {
    "base.errors": ("QlearnError", "InputError", "DeviceError", "MissingExtraError"),
    "base.measurements": ("Amplified", "Qpe", "Tapered", "Request"),
    "base.protocols": ("Interval", "Standing"),
    "oracles.oracle": ("Oracle",),
    "estimation": ("estimate",),
    "selection": ("best_arm", "top_arms"),
    "costs": ("dry_run",),
    "results": ("Estimate", "Identification"),
    "policies": (
        "QAA",
        "Exp3QAA",
        "SoleRatioQAA",
        "Exp3",
        "Exp3P",
        "Exp3IX",
        "TsallisINF",
        "UCB",
        "EpsilonGreedy",
    ),
    "simulation": ("simulate",),
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name in _HOME_OF:
        return getattr(import_module(f"qlearn.{_HOME_OF[name]}"), name)
    if name.isidentifier() and find_spec(f"qlearn.{name}"):
        return import_module(f"qlearn.{name}")
    raise AttributeError(f"module 'qlearn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
