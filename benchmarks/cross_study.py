"""The cross-study benchmark, as a config of the workflow: one transfer for each pair of studies.

python benchmarks/cross_study.py DATA_DIRECTORY > cross_study.yaml
celltaxa run --configfile cross_study.yaml --sdm conda
python benchmarks/cross_study.py DATA_DIRECTORY results/cells

The last line turns the run's recall by class into results/cross_study.tsv here. Without scANVI the
run takes half an hour on one core. `--config methods=celltaxa,linear_svm` needs no conda.
"""

import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import yaml
from cell_datasets import write_results

METHODS = ["celltaxa", "linear_svm", "celltypist", "singler", "symphony", "seurat", "scanvi"]
# Its own schedule is up to 400 epochs, which is too long for a CPU.
SCANVI = {
    "title": "scANVI",
    "command": "python {peers} --steps 1200 scanvi {cells} {labels} {out}",
    "conda": str(Path(__file__).resolve().parents[1] / "envs/peers/scanvi.yaml"),
}
MIN_CLASS_SIZE = 5


def build_transfer_configs(data_directory: Path) -> dict[str, dict]:
    study_directory = data_directory.resolve() / "studies"
    return {
        f"{Path(reference).name}-to-{Path(query).name}": {
            "source": {"path": f"{study_directory / query}.h5ad"},
            "labels": {"column": "label"},
            "drop_unlabelled": True,
            "reference": {"path": f"{study_directory / reference}.h5ad"},
        }
        for reference, query in pd.read_csv(study_directory / "pairs.tsv", sep="\t").to_numpy()
    }


def compute_error_rates(dataset_configs: dict[str, dict], results_directory: Path) -> pd.DataFrame:
    """Return error rates in percent, over the classes that the reference has."""
    rows = {}
    for name, dataset_config in dataset_configs.items():
        reference = anndata.read_h5ad(dataset_config["reference"]["path"], backed="r")
        reference_labels = reference.obs["label"]
        recall = pd.read_csv(results_directory / name / "recall.tsv", sep="\t")
        for method, class_rows in recall[recall.label.isin(reference_labels)].groupby("method"):
            error_rates = 100 * (1 - class_rows.recall)
            rows[name, method] = {
                "error": np.average(error_rates, weights=class_rows.cells),
                "balanced_error": error_rates[class_rows.cells >= MIN_CLASS_SIZE].mean(),
            }
    return pd.DataFrame(rows).T.rename_axis(["pair", "method"])


def main(data_directory: Path, results_directory: Path | None = None) -> None:
    dataset_configs = build_transfer_configs(data_directory)
    if results_directory:
        write_results(compute_error_rates(dataset_configs, results_directory), "cross_study")
    else:
        methods = {"methods": METHODS, "own_methods": {"scanvi": SCANVI}}
        yaml.safe_dump(
            {"only": list(dataset_configs), "cells": dataset_configs} | methods, sys.stdout
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
