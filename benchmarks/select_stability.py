"""Measure the agreement of `celltaxa select` between seeds, and that of single BMSF runs.

    python benchmarks/select_stability.py DATA_DIRECTORY [TABLE...]

`cancer` and `wine` come with scikit-learn and take two minutes. `neurons`, on which the rule was
designed, takes about five. Agreement is the mean Jaccard index between seeds.
"""

import logging
import sys
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from neuron_datasets import write_results
from sklearn.datasets import load_breast_cancer, load_wine

from celltaxa import BMSF
from celltaxa.feature_selection.stability import select_stable_features
from celltaxa.neurons.column_filters import POSE_DEPENDENT, SAMPLING_DEPENDENT
from celltaxa.neurons.loading import read_neurons

SEEDS = (0, 1000, 2000)


def load_dataset(name: str, data_directory: Path) -> tuple[pd.DataFrame, np.ndarray]:
    if name == "neurons":
        table = data_directory / "neurons" / "lmeasure_43features.csv.gz"
        neurons = read_neurons(
            table, "label", excluded_reasons=(POSE_DEPENDENT, SAMPLING_DEPENDENT)
        )
        return neurons.features, neurons.labels
    features, labels = {"cancer": load_breast_cancer, "wine": load_wine}[name](
        return_X_y=True, as_frame=True
    )
    return features, labels.to_numpy()


def compute_mean_jaccard(masks: list[np.ndarray]) -> float:
    return 100 * np.mean([(a & b).sum() / (a | b).sum() for a, b in combinations(masks, 2)])


def measure_stability(name: str, features: pd.DataFrame, labels: np.ndarray) -> dict[str, object]:
    single_run_masks = [
        BMSF(random_state=seed, n_jobs=-1).fit(features, labels).support_ for seed in SEEDS
    ]
    start, selector = time.process_time(), BMSF(cv=5, verbose=False)
    selections = [
        select_stable_features(selector, features, labels, None, None, seed) for seed in SEEDS
    ]
    accuracy = 100 * np.mean([selection.scores["accuracy"] for selection in selections], axis=0)
    return {
        "table": name,
        "rows": len(features),
        "features": features.shape[1],
        "chosen": np.mean([selection.support_mask.sum() for selection in selections]),
        "agreement": compute_mean_jaccard([selection.support_mask for selection in selections]),
        "agreement_of_single_runs": compute_mean_jaccard(single_run_masks),
        "accuracy": accuracy[0],
        "accuracy_with_all": accuracy[1],
        "cpu_seconds": (time.process_time() - start) / len(SEEDS),
    }


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    names = sys.argv[2:] or ["cancer", "wine", "neurons"]
    rows = [measure_stability(name, *load_dataset(name, Path(sys.argv[1]))) for name in names]
    write_results("select_stability", pd.DataFrame(rows))
