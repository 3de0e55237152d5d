"""Open any source of cells as one expression matrix of genes only."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from celltaxa.array_types import Indices, Mask
from celltaxa.cells.io.anndata_reader import read_anndata
from celltaxa.cells.io.column_mapping import map_columns_lazily
from celltaxa.cells.io.contents import Contents, ReadOptions, check_size
from celltaxa.cells.io.droplets import find_low_count_mode
from celltaxa.cells.io.feature_filter import find_non_gene_features, has_control_probes
from celltaxa.cells.io.formats import read_contents
from celltaxa.cells.io.layer_selection import Expression, ValueType, select_expression
from celltaxa.cells.io.lazy_matrices import RowSubset, read_rows
from celltaxa.errors import InputError, format_examples
from celltaxa.io.dialect import are_row_numbers
from celltaxa.io.read_errors import add_path_to_errors
from celltaxa.labels.columns import normalize_header

if TYPE_CHECKING:
    from anndata import AnnData

log = logging.getLogger(__name__)

Source: TypeAlias = "str | Path | AnnData"

MIN_GENE_COUNT = 100
"""A matrix with fewer genes is a small panel, or is truncated."""
_SAMPLED_GENE_COUNT = 200
_TOTAL_TOLERANCE = 1e-3
_SYMBOL_COLUMN = re.compile(
    "featurename|(hgnc|mgi|gene|external)*(symbol|(short)?name)s?|genes?|features?|index"
)
_ID_COLUMN = re.compile("(ensembl|gene|feature)*ids?|accession|ensembl(gene)?|ensg")


@dataclass(frozen=True)
class Matrix:
    path: Path | None
    values: Any
    """Cells x genes, in any form that `lazy_matrices` reads."""
    cells: pd.DataFrame
    genes: pd.DataFrame
    sampled_rows: sparse.csr_array
    """Evenly spaced blocks of the source's rows, or all rows of a small matrix."""
    value_type: ValueType
    notes: list[str]
    """Messages on what was excluded or assumed. Reading `values` can append to it."""
    source_indices: Indices | None = None
    """The row index of each cell in the source, if some cells were excluded."""
    coordinates: NDArray[np.float64] | None = None
    """Spatial coordinates, of shape (cell_count, 2) or (cell_count, 3)."""
    is_filtered: bool | None = None
    """Whether every row is a cell; None if the source does not state it."""
    open_obsm: Callable[[], Any] | None = None
    """Reopens the file and returns its `Contents.obsm_group`, if it has one."""

    def get_gene_names(self) -> pd.DataFrame:
        """Return the gene index, with the id or symbol as `other_name` if the source has both."""
        names = self.genes[[]].rename_axis(None)
        has_ids = names.index[:_SAMPLED_GENE_COUNT].astype(str).str.match(r"ENS|\d+$").mean() > 0.5
        text_columns = self.genes.select_dtypes(["object", "category", "string"])
        patterns = (_SYMBOL_COLUMN, _ID_COLUMN) if has_ids else (_ID_COLUMN, _SYMBOL_COLUMN)
        candidates = [
            column
            for pattern in patterns
            for key, column in text_columns.items()
            if pattern.fullmatch(normalize_header(key))
        ]
        if has_ids and text_columns.shape[1]:
            candidates.append(text_columns.iloc[:, 0])
        for column in candidates:
            other_names = column.to_numpy(object, na_value="")
            # Over a third of the values must be distinct, and differ from the index.
            if 3 * len(set(other_names[other_names != names.index])) > len(other_names):
                if are_row_numbers(names.index):
                    return pd.DataFrame(index=pd.Index(other_names))
                return names.assign(other_name=other_names)
        return names

    def select_cells(self, keep_mask: Mask) -> "Matrix":
        """Return the matrix of the cells in `keep_mask`."""
        indices = np.flatnonzero(keep_mask)
        return replace(
            self,
            values=RowSubset(self.values, indices),
            cells=self.cells[keep_mask],
            source_indices=indices if self.source_indices is None else self.source_indices[indices],
            coordinates=None if self.coordinates is None else self.coordinates[indices],
        )

    def find_empty_droplets(self, labelled_mask: Mask) -> Mask:
        """Return the mask of unlabelled empty droplets, if the matrix is certainly unfiltered."""
        is_empty = np.zeros(len(labelled_mask), bool)
        if self.value_type != "counts" or self.is_filtered:
            return is_empty
        mode = find_low_count_mode(self.values, self.sampled_rows)
        if mode is None or not (is_low := mode.mask & ~labelled_mask).any():
            return is_empty
        barcodes = f"{is_low.sum():,} barcodes with under {mode.min_genes} genes"
        if mode.is_ambient or self.is_filtered is False:
            is_empty = is_low
            message = (
                f"The matrix is unfiltered. Left out {barcodes} as empty droplets, and kept "
                f"{(~is_low).sum():,}. If there is a filtered matrix, prefer it."
            )
        else:
            message = (
                f"Kept {barcodes}, which may be cells with little RNA. "
                "If they are empty droplets, use the filtered matrix."
            )
        add_note(self.notes, message, logging.WARNING)
        return is_empty


