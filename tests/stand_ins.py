"""In-process stand-ins for the providers' services, which enforce limits and count the bill.

The real plugins and SDKs run against them. Each replaces the client class, so nothing connects.
Braket's follows its quotas, its API's schema and its machines' capability files. IonQ's follows
version 0.4 of its API, as ionq-core 0.2.0 describes it.
"""

import json
import logging
import re
import socket
from functools import partial
from math import pi
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import requests

GARNET = "arn:aws:braket:eu-north-1::device/qpu/iqm/Garnet"
FORTE = "arn:aws:braket:us-east-1::device/qpu/ionq/Forte-1"
RIGETTI = "arn:aws:braket:us-west-1::device/qpu/rigetti/Cepheus"
AQT = "arn:aws:braket:eu-north-1::device/qpu/aqt/Ibex"
SV1 = "arn:aws:braket:::device/quantum-simulator/amazon/sv1"
# A ladder of 20 qubits, numbered from 1. Its first qubits read badly.
LADDER = [(at, at + 2) for at in range(1, 19)] + [(at, at + 1) for at in range(1, 20, 2)]
# Rigetti lists a coupler or a qubit that is out of use with a fidelity of one half.
DEAD = 0.5
READOUT_ERRORS = {qubit: 0.3 if qubit < 7 else 0.0 for qubit in range(1, 21)}
MACHINES = {
    GARNET: {"gates": ["cz", "prx"], "shots": (1, 20_000), "price": 0.00145, "pairs": LADDER},
    FORTE: {"gates": ["GPI", "GPI2", "ZZ"], "shots": (100, 5000), "price": 0.08, "qubits": 36},
    RIGETTI: {"gates": ["rx", "rz", "cz"], "shots": (10, 50_000), "price": 4e-4, "pairs": LADDER},
    AQT: {"gates": ["prx", "xx", "rz"], "shots": (1, 2000), "price": 0.0235, "qubits": 12},
    SV1: {"shots": (0, 100_000), "price": 0.0, "qubits": 34},
}
TASK_PRICE, MOST_PROGRAMS = 0.30, 100
MOST_IONQ_GATES, MOST_IONQ_GATE_SHOTS = 2000, 1_000_000


class Killed(KeyboardInterrupt):
    """The process dies here. `files` are the journals as they were on the disk at that moment."""

    def __init__(self):
        self.files = {path: path.read_bytes() for path in Path().rglob("*.jsonl")}

    def undo_the_tidying_up(self):
        for path, content in self.files.items():
            path.write_bytes(content)


def _refuse(*arguments, **keywords):
    raise AssertionError("A test was about to make a cloud client or a connection.")


