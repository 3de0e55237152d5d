"""The two-class dual problem, solved for many training sets that share one kernel.

An outer loop picks a working set that fits the CPU cache, `smo.optimize_working_set` solves it in
float32, and the outer loop updates all residuals in float64 (the decomposition of Joachims,
1999). smo.py defines the weights and residuals.
"""

import numpy as np
from numpy import float32

from celltaxa.feature_selection.svc.kernel import (
    VECTOR_WIDTH,
    KernelCache,
    jit_entry_point,
    jit_internal,
    jit_without_refcounts,
    load_row,
)
from celltaxa.feature_selection.svc.smo import MAX_WORKING_SET_SIZE, optimize_working_set
from celltaxa.feature_selection.svc.working_set import select_working_set

TOLERANCE = 1e-3  # LIBSVM's and scikit-learn's stopping tolerance
LOCAL_TOLERANCE = 0.9 * TOLERANCE  # tighter, to allow for float32 rounding
BOUND_TOLERANCE = 1e-12  # relative to the width of the box
MAX_STEPS = 200_000_000
LARGE_FINITE = 1e300  # compiled code may assume that no value is infinite
MAX_UNDECOMPOSED_SIZE = 256  # a problem this small is its own working set


@jit_entry_point
def solve_folds(
    kernel: KernelCache,
    labels: np.ndarray,
    box_limits: np.ndarray,
    warm_start: bool,
    buffer: np.ndarray,
    fold_weights: np.ndarray,
    biases: np.ndarray,
) -> bool:
    """Fill `fold_weights` and `biases` for each row of `box_limits`. Return True on convergence.

    `labels` are +1 or -1. A box limit is C for a training point and 0 otherwise. With `warm_start`,
    the first row's solution initialises the others.
    """
    size = len(labels)
    lower_bounds, upper_bounds = np.empty(size, np.float64), np.empty(size, np.float64)
    residuals, first_residuals = np.empty(size, np.float64), np.empty(size, np.float64)
    converged = True
    for fold in range(len(box_limits)):
        weights = fold_weights[fold]
        is_warm_started = warm_start and fold > 0
        for k in range(size):
            lower_bounds[k] = 0.0 if labels[k] > 0 else -box_limits[fold, k]
            upper_bounds[k] = box_limits[fold, k] if labels[k] > 0 else 0.0
            weights[k] = fold_weights[0, k] if is_warm_started else 0.0
            residuals[k] = first_residuals[k] if is_warm_started else labels[k]
        _restore_feasibility(kernel, weights, lower_bounds, upper_bounds, residuals)
        converged &= _solve_dual(kernel, weights, lower_bounds, upper_bounds, residuals, buffer)
        biases[fold] = _compute_bias(weights, lower_bounds, upper_bounds, residuals)
        if fold == 0:
            for k in range(size):
                first_residuals[k] = residuals[k]
    return converged


@jit_without_refcounts
def _set_weight(
    kernel: KernelCache, point: np.int64, value: float, weights: np.ndarray, residuals: np.ndarray
) -> None:
    if kernel.slot_by_point[point] < 0:
        load_row(kernel, point)
    slot, rows = kernel.slot_by_point[point], kernel.rows
    change = value - weights[point]
    weights[point] = value
    for k in range(len(residuals)):
        residuals[k] -= change * rows[slot, k]


@jit_without_refcounts
def _restore_feasibility(
    kernel: KernelCache,
    weights: np.ndarray,
    lower_bounds: np.ndarray,
    upper_bounds: np.ndarray,
    residuals: np.ndarray,
) -> None:
    """Clip the weights to their bounds, and redistribute the difference to keep their sum at 0."""
    deficit = 0.0
    for k in range(len(weights)):
        clipped_weight = min(max(weights[k], lower_bounds[k]), upper_bounds[k])
        if clipped_weight != weights[k]:
            deficit += weights[k] - clipped_weight
            _set_weight(kernel, np.int64(k), clipped_weight, weights, residuals)
    # Adjust the free weights first, since the solver changes them in any case.
    for sweep in range(2):
        for k in range(len(weights)):
            if deficit != 0 and (
                lower_bounds[k] < weights[k] < upper_bounds[k] if sweep == 0 else weights[k] != 0
            ):
                target_weight = weights[k] + deficit
                clipped_weight = min(max(target_weight, lower_bounds[k]), upper_bounds[k])
                if clipped_weight != weights[k]:
                    deficit = target_weight - clipped_weight
                    _set_weight(kernel, np.int64(k), clipped_weight, weights, residuals)


