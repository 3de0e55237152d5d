"""Describe an annotation's groups: each label, and each cluster of unknown cells."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from celltaxa.array_types import Indices, Labels, Mask
from celltaxa.cells.chunks import copy_rows
from celltaxa.cells.preprocessing.normalization import to_linear_scale
from celltaxa.cells.result import Annotation
from celltaxa.cells.tools.leiden import find_clusters
from celltaxa.cells.tools.rank_genes import ExpressionProfiles, compute_profiles
from celltaxa.labels.unlabelled import UNKNOWN

# At this resolution, a group splits only if under about 5% of its edge weight crosses the cut.
_RESOLUTION = 0.1
# Conventions for the smallest cluster of unknown cells that is reported.
_MIN_GROUP_SIZE, _MIN_GROUP_FRACTION = 5, 0.0005
_MAX_GROUP_COUNT = 20
_REPRESENTATIVE_COUNT, _MAX_CENTROID_CELLS = 10, 1000
_MIN_PROFILE_SIZE = 15  # Sufficient to distinguish an expressed gene from an unexpressed one.


@dataclass(frozen=True)
class UnknownGroup:
    cells: Indices
    """Indices into the embedding."""
    representative_rows: Indices
    """The sample's rows of the cells nearest to the centroid."""
    nearest_class: str
    """The most frequent best guess."""
    nearest_class_fraction: float


def find_unknown_groups(result: Annotation) -> list[UnknownGroup]:
    """Cluster the unknown cells, without doublets and low-depth cells. The largest is first."""
    embedding, rows = result.embedding, result.embedding.cell_indices
    cell_mask = (result.labels == UNKNOWN)[rows] & _flag_high_quality_cells(result)
    codes = find_clusters(embedding, cell_mask, _RESOLUTION)
    groups = []
    for code in range(min(codes.max() + 1, _MAX_GROUP_COUNT)):
        cells = np.flatnonzero(codes == code)
        if len(cells) < max(_MIN_GROUP_SIZE, _MIN_GROUP_FRACTION * len(codes)):
            break
        features = embedding.features[cells[:_MAX_CENTROID_CELLS]]
        order = np.argsort(-(features @ features.mean(axis=0)), kind="stable")
        counts = np.bincount(result.predicted_indices[rows[cells]])
        nearest_class = result.classes[counts.argmax()], counts.max() / len(cells)
        groups.append(
            UnknownGroup(cells, rows[cells[order[:_REPRESENTATIVE_COUNT]]], *nearest_class)
        )
    return groups


def profile_groups(result: Annotation, labels: Labels, genes: pd.Index) -> ExpressionProfiles:
    """Profile the sketch by `labels`, which are in embedding order. None excludes a cell.

    A group with under `_MIN_PROFILE_SIZE` sketch cells gets further cells from the matrix.
    `genes` names its columns.
    """
    embedding, size = result.embedding, result.embedding.sketch_size
    codes, groups = pd.factorize(labels, sort=True)
    # Doublets and low-depth cells are excluded, unless their group has no other cells.
    is_high_quality = _flag_high_quality_cells(result)
    counts = np.bincount(codes[is_high_quality & (codes >= 0)], minlength=len(groups) + 1)
    codes[~is_high_quality & (counts > 0)[codes]] = -1
    profiles = compute_profiles(embedding.sketch, codes[:size], groups, genes)
    shortfalls = _MIN_PROFILE_SIZE - np.bincount(codes[:size] + 1, minlength=len(groups) + 1)[1:]
    extra_cells = [
        size + cell
        for code in np.flatnonzero(shortfalls > 0)
        for cell in np.flatnonzero(codes[size:] == code)[: shortfalls[code]]
    ]
    if not extra_cells:
        return profiles
    rows = [
        result.sample.read_block(slice(row, row + 1)) for row in embedding.cell_indices[extra_cells]
    ]
    values = copy_rows(sparse.vstack(rows, format="csr"), np.arange(len(rows)))
    values = to_linear_scale(values, embedding.value_kind)
    extra_sums = compute_profiles(values, codes[extra_cells], groups, genes).sums
    return ExpressionProfiles(profiles.groups, genes, profiles.sums + extra_sums)


def _flag_high_quality_cells(result: Annotation) -> Mask:
    return ~(result.is_doublet | result.is_low_depth)[result.embedding.cell_indices]
