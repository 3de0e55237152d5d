"""Run feature selectors and classifiers on each split of a dataset of neurons.

A selector is a scikit-learn selector class. A classifier is a function
`predict(train_features, train_labels, test_features, seed)`. Neither receives a test label.
"""

import logging
import pkgutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from celltaxa.evaluation.neurons.splits import Split, SplitPlan

log = logging.getLogger(__name__)

MethodConfig = Mapping[str, Any]
"""`name`, `target` as `module:name`, and `settings`: the target's keyword arguments."""

Record = dict[str, Any]


def run_selector(
    features: pd.DataFrame, plan: SplitPlan, selector: MethodConfig, threads: int = 1
) -> list[Record]:
    """Return the features that `selector` selects on each split's training rows."""
    labels = np.array(plan["labels"])
    return [
        get_run_key(split, selector["name"])
        | select_features(features, labels, split, selector, threads)
        for split in log_progress(plan["splits"])
    ]


def run_classifiers(
    features: pd.DataFrame,
    plan: SplitPlan,
    selections: Sequence[Record] | None,
    classifiers: Sequence[MethodConfig],
) -> list[Record]:
    """Return each classifier's predictions on each split. `selections=None` uses all features."""
    labels, records = np.array(plan["labels"]), []
    for index, split in enumerate(log_progress(plan["splits"])):
        selection: Record = (
            selections[index] if selections else {"selector": "all", "features": list(features)}
        )
        selected_features = features[selection["features"]]
        records += [
            get_run_key(split, selection["selector"])
            | {
                "classifier": classifier["name"],
                "n_features": selected_features.shape[1],
                "predicted": predict_test_labels(selected_features, labels, split, classifier),
            }
            for classifier in classifiers
        ]
    return records


def select_features(
    features: pd.DataFrame, labels: np.ndarray, split: Split, config: MethodConfig, threads: int
) -> Record:
    """Fit a selector on the training rows of `split`. Return its `features` and `history`."""
    selector = pkgutil.resolve_name(config["target"])(**config["settings"])
    optional_params = {"random_state": split["seed"], "n_jobs": threads, "verbose": False}
    supported_keys = optional_params.keys() & selector.get_params()
    selector.set_params(**{key: optional_params[key] for key in supported_keys})
    selector.fit(features.iloc[split["train"]], labels[split["train"]])
    names = features.columns
    history = [
        asdict(step)
        | {
            "kept": [names[column] for column in step.kept],
            "effects": {names[column]: effect for column, effect in step.effects.items()},
        }
        for step in getattr(selector, "history_", [])
    ]
    return {"features": names[selector.get_support()].tolist(), "history": history}


def predict_test_labels(
    features: pd.DataFrame, labels: np.ndarray, split: Split, config: MethodConfig
) -> list:
    """Fit a classifier on the training rows of `split`, and predict its test rows."""
    y_pred = pkgutil.resolve_name(config["target"])(
        features.iloc[split["train"]],
        labels[split["train"]],
        features.iloc[split["test"]],
        split["seed"],
        **config["settings"],
    )
    return np.asarray(y_pred).tolist()


def get_run_key(split: Split, selector_name: str) -> Record:
    return {"scheme": split["scheme"], "replicate": split["replicate"], "selector": selector_name}


def log_progress(splits: Iterable[Split]) -> Iterator[Split]:
    """Yield each split after logging its name."""
    for split in splits:
        log.info("Split %s %d", split["scheme"], split["replicate"])
        yield split
