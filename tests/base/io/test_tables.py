"""Tables with a row for each arm, as people save them."""

import json

import pytest

import qlearn
from qlearn.base.io.counts_table import read_counts
from qlearn.base.io.means_table import read_means

SURE = ("--delta", "1e-5", "--seed", "0", "--device", "exact")
ERRORS = "Qubit,Gate error\n3,0.3\n4,0.7\n5,0.05\n"


@pytest.fixture
def write(tmp_path):
    def path_with(text, name="t.csv"):
        (path := tmp_path / name).write_bytes(text.encode())
        return path

    return path_with


@pytest.mark.parametrize(
    "text",
    [
        "a,0.5\nb,0.25\n",
        "a 0.5\nb   0.25",
        "\ufeffName,Mean\r\na,0.5\r\n\r\nb,0.25\r\n,\r\n",
        "My arms\n\nname;mean\na;0,5\nb;0,25\n",
        "name\tmean\na\t50%\nb\t25%\n",
        "mean,name\n0.5,a\n.25,b\n",
        "name,error rate,Mean,notes\na,0.1,0.5,new\nb,0.9,2.5e-1,old\n",
        ",name,score\n0,a,0.5\n1,b,0.25\n",
        "name,Fidelity [%]\na,50\nb,25%\n",
        "name,depth,Mean (%)\na,3,50\nb,4,25\n",
        "name,95% lower bound\na,0.5\nb,0.25\n",
    ],
)
def test_tables_as_people_save_them(write, text):
    assert read_means(write(text)).means == {"a": 0.5, "b": 0.25}


def test_spaces_in_names_are_no_separators(write):
    means = read_means(write("p=1 rx ry rz,0.5\np=2 rx ry rz,0.25")).means
    assert means == {"p=1 rx ry rz": 0.5, "p=2 rx ry rz": 0.25}


@pytest.mark.parametrize("column", ["score", " SCORE", 3, "3"])
def test_a_column_is_named_by_its_heading_or_number(write, column):
    path = write("name,mean,Score\na,0.1,0.5\nb,0.9,0.25\n")
    means, columns = read_means(path, column)
    assert (columns.heading, means) == ("Score", {"a": 0.5, "b": 0.25})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,\nb,0.2\nc,0.3\n", "row 1, column 2"),
        ("a,0.5x\nb,0.2\nc,0.3\n", "row 1, column 2"),
        ("name,mean\na,0.5\nb,high\n", "row 3, column 2"),
        ("name,mean\na,0,5\nb,0,25\n", "column 3 has a number and no heading"),
        ("a,0.5\na,0.2\n", "twice"),
        ("a,0.1\nb,0.2\nTotal,0.3\n", "looks like a summary"),
        ("a,O.9\nb,0.2\nc,0.3\n", "row 1, column 2"),
        ("a,50\nb,20\n", "outside"),
        ("a,0.5,0.1\nb,0.2,0.3\n", "2 columns of numbers"),
        ("name,score,failure rate\na,0.9,0.1\nb,0.7,0.3\n", "'score', 'failure rate'. Say which"),
        ("angle,fidelity\n0.1,0.9\n0.2,0.7\n", "'angle', 'fidelity'. Say which"),
        ("name,mean\n", "no row with a number"),
        ("name,mean,Shots\na,0.5,20\nb,0.7,20\n", "observed counts"),
        ("name,successes,n_shots\na,5,20\nb,7,20\n", "observed counts"),
        ("a,0.5\n" * 5 + "b," * 500, "row 6 has 500 cells"),
    ],
)
def test_doubtful_tables_are_refused(write, text, message):
    with pytest.raises(qlearn.InputError, match=message):
        read_means(write(text))


