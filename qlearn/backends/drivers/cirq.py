"""Cirq's simulators."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from qlearn.backends.drivers.driver import Driver
from qlearn.base.patching import replaced


class CirqDriver(Driver):
    can_seed = True

    @classmethod
    def noise_of(cls, device: Any) -> list[Any]:
        import cirq

        noise = device._simulator.noise
        return [] if noise is cirq.NO_NOISE else [noise]

    def prepared(self, device: Any, seed: int) -> AbstractContextManager[Any]:
        if not self.profile.local:
            return nullcontext()
        return replaced(device._simulator, "_prng", np.random.RandomState(seed))
