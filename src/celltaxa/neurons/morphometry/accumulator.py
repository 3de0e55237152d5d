"""Streaming statistics of each function's values, in constant memory."""

import math

import numpy as np
from numpy.typing import NDArray

from celltaxa.neurons.io.kernel import kernel
from celltaxa.neurons.morphometry.functions import FUNCTIONS

Accumulator = NDArray[np.float64]
_COUNT, _SUM, _MIN, _MAX, _SHIFT, _SUM_OF_SQUARES = range(6)
_INITIAL_STATE = np.tile([0.0, 0.0, np.inf, -np.inf, 0.0, 0.0], (len(FUNCTIONS), 1))


def create_accumulator() -> Accumulator:
    return _INITIAL_STATE.copy()


@kernel
def add_value(accumulator: Accumulator, function: int, value: float) -> None:
    """Add `value` to the row of `function`. NaN and infinity are skipped."""
    row = function + 0  # Before 0.68, Numba does not accept an IntEnum as an index.
    if math.isfinite(value):
        if accumulator[row, _COUNT] == 0:
            accumulator[row, _SHIFT] = value
        accumulator[row, _COUNT] += 1
        accumulator[row, _SUM] += value
        accumulator[row, _MIN] = min(accumulator[row, _MIN], value)
        accumulator[row, _MAX] = max(accumulator[row, _MAX], value)
        # Shifting by the first value avoids cancellation when the variance is small.
        accumulator[row, _SUM_OF_SQUARES] += (value - accumulator[row, _SHIFT]) ** 2


def compute_statistics(accumulators: Accumulator) -> dict[str, NDArray]:
    """Map each statistic to its values, for accumulators of shape (..., function_count, 6).

    sd = sqrt(sum((x - shift)^2) / n - (mean - shift)^2). A function with no values gives NaN.
    """
    count, total, minimum, maximum, shift, sum_of_squares = np.moveaxis(accumulators, -1, 0)
    with np.errstate(all="ignore"):
        mean = total / count
        sd = np.sqrt(np.maximum(sum_of_squares / count - (mean - shift) ** 2, 0))
    statistics = {"sum": total, "min": minimum, "max": maximum, "mean": mean, "sd": sd}
    return {"count": count.astype(np.int64)} | {
        name: np.where((count > 0) & np.isfinite(values), values, np.nan)
        for name, values in statistics.items()
    }
