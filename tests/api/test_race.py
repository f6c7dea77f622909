"""Ask and tell."""

import json
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from support import ENTANGLED_WIRES, entangled_mean, entangled_oracle, most_failures, needs

import qlearn
from qlearn.api.race_repeats import Repeats
from qlearn.base.views import ArmsView
from qlearn.methods import loop
from qlearn.methods.paired import race as paired

IBM = qlearn.Tariff(job=3.2, shot=0.00056, unit="USD")
CLOSE = {"a": (412, 500), "b": (398, 500), "c": (301, 500)}
CLEAR = {"a": (1660, 2000), "b": (1540, 2000)}


def told(*jobs, arms="abc", **options):
    race = qlearn.Race(list(arms), **options)
    for job in jobs:
        race.tell(job)
    return race


@pytest.mark.parametrize(("m", "rank"), [(1, "highest"), (2, "lowest")])
def test_it_asks_and_answers_as_best_arm_does(m, rank):
    jobs = []

    def watched(arms, goal, rng):
        view = ArmsView(arms, watch=lambda *job: jobs.append(job))
        return loop.standings(paired.identify, view, goal, rng)

    options = {"m": m, "tariff": IBM, "rank": rank}
    result = qlearn.top_arms(
        [0.5, 0.45, 0.47, 0.4], method=watched, device="exact", seed=3, **options
    )
    race = qlearn.Race(range(4), **options)
    assert len(jobs) > 1
    for requests, counts in jobs:
        # The watcher sees complements if the lowest is sought.
        totals = np.zeros((4, 2), dtype=int)
        for request, each in zip(requests, counts, strict=True):
            totals[request.arm] += each.get(int(rank == "highest"), 0), request.shots
        job = {arm: total for arm, total in enumerate(totals) if total[1]}
        assert race.ask() == {arm: total[1] for arm, total in job.items()}
        race.tell(job)
    assert race.done
    assert race.ask() == {}
    for name in "arms", "status", "intervals", "jobs", "shots", "queries_per_arm":
        assert getattr(race.result, name) == getattr(result, name)
    assert race.result.cost == pytest.approx(result.cost)


def test_there_is_a_result_at_any_time():
    race = told(tariff=IBM)
    assert (race.result.status, race.result.contenders) == ("undecided", ("a", "b", "c"))
    assert set(race.result.intervals.values()) == {(0, 1)}
    race.tell(CLOSE)
    result = race.result
    assert (result.status, result.tolerance, result.contenders) == ("undecided", None, ("a", "b"))
    assert result.next_job == race.ask()
    assert result.next_cost == pytest.approx(3.2 + 0.00056 * sum(race.ask().values()))
    assert f"{race.ask()['b']:,} for b" in str(result)
    assert "chosen" not in str(result)
    race.tell(CLEAR)
    assert (race.result.status, race.result.arm) == ("separated", "a")
    assert [each.cost for each in race.result.history] == pytest.approx([4.04, 9.48])
    assert json.dumps(race.result.to_dict(), allow_nan=False)


def test_jobs_of_any_shape_keep_the_guarantee():
    """Arms are left out at will and get unequal shots, on a level that jumps about."""
    runs, delta, wrong, ended = 100, 0.2, 0, 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        offsets, race, was_out = (
            rng.permutation([0.001, 0, -0.2]),
            told(arms=range(3), delta=delta),
            0,
        )
        for _ in range(6):
            level, arms = rng.uniform(0.25, 0.9), rng.permutation(3)[: rng.integers(1, 4)]
            shots = {arm: int(10 ** rng.uniform(0, 3.5)) for arm in arms}
            race.tell({a: (rng.binomial(n, level + offsets[a]), n) for a, n in shots.items()})
            was_out |= offsets.argmax() not in race.result.contenders
        wrong, ended = wrong + was_out, ended + (offsets.argmin() not in race.result.contenders)
    assert wrong <= most_failures(runs, delta)
    assert ended > runs / 3


