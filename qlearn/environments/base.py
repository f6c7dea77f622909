"""What `simulate` asks of an environment."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from qlearn.base import checks
from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import InputError

MOST_ARMS = 1_000_000

#: (round from 0, the policy's law now, the arms it played last) -> losses shaped (trials, arms).
#: The law is None for a user's policy without `probabilities`, and the arms are in round 0.
Step = Callable[[int, Any, Indices | None], Floats]


class Environment(ABC):
    """The base of a source of losses. A subclass sets `arms` and writes `start`.

    It holds settings only. All that changes during a run lives in the function that `start`
    returns: `step(round, law, played)` gives the round's losses, shaped (trials, arms).

    >>> class Uniform(qlearn.environments.Environment):
    ...     arms = 3
    ...     def start(self, trials, rounds, rng):
    ...         return lambda now, law, played: rng.random((trials, 3))
    >>> qlearn.simulate("qaa", Uniform(), trials=2, rounds=20).plays.shape
    (2, 3)
    """

    arms: int
    #: The length of a run if the caller gives none.
    default_rounds = 3000
    #: Whether the losses depend on what the policy does.
    adaptive = False

    @abstractmethod
    def start(self, trials: int, rounds: int, rng: np.random.Generator) -> Step:
        """Begin a run. The step is called once for each round, in order, before the draw."""


def arm_count(arms: Any) -> int:
    return checks.count("arms", arms, 2, MOST_ARMS)


def numbers(name: str, values: Any, low: float, high: float, **options: Any) -> tuple[float, ...]:
    if np.asarray(values, dtype=object).ndim != 1 or not len(values):
        raise InputError(f"{name} must be a list of numbers, not {values!r}.")
    return tuple(checks.number(f"Each of {name}", value, low, high, **options) for value in values)


def shuffled(values: Any, trials: int, rng: np.random.Generator) -> Floats:
    """`values` in another order for each trial, so that no policy gains from an arm's place."""
    return np.asfortranarray(rng.permuted(np.tile(values, (trials, 1)), axis=1))
