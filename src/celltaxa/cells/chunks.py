"""Process a matrix in chunks of rows, on a thread pool."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from operator import call
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from tqdm import tqdm

from celltaxa.array_types import Indices

Chunk = TypeVar("Chunk")
T = TypeVar("T")

_CHUNK_ENTRY_COUNT = 2**24  # Cells times genes: 64 MB for a dense matrix.
_MIN_CHUNK_ROWS, _MAX_CHUNK_ROWS = 16, 4096
_MAX_THREADS = 16  # Each thread holds a chunk, and further threads are I/O-bound.


def split_range(length: int, chunk_size: int) -> list[slice]:
    """Return consecutive slices of at most `chunk_size` that cover `range(length)`."""
    starts = range(0, length, chunk_size)
    return [slice(start, min(start + chunk_size, length)) for start in starts]


def get_row_slices(cell_count: int, gene_count: int) -> list[slice]:
    """Return the chunks in which a matrix of shape (cell_count, gene_count) is read."""
    row_count = np.clip(_CHUNK_ENTRY_COUNT // max(gene_count, 1), _MIN_CHUNK_ROWS, _MAX_CHUNK_ROWS)
    return split_range(cell_count, int(row_count))


def map_chunks(
    function: Callable[[Chunk], T],
    chunks: list[Chunk],
    threads: int | None,
    description: str | None = None,
) -> Iterator[T]:
    """Yield `function(chunk)` in order, with at most `threads + 1` results pending.

    A `description` enables a progress bar.
    """
    threads = min(threads or _count_usable_cores(), _MAX_THREADS)
    if len(chunks) < 2 or (threads == 1 and description is None):
        yield from map(function, chunks)
        return
    pending: deque[Future[T]] = deque()
    progress = tqdm(
        chunks, description, unit=" blocks", delay=2, mininterval=1, disable=description is None
    )
    with ThreadPoolExecutor(threads) as pool, progress:
        for chunk in progress:
            pending.append(pool.submit(function, chunk))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def run_tasks(threads: int | None, *tasks: Callable[[], Any]) -> list[Any]:
    """Run independent `tasks` concurrently, and return their results in order."""
    return list(map_chunks(call, list(tasks), threads))


def _count_usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def copy_rows(matrix: Any, row_indices: Indices) -> sparse.csr_array:
    """Return rows of a dense or CSR `matrix` as float32 CSR, with no duplicate or stored zero."""
    rows = sparse.csr_array(matrix[row_indices].astype(np.float32, copy=False))
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def replace_data(matrix: sparse.csr_array, data: NDArray[Any]) -> sparse.csr_array:
    """Return the sparsity pattern of `matrix` with `data`. Unlike SciPy, this does not sort it."""
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def get_csr_arrays(
    matrix: sparse.csr_array, row_slice: slice | None = None
) -> tuple[Indices, Indices, NDArray[Any]]:
    """Return (indptr, indices, data) of `matrix`, or of its `row_slice`, for a Numba kernel.

    The indices are unsigned, so that Numba omits its check for negative indices.
    """
    indptr = matrix.indptr
    if row_slice is not None:
        indptr = indptr[row_slice.start : row_slice.stop + 1]
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return indptr.astype(np.uint64), indices, matrix.data
