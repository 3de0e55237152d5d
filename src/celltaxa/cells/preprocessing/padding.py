"""Detect zero-padding: all-zero columns that stand for genes that were never measured.

A panel that was reindexed to a longer gene list has them, and so does one side of an outer join.
In an unpadded matrix an all-zero gene is evidence against the types that express it, so all-zero
genes are excluded only where chance cannot explain them.
"""

import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices, Mask

# A singleton is a gene that is detected in one cell. Unpadded matrices have up to about ten
# all-zero genes for each singleton, unless they are so small that most genes are singletons.
_MAX_ZEROS_PER_SINGLETON, _MAX_SINGLETON_FRACTION = 30, 0.25
_MIN_PADDED_FRACTION = 0.2
_MIN_EXPECTED_COUNT = 20  # P(no count) = exp(-20), which leaves room for a platform effect.
_MIN_EXPECTED_GENES = 20


def count_expressing_cells(matrix: sparse.csr_array) -> Indices:
    """Return each column's number of stored values, of shape (gene_count,)."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def flag_padded_genes(cell_counts: Indices) -> Mask:
    """Flag the all-zero genes if singleton genes are too few to be the same distribution's tail.

    `cell_counts` is from `count_expressing_cells`.
    """
    is_zero, singleton_count = cell_counts == 0, np.sum(cell_counts == 1)
    if singleton_count > _MAX_SINGLETON_FRACTION * np.sum(~is_zero):
        return np.zeros_like(is_zero)
    max_zero_count = _MAX_ZEROS_PER_SINGLETON * (singleton_count + 1)
    return is_zero & (is_zero.sum() > max(max_zero_count, _MIN_PADDED_FRACTION * len(is_zero)))


def flag_unexpected_zeros(cell_counts: Indices, other_abundances: Floats) -> Mask:
    """Flag the all-zero genes if many genes that are abundant in another study are among them.

    `other_abundances` has that study's relative expression of the same genes. A gene's expected
    count is its fraction of that expression times sum(cell_counts), a lower bound on the depth.
    """
    fractions = other_abundances / max(other_abundances.sum(), 1e-30)
    is_zero, is_expected = cell_counts == 0, fractions * cell_counts.sum() >= _MIN_EXPECTED_COUNT
    min_zero_count = _MIN_PADDED_FRACTION * max(is_expected.sum(), _MIN_EXPECTED_GENES)
    return is_zero & (np.sum(is_zero & is_expected) > min_zero_count)
