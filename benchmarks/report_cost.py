"""Measure the time that `--report` adds to a run with a saved reference, on simulated cells.

python benchmarks/report_cost.py DATA_DIRECTORY [CELL_COUNT]...
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from cell_datasets import load_dataset, write_results

from celltaxa import Reference

CELL_COUNTS = [2000, 100_000]
REPEAT_COUNT = 3


def time_annotate(*arguments: object) -> float:
    """Return the wall seconds of `celltaxa annotate` with `arguments`."""
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "celltaxa", "annotate", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start_time


def measure_report(data_directory: Path, cell_count: int, directory: Path) -> dict[str, float]:
    query_path, reference_path, report_directory = (
        directory / name for name in ("cells.h5ad", "reference", "report")
    )
    reference = load_dataset(data_directory, "baron_h1")
    Reference.fit(reference, "label").save(reference_path)
    query = load_dataset(data_directory, f"simulated_{cell_count}")
    query.var_names = reference.var_names
    query.write_h5ad(query_path)
    arguments = query_path, "--reference", reference_path, "--out", directory / "out.csv"
    timings = [
        (time_annotate(*arguments), time_annotate(*arguments, "--report", report_directory))
        for _ in range(REPEAT_COUNT)
    ]
    seconds, seconds_with_report = map(min, zip(*timings, strict=True))
    return {
        "seconds": seconds,
        "seconds_with_report": seconds_with_report,
        "added_percent": 100 * (seconds_with_report / seconds - 1),
        "page_mb": (report_directory / "report.html").stat().st_size / 1e6,
    }


def main(data_directory: Path, cell_counts: list[int]) -> None:
    with tempfile.TemporaryDirectory() as directory:
        rows = {n: measure_report(data_directory, n, Path(directory)) for n in cell_counts}
    write_results(pd.DataFrame(rows).T.rename_axis("cells"), "report_cost")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(count) for count in sys.argv[2:]] or CELL_COUNTS)
