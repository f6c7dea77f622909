"""What must hold on every provider's stand-in."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from stand_ins import (
    IonQService,
    Killed,
)
from support import FALSE_ALARM, entangled_oracle, fits, setup_of

import qlearn
from qlearn import Amplified, DeviceError, Oracle, Request
from qlearn.base.measurements import Fringe

WIDE_GAPS = {"c": 0.3, "a": 0.5, "d": 0.2, "b": 0.4}
BUDGET = 10**7


def measure(oracles, device, requests):
    with setup_of(oracles, device, "none", budget=BUDGET).open({}) as session:
        return session.arms.measure(requests)


def plain(oracle, device, shots=100):
    """The share of plain runs that succeed."""
    (counts,) = measure([oracle], device, [Request(0, Amplified(1), shots)])
    return counts[1] / sum(counts.values())


def two_qubit_gates(circuit):
    if isinstance(circuit, list):
        return sum(len(qubits) == 2 for _, qubits, _ in circuit)
    return sum(step.name == "cx" for step in circuit.data)


class EveryProvider:
    """A subclass gives the parameter `device` and the fixture `serve`."""

    def test_the_bill_is_the_results_cost(self, device, serve):
        service = serve(device)
        result = qlearn.best_arm(WIDE_GAPS, FALSE_ALARM, device=device, budget=BUDGET, seed=0)
        assert (result.arm, result.unit) == ("a", "USD")
        assert (result.jobs, result.shots) == (service.jobs, service.shots)
        assert result.cost == pytest.approx(service.bill, rel=1e-12)

    def test_deep_shots_are_billed_as_they_are_sent(self, device, serve):
        service, sizes = serve(device), {1: 1800, 2: 900, 5: 530}
        with setup_of([entangled_oracle()], device, "none", budget=BUDGET).open({}) as session:
            session.arms.measure([Request(0, Amplified(each), sizes[each]) for each in sizes])
            assert session.arms.cost == pytest.approx(service.bill, rel=1e-12)
        assert service.bill != IonQService.LEAST_PRICE

    def test_max_cost_is_never_passed(self, device, serve):
        service = serve(device)
        # IonQ's least price may be for each of the four circuits.
        most = 110 if device == "ionq.hardware" else 40
        result = qlearn.best_arm([0.5, 0.5], FALSE_ALARM, device=device, max_cost=most, seed=0)
        assert result.status == "out-of-budget"
        assert 0 < service.bill <= most

    def test_a_round_leaves_before_any_of_it_is_read(self, device, serve):
        service = serve(device)
        measure([0.1, 0.5, 0.9], device, [Request(arm, Amplified(1), 200) for arm in range(3)])
        assert service.events[:2] == ["send", "read"]
        assert service.jobs == 1

    def test_circuits_without_an_angle_or_a_gate_run(self, device, serve):
        serve(device)
        oracles = [
            Oracle(qml.X("a"), good="100", wires=["a", "b", "c"]),
            Oracle(qml.Identity(0), flag=0),
        ]
        requests = [Request(arm, shot, 100) for arm in (0, 1) for shot in [Amplified(1)] * 2]
        assert [counts.get(1, 0) for counts in measure(oracles, device, requests)] == [
            100,
            100,
            0,
            0,
        ]

    def test_deep_shots_are_not_folded(self, device, serve):
        def bell():
            qml.RY(0.4, 0)
            qml.CNOT([0, 1])

        service = serve(device)
        measure([Oracle(bell, flag=1)], device, [Request(0, Amplified(21), 100)])
        ((circuit,),) = service.circuits.values()
        assert two_qubit_gates(circuit) >= 21

    @pytest.mark.parametrize("mishap", ["kill_at", "outage_at"])
    def test_a_sent_job_is_fetched_and_never_sent_again(self, device, serve, mishap):
        run = partial(qlearn.best_arm, [0.2, 0.6], device=device, budget=BUDGET, seed=0)
        undisturbed = serve(device)
        expected = run(journal="whole.jsonl")
        service = serve(device)
        setattr(service, mishap, undisturbed.jobs - 1)
        with pytest.raises(Killed if mishap == "kill_at" else DeviceError) as stop:
            run()
        if mishap == "kill_at":
            stop.value.undo_the_tidying_up()
        assert service.jobs == undisturbed.jobs
        result = run()
        assert (service.jobs, service.bill) == (undisturbed.jobs, undisturbed.bill)
        assert (result.intervals, result.cost) == (expected.intervals, expected.cost)

    def test_mixtures_are_billed_and_go_on_after_a_kill(self, device, serve):
        arms = [Oracle.mixture(np.array([0.9, 0.6, 0.7]) - gap) for gap in (0.5, 0.0)]
        run = partial(qlearn.best_arm, arms, FALSE_ALARM, device=device, max_cost=5000, seed=0)
        service = serve(device)
        service.kill_at = 0
        with pytest.raises(Killed) as stop:
            run()
        stop.value.undo_the_tidying_up()
        paid, result = service.shots, run()
        assert (result.arm, result.jobs, result.shots) == (1, service.jobs, service.shots)
        assert result.cost == pytest.approx(service.bill, rel=1e-12)
        assert result.replayed_queries == paid

    def test_a_cancelled_job_is_reported_and_its_cost_is_kept(self, device, serve):
        service = serve(device)
        service.cancel_at = 0
        run = partial(qlearn.best_arm, [0.1, 0.9], device=device, budget=BUDGET, seed=0)
        with pytest.raises(DeviceError, match=r"(?i)ended as cancell?ed"):
            run()
        result = run()
        assert result.arm == 1
        assert result.cost == pytest.approx(service.bill)

    def test_credentials_are_suggested_only_when_they_are_the_cause(self, device, serve):
        service, hint = serve(device), "_TOKEN|_ACCESS_KEY|_API_KEY"
        service.outage_at = 0
        with pytest.raises(DeviceError, match="network is down") as error:
            plain(0.5, device)
        assert "account" not in str(error.value)
        service.has_credentials = False
        with pytest.raises(DeviceError, match=hint):
            plain(0.5, device)

    @pytest.mark.parametrize("status", [401, 500])
    def test_only_a_clear_refusal_is_known_to_be_free(self, device, serve, status):
        service = serve(device)
        service.refusal = status
        run = partial(qlearn.best_arm, [0.1, 0.9], device=device, budget=BUDGET, seed=0)
        with pytest.raises(DeviceError, match="turned away") as raised:
            run()
        assert ("account" in str(raised.value)) == (status == 401)
        service.refusal = None
        result = run()
        assert result.jobs == service.jobs + (status == 500)
        assert (result.cost == pytest.approx(service.bill)) == (status == 401)

    def test_a_running_job_is_awaited(self, device, serve):
        service = serve(device)
        service.queued_for = 1
        assert plain(1.0, device) == 1
        assert not service.queued_for

    def test_routed_and_twirled_circuits_keep_their_law(self, device, serve):
        def star():
            qml.RY(1.0, 0)
            for wire in range(1, 5):
                qml.CNOT([0, wire])
            qml.X(2)
            qml.SWAP([2, 4])
            qml.CNOT([3, 1])

        serve(device)
        oracle = Oracle(star, good="10110", wires=range(5))
        shots = [Amplified(1), Fringe(1, twirl=1), Fringe(3, twirl=2)]
        outcomes = measure([oracle], device, [Request(0, shot, 300) for shot in shots])
        assert all(fits(each, shot.law(0.5)) for shot, each in zip(shots, outcomes, strict=True))

    def test_a_dry_run_does_not_connect(self, device, serve):
        service = serve(device)
        service.has_credentials = False
        assert qlearn.dry_run([0.2, 0.8], device=device, noise="none", seed=0).first_round.jobs

    def test_a_gradient_is_one_job_where_a_round_is(self, device, serve):
        service, angle = serve(device), qml.numpy.array(0.8)

        def chance(angle):
            oracle = Oracle(lambda: qml.RY(angle, 0), flag=0)
            return oracle.qnode(device, shots=4000, budget=BUDGET)()[1]

        # Four standard errors of half the difference of two frequencies.
        assert qml.grad(chance)(angle) == pytest.approx(np.sin(0.8) / 2, abs=0.023)
        assert service.jobs == 2

    def test_a_journal_of_version_1_goes_on_where_it_ran(self, device, serve):
        """0.1.0 wrote these by the same call, with a budget of 60 and on a simulator."""

        def turned(angle):
            return Oracle(lambda: (qml.RY(angle, "a"), qml.CNOT(["a", "b"])), good="11")

        if device == "braket.forte":
            pytest.skip("0.1.0 had no such profile.")
        service = serve(device)
        path = shutil.copy(
            Path(__file__).parent / "execution" / "version_1" / f"{device}.jsonl", "."
        )
        arms = [turned(1.5), turned(1.7)]
        result = qlearn.best_arm(arms, device=device, budget=90, seed=0, journal=path)
        # A mirrored job of two arms has a multiple of four shots.
        assert (result.replayed_queries, service.shots) in ((60, 30), (60, 28))
        if device != "ibm.hardware":
            # The provider's compiler chose the qubits then, so it does now.
            assert all(
                circuit[-1][0] == "cnot" for job in service.circuits.values() for circuit in job
            )
