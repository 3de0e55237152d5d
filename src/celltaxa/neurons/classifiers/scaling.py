"""Standardise features of any scale, and weight them by how well they separate the classes."""

import warnings

import numpy as np

from celltaxa.array_types import Floats, Indices

# Not tuned: the conventional outlier bound, and minima that matter only with few labels.
_MAX_Z_SCORE = 3.0
_MIN_STD, _MIN_VARIANCE = 1e-3, 0.02
# The pseudocount with which a class's variance is shrunk towards the pooled variance.
_VARIANCE_PSEUDOCOUNT = 5


class FeatureScaler:
    """Fitted on labelled rows only. A missing value is imputed by the feature's mean.

    Every step is continuous, unlike ranking or feature selection, so rounding in an input file
    changes the model only slightly.
    """

    def __init__(self, values: Floats, class_codes: Indices) -> None:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all-NaN columns
            magnitudes = np.where(values == 0, np.nan, np.abs(values))
            self._cofactors = np.nanmedian(magnitudes, axis=0) / 2
            transformed = self._apply_arcsinh(values)
            self._means = np.nanmean(transformed, axis=0)
            self._stds = np.nanstd(transformed, axis=0) + _MIN_STD
        standardised = self.standardise_values(values)
        self._weights = np.sqrt(_compute_fisher_ratios(standardised, class_codes))
        # The mean squared distance between two rows becomes 1.
        self._weights /= np.sqrt(2 * (standardised * self._weights).var(axis=0).sum()) or 1.0

    def transform(self, values: Floats) -> Floats:
        """Return the standardised values, weighted by the square root of each Fisher ratio."""
        return self.standardise_values(values) * self._weights

    def standardise_values(self, values: Floats) -> Floats:
        """Return soft-clipped z-scores, 3 * tanh(z / 3), with 0 for a missing value."""
        return np.nan_to_num(_MAX_Z_SCORE * np.tanh(self.compute_z_scores(values) / _MAX_Z_SCORE))

    def compute_z_scores(self, values: Floats) -> Floats:
        """Return (arcsinh(values / cofactor) - mean) / std, in the shape of `values`."""
        return (self._apply_arcsinh(values) - self._means) / self._stds

    def _apply_arcsinh(self, values: Floats) -> Floats:
        """Sizes vary multiplicatively; arcsinh is a logarithm that allows zero and negatives."""
        return np.arcsinh(values / self._cofactors)


def _compute_fisher_ratios(values: Floats, class_codes: Indices) -> Floats:
    """Return each feature's between-class over within-class variance, with equal class weights."""
    present_codes, class_codes = np.unique(class_codes, return_inverse=True)
    one_hot = np.eye(len(present_codes))[class_codes]
    class_sizes = one_hot.sum(axis=0)[:, None]
    means = one_hot.T @ values / class_sizes
    sums_of_squares = one_hot.T @ (values - means[class_codes]) ** 2
    pooled_variances = sums_of_squares.sum(axis=0) / len(class_codes)
    shrunk_sums = sums_of_squares + _VARIANCE_PSEUDOCOUNT * pooled_variances
    class_variances = shrunk_sums / (class_sizes + _VARIANCE_PSEUDOCOUNT)
    return means.var(axis=0) / (class_variances.mean(axis=0) + _MIN_VARIANCE)
