"""The cluster profiles on a real Slurm, which .ci/slurm starts."""

import os
import re
import shlex
import shutil

import pytest
from workflow_runs import (
    FAST_CONFIG,
    read_result_table,
    read_summary_tables,
    run_workflow,
    write_cells,
    write_config,
)

from celltaxa.cells.simulation import write_study

pytestmark = pytest.mark.skipif(
    "CELLTAXA_TEST_SLURM" not in os.environ, reason="needs the Slurm that .ci/slurm starts"
)

# The test cluster has no accounting database, without which the plugin would wait for ever.
CLUSTER_OPTIONS = [
    "--slurm-status-command",
    "squeue",
    "--slurm-init-seconds-before-status-checks",
    "2",
]

CONSTANT_LABEL_COMMAND = "(echo cell,label; seq -f cell%g,A 0 59) > {out}"


@pytest.fixture
def submit(tmp_path):
    """Run the workflow, and return its output and each rule's `sbatch` lines."""
    log, wrapper = tmp_path / "sbatch.log", tmp_path / "bin/sbatch"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\necho "$*" >> {shlex.quote(str(log))}\nexec {shutil.which("sbatch")} "$@"\n'
    )
    wrapper.chmod(0o755)

    def run_on_slurm(*options, fails=False):
        env = os.environ | {"PATH": f"{wrapper.parent}:{os.environ['PATH']}"}
        output = run_workflow(tmp_path, *CLUSTER_OPTIONS, *options, fails=fails, env=env)
        sbatch_lines = {}
        for line in log.read_text().splitlines():
            if rule := re.search(r"--comment rule_(\w+?)(?:_wildcards| )", line):
                sbatch_lines.setdefault(rule[1], []).append(line.partition("--wrap")[0])
        return output, sbatch_lines

    return run_on_slurm


def test_slurm_and_local_runs_give_identical_tables(submit, tmp_path):
    sheet = write_study(tmp_path / "data", 3).assign(sample=["one", "Patient 2", "bad"])
    sheet.path[2].write_text("not a matrix")
    sheet.to_csv(tmp_path / "data/samples.csv", index=False)
    study = {
        "samples": str(tmp_path / "data/samples.csv"),
        "reference": {"path": str(tmp_path / "data/atlas.h5ad")},
    }
    (local := tmp_path / "local").mkdir()
    for directory in (tmp_path, local):
        write_config(
            directory,
            only=["study", "mine", "grown"],
            cells={"study": study, "mine": write_cells(tmp_path / "data/cells.csv")},
            neurons={"grown": {"source": {"simulate": 0}}},
            own_methods={"first": {"command": CONSTANT_LABEL_COMMAND}},
            methods=["gcn", "majority", "first"],
            bmsf={"selectors": ["all"], "classifiers": ["naive_bayes"], "replicates": 1},
            **FAST_CONFIG,
        )
    output, sbatch_lines = submit("--profile", "slurm", "--slurm-no-account", fails=True)
    assert "1 failed:\n  sample bad of study" in output
    run_workflow(local, fails=True)
    assert read_summary_tables(tmp_path) == read_summary_tables(local)
    composition = read_result_table(tmp_path, "cells/study/composition.tsv")
    assert composition.equals(read_result_table(local, "cells/study/composition.tsv"))
    assert set(composition["sample"]) == {"one", "Patient 2"}
    assert "first" in set(read_result_table(tmp_path, "cells/scores.tsv").method)
    assert (len(sbatch_lines["fit_reference"]), len(sbatch_lines["annotate_sample"])) == (1, 3)
    assert {"read_cells", "train_gcn", "run_own_method", "measure_neurons"} <= sbatch_lines.keys()
    for line in (line for rule in sbatch_lines.values() for line in rule):
        assert re.search(r"-t \d+ .*--mem \d+ .*--cpus-per-task=\d", line)
        assert "gpu" not in line


def test_only_training_requests_gpu_and_retry_doubles_resources(submit, server, tmp_path):
    dataset_config = write_cells(tmp_path / "cells.csv")
    server.routes["/cells.csv"] = (tmp_path / "cells.csv").read_bytes()
    dataset_config["source"] = {"url": f"{server.url}/cells.csv"}
    write_config(
        tmp_path, cells={"mine": dataset_config}, methods=["scafg", "majority"], **FAST_CONFIG
    )
    output, sbatch_lines = submit(
        *("--profile", "slurm-gpu", "--retries", "1", "--config", "only=mine"),
        *("--default-resources", "slurm_account=lab", "slurm_partition=work"),
        *("--set-resources", "train_gcn:slurm_partition=accelerated"),
        fails=True,
    )
    # Slurm granted the dummy device, which PyTorch does not accept as a GPU.
    assert "finds no CUDA device" in output
    first, retry = sbatch_lines.pop("train_gcn")
    assert re.search(r"-A lab -p accelerated .*--gpus=1", first)
    for option in ("--mem", "-t"):
        first_amount, retry_amount = (
            int(re.search(rf" {option} (\d+)", line)[1]) for line in (first, retry)
        )
        assert retry_amount >= 2 * first_amount
    assert "download" not in sbatch_lines
    assert "run_method" in sbatch_lines
    for line in (line for rule in sbatch_lines.values() for line in rule):
        assert "-A lab -p work" in line
        assert "--gpus" not in line
