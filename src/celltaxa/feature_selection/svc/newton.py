"""Newton steps on the free weights, for problems on which SMO converges slowly.

With a large C the kernel among the free points is nearly singular, and SMO can need
millions of steps. This is the inner loop of an active-set method (Scheinberg, 2006).
"""

import numpy as np

from celltaxa.feature_selection.svc.kernel import jit_internal, jit_without_refcounts

# Rounding to float32 gives the kernel matrix slightly negative eigenvalues.
RIDGE = 3e-6


@jit_internal
def optimize_free_weights(
    kernel_block: np.ndarray,
    free_indices: np.ndarray,
    weights: np.ndarray,
    lower_bounds: np.ndarray,
    upper_bounds: np.ndarray,
    residuals: np.ndarray,
) -> None:
    """Move the free weights to their joint optimum in place, fixing each that reaches a bound.

    The Newton direction is d = K^-1 (r - b 1), where K is the kernel among `free_indices`, r their
    `residuals`, and b makes sum(d) = 0.
    """
    free_count = len(free_indices)
    buffer = np.empty((free_count + 5, (free_count + 7) // 8 * 8), np.float64)
    for a in range(len(buffer)):
        for b in range(buffer.shape[1]):
            buffer[a, b] = 0.0
    inverse, is_active = buffer[:free_count], buffer[free_count]
    initial_weights, pivot_row = buffer[free_count + 1], buffer[free_count + 2]
    direction, inverse_row_sums = buffer[free_count + 3], buffer[free_count + 4]
    _invert_kernel_block(kernel_block, free_indices, inverse, is_active, pivot_row)
    for a in range(free_count):
        initial_weights[a] = weights[free_indices[a]]
        for b in range(free_count):
            direction[b] += inverse[a, b] * residuals[free_indices[a]]
            inverse_row_sums[b] += inverse[a, b]

    while _project_to_zero_sum(direction, inverse_row_sums, is_active):
        step_length, blocking_index = 1.0, np.int64(-1)
        for a in range(free_count):
            k = free_indices[a]
            distance_to_bound = (
                upper_bounds[k] - weights[k] if direction[a] > 0 else weights[k] - lower_bounds[k]
            )
            if distance_to_bound < step_length * abs(direction[a]):
                step_length, blocking_index = distance_to_bound / abs(direction[a]), np.int64(a)
        for a in range(free_count):
            k = free_indices[a]
            weights[k] = min(
                max(weights[k] + step_length * direction[a], lower_bounds[k]), upper_bounds[k]
            )
        if blocking_index < 0:
            break
        k = free_indices[blocking_index]
        weights[k] = upper_bounds[k] if direction[blocking_index] > 0 else lower_bounds[k]
        diagonal = inverse[blocking_index, blocking_index]
        if diagonal <= 0:
            break
        # A rank-one update removes the blocking index from the inverse and from both vectors.
        direction_ratio, row_sum_ratio = (
            direction[blocking_index] / diagonal,
            inverse_row_sums[blocking_index] / diagonal,
        )
        _apply_schur_complement(inverse, blocking_index, pivot_row)
        is_active[blocking_index] = 0.0
        for b in range(free_count):
            direction[b] = (
                is_active[b] * (1 - step_length) * (direction[b] - direction_ratio * pivot_row[b])
            )
            inverse_row_sums[b] = is_active[b] * (
                inverse_row_sums[b] - row_sum_ratio * pivot_row[b]
            )

    # The changes are large and nearly cancel, so they are summed in double precision.
    residual_change = np.empty(len(kernel_block), np.float64)
    for k in range(len(kernel_block)):
        residual_change[k] = 0.0
    for a in range(free_count):
        row, change = free_indices[a], weights[free_indices[a]] - initial_weights[a]
        for k in range(len(kernel_block)):
            residual_change[k] += change * kernel_block[row, k]
    for k in range(len(kernel_block)):
        residuals[k] -= residual_change[k]


@jit_without_refcounts
def _invert_kernel_block(
    kernel_block: np.ndarray,
    free_indices: np.ndarray,
    inverse: np.ndarray,
    is_active: np.ndarray,
    pivot_row: np.ndarray,
) -> None:
    """Invert the free indices' kernel block by the sweep operator (Goodnight, 1979).

    An index whose pivot is below the rounding error gets 0 in `is_active`, and its weight is fixed.
    """
    for a in range(len(free_indices)):
        for b in range(len(free_indices)):
            inverse[a, b] = -kernel_block[free_indices[a], free_indices[b]]
        inverse[a, a] -= RIDGE
    for a in range(len(free_indices)):
        diagonal = inverse[a, a]
        is_active[a] = diagonal < -RIDGE / 4
        if is_active[a]:
            _apply_schur_complement(inverse, np.int64(a), pivot_row)
            pivot_row[a] = -1.0
        for b in range(len(free_indices)):
            inverse[a, b] = inverse[b, a] = pivot_row[b] / diagonal if is_active[a] else 0.0


@jit_without_refcounts
def _apply_schur_complement(matrix: np.ndarray, index: np.int64, pivot_row: np.ndarray) -> None:
    """Replace a symmetric matrix by its Schur complement, and leave the old row in `pivot_row`."""
    for b in range(len(pivot_row)):
        pivot_row[b] = matrix[index, b]
    for a in range(len(matrix)):
        factor = pivot_row[a] / pivot_row[index]
        if factor != 0:
            for b in range(len(pivot_row)):
                matrix[a, b] -= factor * pivot_row[b]


@jit_without_refcounts
def _project_to_zero_sum(
    direction: np.ndarray, inverse_row_sums: np.ndarray, is_active: np.ndarray
) -> bool:
    """Subtract the multiple of K^-1 1 that makes `direction` sum to 0. Return False if none can."""
    direction_sum, inverse_sum, active_count = 0.0, 0.0, 0.0
    for b in range(len(direction)):
        direction_sum += direction[b]
        inverse_sum += inverse_row_sums[b]
        active_count += is_active[b]
    if active_count < 2 or inverse_sum <= 0:
        return False
    rounding_error = 0.0
    for b in range(len(direction)):
        direction[b] -= direction_sum / inverse_sum * inverse_row_sums[b]
        rounding_error += direction[b]
    for b in range(len(direction)):
        direction[b] -= is_active[b] * rounding_error / active_count
    return True
