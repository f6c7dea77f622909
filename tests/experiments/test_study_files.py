"""What a study may say, and what it is told when it says something else."""

import numpy as np
import pytest

import qlearn
from qlearn.arms.strong import StrongOracle
from qlearn.experiments import run_study
from qlearn.instances import INSTANCES

STUDY = {"kind": "identification", "instances": [[0.3, 0.6]], "methods": ["q-elim"], "trials": 2}
FOG = {"kind": "offloading", "instances": ["fog"], "methods": ["qaa"], "settings": {"rounds": 20}}
REGRET = STUDY | {"kind": "regret", "methods": ["q-ucb"], "settings": {"horizon": 1000}}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(study, results=None):
    return run_study(study, results, workers=0)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (STUDY | {"trails": 5}, "Did you mean 'trials'"),
        (STUDY | {"kind": "identificaton"}, "Did you mean 'identification'"),
        (STUDY | {"kind": None}, "Say what the study is"),
        (STUDY | {"version": 2}, "newer qlearn"),
        (STUDY | {"trials": "many"}, "trials must be a whole number"),
        (STUDY | {"settings": {"detla": 0.1}}, "Did you mean 'delta'"),
        (STUDY | {"settings": {"delta": 2}}, "delta must be"),
        (STUDY | {"settings": {"budget": -1}}, "budget must be"),
        (STUDY | {"settings": {"seed": 1}}, "Move it above"),
        (STUDY | {"rank": "lowest"}, "rank is a setting. Move it under"),
        (STUDY | {"sweep": {"delta": [0.1, 7]}}, "delta must be"),
        (STUDY | {"sweep": {"delta": [0.1, 0.1]}}, "each of its values once"),
        (STUDY | {"sweep": {"delta": [0.1]}, "settings": {"delta": 0.2}}, "in both"),
        (STUDY | {"sweep": {"budget": range(1, 200), "max_depth": range(1, 200)}}, "Split it"),
        (STUDY | {"methods": ["q-elim", "q-elin"]}, "Did you mean 'q-elim'"),
        (STUDY | {"methods": ["q-elim", "q-elim"]}, "its own name"),
        (STUDY | {"methods": []}, "is empty"),
        (STUDY | {"methods": [{"method": "q-elim", "estimater": "qpe"}]}, "'estimator'"),
        (STUDY | {"methods": [{"methd": "q-elim"}]}, "needs the key method"),
        (STUDY | {"methods": ["absent.py:identify"]}, "no file"),
        (STUDY | {"instances": ["seting 1"]}, "Did you mean 'setting 1'"),
        (STUDY | {"instances": [0.3, 0.6]}, "brackets of their own"),
        (STUDY | {"instances": [[0.3, 1.6]]}, "between 0 and 1"),
        (STUDY | {"instances": [{"arms": [0.3, 0.6], "nmae": "x"}]}, "Did you mean 'name'"),
        (STUDY | {"devices": ["lightning.qbit"]}, "Did you mean 'lightning.qubit'"),
        (STUDY | {"kind": "estimation"}, "one mean"),
        (STUDY | {"settings": {"strong": "yes"}}, "true or false"),
        (STUDY | {"kind": "fixed-budget", "methods": ["auto"]}, "needs budget"),
        (REGRET | {"settings": {"horizon": 0.5}}, "horizon must be"),
        (REGRET | {"methods": ["ucb"]}, "Did you mean"),
        (REGRET | {"devices": ["noisy.mixed"]}, "confidently wrong"),
        (FOG | {"methods": [{"method": "exp3", "etta": 1}]}, "no setting 'etta'"),
        (FOG | {"methods": [{"method": "qaa", "device": "ionq.hardware"}]}, "cannot set device"),
        (FOG | {"instances": [{"environment": "fog", "arm": 3}]}, "'arm'"),
        (FOG | {"instances": [np.zeros((3, 20, 2))]}, "draws its own trials"),
        (FOG | {"settings": {"rounds": 0}}, "rounds must be"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(study, message, tmp_path):
    with pytest.raises(qlearn.InputError, match=message):
        run(study)
    assert not list(tmp_path.iterdir())


def test_a_file_gives_what_its_dict_gives_from_any_folder(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/means.csv").write_text("name;mean\na;0,3\nb;0,6\n")
    (tmp_path / "elsewhere/my.toml").write_text(
        'Kind = "Identification"\ntrials = 3\ninstances = "means.csv"\n'
        '[[methods]]\nmethod = "q-elim"\nestimator = "classical"\n[settings]\nmax-depth = 9\n'
    )
    twin = STUDY | {
        "trials": 3,
        "instances": {"means": {"arms": {"a": 0.3, "b": 0.6}}},
        "methods": [{"method": "q-elim", "estimator": "classical"}],
        "settings": {"max_depth": 9},
    }
    from_file = run("elsewhere/my.toml")
    assert from_file.path == tmp_path / "elsewhere/my.results.jsonl"
    assert list(from_file.rows()) == list(run(twin).rows())
    assert run(twin, from_file.path).new_trials == 0


def test_the_grid_is_whole_and_a_method_overrides_the_settings():
    methods = {"shared": "tapered", "own": {"method": "tapered", "delta": 0.001}}
    study = {"kind": "estimation", "instances": [0.2, 0.7], "methods": methods, "trials": 2}
    results = run(study | {"settings": {"delta": 0.1}, "sweep": {"epsilon": [0.1, 0.01]}})
    assert len(results.summaries) == 8
    for method, delta in ("shared", 0.1), ("own", 0.001):
        for epsilon in 0.1, 0.01:
            alone = qlearn.estimate(0.7, epsilon, delta, "tapered", device="exact")
            cell = results.summary(method, "mean 0.7", epsilon=epsilon)
            assert cell.mean["queries"] == alone.queries


def first_arm(arms, goal, rng):
    arms.measure([qlearn.Request(0, qlearn.Amplified(3), 2)])
    values = np.eye(len(arms))[0]
    yield qlearn.Standing(values, values, values, "separated")


def test_arms_are_shuffled_and_a_wrong_answer_is_scored_as_wrong():
    means = INSTANCES["setting 4"]
    study = STUDY | {"instances": ["setting 4"], "methods": [first_arm], "trials": 80}
    rows = list(run(study).rows())
    assert {row["chosen"] for row in rows} == set("012345")
    for row in rows:
        assert row["queries"] == 6
        assert row["correct"] == (row["chosen"] == "0")
        assert row["shortfall"] == pytest.approx(0.5 - means[int(row["chosen"])])


def test_a_tie_within_the_tolerance_is_correct():
    study = STUDY | {"instances": [[0.5, 0.499]], "settings": {"tolerance": 0.1}, "trials": 30}
    rows = list(run(study).rows())
    assert any(row["shortfall"] for row in rows)
    assert all(row["correct"] for row in rows)


def test_an_estimate_is_scored_against_the_true_mean():
    def guess(arms, which, epsilon, delta, rng):
        return [qlearn.Interval(0.25, 0.2, 0.3)]

    study = {"kind": "estimation", "instances": [0.28, 0.4], "methods": [guess], "trials": 1}
    scores = [(row["covered"], round(row["error"], 9)) for row in run(study).rows()]
    assert scores == [(True, 0.03), (False, 0.15)]


def test_a_strong_oracle_is_built_on_request_or_taken_as_given():
    means = {"a": 0.1, "b": 0.8, "c": 0.2}
    methods = {"weak": "auto", "built": "strong", "single": {"method": "q-elim", "strong": True}}
    results = run(STUDY | {"instances": [means], "methods": methods})
    used = {cell.method: cell.mean["strong_queries"] > 0 for cell in results.summaries}
    assert used == {"weak": False, "built": True, "single": False}

    given = run(STUDY | {"instances": [StrongOracle(means)], "methods": ["strong"]})
    assert all(row["correct"] == (row["chosen"] == "b") for row in given.rows())
    assert given.summary("strong").mean["strong_queries"] > 0


def test_a_larger_fixed_budget_is_right_more_often():
    study = STUDY | {"kind": "fixed-budget", "methods": ["sequential-halving"], "trials": 40}
    results = run(study | {"sweep": {"budget": [2, 2000]}})
    for row in results.rows():
        assert row["queries"] <= row["budget"]
        assert row["correct"] == (row["chosen"] == "1")
    few, many = results.summaries
    assert few.mean["correct"] < many.mean["correct"] == 1


def test_a_learner_that_splits_its_rounds_has_half_the_gap_as_regret():
    def halves(arms, horizon, rng):
        arms.measure([qlearn.Request(arm, qlearn.Amplified(1), 500) for arm in (0, 1)])

    results = run(REGRET | {"methods": [halves, "q-ucb"]})
    cell = results.summary("halves")
    assert [cell.mean["regret"], cell.mean["curve"][-1]] == pytest.approx([150, 150])
    assert cell.checkpoints[-1] == 1000
    assert results.summary("q-ucb").mean["regret"] < 150


class Stubborn:
    def __init__(self, arms, arm=0):
        self.arm = arm

    def ask(self):
        return self.arm

    def tell(self, arm, loss):
        pass


def test_regret_and_its_curve_are_those_of_the_trace(tmp_path):
    (tmp_path / "costs.csv").write_text("a,b\n" + "0.25,0.75\n" * 8)
    study = FOG | {"instances": ["costs.csv"], "methods": [{"method": Stubborn, "arm": 1}]}
    cell = run(study | {"settings": {"checkpoints": 4}}).summary("Stubborn arm=1", "costs")
    assert cell.checkpoints == [2, 4, 6, 8]
    assert cell.mean == {"regret": 4, "loss": 6, "curve": [1, 2, 3, 4]}


def test_policies_meet_the_same_losses():
    results = run(FOG | {"methods": ["qaa", Stubborn], "trials": 3})
    best = np.reshape([row["loss"] - row["regret"] for row in results.rows()], (2, 3))
    assert best[0] == pytest.approx(best[1])
    assert len(set(best[0])) == 3


def test_a_classical_policy_runs_once_whatever_the_devices():
    study = FOG | {"methods": ["qaa", "exp3"], "devices": ["exact", "lightning.qubit"], "trials": 1}
    results = run(study | {"settings": {"rounds": 3, "shots": 10}})
    assert [(cell.method, cell.device) for cell in results.summaries] == [
        ("qaa", "exact"),
        ("qaa", "lightning.qubit"),
        ("exp3", "exact"),
    ]


def test_an_error_in_a_method_names_its_line():
    def broken(arms, which, epsilon, delta, rng):
        return 1 / 0

    with pytest.raises(qlearn.QlearnError, match=r"broken on .*ZeroDivisionError at .*, line \d+"):
        run({"kind": "estimation", "instances": [0.3], "methods": [broken]})
