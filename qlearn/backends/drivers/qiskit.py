"""Qiskit's backends, bare or inside a PennyLane device: IBM's, their fakes, and Aer.

The plugin would choose other qubits for each circuit, measure them all, and send each circuit as a
job of its own. So the backend and its options are taken from it, and used directly. A profile of
`qiskit.remote` is opened without it.
"""

import inspect
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml

from qlearn.backends.backend import Dispatch, SentJob
from qlearn.backends.branches import branching_law
from qlearn.backends.drivers import aer_laws, ibm
from qlearn.backends.drivers.driver import Driver, Layout, Task, width_of
from qlearn.backends.drivers.identity import DeviceSettings
from qlearn.backends.drivers.profiles import Profile, find_profile
from qlearn.backends.drivers.qiskit_circuits import Compiler
from qlearn.backends.drivers.qiskit_simulators import LightCopies, is_simulator
from qlearn.backends.drivers.replies import is_client_error, results_of
from qlearn.backends.drivers.wrappers import (
    behind_facade,
    refuse_transforms,
)
from qlearn.base.errors import InputError
from qlearn.base.tariff import Tariff
from qlearn.circuits.dynamic import CHANNEL, FEED_FORWARD, MEASUREMENT, MID_CIRCUIT, RESET, needs_of
from qlearn.circuits.original import Original

# From this width Aer may simulate noise shot by shot, with seeds that two circuits would share.
_SHOT_BY_SHOT_WIRES = 11
_IBM_PLUGIN = "qiskit.remote"
_INSTRUCTIONS = {MEASUREMENT: "measure", RESET: "reset", FEED_FORWARD: "if_else", CHANNEL: "kraus"}
_ERROR_ID = re.compile(r"'id': '\w+'")


class _Connection(NamedTuple):
    backend: Any
    #: The backend that circuits are compiled for, which a plugin's option may set apart.
    compile_backend: Any
    transpile_options: dict[str, Any]
    run_options: dict[str, Any]
    session: Any = None


