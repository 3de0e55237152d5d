"""Two learners: one for randomly sampled labels, and one for manually selected labels."""

from collections.abc import Callable
from typing import ClassVar, Protocol

import numpy as np
from scipy.special import softmax

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.classifiers.linear import (
    build_lda_model,
    compute_logits,
    fit_logistic_regression,
    fit_semi_supervised_lda,
)
from celltaxa.cells.preprocessing.aggregation import build_mean_matrix, compute_group_means
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.cells.preprocessing.highly_variable_genes import select_variable_genes
from celltaxa.cells.preprocessing.neighbors import diffuse_values
from celltaxa.cells.preprocessing.normalization import stabilize_variance
from celltaxa.cells.preprocessing.pca import normalize_l2
from celltaxa.model_selection.folds import compute_rank_in_class

Scorer = Callable[[Indices], Floats]
"""Maps cell indices to stacking terms, of shape (term_count, cell_count, class_count)."""

# Tuned.
_LOG_PCA_WEIGHT = 0.25  # That representation is the more sensitive to depth and donor.
_ITERATION_COUNT = 8
_LDA_WEIGHT = 0.2
_LABELLED_MEAN_WEIGHT = 0.3
_PSEUDO_CELL_COUNT = 10
_INITIAL_LOGIT_WEIGHT = 0.6
_MARKERS_PER_CLASS = 30
_STD_FLOOR_GENE_COUNT = 1000
_MIN_PROBABILITY = 0.01
# These bound time and memory.
_MAX_CANDIDATE_GENES = 10_000
_MAX_MARKERS = 600
_MAX_LABELS_PER_CLASS = 50


class Learner(Protocol):
    name: ClassVar[str]
    """The key of its stacking priors in parameters.json."""

    def fit(self, cells: Indices, class_codes: Indices, label_counts: Indices) -> Scorer:
        """Train on `cells`. `label_counts` is each class's number of labels before subsampling."""


class RandomLabelsLearner:
    """Three terms: logistic regression, semi-supervised LDA, and the log class prior."""

    name: ClassVar[str] = "random_labels"

    def __init__(self, embedding: Embedding) -> None:
        self._features, self._sketch = embedding.features, np.arange(embedding.sketch_size)

    def fit(self, cells: Indices, class_codes: Indices, label_counts: Indices) -> Scorer:
        train, unlabelled = self._features[cells], self._features[np.setdiff1d(self._sketch, cells)]
        logistic = fit_logistic_regression(train, class_codes, len(label_counts))
        lda = fit_semi_supervised_lda(train, class_codes, unlabelled, logistic)
        prior = np.zeros_like(logistic)
        prior[-1] = np.log(label_counts)
        models = np.stack([logistic, lda, prior])
        return lambda query_cells: compute_logits(models, self._features[query_cells])


class SelectedLabelsLearner:
    """One term: self-training on the sketch, which also estimates the class proportions.

    Equal label counts carry no information on class size, so a rare class would absorb unlabelled
    subpopulations of a common one, such as another donor's cells. Each iteration therefore applies
    the estimated prior (Saerens et al. 2002), smooths over the kNN graph, and shrinks each class
    mean towards that of its labelled cells.
    """

    name: ClassVar[str] = "selected_labels"

    def __init__(self, embedding: Embedding) -> None:
        self._embedding, self._features = embedding, embedding.features[: embedding.sketch_size]
        self._gram = self._features.T @ self._features
        scores = embedding.projector.sketch_scores
        weights = np.repeat(np.array([_LOG_PCA_WEIGHT, 1], np.float32), scores.shape[1] // 2)
        self._pca_scores = normalize_l2((scores - scores.mean(axis=0)) * weights)
        self._logs = stabilize_variance(embedding.sketch, embedding.value_kind)[0]
        self._genes = select_variable_genes(self._logs, _MAX_CANDIDATE_GENES)

    def fit(self, cells: Indices, class_codes: Indices, label_counts: Indices) -> Scorer:
        embedding, features, class_count = self._embedding, self._features, len(label_counts)
        transition_matrix, sketch_size = embedding.sketch_transition_matrix, embedding.sketch_size
        keep_mask = compute_rank_in_class(class_codes) < _MAX_LABELS_PER_CLASS
        cells, codes = embedding.map_to_sketch(cells[keep_mask]), class_codes[keep_mask]
        one_hot = np.eye(class_count, dtype=np.float32)
        labelled_means = (build_mean_matrix(codes, class_count) @ features[cells]).T
        pca_logits, marker_logits = (
            compute_logits(fit_logistic_regression(points[cells], codes, class_count), points)
            for points in (self._pca_scores, self._build_marker_features(cells, codes, class_count))
        )
        initial_logits = _INITIAL_LOGIT_WEIGHT * (pca_logits + marker_logits)
        probabilities = softmax(initial_logits, axis=1)
        for _ in range(_ITERATION_COUNT):
            smoothed = diffuse_values(probabilities, transition_matrix, 2)
            # Soft assignments alone merge similar classes, and hard ones alone never change.
            assignments = (smoothed + one_hot[smoothed.argmax(axis=1)]) / 2
            assignments[cells] = one_hot[codes]
            sizes = assignments.sum(axis=0) + np.float32(1e-6)
            means = features.T @ assignments / sizes
            covariance = (self._gram - (means * sizes) @ means.T) / sketch_size
            shrunken_means = means + _LABELLED_MEAN_WEIGHT * (labelled_means - means)
            lda_logits = compute_logits(build_lda_model(shrunken_means, covariance), features)
            log_prior = np.log(sizes + _PSEUDO_CELL_COUNT)
            probabilities = softmax(initial_logits + _LDA_WEIGHT * lda_logits + log_prior, axis=1)
        smoothed = (probabilities + diffuse_values(probabilities, transition_matrix, 2)) / 2

        def score_cells(query_cells: Indices) -> Floats:
            values = embedding.transition_matrix[query_cells][:, :sketch_size] @ probabilities
            is_in_sketch = query_cells < sketch_size
            values[is_in_sketch] = smoothed[query_cells[is_in_sketch]]
            return np.log(values + np.float32(_MIN_PROBABILITY / class_count))[None]

        return score_cells

    def _build_marker_features(self, cells: Indices, codes: Indices, class_count: int) -> Floats:
        """Return the sketch on each class's top genes by standardised mean difference.

        PCA can miss types that differ in a few genes while thousands vary by donor, as in
        plate-based islet data.
        """
        genes, train = self._genes, self._logs[cells][:, self._genes.indices]
        means = compute_group_means(train, codes, class_count)
        variances = train.power(2).mean(axis=0) - np.bincount(codes) / len(codes) @ means**2
        second_highest, highest = np.sort(means, axis=0)[-2:]
        highest_other = np.where(means == highest, second_highest, highest)
        baseline = (highest_other + (means.sum(axis=0) - means) / (class_count - 1)) / 2
        stds = np.sqrt((np.maximum(variances, 0) + genes.variances) / 2)
        # The floor stops low-expression genes from ranking high by chance.
        stds += np.sqrt(genes.variances[:_STD_FLOOR_GENE_COUNT].mean()) / 2
        rankings = np.argsort((baseline - means) / stds, axis=1, kind="stable")
        marker_count = np.clip(_MAX_MARKERS // class_count, 1, _MARKERS_PER_CLASS)
        markers = np.unique(rankings[:, :marker_count])
        return normalize_l2(genes.values[markers].toarray().T - genes.means[markers])
