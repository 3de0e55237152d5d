"""Find the tracings under directories, and account for every file that is not read."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from celltaxa.errors import InputError, format_examples
from celltaxa.neurons.io.formats import (
    EXTENSIONS,
    PathLike,
    get_unsupported_reason,
    parse_tracing_name,
)

logger = logging.getLogger(__name__)

_DUPLICATE_REASON = (
    "a tracing with the same stem is read from the same directory; "
    "if it is another neuron, rename it"
)
_MAX_LISTED_FILES = 10


@dataclass
class TracingListing:
    """The files under the input paths, by how each is handled."""

    files: list[str] = field(default_factory=list)
    """The tracings to read, each once."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Files that are or may be tracings and are not read, with the reason for each."""
    other_files: list[str] = field(default_factory=list)

    @property
    def protected_files(self) -> list[str]:
        """The tracings that an output must not overwrite, including skipped duplicates."""
        return [*self.files, *filter(parse_tracing_name, self.skipped)]

    def format_skipped_files(self) -> list[str]:
        """Return one message for each distinct reason in `skipped`."""
        files_by_reason = defaultdict(list)
        for file, reason in self.skipped.items():
            files_by_reason[reason].append(file)
        return [
            f"Skipped {_format_files(files)}: {reason}."
            for reason, files in files_by_reason.items()
        ]

    def log_unread_files(self) -> None:
        for message in self.format_skipped_files():
            logger.warning("%s", message)
        if self.other_files:
            logger.info("Not read as tracings: %s.", _format_files(self.other_files))


def find_tracings(paths: PathLike | Iterable[PathLike]) -> TracingListing:
    """List `paths` in order, with each directory replaced by the tracings under it, at any depth.

    A file in `paths` is always read. A directory gives one file for each stem, by the precedence
    of `EXTENSIONS`, so that a neuron stored in two formats is counted once.
    """
    listing = TracingListing()
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        if not Path(path).is_dir():
            listing.files.append(os.fspath(path))
            continue
        directory_listing = _scan_directory(path)
        if not directory_listing.files:
            message = f"There are no .swc, .eswc or .asc files under {os.fspath(path)}."
            raise InputError(" ".join([message, *directory_listing.format_skipped_files()]))
        listing.files += directory_listing.files
        listing.skipped |= directory_listing.skipped
        listing.other_files += directory_listing.other_files
    listing.files = list(dict.fromkeys(listing.files))
    for file in listing.files:
        listing.skipped.pop(file, None)
    return listing


def _scan_directory(root: PathLike) -> TracingListing:
    listing = TracingListing()
    candidates_by_stem = defaultdict(list)
    for directory, _, names in os.walk(root, followlinks=True, onerror=_raise_error):
        for name in sorted(names):
            file = os.path.join(directory, name)  # noqa: PTH118 (Path would drop a leading "./")
            if name.startswith(("._", ".DS_Store")):  # macOS metadata
                continue
            if tracing_name := parse_tracing_name(name):
                precedence = EXTENSIONS.index(tracing_name.extension), len(name)
                candidates_by_stem[directory, tracing_name.stem].append((precedence, file))
            elif reason := get_unsupported_reason(name):
                listing.skipped[file] = reason
            elif not name.startswith("."):
                listing.other_files.append(file)
    for candidates in candidates_by_stem.values():
        selected_file, *duplicates = (file for _, file in sorted(candidates))
        listing.files.append(selected_file)
        listing.skipped |= dict.fromkeys(duplicates, _DUPLICATE_REASON)
    return TracingListing(
        sorted(listing.files), dict(sorted(listing.skipped.items())), sorted(listing.other_files)
    )


def _format_files(files: list[str]) -> str:
    """Return the file count and example names, with each extension shown before any repeats."""
    paths = [Path(file) for file in files]
    path_by_suffix = {path.suffix.lower(): path for path in reversed(paths)}
    ordered_paths = dict.fromkeys([*sorted(path_by_suffix.values()), *paths])
    names = format_examples((path.name for path in ordered_paths), _MAX_LISTED_FILES)
    return f"{len(files):,} {'file' if len(files) == 1 else 'files'} ({names})"


def _raise_error(error: OSError) -> None:
    raise error
