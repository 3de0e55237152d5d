"""Compare `celltaxa classify` with class-weighted trees, and with the paper's BMSF-SVC.

    python benchmarks/classify.py DATA_DIRECTORY            # about two minutes
    python benchmarks/classify.py DATA_DIRECTORY --paper    # the paper's methods: about twenty

The method was designed on these tracings, with these sources held out. The table of NeuroMorpho's
published features had no part in the design.
"""

import logging
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from neuron_datasets import extract_tracings, read_labelled_neurons, split_by_group, write_results
from sklearn.ensemble import ExtraTreesClassifier

import celltaxa
from celltaxa.feature_selection.svc.tuned import fit_predict_svc
from celltaxa.model_selection.folds import Fold, build_grouped_folds, build_stratified_folds
from celltaxa.neurons.classifiers.feature_masks import get_robust_mask
from celltaxa.neurons.classifiers.model import predict
from celltaxa.neurons.loading import read_neurons

FOLD_COUNT, BOOTSTRAP_COUNT, MIN_TABLE_CLASS_SIZE = 5, 4000, 50
CELLTAXA = "celltaxa"

Method = tuple[Callable[..., np.ndarray], pd.DataFrame]


def predict_bmsf_svc(
    train: pd.DataFrame, labels: np.ndarray, test: pd.DataFrame, seed: int
) -> np.ndarray:
    selector = celltaxa.BMSF(random_state=seed, retune=False, max_loss=None, verbose=False)
    selected_mask = selector.fit(train, labels).support_
    return fit_predict_svc(train.loc[:, selected_mask], labels, test.loc[:, selected_mask], seed)


def predict_extra_trees(
    train: pd.DataFrame, labels: np.ndarray, test: pd.DataFrame, seed: int
) -> np.ndarray:
    forest = ExtraTreesClassifier(min_samples_leaf=2, class_weight="balanced", random_state=seed)
    return forest.fit(train, labels).predict(test)


def compute_accuracies(
    methods: dict[str, Method], y_true: np.ndarray, splits: list[list[Fold]]
) -> pd.DataFrame:
    """Return each neuron's accuracy over the repeats, by method, indexed by its label."""
    accuracies = {name: np.zeros(len(y_true)) for name in methods}
    for name, (method, table) in methods.items():
        for seed, folds in enumerate(splits):
            for train, test in folds:
                y_pred = method(table.iloc[train], y_true[train], table.iloc[test], seed)
                accuracies[name][test] += (y_pred == y_true[test]) / len(splits)
    return pd.DataFrame(accuracies, index=y_true)


def summarise_errors(split: str, accuracies: pd.DataFrame) -> list[dict[str, object]]:
    """Return errors in percent, and each balanced error minus celltaxa's with a bootstrap CI."""
    rows = []
    for name in accuracies:
        recalls = 100 * accuracies[name].groupby(level=0).mean()
        row = {"split": split, "method": name, "neurons": len(accuracies)}
        row |= {
            "balanced_error": 100 - recalls.mean(),
            "error": 100 - 100 * accuracies[name].mean(),
        }
        if CELLTAXA in accuracies:
            resample = np.random.default_rng(0).choice
            differences = (100 * (accuracies[CELLTAXA] - accuracies[name])).groupby(level=0)
            means = [
                resample(
                    class_differences.to_numpy(), (BOOTSTRAP_COUNT, len(class_differences))
                ).mean(axis=1)
                for _, class_differences in differences
            ]
            low, high = np.percentile(np.mean(means, axis=0), [2.5, 97.5])
            row |= {"excess": differences.mean().mean(), "excess_low": low, "excess_high": high}
        rows.append(row | recalls.add_prefix("recall_").to_dict())
    return rows


def evaluate_on_tracings(
    neurons: pd.DataFrame, methods: dict[str, Method], repeat_count: int
) -> pd.DataFrame:
    y_true = neurons["label"].to_numpy(str)
    by_source = compute_accuracies(
        methods, y_true, [split_by_group(neurons["source_repo"])] * min(repeat_count, 3)
    )
    at_random = compute_accuracies(
        methods,
        y_true,
        [build_stratified_folds(y_true, FOLD_COUNT, seed) for seed in range(repeat_count)],
    )
    return pd.DataFrame(
        summarise_errors("random", at_random)
        + summarise_errors("by source", by_source)
        + summarise_errors("by source, shared types", by_source[neurons["shared"].to_numpy()])
    )


def evaluate_on_published_features(data_directory: Path) -> pd.DataFrame:
    """The table names no archive, so whole brain regions are held out instead."""
    table = pd.read_csv(data_directory / "neurons" / "nmo_21features_labelled.csv.gz")
    class_pattern = (
        "pyramidal|granule|medium spiny|basket|stellate|motoneuron|ganglion|nitrergic|martinotti"
    )
    table["kind"] = table["cell_type"].str.lower().str.extract(f"({class_pattern})")
    # A region's layers and parts are listed in any order.
    table["region"] = table["brain_region"].map(lambda text: str(sorted(str(text).split("/"))))
    regions_by_class = table.groupby("kind")["region"]
    table = table[
        (regions_by_class.transform("size") >= MIN_TABLE_CLASS_SIZE)
        & (regions_by_class.transform("nunique") > 1)
    ]
    features = read_neurons(table.reset_index(drop=True)).features
    y_true, methods = (
        table["kind"].to_numpy(str),
        {CELLTAXA: (predict, features), "trees": (predict_extra_trees, features)},
    )
    splits = {
        "by region": build_grouped_folds(y_true, table["region"], FOLD_COUNT, 0),
        "random": build_stratified_folds(y_true, FOLD_COUNT, 0),
    }
    return pd.DataFrame(
        row
        for name, folds in splits.items()
        for row in summarise_errors(name, compute_accuracies(methods, y_true, [folds]))
    )


def main(data_directory: Path, run_paper_methods: bool) -> None:
    neurons = read_labelled_neurons(data_directory)
    with extract_tracings(data_directory) as scratch_directory:
        files = [scratch_directory / file for file in neurons["file"]]
        measurements = celltaxa.measure(files, principal_axes=True)
        descriptors = read_neurons(files).features
    if run_paper_methods:
        functions = measurements.drop(columns="file")
        paper_methods = {
            "SVC on all 43 functions": (fit_predict_svc, functions),
            "BMSF-SVC": (predict_bmsf_svc, functions),
        }
        write_results(
            "classify_paper", evaluate_on_tracings(neurons, paper_methods, repeat_count=10)
        )
        return
    methods: dict[str, Method] = {
        CELLTAXA: (predict, descriptors),
        "celltaxa on L-Measure's table": (predict, read_neurons(measurements).features),
        "trees": (predict_extra_trees, descriptors),
        "trees on the portable descriptors": (
            predict_extra_trees,
            descriptors.loc[:, get_robust_mask(descriptors.columns)],
        ),
    }
    write_results("classify", evaluate_on_tracings(neurons, methods, repeat_count=2))
    write_results("classify_published", evaluate_on_published_features(data_directory))


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    main(Path(sys.argv[1]), "--paper" in sys.argv[2:])
