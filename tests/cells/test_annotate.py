import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from simulated_cells import compute_accuracy, simulate_cells
from simulated_studies import MARKERS, simulate_study

from celltaxa import annotate
from celltaxa.cells import chunks
from celltaxa.cells.preprocessing import embedding, representations
from celltaxa.errors import InputError


@pytest.fixture
def cells():
    return simulate_cells()


def get_result_columns(cells):
    return cells.obs.filter(like="celltaxa_")


def scale_counts(counts):
    logs = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))
    return (logs - logs.mean(axis=0)) / (logs.std(axis=0) + 1e-9)


@pytest.mark.parametrize(
    "convert",
    [sparse.csr_matrix, sparse.csc_array, np.log1p, scale_counts, np.int16, np.float16],
)
def test_annotate_accepts_each_matrix_type_without_modifying_it(cells, convert):
    cells.X = convert(cells.X.toarray())
    before = cells.copy()
    assert annotate(cells, "label") is None
    assert compute_accuracy(cells, "best_guess") == 1
    assert compute_accuracy(cells) > 0.95
    assert not (cells.X != before.X).sum()
    pd.testing.assert_frame_equal(cells.obs[before.obs.columns], before.obs)


def test_copy_does_not_modify_backed_input(cells, tmp_path):
    cells.write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    assert compute_accuracy(annotate(backed, "label", copy=True), "best_guess") == 1
    assert get_result_columns(backed).empty


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("batch_key", [None, "batch"])
def test_result_is_invariant_to_cell_and_gene_order(monkeypatch, is_large, batch_key):
    if is_large:
        monkeypatch.setattr(embedding, "_SKETCH_SIZE_RANGE", (100, 100))
        monkeypatch.setattr(representations, "_MAX_GENE_COUNTS", (20, 30))
        monkeypatch.setattr(chunks, "_CHUNK_ENTRY_COUNT", 40 * 23)
    cells = simulate_cells((150, 100, 50), genes=40)  # Few genes, so that margins are small.
    rng = np.random.default_rng(0)
    shuffled = cells[rng.permutation(300)][:, rng.permutation(40)].copy()
    for adata in (cells, shuffled):
        annotate(adata, "label", batch_key=batch_key, suggest=5)
    pd.testing.assert_frame_equal(
        get_result_columns(cells),
        get_result_columns(shuffled).loc[cells.obs_names],
        check_exact=True,
    )


@pytest.mark.parametrize("seed", range(3))
def test_unlabelled_type_is_unknown_and_suggested(seed):
    cells = simulate_cells(seed=seed)
    is_novel = cells.obs["y_true"] == "type2"
    cells.obs.loc[is_novel, "label"] = None
    annotate(cells, "label", suggest=3)
    unknown = cells.obs["celltaxa_label"] == "unknown"
    assert unknown[is_novel].mean() > 0.9
    assert unknown[~is_novel].mean() < 0.05
    assert cells.obs["celltaxa_confidence"][is_novel].mean() < 0.5
    assert set(cells.obs["celltaxa_best_guess"]) == {"type0", "type1"}
    assert cells.obs.query("celltaxa_suggested == 1")["y_true"].item() == "type2"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("singleton_types", [["type2"], ["type0", "type1", "type2"]])
def test_singleton_class_is_predicted(seed, singleton_types):
    cells = simulate_cells(seed=seed)
    labels = cells.obs["label"]
    cells.obs["label"] = labels.mask(labels.isin(singleton_types) & labels.duplicated())
    annotate(cells, "label")
    assert compute_accuracy(cells, "best_guess") == 1
    assert compute_accuracy(cells[cells.obs["y_true"].isin(singleton_types)]) > 0.9
    assert not cells.obs["celltaxa_flagged"].any()


def test_mislabelled_cell_is_flagged_and_not_propagated(cells):
    cells.obs.loc["cell0", "label"] = "type1"
    annotate(cells, "label")
    flagged = get_result_columns(cells)[cells.obs["celltaxa_flagged"]]
    assert flagged.index.tolist() == ["cell0"]
    assert flagged.iloc[0, :6].tolist() == [
        "type1",
        "type1",
        1.0,
        "given",
        True,
        "looks like type0",
    ]
    assert compute_accuracy(cells[1:], "best_guess") == 1


