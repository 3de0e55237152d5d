"""A canonical order of rows and columns, which depends only on a matrix's content."""

import numpy as np

REFINEMENT_COUNT = 3


def compute_canonical_order(
    X: np.ndarray, row_codes: np.ndarray, feature_names: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return row and column indices that sort any permutation of float32 `X` into one matrix.

    Row and column hashes are updated from each other (colour refinement), starting from the
    integer `row_codes`. `feature_names` break ties between columns with equal hashes.
    """
    value_hashes = _hash_integers(X.view(np.uint32).astype(np.uint64))
    row_hashes = _hash_integers(row_codes.astype(np.uint64))
    for _ in range(REFINEMENT_COUNT):
        column_hashes = _hash_integers(value_hashes + row_hashes[:, None]).sum(axis=0)
        row_sums = _hash_integers(value_hashes + column_hashes).sum(axis=1)
        row_hashes = _hash_integers(row_hashes) + row_sums
    column_order = np.lexsort((np.argsort(np.argsort(feature_names)), column_hashes))
    rank_hashes = _hash_integers(np.argsort(column_order).astype(np.uint64))
    row_order = np.argsort(row_hashes + _hash_integers(value_hashes + rank_hashes).sum(axis=1))
    return row_order, column_order


def _hash_integers(keys: np.ndarray) -> np.ndarray:
    """Apply the SplitMix64 hash (Steele, Lea and Flood 2014) to each uint64."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> 31