@pytest.mark.parametrize(
    ("text", "jobs"),
    [
        ("name,rate,shots\na,0.333,3\nb,75%,20", [{"a": (1, 3), "b": (15, 20)}]),
        ("timestamp,name,good,shots\n9:00,a,1,3\n9:05,b,15,20", [{"a": (1, 3), "b": (15, 20)}]),
        ("job,backend,name,good,shots\n1,fez,a,1,3\n1,fez,b,15,20", [{"a": (1, 3), "b": (15, 20)}]),
        ("job,name,depth,hits,shots\n1,a,7,2,3\n2,a,8,2,3", [{"a": (2, 3)}, {"a": (2, 3)}]),
        ("name,% correct,shots\na,30,500\nb,9,2000", [{"a": (150, 500), "b": (180, 2000)}]),
        ("name,loss_pct,shots\na,0.2,500\nb,1,2000", [{"a": (1, 500), "b": (20, 2000)}]),
        ("name,successes,shots\na,100%,500\nb,0%,20", [{"a": (500, 500), "b": (0, 20)}]),
        ("name,score,shots\na,30,500\nb,190,2000", [{"a": (30, 500), "b": (190, 2000)}]),
        ("p,hits,shots\n2.50,1,3\n2.5,2,3", [{"p 2.50": (1, 3), "p 2.5": (2, 3)}]),
        ("name,note,hits,shots\n007,new,1,3\nb,old,2,3", [{"007": (1, 3), "b": (2, 3)}]),
        ("shots,name,good\n3,a,1\n20,b,15", [{"a": (1, 3), "b": (15, 20)}]),
        ("name,successes,rate,shots\na,1,0.1,10\nb,0,0,10", [{"a": (1, 10), "b": (0, 10)}]),
        (
            "job,qubit,successes,shots\nx,0,1,3\ny,0,2,9\nx,1,3,3",
            [{"qubit 0": (1, 3), "qubit 1": (3, 3)}, {"qubit 0": (2, 9)}],
        ),
    ],
)
def test_counts_are_read_as_counts(write, text, jobs):
    assert [job.counts for job in read_counts([write(text)]).jobs] == jobs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,successes,shots\na,11,10\nb,3,10", "row 2, column 2: '11' is no whole number from"),
        ("name,successes,shots\na,-1,10\nb,3,10", "row 2, column 2"),
        ("name,successes,shots\na,1,10\nb,3,9.5", "row 3, column 3"),
        ("name,rate,shots\na,0.55,10\nb,0.3,10", "no share of that row's shots"),
        ("name,good,shots\na,1,10\nb,0,10", "one success or a rate"),
        ("name,successes,shots\na,1,10\na,3,10", "column headed job"),
        ("job,name,successes,shots\n1,a,1,10\n1,a,3,10", "has that arm twice"),
        ("time,name,good,shots\n9:00,a,2,9\n9:01,b,3,9\n9:02,a,4,9", "'a' is there twice"),
        ("run,name,good,shots\n1,a,2,9\n1,b,3,9\n2,a,4,9", "'a' is there twice"),
        ("job,name,good,shots\n1,a,2,9\n1,b,3,9\nTotal,,5,18", "'Total' looks like a summary"),
        ("name,fidelity,shots\na,91,500\nb,88,200", "'91' may be successes or per cent"),
        ("name,successes,shots\na,100%,500\nb,88,200", "a rate among counts"),
        ("name,error (ppm),shots\na,200,5000\nb,400,5000", "seems to scale"),
        ("name,error ×10⁻³,shots\na,0.2,5000\nb,0.4,5000", "seems to scale"),
        ("name,rate,shots (k)\na,0.2,5\nb,0.4,5", "seems to scale"),
        ("name,kept,mean,shots\na,10,0.2,500\nb,20,0.4,500", "shares of 'kept' or of 'shots'"),
        ("name;hits;shots\na;1.000;2.000\nb;3.000;4.000", "may have a thousands separator"),
        ("name,rate,shots\na,0.7,10\nb,0.6,10\nSum,1.3,20", "'Sum' looks like a summary"),
        ("chip,ansatz,hits,shots\nx,a,2,9\ny,b,3,9", "any of 'chip', 'ansatz'"),
        (
            "job,ansatz,qubit,hits,shots\n1,a,0,2,9\n1,b,1,3,9\n2,a,1,2,9\n2,b,0,3,9",
            "any of 'ansatz', 'qubit'",
        ),
        ("name,expval,shots\na,0.1,1000\nb,0.2,1000", "expectation value is no rate"),
        ("name,<ZZ>,shots\na,0.1,1000\nb,0.2,1000", "expectation value is no rate"),
    ],
)
def test_bad_counts_are_refused(write, text, message):
    with pytest.raises(qlearn.InputError, match=message):
        read_counts([write(text)])


@pytest.mark.parametrize("command", [("best-arm",), ("likeliest-best", "--budget", 3000)])
@pytest.mark.parametrize(("rank", "arm"), [("highest", "qubit 4"), ("lowest", "qubit 5")])
def test_the_verdict_names_the_column_and_the_direction(cli, write, command, rank, arm):
    out = cli(*command, write(ERRORS), "--rank", rank, "--seed", 0, "--device", "exact").out
    (verdict,) = (line for line in out.splitlines() if f"the {rank} Gate error" in line)
    assert arm in verdict
    assert "simulated as coins" in out


def test_a_column_is_chosen_on_the_command_line(cli, write):
    path = write("name,score,failure rate\na,0.9,0.1\nb,0.4,0.6\n")
    assert cli("best-arm", path).code == 2
    result = json.loads(cli("best-arm", path, "--column", "score", "--json", *SURE).out)
    assert (result["arm"], result["quantity"]) == ("a", "score")
    assert "no columns named 'scroe'" in cli("best-arm", path, "--column", "scroe").err
    assert "is for a table" in cli("best-arm", "--means", "0.1,0.2", "--column", "score").err


@pytest.mark.parametrize(
    "text",
    [
        "arm,patients,cured\nx,12,0.25\ny,12,0.75",
        "patients,arm,cured\n12,x,0.25\n16,y,0.75",
        'arm,patients,cured\nx,"1,000",0.25\ny,"1,200",0.75',
    ],
)
def test_what_may_be_a_sample_size_is_not_passed_over(cli, write, text):
    path = write(text)
    ran = cli("best-arm", path, "--column", "cured")
    assert (ran.code, ran.out) == (2, "")
    assert "'patients' may be the number of trials" in ran.err
    assert "separated: y" in cli("best-arm", path, "--skip", "patients", *SURE).out


def test_the_result_names_the_columns_that_were_not_read(cli, write):
    means = write(",name,chip,depth,mean\n0,a,x,12,0.9\n1,b,y,30,0.2")
    assert "not read: 'chip', 'depth'." in cli("best-arm", means, *SURE).out
    counts = write("name,successes,kept,shots\na,5,8,10\nb,2,3,10")
    assert "not read: 'kept'." in cli("best-arm", counts).out


def test_tables_of_different_things_are_not_ranked_together(cli, write):
    ran = cli("best-arm", write(ERRORS), write("name,fidelity\na,0.9", "other.csv"))
    assert "'Gate error', 'fidelity'" in ran.err
