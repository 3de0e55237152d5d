"""Features that indicate a cell type that the reference lacks.

They were selected from about fifty candidates, by generalisation from one design tissue to another.
"""

import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.cells.classifiers.label_transfer.discriminant import (
    Discriminant,
    find_nearest_classes,
)
from celltaxa.cells.classifiers.metacells import Metacells, cluster_kmeans, compute_top_mean
from celltaxa.cells.preprocessing.aggregation import compute_group_means
from celltaxa.cells.preprocessing.pca import normalize_l2

_QUERY_GENE_COUNT = 1000  # Added to the model's genes, which omit a novel type's markers.
_SUBCLUSTER_SIZE = 25
_FULL_WEIGHT_CLASS_SIZE = 20  # A smaller class has less weight in the estimated study effect.
_SIMILARITY_SCALE = 8
_STUDY_EFFECT_SHRINKAGE = 0.5
_BASELINE_DEFICIT, _DEFICIT_GENE_COUNT = 1.5, 10
_OUTLIER_GENE_COUNT = 3
_REPLICATION_RANGE = (-0.3, 1.2)
_LEVEL_PSEUDO_COUNT = 0.1


def compute_subcluster_ranges(
    logs: sparse.csr_array, class_codes: Indices, model: Discriminant
) -> tuple[Floats, Floats]:
    """Return the minimum and maximum subcluster means, each (class_count, gene_count)."""
    standardized = model.standardize_cells(logs[:, model.gene_indices].toarray())
    residuals = normalize_l2(standardized - model.centroids[class_codes])
    subclusters, offsets = np.empty_like(class_codes), [0]
    for code in range(len(model.means)):
        is_member = class_codes == code
        count = max(is_member.sum() // _SUBCLUSTER_SIZE, 1)
        codes = cluster_kmeans(residuals[is_member], count, _SUBCLUSTER_SIZE // 2)
        subclusters[is_member] = offsets[-1] + codes
        offsets.append(offsets[-1] + codes.max() + 1)
    means = compute_group_means(logs, subclusters, offsets.pop())
    return np.minimum.reduceat(means, offsets), np.maximum.reduceat(means, offsets)


def compute_novelty_features(
    metacells: Metacells,
    query: Floats,
    reference: Floats,
    subcluster_ranges: tuple[Floats, Floats],
    marker_indices: Indices,
    is_usable_gene: Mask,
) -> tuple[Floats, Floats, Floats]:
    """Return the feature blocks of `NoisyOrNovelty`, each with a row for each metacell.

    `query` holds the metacells' means on all shared genes, and `reference` the classes' means.
    """
    totals = np.maximum(query.sum(axis=1, keepdims=True), 1e-6)
    query = query * (reference.mean(axis=0).sum() / totals)
    query_specific = np.argsort(reference.min(axis=0) - query.max(axis=0), kind="stable")
    genes = np.union1d(marker_indices, query_specific[:_QUERY_GENE_COUNT])
    genes = genes[is_usable_gene[genes]] if is_usable_gene[genes].any() else genes
    query, reference = metacells.smoothing_matrix @ query[:, genes], reference[:, genes]
    codes = metacells.class_codes
    minima, maxima = (bounds[:, genes][codes] for bounds in subcluster_ranges)

    # The study effect is estimated from the other classes, or it would absorb any misfit.
    center, corrected = reference.mean(axis=0), query
    class_sizes = np.bincount(codes, metacells.sizes)[codes]
    for _ in range(2):
        similarity = _compute_cosines(corrected - center, reference[codes] - center)
        weights = metacells.sizes * np.exp(_SIMILARITY_SCALE * similarity)
        class_weights = np.minimum(class_sizes / _FULL_WEIGHT_CLASS_SIZE, 1)
        weights *= class_weights / (metacells.same_class_mask @ weights)
        other_weights = np.where(metacells.same_class_mask, 0, weights).astype(np.float32)
        other_weights /= other_weights.sum(axis=1, keepdims=True) + _STUDY_EFFECT_SHRINKAGE
        corrected = query - other_weights @ (query - reference[codes])
    similarity = _compute_cosines(corrected - center, reference[codes] - center)

    # A metacell's own markers are contrasts with the query's classes, where it has those classes.
    query_classes = reference.copy()
    for code in np.unique(codes):
        query_classes[code] = np.average(query[codes == code], 0, weights[codes == code])
    nearest_classes = find_nearest_classes(reference)
    marker_recall, marker_precision = np.empty((2, len(codes)))
    for index, code in enumerate(codes):
        others = nearest_classes[code]
        contrasts = reference[code] - reference[others]
        marker_recall[index] = _compute_replication(
            reference[code], contrasts, corrected[index] - reference[others], _REPLICATION_RANGE
        ).min()
        marker_precision[index] = _compute_replication(
            query[index], query[index] - query_classes[others], contrasts, (0, 1)
        ).mean()

    deficits = compute_top_mean(minima - np.maximum(corrected, query), _DEFICIT_GENE_COUNT)
    other_deficit = other_weights @ (deficits - _BASELINE_DEFICIT)
    exemplars = metacells.find_exemplars(similarity + marker_recall + marker_precision)
    differences = query - query[exemplars]
    missing = compute_top_mean(np.minimum(-differences, minima - corrected), _OUTLIER_GENE_COUNT)
    excess = compute_top_mean(np.minimum(differences, corrected - maxima), _OUTLIER_GENE_COUNT)
    mean_precision = metacells.broadcast_mean(marker_precision)
    return (
        np.column_stack(
            [marker_recall, marker_precision, similarity, other_deficit, mean_precision]
        ),
        np.column_stack([marker_recall, missing, excess, metacells.purity]),
        np.column_stack([mean_precision, metacells.broadcast_mean(similarity), similarity]),
    )


def _compute_replication(
    levels: Floats, contrasts: Floats, replicates: Floats, ratio_range: tuple[float, float]
) -> Floats:
    """Return each row's weighted mean of replicates / contrasts, clipped to `ratio_range`.

    The weights, contrast ** 5 / level ** 2, concentrate on genes that are off in the other class.
    """
    contrasts = np.maximum(contrasts, 1e-3)
    weights = contrasts * np.square(contrasts * contrasts / (levels + _LEVEL_PSEUDO_COUNT))
    ratios = np.clip(replicates / contrasts, *ratio_range)
    return np.sum(weights * ratios, axis=1) / weights.sum(axis=1)


def _compute_cosines(first: Floats, second: Floats) -> Floats:
    return np.sum(normalize_l2(first) * normalize_l2(second), axis=1)
