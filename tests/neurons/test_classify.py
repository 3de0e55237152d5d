import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from neuron_samples import apply_random_isometry, format_swc, renumber_nodes
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.class_weight import compute_sample_weight

import celltaxa
from celltaxa.cli.main import main
from celltaxa.datasets.simulated_neurons import write_simulated_neurons
from celltaxa.errors import InputError
from celltaxa.model_selection.metrics import (
    compute_calibration_error,
    compute_classification_scores,
)
from celltaxa.neurons import api
from celltaxa.neurons.classifiers import distances, kernel_ridge
from celltaxa.neurons.classifiers.model import predict
from celltaxa.neurons.classifiers.scaling import FeatureScaler


def generate_blobs(row_count, seed=0, separation=2.0):
    """Return three overlapping classes, one rare, with noise features and missing values."""
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, row_count, p=[0.75, 0.2, 0.05])
    values = rng.normal(size=(row_count, 12)) + separation * np.eye(3, 12)[codes]
    values[rng.random(values.shape) < 0.02] = np.nan
    return pd.DataFrame(values), np.array(["a", "b", "c"], dtype=object)[codes]


def classify_with_first_labelled(features, labels, labelled_count):
    partial_labels = np.where(np.arange(len(labels)) < labelled_count, labels, None)
    features = features.rename(index="n{}".format, columns="f{}".format)
    result = api.classify(features.assign(label=partial_labels))
    return result.table(), result.reference.recall


def run_classify(source, labels, output_path, *options):
    arguments = ["classify", source, "--labels", labels, "--out", output_path, *options]
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return pd.read_csv(output_path, keep_default_na=False)


@pytest.fixture(scope="module")
def simulated_dataset(tmp_path_factory):
    """A directory of 150 neurons, their true labels, and a table that labels the first 100."""
    directory = tmp_path_factory.mktemp("neurons")
    y_true = write_simulated_neurons(directory, seed=1)
    y_true.head(100).to_csv(directory / "some.csv", index=False)
    return directory, y_true["label"], directory / "some.csv"


def test_kernel_scores_match_sklearn_kernel_ridge():
    features, labels = generate_blobs(260)
    train, test = np.split(features.to_numpy(), [200])
    codes = np.unique(labels[:200], return_inverse=True)[1]
    scaler = FeatureScaler(train, codes)
    reference = KernelRidge(alpha=0.3, kernel="precomputed").fit(
        rbf_kernel(scaler.transform(train), gamma=1) + 1,
        np.eye(3)[codes],
        compute_sample_weight("balanced", codes),
    )
    expected = reference.predict(
        rbf_kernel(scaler.transform(test), scaler.transform(train), gamma=1) + 1
    )
    np.testing.assert_allclose(
        kernel_ridge.KernelScorer(scaler.transform(train), codes, 3).compute_scores(
            scaler.transform(test)
        )[0],
        expected,
        atol=1e-8,
    )


def test_landmark_predictions_approximate_exact_predictions(monkeypatch):
    features, labels = generate_blobs(1500)
    exact = predict(features[:1000], labels[:1000], features[1000:])
    monkeypatch.setattr(kernel_ridge, "_MAX_LANDMARKS", 200)
    monkeypatch.setattr(distances, "_CHUNK_ROWS", 300)
    assert np.mean(predict(features[:1000], labels[:1000], features[1000:]) == exact) > 0.97


@pytest.mark.parametrize("seed", range(3))
def test_confidence_and_recall_are_calibrated(seed):
    features, labels = generate_blobs(5000, seed)
    predictions, classes = classify_with_first_labelled(features, labels, 800)
    is_correct = (predictions["best_guess"] == labels)[800:]
    assert compute_calibration_error(predictions["confidence"][800:], is_correct) < 0.04
    recall = is_correct.groupby(labels[800:]).mean().to_numpy()
    assert (
        np.abs(recall - classes["recall"]) < classes["recall_high"] - classes["recall_low"]
    ).all()
    assert recall.min() > 0.6


def test_random_labels_give_low_confidence():
    rng = np.random.default_rng(0)
    predictions, classes = classify_with_first_labelled(
        pd.DataFrame(rng.normal(size=(400, 500))), rng.choice(["a", "b"], 400), 200
    )
    assert predictions["confidence"][200:].mean() < 0.6
    assert classes["recall"].mean() < 0.6


def test_predictions_are_invariant_to_row_and_column_order():
    features, labels = generate_blobs(300)
    labels[150:], order = None, np.random.default_rng(1).permutation(300)
    original = classify_with_first_labelled(features, labels, 300)[0]
    shuffled = classify_with_first_labelled(features.iloc[order, ::-1], labels[order], 300)[0]
    pd.testing.assert_frame_equal(shuffled, original.iloc[order].reset_index(drop=True), atol=2e-4)


def test_mislabelled_row_is_kept_and_flagged():
    features, labels = generate_blobs(300, separation=6)
    mislabelled_row = np.flatnonzero((labels == "b") & features.notna().all(axis=1))[0]
    labels[mislabelled_row] = "a"
    predictions = classify_with_first_labelled(features, labels, 300)[0]
    assert predictions["label"].tolist() == labels.tolist()
    assert predictions["reason"][mislabelled_row] == "the given label looks wrong: it resembles b"
    assert (predictions["reason"] != "").sum() <= 3


