"""A stand-in for IBM's service, against which its real runtime runs.

It takes the jobs of the old Sampler and those of the Executor, which it reads and answers by IBM's
own schemas. It bills them by the formula and the recipe of IBM's guide "Workload usage".
"""

import json
from functools import cache
from pathlib import Path

from stand_ins import Service

SECOND_PRICE, JOB_SECONDS = 96 / 60, 2
MOST_EXECUTIONS, MOST_SECONDS, RAN_TOO_LONG = 10_000_000, 10_800, 1305


@cache
def snapshot(machine):
    """The fake backend with this machine's real calibration."""
    from qiskit_ibm_runtime import fake_provider

    return getattr(fake_provider, f"Fake{machine}")()


def formula_seconds(backend, circuits, shots, rep_delay=None):
    """2 s + (repetition delay + reset + the scheduled circuit's duration) × shots."""
    from qiskit.transpiler import PassManager
    from qiskit.transpiler.passes import ALAPScheduleAnalysis, PadDelay, TimeUnitConversion

    target, circuits = backend.target, [each.copy() for each in circuits]
    for each in circuits:
        # Qiskit schedules no condition, and IBM states no time for one.
        each.data = [step for step in each.data if step.name != "if_else"]
    passes = (TimeUnitConversion, ALAPScheduleAnalysis, PadDelay)
    scheduled = PassManager([each(target=target) for each in passes]).run(circuits, num_processes=1)
    reset = target["reset"][(0,)] if "reset" in target else None
    between = (rep_delay or backend.default_rep_delay) + (reset.duration if reset else 0)
    return JOB_SECONDS + shots * sum(between + each.estimate_duration(target) for each in scheduled)


