"""A two-dimensional UMAP layout of the kNN graph."""

import numpy as np

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import get_csr_arrays
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.compiled import jit

# Tuned visually: more epochs change little, and fewer leave types fragmented.
_EPOCH_COUNT = 400
_NEGATIVE_SAMPLE_COUNT = 3
_INITIAL_STD = 4.0
_MIN_SQUARED_DISTANCE = 0.1  # Closer neighbours repel, so a small type does not collapse.
_GRAVITY = 0.001  # Stops a disconnected component from drifting away.


def compute_umap(embedding: Embedding) -> Floats:
    """Return coordinates of shape (cell_count, 2), in embedding order.

    The sketch is optimised by SGD with UMAP's attraction and negative sampling (McInnes et al.
    2018), starting from its first two features. Every other cell is interpolated.
    """
    size, graph = embedding.sketch_size, get_csr_arrays(embedding.transition_matrix)
    initial = embedding.features[:size, :2]
    points = np.zeros((len(embedding.cell_indices), 2), np.float32)
    points[:size] = initial * _INITIAL_STD / max(initial.std(), 1e-9)
    _optimize_layout(points, size, *graph)
    _interpolate_layout(points, size, *graph)
    return points


@jit(fastmath=True)
def _optimize_layout(
    points: Floats, sketch_size: int, indptr: Indices, indices: Indices, weights: Floats
) -> None:
    state = np.uint64(1)
    for epoch in range(_EPOCH_COUNT):
        rate = 1 - epoch / _EPOCH_COUNT
        for cell in range(sketch_size):
            x, y = points[cell, 0], points[cell, 1]
            for draw in range(1 + _NEGATIVE_SAMPLE_COUNT):
                # Knuth's linear congruential generator, whose high bits are uniform.
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                uniform = (state >> np.uint64(40)) / 2**24
                other = int(uniform * sketch_size)
                if draw == 0:  # The first draw is a neighbour, and the rest are negative samples.
                    for edge in range(indptr[cell], indptr[cell + 1]):
                        other = indices[edge]
                        uniform -= weights[edge]
                        if uniform < 0:
                            break
                dx, dy = points[other, 0] - x, points[other, 1] - y
                squared = dx * dx + dy * dy
                if draw == 0:
                    attraction = (squared - _MIN_SQUARED_DISTANCE) / (
                        squared + _MIN_SQUARED_DISTANCE
                    )
                else:
                    attraction = -1 / (squared + _MIN_SQUARED_DISTANCE)
                force = rate * attraction / (1 + squared)
                x, y = x + force * dx, y + force * dy
                if draw == 0:
                    points[other, 0] -= force * dx
                    points[other, 1] -= force * dy
            points[cell, 0], points[cell, 1] = x * (1 - _GRAVITY * rate), y * (1 - _GRAVITY * rate)


@jit(fastmath=True)
def _interpolate_layout(
    points: Floats, sketch_size: int, indptr: Indices, indices: Indices, weights: Floats
) -> None:
    """Set each cell outside the sketch to a weighted mean of its neighbours.

    Weights decay with distance from the strongest neighbour, so no cell lies between two clusters.
    """
    for cell in range(sketch_size, len(points)):
        anchor = indptr[cell]
        for edge in range(indptr[cell], indptr[cell + 1]):
            anchor = edge if weights[edge] > weights[anchor] else anchor
        x = y = total = 0.0
        for edge in range(indptr[cell], indptr[cell + 1]):
            dx = points[indices[edge], 0] - points[indices[anchor], 0]
            dy = points[indices[edge], 1] - points[indices[anchor], 1]
            weight = weights[edge] / (1 + dx * dx + dy * dy) ** 2
            x, y = x + weight * points[indices[edge], 0], y + weight * points[indices[edge], 1]
            total += weight
        if total > 0:
            points[cell, 0], points[cell, 1] = x / total, y / total
