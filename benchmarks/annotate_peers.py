"""Run other tools on random fractions of the labels, through the workflow's own peer script.

    conda env create -p classic -f envs/peers/classic.yaml
    python benchmarks/annotate_peers.py DATA_DIRECTORY celltypist --python classic/bin/python

The draws are those of annotate_accuracy.py. Each finished run is appended to the table in results/
and then skipped, so delete its row to repeat it. CPU time is that of the whole command.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from cell_datasets import (
    DATASETS,
    DRAW_COUNT,
    LABEL_FRACTIONS,
    RESULTS_DIRECTORY,
    load_dataset,
    score_predictions,
)

from celltaxa.evaluation.cells.splits import sample_train_indices

PEER_SCRIPT = Path(__file__).parents[1] / "scripts/peers/peer.py"
RESULT_PATH = RESULTS_DIRECTORY / "annotate_peers.tsv"


def run_peer(
    command: list[str], adata: ad.AnnData, labelled_indices: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each cell's given or predicted label, and the command's CPU seconds."""
    cell_names = [f"c{index}" for index in range(adata.n_obs)]
    given_labels = pd.Series(adata.obs["label"].to_numpy(), cell_names).iloc[labelled_indices]
    query = ad.AnnData(adata.X, pd.DataFrame(index=cell_names), adata.var[[]])
    with tempfile.TemporaryDirectory() as directory:
        query_path, labels_path, output_path = (
            Path(directory, name) for name in ("cells.h5ad", "labels.csv", "out.csv")
        )
        query.write_h5ad(query_path)
        given_labels.to_csv(labels_path, index_label="cell", header=["label"])
        start_seconds = get_child_cpu_seconds()
        subprocess.run([*command, query_path, labels_path, output_path], check=True)
        cpu_seconds = get_child_cpu_seconds() - start_seconds
        output = pd.read_csv(output_path, dtype=str, keep_default_na=False, index_col="cell")
    return pd.concat([given_labels, output["label"]]).loc[cell_names].to_numpy(), cpu_seconds


def get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def score_peer(
    command: list[str], data_directory: Path, name: str, fraction: float, draw: int
) -> dict[str, float]:
    adata = load_dataset(data_directory, name)
    if name.startswith("xin"):  # The file has log2 values, and the peers expect linear ones.
        adata.X.data = np.exp2(adata.X.data) - 1
    labelled_indices = sample_train_indices(adata.n_obs, fraction, draw)
    y_pred, cpu_seconds = run_peer(command, adata, labelled_indices)
    scores = score_predictions(adata.obs["label"].to_numpy(), y_pred, labelled_indices)
    return scores | {"cpu_seconds": cpu_seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("methods", nargs="+")
    parser.add_argument("--python", default=sys.executable, help="the peers' interpreter")
    parser.add_argument("--steps", help="the maximum number of scANVI's training steps")
    parser.add_argument("--datasets", nargs="+", default=DATASETS)
    parser.add_argument("--fractions", nargs="+", type=float, default=LABEL_FRACTIONS)
    parser.add_argument("--draws", type=int, default=DRAW_COUNT)
    options = parser.parse_args()
    finished_runs = []
    if RESULT_PATH.exists():
        finished_runs = pd.read_csv(RESULT_PATH, sep="\t").to_dict("records")
    command = [options.python, str(PEER_SCRIPT)]
    if options.steps:
        command.append(f"--steps={options.steps}")
    for method, name, fraction, draw in product(
        options.methods, options.datasets, options.fractions, range(options.draws)
    ):
        key = {"method": method, "dataset": name, "fraction": fraction, "draw": draw}
        if not any(key.items() <= run.items() for run in finished_runs):
            scores = score_peer([*command, method], options.data_directory, name, fraction, draw)
            pd.DataFrame([key | scores]).round(3).to_csv(
                RESULT_PATH, sep="\t", index=False, mode="a", header=not RESULT_PATH.exists()
            )


if __name__ == "__main__":
    main()
