"""Means over groups of cells."""

import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices


def build_mean_matrix(group_codes: Indices, group_count: int) -> sparse.csr_array:
    """Return M, of shape (group_count, cell_count), such that M @ X holds each group's mean.

    The row of an empty group is zero.
    """
    weights = (1 / np.bincount(group_codes)[group_codes]).astype(np.float32)
    indices = group_codes.astype(np.int32), np.arange(len(group_codes), dtype=np.int32)
    return sparse.csr_array((weights, indices), shape=(group_count, len(group_codes)))


def compute_group_means(matrix: sparse.csr_array, group_codes: Indices, group_count: int) -> Floats:
    """Return the dense means of `matrix`, of shape (group_count, gene_count)."""
    return (build_mean_matrix(group_codes, group_count) @ matrix).toarray()
