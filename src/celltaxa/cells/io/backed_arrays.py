"""HDF5 and zarr arrays as lazy matrices. They stay on disk unless they are small."""

import os
import tempfile
from functools import lru_cache
from itertools import pairwise
from threading import Lock
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib
from scipy import sparse

from celltaxa.cells.io.contents import check_size
from celltaxa.cells.io.lazy_matrices import (
    LazyCsr,
    convert_to_csr,
    load_into_memory,
    read_rows,
    stack_blocks,
)

_MAX_EAGER_ENTRIES = 2**22  # An array up to this size is read at once, which releases the file.
_DENSE_BLOCK_ENTRY_RANGE = (2**22, 2**27)
_TRANSPOSE_BLOCK_ENTRIES = 2**25
_CACHED_CHUNK_COUNT = 4
_CACHED_BLOCK_COUNT = 3


def open_sparse(group: Any, shape: Any, is_csc: bool = False) -> Any:
    """Open a group of `data`, `indices` and `indptr`. `shape` is (cell_count, gene_count)."""
    check_size(*shape)
    data, indices = (_open_vector(group[name]) for name in ("data", "indices"))
    values = LazyCsr(data, indices, group["indptr"], shape[0] if is_csc else shape[1])
    return _transpose_matrix(values) if is_csc else values


def open_dense(array: Any, is_transposed: bool = False) -> Any:
    """Open an array of cells x genes, or of genes x cells if `is_transposed`."""
    values = _DenseMatrix(array, is_transposed)
    check_size(*values.shape)
    return load_into_memory(values) if array.size <= _MAX_EAGER_ENTRIES else values


def _open_vector(array: Any) -> Any:
    if array.shape[0] <= _MAX_EAGER_ENTRIES:
        return array[:]
    is_gzip = isinstance(array, h5py.Dataset) and array.compression == "gzip"
    if is_gzip and array.id.get_create_plist().get_nfilters() == 1 + array.shuffle:
        return _GzipVector(array)
    return array


class _GzipVector:
    """A dataset decompressed with ISA-L. HDF5's filter is three times slower and holds a lock."""

    def __init__(self, array: h5py.Dataset) -> None:
        self.shape, self._dtype, (self._chunk_size,) = array.shape, array.dtype, array.chunks
        self._array, self._is_shuffled = array, array.shuffle
        # Adjacent row blocks share a chunk.
        self._get_chunk = lru_cache(_CACHED_CHUNK_COUNT)(self._decompress_chunk)

    def __getitem__(self, entry_slice: slice) -> np.ndarray:
        start, stop = entry_slice.start, entry_slice.stop
        chunks = [
            self._get_chunk(offset)[max(0, start - offset) : stop - offset]
            for offset in range(start - start % self._chunk_size, stop, self._chunk_size)
        ]
        return np.concatenate([np.empty(0, self._dtype), *chunks])

    def _decompress_chunk(self, offset: int) -> np.ndarray:
        try:
            skipped_filters, compressed = self._array.id.read_direct_chunk((offset,))
        except (OSError, RuntimeError):  # A chunk that holds only the fill value is not stored.
            skipped_filters = True
        if skipped_filters:
            return self._array[offset : offset + self._chunk_size]
        item_size = self._dtype.itemsize
        decompressed = isal_zlib.decompress(compressed, bufsize=self._chunk_size * item_size)
        buffer = np.frombuffer(decompressed, np.uint8)
        if self._is_shuffled:
            buffer = np.stack(list(buffer.reshape(item_size, -1)), axis=1).ravel()
        return buffer.view(self._dtype)


class _DenseMatrix:
    """A dense array, cached in chunk-aligned row blocks so that each chunk is decompressed once."""

    def __init__(self, array: Any, is_transposed: bool) -> None:
        self._array, self._is_transposed = array, is_transposed
        self.shape = array.shape[::-1] if is_transposed else array.shape
        min_rows, max_rows = (
            max(1, entry_count // max(1, self.shape[1])) for entry_count in _DENSE_BLOCK_ENTRY_RANGE
        )
        chunk_rows = array.chunks[is_transposed] if array.chunks else 1
        self._block_rows = min(max_rows, -(-min_rows // chunk_rows) * chunk_rows)
        self._get_block, self._lock = lru_cache(_CACHED_BLOCK_COUNT)(self._read_block), Lock()

    def __getitem__(self, row_slice: slice) -> sparse.csr_array:
        start, stop, step = row_slice.start, row_slice.stop, self._block_rows
        if not self._array.chunks or start == stop:
            return self._read_block(start, stop)
        offsets = range(start - start % step, stop, step)
        with self._lock:
            blocks = {offset: self._get_block(offset, offset + step) for offset in offsets}
        return stack_blocks(
            [block[max(0, start - offset) : stop - offset] for offset, block in blocks.items()]
        )

    def _read_block(self, start: int, stop: int) -> sparse.csr_array:
        dense = self._array[:, start:stop].T if self._is_transposed else self._array[start:stop]
        return convert_to_csr(np.asarray(dense, np.float32))


def _transpose_matrix(matrix: LazyCsr) -> Any:
    """Transpose in memory or, above `_TRANSPOSE_BLOCK_ENTRIES`, into a temporary file."""
    entry_offsets = np.arange(_TRANSPOSE_BLOCK_ENTRIES, matrix.indptr[-1], _TRANSPOSE_BLOCK_ENTRIES)
    boundaries = np.unique([0, *np.searchsorted(matrix.indptr, entry_offsets), matrix.shape[0]])
    if len(boundaries) <= 2:
        return read_rows(matrix, slice(None)).T.tocsr()
    file, column_blocks = tempfile.TemporaryFile(), []  # noqa: SIM115
    for start, stop in pairwise(boundaries):
        block = read_rows(matrix, slice(start, stop)).T.tocsr()
        vectors = _FileVector(file, block.data), _FileVector(file, block.indices)
        column_blocks.append(LazyCsr(*vectors, block.indptr, block.shape[1]))
    return _ColumnStack(column_blocks)


class _FileVector:
    """A vector appended to `file`. A memory map would count towards the resident set size."""

    def __init__(self, file: Any, vector: np.ndarray) -> None:
        self._file, self._offset, self._dtype = file, file.tell(), vector.dtype
        self.shape = vector.shape
        file.write(vector.data)
        file.flush()

    def __getitem__(self, entry_slice: slice) -> np.ndarray:
        vector = np.empty(entry_slice.stop - entry_slice.start, self._dtype)
        offset = self._offset + entry_slice.start * vector.itemsize
        os.preadv(self._file.fileno(), [vector.data], offset)
        return vector


class _ColumnStack:
    """The horizontal concatenation of matrices with the same rows."""

    def __init__(self, matrices: list[LazyCsr]) -> None:
        self._matrices = matrices
        self.shape = matrices[0].shape[0], sum(matrix.shape[1] for matrix in matrices)

    def __getitem__(self, row_slice: slice) -> sparse.csr_array:
        return sparse.hstack([matrix[row_slice] for matrix in self._matrices], format="csr")
