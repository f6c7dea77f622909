"""The real plugins of Braket and IonQ, against stand-ins for their services."""

import numpy as np
import pennylane as qml
import pytest
from provider_contract import BUDGET, EveryProvider, measure, plain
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
from support import entangled_mean, entangled_oracle, fits, needs, setup_of

import qlearn
from qlearn import Amplified, DeviceError, InputError, Oracle, Qpe, Request
from qlearn.backends.backend import Dispatch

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
        assert len(checked) == 3

    @pytest.mark.parametrize(
        ("arn", "arms", "shots", "jobs", "billed"),
        [
            (GARNET, 5, 500, 2, 2500),
            (GARNET, 120, 10, 2, 1200),
            (AQT, 1, 4500, 3, 4500),
            (FORTE, 2, 7, 2, 200),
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
        assert service.jobs > 1
        with pytest.raises(InputError, match="gates"):
            measure([entangled_oracle()], self.device(FORTE), [Request(0, Amplified(101), 100)])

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
        from qlearn.backends.devices.driver import Task
        from qlearn.backends.devices.target import Target, resolve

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
        assert (first[1], last[1], service.shots) == (0, 100, 400)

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
