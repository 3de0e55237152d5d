"""Sequential minimal optimisation on a small working set.

Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005), as in LIBSVM. The unknowns
are signed weights (label times dual variable) w within box bounds, with sum(w) = 0. The objective
is max y.w - w.K.w / 2, and the residuals are its gradient, y - K w.
"""

import numpy as np
from numpy import float32, int32

from celltaxa.feature_selection.svc.kernel import (
    KernelCache,
    jit_internal,
    jit_without_refcounts,
    load_row,
)
from celltaxa.feature_selection.svc.newton import optimize_free_weights

MAX_WORKING_SET_SIZE = 1024
MAX_STEPS_PER_POINT = 500  # Then the caller recomputes the residuals, to limit rounding errors.
NEWTON_CHECK_INTERVAL = 32
STEP_COST = 2000  # The cost of one SMO step, in multiplications of a matrix inversion.
# Compilers vectorise the maximum of integers but not an argmax. Positive floats sort as their bits
# do, so the loops put each index in the low bits of its value and take the integer maximum.
INDEX_MASK = MAX_WORKING_SET_SIZE - 1
BOUND_PENALTY = float32(1e18)  # Excludes a weight that is at its bound from the selection.
MIN_CURVATURE = 1e-12


@jit_internal
def optimize_working_set(
    kernel: KernelCache,
    working_set: np.ndarray,
    weights: np.ndarray,
    lower_bounds: np.ndarray,
    upper_bounds: np.ndarray,
    residuals: np.ndarray,
    buffer: np.ndarray,
    tolerance: float,
) -> int:
    """Optimise the weights of `working_set` in place, and return the step count.

    All arrays are indexed as `working_set` is. `residuals` is float32, and is overwritten.
    """
    size = len(working_set)
    kernel_block = buffer[: size * size].reshape(size, size)
    is_row_loaded = np.empty(size, np.bool_)
    upper_penalty, lower_penalty = np.empty(size, float32), np.empty(size, float32)
    free_indices, last_newton_step = np.empty(size, np.int64), 0
    for k in range(size):
        is_row_loaded[k] = False
    i = _find_max_violator(
        weights, lower_bounds, upper_bounds, residuals, upper_penalty, lower_penalty
    )

    for step_count in range(MAX_STEPS_PER_POINT * size):
        if step_count % NEWTON_CHECK_INTERVAL == NEWTON_CHECK_INTERVAL - 1:
            free_count = 0
            for k in range(size):
                free_indices[free_count] = k
                free_count += is_row_loaded[k] & (upper_penalty[k] + lower_penalty[k] == 0)
            # Run Newton steps only after SMO has cost as much, which bounds their overhead.
            if (step_count - last_newton_step) * STEP_COST > free_count**3:
                optimize_free_weights(
                    kernel_block,
                    free_indices[:free_count],
                    weights,
                    lower_bounds,
                    upper_bounds,
                    residuals,
                )
                last_newton_step = step_count
                i = _find_max_violator(
                    weights, lower_bounds, upper_bounds, residuals, upper_penalty, lower_penalty
                )
        if not is_row_loaded[i]:
            _load_block_row(kernel, working_set, i, kernel_block)
            is_row_loaded[i] = True
        max_residual = residuals[i]
        best_key, max_gap_bits = int32(0), int32(0)
        for k in range(size):
            gap = max_residual - residuals[k] - lower_penalty[k]
            gain = gap * abs(gap) / max(float32(1) - kernel_block[i, k], float32(MIN_CURVATURE))
            best_key = max(best_key, int32(float32(gain).view(int32) & ~INDEX_MASK | k))
            max_gap_bits = max(max_gap_bits, float32(gap).view(int32))
        if int32(max_gap_bits).view(float32) < tolerance:
            return step_count
        j = np.int64(best_key & INDEX_MASK)
        if not is_row_loaded[j]:
            _load_block_row(kernel, working_set, j, kernel_block)
            is_row_loaded[j] = True

        max_increase, max_decrease = upper_bounds[i] - weights[i], weights[j] - lower_bounds[j]
        step = min(
            (max_residual - residuals[j]) / max(2.0 - 2.0 * kernel_block[i, j], MIN_CURVATURE),
            min(max_increase, max_decrease),
        )
        weights[i] = upper_bounds[i] if step == max_increase else weights[i] + step
        weights[j] = lower_bounds[j] if step == max_decrease else weights[j] - step
        upper_penalty[i] = BOUND_PENALTY if step == max_increase else 0
        lower_penalty[j] = BOUND_PENALTY if step == max_decrease else 0
        lower_penalty[i] = upper_penalty[j] = 0

        # Weight j can now increase, so an offset below its residual keeps the maximum positive.
        step32 = float32(step)
        offset = float32(
            residuals[j] - step32 * (kernel_block[i, j] - float32(1)) - float32(tolerance)
        )
        best_key = int32(j)
        for k in range(size):
            residuals[k] -= step32 * (kernel_block[i, k] - kernel_block[j, k])
            violation = residuals[k] - upper_penalty[k] - offset
            best_key = max(best_key, int32(float32(violation).view(int32) & ~INDEX_MASK | k))
        i = np.int64(best_key & INDEX_MASK)
    return MAX_STEPS_PER_POINT * size


@jit_without_refcounts
def _find_max_violator(
    weights: np.ndarray,
    lower_bounds: np.ndarray,
    upper_bounds: np.ndarray,
    residuals: np.ndarray,
    upper_penalty: np.ndarray,
    lower_penalty: np.ndarray,
) -> np.int64:
    """Set the bound penalties; return the index of the largest residual whose weight can grow."""
    best_index, max_residual = np.int64(0), -BOUND_PENALTY
    for k in range(len(upper_penalty)):
        upper_penalty[k] = 0 if weights[k] < upper_bounds[k] else BOUND_PENALTY
        lower_penalty[k] = 0 if weights[k] > lower_bounds[k] else BOUND_PENALTY
        if residuals[k] - upper_penalty[k] > max_residual:
            best_index, max_residual = np.int64(k), residuals[k] - upper_penalty[k]
    return best_index


@jit_without_refcounts
def _load_block_row(
    kernel: KernelCache, working_set: np.ndarray, index: np.int64, kernel_block: np.ndarray
) -> None:
    """Copy the kernel between `working_set[index]` and the working set into `kernel_block`."""
    point = np.int64(working_set[index])
    if kernel.slot_by_point[point] < 0:
        load_row(kernel, point)
    slot, rows = kernel.slot_by_point[point], kernel.rows
    for k in range(len(working_set)):
        kernel_block[index, k] = rows[slot, working_set[k]]
