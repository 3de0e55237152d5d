"""Domain adaptation: remove a study effect without assuming equal class proportions.

Matching each gene's mean and standard deviation is valid only between equal mixtures. So moment
matching alternates with reweighting the reference to the predicted proportions. The constants were
tuned on the design pairs of docs/measurements.md.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import run_tasks
from celltaxa.cells.classifiers.label_transfer.discriminant import Discriminant
from celltaxa.cells.classifiers.smoothing import add_neighbor_prior
from celltaxa.cells.preprocessing.aggregation import build_mean_matrix

_ITERATION_COUNT = 4
_LOGIT_SCALE = 0.15
_PROPORTION_EXPONENT = 0.5  # Stops the largest class from determining the moments alone.
_QUERY_CENTROID_WEIGHT = 0.7
_PSEUDO_CELL_COUNT = 10
_EARLY_PSEUDO_FRACTION = 0.25
_MIN_STD_FRACTION = 0.1  # One cell, or its duplicates, has no variance.
_MIN_CLASS_FRACTION, _MIN_DIVERSE_CLASS_COUNT = 0.01, 4
_EXPLAINED_VARIANCE_RATIO, _EXPLAINED_VARIANCE_MARGIN = 0.8, 0.05
_CONTRAST_ATTENUATION = 0.7  # The fraction of a class contrast that replicates in another study.


class Adaptation(NamedTuple):
    scores: Floats
    """Log odds, of shape (cell_count, class_count)."""
    explained_variance: float
    """The fraction that the reference's class contrasts explain in the query."""


class DomainAdapter:
    """`values` are the query's log-normalised values on the genes of `model`."""

    def __init__(
        self, model: Discriminant, values: Floats, transition_matrix: sparse.csr_array
    ) -> None:
        self._model, self._transition_matrix = model, transition_matrix
        self._values, self._squares = values, np.square(values)

    def compute_scores(self, threads: int | None) -> Floats:
        """Adapt from two initialisations, and select one by explained variance.

        One assumes equal proportions, and suits a diverse query with any study effect. In a query
        of one type it splits the noise into classes. The other assumes no study effect.
        """
        model, cell_count = self._model, len(self._values)
        uniform = [np.full(size, 1 / size) for size in (cell_count, len(model.means))]
        depth_ratio = model.center.sum() / max(self._values.mean(axis=0).sum(), 1e-6)
        matched, unmatched = run_tasks(
            threads,
            lambda: self._adapt_query(*self._match_moments(*uniform)),
            lambda: self._adapt_query(np.full_like(model.center, depth_ratio), 0 * model.center),
        )
        sizes = np.bincount(unmatched.scores.argmax(axis=1))
        if np.sum(sizes > _MIN_CLASS_FRACTION * cell_count) >= _MIN_DIVERSE_CLASS_COUNT:
            threshold = _EXPLAINED_VARIANCE_RATIO * unmatched.explained_variance
        else:
            threshold = unmatched.explained_variance + _EXPLAINED_VARIANCE_MARGIN
        return (matched if matched.explained_variance > threshold else unmatched).scores

    def _match_moments(self, cell_weights: Floats, proportions: Floats) -> tuple[Floats, Floats]:
        """Return each gene's slope and intercept that map the weighted query to that mixture."""
        weights = cell_weights.astype(np.float32)
        mean = weights @ self._values
        std = np.sqrt(np.maximum(weights @ self._squares - mean**2, 0))
        reference_mean, reference_std = self._model.compute_moments(proportions)
        min_std = _MIN_STD_FRACTION * self._model.scale.mean()
        slopes = np.maximum(reference_std + reference_std.mean(), min_std)
        slopes = slopes / np.maximum(std + std.mean(), min_std)
        return slopes, reference_mean - slopes * mean

    def _adapt_query(self, slopes: Floats, intercepts: Floats) -> Adaptation:
        model, values = self._model, self._values
        class_count = len(model.means)
        y_pred: Indices | None = None
        for iteration in range(_ITERATION_COUNT + 1):
            scale, shift = slopes / model.scale, (intercepts - model.center) / model.scale
            # The standardised matrix is never formed, since each use of it is linear in `values`.
            squared_norms = self._squares @ scale**2 + values @ (2 * scale * shift) + shift @ shift
            norms = np.sqrt(np.maximum(squared_norms, 1e-9))
            centroids = model.centroids
            if y_pred is not None:
                # Centroids move towards the query's. Before the last iteration only those of large
                # classes do, since a small class may be a misassigned cluster.
                sizes = np.bincount(y_pred, minlength=class_count)[:, None]
                mean_matrix = build_mean_matrix(y_pred, class_count) / norms
                query_centroids = (mean_matrix @ values) * scale
                query_centroids = query_centroids + mean_matrix.sum(axis=1)[:, None] * shift
                is_early = iteration < _ITERATION_COUNT
                pseudo_count = _PSEUDO_CELL_COUNT + _EARLY_PSEUDO_FRACTION * len(values) * is_early
                weights = _QUERY_CENTROID_WEIGHT * sizes / (sizes + pseudo_count)
                centroids = centroids + weights.astype(np.float32) * (query_centroids - centroids)
            axes = model.compute_axes(centroids) * np.float32(_LOGIT_SCALE * model.mean_score)
            logits = (values @ (scale[:, None] * axes) + shift @ axes) / norms[:, None]
            scores = add_neighbor_prior(logits, self._transition_matrix)
            y_pred = scores.argmax(axis=1)
            sizes = np.bincount(y_pred, minlength=class_count)
            proportions = sizes**_PROPORTION_EXPONENT / np.sum(sizes**_PROPORTION_EXPONENT)
            cell_weights = proportions[y_pred] / sizes[y_pred]
            slopes, intercepts = self._match_moments(cell_weights, proportions)
        return Adaptation(scores, self._compute_explained_variance(scores.argmax(axis=1)))

    def _compute_explained_variance(self, y_pred: Indices) -> float:
        """Return sum_k p_k (|q_k|^2 - |q_k - a r_k|^2) over the reference's total variance.

        q_k and r_k are class k's centred means in the query and the reference, p_k is its
        proportion, and a is `_CONTRAST_ATTENUATION`.
        """
        model, class_count, a = self._model, len(self._model.means), _CONTRAST_ATTENUATION
        proportions = np.bincount(y_pred, minlength=class_count) / len(y_pred)
        query = build_mean_matrix(y_pred, class_count) @ self._values
        depth_ratio = model.center.sum() / max((proportions @ query).sum(), 1e-6)
        query, reference = (
            (means - proportions @ means) / model.scale
            for means in (query * depth_ratio, model.means)
        )
        total_std = model.compute_moments(np.full(class_count, 1 / class_count))[1]
        reductions = np.sum((2 * a * query - a**2 * reference) * reference, axis=1)
        return float(proportions @ reductions / max(np.sum((total_std / model.scale) ** 2), 1e-6))
