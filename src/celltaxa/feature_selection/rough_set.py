"""Feature selection by a neighbourhood rough-set reduct."""

import numpy as np

from celltaxa.compiled import jit
from celltaxa.errors import InputError
from celltaxa.feature_selection.base import Selector, Step, TrainingSet
from celltaxa.feature_selection.svc.cross_validation import check_positive


class RoughSetReduct(Selector):
    """Add features greedily until they separate the classes as all features do (Hu et al., 2008).

    A row is in the positive region if no row of another class lies within `radius` of it, with
    each feature's range taken as 1. Each step adds the feature that grows the region most, or
    on a tie minimises such neighbours. The search ends when the region holds
    `coverage` of the rows that it holds with all features. The scores in `history_` are the
    region's fraction of the rows.
    """

    def __init__(self, *, radius: float = 0.1, coverage: float = 0.95) -> None:
        self.radius = radius
        self.coverage = coverage

    def _select_features(self, data: TrainingSet) -> np.ndarray:
        check_positive("radius", self.radius)
        if not 0 < self.coverage <= 1:
            raise InputError(f"coverage must be above 0 and at most 1, not {self.coverage!r}.")
        X = np.ascontiguousarray(data.X / (2 * self.radius), np.float32)
        row_count, feature_count = X.shape
        boundary_rows = np.arange(row_count)

        def count_conflicts(X_selected: np.ndarray, X_candidates: np.ndarray) -> np.ndarray:
            counts = np.zeros((len(boundary_rows), X_candidates.shape[1]), np.int32)
            _count_conflicts(
                np.ascontiguousarray(X_selected.T),
                X_candidates,
                data.class_codes,
                boundary_rows,
                counts,
            )
            return counts

        max_region_size = np.sum(count_conflicts(X, np.zeros((row_count, 1), np.float32)) == 0)
        reduct: list[int] = []
        self.history_ = []
        while not reduct or row_count - len(boundary_rows) < self.coverage * max_region_size:
            counts = count_conflicts(X[:, reduct], X)
            is_selected = np.isin(np.arange(feature_count), reduct)
            sort_keys = counts.sum(axis=0), (counts > 0).sum(axis=0), is_selected
            best_feature = np.lexsort(sort_keys)[0]
            reduct.append(int(best_feature))
            # Distances only grow with more features, so a row never leaves the region.
            boundary_rows = boundary_rows[counts[:, best_feature] > 0]
            self.score_ = 1 - len(boundary_rows) / row_count
            self.history_.append(Step("add", data.get_input_columns(reduct), self.score_))
            if len(reduct) == feature_count:
                break
        return np.array(reduct)


@jit()
def _count_conflicts(
    X_selected: np.ndarray,
    X_candidates: np.ndarray,
    class_codes: np.ndarray,
    rows: np.ndarray,
    counts: np.ndarray,
) -> None:
    """For each of `rows` and each candidate feature, count other classes' rows within distance 1.

    `X_selected` is (selected_count, row_count), and `X_candidates` is (row_count, candidate_count).
    """
    squared_radius_left = np.empty(len(class_codes), np.float32)
    for index in range(len(rows)):
        row = rows[index]
        for other_row in range(len(class_codes)):
            squared_radius_left[other_row] = -1 if class_codes[other_row] == class_codes[row] else 1
        for feature in range(len(X_selected)):
            value = X_selected[feature, row]
            for other_row in range(len(class_codes)):
                difference = X_selected[feature, other_row] - value
                squared_radius_left[other_row] -= difference * difference
        for other_row in range(len(class_codes)):
            remaining = squared_radius_left[other_row]
            if remaining >= 0:
                for feature in range(X_candidates.shape[1]):
                    difference = X_candidates[other_row, feature] - X_candidates[row, feature]
                    counts[index, feature] += difference * difference <= remaining
