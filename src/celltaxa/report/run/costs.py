"""The run time and peak memory of a run's jobs."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from celltaxa.io.job_log import read_cost


def read_job_costs(log_directory: Path, subdirectories: Iterable[str]) -> pd.DataFrame:
    """Read the cost of each job that has a log in one of `subdirectories`, slowest first."""
    rows = [
        (str(path.relative_to(log_directory).with_suffix("")), *cost)
        for subdirectory in subdirectories
        for path in sorted((log_directory / subdirectory).rglob("*.log"))
        if (cost := read_cost(path))
    ]
    costs = pd.DataFrame(rows, columns=["job", "seconds", "peak MB"])
    return costs.sort_values("seconds", ascending=False)
