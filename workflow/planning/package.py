"""Locate the package, and compute a digest of the modules that each job imports.

Snakemake tracks a script but not its imports. As a parameter, the digest reruns exactly the jobs
whose code or bundled data changed.
"""

import hashlib
import importlib.util
import os
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from .settings import PathResolver

# A regular expression, since `ast.parse` would add half a second to every job on a cluster.
_IMPORT_STATEMENT = re.compile(r"^\s*from (celltaxa[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_NON_DATA_SUFFIXES = (".py", ".md")
_NON_DATA_DIRECTORIES = ("__pycache__", "bundle")


class Package:
    def __init__(self, rules_directory: Any, resolve_path: PathResolver) -> None:
        self._resolve_path = resolve_path
        # envs/celltaxa.post-deploy.sh reads this variable.
        source = os.environ.setdefault("CELLTAXA_SOURCE", _get_pip_source(rules_directory))
        spec = importlib.util.find_spec("celltaxa")
        # A git URL gives no directory to hash, but a tag is immutable.
        self._directory = (
            Path(spec.origin).parent if spec and spec.origin else Path(source, "src/celltaxa")
        )

    def compute_digest(self, script: str, *targets: str) -> str:
        """Hash the transitive imports of `script` and of `targets`, each `module:name`."""
        text = Path(self._resolve_path(f"scripts/{script}.py")).read_text(encoding="utf-8")
        pending = [*find_imports(text), *(target.partition(":")[0] for target in targets)]
        digests: dict[str, str] = {}
        while pending:
            if (module := pending.pop()) not in digests:
                digests[module], imports = _read_module(self._directory, module)
                pending += imports
        return hashlib.sha256("".join(sorted(digests.values())).encode()).hexdigest()[:16]

    def make_digest_param(self, script: str, *targets: str) -> Callable[[Any], str]:
        """Return the digest as a rule's parameter, which is computed only if the rule has a job."""
        get_digest = cache(lambda: self.compute_digest(script, *targets))
        return lambda wildcards: get_digest()


def find_imports(source: str) -> Iterator[str]:
    """Yield the dotted names that `source` imports from celltaxa. Not all of them are modules."""
    for module, names in _IMPORT_STATEMENT.findall(source):
        yield module
        yield from (f"{module}.{name}" for name in re.findall(r"\w+", names))


def _get_pip_source(rules_directory: Any) -> str:
    """Return the git URL or checkout from which pip can install the package, or ""."""
    if hasattr(rules_directory, "repo_path"):
        return f"git+{Path(rules_directory.repo_path).resolve().as_uri()}@{rules_directory.ref}"
    if hasattr(rules_directory, "repo"):
        return f"git+https://{rules_directory.host}/{rules_directory.repo}@{rules_directory.ref}"
    checkout = Path(str(rules_directory)).resolve().parents[1]
    return str(checkout) if (checkout / "pyproject.toml").is_file() else ""


@cache
def _read_module(package_directory: Path, module: str) -> tuple[str, list[str]]:
    """Return the digest of a module and its directory's data files, and the module's imports."""
    path = package_directory.joinpath(*module.split(".")[1:])
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not path.is_file():
        return "", []
    text = path.read_text(encoding="utf-8")
    digest = hashlib.sha256(text.encode() + _hash_data_files(path.parent))
    return digest.hexdigest(), list(find_imports(text))


@cache
def _hash_data_files(directory: Path) -> bytes:
    """Hash the data files in `directory`, and in its subdirectories that are not packages."""
    digest = hashlib.sha256()
    for path in sorted(directory.iterdir()):
        if path.name.startswith(".") or path.name in _NON_DATA_DIRECTORIES:
            continue
        if path.is_file() and path.suffix not in _NON_DATA_SUFFIXES:
            digest.update(path.name.encode() + path.read_bytes())
        elif path.is_dir() and not (path / "__init__.py").exists():
            digest.update(_hash_data_files(path))
    return digest.digest()