class Service:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)
        self.bill, self.shots = 0.0, 0
        #: By id, each job's circuits, as lists of (name, qubits, angles).
        self.circuits = {}
        #: "send" and "read", in their order.
        self.events = []
        #: The process dies when it first asks after the job of this number, counted from 0.
        self.kill_at = None
        #: The job of this number is cancelled.
        self.cancel_at = None
        #: The connection breaks when the job of this number is first asked after.
        self.outage_at = None
        #: For this many looks, any job is still in the queue.
        self.queued_for = 0
        #: If set, the HTTP status with which each new job is turned away.
        self.refusal = None
        self.has_credentials = True
        #: The ids of the jobs that the provider no longer knows.
        self.forgotten = set()
        #: The ids of the jobs that were cancelled on request.
        self.cancelled = set()
        #: By id, what each job was labelled with.
        self.tags = {}
        #: A job's circuits run one after another, and by its end this share of the 1s reads as 0.
        self.fading = 0.0

    def install(self, monkeypatch):
        monkeypatch.setattr(socket.socket, "connect", _refuse)
        monkeypatch.setattr(socket, "getaddrinfo", _refuse)
        self.replace_client(monkeypatch)
        return self

    @property
    def jobs(self):
        return len(self.circuits)

    def accepted(self, circuits, shots, price, prefix):
        name = f"{prefix}{len(self.circuits)}"
        self.circuits[name] = circuits
        self.bill, self.shots = self.bill + price, self.shots + shots
        self.events.append("send")
        return name

    def state(self, name):
        number = list(self.circuits).index(name)
        self.events.append("read")
        if number == self.kill_at:
            self.kill_at = None
            raise Killed
        if number == self.outage_at:
            self.outage_at = None
            raise ConnectionError("the network is down")
        if name in self.cancelled:
            return "cancelled"
        if self.queued_for:
            self.queued_for -= 1
            return "running"
        return "cancelled" if number == self.cancel_at else "completed"

    def law(self, gates):
        """The qubits that the gates act on, and their law, by Braket's own gate matrices."""
        from braket.circuits import Circuit

        qubits = sorted({qubit for _, on, _ in gates for qubit in on})
        state = np.zeros([2] * len(qubits), complex)
        state.flat[0] = 1
        for name, on, angles in gates:
            (step,) = getattr(Circuit(), name)(*range(len(on)), *angles).instructions
            axes = [qubits.index(qubit) for qubit in on]
            matrix = step.operator.to_matrix().reshape([2] * 2 * len(on))
            turned = np.tensordot(matrix, state, (range(len(on), 2 * len(on)), axes))
            state = np.moveaxis(turned, range(len(on)), axes)
        law = np.abs(state.ravel()) ** 2
        return qubits, law / law.sum()

    def sample(self, circuits, shots):
        """For each circuit of a job, its qubits and their bits in each shot."""
        times = np.linspace(0, 1, len(circuits) * shots).reshape(-1, shots, 1)
        laws = {repr(gates): gates for gates in circuits}
        laws = {key: self.law(gates) for key, gates in laws.items()}
        for gates, time in zip(circuits, times, strict=True):
            qubits, law = laws[repr(gates)]
            states = self.rng.choice(len(law), shots, p=law)
            bits = states[:, None] >> np.arange(len(qubits))[::-1] & 1
            yield qubits, bits & (self.rng.random(bits.shape) >= self.fading * time)


