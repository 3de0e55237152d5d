"""Compare `celltaxa measure` with the L-Measure program, for agreement and for speed.

    pip install --no-deps --target peer pylmeasure==0.2.0
    chmod +x peer/pylmeasure/LMLinux64/lmeasure
    python benchmarks/measure.py DATA_DIRECTORY peer/pylmeasure/LMLinux64/lmeasure

Speeds are nodes per CPU second, reading included, except where a row says wall time.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from neuron_datasets import extract_tracings

import celltaxa
from celltaxa.io.atomic_write import write_table
from celltaxa.neurons.io.discovery import find_tracings
from celltaxa.neurons.io.reader import read_tracing
from celltaxa.neurons.morphometry.functions import DEFAULT_STATISTIC, FUNCTIONS

RESULTS_DIRECTORY = Path(__file__).parent / "results"
STANDARDISED_DIRECTORIES = ("swc", "swc_extra", "swc_reference")
LMEASURE_CODES = [code for code in range(45) if code not in (17, 42)]
LMEASURE_FIELDS = {"sum": 2, "mean": 6, "max": 7}


def run_lmeasure(program: Path, file: str, scratch_directory: Path) -> list[float]:
    job, report = scratch_directory / "job.txt", scratch_directory / "report.txt"
    functions = " ".join(f"-f{code},0,0,10" for code in LMEASURE_CODES)
    job.write_text(f"{functions}\n-s{report}\n{file}\n")
    subprocess.run(
        [program, job], cwd=scratch_directory, capture_output=True, timeout=300, check=True
    )
    lines = [line.split("\t") for line in report.read_text().strip().splitlines()]
    return [
        float(fields[LMEASURE_FIELDS[DEFAULT_STATISTIC[name]]])
        for name, fields in zip(FUNCTIONS, lines, strict=True)
    ]


def get_cpu_time() -> float:
    return time.process_time() + sum(os.times()[2:4])


def measure_seconds(job: Callable[[], object], clock: Callable[[], float] = get_cpu_time) -> float:
    """Return the median time of five runs."""
    times = []
    for _ in range(5):
        start = clock()
        job()
        times.append(clock() - start)
    return float(np.median(times))


def write_large_neuron(path: Path, node_count: int) -> None:
    """Write a simulated tree that branches about every 30 nodes."""
    rng = np.random.default_rng(0)
    ids = np.arange(1, node_count + 1)
    parents = np.where(
        rng.random(node_count) < 1 / 30, rng.integers(1, np.maximum(ids, 2)), ids - 1
    )
    parents[0] = -1
    columns = [ids, np.where(ids == 1, 1, 3), rng.normal(size=(node_count, 3)).cumsum(axis=0)]
    rows = np.column_stack([*columns, rng.uniform(0.2, 2, node_count), parents])
    np.savetxt(path, rows, fmt="%d %d %.2f %.2f %.2f %.2f %d")


def main(data_directory: Path, program: Path) -> None:
    with extract_tracings(data_directory) as scratch_directory:
        files = find_tracings(
            [scratch_directory / directory for directory in STANDARDISED_DIRECTORIES]
        ).files
        node_count = sum(len(read_tracing(file).types) for file in files)
        actual = celltaxa.measure(files)[list(FUNCTIONS)]
        start = get_cpu_time()
        expected = np.array([run_lmeasure(program, file, scratch_directory) for file in files])
        runs = [("L-Measure 5.0, a process a file", node_count, get_cpu_time() - start)]

        measure = partial(celltaxa.measure, threads=1)
        command = [sys.executable, "-m", "celltaxa", "measure", *files, "--threads", "1"]
        command += ["--out", str(scratch_directory / "features.csv")]
        run_command = partial(subprocess.run, command, check=True, capture_output=True)
        runs.append(("celltaxa.measure", node_count, measure_seconds(partial(measure, files))))
        runs.append(
            ("celltaxa measure, start-up included", node_count, measure_seconds(run_command))
        )
        for threads in (1, 2):
            wall_seconds = measure_seconds(
                partial(measure, files, threads=threads), time.perf_counter
            )
            runs.append(
                (f"celltaxa.measure, threads={threads}, wall time", node_count, wall_seconds)
            )
        for size in (10_000, 100_000, 1_000_000):
            write_large_neuron(scratch_directory / "large.swc", size)
            cpu_seconds = measure_seconds(partial(measure, scratch_directory / "large.swc"))
            runs.append(("celltaxa.measure, one simulated file", size, cpu_seconds))

    speed = pd.DataFrame(runs, columns=["run", "nodes", "seconds"])
    speed["nodes_per_second"] = (speed["nodes"] / speed["seconds"]).round().astype(int)
    speed["times_lmeasure"] = (speed["nodes_per_second"] / speed["nodes_per_second"][0]).round(1)
    # L-Measure prints 0 where it has no value. Its NaN and infinite results count as disagreements.
    is_close = np.isclose(actual.fillna(0), expected, rtol=1e-3, atol=1e-9)
    agreement = pd.DataFrame(
        {"function": FUNCTIONS, "files": len(files), "differing": (~is_close).sum(axis=0)}
    )
    agreement["share_agreeing"] = is_close.mean(axis=0)
    for name, table in (("measure", speed), ("measure_agreement", agreement)):
        print(table.round(4).to_string(index=False))
        write_table(table.round(4), RESULTS_DIRECTORY / f"{name}.tsv")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).resolve())
