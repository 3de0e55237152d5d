"""Select highly variable genes, and measure their autocorrelation on the kNN graph."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import get_csr_arrays, map_chunks, split_range
from celltaxa.cells.preprocessing.kernels import sum_columns, sum_neighbor_products
from celltaxa.errors import InputError

_CHUNK_SIZE = 1024  # Fixed, so that rounding does not depend on the thread count.
_MIN_SQUARED_CV = 1e-6  # Rounding gives a constant gene a small non-zero variance.


@dataclass(frozen=True)
class VariableGenes:
    """Genes by decreasing variance, an order that is independent of the file's."""

    indices: Indices
    values: sparse.csr_array
    """Shape (gene_count, cell_count)."""
    means: Floats
    variances: Floats


def select_variable_genes(matrix: sparse.csr_array, max_gene_count: int | None) -> VariableGenes:
    """Return the columns of highest variance. A seeded random projection breaks ties."""
    sums = np.zeros((matrix.shape[1], 3))
    sum_columns(*get_csr_arrays(matrix), np.random.default_rng(0).random(matrix.shape[0]), sums)
    means, mean_squares, tie_breakers = sums.T / matrix.shape[0]
    variances = mean_squares - means**2
    ranking = np.lexsort((tie_breakers, -variances))
    indices = ranking[variances[ranking] > _MIN_SQUARED_CV * means[ranking] ** 2][:max_gene_count]
    if not len(indices):
        raise InputError(
            f"No gene differs between the {matrix.shape[0]:,} cells, so they cannot be classified."
        )
    moments = np.array([means, variances], np.float32)[:, indices]
    return VariableGenes(indices, matrix.T.tocsr()[indices], *moments)


def compute_autocovariance(
    matrix: sparse.csr_array,
    genes: VariableGenes,
    transition_matrix: sparse.csr_array,
    threads: int | None = 1,
) -> Floats:
    """Return cov(x, T @ x) for each of `genes`. Divided by var(x), it is Moran's I."""

    def sum_products(row_slice: slice) -> Floats:
        sums = np.zeros(matrix.shape[1])
        graph_arrays = get_csr_arrays(transition_matrix, row_slice)
        sum_neighbor_products(*get_csr_arrays(matrix), row_slice.start, *graph_arrays, sums)
        return sums

    cell_count = matrix.shape[0]
    chunk_sums = map_chunks(sum_products, split_range(cell_count, _CHUNK_SIZE), threads)
    products = np.sum(list(chunk_sums), axis=0)
    neighbor_sums = genes.values @ transition_matrix.sum(axis=0).astype(np.float32)
    return ((products[genes.indices] - genes.means * neighbor_sums) / cell_count).astype(np.float32)
