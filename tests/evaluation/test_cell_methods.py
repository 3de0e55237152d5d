import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn import metrics
from synthetic_results import CELL_METHODS

from celltaxa.cells.sample import Sample
from celltaxa.errors import InputError
from celltaxa.evaluation.cells.baselines import majority
from celltaxa.evaluation.cells.datasets import write_sample
from celltaxa.evaluation.cells.methods import load_unlabelled_cells, run_method
from celltaxa.evaluation.cells.predictions import Predictions, Run
from celltaxa.evaluation.cells.results import CellResults
from celltaxa.evaluation.cells.scores import score_runs, score_splits
from celltaxa.evaluation.cells.splits import sample_train_indices
from celltaxa.evaluation.cells.trials import Trials
from celltaxa.papers.scafg.similarity import apply_psinorm

METHODS = {
    name: method
    for name, method in CELL_METHODS.items()
    if "function" in method and name != "majority"
}
CLASS_CODES = np.random.default_rng(0).integers(0, 3, 150)


def simulate_counts():
    rng = np.random.default_rng(1)
    values = rng.poisson(rng.gamma(0.5, 400, (3, 200))[CLASS_CODES]).astype(np.float32)
    values[0] = 0
    return values


def predict_codes(method, values, class_codes, label_fraction=0.2):
    cells = AnnData(apply_psinorm(values) if method.get("reads") == "psinorm" else values)
    epoch_counts = [25] if method.get("iterates") else None
    trials = Trials(["a", "b", "c"], class_codes)
    runs = trials.list_runs([label_fraction], 1)
    (y_pred,) = run_method(cells, trials, runs, method["function"], epoch_counts).predicted.values()
    return y_pred


@pytest.mark.parametrize("name", METHODS)
def test_method_recovers_separable_classes_without_test_labels(name):
    y_pred = predict_codes(METHODS[name], simulate_counts(), CLASS_CODES)
    assert np.mean(y_pred == CLASS_CODES) > 0.95
    train_indices, permuted_codes = sample_train_indices(150, 0.2, 0), np.roll(CLASS_CODES, 1)
    permuted_codes[train_indices] = CLASS_CODES[train_indices]
    np.testing.assert_array_equal(
        predict_codes(METHODS[name], simulate_counts(), permuted_codes), y_pred
    )


@pytest.mark.parametrize("name", ["logistic_regression", "linear_svm"])
def test_linear_methods_accept_log_and_centred_values(name):
    log_values = np.log2(1 + simulate_counts())
    for values in (log_values, log_values - log_values.mean(axis=0)):
        assert np.mean(predict_codes(METHODS[name], values, CLASS_CODES) == CLASS_CODES) > 0.95


def test_single_class_training_set_predicts_that_class():
    y_pred = predict_codes(
        METHODS["linear_svm"], simulate_counts(), CLASS_CODES, label_fraction=0.001
    )
    assert set(y_pred) == set(CLASS_CODES[sample_train_indices(150, 0.001, 0)])


def test_loaded_cells_have_no_labels_or_original_names(tmp_path):
    cells = AnnData(simulate_counts(), obs={"label": CLASS_CODES.astype(str)})
    cells.obs_names = [f"class{label}_{index}" for index, label in enumerate(CLASS_CODES)]
    cells.write_h5ad(tmp_path / "cells.h5ad")
    assert "class" not in load_unlabelled_cells(str(tmp_path / "cells.h5ad")).obs.to_csv()
    assert "label" not in load_unlabelled_cells(str(tmp_path / "cells.h5ad")).obs


def test_training_indices_are_unique():
    assert len(set(sample_train_indices(150, 0.9, 0))) == 135


def test_majority_control_predicts_most_frequent_class():
    assert majority.fit(None)(np.array([0, 1, 1, 1, 2, 2, -1])).tolist() == [1] * 7


def create_results(split, trials, predictions, label_fraction):
    config = {"method": "m", "cell_order": "file", "run": "m", "label_fractions": [label_fraction]}
    return CellResults("d", [config], {split: trials}, {split: {"m": predictions}})


def test_accuracy_excludes_training_cells():
    trials, run, predictions = Trials(["a", "b", "c"], CLASS_CODES), Run(0.2, 0, 0), Predictions()
    predictions.add_run(
        run, np.where(trials.get_train_mask(run), CLASS_CODES, (CLASS_CODES + 1) % 3)
    )
    tables = score_splits(create_results("random", trials, predictions, 0.2), 1, {})
    for scores in (score_runs(predictions, trials, [1]), tables["scores"]):
        assert scores[["accuracy", "accuracy_all"]].to_numpy().tolist() == [[0, 0.2]]
    assert tables["confusion"].cells.sum() == tables["recall"].cells.sum() == 120


def test_hold_out_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    group_codes, y_pred = (
        np.where(CLASS_CODES == 2, 1, rng.integers(2, size=150)),
        np.roll(CLASS_CODES, 1),
    )
    trials, predictions = (
        Trials(["a", "b", "c"], CLASS_CODES, ["x", "y"], group_codes),
        Predictions(),
    )
    for run in trials.list_runs():
        predictions.add_run(run, y_pred)
    tables = score_splits(create_results("hold_out", trials, predictions, 0.1), 1, {})
    scored_mask = (group_codes == 1) & (CLASS_CODES != 2)
    row = tables["scores"].iloc[1]
    assert (row.trial, row.untaught) == ("y", np.sum(CLASS_CODES == 2))
    assert row.accuracy == pytest.approx(np.mean((y_pred == CLASS_CODES)[scored_mask]), abs=1e-6)
    recall = metrics.recall_score(CLASS_CODES, y_pred, average=None)
    assert tables["recall"].recall.tolist() == pytest.approx(recall, abs=1e-6)
    confusion = tables["confusion"].pivot(index="label", columns="predicted", values="cells")
    np.testing.assert_array_equal(confusion, metrics.confusion_matrix(CLASS_CODES, y_pred))


def test_write_sample_rejects_nan(tmp_path):
    values, genes = simulate_counts(), pd.DataFrame(index=range(200))
    values[-1, -1] = np.nan
    sample = Sample(
        "mine", values, pd.RangeIndex(150), genes, CLASS_CODES.astype(str).astype(object)
    )
    with pytest.raises(InputError, match="missing or infinite"):
        write_sample(sample, tmp_path / "cells.h5ad")
