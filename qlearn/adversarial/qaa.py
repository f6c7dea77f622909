"""Amplitude amplification under a guard. docs/qaa-guarantee.md proves its regret bound."""

import math
from typing import Any

import numpy as np

from qlearn.adversarial._amplifier import FLOOR, Amplifier
from qlearn.adversarial.tsallis_inf import tsallis_law
from qlearn.base.amplification import Indices
from qlearn.base.angles import Floats

ALLOWANCE = 0.25
OPTIMISM = 0.01


class QAA(Amplifier):
    """Tsallis-INF whose leader is amplified for as long as that has cost little."""

    def start(self, rule: Any = None, disparity: str = "others") -> None:
        self.choose_rule(rule, disparity)
        self.losses = self.zeros()
        self.debt = np.zeros(self.trials)
        self.level = np.full(self.trials, 0.5)

    def rate(self) -> float:
        return 4 / math.sqrt(self.rounds + 1)

    def base_law(self) -> Floats:
        self._base = tsallis_law(self.losses, self.rate())
        return self._base

    def sigma(self, base: Floats, leader: Indices) -> Floats:
        allowed = self.debt <= ALLOWANCE * math.sqrt(self.arms * (self.rounds + 1))
        return np.where(allowed, np.maximum(super().sigma(base, leader), FLOOR), 1.0)

    def drawn(self, law: Floats, arm: Indices) -> tuple[Floats, ...]:
        gamma = OPTIMISM / math.sqrt(self.arms * (self.rounds + 1))
        padded = law + gamma
        level = self.level[:, None]
        baseline = np.minimum(level, padded / (self.rate() * np.sqrt(self._base)) - gamma)
        self.losses += (law * baseline - gamma) / padded
        at = self._rows, arm
        return baseline[at], padded[at], 1 - self._base[at] / law[at], self.level.copy()

    def update(self, arm: Indices, loss: Floats, probability: Floats, *notes: Any) -> None:
        baseline, padded, excess, level = notes
        self.losses[self._rows, arm] += (loss - baseline) / padded
        self.debt += excess * (loss - level)
        self.level += (loss - self.level) / (self.rounds + 1)


LEARNER = QAA
