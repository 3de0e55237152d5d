"""Read a triplet: a Matrix Market file with its files of gene names and cell names."""

import csv
import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse
from xopen import xopen

from celltaxa.cells.io.contents import Contents, ReadOptions, check_size
from celltaxa.cells.io.matrix_market_files import find_name_files
from celltaxa.cells.io.orientation import infer_from_names
from celltaxa.errors import InputError
from celltaxa.io.dialect import are_row_numbers
from celltaxa.io.table import read_lines

_HEADER_FIELD = re.compile(
    r"|x|v1|0|\D*(gene|feature|symbol|barcode|cell|name|index|id|bc)\D*", re.IGNORECASE
)
_CELL_NAME_COLUMN = re.compile(r"(cell.?)?barcodes?|cell(.?(id|name))?", re.IGNORECASE)
_MIN_ROWS_FOR_TYPE_COLUMN = 5


def read_triplet(matrix_path: Path, options: ReadOptions) -> Contents:
    row_count, column_count = _read_shape(matrix_path)
    check_size(max(row_count, column_count), min(row_count, column_count))
    gene_path, cell_path = find_name_files(matrix_path)
    gene_fields, cell_fields = _read_fields(gene_path), _read_fields(cell_path)
    matches = [
        (genes, cells)
        for genes, cells in product(*map(_list_header_variants, (gene_fields, cell_fields)))
        if sorted((len(genes), len(cells))) == sorted((row_count, column_count))
    ]
    if not matches:
        raise InputError(
            f"has {row_count} rows and {column_count} columns, but {gene_path.name} lists "
            f"{len(gene_fields)} genes and {cell_path.name} lists {len(cell_fields)} cells."
        )
    genes, cells = matches[0]
    has_genes_in_rows = len(genes) == row_count and (
        row_count != column_count or options.cells_in != "rows"
    )
    # File names with `rows` and `cols` do not state which axis has the genes.
    if "row" in gene_path.name.lower() and "col" in cell_path.name.lower():
        row_names, column_names = (frame.iloc[:, 0].tolist() for frame in (genes, cells))
        if (options.cells_in or infer_from_names(row_names, column_names, options)) == "rows":
            genes, cells, has_genes_in_rows = cells, genes, False
    with xopen(matrix_path, "rb", threads=0) as file:
        values = io.mmread(file)
    return Contents.from_matrix(
        sparse.csr_array(values.T if has_genes_in_rows else values, dtype=np.float32),
        _index_cells(cells),
        _index_genes(genes),
        f"Read {matrix_path.name} with {gene_path.name} and {cell_path.name}.",
    )


def _read_shape(path: Path) -> tuple[int, int]:
    with xopen(path, "rb", threads=0) as file:
        size_line = next((line for line in file if line.strip() and line[:1] != b"%"), b"")
    row_count, column_count = map(int, size_line.split()[:2])
    return row_count, column_count


def _read_fields(path: Path) -> pd.DataFrame:
    """Read every line as a row of text fields, with no header."""
    lines = [line for line in read_lines(path) if line.strip()]
    # R's write.table puts a space between quoted fields. Any other space may be part of a name.
    delimiter = next((text[-1] for text in ("\t", ",", ";", '" ') if text in lines[-1]), "\t")
    if delimiter not in lines[-1] and '"' not in lines[-1]:
        return pd.DataFrame({0: list(map(str.strip, lines))}, dtype=object)
    records = [list(map(str.strip, row)) for row in csv.reader(lines, delimiter=delimiter)]
    if len(records[0]) == len(records[-1]) - 1:
        records[0].insert(0, "")
    return pd.DataFrame(records, dtype=object).fillna("")


def _list_header_variants(fields: pd.DataFrame) -> list[pd.DataFrame]:
    """Return the table without a header and, if its first row could be one, with it."""
    variants, first_row = [fields], fields.iloc[0].tolist()
    if any(map(_HEADER_FIELD.fullmatch, first_row)):
        variants.append(fields.iloc[1:].set_axis(first_row, axis=1))
    return [frame.iloc[:, 1:] if _has_row_numbers(frame) else frame for frame in variants]


def _has_row_numbers(frame: pd.DataFrame) -> bool:
    return frame.shape[1] > 1 and are_row_numbers(frame.iloc[:, 0].tolist())


def _index_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Index by the first column or, if its values repeat, by a column of unique barcodes."""
    candidates = [index for index, key in enumerate(frame) if _CELL_NAME_COLUMN.fullmatch(str(key))]
    unique_columns = (index for index in (0, *candidates) if frame.iloc[:, index].is_unique)
    return _set_index(frame, next(unique_columns, 0))


def _index_genes(frame: pd.DataFrame) -> pd.DataFrame:
    """Without a header, the columns are 10x's: id, symbol and feature type. The id is optional."""
    if isinstance(frame.columns[0], str) or frame.shape[1] == 1:
        return _set_index(frame, 0)
    if len(frame) >= max(_MIN_ROWS_FOR_TYPE_COLUMN, 2 * frame.iloc[:, 1].nunique()):
        return _set_index(frame.iloc[:, :2].set_axis(["name", "feature_types"], axis=1), 0)
    columns = ["gene_ids", "name", "feature_types"][: frame.shape[1]]
    return _set_index(frame.iloc[:, : len(columns)].set_axis(columns, axis=1), 1)


def _set_index(frame: pd.DataFrame, column_index: int) -> pd.DataFrame:
    index = pd.Index(frame.iloc[:, column_index].to_numpy(object))
    other_columns = frame.iloc[:, np.arange(frame.shape[1]) != column_index]
    return other_columns.rename(columns=str).set_axis(index)
