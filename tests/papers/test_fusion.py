"""The vectorised steps against literal implementations of the paper's equations and loops."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import pairwise_distances

from celltaxa.papers.scafg.fusion import (
    compute_agreement,
    compute_fused_levels,
    compute_fusion_order,
    compute_threshold_levels,
    get_density,
    summarize_fusion,
)
from celltaxa.papers.scafg.similarity import apply_psinorm, compute_cosine_similarity


def simulate_counts(seed, cell_count=14, gene_count=30):
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.gamma(rng.uniform(0.1, 3), 3, (cell_count, gene_count))).astype(float)


def run_algorithm_1(matrices):
    n, H = len(matrices[0]), np.zeros((9, 9), dtype=int)
    for x in range(8):
        for y in range(x + 1, 9):
            match_count = 0
            for i in range(n - 1):
                for j in range(i + 1, n):
                    match_count += matrices[x][i, j] == matrices[y][i, j]
            H[x, y] = H[y, x] = match_count
    return H


def run_algorithm_2(H, matrices):
    maximum = 0
    for x in range(8):
        for y in range(x + 1, 9):
            if H[x, y] >= maximum:
                maximum, r, c = H[x, y], x, y
    Q = np.where(matrices[r] == matrices[c], matrices[r], matrices[max(r, c)])
    return r, c, Q


@pytest.mark.parametrize("seed", range(25))
def test_agreement_and_fusion_match_literal_algorithms(seed):
    similarity = compute_cosine_similarity(simulate_counts(seed))
    matrices = [similarity >= k / 10 for k in range(1, 10)]
    levels = compute_threshold_levels(similarity)
    H = run_algorithm_1(matrices)
    r, c, Q = run_algorithm_2(H, matrices)
    order, fused = compute_fusion_order(H), compute_fused_levels(H)
    np.testing.assert_array_equal(compute_agreement(levels), H)
    assert order[:2] == [r + 1, c + 1]
    assert sorted(order) == list(range(1, 10))
    np.testing.assert_array_equal(levels >= fused[2], Q)
    for k in range(1, 10):
        consensus = np.logical_and.reduce([matrices[level - 1] for level in order[:k]])
        np.testing.assert_array_equal(levels >= fused[k], consensus)


def test_fusion_order_alternates_column_and_row():
    edge_counts = np.array([100, 80, 62, 55, 54, 50, 44, 10, 0])
    H = 100 - np.abs(np.subtract.outer(edge_counts, edge_counts))
    assert compute_fusion_order(H)[:4] == [4, 5, 6, 3]


def test_thresholds_are_inclusive():
    assert compute_threshold_levels(np.array([0.0, 0.1, 0.3, 0.6999, 0.7, 1.0])).tolist() == [
        0,
        1,
        3,
        6,
        7,
        9,
    ]


@pytest.mark.parametrize("seed", range(5))
def test_psinorm_matches_equation_1_and_preserves_cosines(seed):
    values = simulate_counts(seed, gene_count=3000)
    normalised = apply_psinorm(sparse.csr_matrix(values))
    expected = values * values.shape[1] / np.log(values + 1).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(normalised.toarray(), expected)
    expected_similarity = 1 - pairwise_distances(values, metric="cosine")
    np.testing.assert_allclose(compute_cosine_similarity(normalised), expected_similarity)


def test_negative_values_use_magnitude_and_zero_cell_is_isolated():
    values = simulate_counts(0)
    values[3] = 0
    assert (apply_psinorm(-values) != apply_psinorm(values)).nnz == 0
    np.testing.assert_array_equal(
        compute_cosine_similarity(apply_psinorm(values))[3], np.eye(14)[3]
    )


def test_density_equals_fraction_of_connected_pairs():
    levels = compute_threshold_levels(compute_cosine_similarity(simulate_counts(0)))
    fusion = summarize_fusion(levels, compute_agreement(levels))
    for level in range(1, 10):
        is_edge = (levels >= level)[np.triu_indices(len(levels), 1)]
        assert get_density(fusion, level) == pytest.approx(is_edge.mean())
