"""The three semi-supervised baselines of the SCAFG paper, from scikit-learn, on PsiNorm values.

The paper gives no hyperparameters. scikit-learn's default RBF bandwidth underflows on expression
data and predicts a single class, so the bandwidths are estimated from the data.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy import linalg, sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier

from celltaxa.array_types import Indices
from celltaxa.evaluation.cells.baselines.majority import predict_majority_class
from celltaxa.papers.scafg.similarity import compute_gram_matrix

Predictor = Callable[[Indices, int], Indices]

_NEIGHBOR_COUNT = 7  # scikit-learn's default, and that of Zelnik-Manor and Perona.
_COMPONENT_COUNT = 50


def fit_label_propagation(cells: AnnData) -> Predictor:
    return _create_graph_predictor(LabelPropagation, cells)


def fit_label_spreading(cells: AnnData) -> Predictor:
    return _create_graph_predictor(LabelSpreading, cells)


def fit_self_training(cells: AnnData) -> Predictor:
    """Self-train logistic regression on principal components, with confident pseudo-labels."""
    pca_scores = _compute_pca_scores(cells.X)

    def predict(masked_codes: Indices, max_iter: int) -> Indices:
        model = SelfTrainingClassifier(LogisticRegression(max_iter=1000), max_iter=max_iter)
        return model.fit(pca_scores, masked_codes).predict(pca_scores)

    return predict


def _create_graph_predictor(estimator_class: Any, cells: AnnData) -> Predictor:
    affinity = _compute_affinity(cells.X)

    def predict(masked_codes: Indices, max_iter: int) -> Indices:
        # Every trial has the same graph, so the kernel ignores its placeholder input.
        model = estimator_class(kernel=lambda *_: affinity.copy(), max_iter=max_iter)
        # `max_iter` is the experiment's variable, so stopping there is intended.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(np.zeros((len(masked_codes), 1)), masked_codes)
        is_reached = model.label_distributions_.sum(axis=1) > 0
        return np.where(is_reached, model.transduction_, predict_majority_class(masked_codes))

    return predict


def _compute_affinity(values: Any) -> sparse.csr_matrix:
    """Return W_ij = exp(-d_ij^2 / (s_i s_j)) on the symmetric kNN graph, as cells x cells.

    s_i is the distance from cell i to its k-th neighbour (Zelnik-Manor and Perona 2004).
    """
    gram = compute_gram_matrix(values)
    squared_distances = (np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram).clip(0)
    k = min(_NEIGHBOR_COUNT, len(gram) - 1)
    squared_radii = np.partition(squared_distances, k, axis=1)[:, k]
    neighbor_mask = squared_distances <= np.maximum.outer(squared_radii, squared_radii)
    bandwidths = np.sqrt(np.outer(squared_radii, squared_radii)[neighbor_mask])
    bandwidths = np.where(bandwidths > 0, bandwidths, np.inf)
    affinity = sparse.csr_matrix(neighbor_mask, dtype=np.float64)
    affinity.data = np.exp(-squared_distances[neighbor_mask] / bandwidths)
    return affinity


def _compute_pca_scores(values: Any) -> NDArray[np.float64]:
    """Return exact PCA scores U sqrt(L), as cells x components, scaled to an overall std of 1.

    U and L are the top eigenvectors and eigenvalues of the double-centred Gram matrix.
    """
    gram = compute_gram_matrix(values)
    means = gram.mean(axis=0)
    gram += means.mean() - np.add.outer(means, means)
    index_range = (max(0, len(gram) - _COMPONENT_COUNT), len(gram) - 1)
    eigenvalues, eigenvectors = linalg.eigh(gram, subset_by_index=index_range)
    scores = eigenvectors * np.sqrt(eigenvalues.clip(0))
    return scores / (scores.std() or 1)
