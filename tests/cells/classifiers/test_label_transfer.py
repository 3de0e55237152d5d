import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from simulated_cells import compute_accuracy
from simulated_studies import CELL_TYPES, compute_label_fraction, simulate_study
from sklearn.covariance import EmpiricalCovariance

from celltaxa import InputError, Reference, annotate
from celltaxa.cells.classifiers.label_transfer import discriminant
from celltaxa.cells.preprocessing import embedding
from celltaxa.cells.preprocessing.normalization import log_normalize


@pytest.fixture(scope="module")
def reference():
    return Reference.fit(simulate_study([40] * 4), "y_true")


def log_transform(counts):
    return np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))


def scale_counts(counts):
    return (log_transform(counts) - log_transform(counts).mean(axis=0)) / (
        log_transform(counts).std(axis=0) + 1e-6
    )


@pytest.mark.parametrize("sizes", [[50] * 4, [200, 8, 8, 8], [60, 60], [0, 0, 90], [0, 12]])
def test_any_composition_is_labelled_across_study_effect(reference, sizes):
    cells = simulate_study(sizes, seed=1, effect=0.6, depth=0.4)
    annotate(cells, reference=reference)
    assert compute_accuracy(cells) > 0.97
    assert cells.obs["celltaxa_confidence"].mean() > 0.8


@pytest.mark.parametrize("side", ["sample", "reference"])
@pytest.mark.parametrize(
    "convert", [log_transform, scale_counts, lambda counts: 1e6 * counts / 777.7]
)
def test_each_value_kind_works_for_query_and_reference(side, convert):
    studies = {"sample": simulate_study([30] * 4, seed=1), "reference": simulate_study([30] * 4)}
    studies[side].X = convert(studies[side].X.toarray())
    annotate(studies["sample"], reference=Reference.fit(studies["reference"], "y_true"))
    assert compute_accuracy(studies["sample"]) > 0.95


def test_small_panel_works_for_query_and_reference(reference):
    cells = simulate_study([30] * 4, seed=1)
    assert compute_accuracy(annotate(cells[:, ::8], reference=reference, copy=True)) > 0.95
    panel = Reference.fit(simulate_study([30] * 4)[:, ::8].copy(), "y_true")
    assert compute_accuracy(annotate(cells, reference=panel, copy=True)) > 0.95


@pytest.mark.parametrize("novel_count", [15, 200])
def test_novel_type_is_unknown_with_low_confidence(reference, novel_count):
    cells = simulate_study([50] * 4 + [novel_count], seed=2)
    annotate(cells, reference=reference)
    is_novel = cells.obs["y_true"] == "kappa"
    assert compute_label_fraction(cells, "kappa", "unknown") > 0.9
    assert cells.obs["celltaxa_confidence"][is_novel].mean() < 0.3
    assert compute_accuracy(cells[~is_novel]) > 0.95


def test_other_tissue_gives_unknown_and_warning(reference, caplog):
    cells = simulate_study([40] * 4, seed=1, tissue=1)
    annotate(cells, reference=reference)
    assert np.mean(cells.obs["celltaxa_label"] == "unknown") > 0.9
    assert "Check that it is for this tissue" in caplog.text


@pytest.mark.parametrize("sketch_size", [8000, 100])
def test_result_is_invariant_to_cell_and_gene_order(monkeypatch, sketch_size):
    monkeypatch.setattr(embedding, "_SKETCH_SIZE_RANGE", (sketch_size, sketch_size))
    cells, atlas = (
        simulate_study([50] * 5, seed=1, depth=0.05),
        simulate_study([230, 40, 40, 40], depth=0.05),
    )
    rng = np.random.default_rng(0)
    shuffled, other = (
        adata[rng.permutation(adata.n_obs)][:, rng.permutation(600)].copy()
        for adata in (cells, atlas)
    )
    annotate(cells, reference=Reference.fit(atlas, "y_true"))
    annotate(shuffled, reference=Reference.fit(other, "y_true"))
    assert cells.obs["celltaxa_confidence"].nunique() > 20
    pd.testing.assert_frame_equal(cells.obs, shuffled.obs.loc[cells.obs_names], check_exact=True)


