"""Compile functions with Numba, and cache the machine code between runs."""

import hashlib
import inspect
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from platformdirs import user_cache_path

_DIGEST_LENGTH = 16


def jit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a `numba.njit` decorator that caches on disk and releases the GIL."""

    def decorate_function(function: Callable[..., Any]) -> Any:
        config: Any = numba.config
        previous_cache_directory = config.CACHE_DIR
        config.CACHE_DIR = _get_cache_directory(Path(inspect.getfile(function)).parent)
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # No directory is writable, as in some containers.
            return numba.njit(nogil=True, **options)(function)
        finally:
            config.CACHE_DIR = previous_cache_directory

    return decorate_function


@cache
def _get_cache_directory(source_directory: Path) -> str:
    """Key the cache on all sibling modules: Numba does not invalidate it when a callee changes."""
    sources = b"".join(path.read_bytes() for path in sorted(source_directory.glob("*.py")))
    root = os.getenv("NUMBA_CACHE_DIR") or user_cache_path("celltaxa")
    return str(Path(root, hashlib.sha256(sources).hexdigest()[:_DIGEST_LENGTH]))
