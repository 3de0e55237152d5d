"""Recursive feature elimination with a linear support vector machine."""

from typing import Any

import numpy as np
from sklearn.svm import LinearSVC

from celltaxa.feature_selection.base import Selector, Step, TrainingSet, draw_seed
from celltaxa.feature_selection.svc.cross_validation import check_positive

MAX_FEATURES_FOR_SINGLE_STEP = 100
STEP_DIVISOR = 10


class SVMRFE(Selector):
    """Drop the feature with the smallest weights, refit, and repeat (Guyon et al., 2002).

    Feature j is ranked by sum_c w_cj^2. Each step drops one feature, or a tenth of those left while
    there are over 100: a schedule that scikit-learn's `RFECV` cannot follow. Each fold runs its own
    elimination, and the size with the best held-out accuracy is selected, the smallest on a tie.
    `cv` and `random_state` are as in `BMSF`. `history_` holds that accuracy at every size.
    """

    def __init__(self, *, C: float = 1.0, cv: Any = 5, random_state: Any = 0) -> None:
        self.C = C
        self.cv = cv
        self.random_state = random_state

    def _select_features(self, data: TrainingSet) -> np.ndarray:
        check_positive("C", self.C)
        X, class_codes = data.X, data.class_codes
        subset_sizes = [X.shape[1]]
        while subset_sizes[-1] > 1:
            size = subset_sizes[-1]
            subset_sizes.append(
                size - (size // STEP_DIVISOR if size > MAX_FEATURES_FOR_SINGLE_STEP else 1)
            )
        correct_counts = np.zeros(len(subset_sizes))
        for train, test in data.build_folds(self.cv, draw_seed(self.random_state)):
            if np.ptp(class_codes[train]):  # An SVM needs two classes.
                correct_counts += [
                    np.sum(model.predict(X[np.ix_(test, columns)]) == class_codes[test])
                    for columns, model in self._eliminate_features(
                        X[train], class_codes[train], subset_sizes
                    )
                ]
        subsets = [columns for columns, _ in self._eliminate_features(X, class_codes, subset_sizes)]
        self.history_ = [
            Step(
                "eliminate", data.get_input_columns(columns), float(correct_count / len(X)), self.C
            )
            for columns, correct_count in zip(subsets, correct_counts, strict=True)
        ]
        best_index = np.flatnonzero(correct_counts == correct_counts.max())[-1]
        self.score_ = self.history_[best_index].score
        return subsets[best_index]

    def _eliminate_features(
        self, X: np.ndarray, class_codes: np.ndarray, subset_sizes: list[int]
    ) -> list[tuple[np.ndarray, LinearSVC]]:
        """Return the remaining columns and their fitted model at each of `subset_sizes`."""
        ranking, steps = np.arange(X.shape[1]), []
        for size in subset_sizes:
            columns = np.sort(ranking[:size])
            model = LinearSVC(C=self.C, dual=False, tol=1e-3, random_state=0)
            model.fit(X[:, columns], class_codes)
            ranking = columns[np.argsort(-np.square(model.coef_).sum(axis=0), kind="stable")]
            steps.append((columns, model))
        return steps
