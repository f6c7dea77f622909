"""QNodes, training and policies on the executor: prices, limits and journals."""

import gc
import json
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from fake_devices import Remote
from scipy.stats import binomtest
from stand_ins import BraketService, IonQService, Killed
from support import FALSE_ALARM

import qlearn
from qlearn import phase
from qlearn.execution.qnodes import _Shot

TARIFF = qlearn.Tariff(job=2, circuit=0.25, shot=0.01, unit="USD")
RUNS = {
    "calibrate": lambda **given: phase.calibrate([0.4, 0.6], 0, 0.9, shots=2000, steps=2, **given),
    "learn_schedule": lambda **given: phase.learn_schedule(
        1, prior=[0.2], shots=100, rounds=1, **given
    ),
    "simulate": lambda **given: qlearn.simulate(
        "exp3-qaa", qlearn.environments.Fog(arms=2), trials=1, rounds=5, shots=20, **given
    ),
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def braket(monkeypatch):
    pytest.importorskip("braket.pennylane_plugin")
    return BraketService().install(monkeypatch)


def bill_of(device):
    return 2 * len(device.jobs) + 0.25 * sum(map(len, device.jobs)) + 0.01 * device.shots_run


def outcome(result):
    return {key: value for key, value in result.to_dict().items() if key != "journal"}


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_a_run_without_a_seed_is_killed_and_pays_for_nothing_twice(run, braket):
    braket.kill_at = 1
    with pytest.raises(Killed) as death:
        run(device="braket.hardware", max_cost=100)
    death.value.undo_the_tidying_up()
    # By the next call, other qubits are the best.
    braket.readout_errors = {qubit: 0.3 * (qubit > 6) for qubit in range(1, 21)}
    result = run(device="braket.hardware", max_cost=100)

    assert (result.jobs, result.shots_spent, result.unit) == (braket.jobs, braket.shots, "USD")
    assert result.cost == pytest.approx(braket.bill)
    journal = qlearn.load_journal(result.journal)
    assert journal.finished
    assert [job.status for job in journal.jobs] == ["received"] * braket.jobs
    assert {tag for tags in braket.tags.values() for tag in tags.values()} == {journal.tag}
    gates = (gate for job in braket.circuits.values() for circuit in job for gate in circuit)
    assert len({qubits for _, qubits, _ in gates}) == 1

    # The journal alone gives the whole result, so every job in it is one that the run asks for.
    again = run(device="braket.hardware", max_cost=100, journal=result.journal)
    assert (outcome(again), braket.jobs) == (outcome(result), result.jobs)


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_a_resumed_run_asks_for_the_circuits_that_it_has(run, monkeypatch):
    broken, mended, settings = Remote(), Remote(), {"tariff": TARIFF, "max_cost": 1000}
    monkeypatch.setattr(Remote, "outage", (2, ConnectionError("lost")))
    with pytest.raises(qlearn.DeviceError, match="Repeat the call"):
        run(device=broken, **settings)
    monkeypatch.setattr(Remote, "outage", None)
    result = run(device=mended, **settings)
    jobs = qlearn.load_journal(result.journal).jobs
    # The job that failed may have been billed. The new call begins with it, and not at the start.
    assert [job.status for job in jobs[:4]] == ["received", "received", "lost", "received"]
    lost, repeated = ({str(each.measurement) for each in job.circuits} for job in jobs[2:4])
    assert lost == repeated
    assert result.cost == pytest.approx(bill_of(broken) + jobs[2].cost + bill_of(mended))


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_a_journal_leaves_a_seeded_result_as_it_is_and_belongs_to_one_run(run):
    plain, kept = (run(device="default.qubit", seed=3, journal=path) for path in (None, "a.jsonl"))
    assert outcome(plain) == outcome(kept)
    assert (plain.journal, plain.cost) == (None, None)
    with pytest.raises(qlearn.InputError, match="other seed"):
        run(device="default.qubit", seed=4, journal="a.jsonl")


def test_a_journal_needs_circuits_and_the_same_losses():
    with pytest.raises(qlearn.InputError, match="Set device="):
        qlearn.simulate("qaa", "fog", rounds=2, journal="a.jsonl")
    with pytest.raises(qlearn.InputError, match="Set device="):
        phase.learn_schedule(1, (0.1, 0.3), journal="a.jsonl")
    qlearn.simulate("qaa", [[0.1, 0.2]], device="default.qubit", trials=1, journal="a.jsonl")
    with pytest.raises(qlearn.InputError, match="other losses"):
        qlearn.simulate("qaa", [[0.1, 0.3]], device="default.qubit", trials=1, journal="a.jsonl")


def test_training_keeps_to_max_cost_and_goes_on_with_more():
    train, first, second = RUNS["learn_schedule"], Remote(), Remote()
    with pytest.raises(qlearn.OutOfBudgetError, match=r"may cost 9\.75 USD"):
        train(device=first, tariff=TARIFF, max_cost=9)
    cut = train(device=first, tariff=TARIFF, max_cost=10)
    assert (cut.status, cut.jobs, cut.cost) == ("out-of-budget", 3, pytest.approx(bill_of(first)))
    assert "for 9.75 USD" in str(cut)
    whole = train(device=second, tariff=TARIFF, max_cost=100)
    assert (whole.status, whole.history[0], whole.journal) == (
        "complete",
        cut.history[0],
        cut.journal,
    )
    assert whole.cost == pytest.approx(bill_of(first) + bill_of(second))


def test_a_journal_without_prices_is_priced_by_its_gates_later():
    calibrate = RUNS["calibrate"]
    free = calibrate(device="default.qubit", journal="a.jsonl")
    tariff = qlearn.Tariff(one_qubit_gate=1)
    priced = calibrate(device="default.qubit", journal="a.jsonl", tariff=tariff)
    assert priced.history == free.history
    assert priced.cost >= priced.shots_spent == free.shots_spent


def test_a_policy_keeps_to_max_cost_by_the_bills_and_saves_them(monkeypatch):
    pytest.importorskip("pennylane_ionq")
    service = IonQService().install(monkeypatch)

    def rounds(policy):
        for _ in range(20):
            policy.tell(decision := policy.ask(), decision.arm)

    def play(policy):
        with pytest.raises(qlearn.OutOfBudgetError, match="Raise max_cost"):
            rounds(policy)

    play(policy := qlearn.Exp3QAA(2, device="ionq.hardware", max_cost=60, seed=1))
    assert (policy.jobs, policy.shots_spent, policy.unit) == (2, service.shots, "USD")
    assert policy.cost == pytest.approx(service.bill)
    play(qlearn.Exp3QAA.from_json(policy.to_json()))
    assert service.jobs == 2
    play(restored := qlearn.Exp3QAA.from_json(policy.to_json(), max_cost=80))
    assert restored.cost == pytest.approx(service.bill)
    assert 60 < service.bill <= 80
    assert not list(Path().rglob("*.jsonl"))


def test_a_policy_keeps_an_account_for_each_unit():
    policy = qlearn.QAA(2, device="default.qubit", tariff=TARIFF, max_cost=3)
    policy.ask()
    text = policy.to_json()
    assert qlearn.QAA.from_json(text).tariff == TARIFF
    policy.tariff = qlearn.Tariff(job=1, unit="QPU seconds")
    policy.ask()
    assert (policy.cost, policy.unit, policy.jobs) == (1, "QPU seconds", 2)
    restored = qlearn.QAA.from_json(policy.to_json(), tariff=TARIFF)
    assert restored.cost == pytest.approx(2.26)
    with pytest.raises(qlearn.OutOfBudgetError):
        restored.ask()
    assert json.loads(qlearn.QAA.from_json(text, "exact").to_json())["settings"]["tariff"] is None


def test_shots_are_split_and_padded_to_the_limits_of_the_device(braket):
    oracle = qlearn.Oracle.bernoulli(0.3)
    law = oracle.qnode("braket.hardware", shots=30_000, max_cost=50)()
    assert braket.shots == 30_000
    assert binomtest(round(30_000 * law[1]), 30_000, 0.3).pvalue > FALSE_ALARM
    node = oracle.qnode("braket.forte", shots=1, budget=150)
    assert sorted(node()) == [0, 1]
    with pytest.raises(qlearn.OutOfBudgetError, match="need 100 shots, and the budget leaves 50"):
        node()
    assert braket.shots == 30_100


@pytest.mark.parametrize(
    "call",
    [
        lambda **given: phase.qnode([0.4, 0.6], 0, **given)(-1.0),
        lambda **given: phase.circuit_sigma(-1.0, [0.4, 0.6], **given),
        lambda **given: phase.circuit_rho(-1.0, [0.4, 0.6], **given),
        lambda **given: phase.circuit_success([[1, 1]], qlearn.Oracle.bernoulli(0.3), **given),
        lambda **given: qlearn.Oracle.bernoulli(0.3).qnode(**given)(),
    ],
)
def test_each_call_keeps_to_max_cost(call):
    device = Remote()
    with pytest.raises(qlearn.InputError, match="max_cost needs prices"):
        call(device=device, shots=100, max_cost=5)
    with pytest.raises(qlearn.OutOfBudgetError, match=r"3\.25 USD"):
        call(device=device, shots=100, tariff=TARIFF, max_cost=3)
    call(device=device, shots=100, tariff=TARIFF, max_cost=3.25)
    assert device.jobs == [[100]]
    # Without shots nothing is sampled.
    call(device="lightning.qubit", tariff=TARIFF, max_cost=0)


def test_batches_of_parameters_and_of_shots_are_charged_whole():
    oracle = qlearn.Oracle.bernoulli(0.3)
    node = qml.set_shots(oracle.qnode(device := Remote(), shots=1, budget=30), [10, 20])
    assert (np.shape(node()), device.shots_run) == ((2, 2), 30)
    node = phase.qnode([0.4, 0.6], 0, device := Remote(), shots=10, budget=30)
    assert (node([-1.0, -1.0, 0.0]).shape, device.shots_run) == ((3, 2), 30)


def test_a_live_policy_keeps_no_circuit_of_earlier_rounds():
    policy = qlearn.QAA(2, device="default.qubit", tariff=qlearn.Tariff(one_qubit_gate=1))
    for _ in range(20):
        policy.tell(policy.ask(), 0.5)
    target = policy._learner.runner.target
    assert sum(type(each) is _Shot and each.target is target for each in gc.get_objects()) <= 2
