"""A provider that is added from outside the package."""

from types import SimpleNamespace

import pennylane as qml
import pytest
from support import FALSE_ALARM, entangled_mean, entangled_oracle

import qlearn
from qlearn.backends.drivers import profiles
from qlearn.drivers import RemoteDriver, register


@pytest.fixture(autouse=True)
def acme(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(profiles, "REGISTERED_DRIVERS", {})
    simulator = qml.device("default.qubit", seed=0)

    class Acme(RemoteDriver):
        jobs, is_down = [], False

        def submit(self, circuits, shots, tag):
            assert {circuit.shots.total_shots for circuit in circuits} == {shots}
            gates = [gate for circuit in circuits for gate in circuit.operations]
            assert all(len(gate.wires) == 1 or gate.name == "CNOT" for gate in gates)
            self.jobs.append(qml.execute(circuits, simulator))
            return len(self.jobs) - 1

        def counts(self, job_id):
            if self.is_down:
                raise ConnectionError("the service is down")
            return self.jobs[int(job_id)]

        def told_limits(self):
            return {"shots": 500}

        def told_tariff(self):
            return qlearn.Tariff(job=self.profile.options.get("fee", 1), unit="EUR")

    register("acme.qpu", Acme)
    return Acme


def test_a_registered_driver_runs_within_its_limits_at_its_prices(acme, tmp_path):
    (tmp_path / "p.toml").write_text('plugin = "acme.qpu"\n[options]\nfee = 7')
    result = qlearn.estimate(
        entangled_oracle(), 0.05, FALSE_ALARM, device="p.toml", budget=10**5, seed=0
    )
    assert result.value == pytest.approx(entangled_mean(), abs=0.05)
    assert (result.cost, result.unit) == (7 * len(acme.jobs), "EUR")
    assert max(sum(counts.values()) for job in acme.jobs for counts in job) <= 500


def test_its_jobs_are_fetched_after_an_outage(acme):
    acme.is_down = True
    with pytest.raises(qlearn.DeviceError, match="is down"):
        qlearn.best_arm([0.1, 0.9], device="acme.qpu", budget=10**4, seed=0)
    acme.is_down = False
    result = qlearn.best_arm([0.1, 0.9], device="acme.qpu", budget=10**4, seed=0)
    assert (result.arm, result.jobs, len(acme.jobs)) == (1, 1, 1)


def test_a_package_registers_by_an_entry_point(acme, monkeypatch):
    entry = SimpleNamespace(load=lambda: acme)
    monkeypatch.setattr(profiles, "_advertised_drivers", lambda: {"other.qpu": entry})
    assert qlearn.estimate(1.0, 0.1, device="other.qpu", budget=1000).value == 1


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ([], "must return 1 tables"),
        ([{"00": 5}], "keys of 1 bits"),
        ([{0: 5}], "keys of 1 bits"),
        ([{"0": 0.5, "1": 0.5}], "whole numbers"),
        ([{"0": 10**6}], "at most"),
    ],
)
def test_counts_that_cannot_be_right_are_refused(acme, returned, message):
    acme.counts = lambda self, job_id: returned
    with pytest.raises(qlearn.DeviceError, match=message):
        qlearn.estimate(0.5, 0.1, device="acme.qpu", budget=1000)


def test_a_taken_name_or_another_class_is_refused(acme):
    for name, driver in ("exact", acme), ("ionq.hardware", acme), ("new", dict):
        with pytest.raises(qlearn.InputError, match="must be"):
            register(name, driver)


def test_it_can_be_checked_like_any_device():
    assert qlearn.check_device("acme.qpu", budget=3400, seed=0).passed
