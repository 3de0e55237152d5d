"""Active learning: select the cells to label next."""

import numpy as np
from threadpoolctl import threadpool_limits

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.cells.preprocessing.neighbors import find_neighbors

_POOL_SIZE = 2000  # Bounds the pairwise kernel matrix to 16 MB.
# Tuned by the error in benchmarks/annotate_suggest.py.
_MIN_UNCERTAINTY = 0.02
_KERNEL_SCALE = 2.0
_UNCERTAINTY_REDUCTION = 0.9


@threadpool_limits.wrap(1)
def suggest_cells(
    embedding: Embedding, is_labelled: Mask, confidence: Floats, count: int
) -> Indices:
    """Return up to `count` rows of the sample, in order of selection.

    This is greedy facility location (Nemhauser et al. 1978) on the objective
    sum_i uncertainty_i * max_j kernel(i, j), where j runs over labelled and selected cells.
    """
    features, candidates = embedding.features, np.flatnonzero(~is_labelled)
    if not len(candidates):
        return candidates
    pool, weights = _sample_by_priority(1 - confidence[candidates] + _MIN_UNCERTAINTY)
    pool = candidates[pool]
    kernel = _compute_kernel(features[pool] @ features[pool].T)
    coverage = np.zeros(len(pool), dtype=np.float32)
    if is_labelled.any():
        coverage = _compute_kernel(
            find_neighbors(features[is_labelled], features[pool], 1)[0][:, 0]
        )
    selected: list[int] = []
    for _ in range(min(count, len(pool))):
        gains = np.maximum(kernel - coverage, 0) @ weights
        gains[selected] = -1
        selected.append(int(gains.argmax()))
        coverage = np.maximum(coverage, kernel[selected[-1]])
        weights *= 1 - _UNCERTAINTY_REDUCTION * kernel[selected[-1]]
    return embedding.cell_indices[pool[selected]]


def _sample_by_priority(weights: Floats) -> tuple[Indices, Floats]:
    """Return a priority sample's indices and unbiased weights (Duffield et al. 2007)."""
    priorities = weights / (1 - np.random.default_rng(0).random(len(weights)))
    order = np.argsort(-priorities)
    threshold = priorities[order[_POOL_SIZE]] if len(order) > _POOL_SIZE else 0
    pool = order[:_POOL_SIZE]
    return pool, np.maximum(weights[pool], threshold).astype(np.float32)


def _compute_kernel(cosine_similarity: Floats) -> Floats:
    return np.exp(_KERNEL_SCALE * (cosine_similarity - 1))
