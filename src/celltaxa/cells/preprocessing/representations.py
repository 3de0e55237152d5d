"""Two PCA representations of a cell, both fitted on the sketch.

The first uses log values, and is dominated by abundant genes. The second uses standardised square
roots weighted by Moran's I on the first one's kNN graph, so it also resolves low-abundance genes.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import run_tasks
from celltaxa.cells.preprocessing.batch_correction import fit_batch_correction
from celltaxa.cells.preprocessing.highly_variable_genes import (
    compute_autocovariance,
    select_variable_genes,
)
from celltaxa.cells.preprocessing.neighbors import build_knn_graph, build_transition_matrix
from celltaxa.cells.preprocessing.normalization import ValueKind, stabilize_variance
from celltaxa.cells.preprocessing.pca import PcaModel, build_constant_pca, fit_pca, normalize_l2

# Tuned.
_MAX_GENE_COUNTS = (4000, 10_000)
_MIN_COMPONENTS, _MAX_COMPONENTS, _CELLS_PER_COMPONENT = 2, 52, 4
_MORANS_I_EXPONENT, _MIN_MORANS_I = 0.3, 0.01
# With few cells the eigenvalues are close to the noise level, so convergence is slow.
_SMALL_SKETCH_SIZE, _SMALL_SKETCH_ITERATIONS, _ITERATION_COUNT = 1000, 10, 2


@dataclass(frozen=True)
class Representations:
    value_kind: ValueKind
    models: list[PcaModel]

    def transform(self, matrix: sparse.csr_array, dtype: DTypeLike = np.float32) -> Floats:
        """Return both representations of linear values, of shape (cell_count, 2 * components)."""
        pairs = zip(self.models, stabilize_variance(matrix, self.value_kind), strict=True)
        return np.hstack([model.transform(values, dtype) for model, values in pairs])


def fit_representations(
    sketch: sparse.csr_array,
    value_kind: ValueKind,
    batch_codes: Indices,
    class_codes: Indices,
    threads: int | None,
) -> tuple[Representations, Floats, sparse.csr_array]:
    """Return the models, their scores of `sketch`, and the transition matrix of both kNN graphs."""
    cell_count, gene_count = sketch.shape
    if cell_count == 1:
        constant = Representations(value_kind, [build_constant_pca(gene_count, 1)] * 2)
        return constant, constant.transform(sketch), sparse.eye_array(1, dtype="f4", format="csr")
    logs, roots = stabilize_variance(sketch, value_kind)
    # Scaled genes all have the same variance, so they cannot be ranked by it.
    max_log_genes, max_root_genes = (None, None) if value_kind.is_centered else _MAX_GENE_COUNTS
    component_count = int(
        np.clip(cell_count // _CELLS_PER_COMPONENT, _MIN_COMPONENTS, _MAX_COMPONENTS)
    )
    iterations = _SMALL_SKETCH_ITERATIONS if cell_count < _SMALL_SKETCH_SIZE else _ITERATION_COUNT

    def correct_batches(model: PcaModel, scores: Floats) -> tuple[PcaModel, Floats]:
        correction = fit_batch_correction(scores, batch_codes, class_codes)
        corrected = replace(model, rotation=model.rotation @ correction)
        return corrected, normalize_l2(scores @ correction)

    log_genes, root_genes = run_tasks(
        threads,
        partial(select_variable_genes, logs, max_log_genes),
        partial(select_variable_genes, roots, max_root_genes),
    )
    weights = np.ones_like(log_genes.means)
    log_model, initial_scores = fit_pca(
        logs, log_genes, weights, component_count, iterations + 1, None, threads
    )
    del logs, log_genes
    log_model, log_scores = correct_batches(log_model, initial_scores)
    graph = build_knn_graph(log_scores, threads)
    covariances = compute_autocovariance(roots, root_genes, build_transition_matrix(graph), threads)
    morans_i = np.clip(covariances / root_genes.variances, _MIN_MORANS_I, 1)
    weights = morans_i**_MORANS_I_EXPONENT / np.sqrt(root_genes.variances)
    root_model, root_scores = correct_batches(
        *fit_pca(roots, root_genes, weights, component_count, iterations, initial_scores, threads)
    )
    return (
        Representations(value_kind, [log_model, root_model]),
        np.hstack([log_scores, root_scores]),
        build_transition_matrix(graph + build_knn_graph(root_scores, threads)),
    )
