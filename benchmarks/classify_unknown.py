"""Measure the confidence of `celltaxa classify`, and when it predicts `unknown`.

    python benchmarks/classify_unknown.py DATA_DIRECTORY    # about two minutes

The thresholds in neurons/classifiers/ were selected on these neurons, with other seeds. To retune
one, change it and compare these tables. All figures are percentages.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from neuron_datasets import (
    classify_queries,
    extract_tracings,
    read_labelled_neurons,
    split_by_group,
    write_results,
)

from celltaxa.model_selection.folds import Fold, build_stratified_folds
from celltaxa.model_selection.metrics import (
    compute_calibration_error,
    compute_classification_scores,
)
from celltaxa.neurons.loading import read_neurons

SEED = 11
OTHER_SOURCES = ("swc_other_producers/sigen_honeybee", "swc_other_producers/hemibrain_navis")
OTHER_SOURCES += ("swc_other_producers/allen", "swc_reference")


def predict_folds(features: pd.DataFrame, y_true: np.ndarray, folds: list[Fold]) -> pd.DataFrame:
    return pd.concat(
        classify_queries(features.iloc[train], y_true[train], features.iloc[query]).assign(
            y_true=y_true[query]
        )
        for train, query in folds
    )


def evaluate_confidence(neurons: pd.DataFrame, features: pd.DataFrame) -> pd.DataFrame:
    y_true, all_rows = neurons["label"].to_numpy(object), np.arange(len(neurons))
    sampled_rows = [
        neurons.groupby("label").sample(5, random_state=seed).index for seed in range(5)
    ]
    designs = {
        "the other sources": split_by_group(neurons["source_repo"]),
        "80% at random": build_stratified_folds(y_true, 5, SEED),
        "50% at random": build_stratified_folds(y_true, 2, SEED),
        "10% at random": [fold[::-1] for fold in build_stratified_folds(y_true, 10, SEED)[:5]],
        "5 of each type": [
            (train.to_numpy(), np.setdiff1d(all_rows, train)) for train in sampled_rows
        ],
    }
    tables = {name: predict_folds(features, y_true, folds) for name, folds in designs.items()}
    tables["the other sources, shared types"] = tables["the other sources"].sort_index()[
        neurons["shared"]
    ]
    rows = []
    for name, table in tables.items():
        is_correct, scores = (
            table["best_guess"] == table["y_true"],
            compute_classification_scores(table["y_true"], table["best_guess"]),
        )
        rates = {
            "error": 1 - scores["accuracy"],
            "balanced_error": 1 - scores["balanced_accuracy"],
            "calibration_error": compute_calibration_error(table["confidence"], is_correct),
            "unknown": (table["label"] == "unknown").mean(),
        }
        rows.append({"labelled": name} | {key: 100 * rate for key, rate in rates.items()})
    return pd.DataFrame(rows)


def evaluate_held_out_classes(features: pd.DataFrame, y_true: np.ndarray) -> pd.DataFrame:
    """Withhold all labels of one class at a time. The last design queries only that class."""
    first_fold, no_rows = build_stratified_folds(y_true, 5, SEED)[0], np.array([], int)
    designs = {
        "80%": first_fold,
        "50%": build_stratified_folds(y_true, 2, SEED)[0],
        "20%": first_fold[::-1],
        "all": (np.arange(len(y_true)), no_rows),
    }
    rows = []
    for name, (train, test) in designs.items():
        for held_out_class in np.unique(y_true):
            query = np.union1d(test, np.flatnonzero(y_true == held_out_class))
            table = predict_folds(
                features, y_true, [(train[y_true[train] != held_out_class], query)]
            )
            unknown_percent, is_novel = (
                100 * (table["label"] == "unknown"),
                table["y_true"] == held_out_class,
            )
            rows.append(
                (
                    name,
                    held_out_class,
                    is_novel.sum(),
                    unknown_percent[is_novel].mean(),
                    unknown_percent[~is_novel].mean(),
                )
            )
    table = pd.DataFrame(rows, columns=["others_labelled", "type", "neurons", "found", "false"])
    means = table.groupby("others_labelled", sort=False)[["found", "false"]].mean()
    return pd.concat([means.reset_index().assign(type="mean"), table])[table.columns]


def main(data_directory: Path) -> None:
    neurons = read_labelled_neurons(data_directory)
    y_true = neurons["label"].to_numpy(object)
    with extract_tracings(data_directory) as scratch_directory:
        files = [scratch_directory / file for file in neurons["file"]]
        features = read_neurons(files).features
        other_features = {
            Path(name).name: read_neurons(scratch_directory / name).features
            for name in OTHER_SOURCES
        }
        for scale in (0.001, 0.1, 10, 1000):
            other_features[f"scaled by {scale}"] = read_neurons(files[::12], scale=scale).features
    other_predictions = classify_queries(features, y_true, pd.concat(other_features))
    unknown_percent = (100 * (other_predictions["label"] == "unknown")).groupby(level=0, sort=False)
    write_results(
        "classify_others",
        unknown_percent.agg(neurons="size", unknown="mean").reset_index(names="set"),
    )
    write_results("classify_confidence", evaluate_confidence(neurons, features))
    write_results("classify_unknown", evaluate_held_out_classes(features, y_true))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(Path(sys.argv[1]))
