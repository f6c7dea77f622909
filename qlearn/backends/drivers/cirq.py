"""Cirq's simulators."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from qlearn.backends.drivers.deferring import DeferringDriver
from qlearn.base.patching import replaced


class CirqDriver(DeferringDriver):
    can_seed = takes_kraus = True

    @classmethod
    def noise_of(cls, device: Any) -> list[Any]:
        import cirq

        noise = device._simulator.noise
        return [] if noise is cirq.NO_NOISE else [noise]

    @contextmanager
    def prepared(self, device: Any, seed: int) -> Iterator[None]:
        import cirq
        from pennylane_cirq.cirq_operation import CirqOperation

        # Both of Cirq's simulators run any channel, and the plugin lists only a few.
        kraus = CirqOperation(lambda *matrices: cirq.KrausChannel(matrices))
        with ExitStack() as stack:
            gates = device._operation_map | {"QubitChannel": kraus}
            stack.enter_context(replaced(device, "_operation_map", gates))
            if self.profile.local:
                stack.enter_context(
                    replaced(device._simulator, "_prng", np.random.RandomState(seed))
                )
            yield
