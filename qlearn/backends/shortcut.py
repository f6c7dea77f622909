"""Outcomes from simulators that run each circuit once, in place of once for every batch.

The laws are those of the circuits that `DeviceBackend` sends, and the handle charges the same.

Every Grover power of an oracle A stays in the plane of its bad and its good state. Written as |0⟩
and |1⟩ of one qubit, the oracle's *image*, A is RY(2θ) and the k-th power of the Grover iterate is
RY(4kθ), sign included. See "The one-qubit image" in docs/theory/shortcut.md.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, partial
from itertools import accumulate

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.backends.analytic import counts_from, successes_of
from qlearn.backends.backend import Dispatch, PreparedJob, SentJob
from qlearn.backends.device import DeviceBackend
from qlearn.backends.drivers.qiskit import QiskitDriver
from qlearn.backends.drivers.target import Target, resolve
from qlearn.backends.placed_arms import PlacedArms
from qlearn.backends.simulator import Cache, Simulator, law_of
from qlearn.base.angles import Floats
from qlearn.base.bands import InBand
from qlearn.base.measurements import Amplified, Counts, Fringe, Measurement, Qpe, Request, Tapered
from qlearn.base.rewards import Rotated
from qlearn.base.search import Search
from qlearn.templates.blocks import Gates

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
_NOTE = (
    "To save time, shots were drawn from simulated probabilities, with the same statistics and "
    "cost. shortcut=False runs every gate."
)


class ShortcutBackend(DeviceBackend):
    """Draws from exact laws where a device tells them, once running every gate would be slow."""

    def __init__(self, placed: PlacedArms, rng: np.random.Generator, has_tariff: bool) -> None:
        super().__init__(placed, rng)
        self._has_tariff = has_tariff
        self.shortcuts: dict[str, None] = {}
        self._seconds = 0.0
        self._at_any_depth: set[int] = set()
        self._angles: dict[int, float] = {}
        self._laws = Cache(_KEPT_PROBABILITIES)

    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        # Among many arms this is asked millions of times, and on the image depth does not matter.
        is_amplified = type(measurement) is Amplified
        if is_amplified and arm in self._at_any_depth:
            return None
        reason = super().refusal(arm, measurement)
        is_deep = is_amplified and measurement.queries > 1 and not self.terms(arm).limits.gates  # type: ignore[union-attr]
        if is_deep and reason is None and self._placed.has_image(arm, measurement):
            self._at_any_depth.add(arm)
        return reason

    def takes_whole(self, requests: Sequence[Request]) -> bool:
        is_amplified = (type(request.measurement) is Amplified for request in requests)
        is_slow = self._seconds > _PATIENCE_SECONDS
        return bool(requests) and is_slow and self._is_one_job and all(is_amplified)

    def prepare(self, circuits: Sequence[Request]) -> PreparedJob:
        target = self._placed.targets[circuits[0].arm]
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
        if isinstance(measurement, Search) or self._placed.arms[arm].needs:
            return math.inf
        gates = self._placed.arms[arm].gate_count(measurement, True)
        gate = _A_GATE + _AN_AMPLITUDE * self._placed.amplitudes(arm, measurement)
        return _A_CIRCUIT + gates * gate + shots * _A_SHOT

    def _drawn(self, circuits: Sequence[Request], target: Target) -> list[Counts]:
        """One job's counts, whose circuits all go to `target`."""
        amplified = [
            place
            for place, circuit in enumerate(circuits)
            if type(circuit.measurement) in (Amplified, Fringe)
            and self._placed.has_image(circuit.arm, circuit.measurement)
        ]
        if len(amplified) == len(circuits):
            self.shortcuts[_NOTE] = None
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
            simulate = partial(self._law, arm, measurement)
            # The arm keeps the readings of its own state.
            is_kept = target.driver.is_steady and not self._reads_state(arm, measurement)
            law = self._laws.get((arm, measurement), simulate) if is_kept else simulate()
            if law is not None:
                counts |= {place: self._draw(circuits[place], law) for place in places}
        if counts:
            self.shortcuts[_NOTE] = None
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
            laws = simulator.run(amplified_image(angles[is_deep], queries[is_deep]))
            chances[is_deep] = laws.reshape(-1, 2)[:, 1]
        for place, (_, shot, _) in enumerate(circuits):
            if isinstance(shot, Fringe) and shot.shift:
                chances[place] = shot.law(angles[place])[1]
        return successes_of(circuits, chances, self._rng)

    def _reads_state(self, arm: int, measurement: Measurement) -> bool:
        is_pure = self._placed.targets[arm].ideal and not self._placed.arms[arm].needs
        return is_pure and isinstance(measurement, Rotated)

    def _law(self, arm: int, measurement: Measurement) -> Floats | None:
        """The law of the outcome on the image, and otherwise that of the circuit's wires."""
        target = self._placed.targets[arm]
        if isinstance(measurement, Rotated) and self._reads_state(arm, measurement):
            return self._placed.arms[arm].reading_law(measurement, Simulator(target))
        if not self._placed.has_image(arm, measurement):
            task = self._placed.task(Request(arm, measurement))
            return law_of(task, target)
        if isinstance(measurement, InBand):
            angle = self._placed.arms[arm].band(measurement).angle(Simulator(target))
            return self._image_law(arm, measurement.shot, angle)
        if isinstance(measurement, Search):
            # It keeps each arm in its own plane. The single arms come before this one.
            law = measurement.law(np.array([self._angle(single) for single in range(arm)]))
            return law / law.sum()
        return self._image_law(arm, measurement, self._angle(arm))

    def _image_law(self, arm: int, shot: Measurement, angle: float) -> Floats:
        if isinstance(shot, Qpe | Tapered) and shot.extra_wires <= _WIDEST_REGISTER:
            return self._for_images(arm).run(phase_estimation_image(angle, shot))
        law = shot.law(angle)
        return law / law.sum()

    def _draw(self, circuit: Request, law: Floats) -> Counts:
        arm, measurement, shots = circuit
        counts = counts_from(law, shots, self._rng)
        if self._placed.has_image(arm, measurement):
            return counts
        return self._placed.arms[arm].outcomes(measurement, counts, self._rng)

    def _angle(self, arm: int) -> float:
        if arm not in self._angles:
            simulator = Simulator(self._placed.targets[arm])
            self._angles[arm] = self._placed.arms[arm].angle(simulator)
        return self._angles[arm]

    def _for_images(self, arm: int, count: int = 1) -> Simulator:
        """The arm's own device, unless it would need a ladder of gates or a job for each image."""
        target = self._placed.targets[arm]
        return Simulator(
            target if target.profile.matrices and count <= _FEW_IMAGES else self._spare
        )

    @cached_property
    def _is_one_job(self) -> bool:
        """Whether all arms are on one ideal simulator, whose jobs have no limit but on shots."""
        target, *others = dict.fromkeys(self._placed.targets)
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


