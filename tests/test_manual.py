"""Every tutorial, and every example in the README, the docs and the docstrings, runs."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import jupytext
import matplotlib.pyplot as plt
import numpy as np
import pennylane as qml
import pytest

import qlearn

ROOT = Path(__file__).parents[1]
TUTORIALS = sorted((ROOT / "tutorials").glob("*.py"))
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("*/*.md"))]
PAGES = [page for page in PAGES if not page.parent.name.startswith(".")]
MODULES = [module.name for module in pkgutil.walk_packages(qlearn.__path__, "qlearn.")]

pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")


def name_of(path):
    return str(path.relative_to(ROOT))


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("path", TUTORIALS, ids=name_of)
def test_a_tutorial_runs_and_is_a_notebook(path, tmp_path):
    assert "DEVICE" in runpy.run_path(str(path), run_name="__main__")
    assert not list(tmp_path.iterdir())
    assert {cell.cell_type for cell in jupytext.read(path).cells} == {"markdown", "code"}
    assert path.name in (ROOT / "tutorials/README.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_examples_run_and_its_links_lead_somewhere(page):
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(block, str(page), "exec"), namespace)
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if name_of(page) not in readme] == []


def test_docstring_examples():
    names = {"qlearn": qlearn, "qml": qml, "np": np}
    results = [doctest.testmod(importlib.import_module(name), extraglobs=names) for name in MODULES]
    assert sum(result.attempted for result in results) > 20
    assert sum(result.failed for result in results) == 0
