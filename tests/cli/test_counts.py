"""Tables of observed counts."""

import json

import pytest

import qlearn

HEADER = "job,circuit,successes,shots\n"
FIRST = "1,a,412,500\n1,b,398,500\n1,c,301,500\n"
SECOND = "2,a,1660,2000\n2,b,1540,2000\n"


@pytest.fixture
def table(tmp_path):
    def write(text, name="counts.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_a_few_shots_decide_nothing(cli, table):
    ran = cli("best-arm", table("layout,fidelity,shots\nline,0.25,8\nring,0.5,8\n"))
    assert ran.code == 0
    assert "undecided: the counts so far do not show which has the highest fidelity" in ran.out
    assert "Shots of the next job" in ran.out


def test_the_next_job_is_the_one_that_a_race_asks_for(cli, table):
    race = qlearn.Race(["a", "b", "c"], m=2, rank="lowest", delta=0.01)
    race.tell({"a": (412, 500), "b": (398, 500), "c": (301, 500)})
    options = "--top", 2, "--rank", "lowest", "--delta", 0.01, "--json"
    result = json.loads(cli("best-arm", table(HEADER + FIRST), *options).out)
    assert result["next_job"] == race.ask() != {}


def test_jobs_may_be_rows_or_files(cli, table):
    whole = cli("best-arm", table(HEADER + FIRST + SECOND))
    assert "separated: a has the highest rate of successes" in whole.out
    assert "next job" not in whole.out
    parts = table(HEADER + FIRST, "1.csv"), table(HEADER + SECOND, "2.csv")
    assert cli("best-arm", *parts).out == whole.out


def test_an_id_is_one_job_in_whichever_files_it_stands(cli, table):
    first, both = table(HEADER + FIRST, "first.csv"), table(HEADER + FIRST + SECOND, "both.csv")
    whole = cli("best-arm", both).out
    assert cli("best-arm", first, both).out == whole
    rows = (FIRST + SECOND).splitlines(keepends=True)
    by_arm = [table(HEADER + "".join(r for r in rows if arm in r), f"{arm}.csv") for arm in "abc"]
    assert cli("best-arm", *by_arm).out == whole
    other = table(HEADER + SECOND.replace("2,", "1,"), "other.csv")
    assert "gives 'a' 412 of 500 shots in the job '1'" in cli("best-arm", first, other).err


def test_a_copy_under_another_id_or_none_is_refused(cli, table):
    first, again = table(HEADER + SECOND), SECOND.replace("2,", "02,")
    for text in HEADER + again, (HEADER + SECOND).replace("job,", "").replace("2,", ""):
        assert (
            "copy.csv repeats the very counts"
            in cli("best-arm", first, table(text, "copy.csv")).err
        )
    assert "8,000 queries" in cli("best-arm", table(HEADER + SECOND + again)).out


def test_skip_settles_which_column_names_the_arms(cli, table):
    path = table("job,chip,ansatz,hits,shots\n1,x,a,80,99\n1,y,b,9,99\n2,y,a,81,99\n2,x,b,8,99")
    assert "any of 'chip', 'ansatz'" in cli("best-arm", path).err
    assert "separated: a" in cli("best-arm", path, "--skip", "chip").out


def test_a_slip_in_a_name_makes_no_new_arm_or_job(cli, table):
    assert "may be one arm" in cli("best-arm", table(HEADER + FIRST + SECOND.upper())).err
    resaved = HEADER + "1,01,4,9\n1,02,5,9\n2,1,4,9\n2,2,6,9\n"
    assert "'circuit 01' and 'circuit 1' may be one arm" in cli("best-arm", table(resaved)).err
    assert "no arms' names" in cli("best-arm", table("job,successes,shots\n1,4,9\n1,5,9\n")).err
    assert "separated: A" in cli("best-arm", table(HEADER + "x,a,1,99\nX,A,90,99\n")).out


def test_it_says_why_jobs_of_one_arm_decide_nothing(cli, table):
    ran = cli("best-arm", table(HEADER + "1,a,900,1000\n2,b,100,1000\n"))
    assert "undecided" in ran.out
    assert "In 2 of the 2 jobs only one arm ran" in ran.out


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--budget", 100], "--budget is for a run"),
        (["--method", "top-two"], "--method is for a run"),
        (["--dry-run"], "--dry-run is for a run"),
        (["./counts.csv"], "given twice"),
        (["means.csv"], "means.csv has no column of shots"),
        (["errors.csv"], "different things"),
    ],
)
def test_what_cannot_be_honoured_is_refused(cli, table, tmp_path, monkeypatch, more, message):
    monkeypatch.chdir(tmp_path)
    table("d,0.5\n", "means.csv"), table("circuit,errors,shots\na,5,10\n", "errors.csv")
    ran = cli("best-arm", table(HEADER + FIRST), *more)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err
