"""Write an external method's anonymised inputs for neurons, and read its predictions."""

from pathlib import Path

import numpy as np
import pandas as pd

from celltaxa.evaluation.blinding import Anonymizer
from celltaxa.evaluation.neurons.methods import Record, get_run_key
from celltaxa.evaluation.neurons.splits import Split, SplitPlan
from celltaxa.io.atomic_write import write_table


def write_external_inputs(features: pd.DataFrame, plan: SplitPlan, output_directory: str) -> None:
    """Write neurons.csv, and one labels file for each split."""
    anonymizer = Anonymizer("neuron", len(features))
    table = features.iloc[anonymizer.permutation].reset_index(drop=True)
    table.insert(0, "neuron", anonymizer.ids)
    write_table(table, Path(output_directory, "neurons.csv"))
    labels = np.array(plan["labels"], dtype=object)
    for split in plan["splits"]:
        train_indices = np.array(split["train"])
        anonymizer.write_train_labels(
            train_indices, labels, output_directory, _get_file_stem(split)
        )


def read_external_predictions(directory: str, plan: SplitPlan, method_name: str) -> list[Record]:
    """Return the records that `run_classifiers` would for a classifier on all features."""
    anonymizer, class_names = Anonymizer("neuron", len(plan["labels"])), sorted(set(plan["labels"]))
    return [
        get_run_key(split, "all")
        | {
            "classifier": method_name,
            "n_features": len(plan["features"]),
            "predicted": anonymizer.read_predictions(
                np.array(split["test"]), class_names, directory, _get_file_stem(split)
            ).tolist(),
        }
        for split in plan["splits"]
    ]


def _get_file_stem(split: Split) -> str:
    return f"{split['scheme']}-{split['replicate']}"
