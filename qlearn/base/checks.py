"""Checks of users' arguments. Each returns the value in its plain Python type."""

import difflib
import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from qlearn.base.errors import InputError
from qlearn.base.gradients import is_traced, refuse_gradient

Seed = int | np.random.SeedSequence | np.random.Generator | None

# Methods split δ over arms and rounds, and divide by the parts. This leaves a float room for that.
_LEAST_DELTA = 1e-200


def number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> float:
    """A finite number in [low, high], or in (low, high) if `strict`."""
    value = _unwrapped(value)
    is_finite = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if is_finite and (low < value < high if strict else low <= value <= high):
        return float(value)
    refuse_gradient([value])
    if math.isinf(high):
        bounds = "" if math.isinf(low) else f" {'above' if strict else 'of at least'} {low:g}"
    else:
        bounds = f" {'strictly ' if strict else ''}between {low:g} and {high:g}"
    raise InputError(f"{name} must be a {'finite ' * (not bounds)}number{bounds}, not {value!r}.")


def delta(value: Any, name: str = "delta") -> float:
    """A probability of error."""
    checked = number(name, value, 0, 1, strict=True)
    if checked < _LEAST_DELTA:
        raise InputError(
            f"{name} is {checked:g}, and the least that can be run is {_LEAST_DELTA:g}. Raise it."
        )
    return checked


def count(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    """A whole number in [low, high]. A float such as 1e6 is one too."""
    value = _unwrapped(value)
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if is_whole and not isinstance(value, bool) and low <= value <= high:
        return int(value)
    bounds = f"of at least {low}" if math.isinf(high) else f"from {low} to {high:,.0f}"
    raise InputError(f"{name} must be a whole number {bounds}, not {value!r}.")


def ends(name: str, value: Any) -> tuple[float, float]:
    """Two finite numbers, given as (lowest, highest). Their order is left to the caller."""
    if np.shape(value) != (2,):
        raise InputError(f"{name} must be (lowest, highest), not {value!r}.")
    low, high = (number(name, end) for end in value)
    return low, high


def one_or_more(value: Any) -> list[Any]:
    """A string is one item."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def distinct_wires(wires: Any) -> list[Any]:
    labels = one_or_more(wires)
    if not labels or len(set(labels)) < len(labels):
        raise InputError(f"wires must name each wire once, and at least one, not {labels}.")
    return labels


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    """One of `options`, in any letter case and with `_` for `-`."""
    known = {option.lower().replace("_", "-"): option for option in options}
    key = str(value).strip().lower().replace("_", "-")
    if key in known:
        return known[key]
    close = difflib.get_close_matches(key, known, n=1)
    guess = f" Did you mean {known[close[0]]!r}?" if close else ""
    raise InputError(f"Unknown {name} {value!r}.{guess} Choose from: {', '.join(known.values())}.")


def known_keys(table: Any, keys: Iterable[str], place: str = "") -> dict[str, Any]:
    """`table` with each key spelled as in `keys`."""
    if not isinstance(table, Mapping):
        raise InputError(f"{place or 'This'} must be a table of keys and values.")
    keys, what = list(keys), f"key in {place}:" if place else "key"
    spelled = {choice(what, key, keys): value for key, value in table.items()}
    if len(spelled) < len(table):
        raise InputError(f"{place or 'This'} has one key twice, spelled in two ways. Remove one.")
    return spelled


def generator(seed: Seed) -> np.random.Generator:
    """The source of a call's random draws."""
    if seed is None or isinstance(seed, np.random.SeedSequence | np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(count("seed", seed, low=0))


def _unwrapped(value: Any) -> Any:
    # PennyLane, JAX and Torch hold scalars as arrays of no dimension.
    is_scalar = getattr(value, "ndim", None) == 0 and not is_traced(value)
    return value.item() if is_scalar else value
