"""Map the columns of a matrix to new indices, to drop, reorder or sum genes."""

from typing import Any

import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import get_csr_arrays
from celltaxa.cells.io.lazy_matrices import read_rows
from celltaxa.compiled import jit


def map_columns(
    values: sparse.csr_array, target_indices: Indices, column_count: int | None = None
) -> sparse.csr_array:
    """Map columns: Y[:, j] is the row-wise sum of values[:, target_indices == j].

    Y has the shape (cell_count, column_count). A column whose target index is -1 is dropped.
    """
    column_count = int(target_indices.max(initial=-1) + 1 if column_count is None else column_count)
    indptr, indices, data = get_csr_arrays(values.astype(np.float32, copy=False))
    mapped = np.empty_like(data), np.empty(len(data), np.int32), np.zeros_like(values.indptr)
    entry_ends = np.zeros(column_count, np.uint64)
    _map_entries(indptr, indices, data, target_indices.astype(np.int32), entry_ends, *mapped)
    return sparse.csr_array(mapped, shape=(values.shape[0], column_count))


def map_columns_lazily(values: Any, target_indices: Indices, column_count: int) -> Any:
    """Return a lazy matrix that maps the columns of each block that is read from `values`."""
    is_identity = np.array_equal(target_indices, np.arange(column_count))
    return values if is_identity else _MappedColumns(values, target_indices, column_count)


class _MappedColumns:
    def __init__(self, values: Any, target_indices: Indices, column_count: int) -> None:
        self._values, self._target_indices = values, target_indices
        self.shape = values.shape[0], column_count

    def __getitem__(self, row_slice: slice) -> sparse.csr_array:
        return map_columns(read_rows(self._values, row_slice), self._target_indices, self.shape[1])


@jit()
def _map_entries(
    indptr: Indices,
    indices: Indices,
    data: Floats,
    target_indices: Indices,
    entry_ends: Indices,
    output_data: Floats,
    output_indices: Indices,
    output_indptr: Indices,
) -> None:
    """`entry_ends[j]` is 1 + the output position of the latest entry written to column j."""
    entry_count, one = np.uint64(0), np.uint64(1)
    for row in range(len(indptr) - 1):
        row_start = entry_count
        for entry in range(indptr[row], indptr[row + 1]):
            if target_indices[indices[entry]] < 0:
                continue
            column = np.uint32(target_indices[indices[entry]])
            if entry_ends[column] > row_start:
                output_data[entry_ends[column] - one] += data[entry]
            else:
                output_data[entry_count], output_indices[entry_count] = data[entry], column
                entry_count += one
                entry_ends[column] = entry_count
        output_indptr[row + 1] = entry_count