def test_arms_that_never_share_a_job_are_not_ranked():
    assert told({"a": (9000, 10000)}, {"b": (1000, 10000)}, arms="ab").result.status == "undecided"


def test_a_verdict_follows_the_jobs_and_not_their_totals():
    # Simpson's paradox: a wins in each job, and b in the sum.
    jobs = {"a": (900, 1000), "b": (8400, 10000)}, {"a": (3000, 10000), "b": (240, 1000)}
    result = told(*jobs, arms="ab").result
    assert (result.status, result.arm) == ("separated", "a")
    assert result.estimates["a"] < result.estimates["b"]


@pytest.mark.parametrize("later", [(1000, 2000), (1500, 2000)])
@pytest.mark.parametrize("m", [1, 2])
def test_a_change_of_the_lead_withdraws_the_verdict(m, later):
    others = {"c": (2000 * (m == 2), 2000)}
    race = told(CLEAR | others, m=m)
    assert race.done
    race.tell({"a": later, "b": (1900, 2000)} | others)
    assert race.result.status == "undecided"
    assert "changed hands" in str(race.result)
    race.tell({"a": later, "b": (1900, 2000)} | others)
    assert race.done
    assert "b" in race.result.arms


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([(1, 2)], "as a dict"),
        ({}, "no shots"),
        ({"a": (0, 0)}, "no shots"),
        ({"a": (1, 2), "d": (1, 2)}, "no circuit 'd'"),
        ({"a": (1, 2), "b": (3, 2)}, "successes of 'b'"),
        ({"a": (-1, 2)}, "successes of 'a'"),
        ({"a": (0.5, 2)}, "whole number"),
        ({"a": (1, float("nan"))}, "shots of 'a'"),
        ({"a": (1, 10**12)}, "shots of 'a'"),
        ({"a": 5}, r"\(successes, shots\)"),
        ({"a": "12"}, r"\(successes, shots\)"),
        ({"a": {"0": 3, "1": 4}}, r"\(successes, shots\)"),
    ],
)
def test_bad_counts_change_nothing(counts, message):
    race = told(CLOSE)
    with pytest.raises(qlearn.InputError, match=message):
        race.tell(counts, job_id=7)
    assert race.result == told(CLOSE).result
    race.tell(CLEAR, job_id=7)


@pytest.mark.parametrize(
    ("arms", "options", "message"),
    [
        ("ab", {}, "list of names"),
        (3, {}, "list of names"),
        (["a"], {}, "nothing to decide"),
        ([], {}, "no arms"),
        (["a", "a"], {}, "same name"),
        ({"a": 0.5, "b": 0.4}, {}, "no means or counts"),
        (CLOSE, {}, "no means or counts"),
        (["a", "b"], {"delta": 2}, "delta"),
        (["a", "b"], {"tariff": qlearn.Tariff(two_qubit_gate=1)}, "no gates to count"),
    ],
)
def test_bad_settings_are_refused(arms, options, message):
    with pytest.raises(qlearn.InputError, match=message):
        qlearn.Race(arms, **options)


def test_a_saved_race_goes_on_as_it_would_have(tmp_path):
    names, path = ["é", (1, 2), np.int64(7)], tmp_path / "race.json"
    race = qlearn.Race(names, delta=0.01, tolerance=0.005, tariff=IBM, rank="lowest")
    race.tell(dict(zip(names, [(40, 90), (44, 90), (80, 90)], strict=True)), job_id="first")
    race.save(path)
    for again in qlearn.Race.load(path), pickle.loads(pickle.dumps(race)):
        assert again.result == race.result
        with pytest.raises(qlearn.InputError, match="told already"):
            again.tell({7: (1, 2)}, job_id="first")


def test_saving_loses_no_other_processs_jobs(tmp_path):
    told(CLOSE).save(path := tmp_path / "race.json")
    first, second = qlearn.Race.load(path), qlearn.Race.load(path)
    first.tell(CLEAR)
    first.save(path)
    with pytest.raises(qlearn.InputError, match="would be lost"):
        second.save(path)
    assert qlearn.Race.load(path).done