def test_all_zero_cells_are_unknown_and_independent(cells):
    padded = anndata.concat([cells, cells[:2]], index_unique="-")
    padded.X = sparse.vstack([cells.X, 0 * cells.X[:2]], format="csr")
    annotate(cells, "label")
    annotate(padded, "label")
    assert padded.obs["celltaxa_label"][-2:].tolist() == ["type0", "unknown"]
    assert set(padded.obs["celltaxa_note"][-2:]) == {"all values are zero"}
    assert padded.obs["celltaxa_confidence"].iloc[-1] == 0
    assert get_result_columns(padded)[:-2].to_csv(index=False) == get_result_columns(cells).to_csv(
        index=False
    )


def test_suggestions_without_labels_cover_all_types():
    cells = simulate_cells((200, 60, 20, 10))
    annotate(cells, None, suggest=5)
    assert cells.obs.dropna(subset="celltaxa_suggested")["y_true"].nunique() == 4
    assert list(get_result_columns(cells)) == ["celltaxa_label", "celltaxa_suggested"]


def test_suggestions_exclude_labelled_cells_and_reset_between_runs(cells):
    cells.obs["label"] = cells.obs["y_true"].iloc[2:]
    annotate(cells, "label", suggest=10)
    assert cells.obs["celltaxa_suggested"].dropna().index.tolist() == ["cell0", "cell1"]
    annotate(cells, "y_true", suggest=10)
    assert cells.obs["celltaxa_suggested"].isna().all()
    annotate(cells, "y_true")
    assert "celltaxa_suggested" not in cells.obs


@pytest.mark.parametrize("batch_key", [None, "batch"])
def test_novel_type_is_detected_across_batches(batch_key):
    cells = simulate_cells((200, 150, 100, 60), batch_effect=0.4)
    is_second_batch, is_novel = cells.obs["batch"] == "b", cells.obs["y_true"] == "type3"
    cells.obs.loc[is_second_batch | is_novel, "label"] = None
    annotate(cells, "label", batch_key=batch_key)
    assert compute_accuracy(cells[is_second_batch & ~is_novel]) > 0.95
    assert np.mean(cells.obs["celltaxa_label"][is_novel] == "unknown") > 0.9


def test_batch_correction_transfers_labels_across_strong_effect():
    cells = simulate_cells((200, 150, 100), batch_effect=1.2)
    is_second_batch = cells.obs["batch"] == "b"
    cells.obs.loc[is_second_batch, "label"] = None
    assert compute_accuracy(annotate(cells, "label", copy=True)[is_second_batch]) < 0.8
    assert (
        compute_accuracy(annotate(cells, "label", batch_key="batch", copy=True)[is_second_batch])
        > 0.95
    )


@pytest.mark.parametrize("plates", [1, 2])
def test_batch_correction_preserves_confounded_classes(cells, caplog, plates):
    plate = np.arange(cells.n_obs) % plates  # With two, the second has no labels.
    cells.obs["plate"] = cells.obs["y_true"] + plate.astype(str)
    annotate(cells, "label", batch_key="plate")
    assert compute_accuracy(cells) > 0.95
    assert "coincide" in caplog.text
    caplog.clear()
    annotate(cells, "label", batch_key="batch")
    assert "coincide" not in caplog.text


@pytest.mark.parametrize("count", [5, 40])
def test_low_depth_cells_do_not_mask_novel_type(cells, count):
    is_novel = cells.obs["y_true"] == "type2"
    cells.obs.loc[is_novel, "label"] = None
    padded = anndata.concat([cells, cells[1::2][:count]], index_unique="-")
    empty = np.random.default_rng(0).multinomial(4, np.full(300, 1 / 300), count)
    padded.X = sparse.vstack([cells.X, empty], format="csr")
    annotate(padded, "label")
    unknown = (padded.obs["celltaxa_label"] == "unknown").to_numpy()
    assert unknown[:180][is_novel].mean() > 0.9
    assert unknown[:180][~is_novel].mean() < 0.05
    assert unknown[180:].mean() > 0.7


