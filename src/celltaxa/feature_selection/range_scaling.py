"""Median imputation and min-max scaling to [-1, 1], as LIBSVM's guide recommends."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True)
class RangeScaler:
    """x' = (x - midrange) / half_range, with the training median for NaN. Fields are by feature.

    A feature that is constant or empty in training maps to 0 for any x. `MinMaxScaler` would pass
    its test values on unscaled, and they would dominate an RBF kernel.
    """

    median: np.ndarray
    midrange: np.ndarray
    half_range: np.ndarray

    @classmethod
    def fit(cls, X_train: np.ndarray) -> Self:
        X = np.where(np.isnan(X_train).all(axis=0), 0, X_train)
        half_min, half_max = np.nanmin(X, axis=0) / 2, np.nanmax(X, axis=0) / 2
        half_range = np.where(half_max > half_min, half_max - half_min, np.inf)
        return cls(np.nanmedian(X, axis=0), half_min + half_max, half_range)

    def transform(self, X: np.ndarray) -> np.ndarray:
        return (np.where(np.isnan(X), self.median, X) - self.midrange) / self.half_range


def scale_train_test(X_train: ArrayLike, X_test: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Impute and scale both matrices with a `RangeScaler` fitted to `X_train`."""
    X_train, X_test = np.asarray(X_train, float), np.asarray(X_test, float)
    scaler = RangeScaler.fit(X_train)
    return scaler.transform(X_train), scaler.transform(X_test)
