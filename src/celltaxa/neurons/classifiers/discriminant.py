"""Class scores that transfer between laboratories: linear discriminants on robust features.

A linear model also extrapolates away from the training data, where a kernel's scores are constant.
"""

import numpy as np
import pandas as pd

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.neurons.classifiers.feature_masks import get_robust_mask, match_features

# Added to the within-class variance of features with unit total variance. With each source of
# benchmarks/classify.py held out, values from 0.1 to 1 were equally accurate.
_SHRINKAGE = 0.5
# Features are correlated, so scores are damped beyond this feature count. Calibration refits the
# scale, so it matters only with few labels. Not tuned.
_EFFECTIVE_FEATURE_COUNT = 25
# The probability that a tracing of any class omits the axon. Not tuned.
_MISSING_AXON_PROBABILITY = 0.1


class LinearDiscriminant:
    """Shrinkage linear discriminant analysis on `feature_mask`, with equal class weights.

    score_k(x) = c * (x - m_k / 2)^T (S + _SHRINKAGE * I)^-1 m_k, for the class means m_k, the mean
    within-class covariance S, and c = min(1, sqrt(_EFFECTIVE_FEATURE_COUNT / feature_count)).
    """

    def __init__(
        self, standardised: Floats, class_codes: Indices, class_count: int, feature_mask: Mask
    ) -> None:
        class_sizes = np.bincount(class_codes, minlength=class_count)
        rows = standardised[:, feature_mask]
        self._is_present = class_sizes > 0
        means = np.eye(class_count)[class_codes].T @ rows / np.maximum(class_sizes, 1)[:, None]
        row_scales = np.sqrt(class_sizes[class_codes] * self._is_present.sum())
        residuals = (rows - means[class_codes]) / row_scales[:, None]
        if residuals.shape[1] <= len(residuals):
            coefficients = np.linalg.solve(_add_shrinkage(residuals.T @ residuals), means.T)
        else:  # The Woodbury identity gives the same result, faster for a wide table.
            gram = _add_shrinkage(residuals @ residuals.T)
            correction = residuals.T @ np.linalg.solve(gram, residuals @ means.T)
            coefficients = (means.T - correction) / _SHRINKAGE
        coefficients *= min(1, np.sqrt(_EFFECTIVE_FEATURE_COUNT / feature_mask.sum()))
        self.coefficients = np.zeros((len(feature_mask), class_count))
        self.coefficients[feature_mask] = coefficients
        self._intercepts = -(means.T * coefficients).sum(axis=0) / 2

    def compute_scores(self, standardised: Floats) -> Floats:
        """Return log likelihoods, (row_count, class_count), up to a constant for each row.

        A class with no training row gets the row's minimum.
        """
        scores = standardised @ self.coefficients + self._intercepts
        min_scores = scores[:, self._is_present].min(axis=1, keepdims=True)
        return np.where(self._is_present, scores, min_scores)


def _add_shrinkage(matrix: Floats) -> Floats:
    return matrix + _SHRINKAGE * np.eye(len(matrix))


class DiscriminantScorer:
    """A discriminant on all robust features and, for tracings, a second on the dendrites' only."""

    def __init__(
        self,
        feature_names: pd.Index,
        values: Floats,
        standardised: Floats,
        class_codes: Indices,
        class_count: int,
    ) -> None:
        self._axon_fraction_mask = feature_names == "axon_share"
        robust_mask = get_robust_mask(feature_names)
        self._full_model = LinearDiscriminant(standardised, class_codes, class_count, robust_mask)
        self._dendrite_model = self._full_model
        dendrite_mask = robust_mask & ~match_features(feature_names, "^(cell|axon)_")
        if self._axon_fraction_mask.any() and dendrite_mask.any():
            self._dendrite_model = LinearDiscriminant(
                standardised, class_codes, class_count, dendrite_mask
            )
        class_sizes = np.maximum(np.bincount(class_codes, minlength=class_count), 1)
        axonless_counts = np.bincount(class_codes, self._is_axonless(values), class_count)
        self._axonless_fractions = axonless_counts / class_sizes

    def compute_scores(self, values: Floats, standardised: Floats) -> Floats:
        """Return log likelihoods, (row_count, class_count), with a maximum of 0 in each row."""
        dendrite_scores = self._dendrite_model.compute_scores(standardised)
        axonless_log_likelihoods = np.log(_MISSING_AXON_PROBABILITY + self._axonless_fractions)
        dendrite_scores += self._is_axonless(values)[:, None] * axonless_log_likelihoods
        scores = np.where(
            self._select_dendrite_rows(values, standardised)[:, None],
            dendrite_scores,
            self._full_model.compute_scores(standardised),
        )
        return scores - scores.max(axis=1, keepdims=True)

    def get_coefficients(self, values: Floats, standardised: Floats) -> Floats:
        """Return the coefficients that score one row, of shape (feature_count, class_count)."""
        uses_dendrites = self._select_dendrite_rows(values[None], standardised[None])[0]
        return (self._dendrite_model if uses_dendrites else self._full_model).coefficients

    def _is_axonless(self, values: Floats) -> Mask:
        return (values[:, self._axon_fraction_mask] == 0).any(axis=1)

    def _select_dendrite_rows(self, values: Floats, standardised: Floats) -> Mask:
        """Select rows with no axon, or whose dendrites predict a class trained without axons."""
        predicted_codes = self._dendrite_model.compute_scores(standardised).argmax(axis=1)
        is_axonless_class = self._axonless_fractions[predicted_codes] == 1
        has_dendrites = (values[:, self._axon_fraction_mask] < 1).all(axis=1)
        return self._is_axonless(values) | (is_axonless_class & has_dendrites)
