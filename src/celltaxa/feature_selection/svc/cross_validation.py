"""Cross-validated predictions of a support vector classifier."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.model_selection import check_cv
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y

from celltaxa.errors import InputError
from celltaxa.feature_selection.svc.one_vs_one import predict_folds
from celltaxa.model_selection.folds import Fold

MAX_CLASSES = 200


def svc_cross_val_predict(
    X: ArrayLike,
    y: ArrayLike,
    *,
    cv: Any = 5,
    C: float = 1.0,
    gamma: float | str = "scale",
    groups: ArrayLike | None = None,
) -> np.ndarray:
    """Compute `cross_val_predict(SVC(C=C, gamma=gamma), X, y, cv=cv, groups=groups)`, faster.

    The dual problem, the stopping rule and the one-vs-one vote are LIBSVM's (Chang and Lin, 2011).
    The folds share their kernel rows, and each starts from the solution for all rows.

    Parameters
    ----------
    X : finite numbers, samples x features. A sparse matrix is made dense.
    y : labels of any one type.
    cv : a number of stratified folds, a scikit-learn splitter, or (train, test) index pairs.
        Each row must be tested exactly once.
    C, gamma : as in `sklearn.svm.SVC` with the RBF kernel. `gamma="scale"` differs from fold to
        fold, so the folds then share no kernel rows.
    groups : passed to the splitter.

    Returns
    -------
    The label predicted for each row by the fold that held it out.
    """
    check_positive("C", C)
    if gamma not in ("scale", "auto"):
        check_positive("gamma", gamma)
    values, labels = check_X_y(X, y, dtype=np.float64, accept_sparse=True)
    values = values.toarray() if issparse(values) else values
    classes, class_codes = encode_labels(labels)
    folds = split_rows(cv, values, labels, groups)

    if gamma == "scale":
        y_pred = np.empty_like(class_codes)
        for train, test in folds:
            fold_gamma = 1 / (values.shape[1] * values[train].var() or 1)
            y_pred[test] = predict_folds(values, class_codes, [(train, test)], C, fold_gamma)[test]
        return classes[y_pred]
    gamma = 1 / values.shape[1] if gamma == "auto" else float(gamma)
    return classes[predict_folds(values, class_codes, folds, C, gamma)]


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each row's index into them."""
    classes, class_codes = np.unique(labels, return_inverse=True)
    if classes.dtype.kind == "f":
        check_classification_targets(labels)
    if len(classes) < 2:
        raise InputError(
            f"The labels have only one class, '{classes[0]}'. At least 2 are required."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The labels hold {len(classes):,} classes, and the limit is {MAX_CLASSES}. "
            "Check that they are types, not names or measurements."
        )
    return classes, class_codes


def split_rows(cv: Any, X: np.ndarray, y: np.ndarray, groups: ArrayLike | None) -> list[Fold]:
    """Return the folds of any scikit-learn `cv`. Its test sets must partition the rows."""
    rows = np.arange(len(y))
    splits = check_cv(cv, y, classifier=True).split(X, y, groups)
    folds = [(rows[train], rows[test]) for train, test in splits]
    if not folds or not np.array_equal(np.sort(np.concatenate([test for _, test in folds])), rows):
        raise InputError(
            "cv must make a partition, with each row in exactly one test set. "
            "Use KFold, StratifiedKFold, GroupKFold or the like."
        )
    if not all(len(train) for train, _ in folds):
        raise InputError("cv made a fold with no training rows. Use two folds or more.")
    return folds


def check_positive(name: str, value: object) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a finite number above 0, not {value!r}.")
