"""Synthetic score tables with configurable means, in the workflow's output format."""

import pandas as pd
import yaml
from workflow_runs import CHECKOUT


def read_bundled_yaml(path):
    return yaml.safe_load((CHECKOUT / path).read_text())


PUBLISHED_SCAFG, PUBLISHED_BMSF = (
    read_bundled_yaml(f"config/published_{paper}.yaml") for paper in ("scafg", "bmsf")
)
CELL_METHODS = read_bundled_yaml("workflow/cell_methods.yaml")
TITLES = {
    name: method["title"]
    for methods in (CELL_METHODS, *read_bundled_yaml("workflow/neuron_methods.yaml").values())
    for name, method in methods.items()
}
_SHAPE = {"cells": 460, "genes": 1400, "classes": 4}
NING_METADATA = {"dataset": "ning_subset", "expected": _SHAPE, **_SHAPE}
_DEFAULT_MEANS = {
    "scafg_directed": 97,
    "gcn_directed": 95,
    "order_only": 97,
    "majority": 46,
    "scafg": 46,
    "label_propagation": 50,
    "label_spreading": 54,
    "self_training": 60,
    "celltaxa": 83,
}
_NOISE = (-0.002, 0, 0.002)


def create_cell_scores(dataset, higher_k_mean=97, **means):
    """Return accuracy.tsv and by_fusion.tsv."""
    runs = [(method, "file", mean) for method, mean in (_DEFAULT_MEANS | means).items()]
    accuracy = pd.DataFrame(
        [
            (dataset, method, order, 0.1, epochs, seed, (mean + epochs - 75) / 100 + noise)
            for method, order, mean in [*runs, ("scafg_directed", "shuffled", 34)]
            for epochs in (50, 75)
            for seed, noise in enumerate(_NOISE)
        ],
        columns=["dataset", "method", "cell_order", "label_fraction", "epochs", "seed", "accuracy"],
    )
    accuracy = accuracy.assign(accuracy_all=accuracy.accuracy, macro_f1=0.5)
    directed = accuracy[accuracy.method == "scafg_directed"]
    fused = directed.assign(accuracy_all=directed.accuracy_all + (higher_k_mean - 97) / 100)
    return accuracy, pd.concat([fused.assign(k=3), fused.assign(k=4)])


def create_neuron_scores(dataset, means):
    """Return accuracy.tsv, where BMSF scores highest unless `means` overrides that."""
    rows = [
        (dataset, selector, classifier, replicate, mean / 100 + noise)
        for selector, by_classifier in PUBLISHED_BMSF["table4"].items()
        for classifier in by_classifier
        for mean in [means.get((selector, classifier), 98 if selector == "bmsf" else 90)]
        for replicate, noise in enumerate(_NOISE)
    ]
    table = pd.DataFrame(
        rows, columns=["dataset", "selector", "classifier", "replicate", "accuracy"]
    )
    return table.assign(balanced_accuracy=table.accuracy, n_features=8, majority_rate=0.5)
