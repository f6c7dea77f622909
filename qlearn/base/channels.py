"""The noise that a profile adds to a simulator."""

from dataclasses import dataclass
from typing import Annotated

from qlearn.base import checks
from qlearn.base.io.toml import check

_Chance = Annotated[float, check(checks.number, 0, 1)]


@dataclass(frozen=True)
class Channels:
    """Simulated noise: after each gate on each of its wires, and before each measurement."""

    depolarizing: _Chance = 0.0
    amplitude_damping: _Chance = 0.0
    readout: _Chance = 0.0
    #: The share by which every rotation turns too far.
    over_rotation: Annotated[float, check(checks.number, -1, 1)] = 0.0

    def stored(self) -> dict[str, float]:
        """Those that are set, as a journal knows them."""
        channels = {
            "depolarizing": self.depolarizing,
            "amplitude_damping": self.amplitude_damping,
            "readout": self.readout,
            "over_rotation": self.over_rotation,
        }
        return {name: size for name, size in channels.items() if size}
