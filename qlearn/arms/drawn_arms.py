"""The arms of samplers and mixtures."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from pennylane.tape import QuantumScript

from qlearn.arms.oracle import Oracle
from qlearn.arms.sources import Mixture, Sampler, counts_of
from qlearn.arms.tapes import counted
from qlearn.backends.arm import Arm
from qlearn.backends.drawing import DrawnArm, Runs
from qlearn.backends.simulator import Simulator
from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.errors import InputError
from qlearn.base.measurements import Amplified, Counts, Measurement, Request
from qlearn.base.rewards import AT_SHARED_POINTS, Rotated


class GridArm(DrawnArm):
    """A `Rotated` shot gives its level. `Amplified(1)` turns that into a coin of the same mean."""

    scale: tuple[float, float]

    def __init__(self, oracle: Oracle, scale: tuple[float, float], members: Sequence[Arm]) -> None:
        self.oracle, self.scale, self.members = oracle, scale, members
        self.source: Any = oracle.source
        self.why_irreversible = oracle.why_irreversible
        self.needs = tuple(dict.fromkeys(need for each in members for need in each.needs))

    def on_scale(self, scale: tuple[float, float]) -> "GridArm":
        return type(self)(self.oracle, scale, self.members)

    def outcomes(
        self, measurement: Measurement, counts: Counts, rng: np.random.Generator
    ) -> Counts:
        if isinstance(measurement, Rotated):
            return counts
        chances = np.asarray(self.oracle.chances(self.scale))[list(counts)]
        successes = int(rng.binomial(list(counts.values()), chances).sum())
        return {0: sum(counts.values()) - successes, 1: successes}


class SamplerArm(GridArm):
    source: Sampler
    is_known = False

    def fingerprint(self) -> str:
        return f"{self.source.fingerprint}{self.scale}"

    def draw(self, request: Request, _: Runs, rng: np.random.Generator, __: Any) -> Counts:
        # A generator of its own, so that a function which reseeds it cannot bias the rounding.
        values = self.source.function(request.shots, np.random.default_rng(rng.integers(2**63)))
        counts = self.source.levels(values, "The sampler's values", rng)
        if len(values) != request.shots:
            raise InputError(
                f"The sampler was asked for {request.shots:,} values and returned {len(values):,}. "
                "Return one for each shot, and drop none."
            )
        return self.outcomes(request.measurement, counts, rng)

    def tape(self, measurement: Measurement, shots: int, matrices: bool) -> QuantumScript:
        return counted([], [0], shots)

    def width(self, measurement: Measurement) -> int:
        return 0

    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        return 0

    def angle(self, simulator: Simulator | None = None) -> NoReturn:
        raise InputError(
            "This needs each arm's true mean, and a sampler does not tell its own. Give a mean or "
            "a circuit in its place."
        )

    def reading_law(self, reading: Rotated, simulator: Simulator | None = None) -> NoReturn:
        self.angle()


class MixtureArm(GridArm):
    """A shot `AT_SHARED_POINTS` has the outcome point × levels + level."""

    source: Mixture

    @property
    def points(self) -> object:
        """Equal for mixtures that can be raced on the same draws."""
        return self.source.weights.tobytes(), self.source.bits

    def fingerprint(self) -> str:
        # Under noise, the wires and the gates as they were written matter too.
        each = [
            (member.fingerprint(), written and (written.labels, written.outline))
            for member in self.members
            for written in [member.original]
        ]
        known_by = each, self.source.weights.round(12).tolist(), self.scale
        return hashlib.sha256(repr(known_by).encode()).hexdigest()

    def draw(
        self, request: Request, run: Runs, rng: np.random.Generator, shared: np.random.Generator
    ) -> Counts:
        is_shared, size = request.measurement == AT_SHARED_POINTS, 2**self.source.bits
        shots = (shared if is_shared else rng).multinomial(request.shots, self.source.weights)
        requests = [Request(point, self._shots[point], n) for point, n in counts_of(shots).items()]
        results = run(requests)
        points = np.repeat([each.arm for each in requests], [len(each) for each in results])
        times = np.array([count for each in results for count in each.values()])
        places = np.concatenate(
            [self._places(at.arm, list(each)) for at, each in zip(requests, results, strict=True)]
        )
        below = np.floor(places).astype(int)
        raised = rng.binomial(times, places - below)
        keys = below + is_shared * size * points
        found, which = np.unique(np.append(keys, keys + 1), return_inverse=True)
        totals = counts_of(np.bincount(which, np.append(times - raised, raised)).astype(int))
        counts = {int(found[place]): count for place, count in totals.items()}
        return self.outcomes(request.measurement, counts, rng)

    def tape(self, measurement: Measurement, shots: int, matrices: bool) -> QuantumScript:
        return self._largest.tape(Amplified(1), shots, matrices)

    def width(self, measurement: Measurement) -> int:
        return self.state_width

    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        return self._largest.gate_count(Amplified(1), matrices)

    @cached_property
    def state_width(self) -> int:
        return max(member.state_width for member in self.members)

    def angle(self, simulator: Simulator | None = None) -> float:
        means = mean_of([member.angle(simulator) for member in self.members])
        mean, (low, high) = (
            np.interp(self.source.weights @ means, (0, 1), self.source.reward_range),
            self.scale,
        )
        return float(angle_of((mean - low) / (high - low)))

    def reading_law(self, reading: Rotated, simulator: Simulator | None = None) -> Floats:
        law = np.zeros(2**self.source.bits + 1)
        for point, (member, shot) in enumerate(zip(self.members, self._shots, strict=True)):
            own = (
                member.reading_law(shot, simulator)
                if isinstance(shot, Rotated)
                else shot.law(member.angle(simulator))
            )
            below, above = np.divmod(self._places(point, range(len(own))), 1)
            for step, part in enumerate([1 - above, above]):
                np.add.at(law, below.astype(int) + step, self.source.weights[point] * own * part)
        return law[:-1]

    def device_for(self, named: Any) -> Any:
        first, *others = (member.device_for(named) for member in self.members)
        if any(each is not first and each != first for each in others):
            raise InputError("The oracles of a mixture are on different devices. Give them one.")
        return first

    def _places(self, point: int, outcomes: Sequence[int]) -> Floats:
        """Where on the grid the rewards of a member's outcomes lie, before rounding."""
        member = self.members[point]
        if not member.scale:
            return np.array(outcomes, dtype=float)
        chances = member.chances  # type: ignore[attr-defined]
        return np.asarray(chances[list(outcomes)] * (2**self.source.bits - 1))

    @cached_property
    def _shots(self) -> list[Measurement]:
        """For each member, the plain run that shows its value."""
        return [
            Rotated((), member.oracle.plain.measured) if member.scale else Amplified(1)  # type: ignore[attr-defined]
            for member in self.members
        ]

    @cached_property
    def _largest(self) -> Arm:
        return max(self.members, key=lambda member: member.gate_count(Amplified(1), False))
