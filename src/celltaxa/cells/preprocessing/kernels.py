"""Numba kernels over the stored values of a CSR matrix, as `get_csr_arrays` returns them.

No result depends on the order of values within a row: integer sums are exact, and floating-point
sums accumulate in double precision before they are rounded to single.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from celltaxa.array_types import Floats, Indices
from celltaxa.compiled import jit

BASIS_WIDTH = 64
"""The column count of every product: whole SIMD registers, with oversampling for PCA."""
FIXED_POINT_NORM = 32_000
"""The norm of a vector quantised to int16. The dot product of two such vectors fits int32."""

_MIN_FRACTION = 1e-8  # RSEM and Cufflinks write values such as 1e-40 for undetected genes.
_NEGATIVE_ZERO_BITS = 0x80000000


@jit()
def hash_rows(
    indptr: Indices, indices: Indices, bits: Indices, column_hashes: Indices, row_hashes: Indices
) -> None:
    """Write sum_j mix(bits[i, j]) * column_hashes[j] mod 2**64, which is 0 for a zero row i."""
    for row in range(len(row_hashes)):
        row_hash = np.uint64(0)
        for index in range(indptr[row], indptr[row + 1]):
            value = np.uint64(bits[index]) if bits[index] != _NEGATIVE_ZERO_BITS else np.uint64(0)
            row_hash += (value ^ (value >> np.uint64(16))) * column_hashes[indices[index]]
        row_hashes[row] = row_hash


@jit(fastmath={"reassoc"}, error_model="numpy")
def normalize_rows(
    indptr: Indices, data: Floats, logs: Floats, totals: Floats, roots: Floats
) -> None:
    """Write sqrt(x / total) to `roots`, and replace `logs`, log(x), by x / geometric_mean(x)."""
    zero = np.float32(0)
    for row in range(len(totals)):
        row_slice = slice(indptr[row], indptr[row + 1])
        row_data, row_logs, row_roots = data[row_slice], logs[row_slice], roots[row_slice]
        threshold = np.float32(_MIN_FRACTION * totals[row])
        log_sum, detected_count = np.float64(0), 0
        for index in range(len(row_data)):
            log_sum += row_logs[index] if row_data[index] > threshold else zero
            detected_count += row_data[index] > threshold
        geometric_mean = np.float32(np.exp(log_sum / max(detected_count, 1)))
        total = totals[row] if detected_count else np.float32(1)
        for index in range(len(row_data)):
            value = row_data[index] if row_data[index] > threshold else zero
            row_logs[index], row_roots[index] = value / geometric_mean, np.sqrt(value / total)


@jit(fastmath={"reassoc"})
def sum_rows(indptr: Indices, data: Floats, totals: Floats, positive_counts: Indices) -> None:
    """Write each row's sum to `totals`, and its number of positive values to `positive_counts`."""
    for row in range(len(totals)):
        row_data, total, count = data[indptr[row] : indptr[row + 1]], 0.0, 0
        for index in range(len(row_data)):
            total += row_data[index]
            count += row_data[index] > 0
        totals[row], positive_counts[row] = total, count


@jit()
def sum_columns(
    indptr: Indices, indices: Indices, data: NDArray[Any], row_weights: Floats, sums: Floats
) -> None:
    """Add [sum(x), sum(x**2), row_weights @ x] of each column x to `sums`, (column_count, 3)."""
    for row in range(len(row_weights)):
        for index in range(indptr[row], indptr[row + 1]):
            column, value = indices[index], np.float64(data[index])
            sums[column, 0] += value
            sums[column, 1] += value * value
            sums[column, 2] += value * row_weights[row]


