"""Load matrices and labels as a `Sample`, for the command, the Python API and the workflow."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices, Labels, Mask
from celltaxa.cells.concatenation import (
    check_same_scale,
    concatenate_on_shared_genes,
    derive_sample_names,
)
from celltaxa.cells.io.contents import CellsIn, ReadOptions
from celltaxa.cells.io.formats import has_cell_metadata, read_contents
from celltaxa.cells.io.matrix import MIN_GENE_COUNT, Matrix, Source, add_note, open_matrix
from celltaxa.cells.label_joining import has_cluster_keys, join_cell_labels, join_cluster_labels
from celltaxa.cells.sample import Sample
from celltaxa.cells.validation import check_batches
from celltaxa.errors import InputError, format_examples
from celltaxa.labels.columns import detect_label_column, extract_labels, find_column
from celltaxa.labels.label_table import LabelSource, LabelTable
from celltaxa.labels.loading import is_table, log_label_counts
from celltaxa.labels.normalization import clean_labels
from celltaxa.labels.unlabelled import UNLABELLED

log = logging.getLogger(__name__)

_MAX_LISTED_COLUMNS = 24


def load_sample(
    source: "Source | Sequence[str | Path]",
    *,
    labels: LabelSource | LabelTable | None = None,
    label_column: str | None = None,
    batch: str | None = None,
    clusters: str | None = None,
    layer: str | None = None,
    cells_in: CellsIn | None = None,
    unlabelled: Collection[str] = UNLABELLED,
    known_genes: Collection[str] = (),
) -> Sample:
    """Load one matrix, or several as batches of one dataset.

    `labels` is a table of cells or of clusters, or the name of a cell metadata column. `batch` and
    `clusters` are columns of the matrices or of the table. `known_genes` help to detect the
    orientation of a delimited matrix.
    """
    table = labels if isinstance(labels, LabelTable) else read_label_table(labels, label_column)
    label_key = None if table or labels is None else str(labels)
    metadata_columns = [*filter(None, (label_key, batch, clusters))]
    read_options = ReadOptions(
        cells_in, gene_names=known_genes, metadata_columns=metadata_columns, layer=layer
    )
    loader = SampleLoader(source, table, read_options, cluster_key=clusters)
    cell_labels = None if labels is None else loader.read_labels(label_key, unlabelled)
    return loader.build_sample(cell_labels, batch, clusters)


def read_label_table(labels: LabelSource | None, column: str | None) -> LabelTable | None:
    """Read a label table, or the cell metadata of a matrix file. Return None for a column name."""
    if isinstance(labels, str | Path) and has_cell_metadata(Path(labels)):
        table = LabelTable(
            read_contents(Path(labels), ReadOptions()).cells.rename_axis("cell"), column
        )
        table.source_name = str(labels)
        return table
    return LabelTable(labels, column) if labels is not None and is_table(labels) else None


class SampleLoader:
    """Opens matrices, joins them to an optional label table, and builds their `Sample`."""

    def __init__(
        self,
        source: "Source | Sequence[str | Path]",
        table: LabelTable | None,
        read_options: ReadOptions,
        require_unique_names: bool = True,
        cluster_key: str | None = None,
    ) -> None:
        """Open the matrices.

        Args:
            require_unique_names: Reject a file with duplicate cell names, which could be neither
                joined to a table nor told apart in the output.
            cluster_key: The column of each cell's cluster. With it, `table` may list clusters.
        """
        sources = list(source) if isinstance(source, list | tuple) else [source]
        paths = [Path(item) for item in sources if isinstance(item, str | Path)]
        self.sample_names = derive_sample_names(paths) if paths else ["cells"]
        self.table, self._cluster_key = table, cluster_key
        self._has_cluster_header = bool(
            table and cluster_key and table.find_cluster_column(cluster_key) is not None
        )
        if table and not self._has_cluster_header:
            read_options = replace(read_options, cell_names=table.get_keys())
        self.matrices = [open_matrix(item, read_options) for item in sources]
        first_index, *other_indexes = (matrix.cells.index for matrix in self.matrices)
        self.cells: pd.Index = first_index.append(other_indexes)
        for matrix in self.matrices if require_unique_names and paths else ():
            if not (names := matrix.cells.index).is_unique:
                duplicates = format_examples(names[names.duplicated()].unique())
                raise InputError(f"{matrix.path}: cells share a name: {duplicates}. Rename them.")

    def has_column(self, column: str) -> bool:
        """Return whether the label table, or without one any matrix, has `column`."""
        return (
            self.table.has_column(column) if self.table else any(self._find_matrix_columns(column))
        )

    def read_labels(self, column: str | None, unlabelled: Collection[str]) -> Labels:
        """Read each cell's label from `column`; for None, from the table or the default column."""
        if column is not None or not self.table:
            return log_label_counts(self._read_matrix_labels(column, unlabelled))
        if self._is_cluster_table():
            return log_label_counts(self.read_cluster_labels(self.table, unlabelled))
        return log_label_counts(self.table.align_labels(*self._table_join, self.cells, unlabelled))

    def read_cluster_labels(self, table: LabelTable, unlabelled: Collection[str]) -> Labels:
        """Give each cell the label of its cluster in `table`, or None if that is not listed."""
        assert self._cluster_key is not None
        clusters = self._read_column(self._cluster_key)
        return join_cluster_labels(
            table, self._cluster_key, clusters, self.matrices, self.sample_names, unlabelled
        )

    def build_sample(
        self,
        labels: Labels | None,
        batch: str | None = None,
        clusters: str | None = None,
        cell_mask: Mask | None = None,
    ) -> Sample:
        """Build the sample of the cells in `cell_mask` that are not empty droplets."""
        labels = np.full(len(self.cells), None) if labels is None else labels
        keep_mask = np.ones(len(labels), bool) if cell_mask is None else cell_mask.copy()
        matrices, start = [], 0
        for matrix in self.matrices:
            row_slice = slice(start, start := start + len(matrix.cells))
            keep_mask[row_slice] &= ~matrix.find_empty_droplets(pd.notna(labels[row_slice]))
            row_mask = keep_mask[row_slice]
            matrices.append(matrix if row_mask.all() else matrix.select_cells(row_mask))
        cells = self.cells[keep_mask]
        batches, cluster_ids = (
            self._read_column(key)[keep_mask] if key else None for key in (batch, clusters)
        )
        if batch and batches is not None:
            if (is_missing := pd.isna(batches)).any():
                names = format_examples(cells[is_missing])
                raise InputError(f"Some cells have no batch in {batch!r}: {names}. Give each one.")
            check_batches(len(set(batches)), len(batches), batch)

        if len(matrices) == 1:
            name, origins, notes = self.sample_names[0], None, matrices[0].notes
            values, genes = matrices[0].values, matrices[0].get_gene_names()
        else:
            name = f"{len(matrices)} samples"
            check_same_scale(matrices, self.sample_names)
            values, genes = concatenate_on_shared_genes(matrices, self.sample_names)
            cell_counts = [len(matrix.cells) for matrix in matrices]
            origins = np.repeat(np.array(self.sample_names, object), cell_counts)
            batches = origins if batches is None else origins + ": " + batches
            notes = [
                f"{sample_name}: {message}"
                for sample_name, matrix in zip(self.sample_names, matrices, strict=True)
                for message in matrix.notes
            ]
            add_note(
                notes,
                f"Joined {len(matrices)} matrices as batches, on {len(genes):,} shared genes.",
            )
        log.info("Read %s: %s cells and %s genes.", name, f"{len(cells):,}", f"{len(genes):,}")
        _check_gene_count(len(genes), matrices[0], notes)
        labels = labels[keep_mask]
        return Sample(
            name, values, cells, genes, labels, batches, cluster_ids, origins, notes, matrices
        )

    @cached_property
    def _table_join(self) -> tuple[str, Indices]:
        assert self.table is not None
        return join_cell_labels(self.table, self.matrices, self.sample_names)

    def _is_cluster_table(self) -> bool:
        table, key = self.table, self._cluster_key
        if self._has_cluster_header or not (table and key and all(self._find_matrix_columns(key))):
            return self._has_cluster_header
        return has_cluster_keys(table, self._read_column(key), self.cells)

    def _find_matrix_columns(self, column: str) -> list[str | None]:
        return [find_column(matrix.cells, column) for matrix in self.matrices]

    def _read_matrix_labels(self, label_key: str | None, unlabelled: Collection[str]) -> Labels:
        path, metadata = self.matrices[0].path, self.matrices[0].cells
        column = label_key or detect_label_column(metadata, path or "The AnnData")
        if column is None or not any(keys := self._find_matrix_columns(column)):
            source = path or "the input"
            listing = f"Its columns are {format_examples(metadata, _MAX_LISTED_COLUMNS) or 'none'}."
            raise InputError(
                f"Labels {label_key!r} are neither a file nor a column of {source}. {listing}"
                if label_key
                else f"No labels in {source}. {listing} "
                "Name one with --label-column, or give --reference-labels."
            )
        label_arrays = [
            extract_labels(matrix.cells, key, unlabelled)
            if key
            else np.full(len(matrix.cells), None)
            for matrix, key in zip(self.matrices, keys, strict=True)
        ]
        if len(label_arrays) == 1:
            return label_arrays[0]
        return clean_labels(np.concatenate(label_arrays), ())

    def _read_column(self, column: str) -> Labels:
        """Read a metadata column from the matrices, or else from a label table of cells."""
        if all(keys := self._find_matrix_columns(column)):
            pairs = zip(self.matrices, keys, strict=True)
            return clean_labels(pd.concat([matrix.cells[key] for matrix, key in pairs]), ())
        if self.table and not self._has_cluster_header and self.table.has_column(column):
            return self.table.align_labels(*self._table_join, self.cells, (), column)
        matrix = self.matrices[keys.index(None)]
        raise InputError(
            f"{column!r} is not a cell metadata column of {matrix.path or 'the input'}. "
            f"Its columns are {format_examples(matrix.cells, _MAX_LISTED_COLUMNS) or 'none'}."
        )


def _check_gene_count(gene_count: int, matrix: Matrix, notes: list[str]) -> None:
    """Add a warning to `notes` if the matrix has, or expresses, very few genes."""
    probe, message = matrix.sampled_rows, f"There are only {gene_count} genes"
    if gene_count >= MIN_GENE_COUNT and probe.shape[0] == len(matrix.cells):
        gene_count = int(np.count_nonzero(np.bincount(probe.indices[probe.data != 0])))
        message = f"Only {gene_count} genes have a value"
    if gene_count < MIN_GENE_COUNT:
        add_note(
            notes,
            f"{message}, which may be too few to separate cell types. "
            "Unless this is a small panel, check that the matrix is complete.",
            logging.WARNING,
        )
