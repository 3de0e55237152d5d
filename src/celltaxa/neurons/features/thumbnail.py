"""Downsample a neuron to the few points that a thumbnail drawing needs."""

import numpy as np
from numpy.typing import NDArray

from celltaxa.compiled import jit
from celltaxa.neurons.features.skeleton import Floats, Indices, compute_row_norms
from celltaxa.neurons.io.morphology import AXON, NO_NODE, Morphology

Thumbnail = NDArray[np.float32]
"""Shape (point_count, 4): the SWC type, x, y, and the parent's row (an earlier one, or -1)."""

# Enough for a drawing 300 pixels wide: a point every 3 pixels, on a grid finer than a pixel.
_STEPS_PER_EXTENT, _GRID_SIZE = 100, 512
_MAX_STEP_COUNT, _MAX_POINT_COUNT = 600, 2500


def create_thumbnail(morphology: Morphology) -> Thumbnail:
    """Downsample an aligned morphology, with its long axis as y and its farthest dendrite at +y."""
    points, parents = morphology.positions[:, 1::-1], morphology.parents
    points = points * np.copysign(
        1, (points**3).sum(axis=0, where=morphology.types[:, None] != AXON)
    )
    lengths = compute_row_norms(points - points[parents]) * (parents != NO_NODE)
    extent = np.ptp(points, axis=0).max() or 1.0
    step = max(extent / _STEPS_PER_EXTENT, lengths.sum() / _MAX_STEP_COUNT)
    keep_mask, kept_ancestors, heights = _downsample_tree(parents, lengths, step)
    # A parent's height is at least its child's, so the kept nodes stay connected.
    rows = np.flatnonzero(keep_mask)
    rows = np.sort(rows[np.argsort(-heights[rows], kind="stable")[:_MAX_POINT_COUNT]])
    grid_spacing = 2.0 ** np.floor(
        np.log2(extent / _GRID_SIZE)
    )  # Few distinct values compress well.
    new_parents = np.where(
        kept_ancestors[rows] == NO_NODE, NO_NODE, np.searchsorted(rows, kept_ancestors[rows])
    )

    columns = [
        morphology.types[rows],
        np.round(points[rows] / grid_spacing) * grid_spacing,
        new_parents,
    ]
    return np.column_stack(columns).astype(np.float32)


@jit()
def _downsample_tree(
    parents: Indices, lengths: Floats, step: float
) -> tuple[NDArray[np.bool_], Indices, Floats]:
    """Return the keep mask, each node's nearest kept ancestor, and its longest path to a tip."""
    node_count = len(parents)
    child_counts, heights = np.zeros(node_count, np.int64), np.zeros(node_count)
    for node in range(node_count - 1, -1, -1):
        parent = parents[node]
        if parent != NO_NODE:
            child_counts[parent] += 1
            heights[parent] = max(heights[parent], heights[node] + lengths[node])
    keep_mask, kept_ancestors, distances_from_kept = (
        np.ones(node_count, np.bool_),
        parents.copy(),
        lengths.copy(),
    )
    for node in range(node_count):
        parent = parents[node]
        if parent != NO_NODE:
            if not keep_mask[parent]:
                kept_ancestors[node] = kept_ancestors[parent]
                distances_from_kept[node] += distances_from_kept[parent]
            keep_mask[node] = child_counts[node] != 1 or distances_from_kept[node] >= step
    return keep_mask, kept_ancestors, heights
