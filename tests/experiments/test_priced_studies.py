import csv
from pathlib import Path

import pytest

import qlearn
from qlearn.experiments import load_results, run_study

PRICES = {"job": 2, "shot": 0.001, "unit": "USD"}
STUDY = {"kind": "identification", "instances": [[0.6, 0.3]], "methods": ["auto"], "trials": 2}
PAID = STUDY | {"devices": ["paid.toml"], "settings": {"max_cost": 5}, "total_cost": 10}


@pytest.fixture(autouse=True)
def profile(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("paid.toml").write_text(
        'plugin = "default.qubit"\nnoise = "any"\n[tariff]\njob = 2\nshot = 0.01\nunit = "USD"\n'
    )


@pytest.mark.parametrize(
    "study",
    [
        {},
        {"kind": "estimation", "instances": [0.3]},
        {"kind": "fixed-budget", "settings": {"max_cost": 5}},
        {"kind": "regret", "settings": {"horizon": 500}},
    ],
)
def test_each_kind_records_its_bill(study):
    results = run_study(STUDY | study | {"sweep": {"tariff": [PRICES]}}, workers=0)
    for row in results.rows():
        assert row["cost"] == pytest.approx(2 * row["jobs"] + 0.001 * row["shots"])
    assert {"cost", "jobs"} <= set(results.table()[0])
    assert "Costs are in USD" in str(load_results(results.path))


def test_a_file_sweeps_tariffs_and_exports_cells_without_one(tmp_path):
    Path("folder").mkdir()
    Path("paid.toml").rename("folder/paid.toml")
    Path("folder/s.toml").write_text(
        'kind = "estimation"\ninstances = [0.3]\nmethods = ["classical"]\ntrials = 1\n[sweep]\n'
        'tariff = ["null", "paid.toml", "ibm.hardware", { job = 1 }, { job = 4 }]\n'
    )
    results = run_study("folder/s.toml", workers=0)
    results.to_csv("rows.csv")
    rows = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    shots = [int(row["queries"]) for row in rows]
    assert [row["tariff"] for row in rows][3:] == ["job=1", "job=4"]
    assert rows[0]["cost"] == ""
    costs = [float(row["cost"]) for row in rows[1:]]
    jobs = [int(row["jobs"]) for row in rows[1:]]
    bills = [2 * jobs[0] + 0.01 * shots[1], 3.2 * jobs[1] + 1.6 * 253e-6 * shots[2], 1, 4]
    assert costs == pytest.approx(bills, rel=1e-3)
    assert "no cost" in str(results)
    assert "no score" not in str(results)


def test_trials_belong_to_the_prices_and_not_to_their_spelling():
    def new_trials(tariff):
        return run_study(STUDY | {"settings": {"tariff": tariff}}, workers=0).new_trials

    assert new_trials(PRICES) == 2
    assert new_trials(qlearn.Tariff(2.0, 0.001, unit="USD", date="2027-01-01")) == 0
    assert new_trials(PRICES | {"job": 3}) == 2


@pytest.mark.parametrize("kind", ["identification", "fixed-budget"])
def test_money_can_limit_a_paid_study_and_an_edit_cannot_spend_it_again(kind):
    spent = sum(row["cost"] for row in run_study(PAID | {"kind": kind}).rows())
    assert 4 < spent <= 10
    with pytest.raises(qlearn.InputError, match=f"have spent {spent:.2f} USD"):
        run_study(PAID | {"kind": kind, "seed": 1})


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (PAID | {"total_cost": None}, "may cost money"),
        (PAID | {"settings": {"budget": 50}}, "max_cost and total_cost"),
        (PAID | {"total_budget": 100}, "may cost money"),
        (PAID | {"trials": 3}, "Raise total_cost from 10.00 USD to 15.00 USD"),
        (PAID | {"sweep": {"tariff": [PRICES, PRICES | {"unit": "s"}]}}, "cannot add up"),
        (PAID | {"kind": "fixed-budget", "settings": {"max_cost": 1}}, "Raise max_cost"),
        (STUDY | {"settings": {"max_cost": 5}}, "needs prices"),
        (STUDY | {"settings": {"tariff": {"jobs": 1}}}, "Did you mean"),
        (STUDY | {"kind": "fixed-budget"}, "needs budget or max_cost"),
    ],
)
def test_bad_limits_are_refused_before_any_trial(study, message):
    with pytest.raises(qlearn.InputError, match=message):
        run_study(study, workers=0)
    assert not list(Path().rglob("*.journals"))