def test_classify_accepts_singleton_classes():
    features = pd.DataFrame({"x": [1, 9, 1.2, 8.5], "empty": np.nan, "constant": 0.0})
    predictions, classes = classify_with_first_labelled(features, np.array(["a", "b", "a", "b"]), 2)
    assert predictions["best_guess"].tolist() == ["a", "b", "a", "b"]
    assert classes["recall"].isna().all()


@pytest.mark.parametrize(
    ("labels", "message"), [(["a"] * 600, "Two or more"), (range(600), "limit")]
)
def test_classify_rejects_invalid_class_count(labels, message):
    with pytest.raises(InputError, match=message):
        classify_with_first_labelled(generate_blobs(600)[0], np.array(list(map(str, labels))), 600)


def test_size_outlier_is_detected_without_length_columns():
    features, labels = generate_blobs(200)
    features = np.exp(features / 3)
    features.iloc[-1, :6] *= 1000
    predictions = classify_with_first_labelled(features, labels, 100)[0]
    assert np.flatnonzero(predictions["label"] == "unknown").tolist() == [199]


def test_classify_command_labels_directory(simulated_dataset, tmp_path):
    directory, y_true, label_path = simulated_dataset
    table = run_classify(
        directory, label_path, tmp_path / "out.csv", "--classes", tmp_path / "classes.csv"
    )
    assert list(table) == ["file", "label", "best_guess", "confidence", "source", "reason"]
    assert table["source"].tolist() == ["given"] * 100 + ["predicted"] * 50
    assert table["label"][:100].tolist() == y_true[:100].tolist()
    assert (
        compute_classification_scores(y_true[100:], table["label"][100:])["balanced_accuracy"] > 0.7
    )
    classes = pd.read_csv(tmp_path / "classes.csv", index_col="label")
    assert classes["labelled"].to_dict() == y_true[:100].value_counts().to_dict()


@pytest.mark.parametrize("as_table", [False, True])
def test_labels_are_invariant_to_pose_and_node_order(simulated_dataset, tmp_path, as_table):
    directory, _, label_path = simulated_dataset
    rng, transformed_directory = np.random.default_rng(0), tmp_path / "moved"
    transformed_directory.mkdir()
    for file in sorted(directory.glob("*.swc")):
        rows = renumber_nodes(apply_random_isometry(np.loadtxt(file), rng), rng)
        (transformed_directory / file.name).write_text(format_swc(rows.round(4)))
    results = []
    for source in (directory, transformed_directory):
        if as_table:
            celltaxa.measure(source).to_csv(tmp_path / "table.csv", index=False)
        results.append(
            run_classify(
                tmp_path / "table.csv" if as_table else source, label_path, tmp_path / "o.csv"
            )
        )
    assert results[0]["label"].tolist() == results[1]["label"].tolist()
    np.testing.assert_allclose(results[0]["confidence"], results[1]["confidence"], atol=0.05)


def test_size_outliers_and_invalid_files_are_unknown(simulated_dataset, tmp_path):
    directory = shutil.copytree(simulated_dataset[0], tmp_path / "cells")
    rows = np.loadtxt(directory / "simulated_150.swc")
    (directory / "x_mm.swc").write_text(format_swc(rows * [1, 1, 1e-3, 1e-3, 1e-3, 1e-3, 1]))
    (directory / "x_nm.swc").write_text(format_swc(rows * [1, 1, 1e3, 1e3, 1e3, 1, 1]))
    (directory / "y_soma.swc").write_text(format_swc(rows[:3]))
    (directory / "z_broken.swc").write_text(format_swc(rows[1:]))
    table = run_classify(directory, simulated_dataset[2], tmp_path / "out.csv")
    assert (table["label"][:150] == "unknown").sum() <= 2
    assert (table["label"][150:] == "unknown").all()
    assert "unknown" not in set(table["best_guess"])
    for reason, expected_text in zip(
        table["reason"][150:], ["units", "units", "too few", "line 1: missing"], strict=True
    ):
        assert expected_text in reason


def test_numeric_label_column_is_not_a_feature(tmp_path):
    features, labels = generate_blobs(200, separation=6)
    numeric_labels = pd.Series(labels).map({"a": "01", "b": "2", "c": "3"})
    features.add_prefix("f").assign(kind=numeric_labels[:120]).to_csv(
        tmp_path / "t.csv", index=False
    )
    run_classify(tmp_path / "t.csv", "kind", tmp_path / "out.csv")
    assert (pd.read_csv(tmp_path / "out.csv", dtype=str)["label"] == numeric_labels).mean() > 0.95


def test_classify_command_does_not_overwrite_labels(simulated_dataset):
    directory, _, label_path = simulated_dataset
    result = CliRunner().invoke(
        main, ["classify", str(directory), "--labels", str(label_path), "--out", str(label_path)]
    )
    assert "never overwritten" in result.output