class QiskitDriver(Driver):
    can_seed = equal_shots = True
    _is_connected = False

    @classmethod
    def describe(cls, device: Any, profile: Profile) -> Profile:
        if hasattr(device, "run_args"):
            return profile
        backend = _connection_of(device).backend
        is_bare = backend is device
        name = backend.name if is_bare else f"{profile.plugin} ({backend.name})"
        if ibm.is_machine(backend):
            # All of IBM's machines have one price for a second, and one limit on a job.
            shipped = find_profile("ibm.hardware")
            shared = {key: getattr(shipped, key) for key in ("limits", "tariff", "credentials")}
            profile = replace(profile, **shared)
        limits = replace(profile.limits, wires=backend.num_qubits)
        profile = replace(profile, name=name, local=is_simulator(backend), limits=limits)
        is_ideal = is_bare and type(backend).__name__ in ("AerSimulator", "BasicSimulator")
        return replace(profile, noise="none") if is_ideal else profile

    @classmethod
    def noise_of(cls, device: Any) -> list[Any]:
        connection = _connection_of(device)
        name, model = connection.backend.name, _noise_model(connection)
        # A fake backend makes its model on first use, and is known by its name.
        found = [model.to_dict(serializable=True)] if model and not name.startswith("fake_") else []
        # A simulator that copies a real backend is named "aer_simulator_from(...)".
        return found if re.fullmatch(r"aer_\w+|basic_simulator", name) else [*found, name]

    def identity(self) -> AbstractContextManager[str]:
        if self.ready is None or self.profile.noise == "none":
            return nullcontext("")
        connection = self._connection
        options = {
            key: value
            for key, value in (connection.transpile_options | connection.run_options).items()
            if key not in ("seed_simulator", "noise_model")
        }
        noise = []
        if self.profile.local:
            target, model = connection.backend.target, _noise_model(connection)
            noise = [str(target), _ERROR_ID.sub("", repr(model and model.to_dict()))]
        return nullcontext(DeviceSettings((options, connection.compile_backend.name, noise)).digest)

    @cached_property
    def _connection(self) -> _Connection:
        refuse_transforms(self.ready, self.profile.name, "backend")
        if self.ready is not None:
            return _connection_of(self.ready)
        if self.profile.plugin != _IBM_PLUGIN:
            return _connection_of(self.create(1))
        return _connection_to(ibm.open_backend(self._machine_name), self.profile.options)

    @property
    def _machine_name(self) -> Any:
        if self.ready is None:
            return self.profile.options.get("backend")
        return self._connection.backend.name

    @property
    def _is_ibm_machine(self) -> bool:
        """Known without connecting."""
        if self.ready is not None:
            return ibm.is_machine(self._connection.backend)
        is_fake = str(self._machine_name).startswith("Fake")
        return self.profile.plugin == _IBM_PLUGIN and not is_fake

    @cached_property
    def _snapshot(self) -> "QiskitDriver | None":
        """This driver on the machine's fake backend, by which a dry run times its circuits."""
        if (backend := ibm.snapshot_of(str(self._machine_name))) is None:
            return None
        twin = QiskitDriver(self.profile, self.ready)
        twin._is_connected = True
        if self.ready is None:
            twin._connection = _connection_to(backend, self.profile.options)
        else:
            twin._connection = self._connection._replace(backend=backend, compile_backend=backend)
        return twin

    @cached_property
    def _light_copies(self) -> LightCopies:
        return LightCopies(self._connection.backend)

    @cached_property
    def _compiler(self) -> Compiler:
        connection = self._connection
        return Compiler(connection.compile_backend, connection.transpile_options)

    def told_limits(self) -> dict[str, int]:
        self._is_connected = True
        if self.profile.local:
            return {}
        # IBM's `max_shots` and `max_experiments` are left out: its service no longer applies them.
        backend = self._connection.backend
        told = {"wires": backend.num_qubits, "circuits": backend.max_circuits}
        return {name: limit for name, limit in told.items() if limit}

    @property
    def non_unitary(self) -> set[str]:
        """What it runs besides unitary gates. An IBM machine is asked once it is connected."""
        if self._is_ibm_machine and not self._is_connected:
            return set(MID_CIRCUIT)
        names = self._connection.compile_backend.target.operation_names
        return {kind for kind, name in _INSTRUCTIONS.items() if name in names}

    @property
    def interleaves(self) -> bool:
        return self._is_ibm_machine or super().interleaves

    def duration(self, task: Task) -> float | None:
        is_noisy = self.profile.noise != "none"
        if not (self._is_ibm_machine or (self.profile.local and is_noisy)):
            return None
        if self._is_ibm_machine and not self._is_connected:
            return self._snapshot.duration(task) if self._snapshot else None
        if is_noisy and task.original and not task.layout:
            layout = self.fixed_layout(task.original) or self.choose_layout(task)
            task = task._replace(layout=layout)
        return self._shot_seconds(self._compiler.compile(task, is_noisy))

    def _shot_seconds(self, circuit: Any) -> float | None:
        connection = self._connection
        return ibm.shot_seconds(connection.compile_backend, circuit, connection.run_options)

    def _job_seconds(self, compiled: Any) -> float | None:
        tasks, circuits = compiled
        times = [seconds for each in circuits if (seconds := self._shot_seconds(each))]
        return ibm.job_seconds(times, _shots(tasks)) if times else None

    @property
    def _time_tariff(self) -> Tariff | None:
        """The run's tariff, if it is one of time, so that it turns seconds into a cost."""
        prices = self.tariff.prices() if self.tariff else {}
        charged = {name for name, price in prices.items() if price}
        return self.tariff if charged - {"job"} == {"second"} else None

    def quote(self, compiled: Any) -> float | None:
        tariff = self._time_tariff
        seconds = tariff and self._job_seconds(compiled)
        return ibm.price_of(seconds, tariff) if tariff and seconds else None

    def is_credential_error(self, error: BaseException) -> bool:
        return ibm.is_credential_error(error)

    def is_refusal(self, error: BaseException) -> bool:
        # The runtime raises IBMInputValueError for a job that it will not send.
        is_turned_away = is_client_error(error) or type(error).__name__ == "IBMInputValueError"
        return self._is_ibm_machine and is_turned_away

    def fixed_layout(self, original: Original) -> Layout | None:
        compiler, labels = self._compiler, original.labels
        if original.is_laid_out or compiler.is_transpiled(original.native):
            if absent := [label for label in labels if label >= compiler.qubits]:  # type: ignore[operator]
                raise InputError(
                    f"The circuit is laid out on the qubits {absent}, and {self.profile.name} has "
                    f"only {compiler.qubits}. Transpile it for this backend."
                )
            return labels
        numbers = self._numbers(original)
        return compiler.given_layout(numbers) if numbers else None

    def choose_layout(self, task: Task) -> Layout:
        numbers = task.original and self._numbers(task.original)
        return self._compiler.good_layout(task, numbers or range(width_of(task.tape)))

    def first_wires(self, count: int) -> Layout:
        return tuple(range(count))

    def _numbers(self, original: Original) -> Sequence[int] | None:
        """The qubits of the `QuantumCircuit` that the plugin, or the author, would make."""
        if original.is_unlabelled:
            return None
        if original.native is None and self.wires:
            labels = super().fixed_layout(original)
            return [self.wires.index(label) for label in labels] if labels else None
        is_numbered = all(isinstance(label, Integral) and label >= 0 for label in original.labels)
        return original.labels if is_numbered else None  # type: ignore[return-value]

    def _would_share_seeds(self, tasks: Sequence[Task]) -> bool:
        is_wide = max(width_of(task.tape) for task in tasks) >= _SHOT_BY_SHOT_WIRES
        is_shot_by_shot = self.profile.noise != "none" and (is_wide or self._has_own_method)
        is_shot_by_shot |= any(map(_is_non_unitary, tasks))
        # From runtime 0.52, the Sampler gives one seed to all circuits of a local job.
        return len(tasks) > 1 and self.profile.local and (is_shot_by_shot or self._takes_sampler)

    @property
    def _has_own_method(self) -> bool:
        given = self.profile.options if self.ready is None else self._connection.backend.options
        method = given.get("method", "automatic")
        return method not in ("automatic", "density_matrix")

    def compile(self, tasks: Sequence[Task]) -> Any:
        if self._takes_sampler:
            ibm.checked_options(self._connection.run_options)
        is_noisy = self.profile.noise != "none"
        return tasks, [self._compiler.compile(task, is_noisy) for task in tasks]

    def send(self, compiled: Any, seed: int, dispatch: Dispatch) -> SentJob:
        tasks, circuits = compiled
        connection = self._connection
        if self._is_ibm_machine:
            limit, tariff = None, self._time_tariff
            if tariff and math.isfinite(dispatch.most_cost):
                limit = ibm.time_limit(dispatch.most_cost, tariff, self._job_seconds(compiled) or 1)
            options = ibm.checked_options(connection.run_options)
            mode = connection.session or connection.backend
            job = ibm.submit(mode, options, circuits, _shots(tasks), dispatch, limit)
            return self._billed(job, tasks)
        if self._would_share_seeds(tasks):
            seeds = np.random.default_rng(seed).integers(2**31 - 1, size=len(tasks)).tolist()
            jobs = [
                self.send(([task], [circuit]), own, dispatch)
                for task, circuit, own in zip(tasks, circuits, seeds, strict=True)
            ]
            return SentJob(lambda: [job.results()[0] for job in jobs])
        # Qiskit takes a seed of 0 for none.
        seeding = {"seed_simulator": seed + 1} if self.profile.local else {}
        backend = connection.backend
        if is_simulator(backend):
            backend = self._light_copies.for_circuits(circuits)
        if self._takes_sampler:
            options = ibm.checked_options(connection.run_options)
            options.update(simulator=seeding)
            job = ibm.submit(backend, options, circuits, _shots(tasks), Dispatch(), None)
            return SentJob(lambda: _results(tasks, ibm.counts_of(job)))
        job = backend.run(circuits, **connection.run_options | seeding | {"shots": _shots(tasks)})
        return SentJob(lambda: _results(tasks, map(job.result().get_counts, range(len(tasks)))))

    def fetch(self, job_id: str, compiled: Any) -> SentJob:
        return self._billed(ibm.find(self._connection.backend, job_id), compiled[0])

    def cancel(self, job_id: str) -> bool:
        return ibm.cancel(self._connection.backend, job_id)

    def _billed(self, job: Any, tasks: Sequence[Task]) -> SentJob:
        """A job at IBM."""

        def bill() -> float | None:
            if (tariff := self._time_tariff) is None or (seconds := ibm.usage(job)) is None:
                return None
            return ibm.price_of(seconds, tariff)

        return SentJob(lambda: _results(tasks, ibm.counts_of(job)), job.job_id(), bill)

    @property
    def _takes_sampler(self) -> bool:
        """Another backend than IBM's needs the Sampler only to apply the options given for it."""
        has_options = self.profile.plugin == _IBM_PLUGIN and bool(self._connection.run_options)
        return self._is_ibm_machine or has_options

    @cached_property
    def tells_laws(self) -> bool:
        # A subclass of the user's may do anything, such as drift.
        return self.profile.local and aer_laws.is_run_by_aer(self._connection.backend)

    def exact(self, task: Task) -> Any:
        # The Sampler adds its decoupling pulses after the circuit is compiled.
        is_decoupled = "dynamical_decoupling" in self._connection.run_options
        if _is_non_unitary(task):
            return branching_law(task.tape) if self.profile.noise == "none" else None
        if is_decoupled or (self.profile.noise != "none" and self._has_own_method):
            return None
        is_state = isinstance(task.tape.measurements[0], qml.measurements.StateMP)
        if is_state:
            readout = qml.measurements.ProbabilityMP(wires=task.tape.wires)
            task = task._replace(tape=task.tape.copy(measurements=[readout]))
        _, (circuit,) = self.compile([task])
        backend = self._light_copies.for_circuits([circuit])
        simulator = getattr(backend, "sim", backend)
        if is_state:
            return aer_laws.exact_state(simulator, circuit)
        model = _noise_model(self._connection._replace(backend=backend))
        return aer_laws.exact_law(simulator, circuit, model)