class BraketService(Service):
    #: The circuits at these places in a program set fail.
    failing = ()
    most_shots_in_a_set, most_bytes = 200_000, 5_000_000
    #: AWS documents program sets on all gate QPUs. Forte's capabilities of May 2026 had none.
    with_program_sets = GARNET, FORTE, RIGETTI, AQT
    dead_pairs = dead_qubits = ()
    #: What a job that is not done yet is doing.
    waiting_status, QUEUED = "RUNNING", "QUEUED"

    def replace_client(self, monkeypatch):
        import boto3
        from braket.aws import AwsSession

        monkeypatch.setattr(boto3.session.Session, "__init__", _refuse)
        session = type("Session", (), {"__new__": lambda *_, **__: self})
        session.copy_session = staticmethod(lambda *_, **__: self)
        session.parse_s3_uri = AwsSession.parse_s3_uri
        monkeypatch.setattr("braket.aws.aws_device.AwsSession", session)
        monkeypatch.setattr(logging.getLogger("braket"), "level", logging.ERROR)
        self.tasks, self.readout_errors = {}, dict(READOUT_ERRORS)
        self.prices = {arn: machine["price"] for arn, machine in MACHINES.items()}
        #: The size of each task's action, and the ids of those whose results were deleted from S3.
        self.sizes, self.deleted = [], set()

    region = "us-east-1"

    def add_braket_user_agent(self, agent):
        pass

    def default_bucket(self):
        return "bucket"

    def get_device(self, arn):
        from botocore.exceptions import NoCredentialsError

        if not self.has_credentials:
            raise NoCredentialsError
        *_, provider, name = arn.split("/")
        return {
            "deviceName": name,
            "deviceStatus": "ONLINE",
            "deviceType": "SIMULATOR" if arn == SV1 else "QPU",
            "providerName": {"ionq": "IonQ"}.get(provider, provider.upper()),
            "deviceCapabilities": json.dumps(_capabilities(arn, self)),
        }

    def create_quantum_task(self, deviceArn, action, shots, tags=None, **others):
        _require(not self.refusal, "the job is turned away", self.refusal)
        _require(len(action) <= self.most_bytes, "the action is too large")
        self.sizes.append(len(action))
        machine, action = MACHINES[deviceArn], json.loads(action)
        programs = action.get("programs", [action])
        each, left = divmod(shots, len(programs))
        least, most = machine["shots"]
        _require(not left and least <= each <= most, f"{shots} shots are not allowed")
        if "programs" in action:
            _require(deviceArn in self.with_program_sets, "program sets are not supported")
            _require(len(programs) <= MOST_PROGRAMS, "too many programs")
            _require(shots <= self.most_shots_in_a_set, "too many shots in a program set")
        circuits = [_checked_gates(program["source"], deviceArn) for program in programs]
        if deviceArn == FORTE:
            _require(max(map(len, circuits)) <= MOST_IONQ_GATES, "too many gates")
            _require(max(map(len, circuits)) * each <= MOST_IONQ_GATE_SHOTS, "too many gate shots")
        price = TASK_PRICE + shots * self.prices[deviceArn]
        arn = self.accepted(circuits, shots, price, "arn:aws:braket:us-east-1:0:quantum-task/")
        self.tags[arn], results = tags or {}, []
        for qubits, bits in self.sample(circuits, each):
            if "pairs" in machine and "verbatim" in programs[0]["source"]:
                bits ^= self.rng.random(bits.shape) < [self.readout_errors[q] for q in qubits]
            result = {"measurements": bits.tolist()}
            if deviceArn == FORTE:
                rows, counts = np.unique(bits, axis=0, return_counts=True)
                shares = zip(("".join(map(str, row)) for row in rows), counts / each, strict=True)
                result = {"measurementProbabilities": dict(shares)}
            results.append(result | {"measuredQubits": qubits})
        for place in self.failing:
            why = {"failureReason": "a qubit was lost", "retryable": True, "category": "DEVICE"}
            failure = _header("task_result.program_set_executable_failure")
            results[place] = failure | {"failureMetadata": why}
        self.tasks[arn] = action, _result(arn, deviceArn, action, shots, results)
        return arn

    def get_quantum_task(self, arn):
        _require(arn not in self.forgotten, "no such task", 404)
        kind, state = self.tasks[arn][0]["braketSchemaHeader"]["name"], self.state(arn)
        return {
            "status": self.waiting_status if state == "running" else state.upper(),
            "outputS3Bucket": "bucket",
            "outputS3Directory": arn,
            "actionMetadata": {"actionType": kind},
        }

    def cancel_quantum_task(self, arn):
        _require(self.queued_for and self.waiting_status == "QUEUED", "the task has begun", 409)
        self.cancelled.add(arn)

    def retrieve_s3_object_body(self, bucket, key):
        arn = key.removesuffix("/results.json")
        _require(arn not in self.deleted, "the key does not exist", 404, "NoSuchKey")
        return json.dumps(self.tasks[arn][1])


def _require(condition, message, status=400, code=None):
    from botocore.exceptions import ClientError

    if not condition:
        names = {401: "UnrecognizedClient", 404: "ResourceNotFound", 409: "Conflict"}
        code = code or f"{names.get(status, 'Validation')}Exception"
        error = {"Error": {"Code": code, "Message": message}}
        error["ResponseMetadata"] = {"HTTPStatusCode": status}
        raise ClientError(error, "CreateQuantumTask")


def _checked_gates(source, arn):
    machine, gates = MACHINES[arn], []
    for name, angles, operands in re.findall(r"^(\w+)(?:\((.*)\))? ([$q].*);$", source, re.M):
        qubits = tuple(map(int, re.findall(r"\d+", operands)))
        gates.append((name, qubits, [float(angle) for angle in angles.split(",") if angle]))
    _require(gates, "the circuit is empty")
    if "#pragma braket verbatim" not in source:
        return gates
    for name, qubits, angles in gates:
        _require(name in map(str.lower, machine["gates"]), f"{name} is not native")
        if "pairs" in machine:
            is_there = tuple(sorted(qubits)) in LADDER if qubits[1:] else 1 <= qubits[0] <= 20
            _require(is_there, f"the device has no {qubits}")
        _require(name != "rx" or angles[0] in (pi, pi / 2), "rx takes only right angles")
        _require(name not in ("xx", "zz") or 0 <= angles[0] <= pi / 2, "the angle is too large")
    return gates


