"""Embed a sample: PCA features for each cell, and a kNN graph.

All models are fitted on the sketch. Every other cell is projected with them and connected to its
nearest sketch cells, so time is linear in the cell count and the matrix is read twice.

A constant marked "Tuned", here and in `classifiers`, was selected from a few values by the error on
the datasets that benchmarks/cell_datasets.py does not hold out.
"""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.cells.chunks import copy_rows, get_row_slices, map_chunks, split_range
from celltaxa.cells.preprocessing.batch_correction import find_class_components
from celltaxa.cells.preprocessing.neighbors import NeighborIndex, find_neighbors
from celltaxa.cells.preprocessing.normalization import (
    ValueKind,
    compute_library_sizes,
    to_linear_scale,
)
from celltaxa.cells.preprocessing.padding import count_expressing_cells, flag_padded_genes
from celltaxa.cells.preprocessing.pca import normalize_l2
from celltaxa.cells.preprocessing.representations import Representations, fit_representations
from celltaxa.cells.preprocessing.sketch import draw_sketch
from celltaxa.cells.sample import Sample

log = logging.getLogger(__name__)

# At this size, fitting on the sketch takes about as long as reading and projecting the rest.
_SKETCH_SIZE_RANGE = (8000, 32_000)
_SKETCH_FRACTION = 1 / 16
SKETCH_CLASS_QUOTA = 30
"""The number of labelled cells of each class that the sketch should contain."""
_SKETCH_NEIGHBOR_COUNT = 12  # About the effective degree of a sketch cell.
_CHUNK_SIZE = 4096  # Fixed, so that rounding does not depend on the thread count.
_UNSMOOTHED_DIMENSION = 24  # Further components of a single cell are mostly noise.


class Projector:
    """Maps PCA scores to graph edges and features, for cells inside or outside the sketch."""

    def __init__(
        self,
        representations: Representations,
        sketch_scores: Floats,
        transition_matrix: sparse.csr_array,
        query_count: int,
    ) -> None:
        self.representations, self.sketch_scores = representations, sketch_scores
        self._index = NeighborIndex(sketch_scores, query_count)
        stacked = np.hstack([sketch_scores, transition_matrix @ sketch_scores])
        self._mean = stacked.mean(axis=0)
        stacked -= self._mean
        self._components = _compute_principal_axes(stacked, sketch_scores.shape[1])
        self.unsmoothed_components = _compute_principal_axes(sketch_scores, _UNSMOOTHED_DIMENSION)

    def connect_cells(self, scores: Floats) -> sparse.csr_array:
        """Return uniform transitions to the nearest sketch cells, (cell_count, sketch_size)."""
        neighbors = self._index.find_neighbors(scores, _SKETCH_NEIGHBOR_COUNT)[1]
        degrees = (neighbors >= 0).sum(axis=1, dtype=np.int32)
        weights = np.repeat(1 / np.maximum(degrees, 1).astype(np.float32), degrees)
        indices = neighbors[neighbors >= 0].astype(np.int32)
        indptr = np.append(0, degrees).cumsum(dtype=np.int32)
        shape = len(scores), len(self.sketch_scores)
        return sparse.csr_array((weights, indices, indptr), shape=shape)

    def compute_features(self, scores: Floats, transitions: sparse.csr_array) -> Floats:
        """Return the unit-norm principal components of [scores, transitions @ sketch_scores]."""
        stacked = np.hstack([scores, transitions @ self.sketch_scores])
        return normalize_l2((stacked - self._mean) @ self._components)


def _compute_principal_axes(points: Floats, axis_count: int) -> Floats:
    return np.linalg.eigh(points.T @ points)[1][:, ::-1][:, :axis_count].copy()


@dataclass(frozen=True)
class Embedding:
    """The non-zero cells of a sample, in embedding order: the sketch, then all other cells.

    The order is pseudo-random, except that the sketch ends with the cells added for each class.
    """

    cell_indices: Indices
    """Each cell's row in the sample."""
    features: Floats
    """Unit vectors that combine each cell with its neighbours."""
    unsmoothed_features: Floats
    """The leading components of each cell alone, as float16."""
    transition_matrix: sparse.csr_array
    """Row-stochastic, of shape (cell_count, cell_count). Only the sketch's columns are non-zero."""
    batch_codes: Indices
    value_kind: ValueKind
    sketch: sparse.csr_array
    """Linear values, of shape (sketch_size, gene_count)."""
    library_sizes: Floats
    detected_gene_counts: Indices
    projector: Projector

    @property
    def sketch_size(self) -> int:
        return self.sketch.shape[0]

    @cached_property
    def sketch_transition_matrix(self) -> sparse.csr_array:
        return self.transition_matrix[: self.sketch_size, : self.sketch_size]

    @cached_property
    def is_padded_gene(self) -> Mask:
        """For each gene of the sample, whether its column is zero-padding."""
        return flag_padded_genes(count_expressing_cells(self.sketch))

    def map_to_sketch(self, cells: Indices) -> Indices:
        """Return `cells`, with each one outside the sketch replaced by the nearest sketch cell."""
        mapped, is_outside = cells.copy(), cells >= self.sketch_size
        if is_outside.any():
            sketch_features = self.features[: self.sketch_size]
            _, neighbors = find_neighbors(sketch_features, self.features[cells[is_outside]], 1)
            mapped[is_outside] = neighbors[:, 0]
        return mapped

    def interpolate_values(self, sketch_values: Floats) -> Floats:
        """Extend `sketch_values` to all cells, as the mean over each one's sketch neighbours."""
        sketch_values, matrix = sketch_values.astype(np.float32), self.transition_matrix
        # A view with only the sketch's columns avoids zero-padding `sketch_values`.
        shape = matrix.shape[0], self.sketch_size
        values = (
            sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape) @ sketch_values
        )
        values[: self.sketch_size] = sketch_values
        return values

    @threadpool_limits.wrap(1)
    def project_cells(self, matrix: sparse.csr_array) -> Floats:
        """Return the `unsmoothed_features` of new cells, from linear values."""
        canonical = copy_rows(matrix, np.arange(matrix.shape[0]))
        scores = self.projector.representations.transform(canonical)
        return scores @ self.projector.unsmoothed_components


