"""Detect neurons whose size is far from every labelled neuron's, as when the units differ."""

import numpy as np
import pandas as pd

from celltaxa.array_types import Floats, Mask

# Features with units of length, among celltaxa's descriptors and L-Measure's functions.
_LENGTH_COLUMNS = {
    *("cell_reach", "cell_max_path", "cell_branch_length", "cell_diameter"),
    *("eucdistance", "pathdistance", "branch_pathlength", "diameter"),
}
_MAX_SIZE_RATIO = 2


def find_size_outliers(features: pd.DataFrame, train_features: pd.DataFrame) -> tuple[Mask, Floats]:
    """Return the outlier mask of `features`, and each row's size over the median training size.

    A row is an outlier if |log(size / nearest training size)| > log(2) + 1 / sqrt(train_count).
    The bound is a factor of 4 for two training rows and 3 for seven, which underestimate the range.
    """
    combined = pd.concat([train_features, features], ignore_index=True)
    train_count = len(train_features)
    train_sizes, sizes = np.split(
        _compute_log_sizes(combined, combined.index < train_count), [train_count]
    )
    train_sizes = np.sort(train_sizes[np.isfinite(train_sizes)])
    if len(train_sizes) == 0:
        return np.zeros(len(sizes), bool), np.full(len(sizes), np.nan)
    indices = np.searchsorted(train_sizes, sizes)
    neighbours = train_sizes[np.clip([indices - 1, indices], 0, len(train_sizes) - 1)]
    threshold = np.log(_MAX_SIZE_RATIO) + 1 / np.sqrt(len(train_sizes))
    is_outlier = np.abs(sizes - neighbours).min(axis=0) > threshold
    return is_outlier, np.exp(sizes - np.median(train_sizes))


def _compute_log_sizes(features: pd.DataFrame, train_mask: Mask) -> Floats:
    """Return each row's mean log of the length columns or, without any, of the positive columns."""
    is_length = features.columns.astype(str).str.casefold().isin(_LENGTH_COLUMNS)
    lengths = features.loc[:, is_length if is_length.any() else features[train_mask].min() > 0]
    log_lengths = np.log(lengths.where(lengths > 0))
    # Centring each column first keeps the mean unbiased for a row with missing values.
    return (log_lengths - log_lengths[train_mask].median()).mean(axis=1).to_numpy(float)
