"""Compute and verify file checksums."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from celltaxa.errors import InputError


def compute_checksum(path: str | Path, algorithm: str = "sha256") -> str:
    """Return a file's hex digest; for a directory, the digest of its files' digests by path."""
    path = Path(path)
    if path.is_dir():
        digests = [
            compute_checksum(file, algorithm) for file in sorted(path.rglob("*")) if file.is_file()
        ]
        return hashlib.new(algorithm, "".join(digests).encode()).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def verify_checksums(path: str | Path, source_config: Mapping[str, str]) -> None:
    """Raise `InputError` if `path` does not match the `sha256` or `md5` in `source_config`."""
    for algorithm in {"sha256", "md5"} & source_config.keys():
        actual, expected = compute_checksum(path, algorithm), source_config[algorithm].lower()
        if actual != expected:
            raise InputError(
                f"{path} does not have the {algorithm} that the config gives: "
                f"expected {expected}, found {actual}."
            )