# NumPy, SciPy and Faiss each have a thread pool that busy-waits while another runs, which made
# small runs up to thirty times slower under load. Threads process whole chunks instead.
@threadpool_limits.wrap(1)
def embed_sample(
    sample: Sample, threads: int | None = None, signatures: sparse.csr_array | None = None
) -> Embedding:
    """Compute the embedding of `sample`.

    Its labels have two effects: they add rare classes to the sketch, and they stop batch correction
    from removing differences between classes. `signatures` add the best candidates for each class
    of a reference or marker list to the sketch.
    """
    cell_count, class_codes = len(sample.cells), pd.factorize(sample.labels, sort=True)[0]
    batch_codes = np.zeros(cell_count, np.int16)
    if sample.batches is not None:
        batch_codes = pd.factorize(sample.batches, sort=True)[0]
        if len(set(find_class_components(batch_codes, class_codes))) > 1:
            log.warning(
                "The batches coincide with the labelled classes: some classes share no batch. "
                "Differences between those classes are not corrected for batch effects."
            )
    class_count = class_codes.max(initial=0) + 1
    class_quota = min(SKETCH_CLASS_QUOTA, _SKETCH_SIZE_RANGE[0] // class_count + 1)
    uniform_count = int(np.clip(cell_count * _SKETCH_FRACTION, *_SKETCH_SIZE_RANGE))
    sketch = draw_sketch(
        sample,
        class_codes,
        class_quota,
        threads,
        uniform_count=uniform_count,
        signatures=signatures,
    )
    value_kind, sketch_rows = sketch.value_kind, sketch.cell_indices
    log.info("The matrix holds %s.", value_kind.description)
    representations, sketch_scores, transition_matrix = fit_representations(
        sketch.values, value_kind, batch_codes[sketch_rows], class_codes[sketch_rows], threads
    )

    sketch_size = len(sketch_rows)
    positions = np.full(cell_count, -1)
    positions[sketch_rows] = np.arange(sketch_size)
    other_rows = sketch.hash_order[positions[sketch.hash_order] < 0]
    cell_indices = np.concatenate([sketch_rows, other_rows])
    size = len(cell_indices)
    positions[cell_indices] = np.arange(size)
    projector = Projector(representations, sketch_scores, transition_matrix, len(other_rows))
    features = np.empty((size, sketch_scores.shape[1]), np.float32)
    features[:sketch_size] = projector.compute_features(sketch_scores, transition_matrix)
    unsmoothed = np.empty((size, projector.unsmoothed_components.shape[1]), np.float16)
    unsmoothed[:sketch_size] = sketch_scores @ projector.unsmoothed_components
    library_sizes, gene_counts = np.empty(size, np.float32), np.empty(size, np.int32)
    library_sizes[:sketch_size], gene_counts[:sketch_size] = compute_library_sizes(sketch.values)

    def project_chunk(row_slice: slice) -> None:
        chunk, is_outside = sample.read_block(row_slice), positions[row_slice] >= sketch_size
        if not sketch.is_canonical:
            chunk = copy_rows(chunk, np.arange(chunk.shape[0]))
        chunk, targets = to_linear_scale(chunk, value_kind), positions[row_slice][is_outside]
        # In float32, BLAS rounding would depend on the cell's position in the file.
        features[targets] = representations.transform(chunk, np.float64)[is_outside]
        library_sizes[targets], gene_counts[targets] = (
            values[is_outside] for values in compute_library_sizes(chunk)
        )

    def connect_chunk(row_slice: slice) -> sparse.csr_array:
        """Replace the PCA scores in `features` by the final features, and return the edges."""
        scores = features[sketch_size:][row_slice]
        transitions = projector.connect_cells(scores)
        unsmoothed[sketch_size:][row_slice] = scores @ projector.unsmoothed_components
        scores[:] = projector.compute_features(scores, transitions)
        return transitions

    if len(other_rows):
        row_slices = get_row_slices(cell_count, len(sample.genes))
        list(map_chunks(project_chunk, row_slices, threads, "Projecting"))
        row_slices = split_range(len(other_rows), _CHUNK_SIZE)
        transitions = map_chunks(connect_chunk, row_slices, threads, "Finding neighbours")
        transition_matrix = sparse.vstack([transition_matrix, *transitions], format="csr")
        transition_matrix.resize((size, size))
    return Embedding(
        cell_indices=cell_indices,
        features=features,
        unsmoothed_features=unsmoothed,
        transition_matrix=transition_matrix,
        batch_codes=batch_codes[cell_indices],
        value_kind=value_kind,
        sketch=sketch.values,
        library_sizes=library_sizes,
        detected_gene_counts=gene_counts,
        projector=projector,
    )
