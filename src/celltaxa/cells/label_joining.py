"""Join a label table, of cells or of clusters, to the cells of one or more matrices."""

import logging
import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices, Labels
from celltaxa.cells.io.matrix import Matrix
from celltaxa.errors import InputError, format_examples
from celltaxa.labels.columns import extract_labels, find_column, is_label_header, normalize_header
from celltaxa.labels.key_columns import is_item_header
from celltaxa.labels.label_table import LabelTable
from celltaxa.labels.name_matching import SEPARATORS, match_names
from celltaxa.labels.normalization import clean_labels, compute_label_key

log = logging.getLogger(__name__)

_SAMPLE_COLUMN = re.compile("(sample|library|batch|dataset|donor)(id|name)?|origident")
_SEPARATOR = f"[{re.escape(SEPARATORS)}]"
_CLUSTER_PREFIX = re.compile(rf"\A(cluster{_SEPARATOR}*|c{_SEPARATOR}*(?=\d))")
# Above this fraction of exact matches, a name's prefix is part of the name and not a sample.
_MIN_EXACT_MATCH_FRACTION = 0.9


def join_cell_labels(
    table: LabelTable, matrices: Sequence[Matrix], sample_names: Sequence[str]
) -> tuple[str, Indices]:
    """Return the table's name column, and each row's index in the concatenated cells, or -1."""
    name_column, row_names = table.find_key_column(), pd.Series(table.get_keys())
    row_samples, unprefixed_names = _split_sample_prefixes(row_names, sample_names)
    if (column_samples := _read_sample_column(table, sample_names)) is not None:
        row_samples = np.where(column_samples < 0, row_samples, column_samples)
    cells = matrices[0].cells
    if len(matrices) == 1 and (
        (row_samples < 0).all()
        or (row_names.is_unique and row_names.isin(cells.index).mean() > _MIN_EXACT_MATCH_FRACTION)
    ):
        return table.match_rows(cells.index, annotations=cells)
    cell_indices, match_counts = np.full(len(row_names), -1), np.zeros(len(row_names), int)
    offset = 0
    for sample_index, (matrix, name) in enumerate(zip(matrices, sample_names, strict=True)):
        row_indices = np.flatnonzero((row_samples == sample_index) | (row_samples < 0))
        has_prefix = matrix.cells.index[0].casefold().startswith(name.casefold())
        matches = match_names(
            (row_names if has_prefix else unprefixed_names)[row_indices].tolist(),
            matrix.cells.index,
        )
        cell_indices[row_indices[matches >= 0]] = offset + matches[matches >= 0]
        match_counts[row_indices[matches >= 0]] += 1
        offset += len(matrix.cells)
    if 2 * np.sum(match_counts > 1) > np.sum(match_counts > 0):
        raise InputError(
            f"{table.source_name}: {format_examples(row_names[match_counts > 1])} are cells of "
            "several matrices. Add a column `sample`, or a prefix to each name, with one of "
            f"{format_examples(sample_names, 6)}."
        )
    return name_column, np.where(match_counts == 1, cell_indices, -1)


def has_cluster_keys(table: LabelTable, clusters: Labels, cells: pd.Index) -> bool:
    """Return whether a table whose header says neither `cell` nor `cluster` lists `clusters`."""
    id_column = _get_key_column(table)
    cluster_ids = pd.unique(clusters[pd.notna(clusters)])
    if is_item_header(id_column) or len(table.rows) > len(cluster_ids) + 1:
        return False
    row_ids, row_codes = _match_cluster_ids(table, id_column, cluster_ids)
    is_listed = pd.notna(row_ids)
    if not is_listed.any() or (row_codes[is_listed] < 0).any():
        return False
    if pd.Index(row_ids[is_listed]).isin(cells).all():
        raise InputError(
            f"{table.source_name}: {format_examples(row_ids[is_listed])} are both cell names and "
            "cluster ids. Give their column the header `cell` or `cluster`."
        )
    return True


