"""The contract of an arm: all that backends, the executor and journals know of one.

Each kind of arm is one subclass in `qlearn.arms`.
"""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.bands import InBand
from qlearn.base.errors import InputError
from qlearn.base.measurements import Amplified, AtPoint, Counts, Measurement
from qlearn.base.rewards import Rotated

if TYPE_CHECKING:
    from pennylane.tape import QuantumScript

    from qlearn.backends.simulator import Simulator
    from qlearn.circuits.original import Original


class Arm(ABC):
    """Gives the circuit of a measurement, and reads its outcomes.

    `matrices` says that the device takes dense matrices. Only backends call the methods that take a
    `simulator`, which is an ideal device. Without one, the arm finds its own.
    """

    #: Why it cannot run backwards, as in "it resets a qubit", or None if it can. Every shot of more
    #: than one query needs the inverse.
    why_irreversible: str | None = None
    #: What its device must run besides unitary gates, such as "a reset".
    needs: tuple[str, ...] = ()
    #: If it is a mixture, the chance of each point. Its circuits are then those of `AtPoint`.
    weights: Floats | None = None
    #: Whether `angle` and `reading_law` can be found. A user's sampler does not tell them.
    is_known = True
    #: The measurement that runs the author's circuit and nothing more.
    plain_run: Measurement = Amplified(1)
    #: If it has a reward, the range of rewards that all arms of its call share.
    scale: tuple[float, float] | None = None

    @abstractmethod
    def fingerprint(self) -> str:
        """Tells this arm from any other. Journals, saved races and studies hold it."""

    @abstractmethod
    def tape(self, measurement: Measurement, shots: int, matrices: bool) -> "QuantumScript":
        """The circuit on wires 0, 1, …, ending in one `qml.counts`."""

    @abstractmethod
    def outcomes(
        self, measurement: Measurement, counts: Counts, rng: np.random.Generator
    ) -> Counts:
        """The measurement's outcomes, from the tape's counts."""

    @abstractmethod
    def width(self, measurement: Measurement) -> int: ...

    @abstractmethod
    def gate_count(self, measurement: Measurement, matrices: bool) -> int:
        """About how many gates the circuit has, found without building it."""

    @abstractmethod
    def angle(self, simulator: "Simulator | None" = None) -> Any:
        """The true θ, where the mean is sin²θ."""

    def reading_law(self, reading: Rotated, simulator: "Simulator | None" = None) -> Floats:
        """The distribution of a plain run in another basis, which θ does not tell."""
        raise InputError(f"Only an arm with a reward can be given {reading}.")

    def band(self, shot: InBand) -> "Arm":
        """The band of its reward that the shot measures, as an arm of its own."""
        raise InputError(f"Only an arm with a reward for each reading can be given {shot}.")

    def ideal_outcomes(self, shot: AtPoint, shots: int, rng: np.random.Generator) -> Counts:
        """A mixture's, drawn from the closed form of one point."""
        raise NotImplementedError

    def plain_chance(self, law: Floats) -> float:
        """A plain run's chance of success, from the distribution of its measured wires."""
        raise InputError("This arm has no plain runs, and so no one mean.")

    @property
    def state_width(self) -> int:
        """The wires that `angle` simulates."""
        return 1

    @property
    def original(self) -> "Original | None":
        """The circuit of a plain run as its author wrote it, if the arm has plain runs."""
        return None

    def as_written(self, measurement: Measurement) -> "Original | None":
        """The author's own circuit, if the measurement runs it and nothing more."""
        return self.original if measurement == self.plain_run else None

    def device_for(self, named: Any) -> Any:
        """Where it runs in a call that names this device, or None."""
        return named

    @property
    def device(self) -> Any:
        """The arm's own device, or None."""
        return self.device_for(None)