def test_axes_match_lda_with_scikit_learn_covariance(reference):
    logs, codes = log_normalize(reference.values), reference.codes
    profiles = discriminant.compute_class_profiles(logs, codes, np.zeros(600, bool))
    model = discriminant.Discriminant(logs, codes, profiles)
    cells = model.standardize_cells(
        log_transform(reference.values.toarray())[:, model.gene_indices]
    )
    means = np.array([cells[codes == code].mean(axis=0) for code in range(4)])
    within = EmpiricalCovariance().fit(cells - means[codes]).covariance_
    within += discriminant._SHRINKAGE * within.diagonal().mean() * np.eye(len(within))
    axes = np.linalg.solve(within, means.T)
    np.testing.assert_allclose(
        model.compute_axes(), axes / np.sqrt(np.diag(means @ axes)), atol=0.01
    )
    assert set(range(25)) | set(range(90, 115)) <= set(model.gene_indices)


@pytest.mark.parametrize("seed", range(25))
def test_random_small_studies_give_valid_result(seed):
    rng = np.random.default_rng(seed)

    def draw_small_study(size):
        values = rng.poisson(rng.choice([0.1, 5]), (size, 25)) * rng.choice([1, 0.4, -3])
        values[:2] = np.eye(2, 25)
        values[size // 2 + 1 :] = values[-1]  # Duplicates, and sometimes empty cells.
        obs = pd.DataFrame({"label": ["a", "b", *rng.choice(["a", "c"], size - 2)]})
        genes = pd.DataFrame(index=[f"g{number}" for number in range(25)])
        return anndata.AnnData(sparse.csr_matrix(values), obs.rename(index=str), genes)

    cells, atlas = map(draw_small_study, rng.integers(2, 30, 2))
    inputs = [{"reference": atlas}, {"markers": {"a": ["g0"], "d": ["g1", "g2"]}}]
    for options in (*inputs, inputs[0] | inputs[1]):
        annotate(cells, **options)
        assert cells.obs["celltaxa_confidence"].between(0, 1).all()
        assert cells.obs["celltaxa_best_guess"].isin([*"abcd"]).all()


def test_too_few_shared_genes_are_rejected_with_examples(reference):
    cells = simulate_study([10, 10])
    cells.var_names = [f"other{number}" for number in range(595)] + list(cells.var_names[-5:])
    with pytest.raises(InputError, match=r"5 genes in common.*'other0'.*'g0'"):
        annotate(cells, reference=reference)


def test_reference_with_one_class_is_rejected():
    with pytest.raises(InputError, match=r"two classes or more.*'alpha'"):
        Reference.fit(simulate_study([20]), "y_true")


def test_recall_is_cross_validated():
    atlas = simulate_study([60, 60])
    rng = np.random.default_rng(0)
    atlas.obs["label"] = np.where(atlas.obs["y_true"] == "alpha", "alpha", rng.choice([*"xy"], 120))
    recall = Reference.fit(atlas, "label").recall.set_index("label")["recall"]
    assert recall["alpha"] == 1
    assert recall[["x", "y"]].mean() < 0.7  # Training recall would be near 1.


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "name", "max_error"),
    [
        ("pancreas/baron", "pancreas/baron_mouse", 0.025),
        ("pbmc/pbmc3k", "pbmc/kang_stim", 0.08),
        ("brain/darmanis", "brain/zeisel_2018", 0.01),
        ("tumour/puram", "tumour/wu_cid4471", 0.03),
    ],
)
def test_real_data_error_is_bounded(shared_data, source, name, max_error):
    cells = anndata.read_h5ad(shared_data / f"studies/{name}.h5ad")
    cells.obs = cells.obs[["label"]].astype(str).set_axis(["y_true"], axis=1)
    atlas = anndata.read_h5ad(shared_data / f"studies/{source}.h5ad")
    annotate(cells, reference=atlas, reference_key="label")
    is_known = cells.obs["y_true"].isin(atlas.obs["label"])
    assert 1 - compute_accuracy(cells[is_known], "best_guess") < max_error


def test_classes_are_sorted(reference):
    assert reference.classes == list(CELL_TYPES[:4])
