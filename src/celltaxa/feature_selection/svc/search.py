"""Coarse-to-fine grid search for C and gamma, by cross-validation."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from celltaxa.feature_selection.svc.one_vs_one import predict_folds
from celltaxa.model_selection.folds import Fold

# The grid of LIBSVM's guide (Hsu, Chang and Lin, 2003), for features scaled to [-1, 1].
LOG2_C = tuple(range(-5, 16, 2))
LOG2_GAMMA = tuple(range(-15, 4, 2))
COARSE_STRIDE = 3


class GridPoint(NamedTuple):
    C: float
    gamma: float
    score: float


def compute_cv_score(
    X: np.ndarray,
    class_codes: np.ndarray,
    folds: Sequence[Fold],
    C: float,
    gamma: float,
    balanced: bool = False,
) -> float:
    """Return the accuracy, or with `balanced` the mean class recall, pooled over `folds`."""
    is_correct = predict_folds(X, class_codes, folds, C, gamma) == class_codes
    if balanced:
        return float(np.mean(np.bincount(class_codes, is_correct) / np.bincount(class_codes)))
    return float(np.mean(is_correct))


def search_grid(
    compute_score: Callable[[float, float], float],
    log2_C: Sequence[float] = LOG2_C,
    log2_gamma: Sequence[float] = LOG2_GAMMA,
    map_function: Callable[..., Iterable[float]] = map,
) -> GridPoint:
    """Score every third C and gamma, then hill-climb from the best until no neighbour is better.

    On a tie the point evaluated first is returned, which has the smaller C.
    `map_function` may be a thread pool's `map`.
    """
    axes = [[2.0**exponent for exponent in sorted(axis)] for axis in (log2_C, log2_gamma)]
    scores: dict[tuple[int, ...], float] = {}
    ranges = [range(min(2, len(axis) // 2), len(axis), COARSE_STRIDE) for axis in axes]
    while points := [point for point in product(*ranges) if point not in scores]:
        point_scores = map_function(
            lambda point: compute_score(axes[0][point[0]], axes[1][point[1]]), points
        )
        scores.update(zip(points, point_scores, strict=True))
        best_point = max(scores, key=scores.__getitem__)
        ranges = [
            range(max(index - 1, 0), min(index + 2, len(axis)))
            for index, axis in zip(best_point, axes, strict=True)
        ]
    return GridPoint(axes[0][best_point[0]], axes[1][best_point[1]], scores[best_point])
