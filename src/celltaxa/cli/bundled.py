"""The location of the workflow's files."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
_BUNDLE_DIRECTORY = _PACKAGE_DIRECTORY / "bundle"
# A wheel has the workflow inside the package; a checkout has it at its root.
WORKFLOW_DIRECTORY = (
    _BUNDLE_DIRECTORY if _BUNDLE_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parents[1]
)
