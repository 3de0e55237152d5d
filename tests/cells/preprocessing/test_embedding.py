import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.linalg import subspace_angles
from simulated_cells import simulate_cells
from sklearn.decomposition import TruncatedSVD
from sklearn.neighbors import NearestNeighbors, kneighbors_graph
from sklearn.preprocessing import normalize

from celltaxa.cells import chunks
from celltaxa.cells.io.column_mapping import map_columns
from celltaxa.cells.preprocessing import embedding, highly_variable_genes, neighbors, pca, sketch
from celltaxa.cells.preprocessing.normalization import (
    detect_value_kind,
    stabilize_variance,
    to_linear_scale,
)
from celltaxa.cells.preprocessing.pca import QuantizedBasis, fit_pca
from celltaxa.cells.sample import Sample

COUNTS = simulate_cells().X.toarray()
FRACTIONS = COUNTS / COUNTS.sum(axis=1, keepdims=True)


def to_csr(values):
    return sparse.csr_array(values, dtype=np.float32)


def build_sample(values, genes=None, labels=None):
    genes = pd.DataFrame(index=map(str, range(values.shape[1]) if genes is None else genes))
    labels = np.full(values.shape[0], None) if labels is None else labels
    return Sample("cells", values, pd.RangeIndex(len(labels)).astype(str), genes, labels)


