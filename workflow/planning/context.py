"""The state that all planning classes share."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from .contents import flag_if_touched
from .package import Package
from .settings import Config, PathResolver

Wildcards = Any
InputPaths = dict[str, str | list[str]]
"""A job's input paths by name. Snakemake fills in their wildcards."""


@dataclass(frozen=True)
class Context:
    config: Config
    resolve_path: PathResolver
    package: Package
    has_producer: Callable[[str], bool]
    """Whether a rule has the path as an output."""
    checkpoints: Any

    def track_input(self, path: str) -> str:
        """Return a user's `path` as an input that triggers a rerun unless it was only touched."""
        return flag_if_touched(path, self.has_producer)

    def read_checkpoint_summary(self, checkpoint: str, dataset: str) -> Any:
        """Read a checkpoint's `summary`. Until it exists, Snakemake defers the calling job."""
        path = Path(getattr(self.checkpoints, checkpoint).get(dataset=dataset).output.summary)
        return _read_json(path, path.stat().st_mtime_ns)


def build_wildcard_constraint(names: Iterable[str]) -> str:
    """Return a wildcard constraint that matches `names`, whose only metacharacter may be `.`."""
    return "|".join(name.replace(".", r"\.") for name in names) or "(?!)"


@lru_cache
def _read_json(path: Path, mtime_ns: int) -> Any:
    """Read a JSON file. `mtime_ns` is only part of the cache key."""
    return json.loads(path.read_text(encoding="utf-8"))
