"""Find the files of gene and cell names of a Matrix Market file, under the names used in GEO."""

import re
from difflib import SequenceMatcher
from pathlib import Path

from celltaxa.cells.io.directories import list_files
from celltaxa.datasets.matrix_market_names import (
    AXIS_BY_KEYWORD,
    LIST_NAME,
    MATRIX_NAME,
    find_axis_keyword,
)
from celltaxa.errors import InputError
from celltaxa.labels.name_matching import is_subsequence

_SERIES_ACCESSION = re.compile(r"gse\d+")
# The parts of a file name that do not identify the sample.
_GENERIC_TOKENS = re.compile(
    r"\.(tsv|csv|txt|tab|gz|bz2|xz|zst)\b|(matrix|mtx|barcode|feature|gene|cell|count|name|"
    r"metadata|annotation|expression|sparse)s?|(un)?spliced|(log)?normali[sz]ed|"
    r"(?<![a-z0-9])(row|col|column|var|obs|meta|id|list|all|info|data|umi|dge|bc|mat|"
    r"norm|log|tpm|cpm)s?(?![a-z0-9])"
)


def is_matrix_market(path: Path) -> bool:
    return bool(MATRIX_NAME.fullmatch(path.name))


def find_name_files(matrix_path: Path) -> tuple[Path, Path]:
    """Return the files of gene names and of cell names in the directory of `matrix_path`."""
    files = list_files(matrix_path.parent)
    matrix_tokens = _get_sample_tokens(matrix_path)
    # A file of the whole series applies to a sample's matrix, but not to that of another series.
    has_series = any(map(_SERIES_ACCESSION.fullmatch, matrix_tokens))
    other_samples = [
        tokens
        for tokens in map(_get_sample_tokens, filter(is_matrix_market, files))
        if tokens != matrix_tokens
    ]
    candidates: dict[str, list[tuple[tuple[int, ...], Path]]] = {"genes": [], "cells": []}
    for path in files:
        keyword = find_axis_keyword(path.name, matrix_path.name)
        if keyword is None or not LIST_NAME.fullmatch(path.name):
            continue
        axis, tokens = AXIS_BY_KEYWORD[keyword], _get_sample_tokens(path, has_series)
        # Samples can share their gene names, but never their cell names.
        if axis == "cells" and tokens in other_samples and (tokens or _has_digit(matrix_tokens)):
            continue
        is_match = is_subsequence(tokens, matrix_tokens)
        if is_match or not (other_samples or _has_digit(tokens)):
            overlap = SequenceMatcher(None, path.name, matrix_path.name).find_longest_match().size
            priority = list(AXIS_BY_KEYWORD).index(keyword)
            sort_key = (not is_match, -len(tokens) * is_match, priority, -overlap, len(path.name))
            candidates[axis].append((sort_key, path))
    for axis, suffix in (("genes", "features.tsv or genes.tsv"), ("cells", "barcodes.tsv")):
        if not candidates[axis]:
            raise InputError(
                f"found no list of {axis} beside {matrix_path.name}. "
                f"Its file name must have the same prefix, and end in {suffix}."
            )
    return min(candidates["genes"])[1], min(candidates["cells"])[1]


def _get_sample_tokens(path: Path, keep_series: bool = True) -> list[str]:
    """Return the tokens of a file name that identify its sample."""
    tokens = re.findall(r"[^\W_]+|[+]", _GENERIC_TOKENS.sub(" ", path.name.lower()))
    return [token for token in tokens if keep_series or not _SERIES_ACCESSION.fullmatch(token)]


def _has_digit(tokens: list[str]) -> bool:
    """Tokens with a digit are taken to be a sample's identifier."""
    return any(character.isdigit() for token in tokens for character in token)
