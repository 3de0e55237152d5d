"""A support vector classifier with C and gamma tuned on its training rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from celltaxa.feature_selection.range_scaling import scale_train_test
from celltaxa.feature_selection.svc.cross_validation import encode_labels
from celltaxa.feature_selection.svc.one_vs_one import predict_folds
from celltaxa.feature_selection.svc.search import (
    LOG2_C,
    LOG2_GAMMA,
    compute_cv_score,
    search_grid,
)
from celltaxa.model_selection.folds import build_stratified_folds


def fit_predict_svc(
    X_train: ArrayLike,
    y_train: ArrayLike,
    X_test: ArrayLike,
    seed: int,
    cv: int = 10,
    log2_C: Sequence[float] = LOG2_C,
    log2_gamma: Sequence[float] = LOG2_GAMMA,
) -> np.ndarray:
    """Tune an RBF SVC by `cv`-fold cross-validation, fit it, and predict the labels of `X_test`."""
    X_train, X_test = scale_train_test(X_train, X_test)
    classes, class_codes = encode_labels(np.asarray(y_train))
    folds = build_stratified_folds(class_codes, cv, seed)
    best = search_grid(partial(compute_cv_score, X_train, class_codes, folds), log2_C, log2_gamma)
    train_indices, test_indices = np.split(np.arange(len(X_train) + len(X_test)), [len(X_train)])
    y_pred = predict_folds(
        np.vstack([X_train, X_test]),
        np.pad(class_codes, (0, len(X_test))),
        [(train_indices, test_indices)],
        best.C,
        best.gamma,
    )
    return classes[y_pred[test_indices]]
