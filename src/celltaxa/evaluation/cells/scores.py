"""Score predictions on cells: by run, by trial and by class, with each method's cost."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices
from celltaxa.evaluation.cells.predictions import Predictions, Run
from celltaxa.evaluation.cells.results import CellResults
from celltaxa.evaluation.cells.trials import Trials
from celltaxa.labels.unlabelled import UNKNOWN
from celltaxa.model_selection.metrics import compute_classification_scores

Row = dict[str, Any]

SCORE_COLUMNS = ["accuracy", "accuracy_all", "balanced_accuracy", "macro_f1"]
SCORE_DECIMALS = 6

_KEY_COLUMNS = ["dataset", "split", "method"]
_COLUMNS_BY_TABLE = {
    "scores": ["trial", "cells", "untaught", *SCORE_COLUMNS],
    "recall": ["label", "cells", "recall"],
    "confusion": ["label", "predicted", "cells"],
    "costs": ["seconds", "peak_mb"],
}


def score_runs(
    predictions: Predictions, trials: Trials, epoch_counts: Sequence[int]
) -> pd.DataFrame:
    """Return one row for each run. A run without epochs is repeated for each of `epoch_counts`."""
    rows = []
    for run, y_pred in predictions.predicted.items():
        test_mask = ~trials.get_train_mask(run)
        row = run._asdict() | compute_classification_scores(
            trials.class_codes[test_mask], y_pred[test_mask]
        )
        row["accuracy_all"] = np.mean(trials.class_codes == y_pred)
        rows += [
            row | {"epochs": count} for count in ([run.epochs] if run.epochs else epoch_counts)
        ]
    return pd.DataFrame(rows)


def score_splits(
    results: CellResults, epoch_count: int, levels_by_method: Mapping[str, Collection[int]]
) -> dict[str, pd.DataFrame]:
    """Return the tables `scores`, `recall`, `confusion` and `costs`, over all splits.

    Each method is scored at its first label fraction and at `epoch_count`. Its scores are averaged
    over the values of `Run.level` in `levels_by_method`; the default is level 0.
    """
    rows: dict[str, list[Row]] = {name: [] for name in _COLUMNS_BY_TABLE}
    for split, trials in results.trials.items():
        for method_config in results.method_configs:
            predictions = results.predictions[split].get(method_config["run"])
            if method_config["cell_order"] != "file" or predictions is None:
                continue
            method = method_config["method"]
            y_pred_by_run = {
                run: y_pred
                for run, y_pred in predictions.predicted.items()
                if run.label_fraction in (0, method_config["label_fractions"][0])
                and run.epochs in (0, epoch_count)
                and run.level in levels_by_method.get(method, [0])
            }
            keys = {"dataset": results.dataset, "split": split, "method": method}
            rows["scores"] += [keys | row for row in _score_trials(trials, y_pred_by_run)]
            for table_name, row in _score_classes(trials, y_pred_by_run):
                rows[table_name].append(keys | row)
            if predictions.peak_mb:
                cost = {"seconds": round(predictions.seconds, 3), "peak_mb": predictions.peak_mb}
                rows["costs"].append(keys | cost)
    return {
        name: pd.DataFrame(rows[name], columns=_KEY_COLUMNS + columns).round(SCORE_DECIMALS)
        for name, columns in _COLUMNS_BY_TABLE.items()
    }


def _score_trials(trials: Trials, y_pred_by_run: Mapping[Run, Indices]) -> Iterator[Row]:
    """Yield one row for each trial, with the mean over that trial's runs."""
    rows_by_trial: dict[str, list[Row]] = {}
    for run, y_pred in y_pred_by_run.items():
        train_mask = trials.get_train_mask(run)
        y_true, y_test_pred = trials.class_codes[~train_mask], y_pred[~train_mask]
        is_train_class = np.isin(y_true, trials.class_codes[train_mask])
        # A class that a random sample misses counts against the method. One that the training
        # groups lack cannot be learnt, so its cells count only in `accuracy_all`.
        scored_mask = is_train_class | (not trials.is_grouped)
        row = {"cells": len(y_true), "untaught": np.sum(~is_train_class)}
        row |= (
            compute_classification_scores(y_true[scored_mask], y_test_pred[scored_mask])
            if scored_mask.any()
            else {}
        )
        is_correct = y_true == y_test_pred if trials.is_grouped else trials.class_codes == y_pred
        row["accuracy_all"] = np.mean(is_correct)
        rows_by_trial.setdefault(trials.get_trial_name(run), []).append(row)
    for trial_name, rows in rows_by_trial.items():
        means = {key: np.mean([row.get(key, np.nan) for row in rows]) for key in SCORE_COLUMNS}
        yield {"trial": trial_name} | rows[0] | means


def _score_classes(
    trials: Trials, y_pred_by_run: Mapping[Run, Indices]
) -> Iterator[tuple[str, Row]]:
    """Yield the rows of `recall` and `confusion`, pooled over the test cells of all runs."""
    names = [*trials.class_names, UNKNOWN]
    confusion = np.zeros((len(names), len(names)), dtype=int)
    for run, y_pred in y_pred_by_run.items():
        test_mask = ~trials.get_train_mask(run)
        np.add.at(confusion, (trials.class_codes[test_mask], y_pred[test_mask]), 1)
    class_sizes = confusion.sum(axis=1)
    for code in np.flatnonzero(class_sizes):
        recall = confusion[code, code] / class_sizes[code]
        yield "recall", {"label": names[code], "cells": class_sizes[code], "recall": recall}
    for true_code, predicted_code in np.argwhere(confusion):
        labels = {"label": names[true_code], "predicted": names[predicted_code]}
        yield "confusion", labels | {"cells": confusion[true_code, predicted_code]}
