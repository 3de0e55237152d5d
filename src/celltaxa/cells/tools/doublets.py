"""Detect heterotypic doublets.

As in Scrublet (Wolock et al. 2019) and scDblFinder (Germain et al. 2021), cells are compared with
simulated doublets: sums of two cells. The classifier is a small network, which is fast to apply.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.chunks import map_chunks, split_range
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.cells.preprocessing.neighbors import NeighborIndex
from celltaxa.cells.preprocessing.normalization import compute_library_sizes
from celltaxa.cells.preprocessing.pca import normalize_l2
from celltaxa.cells.tools.doublet_network import fit_doublet_network

# Tuned on the design studies of benchmarks/doublets.py.
_MAX_SIMULATED_COUNT = 2500
_CANDIDATE_PAIR_COUNT = 20 * _MAX_SIMULATED_COUNT
_PCA_SCALE, _DEPTH_SCALE = 2.1, 1.5
_VOTE_COUNT = 9
_USUAL_HETEROTYPIC_FRACTION = 0.5
LOG_RATIO_THRESHOLD = 1.25  # `benchmarks/doublets.py --fit` compares other values.
# False positives increase below the first size, and below the second they include whole types.
_SMALL_SAMPLE_SIZE, _MIN_CELL_COUNT = 1000, 200
_MAX_SUMMED_VALUES = 10_000_000  # Bounds the time for deeply sequenced cells.
_PAIR_CHUNK_SIZE, _CELL_CHUNK_SIZE = 500, 16_384


@dataclass(frozen=True)
class Doublets:
    """The result of doublet detection, in embedding order."""

    scores: Floats
    """expit(log likelihood ratio - threshold) of each cell, or NaN if detection was skipped."""
    cells: Indices
    """The predicted doublets: the cells that score above 0.5."""
    class_pairs: Indices
    """The two classes of each of `cells`."""
    skip_reason: str | None = None


@threadpool_limits.wrap(1)
def find_doublets(
    embedding: Embedding, class_codes: Indices, threads: int | None = None
) -> Doublets:
    """Score every cell. A cell whose code in `class_codes` is -1 is in no simulated doublet."""
    sketch, cell_count = embedding.sketch, len(class_codes)
    pairs = _draw_heterotypic_pairs(class_codes[: embedding.sketch_size], embedding.batch_codes)
    if reason := _get_skip_reason(embedding, len(pairs)):
        scores = np.full(cell_count, np.nan, np.float32)
        return Doublets(scores, np.empty(0, np.intp), np.empty((0, 2), np.intp), reason)
    heterotypic_fraction = len(pairs) / _CANDIDATE_PAIR_COUNT
    capacity = _MAX_SUMMED_VALUES * embedding.sketch_size // (2 * sketch.nnz)
    pairs = pairs[: max(_PAIR_CHUNK_SIZE, min(_MAX_SIMULATED_COUNT, capacity))]

    def compute_log_depths(library_sizes: Floats, gene_counts: Indices) -> Floats:
        # Normalised cells share one library size, which would identify the simulated doublets.
        columns = [gene_counts, library_sizes] if embedding.value_kind.is_counts else [gene_counts]
        return np.log(np.maximum(np.column_stack(columns), 1), dtype=np.float32)

    library_sizes, gene_counts = embedding.library_sizes, embedding.detected_gene_counts
    mean_depths = compute_log_depths(library_sizes, gene_counts).mean(axis=0)

    def build_features(scores: Floats, library_sizes: Floats, gene_counts: Indices) -> Floats:
        depths = _DEPTH_SCALE * (compute_log_depths(library_sizes, gene_counts) - mean_depths)
        return np.hstack([_PCA_SCALE * scores, depths, np.ones((len(scores), 1))], dtype=np.float32)

    def get_observed_features(rows: slice) -> Floats:
        scores = embedding.unsmoothed_features[rows]
        return build_features(scores, library_sizes[rows], gene_counts[rows])

    def simulate_doublets(rows: slice) -> Floats:
        sums = sketch[pairs[rows, 0]] + sketch[pairs[rows, 1]]
        return build_features(embedding.project_cells(sums), *compute_library_sizes(sums))

    pair_slices = split_range(len(pairs), _PAIR_CHUNK_SIZE)
    simulated = np.vstack(list(map_chunks(simulate_doublets, pair_slices, threads)))
    train = slice(max(embedding.sketch_size, _CELL_CHUNK_SIZE))
    graph = embedding.transition_matrix[train, train]
    network = fit_doublet_network(
        get_observed_features(train), simulated, graph, class_codes[train]
    )
    # The threshold is higher if one type dominates, so that few doublets are heterotypic, and if
    # the cells are too few to estimate the variation within a type.
    ratios = [_USUAL_HETEROTYPIC_FRACTION / heterotypic_fraction, _SMALL_SAMPLE_SIZE / cell_count]
    threshold = LOG_RATIO_THRESHOLD + np.log(np.maximum(ratios, 1)).sum()
    row_slices = split_range(cell_count, _CELL_CHUNK_SIZE)
    log_ratios = np.concatenate([network(get_observed_features(rows)) for rows in row_slices])
    cells = np.flatnonzero(log_ratios > threshold)
    class_pairs = _vote_class_pairs(
        embedding.unsmoothed_features[cells].astype(np.float32), simulated, class_codes[pairs]
    )
    return Doublets(expit(log_ratios - np.float32(threshold)), cells, class_pairs)


def _get_skip_reason(embedding: Embedding, pair_count: int) -> str | None:
    if embedding.value_kind.is_centered:
        return "Doublet detection was skipped, since centred values cannot be added up."
    if len(embedding.cell_indices) < _MIN_CELL_COUNT:
        return f"Doublet detection was skipped, since it needs at least {_MIN_CELL_COUNT} cells."
    if pair_count < _MIN_CELL_COUNT:
        return "Doublet detection was skipped, since nearly all cells are of one type."
    return None


def _draw_heterotypic_pairs(class_codes: Indices, batch_codes: Indices) -> Indices:
    """Draw `_CANDIDATE_PAIR_COUNT` pairs within batches, and return those of two classes."""
    cells, rng = np.flatnonzero(class_codes >= 0), np.random.default_rng(0)
    if not len(cells):
        return np.empty((0, 2), np.intp)
    cells = cells[np.argsort(batch_codes[cells], kind="stable")]
    first = rng.choice(cells, _CANDIDATE_PAIR_COUNT)
    bounds = (np.searchsorted(batch_codes[cells], batch_codes[first], s) for s in ("left", "right"))
    pairs = np.column_stack([first, cells[rng.integers(*bounds)]])
    return pairs[class_codes[pairs[:, 0]] != class_codes[pairs[:, 1]]]


def _vote_class_pairs(features: Floats, simulated: Floats, simulated_classes: Indices) -> Indices:
    """Return the most frequent class pair among each cell's nearest simulated doublets."""
    index = NeighborIndex(normalize_l2(simulated[:, : features.shape[1]].copy()), query_count=0)
    class_pairs, codes = np.unique(np.sort(simulated_classes, axis=1), axis=0, return_inverse=True)
    votes = codes[index.find_neighbors(features, _VOTE_COUNT)[1]]
    winners = (votes[:, :, None] == votes[:, None, :]).sum(axis=2).argmax(axis=1)
    return class_pairs[votes[np.arange(len(features)), winners]]
