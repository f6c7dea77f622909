"""What an oracle may be in place of one circuit: a sampler of values, or a mixture of circuits.

A shot's outcome is its value on a grid, after unbiased random rounding. docs/theory/sampling.md has
the arguments.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError
from qlearn.base.measurements import Counts, tallied

#: Rounding to 2¹² levels adds a variance of at most 1.5e-8, far below the finest ε, 1e-6.
GRID_BITS = 12
# Values may pass the ends of their range by this share of it, as rounding errors do.
_SLACK = 1e-9


class Sampler:
    why_irreversible, bits = "it is a sampler, and no circuit", GRID_BITS

    def __init__(self, function: Callable[..., Any], reward_range: Any, name: str | None) -> None:
        if not callable(function):
            raise InputError(f"A sampler is a function(shots, rng), not {function!r:.60}.")
        low, high = checks.ends("reward_range", reward_range)
        if low >= high:
            raise InputError(f"reward_range is {reward_range!r}. Give the lowest value first.")
        self.function, self.reward_range, self.name = function, (low, high), name

    def levels(self, values: Any, whose: str, rng: np.random.Generator) -> Counts:
        """The counts of the values on the grid. Each goes up or down so that its mean is kept."""
        low, high = self.reward_range
        try:
            given = np.asarray(values)
        except ValueError:
            given = np.array(None)
        if given.ndim != 1 or given.dtype.kind not in "biuf":
            raise InputError(
                f"{whose} must be a list or a flat array of real numbers, one for each shot, not "
                f"{values!r:.60}."
            )
        shares = (given.astype(float) - low) / (high - low)
        if not (is_inside := (shares >= -_SLACK) & (shares <= 1 + _SLACK)).all():
            raise InputError(
                f"{whose} include {given[~is_inside][0]:g}, and reward_range is ({low:g}, "
                f"{high:g}). The guarantee needs a range that holds every possible value."
            )
        below, above = np.divmod(shares.clip(0, 1) * (2**self.bits - 1), 1)
        return tallied(np.bincount((below + (rng.random(len(below)) < above)).astype(int)))

    @cached_property
    def fingerprint(self) -> str:
        """Taken once, so that a function which counts its calls stays the same arm."""
        from qlearn.backends.drivers.identity import DeviceSettings

        known_by = self.function if self.name is None else str(self.name)
        return DeviceSettings((known_by, self.reward_range)).digest

    def __str__(self) -> str:
        return "a sampler of values from {:g} to {:g}".format(*self.reward_range)


class Mixture:
    """`members` are oracles or means."""

    why_irreversible = "it is a mixture, in which each shot draws a circuit"

    def __init__(self, members: Sequence[Any], weights: Any) -> None:
        if not members:
            raise InputError("A mixture needs at least one oracle.")
        for number, member in enumerate(members):
            if getattr(member, "source", None):
                raise InputError(
                    f"Oracle {number} of the mixture is no one circuit. Give circuits or means."
                )
        self.members, self.weights = members, _checked_weights(weights, len(members))
        ranges = [each.reward_range for each in members if getattr(each, "reward_range", None)]
        lows, highs = zip(*ranges or [(0.0, 1.0)], strict=True)
        self.reward_range, self.bits = (min(lows), max(highs)), GRID_BITS if ranges else 1

    def __str__(self) -> str:
        return f"a mixture of {len(self.members):,} circuits"


def _checked_weights(weights: Any, count: int) -> Floats:
    if weights is None:
        return np.full(count, 1 / count)
    if np.shape(weights) != (count,):
        raise InputError(f"weights must have one number for each of the {count:,} oracles.")
    given = np.array([checks.number("A weight", each, low=0) for each in weights])
    if not given.any():
        raise InputError("All weights are zero. Give at least one oracle a positive weight.")
    return np.asarray(given / given.sum())
