"""Threshold segmentation and fusion (SCAFG, Equations 3 to 6, Algorithms 1 and 2).

The nine incidence matrices are nested, so one cells x cells matrix of *levels* encodes them all: a
pair's level is the number of thresholds that its similarity reaches, and S_k is `levels >= k`.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

Fusion = Mapping[str, Any]
"""The output of `summarize_fusion`, as stored in fusion.json."""

LEVELS = range(1, 10)
THRESHOLDS = np.array(LEVELS) / 10
PAPER_K = 2
"""The number of matrices that SCAFG fuses."""


def get_threshold(level: int) -> float:
    return float(THRESHOLDS[level - 1])


def compute_threshold_levels(similarity: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Return levels_ij = #{k: similarity_ij >= k / 10}, for k = 1 to 9 (Equation 5)."""
    return np.searchsorted(THRESHOLDS, similarity, side="right").astype(np.uint8)


def count_edges(levels: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Return E_k = #{i > j: levels_ij >= k}, of shape (9,)."""
    pair_levels = levels[np.tri(len(levels), k=-1, dtype=bool)]
    histogram = np.bincount(pair_levels, minlength=len(LEVELS) + 1)
    return np.cumsum(histogram[::-1])[::-1][1:]


def compute_agreement(levels: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Return H (Algorithm 1), of shape (9, 9): the number of pairs on which S_x and S_y agree.

    The matrices are nested, so H_xy = pair_count - |E_x - E_y|. The diagonal is 0.
    """
    edge_counts = count_edges(levels)
    agreement = _count_pairs(levels) - np.abs(np.subtract.outer(edge_counts, edge_counts))
    np.fill_diagonal(agreement, 0)
    return agreement


def compute_fusion_order(agreement: NDArray[np.int64]) -> list[int]:
    """Return the nine levels in the order in which they are fused.

    The first two are (r, c) = argmax H (Algorithm 2). The maximum remaining entries of column c and
    of row r then alternate (Section 2.6). Ties resolve to the last index.
    """
    indices = range(len(LEVELS))
    row, column = max(reversed(list(combinations(indices, 2))), key=lambda pair: agreement[pair])
    order = [row, column]
    while remaining := [index for index in indices if index not in order]:
        entries = agreement[row] if len(order) % 2 else agreement[:, column]
        order.append(max(reversed(remaining), key=entries.__getitem__))
    return [LEVELS[index] for index in order]


def compute_fused_levels(agreement: NDArray[np.int64]) -> dict[int, int]:
    """Return, for each k, the level of the consensus of k matrices: their maximum (Equation 6)."""
    order = compute_fusion_order(agreement)
    return {k: max(order[:k]) for k in LEVELS}


def summarize_fusion(
    levels: NDArray[np.uint8], agreement: NDArray[np.int64]
) -> dict[str, list[int] | list[float]]:
    """Return the fusion order, the fused level for k = 1 to 9, and the density at each level."""
    return {
        "order": compute_fusion_order(agreement),
        "fused_levels": list(compute_fused_levels(agreement).values()),
        "densities": (count_edges(levels) / _count_pairs(levels)).tolist(),
    }


def get_fused_level(fusion: Fusion, k: int = PAPER_K) -> int:
    return fusion["fused_levels"][k - 1]


def get_density(fusion: Fusion, level: int) -> float:
    """Return the fraction of cell pairs that are edges at `level`."""
    return fusion["densities"][level - 1]


def get_graph_levels(graph: str, fusion: Fusion) -> list[int]:
    """Return the levels of `graph`: `fused`, `each` (all nine), or `complete` (level 0)."""
    if graph == "fused":
        return [get_fused_level(fusion)]
    return list(LEVELS) if graph == "each" else [0]


def _count_pairs(levels: NDArray[np.uint8]) -> int:
    return len(levels) * (len(levels) - 1) // 2
