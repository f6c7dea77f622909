"""`qlearn run`, `plot` and `reproduce`, and the docs' own methods in a study."""

import json
import math
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import qlearn
from qlearn.experiments import run_study
from qlearn.experiments.papers.best_arm import PaperEstimator
from qlearn.experiments.papers.report import verdict
from qlearn.plots.studies import plot_panels

DOCS = Path(__file__).parents[2] / "docs"
SWEPT = {
    "kind": "estimation",
    "instances": {"$a_": 0.3, "b": 0.6},
    "methods": ["tapered", "classical"],
    "sweep": {"epsilon": [0.1, 0.01]},
    "trials": 4,
}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


def blocks(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_run_then_plot(cli):
    Path("my.toml").write_text('kind="estimation"\ninstances=[0.3]\nmethods=["qpe"]\ntrials=2')
    assert "Run the study first" in cli("plot", "my.toml").err
    ran = cli("run", "my.toml", "--workers", 0, "--trials", 3, "--json", "--csv", "run.csv")
    fields = json.loads(ran.out)
    assert (ran.code, fields["new_trials"], fields["summaries"][0]["trials"]) == (0, 3, 3)

    assert cli("plot", "my.toml").code == 0
    assert Path("my.png").read_bytes().startswith(b"\x89PNG")
    assert cli("plot", "my.results.jsonl", "--csv", "plot.csv").code == 0
    assert Path("plot.csv").read_text() == Path("run.csv").read_text()
    for options, message in [
        (["--measure", "querys"], "Did you mean 'queries'"),
        (["--curves", "curves.csv"], "has no curves"),
        (["--csv", "my.toml"], "left as it is"),
    ]:
        refused = cli("plot", "my.toml", *options)
        assert refused.code == 2
        assert message in refused.err


def test_a_plot_draws_the_stored_means_on_the_given_axes():
    results = run_study(SWEPT, workers=0)
    _, ax = plt.subplots()
    assert results.plot(ax, measure="error", instance="b") is ax
    assert (ax.get_xlabel(), ax.get_title(), len(ax.collections)) == ("epsilon", "b", 2)
    means = [results.summary("classical", "b", epsilon=eps).mean["error"] for eps in (0.01, 0.1)]
    assert ax.lines[1].get_label() == "classical"
    assert ax.lines[1].get_ydata().tolist() == means
    assert [panel.get_title() for panel in plot_panels(results)] == [r"\$a_", "b"]


def test_methods_written_from_the_docs_run_beside_the_built_in_ones(cli):
    code = blocks("guide/extending.md", "python")
    own = [block for block in code if block.startswith(("import", "def", "class"))]
    Path("mine.py").write_text("\n".join(own), encoding="utf-8")
    summaries = []
    for study in blocks("guide/extending.md", "toml"):
        Path("study.toml").write_text(study, encoding="utf-8")
        ran = cli("run", "study.toml", "--trials", 3, "--workers", 1, "--json")
        assert ran.code == 0, ran.err
        summaries += json.loads(ran.out)["summaries"]
    methods = {"auto", "uniform", "q-elim estimator=hoeffding", "qaa", "Thompson"}
    assert {cell["method"] for cell in summaries} == methods | {"Softmax rate=0.05"}
    assert all(cell["trials"] == 3 for cell in summaries)


def test_the_study_files_in_the_docs_run():
    Path("readout.csv").write_text("a,0.9\nb,0.7\n")
    Path("latency.csv").write_text("a,b,c\n10,20,30\n30,10,20\n")
    studies = [block for block in blocks("guide/studies.md", "toml") if block.startswith("kind")]
    assert studies
    for study in studies:
        Path("study.toml").write_text(study, encoding="utf-8")
        assert run_study("study.toml", trials=1, workers=0).new_trials


def test_each_difference_from_the_papers_has_a_case():
    sections = (DOCS / "theory/papers.md").read_text(encoding="utf-8").split("\n### ")[1:]
    assert sections
    assert all(re.search(r"```python\n.*assert ", section, re.DOTALL) for section in sections)


def test_the_papers_charge_is_its_formula_and_not_the_count():
    estimator = PaperEstimator()
    result = qlearn.best_arm([0.0, 1.0], 0.1, "q-elim", estimator, device="exact", seed=1)
    # Intervals of ±½ touch, and those of ±¼ do not.
    charge = sum(2 * 10 * 2**p * math.log(2**p * 2 / 0.1) for p in (1, 2))
    assert estimator.assumed_queries == pytest.approx(charge)
    assert result.queries > charge


def test_verdicts():
    assert list(map(verdict, ([1, 1], [1, 0], [0, 0]))) == ["yes", "partly", "no"]


def test_reproduce_writes_each_figure_its_data_and_claims_that_follow_from_them(cli):
    ran = cli("reproduce", "out", "--trials", 2, "--rounds", 50, "--workers", 0, "--json")
    assert ran.code == 0, ran.err
    fields, report = json.loads(ran.out), Path("out/report.md").read_text(encoding="utf-8")
    figures = {
        "best-arm-fig1a",
        "best-arm-fig1b",
        "best-arm-rates",
        "qaa-fig2",
        "qaa-fig3a",
        "qaa-fig3b",
        "qaa-fig3c",
    }
    assert {path.stem for path in Path("out").glob("*.png")} == figures
    assert {path.stem for path in Path("out").glob("*.csv")} == figures | {"best-arm-table1"}
    assert all(Path(file).name in report and Path(file).exists() for file in fields["files"])
    assert all(claim["measured"] in report for claim in fields["claims"])

    trials = pd.concat(map(pd.read_csv, ["out/best-arm-fig1a.csv", "out/best-arm-fig1b.csv"]))
    assert set(trials.dropna().method) == {"Q-Elim", "Q-GapE"}
    means = trials.pivot_table("queries", "instance", "method")
    wins = means[["Q-Elim", "Q-GapE"]].max(axis=1) < means[["SuccElim", "UGapEc"]].min(axis=1)
    assert f"on {wins.sum()} of 10" in fields["claims"][1]["measured"]

    tops = pd.read_csv("out/best-arm-rates.csv").query("gap == 0.5")
    assert f"as m^{np.polyfit(np.log(tops.m), np.log(tops.queries), 1)[0]:.2f}" in report
    sources = [claim["source"] for claim in fields["claims"]]
    assert (sources.count("Table 1"), "Remark 3" in sources) == (4, True)

    regrets = pd.read_csv("out/qaa-fig3b.csv").pivot_table("regret", "instance", "method")
    assert regrets.shape == (4, 9)
    cut = 1 - regrets["Algorithm 1"]["K = 5"] / regrets["Exp3-IX"]["K = 5"]
    assert f"| {cut:.0%} less" in report
    chosen = pd.read_csv("out/qaa-fig3c.csv")
    assert np.allclose((1 - 2 * chosen.p * (1 - np.cos(chosen.phi))) ** 2, chosen.sigma)


def test_reproduce_leaves_a_folder_of_other_files_alone(cli):
    Path("report.md").write_text("mine")
    assert "Name a new folder" in cli("reproduce", ".").err
    assert Path("report.md").read_text() == "mine"
