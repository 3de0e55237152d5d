"""Concatenate several matrices along the cell axis, on the intersection or union of their genes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices
from celltaxa.cells.io.column_mapping import map_columns_lazily
from celltaxa.cells.io.lazy_matrices import RowStack
from celltaxa.cells.io.matrix import Matrix
from celltaxa.errors import InputError, format_examples

_SUFFIXES = re.compile(r"(\.zarr)?(\.mtx)?(\.[a-z]\w{1,7})?(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
# File and directory names that Cell Ranger and STARsolo use for every sample.
_GENERIC_NAME = re.compile(
    r"[._-]?(((sample_)?filtered|raw)_)?(feature|gene)_bc_matri(x|ces)(_h5|_mex)?$|"
    r"^(outs|count|filtered|raw|gene|genefull|solo\.out|hg19|grch38|mm10)$",
    re.IGNORECASE,
)
_MIN_SHARED_GENES = 20


def derive_sample_names(paths: Sequence[Path]) -> list[str]:
    """Name each matrix by its stem, with as many parent directories as make the name unique."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"A matrix is given twice among {format_examples(paths, 12)}.")
    components, depths = list(map(_get_specific_components, paths)), np.ones(len(paths), int)
    for _ in range(max(map(len, components))):
        names = ["/".join(parts[-depth:]) for parts, depth in zip(components, depths, strict=True)]
        name_counts = Counter(names)
        if len(name_counts) == len(names):
            return names
        depths += [name_counts[name] > 1 for name in names]
    return list(map(str, paths))


def _get_specific_components(path: Path) -> list[str]:
    """Return the components of `path`, without suffixes and generic names."""
    name = path.resolve().name if path.name in ("", "..") else path.name
    if not path.is_dir() or name.endswith(".zarr"):
        stem = path.stem
        if ".h5ad" not in name:
            stem = _GENERIC_NAME.sub("", _SUFFIXES.sub("", name, count=1))
        name = re.sub(r"[._-]?(matrix|counts?)$", "", stem) if ".mtx" in name else stem
    parts = [_GENERIC_NAME.sub("", part) for part in (*path.absolute().parts[1:-1], name)]
    return [part for part in parts if part] or [name]


def concatenate_on_shared_genes(
    matrices: Sequence[Matrix], sample_names: Sequence[str]
) -> tuple[Any, pd.DataFrame]:
    """Return the lazily concatenated values, and the genes that every matrix has."""
    gene_tables = [matrix.get_gene_names() for matrix in matrices]
    first_genes = gene_tables[0]
    if all(genes.index.equals(first_genes.index) for genes in gene_tables):
        return RowStack([matrix.values for matrix in matrices]), first_genes
    from celltaxa.cells.genes.matching import match_genes

    # Each group of matching genes is represented by its first member in the first matrix.
    representatives, is_shared = [], np.ones(len(first_genes), bool)
    for genes, name in zip(gene_tables, sample_names, strict=True):
        match = match_genes(first_genes, genes)
        match.require_shared_genes(min(_MIN_SHARED_GENES, len(genes)), sample_names[0], name)
        first_indices = np.unique(match.query_groups, return_index=True)[1][-len(match.names) :]
        representatives.append(np.append(first_indices, -1)[match.reference_groups])
        is_shared &= np.isin(np.arange(len(is_shared)), first_indices)
    if not is_shared.any():
        raise InputError(f"No gene is in all of {format_examples(sample_names, 12)}.")
    shared_indices = np.append(np.where(is_shared, np.cumsum(is_shared) - 1, -1), -1)
    column_indices = [shared_indices[indices] for indices in representatives]
    return concatenate_values(matrices, column_indices, is_shared.sum()), first_genes[is_shared]


def concatenate_values(
    matrices: Sequence[Matrix], column_indices: Sequence[Indices], gene_count: int
) -> RowStack:
    """Concatenate lazily. Gene j of matrix i goes to `column_indices[i][j]`; -1 excludes it."""
    pairs = zip(matrices, column_indices, strict=True)
    return RowStack(
        [map_columns_lazily(matrix.values, indices, gene_count) for matrix, indices in pairs]
    )


def compute_gene_union(matrices: Sequence[Matrix]) -> tuple[pd.Index, list[Indices]]:
    """Return the names of all genes, and for each matrix the indices of its genes among them.

    A gene has its name in the first matrix that measured it. Two genes of one matrix never share
    an index, so no values are summed.
    """
    union = matrices[0].get_gene_names()
    column_indices: list[Indices] = [np.arange(len(union))]
    for matrix in matrices[1:]:
        genes = matrix.get_gene_names()
        indices = np.full(len(genes), -1)
        for union_keys, keys in _generate_gene_keys(union, genes):
            unmatched = np.flatnonzero(indices < 0)
            available = np.setdiff1d(np.arange(len(union)), indices)
            matches = _match_occurrences(union_keys[available], keys[unmatched])
            indices[unmatched] = np.append(available, -1)[matches]
            if (indices >= 0).all():
                break
        if (is_new := indices < 0).any():
            indices[is_new] = len(union) + np.arange(is_new.sum())
            union = pd.concat([union, genes[is_new]]).fillna("")
        column_indices.append(indices)
    return union.index, column_indices


def _generate_gene_keys(
    union: pd.DataFrame, genes: pd.DataFrame
) -> Iterator[tuple[pd.Index, pd.Index]]:
    """Yield a key for each gene of both tables, from the most specific kind to the least."""

    def join_names(table: pd.DataFrame) -> pd.Index:
        other_names = table["other_name"].astype(str).to_numpy() if "other_name" in table else ""
        return table.index.astype(str) + "\t" + other_names

    yield join_names(union), join_names(genes)
    from celltaxa.cells.genes.matching import match_genes

    match = match_genes(union, genes)
    # An id or an alias identifies a gene only if its group has one member on each side.
    union_groups, groups = pd.Index(match.query_groups), pd.Index(match.reference_groups)
    yield (
        union_groups.where(~union_groups.duplicated(keep=False) & (union_groups >= 0), -1),
        groups.where(~groups.duplicated(keep=False) & (groups >= 0), -2),
    )
    yield union.index, genes.index


def _match_occurrences(target_keys: pd.Index, keys: pd.Index) -> Indices:
    """Return the index in `target_keys` of each key, or -1. Duplicates pair up in order."""

    def number_duplicates(index: pd.Index) -> pd.MultiIndex:
        occurrences = pd.Series(0, index).groupby(level=0, sort=False, dropna=False).cumcount()
        return pd.MultiIndex.from_arrays([index, occurrences])

    return number_duplicates(target_keys).get_indexer(number_duplicates(keys))


def check_same_scale(matrices: Sequence[Matrix], sample_names: Sequence[str]) -> None:
    """Reject a mixture of linear, log and scaled values, since one normalisation applies to all."""
    from celltaxa.cells.preprocessing.normalization import detect_value_kind

    sample_by_scale = {}
    for matrix, name in zip(matrices, sample_names, strict=True):
        probe = matrix.sampled_rows[matrix.sampled_rows.sum(axis=1) != 0]
        if matrix.value_type == "scaled":
            sample_by_scale["scaled values"] = name
        elif probe.nnz and np.isfinite(probe.data).all():
            sample_by_scale[
                "logs" if detect_value_kind(abs(probe)).log_base else "counts or TPM"
            ] = name
    if len(sample_by_scale) > 1:
        scales = " and ".join(f"{name} holds {scale}" for scale, name in sample_by_scale.items())
        raise InputError(f"The matrices cannot be one dataset: {scales}. Give counts for all.")
