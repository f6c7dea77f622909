"""A stand-in for IBM's service, against which its real runtime runs."""

import json
from pathlib import Path

from stand_ins import Service


class IBMService(Service):
    """The REST client behind `QiskitRuntimeService`. Its one machine is a noiseless Lagos."""

    JOB_SECONDS, SHOT_SECONDS, MINUTE_PRICE, MOST_EXECUTIONS = 2, 0.00035, 96, 10_000_000
    NAME, _instance = "ibm_marrakesh", "crn:stand-in"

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
        monkeypatch.setattr(accounts.account.CloudAccount, "list_instances", lambda _: instances)
        monkeypatch.setattr(qiskit_runtime_service, "RuntimeClient", lambda _: self)
        self.results = {}

    def _snapshot(self, kind):
        from qiskit_ibm_runtime.fake_provider import FakeLagosV2

        told = json.loads(Path(FakeLagosV2.dirname, f"{kind}_lagos.json").read_text())
        return told | {"backend_name": self.NAME}

    def list_backends(self):
        return [{"name": self.NAME}]

    def backend_configuration(self, backend_name, **_):
        return self._snapshot("conf")

    def backend_properties(self, backend_name, **_):
        return self._snapshot("props")

    def backend_status(self, name):
        status = {"operational": True, "pending_jobs": 0, "status_msg": "active"}
        return {"backend_name": name, "backend_version": "1", **status}

    def cloud_usage(self):
        return {}

    def program_run(self, backend_name, params, **_):
        from qiskit.primitives import BackendSamplerV2
        from qiskit_aer import AerSimulator
        from qiskit_ibm_runtime import RuntimeDecoder, RuntimeEncoder
        from qiskit_ibm_runtime.api.exceptions import RequestsApiError

        if self.refusal:
            raise RequestsApiError("the job is turned away", self.refusal)
        pubs = json.loads(json.dumps(params, cls=RuntimeEncoder), cls=RuntimeDecoder)["pubs"]
        all_shots = [shots for _, _, shots in pubs]
        if len(set(all_shots)) > 1 or sum(all_shots) > self.MOST_EXECUTIONS:
            raise RequestsApiError("the job's shots are unequal or too many", 400)
        seconds = self.JOB_SECONDS + self.SHOT_SECONDS * sum(all_shots)
        circuits = [circuit for circuit, _, _ in pubs]
        name = self.accepted(circuits, sum(all_shots), seconds * self.MINUTE_PRICE / 60, "job-")
        seeding = {"seed_simulator": int(self.rng.integers(1, 2**31))}
        sampler = BackendSamplerV2(backend=AerSimulator(), options=seeding)
        result = sampler.run(circuits, shots=all_shots[0]).result()
        self.results[name] = json.dumps(result, cls=RuntimeEncoder)
        return {"id": name, "backend": backend_name}

    def job_get(self, job_id, **_):
        state = {"status": self.state(job_id).title()}
        return {"id": job_id, "backend": self.NAME, "program": {"id": "sampler"}, "state": state}

    def job_results(self, job_id):
        return self.results[job_id]
