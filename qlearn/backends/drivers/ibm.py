"""IBM's service, through its runtime: machines, Sampler jobs, and the time that they are billed.

Up to runtime 0.45, which PennyLane's plugin pins, the Sampler runs at IBM. In the extra `ibm` it
prepares the job here and sends it to the Executor. Both are called alike.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from qlearn.backends.backend import Dispatch
from qlearn.backends.drivers.replies import causes
from qlearn.base.errors import InputError, JobLostError, JobRefusedError
from qlearn.base.foreign import is_a
from qlearn.base.tariff import Tariff

# By IBM's guide "Workload usage", a job takes 2 s + shots × (repetition delay + reset + circuit),
# and the repetition delay is 250 µs on most machines.
_JOB_SECONDS, _USUAL_REPETITION_DELAY = 2, 250e-6
# No job may run for more than three hours.
_MOST_SECONDS = 10_800
# IBM works out a job's usage after the job has ended.
_USAGE_POLLS, _USAGE_POLL_SECONDS = 10, 1.0
_ACCOUNT_ERRORS = ("AccountNotFoundError", "InvalidAccountError", "IBMNotAuthorizedError")


def is_machine(backend: Any) -> bool:
    return is_a(backend, "IBMBackend")


def open_backend(name: object) -> Any:
    """The machine or the fake backend that a profile names. A machine needs the account."""
    from qiskit_ibm_runtime import QiskitRuntimeService, fake_provider

    if not isinstance(name, str):
        raise InputError('qiskit.remote needs a profile with backend = "NAME" under [options].')
    if not name.startswith("Fake"):
        return QiskitRuntimeService().backend(name)
    if not hasattr(fake_provider, name):
        raise InputError(
            f"This qiskit-ibm-runtime has no fake backend {name!r}. Name a class of its "
            'fake_provider, such as "FakeMarrakesh". The extra ibm has the newest ones.'
        )
    return getattr(fake_provider, name)()


def snapshot_of(machine: str) -> Any:
    """The fake backend that holds a calibration of the machine with this name, or None."""
    from qiskit_ibm_runtime import fake_provider

    fake = getattr(fake_provider, f"Fake{machine.removeprefix('ibm_').title()}", None)
    return fake and fake()


def checked_options(given: dict[str, Any]) -> Any:
    """The Sampler's options, if they leave each shot an independent run of one circuit."""
    from qiskit_ibm_runtime import SamplerOptions

    options = SamplerOptions()
    try:
        options.update(**given)
    except (ValueError, TypeError) as error:
        raise InputError(
            f"Neither Qiskit's transpile nor IBM's Sampler takes one of the options "
            f"{', '.join(given)}. Correct or remove it. {error}"
        ) from None
    twirling, reading = options.twirling, given.get("execution", {}).get("meas_type", "classified")
    if True in (twirling.enable_gates, twirling.enable_measure) or reading != "classified":
        raise InputError(
            "qlearn's guarantees need the raw shots of one circuit, read as bits. Remove the "
            "options twirling and meas_type. With mitigate=True, qlearn twirls by itself."
        )
    return options


def shot_seconds(backend: Any, circuit: Any, options: dict[str, Any]) -> float | None:
    """The time that a shot of a compiled circuit is billed, if the backend tells gates' times."""
    target, execution = backend.target, options.get("execution", {})
    if not any(each and each.duration for each in target["measure"].values()):
        return None
    delay = execution.get("rep_delay")
    if delay is None:
        delay = getattr(backend, "default_rep_delay", _USUAL_REPETITION_DELAY)
    # IBM's guide takes the reset of qubit 0 for the start of every shot.
    reset = target["reset"].get((0,)) if "reset" in target else None
    start = reset.duration if reset and execution.get("init_qubits", True) else 0
    timed = _in_a_row(circuit, times_resets=bool(reset and reset.duration))
    return float(delay + (start or 0) + timed.estimate_duration(target))


def _in_a_row(circuit: Any, times_resets: bool) -> Any:
    """Qiskit times no branch, so both sides of each are taken to run.

    A reset of unknown length is taken to be a measurement.
    """
    if {"if_else", "reset"}.isdisjoint(circuit.count_ops()):
        return circuit
    flat = type(circuit)(circuit.num_qubits, circuit.num_qubits)

    def add(body: Any, qubits: Any) -> None:
        for step in body.data:
            on = [qubits[body.find_bit(qubit).index] for qubit in step.qubits]
            if step.name == "if_else":
                flat.barrier()
                for block in step.operation.blocks:
                    add(block, on)
            elif step.name == "measure" or (step.name == "reset" and not times_resets):
                flat.measure(on, on)
            else:
                flat.append(step.operation, on)

    add(circuit, range(circuit.num_qubits))
    return flat


