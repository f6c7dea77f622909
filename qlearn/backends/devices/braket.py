"""Amazon Braket's devices and its local simulator."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qlearn.backends.backend import Dispatch, SentJob
from qlearn.backends.devices.driver import Driver, Task, width_of
from qlearn.backends.devices.profiles import Profile, find_profile
from qlearn.backends.devices.provider import ProviderDriver
from qlearn.backends.devices.replies import causes, results_of
from qlearn.base.errors import InputError, JobLostError

if TYPE_CHECKING:
    from qlearn.backends.devices.native import Machine, NativeCircuit, NativeCompiler

_PROGRAM, _PROGRAM_SET = "braket.ir.openqasm.program", "braket.ir.openqasm.program_set"
# A device's properties do not tell these.
_IONQ_LIMITS = {"gates": 2000, "gate_shots": 1_000_000}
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


class LocalBraketDriver(Driver):
    @classmethod
    def noise_of(cls, device: Any) -> list[Any]:
        return [str(getattr(device, "_noise_model", None) or "")]

    def identity(self) -> AbstractContextManager[str]:
        # The profile names the noise.
        return nullcontext("")


class BraketDriver(ProviderDriver, LocalBraketDriver):
    """A job is one quantum task: a program set where the device takes those, or else a circuit."""

    @classmethod
    def describe(cls, device: Any, profile: Profile) -> Profile:
        service, shipped = device._device.properties.service, find_profile("braket.hardware")
        name, tariff = f"{profile.plugin} ({device._device.arn.split('/')[-1]})", None
        if shipped.tariff and service.deviceCost and service.deviceCost.unit == "shot":
            # Each QPU tells its price for a shot, and all have one fee for a task.
            date = service.updatedAt.date().isoformat() if service.updatedAt else ""
            tariff = replace(shipped.tariff, shot=service.deviceCost.price, date=date)
        return replace(profile, name=name, tariff=tariff, credentials=shipped.credentials)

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
        from qlearn.backends.devices.native import NativeCompiler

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
        sent = self._aws_device.run(
            ProgramSet(circuits, shots) if circuits[1:] else circuits[0],
            s3_destination_folder=device._s3_folder,
            shots=shots * len(circuits),
            **self._polling,
            **device._run_kwargs,
        )
        # After a new calibration, the same circuits may be routed to end on other qubits.
        reading = json.dumps([program.measured for program in compiled], separators=(",", ":"))
        return self.fetch(f"{sent.id} {reading}", compiled)

    def fetch(self, job_id: str, compiled: list[_Program]) -> SentJob:
        from braket.aws import AwsQuantumTask

        arn, reading = job_id.split(" ")
        sent = AwsQuantumTask(arn, self._aws_device.aws_session, **self._polling)
        tasks = [program.task for program in compiled]
        return SentJob(lambda: results_of(tasks, _all_counts(sent, json.loads(reading))), job_id)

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


def _error_code(error: BaseException) -> str | None:
    from botocore.exceptions import ClientError

    return error.response.get("Error", {}).get("Code") if isinstance(error, ClientError) else None


def _machine(properties: Any) -> "Machine | None":
    """None for a simulator."""
    from qlearn.backends.devices.native import Machine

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
    readout_errors = {
        int(name): 1 - each.fidelity
        for name, qubit in (getattr(calibration, "oneQubitProperties", None) or {}).items()
        for each in qubit.oneQubitFidelity
        if each.fidelityType and each.fidelityType.name == "READOUT"
    }
    # Where pairs are calibrated, the others are out of use.
    couplings = couplings or dict.fromkeys(sorted(pairs), 0.0)
    return replace(machine, couplings=couplings, readout_errors=readout_errors)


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
        # A program set that failed may have results for some of its circuits, or no file at all.
        if _error_code(error) != "NoSuchKey" or sent.state() != "FAILED":
            raise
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
