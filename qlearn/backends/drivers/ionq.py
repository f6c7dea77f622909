"""IonQ's devices, reached directly."""

import copy
import time
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import tau
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qlearn.backends.backend import Dispatch, SentJob
from qlearn.backends.drivers.driver import Task, width_of
from qlearn.backends.drivers.profiles import Profile, find_profile
from qlearn.backends.drivers.provider import TAG_KEY, ProviderDriver
from qlearn.backends.drivers.replies import causes, results_of
from qlearn.base.errors import InputError, JobLostError
from qlearn.base.tariff import Tariff
from qlearn.circuits.gates import portable

if TYPE_CHECKING:
    from qlearn.backends.drivers.native import NativeCompiler, NativeGate

# More than any of IonQ's machines has. The limit on wires is asked of the machine.
_QUBITS = 256
_LONGEST_PAUSE = 5.0
_JOB_LIMITS = {"circuits": 5000, "job_gates": 150_000}
# The artifacts whose states are numbers, for a job of one circuit and for one of several.
_FORMATS = "ionq.result.probabilities.json.v1", "ionq.result.probabilities-aggregate.json.v1"
_QIS_NAMES = {"Hadamard": "h", "PauliX": "x", "PauliY": "y", "PauliZ": "z", "PhaseShift": "rz"}


class _Batch(NamedTuple):
    tasks: Sequence[Task]
    #: The `input` of IonQ's job.
    input: dict[str, Any]
    #: For each circuit, the qubit of each measured wire.
    measured: list[Sequence[int]]

    @property
    def shots(self) -> int:
        return int(self.tasks[0].tape.shots.total_shots)


