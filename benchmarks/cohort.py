"""Time a study of many simulated samples through the workflow, planning included.

python benchmarks/cohort.py [SAMPLES] [CELLS]

With the default 200 samples of 1,000 cells, this takes about four minutes on two cores.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import yaml

from celltaxa.cells.simulation import write_study
from celltaxa.io.atomic_write import write_table

RESULTS_DIRECTORY = Path(__file__).parent / "results"
GENE_COUNT = 2000


def time_run(directory: Path, step: str, *options: str) -> dict[str, object]:
    command = [sys.executable, "-m", "celltaxa", "run", "--verbose", *options]
    start_time = time.perf_counter()
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=True)
    job_count = (process.stdout + process.stderr).count("rule annotate_sample:")
    return {
        "step": step,
        "samples labelled": job_count,
        "seconds": time.perf_counter() - start_time,
    }


def main(sample_count: int = 200, cell_count: int = 1000) -> None:
    with TemporaryDirectory() as name:
        directory = Path(name)
        sheet = write_study(directory / "data", sample_count + 1, cell_count, GENE_COUNT)
        study = {"samples": "samples.tsv", "reference": {"path": "data/atlas.h5ad"}}
        (directory / "config").mkdir()
        config = {"only": ["simulated"], "cells": {"simulated": study}}
        (directory / "config/config.yaml").write_text(yaml.safe_dump(config))
        write_table(sheet[:-1], directory / "samples.tsv")
        rows = [
            time_run(directory, "first run"),
            time_run(directory, "second run, with nothing to do"),
        ]
        write_table(sheet, directory / "samples.tsv")
        rows.append(time_run(directory, "one sample added"))
    table = (
        pd.DataFrame(rows)
        .round(1)
        .assign(**{"simulated samples": sample_count, "cells each": cell_count})
    )
    print(table.to_string(index=False))
    write_table(table, RESULTS_DIRECTORY / "cohort.tsv")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
