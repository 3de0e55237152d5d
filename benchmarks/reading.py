"""Time celltaxa and each format's standard reader, on a real table and on simulated cells.

python benchmarks/reading.py DATA_DIRECTORY [CELL_COUNT]

CELL_COUNT is 50,000 by default. The Seurat object needs Rscript with SeuratObject, and is skipped
without it. Each reader runs in its own process, and is timed after its imports.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData
from cell_datasets import RESULTS_DIRECTORY, simulate_cell_chunks
from scipy import sparse

from celltaxa.io.atomic_write import write_table

TIMING_SCRIPT = """
import re, time
{imports}
wall, cpu = time.perf_counter(), time.process_time()
{statement}
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
print(wall, cpu, int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""
# Each reader is (imports, statement). celltaxa's reads every value once; `annotate` does so twice.
CELLTAXA_READER = (
    "from celltaxa.cells.loading import load_sample\nimport celltaxa.cells.io.r_objects",
    "sample = load_sample(path)\n"
    "for start in range(0, len(sample.cells), 800): sample.read_block(slice(start, start + 800))",
)
ANNDATA_READER = "import anndata", "anndata.read_h5ad(path)"
PANDAS_READER = "import pandas", "pandas.read_csv(path, index_col=0)"

# The contents of a complete analysis: counts, logs, 2,000 scaled genes and 50 components.
MAKE_SEURAT = """
library(Matrix); library(SeuratObject)
size <- scan("size", quiet = TRUE)
read_integers <- function(name, length) readBin(name, "integer", length)
counts <- new("dgCMatrix", Dim = as.integer(size[2:1]), p = read_integers("indptr", size[1] + 1),
              i = read_integers("indices", size[3]), x = as.numeric(read_integers("data", size[3])),
              Dimnames = list(paste0("G", 1:size[2]), readLines("cells")))
cells <- CreateSeuratObject(counts)
cells$label <- readLines("labels")
logs <- counts
logs@x <- log1p(1e4 * logs@x / rep(colSums(counts), diff(logs@p)))
cells <- SetAssayData(cells, "data", logs)
scaled <- as.matrix(logs[order(-rowSums(logs))[1:2000], ])
cells@assays$RNA@scale.data <- scaled - rowMeans(scaled)
scores <- matrix(rnorm(50 * size[1]), ncol = 50, dimnames = list(colnames(cells), NULL))
cells[["pca"]] <- CreateDimReducObject(scores, key = "PC_", assay = "RNA")
saveRDS(cells, "cells.rds")
"""
READ_RDS = """
timing <- system.time(readRDS("%s"))
peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
cat(timing[[3]], timing[[1]] + timing[[2]], as.numeric(gsub("[^0-9]", "", peak)) / 1024)
"""


def write_files(data_directory: Path, cell_count: int, directory: Path) -> None:
    blocks, labels = zip(*simulate_cell_chunks(data_directory, cell_count), strict=True)
    cells = AnnData(sparse.vstack(blocks, format="csr", dtype=np.float32))
    cells.obs["label"] = np.concatenate(labels)
    letters = np.random.default_rng(0).choice(list("ACGT"), (cell_count, 16))
    cells.obs_names = ["".join(row) + f"-{number}" for number, row in enumerate(letters)]
    cells.write_h5ad(directory / "plain.h5ad")
    cells.write_h5ad(directory / "gzip.h5ad", compression="gzip")
    if shutil.which("Rscript"):
        for name in ("data", "indices", "indptr"):
            getattr(cells.X, name).astype(np.int32).tofile(directory / name)
        text_files = {
            "size": (*cells.shape, cells.X.nnz),
            "cells": cells.obs_names,
            "labels": cells.obs["label"],
        }
        for name, lines in text_files.items():
            (directory / name).write_text("".join(f"{line}\n" for line in lines))
        del cells, blocks
        subprocess.run(
            ["Rscript", "-e", MAKE_SEURAT], cwd=directory, capture_output=True, check=False
        )


def time_reader(path: Path, reader: tuple[str, str] | None) -> list[float]:
    if reader is None:
        command = ["Rscript", "-e", READ_RDS % path]
    else:
        code = TIMING_SCRIPT.format(
            imports=f"{reader[0]}\npath = {str(path)!r}", statement=reader[1]
        )
        command = [sys.executable, "-c", code]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    return [float(field) for field in process.stdout.split()]


def main(data_directory: Path, cell_count: int) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        write_files(data_directory, cell_count, directory := Path(name))
        for description, path, other_readers in (
            (
                "Ning's table",
                data_directory / "geo/GSE64016_H1andFUCCI_normalized_EC.csv.gz",
                {"pandas": PANDAS_READER},
            ),
            (
                f"h5ad, {cell_count:,} simulated cells",
                directory / "plain.h5ad",
                {"anndata": ANNDATA_READER},
            ),
            (
                f"gzipped h5ad, {cell_count:,} simulated cells",
                directory / "gzip.h5ad",
                {"anndata": ANNDATA_READER},
            ),
            (
                f"Seurat, {cell_count:,} simulated cells",
                directory / "cells.rds",
                {"R": None},
            ),
        ):
            for reader, code in (
                {"celltaxa": CELLTAXA_READER, **other_readers}.items() if path.exists() else ()
            ):
                rows.append(
                    (description, path.stat().st_size / 1e6, reader, *time_reader(path, code))
                )
    columns = ["file", "file MB", "reader", "wall seconds", "CPU seconds", "peak MB"]
    table = pd.DataFrame(rows, columns=columns).round(2)
    print(table.to_string(index=False))
    write_table(table, RESULTS_DIRECTORY / "reading.tsv")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 50_000)
