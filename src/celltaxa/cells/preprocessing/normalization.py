"""Detect the scale of expression values, and normalise them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import get_csr_arrays, replace_data
from celltaxa.cells.preprocessing.kernels import normalize_rows, sum_rows

TARGET_SUM = 1e4  # The scale on which most published references were labelled.

_MAX_LOG_VALUE = 25  # 2 ** 25 exceeds any count or TPM.
_LOG_BASES = {"2": 2.0, "e": np.e, "10": 10.0}
# Tolerances on the standard deviation of log library sizes. The first allows for logarithms that
# were rounded to two decimals.
_LOG_TOTAL_TOLERANCE, _LINEAR_TOTAL_TOLERANCE = 0.01, 1e-4
_MEAN_DETECTED_LOG = 1.5  # The log-normalised value of a detected gene, in droplet data.
_ZERO_QUANTILE, _QUANTILE_CELL_COUNT = 0.05, 2000


@dataclass(frozen=True)
class ValueKind:
    """The scale of a matrix's values. `description` is for display only."""

    description: str
    log_base: float | None = None
    is_centered: bool = False
    is_counts: bool = False


def detect_value_kind(matrix: sparse.csr_array) -> ValueKind:
    """Classify `matrix`, which has no empty row, as counts, normalised, log or centred values."""
    if matrix.data.min() < 0:
        return ValueKind("centred or scaled values", is_centered=True)
    if np.array_equal(matrix.data, np.rint(matrix.data)):
        return ValueKind("counts", is_counts=True)
    if (
        matrix.data.max() > _MAX_LOG_VALUE
        or _compute_log_total_std(matrix) < _LINEAR_TOTAL_TOLERANCE
    ):
        return ValueKind("normalised values, such as TPM")
    # Inverting with the correct base gives every cell the same total. If no base does, because
    # genes were removed after normalisation, base 2 distorts least.
    for name, base in _LOG_BASES.items():
        if _compute_log_total_std(invert_log1p(matrix, base)) < _LOG_TOTAL_TOLERANCE:
            return ValueKind(f"log values (base {name})", base)
    return ValueKind("log values", 2.0)


def to_linear_scale(matrix: sparse.csr_array, value_kind: ValueKind) -> sparse.csr_array:
    """Return base ** x - 1 for log values, and any other `matrix` unchanged."""
    return invert_log1p(matrix, value_kind.log_base) if value_kind.log_base else matrix


def invert_scaling(matrix: sparse.csr_array, value_kind: ValueKind) -> sparse.csr_array:
    """Approximate linear values from centred ones, and return any other `matrix` unchanged.

    Scaling discards each gene's mean, but its undetected cells still share its lowest value. That
    value is shifted to 0, and the mean of the detected cells is set to `_MEAN_DETECTED_LOG`.
    """
    if not value_kind.is_centered:
        return matrix
    logs = matrix.toarray()
    logs -= np.quantile(logs[:_QUANTILE_CELL_COUNT], _ZERO_QUANTILE, axis=0).astype(np.float32)
    logs.clip(min=0, out=logs)
    detected_counts = np.count_nonzero(logs, axis=0)
    logs *= _MEAN_DETECTED_LOG * detected_counts / np.maximum(logs.sum(axis=0), 1e-6)
    return sparse.csr_array(np.expm1(logs.clip(max=np.log(TARGET_SUM), out=logs), out=logs))


def compute_library_sizes(matrix: sparse.csr_array) -> tuple[Floats, Indices]:
    """Return each cell's sum and its number of detected genes, both of shape (cell_count,)."""
    library_sizes = np.empty(matrix.shape[0], np.float32)
    detected_gene_counts = np.empty(matrix.shape[0], np.int32)
    sum_rows(matrix.indptr.astype(np.uint64), matrix.data, library_sizes, detected_gene_counts)
    return library_sizes, detected_gene_counts


def normalize_total(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return TARGET_SUM * x / sum(x) for each row x."""
    scales = np.float32(TARGET_SUM) / np.maximum(compute_library_sizes(matrix)[0], 1e-30)
    data = np.repeat(scales, np.diff(matrix.indptr))
    data *= matrix.data
    return replace_data(matrix, data)


def log_normalize(matrix: sparse.csr_array) -> sparse.csr_array:
    """Return log(1 + TARGET_SUM * x / sum(x)) for each row x."""
    data = normalize_total(matrix).data
    return replace_data(matrix, np.log1p(data, out=data))


def stabilize_variance(matrix: sparse.csr_array, value_kind: ValueKind) -> list[sparse.csr_array]:
    """Return [log(1 + x / g), sqrt(x / sum(x))] for each row x of linear values.

    g is the geometric mean of the row's non-zero values. As a pseudo-count it suits both a thousand
    UMIs and ten million reads, which no fixed total does. Centred values are returned unchanged.
    """
    if value_kind.is_centered:
        return [matrix, matrix]
    indptr, _, data = get_csr_arrays(matrix)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs, roots = np.log(data), np.empty_like(data)
    normalize_rows(indptr, data, logs, np.maximum(compute_library_sizes(matrix)[0], 0), roots)
    return [replace_data(matrix, np.log1p(logs, out=logs)), replace_data(matrix, roots)]


def invert_log1p(matrix: sparse.csr_array, base: float) -> sparse.csr_array:
    """Return base ** x - 1."""
    exponents = np.minimum(matrix.data, _MAX_LOG_VALUE) * np.float32(np.log(base))
    return replace_data(matrix, np.expm1(exponents, out=exponents))


def _compute_log_total_std(matrix: sparse.csr_array) -> float:
    return float(np.log(np.add.reduceat(matrix.data, matrix.indptr[:-1], dtype=np.float64)).std())
