from dataclasses import replace

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from simulated_cells import simulate_cells
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from celltaxa import annotate
from celltaxa.cells.diagnostics import find_unknown_groups, profile_groups
from celltaxa.cells.loading import load_sample
from celltaxa.cells.pipeline import annotate_sample
from celltaxa.cells.preprocessing import embedding
from celltaxa.cells.result_builder import build_annotation
from celltaxa.cells.tools.rank_genes import compute_profiles, pool_profiles


def annotate_from_labels(cells, **options):
    return annotate_sample(load_sample(cells, labels="label"), **options)


def add_doublets(cells, count):
    """Replace the first and the last `count` cells by their pairwise sums."""
    sums = cells[:count].copy()
    sums.X, sums.obs["label"], sums.obs["y_true"] = sums.X + cells.X[-count:], None, "sum"
    return anndata.concat([cells[count:-count], sums])


@pytest.fixture(scope="module")
def cells():
    return add_doublets(simulate_cells((400, 300, 200)), 40)


@pytest.fixture(scope="module")
def result(cells):
    return annotate_from_labels(cells)


@pytest.fixture
def small_sketch(monkeypatch):
    monkeypatch.setattr(embedding, "_SKETCH_SIZE_RANGE", (400, 400))


def test_doublets_are_predicted_with_both_types(cells, result):
    table, is_sum = result.table(), (cells.obs["y_true"] == "sum").to_numpy()
    notes = table["note"]
    assert table["predicted_doublet"].equals(notes.str.contains("mix"))
    assert table["predicted_doublet"].equals(table["doublet_score"] > 0.5)
    assert roc_auc_score(is_sum, table["doublet_score"]) > 0.99
    assert notes[is_sum].str.contains("mix of type0 and type2").mean() >= 0.8
    assert notes[~is_sum].str.contains("mix").mean() <= 0.02


@pytest.mark.parametrize("logged", [False, True])
def test_doublets_are_predicted_in_normalized_values(cells, logged):
    scaled = cells.copy()
    scaled.X = sparse.csr_matrix(cells.X.multiply(1e4 / cells.X.sum(axis=1)))
    scaled.X = scaled.X.log1p() if logged else scaled.X
    y_pred, is_sum = annotate_from_labels(scaled).is_doublet, cells.obs["y_true"] == "sum"
    assert y_pred[is_sum].mean() >= 0.8
    assert y_pred[~is_sum].mean() <= 0.02


def test_doublets_are_predicted_in_real_blood(shared_data):
    blood = anndata.read_h5ad(shared_data / "studies/pbmc/pbmc3k.h5ad")
    blood = blood[np.argsort(blood.obs["label"].map({"b": 0, "cd14 monocyte": 2}).fillna(1))].copy()
    blood.obs["y_true"] = blood.obs["label"].astype(str)
    blood.obs["label"] = blood.obs["y_true"].where(np.arange(blood.n_obs) % 10 == 0)
    y_pred = annotate_from_labels(add_doublets(blood, 80)).is_doublet
    assert y_pred[-80:].mean() >= 0.8
    assert y_pred[:-80].mean() <= 0.02


def test_results_are_invariant_to_row_order_and_threads(cells, small_sketch):
    order = np.random.default_rng(0).permutation(cells.n_obs)
    first, second = (
        annotate_from_labels(cells, threads=1),
        annotate_from_labels(cells[order].copy(), threads=3),
    )
    pd.testing.assert_frame_equal(first.table().iloc[order].reset_index(drop=True), second.table())
    np.testing.assert_array_equal(first.umap, second.umap)


def test_leiden_and_umap_separate_types_outside_sketch(small_sketch):
    cells = simulate_cells((150,) * 8)
    result = annotate_from_labels(cells)
    table, sketch_size = result.table(), result.embedding.sketch_size
    assert sketch_size < 600
    assert adjusted_rand_score(cells.obs["y_true"], table["cluster"]) > 0.95
    assert np.mean(table["cluster_label"] == cells.obs["y_true"].to_numpy()) > 0.98
    y_true = cells.obs["y_true"].to_numpy()[result.embedding.cell_indices]
    neighbours = KNeighborsClassifier().fit(result.umap[:sketch_size], y_true[:sketch_size])
    assert neighbours.score(result.umap[sketch_size:], y_true[sketch_size:]) > 0.98


def test_user_clusters_get_majority_label_and_mixed_note(result):
    labels = result.labels
    clusters = np.where(labels == "type0", "10", "9").astype(object)
    clusters[0] = None
    clustered = annotate_sample(replace(result.sample, clusters=clusters))
    nine, ten = clustered.cluster_table.itertuples()
    assert (ten.cluster, ten.label, ten.share, ten.runner_up, ten.note) == (
        "10",
        "type0",
        1,
        "",
        "",
    )
    assert (nine.label, nine.runner_up, nine.note) == ("type1", "type2", "mixed")
    assert nine.share == pytest.approx(np.mean(labels[clusters == "9"] == "type1"), abs=1e-4)
    assert clustered.table()["cluster_label"][:2].tolist() == ["", "type0"]