class IonQDriver(ProviderDriver):
    """A job holds all circuits of a round. Opening the plugin's device connects to nothing."""

    @classmethod
    def describe(cls, device: Any, profile: Profile) -> Profile:
        shipped = find_profile("ionq.hardware")
        tariff = shipped.tariff if device.target.startswith("qpu.forte") else None
        limits = replace(profile.limits, shots=shipped.limits.shots).with_told(_JOB_LIMITS)
        name = f"{profile.plugin} ({device.target})"
        return replace(
            profile, name=name, limits=limits, tariff=tariff, credentials=shipped.credentials
        )

    def create(self, wires: int) -> Any:
        if self.profile.plugin == "ionq.qpu" and "backend" not in self.profile.options:
            raise InputError(
                "ionq.qpu alone means aria-1, which IonQ has retired. Use the profile "
                'ionq.hardware, or name a machine under [options], as in backend = "forte-1".'
            )
        return super().create(wires)

    def check_options(self, device: Any) -> None:
        if device.sharpen or (device.error_mitigation or {}).get("debiasing"):
            raise InputError(
                "IonQ's debiasing and sharpening rework the counts, and qlearn's guarantees need "
                "raw shots. Make the device without them."
            )
        if device.dry_run:
            raise InputError(
                "With dry_run=True IonQ runs nothing. Remove it, or call qlearn.dry_run."
            )

    @cached_property
    def compiler(self) -> "NativeCompiler | None":
        from qlearn.backends.drivers.native import Machine, NativeCompiler

        device = self.plugin_device
        if device.compilation:
            # These are settings of IonQ's compiler, which native gates would pass by.
            return None
        is_older = (device.noise_model or device.target).removeprefix("qpu.")[:4] in (
            "aria",
            "harm",
        )
        return NativeCompiler(Machine(tuple(range(_QUBITS)), ("gpi2", "ms" if is_older else "zz")))

    def told_limits(self) -> dict[str, int]:
        target = self.plugin_device.target
        told = self._get(f"backends/{target}") or {}
        if told.get("status") == "retired":
            raise InputError(
                f'IonQ has retired {target}. Name a current machine, as in backend="forte-1".'
            )
        return _JOB_LIMITS | ({"wires": told["qubits"]} if told.get("qubits") else {})

    def told_tariff(self) -> Tariff | None:
        """The account's rates by gate, which come with any estimate."""
        known = self.profile.tariff
        # Without them the profile's prices stand, and each job's quote and bill still count.
        with suppress(OSError, LookupError, TypeError, ValueError):
            told = self._estimate(qubits=1, shots=1, gates=Counter([1]))
            (rate,) = (each for each in told["rate_card"]["rates"] if each["unit"] == "gates")
            unit = _unit(told["estimated_unit"])
            if known is None or _unit(known.unit) == unit:
                return Tariff(
                    one_qubit_gate=rate["cost_1q_gate"],
                    two_qubit_gate=rate["cost_2q_gate"],
                    least_job=rate.get("job_cost_minimum") or 0.0,
                    least_per=known.least_per if known else "",
                    unit=unit,
                    date=told["estimated_at"][:10],
                )
        return None

    def quote(self, compiled: _Batch) -> float | None:
        """IonQ quotes one circuit, so this is for one that has the gates of all."""
        bodies = compiled.input.get("circuits", [compiled.input])
        gates = Counter(
            1 + ("targets" in gate or "control" in gate)
            for body in bodies
            for gate in body["circuit"]
        )
        told = self._estimate(compiled.input["qubits"], compiled.shots, gates)
        return told and self._in_own_unit(told["estimated_total_cost"], told["estimated_unit"])

    def _estimate(self, qubits: int, shots: int, gates: Counter[int]) -> Any:
        """`gates` counts them by their width. None for a simulator, which is free."""
        if (target := self.plugin_device.target) == "simulator":
            return None
        sizes = {"qubits": qubits, "shots": shots, "1q_gates": gates[1], "2q_gates": gates[2]}
        return self._get("jobs/estimate", {"backend": target, "error_mitigation": "false"} | sizes)

    def _bill(self, job_id: str) -> float | None:
        cost = (self._get(f"jobs/{job_id}/cost") or {}).get("cost")
        return self._in_own_unit(cost["value"], cost["unit"]) if cost else None

    def _in_own_unit(self, value: float, unit: str) -> float | None:
        """Some accounts are billed in credits, which are no dollars."""
        return value if self.tariff and _unit(self.tariff.unit) == _unit(unit) else None

    def compile(self, tasks: Sequence[Task]) -> _Batch:
        measured: list[Sequence[int]]
        if compiler := self.native_compiler(tasks):
            native = [compiler.compile(task) for task in tasks]
            circuits = [[_native_gate(gate) for gate in each.gates] for each in native]
            measured = [each.measured for each in native]
            last = max(qubit for each in native for gate in each.gates for qubit in gate.qubits)
        else:
            circuits = [_qis_gates(task) for task in tasks]
            measured = [task.tape.measurements[0].wires.tolist() for task in tasks]
            last = max(width_of(task.tape) for task in tasks) - 1
        bodies = [{"circuit": circuit} for circuit in circuits]
        form = {"qubits": last + 1, "gateset": "native" if compiler else "qis"}
        return _Batch(tasks, form | ({"circuits": bodies} if bodies[1:] else bodies[0]), measured)

    def send(self, compiled: _Batch, seed: int, dispatch: Dispatch) -> SentJob:
        device = self.plugin_device
        job = copy.deepcopy(device.job) | {
            "type": "ionq.multi-circuit.v1" if compiled.tasks[1:] else "ionq.circuit.v1",
            "input": compiled.input,
            "shots": compiled.shots,
        }
        if device.target != "simulator":
            # It is on unless it is turned off.
            job.setdefault("settings", {}).setdefault("error_mitigation", {})["debiasing"] = False
        if dispatch.tag:
            job.setdefault("name", f"{TAG_KEY} {dispatch.tag}")
            job.setdefault("metadata", {})[TAG_KEY] = dispatch.tag
        if "noise" in job:
            # With the user's one seed, every job would repeat the same draws.
            job["noise"]["seed"] = seed + 1
        # A request whose answer was lost may have made a job, so a second could be billed too.
        resource = self._resource(max_retries=0)
        resource.manager.create(**job)
        return self.fetch(resource.id.value, compiled)

    def fetch(self, job_id: str, compiled: _Batch) -> SentJob:
        return SentJob(lambda: self._results(job_id, compiled), job_id, lambda: self._bill(job_id))

    def cancel(self, job_id: str) -> bool:
        import requests

        if (self._get(f"jobs/{job_id}") or {}).get("status") not in ("submitted", "ready"):
            return False
        # The plugin's client sends only GET and POST.
        client = self._resource().manager.client
        url, timeout = client.join_path(f"jobs/{job_id}/status/cancel"), client.TIMEOUT_SECONDS
        requests.put(url, headers=client.HEADERS, timeout=timeout or None).raise_for_status()
        return True

    def is_credential_error(self, error: BaseException) -> bool:
        return any(
            (isinstance(cause, PermissionError) and "API key" in str(cause))
            or getattr(getattr(cause, "response", None), "status_code", None) == 401
            for cause in causes(error)
        )

    def _resource(self, **changes: Any) -> Any:
        """The plugin's handle on one job, with the user's account."""
        from pennylane_ionq import api_client

        names = "api_key", "timeout", "max_retries", "retry_delay"
        return api_client.Job(
            **{name: getattr(self.plugin_device, name) for name in names} | changes
        )

    def _get(self, path: str, parameters: dict[str, Any] | None = None) -> Any:
        """IonQ's answer, or None if it has no such thing."""
        reply = self._resource().manager.client.get(path, params=parameters)
        if reply.status_code == 404:
            return None
        reply.raise_for_status()
        return reply.json()

    def _of_job(self, job_id: str, path: str) -> Any:
        if (told := self._get(path)) is None:
            raise JobLostError(f"IonQ no longer has the job {job_id} or its results.")
        return told

    def _results(self, job_id: str, batch: _Batch) -> list[Any]:
        device, shots = self.plugin_device, batch.shots
        # The ideal simulator gives exact probabilities. A job read again gives the same draws.
        is_exact = device.target == "simulator" and device.noise_model in (None, "ideal")
        rng = np.random.default_rng(zlib.crc32(job_id.encode()))
        all_counts = []
        for histogram, measured in zip(
            self._histograms(job_id, batch), batch.measured, strict=True
        ):
            law = np.array(list(histogram.values()), float)
            law /= law.sum()
            drawn = rng.multinomial(shots, law) if is_exact else np.rint(shots * law)
            counts: Counter[str] = Counter()
            for state, count in zip(map(int, histogram), drawn, strict=True):
                counts["".join(str(state >> qubit & 1) for qubit in measured)] += int(count)
            all_counts.append(+counts)
        return results_of(batch.tasks, all_counts)

    def _histograms(self, job_id: str, batch: _Batch) -> list[dict[str, float]]:
        """Waits for the job. Each circuit's states are numbers whose lowest bit is qubit 0."""
        pause = 0.05
        while (job := self._of_job(job_id, f"jobs/{job_id}"))["status"] != "completed":
            if job["status"] in ("failed", "canceled", "cancelled", "deleted"):
                failure = job.get("failure") or {}
                reason = failure.get("message") or failure.get("error") or ""
                raise JobLostError(
                    f"IonQ's job {job_id} ended as {job['status']}. {reason}".strip()
                )
            time.sleep(pause := min(2 * pause, _LONGEST_PAUSE))
        has_children = len(batch.tasks) > 1
        # A job lists its results as artifacts, by their format, or else gives their address.
        listed = job.get("results") or {}
        if artifact := listed.get(_FORMATS[has_children]):
            path = f"jobs/{job_id}/artifacts/{artifact['id']}"
        else:
            usual = f"jobs/{job_id}/results/probabilities"
            path = (listed.get("probabilities") or {}).get("url") or usual
        data = self._of_job(job_id, path)
        return (
            [data[child] for child in job.get("child_job_ids") or data] if has_children else [data]
        )


def _unit(name: str) -> str:
    """IonQ writes "usd"."""
    return name.strip().upper()


def _native_gate(gate: "NativeGate") -> dict[str, Any]:
    """IonQ gives native gates' angles in turns."""
    *phases, last = (angle / tau for angle in gate.angles)
    if len(gate.qubits) == 1:
        return {"gate": gate.name, "target": gate.qubits[0], "phase": last}
    written = {"gate": gate.name, "targets": list(gate.qubits), "angle": last}
    return written | ({"phases": phases} if phases else {})


def _qis_gates(task: Task) -> list[dict[str, Any]]:
    """The circuit in the gates that IonQ's own compiler takes."""
    written = []
    for gate in portable(task.twirled().operations):
        *controls, target = map(int, gate.wires)
        entry: dict[str, Any] = {"gate": _QIS_NAMES.get(gate.name, gate.name.lower())}
        entry |= {"control": controls[0]} if controls else {}
        entry |= {"rotation": float(gate.data[0])} if gate.data else {}
        written.append(entry | {"target": target})
    # IonQ refuses an empty circuit.
    return written or [{"gate": "rx", "target": 0, "rotation": 0.0}]
