"""The real plugins of Braket and IonQ, against stand-ins for their services."""

from functools import partial

import numpy as np
import pennylane as qml
import pytest
from provider_contract import BUDGET, WIDE_GAPS, EveryProvider, measure, plain
from stand_ins import (
    AQT,
    FORTE,
    GARNET,
    READOUT_ERRORS,
    RIGETTI,
    SV1,
    BraketService,
    IonQService,
)
from support import FALSE_ALARM, entangled_mean, entangled_oracle, fits, needs, setup_of

import qlearn
from qlearn import Amplified, DeviceError, InputError, Oracle, Qpe, Request
from qlearn.backends.backend import Dispatch
from qlearn.backends.drivers.driver import Task
from qlearn.backends.drivers.target import Target, resolve
from qlearn.base.errors import JobLostError
from qlearn.base.measurements import Fringe

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

SERVICES = {"braket": BraketService, "ionq": IonQService}
HARDWARE = [
    pytest.param("braket.hardware", marks=needs("braket")),
    pytest.param("braket.forte", marks=needs("braket")),
    pytest.param("ionq.hardware", marks=needs("pennylane_ionq")),
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def serve(monkeypatch):
    return lambda device: SERVICES[device.partition(".")[0]]().install(monkeypatch)


@pytest.mark.parametrize("device", HARDWARE)
class TestEveryProvider(EveryProvider):
    pass


def connected(device):
    target = Target(*resolve(device))
    target.connect()
    return target


def coins(target, count=2, shots=100):
    tape = qml.tape.QuantumScript([qml.RY(1.0, 0)], [qml.counts(wires=[0])], shots=shots)
    return target.compile([Task(tape)] * count)


def send(target, dispatch=None):
    return target.send(coins(target), np.random.default_rng(0), dispatch or Dispatch())


@pytest.mark.parametrize("device", [HARDWARE[0], HARDWARE[2]])
class TestJobs:
    def test_drift_within_a_job_does_not_decide_the_race(self, device, serve):
        """Sent one arm after the other, the first would lead by 0.09."""
        service = serve(device)
        service.fading = 0.4
        result = qlearn.best_arm([0.8, 0.9], FALSE_ALARM, device=device, budget=BUDGET, seed=0)
        assert (result.status, result.arm) == ("separated", 1)

    def test_a_delay_is_refused_and_not_dropped(self, device, serve):
        from qiskit import QuantumCircuit

        service, circuit = serve(device), QuantumCircuit(1)
        circuit.x(0)
        circuit.delay(100, 0)
        with pytest.raises(InputError, match="no delays"):
            plain(Oracle(circuit, flag=0), device)
        assert not service.jobs

    def test_a_runs_jobs_bear_its_tag_and_can_be_cancelled(self, device, serve):
        service = serve(device)
        service.outage_at = 0
        run = partial(qlearn.best_arm, [0.1, 0.9], device=device, budget=BUDGET, journal="j.jsonl")
        with pytest.raises(DeviceError):
            run(seed=0)
        assert list(service.tags.values()) == [{"qlearn-run": qlearn.load_journal("j.jsonl").tag}]
        service.queued_for, service.waiting_status = 100, service.QUEUED
        assert len(qlearn.cancel("j.jsonl")) == len(service.cancelled) == 1
        service.queued_for = 0
        assert run(seed=0).arm == 1

    def test_only_a_queued_job_is_cancelled(self, device, serve):
        service, target = serve(device), connected(device)
        done, running, queued, forgotten = (send(target) for _ in range(4))
        service.forgotten.add(list(service.circuits)[-1])
        assert not target.cancel(done.id)
        assert not target.cancel(forgotten.id)
        service.queued_for = 100
        assert not target.cancel(running.id)
        service.waiting_status = service.QUEUED
        assert target.cancel(queued.id)
        assert service.cancelled == {list(service.circuits)[2]}
        with pytest.raises(JobLostError, match=r"(?i)cancell?ed"):
            queued.results()

    def test_a_forgotten_job_is_lost(self, device, serve):
        service, target = serve(device), connected(device)
        job = send(target)
        service.forgotten.update(service.circuits)
        with pytest.raises(JobLostError, match="no longer"):
            target.fetch(job.id, coins(target)).results()
        assert job.bill() is None

    def test_a_run_goes_on_after_its_job_was_forgotten(self, device, serve):
        service = serve(device)
        service.outage_at = 0
        run = partial(qlearn.best_arm, [0.1, 0.9], device=device, budget=BUDGET, seed=0)
        with pytest.raises(DeviceError):
            run()
        service.forgotten.update(service.circuits)
        result = run()
        assert (result.arm, result.jobs) == (1, service.jobs)
        assert result.cost == pytest.approx(service.bill)


@needs("braket")
class TestBraket:
    @pytest.fixture(autouse=True)
    def service(self, serve):
        return serve("braket")

    def device(self, arn, wires=4, **options):
        return qml.device("braket.aws.qubit", wires=wires, device_arn=arn, **options)

    @pytest.mark.parametrize("arn", [GARNET, FORTE, RIGETTI, AQT, SV1])
    def test_each_measurement_has_its_law_in_each_set_of_gates(self, service, arn):
        service.readout_errors = dict.fromkeys(READOUT_ERRORS, 0.0)
        shots, angle = [Amplified(1), Amplified(3), Qpe(1)], np.arcsin(np.sqrt(entangled_mean()))
        requests = [Request(0, shot, 1000) for shot in shots]
        outcomes = measure([entangled_oracle()], self.device(arn), requests)
        assert all(fits(each, shot.law(angle)) for shot, each in zip(shots, outcomes, strict=True))

    def test_brakets_sdk_would_write_the_same_text_and_its_emulator_accepts_it(self, monkeypatch):
        from braket.aws import AwsDevice
        from braket.circuits import Circuit

        run, checked = AwsDevice.run, []

        def checking(device, programs, **options):
            for program in programs.entries:
                circuit = Circuit.from_ir(program)
                assert circuit.to_ir("OPENQASM").source == program.source
                checked.append(device.emulator().validate(circuit))
            return run(device, programs, **options)

        monkeypatch.setattr(AwsDevice, "run", checking)
        requests = [Request(0, shot, 10) for shot in (Amplified(1), Amplified(3), Amplified(2))]
        measure([entangled_oracle()], "braket.hardware", requests)
        assert len(checked) == 6

    @pytest.mark.parametrize(
        ("arn", "arms", "shots", "jobs", "billed"),
        [
            (GARNET, 5, 500, 2, 2500),
            (GARNET, 120, 10, 2, 1200),
            (AQT, 1, 4500, 3, 4500),
            (FORTE, 2, 7, 1, 200),
        ],
    )
    def test_the_limits_are_read_from_the_device(self, service, arn, arms, shots, jobs, billed):
        service.most_shots_in_a_set = 2000
        requests = [Request(0, Amplified(1), shots)] * arms
        outcomes = measure([0.5], self.device(arn), requests)
        assert all(sum(counts.values()) >= shots for counts in outcomes)
        assert service.jobs == jobs
        assert billed <= service.shots <= billed + 20

    def test_ionqs_limits_on_gates_hold(self, service):
        measure([entangled_oracle()], self.device(FORTE), [Request(0, Amplified(9), 5000)])
        assert sum(map(len, service.circuits.values())) > 1
        with pytest.raises(InputError, match="gates"):
            measure([entangled_oracle()], self.device(FORTE), [Request(0, Amplified(101), 100)])

    @pytest.mark.parametrize("arn", [FORTE, AQT])
    @pytest.mark.parametrize("has_sets", [True, False])
    def test_ion_traps_take_a_set_where_they_tell_so(self, service, arn, has_sets):
        service.with_program_sets = [arn] * has_sets
        requests = [Request(arm, Amplified(1), 200) for arm in range(3)]
        outcomes = measure([0.0, 1.0, 0.0], self.device(arn), requests)
        assert [counts.get(1, 0) for counts in outcomes] == [0, 200, 0]
        assert (service.jobs, service.shots) == (1 if has_sets else 3, 600)
        assert service.events[: service.jobs] == ["send"] * service.jobs

    def test_a_round_that_is_too_large_for_a_task_is_split(self, service, monkeypatch):
        # At a hundredth of the real size, which would take a minute.
        service.most_bytes = 50_000
        monkeypatch.setattr("qlearn.backends.drivers.braket._MOST_BYTES", 50_000)
        monkeypatch.setattr("stand_ins.MOST_PROGRAMS", 20)
        requests = [Request(0, Fringe(25, twirl), 10) for twirl in range(1, 19)]
        oracle = Oracle(lambda: (qml.RY(0.4, 0), qml.CNOT([0, 1])), flag=1)
        measure([oracle], "braket.hardware", requests)
        assert sum(service.sizes) > service.most_bytes
        jobs = service.jobs
        with pytest.raises(InputError, match="gates"):
            measure([oracle], "braket.hardware", [*requests, Request(0, Amplified(1001), 10)])
        assert service.jobs == jobs

    def test_a_profile_is_priced_as_the_device_tells_unless_the_call_has_prices(self, service):
        service.prices[GARNET] = 0.01
        run = partial(qlearn.best_arm, [0.5, 0.5], FALSE_ALARM, device="braket.hardware", seed=0)
        assert run(max_cost=10).cost == pytest.approx(service.bill)
        assert service.bill <= 10
        result = run(tariff=qlearn.Tariff(job=1), budget=1000)
        assert result.cost == result.jobs

    def test_dead_couplers_and_qubits_are_avoided(self, service):
        def ring():
            for wire in range(5):
                qml.RY(0.3 + wire, wire)
                qml.CNOT([wire, (wire + 1) % 5])

        # Every rung but those at the ends, and the two that would reach the last qubit.
        service.dead_pairs = [(at, at + 1) for at in range(3, 16, 2)] + [(18, 20), (19, 20)]
        service.dead_qubits = [7]
        service.readout_errors = dict.fromkeys(READOUT_ERRORS, 0.01) | {7: 0.0}
        requests = [Request(arm, Amplified(n), 10) for arm in (0, 1) for n in (1, 3)]
        measure([Oracle(ring, good="11111"), 0.3], self.device(RIGETTI, 5), requests)
        gates = [gate for job in service.circuits.values() for circuit in job for gate in circuit]
        used = {tuple(sorted(qubits)) for _, qubits, _ in gates}
        assert used.isdisjoint([*service.dead_pairs, (7,)])

    def test_the_users_own_tags_are_kept(self, service):
        send(connected(self.device(GARNET, tags={"team": "x"})), Dispatch(tag="a1b2"))
        assert list(service.tags.values()) == [{"team": "x", "qlearn-run": "a1b2"}]

    def test_a_task_whose_results_were_deleted_is_lost(self, service):
        job = send(connected("braket.hardware"))
        service.deleted.update(service.circuits)
        with pytest.raises(JobLostError, match="no longer"):
            job.results()

    def test_a_ready_device_is_priced_as_it_tells(self, service):
        result = qlearn.estimate(0.3, 0.05, device=self.device(AQT), max_cost=100, seed=0)
        assert result.cost == pytest.approx(service.bill)

    def test_good_qubits_are_chosen_unless_the_author_names_others(self):
        result = qlearn.estimate(entangled_oracle(), 0.2, device="braket.hardware", budget=BUDGET)
        assert not any(READOUT_ERRORS[qubit] for qubit in result.physical_qubits[0])
        written = Oracle.from_qasm('OPENQASM 3; include "stdgates.inc"; x $2;', flag=2)
        verbatim = self.device(GARNET, 21, verbatim=True)
        for oracle, device in (written, "braket.hardware"), (Oracle(qml.X(2), flag=2), verbatim):
            assert plain(oracle, device, 2000) == pytest.approx(0.7, abs=0.045)
        with pytest.raises(InputError, match="from 1 to 20"):
            plain(Oracle(qml.X(0), flag=0), verbatim)

    def test_a_fetched_job_is_read_on_the_qubits_that_it_ran_on(self, service):
        driver = Target(*resolve("braket.hardware")).driver
        tape = qml.tape.QuantumScript([qml.X(0)], [qml.counts(wires=[0, 1])], shots=5)
        sent = driver.send(driver.compile([Task(tape, (7, 8))]), 0, Dispatch())
        assert driver.fetch(sent.id, driver.compile([Task(tape, (8, 7))])).results() == [{"10": 5}]

    def test_what_is_left_of_a_program_set_is_not_paid_for_again(self, service):
        requests = [Request(arm, Amplified(1), 100) for arm in range(3)]
        service.failing = [1]
        with pytest.raises(DeviceError, match="no shots"):
            measure([0.0, 0.5, 1.0], "braket.hardware", requests)
        service.failing = []
        first, _, last = measure([0.0, 0.5, 1.0], "braket.hardware", requests)
        assert (first[1], last[1], service.shots) == (0, 100, 350)

    def test_a_task_that_outlasts_the_wait_is_fetched_by_the_next_call(self, service):
        device = self.device(GARNET, poll_timeout_seconds=0)
        service.queued_for = 100
        with pytest.raises(DeviceError, match="poll_timeout_seconds"):
            plain(1.0, device)
        service.queued_for = 0
        assert (plain(1.0, device), service.jobs) == (1, 1)

    def test_debiasing_is_refused(self):
        from braket.error_mitigation import Debias

        with pytest.raises(InputError, match="errorMitigation"):
            plain(0.5, self.device(FORTE, device_parameters={"errorMitigation": Debias()}))


@needs("pennylane_ionq")
class TestIonQ:
    @pytest.fixture(autouse=True)
    def service(self, serve):
        return serve("ionq")

    @pytest.mark.parametrize(
        ("name", "options", "gates"),
        [
            ("ionq.qpu", {"backend": "forte-1"}, "native"),
            ("ionq.qpu", {"backend": "forte-1", "compilation": {"opt": 0}}, "qis"),
            ("ionq.simulator", {}, "native"),
            ("ionq.simulator", {"noise_model": "aria-1"}, "native"),
        ],
    )
    def test_each_measurement_has_its_law(self, service, name, options, gates):
        shots, angle = [Amplified(1), Amplified(3), Qpe(1)], np.arcsin(np.sqrt(entangled_mean()))
        requests = [Request(0, shot, 1000) for shot in shots]
        outcomes = measure([entangled_oracle()], qml.device(name, 4, **options), requests)
        assert all(fits(each, shot.law(angle)) for shot, each in zip(shots, outcomes, strict=True))
        assert [job["input"]["gateset"] for job in service.requests] == [gates]

    @pytest.mark.parametrize("results_as", ["artifacts", "registers", "url"])
    @pytest.mark.parametrize("arms", [1, 2])
    def test_each_form_of_results_is_read(self, service, results_as, arms):
        service.results_as = results_as
        oracles = [Oracle(qml.X(0), good=good, wires=[0, 1]) for good in ("10", "01")]
        requests = [Request(arm, Amplified(1), 10) for arm in range(arms)]
        outcomes = measure(oracles, "ionq.hardware", requests)
        assert [counts.get(1, 0) for counts in outcomes] == [10, 0][:arms]

    def test_jobs_keep_to_the_limits_on_circuits_and_gates(self, service, monkeypatch):
        limits = connected("ionq.hardware").limits
        assert (limits.circuits, limits.job_gates) == (service.MOST_CIRCUITS, service.MOST_GATES)
        # At the real sizes this would take a minute.
        service.MOST_CIRCUITS, service.MOST_GATES = 8, 1000
        smaller = {"circuits": 8, "job_gates": 1000}
        monkeypatch.setattr("qlearn.backends.drivers.ionq._JOB_LIMITS", smaller)
        many, deep = [Request(0, Amplified(1), 10)] * 9, [Request(0, Amplified(11), 10)] * 8
        with setup_of([entangled_oracle()], "ionq.hardware", "none", budget=BUDGET).open({}) as run:
            for requests in many, deep:
                before = service.jobs
                run.arms.measure(requests)
                assert service.jobs > before + 1
            jobs = service.jobs
            with pytest.raises(InputError, match="1,000 gates"):
                run.arms.measure([*many, Request(0, Amplified(5001))])
        assert service.jobs == jobs

    def test_the_accounts_own_prices_are_used(self, service):
        service.LEAST_PRICE, service.ONE_QUBIT_PRICE = 40.0, 0.01
        with setup_of([0.5], "ionq.hardware", budget=BUDGET).open({}) as session:
            for shots in 10, 9000:
                before, requests = service.bill, [Request(0, Amplified(1), shots)]
                price = session.arms.price(requests)
                session.arms.measure(requests)
                assert price == pytest.approx(service.bill - before)

    def test_the_quote_and_the_bill_are_asked_for(self, service):
        target = connected("ionq.hardware")
        service.least_per, service.LEAST_PRICE = "circuit", 30.0
        assert target.quote(coins(target, 16)) == 30
        assert target.quote(coins(target, 16, 10_000)) == pytest.approx(16e4 * 2 * 0.000164)
        job = send(target)
        job.results()
        assert job.bill() == service.bill == 60

    @pytest.mark.parametrize("unit", ["credit", None])
    def test_figures_that_are_not_in_dollars_are_not_taken_for_dollars(self, service, unit):
        service.unit, service.LEAST_PRICE = unit, 1.0
        target = connected("ionq.hardware")
        assert (target.tariff.least_job, target.tariff.unit) == (25.79, "USD")
        assert target.quote(coins(target)) is send(target).bill() is None

    def test_max_cost_holds_if_the_least_price_is_for_each_circuit(self, service):
        service.least_per = "circuit"
        result = qlearn.best_arm(
            WIDE_GAPS, FALSE_ALARM, device="ionq.hardware", max_cost=300, seed=0
        )
        assert 0 < service.bill <= 300
        assert result.cost == pytest.approx(service.bill)
        assert result.quoted < result.cost
        assert "for every circuit" in " ".join(result.notes)

    def test_a_bill_that_has_the_least_price_once_frees_the_rest_of_max_cost(self, service):
        qlearn.best_arm([0.5, 0.5], FALSE_ALARM, device="ionq.hardware", max_cost=110, seed=0)
        assert 110 - service.LEAST_PRICE < service.bill <= 110

    def test_max_cost_holds_by_the_dearer_reading_if_no_bill_is_told(self, service):
        service.least_per, service.unit = "circuit", None
        result = qlearn.best_arm(
            [0.5, 0.5], FALSE_ALARM, device="ionq.hardware", max_cost=400, seed=0
        )
        assert result.status == "out-of-budget"
        assert 0 < service.bill <= 400

    def test_the_simulators_draws_are_fresh(self, service):
        assert len({plain(0.5, "ionq.simulator", 5000) for _ in range(3)}) > 1
        device = qml.device("ionq.simulator", 1, noise_model="forte-1", noise_seed=7)
        with setup_of([0.5], device, budget=BUDGET).open({}) as session:
            for _ in range(2):
                session.arms.measure([Request(0, Amplified(1), 10)])
        assert len({job["noise"]["seed"] for job in service.requests[-2:]}) == 2
        assert device.target_device.job["noise"]["seed"] == 7

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            (None, "ionq.hardware"),
            ({}, "retired qpu.aria-1"),
            ({"backend": "forte-1", "sharpen": True}, "raw shots"),
            ({"backend": "forte-1", "error_mitigation": {"debiasing": True}}, "raw shots"),
            ({"backend": "forte-1", "dry_run": True}, "qlearn.dry_run"),
        ],
    )
    def test_what_would_give_no_raw_shots_is_refused(self, service, options, message):
        with pytest.raises(InputError, match=message):
            plain(0.5, "ionq.qpu" if options is None else qml.device("ionq.qpu", 1, **options))
        assert not service.jobs
