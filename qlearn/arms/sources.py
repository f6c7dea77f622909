"""What a backend needs to know of an arm. A plain mean needs no PennyLane until a circuit runs."""

import hashlib
import math
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from qlearn.backends import memory
from qlearn.backends.state_vectors import States
from qlearn.base.angles import Floats
from qlearn.base.errors import TooLargeError
from qlearn.base.rewards import Rotated

if TYPE_CHECKING:
    from qlearn.arms.oracle import Oracle
    from qlearn.backends.builder import Builder, ReadingBuilder
    from qlearn.backends.simulator import Simulator


class Source(Protocol):
    @property
    def device(self) -> Any:
        """The arm's own device, or None."""

    def device_for(self, named: Any) -> Any:
        """Where it runs in a call that names this device, or None."""

    def angle(self) -> Any:
        """The true θ, for the exact backend alone."""

    def builder(self) -> "Builder": ...

    def fingerprint(self) -> str:
        """Tells this arm from any other, for the journal."""


@dataclass(frozen=True)
class MeanSource:
    mean: float
    device = None

    def device_for(self, named: Any) -> Any:
        return named

    def angle(self) -> float:
        return math.atan2(math.sqrt(self.mean), math.sqrt(1 - self.mean))

    def builder(self) -> "Builder":
        from qlearn.arms.builders import KnownAngleBuilder
        from qlearn.arms.oracle import Oracle

        return KnownAngleBuilder(partial(Oracle.bernoulli, self.mean), self.angle())

    def fingerprint(self) -> str:
        return repr(self.mean)


@dataclass(frozen=True)
class OracleSource:
    oracle: "Oracle"
    #: The range of rewards that all arms share.
    scale: tuple[float, float] | None = None
    states: States = field(default_factory=States, repr=False, compare=False)

    @property
    def device(self) -> Any:
        return self.oracle.device

    def device_for(self, named: Any) -> Any:
        return self.oracle.device_for(named)

    def angle(self) -> float:
        return self.builder().angle(self._simulator)

    def reading_law(self, reading: Rotated) -> Floats:
        """On an ideal device, for the exact backend alone."""
        return cast("ReadingBuilder", self.builder()).reading_law(reading, self._simulator)

    def builder(self) -> "Builder":
        from qlearn.arms.builders import OracleBuilder
        from qlearn.arms.reward_builder import RewardBuilder

        if self.oracle.observable:
            return RewardBuilder(self.oracle, self.scale or self.oracle.reward_range, self.states)
        return OracleBuilder(self.oracle, self.scale)

    @cached_property
    def _simulator(self) -> "Simulator":
        from qlearn.backends.drivers.target import Target, resolve
        from qlearn.backends.simulator import Simulator

        width = self.oracle.plain.width
        if reason := memory.too_wide(width, memory.most_wires(), "Use a smaller circuit."):
            raise TooLargeError(reason)
        return Simulator(Target(*resolve("lightning.qubit")))

    def fingerprint(self) -> str:
        if terms := self.oracle.encoded:
            # Adding zero turns −0.0 into 0.0.
            numbers = np.array([*terms.coefficients, terms.constant, *(self.scale or ())])
            written = terms.words, [f"{number + 0.0:.10e}" for number in numbers]
            return (
                self.oracle.plain.fingerprint + hashlib.sha256(repr(written).encode()).hexdigest()
            )
        chances = self.oracle.chances(self.scale)
        rewards = "" if chances is None else hashlib.sha256(chances.round(12).tobytes()).hexdigest()
        return self.oracle.plain.fingerprint + rewards