def test_a_file_of_version_1_opens_unless_it_was_edited(tmp_path):
    path = Path(shutil.copy(Path(__file__).with_name("race_v1.json"), tmp_path))
    assert qlearn.Race.load(path).result == told(CLOSE, tariff=IBM).result
    path.write_text(path.read_text().replace("412", "413"))
    with pytest.raises(qlearn.InputError, match="edited"):
        qlearn.Race.load(path)


class TestEachJobCountsOnce:
    def test_a_repeat_without_an_id_is_refused(self):
        job = {"a": (2911, 7000), "b": (2840, 7000), "c": (2700, 7000)}
        race = told(job)
        with pytest.raises(qlearn.InputError, match="repeats the very counts of 1 earlier job,"):
            race.tell(dict(reversed(job.items())))
        assert race.result == told(job).result
        race.tell(job, job_id="truly new")
        assert race.result.jobs == 2

    def test_counts_that_chance_could_repeat_need_more_copies(self):
        race = told(*[{"a": (1000, 1000), "b": (0, 1000)}] * 30, arms="ab")
        assert race.result.jobs == 30
        with pytest.raises(qlearn.InputError, match="of 2 earlier jobs"):
            told(*[{"a": (260, 500), "b": (240, 500)}] * 3, arms="ab")

    @pytest.mark.parametrize("shots", [1, 30, 1000])
    def test_fresh_jobs_are_seldom_taken_for_repeats(self, shots):
        # At the default rate no test could see an alarm.
        runs, alarms, rate = 100, 0, 0.2
        for counts in np.random.default_rng(shots).binomial(shots, 0.5, (runs, 40)).tolist():
            repeats, has_alarm = Repeats(rate), False
            for job in ([("a", {0: shots - count, 1: count})] for count in counts):
                has_alarm |= bool(repeats.copies(job))
                repeats.add(job)
            alarms += has_alarm
        assert alarms <= most_failures(runs, rate)

    def test_a_saved_race_with_repeats_opens_whole(self, tmp_path):
        path = Path(shutil.copy(Path(__file__).with_name("race_v1_repeats.json"), tmp_path))
        race = qlearn.Race.load(path)
        assert (race.result.jobs, race.result.shots) == (6, 6 * 18000)
        with pytest.raises(qlearn.InputError, match="told already"):
            race.tell(CLEAR, job_id=3)
        race.save(path)
        assert qlearn.Race.load(path).result == race.result

    def test_an_interrupt_at_any_line_leaves_the_race_whole(self):
        expected, interrupts = told(CLOSE, CLEAR).result, 0

        def trace(frame, event, arg):
            nonlocal lines
            if (lines := lines - (event == "line")) < 0:
                raise KeyboardInterrupt
            return trace if frame.f_code.co_filename.endswith("race.py") else None

        for limit in range(1000):
            race, lines, tracer = told(CLOSE), limit, sys.gettrace()
            sys.settrace(trace)
            try:
                race.tell(CLEAR, job_id="x")
                break
            except KeyboardInterrupt:
                interrupts += 1
            finally:
                sys.settrace(tracer)
            if race.result.jobs == 1:
                race.tell(CLEAR, job_id="x")
            with pytest.raises(qlearn.InputError, match="told already"):
                race.tell(CLEAR, job_id="x")
            assert race.result == expected
        assert 20 < interrupts < 1000

    def test_threads_that_tell_the_same_jobs_add_each_once(self):
        race = told()

        def tell(number):
            try:
                race.tell({"a": (number, 50), "b": (25, 50)}, job_id=number)
            except qlearn.InputError:
                return 0
            return race.result.jobs > 0

        with ThreadPoolExecutor(4) as pool:
            assert sum(pool.map(tell, np.repeat(range(20), 4).tolist())) == 20
        assert (race.result.jobs, race.result.shots) == (20, 2000)


