"""Settings of the site. From the repository's root, build it with

sphinx-build -W -j 2 -c docs . site/html
"""

import os
import sys
from pathlib import Path

import qlearn

sys.path.insert(0, str(Path(__file__).parent / "_site"))
# The tutorials' kernels inherit this environment, and must choose their own inline backend.
os.environ.pop("MPLBACKEND", None)
os.environ["TQDM_DISABLE"] = "1"
os.environ.setdefault("OMP_NUM_THREADS", "1")

project = "qlearn"
release = qlearn.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx.ext.mathjax",
    "sphinx-mathjax-offline",
    "myst_nb",
    "gallery",
    "reference",
]

# The source folder is the repository, so that one relative link works in a clone and on the site.
root_doc = "docs/index"
include_patterns = ["README.md", "docs/**.md", "tutorials/*.md", "tutorials/*.py"]
exclude_patterns = [".*", "site", "jupyter_execute"]

# Strings in prose must keep their straight quotes.
smartquotes_action = "D"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
myst_dmath_allow_digits = False

nb_custom_formats = {".py": "notebooks.read_tutorial"}
nb_execution_mode = "auto"
nb_execution_in_temp = True
nb_execution_timeout = 600
nb_execution_show_tb = True
nb_output_stderr = "warn"
nb_merge_streams = True

default_role = "py:obj"
add_module_names = True
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "signature"
autodoc_preserve_defaults = True
autosummary_generate = False
maximum_signature_line_length = 90
napoleon_custom_sections = [("Attributes", "params_style")]
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"qlearn {release}"
html_static_path = ["_site/static"]
html_extra_path = ["_site/extra"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False


def setup(app):
    # It only copies files at the end, but does not say so, and Sphinx would warn and use one core.
    app.extensions["sphinx-mathjax-offline"].parallel_read_safe = True
