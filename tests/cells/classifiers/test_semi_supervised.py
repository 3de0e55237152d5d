import anndata
import numpy as np
import pytest
from scipy.special import softmax
from simulated_cells import simulate_cells
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from celltaxa import annotate
from celltaxa.cells.classifiers.linear import (
    compute_logits,
    fit_logistic_regression,
    fit_semi_supervised_lda,
)
from celltaxa.cells.classifiers.prediction import calibrate_output
from celltaxa.cells.classifiers.semi_supervised.classifier import SemiSupervisedClassifier
from celltaxa.cells.preprocessing import embedding
from celltaxa.cells.sample import Sample
from celltaxa.evaluation.cells.baselines import annotate as comparison
from celltaxa.evaluation.cells.splits import sample_train_indices
from celltaxa.model_selection.folds import compute_rank_in_class
from celltaxa.model_selection.metrics import compute_calibration_error


def test_logistic_regression_matches_scikit_learn():
    rng = np.random.default_rng(0)
    codes = np.repeat([0, 1, 2], [40, 15, 5])
    features = normalize(np.eye(3, 6)[codes] + rng.normal(0, 0.7, (60, 6)))
    design = np.column_stack([features, np.ones(60)])
    reference = LogisticRegression(C=25, class_weight="balanced", fit_intercept=False, tol=1e-8)
    np.testing.assert_allclose(
        softmax(compute_logits(fit_logistic_regression(features, codes, 3), features), axis=1),
        reference.fit(design, codes).predict_proba(design),
        atol=0.01,
    )


def test_semi_supervised_lda_corrects_boundary_of_two_labels():
    rng = np.random.default_rng(0)
    y_true = np.arange(400) % 2
    unlabelled = np.column_stack([y_true - 0.5, np.zeros(400)]) + rng.normal(
        0, [0.1, 0.3], (400, 2)
    )
    labelled, codes = np.array([[-0.5, -0.6], [0.5, 0.6]]), np.array([0, 1])
    initial_model = fit_logistic_regression(labelled, codes, 2)
    model = fit_semi_supervised_lda(labelled, codes, unlabelled, initial_model)
    assert np.mean(compute_logits(initial_model, unlabelled).argmax(axis=1) == y_true) < 0.95
    assert np.mean(compute_logits(model, unlabelled).argmax(axis=1) == y_true) > 0.99


def test_baseline_accepts_absent_codes_and_one_class():
    predict = comparison.fit(simulate_cells())
    y_true = np.repeat([5, 0, 3], [80, 60, 40])
    np.testing.assert_array_equal(predict(np.where(np.arange(180) % 10, -1, y_true)), y_true)
    assert set(predict(np.where(np.arange(180) == 0, 5, -1))) == {5}


@pytest.mark.parametrize(("name", "max_error"), [("baron_mouse", 0.035), ("pbmc4k_2000g", 0.11)])
def test_real_data_error_and_calibration_are_bounded(shared_data, name, max_error):
    cells = anndata.read_h5ad(shared_data / f"cells/{name}.h5ad")
    y_true = cells.obs["label"].astype(str)
    confidence, correct = [], []
    for seed in range(3):
        given = np.isin(np.arange(len(y_true)), sample_train_indices(len(y_true), 0.1, seed))
        cells.obs["given"] = y_true.where(given)
        annotate(cells, "given")
        confidence.extend(cells.obs["celltaxa_confidence"][~given])
        correct.extend((cells.obs["celltaxa_best_guess"].astype(str) == y_true)[~given])
    assert 1 - np.mean(correct) < max_error
    assert compute_calibration_error(confidence, correct) < 0.03


def predict_from_labels(cells, select_labelled):
    """Embed without labels, as the workflow's comparison does, then predict."""
    no_labels = np.full(cells.n_obs, None)
    embedded = embedding.embed_sample(
        Sample("cells", cells.X, cells.obs_names, cells.var, no_labels)
    )
    y_true = cells.obs["y_true"].to_numpy()[embedded.cell_indices]
    classifier = SemiSupervisedClassifier(np.where(select_labelled(y_true), y_true, None))
    return y_true, calibrate_output(classifier.score_cells(embedded), embedded)


def test_single_class_detects_other_types_as_novel():
    def select_five_cells(y_true):
        return (y_true == "type1") & (np.cumsum(y_true == "type1") <= 5)

    y_true, prediction = predict_from_labels(simulate_cells(), select_five_cells)
    assert prediction.probabilities.tolist() == [[1]] * len(y_true)
    assert np.mean(prediction.is_unknown == (y_true != "type1")) > 0.97
    assert np.mean(np.abs(prediction.novelty - (y_true != "type1"))) < 0.1


@pytest.mark.parametrize("is_balanced", [False, True])
def test_labels_and_novelty_apply_outside_sketch(monkeypatch, is_balanced):
    monkeypatch.setattr(embedding, "_SKETCH_SIZE_RANGE", (200, 200))

    def select_last_cells(y_true):
        from_end = (
            compute_rank_in_class(y_true[::-1])[::-1]
            if is_balanced
            else np.arange(len(y_true))[::-1] / 12
        )
        return (from_end < 5) & (y_true != "type3")

    y_true, prediction = predict_from_labels(simulate_cells((400, 150, 60, 90)), select_last_cells)
    is_known = y_true != "type3"
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1, rtol=1e-4)
    assert (
        np.mean((prediction.classes[prediction.probabilities.argmax(axis=1)] == y_true)[is_known])
        > 0.99
    )
    assert np.mean(prediction.is_unknown != is_known) > 0.97


@pytest.mark.slow
@pytest.mark.parametrize(("name", "max_error"), [("baron_mouse", 0.035), ("enge", 0.08)])
def test_real_data_error_with_five_labels_per_class(shared_data, name, max_error):
    cells = anndata.read_h5ad(shared_data / f"studies/pancreas/{name}.h5ad")
    cells.obs["y_true"] = cells.obs["label"].astype(str)
    y_true, prediction = predict_from_labels(
        cells, lambda y_true: compute_rank_in_class(y_true) < 5
    )
    assert (
        np.mean(prediction.classes[prediction.probabilities.argmax(axis=1)] != y_true) < max_error
    )
