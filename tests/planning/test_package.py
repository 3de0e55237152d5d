import ast
import importlib.util
import itertools
from types import SimpleNamespace

import pytest
from planning.package import Package, find_imports
from workflow_runs import CHECKOUT

FILES = {
    "scripts/job.py": "from celltaxa.a.used import work\n",
    "celltaxa/__init__.py": "",
    "celltaxa/a/__init__.py": "",
    "celltaxa/a/used.py": "def work():\n    from celltaxa.b import (\n        deep,\n    )\n",
    "celltaxa/a/unused.py": "",
    "celltaxa/a/page.html.jinja": "",
    "celltaxa/a/README.md": "",
    "celltaxa/b/__init__.py": "",
    "celltaxa/b/deep.py": "",
    "celltaxa/b/tables/genes.tsv.gz": "",
    "celltaxa/b/other/__init__.py": "",
    "celltaxa/b/other/list.tsv": "",
}


@pytest.mark.parametrize(
    ("edited", "is_tracked"),
    [
        ("a/used.py", True),
        ("b/deep.py", True),
        ("a/page.html.jinja", True),
        ("b/tables/genes.tsv.gz", True),
        ("a/unused.py", False),
        ("a/README.md", False),
        ("b/other/list.tsv", False),
    ],
)
def test_digest_covers_imported_code_and_data(tmp_path, monkeypatch, edited, is_tracked):
    monkeypatch.setenv("CELLTAXA_SOURCE", "")

    def compute_digest(root, files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        spec = SimpleNamespace(origin=root / "celltaxa/__init__.py")
        monkeypatch.setattr(importlib.util, "find_spec", lambda name: spec)
        return Package(root, lambda path: root / path).compute_digest("job")

    path = f"celltaxa/{edited}"
    edited_digest = compute_digest(tmp_path / "after", FILES | {path: FILES[path] + "# changed\n"})
    assert (compute_digest(tmp_path / "before", FILES) != edited_digest) == is_tracked


def test_find_imports_agrees_with_ast():
    paths = list(
        itertools.chain(*(CHECKOUT.glob(f"{root}/**/*.py") for root in ("src", "scripts")))
    )
    assert len(paths) > 100
    for path in paths:
        imports = set(find_imports(text := path.read_text()))
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                assert not any(name.name.startswith("celltaxa") for name in node.names), path
            elif isinstance(node, ast.ImportFrom) and (
                node.level or node.module.startswith("celltaxa")
            ):
                assert {node.module, *(f"{node.module}.{n.name}" for n in node.names)} <= imports, (
                    path
                )
