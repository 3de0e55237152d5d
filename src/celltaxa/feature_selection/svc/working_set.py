"""Working set selection for the decomposition solver."""

import numpy as np
from numpy import float32, int32

from celltaxa.feature_selection.svc.kernel import jit_without_refcounts
from celltaxa.feature_selection.svc.smo import BOUND_PENALTY, MAX_WORKING_SET_SIZE

MIN_BOUNDED_COUNT = 32
# The fraction of the optimality gap at which to select again, with all or some free weights.
FULL_GAP_FRACTION, PARTIAL_GAP_FRACTION = 0.05, 0.6
BISECTION_STEPS = 24


@jit_without_refcounts
def select_working_set(
    weights: np.ndarray,
    lower_bounds: np.ndarray,
    upper_bounds: np.ndarray,
    residuals: np.ndarray,
    center: float,
    gap: float,
    violations: np.ndarray,
    is_selected: np.ndarray,
) -> float:
    """Select the free weights if they fit, and the largest KKT violators in each direction.

    Return the fraction of the optimality gap at which to stop and select again.
    """
    free_count = 0
    for k in range(len(weights)):
        is_selected[k] = (lower_bounds[k] < weights[k]) & (weights[k] < upper_bounds[k])
        free_count += is_selected[k]
    target_count, gap_fraction = MIN_BOUNDED_COUNT + free_count // 3, FULL_GAP_FRACTION
    if free_count + 2 * target_count > MAX_WORKING_SET_SIZE:
        # A precise solution for some free weights would be invalid once the others change.
        target_count, gap_fraction = MAX_WORKING_SET_SIZE // 4, PARTIAL_GAP_FRACTION
        for k in range(len(weights)):
            is_selected[k] = False
    for k in range(len(weights)):
        violations[k] = (
            residuals[k] - center
            if (weights[k] < upper_bounds[k]) & ~is_selected[k]
            else -BOUND_PENALTY
        )
    _select_largest(violations, target_count, gap, is_selected)
    for k in range(len(weights)):
        violations[k] = (
            center - residuals[k]
            if (weights[k] > lower_bounds[k]) & ~is_selected[k]
            else -BOUND_PENALTY
        )
    _select_largest(violations, target_count, gap, is_selected)
    return gap_fraction


@jit_without_refcounts
def _select_largest(
    violations: np.ndarray, target_count: int, gap: float, is_selected: np.ndarray
) -> None:
    """Select up to `target_count` of the largest `violations`, by bisection, which vectorises."""
    upper, lower, selected_count = float32(gap), float32(-gap - 2), int32(0)
    for _ in range(BISECTION_STEPS):
        threshold = (upper + lower) * float32(0.5)
        count = int32(0)
        for k in range(len(violations)):
            count = int32(count + (violations[k] > threshold))
        if count > target_count:
            lower = threshold
        else:
            upper, selected_count = threshold, count
            if 4 * selected_count > 3 * target_count:
                break
    else:  # Tied values lie on both sides of the threshold.
        for k in range(len(violations)):
            if selected_count < target_count and lower < violations[k] <= upper:
                is_selected[k] = True
                selected_count += 1
    for k in range(len(violations)):
        is_selected[k] |= violations[k] > upper
