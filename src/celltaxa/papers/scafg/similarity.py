"""PsiNorm and cosine similarity (SCAFG, Equations 1 and 2)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_GENES_PER_BLOCK = 2048


def apply_psinorm(values: Any) -> sparse.csr_matrix:
    """Return |x| * G / sum(log(|x| + 1)) for each cell x of `values`, which is cells x G genes.

    The factor is the cell's Pareto shape parameter (Borella et al. 2021). Absolute values are used
    because the logarithm of centred data is undefined. An all-zero cell stays 0.
    """
    magnitudes = abs(sparse.csr_matrix(values, dtype=np.float64))
    log_sums = np.asarray(magnitudes.log1p().sum(axis=1)).ravel()
    pareto_shapes = magnitudes.shape[1] / np.where(log_sums > 0, log_sums, 1)
    magnitudes.data *= np.repeat(pareto_shapes, np.diff(magnitudes.indptr))
    return magnitudes


def compute_gram_matrix(values: Any) -> NDArray[np.float64]:
    """Return X X^T, as cells x cells.

    Dense blocks of genes are much faster than a sparse product, and bound the memory use.
    """
    matrix = sparse.csc_matrix(values, dtype=np.float64)
    gram = np.zeros((matrix.shape[0],) * 2)
    for start in range(0, matrix.shape[1], _GENES_PER_BLOCK):
        block = matrix[:, start : start + _GENES_PER_BLOCK].toarray()
        gram += block @ block.T
    return gram


def compute_cosine_similarity(values: Any) -> NDArray[np.float64]:
    """Return x_i . x_j / (|x_i| |x_j|), as cells x cells.

    An all-zero cell has similarity 1 to itself and 0 to every other cell.
    """
    similarity = compute_gram_matrix(values)
    norms = np.sqrt(similarity.diagonal())
    norms[norms == 0] = 1
    similarity /= np.outer(norms, norms)
    np.fill_diagonal(similarity, 1)
    return similarity
