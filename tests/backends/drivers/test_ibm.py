"""IBM's real runtime, against a stand-in for its service.

CI runs this file twice: with the runtime that PennyLane's plugin pins, and with the newest.
"""

import math
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from ibm_stand_in import SECOND_PRICE, IBMService, snapshot
from provider_contract import BUDGET, WIDE_GAPS, EveryProvider, measure, plain
from qiskit import QuantumCircuit
from stand_ins import Killed
from support import FALSE_ALARM, entangled_oracle, needs, setup_of

import qlearn
from qlearn import Amplified, DeviceError, InputError, Oracle, Request
from qlearn.backends.backend import Dispatch
from qlearn.backends.drivers.driver import Task
from qlearn.backends.drivers.target import Target, resolve
from qlearn.base.errors import JobLostError
from qlearn.base.measurements import Fringe

pytestmark = [
    needs("qiskit_ibm_runtime"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.filterwarnings("error::DeprecationWarning:qlearn"),
]
newest = pytest.mark.skipif(
    find_spec("pennylane_qiskit") is not None,
    reason="the plugin pins an older runtime, so this runs with the extra ibm",
)
SNAPSHOTS = ["Marrakesh", pytest.param("Miami", marks=newest)]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve(monkeypatch):
    return lambda device: IBMService().install(monkeypatch)


@pytest.fixture
def service(serve):
    return serve("ibm")


def account_backend():
    from qiskit_ibm_runtime import QiskitRuntimeService

    return QiskitRuntimeService().backend(IBMService.NAME)


def profile_with(options, backend="ibm_marrakesh"):
    """A copy of ibm.hardware, or of fake.manila for a fake backend, with more options."""
    shipped = "fake.manila" if backend.startswith("Fake") else "ibm.hardware"
    text = (Path(qlearn.__file__).parents[1] / "devices" / f"{shipped}.toml").read_text()
    before, _, after = text.partition("\nbackend = ")
    rest = after.partition("\n")[2]
    Path("mine.toml").write_text(f'{before}\nbackend = "{backend}"\n{options}\n{rest}')
    return "mine.toml"


def one_job(most_cost=math.inf, device="ibm.hardware"):
    target = Target(*resolve(device))
    target.connect()
    tape = qml.tape.QuantumScript([qml.X(0)], [qml.counts(wires=[0])], shots=100)
    compiled = target.compile([Task(tape, (0,))])
    return target.send(compiled, np.random.default_rng(0), Dispatch(most_cost=most_cost))


def triangle():
    """Three qubits that all meet, so that every machine has to route it."""
    qml.RY(0.5, 0)
    qml.CRY(2.0, [0, 1])
    qml.CNOT([1, 2])
    qml.CRY(0.4, [2, 0])


@pytest.mark.parametrize("device", ["ibm.hardware"])
class TestEveryProvider(EveryProvider):
    pass


class TestRuntime:
    @newest
    def test_the_newest_runtime_runs_with_no_plugin_and_through_the_executor(self, service):
        assert tuple(map(int, version("qiskit-ibm-runtime").split(".")[:2])) >= (0, 52)
        assert plain(1.0, "ibm.hardware") == 1
        assert service.requests["job-0"]["program"] == "executor"

    def test_a_backend_from_an_account_is_paid_for_and_its_jobs_are_fetched(self, service):
        def run():
            return qlearn.best_arm([0.1, 0.9], device=account_backend(), budget=BUDGET, seed=0)

        service.kill_at = 0
        with pytest.raises(Killed):
            run()
        result = run()
        assert (result.arm, result.jobs) == (1, service.jobs)
        assert result.replayed_queries
        assert result.cost == pytest.approx(service.bill)

    def test_the_width_is_read_from_the_machine(self, service):
        with pytest.raises(InputError, match="has 7"):
            plain(Oracle(lambda: [qml.H(wire) for wire in range(8)], good="0" * 8), "ibm.hardware")
        assert not service.jobs

    def test_wide_gaps_take_at_most_two_jobs(self, service):
        assert qlearn.best_arm(WIDE_GAPS, device="ibm.hardware", max_cost=50, seed=0).jobs <= 2

    @pytest.mark.parametrize("options", ["", "dynamical_decoupling = { enable = true }"])
    def test_copies_of_a_circuit_in_a_local_job_draw_independently(self, options):
        device = profile_with(options, "FakeManilaV2")
        with setup_of([0.5], device, shortcut=False).open({}) as session:
            outcomes = session.arms.measure([Request(0, Amplified(1), 2000)] * 6)
        # No count has a chance above 0.02, so six independent ones agree once in 10⁸ runs.
        assert len({counts[1] for counts in outcomes}) > 1

    @pytest.mark.parametrize(
        ("options", "backend", "message"),
        [
            ("", "FakeAtlantis", "no fake backend"),
            ("decoupling = true", "ibm_marrakesh", "decoupling"),
            ("twirling = { enable_gates = true }", "ibm_marrakesh", "raw shots"),
            ('execution = { meas_type = "kerneled" }', "ibm_marrakesh", "raw shots"),
        ],
    )
    def test_bad_options_are_refused_before_paying(self, service, options, backend, message):
        with pytest.raises(InputError, match=message):
            plain(0.5, profile_with(options, backend))
        assert not service.jobs


class TestTheBill:
    @pytest.mark.parametrize("machine", SNAPSHOTS)
    def test_each_depth_is_quoted_as_the_formula_bills_it(self, service, machine):
        service.machine = machine
        setup = setup_of([Oracle(triangle, flag=2)], "ibm.hardware", "none", budget=BUDGET)
        with setup.open({}) as session:
            for shot in Amplified(1), Amplified(41), Fringe(41, twirl=1):
                before, requests = service.bill, [Request(0, shot, 20_000)]
                price = session.arms.price(requests)
                session.arms.measure(requests)
                assert price == pytest.approx(service.bill - before, rel=0.1)
            assert session.ledger.quoted == pytest.approx(service.bill)

    @pytest.mark.parametrize("machine", SNAPSHOTS)
    @pytest.mark.parametrize("noise", ["any", "none"])
    def test_the_formulas_bill_stays_within_max_cost(self, service, machine, noise):
        service.machine = machine
        options = {"device": "ibm.hardware", "noise": noise, "max_depth": 3, "max_cost": 20}
        result = qlearn.best_arm([0.5, 0.5], FALSE_ALARM, seed=0, **options)
        assert result.status == "out-of-budget"
        assert (result.queries > result.shots) == (noise == "none")
        assert not service.stopped
        assert 10 < service.bill <= 20
        assert result.cost == pytest.approx(service.bill)

    @pytest.mark.parametrize("machine", SNAPSHOTS)
    def test_a_dry_run_goes_by_the_machines_snapshot(self, service, machine):
        service.has_credentials = False
        device = profile_with("", f"ibm_{machine.lower()}")
        first = qlearn.dry_run([0.4, 0.5], device=device, seed=0).first_round
        least = SECOND_PRICE * (2 * first.jobs + snapshot(machine).default_rep_delay * first.shots)
        assert least < first.cost < 1.03 * least

    def test_a_fake_backend_and_a_simulator_charge_for_depth(self):
        def shot_seconds(device, queries):
            setup = setup_of([entangled_oracle()], device, "none", tariff="ibm.hardware")
            with setup.open({}) as session:
                price = session.arms.price([Request(0, Amplified(queries), 1000)])
            return (price / SECOND_PRICE - 2) / 1000

        for device in "fake.manila", "exact":
            assert 250e-6 < shot_seconds(device, 1) < 270e-6
            assert shot_seconds(device, 1001) > 3 * shot_seconds(device, 1)

    def test_the_users_repetition_delay_and_delays_are_priced(self, service):
        circuit = QuantumCircuit(1)
        circuit.x(0)
        circuit.delay(1, 0, "ms")
        device = profile_with("execution = { rep_delay = 0.0005 }")
        with setup_of([Oracle(circuit, flag=0)], device, budget=BUDGET).open({}) as session:
            price = session.arms.price(requests := [Request(0, Amplified(1), 1000)])
            session.arms.measure(requests)
        assert price == pytest.approx(service.bill) == pytest.approx(3.5 * SECOND_PRICE, rel=1e-3)

    def test_the_real_usage_is_the_cost_and_the_formula_the_quote(self, service, monkeypatch):
        monkeypatch.setattr("qlearn.backends.drivers.ibm._USAGE_POLL_SECONDS", 0)
        service.slowness, service.pending_for = 1.5, 2
        result = qlearn.best_arm([0.1, 0.9], device="ibm.hardware", max_cost=50, seed=0)
        assert result.cost == pytest.approx(service.bill)
        assert result.quoted == pytest.approx(service.bill / 1.5)

    @newest
    def test_a_usage_that_stays_pending_is_no_bill(self, service, monkeypatch):
        monkeypatch.setattr("qlearn.backends.drivers.ibm._USAGE_POLL_SECONDS", 0)
        service.pending_for = 1000
        assert one_job().bill() is None

    def test_ibm_stops_a_job_at_what_max_cost_leaves(self, service):
        service.slowness = 10
        run = partial(qlearn.best_arm, [0.1, 0.9], device="ibm.hardware", max_cost=9.5, seed=0)
        with pytest.raises(DeviceError, match="max_cost"):
            run()
        result = run()
        assert result.status == "out-of-budget"
        assert result.cost == service.bill == 5 * SECOND_PRICE

    @pytest.mark.parametrize(
        ("options", "most_cost", "limit"),
        [
            ("", math.inf, None),
            ("", 1e6, 10_800),
            ("", 3 * SECOND_PRICE, 3),
            ("max_execution_time = 7", 100, 7),
            ("max_execution_time = 7", 8, 5),
        ],
    )
    def test_the_limit_is_the_stricter_of_the_users_two(self, service, options, most_cost, limit):
        one_job(most_cost, profile_with(options))
        assert service.requests["job-0"]["max_execution_time"] == limit

    def test_a_session_is_refused_under_max_cost_and_a_batch_is_not(self, service):
        from qiskit_ibm_runtime import Batch, Session

        backend = account_backend()
        with Session(backend):
            with pytest.raises(DeviceError, match="by the clock"):
                qlearn.estimate(0.5, 0.1, device=backend, max_cost=20)
            assert not service.jobs
            plain(0.5, backend)
        with Batch(backend):
            result = qlearn.estimate(0.5, 0.1, device=backend, max_cost=20)
        modes = [request["session_id"] for request in service.requests.values()]
        assert modes == ["dedicated"] + ["batch"] * result.jobs


class TestJobs:
    def interrupted(self, service, device="ibm.hardware"):
        """A call whose process died while its first job waited."""
        options = {"device": device, "max_cost": 50, "seed": 0, "journal": "run.jsonl"}
        run = partial(qlearn.best_arm, [0.1, 0.9], **options)
        service.kill_at = 0
        with pytest.raises(Killed):
            run()
        return run

    def test_a_job_has_the_runs_tag_beside_the_users(self, service):
        self.interrupted(service, profile_with('environment = { job_tags = ["mine"] }'))
        tags = service.requests["job-0"]["job_tags"]
        assert tags == ["mine", qlearn.load_journal("run.jsonl").tag]

    @pytest.mark.parametrize(
        ("status", "cancelled"), [("Queued", ["job-0"]), ("Running", []), (None, [])]
    )
    def test_only_a_queued_job_is_cancelled_and_it_costs_nothing(self, service, status, cancelled):
        run = self.interrupted(service)
        service.waiting, service.queued_for = status, 100 if status else 0
        assert qlearn.cancel("run.jsonl") == cancelled == list(service.stopped)
        service.queued_for = 0
        result = run()
        assert (result.arm, result.jobs) == (1, 1 + len(cancelled))
        assert result.cost == pytest.approx(service.bill)

    def test_a_forgotten_job_is_lost_and_the_run_goes_on(self, service):
        run = self.interrupted(service)
        service.forgotten.add("job-0")
        assert qlearn.cancel("run.jsonl") == []
        result = run()
        assert (result.arm, result.jobs) == (1, 2)
        assert result.cost == pytest.approx(service.bill)

    def test_a_job_that_is_forgotten_while_it_is_awaited_is_lost(self, service):
        job = one_job()
        service.forgotten.add(job.id)
        with pytest.raises(JobLostError, match="no longer"):
            job.results()

    def test_a_job_whose_results_were_deleted_is_lost(self, service):
        job = one_job()
        service.results[job.id] = ""
        with pytest.raises(JobLostError, match="no longer"):
            job.results()

    def test_a_profile_turns_on_ibms_decoupling(self, service):
        circuit = QuantumCircuit(1)
        circuit.x(0)
        circuit.delay(16_000, 0)
        device = profile_with('dynamical_decoupling = { enable = true, sequence_type = "XY4" }')
        assert plain(Oracle(circuit, flag=0), device) == 1
        request, (sent,) = service.requests["job-0"], service.circuits["job-0"]
        if request["program"] == "sampler":
            wanted = {"enable": True, "sequence_type": "XY4"}
            assert request["options"]["dynamical_decoupling"] == wanted
        else:
            (measured,) = (step.qubits for step in sent.data if step.name == "measure")
            assert [step.qubits for step in sent.data if step.name == "x"].count(measured) == 1 + 4


class TestDeadCouplers:
    @pytest.fixture(autouse=True)
    def _on_marrakesh(self, service):
        service.machine = "Marrakesh"

    def errors(self, service):
        """Of each two-qubit gate that was sent."""
        cz = snapshot("Marrakesh").target["cz"]
        return [
            cz[tuple(circuit.find_bit(qubit).index for qubit in step.qubits)].error
            for job in service.circuits.values()
            for circuit in job
            for step in circuit.data
            if step.name == "cz"
        ]

    def test_routing_goes_around_them(self, service):
        oracle = Oracle.from_qasm(
            'OPENQASM 3; include "stdgates.inc"; x $22; cx $22, $25;', flag=25
        )
        requests = [Request(0, shot, 10) for shot in (Amplified(1), Amplified(3), Fringe(3))]
        assert snapshot("Marrakesh").target["cz"][23, 24].error == 1
        with setup_of([oracle], "ibm.hardware", "none", budget=BUDGET).open({}) as session:
            circuits = session.setup.placed
            _, sent = circuits.targets[0].compile([circuits.task(each) for each in requests])
        service.circuits["unsent"] = sent
        assert max(self.errors(service)) < 0.5

    def test_an_author_may_use_one(self, service):
        oracle = Oracle.from_qasm('OPENQASM 3; include "stdgates.inc"; cz $23, $24;', flag=24)
        measure([oracle], "ibm.hardware", [Request(0, Amplified(1), 10)])
        assert self.errors(service) == [1]
