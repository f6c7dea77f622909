"""Writes the reference from the package, so that no public name or option can be left out."""

import inspect
import re
from collections.abc import Iterator

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.nodes import make_refnode
from typer.main import get_command

import qlearn
from qlearn.cli.app import app as commands

#: The page for what each part of the package defines. Other names are on the page of calls.
_PAGES = {
    "qlearn.methods": "methods",
    "qlearn.questions.fringes": "results",
    "qlearn.base.errors": "errors",
    "qlearn.base.measurements": "methods",
    "qlearn.base.protocols": "methods",
    "qlearn.arms": "oracles",
    "qlearn.policies": "policies",
    "qlearn.experiments": "experiments",
}
#: For classes whose other members serve only the rest of the package.
_MEMBERS = {
    "qlearn.Oracle": "bernoulli, from_qasm, qnode, wires",
    "qlearn.StrongOracle": "members",
    "qlearn.drivers.RemoteDriver": "submit, counts, estimate, bill",
}
#: Hides a colon from napoleon, which would take all that stands before it for a type.
_COLON = "\ue000"


def _public() -> Iterator[tuple[str, object, str]]:
    """Each public name in its shortest spelling, with its object and its page."""
    top = {name: getattr(qlearn, name) for name in qlearn.__all__}
    for name, item in top.items():
        if inspect.ismodule(item):
            for inner in item.__all__:
                if top.get(inner) is not getattr(item, inner):
                    yield f"qlearn.{name}.{inner}", getattr(item, inner), name
        else:
            pages = [page for part, page in _PAGES.items() if item.__module__.startswith(part)]
            is_result = inspect.isclass(item) and issubclass(item, qlearn.Result)
            yield f"qlearn.{name}", item, (*pages, "results" if is_result else "calls")[0]


def _entry(name: str, item: object) -> str:
    if inspect.isroutine(item):
        return f".. autofunction:: {name}"
    if not inspect.isclass(item):
        module, _, short = name.rpartition(".")
        return f".. py:data:: {short}\n   :module: {module}\n\n   {_keys(item)}"
    if issubclass(item, Exception):
        return f".. autoexception:: {name}\n   :show-inheritance:"
    # Users never construct a result, so its signature is left out.
    lines = [f".. autoclass:: {name}{'()' * issubclass(item, qlearn.Result)}"]
    if issubclass(item, tuple):
        return lines[0]
    # autodoc takes a class whose own name differs for an alias, and shows no docstring.
    item.__name__ = name.rpartition(".")[2]
    lines += [f"   :members: {_MEMBERS.get(name, '')}", "   :exclude-members: derived"]
    if issubclass(item, qlearn.policies.Policy) and item is not qlearn.policies.Policy:
        return "\n".join([*lines, "", "   Its methods are those of `Policy`."])
    for method in () if name in _MEMBERS else dir(item):
        owner = next(base for base in item.__mro__ if method in vars(base))
        member = vars(owner)[method]
        is_inherited = owner is not item and owner.__module__.startswith("qlearn")
        if is_inherited and method[0] != "_" and inspect.isfunction(member) and member.__doc__:
            lines += ["", f"   .. automethod:: {method}"]
    return "\n".join(lines)


def _keys(item: object) -> str:
    if isinstance(item, dict):
        return "A dict with the keys " + ", ".join(f"``{key!r}``" for key in item) + "."
    return f"``{item!r}``"


class _Generated(SphinxDirective):
    def parsed(self, blocks: list[str]) -> list[nodes.Node]:
        return self.parse_text_to_nodes("\n\n".join(blocks), allow_section_headings=True)


class PublicNames(_Generated):
    """A summary of one page's names, then each one's docstring."""

    required_arguments = 1

    def run(self) -> list[nodes.Node]:
        found = {name: item for name, item, page in _public() if page == self.arguments[0]}
        names = sorted(found, key=lambda name: (not inspect.isroutine(found[name]), name))
        listed = "".join(f"\n   ~{name}" for name in names if callable(found[name]))
        summary = f".. autosummary::\n   :nosignatures:\n{listed}"
        return self.parsed([summary, *(_entry(name, found[name]) for name in names)])


