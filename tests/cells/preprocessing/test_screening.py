import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from simulated_studies import CELL_TYPES, MARKERS, compute_label_fraction, simulate_study

import celltaxa
from celltaxa.cells import chunks
from celltaxa.cells.preprocessing import embedding
from celltaxa.cells.preprocessing.screening import (
    TopCells,
    build_signatures,
    score_signatures,
    select_signature_weights,
)


@pytest.fixture
def small_sketch(monkeypatch):
    monkeypatch.setattr(embedding, "_SKETCH_SIZE_RANGE", (200, 200))
    monkeypatch.setattr(chunks, "_CHUNK_ENTRY_COUNT", 600 * 500)


@pytest.fixture(params=["reference", "markers"])
def options(request):
    if request.param == "markers":
        return {"markers": {name: MARKERS[name] for name in CELL_TYPES[:4]}}
    return {"reference": celltaxa.Reference.fit(simulate_study((60,) * 4, seed=1), "y_true")}


def test_scores_match_dense_formula():
    rng = np.random.default_rng(0)
    values, weights = rng.poisson(1, (30, 40)).astype(np.float32), rng.normal(size=(6, 3))
    values[0] = 0
    row_indices = rng.integers(-1, 6, 40)
    means = values.sum(axis=1) / np.count_nonzero(values, axis=1).clip(min=1)
    saturated = values / (values + means[:, None]).clip(min=1e-9)
    expected = saturated @ (weights[row_indices] * (row_indices >= 0)[:, None])
    scores = score_signatures(sparse.csr_array(values), build_signatures(weights, row_indices))
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_specific_gene_outweighs_abundant_shared_gene():
    means = np.ones((8, 50))
    means[:, :2] = 0
    means[0, :2], means[1, 1] = (2, 50), 50
    weights = select_signature_weights(sparse.csr_array(means, dtype=np.float32), np.arange(8))
    assert weights[0, 0] > weights[1, 0] > weights[2:, 0].max()


@pytest.mark.parametrize("seed", range(5))
def test_top_cells_match_full_sort_in_any_stream_order(seed):
    rng = np.random.default_rng(seed)
    scores, hashes = rng.integers(-3, 6, (300, 3)).astype(np.float32), rng.permutation(300)
    scores[5:, 2] = 0
    top_cells = TopCells(3, sketch_size=100)
    for rows in np.array_split(rng.permutation(300), 7):
        rows = rows[top_cells.flag_candidates(scores[rows])]
        top_cells.add_scores(rows, scores[rows], hashes)
    expected = {
        row for column in scores.T for row in np.lexsort((hashes, -column))[:10] if column[row] > 0
    }
    assert set(top_cells.rows) == expected


@pytest.mark.usefixtures("small_sketch")
def test_rare_type_is_labelled_in_any_order_and_with_any_thread_count(options):
    query = simulate_study((1200, 1000, 800, 10))
    shuffled = query[np.random.default_rng(0).permutation(query.n_obs)].copy()
    celltaxa.annotate(query, threads=1, **options)
    celltaxa.annotate(shuffled, threads=2, **options)
    assert compute_label_fraction(query, "gamma") >= 0.9
    assert np.sum(query.obs["celltaxa_label"] == "gamma") <= 10
    pd.testing.assert_frame_equal(shuffled.obs.loc[query.obs_names], query.obs)


@pytest.mark.usefixtures("small_sketch")
def test_candidates_for_absent_type_keep_their_own_type(options):
    query = simulate_study((1200, 1000, 800))
    celltaxa.annotate(query, **options)
    assert not np.any(query.obs["celltaxa_label"] == "gamma")
    assert min(compute_label_fraction(query, name) for name in CELL_TYPES[:3]) > 0.95