def draw_unit_vectors(size, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.standard_normal((20, 12))
    points = centres[rng.integers(20, size=size)] + 0.3 * rng.standard_normal((size, 12))
    return normalize(points).astype(np.float32)


@pytest.mark.parametrize(
    ("values", "description"),
    [
        (COUNTS, "counts"),
        (FRACTIONS * 1e6, "normalised values, such as TPM"),
        (FRACTIONS, "normalised values, such as TPM"),
        (np.log1p(FRACTIONS * 1e4), "log values (base e)"),
        (np.log2(1 + FRACTIONS * 1e6), "log values (base 2)"),
        (np.log10(1 + FRACTIONS * 1e6), "log values (base 10)"),
        (np.log2(1 + COUNTS), "log values"),
    ],
)
def test_value_kind_is_detected_and_normalized_like_counts(values, description):
    kind = detect_value_kind(to_csr(values))
    assert kind.description == description
    logs, roots = stabilize_variance(to_linear_scale(to_csr(values), kind), kind)
    geometric_means = np.array([np.exp(np.log(cell[cell > 0]).mean()) for cell in COUNTS])
    np.testing.assert_allclose(
        logs.toarray(), np.log1p(COUNTS / geometric_means[:, None]), rtol=1e-4
    )
    np.testing.assert_allclose(roots.toarray(), np.sqrt(FRACTIONS), rtol=1e-4)


def test_centered_values_are_not_transformed():
    block = to_csr(COUNTS - COUNTS.mean(axis=0))
    kind = detect_value_kind(block)
    assert kind.is_centered
    np.testing.assert_array_equal(stabilize_variance(block, kind)[0].toarray(), block.toarray())


def test_denormal_values_are_treated_as_zero():
    clean, traces = to_csr(FRACTIONS * 1e6), to_csr(FRACTIONS * 1e6 + 1e-20)
    kind = detect_value_kind(traces)
    for actual, expected in zip(
        stabilize_variance(traces, kind), stabilize_variance(clean, kind), strict=True
    ):
        np.testing.assert_allclose(actual.toarray(), expected.toarray(), rtol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_sketch_is_invariant_to_order_and_chunk_size(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    # Ones and zeros, so that many cells hold the same values in different genes.
    values = (rng.random((400, 60)) < 0.3).astype(float)
    values[7] = 0
    codes = rng.choice([-1, 0, 1, 2], 400, p=[0.5, 0.4, 0.09, 0.01])
    monkeypatch.setattr(sketch, "_MAX_STORED_VALUES", [500, 2000][seed % 2])
    drawn = sketch.draw_sketch(build_sample(values), codes, 10, uniform_count=50)
    assert sorted(drawn.hash_order) == [cell for cell in range(400) if cell != 7]
    np.testing.assert_array_equal(drawn.values.toarray(), values[drawn.cell_indices])
    capacity = (
        np.sum(np.cumsum(values[drawn.hash_order].sum(axis=1)) < sketch._MAX_STORED_VALUES) + 2
    )
    first = drawn.hash_order[: min(50, capacity)]
    extra = [drawn.hash_order[codes[drawn.hash_order] == code][:10] for code in range(3)]
    assert set(drawn.cell_indices[: len(first)]) == set(first)
    assert sorted(drawn.cell_indices) == sorted({*first, *np.concatenate(extra)})

    monkeypatch.setattr(chunks, "_CHUNK_ENTRY_COUNT", 60 * 17)
    monkeypatch.setattr(
        sketch, "_THRESHOLD_MARGIN", [4, 0, -2][seed % 3]
    )  # Low forces a second pass.
    cells, genes = rng.permutation(400), rng.permutation(60)
    shuffled = build_sample(to_csr(values[cells][:, genes]), genes)
    redrawn = sketch.draw_sketch(shuffled, codes[cells], 10, threads=3, uniform_count=50)
    np.testing.assert_array_equal(cells[redrawn.cell_indices], drawn.cell_indices)
    np.testing.assert_array_equal(cells[redrawn.hash_order], drawn.hash_order)


@pytest.mark.parametrize("seed", range(5))
def test_column_mapping_equals_indicator_product(seed):
    targets = np.random.default_rng(seed).integers(-1, [1, 5, 300, 900, 2][seed], COUNTS.shape[1])
    width = targets.max() + 3
    moved = map_columns(to_csr(COUNTS), targets, width)
    np.testing.assert_array_equal(moved.toarray(), COUNTS @ (targets[:, None] == np.arange(width)))
    assert moved.nnz == np.count_nonzero(moved.toarray())


def test_quantized_product_approximates_exact_product():
    rng = np.random.default_rng(0)
    rows, weights = rng.permutation(300)[:201], rng.random(201) + 0.5
    dense = rng.standard_normal((201, 64)).astype(np.float32)
    dense[:, 0] = COUNTS[0, rows] * weights  # The maximum possible product.
    actual = QuantizedBasis(dense, rows, weights, 300).project_rows(to_csr(COUNTS))
    expected = (COUNTS[:, rows] * weights) @ dense
    assert np.all(np.abs(actual - expected) < 1e-3 * np.abs(expected).max(axis=0))


def test_pca_subspace_matches_scikit_learn():
    values = to_csr(np.log1p(COUNTS))
    genes, weights = (
        highly_variable_genes.select_variable_genes(values, None),
        np.linspace(0.5, 2, 300, dtype="f4"),
    )
    model, _ = fit_pca(values, genes, weights, component_count=2, iteration_count=10)
    actual = (model.basis.vectors * model.basis.scales)[genes.indices] @ model.rotation
    centred = (genes.values.toarray().T - genes.means) * weights
    expected = TruncatedSVD(2, algorithm="arpack").fit(normalize(centred))
    assert subspace_angles(actual, expected.components_.T).max() < 1e-2


def test_autocovariance_matches_dense_formula(monkeypatch):
    monkeypatch.setattr(highly_variable_genes, "_CHUNK_SIZE", 37)
    values = to_csr(np.log1p(COUNTS))
    genes = highly_variable_genes.select_variable_genes(values, 50)
    transition_matrix = neighbors.build_transition_matrix(
        neighbors.build_knn_graph(draw_unit_vectors(len(COUNTS)))
    )
    centred = genes.values.toarray().T - genes.means
    expected = np.mean(centred * (transition_matrix @ centred), axis=0)
    np.testing.assert_allclose(
        highly_variable_genes.compute_autocovariance(values, genes, transition_matrix),
        expected,
        atol=1e-5,
    )


def test_knn_graph_weights_mutual_neighbors():
    points = draw_unit_vectors(300)
    directed = kneighbors_graph(points, 8, metric="cosine").toarray()
    expected = np.choose((directed + directed.T).astype(int), [0, 0.2, 1])
    np.testing.assert_allclose(neighbors.build_knn_graph(points).toarray(), expected, atol=1e-6)


def test_approximate_search_has_high_recall(monkeypatch):
    monkeypatch.setattr(neighbors, "_MAX_EXACT_PAIRS", 1000)
    points = draw_unit_vectors(4000)
    expected = NearestNeighbors(n_neighbors=8).fit(points).kneighbors(points)[1]
    actual = neighbors.find_neighbors(points, points, 8)[1]
    assert np.mean((actual[:, :, None] == expected[:, None, :]).any(axis=2)) > 0.95


@pytest.fixture
def large_sample(monkeypatch):
    """Cells of which a third fit the sketch, in many chunks."""
    monkeypatch.setattr(embedding, "_SKETCH_SIZE_RANGE", (200, 200))
    for module in (embedding, neighbors, highly_variable_genes, pca):
        monkeypatch.setattr(module, "_CHUNK_SIZE", 64)
    monkeypatch.setattr(chunks, "_CHUNK_ENTRY_COUNT", 300 * 50)
    return simulate_cells((300, 200, 95, 5))


def test_cells_outside_sketch_are_embedded_with_their_type(large_sample):
    labels = (
        large_sample.obs["y_true"].where(large_sample.obs["y_true"] == "type3", None).to_numpy()
    )
    result = embedding.embed_sample(build_sample(large_sample.X, labels=labels))
    y_true, size = large_sample.obs["y_true"].to_numpy()[result.cell_indices], result.sketch_size
    assert 200 <= size <= 205
    assert np.sum(y_true[:size] == "type3") == 5
    nearest = (result.features[size:] @ result.features[:size].T).argmax(axis=1)
    np.testing.assert_array_equal(y_true[nearest], y_true[size:])
    np.testing.assert_allclose(result.transition_matrix[:, :size].sum(axis=1), 1, rtol=1e-5)
    values = large_sample.X[result.cell_indices].toarray()
    np.testing.assert_array_equal(result.sketch.toarray(), values[:size])
    np.testing.assert_array_equal(result.library_sizes, values.sum(axis=1))
    np.testing.assert_array_equal(result.detected_gene_counts, np.count_nonzero(values, axis=1))
    np.testing.assert_allclose(
        result.project_cells(to_csr(values)), result.unsmoothed_features, atol=2e-3
    )


def test_embedding_is_invariant_to_threads_and_duplicate_entries(large_sample):
    expected = embedding.embed_sample(build_sample(large_sample.X), threads=1)
    np.testing.assert_array_equal(
        embedding.embed_sample(build_sample(large_sample.X), 3).features, expected.features
    )
    counts = large_sample.X.data.astype(int)
    starts = np.append(0, counts.cumsum())[large_sample.X.indptr]
    molecules = np.ones(counts.sum(), np.float32), large_sample.X.indices.repeat(counts), starts
    from_molecules = embedding.embed_sample(
        build_sample(sparse.csr_array(molecules, shape=large_sample.shape))
    )
    np.testing.assert_array_equal(
        from_molecules.detected_gene_counts,
        np.diff(large_sample.X.indptr)[from_molecules.cell_indices],
    )
