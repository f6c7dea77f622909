"""The arms of samplers and mixtures."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
from pennylane.tape import QuantumScript

from qlearn.arms.oracle import Oracle
from qlearn.arms.sources import Mixture, Sampler
from qlearn.arms.tapes import counted
from qlearn.backends.analytic import counts_from
from qlearn.backends.arm import Arm
from qlearn.backends.drawing import DrawnArm
from qlearn.backends.simulator import Simulator
from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.cliffords import PauliGroup
from qlearn.base.digests import digest
from qlearn.base.errors import InputError
from qlearn.base.measurements import Amplified, AtPoint, Counts, Measurement, Request
from qlearn.base.rewards import AT_SHARED_POINTS, Rotated
from qlearn.base.sorted_insertion import qubit_wise_parts
from qlearn.circuits.original import Original


class GridArm(Arm):
    """A `Rotated` shot gives its level. `Amplified(1)` turns that into a coin of the same mean."""

    scale: tuple[float, float]

    def __init__(self, oracle: Oracle, scale: tuple[float, float]) -> None:
        self.oracle, self.scale = oracle, scale
        self.source: Any = oracle.source
        self.why_irreversible = oracle.why_irreversible

    def on_scale(self, scale: tuple[float, float]) -> "GridArm":
        other = copy(self)
        other.scale = scale
        return other

    def outcomes(
        self, measurement: Measurement, counts: Counts, rng: np.random.Generator
    ) -> Counts:
        if isinstance(measurement, Rotated):
            return counts
        chances = self._chances(np.array(list(counts)) / (2**self.source.bits - 1))
        successes = int(rng.binomial(list(counts.values()), chances).sum())
        return {0: sum(counts.values()) - successes, 1: successes}

    def _chances(self, shares: Any) -> Any:
        """From shares of the source's own range, to shares of the call's."""
        low, high = self.scale
        return np.interp(shares, (0, 1), (np.array(self.source.reward_range) - low) / (high - low))


class SamplerArm(GridArm, DrawnArm):
    source: Sampler
    is_known = False

    def fingerprint(self) -> str:
        return f"{self.source.fingerprint}{self.scale}"

    def draw(self, request: Request, rng: np.random.Generator) -> Counts:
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


class _Point(NamedTuple):
    """One circuit of a mixture."""

    arm: Arm
    shot: Measurement
    #: Gives the reward of each of some outcomes, as a share of the mixture's range.
    worth: Callable[[Sequence[int]], Floats]


class MixtureArm(GridArm):
    """A shot `AT_SHARED_POINTS` has the outcome point × levels + level.

    Its circuits are those of `AtPoint`. For any other measurement, the largest stands in.
    """

    source: Mixture
    weights: Floats

    def __init__(self, oracle: Oracle, scale: tuple[float, float], members: Sequence[Arm]) -> None:
        super().__init__(oracle, scale)
        self._members = members
        self.needs = tuple(dict.fromkeys(need for each in members for need in each.needs))
        pairs = zip(members, self.source.weights, strict=True)
        found = [(point, w * share) for each, w in pairs for point, share in _points_of(each)]
        self._points, self.weights = [each for each, _ in found], np.array([w for _, w in found])
        self._ideal_laws, self._angles = cache(self._ideal_law), cache(lambda arm: arm.angle())

    @property
    def points(self) -> object:
        """Equal for mixtures that can be raced on the same draws."""
        return self.weights.tobytes(), self.source.bits

    def fingerprint(self) -> str:
        # Under noise, the wires and the gates as they were written matter too.
        each = [
            (member.fingerprint(), written and (written.labels, written.outline))
            for member in self._members
            for written in [member.original]
        ]
        return digest((each, self.source.weights.round(12).tolist(), self.scale))

    def tape(self, measurement: Measurement, shots: int, matrices: bool) -> QuantumScript:
        arm, shot, _ = self._at(measurement)
        return arm.tape(shot, shots, matrices)

    def outcomes(
        self, measurement: Measurement, counts: Counts, rng: np.random.Generator
    ) -> Counts:
        assert isinstance(measurement, AtPoint)
        arm, shot, _ = self._at(measurement)
        return self._on_grid(measurement, arm.outcomes(shot, counts, rng), rng)

    def ideal_outcomes(self, shot: AtPoint, shots: int, rng: np.random.Generator) -> Counts:
        return self._on_grid(shot, counts_from(self._ideal_laws(shot.point), shots, rng), rng)

    def width(self, measurement: Measurement) -> int:
        return self._at(measurement).arm.state_width

    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        arm, shot, _ = self._at(measurement)
        return arm.gate_count(shot, matrices)

    def as_written(self, measurement: Measurement) -> Original | None:
        arm, shot, _ = self._at(measurement)
        return arm.as_written(shot)

    @property
    def original(self) -> Original | None:
        return self.as_written(self.plain_run)

    @property
    def state_width(self) -> int:
        return self.width(self.plain_run)

    def angle(self, simulator: Simulator | None = None) -> float:
        means = mean_of([self._angles(member) for member in self._members])
        return float(angle_of(self._chances(self.source.weights @ means)))

    def mean_by(self, law_of: Callable[[AtPoint], Floats | None]) -> float | None:
        """From the distribution of the wires that each point reads, if those are known."""
        means = []
        for point, (arm, _, worth) in enumerate(self._points):
            if (law := law_of(AtPoint(point, self.plain_run))) is None:
                return None
            means.append(law @ worth(range(len(law))) if arm.scale else arm.plain_chance(law))
        return float(self._chances(self.weights @ np.array(means)))

    def device_for(self, named: Any) -> Any:
        first, *others = (member.device_for(named) for member in self._members)
        if any(each is not first and each != first for each in others):
            raise InputError("The oracles of a mixture are on different devices. Give them one.")
        return first

    def _at(self, measurement: Measurement) -> _Point:
        return self._points[measurement.point] if type(measurement) is AtPoint else self._largest

    def _on_grid(self, shot: AtPoint, counts: Counts, rng: np.random.Generator) -> Counts:
        """The mixture's outcomes, from those of a point's own arm."""
        size = 2**self.source.bits
        if size > 2:
            levels = Counter[int]()
            places = (size - 1) * self._points[shot.point].worth(list(counts)).clip(0, 1)
            for place, count in zip(places.tolist(), counts.values(), strict=True):
                raised = int(rng.binomial(count, place % 1))
                levels.update({int(place): count - raised, int(place) + 1: raised})
            counts = levels
        is_shared = shot.measurement == AT_SHARED_POINTS
        counts = {is_shared * shot.point * size + level: n for level, n in counts.items() if n}
        return super().outcomes(shot.measurement, counts, rng)

    def _ideal_law(self, point: int) -> Floats:
        arm, shot, _ = self._points[point]
        law = arm.reading_law(shot) if isinstance(shot, Rotated) else shot.law(self._angles(arm))
        return law / law.sum()

    @cached_property
    def _largest(self) -> _Point:
        return max(
            self._points, key=lambda at: (at.arm.state_width, at.arm.gate_count(at.shot, False))
        )


def _points_of(member: Any) -> Iterator[tuple[_Point, float]]:
    """A member's circuits, each with its share of the shots. See "Observables" in the theory."""
    if not member.scale:
        yield _Point(member, Amplified(1), np.array), 1.0
    elif not (terms := member.oracle.encoded):
        yield _Point(member, Rotated((), member.oracle.plain.measured), member.chances.take), 1.0
    else:
        for group, weights in qubit_wise_parts(terms):
            share = np.abs(weights).sum() / terms.norm if terms.norm else 1.0
            worth = partial(_worth, group, weights / share, terms.constant, member.scale)
            yield _Point(member, group.measurement, worth), share


def _worth(
    group: PauliGroup,
    weights: Floats,
    constant: float,
    scale: tuple[float, float],
    outcomes: Sequence[int],
) -> Floats:
    values = constant + group.values(outcomes) @ weights
    return np.asarray((values - scale[0]) / (scale[1] - scale[0]))
