"""Add a provider that qlearn does not know."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.backends.backend import Dispatch, SentJob
from qlearn.backends.drivers import profiles
from qlearn.backends.drivers.driver import Driver, Task, width_of
from qlearn.backends.drivers.replies import is_client_error, results_of
from qlearn.base.errors import InputError, JobLostError

__all__ = ["RemoteDriver", "register"]


class _Compiled(NamedTuple):
    tasks: Sequence[Task]
    circuits: list[QuantumScript]


class RemoteDriver(Driver):
    """A provider's service. A subclass gives `submit` and `counts`, and is passed to `register`.

    It may also give `estimate`, `bill`, `cancel`, `told_limits` and `told_tariff`. qlearn makes one
    for each call, and packs, orders, prices and journals its jobs.

    Args:
        profile: The device's profile, kept as `self.profile`. Its `options` are yours to use.
        ready: The PennyLane device that the user passed, if any, kept as `self.ready`.

    >>> class Zeros(qlearn.drivers.RemoteDriver):
    ...     def submit(self, circuits, shots, tag):
    ...         return f"{len(circuits)} {shots}"
    ...
    ...     def counts(self, job_id):
    ...         circuits, shots = map(int, job_id.split())
    ...         return [{"0": shots}] * circuits
    >>> qlearn.drivers.register("zeros", Zeros)
    >>> qlearn.estimate(0.0, 0.1, device="zeros", budget=1000).value
    0.0
    """

    equal_shots = True
    takes_original = False

    def submit(self, circuits: list[QuantumScript], shots: int, tag: str) -> str:
        """Send one job, and return its id without waiting for it.

        The circuits have one-qubit gates and CNOT, and end in one `qml.counts`. Keep their order,
        and run each `shots` times. `tag` names the run.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method submit.")

    def counts(self, job_id: str) -> Sequence[Mapping[str, int]] | None:
        """Wait for a job, which another process may have sent, and return each circuit's counts.

        A key has a bit for each measured wire, the first leftmost. Return None if the job failed,
        was cancelled or is forgotten. If this raises, the next call asks for the same job again.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method counts.")

    def estimate(self, circuits: list[QuantumScript], shots: int) -> float | None:
        """The provider's quote for a job, in the unit of `self.tariff`, or None."""
        return None

    def bill(self, job_id: str) -> float | None:
        """What the provider charged for a job, in the unit of `self.tariff`, or None."""
        return None

    def compile(self, tasks: Sequence[Task]) -> _Compiled:
        circuits = []
        for task in tasks:
            layout = self._widened(task.layout, width_of(task.tape))
            tape = self.fitted(task._replace(layout=layout), None)
            reading = qml.measurements.CountsMP(wires=tape.measurements[0].wires)
            circuits.append(tape.copy(measurements=[reading]))
        return _Compiled(tasks, circuits)

    def quote(self, compiled: _Compiled) -> float | None:
        return self.estimate(compiled.circuits, compiled.circuits[0].shots.total_shots)

    def send(self, compiled: _Compiled, seed: int, dispatch: Dispatch) -> SentJob:
        shots = compiled.circuits[0].shots.total_shots
        return self.fetch(str(self.submit(compiled.circuits, shots, dispatch.tag)), compiled)

    def fetch(self, job_id: str, compiled: _Compiled) -> SentJob:
        return SentJob(lambda: self._results(job_id, compiled), job_id, lambda: self.bill(job_id))

    def is_refusal(self, error: BaseException) -> bool:
        return is_client_error(error)

    def _results(self, job_id: str, compiled: _Compiled) -> list[Any]:
        if (all_counts := self.counts(job_id)) is None:
            raise JobLostError(f"The job {job_id} on {self.profile.name} will give no results.")
        if len(all_counts) != len(compiled.circuits):
            raise ValueError(f"counts must return {len(compiled.circuits)} tables for this job.")
        for circuit, counts in zip(compiled.circuits, all_counts, strict=True):
            width, shots = len(circuit.measurements[0].wires), circuit.shots.total_shots
            if not all(isinstance(bits, str) and len(bits) == width for bits in counts):
                raise ValueError(f"counts must have keys of {width} bits, such as {'0' * width!r}.")
            is_whole = all(count >= 0 and count == int(count) for count in counts.values())
            if not is_whole or sum(counts.values()) > shots:
                raise ValueError(f"counts must be whole numbers that sum to at most {shots:,}.")
        return results_of(compiled.tasks, all_counts)


def register(name: str, driver: type[RemoteDriver]) -> None:
    """Have `device=name`, and any profile with `plugin = name`, use this driver.

    A package does the same with an entry point in the group "qlearn.drivers".

    Args:
        name: A name that none of qlearn's devices has.
        driver: A subclass of `RemoteDriver`.

    Returns:
        Nothing.

    Raises:
        InputError: The name is taken, or the driver is no such class.

    >>> class Acme(qlearn.drivers.RemoteDriver): ...
    >>> qlearn.drivers.register("acme.qpu", Acme)
    """
    if not (isinstance(driver, type) and issubclass(driver, RemoteDriver)):
        raise InputError(f"driver must be a subclass of RemoteDriver, not {driver!r}.")
    if not isinstance(name, str) or name.strip().lower() in (
        "",
        "exact",
        *profiles.shipped_paths(),
    ):
        raise InputError(f'name must be a new name, such as "acme.qpu", not {name!r}.')
    profiles.REGISTERED_DRIVERS[name] = driver
