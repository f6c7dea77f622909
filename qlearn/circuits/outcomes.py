"""What users say of outcomes: which succeed, or what each is worth."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from qlearn.base import checks
from qlearn.base.angles import Floats
from qlearn.base.errors import InputError, TooLargeError

MAX_REWARD_WIRES = 16


def good_outcomes(good: Any, wires: Sequence[Any]) -> tuple[int, ...]:
    """Bit strings or rows of bits as integers, the first wire most significant."""
    outcomes = checks.one_or_more(good)
    if not outcomes:
        raise InputError("good is empty. List at least one outcome that counts as success.")
    return tuple(sorted({_outcome(outcome, wires) for outcome in outcomes}))


def bit_strings(good: Any) -> list[str]:
    """The outcomes, checked to be as long as the first."""
    listed = checks.one_or_more(good)
    rows = ["".join(map(str, row)).strip() if isinstance(row, Iterable) else row for row in listed]
    length = len(rows[0]) if rows and isinstance(rows[0], str) else 0
    return [f"{outcome:0{length}b}" for outcome in good_outcomes(rows, range(length))]


def _outcome(outcome: Any, wires: Sequence[Any]) -> int:
    bits = "".join(map(str, outcome)).strip() if isinstance(outcome, Iterable) else ""
    if not bits or set(bits) - {"0", "1"}:
        raise InputError(f"An outcome is a string of bits, such as '010', not {outcome!r}.")
    if len(bits) != len(wires):
        raise InputError(
            f"The outcome '{bits}' has {len(bits)} bits, but {len(wires)} wires are read: "
            f"{list(wires)}. Give one bit for each, first wire leftmost."
        )
    return int(bits, 2)


def reward_table(reward: Any, wires: Sequence[Any]) -> Floats:
    """The reward of each outcome, from a function of the bits."""
    if len(wires) > MAX_REWARD_WIRES:
        raise TooLargeError(
            f"A reward function may read at most {MAX_REWARD_WIRES} wires, not {len(wires)}. "
            "Name fewer with wires=, or give an observable."
        )
    if not callable(reward):
        raise InputError("reward must be a function of the measured bits, or an observable.")
    outcomes = itertools.product((0, 1), repeat=len(wires))
    values = ((bits, reward(bits)) for bits in outcomes)
    return np.array([checks.number(f"The reward of {bits}", value * 1) for bits, value in values])


def range_of(rewards: Floats, given: Any) -> tuple[float, float]:
    low, high = float(rewards.min()), float(rewards.max())
    if given is None:
        return low, high if high > low else low + 1
    floor, ceiling = checks.ends("reward_range", given)
    slack = 1e-12 * (ceiling - floor)
    if not floor < ceiling or low < floor - slack or high > ceiling + slack:
        raise InputError(
            f"The rewards run from {low:g} to {high:g}, and reward_range is {given!r}. "
            "Widen it, or leave it out."
        )
    return floor, ceiling
