"""Time `write_table` against `DataFrame.to_csv` on per-cell tables, and compare their bytes.

python benchmarks/csv_writer.py [CELL_COUNT]

CELL_COUNT is 1,000,000 by default. Times are CPU seconds; pandas' exclude formula escaping.
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from celltaxa.io.atomic_write import write_table

CLASS_COUNT = 20
RESULT_PATH = Path(__file__).parent / "results" / "csv_writer.tsv"


def simulate_tables(cell_count):
    """Return tables with the columns of `--out` and `--probabilities`."""
    rng = np.random.default_rng(0)
    classes = np.array([f"type {index}" for index in range(CLASS_COUNT)], dtype=object)
    probabilities = rng.dirichlet(np.full(CLASS_COUNT, 0.05), cell_count).astype(np.float32)
    cells = pd.DataFrame({"cell": [f"cell{index:012d}-1" for index in range(cell_count)]})
    labels = classes[probabilities.argmax(axis=1)]
    confidence = probabilities.max(axis=1).astype(float).round(4)
    return {
        "labels": cells.assign(
            label=labels, best_guess=labels, confidence=confidence, source="predicted", note=""
        ),
        "probabilities": cells.join(pd.DataFrame(probabilities.round(6), columns=classes)),
    }


def measure_cpu_seconds(write, path):
    start = time.process_time()
    write(path)
    return time.process_time() - start


def main(cell_count=1_000_000):
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        actual_path, expected_path = Path(directory, "actual.csv"), Path(directory, "expected.csv")
        for name, table in simulate_tables(cell_count).items():
            write_table(table.head(), actual_path)  # Imports Arrow outside the timed call.
            seconds = measure_cpu_seconds(partial(write_table, table), actual_path)
            pandas_seconds = measure_cpu_seconds(partial(table.to_csv, index=False), expected_path)
            assert actual_path.read_bytes() == expected_path.read_bytes()
            rows.append((name, cell_count, seconds, pandas_seconds, pandas_seconds / seconds))
    columns = ["table", "cells", "write_table_s", "pandas_s", "speedup"]
    results = pd.DataFrame(rows, columns=columns).round(2)
    print(results.to_string(index=False))
    write_table(results, RESULT_PATH)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
