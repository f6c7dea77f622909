"""Outcomes from simulators that run each circuit once, in place of once for every batch.

The laws are those of the circuits that `DeviceBackend` sends, and the handle charges the same.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate
from typing import cast

import numpy as np
from cachetools import LRUCache, cached

from qlearn.backends import image
from qlearn.backends.arm_circuits import ArmCircuits
from qlearn.backends.backend import Dispatch, PreparedJob, SentJob
from qlearn.backends.builder import ReadingBuilder
from qlearn.backends.device import DeviceBackend
from qlearn.backends.drivers.qiskit import QiskitDriver
from qlearn.backends.drivers.target import Target, resolve
from qlearn.backends.exact import successes_of
from qlearn.backends.simulator import Simulator, law_of
from qlearn.base.angles import Floats
from qlearn.base.measurements import Amplified, Counts, Fringe, Measurement, Qpe, Request, Tapered
from qlearn.base.rewards import Rotated
from qlearn.base.search import Search

# A run sends every gate and every shot to its simulator until that has taken about this long.
_PATIENCE_SECONDS = 0.02
# PennyLane takes about this many seconds for each of these. No clock is read, so that seeds repeat.
_A_CIRCUIT, _A_GATE, _AN_AMPLITUDE, _A_SHOT = 5e-4, 3e-5, 2e-9, 2e-6
# Other devices than default.qubit run a broadcast circuit one parameter at a time.
_FEW_IMAGES = 64
# The gates of a wider Fourier transform take ten times as long as the FFT in a closed form.
_WIDEST_REGISTER = 16
# The laws that are kept hold this many probabilities in all.
_KEPT_PROBABILITIES = 2**25
_IDEAL_NOTE = (
    "Each oracle was simulated once, and any Grover steps ran on its one-qubit image, with the "
    "same law and queries. shortcut=False runs every gate."
)
_NOISY_NOTE = (
    "Shots were drawn from each circuit's simulated law. shortcut=False sends every shot to the "
    "simulator."
)


class ShortcutBackend(DeviceBackend):
    """Draws from exact laws where a device tells them, once running every gate would be slow."""

    def __init__(
        self,
        circuits: ArmCircuits,
        rng: np.random.Generator,
        runs_originals: bool = True,
        has_tariff: bool = False,
    ) -> None:
        super().__init__(circuits, rng, runs_originals)
        self._has_tariff = has_tariff
        self.shortcuts: dict[str, None] = {}
        self._seconds = 0.0
        self._at_any_depth: set[int] = set()
        self._angles: dict[int, float] = {}
        laws: LRUCache = LRUCache(_KEPT_PROBABILITIES, lambda law: 1 if law is None else len(law))
        self._kept_law = cached(laws)(self._law)

    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        # Among many arms this is asked millions of times, and on the image depth does not matter.
        is_amplified = type(measurement) is Amplified
        if is_amplified and arm in self._at_any_depth:
            return None
        reason = super().refusal(arm, measurement)
        is_deep = is_amplified and measurement.queries > 1 and not self.terms(arm).limits.gates  # type: ignore[union-attr]
        if is_deep and reason is None and self._circuits.has_image(arm, measurement):
            self._at_any_depth.add(arm)
        return reason

    def takes_whole(self, requests: Sequence[Request]) -> bool:
        is_amplified = (type(request.measurement) is Amplified for request in requests)
        is_slow = self._seconds > _PATIENCE_SECONDS
        return bool(requests) and is_slow and self._is_one_job and all(is_amplified)

    def prepare(self, circuits: Sequence[Request]) -> PreparedJob:
        target = self._circuits.targets[circuits[0].arm]
        # With a tariff, a run on a model of IBM's machine is a trial of the jobs that it would get.
        is_trial = self._has_tariff and not target.ideal and isinstance(target.driver, QiskitDriver)
        if is_trial or not (target.tells_laws and self._has_grown_slow(circuits)):
            return super().prepare(circuits)
        return PreparedJob(lambda _: SentJob(lambda: self._drawn(circuits, target)))

    def _has_grown_slow(self, circuits: Sequence[Request]) -> bool:
        for seconds in accumulate(map(self._duration, circuits), initial=self._seconds):
            self._seconds = seconds
            if seconds > _PATIENCE_SECONDS:
                return True
        return False

    def _duration(self, circuit: Request) -> float:
        arm, measurement, shots = circuit
        if isinstance(measurement, Search):
            return math.inf
        gates = self._circuits.builders[arm].gate_count(measurement, True)
        gate = _A_GATE + _AN_AMPLITUDE * self._circuits.amplitudes(arm, measurement)
        return _A_CIRCUIT + gates * gate + shots * _A_SHOT

    def _drawn(self, circuits: Sequence[Request], target: Target) -> list[Counts]:
        """One job's counts, whose circuits all go to `target`."""
        amplified = [
            place
            for place, circuit in enumerate(circuits)
            if target.ideal and type(circuit.measurement) in (Amplified, Fringe)
        ]
        if len(amplified) == len(circuits):
            self.shortcuts[_IDEAL_NOTE] = None
            return self._amplified(circuits)
        counts = dict(
            zip(amplified, self._amplified([circuits[at] for at in amplified]), strict=True)
        )
        # A job repeats a circuit to get past the limit on its shots.
        repeats = defaultdict(list)
        for place, (arm, measurement, _) in enumerate(circuits):
            if place not in counts:
                repeats[arm, measurement].append(place)
        for (arm, measurement), places in repeats.items():
            law = (self._kept_law if target.driver.is_steady else self._law)(arm, measurement)
            if law is not None:
                counts |= {place: self._draw(circuits[place], law) for place in places}
        if counts:
            self.shortcuts[_IDEAL_NOTE if target.ideal else _NOISY_NOTE] = None
        if rest := [place for place in range(len(circuits)) if place not in counts]:
            job = super().prepare([circuits[place] for place in rest]).send(Dispatch())
            counts.update(zip(rest, job.results(), strict=True))
        return [counts[place] for place in range(len(circuits))]

    def _amplified(self, circuits: Sequence[Request]) -> list[Counts]:
        if not circuits:
            return []
        angles = np.array([self._angle(circuit.arm) for circuit in circuits])
        queries = np.array([circuit.measurement.queries for circuit in circuits])
        # The oracle's one run has told the law of a plain shot.
        chances, is_deep = np.sin(angles) ** 2, queries > 1
        if is_deep.any():
            simulator = self._for_images(circuits[0].arm, is_deep.sum())
            laws = simulator.run(image.amplified(angles[is_deep], queries[is_deep]))
            chances[is_deep] = laws.reshape(-1, 2)[:, 1]
        for place, (_, shot, _) in enumerate(circuits):
            if isinstance(shot, Fringe) and shot.shift:
                chances[place] = shot.law(angles[place])[1]
        return successes_of(circuits, chances, self._rng)

    def _law(self, arm: int, measurement: Measurement) -> Floats | None:
        """The law of the outcome on the image, and otherwise that of the circuit's wires."""
        target = self._circuits.targets[arm]
        if isinstance(measurement, Rotated) and target.ideal:
            builder = cast(ReadingBuilder, self._circuits.builders[arm])
            return builder.reading_law(measurement, Simulator(target))
        if not self._circuits.has_image(arm, measurement):
            task = self._circuits.task(Request(arm, measurement), self._runs_originals)
            return law_of(task, target)
        if isinstance(measurement, Qpe | Tapered) and measurement.extra_wires <= _WIDEST_REGISTER:
            return self._for_images(arm).run(image.phase_estimation(self._angle(arm), measurement))
        if isinstance(measurement, Search):
            # It keeps each arm in its own plane. The single arms come before this one.
            law = measurement.law(np.array([self._angle(single) for single in range(arm)]))
        else:
            law = measurement.law(self._angle(arm))
        return law / law.sum()

    def _draw(self, circuit: Request, law: Floats) -> Counts:
        arm, measurement, shots = circuit
        if 4 * shots < len(law):
            outcomes, tallies = np.unique(
                self._rng.choice(len(law), shots, p=law), return_counts=True
            )
        else:
            tallies = self._rng.multinomial(shots, law)
            outcomes, tallies = np.flatnonzero(tallies), tallies[tallies > 0]
        counts = dict(zip(outcomes.tolist(), tallies.tolist(), strict=True))
        if self._circuits.has_image(arm, measurement):
            return counts
        return self._circuits.builders[arm].outcomes(measurement, counts, self._rng)

    def _angle(self, arm: int) -> float:
        if arm not in self._angles:
            simulator = Simulator(self._circuits.targets[arm])
            self._angles[arm] = self._circuits.builders[arm].angle(simulator)
        return self._angles[arm]

    def _for_images(self, arm: int, count: int = 1) -> Simulator:
        """The arm's own device, unless it would need a ladder of gates or a job for each image."""
        target = self._circuits.targets[arm]
        return Simulator(
            target if target.profile.matrices and count <= _FEW_IMAGES else self._spare
        )

    @cached_property
    def _is_one_job(self) -> bool:
        """Whether all arms are on one ideal simulator, whose jobs have no limit but on shots."""
        target, *others = dict.fromkeys(self._circuits.targets)
        limits = target.limits
        is_limited = limits.circuits or limits.job_shots or limits.least_shots > 1
        return (
            target.ideal
            and target.tells_laws
            and not (others or is_limited or target.driver.equal_shots)
        )

    @cached_property
    def _spare(self) -> Target:
        return Target(*resolve("default.qubit"))
