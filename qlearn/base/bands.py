"""Bands of a reward: the slices of its range, each of which is an oracle of its own."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.measurements import Tapered
from qlearn.base.rewards import PauliSum, RewardTable

#: Where a band starts and ends, as shares of the way from an arm's least reward to its greatest.
Band = tuple[float, float]


@dataclass(frozen=True)
class InBand:
    """A `shot` on one band. A reward below the band is a failure, and one above it a success.

    In between, the chance of success rises in a line. `law` takes the band's angle, not the arm's.
    """

    band: Band
    shot: Tapered

    @property
    def queries(self) -> int:
        return self.shot.queries

    @property
    def extra_wires(self) -> int:
        return self.shot.extra_wires

    def law(self, angle: float) -> Floats:
        return self.shot.law(angle)

    def scale(self, rewards: Floats) -> tuple[float, float]:
        """The band's ends in the units of an arm's `rewards`."""
        low, high = rewards.min() + np.ptp(rewards) * np.array(self.band)
        return float(low), float(high)

    def mirrored(self) -> "InBand":
        """The same slice of the negated reward. Its failures are this one's successes."""
        return replace(self, band=(1 - self.band[1], 1 - self.band[0]))

    def stored(self) -> dict[str, Any]:
        return self.shot.stored() | {"kind": "InBand", "band": list(self.band)}

    @classmethod
    def restored(cls, band: list[float], **window: Any) -> "InBand":
        """From the settings that `stored` gave."""
        return cls((band[0], band[1]), Tapered(**window))


def table_of(reward: PauliSum | RewardTable, wires: tuple[int, ...] | None = None) -> RewardTable:
    """A diagonal observable's value for each reading of `wires`, by default those it acts on."""
    if isinstance(reward, RewardTable):
        return reward
    if wires is None:
        letters = zip(*reward.words, strict=True)
        wires = tuple(wire for wire, each in enumerate(letters) if "Z" in each)
    values = np.zeros([2] * len(wires))
    for word, coefficient in zip(reward.words, reward.coefficients, strict=True):
        values[tuple(int(word[wire] == "Z") for wire in wires)] = coefficient
    # The Walsh–Hadamard transform is Fourier's on axes of length 2.
    return RewardTable(wires, np.fft.fftn(values).real.ravel() + reward.constant)
