"""A device that is not known to be local. Here it is a simulator whose profile does not say so."""

from pathlib import Path

import pytest

import qlearn
from qlearn.backends.drivers.target import Target
from qlearn.experiments import run_study

STUDY = {
    "kind": "estimation",
    "instances": [0.3],
    "methods": ["classical"],
    "devices": ["paid.toml"],
    "trials": 2,
    "settings": {"epsilon": 0.2, "budget": 50},
    "total_budget": 100,
}
FOG = STUDY | {"kind": "offloading", "instances": ["fog"], "methods": ["qaa"]}
PRICED_FOG = FOG | {
    "settings": {"rounds": 3, "tariff": {"job": 2}, "max_cost": 7},
    "total_budget": None,
    "total_cost": 14,
}
ARMS = STUDY | {"instances": [[0.3, 0.6]], "methods": ["auto"]}


@pytest.fixture
def shots(tmp_path, monkeypatch):
    """The shots of each circuit that this process sends to a device."""
    monkeypatch.chdir(tmp_path)
    Path("paid.toml").write_text('plugin = "default.qubit"\nnoise = "none"\n')
    sent, compile_job = [], Target.compile

    def counted(self, tasks):
        sent.extend(task.tape.shots.total_shots for task in tasks)
        return compile_job(self, tasks)

    monkeypatch.setattr(Target, "compile", counted)
    return sent


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (STUDY | {"settings": {"epsilon": 0.2}}, "may cost money"),
        (STUDY | {"total_budget": None}, "may cost money"),
        (STUDY | {"trials": 3}, "Raise total_budget from 100 to 150"),
        (STUDY | {"methods": ["classical", "clasical"], "total_budget": 999}, "Did you mean"),
        (FOG | {"settings": {"rounds": 5}}, "may cost money"),
        (FOG | {"settings": {"rounds": 5, "budget": 4}}, "may take 5 shots"),
        (PRICED_FOG | {"settings": PRICED_FOG["settings"] | {"max_cost": 5}}, "may cost 6.00"),
        (PRICED_FOG | {"total_cost": 13}, "Raise total_cost from 13.00 to 14.00"),
        (ARMS | {"kind": "regret", "settings": {"horizon": 51}}, "from 100 to 102"),
        (ARMS | {"kind": "fixed-budget", "settings": {"budget": 51}}, "from 100 to 102"),
        (ARMS | {"kind": "identification", "settings": {"budget": 51}}, "from 100 to 102"),
    ],
)
def test_nothing_is_spent_on_a_study_that_is_refused(study, message, shots):
    with pytest.raises(qlearn.InputError, match=message):
        run_study(study)
    assert not shots


def test_an_oracle_cannot_bring_its_own_paid_device_past_the_total(shots):
    oracle = qlearn.Oracle.bernoulli(0.3, device="paid.toml")
    with pytest.raises(qlearn.InputError, match="may cost money"):
        run_study(STUDY | {"instances": [oracle], "devices": ["exact"], "total_budget": None})
    assert not shots


def test_each_shot_is_paid_once_and_an_edit_cannot_spend_the_total_again(shots):
    results = run_study(STUDY, workers=2)
    spent = sum(row["queries"] for row in results.rows())
    assert 0 < spent == sum(shots) <= 100

    # As if the run had been killed after the last job, and before its trial was stored.
    rows, lines = list(results.rows()), results.path.read_text().splitlines(keepends=True)
    results.path.write_text("".join(lines[:-1]))
    assert list(run_study(STUDY).rows()) == rows
    with pytest.raises(qlearn.InputError, match=f"have spent {spent}"):
        run_study(STUDY | {"seed": 1})
    assert sum(shots) == spent


def test_a_policy_pays_for_the_wanted_trials_only(shots):
    run_study(FOG | {"settings": {"rounds": 3, "budget": 3}})
    assert shots == [1] * 6


def test_an_offloading_trial_states_its_cost_and_pays_for_no_round_twice(shots, monkeypatch):
    with monkeypatch.context() as patch:
        compile_job = Target.compile

        def interrupted(self, tasks):
            if len(shots) == 2:
                raise KeyboardInterrupt
            return compile_job(self, tasks)

        patch.setattr(Target, "compile", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run_study(PRICED_FOG, "fog.jsonl")
    results = run_study(PRICED_FOG, "fog.jsonl")
    assert shots == [1] * 6
    assert [(row["cost"], row["jobs"]) for row in results.rows()] == [(6, 3)] * 2
    assert "cost" in str(results)
    with pytest.raises(qlearn.InputError, match=r"have spent 12\.00"):
        run_study(PRICED_FOG | {"trials": 3}, "fog.jsonl")
