"""Read an expression matrix from a table that may also have metadata rows and columns."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from celltaxa.array_types import Mask
from celltaxa.cells.io.contents import CellsIn, Contents, ReadOptions, check_size, make_index_frame
from celltaxa.cells.io.feature_filter import find_cell_metadata, find_gene_metadata
from celltaxa.cells.io.lazy_matrices import convert_to_csr
from celltaxa.cells.io.orientation import infer_from_labels, infer_from_names
from celltaxa.cells.io.spatial import COSMX_KEY_COLUMNS, join_key_columns
from celltaxa.errors import InputError, format_examples
from celltaxa.io.dialect import NAME_COLUMNS, is_total_name
from celltaxa.io.number_format import is_mostly_numeric
from celltaxa.io.read_errors import add_path_to_errors
from celltaxa.io.table import Table
from celltaxa.labels.columns import find_column

_MAX_SAMPLED_FIELDS = 200
_MAX_UNRECOGNISED_METADATA_ROWS = 3
_NAME_HEADERS = ("", "gene", *NAME_COLUMNS)
_ID_HEADER = re.compile(r"id$|index|entrez|ncbi", re.IGNORECASE)
_RHAPSODY_NAME_HEADER = "Cell_Index"


def read_expression_table(path: Path, options: ReadOptions) -> Contents:
    """Read the table in blocks, so that the matrix is never dense in memory."""
    table = Table(path)
    if set(COSMX_KEY_COLUMNS) <= set(table.header):
        return _read_cosmx_table(table, options)
    return _read_matrix(table, *_find_name_column(table, options), options)


def _read_cosmx_table(table: Table, options: ReadOptions) -> Contents:
    """CosMx numbers the cells of each fov from 1. `cell_ID` 0 has the unassigned transcripts."""
    id_column = COSMX_KEY_COLUMNS[0]
    id_index = table.header.index(id_column)
    data_indices = [index for index in table.columns if index != id_index and table.header[index]]
    annotations = (*options.annotation_columns, *COSMX_KEY_COLUMNS)
    options = replace(options, cells_in="rows", annotation_columns=annotations)
    contents = _read_matrix(table, id_index, data_indices, options)
    cells = contents.cells.assign(**{id_column: contents.cells.index})
    is_cell = (cells[id_column] != "0").to_numpy()
    cells, notes = cells[is_cell], contents.notes
    if "cell" in cells and cells["cell"].is_unique:  # AtoMx exports have study-wide names.
        cells = cells.set_index("cell").rename_axis(None)
    else:
        cells = cells.set_axis(join_key_columns(cells, COSMX_KEY_COLUMNS))
    if not is_cell.all():
        notes.append(f"Left out {(~is_cell).sum():,} rows of unassigned transcripts (cell_ID 0).")
    layer = contents.layers["X"]
    contents = Contents.from_matrix(layer.open_values()[is_cell], cells, layer.genes, *notes)
    return replace(contents, is_filtered=True)


def _read_matrix(
    table: Table, name_index: int, data_indices: list[int], options: ReadOptions
) -> Contents:
    """`name_index` is the column of row names, and `data_indices` are the other columns to read."""
    header = [table.header[index] for index in data_indices]
    is_metadata = _match_headers(header, options.annotation_columns) | [
        not table.layout.is_numeric_column(index) for index in data_indices
    ]
    shown_header = format_examples(table.header, 6)
    if is_metadata.all():
        raise InputError(f"{table.path}: no column holds numbers. Found {shown_header}.")
    numeric_header = np.array(header, dtype=object)[~is_metadata].tolist()
    cells_in = options.cells_in or _infer_orientation(
        table, name_index, header, numeric_header, options
    )
    if cells_in == "rows":
        is_metadata |= find_cell_metadata(header) | _match_headers(header, options.metadata_columns)
    else:
        is_metadata |= find_gene_metadata(header) | list(map(is_total_name, header))
    text_indices = [name_index, *np.array(data_indices)[is_metadata].tolist()]
    value_indices = np.array(data_indices)[~is_metadata].tolist()
    if not value_indices:
        raise InputError(f"{table.path}: no column holds expression. Found {shown_header}.")

    column_frame = make_index_frame([table.header[index] for index in value_indices])
    metadata_rows = []
    if cells_in == "columns":
        metadata_rows = _find_metadata_rows(table, name_index, value_indices, options)
    for row in metadata_rows:
        column_frame[row[name_index]] = [row[index] for index in value_indices]
    row_frame, transposed = _read_body(table, text_indices, value_indices, len(metadata_rows))
    notes = [f"The table has its cells in {cells_in}."]
    if (is_total_row := np.array(list(map(is_total_name, row_frame.index)), bool)).any():
        notes.append(f"Left out the row {format_examples(row_frame.index[is_total_row])}.")
        row_frame, transposed = row_frame[~is_total_row], transposed[:, ~is_total_row]
    if cells_in == "rows":
        values, cells, genes = transposed.T.tocsr(), row_frame, column_frame
    else:
        values, cells, genes = transposed, column_frame, row_frame
    for frame, axis in ((cells, "cell"), (genes, "gene")):
        if frame.shape[1]:
            notes.append(
                f"Read as {axis} metadata, not as expression: {format_examples(frame, 12)}."
            )
    return Contents.from_matrix(values, cells, genes, *notes)


def _find_name_column(table: Table, options: ReadOptions) -> tuple[int, list[int]]:
    """Return the index of the column of row names, and the indices of the other columns to read."""
    layout, indices = table.layout, table.columns

    def is_name_column(index: int) -> bool:
        """Names can be integers and genes can share a name, but most names are distinct."""
        header, fields = table.header[index], [row[index] for row in layout.sample_rows]
        if header.casefold() in _NAME_HEADERS:
            return any(fields)
        is_metadata = find_column([*options.metadata_columns, *options.annotation_columns], header)
        if is_metadata or 2 * len(set(fields)) <= len(fields):
            return False
        if not layout.is_numeric_column(index):
            return True
        if header in options.cell_names or not all(map(str.isdigit, fields)) or "0" in fields[1:]:
            return False
        # Counts can be distinct too, so integers yield to a later column with a name's header.
        has_id_header = bool(_ID_HEADER.search(header))
        is_sorted = fields == sorted(fields, key=int)
        return has_id_header or is_sorted or not any(map(has_name_header, indices))

    def has_name_header(index: int) -> bool:
        return table.header[index].casefold() in filter(None, _NAME_HEADERS)

    def is_text_column(index: int) -> bool:
        return table.header[index].casefold() in _NAME_HEADERS or not layout.is_numeric_column(
            index
        )

    if (
        layout.is_row_number_column(indices[0])
        and is_text_column(indices[1])
        and is_name_column(indices[1])
    ):
        indices = indices[1:]
    candidates = (index for index in indices if index == indices[0] or is_text_column(index))
    if (name_index := next(filter(is_name_column, candidates), None)) is None:
        raise InputError(
            f"{table.path}: no column names the rows. Put the names in the first column."
        )
    return name_index, [index for index in indices if index != name_index]


def _match_headers(names: list[str], headers: Collection[str]) -> Mask:
    """Return the mask of the `names` that are in `headers`, in any letter case."""
    expected = {header.casefold() for header in headers}
    return np.array([name.casefold() in expected for name in names])


def _infer_orientation(
    table: Table, name_index: int, header: list[str], column_names: list[str], options: ReadOptions
) -> CellsIn:
    """`header` has every column but the row names', and `column_names` only the numeric ones."""
    if table.header[name_index] == _RHAPSODY_NAME_HEADER:
        return "rows"
    row_names = [row[name_index] for row in table.layout.sample_rows]
    # The first rows are sufficient unless their names are integers, as the columns' may also be.
    has_integer_names = row_names[0].isdigit()
    cells_in = None if has_integer_names else infer_from_labels(row_names, column_names, options)
    if cells_in is None and _match_headers(header, options.metadata_columns).any():
        cells_in = "rows"
    if cells_in is None and _match_headers(row_names, options.metadata_columns).any():
        cells_in = "columns"
    if cells_in := cells_in or infer_from_names(row_names, column_names, options):
        return cells_in
    row_names = [name for text, _ in table.iter_blocks([name_index], []) for name in text[0]]
    for infer_orientation in (infer_from_labels, infer_from_names):
        if cells_in := infer_orientation(row_names, column_names, options):
            return cells_in
    details = (
        f"Its rows are {format_examples(row_names)} and its columns "
        f"{format_examples(column_names)}."
    )
    if options.cell_names and not infer_from_labels(row_names, [], options):
        raise InputError(
            f"No label matches a name in {table.path}. "
            f"The labels name {format_examples(options.cell_names)}. {details}"
        )
    if options.metadata_columns and not options.cell_names:
        details += f" None is called {format_examples(options.metadata_columns)}."
    raise InputError(
        f"Cannot determine whether the cells are the rows or the columns of {table.path}. "
        f"{details} Set --cells-in rows|columns (`cells_in` in a config)."
    )


