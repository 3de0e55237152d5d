"""The workflow on a user's datasets: its jobs, reruns and messages."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest
from workflow_runs import (
    CHECKOUT,
    FAST_CONFIG,
    RUN_COMMAND,
    parse_job_wildcards,
    parse_rule_names,
    read_result_table,
    read_summary_tables,
    run_workflow,
    write_cells,
    write_config,
)

import celltaxa
from celltaxa.datasets.simulated_neurons import write_simulated_neurons

SUMMARY_RULES = {"score_cells", "cell_tables", "report_page", "plot_fusion"}


@pytest.fixture(scope="module")
def partly_labelled(tmp_path_factory):
    """One run on cells with special characters in labels, and neurons as files and as a table."""
    directory = tmp_path_factory.mktemp("partly")
    write_cells(directory / "matrix.csv")
    names = {"A": "<b>$x$ &", "B": "=1+1", "C": "../'c'"}
    label_rows = [(f"{prefix}_{n}", label) for prefix, label in names.items() for n in range(4)]
    pd.DataFrame(label_rows, columns=["cell", "label"]).to_csv(
        directory / "labels.csv", index=False
    )
    simulated_neurons = write_simulated_neurons(
        directory / "swc", 1, {"Purkinje": 12, "motoneuron": 12}
    )
    simulated_neurons.head(16).to_csv(directory / "some.csv", index=False)
    celltaxa.measure(directory / "swc").to_csv(directory / "features.csv", index=False)
    sources = {"traced": {"folder": "swc"}, "tabled": {"table": "features.csv"}}
    write_config(
        directory,
        only=["mine", *sources],
        cells={"mine": {"source": {"path": "matrix.csv"}, "labels": {"table": "labels.csv"}}},
        neurons={
            name: {"source": source, "labels": "some.csv"} for name, source in sources.items()
        },
        bmsf={"selectors": ["all"], "classifiers": ["svc"]},
    )
    return directory, run_workflow(directory), simulated_neurons


def test_partly_labelled_cells_are_annotated_with_escaped_report(partly_labelled):
    directory, output, _ = partly_labelled
    assert not {"train_gcn", "run_method", "download"} & parse_rule_names(output)
    labels = pd.read_csv(directory / "results/cells/mine/labels.csv")
    assert labels.best_guess.tolist() == ["<b>$x$ &"] * 20 + ["'=1+1"] * 20 + ["../'c'"] * 20
    for page in ("report.html", "cells/mine/report/report.html"):
        text = (directory / "results" / page).read_text()
        assert "&lt;b&gt;$x$ &amp;" in text
        assert "<b>$x" not in text


def test_partly_labelled_neurons_are_classified_from_files_or_table(partly_labelled):
    directory, _, simulated_neurons = partly_labelled
    for name in ("traced", "tabled"):
        labels = pd.read_csv(directory / f"results/neurons/{name}/labels.csv")
        assert labels.best_guess.tolist() == simulated_neurons.label.tolist()
        assert labels.source.tolist() == ["given"] * 16 + ["predicted"] * 8


@pytest.mark.parametrize(
    "replaced", [["matrix.csv", "swc/*", "features.csv"], ["labels.csv", "some.csv"]]
)
def test_older_replacement_reruns_dependent_jobs(partly_labelled, tmp_path, replaced):
    shutil.copytree(partly_labelled[0], directory := tmp_path / "copy")
    for path in (next(directory.glob(pattern)) for pattern in replaced):
        path.write_text(path.read_text() + "\n")
        os.utime(path, (0, 0))
    output = run_workflow(directory, "-n")
    assert parse_job_wildcards(output, "read_cells") == ["mine"]
    assert sorted(parse_job_wildcards(output, "read_neurons")) == ["tabled", "traced"]


def test_touch_reruns_nothing(partly_labelled):
    directory = partly_labelled[0]
    for path in (directory / "swc", *directory.glob("*.csv"), *directory.glob("swc/*")):
        path.touch()
    # Snakemake's own checksums would hide the difference, for files as small as these.
    assert not parse_rule_names(run_workflow(directory, "-n", "--max-checksum-file-size", "0"))


def test_large_dataset_skips_pairwise_methods_with_reason(tmp_path):
    cells, methods = {"big": write_cells(tmp_path / "big.csv")}, ["scafg_directed", "linear_svm"]
    write_config(
        tmp_path,
        only="big",
        neurons=None,
        cells=cells,
        methods=methods,
        max_pairwise_cells=59,
        **FAST_CONFIG,
    )
    assert "similarity" not in parse_rule_names(run_workflow(tmp_path))
    assert set(read_result_table(tmp_path, "cells/accuracy.tsv").method) == {
        "majority",
        "linear_svm",
    }
    assert set(read_result_table(tmp_path, "cells/left_out.tsv").method) == {
        "scafg_directed",
        "order_only",
    }
    assert (
        "60 cells are more than max_pairwise_cells"
        in (tmp_path / "results/report.html").read_text()
    )


def test_only_new_or_changed_jobs_rerun(server, tmp_path):
    shutil.copytree(CHECKOUT / "src", tmp_path / "copy/src", ignore=shutil.ignore_patterns("*.nb?"))
    for name in ("workflow", "scripts", "config", "envs", "profiles"):
        shutil.copytree(CHECKOUT / name, tmp_path / "copy" / name)
    shutil.copy(CHECKOUT / "Snakefile", tmp_path / "copy")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "copy/src")}
    dataset_config = write_cells(tmp_path / "cells.csv")
    server.routes["/cells.csv"] = (tmp_path / "cells.csv").read_bytes()
    cells = {
        "first": dataset_config | {"source": {"url": f"{server.url}/cells.csv"}},
        "second": dataset_config,
    }
    config = {"only": "first", "cells": cells, "methods": ["gcn"], **FAST_CONFIG}

    def run_with_changes(*options, edit=None, **changes):
        if edit:
            with (tmp_path / "copy" / edit).open("a") as file:
                file.write("# changed\n")
        config.update(changes)
        write_config(tmp_path, **config)
        return run_workflow(tmp_path, *options, env=env)

    run_with_changes()
    assert parse_rule_names(
        run_with_changes(methods=["gcn", "scafg", "majority"])
    ) - SUMMARY_RULES == {"run_method"}
    assert "dataset=first" not in run_with_changes("-n", only="first,second")
    config["only"] = "first"
    assert parse_rule_names(run_with_changes("-n", epochs=[3])) - SUMMARY_RULES == {"train_gcn"}
    config["epochs"] = FAST_CONFIG["epochs"]
    assert parse_rule_names(
        run_with_changes("-n", edit="src/celltaxa/evaluation/cells/baselines/majority.py")
    ) - SUMMARY_RULES == {"run_method"}
    changed = parse_rule_names(run_with_changes("-n", edit="src/celltaxa/io/dialect.py"))
    assert "read_cells" in changed
    assert "download" not in changed
    run_with_changes(
        "--forcerun", "download", "--until", "read_cells", edit="scripts/datasets/download.py"
    )
    assert server.requests == ["/cells.csv"]


def test_results_are_identical_after_full_disk_kill_and_core_change(tmp_path):
    config = {"only": "mine", "cells": {"mine": write_cells(tmp_path / "cells.csv")}, **FAST_CONFIG}
    baseline, killed = tmp_path / "baseline", tmp_path / "killed"
    for directory in (baseline, killed):
        directory.mkdir()
        write_config(directory, methods=["label_spreading"], **config)
    run_workflow(baseline, "--cores", "1")
    # A file size limit simulates a full disk while the dataset is written.
    limited_command = ["bash", "-c", 'ulimit -f 30 && exec "$@"', "bash", *RUN_COMMAND]
    assert subprocess.run(limited_command, cwd=killed, capture_output=True).returncode
    log = killed / "logs/cells/mine/read_cells.log"
    assert "File too large" in log.read_text()
    assert not list(killed.glob("results/**/*.h5ad"))
    process = subprocess.Popen(
        RUN_COMMAND, cwd=killed, start_new_session=True, stderr=subprocess.DEVNULL
    )
    while not (killed / "logs/cells/mine/random/label_spreading.log").exists():
        assert process.poll() is None
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    run_workflow(killed, "--unlock")
    run_workflow(killed, "--cores", "2")
    assert read_summary_tables(killed) == read_summary_tables(baseline)


def test_invalid_config_fails_before_any_job(tmp_path):
    write_config(tmp_path, sedes=3)
    output = run_workflow(tmp_path, "-n", fails=True)
    assert "unknown key 'sedes'. Did you mean 'seeds'?" in output
    assert len(output.splitlines()) < 12


@pytest.mark.parametrize(
    ("options", "expected_rules"),
    [(["--profile", "gpu"], ["train_gcn"]), (["--profile", "gpu", "--resources", "gpu=0"], [])],
)
def test_only_training_requests_a_provided_gpu(tmp_path, options, expected_rules):
    write_config(tmp_path, cells={"mine": write_cells(tmp_path / "cells.csv")}, methods=["gcn"])
    target = "results/cells/mine/predictions/random/symmetric_graphs.npz"
    output = run_workflow(tmp_path, "-n", *options, "--config", "only=mine", "--", target)
    assert "train_gcn" in parse_rule_names(output)
    assert re.findall(r"rule (\w+):\n(?: +.*\n)*? +resources: .*gpu=1", output) == expected_rules


@pytest.mark.parametrize(
    ("snakefile", "options"), [("Snakefile", []), ("workflow/Snakefile", ["-n"])]
)
def test_git_tag_works_as_snakemake_module(tmp_path, snakefile, options):
    repository, user = tmp_path / "celltaxa", tmp_path / "user"
    for name in ("workflow", "scripts", "config", "envs"):
        shutil.copytree(CHECKOUT / name, repository / name)
    shutil.copy(CHECKOUT / "Snakefile", repository)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in ("init -q", "add .", "commit -qm release", "tag v1"):
        subprocess.run([*git, *step.split()], cwd=repository, check=True)
    user.mkdir()
    shutil.copy(CHECKOUT / "config/example.yaml", user)
    (user / "Snakefile").write_text(
        'configfile: "example.yaml"\n'
        "module celltaxa:\n"
        f'    snakefile: gitfile("{repository}", path="{snakefile}", tag="v1")\n'
        '    config: config | {"only": "ning_subset", "methods": ["majority"]}\n'
        "use rule * from celltaxa as celltaxa_*\n"
    )
    command = [sys.executable, "-m", "snakemake", "-c2", *options]
    process = subprocess.run(command, cwd=user, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "celltaxa_read_cells" in parse_rule_names(process.stdout + process.stderr)
    if not options:
        assert "ning_subset" in (user / "results/report.html").read_text()