def _is_non_unitary(task: Task) -> bool:
    # A deep shot is unitary, and too long to look through.
    return not task.fringe and bool(needs_of(task.tape.operations))


def _shots(tasks: Sequence[Task]) -> int:
    return tasks[0].tape.shots.total_shots


def _results(tasks: Sequence[Task], all_counts: Iterable[dict[str, int]]) -> list[Any]:
    """From Qiskit's counts, whose bit 0 is rightmost."""
    readings = [Counter[str]() for _ in tasks]
    for task, counts, read in zip(tasks, all_counts, readings, strict=True):
        # The bits after those that the task reads have only steered the circuit.
        width = len(task.tape.measurements[0].wires)
        for bits, count in counts.items():
            read[bits[::-1][:width]] += count
    return results_of(tasks, readings)


def _connection_of(device: Any) -> _Connection:
    device = behind_facade(device)
    if hasattr(device, "run_args"):
        options = {key: value for key, value in device.run_args.items() if key != "memory"}
        compile_backend = device.compile_backend or device.backend
        return _Connection(device.backend, compile_backend, device.transpile_args, options)
    if hasattr(device, "_transpile_args"):
        backends = device.backend, device.compile_backend
        options = {key: value for key, value in device._kwargs.items() if key != "default_shots"}
        return _Connection(*backends, device._transpile_args, options, device.session)
    return _Connection(device, device, {}, {})


def _connection_to(backend: Any, profile_options: dict[str, Any]) -> _Connection:
    """As in the plugin, the keywords that `transpile` does not take are the Sampler's."""
    from qiskit import transpile

    given = profile_options | profile_options.get("options", {})
    transpiling = given.keys() & inspect.signature(transpile).parameters.keys() - {"backend"}
    running = given.keys() - transpiling - {"backend", "options", "default_shots"}
    split = ({key: given[key] for key in sorted(keys)} for keys in (transpiling, running))
    return _Connection(backend, backend, *split)


def _noise_model(connection: _Connection) -> Any:
    options = connection.run_options
    given = options.get("noise_model") or options.get("simulator", {}).get("noise_model")
    return given or connection.backend.options.get("noise_model")