@pytest.mark.parametrize("correct_label_count", [1, 2, 5])
def test_mislabelled_cell_is_flagged_among_few_labels(cells, correct_label_count):
    labels = cells.obs["label"]
    rank = labels.groupby(labels).cumcount()
    cells.obs["label"] = labels.where(rank < np.where(labels == "type2", correct_label_count, 2))
    cells.obs.loc["cell1", "label"] = "type2"
    annotate(cells, "label")
    assert cells.obs_names[cells.obs["celltaxa_flagged"]].tolist() == ["cell1"]
    assert compute_accuracy(cells[2:], "best_guess") == 1
    assert compute_accuracy(cells[2:]) > 0.95


@pytest.mark.parametrize("seed", range(40))
def test_random_small_matrix_gives_valid_result(seed):
    rng = np.random.default_rng(seed)
    size, genes = rng.integers(2, 25), rng.integers(2, 12)
    values = rng.poisson(rng.choice([0.3, 5]), (size, genes)) * rng.choice([1, 0.37, -1e9])
    values[:2] = np.eye(2, genes)
    values[size // 2 + 1 :] = values[-1]  # Duplicates, and sometimes empty cells.
    labels = ["a", "b", *rng.choice(["a", "c", "", "", ""], size - 2)]
    obs = pd.DataFrame({"label": labels, "batch": np.arange(size) // 8}, map(str, range(size)))
    cells = anndata.AnnData(values, obs)
    annotate(cells, "label", batch_key="batch", suggest=2)
    assert cells.obs["celltaxa_confidence"].between(0, 1).all()
    assert cells.obs["celltaxa_best_guess"].isin(["a", "b", "c"]).all()
    given = cells.obs[cells.obs["label"] != ""]
    assert given["celltaxa_label"].tolist() == given["label"].tolist()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("value", "defect"), [(np.nan, "missing"), (-np.inf, "infinite"), (1e30, "too large")]
)
def test_non_finite_value_is_rejected_with_cell_name(cells, convert, value, defect):
    values = cells.X.toarray()
    values[17, 3] = value
    cells.X = convert(values)
    with pytest.raises(InputError, match=f"{defect}.*'cell17'"):
        annotate(cells, "label")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label_key": "lable"}, "'lable'.*'label'"),
        ({"label_key": "same"}, "Only one class, 'x'"),
        ({"label_key": None}, "Give label_key"),
        ({"label_key": "celltaxa_label"}, "would overwrite"),
        ({"label_key": "name"}, "1,100 classes are past the limit of 1,000"),
        ({"label_key": "label", "suggest": 1001}, "1 to 1,000"),
        ({"label_key": "label", "batch_key": "label"}, "no batch in 'label': 'cell1'"),
        ({"label_key": "label", "batch_key": "name"}, "1,100 batches"),
    ],
)
def test_invalid_argument_is_rejected(arguments, message):
    cells = simulate_cells((600, 500), genes=5)
    cells.obs = cells.obs.assign(same="x", name=cells.obs_names, celltaxa_label=cells.obs["label"])
    with pytest.raises(InputError, match=message):
        annotate(cells, **arguments)


@pytest.mark.parametrize(("value", "message"), [(0, "other than zero"), (3, "No gene differs")])
def test_constant_matrix_is_rejected(cells, value, message):
    cells.X = np.full(cells.shape, value)
    with pytest.raises(InputError, match=message):
        annotate(cells, "label")


@pytest.mark.parametrize("source", ["reference", "markers", "both with a label"])
def test_single_cell_is_annotated(source):
    query = simulate_study([0, 1], seed=1)
    query.obs["label"] = "beta"
    reference = {"reference": simulate_study([30] * 3), "reference_key": "y_true"}
    inputs = {"reference": reference, "markers": {"markers": MARKERS}}
    annotate(query, **inputs.get(source, reference | {"markers": MARKERS, "label_key": "label"}))
    assert query.obs["celltaxa_best_guess"].item() == "beta"
    assert np.isfinite(query.obsm["X_celltaxa"]).all()