def job_seconds(shot_times: Sequence[float], shots: int) -> float:
    return _JOB_SECONDS + shots * sum(shot_times)


def price_of(seconds: float, tariff: Tariff) -> float:
    """A tariff's fee for a job stands for the first two seconds, and any more of it is kept."""
    return tariff.second * seconds + max(tariff.job - tariff.second * _JOB_SECONDS, 0)


def time_limit(most_cost: float, tariff: Tariff, expected: float) -> int:
    """The whole seconds that `most_cost` pays for. Fewer than `expected` would waste the job."""
    paid_for = (most_cost - price_of(0, tariff)) / tariff.second
    return min(max(math.floor(round(paid_for, 6)), math.ceil(expected)), _MOST_SECONDS)


def submit(
    mode: Any, options: Any, circuits: list[Any], shots: int, dispatch: Dispatch, limit: int | None
) -> Any:
    """One Sampler job on a backend, a batch or a session, which IBM stops after `limit` seconds."""
    from qiskit_ibm_runtime import Batch, SamplerV2

    try:
        sampler = SamplerV2(mode, options)
    except ValueError as error:  # A session of another backend is open.
        raise JobRefusedError(f"{error} Pass that session's backend as the device.") from None
    is_session = sampler.mode is not None and not isinstance(sampler.mode, Batch)
    if is_session and is_machine(sampler.backend()) and math.isfinite(dispatch.most_cost):
        raise JobRefusedError(
            "IBM bills a session by the clock, also between jobs, so max_cost cannot limit it. "
            "Run outside the session or in a Batch, or give a budget and the session a max_time."
        )
    environment = sampler.options.environment
    if dispatch.tag:
        environment.job_tags = [*(environment.job_tags or ()), dispatch.tag]
    if limit:
        sampler.options.max_execution_time = min(limit, options.max_execution_time or limit)
    return sampler.run(circuits, shots=shots)


def find(backend: Any, job_id: str) -> Any:
    with _lost_if_forgotten(job_id):
        return backend.service.job(job_id)


def counts_of(job: Any) -> list[dict[str, int]]:
    """Waits for a Sampler job, and gives the counts of each circuit."""
    with _lost_if_forgotten(job.job_id()):
        try:
            result = job.result()
        except Exception as error:
            if (status := job.status()) not in ("CANCELLED", "ERROR"):
                raise
            if type(error).__name__ == "RuntimeJobMaxTimeoutError":
                status = "too long for what max_cost or max_execution_time left"
            raise JobLostError(f"IBM's job {job.job_id()} ended as {status}. {error}") from None
    if result is None:
        raise JobLostError(f"IBM no longer has the results of the job {job.job_id()}.")
    return [pub.join_data().get_counts() for pub in result]


def usage(job: Any) -> float | None:
    """The seconds that IBM bills for a job that has ended, or None if it has not yet said."""
    for _ in range(_USAGE_POLLS):
        if job.metrics()["usage"].get("status") != "pending":
            return job.usage()
        time.sleep(_USAGE_POLL_SECONDS)
    return None


def cancel(backend: Any, job_id: str) -> bool:
    """A running job is left to end, since its time so far would be paid for nothing."""
    from qiskit_ibm_runtime import RuntimeInvalidStateError

    try:
        job = find(backend, job_id)
        if is_queued := job.status() == "QUEUED":
            job.cancel()
    except (JobLostError, RuntimeInvalidStateError):
        return False
    return is_queued


def is_credential_error(error: BaseException) -> bool:
    behind = list(causes(error))
    # IBM's SDK blames the token whenever it cannot list the account's instances.
    if any(is_a(each, "ConnectionError") for each in behind):
        return False
    return any(
        type(each).__name__ in _ACCOUNT_ERRORS or getattr(each, "status_code", None) == 401
        for each in behind
    )


@contextmanager
def _lost_if_forgotten(job_id: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if any(getattr(each, "status_code", None) == 404 for each in causes(error)):
            raise JobLostError(
                f"IBM no longer knows the job {job_id}, or another instance sent it."
            ) from None
        raise
