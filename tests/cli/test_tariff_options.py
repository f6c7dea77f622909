import json
from pathlib import Path

import pytest

MEANS = "--means", "0.5,0.3"
PRICES = "--tariff", "job=2, shot=0.001,unit=QPU seconds"


@pytest.mark.parametrize(
    "command", [("best-arm", *MEANS), ("estimate", "--mean", 0.3), ("likeliest-best", *MEANS)]
)
def test_a_command_bills_by_the_tariff_and_keeps_to_max_cost(cli, command):
    run = cli(*command, *PRICES, "--max-cost", 5, "--device", "exact", "--seed", 1, "--json")
    fields = json.loads(run.out)
    assert fields["cost"] == pytest.approx(2 * fields["jobs"] + 0.001 * fields["shots"])
    assert 2 < fields["cost"] <= 5
    assert fields["unit"] == "QPU seconds"


def test_a_profile_gives_its_tariff_to_plans(cli):
    plan = cli("best-arm", *MEANS, "--dry-run", "--gap", 0.1, "--tariff", "ibm.hardware").out
    assert "one fixed job" in plan
    assert plan.count("USD") == 3
    worth = cli("worth-it", *MEANS, "--tariff", "ibm.hardware", "--max-cost", 4, "--runs", 2).out
    assert "runs within 4.00 USD" in worth


@pytest.mark.parametrize("command", [("best-arm",), ("threshold", 0.5)])
def test_a_gap_is_refused_without_a_dry_run(cli, command):
    assert "--gap goes with --dry-run" in cli(*command, *MEANS, "--gap", 0.1).err


def test_a_table_of_counts_gets_the_price_of_its_next_job(cli, tmp_path):
    (table := Path(tmp_path, "counts.csv")).write_text("arm,successes,shots\na,51,100\nb,49,100\n")
    assert json.loads(cli("best-arm", table, *PRICES, "--json").out)["next_cost"] > 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--tariff", "3.2"), "does not say what it is the price of"),
        (("--tariff", "job=3,2"), "with decimal points"),
        (("--tariff", "jobs=3"), "Did you mean"),
        (("--tariff", "job=1,JOB=2"), "twice"),
        (("--tariff", "job=free"), "job must be"),
        (("--tariff", "job=-1"), "job must be"),
        (("--tariff", "lightning.qubit"), "has no [tariff]"),
        (("--max-cost", 5), "needs prices"),
        ((*PRICES, "--max-cost", 1), "costs 2.00 QPU seconds. Raise max_cost"),
        ((), "Say how much to spend"),
    ],
)
def test_bad_prices_are_refused(cli, options, message):
    assert message in cli("likeliest-best", *MEANS, "--device", "exact", *options).err


def test_a_dry_run_writes_its_plot(cli, tmp_path):
    for command in ("best-arm", *MEANS), ("estimate", "--mean", 0.3):
        plot = tmp_path / f"{command[0]}.svg"
        assert cli(*command, "--dry-run", "--tariff", "ibm.hardware", "--plot", plot).code == 0
        assert plot.exists()
