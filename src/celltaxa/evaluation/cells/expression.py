"""Detect whether an expression matrix is linear, logarithmic or centred."""

import numpy as np
from scipy import sparse

from celltaxa.cells.preprocessing.normalization import ValueKind, detect_value_kind

_MAX_INSPECTED_CELLS = 2000


def detect_expression_scale(values: sparse.csr_array) -> ValueKind:
    """Detect the scale of `values` (cells x genes) from its first non-empty rows."""
    return detect_value_kind(values[np.flatnonzero(np.diff(values.indptr))[:_MAX_INSPECTED_CELLS]])
