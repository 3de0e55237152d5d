"""Vector operations on tuples, which compiled code keeps in registers."""

import math

import numpy as np
from numpy.typing import NDArray

from celltaxa.neurons.io.kernel import kernel

Vector = tuple[float, float, float]

_MAX_COSINE = 1 - 1e-12  # Vectors with a larger cosine are parallel.


@kernel
def compute_displacement(positions: NDArray[np.float64], start: int, end: int) -> Vector:
    return (
        positions[end, 0] - positions[start, 0],
        positions[end, 1] - positions[start, 1],
        positions[end, 2] - positions[start, 2],
    )


@kernel
def compute_dot_product(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def compute_cross_product(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def compute_distance(positions: NDArray[np.float64], start: int, end: int) -> float:
    displacement = compute_displacement(positions, start, end)
    return math.sqrt(compute_dot_product(displacement, displacement))


@kernel
def compute_angle(a: Vector, b: Vector) -> float:
    """Return the angle in degrees; NaN for a zero vector or 0 degrees, which L-Measure omits."""
    cosine = compute_dot_product(a, b) / math.sqrt(
        compute_dot_product(a, a) * compute_dot_product(b, b)
    )
    return math.degrees(math.acos(max(cosine, -1.0))) if cosine < _MAX_COSINE else math.nan


@kernel
def truncate_decimals(value: float) -> float:
    """Truncate towards zero at two decimals, as L-Measure does for some functions."""
    return np.trunc(value * 100) / 100
