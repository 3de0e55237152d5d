"""Randomised PCA of a sparse matrix, with implicit centring."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import get_csr_arrays, map_chunks, replace_data, split_range
from celltaxa.cells.preprocessing.highly_variable_genes import VariableGenes
from celltaxa.cells.preprocessing.kernels import BASIS_WIDTH, FIXED_POINT_NORM, multiply_rows

_CHUNK_SIZE = 1024
_VARIANCE_EXPONENT = 0.3  # Tuned. 0.5 gives ordinary PCA scores, and 0 whitens them.
_NOISE_SUBTRACTION = 0.99  # Below 1, so that equal eigenvalues keep a non-zero scale.
_MAX_CELL_WEIGHT_RATIO = 100


def normalize_l2(matrix: Floats) -> Floats:
    """Scale each row to unit norm, in place, and return `matrix`."""
    matrix /= np.maximum(np.sqrt(np.einsum("ij,ij->i", matrix, matrix)), 1e-20)[:, None]
    return matrix


class QuantizedBasis:
    """An int16 matrix of shape (row_count, BASIS_WIDTH), for products with a sparse matrix.

    `vectors` and `weights` give the rows `row_indices`. All other rows are zero.
    """

    def __init__(
        self, vectors: Floats, row_indices: Indices, weights: Floats, row_count: int
    ) -> None:
        norms = np.maximum(np.linalg.norm(vectors, axis=0), 1e-20)
        self.scales = norms / np.float32(FIXED_POINT_NORM)
        self.vectors = np.zeros((row_count, BASIS_WIDTH), np.int16)
        self.vectors[row_indices] = np.rint(vectors / self.scales)
        self.weights = np.zeros(row_count, np.float32)
        self.weights[row_indices] = weights

    def project_rows(self, matrix: sparse.csr_array, threads: int | None = 1) -> Floats:
        """Return (matrix * weights) @ vectors, of shape (matrix.shape[0], BASIS_WIDTH)."""
        product = np.empty((matrix.shape[0], BASIS_WIDTH), np.float32)

        def multiply_chunk(row_slice: slice) -> None:
            arrays = get_csr_arrays(matrix, row_slice)
            multiply_rows(*arrays, self.weights, self.vectors, product[row_slice])

        list(map_chunks(multiply_chunk, split_range(len(product), _CHUNK_SIZE), threads))
        product *= self.scales
        return product


@dataclass(frozen=True)
class PcaModel:
    """The map x -> normalize_l2((x @ basis - mean) @ rotation), from all genes to PCA scores."""

    basis: QuantizedBasis
    mean: Floats
    rotation: Floats

    def transform(self, matrix: sparse.csr_array, dtype: DTypeLike = np.float32) -> Floats:
        """Return the scores of `matrix`, computed in `dtype`."""
        return self.rotate_coordinates(self.basis.project_rows(matrix).astype(dtype, copy=False))

    def rotate_coordinates(self, coordinates: Floats) -> Floats:
        return normalize_l2((coordinates - self.mean) @ self.rotation)


def build_constant_pca(gene_count: int, component_count: int) -> PcaModel:
    """Return a model that maps every cell to one unit vector, for data with no variance."""
    zeros = np.zeros((1, BASIS_WIDTH), np.float32)
    basis = QuantizedBasis(zeros, np.zeros(1, np.intp), zeros[0, :1], gene_count)
    return PcaModel(basis, zeros[0] - 1, np.eye(BASIS_WIDTH, component_count, dtype=np.float32))


def fit_pca(
    matrix: sparse.csr_array,
    genes: VariableGenes,
    gene_weights: Floats,
    component_count: int,
    iteration_count: int,
    initial_scores: Floats | None = None,
    threads: int | None = 1,
) -> tuple[PcaModel, Floats]:
    """Return the model and its scores of `matrix`, of shape (cell_count, component_count).

    This is subspace iteration (Halko et al. 2011) on cells that are centred, weighted by gene and
    scaled to unit norm, so that an outlier cannot dominate a component. Component k is scaled to
    the standard deviation (eigenvalue[k] - eigenvalue[component_count]) ** _VARIANCE_EXPONENT. The
    last components therefore vanish, and the result is insensitive to `component_count`.
    """
    cell_count, means = matrix.shape[0], genes.means * gene_weights
    squares = replace_data(genes.values, np.square(genes.values.data))
    squared_norms = (
        gene_weights**2 @ squares - 2 * (gene_weights * means) @ genes.values + means @ means
    )
    min_squared_norm = squared_norms.mean() / _MAX_CELL_WEIGHT_RATIO
    cell_weights = 1 / np.maximum(squared_norms, min_squared_norm)[:, None]
    scores = np.random.default_rng(0).standard_normal((cell_count, BASIS_WIDTH), dtype=np.float32)
    if initial_scores is not None:
        scores[:, : initial_scores.shape[1]] = initial_scores
    for _ in range(iteration_count):
        weighted = scores * cell_weights
        cell_basis = QuantizedBasis(
            weighted - weighted.mean(axis=0), np.arange(cell_count), np.ones(cell_count), cell_count
        )
        loadings = cell_basis.project_rows(genes.values, threads) * gene_weights[:, None]
        basis = QuantizedBasis(
            _orthonormalize_columns(loadings), genes.indices, gene_weights, matrix.shape[1]
        )
        coordinates = basis.project_rows(matrix, threads)
        mean = coordinates.mean(axis=0)
        scores = coordinates - mean
    variances, eigenvectors = np.linalg.eigh(scores.T @ (scores * cell_weights))
    variances = np.maximum(variances[::-1] / variances[-1], 1e-6)
    signal_variances = variances - _NOISE_SUBTRACTION * variances[component_count]
    scales = signal_variances[:component_count] ** _VARIANCE_EXPONENT
    components = eigenvectors[:, ::-1][:, :component_count]
    model = PcaModel(basis, mean, components * scales / variances[:component_count] ** 0.5)
    return model, model.rotate_coordinates(coordinates)


def _orthonormalize_columns(matrix: Floats) -> Floats:
    """Return an orthonormal basis from the Gram matrix, which is faster than QR.

    Columns beyond the rank of `matrix` are zero.
    """
    normalized = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-20).astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh(normalized.T @ normalized)
    is_in_range = eigenvalues > 1e-10 * eigenvalues[-1]
    eigenvectors *= is_in_range / np.sqrt(np.maximum(eigenvalues, 1e-20))
    return (normalized @ eigenvectors).astype(np.float32)
