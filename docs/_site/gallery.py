"""Shows the tutorials as cards on the gallery's page."""

import re

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.nodes import make_refnode

GALLERY = "tutorials/README"


def _card(app: Sphinx, name: str) -> nodes.Node:
    """The tutorial's last plot, its title and its first sentence, as one link."""
    page = app.env.get_doctree(name)
    plots = list(page.findall(nodes.image))
    if not plots and app.config.nb_execution_mode != "off":
        logging.getLogger(__name__).warning("A tutorial must draw a plot.", location=name)
    opening = next(page.findall(nodes.paragraph)).astext()
    parts = [
        *(
            nodes.image(uri=plot["uri"], candidates=plot["candidates"], alt="")
            for plot in plots[-1:]
        ),
        nodes.strong(text=app.env.titles[name].astext()),
        nodes.inline(text=re.split(r"(?<=[.?])\s", opening)[0]),
    ]
    return nodes.paragraph("", "", make_refnode(app.builder, GALLERY, name, None, parts))


def _show_cards(app: Sphinx, page: nodes.document, name: str) -> None:
    """The cards take the place of the table that lists the tutorials in a clone."""
    if name == GALLERY:
        cards = [_card(app, tutorial) for tutorial in app.env.toctree_includes[GALLERY]]
        table = next(page.findall(nodes.table))
        table.replace_self(nodes.container("", *cards, classes=["gallery"]))


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-resolved", _show_cards)
    app.connect("env-updated", lambda app, env: [GALLERY])
    return {"parallel_read_safe": True}
