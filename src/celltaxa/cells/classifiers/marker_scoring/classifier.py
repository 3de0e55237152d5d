"""The marker-gene classifier: marker activity, refined by self-training on PCA features.

The constants were tuned on the design studies of benchmarks/markers.py.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.classifiers.base import ClassifierOutput, NoveltyFeatures
from celltaxa.cells.classifiers.linear import build_lda_model, compute_logits
from celltaxa.cells.classifiers.marker_scoring.matching import MatchedMarkers
from celltaxa.cells.classifiers.marker_scoring.presence import (
    NOISE_LEVEL,
    compute_absence_penalty,
    compute_novelty_features,
)
from celltaxa.cells.classifiers.metacells import Metacells, partition_sketch
from celltaxa.cells.classifiers.smoothing import add_neighbor_prior
from celltaxa.cells.io.column_mapping import map_columns
from celltaxa.cells.preprocessing.aggregation import build_mean_matrix
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.cells.preprocessing.normalization import invert_scaling, normalize_total
from celltaxa.model_selection.folds import compute_rank_in_class

_SELF_WEIGHT = 0.3
_SATURATION_RANK = 5  # Activity is 1 in a gene's fifth highest cell, so five cells define a type.
_ACTIVITY_RANGE = (-0.2, 1.1)
_LIST_SHRINKAGE = 0.3  # Stops one weak marker from scoring as high as a full list.
_LOGIT_SCALE = 20.0
_ITERATION_COUNT = 4
_TRAIN_FRACTION = 0.7
_MIN_TRAIN_SCORE = 0.15
_LDA_SHRINKAGE = 0.2
_MARKER_WEIGHT, _LDA_WEIGHT, _MAX_LDA_PENALTY = 0.5, 0.3, 12.0


@dataclass(frozen=True)
class MarkerClassifier:
    markers: MatchedMarkers

    @threadpool_limits.wrap(1)
    def score_cells(self, embedding: Embedding) -> ClassifierOutput:
        markers, transition_matrix = self.markers, embedding.sketch_transition_matrix
        # Square roots, since logarithms amplify the ambient counts of an abundant marker.
        values = normalize_total(invert_scaling(embedding.sketch, embedding.value_kind))
        roots = np.sqrt(map_columns(values, markers.marker_indices).toarray())
        activity, reliability = _compute_activity(roots, transition_matrix)
        weights = markers.weights * reliability[:, None]
        weights /= weights.clip(0).sum(axis=0) + _LIST_SHRINKAGE
        clusters = partition_sketch(embedding)
        unsplit = Metacells(clusters, transition_matrix, np.ones((len(roots), 1)))
        marker_scores = activity @ weights - compute_absence_penalty(
            unsplit, roots, markers.weights
        )

        logits = _LOGIT_SCALE * marker_scores
        features = embedding.unsmoothed_features[: len(roots)].astype(np.float32)
        for _ in range(_ITERATION_COUNT):
            y_pred = add_neighbor_prior(logits, transition_matrix).argmax(axis=1)
            lda_logits = _compute_lda_logits(features, marker_scores, y_pred, transition_matrix)
            logits = _MARKER_WEIGHT * _LOGIT_SCALE * marker_scores + lda_logits
        scores = add_neighbor_prior(logits, transition_matrix)

        metacells = Metacells(clusters, transition_matrix, softmax(scores, axis=1))
        blocks = compute_novelty_features(metacells, roots, activity, markers.weights)
        return ClassifierOutput(
            "marker_scoring",
            markers.classes,
            scores,
            NoveltyFeatures(blocks, metacells.codes),
            notes=markers.notes,
            warnings=markers.warnings,
        )


def _compute_activity(roots: Floats, transition_matrix: sparse.csr_array) -> tuple[Floats, Floats]:
    """Return smoothed expression scaled to about [0, 1], and each marker's reliability."""
    levels = roots
    for _ in range(2):
        levels = _SELF_WEIGHT * roots + (1 - _SELF_WEIGHT) * (transition_matrix @ levels)
    smoothed, rank = transition_matrix @ levels, max(len(levels) - _SATURATION_RANK, 0)
    high, low = np.partition(smoothed, rank, axis=0)[rank], np.median(smoothed, axis=0) / 2
    activity = (levels - low) / (np.maximum(high - low, 0) + NOISE_LEVEL)
    return activity.clip(*_ACTIVITY_RANGE), high / (high + NOISE_LEVEL)


def _compute_lda_logits(
    features: Floats, marker_scores: Floats, y_pred: Indices, transition_matrix: sparse.csr_array
) -> Floats:
    """Return the logits of an LDA that is trained on each class's cells of largest margin."""
    class_count = marker_scores.shape[1]
    top_scores = marker_scores[np.arange(len(y_pred)), y_pred]
    other_scores = np.where(y_pred[:, None] == np.arange(class_count), -1, marker_scores)
    margins = top_scores - other_scores.max(axis=1)
    order = np.argsort(-(margins + transition_matrix @ margins), kind="stable")
    quotas = _TRAIN_FRACTION * np.bincount(y_pred)[y_pred[order]]
    train = order[
        (compute_rank_in_class(y_pred[order]) < quotas) & (top_scores[order] > _MIN_TRAIN_SCORE)
    ]
    if not len(train):
        return np.zeros_like(marker_scores)
    centroids = build_mean_matrix(y_pred[train], class_count) @ features[train]
    residuals = features - (build_mean_matrix(y_pred, class_count) @ features)[y_pred]
    model = build_lda_model(centroids.T, residuals.T @ residuals / len(residuals), _LDA_SHRINKAGE)
    is_trained = np.isin(np.arange(class_count), y_pred[train])
    logits = np.where(is_trained, compute_logits(model, features), -np.inf)
    return np.maximum(_LDA_WEIGHT * (logits - logits.max(axis=1, keepdims=True)), -_MAX_LDA_PENALTY)
