"""Supervised linear baselines on log-normalised expression."""

from collections.abc import Callable
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from celltaxa.array_types import Indices
from celltaxa.cells.chunks import copy_rows
from celltaxa.cells.preprocessing.normalization import invert_log1p
from celltaxa.evaluation.cells.expression import detect_expression_scale

Predictor = Callable[[Indices], Indices]

_VARIABLE_GENE_COUNT = 2000
_COMPONENT_COUNT = 50
_TARGET_SUM = 1e4
_MIN_TOTAL = 1e-30


def fit_logistic_regression(cells: AnnData) -> Predictor:
    """Fit on 50 principal components of the 2,000 most variable genes, scaled to unit variance."""
    values = _log_normalize(cells.X)
    variances = StandardScaler(with_mean=False).fit(values).var_
    gene_indices = np.sort(np.argsort(-variances, kind="stable")[:_VARIABLE_GENE_COUNT])
    scaled = StandardScaler(with_mean=False, copy=False).fit_transform(values[:, gene_indices])
    component_count = max(1, min(_COMPONENT_COUNT, min(scaled.shape) - 1))
    pca_scores = PCA(component_count, svd_solver="covariance_eigh").fit_transform(scaled)
    return _create_predictor(LogisticRegression(max_iter=1000), pca_scores)


def fit_linear_svm(cells: AnnData) -> Predictor:
    """Fit a linear support vector machine on all genes."""
    return _create_predictor(LinearSVC(random_state=0), _log_normalize(cells.X))


def _create_predictor(estimator: Any, features: Any) -> Predictor:
    def predict(masked_codes: Indices) -> Indices:
        train_mask = masked_codes >= 0
        return estimator.fit(features[train_mask], masked_codes[train_mask]).predict(features)

    return predict


def _log_normalize(values: Any) -> sparse.csr_array:
    """Return log(1 + 10,000 x / sum(x)) for each cell x, after inverting any earlier logarithm.

    Centred values are returned unchanged.
    """
    values = copy_rows(values, np.arange(values.shape[0]))
    scale = detect_expression_scale(values)
    if scale.is_centered:
        return values
    if scale.log_base:
        values = invert_log1p(values, scale.log_base)
    size_factors = _TARGET_SUM / values.sum(axis=1).clip(_MIN_TOTAL)
    values.data *= np.repeat(size_factors, np.diff(values.indptr))
    np.log1p(values.data, out=values.data)
    return values