def spin(angle, reward=None):
    return qlearn.Oracle(partial(qml.RY, angle, 0), reward=reward or qml.Z(0))


def readings(mean, shots, rng):
    zeros = rng.binomial(shots, (1 + mean) / 2)
    return {"0": zeros, "1": shots - zeros}


class TestWithObservables:
    def tell(self, race, means, shots=3000):
        rng = np.random.default_rng(race.result.jobs)
        race.tell({name: readings(mean, shots, rng) for name, mean in means.items()})

    @pytest.mark.parametrize("m", [1, 2])
    def test_jobs_that_contradict_the_verdict_withdraw_it(self, m):
        race = qlearn.Race({"p": spin(1), "q": spin(2), "r": spin(3)}, m)
        self.tell(race, {"p": 0.5, "q": 0.1, "r": 0.9 * (-1) ** m})
        assert "p" in race.result.arms
        for _ in range(6):
            self.tell(race, {"p": -0.3, "q": 0.4, "r": 0.9 * (-1) ** m})
        assert "changed hands" in str(race.result)
        assert (race.done, "q" in race.result.arms) == (True, True)

    def test_an_arm_that_was_ruled_out_is_heard_before_the_verdict(self):
        race = qlearn.Race({"p": spin(1), "q": spin(2), "r": spin(3)})
        self.tell(race, {"p": 0.3, "q": 0.3, "r": 0.0})
        assert (race.done, "r" in race.result.contenders) == (False, False)
        for _ in range(4):
            self.tell(race, {"p": 0.3, "q": 0.0, "r": 0.9})
        assert race.result.arm == "r"

    @pytest.mark.parametrize("shots", [[4000] * 4, [300, 20000, 9000, 1000]])
    def test_an_interval_holds_the_average_over_the_shots(self, shots):
        race, means = qlearn.Race({"p": spin(1), "q": spin(2)}, delta=1e-4), [0.9, 0.7, 0.1, -0.2]
        for mean, count in zip(means, shots, strict=True):
            self.tell(race, {"p": mean, "q": -mean}, count)
        average = np.average(means, weights=shots)
        for (lower, upper), sign in zip(race.result.intervals.values(), (1, -1), strict=True):
            assert lower < sign * average < upper < lower + 0.12

    def test_a_verdict_on_magnitudes_says_that_signs_must_hold(self):
        arms = {"p": spin(1), "q": spin(2)}
        assert "keep its sign" in qlearn.Race(arms, rank="magnitude").result.assumes
        assert "sign" not in qlearn.Race(arms).result.assumes

    @pytest.mark.parametrize(("size", "best"), [(0.5, "p"), (0.15, "q")])
    @pytest.mark.parametrize("m", [1, 2])
    def test_a_mean_whose_sign_alternates_is_ranked_by_its_size_in_each_job(self, size, best, m):
        race = qlearn.Race({"p": spin(1), "q": spin(2), "r": spin(3)}, m, 1e-4, rank="magnitude")
        for job in range(10):
            self.tell(race, {"p": size * (-1) ** job, "q": -0.3, "r": 0.9 * (m - 1)})
        assert (race.done, set(race.result.arms) - {"r"}) == (True, {best})
        assert "changed its sign" in str(race.result)

    def test_a_name_may_look_like_the_key_of_another_arms_circuit(self):
        arms = {"p": spin(1.5, qml.X(0) + qml.Z(0)), ("p", 0): spin(3), (("p", 0), 0): spin(2)}
        race, device = qlearn.Race(arms, delta=1e-4), qml.device("default.qubit", seed=1)
        assert len(race.ask()) == 4
        while tapes := race.circuits():
            race.tell(dict(zip(tapes, qml.execute(list(tapes.values()), device), strict=True)))
        assert race.result.arm == "p"


