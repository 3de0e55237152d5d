"""Run the workflow through `celltaxa run`, in a temporary directory."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

CHECKOUT = Path(__file__).resolve().parents[2]
RUN_COMMAND = [sys.executable, "-m", "celltaxa", "run", "--verbose"]
FAST_CONFIG = {"seeds": 2, "epochs": [2, 4], "headline_fractions": []}
GENE_COUNT = 80


def run_workflow(directory, *options, fails=False, env=None):
    """Run the workflow, assert that it fails only if `fails`, and return its output."""
    command = [*RUN_COMMAND, *map(str, options)]
    # Container images often disable bytecode files, but users' machines write them.
    env = (env or os.environ) | {"PYTHONDONTWRITEBYTECODE": ""}
    process = subprocess.run(
        command, cwd=directory, env=env, capture_output=True, text=True, timeout=900
    )
    output = process.stdout + process.stderr
    assert (process.returncode != 0) == fails, output
    return output


def write_config(directory, **config):
    """Write config/config.yaml."""
    (directory / "config").mkdir(exist_ok=True)
    (directory / "config/config.yaml").write_text(yaml.safe_dump(config))


def parse_rule_names(output):
    """Return the names of the rules that have a job in a run's `output`."""
    return set(re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):", output, re.MULTILINE)) - {"all"}


def parse_job_wildcards(output, rule):
    """Return the wildcards of each job of `rule`, without the name of the first wildcard."""
    return re.findall(
        rf"^(?:local)?(?:rule|checkpoint) {rule}:\n(?: +.*\n)*? +wildcards: \w+=(.*)", output, re.M
    )


def read_result_table(directory, name):
    """Read the table results/`name`."""
    return pd.read_csv(directory / "results" / name, sep="\t")


def write_cells(path, classes=("A", "B", "C"), class_size=20):
    """Write simulated counts with genes in rows, and return the dataset's config."""
    rng = np.random.default_rng(0)
    rates = np.repeat(rng.gamma(0.5, 6, (len(classes), GENE_COUNT)), class_size, axis=0)
    cell_names = [f"{label}_{index}" for label in classes for index in range(class_size)]
    gene_names = [f"g{index}" for index in range(GENE_COUNT)]
    pd.DataFrame(rng.poisson(rates).T, gene_names, cell_names).to_csv(path)
    return {"source": {"path": str(path)}, "cells_in": "columns", "labels": {"pattern": "^(.*)_"}}


def read_summary_tables(directory):
    """Return the text of every table in results/cells/ and results/neurons/, by path."""
    paths = sorted((directory / "results").glob("*/*.tsv"))
    assert paths
    return {path.relative_to(directory): path.read_text() for path in paths}