def join_cluster_labels(
    table: LabelTable,
    cluster_key: str,
    clusters: Labels,
    matrices: Sequence[Matrix],
    sample_names: Sequence[str],
    unlabelled: Collection[str],
) -> Labels:
    """Return the label of each cell's cluster, or None where `table` does not list it.

    `clusters` has each cell's id, from the column `cluster_key`. An id is the same cluster in all
    samples, unless `table` has a sample column.
    """
    id_column = (
        table.find_cluster_column(cluster_key)
        or find_column(table.rows, cluster_key)
        or _get_key_column(table)
    )
    cell_codes, cluster_ids = pd.factorize(clusters, sort=True)
    row_ids, row_codes = _match_cluster_ids(table, id_column, cluster_ids)
    row_labels = extract_labels(table.rows, table.find_label_column(id_column), unlabelled)
    is_expected = pd.notna(row_ids)
    if (samples := _assign_samples(table, row_ids, matrices, sample_names)) is not None:
        row_samples, cell_samples, sample_count = samples
        is_expected &= row_samples < sample_count
        row_codes, cell_codes = (
            np.where((codes < 0) | (indices < 0), -1, indices * len(cluster_ids) + codes)
            for codes, indices in ((row_codes, row_samples), (cell_codes, cell_samples))
        )
    is_matched = np.isin(row_codes, cell_codes[cell_codes >= 0])
    if (is_unmatched := is_expected & ~is_matched).any():
        raise InputError(
            f"{table.source_name}: the cluster ids {format_examples(row_ids[is_unmatched], 6)} "
            f"match no cell{'' if samples is None else ' of the sample in their row'}. The column "
            f"{cluster_key!r} has {format_examples(cluster_ids, 24) or 'no value'}. Check that "
            "--clusters (cluster_key in Python) names the clustering that the table describes."
        )
    if not is_matched.any():
        raise InputError(f"{table.source_name} lists no cluster of {cluster_key!r}.")
    assignments = pd.DataFrame({"id": row_ids, "code": row_codes, "label": row_labels})[is_matched]
    assignments = assignments.dropna().drop_duplicates(["code", "label"]).set_index("code")
    for code in assignments.index[assignments.index.duplicated()][:1]:
        conflicts = assignments.loc[code]
        raise InputError(
            f"{table.source_name} gives cluster {conflicts['id'].iloc[0]!r} several labels: "
            f"{format_examples(conflicts['label'])}. Keep one row per cluster or, if the samples "
            "were clustered separately, add a column `sample` with "
            f"{format_examples(sample_names, 6)}."
        )
    log.info(
        "Labelling the cells of %d of the %d clusters in %r.",
        *(len(assignments), len(np.unique(cell_codes[cell_codes >= 0])), cluster_key),
    )
    labels = np.array([*assignments["label"], None], dtype=object)
    return labels[assignments.index.get_indexer(cell_codes)]


def _get_key_column(table: LabelTable) -> str:
    """Return the first of two columns, so that `group,name` is not keyed by its `name`."""
    first_column, *other_columns = table.rows
    is_pair = len(other_columns) == 1 and not is_label_header(first_column)
    return first_column if is_pair else table.find_key_column()


def _match_cluster_ids(
    table: LabelTable, id_column: str, cluster_ids: Labels
) -> tuple[Labels, Indices]:
    """Return each row's id or None, and its index in `cluster_ids` or -1. Exact ids match first."""
    row_ids = clean_labels(table.rows[id_column], ())
    normalised_ids = pd.Series(list(map(_normalise_cluster_id, cluster_ids)), dtype=object)
    by_normalised_id = {
        key: index for index, key in normalised_ids.drop_duplicates(keep=False).items()
    }
    by_id = {cluster_id: index for index, cluster_id in enumerate(cluster_ids)}
    indices = np.full(len(row_ids), -1)
    for row, row_id in enumerate(row_ids):
        if row_id is not None:
            indices[row] = by_id.get(
                row_id, by_normalised_id.get(_normalise_cluster_id(row_id), -1)
            )
    # A header that the table reader did not recognise is also its first row.
    is_header = (row_ids == id_column) & (indices < 0)
    if not _normalise_cluster_id(id_column).isdecimal():
        row_ids[is_header] = None
    return row_ids, indices


