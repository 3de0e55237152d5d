"""Features that indicate a cell type with no label: marker deficit and distance to the labels.

Distance is the more sensitive, but is valid only if the labels cover their classes evenly. Typical
cells, or one donor's, do not: most classes then have a distant subpopulation with their markers.
"""

import numpy as np

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.cells.classifiers.semi_supervised.label_distance import compute_label_distance
from celltaxa.cells.classifiers.semi_supervised.marker_deficit import compute_marker_deficit
from celltaxa.cells.classifiers.semi_supervised.stacking import StackedPrediction
from celltaxa.cells.preprocessing.embedding import SKETCH_CLASS_QUOTA, Embedding
from celltaxa.cells.preprocessing.neighbors import diffuse_values
from celltaxa.cells.preprocessing.pca import normalize_l2
from celltaxa.model_selection.folds import compute_rank_in_class

# Tuned.
_DISTANCE_THRESHOLD = 1.0
_DEFICIT_THRESHOLD = 0.7
_DISTANCE_RANGE = (-1, 3)
_FEATURE_STEPS, _DEFICIT_STEPS, _DISTANCE_STEPS, _RETENTION_STEPS = 2, 2, 5, 12
_MIN_RETENTION = 0.8
_PSEUDO_CELL_COUNT = 10
# The uncovered fractions at which the two distance features vanish. A random tenth of the labels
# leaves about 0.01 uncovered; five typical cells, or one donor's cells, leave 0.1 to 0.3.
_MAX_UNCOVERED_FRACTIONS = np.array([0.3, 0.12], np.float32)


def compute_novelty_features(
    embedding: Embedding, class_codes: Indices, stacked: StackedPrediction
) -> Floats:
    """Return [deficit, c * distance, r * distance, r, 1], of shape (sketch_size, 5).

    c measures how evenly the labels cover their classes, and r how closely they resemble a random
    sample. Both are in [0, 1].
    """
    size, transition_matrix = embedding.sketch_size, embedding.sketch_transition_matrix
    points = diffuse_values(embedding.features[:size], transition_matrix, _FEATURE_STEPS)
    points = normalize_l2(points)
    codes = _map_labels_to_sketch(embedding, np.where(stacked.is_mislabelled, -1, class_codes))
    probabilities = stacked.probabilities[:size]
    y_pred = probabilities.argmax(axis=1)
    deficit = compute_marker_deficit(embedding, points, codes, probabilities)
    deficit = diffuse_values(deficit, transition_matrix, _DEFICIT_STEPS)
    distance = compute_label_distance(points, codes, y_pred)
    distance = diffuse_values(distance, transition_matrix, _DISTANCE_STEPS)
    is_uncovered = (distance > _DISTANCE_THRESHOLD) & (deficit < _DEFICIT_THRESHOLD)
    # A novel type can be split among several classes, but a random walk then crosses between them.
    # From another donor's cells of a known type, it stays within the class.
    one_hot = np.eye(probabilities.shape[1], dtype=np.float32)[y_pred]
    diffused = diffuse_values(one_hot, transition_matrix, _RETENTION_STEPS)
    is_retained = diffused[np.arange(size), y_pred] > _MIN_RETENTION
    fractions = np.array(
        [_compute_uncovered_fraction(m, y_pred) for m in (is_uncovered, is_uncovered & is_retained)]
    )
    gates = np.maximum(1 - fractions / _MAX_UNCOVERED_FRACTIONS, 0)
    coverage, randomness = gates * [1, stacked.representativeness]
    distance = np.clip(distance, *_DISTANCE_RANGE)
    columns = deficit, coverage * distance, randomness * distance, randomness, 1
    return np.column_stack(np.broadcast_arrays(*columns))


def estimate_unseen_class_rate(class_codes: Indices) -> float:
    """Return (singleton class count + 1/2) / label count (Good 1953)."""
    counts = np.bincount(class_codes[class_codes >= 0])
    return float((np.sum(counts == 1) + 0.5) / counts.sum())


def _map_labels_to_sketch(embedding: Embedding, class_codes: Indices) -> Indices:
    """Return the sketch's codes. A class below its quota also labels the nearest sketch cells."""
    size = embedding.sketch_size
    is_in_quota = (class_codes >= 0) & (compute_rank_in_class(class_codes) < SKETCH_CLASS_QUOTA)
    outside = size + np.flatnonzero(is_in_quota[size:])
    mapped_codes = np.full(size, -1)
    mapped_codes[embedding.map_to_sketch(outside)] = class_codes[outside]
    return np.where(class_codes[:size] >= 0, class_codes[:size], mapped_codes)


def _compute_uncovered_fraction(is_uncovered: Mask, y_pred: Indices) -> float:
    """Return the mean over classes, weighted by sqrt(size), without the least covered class."""
    sizes, max_fraction = np.bincount(y_pred), _MAX_UNCOVERED_FRACTIONS.max()
    fractions = np.bincount(y_pred, is_uncovered) / (sizes + _PSEUDO_CELL_COUNT)
    weights = np.sqrt(sizes)
    weights[np.argmax(fractions * weights)] = 0
    if not weights.any():
        return float(max_fraction / 2)  # With one class there is no estimate.
    return float(np.average(np.minimum(fractions, max_fraction), weights=weights))
