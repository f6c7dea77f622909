"""The device "exact": outcomes drawn from closed-form distributions. It needs no PennyLane."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from qlearn.backends.arm import Arm
from qlearn.backends.backend import Backend
from qlearn.base.angles import Floats
from qlearn.base.bands import InBand
from qlearn.base.measurements import Amplified, AtPoint, Counts, Measurement, Request, tallied
from qlearn.base.rewards import Rotated

# From this many circuits on, arrays are faster than scalars. The draws are the same.
_MANY = 16


def successes_of(
    circuits: Sequence[Request], chances: Floats, rng: np.random.Generator
) -> list[Counts]:
    """The counts of circuits whose shots succeed with these chances."""
    shots = np.array([circuit.shots for circuit in circuits])
    ones = rng.binomial(shots, chances)
    pairs = zip((shots - ones).tolist(), ones.tolist(), strict=True)
    return [{0: failures, 1: successes} for failures, successes in pairs]


def counts_from(law: Floats, shots: int, rng: np.random.Generator) -> Counts:
    if 4 * shots >= len(law):
        return tallied(rng.multinomial(shots, law))
    # A multinomial draw takes time for each possible outcome, and this for each shot.
    ends = law.cumsum()
    drawn = ends.searchsorted(ends[-1] * rng.random(shots), side="right")
    return dict(Counter(np.sort(drawn).tolist()))


def is_exact(device: object) -> bool:
    return isinstance(device, str) and device.strip().lower() == "exact"


class AnalyticBackend(Backend):
    """An ideal device that knows each arm's angle θ and runs no circuit.

    `arms` tell the distribution of a plain run in another basis, which θ does not.
    """

    def __init__(
        self, angles: Sequence[Any], rng: np.random.Generator, arms: Sequence[Arm] = ()
    ) -> None:
        self._angles, self._rng, self._arms = angles, rng, arms

    def add_arm(self, arm: Arm, qubits: Sequence[int] = ()) -> Sequence[int]:
        self._angles, self._arms = [*self._angles, arm.angle()], [*self._arms, arm]
        return ()

    def run(self, circuits: Sequence[Request]) -> list[Counts]:
        if len(circuits) < _MANY or not all(
            type(each.measurement) is Amplified for each in circuits
        ):
            return [self._draw(*circuit) for circuit in circuits]
        phases = [shot.queries * self._angles[arm] for arm, shot, _ in circuits]
        return successes_of(circuits, np.sin(phases) ** 2, self._rng)

    def _draw(self, arm: int, measurement: Measurement, shots: int) -> Counts:
        if type(measurement) is Amplified:
            # Most requests are of this kind, and scalars are five times faster than the law.
            success = math.sin(measurement.queries * self._angles[arm]) ** 2
            successes = int(self._rng.binomial(shots, success))
            return {0: shots - successes, 1: successes}
        if isinstance(measurement, AtPoint):
            return self._arms[arm].ideal_outcomes(measurement, shots, self._rng)
        if isinstance(measurement, Rotated):
            return counts_from(self._arms[arm].reading_law(measurement), shots, self._rng)
        if isinstance(measurement, InBand):
            law = measurement.law(self._band_angle(arm, measurement))
        else:
            law = measurement.law(self._angles[arm])
        return tallied(self._rng.multinomial(shots, law / law.sum()))

    def _band_angle(self, arm: int, shot: InBand) -> float:
        return float(self._arms[arm].band(shot).angle())


def exact_search(marked: np.ndarray, steps: int, rng: np.random.Generator) -> int:
    """One outcome of this many Grover steps from the uniform state."""
    angle = math.asin(math.sqrt(np.count_nonzero(marked) / len(marked)))
    is_hit = rng.random() < math.sin((2 * steps + 1) * angle) ** 2
    candidates = np.flatnonzero(marked == is_hit)
    return int(candidates[rng.integers(len(candidates))])
