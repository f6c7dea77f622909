import json
import signal
import subprocess
import sys
from pathlib import Path

import pennylane as qml
import pytest
from fake_devices import Remote

import qlearn
from qlearn.backends.drivers.simulators import SimulatorDriver
from qlearn.execution.journal import Journal

MEANS = [0.3, 0.7, 0.5]
SETTINGS = {"delta": 1e-4, "budget": 10**5}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_an_unknown_device_needs_a_budget():
    device = Remote()
    with pytest.raises(qlearn.InputError, match="Set a budget"):
        qlearn.best_arm(MEANS, device=device)
    with pytest.raises(qlearn.InputError, match="Set budget"):
        qlearn.Oracle.bernoulli(0.3).qnode(device, shots=100)
    assert not device.jobs


@pytest.mark.parametrize("error", [ConnectionError("lost"), KeyboardInterrupt()])
def test_the_same_call_continues_without_paying_again(error, caplog, monkeypatch):
    broken, mended = Remote(), Remote()
    monkeypatch.setattr(Remote, "outage", (4, error))
    # Without a fee, the run takes many jobs.
    settings = SETTINGS | {"tariff": qlearn.Tariff(shot=1)}
    with pytest.raises((qlearn.DeviceError, KeyboardInterrupt)):
        qlearn.best_arm(MEANS, device=broken, **settings)
    monkeypatch.setattr(Remote, "outage", None)
    result = qlearn.best_arm(MEANS, device=mended, **settings)
    assert result.arm == 1
    assert result.replayed_queries == broken.shots_run > 0
    # The job that failed may have been billed, and was then sent again.
    assert result.queries == broken.shots_run + sum(mended.jobs[0]) + mended.shots_run
    assert result.journal in caplog.text


def test_a_finished_run_is_replayed_only_from_a_named_journal():
    first, again = (qlearn.best_arm(MEANS, device=Remote(), **SETTINGS) for _ in range(2))
    assert again.replayed_queries == 0
    device = Remote()
    replay = qlearn.best_arm(MEANS, device=device, journal=first.journal, **SETTINGS)
    assert (replay.intervals, device.jobs) == (first.intervals, [])


@pytest.mark.parametrize("noise", ["any", "none"])
def test_a_larger_budget_continues_and_covers_both_calls(noise):
    paid = 0
    for budget in (60, 100, 150):
        result = qlearn.best_arm([0.5, 0.52], device=Remote(), noise=noise, budget=budget)
        assert result.status == "out-of-budget"
        assert result.replayed_queries > 0 or paid == 0
        paid += result.queries - result.replayed_queries
        assert paid <= budget
        assert noise == "none" or paid == result.queries
        device = Remote()
        again = qlearn.best_arm([0.5, 0.52], device=device, noise=noise, budget=budget)
        assert (again.intervals, device.jobs) == (result.intervals, [])


def test_a_journal_tells_two_noisy_simulators_apart():
    def run(flip):
        device = qml.noise.insert(qml.device("default.mixed"), qml.BitFlip, flip)
        return qlearn.estimate(1.0, 0.1, device=device, journal="j")

    assert run(0.01).queries == run(0.01).replayed_queries
    with pytest.raises(qlearn.InputError, match="other devices"):
        run(0.4)


def test_a_torn_last_line_is_survived():
    options = {"device": "exact", "journal": "j", "delta": 1e-4}
    qlearn.best_arm(MEANS, **options)
    lines = Path("j").read_bytes().splitlines(keepends=True)
    Path("j").write_bytes(b"".join(lines[:4]) + lines[4][:25])
    result = qlearn.best_arm(MEANS, **options)
    assert result.arm == 1
    assert 0 < result.replayed_queries < result.queries
    assert all(map(json.loads, Path("j").read_text().splitlines()))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"arms": [0.3, 0.7, 0.51]}, "oracles"),
        ({"delta": 0.2}, "delta"),
        ({"device": "default.qubit"}, "devices"),
        ({"seed": 2}, "seed"),
    ],
)
def test_a_journal_of_another_run_is_refused(change, named):
    options = {"arms": MEANS, "device": "exact", "journal": "j", "seed": 1}
    qlearn.best_arm(**options)
    before = Path("j").read_bytes()
    with pytest.raises(qlearn.InputError, match=f"other {named}"):
        qlearn.best_arm(**options | change)
    assert Path("j").read_bytes() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("my notes", "not a qlearn-journal"),
        ('{"format": "qlearn-journal", "version": 9}\n', "newer"),
    ],
)
def test_another_file_is_left_as_it_is(text, message):
    Path("j").write_text(text)
    with pytest.raises(qlearn.InputError, match=message):
        qlearn.estimate(0.3, device="exact", journal="j")
    assert Path("j").read_text() == text


def test_two_runs_cannot_share_a_journal():
    held = Journal(Path("j"), {"run": {}, "entropy": 0})
    with pytest.raises(qlearn.InputError, match="Another run"):
        qlearn.estimate(0.3, device="exact", journal="j")
    held.close()


