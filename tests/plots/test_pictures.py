"""The plot of a race, and users' text in plots and in HTML."""

import warnings
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml
import pytest

import qlearn
from qlearn.methods import registry
from qlearn.plots import labels, style

MEANS = {"a": 0.3, "b": 0.6, "c": 0.5}
NAMES = ["<script>alert(1)</script>", "$x^$ & $y$", "_hidden", "の量子", "ذراع", "x" * 300]


@pytest.fixture(autouse=True)
def _closed():
    yield
    plt.close("all")


def race(arms=MEANS, **options):
    return qlearn.best_arm(arms, device="exact", seed=1, **options)


def lines_of(ax):
    return {line.get_label(): np.asarray(line.get_ydata(), float) for line in ax.lines}


@pytest.mark.parametrize("rank", ["highest", "lowest"])
@pytest.mark.parametrize("method", ["shallow", "paired", "q-elim", "kl-lucb"])
def test_each_rivals_line_ends_where_it_passes_the_threshold(method, rank):
    result = race(method=method, rank=rank)
    lines = lines_of(result.plot())
    needed = lines.pop("enough to stop")[0]
    assert set(lines) == set(MEANS) - {result.arm}
    assert all(
        line[-1] >= needed and (len(line) == 1 or line[-2] < needed) for line in lines.values()
    )


def test_a_race_that_the_budget_ended_has_a_rival_below_the_threshold():
    ax = race([0.5, 0.499], budget=300).plot()
    lines = lines_of(ax)
    assert lines.pop("enough to stop")[0] > min(line[-1] for line in lines.values())
    assert "no guarantee" in ax.get_title()


def test_the_bars_add_up_to_the_queries_of_any_number_of_arms():
    result = race([0.9] + [0.1] * 30)
    *_, spending = result.plot().figure.axes
    assert sum(bar.get_width() for bar in spending.patches) == result.queries


def test_a_priced_race_is_drawn_against_its_cost_on_the_given_axes():
    result = race(noise="any", tariff=qlearn.Tariff(job=1, shot=0.01, unit="EUR"))
    _, ax = plt.subplots()
    assert result.plot(ax) is ax
    assert "EUR" in ax.get_xlabel()
    assert max(line.get_xdata()[-1] for line in ax.lines[:-1]) == pytest.approx(result.cost)


def test_arms_that_share_their_shots_all_show_an_estimate():
    rewards = {"z": qml.Z(0), "x": qml.X(0)}
    arms = {name: qlearn.Oracle(qml.RY(0.4, 0), reward=each) for name, each in rewards.items()}
    result = race(arms, method="paired")
    _, intervals, spending = result.plot().figure.axes
    assert set(intervals.collections[-1].get_offsets()[:, 0]) == set(result.estimates.values())
    assert "shared" in spending.get_xlabel()


def test_each_built_in_method_has_a_colour_that_no_users_method_gets():
    families = [each for each in vars(registry).values() if isinstance(each, registry.Family)]
    names = [name for family in families for name in family.names()]
    names += [*qlearn.policies.POLICIES, *qlearn.policies.BALANCERS, "fringes", "strong"]
    own = {style.method_colour(f"mine {number}") for number in range(50)}
    assert len(own) == 4
    assert [name for name in names if style.method_colour(name) in own] == []


def test_a_method_keeps_its_colour_under_any_name_and_among_any_others(tmp_path):
    study = {"kind": "offloading", "environments": ["fog"], "trials": 1, "settings": {"rounds": 9}}
    study["methods"] = ["ucb", "exp3-ix", {"method": "exp3-ix", "eta": 0.1}]
    _, plain, variant = qlearn.run_study(study, tmp_path / "s.jsonl", workers=0).plot().lines
    run = qlearn.simulate("exp3-ix", "fog", trials=1, rounds=9)
    (alone,) = qlearn.plots.regret_curves({"Exp3IX": run}).lines
    assert alone.get_color() == plain.get_color() == variant.get_color()
    assert plain.get_linestyle() != variant.get_linestyle()


def test_the_papers_figures_give_each_method_its_own_colour():
    from qlearn.experiments.papers import best_arm, qaa

    for methods in best_arm.METHODS, qaa.POLICIES:
        names = [each if isinstance(each, str) else each["method"] for each in methods.values()]
        colours = list(map(style.method_colour, methods))
        assert colours == list(map(style.method_colour, names))
        assert len(set(colours)) == len(set(names))


def results_with_names(tmp_path):
    arms = dict(zip(NAMES, np.linspace(0.1, 0.9, len(NAMES)), strict=True))
    study = {"kind": "estimation", "instances": arms, "methods": ["auto"], "trials": 1}
    return [
        race(arms),
        qlearn.likeliest_best(arms, budget=300, device="exact", seed=1),
        qlearn.run_study(study, tmp_path / "study.jsonl", workers=0),
    ]


def test_names_in_any_script_are_drawn_with_no_missing_glyph(tmp_path):
    for result in results_with_names(tmp_path):
        with warnings.catch_warnings(action="error"):
            result.plot().figure.savefig(tmp_path / "names.png", dpi=30)


def test_a_letter_is_kept_if_any_font_has_it_and_is_else_written_out(monkeypatch):
    assert labels.plain("の") == "の"  # Matplotlib ships a font with it, but not its default one.
    monkeypatch.setattr(labels, "_family_with", lambda letter: None)
    assert labels.plain("éの") == r"é\u306e"


def test_names_stay_text_in_html(tmp_path):
    for result in results_with_names(tmp_path):
        page = ElementTree.fromstring(result._repr_html_().replace("<br>", "<br/>"))
        assert set(NAMES) <= {cell.text for cell in page.iter("bdi")}
        assert not list(page.iter("script"))
        assert "mathjax_ignore" in page.get("class")
