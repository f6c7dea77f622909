"""Adversaries that watch the policy. None of them sees the draw of the current round."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from qlearn.base import checks
from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import InputError
from qlearn.environments.base import Environment, Step, arm_count, shuffled


@dataclass
class LeaderPunishing(Environment):
    """Of two arms, the one less likely to be played loses 0. Every other arm loses 1.

    Each trial has its own pair. This forces linear regret on `Exp3QAA`, which plays a two-way tie
    far from evenly.

    Attributes:
        arms: The number of arms.

    Raises:
        InputError: A setting is outside its range.

    >>> world = qlearn.environments.LeaderPunishing(arms=3)
    >>> qlearn.simulate("qaa", world, trials=2, rounds=20).plays.shape
    (2, 3)
    """

    adaptive = True

    arms: int = 5

    def __post_init__(self) -> None:
        self.arms = arm_count(self.arms)

    def start(self, trials: int, rounds: int, rng: np.random.Generator) -> Step:
        first, second = shuffled(np.arange(self.arms), trials, rng).T[:2].astype(np.intp)
        rows = np.arange(trials)

        def step(now: int, law: Floats, played: Any) -> Floats:
            if law is None:
                raise InputError("This adversary reads the policy's `probabilities`. Add them.")
            losses = np.ones((trials, self.arms), order="F")
            losses[rows, np.where(law[rows, first] < law[rows, second], first, second)] = 0.0
            return losses

        return step


@dataclass
class HabitPunishing(Environment):
    """A provider slows down under load: an arm loses its share of the recent plays.

    Attributes:
        arms: The number of arms.
        memory: A play's weight falls by a factor 1 − 1/`memory` each round.

    Raises:
        InputError: A setting is outside its range.

    >>> world = qlearn.environments.HabitPunishing(memory=10)
    >>> qlearn.simulate("qaa", world, trials=2, rounds=20).plays.shape
    (2, 5)
    """

    adaptive = True

    arms: int = 5
    memory: float = 50.0

    def __post_init__(self) -> None:
        self.arms = arm_count(self.arms)
        self.memory = checks.number("memory", self.memory, 1)

    def start(self, trials: int, rounds: int, rng: np.random.Generator) -> Step:
        load = np.zeros((trials, self.arms), order="F")
        rows = np.arange(trials)

        def step(now: int, law: Floats, played: Indices | None) -> Floats:
            if played is not None:
                load[:] *= 1 - 1 / self.memory
                load[rows, played] += 1 / self.memory
            return np.minimum(load, 1.0)

        return step
