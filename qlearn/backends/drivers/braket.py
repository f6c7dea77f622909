"""Amazon Braket's devices and its local simulator."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qlearn.backends.backend import Dispatch, SentJob
from qlearn.backends.drivers.deferring import DeferringDriver
from qlearn.backends.drivers.driver import Driver, Task, width_of
from qlearn.backends.drivers.profiles import Profile, find_profile
from qlearn.backends.drivers.provider import TAG_KEY, ProviderDriver
from qlearn.backends.drivers.replies import causes, results_of
from qlearn.backends.drivers.wrappers import untransformed
from qlearn.base.errors import InputError, JobLostError
from qlearn.base.tariff import Tariff

if TYPE_CHECKING:
    from qlearn.backends.drivers.native import Machine, NativeCircuit, NativeCompiler

_PROGRAM, _PROGRAM_SET = "braket.ir.openqasm.program", "braket.ir.openqasm.program_set"
# A device's properties do not tell these.
_IONQ_LIMITS = {"gates": 2000, "gate_shots": 1_000_000}
# A task's action may have 5 MB. These bound the JSON text of a gate, of a qubit's measurement and
# of the rest of a program. The longest gate is a prx with two angles of 24 characters.
_MOST_BYTES, _GATE_BYTES, _QUBIT_BYTES, _PROGRAM_BYTES = 5_000_000, 64, 26, 250
# Rigetti lists a coupler or a qubit that is out of use with this fidelity.
_DEAD = 0.5
_GONE_CODES = ("ResourceNotFoundException", "NoSuchKey", "NoSuchBucket")
_CREDENTIAL_CODES = (
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "UnrecognizedClientException",
)


class _Program(NamedTuple):
    task: Task
    circuit: Any
    #: The qubit of each measured wire.
    measured: Sequence[int]


class LocalBraketDriver(DeferringDriver):
    @property
    def takes_kraus(self) -> bool:
        """Only its density-matrix simulator does."""
        from braket.pennylane_plugin.translation import supported_operations

        return "QubitChannel" in supported_operations(untransformed(self.device(1))._device)

    @classmethod
    def noise_of(cls, device: Any) -> list[Any]:
        return [str(getattr(device, "_noise_model", None) or "")]

    def identity(self) -> AbstractContextManager[str]:
        # The profile names the noise.
        return nullcontext("")


class BraketDriver(ProviderDriver, LocalBraketDriver):
    """A job is one quantum task: a program set where the device takes those, or else a circuit."""

    non_unitary: frozenset[str] = frozenset()

    @classmethod
    def describe(cls, device: Any, profile: Profile) -> Profile:
        shipped = find_profile("braket.hardware")
        name = f"{profile.plugin} ({device._device.arn.split('/')[-1]})"
        tariff = _told_tariff(device._device, shipped.tariff)
        return replace(profile, name=name, tariff=tariff, credentials=shipped.credentials)

    def told_tariff(self) -> Tariff | None:
        known = self.profile.tariff or find_profile("braket.hardware").tariff
        return _told_tariff(self._aws_device, known)

    def check_options(self, device: Any) -> None:
        parameters = device._run_kwargs.get("device_parameters") or {}
        if dict(parameters).get("errorMitigation"):
            raise InputError(
                "Debiasing runs variants of a circuit on other qubits, and qlearn's guarantees "
                "need shots of one circuit. Remove errorMitigation from device_parameters."
            )

    @property
    def _aws_device(self) -> Any:
        return self.plugin_device._device

    @property
    def is_verbatim(self) -> bool:
        device = self.plugin_device
        return bool(device._verbatim or device._run_kwargs.get("disable_qubit_rewiring"))

    @cached_property
    def compiler(self) -> "NativeCompiler | None":
        from qlearn.backends.drivers.native import NativeCompiler

        properties = self._aws_device.properties
        if "verbatim" not in (properties.action[_PROGRAM].supportedPragmas or ()):
            return None
        machine = _machine(properties)
        if not (machine and machine.rotation and machine.entangler):
            return None
        return NativeCompiler(machine, self.plugin_device._verbatim)

    def told_limits(self) -> dict[str, int]:
        properties = self._aws_device.properties
        least, most = properties.service.shotsRange
        limits = {"least_shots": max(least, 1), "shots": most, "circuits": 1}
        limits["wires"] = properties.paradigm.qubitCount
        if sets := properties.action.get(_PROGRAM_SET):
            limits |= {"circuits": sets.maximumExecutables, "job_shots": sets.maximumTotalShots}
        around = limits["circuits"] * (_PROGRAM_BYTES + _QUBIT_BYTES * limits["wires"])
        limits["job_gates"] = (_MOST_BYTES - around) // _GATE_BYTES
        return limits | (_IONQ_LIMITS if "/ionq/" in self._aws_device.arn else {})

    def gate_counts(self, task: Task) -> tuple[int, int]:
        if self.ready is None and "plugin_device" not in vars(self):
            # Only the provider knows the native gates, and a dry run does not connect.
            return Driver.gate_counts(self, task)
        return super().gate_counts(task)

    def compile(self, tasks: Sequence[Task]) -> list[_Program]:
        if compiler := self.native_compiler(tasks):
            return [_verbatim(task, compiler.compile(task)) for task in tasks]
        return [self._translated(task) for task in tasks]

    def _translated(self, task: Task) -> _Program:
        """The circuit as the plugin writes it, with an identity on each idle qubit."""
        if not task.layout:
            task = task._replace(layout=Driver.first_wires(self, width_of(task.tape)))
        device, tapes = super().compile([task])
        (tape,), _ = device.preprocess_transforms()(tapes)
        measured = device.wires.indices(tape.measurements[0].wires)
        return _Program(task, device.apply(tape.operations), measured)

    def send(self, compiled: list[_Program], seed: int, dispatch: Dispatch) -> SentJob:
        from braket.program_sets import ProgramSet

        device, circuits = self.plugin_device, [program.circuit for program in compiled]
        shots = compiled[0].task.tape.shots.total_shots
        options = dict(device._run_kwargs)
        if dispatch.tag:
            options["tags"] = (options.get("tags") or {}) | {TAG_KEY: dispatch.tag}
        sent = self._aws_device.run(
            ProgramSet(circuits, shots) if circuits[1:] else circuits[0],
            s3_destination_folder=device._s3_folder,
            shots=shots * len(circuits),
            **self._polling,
            **options,
        )
        # After a new calibration, the same circuits may be routed to end on other qubits.
        reading = json.dumps([program.measured for program in compiled], separators=(",", ":"))
        return self.fetch(f"{sent.id} {reading}", compiled)

    def fetch(self, job_id: str, compiled: list[_Program]) -> SentJob:
        sent, reading = self._task(job_id), job_id.split(" ")[1]
        tasks = [program.task for program in compiled]
        return SentJob(lambda: results_of(tasks, _all_counts(sent, json.loads(reading))), job_id)

    def cancel(self, job_id: str) -> bool:
        sent = self._task(job_id)
        try:
            if sent.state() not in ("CREATED", "QUEUED"):
                return False
            sent.cancel()
        except Exception as error:
            # A conflict is a task that has begun in the meantime.
            if _error_code(error) in ("ConflictException", *_GONE_CODES):
                return False
            raise
        return True

    def _task(self, job_id: str) -> Any:
        from braket.aws import AwsQuantumTask

        return AwsQuantumTask(job_id.split(" ")[0], self._aws_device.aws_session, **self._polling)

    @property
    def _polling(self) -> dict[str, float]:
        return {
            "poll_timeout_seconds": self.plugin_device._poll_timeout_seconds,
            "poll_interval_seconds": self.plugin_device._poll_interval_seconds,
        }

    def is_credential_error(self, error: BaseException) -> bool:
        from botocore import exceptions as aws

        missing = aws.NoCredentialsError, aws.PartialCredentialsError, aws.CredentialRetrievalError
        expired = aws.TokenRetrievalError, aws.SSOError
        return any(
            isinstance(cause, missing + expired) or _error_code(cause) in _CREDENTIAL_CODES
            for cause in causes(error)
        )


def _told_tariff(device: Any, known: Tariff | None) -> Tariff | None:
    """Each QPU tells its price for a shot in dollars, and all have one fee for a task."""
    service = device.properties.service
    if not (known and known.unit == "USD" and service.deviceCost):
        return None
    date = service.updatedAt.date().isoformat() if service.updatedAt else ""
    is_by_shot = service.deviceCost.unit == "shot"
    return replace(known, shot=service.deviceCost.price, date=date) if is_by_shot else None


def _error_code(error: BaseException) -> str | None:
    from botocore.exceptions import ClientError

    return error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else None


def _machine(properties: Any) -> "Machine | None":
    """None for a simulator."""
    from qlearn.backends.drivers.native import Machine

    paradigm = properties.paradigm
    if not hasattr(paradigm, "nativeGateSet"):
        return None
    gates = {name.lower() for name in paradigm.nativeGateSet}
    if paradigm.connectivity.fullyConnected:
        return Machine(tuple(range(paradigm.qubitCount)), gates)
    graph = paradigm.connectivity.connectivityGraph
    pairs = {_pair(first, second) for first in graph for second in graph[first]}
    machine = Machine(tuple(sorted({qubit for pair in pairs for qubit in pair})), gates)
    calibration = getattr(properties, "standardized", None)
    couplings = {
        _pair(*name.split("-")): 1 - gate.fidelity
        for name, pair in getattr(calibration, "twoQubitProperties", {}).items()
        for gate in pair.twoQubitGateFidelity
        if gate.gateName.lower() == machine.entangler and _pair(*name.split("-")) in pairs
    }
    fidelities = [
        (int(name), each.fidelityType.name, each.fidelity)
        for name, qubit in (getattr(calibration, "oneQubitProperties", None) or {}).items()
        for each in qubit.oneQubitFidelity
        if each.fidelityType
    ]
    readout_errors = {qubit: 1 - each for qubit, kind, each in fidelities if kind == "READOUT"}
    dead = {qubit for qubit, kind, each in fidelities if "BENCHMARKING" in kind and each <= _DEAD}
    # Where pairs are calibrated, the others are out of use.
    couplings = couplings or dict.fromkeys(sorted(pairs), 0.0)
    return replace(
        machine,
        couplings={
            pair: error
            for pair, error in couplings.items()
            if 1 - error > _DEAD and dead.isdisjoint(pair)
        },
        # A circuit without two-qubit gates is placed by these alone.
        readout_errors=readout_errors | dict.fromkeys(dead, 1 - _DEAD),
    )


def _pair(first: str, second: str) -> tuple[int, int]:
    return min(int(first), int(second)), max(int(first), int(second))


def _verbatim(task: Task, native: "NativeCircuit") -> _Program:
    """As OpenQASM text. Braket's `Circuit` would take seconds to write the same for a deep job."""
    from braket.ir.openqasm import Program

    used = sorted({qubit for gate in native.gates for qubit in gate.qubits})
    lines = ["OPENQASM 3.0;", f"bit[{len(used)}] b;", "#pragma braket verbatim", "box{"]
    for name, qubits, angles in native.gates:
        arguments = f"({', '.join(repr(float(angle)) for angle in angles)})" if angles else ""
        lines.append(f"{name}{arguments} {', '.join(f'${qubit}' for qubit in qubits)};")
    lines += ["}", *(f"b[{bit}] = measure ${qubit};" for bit, qubit in enumerate(used))]
    return _Program(task, Program(source="\n".join(lines), inputs={}), native.measured)


