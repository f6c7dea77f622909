"""A strong oracle as the backends see it: K single arms, and one more for all of them at once."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.arms.sources import OracleSource, Source
from qlearn.base.angles import Floats
from qlearn.base.gradients import refuse_gradient

if TYPE_CHECKING:
    from qlearn.arms.strong import StrongOracle
    from qlearn.backends.builder import Builder


def sources_of(oracle: "StrongOracle") -> list[Source]:
    """The last source takes the searches, so the ledger counts their queries apart."""
    if oracle.members:
        circuits = (each.oracle.plain for each in oracle.members if isinstance(each, OracleSource))
        refuse_gradient(value for circuit in circuits for value in circuit.parameters)
        return [*oracle.members, SuperposedSource(oracle)]
    refuse_gradient(oracle.indexed.circuit.parameters)
    return [*(IndexSource(oracle, arm) for arm in range(len(oracle))), SuperposedSource(oracle)]


@dataclass(frozen=True)
class IndexSource:
    """The user's circuit with its index set to one arm."""

    oracle: "StrongOracle"
    arm: int

    @property
    def device(self) -> Any:
        return self.device_for(None)

    def device_for(self, named: Any) -> Any:
        return _device_for(self.oracle, named)

    def angle(self) -> float:
        return float(self.oracle.indexed.angles[self.arm])

    def builder(self) -> "Builder":
        from qlearn.arms.builders import KnownAngleBuilder

        return KnownAngleBuilder(partial(self.oracle.indexed.arm, self.arm), self.angle())

    def fingerprint(self) -> str:
        return f"{self.oracle.indexed.circuit.fingerprint}[{self.arm}]"


@dataclass(frozen=True)
class SuperposedSource:
    oracle: "StrongOracle"
    device = None

    def device_for(self, named: Any) -> Any:
        return _device_for(self.oracle, named)

    def angle(self) -> Floats:
        if self.oracle.members:
            return np.array([each.angle() for each in self.oracle.members])
        return self.oracle.indexed.angles[: len(self.oracle)]

    def builder(self) -> "Builder":
        from qlearn.arms.strong_builders import SearchBuilder

        return SearchBuilder(self.oracle)

    def fingerprint(self) -> str:
        # The single arms' fingerprints say the rest.
        return "strong" if self.oracle.members else f"index {self.oracle.indexed.index_width}"


def _device_for(oracle: "StrongOracle", named: Any) -> Any:
    source = None if oracle.members else oracle.indexed.source
    return named if source is None else source.device_for(named)
