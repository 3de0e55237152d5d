"""Time the GCN grid against DGL and against the paper's procedure as written, on one core.

python benchmarks/gcn.py DATA_DIRECTORY
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy.stats import gmean

from celltaxa.cells.api import read
from celltaxa.evaluation.cells.splits import sample_train_indices
from celltaxa.io.atomic_write import write_table
from celltaxa.papers.scafg.fusion import (
    LEVELS,
    compute_agreement,
    compute_fused_levels,
    compute_threshold_levels,
)
from celltaxa.papers.scafg.gcn.dgl_backend import DglNetwork
from celltaxa.papers.scafg.gcn.grid import train_grid
from celltaxa.papers.scafg.gcn.recipe import HIDDEN_UNITS, RECIPES
from celltaxa.papers.scafg.similarity import apply_psinorm, compute_cosine_similarity

EPOCH_COUNTS = [25, 50, 75]
SEED_COUNT = 10
DGL_SEED_COUNT = 2  # A sample: DGL's time is the same for every seed.
LITERAL_EPOCH_COUNT = 3  # Likewise for every epoch.
DENSITIES = (0.01, 0.18, 0.9)


def measure_cpu_seconds(
    function: Callable[..., object], *arguments: object, **options: object
) -> float:
    start_time = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start_time


def time_literal_epoch(
    incidence: NDArray[np.bool_], class_codes: NDArray[np.int64], recipe: str
) -> float:
    """Time one epoch with identity features, where each layer is a DGL sum and a `Linear`."""
    network = DglNetwork(
        RECIPES[recipe].build_adjacency(incidence), RECIPES[recipe], torch.device("cpu")
    )
    hidden_layer = torch.nn.Linear(len(class_codes), HIDDEN_UNITS)
    output_layer = torch.nn.Linear(HIDDEN_UNITS, int(class_codes.max()) + 1)
    optimizer = torch.optim.Adam([*hidden_layer.parameters(), *output_layer.parameters()])
    features, train_indices = (
        torch.eye(len(class_codes)),
        sample_train_indices(len(class_codes), 0.1, 0),
    )

    def train_epoch() -> None:
        logits = output_layer(
            network.aggregate_neighbors(hidden_layer(network.aggregate_neighbors(features)).relu())
        )
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(
            logits[train_indices], torch.tensor(class_codes[train_indices])
        ).backward()
        optimizer.step()

    train_epoch()
    return float(np.mean([measure_cpu_seconds(train_epoch) for _ in range(LITERAL_EPOCH_COUNT)]))


def time_backends(
    levels: NDArray[np.uint8],
    trained_levels: list[int],
    class_codes: NDArray[np.int64],
    recipe: str,
) -> dict:
    """`trained_levels` has the level of each graph that the procedure as written would train."""

    def time_grid(backend: str, seed_count: int, epoch_counts: list[int]) -> float:
        fractions_by_level = {level: [0.1] for level in trained_levels}
        options = {"recipe": recipe, "backend": backend, "device": "cpu"}
        return measure_cpu_seconds(
            train_grid,
            levels,
            class_codes,
            fractions_by_level,
            list(range(seed_count)),
            epoch_counts,
            **options,
        )

    # Building the graphs costs the same for any number of seeds.
    dgl_setup_seconds = time_grid("dgl", 1, [0])
    dgl_training_seconds = time_grid("dgl", DGL_SEED_COUNT, EPOCH_COUNTS) - dgl_setup_seconds
    epoch_seconds = {
        level: time_literal_epoch(levels >= level, class_codes, recipe)
        for level in set(trained_levels)
    }
    return {
        "recipe": recipe,
        "density": np.mean([(levels >= level).mean() for level in trained_levels]),
        "celltaxa_s": time_grid("torch", SEED_COUNT, EPOCH_COUNTS),
        "dgl_s": dgl_setup_seconds + dgl_training_seconds * SEED_COUNT / DGL_SEED_COUNT,
        "as_written_s": sum(epoch_seconds[level] for level in trained_levels)
        * sum(EPOCH_COUNTS)
        * SEED_COUNT,
    }


def main(data_directory: Path) -> None:
    torch.set_num_threads(1)
    ning = read(data_directory / "geo/GSE64016_H1andFUCCI_normalized_EC.csv.gz", "columns")
    ning.obs["label"] = [name.split("_")[0] for name in ning.obs_names]
    baron = read(data_directory / "cells/baron_h1.h5ad")[:1600]
    rows = []
    for name, cells in {"ning": ning, "baron_h1, 1,600 cells": baron}.items():
        class_codes = pd.factorize(cells.obs["label"])[0]
        similarity = compute_cosine_similarity(apply_psinorm(cells.X))
        levels = compute_threshold_levels(similarity)
        time_backends(levels[:50, :50], [1], class_codes[:50], "directed")  # Warm-up.
        graphs = {
            "one graph": [
                ((similarity >= np.quantile(similarity, 1 - density)).astype(np.uint8), [1])
                for density in DENSITIES
            ],
            # As written, each k is a run of its own, as is each of the plain GCN's nine graphs.
            "whole grid": [
                (levels, [*compute_fused_levels(compute_agreement(levels)).values(), *LEVELS])
            ],
        }
        for workload, cases in graphs.items():
            for case in cases:
                for recipe in RECIPES:
                    rows.append(
                        {"cells": name, "work": workload}
                        | time_backends(*case, class_codes, recipe)
                    )
                    print(rows[-1], flush=True)
    table = pd.DataFrame(rows)
    for peer in ("dgl", "as_written"):
        table[f"times_{peer}"] = table[f"{peer}_s"] / table.celltaxa_s
    print(table.round(2).to_string(index=False))
    print(
        "Geometric means:",
        table.groupby("work")[["times_dgl", "times_as_written"]].agg(gmean),
        sep="\n",
    )
    write_table(table.round(2), Path(__file__).parent / "results/gcn.tsv")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
