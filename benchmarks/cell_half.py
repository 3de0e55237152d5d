"""Time the whole workflow for cells on two cores, at the sizes of the paper's five datasets.

python benchmarks/cell_half.py DATA_DIRECTORY

Ning is the real file. The other four are SIMULATED: real cells sampled with replacement,
with genes repeated to the paper's count and values resampled. Their accuracies are meaningless.
"""

import gzip
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy import sparse

from celltaxa.cells.api import read
from celltaxa.cli.bundled import WORKFLOW_DIRECTORY
from celltaxa.io.atomic_write import write_table
from celltaxa.report.run.costs import read_job_costs

# Deeply sequenced cells, like the paper's, and islet cells for Xin.
SOURCE_DATASETS = {"chung": "pollen", "chu": "pollen", "patel": "deng", "xin": "baron_h1"}


def simulate_matrix(source_path: Path, cell_count: int, gene_count: int, path: Path) -> None:
    source_cells, rng = read(source_path), np.random.default_rng(0)
    row_indices = np.sort(rng.integers(source_cells.n_obs, size=cell_count))
    gene_indices = np.resize(rng.permutation(source_cells.n_vars), gene_count)
    rates = sparse.csr_matrix(source_cells.X)[row_indices][:, gene_indices].toarray()
    values = rng.poisson(rates * rng.lognormal(0, 0.3, rates.shape)) * rng.uniform(
        0.5, 2, (cell_count, 1)
    )
    cell_names = [
        f"{label}|{index}"
        for index, label in enumerate(source_cells.obs["label"].iloc[row_indices])
    ]
    with gzip.open(path, "wt", compresslevel=1) as file:
        print("gene", *cell_names, sep="\t", file=file)
        np.savetxt(file, np.column_stack([np.arange(gene_count), values.T]), "%.6g", "\t")


def main(data_directory: Path) -> None:
    paper_configs = yaml.safe_load((WORKFLOW_DIRECTORY / "config/config.yaml").read_text())["cells"]
    with tempfile.TemporaryDirectory() as name:
        work_directory, datasets = Path(name), {}
        for dataset, source in SOURCE_DATASETS.items():
            shape, path = paper_configs[dataset]["expected"], work_directory / f"{dataset}.tsv.gz"
            simulate_matrix(
                data_directory / f"cells/{source}.h5ad", shape["cells"], shape["genes"], path
            )
            datasets[f"simulated_{dataset}"] = {
                "source": {"path": str(path)},
                "cells_in": "columns",
                "labels": {"pattern": r"^(.*)\|"},
            }
        config = {
            "cells": datasets,
            "only": [*datasets, "ning"],
            "mirror": str(data_directory / "geo"),
        }
        (work_directory / "sizes.yaml").write_text(yaml.safe_dump(config))
        command = [
            sys.executable,
            "-m",
            "celltaxa",
            "run",
            "--cores",
            "2",
            "--configfile",
            "sizes.yaml",
        ]
        start_time = time.perf_counter()
        subprocess.run([*command, "--quiet", "all"], cwd=work_directory, check=True)
        wall_seconds = time.perf_counter() - start_time
        costs = read_job_costs(work_directory / "logs", ["cells"])
    by_job = costs.groupby(costs.job.str.split("/").str[2].fillna("tables and figures"))
    table = by_job.agg({"seconds": "sum", "peak MB": "max"}).sort_values("seconds", ascending=False)
    total = pd.DataFrame(
        {"seconds": wall_seconds, "peak MB": table["peak MB"].max()}, ["wall time"]
    )
    table = pd.concat([total, table]).round(1).reset_index(names="job")
    print(table.to_string(index=False))
    write_table(table, Path(__file__).parent / "results/cell_half.tsv")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
