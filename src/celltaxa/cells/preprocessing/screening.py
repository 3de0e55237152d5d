"""Score every cell for each known class, so that the sketch can include the best candidates.

A uniform sketch of 32,000 cells has no cell of a type with 10 in a million. The screen only selects
cells. The classifiers then label them from all their genes, like any other cell of the sketch.
"""

import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.cells.chunks import get_csr_arrays, replace_data
from celltaxa.cells.preprocessing.aggregation import compute_group_means
from celltaxa.cells.preprocessing.kernels import score_saturated_rows
from celltaxa.cells.preprocessing.normalization import compute_library_sizes
from celltaxa.model_selection.folds import compute_rank_in_class

# Of the sketch. A type needs about this fraction for a principal component, through which its
# other cells then find their neighbours.
_CLASS_FRACTION, _MAX_TOTAL_FRACTION, _MIN_QUOTA = 0.005, 0.25, 10
_SIGNATURE_SIZE = 30
_PSEUDO_EXPRESSION = 0.02  # Lowers the specificity of a gene that is detected in a few cells.
_BASELINE_QUANTILE = 0.75  # Not the maximum, so that related classes keep their shared markers.


def build_signatures(weights: Floats, row_indices: Indices) -> sparse.csr_array:
    """Return the sparse matrix (gene_count, class_count) of weights[row_indices]; -1 gives 0."""
    return sparse.csr_array(np.vstack([weights, np.zeros(weights.shape[1])]))[row_indices]


def select_signature_weights(values: sparse.csr_array, class_codes: Indices) -> Floats:
    """Return each class's top contrasts in saturated expression, as (gene_count, class_count)."""
    library_sizes, gene_counts = compute_library_sizes(values)
    cell_means = np.repeat(library_sizes / np.maximum(gene_counts, 1), np.diff(values.indptr))
    saturated = replace_data(values, values.data / (values.data + cell_means))
    means = compute_group_means(saturated, class_codes, class_codes.max() + 1)
    # Without this factor, abundant genes that several classes share would dominate the score.
    specificities = (means / (means.sum(axis=0) + _PSEUDO_EXPRESSION)) ** 2
    contrasts = specificities * (means - np.quantile(means, _BASELINE_QUANTILE, axis=0))
    cutoffs = np.sort(contrasts, axis=1)[:, -_SIGNATURE_SIZE:][:, :1]
    return np.where(contrasts >= cutoffs, contrasts.clip(min=0), 0).T


def score_signatures(chunk: sparse.csr_array, signatures: sparse.csr_array) -> Floats:
    """Return (x / (x + m)) @ signatures, where m is the mean of the cell's positive values x.

    Saturation makes the score depend on how many markers are detected, on any scale of values.
    """
    scores = np.empty((chunk.shape[0], signatures.shape[1]), np.float32)
    if scores.size:
        score_saturated_rows(*get_csr_arrays(chunk), *get_csr_arrays(signatures), scores)
    return scores


class TopCells:
    """The cells of highest positive score for each class, in a stream of chunks.

    Ties go to the smaller hash, so the result does not depend on the order of the stream.
    """

    def __init__(self, class_count: int, sketch_size: int) -> None:
        fraction = min(_CLASS_FRACTION, _MAX_TOTAL_FRACTION / max(class_count, 1))
        self._quota = max(_MIN_QUOTA, int(fraction * sketch_size))
        self._rows: Indices = np.empty(0, np.intp)
        self._classes: Indices = np.empty(0, np.intp)
        self._scores: Floats = np.empty(0, np.float32)
        self._thresholds = np.full(class_count, np.finfo(np.float32).tiny, np.float32)
        """For each class, a lower bound on the score of its final top cells."""

    @property
    def rows(self) -> Indices:
        return np.unique(self._rows)

    def flag_candidates(self, scores: Floats) -> Mask:
        """Flag the rows that may be top cells. It is safe to call during `add_scores`."""
        return np.any(scores >= self._thresholds, axis=1)

    def add_scores(self, rows: Indices, scores: Floats, hashes: Indices) -> None:
        """Merge `scores`, (len(rows), class_count). `hashes` is indexed by the sample's rows."""
        cells, classes = np.nonzero(scores >= self._thresholds)
        all_rows = np.concatenate([self._rows, rows[cells]])
        all_scores = np.concatenate([self._scores, scores[cells, classes]])
        classes = np.concatenate([self._classes, classes])
        order = np.lexsort((hashes[all_rows], -all_scores, classes))
        ranks = compute_rank_in_class(classes[order])
        top, last = order[ranks < self._quota], order[ranks == self._quota - 1]
        self._rows, self._classes, self._scores = all_rows[top], classes[top], all_scores[top]
        self._thresholds[classes[last]] = all_scores[last]