def _header(name):
    return {"braketSchemaHeader": {"name": f"braket.{name}", "version": "1"}}


def _capabilities(arn, service):
    machine, provider = MACHINES[arn], arn.split("/")[-2]
    actions = {
        "braket.ir.openqasm.program": {
            "supportedOperations": ["i", "x", "y", "z", "h", "s", "t", "rx", "ry", "rz", "cnot"],
            "supportedPragmas": [] if arn == SV1 else ["verbatim"],
            "supportedResultTypes": [{"name": "Sample", "observables": ["z"], "maxShots": 10**5}],
        }
    }
    if arn in service.with_program_sets:
        limits = {
            "maximumExecutables": MOST_PROGRAMS,
            "maximumTotalShots": service.most_shots_in_a_set,
        }
        actions["braket.ir.openqasm.program_set"] = limits
    graph = {}
    for first, second in machine.get("pairs", []):
        graph.setdefault(str(first), []).append(str(second))
        graph.setdefault(str(second), []).append(str(first))
    paradigm = {"qubitCount": machine.get("qubits", 20)}
    schema, extras = "simulators.gate_model_simulator", {}
    if arn != SV1:
        schema = f"{provider}.{provider}"
        paradigm["nativeGateSet"] = machine["gates"]
        paradigm["connectivity"] = {"fullyConnected": not graph, "connectivityGraph": graph}
    if arn == AQT:
        times = {"oneQubitProperties": {}, "readoutFidelity": [], "twoQubitGateFidelity": []}
        extras = {"provider": {"properties": _aqt_properties()}, "standardized": times}
    if graph:
        extras["standardized"] = _calibration(service)
    return _header(f"device_schema.{schema}_device_capabilities") | {
        "service": {
            "executionWindows": [],
            "shotsRange": machine["shots"],
            "deviceCost": {
                "price": service.prices[arn],
                "unit": "minute" if arn == SV1 else "shot",
            },
        },
        "action": {
            kind: {"actionType": kind, "version": ["1"], **rest} for kind, rest in actions.items()
        },
        "paradigm": paradigm,
        "deviceParameters": {},
        **extras,
    }


def _aqt_properties():
    figure = {"value": 99, "uncertainty": 0}
    figures = ("mean_two_qubit_gate_fidelity", "t2_coherence_time_s", "t1_s")
    times = ("readout_time", "single_qubit_gate_duration", "two_qubit_gate_duration")
    return {
        "single_qubit_gate_fidelity": {},
        "spam_fidelity_lower_bound": 99,
        "updated_at": "2027-01-01T00:00:00Z",
        **dict.fromkeys(figures, figure),
        **{f"{name}_micros": 1 for name in times},
    }


def _calibration(service):
    def fidelity(name, error):
        return {"fidelityType": {"name": name}, "fidelity": 1 - error}

    time = {"value": 1e-5, "unit": "S"}
    return {
        "oneQubitProperties": {
            str(qubit): {
                "T1": time,
                "T2": time,
                "oneQubitFidelity": [
                    fidelity("READOUT", error),
                    fidelity("RANDOMIZED_BENCHMARKING", DEAD * (qubit in service.dead_qubits)),
                ],
            }
            for qubit, error in service.readout_errors.items()
        },
        "twoQubitProperties": {
            f"{first}-{second}": {
                "twoQubitGateFidelity": [{"gateName": "CZ", **fidelity("BENCHMARKING", error)}]
            }
            for first, second in LADDER
            for error in [DEAD if (first, second) in service.dead_pairs else 0.001]
        },
    }


