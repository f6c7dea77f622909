"""PennyLane's own simulators: default.qubit, default.mixed and the lightning family."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import pennylane as qml

from qlearn.backends.backend import Dispatch, SentJob
from qlearn.backends.branches import branching_law
from qlearn.backends.drivers import density
from qlearn.backends.drivers.driver import Driver, Task, width_of
from qlearn.backends.drivers.profiles import Profile
from qlearn.backends.drivers.wrappers import (
    is_transformed,
    untransformed,
)
from qlearn.backends.memory import most_wires, too_wide
from qlearn.base.channels import Channels
from qlearn.base.errors import TooLargeError
from qlearn.base.patching import replaced
from qlearn.circuits.dynamic import (
    CHANNEL,
    MID_CIRCUIT,
    deferred,
    in_pennylane,
    is_dynamic,
    needs_of,
)

_WITH_NOISY_LAWS = (qml.devices.DefaultQubit, qml.devices.default_mixed.DefaultMixed)


class SimulatorDriver(Driver):
    can_seed = True

    @classmethod
    def describe(cls, device: Any, profile: Profile) -> Profile:
        # default.mixed crashes on its own `readout_prob`, so the profile applies it as a channel.
        return replace(profile, channels=Channels(readout=_readout_error(device) or 0.0))

    @classmethod
    def noise_of(cls, device: Any) -> list[Any]:
        return [_readout_error(device)]

    @property
    def tells_laws(self) -> bool:
        # A subclass may do anything, such as drift.
        is_plain = self.ready is None or type(untransformed(self.ready)) in _WITH_NOISY_LAWS
        return super().tells_laws or (self.profile.local and self.profile.analytic and is_plain)

    @property
    def non_unitary(self) -> frozenset[str]:
        """What it runs besides unitary gates. A device's transforms would not see into a branch."""
        kinds = frozenset[str]() if is_transformed(self.ready) else MID_CIRCUIT
        return kinds | {CHANNEL} if self.profile.plugin == "default.mixed" else kinds

    def send(self, compiled: Any, seed: int, dispatch: Dispatch) -> SentJob:
        device, tapes = compiled
        if not any(is_dynamic(tape.operations) for tape in tapes):
            return super().send(compiled, seed, dispatch)
        is_mixed = self.profile.plugin == "default.mixed"
        tapes = list(map(deferred if is_mixed else in_pennylane, tapes))
        method = None if is_mixed else "tree-traversal"
        if is_mixed:
            # It can only put off each measurement, onto a qubit of its own.
            width = max(len(tape.wires) for tape in tapes)
            if reason := too_wide(width, most_wires(True), "Use qiskit.aer, or a smaller circuit."):
                raise TooLargeError(reason)
            device = self.create(width)
        with self.prepared(device, seed):
            results = qml.execute(tapes, device, diff_method=None, cache=False, mcm_method=method)
        return SentJob(lambda: results)

    def exact(self, task: Task) -> Any:
        needs = () if task.fringe else needs_of(task.tape.operations)
        if not MID_CIRCUIT.isdisjoint(needs) or (needs and CHANNEL not in self.non_unitary):
            return branching_law(self.compile([task])[1][0])
        is_mixed = self.profile.plugin == "default.mixed"
        if not (task.fringe and is_mixed and width_of(task.tape) <= density.MOST_WIRES):
            return super().exact(task)
        _, (tape,) = self.compile([task])
        return density.density_law(tape)

    def create(self, wires: int) -> Any:
        # The default seed would draw from NumPy's global generator.
        return qml.device(self.profile.plugin, wires=wires, seed=None, **self.profile.options)

    @contextmanager
    def prepared(self, device: Any, seed: int) -> Iterator[None]:
        with ExitStack() as stack:
            if self.profile.local:
                # In place, because lightning's state vector holds on to the generator.
                bits = device._rng.bit_generator
                stack.enter_context(replaced(bits, "state", type(bits)(seed).state))
            if _readout_error(device) is not None:
                stack.enter_context(replaced(device, "readout_err", None))
            yield


class TensorDriver(Driver):
    """lightning.tensor, which takes no seed."""

    @classmethod
    def noise_of(cls, device: Any) -> list[Any]:
        # A matrix product state is truncated, which changes the law as noise does.
        is_truncated = device.method == "mps"
        return [(device._max_bond_dim, device._cutoff, device._cutoff_mode)] if is_truncated else []


def _readout_error(device: Any) -> float | None:
    return getattr(device, "readout_err", None)
