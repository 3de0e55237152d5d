"""Measure how far a metacell's expression falls short of its predicted class's markers.

In the embedding, another donor's beta cells can be as distant from the labelled ones as a novel
type is. Unlike a novel type, they express insulin.
"""

import numpy as np

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.classifiers.metacells import MAX_METACELL_COUNT, METACELL_SIZE, cluster_kmeans
from celltaxa.cells.preprocessing.aggregation import build_mean_matrix
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.cells.preprocessing.normalization import stabilize_variance

# Tuned: ten markers detect novel types as well as thirty. The others bound time and noise.
_MARKER_COUNT = 10
_MIN_METACELL_COUNT = 8
_ABUNDANT_GENE_COUNT, _FLOOR_DIVISOR = 500, 10
_MAX_GENE_COUNT = 5000


def compute_marker_deficit(
    embedding: Embedding, points: Floats, class_codes: Indices, probabilities: Floats
) -> Floats:
    """Return a weighted mean of max(1 - observed / expected, 0) over markers, (sketch_size,).

    `observed` is the mean square-root fraction in the cell's metacell, a cluster of `points`.
    `expected` is that of the metacells that contain the predicted class's labelled cells.
    """
    count = int(np.clip(len(points) / METACELL_SIZE, _MIN_METACELL_COUNT, MAX_METACELL_COUNT))
    metacells = cluster_kmeans(points, count, min_size=1)
    mean_matrix = build_mean_matrix(metacells, metacells.max() + 1)
    # Neighbours are included, so that no profile depends on one or two cells.
    mean_matrix = (mean_matrix + mean_matrix @ embedding.sketch_transition_matrix) / np.float32(2)
    means = (mean_matrix @ stabilize_variance(embedding.sketch, embedding.value_kind)[1]).toarray()
    if embedding.value_kind.is_centered:
        means -= means.min(axis=0)
    overall = np.average(means, axis=0, weights=np.bincount(metacells))
    genes = np.lexsort((-overall, -means.max(axis=0)))[:_MAX_GENE_COUNT]
    means, overall = means[:, genes], overall[genes].astype(np.float32)
    floor = np.sort(overall)[-_ABUNDANT_GENE_COUNT:].mean() / _FLOOR_DIVISOR + np.float32(1e-12)

    is_labelled, class_count = class_codes >= 0, probabilities.shape[1]
    label_counts = np.zeros((class_count, len(means)), np.float32)
    np.add.at(label_counts, (class_codes[is_labelled], metacells[is_labelled]), 1)
    profiles = label_counts / np.maximum(label_counts.sum(axis=1, keepdims=True), 1) @ means
    baseline = (profiles.sum(axis=0) - profiles + overall) / class_count
    effects = np.maximum((profiles - baseline) / np.sqrt(profiles + baseline + floor), 1e-3)
    y_pred = (mean_matrix @ probabilities).argmax(axis=1)
    markers = np.argsort(-effects, axis=1, kind="stable")[y_pred, :_MARKER_COUNT]
    observed = np.take_along_axis(means, markers, axis=1) + floor
    deficits = np.maximum(1 - observed / (profiles[y_pred[:, None], markers] + floor), 0)
    return np.average(deficits, 1, effects[y_pred[:, None], markers] ** 2)[metacells]