@qml.QueuingManager.stop_recording()
def amplified_image(angles: Floats, queries: Floats) -> QuantumScript:
    """One broadcast circuit for many `Amplified` shots. Each succeeds where the qubit reads 1."""
    return QuantumScript([qml.RY(2 * queries * angles, 0)], [qml.probs(0)], trainable_params=[])


@qml.QueuingManager.stop_recording()
def phase_estimation_image(angle: float, shot: Qpe | Tapered) -> QuantumScript:
    """The register comes first, and its law is that of the shot's outcome."""
    register, qubit = range(shot.extra_wires), shot.extra_wires
    gates = [*_window(shot, register), qml.RY(2 * angle, qubit)]
    gates += [
        qml.CRY(4 * angle * 2**place, [wire, qubit]) for place, wire in enumerate(register[::-1])
    ]
    return QuantumScript(gates + _readout(register), [qml.probs(register)], trainable_params=[])


def _window(shot: Qpe | Tapered, register: range) -> Gates:
    if isinstance(shot, Qpe):
        return [qml.Hadamard(wire) for wire in register]
    amplitudes = np.zeros(2 ** len(register), dtype=complex)
    amplitudes[: shot.size] = shot.window * np.exp(1j * shot.offset * np.arange(shot.size))
    return [qml.StatePrep(amplitudes, register)]


@cache
def _readout(wires: range) -> Gates:
    """The inverse Fourier transform, up to phases that no measurement sees.

    Simulators take several times longer to look at a controlled gate than at an Ising one.
    """
    gates = [qml.SWAP([wires[place], wires[-1 - place]]) for place in range(len(wires) // 2)]
    for target in reversed(wires):
        turns = {
            source: np.pi / 2 ** (source - target + 1) for source in range(target + 1, wires.stop)
        }
        gates += [qml.IsingZZ(turn, [source, target]) for source, turn in turns.items()]
        gates += [qml.RZ(-sum(turns.values()), target), qml.Hadamard(target)]
    return gates
