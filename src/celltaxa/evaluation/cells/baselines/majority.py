"""The majority-class control, which reads no expression values."""

from collections.abc import Callable

import numpy as np

from celltaxa.array_types import Indices


def fit(cells: object) -> Callable[[Indices], Indices]:
    return predict_majority_class


def predict_majority_class(masked_codes: Indices) -> Indices:
    """Predict, for every cell, the most frequent code other than -1."""
    return np.full_like(masked_codes, np.bincount(masked_codes[masked_codes >= 0]).argmax())