def open_matrix(source: Source, options: ReadOptions) -> Matrix:
    """Read the names and metadata of `source`. Large matrices stay on disk."""
    path = Path(source) if isinstance(source, str | Path) else None
    contents = read_contents(path, options) if path else read_anndata(source)
    with add_path_to_errors(path or "The AnnData"):
        matrix = _build_matrix(contents, options.layer, path)
    if path is None or contents.obsm_group is None:
        return matrix
    return replace(matrix, open_obsm=partial(_open_obsm, path, options.layer))


def add_note(notes: list[str], message: str, level: int = logging.INFO) -> None:
    """Append `message` to `notes`, and log it."""
    notes.append(message)
    log.log(level, "%s", message)


def _open_obsm(path: Path, layer: str | None) -> Any:
    """A reference to the first read's group would keep the file open, and so locked."""
    return read_contents(path, ReadOptions(layer=layer)).obsm_group


def _build_matrix(contents: Contents, layer: str | None, path: Path | None) -> Matrix:
    expression, layer_notes = select_expression(contents, layer)
    cell_count, gene_count = expression.values.shape
    check_size(cell_count, gene_count)
    if cell_count != len(contents.cells):
        raise InputError(f"damaged: it has {cell_count} cells and {len(contents.cells)} names.")
    if not cell_count or not gene_count:
        raise InputError(f"has {cell_count} cells and {gene_count} genes.")
    notes: list[str] = []
    for message in (*contents.notes, *layer_notes):
        add_note(notes, message)
    is_filtered = contents.is_filtered
    if is_filtered is None and (
        contents.coordinates is not None or has_control_probes(expression.genes.index)
    ):
        is_filtered = True  # Imaging-based assays segment cells, and have no droplets.
    expression = _remove_non_genes(expression, notes)
    clip_negatives = expression.value_type != "scaled"
    return Matrix(
        path,
        _CheckedMatrix(expression.values, path, notes, clip_negatives),
        contents.cells,
        expression.genes,
        expression.sampled_rows,
        expression.value_type,
        notes,
        coordinates=contents.coordinates,
        is_filtered=is_filtered,
    )


def _remove_non_genes(expression: Expression, notes: list[str]) -> Expression:
    genes = expression.genes
    is_gene = np.ones(len(genes), bool)
    is_total = _find_total_column(expression.sampled_rows)
    for description, mask in (
        *find_non_gene_features(genes),
        ("the total of the others", is_total),
    ):
        if 0 < (count := (mask & is_gene).sum()) < is_gene.sum():
            names = format_examples(genes.index[mask & is_gene], 6)
            add_note(notes, f"Left out features that are {description} ({count:,}): {names}.")
            is_gene &= ~mask
    if is_gene.all():
        return expression
    target_indices = np.where(is_gene, np.cumsum(is_gene) - 1, -1)
    return replace(
        expression,
        values=map_columns_lazily(expression.values, target_indices, is_gene.sum()),
        genes=genes[is_gene],
        sampled_rows=expression.sampled_rows[:, is_gene],
    )


def _find_total_column(values: sparse.csr_array) -> Mask:
    """Return the mask of the column that equals the sum of all others in every row."""
    is_total = np.zeros(values.shape[1], bool)
    if values.shape[1] > MIN_GENE_COUNT and values.nnz and values.data.min() >= 0:
        index = int(values.sum(axis=0).argmax())
        column = values[:, [index]].toarray().ravel()
        is_total[index] = np.allclose(2 * column, values.sum(axis=1), rtol=_TOTAL_TOLERANCE)
    return is_total


class _CheckedMatrix:
    """Adds `path` to read errors and, with `clip_negatives`, sets negative values to 0."""

    def __init__(
        self, values: Any, path: Path | None, notes: list[str], clip_negatives: bool
    ) -> None:
        self._values, self._path, self._notes, self.shape = values, path, notes, values.shape
        self._clip_negatives = clip_negatives
        self._note_lock = Lock()  # Never released, so that only one thread adds the note.

    def __getitem__(self, row_slice: slice) -> sparse.csr_array:
        with add_path_to_errors(self._path or "The AnnData"):
            block = read_rows(self._values, row_slice)
        if self._clip_negatives and block.nnz and -np.inf < block.data.min() < 0:
            if self._note_lock.acquire(blocking=False):
                add_note(self._notes, "A few values are negative, and are set to 0.")
            block = block.copy()
            np.maximum(block.data, 0, out=block.data)
            block.eliminate_zeros()
        return block
