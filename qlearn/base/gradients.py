"""A sampled answer has no gradient, so a call that is being differentiated is refused."""

import sys
from collections.abc import Iterable
from typing import Any

from qlearn.base.errors import InputError


def refuse_gradient(values: Iterable[object]) -> None:
    """Raise if autograd, JAX or Torch is following one of `values`."""
    if any(map(is_traced, values)):
        raise InputError(
            "This call returns a sampled number, which has no gradient and cannot be traced. For "
            "the gradient of a success probability, differentiate oracle.qnode(). For the value "
            "alone, give plain numbers or detached tensors."
        )


def is_traced(value: object) -> bool:
    """Whether a gradient in `value` may be asked for."""
    # A framework that was never imported traces nothing.
    autograd, jax, torch = map(sys.modules.get, ("autograd", "jax", "torch"))
    if torch and isinstance(value, torch.Tensor):
        return bool(value.requires_grad and torch.is_grad_enabled())
    if jax and isinstance(value, jax.core.Tracer):
        return True
    return bool(autograd and isinstance(value, autograd.tracer.Box))


def nan_unless(is_valid: Any, values: Any) -> Any:
    """A check for compiled code, which cannot raise: invalid values, and their slopes, are NaN."""
    return values * (is_valid / is_valid)
