"""Stored trials outlast an upgrade. qlearn 0.1.0 wrote version_1, and 0.2.0 wrote version_2."""

import json
import shutil
from pathlib import Path

import pytest

from qlearn import QAA
from qlearn.backends.drivers.target import Target
from qlearn.experiments import load_results, run_study
from qlearn.experiments.study import read_study


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("version_1"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sent(monkeypatch):
    """The circuits that go to a device."""
    tapes, compile_job = [], Target.compile

    def counted(self, batch, *others, **keywords):
        tapes.extend(batch)
        return compile_job(self, batch, *others, **keywords)

    monkeypatch.setattr(Target, "compile", counted)
    return tapes


def stored_rows(name):
    lines = map(json.loads, Path(f"{name}.results.jsonl").read_text().splitlines())
    return [row for line in lines for row in line.get("rows", ())]


@pytest.mark.parametrize(("name", "cells"), [("arms", 8), ("fog", 2)])
def test_a_study_of_version_1_opens_whole_and_continues(name, cells):
    rows = list(load_results(f"{name}.results.jsonl").rows())
    assert len(rows) == len(stored_rows(name)) == 2 * cells
    assert list(load_results(f"{name}.toml").rows()) == rows
    assert run_study(f"{name}.toml", workers=0).new_trials == 0

    extended = run_study(f"{name}.toml", trials=4, workers=0)
    assert (extended.new_trials, extended.other_trials) == (2 * cells, 0)
    assert [row for row in extended.rows() if row["trial"] < 2] == rows
    assert f"{2 * cells} of these trials were run by qlearn 0.1.0+cbe71fa6eb9d" in str(extended)
    assert load_results(f"{name}.results.jsonl").summaries == extended.summaries


def test_old_trials_stay_with_the_data_that_first_continued_them():
    run_study("arms.toml", workers=0)
    table = Path("means.csv").read_text()
    Path("means.csv").write_text(table.replace("0.8", "0.7"))
    assert run_study("arms.toml", workers=0).new_trials == 8
    Path("means.csv").write_text(table)
    assert run_study("arms.toml", workers=0).releases == {"0.1.0+cbe71fa6eb9d": 16}


def test_old_trials_of_another_seed_are_not_taken():
    results = run_study("arms.toml", seed=4, trials=1, workers=0)
    assert (results.new_trials, results.other_trials) == (8, 16)


def test_no_paid_shot_of_version_1_is_paid_again(sent):
    values = [row["value"] for row in stored_rows("paid")]
    # As if the run had been killed after its last job, and before that trial was stored.
    path = Path("paid.results.jsonl")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    results = run_study("paid.toml")
    assert [row["value"] for row in results.rows()] == pytest.approx(values, abs=1e-9)
    assert not sent
    assert run_study("paid.toml", trials=3).new_trials == 1
    assert sent


def test_scores_by_the_means_without_noise_are_not_counted():
    assert [row["covered"] for row in load_results("paid.results.jsonl").rows()] == [False] * 2
    assert [row["covered"] for row in load_results("paid.toml").rows()] == [None] * 2


def test_another_release_continues_a_study_and_says_so(monkeypatch):
    run_study("fog.toml", "new.jsonl", workers=0)
    monkeypatch.setattr("qlearn.experiments.study.library_version", lambda: "9.0")
    results = run_study("fog.toml", "new.jsonl", trials=4, workers=0)
    assert (results.new_trials, results.releases["9.0"]) == (4, 4)
    assert "4 of these trials were run by qlearn" in str(results)


def test_keys_hold_no_name_of_a_class_or_an_attribute():
    """A change to these digests would hide every user's stored trials."""
    fog = {"kind": "offloading", "instances": ["fog"], "methods": ["qaa", QAA]}
    keys = [read_study(each).cells[0].key for each in ("arms.toml", "paid.toml")]
    assert keys == ["3067d1a848fbf4ffb6d12348", "9cc99d5a92d5efaa43ab684f"]
    assert {cell.key for cell in read_study(fog).cells} == {"af5b116018b481adaaa269ed"}


# The prices of ibm.hardware have changed, and other prices make other trials.
@pytest.mark.parametrize(("name", "repriced"), [("arms", 0), ("fog", 0), ("priced", 2)])
def test_a_study_of_version_2_opens_whole_and_keeps_its_trials(name, repriced, tmp_path):
    shutil.copytree(Path(__file__).with_name("version_2"), tmp_path, dirs_exist_ok=True)
    assert len(list(load_results(f"{name}.results.jsonl").rows())) == len(stored_rows(name))
    again = run_study(f"{name}.toml", workers=0)
    assert (again.new_trials, again.other_trials) == (repriced, repriced)