@jit(fastmath={"reassoc"})
def multiply_rows(
    indptr: Indices,
    indices: Indices,
    data: Floats,
    weights: Floats,
    basis: NDArray[Any],
    product: Floats,
) -> None:
    """Write (X * weights) @ basis to `product`, of shape (row_count, BASIS_WIDTH).

    `basis` is int16, with columns of norm `FIXED_POINT_NORM`, and each row of X is quantised
    likewise. Integer addition is associative, and int16 halves the cache footprint. The inner loop
    is unrolled four times, so its buffers are padded by four zeros.
    """
    capacity = len(weights) + 4
    columns, weighted = np.zeros(capacity, np.uint32), np.zeros(capacity, np.float32)
    quantized, sums = np.zeros(capacity, np.int16), np.zeros(BASIS_WIDTH, np.int32)
    for row in range(len(product)):
        count, squared_norm = 0, 0.0
        for index in range(indptr[row], indptr[row + 1]):
            slot = np.uint64(min(count, capacity - 4))
            columns[slot], weighted[slot] = indices[index], data[index] * weights[indices[index]]
            count += weights[indices[index]] != 0
        count = min(count, capacity - 4)
        for index in range(count):
            squared_norm += np.float64(weighted[index]) ** 2
        scale = np.float32(FIXED_POINT_NORM / max(np.sqrt(squared_norm), 1e-30))
        for index in range(count):
            quantized[index] = np.rint(weighted[index] * scale)
        for index in range(4):
            quantized[count + index] = 0
        for k in range(BASIS_WIDTH):
            sums[k] = 0
        for i in range(0, count, 4):
            a, b, c, d = columns[i], columns[i + 1], columns[i + 2], columns[i + 3]
            p, q, r, s = quantized[i], quantized[i + 1], quantized[i + 2], quantized[i + 3]
            for k in range(BASIS_WIDTH):
                sums[k] += p * basis[a, k] + q * basis[b, k] + r * basis[c, k] + s * basis[d, k]
        inverse_scale = np.float32(1) / scale
        for k in range(BASIS_WIDTH):
            product[row, k] = np.float32(sums[k]) * inverse_scale


@jit()
def sum_neighbor_products(
    indptr: Indices,
    indices: Indices,
    data: Floats,
    first_row: int,
    graph_indptr: Indices,
    graph_indices: Indices,
    graph_weights: Floats,
    sums: Floats,
) -> None:
    """Add sum_i X[i] * (T @ X)[i] to `sums`, for the rows of the graph T from `first_row` on."""
    neighbor_means = np.zeros(len(sums), np.float32)
    for row in range(first_row, first_row + len(graph_indptr) - 1):
        for index in range(indptr[row], indptr[row + 1]):
            neighbor_means[indices[index]] = 0
        for edge in range(graph_indptr[row - first_row], graph_indptr[row - first_row + 1]):
            neighbor, weight = graph_indices[edge], graph_weights[edge]
            for index in range(indptr[neighbor], indptr[neighbor + 1]):
                neighbor_means[indices[index]] += weight * data[index]
        for index in range(indptr[row], indptr[row + 1]):
            sums[indices[index]] += np.float64(data[index]) * neighbor_means[indices[index]]


@jit(error_model="numpy")
def score_saturated_rows(
    indptr: Indices,
    indices: Indices,
    data: Floats,
    weight_indptr: Indices,
    weight_indices: Indices,
    weights: Floats,
    scores: Floats,
) -> None:
    """Write (x / (x + mean(x))) @ W to `scores`, for the positive values x of each row."""
    sums = np.zeros(scores.shape[1])
    for row in range(len(scores)):
        total, count = 0.0, 0
        for index in range(indptr[row], indptr[row + 1]):
            total += max(data[index], 0)
            count += data[index] > 0
        sums[:] = 0
        for index in range(indptr[row], indptr[row + 1]):
            start, stop = (
                weight_indptr[indices[index]],
                weight_indptr[indices[index] + np.uint32(1)],
            )
            if start < stop and data[index] > 0:
                saturated = data[index] / (data[index] + total / count)
                for entry in range(start, stop):
                    sums[weight_indices[entry]] += saturated * weights[entry]
        scores[row] = sums
