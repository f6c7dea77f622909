"""Each arm's circuits on its device: where they go, and whether they fit. Nothing here samples."""

from collections.abc import Sequence
from functools import cache

from qlearn.backends.arm import Arm
from qlearn.backends.backend import JobRules, extrapolated
from qlearn.backends.drivers.driver import Layout, Task
from qlearn.backends.drivers.target import Target
from qlearn.backends.memory import most_wires, too_wide
from qlearn.backends.simulator import law_of
from qlearn.base.angles import Floats
from qlearn.base.bands import InBand
from qlearn.base.measurements import Amplified, AtPoint, Fringe, Measurement, Qpe, Request, Tapered
from qlearn.base.rewards import Rotated
from qlearn.base.search import Search

MAX_GATES = 2_000_000
# Updates of an amplitude that take a simulator a few seconds.
_QUICK_WORK = 2e9
# A compiler takes out no more than this many times the gates that it leaves.
_MOST_OPTIMISED = 20


class PlacedArms:
    """Each arm has a target, which arms may share."""

    def __init__(
        self, arms: Sequence[Arm], targets: Sequence[Target], shortcut: bool = True
    ) -> None:
        self.arms, self.targets = list(arms), list(targets)
        #: Whether simulators may give laws in place of running every gate and shot.
        self.shortcut = shortcut
        #: Whether plain runs are compiled as their authors' own would be. A journal may forbid it.
        self.runs_originals = True
        #: Each arm's wires on its device. They are chosen once, when it first needs them.
        self.layouts: dict[int, Layout] = {}
        self.gate_counts = cache(self._gate_counts)
        self._most_wires = {mixed: most_wires(mixed) for mixed in (False, True)}

    def add(self, arm: Arm, layout: Layout) -> Layout:
        """Place one more arm on the first arm's device: at `layout`, unless that is empty."""
        target = self.targets[0]
        target.require(arm.needs)
        layout = layout or _chosen_layout(arm, target)
        self.layouts[len(self.arms)] = layout
        self.arms.append(arm)
        self.targets.append(target)
        return layout

    def terms(self) -> list[JobRules]:
        """For each arm, by what is known of its device so far."""
        terms = {
            target: JobRules(
                target.limits, target.driver.equal_shots, not target.local, target.interleaves
            )
            for target in dict.fromkeys(self.targets)
        }
        return [terms[target] for target in self.targets]

    def has_image(self, arm: int, measurement: Measurement) -> bool:
        """Whether the shortcut can run it on the oracle's one-qubit image."""
        target = self.targets[arm]
        is_in_plane = type(measurement) in (Amplified, Fringe, InBand, Qpe, Tapered, Search)
        is_in_plane &= not self.arms[arm].needs
        return self.shortcut and is_in_plane and target.ideal and target.tells_laws

    def amplitudes(self, arm: int, measurement: Measurement) -> int:
        """The work of a gate on a simulator, in updates of a state vector's entries."""
        amplitudes = 2 ** self.arms[arm].width(measurement)
        # A density matrix takes far longer over each entry.
        return 30 * amplitudes**2 if self._is_mixed(arm) else amplitudes

    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        profile, placed = self.targets[arm].profile, self.arms[arm]
        limits = self.targets[arm].limits
        if placed.why_irreversible and measurement.queries > 1:
            return f"The arm has no inverse: {placed.why_irreversible}. Use plain runs."
        remedy = "Use a smaller circuit or a larger device."
        if measurement.extra_wires:
            remedy = "Use the method 'shallow', which adds no qubits, or ask for less precision."
        if limits.wires is not None and (wires := placed.width(measurement)) > limits.wires:
            return f"{wires} qubits are needed, and {profile.name} has {limits.wires}. {remedy}"
        most = self._most_wires[self._is_mixed(arm)]
        if self.has_image(arm, measurement) and not limits.gates:
            # The law of a nested search is worked out one register at a time.
            last = measurement.threshold.shot if isinstance(measurement, Search) else measurement
            return too_wide(placed.state_width, most, "Use a smaller circuit.") or too_wide(
                1 + last.extra_wires, self._most_wires[False], remedy
            )
        holds_state = profile.local and profile.plugin != "lightning.tensor"
        if holds_state and (reason := too_wide(placed.width(measurement), most, remedy)):
            return reason
        if (gates := placed.gate_count(measurement, profile.matrices)) > MAX_GATES:
            return (
                f"One circuit would have about {gates:,} gates, and the limit is {MAX_GATES:,}. "
                "Ask for less precision, or use device='exact'."
            )
        if limits.gates and (
            gates > _MOST_OPTIMISED * limits.gates
            or sum(self.gate_counts(arm, measurement)) > limits.gates
        ):
            return (
                f"One circuit would have more than the {limits.gates:,} gates that {profile.name} "
                "takes. Use a smaller circuit, or the method 'auto'."
            )
        if limits.job_gates and self.gates(arm, measurement) > limits.job_gates:
            return (
                f"One circuit would have more than the {limits.job_gates:,} gates that a job on "
                f"{profile.name} takes. Use a smaller circuit, or a lower max_depth."
            )
        return None

    def gates(self, arm: int, measurement: Measurement) -> float:
        """About how many gates the device runs in one shot."""
        return extrapolated(lambda shot: sum(self.gate_counts(arm, shot)), measurement)

    def runs_readily(self, arm: int, measurement: Measurement) -> bool:
        """Whether the circuit is allowed, and would not keep a simulator busy for long."""
        profile, placed = self.targets[arm].profile, self.arms[arm]
        if self.refusal(arm, measurement):
            return False
        if self.has_image(arm, measurement):
            return True
        work = self.amplitudes(arm, measurement) * placed.gate_count(measurement, profile.matrices)
        return not profile.local or work <= _QUICK_WORK

    def layout(self, arm: int) -> Layout:
        if arm not in self.layouts:
            self.layouts[arm] = _chosen_layout(self.arms[arm], self.targets[arm])
        return self.layouts[arm]

    def plain_chance(self, arm: int) -> float | None:
        """The exact chance that a plain run succeeds, if the device is a simulator that tells."""
        law = self.law(arm, Amplified(1))
        return None if law is None else self.arms[arm].plain_chance(law)

    def law(self, arm: int, measurement: Measurement) -> Floats | None:
        """That of the wires which the circuit reads, if the device is a simulator that tells."""
        target = self.targets[arm]
        return law_of(self.task(Request(arm, measurement)), target) if target.tells_laws else None

    def task(self, request: Request) -> Task:
        # A journal that forbids originals began with no `Rotated` shots for these to match.
        is_original = self.runs_originals or isinstance(request.measurement, Rotated)
        return self._task(request, self.layout(request.arm), is_original)

    def _task(self, request: Request, layout: Layout, is_original: bool = True) -> Task:
        arm, measurement, shots = request
        tape = self.arms[arm].tape(measurement, shots, self.targets[arm].profile.matrices)
        if isinstance(measurement, Fringe):
            return Task(tape, layout, fringe=measurement)
        original = self.arms[arm].as_written(measurement) if is_original else None
        if layout and original and isinstance(measurement, AtPoint):
            # A mixture's points share its qubits, unless they name their own.
            layout = self.targets[arm].fixed_layout(original) or layout[: len(original.labels)]
        return Task(tape, layout, original)

    def _is_mixed(self, arm: int) -> bool:
        return self.targets[arm].profile.plugin == "default.mixed"

    def duration(self, arm: int, measurement: Measurement) -> float | None:
        """The seconds of machine time for one shot, if the device tells."""
        return self.targets[arm].duration(self._priced_task(arm, measurement))

    def _gate_counts(self, arm: int, measurement: Measurement) -> tuple[int, int]:
        return self.targets[arm].gate_counts(self._priced_task(arm, measurement))

    def _priced_task(self, arm: int, measurement: Measurement) -> Task:
        # Choosing a layout would connect to the provider, which a dry run must not do.
        return self._task(Request(arm, measurement), self.layouts.get(arm, ()))


def _chosen_layout(arm: Arm, target: Target) -> Layout:
    """Empty where the wires cannot matter."""
    if target.ideal or not arm.original:
        return ()
    return target.layout(Task(arm.tape(arm.plain_run, 1, matrices=False), (), arm.original))
