"""Writes each tutorial's notebook beside its script, or with --check tells which are outdated."""

import argparse
import re
import sys
from pathlib import Path

import jupytext
import nbformat

TUTORIALS = Path(__file__).parents[2] / "tutorials"


def read_tutorial(text: str) -> nbformat.NotebookNode:
    notebook = jupytext.reads(text, "py:percent")
    notebook.metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
        "language_info": {"name": "python", "pygments_lexer": "python"},
    }
    return notebook


def notebook_text(script: Path) -> str:
    # A link to another tutorial leads to its notebook.
    text = re.sub(r"\]\((\w+)\.py\)", r"](\1.ipynb)", script.read_text("utf-8"))
    notebook = read_tutorial(text)
    for place, cell in enumerate(notebook.cells):
        # Random ids would change the file at each run.
        cell.id, cell.metadata = f"cell-{place}", {}
    return nbformat.writes(nbformat.from_dict(notebook)) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    is_check = parser.parse_args().check
    wanted = {path.with_suffix(".ipynb"): notebook_text(path) for path in TUTORIALS.glob("*.py")}
    if not is_check:
        for path, text in wanted.items():
            path.write_text(text, "utf-8", newline="\n")
    found = {path: path.read_text("utf-8") for path in TUTORIALS.glob("*.ipynb")}
    if differing := sorted({path.name for path, _ in wanted.items() ^ found.items()}):
        sys.exit(
            f"These are not the notebooks of the scripts: {', '.join(differing)}. Run "
            "python docs/_site/notebooks.py, and move away any notebook that has no script."
        )


if __name__ == "__main__":
    main()