@jit_internal
def _solve_dual(
    kernel: KernelCache,
    weights: np.ndarray,
    lower_bounds: np.ndarray,
    upper_bounds: np.ndarray,
    residuals: np.ndarray,
    buffer: np.ndarray,
) -> bool:
    size = len(weights)
    is_selected, violations = np.empty(size, np.bool_), np.empty(size, float32)
    working_set, local_residuals = (
        np.empty(MAX_WORKING_SET_SIZE, np.uint32),
        np.empty(MAX_WORKING_SET_SIZE, float32),
    )
    local_buffer = np.empty((3, MAX_WORKING_SET_SIZE), np.float64)
    local_weights, local_lower, local_upper = local_buffer[0], local_buffer[1], local_buffer[2]
    step_count = 0
    while step_count < MAX_STEPS:
        max_residual, min_residual = -LARGE_FINITE, LARGE_FINITE
        for k in range(size):
            max_residual = max(
                max_residual, residuals[k] if weights[k] < upper_bounds[k] else -LARGE_FINITE
            )
            min_residual = min(
                min_residual, residuals[k] if weights[k] > lower_bounds[k] else LARGE_FINITE
            )
        gap, center = max_residual - min_residual, (max_residual + min_residual) / 2
        if gap < TOLERANCE:
            return True

        local_tolerance = LOCAL_TOLERANCE
        if size <= MAX_UNDECOMPOSED_SIZE:
            for k in range(size):
                is_selected[k] = lower_bounds[k] < upper_bounds[k]
        else:
            gap_fraction = select_working_set(
                weights, lower_bounds, upper_bounds, residuals, center, gap, violations, is_selected
            )
            local_tolerance = max(local_tolerance, gap_fraction * gap)
        selected_count = 0
        for k in range(size):
            if is_selected[k]:
                working_set[selected_count], local_residuals[selected_count] = (
                    k,
                    residuals[k] - center,
                )
                (
                    local_weights[selected_count],
                    local_lower[selected_count],
                    local_upper[selected_count],
                ) = weights[k], lower_bounds[k], upper_bounds[k]
                selected_count += 1
        width = (selected_count + VECTOR_WIDTH - 1) // VECTOR_WIDTH * VECTOR_WIDTH
        for k in range(selected_count, width):
            working_set[k] = 0
            local_weights[k] = local_lower[k] = local_upper[k] = local_residuals[k] = 0.0

        step_count += 1 + optimize_working_set(
            kernel,
            working_set[:width],
            local_weights,
            local_lower,
            local_upper,
            local_residuals,
            buffer,
            local_tolerance,
        )
        for k in range(selected_count):
            point = np.int64(working_set[k])
            if local_weights[k] != weights[point]:
                _set_weight(kernel, point, local_weights[k], weights, residuals)
    return False


@jit_without_refcounts
def _compute_bias(
    weights: np.ndarray, lower_bounds: np.ndarray, upper_bounds: np.ndarray, residuals: np.ndarray
) -> float:
    """Apply LIBSVM's rule: the free points' mean residual, or the feasible range's midpoint."""
    residual_sum, free_count, max_residual, min_residual = 0.0, 0, -LARGE_FINITE, LARGE_FINITE
    for k in range(len(weights)):
        epsilon = BOUND_TOLERANCE * (upper_bounds[k] - lower_bounds[k])
        can_increase, can_decrease = (
            weights[k] < upper_bounds[k] - epsilon,
            weights[k] > lower_bounds[k] + epsilon,
        )
        if can_increase and can_decrease:
            residual_sum += residuals[k]
            free_count += 1
        elif can_increase:
            max_residual = max(max_residual, residuals[k])
        elif can_decrease:
            min_residual = min(min_residual, residuals[k])
    return residual_sum / free_count if free_count else (max_residual + min_residual) / 2
