"""Rows of the RBF kernel exp(-gamma * |x - y|^2), in loops that compile to SIMD instructions."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy import float32, int32

from celltaxa.compiled import jit

# Rows are padded to a multiple of the vector width, so that no loop ends in a slow scalar tail.
VECTOR_WIDTH = 32
FEATURES_PER_PASS = 4
CACHE_BYTES = 512 * 2**20
_MEDIAN_SAMPLE_SIZE = 32
_MAX_COORDINATE = 1e15  # Squared distances then fit in float32.
_LOG2_E, _LN_2 = 1.4426950408889634, 0.6931471805599453
# exp(-x) is subnormal in float32 above the first value, and 0 in float64 above the second.
_FLOAT32_EXP_CUTOFF, _FLOAT64_EXP_CUTOFF = 87, 800

_JIT_OPTIONS: dict[str, Any] = {"fastmath": True, "error_model": "numpy"}
jit_entry_point = jit(**_JIT_OPTIONS)
# For functions that only compiled code calls: omitting the wrappers shortens compilation.
_INTERNAL_OPTIONS: dict[str, Any] = _JIT_OPTIONS | {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
jit_internal = numba.njit(**_INTERNAL_OPTIONS)
# For those that also allocate nothing: reference counting would cost more than a short row.
_NO_REFCOUNT_OPTIONS: dict[str, Any] = _INTERNAL_OPTIONS | {"_nrt": False}
jit_without_refcounts = numba.njit(**_NO_REFCOUNT_OPTIONS)


class KernelCache(NamedTuple):
    """The points of a kernel matrix, and a FIFO cache of its rows."""

    columns: np.ndarray  # (feature_count, point_count)
    rows: np.ndarray  # (slot_count, point_count)
    slot_by_point: np.ndarray  # by point; -1 where the row is not cached
    point_by_slot: np.ndarray  # by slot; -1 where the slot is empty
    next_slot: np.ndarray


def round_up_size(size: int, multiple: int = VECTOR_WIDTH) -> int:
    return -(-size // multiple) * multiple


def scale_for_kernel(X: np.ndarray, gamma: float) -> np.ndarray:
    """Return (X - median) * sqrt(gamma) as float32, so that the kernel is exp(-|x - y|^2)."""
    # Centring prevents a loss of precision to a large offset; the median is robust to outliers.
    sorted_sample = np.sort(X[:: len(X) // _MEDIAN_SAMPLE_SIZE + 1], axis=0)
    points = np.zeros((len(X), round_up_size(X.shape[1], FEATURES_PER_PASS)), float32)
    X_scaled = (X - sorted_sample[len(sorted_sample) // 2]) * np.sqrt(gamma)
    points[:, : X.shape[1]] = X_scaled.clip(-_MAX_COORDINATE, _MAX_COORDINATE)
    return points


def to_padded_columns(points: np.ndarray) -> np.ndarray:
    columns = np.zeros((points.shape[1], round_up_size(len(points))), float32)
    columns[:, : len(points)] = points.T
    return columns


def allocate_cache_buffer(point_count: int) -> np.ndarray:
    """Allocate the row cache for up to `point_count` points. Pages are committed on first use."""
    return np.empty(
        min(round_up_size(point_count) ** 2, CACHE_BYTES // float32().itemsize), float32
    )


def create_kernel_cache(points: np.ndarray, buffer: np.ndarray) -> KernelCache:
    columns = to_padded_columns(points)
    width = columns.shape[1]
    slot_count = min(width, len(buffer) // width)
    rows = buffer[: slot_count * width].reshape(slot_count, width)
    return KernelCache(
        columns, rows, np.full(width, -1), np.full(slot_count, -1), np.zeros(1, np.int64)
    )


@jit_without_refcounts
def _fill_squared_distances(
    source_columns: np.ndarray, source_index: np.int64, columns: np.ndarray, out: np.ndarray
) -> None:
    """Write the squared distances from column `source_index` to all `columns` into `out`."""
    for k in range(len(out)):
        out[k] = 0
    for block in range(len(columns) // FEATURES_PER_PASS):
        feature = block * FEATURES_PER_PASS
        x0, x1 = source_columns[feature, source_index], source_columns[feature + 1, source_index]
        x2, x3 = (
            source_columns[feature + 2, source_index],
            source_columns[feature + 3, source_index],
        )
        for k in range(len(out)):
            a, b = columns[feature, k] - x0, columns[feature + 1, k] - x1
            c, d = columns[feature + 2, k] - x2, columns[feature + 3, k] - x3
            out[k] += a * a + b * b + c * c + d * d


@jit_without_refcounts
def _decompose_exp(x: float32) -> tuple[int32, float32]:
    """Return n and p with exp(x) = 2^n (1 + p), by a Taylor series that the compiler vectorises."""
    n = np.rint(x * float32(_LOG2_E))
    r = x - n * float32(_LN_2)
    series = float32(1 / 120) + r * (float32(1 / 720) + r * float32(1 / 5040))
    series = float32(1 / 2) + r * (float32(1 / 6) + r * (float32(1 / 24) + r * series))
    return int32(n), r + r * r * series


@jit_without_refcounts
def fill_precise_row(
    source_columns: np.ndarray,
    source_index: np.int64,
    columns: np.ndarray,
    squared_distances: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write a float64 kernel row to `out`, for prediction. `squared_distances` is a float32 buffer.

    Values near 1 matter when C is large. Values near 0 decide between classes of equal size when
    gamma is large.
    """
    _fill_squared_distances(source_columns, source_index, columns, squared_distances)
    for k in range(len(out)):
        n, p = _decompose_exp(-min(squared_distances[k], float32(_FLOAT64_EXP_CUTOFF)))
        # Build 2^(n + 200) from its IEEE 754 bits. Scaling down last underflows as exp does.
        power = np.int64((np.int64(n) + 1023 + 200) << 52).view(np.float64)
        out[k] = (power + power * p) * 2.0**-200


@jit_without_refcounts
def load_row(kernel: KernelCache, point: np.int64) -> None:
    """Compute the kernel row of `point` into the cache, evicting the oldest row."""
    slot = kernel.next_slot[0]
    kernel.next_slot[0] = (slot + 1) % len(kernel.rows)
    if kernel.point_by_slot[slot] >= 0:
        kernel.slot_by_point[kernel.point_by_slot[slot]] = -1
    kernel.point_by_slot[slot] = point
    kernel.slot_by_point[point] = slot
    row = kernel.rows[slot]
    _fill_squared_distances(kernel.columns, point, kernel.columns, row)
    for k in range(len(row)):
        # The cutoff avoids subnormal numbers, which are slow. `power` is 2^n, from its bits.
        n, p = _decompose_exp(-min(row[k], float32(_FLOAT32_EXP_CUTOFF)))
        power = int32((n + 127) << 23).view(float32)
        row[k] = power + power * p if row[k] < float32(_FLOAT32_EXP_CUTOFF) else float32(0)