def _normalise_cluster_id(cluster_id: str) -> str:
    """Return "1" for each of 1, 1.0, 01, C1, Cluster 1 and "1:"."""
    key = compute_label_key(_CLUSTER_PREFIX.sub("", compute_label_key(cluster_id)).rstrip(":"))
    return str(int(key)) if key.isdecimal() else key


def _assign_samples(
    table: LabelTable, row_ids: Labels, matrices: Sequence[Matrix], sample_names: Sequence[str]
) -> tuple[Indices, Indices, int] | None:
    """Return each row's and each cell's sample index and the sample count, if rows have a sample.

    The samples are the matrices, or else the values of a column that they share with the table.
    """
    if (row_samples := _read_sample_column(table, sample_names)) is not None:
        cell_counts = [len(matrix.cells) for matrix in matrices]
        return row_samples, np.repeat(np.arange(len(matrices)), cell_counts), len(matrices)
    if pd.Series(row_ids).dropna().is_unique:
        return None
    for column in _list_sample_columns(table):
        if all(keys := [find_column(matrix.cells, column) for matrix in matrices]):
            values = [matrix.cells[key] for matrix, key in zip(matrices, keys, strict=True)]
            cell_samples, names = pd.factorize(clean_labels(pd.concat(values), ()))
            return _match_sample_names(table.rows[column], list(names)), cell_samples, len(names)
    return None


def _split_sample_prefixes(
    row_names: pd.Series, sample_names: Sequence[str]
) -> tuple[Indices, pd.Series]:
    """Return the index of the sample that prefixes each name, or -1, and the names without it."""
    indices = {name.casefold(): index for index, name in enumerate(sample_names)}
    alternatives = "|".join(map(re.escape, sorted(indices, key=len, reverse=True)))
    pattern = re.compile(f"({alternatives}){_SEPARATOR}+(.+)", re.IGNORECASE)
    matches = list(map(pattern.fullmatch, row_names))
    row_samples = np.array(
        [indices.get(match[1].casefold(), -1) if match else -1 for match in matches]
    )
    unprefixed_names = pd.Series([match and match[2] for match in matches], dtype=object)
    return row_samples, unprefixed_names.where(row_samples >= 0, row_names)


def _list_sample_columns(table: LabelTable) -> list[str]:
    return [column for column in table.rows if _SAMPLE_COLUMN.fullmatch(normalize_header(column))]


def _read_sample_column(table: LabelTable, sample_names: Sequence[str]) -> Indices | None:
    """Return each row's sample index, from the first column that has any of `sample_names`."""
    for column in _list_sample_columns(table):
        row_samples = _match_sample_names(table.rows[column], sample_names)
        if ((row_samples >= 0) & (row_samples < len(sample_names))).any():
            return row_samples
    return None


def _match_sample_names(values: pd.Series, sample_names: Sequence[str]) -> Indices:
    """Return each value's sample index: -1 if blank, and len(sample_names) for another sample."""
    indices = {name.casefold(): index for index, name in enumerate(sample_names)}

    def match_value(value: str) -> int:
        if not value:
            return -1
        pattern = re.compile(f"(.*[^a-z0-9])?{re.escape(value)}([^a-z0-9].*)?")
        candidates = [index for name, index in indices.items() if pattern.fullmatch(name)]
        is_unambiguous = len(candidates) == 1 and not value.isdigit()
        return indices.get(value, candidates[0] if is_unambiguous else len(sample_names))

    codes, unique_values = pd.factorize(values)
    return np.array([*(match_value(str(value).casefold()) for value in unique_values), -1])[codes]
