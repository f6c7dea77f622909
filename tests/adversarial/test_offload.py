"""Traces as people save them, and the command."""

import json

import numpy as np
import pytest

import qlearn
from qlearn import InputError
from qlearn.base.tables import parse_number
from qlearn.environments import Trace

LOSSES = [[0.5, 0.25], [0.75, 0.1], [0.3, 0.9]]


@pytest.fixture
def write(tmp_path):
    def path_with(text):
        (path := tmp_path / "costs.csv").write_text(text, encoding="utf-8")
        return path

    return path_with


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n.5,.25\n.75,.1\n.3,.9\n",
        ".5 .25\n.75 .1\n.3 .9",
        "Costs\n.5,.25\n.75,.1\n.3,.9",
        "\ufeffCosts of May;;\r\n\r\nRound;a;b;\r\n5;0,5;0,25;\r\n\r\n6;0,75;0,1;\r\n9;0,3;0,9;",
        ",0,1\n0,.5,.25\n1,.75,.1\n2,.3,.9",
        "0,1\n.5,.25\n.75,.1\n.3,.9",
        "1,.5,.25\n2,.75,.1\n3,.3,.9",
        "hour,101,102\n22,.5,.25\n23,.75,.1\n0,.3,.9",
        "2024-05-01 10:00\t50%\t25%\n2024-05-01 10:05\t75%\t10%\n2024-05-01 10:10\t30%\t90%",
        "a,T,Time (s),note\n.5,.25,10,ok\n.75,.1,25,\n.3,.9,30,checked",
        "```\nwhen,a,b\nMon,.5,.25\nTue,.75,.1\nWed,.3,.9\nTotal,1.55,1.25\n```",
    ],
)
def test_forms_of_one_trace(text, write):
    assert Trace.read(write(text)).losses == pytest.approx(np.array(LOSSES))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n,3\n4,5", "row 3, column 1: the cell is empty"),
        ("a,b\n1,2\n3\n4,5", "row 3, column 2: the cell is empty"),
        (",7,4\n5,3,2\n4,5,6", "row 1, column 1: the cell is empty"),
        ("t,a,b\n1,1,2\n2,3,down", "row 3, column 3: 'down'"),
        ("a,b,c\n1 ms,2,3\n3 ms,4,5", "row 2, column 1: '1 ms'"),
        ("a,b,c\n5,2,NaN\n3,4,NaN", "row 2, column 3: 'NaN'"),
        ("a;b\n1,5;1.250\n2,5;3", "may be 1,250 or 1250"),
        ("a,a\n1,2", "2 columns named 'a'"),
        ("time,a\n1,2\n2,3", "one column of costs, beside time"),
        ("a,b\n", "no costs"),
        ("".join(f"{10 * row},1,2\n" for row in range(9)), "may be a time"),
    ],
)
def test_a_bad_trace_is_named(text, cause, write):
    with pytest.raises(InputError, match=cause):
        Trace.read(write(text))


def test_the_caller_can_say_what_the_first_column_is(write):
    path = write("".join(f"{10 * row},1,2\n" for row in range(9)))
    assert [Trace.read(path, index=index).arms for index in (True, False)] == [2, 3]


@pytest.mark.parametrize("cell", ["1,677.5", "1.677,5", "1\u00a0677,5", "1'677.5"])
def test_thousands_that_are_no_decimals_are_read(cell):
    assert parse_number(cell) == 1677.5


def test_json_has_what_simulate_gives(cli):
    options = "--trials", 5, "--rounds", 50, "--seed", 1, "--fog", "phases=none", "--arms", 7
    fields = json.loads(cli("offload", *options, "--json").out)
    fog = qlearn.environments.Fog(7, phases=None)
    expected = qlearn.simulate("qaa", fog, 1, trials=5, rounds=50)
    assert len(fields["policies"]) == 9
    assert fields["policies"]["QAA"]["regret"] == expected.mean[-1]
    assert fields["policies"]["QAA"]["standard_error"] == expected.standard_error[-1]


def test_a_trace_prints_its_map_and_plots(cli, write, tmp_path):
    path, plot = write("slice,a,b\n1,20,50\n2,30,40"), tmp_path / "regret.svg"
    run = cli("offload", "--trace", path, "--policy", "qaa,ucb", "--trials", 1, "--plot", plot)
    assert run.code == 0
    assert "loss = min(cost / 50, 1)" in run.out
    assert "Not read as costs: slice" in run.out
    assert "UCB" in plot.read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--trace", "missing.csv"], "Cannot read"),
        (["--policy", "exp4"], "Unknown policy"),
        (["--fog", "shares=fast"], "NAME=NUMBER"),
        (["--fog", "range_m=-1"], "range_m must be"),
        (["--cap", 2], "--trace"),
    ],
)
def test_bad_options_are_named(options, cause, cli):
    run = cli("offload", *options)
    assert (run.code, run.out) == (2, "")
    assert cause in run.err
