"""Detect neurons that are outliers of every labelled class."""

import warnings

import numpy as np

from celltaxa.array_types import Floats, Mask
from celltaxa.neurons.classifiers.feature_masks import get_robust_mask, get_technique_mask
from celltaxa.neurons.classifiers.model import NeuronClassifier

# These were selected with each source held out and with the two honeybee neurons, as in
# benchmarks/classify_unknown.py.
# The variance that another laboratory adds to a class, where the total variance is 1.
_LABORATORY_VARIANCE = 0.1
# The outlier score uses this fraction of the features, those with the largest clipped z-scores.
_TOP_FEATURE_FRACTION, _MAX_Z_SCORE = 0.1, 10.0
_MIN_THRESHOLD = 3.7
# The threshold is at least this multiple of this quantile of the training rows' scores.
_TRAIN_SCORE_MULTIPLE, _TRAIN_SCORE_QUANTILE = 1.5, 0.9
# The training size at which the threshold doubles, since few rows underestimate a class's variance.
_DOUBLING_TRAIN_SIZE = 8
# A class counts as axon-only if at least this fraction of its rows have no dendrites.
_AXON_ONLY_FRACTION = 0.5


def find_outliers(model: NeuronClassifier, values: Floats) -> Mask:
    """Select the rows of `values` whose outlier score exceeds the threshold for every class."""
    means, stds = compute_class_moments(model)

    def compute_outlier_scores(rows: Floats) -> Floats:
        z_scores = model.scorers.scaler.compute_z_scores(rows)
        return np.fmin.reduce(
            [
                _compute_top_rms((z_scores - mean) / std)
                for mean, std in zip(means, stds, strict=True)
            ]
        )

    train_scores = np.nan_to_num(compute_outlier_scores(model.train_values))
    train_quantile = float(np.quantile(train_scores, _TRAIN_SCORE_QUANTILE))
    threshold = max(_MIN_THRESHOLD, _TRAIN_SCORE_MULTIPLE * train_quantile)
    threshold *= 1 + (_DOUBLING_TRAIN_SIZE / len(model.class_codes)) ** 2

    # Missing values are ignored, except that an axon with no dendrites needs an axon-only class.
    def is_axon_only(rows: Floats) -> Mask:
        dendrite_lengths = rows[:, model.feature_names == "dendrite_length"]
        return np.asarray(np.isnan(dendrite_lengths).any(axis=1))

    axon_only_counts = np.bincount(model.class_codes, is_axon_only(model.train_values))
    has_axon_only_class = (axon_only_counts / model.class_sizes).max() >= _AXON_ONLY_FRACTION
    is_unexpected_axon = is_axon_only(values) & ~has_axon_only_class
    return (compute_outlier_scores(values) > threshold) | is_unexpected_axon


def compute_class_moments(model: NeuronClassifier) -> tuple[Floats, Floats]:
    """Return the means and standard deviations of the z-scores, (class_count, feature_count).

    The mean is NaN for a feature that depends on the tracing technique.
    """
    z_scores = model.scorers.scaler.compute_z_scores(model.train_values)
    names = model.feature_names
    z_scores[:, get_technique_mask(names) & ~get_robust_mask(names)] = np.nan
    rows_by_class = [
        z_scores[(model.class_codes == code) & ~model.is_mislabelled]
        for code in range(len(model.classes))
    ]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # all-NaN columns
        means = np.array([np.nanmean(rows, axis=0) for rows in rows_by_class])
        variances = np.array([np.nanvar(rows, axis=0) for rows in rows_by_class])
    # Each class gets one pseudo-observation with the total variance, 1.
    counts = np.array([np.isfinite(rows).sum(axis=0) for rows in rows_by_class])
    variances = (counts * variances + 1) / np.maximum(counts, 1)
    return means, np.sqrt(variances + _LABORATORY_VARIANCE)


def _compute_top_rms(z_scores: Floats) -> Floats:
    """Return the root mean square of each row's largest z-scores; NaN if none is finite."""
    counts = np.ceil(_TOP_FEATURE_FRACTION * np.isfinite(z_scores).sum(axis=1))
    squares = -np.sort(-np.minimum(np.nan_to_num(z_scores**2), _MAX_Z_SCORE**2), axis=1)
    sums = squares.sum(axis=1, where=np.arange(squares.shape[1]) < counts[:, None])
    return np.sqrt(sums / np.where(counts > 0, counts, np.nan))
