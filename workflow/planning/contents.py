"""Rerun jobs when the content of an input file changes, whatever its modification time.

Snakemake misses a file that is replaced by an older one, and reruns on a large one that is only
touched. So a job takes a digest of its files as a parameter, and a touched file is `ancient`.
A file is hashed again only if its size, inode, mtime or ctime differs; programs cannot set ctime.
"""

import hashlib
import json
import os
import time
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from snakemake.io import ancient

from .input_files import list_input_files

_CACHE_DIRECTORY = Path(".snakemake/celltaxa/contents")
# The coarsest resolution of a file system's timestamps. A second write within it is undetectable.
_TIMESTAMP_RESOLUTION_SECONDS = 2


class _DigestRecord(NamedTuple):
    stat_digest: str
    digest: str
    mtime_ns: int
    """The path's modification time when it first had this `digest`."""


def compute_digests(paths: Iterable[str]) -> list[str]:
    """Return a digest of each file or directory; "" if it is unreadable, which its job reports."""
    return [record.digest if (record := _get_record(Path(path))) else "" for path in paths]


def compute_mirror_digests(mirror: str | None, patterns: Iterable[str]) -> list[str]:
    """Return a digest of the files in `mirror` that match each glob pattern.

    A pattern without a match keeps its last digest, so that dropping the mirror reruns nothing.
    A pattern that has never matched is omitted.
    """
    records = []
    for pattern in patterns:
        key, record = f"mirror:{pattern}", None
        if mirror and (files := sorted(filter(Path.is_file, Path(mirror).glob(pattern)))):
            record = _update_record(key, Path(mirror), files)
        records.append(record or _read_record(key))
    return [record.digest for record in records if record]


def flag_if_touched(path: str, has_producer: Callable[[str], bool]) -> str:
    """Return `path` as a job's input, flagged `ancient` if only its modification time changed."""
    record = _get_record(Path(path))
    is_touched = record is not None and record.mtime_ns != Path(path).stat().st_mtime_ns
    # Snakemake would not wait for an ancient file that an enclosing workflow is regenerating.
    return ancient(path) if is_touched and not has_producer(path) else path


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _get_record(path: Path) -> _DigestRecord | None:
    try:
        files = list_input_files(path)
    except OSError:
        return None
    return _update_record(str(path.absolute()), path, files)


def _read_record(key: str) -> _DigestRecord | None:
    cache_path = _CACHE_DIRECTORY / _hash_value(key)
    return _DigestRecord(*json.loads(cache_path.read_text())) if cache_path.exists() else None


def _update_record(key: str, root: Path, files: list[Path]) -> _DigestRecord | None:
    """Return the record of the files under `root`, and cache it as `key`. None if unreadable."""
    cached = _read_record(key)
    try:
        stats = {file: file.stat() for file in files}
        stat_digest = _hash_value(
            [(str(f), s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for f, s in stats.items()]
        )
        if cached and cached.stat_digest == stat_digest:
            return cached
        ages = (abs(time.time() - stat.st_ctime) for stat in stats.values())
        if any(age < _TIMESTAMP_RESOLUTION_SECONDS for age in ages):
            stat_digest = ""
        digest = _hash_value([(os.path.relpath(file, root), hash_file(file)) for file in stats])
        mtime_ns = root.stat().st_mtime_ns
    except OSError:
        return None
    if cached and cached.digest == digest:
        mtime_ns = cached.mtime_ns
    record = _DigestRecord(stat_digest, digest, mtime_ns)
    _CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    temporary_path = _CACHE_DIRECTORY / f"{uuid.uuid4().hex}.partial"
    temporary_path.write_text(json.dumps(record))
    temporary_path.replace(_CACHE_DIRECTORY / _hash_value(key))
    return record


def _hash_value(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]
