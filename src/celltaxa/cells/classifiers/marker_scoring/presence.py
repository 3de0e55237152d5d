"""Test whether each listed type is in the query, and compute the markers' novelty features."""

import numpy as np

from celltaxa.array_types import Floats
from celltaxa.cells.classifiers.metacells import Metacells, compute_top_mean

NOISE_LEVEL = 1.0
"""The square root of one count in 10,000. A gene that stays near it is uninformative."""

# Tuned on whole and sorted samples of the design studies.
_TOP_MARKER_COUNT = 5  # Most genes of a long list are rarely detected.
_BASELINE_QUANTILE = 0.3
_MIN_ENRICHMENT = 0.85
_EXPRESSION_PENALTY, _ENRICHMENT_PENALTY = 20.0, 2.0
_ACTIVITY_SHRINKAGE, _EXPRESSION_SHRINKAGE, _ENRICHMENT_SHRINKAGE = 0.3, 1, 0.5
_EXEMPLAR_FIT_WEIGHT = 2


def compute_absence_penalty(metacells: Metacells, roots: Floats, weights: Floats) -> Floats:
    """Return a penalty for each class, which is 0 if the class is present in the query.

    Scaling a gene by its maximum amplifies the noise of an absent type. A class is present if its
    markers are the most expressed in some metacell, or are enriched there over the baseline.
    """
    expression, enrichment = _score_marker_sets(metacells, roots, weights)
    expression_gap = (expression.max(axis=1, keepdims=True) - expression).min(axis=0)
    enrichment_gap = np.maximum(1 - enrichment.max(axis=0) / _MIN_ENRICHMENT, 0)
    return np.minimum(_EXPRESSION_PENALTY * expression_gap, _ENRICHMENT_PENALTY * enrichment_gap)


def compute_novelty_features(
    metacells: Metacells, roots: Floats, activity: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the feature blocks of `NoisyOrNovelty`, each of shape (metacell_count, 3)."""
    fit = _average_markers(metacells.aggregate_cells(activity), weights, _ACTIVITY_SHRINKAGE)
    fit, expression, enrichment = (
        scores[np.arange(len(scores)), metacells.class_codes]
        for scores in (fit, *_score_marker_sets(metacells, roots, weights))
    )
    features = np.column_stack([fit, expression, enrichment])
    query_means = map(metacells.broadcast_mean, (fit, expression))
    return (
        features,
        features[metacells.find_exemplars(_EXEMPLAR_FIT_WEIGHT * fit)] - features,
        np.column_stack([*query_means, expression]),
    )


def _score_marker_sets(
    metacells: Metacells, roots: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return saturating expression and log enrichment, each (metacell_count, class_count)."""
    roots = metacells.aggregate_cells(roots)
    logs = np.log1p(np.square(roots))
    enrichment = (logs - np.quantile(logs, _BASELINE_QUANTILE, axis=0)).clip(0)
    return (
        _average_markers(roots / (roots + NOISE_LEVEL), weights, _EXPRESSION_SHRINKAGE),
        _average_markers(enrichment, weights, _ENRICHMENT_SHRINKAGE),
    )


def _average_markers(values: Floats, weights: Floats, shrinkage: float) -> Floats:
    """Return each class's mean over its top positive markers, minus that over its negative ones.

    `shrinkage` is a pseudo-count of unexpressed markers, which discounts a short list.
    """
    means = np.empty((len(values), weights.shape[1]), np.float32)
    for code, class_weights in enumerate(weights.T):
        is_positive = class_weights > 0
        count = min(np.sum(is_positive), _TOP_MARKER_COUNT)
        positive = compute_top_mean(values[:, is_positive] * class_weights[is_positive], count)
        maximum = compute_top_mean(class_weights[None, is_positive], count) + shrinkage / count
        negative = values @ class_weights.clip(max=0) / max(np.abs(class_weights).sum(), 1)
        means[:, code] = positive / maximum + negative
    return means
