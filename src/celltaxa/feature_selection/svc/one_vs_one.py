"""Multiclass SVC by one-vs-one voting, as in LIBSVM."""

import warnings
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy import float32

from celltaxa.feature_selection.svc.kernel import (
    allocate_cache_buffer,
    create_kernel_cache,
    fill_precise_row,
    jit_entry_point,
    round_up_size,
    scale_for_kernel,
    to_padded_columns,
)
from celltaxa.feature_selection.svc.smo import MAX_WORKING_SET_SIZE
from celltaxa.feature_selection.svc.solver import solve_folds
from celltaxa.model_selection.folds import Fold

MAX_WEIGHT_BYTES = 64 * 2**20
PREDICTION_BATCH_SIZE = 512


def predict_folds(
    X: np.ndarray, class_codes: np.ndarray, folds: Sequence[Fold], C: float, gamma: float
) -> np.ndarray:
    """Predict the class codes of each fold's test rows, with an SVC fitted to its training rows.

    `X` must be finite, and `class_codes` non-negative integers. Rows in no test set get -1.
    """
    points = scale_for_kernel(X, gamma)
    columns = to_padded_columns(points)
    class_count = int(class_codes.max()) + 1
    y_pred = np.full(len(X), -1)
    folds_per_batch = max(1, MAX_WEIGHT_BYTES // (8 * len(X) * (class_count + 3)))
    for start in range(0, len(folds), folds_per_batch):
        batch = folds[start : start + folds_per_batch]
        box_limits = C * np.array(
            [np.bincount(train, minlength=len(X)) for train, _ in batch], float
        )
        weights, biases = _fit_pairs(points, class_codes, class_count, box_limits)
        for (train, test), fold_weights, fold_biases in zip(batch, weights, biases, strict=True):
            is_absent = np.bincount(class_codes[train], minlength=class_count) == 0
            for row_start in range(0, len(test), PREDICTION_BATCH_SIZE):
                rows = test[row_start : row_start + PREDICTION_BATCH_SIZE]
                votes = np.zeros((class_count, round_up_size(len(rows))), np.int32)
                test_columns = to_padded_columns(points[rows])
                _accumulate_votes(
                    columns, class_codes, fold_weights, fold_biases, is_absent, test_columns, votes
                )
                votes[is_absent] = -1
                y_pred[rows] = votes.argmax(axis=0)[: len(rows)]
    return y_pred


def _fit_pairs(
    points: np.ndarray, class_codes: np.ndarray, class_count: int, box_limits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights by (fold, other class, point), and biases by (fold, class, class)."""
    fold_count = len(box_limits)
    # With three folds or more, a warm start from a fit to all their rows saves time overall.
    warm_start = fold_count > 2
    if warm_start:
        box_limits = np.vstack([box_limits.max(axis=0), box_limits])
    train_mask = box_limits.any(axis=0)
    class_rows = [np.flatnonzero(train_mask & (class_codes == code)) for code in range(class_count)]
    cache_buffer = allocate_cache_buffer(sum(sorted(map(len, class_rows))[-2:]))
    block_buffer = np.empty(MAX_WORKING_SET_SIZE**2, float32)
    weights = np.zeros((fold_count, class_count, len(points)))
    biases = np.zeros((fold_count, class_count, class_count))
    for a, b in combinations([code for code in range(class_count) if len(class_rows[code])], 2):
        rows = np.concatenate([class_rows[a], class_rows[b]])
        positive_count, row_count = len(class_rows[a]), len(rows)
        labels = np.ones(round_up_size(row_count))
        labels[positive_count:] = -1
        pair_limits = np.zeros((len(box_limits), len(labels)))
        pair_limits[:, :row_count] = box_limits[:, rows]
        pair_weights, pair_biases = np.empty_like(pair_limits), np.empty(len(box_limits))
        kernel = create_kernel_cache(points[rows], cache_buffer)
        converged = solve_folds(
            kernel, labels, pair_limits, warm_start, block_buffer, pair_weights, pair_biases
        )
        if not converged:
            warnings.warn("The SVC did not converge. Scale the features or lower C.", stacklevel=2)
        weights[:, b, class_rows[a]] = pair_weights[-fold_count:, :positive_count]
        weights[:, a, class_rows[b]] = pair_weights[-fold_count:, positive_count:row_count]
        biases[:, a, b] = pair_biases[-fold_count:]
    return weights, biases


@jit_entry_point
def _accumulate_votes(
    columns: np.ndarray,
    class_codes: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    is_absent: np.ndarray,
    test_columns: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add each pair's vote to `votes`, of shape (class_count, padded test count).

    Class a < b gets the vote for x if sum_i weights_i * K(x_i, x) + biases[a, b] > 0.
    """
    class_count, width = votes.shape
    squared_distances, kernel_row = np.empty(width, float32), np.empty(width, np.float64)
    decision_values = np.empty((class_count * (class_count - 1) // 2, width), np.float64)
    for pair in range(len(decision_values)):
        for k in range(width):
            decision_values[pair, k] = 0.0
    for point in range(len(class_codes)):
        has_row = False
        for other_class in range(class_count):
            value = weights[other_class, point]
            if value != 0:
                if not has_row:
                    fill_precise_row(
                        columns, np.int64(point), test_columns, squared_distances, kernel_row
                    )
                    has_row = True
                a, b = min(other_class, class_codes[point]), max(other_class, class_codes[point])
                pair = b * (b - 1) // 2 + a
                for k in range(width):
                    decision_values[pair, k] += value * kernel_row[k]
    for b in range(class_count):
        for a in range(b):
            if not (is_absent[a] or is_absent[b]):
                pair = b * (b - 1) // 2 + a
                for k in range(width):
                    votes[a if decision_values[pair, k] + biases[a, b] > 0 else b, k] += 1
