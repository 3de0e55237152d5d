"""Compare CPU seconds to train and predict on one core with the times from annotate_peers.py.

OMP_NUM_THREADS=1 python benchmarks/annotate_speed.py DATA_DIRECTORY

celltaxa's time excludes imports and reading, and includes normalisation. annotate_peers.py times a
peer with its imports, so only the rows that were timed without them are directly comparable.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from cell_datasets import RESULTS_DIRECTORY, load_dataset, write_results

from celltaxa import annotate
from celltaxa.evaluation.cells.splits import sample_train_indices

DATASETS = ("baron_mouse", "baron_h1", "pbmc4k_2000g", "simulated_2000", "simulated_10000")
LABEL_FRACTION = 0.1
DRAW_COUNT = 5


def time_annotate(data_directory: Path, name: str) -> float:
    """Return the median CPU seconds over draws."""
    adata, cpu_seconds = load_dataset(data_directory, name), []
    for draw in range(DRAW_COUNT):
        labelled_indices = sample_train_indices(adata.n_obs, LABEL_FRACTION, draw)
        adata.obs["given_label"] = adata.obs["label"].iloc[labelled_indices]
        start_time = time.process_time()
        annotate(adata, "given_label")
        cpu_seconds.append(time.process_time() - start_time)
    return float(np.median(cpu_seconds))


def main(data_directory: Path) -> None:
    peers = pd.read_csv(RESULTS_DIRECTORY / "annotate_peers.tsv", sep="\t")
    peers = peers[peers["fraction"] == LABEL_FRACTION]
    table = peers.pivot_table("cpu_seconds", "dataset", "method", "median").reindex(DATASETS)
    table.insert(0, "celltaxa", [time_annotate(data_directory, name) for name in DATASETS])
    for peer in ("celltypist", "singler", "scanvi"):
        table[f"speedup_{peer}"] = table[peer] / table["celltaxa"]
    write_results(table, "annotate_speed")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
