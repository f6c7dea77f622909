"""A digest of any value, users' code included.

It is taken from the objects in memory and not from their files, so it holds in a notebook, and
for a module that was edited after its import. Comments, blank lines and code that is never
referred to leave it as it is.
"""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from qlearn.base.digests import digest
from qlearn.base.upgrades import digested_home

_PACKAGE = Path(__file__).parents[1]
_LIBRARY_FOLDERS = Path(sysconfig.get_path("stdlib")), _PACKAGE
# Python fills these in by itself, some only on first use.
_BOOKKEEPING = (
    *("__module__", "__doc__", "__dict__", "__weakref__", "__annotations__", "__slotnames__"),
    *("__firstlineno__", "_abc_impl"),
)


class Snapshot:
    """A value as it is now: its `digest`, and the bytes that rebuild it in a worker."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._own_modules: set[ModuleType] = set()
        # The values are kept too, so that no other object is given their ids.
        self._seen: dict[int, tuple[Any, str]] = {}
        self.digest = self._digest(value)
        self._seen.clear()

    @cached_property
    def pickled(self) -> bytes:
        """Users' code goes along, so a worker runs what was digested and needs no files."""
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in self._own_modules if module.__name__ not in registered]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            return cloudpickle.dumps(self.value)
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)

    def _digest(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "cycle"
            parts = [type(value).__qualname__, *map(self._digest, self._parts(value))]
            self._seen[id(value)] = value, digest(parts)
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, tuple):
            return value
        if type(value) in (dict, MappingProxyType):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(map(self._digest, value))
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames
            return value.co_code, value.co_exceptiontable, value.co_consts, names
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, type):
            # Code that was run by `exec` may claim any module, but its methods tell.
            methods = [each for each in vars(value).values() if isinstance(each, FunctionType)]
            homes = [value.__module__, *(each.__globals__.get("__name__") for each in methods)]
            if not any(map(self._is_own, homes)):
                return digested_home(value.__module__, value.__qualname__), value.__qualname__
            members = [item for item in vars(value).items() if item[0] not in _BOOKKEEPING]
            return value.__bases__, members
        if isinstance(value, ModuleType):
            if not self._is_own(value.__name__):
                return [value.__name__]
            return [item for item in vars(value).items() if not item[0].startswith("__")]
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return [value.func]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:  # Pickle's errors share no class.
            return self._unreadable(value)
        if isinstance(reduced, str):
            return reduced, getattr(value, "__wrapped__", None)
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _unreadable(self, value: Any) -> Any:
        """Of a lock or an open file, only the type counts."""
        return ()

    def _function_parts(self, function: FunctionType) -> Any:
        code = function.__code__
        closed_over = []
        is_own = self._is_own(function.__globals__.get("__name__"))
        # A library's decorator may hold a user's function.
        if is_own or "<locals>" in code.co_qualname:
            for cell in function.__closure__ or ():
                with suppress(ValueError):  # The variable has no value yet.
                    closed_over.append(cell.cell_contents)
        if not is_own:
            name = function.__qualname__
            return digested_home(function.__module__, name), name, closed_over
        defaults = function.__defaults__, function.__kwdefaults__
        used = list(_used(code, function.__globals__))
        return code, defaults, closed_over, vars(function), used

    def _is_own(self, name: str | None) -> bool:
        module = sys.modules.get(name or "")
        if module is None or name == "__main__":
            return True
        is_own = _is_own_module(module.__name__, getattr(module, "__file__", None))
        if is_own:
            self._own_modules.add(module)
        return is_own


def is_own_file(file: str) -> bool:
    """Whether a user wrote it, as against a library."""
    is_installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    is_library = any(map(Path(file).is_relative_to, _LIBRARY_FOLDERS))
    return file.endswith(".py") and not is_installed and not is_library


def _is_own_module(name: str, file: str | None) -> bool:
    # PennyLane's developers install it from a clone.
    return name.partition(".")[0] != "pennylane" and is_own_file(file or "")


def _used(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The globals that the code reads, and the user's modules that it imports as it runs."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for place, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield namespace.get(step.argval)
        elif step.opname == "IMPORT_NAME":
            dots = "." * steps[place - 2].argval
            with suppress(ImportError, ValueError):
                name = resolve_name(dots + step.argval, namespace.get("__package__"))
                package = find_spec(name.partition(".")[0])
                if package and _is_own_module(name, package.origin):
                    yield import_module(name)
        elif isinstance(step.argval, CodeType):
            yield from _used(step.argval, namespace)
