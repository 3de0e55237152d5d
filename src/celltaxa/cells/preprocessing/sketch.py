"""Draw a sketch: a bounded random sample of cells that does not depend on row order.

This is bottom-k sampling on a hash of each cell's values. Hashes are uniform, so one pass can
buffer the cells below a hash threshold. A second pass reads any selected cell that it missed.
"""

from dataclasses import dataclass

import numpy as np
from pandas.util import hash_array
from scipy import sparse

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.cells.chunks import copy_rows, get_csr_arrays, get_row_slices, map_chunks
from celltaxa.cells.preprocessing.kernels import hash_rows, sum_columns
from celltaxa.cells.preprocessing.normalization import ValueKind, detect_value_kind, to_linear_scale
from celltaxa.cells.preprocessing.screening import TopCells, score_signatures
from celltaxa.cells.sample import Sample
from celltaxa.errors import InputError, format_examples
from celltaxa.model_selection.folds import compute_rank_in_class

MAX_VALUE = np.float32(1e15)  # Its square, summed over genes, must fit float32.
_MAX_STORED_VALUES = 50_000_000  # 400 MB. It limits deep cells, and scaled ones with no zeros.
_HASH_RANGE = 2.0**64
_THRESHOLD_MARGIN = 4  # In standard deviations, so that the second pass is rare.


@dataclass(frozen=True)
class Sketch:
    """A subset of a sample's non-zero cells."""

    cell_indices: Indices
    """Their rows in the sample, in an order that depends only on their values."""
    values: sparse.csr_array
    """Linear values, of shape (sketch_size, gene_count)."""
    value_kind: ValueKind
    hash_order: Indices
    """All non-zero rows of the sample, sorted by hash."""
    is_canonical: bool
    """The matrix stores neither explicit zeros nor duplicate entries."""


def draw_sketch(
    sample: Sample,
    class_codes: Indices,
    class_quota: int,
    threads: int | None = None,
    *,
    uniform_count: int = 0,
    signatures: sparse.csr_array | None = None,
) -> Sketch:
    """Draw `uniform_count` cells uniformly, followed by up to `class_quota` of each class.

    With `signatures`, of shape (gene_count, signature_count), the top-scoring cells of each are
    added too. `class_codes` is -1 for an unlabelled cell. A non-finite value raises InputError.
    """
    gene_hashes = hash_array(sample.genes.index.to_numpy(str).astype(object)) | np.uint64(1)
    cell_count = len(class_codes)
    row_slices = get_row_slices(cell_count, len(gene_hashes))
    hashes, entry_counts = np.zeros(cell_count, np.uint64), np.zeros(cell_count, np.int64)
    class_sizes = np.bincount(class_codes[class_codes >= 0])
    class_thresholds = np.append(_compute_hash_threshold(class_quota, class_sizes), 0)

    signatures = sparse.csr_array((len(gene_hashes), 0)) if signatures is None else signatures
    top_cells = TopCells(signatures.shape[1], uniform_count)

    def read_candidates(row_slice: slice) -> tuple[Indices, sparse.csr_array, Floats]:
        chunk = sample.read_block(row_slice)
        _check_values(sample, row_slice, chunk)
        hashes[row_slice] = _hash_cells(chunk, gene_hashes)
        entry_counts[row_slice] = np.diff(chunk.indptr)
        capacity = _MAX_STORED_VALUES * chunk.shape[0] // max(chunk.nnz, 1)
        thresholds = np.maximum(
            class_thresholds[class_codes[row_slice]],
            _compute_hash_threshold(min(uniform_count, capacity), cell_count),
        )
        scores = score_signatures(chunk, signatures)
        is_candidate = (hashes[row_slice] <= thresholds) | top_cells.flag_candidates(scores)
        candidates = np.flatnonzero(is_candidate & (hashes[row_slice] > 0))
        return row_slice.start + candidates, copy_rows(chunk, candidates), scores[candidates]

    def read_missed_cells(row_slice: slice) -> tuple[Indices, sparse.csr_array]:
        indices = np.flatnonzero(is_missed[row_slice])
        return row_slice.start + indices, copy_rows(sample.read_block(row_slice), indices)

    chunks = []
    for rows, values, scores in map_chunks(read_candidates, row_slices, threads, "Reading"):
        top_cells.add_scores(rows, scores, hashes)
        chunks.append((rows, values))
    hash_order = np.argsort(hashes, kind="stable")[cell_count - np.count_nonzero(hashes) :]
    if not len(hash_order):
        raise InputError(f"No cell of {sample.name} has a value other than zero.")
    is_uniform, is_selected = _select_cells(
        hash_order, entry_counts, class_codes, class_quota, uniform_count
    )
    is_selected[top_cells.rows] = True
    is_missed = is_selected.copy()
    is_missed[np.concatenate([indices for indices, _ in chunks])] = False
    missed_slices = [row_slice for row_slice in row_slices if is_missed[row_slice].any()]
    chunks += map_chunks(read_missed_cells, missed_slices, threads)
    rows = np.concatenate([indices for indices, _ in chunks])
    values = sparse.vstack([chunk for _, chunk in chunks], format="csr")
    chunks.clear()

    content_hashes = _hash_cells_by_content(values, is_selected[rows])
    order = np.lexsort((hashes[rows], content_hashes, ~is_uniform[rows]))
    order = order[is_selected[rows[order]]]
    rows, values = rows[order], values[order]
    value_kind = detect_value_kind(values)
    is_canonical = bool(values.nnz == entry_counts[rows].sum())
    return Sketch(rows, to_linear_scale(values, value_kind), value_kind, hash_order, is_canonical)


