"""The paper's hierarchy of binary classifiers: each class against the later ones (Table 6)."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from celltaxa.evaluation.neurons.methods import (
    MethodConfig,
    Record,
    log_progress,
    predict_test_labels,
    select_features,
)
from celltaxa.evaluation.neurons.splits import STRATIFIED, SplitPlan
from celltaxa.model_selection.metrics import compute_classification_scores

log = logging.getLogger(__name__)

_SCORE_COLUMNS = ["accuracy", "mcc", "recall", "balanced_accuracy", "majority_rate"]


def sort_classes(labels: Sequence[str], first_classes: Sequence[str]) -> list[str]:
    """Return `first_classes` (case-insensitive), then the other classes by decreasing size."""
    ranks = {name.casefold(): rank for rank, name in enumerate(first_classes)}
    sizes = Counter(labels)
    return sorted(
        sizes, key=lambda name: (ranks.get(name.casefold(), len(ranks)), -sizes[name], name)
    )


def run_hierarchy(
    features: pd.DataFrame,
    plan: SplitPlan,
    first_classes: Sequence[str],
    selector: MethodConfig,
    classifier: MethodConfig,
    threads: int = 1,
) -> list[Record]:
    """Select features and fit a classifier for each class against the later ones, on each split."""
    labels, records = np.array(plan["labels"]), []
    class_order = sort_classes(plan["labels"], first_classes)
    stratified_splits = [split for split in plan["splits"] if split["scheme"] == STRATIFIED]
    for depth, positive_class in enumerate(class_order[:-1]):
        log.info("%s against the later classes", positive_class)
        keep_mask, y_true = np.isin(labels, class_order[depth:]), labels == positive_class
        for full_split in log_progress(stratified_splits):
            split = full_split | {
                subset: [index for index in full_split[subset] if keep_mask[index]]
                for subset in ("train", "test")
            }
            if split["test"]:
                names = select_features(features, y_true, split, selector, threads)["features"]
                records.append(
                    {
                        "positive": positive_class,
                        "negative": class_order[depth + 1 :],
                        "replicate": split["replicate"],
                        "features": names,
                        "y_true": y_true[split["test"]].tolist(),
                        "predicted": predict_test_labels(
                            features[names], y_true, split, classifier
                        ),
                    }
                )
    return records


def score_hierarchy(records: Sequence[Record]) -> pd.DataFrame:
    """Return one row for each replicate of each binary classifier of `run_hierarchy`."""
    rows = [
        record | compute_binary_scores(np.array(record["y_true"]), np.array(record["predicted"]))
        for record in records
    ]
    columns = ["positive", "negative", "replicate", *_SCORE_COLUMNS, "features"]
    return pd.DataFrame(rows, columns=columns)


def compute_binary_scores(y_true: np.ndarray, y_pred: np.ndarray) -> dict[str, float]:
    """Score boolean predictions.

    The Matthews correlation coefficient is the Pearson correlation of `y_true` and `y_pred`, or 0
    if either is constant.
    """
    has_variance = y_true.std() > 0 and y_pred.std() > 0
    return compute_classification_scores(y_true, y_pred) | {
        "mcc": float(np.corrcoef(y_true, y_pred)[0, 1]) if has_variance else 0.0,
        "recall": float(y_pred[y_true].mean()) if y_true.any() else np.nan,
        "majority_rate": float(max(y_true.mean(), 1 - y_true.mean())),
    }