def _find_metadata_rows(
    table: Table, name_index: int, value_indices: list[int], options: ReadOptions
) -> list[list[str]]:
    """Return the rows of cell metadata, text or numeric, between the header and the genes."""
    sample = table.layout.sample_rows
    names = [row[name_index] for row in sample]
    indices = value_indices[:_MAX_SAMPLED_FIELDS]
    is_text = np.array([not is_mostly_numeric(row[index] for index in indices) for row in sample])
    is_metadata = (
        is_text | find_cell_metadata(names) | _match_headers(names, options.metadata_columns)
    )
    row_count = int(np.logical_and.accumulate(is_metadata).sum())
    # A few numeric rows with unrecognised names are also metadata if a text row follows them.
    while is_text[row_count : row_count + _MAX_UNRECOGNISED_METADATA_ROWS + 1].any():
        row_count += 1
    return sample[:row_count]


def _read_body(
    table: Table, text_indices: list[int], value_indices: list[int], skip_rows: int
) -> tuple[pd.DataFrame, sparse.csr_array]:
    """Return the text columns, indexed by the first of them, and the values as columns x rows."""
    column_names = [table.header[index] for index in value_indices]
    text_columns: list[list[str]] = [[] for _ in text_indices]
    blocks = [sparse.csr_array((len(column_names), 0), dtype=np.float32)]
    for block_text, values in table.iter_blocks(text_indices, value_indices, skip_rows):
        with add_path_to_errors(table.path):
            row_indices = _find_complete_rows(values, block_text[0], column_names)
            for column, fields in zip(text_columns, block_text, strict=True):
                column += [fields[index] for index in row_indices]
            is_complete = len(row_indices) == values.shape[1]
            blocks.append(convert_to_csr(values if is_complete else values[:, row_indices]))
            shape = len(column_names), len(text_columns[0])
            check_size(max(shape), min(shape))
    row_names = pd.Index(text_columns[0], dtype=object)
    frame = pd.DataFrame(dict(enumerate(text_columns[1:])), index=row_names)
    frame.columns = [table.header[index] for index in text_indices[1:]]
    return frame, sparse.hstack(blocks, format="csr")


def _find_complete_rows(
    values: NDArray[np.float32], row_names: list[str], column_names: list[str]
) -> list[int]:
    """Skip the empty rows of `values` (columns x rows), and reject any other non-finite value."""
    is_finite = np.isfinite(values)
    is_complete = is_finite.all(axis=0)
    for row in np.flatnonzero(~is_complete):
        if row_names[row] or not np.isnan(values[:, row]).all():
            column = int(is_finite[:, row].argmin())
            state = "missing" if np.isnan(values[column, row]) else "infinite"
            raise InputError(
                f"the value in row {row_names[row]!r}, column {column_names[column]!r} is "
                f"{state}. Write 0 where a gene was not detected, or remove the row or column."
            )
    return np.flatnonzero(is_complete).tolist()