def _result(arn, device, action, shots, results):
    names = {"id": arn, "deviceId": device}
    if "programs" not in action:
        return _header("task_result.gate_model_task_result") | {
            **results[0],
            "taskMetadata": {**names, "shots": shots},
            "additionalMetadata": {"action": action},
        }
    return _header("task_result.program_set_task_result") | {
        "programResults": [
            {
                "source": program,
                "additionalMetadata": {},
                "executableResults": [{"inputsIndex": 0, **result}],
            }
            for program, result in zip(action["programs"], results, strict=True)
        ],
        "taskMetadata": {
            **names,
            "requestedShots": shots,
            "successfulShots": shots,
            "totalFailedExecutables": 0,
            "programMetadata": [{"executables": [{}]} for _ in results],
        },
    }


class IonQService(Service):
    ONE_QUBIT_PRICE, TWO_QUBIT_PRICE, LEAST_PRICE, MOST_SHOTS = 0.000164, 0.001121, 25.79, 10_000
    MOST_CIRCUITS, MOST_GATES = 5000, 150_000
    #: How a job lists its results: "artifacts" of version 1, only "registers", or by "url".
    results_as = "artifacts"
    #: Nothing says whether the least price is for a job or for each of its circuits.
    least_per = "job"
    #: What the account is billed in. With None, the service tells no prices and no bills.
    unit = "usd"
    waiting_status, QUEUED = "started", "ready"

    def replace_client(self, monkeypatch):
        monkeypatch.setattr("pennylane_ionq.api_client.APIClient", self._client)
        # The plugin's client has no PUT.
        monkeypatch.setattr(requests, "put", self._put)
        self.requests, self.results, self.bills = [], {}, {}

    def _client(self, **options):
        if not self.has_credentials:
            raise PermissionError("API key must be provided")
        return SimpleNamespace(
            get=self._get,
            post=partial(self._post, options),
            join_path="stand-in/v0.4/{}".format,
            HEADERS={"Authorization": "apiKey stand-in"},
            TIMEOUT_SECONDS=600,
        )

    def _price(self, shots, one_qubit_gates, two_qubit_gates):
        each = one_qubit_gates * self.ONE_QUBIT_PRICE + two_qubit_gates * self.TWO_QUBIT_PRICE
        return max(self.LEAST_PRICE, shots * each)

    def _post(self, options, path, job):
        assert options.get("max_retries") == 0, "A repeated request could be billed twice."
        if self.refusal:
            return _response({"message": "the job is turned away"}, self.refusal)
        job = json.loads(json.dumps(job))
        given, shots, is_qpu = job["input"], job["shots"], job["backend"] != "simulator"
        is_native = given["gateset"] == "native"
        bodies = given["circuits"] if job["type"] == "ionq.multi-circuit.v1" else [given]
        circuits = [[_ionq_gate(gate, is_native) for gate in body["circuit"]] for body in bodies]
        gates = [gate for circuit in circuits for gate in circuit]
        mitigation = job.get("settings", {}).get("error_mitigation", {})
        faults = {
            "a circuit is empty": not all(circuits),
            "too many shots": shots > self.MOST_SHOTS,
            "too many circuits": len(circuits) > self.MOST_CIRCUITS,
            "too many gates": len(gates) > self.MOST_GATES,
            "too few qubits": any(max(on) >= given["qubits"] for _, on, _ in gates),
            "the backend is retired": "aria" in job["backend"],
            "an angle is too large": any(on[1:] and at and at[-1] > pi / 2 for _, on, at in gates),
            # The real service would take this job, and rework its counts.
            "debiasing is on": is_qpu and mitigation.get("debiasing", True),
        }
        if any(faults.values()):
            return _response({"message": max(faults, key=faults.get)}, 400)
        billed = [gates] if self.least_per == "job" else circuits
        widths = [[len(on) for _, on, _ in part] for part in billed]
        price = is_qpu * sum(self._price(shots, each.count(1), each.count(2)) for each in widths)
        name = self.accepted(circuits, shots * len(circuits), price, "job-")
        self.requests.append(job)
        self.bills[name], self.tags[name] = price, job.get("metadata", {})
        if is_qpu or "noise" in job:
            self.results[name] = [_histogram(*each) for each in self.sample(circuits, shots)]
        else:
            # The ideal simulator gives exact probabilities, whatever the shots.
            self.results[name] = [_probabilities(*self.law(each)) for each in circuits]
        return _response({"id": name, "status": "submitted"})

    def _put(self, url, headers, timeout):
        name = re.fullmatch(r"stand-in/v0.4/jobs/(.*)/status/cancel", url)[1]
        assert headers["Authorization"]
        self.cancelled.add(name)
        return _response({"id": name, "status": "canceled"})

    def _get(self, path, params=None):
        kind, name, *rest = re.sub(r".*/v0.4/", "", path).split("/")
        if kind == "backends":
            return _response({"status": "retired" if "aria" in name else "available", "qubits": 36})
        if name == "estimate":
            return self._estimate(params)
        if name in self.forgotten:
            return _response({"error": "Not Found", "message": "no such job"}, 404)
        if rest == ["cost"]:
            cost = {"value": self.bills[name], "unit": self.unit}
            return _response({"dry_run": False} | ({"cost": cost} if self.unit else {}))
        histograms = self.results[name]
        children = [f"{name}.{place}" for place in range(len(histograms))] if histograms[1:] else []
        if rest:
            assert rest in (["results", "probabilities"], ["artifacts", f"{name}-v1"])
            assert not (params or {}).get("sharpen")
            # Nothing promises that the children's results come in their order.
            backwards = zip(children[::-1], histograms[::-1], strict=False)
            return _response(dict(backwards) if children else histograms[0])
        if (state := self.state(name)) != "completed":
            status = self.waiting_status if state == "running" else "canceled"
            return _response({"id": name, "status": status, "results": None})
        told = {"id": name, "status": "completed", "child_job_ids": children or None}
        return _response(told | {"results": self._listed(name, bool(children))})

    def _listed(self, name, has_children):
        if self.results_as == "url":
            return {"probabilities": {"url": f"/v0.4/jobs/{name}/results/probabilities"}}
        formats = {"ionq.result.probabilities.json.v2": f"{name}-v2"}
        if self.results_as == "artifacts":
            kind = "probabilities-aggregate" if has_children else "probabilities"
            formats[f"ionq.result.{kind}.json.v1"] = f"{name}-v1"
        return {
            kind: {"id": artifact, "format": kind, "media_type": "application/json"}
            for kind, artifact in formats.items()
        }

    def _estimate(self, params):
        if not self.unit:
            return _response({"message": "no estimate"}, 500)
        assert params["error_mitigation"] == "false"
        rate = {
            "sku": "stand-in",
            "unit": "gates",
            "cost_1q_gate": self.ONE_QUBIT_PRICE,
            "cost_2q_gate": self.TWO_QUBIT_PRICE,
            "job_cost_minimum": self.LEAST_PRICE,
        }
        cost = self._price(params["shots"], params["1q_gates"], params["2q_gates"])
        return _response(
            {
                "estimated_at": "2027-01-02T09:00:00Z",
                "estimated_unit": self.unit,
                "estimated_total_cost": cost,
                "rate_card": {"id": "card", "rates": [rate]},
            }
        )


def _histogram(qubits, bits):
    """IonQ's states are numbers whose lowest bit is qubit 0."""
    states, counts = np.unique(bits @ (1 << np.array(qubits)), return_counts=True)
    return dict(zip(map(str, states), counts / len(bits), strict=True))


def _probabilities(qubits, law):
    bits = np.arange(len(law))[:, None] >> np.arange(len(qubits))[::-1] & 1
    return dict(zip(map(str, bits @ (1 << np.array(qubits))), law, strict=True))


def _ionq_gate(gate, is_native):
    """As Braket names it, with angles in radians."""
    qubits = gate.get("targets") or [gate[key] for key in ("control", "target") if key in gate]
    if not is_native:
        return gate["gate"], tuple(qubits), [gate["rotation"]] if "rotation" in gate else []
    assert gate["gate"] in ("gpi", "gpi2", "zz", "ms")
    turns = [*gate.get("phases", []), gate["angle" if qubits[1:] else "phase"]]
    return gate["gate"], tuple(qubits), [2 * pi * each for each in turns]


def _response(content, status=200):
    response = requests.Response()
    response.status_code, response._content = status, json.dumps(content).encode()
    return response
