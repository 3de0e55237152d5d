"""Nearest-neighbour search, and the kNN graph."""

import faiss
import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import map_chunks, split_range

_NEIGHBOR_COUNT = 8  # Tuned: small enough for a type of ten cells to form its own community.
_NON_MUTUAL_WEIGHT = 0.2  # Tuned.
_CHUNK_SIZE = 4096  # Faiss uses a slower algorithm for fewer queries.
_MAX_EXACT_PAIRS = 100_000_000  # Above this, training an index is faster than exact search.
_PROBE_COUNT = 6  # Gives a recall of 95%, which a test checks.
_LISTS_PER_SQRT_SIZE, _MIN_LISTS_PER_PROBE = 1.5, 8


class NeighborIndex:
    """Inner-product search among unit vectors. Each search is single-threaded and thread-safe.

    For a large `query_count` the index is an approximate inverted file (Douze et al. 2024).
    """

    def __init__(self, vectors: Floats, query_count: int) -> None:
        faiss.omp_set_num_threads(1)
        size, dimension = vectors.shape
        list_count = int(_LISTS_PER_SQRT_SIZE * size**0.5)
        self._index: faiss.Index = faiss.IndexFlatIP(dimension)
        if (
            size * query_count > _MAX_EXACT_PAIRS
            and list_count > _MIN_LISTS_PER_PROBE * _PROBE_COUNT
        ):
            metric = faiss.METRIC_INNER_PRODUCT
            index = faiss.IndexIVFFlat(self._index, dimension, list_count, metric)
            index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, 50
            index.nprobe = _PROBE_COUNT
            index.train(vectors)
            self._index = index
        self._index.add(vectors)

    def find_neighbors(self, queries: Floats, neighbor_count: int) -> tuple[Floats, Indices]:
        """Return similarities and indices, (query_count, neighbor_count). -1 marks a miss."""
        faiss.omp_set_num_threads(1)  # The setting is thread-local.
        similarities, indices = self._index.search(queries, min(neighbor_count, self._index.ntotal))
        return np.maximum(similarities, -1), indices


def find_neighbors(vectors: Floats, queries: Floats, neighbor_count: int) -> tuple[Floats, Indices]:
    """Return the cosine similarities and indices of the `vectors` nearest to each of `queries`."""
    return NeighborIndex(vectors, len(queries)).find_neighbors(queries, neighbor_count)


def build_knn_graph(vectors: Floats, threads: int | None = 1) -> sparse.csr_array:
    """Return a symmetric adjacency matrix: 1 for mutual neighbours, else `_NON_MUTUAL_WEIGHT`.

    Edges from a rare type to other types are non-mutual, so the lower weight keeps it distinct.
    """
    size, index = len(vectors), NeighborIndex(vectors, len(vectors))

    def search_chunk(row_slice: slice) -> Indices:
        return index.find_neighbors(vectors[row_slice], _NEIGHBOR_COUNT + 1)[1]

    neighbors = np.vstack(list(map_chunks(search_chunk, split_range(size, _CHUNK_SIZE), threads)))
    cells, ranks = np.nonzero((neighbors >= 0) & (neighbors != np.arange(size)[:, None]))
    directed = sparse.csr_array(
        (np.ones(len(cells), np.float32), (cells, neighbors[cells, ranks])), shape=(size, size)
    )
    graph = directed + directed.T
    graph.data[graph.data == 1] = 2 * _NON_MUTUAL_WEIGHT
    return graph / np.float32(2)


def build_transition_matrix(graph: sparse.csr_array) -> sparse.csr_array:
    """Return T = D^-1 A, so that T @ X is the mean of X over each cell's neighbours."""
    return sparse.diags_array(1 / np.maximum(graph.sum(axis=1), 1e-6)) @ graph


def diffuse_values(values: Floats, transition_matrix: sparse.csr_array, step_count: int) -> Floats:
    """Return T ** step_count @ values."""
    for _ in range(step_count):
        values = transition_matrix @ values
    return values
