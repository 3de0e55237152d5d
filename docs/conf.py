"""The docs as a site: `./bootstrap docs` writes site/, and fails on a broken link or anchor.

The site's source is the whole checkout, so that links written for GitHub hold here too.
"""

project = html_title = "celltaxa"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["*.md", "docs/*.md", "*/README.md", "src/**/README.md"]
exclude_patterns = [".*", "site", "logs", "resources", "shared"]
myst_heading_anchors = 4
# GitHub's syntax for equations. The reader's browser loads MathJax, so the build is offline.
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_dmath_allow_space = myst_dmath_allow_digits = False

default_role = "code"
autodoc_default_options = {
    "members": True,
    "member-order": "bysource",
    # scikit-learn generates the first, with links into its docs. The others are internal.
    "exclude-members": "set_fit_request, KIND, codes, values",
}
autodoc_typehints = "none"
napoleon_use_ivar = True

html_theme = "furo"
html_extra_path = ["index.html"]
html_show_copyright = html_copy_source = False

CONTENTS = {
    "Start": "docs/install docs/tutorial docs/input-files",
    "Cells": "docs/annotate docs/markers docs/genes docs/report docs/method",
    "Neurons": "docs/classify docs/morphometry docs/select",
    "The workflow": "docs/run config/README results/README docs/adding-* docs/cluster",
    "The papers": "docs/reproduction-scafg docs/reproduction-bmsf",
    "Reference": "docs/api docs/measurements CHANGELOG src/**/README",
    "Developing": "CONTRIBUTING docs/architecture benchmarks/README",
}


def append_toctrees(app: object, page: str, source: list[str]) -> None:
    """Append `CONTENTS` to the README at build time, since GitHub shows a toctree as code."""
    if page == root_doc:
        for caption, pages in CONTENTS.items():
            entries = "\n".join(pages.split())
            source[0] += (
                f"\n```{{toctree}}\n:hidden:\n:glob:\n:caption: {caption}\n\n{entries}\n```\n"
            )


def setup(app) -> None:
    app.connect("source-read", append_toctrees)
