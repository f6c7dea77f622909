"""The layers of docs/architecture.md, read from the folders themselves."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import qlearn

PACKAGE = Path(qlearn.__file__).parent
PARTS = sorted({path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("[!_]*.py")})
WORLD = {"backends", "circuits", "environments", "execution", "arms", "templates"}


def imports_under(node):
    """Also those inside functions and for annotations, other than in a result's `plot()`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import):
            yield from (alias.name for alias in child.names)
        elif isinstance(child, ast.ImportFrom):
            assert child.level == 0
            yield from (f"{child.module}.{alias.name}" for alias in child.names)
        elif not (isinstance(child, ast.FunctionDef) and child.name == "plot"):
            yield from imports_under(child)


IMPORTS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): set(
        imports_under(ast.parse(path.read_text("utf-8")))
    )
    for path in PACKAGE.rglob("*.py")
}


def graph(node_of):
    """Which nodes each node imports, where `node_of` names a module's node."""
    edges = {}
    for module, names in IMPORTS.items():
        own = (name for name in names if name.startswith("qlearn."))
        targets = (name if name in IMPORTS else name.rpartition(".")[0] for name in own)
        edges.setdefault(node_of(module), set()).update(map(node_of, targets))
    return {node: targets - {node} for node, targets in edges.items()}


def part_of(module):
    return ".".join(module.split(".")[1:2])


@pytest.mark.parametrize("node_of", [str, part_of], ids=["files", "folders"])
def test_no_import_forms_a_cycle(node_of):
    edges = graph(node_of)
    assert len(list(TopologicalSorter(edges).static_order())) == len(edges) >= len(PARTS)


def test_methods_and_the_world_never_import_each_other():
    edges = graph(part_of)
    assert edges["base"] == set()
    assert edges["methods"] == {"base"}
    assert all(edges[part] <= WORLD | {"base"} for part in WORLD)


def test_methods_know_nothing_of_pennylane():
    names = (names for module, names in IMPORTS.items() if part_of(module) in ("methods", "base"))
    assert not [name for name in set().union(*names) if name.startswith("pennylane")]


def test_help_loads_no_heavy_library():
    code = "import sys, qlearn.cli.app; print({'pennylane', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_plain_means_on_the_exact_device_load_no_heavy_library():
    code = (
        "import sys, qlearn; qlearn.best_arm([0.2, 0.8], device='exact');"
        "qlearn.estimate(0.3, device='exact');"
        "print({'pennylane', 'pydantic', 'scipy.sparse'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("name", qlearn.__all__)
def test_each_public_name_loads_and_has_a_docstring(name):
    assert getattr(qlearn, name).__doc__
