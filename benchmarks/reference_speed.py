"""Measure the time and peak memory of label transfer to simulated cells, from a fitted reference.

    python benchmarks/reference_speed.py DATA_DIRECTORY --python classic/bin/python

The reference is baron. A peer's time runs from reading the query to its labels, and excludes its
imports and its fit. Seurat has no separate fit, and needs Rscript on PATH. celltaxa is timed as a
whole command, and again without imports; both include loading the reference and writing the table.
The tools are interleaved, and the table has the medians of three rounds. SingleR and Seurat take
minutes, so they run only in the first round.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata as ad
import h5py
import pandas as pd
from annotate_peers import PEER_SCRIPT
from annotate_scale import get_peak_gigabytes, run_command, write_simulated_cells
from cell_datasets import write_results

FAST_PEERS, SLOW_PEERS = ("celltypist", "symphony"), ("singler", "seurat")
ROUND_COUNT = 3

# CellTypist densifies its model's genes, which would need over 20 GB without feature selection. Its
# published models are also trained with feature selection.
PEER_TIMING_SCRIPT = """
import runpy, sys, time, warnings, anndata, pandas
warnings.simplefilter("ignore")
_, script_path, method, reference_path = sys.argv
peer = runpy.run_path(script_path)
reference = peer["read_cells"](reference_path)
reference.obs["label"] = anndata.read_h5ad(reference_path, backed="r").obs["label"].astype(str)
settings = {"feature_selection": True} if method == "celltypist" else {}
predict = peer["TOOLS"][method](reference, **settings)
start_time = time.perf_counter()
y_pred = list(predict(peer["read_cells"]("cells.h5ad")))
open("seconds", "w").write(str(time.perf_counter() - start_time))
pandas.DataFrame({"best_guess": y_pred}).to_csv("out.csv")
"""
CELLTAXA_TIMING_SCRIPT = """
import sys, time, celltaxa.cells.pipeline, celltaxa.cells.loading
from celltaxa.cli.main import main
start_time = time.perf_counter()
main(sys.argv[1:], standalone_mode=False)
open("seconds", "w").write(str(time.perf_counter() - start_time))
"""


def measure_command(command: list, directory: Path, y_true: pd.Series) -> dict[str, float]:
    """A time that `command` writes to the file `seconds` replaces that of its whole process."""
    environment = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(os.cpu_count()))
    seconds_path = directory / "seconds"
    seconds_path.unlink(missing_ok=True)
    wall_seconds, usage = run_command(command, directory, environment)
    y_pred = pd.read_csv(directory / "out.csv", usecols=["best_guess"])["best_guess"]
    # The simulated labels have the authors' spellings, and their two states of stellate cells.
    y_true = y_true.str.replace(r"^\w+_(?=stellate)", "", regex=True).str.replace("_", " ")
    return {
        "wall_seconds": float(seconds_path.read_text()) if seconds_path.exists() else wall_seconds,
        "peak_gb": get_peak_gigabytes(usage),
        "error": 100 * (y_pred.to_numpy() != y_true.to_numpy()).mean(),
    }


def write_query(data_directory: Path, cell_count: int, path: Path) -> pd.Series:
    """Write simulated cells with the real gene names, and return their true labels."""
    y_true, _ = write_simulated_cells(data_directory, cell_count, path)
    genes = ad.read_h5ad(data_directory / "cells/baron_h1.h5ad", backed="r").var[[]]
    with h5py.File(path, "a") as file:
        ad.io.write_elem(file, "var", genes)
    return y_true


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--python", type=Path, required=True, help="the peers' interpreter")
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--tools", nargs="+", default=[*FAST_PEERS, *SLOW_PEERS])
    options = parser.parse_args()
    reference_path = options.data_directory.absolute() / "studies/pancreas/baron.h5ad"
    celltaxa = [sys.executable, "-m", "celltaxa"]
    annotate = ["annotate", "--out", "out.csv"]
    fit_arguments = [*annotate, reference_path, "--labels", "label", "--save-reference", "saved"]
    predict_arguments = [*annotate, "cells.h5ad", "--reference", "saved"]
    commands = {
        "celltaxa": [*celltaxa, *predict_arguments],
        "celltaxa, imported": [sys.executable, "-c", CELLTAXA_TIMING_SCRIPT, *predict_arguments],
    }
    peer_command = [options.python.absolute(), "-c", PEER_TIMING_SCRIPT, PEER_SCRIPT]
    commands |= {method: [*peer_command, method, reference_path] for method in options.tools}
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        subprocess.run([*celltaxa, *fit_arguments], cwd=directory, check=True)
        y_true = write_query(options.data_directory, options.cells, directory / "cells.h5ad")
        # A warm-up run fills Numba's compilation cache.
        measure_command(commands["celltaxa"], directory, y_true)
        runs = pd.DataFrame(
            {"simulated_cells": options.cells, "method": method}
            | measure_command(command, directory, y_true)
            for round_index in range(ROUND_COUNT)
            for method, command in commands.items()
            if method not in SLOW_PEERS or round_index == 0
        ).groupby(["simulated_cells", "method"], sort=False)
    ranges = runs["wall_seconds"].agg(least_seconds="min", most_seconds="max", rounds="size")
    write_results(runs.median().join(ranges), "reference_speed")


if __name__ == "__main__":
    main()