KILLED = """
import os, signal, sys
import qlearn
from qlearn.backends.analytic import AnalyticBackend

run, left = AnalyticBackend.run, int(sys.argv[1])

def dying(self, requests):
    global left
    if left == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    left -= 1
    print(sum(request.queries for request in requests), flush=True)
    return run(self, requests)

AnalyticBackend.run = dying
result = qlearn.best_arm([0.45, 0.5, 0.4], 1e-4, device="exact", journal="j")
print(result.arm, result.status, result.queries, file=sys.stderr)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
def test_a_run_killed_again_and_again_pays_for_each_circuit_once():
    runs = [
        subprocess.run([sys.executable, "-c", KILLED, str(after)], capture_output=True, text=True)
        for after in (1, 2, 4, -1)
    ]
    assert [run.returncode for run in runs] == [-signal.SIGKILL] * 3 + [0]
    paid = sum(int(line) for run in runs for line in run.stdout.split())
    assert runs[-1].stderr.split() == ["1", "separated", str(paid)]


def test_a_dry_run_opens_no_device_and_foretells_the_first_round(monkeypatch):
    device = Remote()
    plan = qlearn.dry_run(MEANS, gap=0.1, device=device, noise="none", method="q-elim", seed=0)
    assert not device.jobs
    result = qlearn.best_arm(MEANS, device=device, noise="none", method="q-elim", budget=10**4)
    first = plan.first_round
    assert (first.jobs, first.circuits, first.shots) == (
        1,
        len(device.jobs[0]),
        sum(device.jobs[0]),
    )
    assert first.queries == result.history[0].queries
    assert plan.whole_run.queries > result.queries / 2
    assert plan.whole_run.depth > first.depth > first.two_qubit_gates / first.qubits > 0


def test_a_dry_run_counts_the_gates_of_a_plain_run(cli, monkeypatch):
    # Only the ideal simulator that finds the mean may be opened.
    create, opened = SimulatorDriver.create, set()
    monkeypatch.setattr(
        SimulatorDriver, "create", lambda self, n: opened.add(self.profile.name) or create(self, n)
    )
    Path("p.toml").write_text('plugin = "default.qubit"\n[limits]\nshots = 100')
    Path("c.py").write_text("import pennylane as q\ndef bell():\n q.H(0); q.CNOT([0, 1]); q.X(2)")
    arguments = "c.py:bell", "--flag", 1, "--device", "p.toml", "--epsilon", 0.05
    cost = json.loads(cli("estimate", *arguments, "--dry-run", "--json").out)["whole_run"]
    shots = cost["shots"]
    assert 384 <= shots <= 1.5 * 384
    assert opened <= {"lightning.qubit"}
    assert shots / 100 <= cost.pop("circuits") < shots / 100 + cost.pop("jobs")
    assert cost == {
        "qubits": 3,
        "depth": 2,
        "two_qubit_gates": 1,
        "shots": shots,
        "queries": shots,
        "cost": None,
    }


def flipping(chance):
    model = qml.NoiseModel(
        {qml.noise.op_eq(qml.RY): lambda gate, **_: qml.BitFlip(chance, gate.wires)}
    )
    return qml.add_noise(qml.device("default.mixed"), model)


def test_a_journal_tells_two_noise_models_apart():
    qlearn.estimate(1.0, 0.1, device=flipping(0.01), journal="j")
    assert qlearn.estimate(1.0, 0.1, device=flipping(0.01), journal="j").replayed_queries
    with pytest.raises(qlearn.InputError, match="other device settings"):
        qlearn.estimate(1.0, 0.1, device=flipping(0.4), journal="j")


def test_a_journal_tells_two_layouts_apart():
    device = flipping(0.01)
    qlearn.estimate(qlearn.Oracle(qml.X(0), flag=0), 0.1, device=device, journal="j")
    with pytest.raises(qlearn.InputError, match="other layouts"):
        qlearn.estimate(qlearn.Oracle(qml.X(1), flag=1), 0.1, device=device, journal="j")


def test_the_default_journal_follows_a_devices_settings_and_not_its_bookkeeping():
    def replayed(device):
        return qlearn.best_arm([0.5, 0.501], device=device, budget=100).replayed_queries

    device = Remote(keep=1.0)
    assert not replayed(device)
    assert replayed(device)
    assert replayed(Remote(keep=1.0))
    assert not replayed(Remote(keep=0.9))
    device.keep = 0.8
    assert not replayed(device)


@pytest.mark.parametrize("call", [qlearn.estimate, qlearn.best_arm])
def test_jobs_whose_results_were_lost_count_against_the_budget(call):
    arms, sent = (0.5 if call is qlearn.estimate else [0.5, 0.501]), []

    class TimingOut(Remote):
        def execute(self, circuits, execution_config=None):
            sent.append(sum(tape.shots.total_shots for tape in circuits))
            if len(sent) in (1, 12, 25):
                raise TimeoutError
            return super().execute(circuits, execution_config)

    for _ in range(5):
        try:
            result = call(arms, device=TimingOut(), budget=10_000)
        except qlearn.QlearnError as error:
            result = error
    assert 9_000 < sum(sent) <= 10_000
    assert "results were lost" in str(result)
    assert call is qlearn.estimate or result.queries == sum(sent)
