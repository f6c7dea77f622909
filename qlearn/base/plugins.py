"""Methods are found by file name, so that a new one is one file."""

import pkgutil
from importlib import import_module
from types import ModuleType

from qlearn.base import checks


def names_in(package: str) -> list[str]:
    """The methods in a package: `q_elim.py` is "q-elim". A file that starts with `_` is none."""
    modules = pkgutil.iter_modules(import_module(package).__path__)
    return [module.name.replace("_", "-") for module in modules if module.name[0] != "_"]


def load(package: str, kind: str, name: object) -> tuple[str, ModuleType]:
    """The method's proper name and its module."""
    proper = checks.choice(kind, name, names_in(package))
    return proper, import_module(f"{package}.{proper.replace('-', '_')}")