def _all_counts(sent: Any, measured: list[list[int]]) -> list[dict[str, int]]:
    """Waits for the task, and counts the bits of each circuit's measured qubits."""
    try:
        result = sent.result()
    except Exception as error:
        if _error_code(error) not in _GONE_CODES:
            raise
        # A program set that failed may have results for some of its circuits, or no file at all.
        if _error_code(error) != "NoSuchKey" or sent.state() != "FAILED":
            raise JobLostError(f"Braket no longer has the task {sent.id} or its results.") from None
        result = None
    if result is None:
        state = sent.state()
        if state not in sent.NO_RESULT_TERMINAL_STATES:
            raise TimeoutError(f"the task {sent.id} was not done within poll_timeout_seconds.")
        reason = sent.metadata(use_cached_value=True).get("failureReason", "")
        raise JobLostError(f"Braket's task {sent.id} ended as {state}. {reason}".strip())
    runs = [entry[0] for entry in result.entries] if measured[1:] else [result]
    all_counts = [_counts(run, qubits) for run, qubits in zip(runs, measured, strict=True)]
    if not any(all_counts):
        reason = runs[0].failureMetadata.failureReason
        raise JobLostError(f"Every circuit of Braket's task {sent.id} failed. {reason}")
    return all_counts


def _counts(run: Any, measured: Sequence[int]) -> dict[str, int]:
    """Empty for a circuit that failed within a program set."""
    if hasattr(run, "failureMetadata"):
        return {}
    columns = [list(run.measured_qubits).index(qubit) for qubit in measured]
    rows, counts = np.unique(run.measurements[:, columns], axis=0, return_counts=True)
    return {"".join(map(str, row)): int(count) for row, count in zip(rows, counts, strict=True)}