def _compute_hash_threshold(sample_size: int, population_size: Indices | int) -> Floats:
    """Return a probable upper bound on the `sample_size` smallest of `population_size` hashes."""
    padded_size = sample_size + _THRESHOLD_MARGIN * sample_size**0.5
    return _HASH_RANGE * padded_size / np.maximum(population_size, 1)


def _select_cells(
    hash_order: Indices,
    entry_counts: Indices,
    class_codes: Indices,
    class_quota: int,
    uniform_count: int,
) -> tuple[Mask, Mask]:
    """Return masks of the uniform sample, and of its union with each class's quota."""
    cumulative_counts = np.cumsum(entry_counts[hash_order[:uniform_count]])
    capacity = int(np.searchsorted(cumulative_counts, _MAX_STORED_VALUES)) + 2
    is_uniform = np.zeros(len(class_codes), bool)
    is_uniform[hash_order[: min(uniform_count, capacity)]] = True
    labelled, is_selected = hash_order[class_codes[hash_order] >= 0], is_uniform.copy()
    is_selected[labelled[compute_rank_in_class(class_codes[labelled]) < class_quota]] = True
    return is_uniform, is_selected


def _hash_cells_by_content(values: sparse.csr_array, is_selected: Mask) -> Indices:
    """Identify each gene by its values in the selected cells, so that its name has no effect."""
    indptr, indices, data = get_csr_arrays(values)
    sums = np.zeros((values.shape[1], 3))
    sum_columns(indptr, indices, data.view(np.uint32), is_selected.astype(float), sums)
    return _hash_cells(values, hash_array(sums[:, 2]) | np.uint64(1))


def _hash_cells(values: sparse.csr_array, gene_hashes: Indices) -> Indices:
    indptr, indices, data = get_csr_arrays(values)
    hashes = np.empty(values.shape[0], np.uint64)
    hash_rows(indptr, indices, data.view(np.uint32), gene_hashes, hashes)
    return hash_array(hashes)  # Mixes the bits, and maps 0 to 0.


def _check_values(sample: Sample, row_slice: slice, chunk: sparse.csr_array) -> None:
    if get_csr_arrays(chunk)[1].max(initial=0) >= max(chunk.shape[1], 1):
        raise InputError("The matrix is damaged: it has values for more genes than it lists.")
    # A comparison with NaN is false, and neither reduction copies the data.
    if chunk.data.min(initial=0) >= -MAX_VALUE and chunk.data.max(initial=0) <= MAX_VALUE:
        return
    is_invalid = ~(np.abs(chunk.data) <= MAX_VALUE)
    value = chunk.data[is_invalid][0]
    defect = "missing" if np.isnan(value) else "infinite" if np.isinf(value) else "far too large"
    cell_names = format_examples(sample.cells[row_slice][np.unique(chunk.tocoo().row[is_invalid])])
    raise InputError(
        f"Some values are {defect} ({value}), in cells {cell_names}. "
        "Replace them, with 0 if the gene was not detected, or drop those cells."
    )