@needs("pennylane_qiskit")
class TestOrderOfBits:
    def circuits(self, clbits=(0, 1, 2)):
        """Each flips the qubit of its name, and measures qubit q into clbits[q]."""
        from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

        circuits = {}
        for qubit in range(3):
            circuit = QuantumCircuit(QuantumRegister(3), ClassicalRegister(1), ClassicalRegister(2))
            circuit.x(qubit)
            circuit.measure(range(3), clbits)
            circuits[qubit] = circuit
        return circuits

    def counts(self, circuits):
        from qiskit.providers.basic_provider import BasicSimulator

        run = partial(BasicSimulator().run, shots=50)
        return {name: run(circuit).result().get_counts() for name, circuit in circuits.items()}

    @pytest.mark.parametrize("clbits", [(0, 1, 2), (1, 2, 0)])
    @pytest.mark.parametrize(
        "success", [{"good": ["100"]}, {"flag": 0}, {"reward": lambda bits: bits[0]}]
    )
    def test_qiskits_counts_mean_what_the_circuits_do(self, clbits, success):
        circuits = self.circuits(clbits)
        arms = {name: qlearn.Oracle(circuit, **success) for name, circuit in circuits.items()}
        counts = self.counts(circuits)
        typed, stated, taped = (qlearn.Race(arms) for _ in range(3))
        typed.tell(counts)
        plain = {name: dict(each) for name, each in counts.items()}
        with pytest.raises(qlearn.InputError, match="bit_order='qiskit' or bit_order='pennylane'"):
            stated.tell(plain)
        stated.tell(plain, bit_order="qiskit")
        tapes = taped.circuits()
        results = qml.execute(list(tapes.values()), qml.device("default.qubit"))
        taped.tell(dict(zip(tapes, results, strict=True)))
        for race in typed, stated, taped:
            assert race.result.arm == clbits.index(0)

    def test_an_order_that_does_not_matter_need_not_be_stated(self):
        arms = {n: qlearn.Oracle(each, good=["010"]) for n, each in self.circuits().items()}
        race = qlearn.Race(arms)
        race.tell({0: {"001": 9}, 1: {"010": 9}})
        assert race.result.estimates[1] == 1


class TestWithOracles:
    @pytest.fixture
    def arms(self):
        return {"mine": entangled_oracle(), "coin": qlearn.Oracle.bernoulli(entangled_mean() + 0.2)}

    def test_its_circuits_run_as_they_are(self, arms):
        race, device = qlearn.Race(arms, delta=1e-5), qml.device("default.qubit", seed=1)
        assert list(race.circuits()["mine"].measurements[0].wires) == ENTANGLED_WIRES
        while tapes := race.circuits():
            assert {key: tape.shots.total_shots for key, tape in tapes.items()} == race.ask()
            race.tell(dict(zip(tapes, qml.execute(list(tapes.values()), device), strict=True)))
        lower, upper = race.result.intervals["mine"]
        assert race.result.arm == "coin"
        assert lower < entangled_mean() < upper

    def test_readings_of_another_width_are_refused(self, arms):
        with pytest.raises(qlearn.InputError, match="3 wires"):
            qlearn.Race(arms).tell({"mine": {"01": 5}})

    def test_gates_have_their_price(self, arms):
        race = qlearn.Race(arms, tariff=qlearn.Tariff(one_qubit_gate=2))
        race.tell({"coin": (3, 10)})
        assert race.result.cost == 20

    def test_loading_needs_the_same_oracles(self, arms, tmp_path):
        race = qlearn.Race(arms)
        race.tell({"mine": {"011": 5, "000": 2}, "coin": (3, 7)})
        race.save(path := tmp_path / "race.json")
        assert qlearn.Race.load(path, arms).result.estimates == {"mine": 5 / 7, "coin": 3 / 7}
        with pytest.raises(qlearn.InputError, match="Give them again"):
            qlearn.Race.load(path)
        with pytest.raises(qlearn.InputError, match="other arms"):
            qlearn.Race.load(path, arms | {"coin": qlearn.Oracle.bernoulli(0.1)})

    def test_names_have_no_circuits(self):
        with pytest.raises(qlearn.InputError, match="only names"):
            told().circuits()