class IBMService(Service):
    """The REST client behind `QiskitRuntimeService`. Its one machine has no noise."""

    NAME, _instance = "ibm_marrakesh", "crn:stand-in"
    #: Whose configuration and calibration it tells, whatever its name.
    machine = "LagosV2"
    #: A job's real usage, as a multiple of the formula's.
    slowness = 1.0
    #: For this many looks, a job's usage is still being worked out.
    pending_for = 0
    #: What a job's status is while `queued_for` lasts.
    waiting = "Queued"

    def replace_client(self, monkeypatch):
        from qiskit_ibm_runtime import accounts, qiskit_runtime_service

        saved = {"channel": "ibm_cloud", "token": "stand-in", "instance": self._instance}
        for name in ("TOKEN", "INSTANCE", "CHANNEL"):
            monkeypatch.delenv(f"QISKIT_IBM_{name}", raising=False)
        monkeypatch.setattr(
            accounts.management,
            "read_config",
            lambda **_: {"default-ibm-cloud": saved} if self.has_credentials else {},
        )
        instances = [{"crn": self._instance}]
        # The old runtime lists instances in a subclass, by a client of its own.
        account = getattr(accounts.account, "CloudAccount", accounts.account.Account)
        monkeypatch.setattr(account, "list_instances", lambda _: instances)
        monkeypatch.setattr(qiskit_runtime_service, "RuntimeClient", lambda _: self)
        #: By id: what each job was sent with, its results, its usage, and why it was stopped.
        self.requests, self.results, self.seconds, self.stopped = {}, {}, {}, {}

    def _told(self, kind):
        backend = snapshot(self.machine)
        path = Path(backend.dirname, getattr(backend, f"{kind}_filename"))
        return json.loads(path.read_text()) | {"backend_name": self.NAME}

    def list_backends(self, include_mocks=False):
        return [{"name": self.NAME}]

    def backend_configuration(self, backend_name, **_):
        return self._told("conf")

    def backend_properties(self, backend_name, **_):
        return self._told("props")

    def backend_status(self, name):
        status = {"operational": True, "pending_jobs": 0, "status_msg": "active"}
        return {"backend_name": name, "backend_version": "1", **status}

    def cloud_usage(self):
        return {}

    def create_session(self, backend, instance, max_time, mode):
        return {"id": mode}

    def close_session(self, session_id):
        pass

    def program_run(self, program_id, backend_name, params, **request):
        from qiskit.primitives import BackendSamplerV2
        from qiskit_aer import AerSimulator
        from qiskit_ibm_runtime import RuntimeEncoder

        _require(not self.refusal, "the job is turned away", self.refusal)
        read = {"sampler": _read_sampler_job, "executor": _read_executor_job}[program_id]
        circuits, shots, options, answer = read(json.dumps(params, cls=RuntimeEncoder))
        backend, limit = snapshot(self.machine), request["max_execution_time"] or MOST_SECONDS
        _require(shots * len(circuits) <= MOST_EXECUTIONS, "the job has too many shots")
        _require(isinstance(limit, int) and 0 < limit <= MOST_SECONDS, "the limit is out of range")
        for circuit in circuits:
            for step in circuit.data:
                qubits = tuple(circuit.find_bit(qubit).index for qubit in step.qubits)
                is_there = backend.target.instruction_supported(step.name, qubits)
                _require(is_there or step.name == "barrier", f"there is no {step.name} on {qubits}")

        rep_delay = options.get("execution", {}).get("rep_delay")
        needed = self.slowness * formula_seconds(backend, circuits, shots, rep_delay)
        seconds = min(needed, limit)
        name = self.accepted(circuits, shots * len(circuits), seconds * SECOND_PRICE, "job-")
        self.requests[name] = request | {"program": program_id, "options": options}
        self.seconds[name], self.results[name] = seconds, ""
        if needed > limit:
            self.stopped[name] = {"reason": "RAN TOO LONG", "reason_code": RAN_TOO_LONG}
        else:
            seeding = {"seed_simulator": int(self.rng.integers(1, 2**31))}
            sampler = BackendSamplerV2(backend=AerSimulator(), options=seeding)
            self.results[name] = answer(sampler.run(circuits, shots=shots).result())
        return {"id": name, "backend": backend_name}

    def job_get(self, job_id, **_):
        _require(job_id not in self.forgotten, "Job not found", 404)
        status = self.state(job_id)
        state = {"status": self.waiting if status == "running" else status.title()}
        if job_id in self.stopped:
            state = {"status": "Cancelled", **self.stopped[job_id]}
        program = {"id": self.requests[job_id]["program"]}
        return {"id": job_id, "backend": self.NAME, "program": program, "state": state}

    def job_results(self, job_id):
        return self.results[job_id]

    def job_metadata(self, job_id):
        seconds = self.seconds[job_id]
        if self.requests[job_id]["program"] == "sampler":
            # The version of the API that the old runtime asks for.
            return {"usage": {"quantum_seconds": seconds, "seconds": seconds}}
        if self.pending_for:
            self.pending_for -= 1
            return {"usage": {"status": "pending", "qpu_charge_time_seconds": seconds / 2}}
        return {"usage": {"status": "complete", "qpu_charge_time_seconds": seconds}}

    def job_cancel(self, job_id):
        _require(self.queued_for and job_id not in self.stopped, "the job has ended", 409)
        self.stopped[job_id] = {}
        if self.waiting == "Queued":
            self.bill -= self.seconds[job_id] * SECOND_PRICE
            self.seconds[job_id] = 0


def _require(condition, message, status=400):
    from qiskit_ibm_runtime.api.exceptions import RequestsApiError

    if not condition:
        raise RequestsApiError(message, status)


def _read_sampler_job(text):
    """Its circuits, shots and options, and the function that writes its results."""
    from qiskit_ibm_runtime import RuntimeDecoder, RuntimeEncoder

    params = json.loads(text, cls=RuntimeDecoder)
    circuits, _, shots = zip(*params["pubs"], strict=True)
    _require(len(set(shots)) == 1, "the job's shots are unequal")
    return list(circuits), shots[0], params["options"], RuntimeEncoder().encode


def _read_executor_job(text):
    from ibm_quantum_schemas.common.tensor import CompressedTensorModel
    from ibm_quantum_schemas.executor import version_2_0 as schema
    from qiskit_ibm_runtime.quantum_program.converters import quantum_program_from_2_0

    params = schema.ParamsModel.model_validate_json(text)
    program, options = quantum_program_from_2_0(params)

    def tensors(pub):
        bits = {name: each.to_bool_array(order="little") for name, each in pub.data.items()}
        return {name: CompressedTensorModel.from_numpy(bits[name]) for name in bits}

    def answer(result):
        return schema.QuantumProgramResultModel(
            data=[{"results": tensors(pub), "metadata": {}} for pub in result],
            metadata={"chunk_timing": []},
            passthrough_data=params.quantum_program.passthrough_data,
            semantic_role=params.quantum_program.semantic_role,
        ).model_dump_json()

    return [item.circuit for item in program.items], program.shots, options.model_dump(), answer