class CommandOptions(_Generated):
    """Each command's help, with a table of its options."""

    def run(self) -> list[nodes.Node]:
        blocks = []
        for name, command in get_command(commands).commands.items():
            blocks += [f"qlearn {name}\n{'-' * 40}", _escaped(inspect.cleandoc(command.help))]
            blocks.append(".. list-table::\n   :header-rows: 1\n   :widths: 3 2 8")
            blocks.append("   * - Option\n     - Default\n     - Meaning")
            for option in command.params:
                spelling = ", ".join([*option.opts, *option.secondary_opts])
                spelling = spelling if spelling.startswith("-") else spelling.upper()
                is_unset = option.default is None or option.default is False
                default = "" if is_unset else f"``{option.default}``"
                meaning = _escaped(option.help or "")
                blocks.append(f"   * - ``{spelling}``\n     - {default}\n     - {meaning}")
        return self.parsed(blocks)


def _escaped(text: str) -> str:
    """Outside backticks, a ket's bar and a product's star are no markup, and ±`x` is still code."""

    def escaped(found: re.Match) -> str:
        if not found[1]:
            return "\\" + found[0]
        before, after = text[: found.start()][-1:], text[found.end() :][:1]
        return "\\ " * (before not in " (:") + found[1] + "\\ " * (after not in " ).,:;")

    return re.sub(r"(`+[^`]*`+)|[|*]|-(?=-[a-z])", escaped, text)


def _escape_prose(app: Sphinx, what: str, name: str, item, options, lines: list[str]) -> None:
    is_code = False
    for place, line in enumerate(lines):
        is_code = line.lstrip().startswith(">>>") or (is_code and bool(line.strip()))
        if not is_code and not re.match(r"\s*\*+\w+:", line):
            lines[place] = _escaped(line)
        opens_a_value = place == 0 and what in ("attribute", "property")
        if opens_a_value or lines[place - 1].strip() == "Returns:":
            lines[place] = lines[place].replace(":", _COLON)


def _add_inherited_fields(app: Sphinx, what: str, name: str, item, options, lines) -> None:
    """A result's entry lists the fields that its bases describe, after its own."""
    if what != "class" or "Attributes:" not in lines or not issubclass(item, qlearn.Result):
        return
    end = [*lines, ""].index("", lines.index("Attributes:"))
    for base in item.__mro__[:0:-1]:
        if found := re.search(r"^Attributes:\n((?: +.*\n?)+)", inspect.getdoc(base) or "", re.M):
            lines[end:end] = found[1].splitlines()


def _finish(app: Sphinx, what: str, name: str, item, options, lines) -> None:
    """Restores the colons, and gives every example its title."""
    lines[:] = [line.replace(_COLON, ":") for line in lines]
    starts = [place for place, line in enumerate(lines) if line.startswith(">>>")]
    if starts and ".. rubric:: Example" not in lines:
        lines[starts[0] : starts[0]] = [".. rubric:: Example", ""]


def _shorten_arrays(app: Sphinx, what: str, name: str, item, options, *parts) -> tuple:
    array = r"(~numpy\.ndarray)\[tuple\[[^]]*\], ~numpy\.dtype\[[^]]*\]\]"
    return tuple(part and re.sub(array, r"\1", part) for part in parts)


def _link_by_last_name(app: Sphinx, env, node, text) -> nodes.Node | None:
    """`Policy` leads to `qlearn.policies.Policy`, from any module's docstring."""
    objects, target = env.domains["py"].objects, node["reftarget"]
    classes = [
        name for name in objects if name.endswith(f".{target}") and not objects[name].aliased
    ]
    if node["refdomain"] != "py" or not target[0].isupper() or len(classes) != 1:
        return None
    entry = objects[classes[0]]
    return make_refnode(app.builder, node["refdoc"], entry.docname, entry.node_id, text)


def _check_pages(app: Sphinx, env) -> None:
    if missing := {page for *_, page in _public()} - _shown(app):
        raise LookupError(f"No page in docs/reference shows the names of {sorted(missing)}.")


def _shown(app: Sphinx) -> set[str]:
    pages = (app.confdir / "reference").glob("*.md")
    text = "".join(page.read_text("utf-8") for page in pages)
    return set(re.findall(r"public-names:: (\w+)", text))


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("public-names", PublicNames)
    app.add_directive("command-options", CommandOptions)
    # Before napoleon, which adds markup of its own.
    app.connect("autodoc-process-docstring", _add_inherited_fields, priority=300)
    app.connect("autodoc-process-docstring", _escape_prose, priority=400)
    app.connect("autodoc-process-docstring", _finish, priority=600)
    app.connect("autodoc-process-signature", _shorten_arrays)
    app.connect("missing-reference", _link_by_last_name)
    app.connect("env-check-consistency", _check_pages)
    return {"parallel_read_safe": True}
