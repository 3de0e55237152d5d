"""BMSF's binary matrix of feature subsets, and each feature's effect on the score."""

import numpy as np
from sklearn.svm import SVR


def draw_subset_matrix(
    subset_count: int, feature_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw a (subset_count, feature_count) mask: each column half True, and no row empty."""
    column_mask = np.arange(subset_count) < subset_count // 2
    subset_matrix = rng.permuted(np.repeat(column_mask[:, None], feature_count, axis=1), axis=0)
    # Redrawing until no row is empty would rarely terminate with few features.
    for empty_row in np.flatnonzero(~subset_matrix.any(axis=1)):
        row, column = rng.choice(
            np.argwhere(subset_matrix & (subset_matrix.sum(axis=1) > 1)[:, None])
        )
        subset_matrix[row, column], subset_matrix[empty_row, column] = False, True
    return subset_matrix


def estimate_feature_effects(subset_matrix: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return each feature's mean score when included minus that when excluded.

    effect_j = mean_k s_kj * (scores_k - f(row k with column j inverted)), where s_kj is +1 if
    subset k has feature j and -1 otherwise, and f is an RBF support vector regression from the rows
    of `subset_matrix` to `scores`, of shape (subset_count,).
    """
    if np.ptp(scores) == 0:
        return np.zeros(subset_matrix.shape[1])
    # Accuracies differ by less than the regression's epsilon, so unscaled they fit a constant.
    z_scores = (scores - scores.mean()) / scores.std()
    gamma = 4 / subset_matrix.shape[1]  # scikit-learn's "scale", for balanced columns of 0 and 1
    hamming_distances = np.array([(subset_matrix != row).sum(axis=1) for row in subset_matrix])
    kernel = np.exp(-gamma * hamming_distances)
    regression = SVR(kernel="precomputed").fit(kernel, z_scores)
    kernel_terms = kernel[:, regression.support_] * regression.dual_coef_
    # Inverting a column adds 1 to the Hamming distance from rows that agreed in it, and -1 to the
    # rest. Each term scales by exp(-gamma) or exp(gamma), so one product predicts all inversions.
    signs = np.where(subset_matrix, 1.0, -1.0)
    agreement = signs * (kernel_terms @ signs[regression.support_])
    inverted_predictions = (
        np.cosh(gamma) * kernel_terms.sum(axis=1, keepdims=True) - np.sinh(gamma) * agreement
    )
    differences = z_scores[:, None] - inverted_predictions - regression.intercept_
    return (signs * differences).mean(axis=0) * scores.std()
