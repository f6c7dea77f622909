import json
import math
from itertools import count
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from stand_ins import IonQService, Killed
from support import most_failures, needs

import qlearn
from qlearn.adapt import ground_state
from qlearn.adapt.pool import at_angle
from qlearn.execution.journal import Journal, JournalState
from qlearn.methods.curves import CurveFit, Minimum

# Small enough that a seed cannot matter.
SURE = 1e-5
ENERGY = qml.X(0) @ qml.X(1) + 0.7 * qml.Z(0) + 0.4 * qml.Z(1) + 0.5 * qml.X(0)
POOL = [qml.RY(0.0, 0), qml.RY(0.0, 1), qml.PauliRot(0.0, "XY", [0, 1])]
POOL += [qml.PauliRot(0.0, "YZ", [0, 1])]
GROUND = np.linalg.eigvalsh(qml.matrix(ENERGY))[0]
PLAIN = {"method": "paired", "device": "exact", "seed": 1}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.fsync", lambda file: None)


def start():
    qml.X(0)


def state_after(gates):
    return qml.matrix(qml.tape.QuantumScript([qml.X(0), *gates]), [0, 1])[:, 0]


def energy_of(gates):
    state = state_after(gates)
    return np.vdot(state, qml.matrix(ENERGY, [0, 1]) @ state).real


def run(epsilon=0.05, **options):
    return ground_state(start, ENERGY, POOL, epsilon, **PLAIN | options)


@pytest.mark.parametrize("method", ["auto", "paired"])
def test_a_run_reaches_the_ground_state_and_reports_it(method):
    shown = []
    result = run(0.03, method=method, delta=SURE, device=None, progress=shown.append)
    (lower, upper), reached = result.interval, energy_of(result.gates)
    assert (result.status, result.converged) == ("converged", True)
    assert lower <= reached <= upper <= lower + 0.06 + 1e-9
    assert reached < GROUND + 0.03
    assert (result.shots == result.queries) == (method == "paired")
    assert sum(result.queries_by_stage.values()) == result.queries == shown[-1]
    assert shown == sorted(shown)
    assert sum(each.choice.delta for each in result.steps) < SURE / 4
    assert tuple(each.gate for each in result.steps if each.gate) == result.gates
    assert result.steps[0].energy + result.steps[0].gain == pytest.approx(-0.3, abs=0.3)
    assert "is not proved" in str(result) and "is not proved" in result._repr_html_()  # noqa: PT018
    assert json.loads(json.dumps(result.to_dict()))["interval"] == [lower, upper]
    shots, energies = result.plot().lines[0].get_data()
    assert (shots[-1], energies[-1]) == (result.steps[-1].shots, result.energy)


def test_the_first_choice_and_the_interval_hold_together():
    """Budgets end these runs at all stages."""
    runs, delta, wrong = 10, 0.1, 0
    shifted = [[energy_of([at_angle(gate, turn)]) for turn in (0.5, -0.5)] for gate in POOL]
    sizes = np.abs(np.diff(shifted)).ravel() / (2 * math.sin(0.5))
    for seed in range(runs):
        order, budget = np.random.default_rng(seed).permutation(len(POOL)), 1500 + 500 * seed
        options = PLAIN | {"seed": seed, "delta": delta, "budget": budget, "max_steps": 1}
        result = ground_state(start, ENERGY, [POOL[at] for at in order], 0.05, **options)
        assert result.queries <= budget
        is_right = result.interval[0] <= energy_of(result.gates) <= result.interval[1]
        for step in result.steps:
            is_right &= sizes[order[step.choice.arm]] >= sizes.max() - step.choice.tolerance - 1e-9
        wrong += not is_right
    assert wrong <= most_failures(runs, delta)


def test_every_shot_on_a_noisy_device_is_counted():
    device = qml.device("default.mixed", wires=1)

    @qml.noise.insert(op=qml.DepolarizingChannel, op_args=0.15, position="all")
    @qml.qnode(device)
    def circuit():
        qml.H(0)
        return qml.expval(qml.Z(0))

    options = {"shortcut": False, "seed": 1, "delta": SURE, "tariff": qlearn.Tariff(5, 0.01)}
    with qml.Tracker(device) as tracker:
        result = ground_state(
            circuit, qml.Z(0), POOL[:1], 0.05, "auto", device, max_steps=1, **options
        )
    assert (tracker.totals["shots"], result.status) == (result.shots, "max-steps")
    assert result.cost == pytest.approx(5 * result.jobs + 0.01 * result.shots)
    # Each of the two gates shrinks the Bloch vector by a fifth.
    assert result.interval[0] <= -0.64 * math.sin(result.gates[0].data[0]) <= result.interval[1]
    assert result.energy < -0.55


@pytest.mark.parametrize(
    ("tariff", "most"),
    [
        (qlearn.Tariff(shot=1), 9000),
        (qlearn.Tariff(job=20, shot=0.001), 150),
        (qlearn.Tariff(job=20, shot=0.001), 45),
    ],
)
def test_a_run_that_is_cut_short_ends_with_an_interval(tariff, most):
    result = run(0.01, tariff=tariff, max_cost=most, delta=SURE)
    lower, upper = result.interval
    assert (result.status, result.converged) == ("out-of-budget", False)
    assert result.cost <= most
    assert lower <= energy_of(result.gates) <= upper < lower + 0.5
    assert "Raise max_cost" in str(result)


