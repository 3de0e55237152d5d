"""Pairwise distances and row selection, in chunks that bound memory."""

import numpy as np

from celltaxa.array_types import Floats, Indices

_CHUNK_ROWS = 2048  # About 60 MB of distances to the largest set of reference rows.


def split_rows(row_count: int) -> list[slice]:
    starts = range(0, max(row_count, 1), _CHUNK_ROWS)
    return [slice(start, start + _CHUNK_ROWS) for start in starts]


def compute_squared_distances(a: Floats, b: Floats) -> Floats:
    """Return |a_i|^2 + |b_j|^2 - 2 a_i . b_j, of shape (len(a), len(b))."""
    squared_distances = a @ (-2 * b.T)
    squared_distances += (a * a).sum(axis=1)[:, None]
    squared_distances += (b * b).sum(axis=1)
    return np.maximum(squared_distances, 0, out=squared_distances)


def find_nearest_columns(distances: Floats, count: int) -> Indices:
    """Return the column indices of each row's `count` smallest values, in ascending order."""
    count = min(count, distances.shape[1])
    columns = np.argpartition(distances, count - 1, axis=1)[:, :count]
    order = np.argsort(np.take_along_axis(distances, columns, axis=1), axis=1)
    return np.take_along_axis(columns, order, axis=1)


def compute_canonical_order(points: Floats) -> Indices:
    """Sort the rows by their sums, so that results do not depend on the input's row order."""
    return np.argsort(points.sum(axis=1), kind="stable")


def subsample_evenly(indices: Indices, max_count: int) -> Indices:
    return indices[np.linspace(0, len(indices) - 1, min(max_count, len(indices))).astype(int)]
