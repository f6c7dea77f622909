"""Traces as people save them, and the command."""

import json

import numpy as np
import pytest

import qlearn
from qlearn import InputError
from qlearn.base.io.tables import parse_number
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
        "a,b,Average (s)\n.5,.25,.4\n.75,.1,.4\n.3,.9,.6",
        "a,b,total cost,avg_cost\n.5,.25,.75,.38\n.75,.1,.85,.42\n.3,.9,1.2,.6",
        "edge mean,fog mean\n.5,.25\n.75,.1\n.3,.9",
        "t,who,cost\n1,b,.25\n1,a,.5\n2,a,.75\n2,b,.1\n3,b,.9\n3,a,.3",
        "cost,who,status\n.5,a,ok\n.75,a,ok\n.3,a,slow\n.25,b,ok\n.1,b,ok\n.9,b,slow",
        "10.0.0.1,.5\n10.0.0.2,.25\n10.0.0.1,.75\n10.0.0.2,.1\n10.0.0.1,.3\n10.0.0.2,.9",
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
        ("a,b\n20,-1\n21,30\n19,-1", "-1 stands in 2 cells.*--failure -1"),
        ("a,b\n20,9999\n21,30\n19,40", "--failure 9999"),
        ("a,b\n20,timeout\n21,30", "--failure 'timeout'"),
        ("a,b,Schnitt\n20,31,25.5\n90,30,60\n10,70,40", "'Schnitt' looks like an average"),
        ("a,b,rolling mean\n20,31,22\n90,30,33\n10,70,44", "looks like an average"),
        ("who,ms,kb\nb,1,7\na,2,8\nb,3,7\na,1,9", "providers are a, b. Say with --column"),
        ("server,ms\n7,1\n9,2\n7,3\n9,5", "--by 'server'"),
        ("t,gpu,ms\n0,7,1\n0,9,2\n1,7,3\n1,9,5", "--by 'gpu'"),
        ("who,zone,ms\na,x,1\nb,x,2\na,y,3\nb,y,5", "any of 'who', 'zone'"),
        ("who,ms\na,1\nb,2\nA,3\nb,5\na,2", "row 4, column 1: 'A' may be 'a'"),
        ("who,ms\na,1\nb,2\nc,3\nb,5\na,2\na,1", "no other row has the provider 'c'"),
        ("t,who,ms\n0,a,1\n0,b,2\n1,a,3\n2,a,5\n2,b,2", "no row for 'b' at '1'"),
        ("".join(f"{10 * row},1,2\n" for row in range(9)), "may be a time"),
    ],
)
def test_a_bad_trace_is_named(text, cause, write):
    with pytest.raises(InputError, match=cause):
        Trace.read(write(text))


@pytest.mark.parametrize(
    ("text", "reading", "losses"),
    [
        ("a,b\n2,-1\n4,1", {"failure": -1}, [[0.25, 1], [0.5, 0.125]]),
        ("a,b\n2,Down\n4,", {"failure": ["down", ""]}, [[0.25, 1], [0.5, 1]]),
        ("a,b\n3,-1\n1,1", {"failure": []}, [[1, 0], [0.5, 0.5]]),
        ("a,b,c\n.1,.2,.3\n.4,.5,.6", {"column": ["c", 1]}, [[0.3, 0.1], [0.6, 0.4]]),
        ("a,b,c\n.1,.2,.3\n.4,.5,.6", {"skip": "b"}, [[0.1, 0.3], [0.4, 0.6]]),
        ("gpu,s\n7,.1\n9,.2\n7,.3\n9,.5", {"by": "gpu"}, [[0.1, 0.2], [0.3, 0.5]]),
        ("who,s,kb\nb,.1,7\na,.2,8\nb,.3,7\na,.4,9", {"column": "s"}, [[0.2, 0.1], [0.4, 0.3]]),
        ("t,who,s\n0,a,.1\n0,b,.2\n1,a,.3", {"failure": ""}, [[0.1, 0.2], [0.3, 1]]),
        (
            "who,s\na,.1\nb,.2\na,.3\na,.4\nb,.5\na,.6",
            {},
            [[0.1, 0.2], [0.3, 0.2], [0.4, 0.5], [0.6, 0.5]],
        ),
    ],
)
def test_the_caller_settles_how_a_trace_is_read(text, reading, losses, write):
    assert Trace.read(write(text), **reading).losses == pytest.approx(np.array(losses))


def test_a_trace_of_several_blocks_keeps_its_order_and_its_line_numbers(write):
    costs = np.random.default_rng(0).random((2500, 2))
    text = "".join(f"{left},{right}\n" for left, right in costs.tolist())
    assert (Trace.read(write(text)).losses == costs).all()
    with pytest.raises(InputError, match="row 2502, column 2"):
        Trace.read(write(text + "\n0.5,x"))


def test_a_long_trace_with_failures_on_the_command_line(cli, write):
    path = write("who,ms,kb\n" + "near,20,7\nfar,-1,9\n" * 3)
    out = cli("offload", "--trace", path, "--column", "ms", "--failure", -1, "--trials", 1).out
    assert "Providers: far, near." in out
    assert "min(ms / 40, 1), which clips 0% of the costs; the 50% that failed have loss 1" in out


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


def test_the_command_and_a_study_take_the_options_of_a_simulation(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"memory": 20, "floor": 0.01, "delay": 2, "untold": 0.3, "against": "moment"}
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    size = "--policy", "exp3", "--trials", 3, "--rounds", 60, "--seed", 1
    shown = json.loads(cli("offload", *size, *flags, "--no-range", "--json").out)
    run = qlearn.simulate("exp3", "fog", 1, trials=3, rounds=60, loss_range=None, **options)
    assert shown["policies"]["Exp3"]["regret"] == run.mean[-1]
    assert "best provider of each round" in cli("offload", *size, *flags).out

    settings = options | {"loss_range": "none", "rounds": 20, "batch": 1}
    study = {"kind": "offloading", "methods": ["qaa"], "trials": 1, "settings": settings}
    (row,) = qlearn.run_study(
        study | {"environments": [[[7.0, 9.0], [9.0, 7.0]] * 10]}, workers=0
    ).rows()
    assert row["loss"] - row["regret"] == pytest.approx(7 * 20)


@pytest.mark.parametrize("times", [(30, 20, 10), ("2025-02-11", "2025-02-03", "2025-01-28")])
def test_a_trace_with_its_newest_row_first_is_refused(write, times):
    path = write("time,a,b\n{},.5,.25\n{},.75,.1\n{},.3,.9".format(*times))
    with pytest.raises(InputError, match="newest row seems to come first"):
        Trace.read(path)
    assert Trace.read(path, skip="time").losses == pytest.approx(np.array(LOSSES))
