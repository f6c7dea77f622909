"""Journals that 0.1.0 and 0.2.0 wrote open whole, and are evidence for today's methods."""

import json
import runpy
import shutil
from pathlib import Path

import pytest
from support import entangled_oracle, needs

import qlearn

HERE = Path(__file__).parent
FIRST, SECOND = (runpy.run_path(str(HERE / f"version_{number}_calls.py")) for number in (1, 2))
DECAY = {"device": "exact", "noise": "decay", "seed": 1}


@pytest.fixture
def copied(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: Path(shutil.copy(HERE / f"{name.replace(' ', '_')}.jsonl", tmp_path))


def written(path):
    """Each circuit's measurement and counts, read without qlearn from version 1 or 2."""
    circuits = []
    for line in map(json.loads, path.read_text().splitlines()):
        circuits += line.get("job", line.get("circuits", []))
        counts = line.get("counts", [])
        for circuit, each in zip(circuits[len(circuits) - len(counts) :], counts, strict=True):
            circuit["counts"] = each
    return [
        (each["measurement"], {int(key): n for key, n in each["counts"].items()})
        for each in circuits
    ]


def loaded(path):
    jobs = qlearn.load_journal(path).jobs
    return [(each.measurement, each.counts) for job in jobs for each in job.circuits]


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("**/*.jsonl")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_each_opens_whole_as_data(path):
    assert loaded(path) == written(path) != []
    journal = qlearn.load_journal(path)
    assert journal.shots == sum(sum(counts.values()) for _, counts in written(path))
    assert f"{journal.shots:,} shot" in str(journal)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(each, marks=needs("pennylane_qiskit")) if each == "manila" else each
        for each in FIRST["CALLS"]
    ],
)
def test_a_run_of_version_1_goes_on_with_its_outcomes_used(name, copied):
    call, budget, path = FIRST["CALLS"][name], FIRST["BUDGET"], copied(f"version_1/{name}")
    before, paid = written(path), qlearn.load_journal(path).queries
    same = call(budget=paid, journal=path)
    assert same.queries == same.replayed_queries == paid > 0
    assert written(path) == before

    longer = call(budget=2 * budget, journal=path)
    assert 2 * budget >= longer.queries > paid == longer.replayed_queries
    assert loaded(path)[: len(before)] == before
    assert call(budget=2 * budget, journal=path).replayed_queries == longer.queries


@pytest.mark.parametrize("name", SECOND["CALLS"])
def test_a_run_of_version_2_goes_on_with_its_outcomes_used(name, copied):
    call, path = SECOND["CALLS"][name], copied(f"version_2/{name}")
    before, paid = written(path), qlearn.load_journal(path)
    result = call(journal=path)
    assert result.replayed_queries == paid.queries > 0
    assert getattr(result, "status", "complete") in ("complete", "separated", "within-tolerance")
    after = qlearn.load_journal(path)
    assert loaded(path)[: len(before)] == before
    assert (after.finished, after.queries, after.shots) == (True, result.queries, result.shots)
    again = call(journal=path)
    assert again.replayed_queries == again.queries == result.queries
    assert again.cost == pytest.approx(result.cost)


def test_a_default_journal_is_found_under_its_old_name(copied):
    Path("qlearn-journals").mkdir()
    path = copied("version_2/paired").rename("qlearn-journals/0123456789ab-1.jsonl")
    paid = qlearn.load_journal(path).queries
    result = SECOND["CALLS"]["paired"]()
    assert (Path(result.journal).name, result.replayed_queries) == (path.name, paid)


def test_a_finished_run_of_phase_estimates_costs_nothing_more(copied):
    path = copied("version_1/finished")
    paid = qlearn.load_journal(path).queries
    result = qlearn.best_arm([entangled_oracle(), 0.9], method="q-elim", journal=path)
    assert (result.arm, result.queries, result.replayed_queries) == (1, paid, paid)


def test_jobs_that_had_no_price_count_against_max_cost_at_todays(copied):
    path = copied("version_1/remote")
    jobs = len(qlearn.load_journal(path).jobs)
    result = FIRST["CALLS"]["remote"](journal=path, tariff=qlearn.Tariff(job=1), max_cost=jobs + 1)
    assert result.cost == result.jobs == jobs + 1


@pytest.mark.parametrize("budget", [700, 2000])
def test_shots_that_no_method_reads_count_as_paid_and_the_result_says_so(copied, budget):
    path = copied("decay_v1/cut_short")
    plain = {"kind": "Amplified", "queries": 1}
    usable = sum(sum(counts.values()) for kind, counts in written(path) if kind == plain)
    unused = qlearn.load_journal(path).queries - usable
    result = qlearn.best_arm([0.3, 0.33], budget=budget, journal=path, **DECAY)
    assert (result.status, result.replayed_queries) == ("out-of-budget", usable)
    assert result.queries == qlearn.load_journal(path).queries == budget
    assert f"{unused:,} of the queries were paid for by earlier calls, and were of no" in str(
        result
    )


def test_an_estimate_that_ran_out_goes_on_from_its_plain_runs(copied):
    path = copied("decay_v1/estimate")
    result = qlearn.estimate(0.3, 0.008, budget=600, journal=path, **DECAY)
    assert (result.status, result.queries) == ("out-of-budget", 600)
    result = qlearn.estimate(0.3, 0.008, journal=path, **DECAY)
    assert (result.status, result.replayed_queries > 0) == ("complete", True)
