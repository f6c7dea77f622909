"""A PennyLane device behind one safe interface."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from qlearn.backends.backend import Dispatch, SentJob
from qlearn.backends.drivers.driver import Layout, Task, width_of
from qlearn.backends.drivers.profiles import Profile, find_profile, installed_plugins
from qlearn.backends.drivers.ready import (
    describe,
    driver_for,
    has_noise_functions,
    is_ready,
    treats_wires_alike,
)
from qlearn.base.errors import (
    DeviceError,
    InputError,
    JobRefusedError,
    MissingExtraError,
    QlearnError,
)
from qlearn.base.measurements import Counts
from qlearn.base.tariff import Tariff
from qlearn.circuits.dynamic import CHANNEL
from qlearn.circuits.original import Original

_UNTAGGED = Dispatch()


class Target:
    """Runs circuits on wires 0, 1, …, in a form and with seeds that suit the device."""

    def __init__(self, profile: Profile, ready: Any = None) -> None:
        self.profile = profile
        self.driver = driver_for(profile.plugin)(profile, ready)
        self.name = profile.name
        self.ideal = profile.noise == "none"
        self.local = profile.local
        self.analytic = profile.analytic
        self.diff_methods = profile.diff_methods
        self.seeded = profile.local and self.driver.can_seed
        self.limits = profile.limits

    def device(self, wires: int) -> Any:
        """The PennyLane device itself, for backprop, which samples nothing."""
        self._check_width(wires)
        with self._failures("Cannot open"):
            return self.driver.device(wires)

    def identity(self) -> AbstractContextManager[str]:
        with self._failures("Cannot open"):
            return self.driver.identity()

    def measures_alike_on_first_wires(self, original: Original | None) -> bool:
        """Whether the circuit measures the same thing if it runs on the device's first wires."""
        ready = self.driver.ready
        if has_noise_functions(ready):
            return False
        if original is None or treats_wires_alike(ready):
            return True
        layout = self.fixed_layout(original) or ()
        names_no_qubit = not (
            self.driver.wires or any(isinstance(each, Integral) for each in layout)
        )
        return names_no_qubit or layout in ((), self.driver.first_wires(len(layout)))

    def require(self, needs: Sequence[str]) -> None:
        """Refuse a circuit that has something besides unitary gates which the device cannot run."""
        with self._failures("Cannot open"):
            runs = self.driver.non_unitary if needs else ()
        if missing := [each for each in needs if each not in runs]:
            remedy = "default.mixed" if CHANNEL in missing else "lightning.qubit, an IBM machine"
            raise InputError(
                f"The circuit has {missing[0]}, which qlearn cannot run on {self.name}. Use "
                f"{remedy} or qiskit.aer, or leave out the device."
            )

    def fixed_layout(self, original: Original) -> Layout | None:
        """The wires that a circuit's author chose, where the choice can matter."""
        if self.ideal:
            return None
        with self._failures("Cannot open"):
            return self.driver.fixed_layout(original)

    def layout(self, task: Task) -> Layout:
        """Where a circuit goes: on its author's wires, or else on good ones."""
        width = width_of(task.tape)
        self._check_width(width)
        if self.ideal:
            return self.driver.first_wires(width)
        if task.original and (fixed := self.fixed_layout(task.original)):
            return fixed
        with self._failures("Cannot open"):
            return self.driver.choose_layout(task)

    @property
    def tariff(self) -> Tariff | None:
        return self.driver.tariff

    def connect(self, tariff: Tariff | None = None) -> None:
        """Learn the device's limits, and its prices unless given. A dry run does without them."""
        with self._failures("Cannot open"):
            self.limits = self.profile.limits.with_told(self.driver.told_limits())
            self.driver.tariff = tariff or self.driver.told_tariff() or self.profile.tariff

    @cached_property
    def interleaves(self) -> bool:
        with self._failures("Cannot open"):
            return self.driver.interleaves

    def duration(self, task: Task) -> float | None:
        with self._failures("Cannot prepare a job for"):
            return self.driver.duration(task)

    def gate_counts(self, task: Task) -> tuple[int, int]:
        with self._failures("Cannot prepare a job for"):
            return self.driver.gate_counts(task)

    @cached_property
    def tells_laws(self) -> bool:
        """Whether it is a local simulator that can give the law of a circuit's shots."""
        with self._failures("Cannot open"):
            return self.driver.tells_laws

    def exact(self, task: Task) -> Any:
        """The result of a task without shots, or None if this one can only be sampled."""
        self._check_width(width_of(task.tape))
        with self._failures("A job failed on"):
            return self.driver.exact(task)

    def compile(self, tasks: Sequence[Task]) -> Any:
        """One job, in the form that `send` and `fetch` take."""
        if not self.analytic and not all(task.tape.shots for task in tasks):
            raise InputError(f"{self.name} only gives samples. Set a number of shots.")
        self._check_width(max(width_of(task.tape) for task in tasks))
        with self._failures("Cannot prepare a job for"):
            return self.driver.compile(tasks)

    def quote(self, compiled: Any) -> float | None:
        return _if_told(lambda: self.driver.quote(compiled))

    def send(
        self, compiled: Any, rng: np.random.Generator, dispatch: Dispatch = _UNTAGGED
    ) -> SentJob:
        with self._failures("A job failed on", is_sending=True):
            seed = int(rng.integers(2**31 - 1))
            return self._guarded(self.driver.send(compiled, seed, dispatch))

    def fetch(self, job_id: str, compiled: Any) -> SentJob:
        with self._failures("A job failed on"):
            return self._guarded(self.driver.fetch(job_id, compiled))

    def cancel(self, job_id: str) -> bool:
        """Whether the job was still queued, and is now cancelled."""
        with self._failures("Cannot cancel a job on"):
            return self.driver.cancel(job_id)

    def _guarded(self, job: SentJob) -> SentJob:
        results = self._failures("A job failed on")(job.results)
        return SentJob(results, job.id, lambda: _if_told(job.bill))

    def _check_width(self, wires: int) -> None:
        limit = self.limits.wires
        if limit is not None and wires > limit:
            raise InputError(
                f"The circuit needs {wires} wires and {self.name} has {limit}. Use a larger device."
            )

    @contextmanager
    def _failures(self, what: str, is_sending: bool = False) -> Iterator[None]:
        try:
            yield
        except (QlearnError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # Qiskit's PanicException is no Exception.
            message = f"{what} {self.name}: {type(error).__name__}: {error}"
            for variable in self.profile.credentials:
                if secret := os.environ.get(variable):
                    message = message.replace(secret, f"${variable}")
            if self.profile.credentials and self.driver.is_credential_error(error):
                message += f"\nSave an account, or set {' and '.join(self.profile.credentials)}."
            kind = JobRefusedError if is_sending and self.driver.is_refusal(error) else DeviceError
            # The original error of a remote device may quote a credential.
            raise kind(message) from (error if self.local else None)


def _if_told(ask: Callable[[], float | None]) -> float | None:
    """A provider's quote or bill. The tariff stands in for it, so a failure must not end a run."""
    with suppress(Exception):
        if (cost := ask()) is not None and 0 <= cost < float("inf"):
            return float(cost)
    return None


def counts_of(result: dict[str, Any]) -> Counts:
    return {int(bits, 2): int(count) for bits, count in result.items()}


def resolve(device: Any) -> tuple[Profile, Any]:
    """The profile of a device's name, a profile's name or path, or a ready device; and the last."""
    if is_ready(device):
        return describe(device), device
    if not isinstance(device, str | PathLike | Profile):
        raise InputError(
            f"device must be a name, a profile's path, a PennyLane device or a Qiskit backend, "
            f"not a {type(device).__name__}. `qlearn devices` lists the names."
        )
    profile = device if isinstance(device, Profile) else find_profile(device)
    if profile.plugin not in installed_plugins():
        remedy = f"Run: {profile.install}" if profile.install else "Check the name, or install it."
        raise MissingExtraError(f"The PennyLane device {profile.plugin} is not installed. {remedy}")
    return profile, None
