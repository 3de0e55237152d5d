"""Class scores by kernel ridge regression, with equal total weight for each class.

This is regularised least-squares classification (Rifkin, Yeo and Poggio 2003). Beyond a fixed row
count only landmark rows are kernel centres, so the fit takes linear time.
"""

import numpy as np

from celltaxa.array_types import Floats, Indices
from celltaxa.neurons.classifiers.distances import (
    compute_canonical_order,
    compute_squared_distances,
    split_rows,
    subsample_evenly,
)

_RIDGE = 0.3  # Selected on random splits of the neurons of benchmarks/classify.py.
_MAX_LANDMARKS = 1500  # A system of this size is solved in a tenth of a second.
_NEIGHBOUR_COUNT = 3  # Enough that one duplicate does not dominate the mean distance.
_JITTER = 1e-6  # Duplicate rows would make the landmark system singular.


class KernelScorer:
    """Solves (K + _RIDGE * W^-1) A = Y on the output of `FeatureScaler.transform`.

    K_ij = exp(-|x_i - x_j|^2) + 1, W is the diagonal of balanced sample weights, and Y is one-hot.
    With landmarks m it solves (K_mn W K_nm + _RIDGE * K_mm) A = K_mn W Y.
    """

    def __init__(self, points: Floats, class_codes: Indices, class_count: int) -> None:
        class_sizes, targets = np.bincount(class_codes), np.eye(class_count)[class_codes]
        weights = len(class_codes) / (np.count_nonzero(class_sizes) * class_sizes[class_codes])
        if len(points) <= _MAX_LANDMARKS:
            self._centres = points
            system = _apply_kernel(compute_squared_distances(points, points))
            system += np.diag(_RIDGE / weights)
        else:
            self._centres = centres = points[_select_landmarks(points, class_codes)]
            system = _RIDGE * _apply_kernel(compute_squared_distances(centres, centres))
            system += _JITTER * np.eye(len(centres))
            projected_targets = np.zeros((len(centres), class_count))
            for rows in split_rows(len(points)):
                sqrt_weights = np.sqrt(weights[rows, None])
                squared_distances = compute_squared_distances(points[rows], centres)
                weighted_kernel = sqrt_weights * _apply_kernel(squared_distances)
                system += weighted_kernel.T @ weighted_kernel
                projected_targets += weighted_kernel.T @ (sqrt_weights * targets[rows])
            targets = projected_targets
        self._coefficients = np.linalg.solve(system, targets)

    def compute_scores(self, points: Floats) -> tuple[Floats, Floats]:
        """Return scores, (row_count, class_count), and mean squared distances to nearest centres.

        A score is near 1 for the row's class and near 0 for the others.
        """
        scores, neighbour_distances = [], []
        count = min(_NEIGHBOUR_COUNT, len(self._centres))
        for rows in split_rows(len(points)):
            squared_distances = compute_squared_distances(points[rows], self._centres)
            nearest = np.partition(squared_distances, count - 1, axis=1)[:, :count]
            neighbour_distances.append(nearest.mean(axis=1))
            scores.append(_apply_kernel(squared_distances) @ self._coefficients)
        return np.vstack(scores), np.concatenate(neighbour_distances)


def _select_landmarks(points: Floats, class_codes: Indices) -> Indices:
    """Select evenly spaced rows of each class, with the same maximum count for every class."""
    quotas = np.arange(1, _MAX_LANDMARKS + 1)
    landmark_counts = np.minimum.outer(quotas, np.bincount(class_codes)).sum(axis=1)
    quota = int(np.count_nonzero(landmark_counts <= _MAX_LANDMARKS))
    order = compute_canonical_order(points)
    return np.concatenate(
        [
            subsample_evenly(order[class_codes[order] == code], quota)
            for code in np.unique(class_codes)
        ]
    )


def _apply_kernel(squared_distances: Floats) -> Floats:
    """Return the Gaussian kernel, plus 1 for an intercept."""
    return np.exp(-squared_distances) + 1
