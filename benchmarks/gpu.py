"""Check CUDA against the CPU, and time the GCN's whole parameter grid on both.

python benchmarks/gpu.py [--seeds N] [--cores N]

It runs from a checkout with only torch, NumPy, SciPy, pandas, Numba and pytest. Without a GPU it
times the CPU, and exits with status 1.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.typing import NDArray

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(CHECKOUT / "src"))

from celltaxa.errors import InputError  # noqa: E402
from celltaxa.papers.scafg.fusion import LEVELS, compute_threshold_levels  # noqa: E402
from celltaxa.papers.scafg.gcn.grid import train_grid  # noqa: E402
from celltaxa.papers.scafg.gcn.recipe import RECIPES  # noqa: E402
from celltaxa.papers.scafg.similarity import apply_psinorm, compute_cosine_similarity  # noqa: E402

EPOCHS = [25, 50, 75]
LABEL_FRACTIONS = [0.1]
# The cell count is that of the paper's largest dataset.
CELL_COUNT, GENE_COUNT, CLASS_COUNT = 1600, 1000, 8
# In percentage points. Rounding differs between devices, and Adam amplifies the difference.
ACCURACY_TOLERANCE = 1.0


def build_datasets() -> dict[str, tuple[NDArray, NDArray[np.int64]]]:
    """Return the values and class codes of the example's real cells, and of simulated cells."""
    ning = pd.read_csv(CHECKOUT / "src/celltaxa/example/ning_subset.csv.gz", index_col=0).T
    rng = np.random.default_rng(0)
    y_true = np.sort(rng.integers(CLASS_COUNT, size=CELL_COUNT))
    rates = rng.gamma(0.3, 3, GENE_COUNT) * rng.lognormal(0, 1, (CLASS_COUNT, GENE_COUNT))
    counts = rng.poisson(rates[y_true] * rng.gamma(0.5, 2, (CELL_COUNT, GENE_COUNT)))
    return {
        "ning_subset": (ning.to_numpy(), pd.factorize(ning.index.str.split("_").str[0])[0]),
        "simulated": (counts, y_true),
    }


def time_grid(
    levels: NDArray[np.uint8], y_true: NDArray[np.int64], seed_count: int, device: str
) -> dict[str, float]:
    """Return the seconds and mean accuracy of both recipes, on nine graphs and the complete one."""
    level_fractions, seeds = dict.fromkeys((0, *LEVELS), LABEL_FRACTIONS), list(range(seed_count))
    # A warm-up run initialises the device.
    train_grid(levels, y_true, {1: LABEL_FRACTIONS}, [0], [1], "symmetric", device=device)
    start_time = time.perf_counter()
    grids = [
        train_grid(levels, y_true, level_fractions, seeds, EPOCHS, recipe, device=device)
        for recipe in RECIPES
    ]
    seconds = time.perf_counter() - start_time
    is_correct = [y_pred == y_true for grid in grids for y_pred in grid.predicted.values()]
    return {f"{device}_s": seconds, f"{device}_accuracy": 100 * np.mean(is_correct)}


def main(seed_count: int, thread_count: int) -> str | None:
    """Return an error message, or None if CUDA ran and agrees with the CPU."""
    tests = [str(CHECKOUT / "tests/papers" / name) for name in ("test_gcn.py", "test_device.py")]
    if exit_code := pytest.main(["-q", "-p", "no:cacheprovider", *tests]):
        return f"pytest failed with exit code {exit_code}."
    torch.set_num_threads(thread_count)
    rows, error_message = [], None
    for name, (values, y_true) in build_datasets().items():
        levels = compute_threshold_levels(compute_cosine_similarity(apply_psinorm(values)))
        scores = time_grid(levels, y_true, seed_count, "cpu")
        try:
            scores |= time_grid(levels, y_true, seed_count, "cuda")
        except InputError as error:
            error_message = f"CUDA was not run: {error}"
        else:
            scores["times_faster"] = scores["cpu_s"] / scores["cuda_s"]
            difference = abs(scores["cuda_accuracy"] - scores["cpu_accuracy"])
            if difference > ACCURACY_TOLERANCE:
                error_message = (
                    f"The CUDA and CPU accuracies on {name} differ by {difference:.2f} points, "
                    f"above the tolerance of {ACCURACY_TOLERANCE}."
                )
        rows.append({"data": name, "cells": len(y_true)} | scores)
    print(pd.DataFrame(rows).round(2).to_string(index=False))
    return error_message


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="the number of seeds")
    parser.add_argument("--cores", type=int, default=2, help="the number of CPU threads")
    options = parser.parse_args()
    sys.exit(main(options.seeds, options.cores))
