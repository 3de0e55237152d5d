"""Measure the time and peak memory of the whole `celltaxa annotate` command, on simulated cells.

python benchmarks/annotate_scale.py DATA_DIRECTORY [CELL_COUNT]... [--old CHECKOUT]

A tenth of the cells is labelled. A million cells need 8 GB in the temporary directory. Above that,
cells have half as many genes, stored in 16 bits, so that five million, with more than 2**31 stored
values, need 15 GB. `--old` also runs another checkout on the same files, up to a million cells.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from resource import struct_rusage
from tempfile import TemporaryDirectory

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from cell_datasets import UMIS_PER_PARENT, simulate_cell_chunks, write_results

from celltaxa.evaluation.cells.splits import sample_train_indices

CELL_COUNTS = (2000, 5000, 10_000, 20_000, 100_000, 400_000, 1_000_000)
MAX_FULL_DEPTH_CELL_COUNT = 1_000_000
LOW_DEPTH_UMIS_PER_PARENT = 270
LABEL_FRACTION = 0.1


def write_simulated_cells(
    data_directory: Path, cell_count: int, path: Path
) -> tuple[pd.Series, int]:
    """Write an h5ad file in chunks. Return the true labels and the number of stored values."""
    is_full_depth = cell_count <= MAX_FULL_DEPTH_CELL_COUNT
    umis_per_parent = UMIS_PER_PARENT if is_full_depth else LOW_DEPTH_UMIS_PER_PARENT
    labels: list[str] = []
    nonzero_count = 0
    with h5py.File(path, "w") as file:
        for chunk, chunk_labels in simulate_cell_chunks(
            data_directory, cell_count, umis_per_parent
        ):
            chunk.data = chunk.data.astype(np.float32 if is_full_depth else np.uint16)
            if "X" in file:
                ad.io.sparse_dataset(file["X"]).append(chunk)
            else:
                ad.io.write_elem(file, "X", chunk, dataset_kwargs={"indptr_dtype": np.int64})
            labels.extend(chunk_labels)
            nonzero_count += chunk.nnz
        cell_names = pd.Index([f"cell{index}" for index in range(cell_count)], name="cell")
        gene_names = [f"gene{index}" for index in range(chunk.shape[1])]
        ad.io.write_elem(file, "obs", pd.DataFrame(index=cell_names))
        ad.io.write_elem(file, "var", pd.DataFrame(index=gene_names))
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
    return pd.Series(labels, cell_names, name="label"), nonzero_count


def run_command(
    command: list, working_directory: Path, environment: dict[str, str]
) -> tuple[float, struct_rusage]:
    """Run `command` with `environment` added. Return its wall seconds and resource usage."""
    start_time = time.perf_counter()
    process = subprocess.Popen(command, cwd=working_directory, env=os.environ | environment)
    _, wait_status, usage = os.wait4(process.pid, 0)
    wall_seconds = time.perf_counter() - start_time
    if exit_code := os.waitstatus_to_exitcode(wait_status):
        raise subprocess.CalledProcessError(exit_code, command)
    return wall_seconds, usage


def get_peak_gigabytes(usage: struct_rusage) -> float:
    return usage.ru_maxrss * 1024 / 1e9


def measure_annotate(
    working_directory: Path, y_true: pd.Series, checkout: Path | None = None
) -> dict[str, float]:
    arguments = ["annotate", "cells.h5ad", "--labels", "labels.csv", "--out", "out.csv"]
    environment = {"PYTHONPATH": str(checkout.absolute() / "src")} if checkout else {}
    command = [sys.executable, "-m", "celltaxa", *arguments]
    wall_seconds, usage = run_command(command, working_directory, environment)
    columns = ["label", "best_guess", "source"]
    table = pd.read_csv(working_directory / "out.csv", usecols=columns, dtype="category")
    is_predicted = table["source"] == "predicted"
    is_error = table["best_guess"].to_numpy() != y_true.to_numpy()
    return {
        "wall_seconds": wall_seconds,
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_gb": get_peak_gigabytes(usage),
        "error": 100 * np.mean(is_error[is_predicted]),
        "unknown": 100 * np.mean(table["label"][is_predicted] == "unknown"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("cell_counts", nargs="*", type=int, default=CELL_COUNTS)
    parser.add_argument("--old", type=Path, help="a checkout of another commit")
    options = parser.parse_args()
    rows: dict[tuple[int, str], dict[str, float]] = {}
    # In ascending order, since a child process inherits its parent's peak memory.
    for cell_count in sorted(options.cell_counts):
        with TemporaryDirectory() as directory_name:
            directory = Path(directory_name)
            y_true, nonzero_count = write_simulated_cells(
                options.data_directory, cell_count, directory / "cells.h5ad"
            )
            labelled_indices = sample_train_indices(cell_count, LABEL_FRACTION, 0)
            y_true.iloc[labelled_indices].to_csv(directory / "labels.csv")
            if not rows:  # A warm-up run fills Numba's compilation cache.
                measure_annotate(directory, y_true)
            depth = {"genes_a_cell": nonzero_count / cell_count}
            rows[cell_count, "this"] = depth | measure_annotate(directory, y_true)
            if options.old and cell_count <= MAX_FULL_DEPTH_CELL_COUNT:
                rows[cell_count, "old"] = depth | measure_annotate(directory, y_true, options.old)
    write_results(pd.DataFrame(rows).T.rename_axis(["simulated_cells", "code"]), "annotate_scale")


if __name__ == "__main__":
    main()