def test_runner_up_and_ambiguous_note_name_top_classes(result):
    cells = np.flatnonzero(
        ~(result.is_given | result.is_doublet | result.is_unknown)[result.embedding.cell_indices]
    )
    probabilities, novelty = result.prediction.probabilities.copy(), result.prediction.novelty * 0
    probabilities[cells[:3]] = [[0.01, 0.44, 0.55], [0.4, 0.35, 0.25], [0.9, 0, 0.1]]
    prediction = replace(result.prediction, probabilities=probabilities, novelty=novelty)
    table = build_annotation(result.sample, result.embedding, prediction).table()
    rows = table.iloc[result.embedding.cell_indices[cells[:3]]]
    assert rows["runner_up"].tolist() == ["type1", "type1", "type2"]
    assert rows["note"].tolist() == ["either type2 or type1", "", ""]
    assert (table["runner_up"] != table["best_guess"]).all()


def test_low_depth_cell_gets_note():
    cells = simulate_cells()
    values = cells.X.toarray()
    values[1, 12:], values[2] = 0, 0
    cells.X = values
    table = annotate_from_labels(cells).table()
    assert table["doublet_score"].isna().all()
    assert np.flatnonzero(table["note"].str.contains("too few counts")).tolist() == [1]
    assert table.loc[2, ["runner_up", "cluster", "note"]].tolist() == [
        "",
        "",
        "all values are zero",
    ]


def test_each_novel_type_forms_one_unknown_group(small_sketch):
    cells = simulate_cells((200, 200, 200, 150, 60))
    cells.obs.loc[cells.obs["y_true"] > "type2", "label"] = None
    result = annotate_from_labels(cells)
    y_true = cells.obs["y_true"].to_numpy()
    groups = find_unknown_groups(result)
    assert [set(y_true[group.representative_rows]) for group in groups] == [{"type3"}, {"type4"}]
    assert [len(group.cells) for group in groups] == pytest.approx([150, 60], rel=0.15)


def test_profiles_match_dense_statistics_and_pool_by_name():
    values = np.random.default_rng(0).poisson(1.0, (60, 20)).astype(np.float32)
    values[:20, 7] += 9
    codes, genes = np.repeat([0, 1, -1], 20), pd.Index([f"g{number}" for number in range(20)])
    logs = np.log1p(1e4 * values / values.sum(axis=1, keepdims=True))
    profiles = compute_profiles(sparse.csr_array(values), codes, ["a", "b"], genes)
    np.testing.assert_allclose(profiles.means[1], logs[20:40].mean(axis=0), rtol=1e-5)
    np.testing.assert_allclose(profiles.detection_rates[1], (values[20:40] > 0).mean(axis=0))
    best = profiles.find_markers("a", 3).iloc[0]
    welch = stats.ttest_ind(logs[:20, 7], logs[20:40, 7], equal_var=False)
    assert (best["gene"], best["p_value"]) == ("g7", pytest.approx(welch.pvalue, rel=1e-3))

    first = compute_profiles(sparse.csr_array(values[:30]), codes[:30], ["a", "b"], genes)
    rest = compute_profiles(
        sparse.csr_array(values[30:, ::-1]), codes[30:].clip(max=0), ["b"], genes[::-1]
    )
    np.testing.assert_allclose(pool_profiles([first, rest]).sums, profiles.sums, rtol=1e-5)


def test_group_outside_sketch_is_profiled_from_matrix(cells, small_sketch):
    result = annotate_from_labels(cells)
    labels = np.full(cells.n_obs, "common", dtype=object)
    rare = np.flatnonzero(~result.is_doublet[result.embedding.cell_indices])[-3:]
    labels[rare] = "rare"
    expected = (cells.X[result.embedding.cell_indices[rare]].toarray() > 0).mean(axis=0)
    np.testing.assert_allclose(
        profile_groups(result, labels, cells.var_names).detection_rates[1], expected
    )


def test_results_round_trip_through_h5ad_with_special_names(tmp_path):
    cells = simulate_cells()
    names = {"type0": "L2/3 IT", "type1": "胰岛β", "type2": "_index"}
    cells.obs["label"] = cells.obs["label"].map(names)
    cells.obsm["X_umap"] = np.ones((cells.n_obs, 2))
    annotate(cells, "label")
    cells.write_h5ad(tmp_path / "cells.h5ad")
    restored = anndata.read_h5ad(tmp_path / "cells.h5ad")
    y_pred = restored.uns["celltaxa"]["classes"][
        restored.obsm["celltaxa_probabilities"].argmax(axis=1)
    ]
    assert y_pred.tolist() == restored.obs["celltaxa_best_guess"].tolist()
    assert restored.obsm["X_celltaxa"].shape == (180, 2)
    assert (restored.obsm["X_umap"] == 1).all()
    levels = restored[:, restored.uns["celltaxa_markers"]["names"]["L2/3 IT"][0]].X.toarray()
    assert levels[:80].mean() > 3 * levels[80:].mean()