def test_limits_that_pay_for_nothing_claim_nothing():
    result = run(budget=0, method="auto")
    assert (result.queries, result.gates, result.status) == (0, (), "out-of-budget")
    assert result.interval == pytest.approx((-2.6, 2.6))
    assert "nothing ran" in str(result) and result.plot()  # noqa: PT018


@pytest.mark.parametrize("stage", ["selection", "training", "energy"])
def test_a_run_that_is_killed_goes_on_without_paying_twice(stage, monkeypatch):
    jobs, received = count(1), Journal.received

    def dying(journal, *outcome):
        received(journal, *outcome)
        is_late = len(journal.steps) > 2 and journal.steps[-1].header["run"]["stage"] == stage
        if is_late and next(jobs) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Journal, "received", dying)
    with pytest.raises(KeyboardInterrupt):
        run(journal="j", seed=None, max_steps=2)
    paid = qlearn.load_journal("j").queries
    result = run(journal="j", seed=None, max_steps=2)
    assert 0 < result.replayed_queries == paid < result.queries == qlearn.load_journal("j").queries
    assert result.status == "max-steps"


@needs("pennylane_ionq")
def test_a_job_that_was_with_the_provider_at_the_kill_is_fetched(monkeypatch):
    service, options = IonQService().install(monkeypatch), {"max_cost": 3000, "max_steps": 1}
    service.kill_at = 1
    with pytest.raises(Killed) as stop:
        run(device="ionq.hardware", **options)
    stop.value.undo_the_tidying_up()
    paid, result = service.shots, run(device="ionq.hardware", **options)
    assert (result.replayed_queries, result.shots, len(result.gates)) == (paid, service.shots, 1)
    assert result.cost == pytest.approx(service.bill)


def test_a_run_that_ran_out_goes_on_under_a_larger_limit_and_then_buys_nothing():
    options = PLAIN | {"journal": "j", "delta": SURE, "max_steps": 2}
    first, same = (run(budget=3000, **options) for _ in range(2))
    assert (first.status, same.interval) == ("out-of-budget", first.interval)
    assert same.replayed_queries == first.queries
    later, again = (run(**options) for _ in range(2))
    assert (later.status, later.replayed_queries) == ("max-steps", first.queries)
    assert later.interval[0] <= energy_of(later.gates) <= later.interval[1]
    assert (again.interval, again.replayed_queries) == (later.interval, later.queries)
    assert JournalState.read(Path("j")).finished
    with pytest.raises(qlearn.InputError, match="other hamiltonian"):
        ground_state(start, ENERGY + 1, POOL, 0.05, **options)


def test_a_choice_among_gradients_that_are_all_small_rests_on_their_intervals():
    pool = [qml.RY(0.0, wire) for wire in range(8)]
    energy = -qml.sum(*map(qml.Z, range(8)))
    (step,) = ground_state(lambda: None, energy, pool, 0.05, max_steps=1, **PLAIN).steps
    assert step.choice.tolerance == pytest.approx(np.abs([*step.choice.intervals.values()]).max())


def test_gradients_that_training_cannot_use_are_not_called_convergence(monkeypatch):
    monkeypatch.setattr(CurveFit, "minimum", lambda fit: Minimum())
    result = run(0.2)
    assert (result.status, result.converged, len(result.steps)) == ("stalled", False, 3)


def test_a_state_of_highest_energy_is_left_although_its_gradient_is_zero():
    assert ground_state(start, -qml.Z(0), POOL[:1], 0.05, **PLAIN).interval[1] < -0.85


@pytest.mark.parametrize("gate", [qml.RX(0.3, 0), qml.RZ(0.0, 0), qml.GlobalPhase(0.0)])
def test_a_ground_state_stays_one(gate):
    result = ground_state(start, qml.Z(0), [gate], 0.05, delta=SURE, **PLAIN)
    assert result.status == "converged"
    assert result.energy == pytest.approx(-1, abs=0.06)


@needs("qiskit")
def test_gates_are_added_to_a_circuit_from_qiskit_that_resets():
    from qiskit import QuantumCircuit

    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.reset(1)
    circuit.h(1)
    options = PLAIN | {"max_steps": 1, "delta": SURE, "device": None}
    result = ground_state(circuit, qml.Z(0) + qml.Z(1), POOL[:2], 0.05, **options)
    assert [gate.wires.tolist() for gate in result.gates] == [[1]]
    assert result.energy == pytest.approx(-1, abs=0.07)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"epsilon": 0}, "epsilon"),
        ({"epsilon": 10}, "epsilon"),
        ({"delta": 1}, "delta"),
        ({"method": "shallow"}, "auto, paired"),
        ({"max_steps": -1}, "max_steps"),
        ({"max_cost": 5}, "needs prices"),
        ({"budget": "many"}, "budget"),
        ({"pool": []}, "empty"),
        ({"pool": [qml.U2(0.1, 0.2, 0)]}, "one angle"),
        ({"pool": [qml.PSWAP(0.0, [0, 1])]}, "at the angle 0"),
        ({"pool": [qml.evolve(qml.sum(qml.Z(0), *map(qml.X, range(12))), 0.0)]}, "TrotterProduct"),
        ({"hamiltonian": "H"}, "observable"),
        ({"circuit": 3}, "A circuit is"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(changes, message, tmp_path):
    given = {"circuit": start, "hamiltonian": ENERGY, "pool": POOL, "journal": "j"}
    with pytest.raises(qlearn.InputError, match=message):
        ground_state(**given | changes)
    assert not list(tmp_path.iterdir())
