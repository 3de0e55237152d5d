"""Matrices that are read in blocks of consecutive rows, from memory or from disk.

Each has a `shape` and returns float32 CSR for a slice of rows. Reading is thread-safe.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from celltaxa.array_types import Indices
from celltaxa.errors import InputError

_MAX_BLOCK_ENTRIES = 2**25


def read_rows(values: Any, row_slice: slice) -> sparse.csr_array:
    """Read `row_slice` of any matrix as float32 CSR. The result may share memory with `values`."""
    start, stop, _ = row_slice.indices(values.shape[0])
    block = values[start : max(start, stop)]
    if sparse.issparse(block):
        return sparse.csr_array(block, dtype=np.float32)
    return convert_to_csr(np.asarray(block, np.float32))


def list_row_slices(values: Any) -> list[slice]:
    """Return slices that cover every row, each small enough to hold as a dense array."""
    step = max(1, _MAX_BLOCK_ENTRIES // max(1, values.shape[1]))
    return [slice(start, start + step) for start in range(0, max(1, values.shape[0]), step)]


def load_into_memory(values: Any) -> sparse.csr_array:
    """Read the whole matrix as float32 CSR."""
    return stack_blocks([read_rows(values, row_slice) for row_slice in list_row_slices(values)])


def stack_blocks(blocks: Sequence[sparse.csr_array]) -> sparse.csr_array:
    return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")


def convert_to_csr(dense: NDArray[np.float32]) -> sparse.csr_array:
    """Convert a dense block directly. SciPy's constructor builds a COO matrix first."""
    dense = np.ascontiguousarray(dense)
    flat_indices = np.flatnonzero(dense != 0)
    row_offsets = np.arange(dense.shape[0] + 1) * dense.shape[1]
    indptr = np.searchsorted(flat_indices, row_offsets)
    indices = flat_indices - np.repeat(row_offsets[:-1], np.diff(indptr))
    return _build_csr(dense.ravel()[flat_indices], indices, indptr, dense.shape[1])


def _build_csr(
    data: np.ndarray, indices: Indices, indptr: Indices, column_count: int
) -> sparse.csr_array:
    index_dtype = np.int32 if len(data) <= np.iinfo(np.int32).max else np.int64
    arrays = (
        data.astype(np.float32, copy=False),
        indices.astype(index_dtype, copy=False),
        indptr.astype(index_dtype),
    )
    return sparse.csr_array(arrays, shape=(len(indptr) - 1, column_count))


class LazyCsr:
    """A CSR matrix with 64-bit `indptr`, whose `data` and `indices` may be on disk."""

    def __init__(self, data: Any, indices: Any, indptr: Any, column_count: int) -> None:
        self._data, self._indices = data, indices
        self.indptr = np.asarray(indptr[:], np.int64)
        self.shape = len(self.indptr) - 1, int(column_count)
        stored_count = min(data.shape[0], indices.shape[0])
        if (np.diff(self.indptr, prepend=0, append=stored_count) < 0).any():
            raise InputError(f"damaged: indptr does not increase from 0 to {stored_count:,}.")

    @classmethod
    def from_sparse(cls, matrix: Any) -> "LazyCsr":
        """Wrap a SciPy matrix, so that slicing its rows copies nothing."""
        csr = matrix.tocsr()
        return cls(csr.data, csr.indices, csr.indptr, csr.shape[1])

    def __getitem__(self, row_slice: slice) -> sparse.csr_array:
        indptr = self.indptr[row_slice.start : row_slice.stop + 1]
        entry_slice = slice(int(indptr[0]), int(indptr[-1]))
        indices = self._indices[entry_slice]
        if indices.dtype.kind == "f":  # R's HDF5 writers store integers as doubles.
            indices = indices.astype(np.int64)
        # Compiled kernels have no bounds checks. As unsigned, a negative index is out of range too.
        unsigned = indices.view(indices.dtype.str.replace("i", "u"))
        if len(indices) and unsigned.max() >= self.shape[1]:
            raise InputError(f"damaged: an index is out of range for size {self.shape[1]:,}.")
        return _build_csr(self._data[entry_slice], indices, indptr - indptr[0], self.shape[1])


class RowSubset:
    """The rows of `values` at the increasing `row_indices`."""

    def __init__(self, values: Any, row_indices: Indices) -> None:
        self._values, self._row_indices = values, row_indices
        self.shape = len(row_indices), values.shape[1]

    def __getitem__(self, row_slice: slice) -> sparse.csr_array:
        indices = self._row_indices[row_slice]
        if not len(indices):
            return read_rows(self._values, slice(0))
        return read_rows(self._values, slice(indices[0], indices[-1] + 1))[indices - indices[0]]


class RowStack:
    """The vertical concatenation of matrices with the same columns."""

    def __init__(self, matrices: Sequence[Any]) -> None:
        self._matrices = matrices
        self._offsets = np.cumsum([0, *(matrix.shape[0] for matrix in matrices)])
        self.shape = int(self._offsets[-1]), matrices[0].shape[1]

    def __getitem__(self, row_slice: slice) -> sparse.csr_array:
        blocks = [
            read_rows(matrix, slice(max(0, row_slice.start - offset), row_slice.stop - offset))
            for matrix, offset in zip(self._matrices, self._offsets, strict=False)
            if row_slice.start < offset + matrix.shape[0] and offset < row_slice.stop
        ]
        return stack_blocks(blocks or [read_rows(self._matrices[0], slice(0))])
