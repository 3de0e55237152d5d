"""Match the keys of a label table to file paths."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from celltaxa.array_types import Indices
from celltaxa.errors import InputError, format_examples
from celltaxa.labels.name_matching import Names, normalize_integer

_MORPHOLOGY_SUFFIX = re.compile(r"(\.cng)?((\.e?swc|\.asc)(\.txt)?)?(\.gz|\.bz2|\.xz)?$")

_PathParts = tuple[str, ...]


class _Match(NamedTuple):
    score: int
    """2 * directory_count, plus 1 if the file name matches exactly and not only by its stem."""
    path_indices: list[int]

    @property
    def directory_count(self) -> int:
        """The number of trailing directories that the key and the paths share."""
        return self.score // 2


def match_paths(keys: Names, paths: Names) -> Indices:
    """Return the index in `paths` of each key, or -1. A key is a path, a file name or a stem.

    Among files of one name, the one that shares the most directories with the key is matched. The
    common root may have moved, but a file of the same name in another directory does not match.
    """
    path_parts, key_parts = list(map(_split_path, paths)), list(map(_split_path, keys))
    indices_by_tail: defaultdict[_PathParts, list[int]] = defaultdict(list)
    for path_index, parts in enumerate(path_parts):
        for _, tail in _iter_path_tails(parts):
            indices_by_tail[tail].append(path_index)
    matches = {
        key_index: match
        for key_index, parts in enumerate(key_parts)
        if (match := _find_best_match(parts, indices_by_tail))
    }

    best_scores = np.full(len(paths), -1)
    key_roots = set()  # The leading directories of keys, above those that they share with a path.
    for key_index, match in matches.items():
        if len(match.path_indices) == 1:
            path_index = match.path_indices[0]
            best_scores[path_index] = max(best_scores[path_index], match.score)
            if match.directory_count:
                key_roots.add(key_parts[key_index][: -1 - match.directory_count])

    indices = np.full(len(keys), -1)
    for key_index, match in matches.items():
        parts, path_index = key_parts[key_index], match.path_indices[0]
        shared_count = 1 + match.directory_count
        contains_whole_path = len(path_parts[path_index]) == shared_count > 1
        is_in_other_directory = not contains_whole_path and any(
            parts[:depth] in key_roots for depth in range(len(parts) - shared_count)
        )
        if is_in_other_directory or best_scores[path_index] > match.score:
            continue
        if len(match.path_indices) > 1:
            raise InputError(
                f"The label for {keys[key_index]!r} matches several files: "
                f"{format_examples(paths[index] for index in match.path_indices)}. Add its "
                "directory."
            )
        indices[key_index] = path_index
    return indices


def _split_path(path: str) -> _PathParts:
    # macOS stores file names in NFD, whereas typed text is in NFC.
    *directories, name = unicodedata.normalize("NFC", path).replace("\\", "/").split("/")
    return *(part.casefold() for part in directories if part not in ("", ".")), name


def _find_best_match(
    parts: _PathParts, indices_by_tail: dict[_PathParts, list[int]]
) -> _Match | None:
    for score, tail in _iter_path_tails(parts):
        if tail in indices_by_tail:
            return _Match(score, indices_by_tail[tail])
    return None


def _iter_path_tails(parts: _PathParts) -> Iterator[tuple[int, _PathParts]]:
    """Yield (score, lookup key) for each trailing part of a path, in decreasing order of score."""
    stem = normalize_integer(_MORPHOLOGY_SUFFIX.sub("", parts[-1].casefold(), count=1))
    for directory_count in reversed(range(len(parts))):
        directories = parts[-1 - directory_count : -1]
        yield 2 * directory_count + 1, (*directories, parts[-1], "")
        yield 2 * directory_count, (*directories, stem)
