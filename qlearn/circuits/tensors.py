"""Arrays of NumPy, Autograd, JAX and Torch, handled without leaving the graph of a gradient."""

from typing import Any, TypeAlias

import numpy as np
import pennylane as qml

from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.gradients import is_traced, nan_unless

#: A number, an array of any framework, or nested lists of these. They share no static type.
Tensor: TypeAlias = Any


def real(name: str, values: Tensor, low: float = -np.inf, high: float = np.inf) -> Tensor:
    """`values` as one array, checked to be finite and in [low, high] if they are known."""
    try:
        array = _stacked(values)
        numbers = known(array)
    except (TypeError, ValueError, RuntimeError):
        numbers = np.asarray(None)
    if numbers is None:
        is_bounded = low > -np.inf or high < np.inf
        return nan_unless((array >= low) & (array <= high), array) if is_bounded else array
    if numbers.dtype.kind not in "fiu":
        raise InputError(f"{name} must be a real number or an array of them, not {values!r}.")
    for value in numbers[~(np.isfinite(numbers) & (numbers >= low) & (numbers <= high))][:1]:
        checks.number(name, value, low, high)
    return array if numbers.dtype.kind == "f" else 1.0 * array


def _stacked(values: Tensor) -> Tensor:
    if not isinstance(values, list | tuple):
        return values
    if all(isinstance(value, int | float) for value in values):
        return np.array(values, float)
    parts = together(*map(_stacked, values))
    # The product turns a traced Python float, which Autograd cannot stack, into an array.
    return qml.math.stack([part * np.float64(1) for part in parts])


def together(*values: Tensor) -> tuple[Tensor, ...]:
    """`values` in one framework. Torch does not mix with NumPy's arrays as the others do."""
    framework = qml.math.get_interface(*values)
    if framework not in ("jax", "torch"):
        return values
    model = 1.0 * next(value for value in values if qml.math.get_interface(value) == framework)
    zero = qml.math.sum(qml.math.zeros_like(model))
    return tuple(
        value
        if qml.math.get_interface(value) == framework
        else qml.math.cast_like(qml.math.convert_like(np.array(value, float), zero), zero)
        for value in values
    )


def known(values: Tensor) -> np.ndarray | None:
    """The numbers in an array, or None while it is traced for compiling or for `vmap`."""
    if qml.math.is_abstract(values):
        return None
    if qml.math.get_interface(values) == "jax":
        # No JAX operation may touch it: inside `jit`, even one on a constant gives a tracer.
        return np.asarray(values.to_concrete_value() if is_traced(values) else values)
    try:
        return np.asarray(qml.math.unwrap([values])[0])
    except RuntimeError:
        # The transforms of torch.func hide a tensor's storage.
        return None


def plain(values: Tensor) -> Floats:
    """The numbers in an array, outside the graph of any gradient."""
    if (numbers := known(values)) is None:
        raise InputError("This call needs actual numbers. Make it outside jit and vmap.")
    return numbers.astype(float)
