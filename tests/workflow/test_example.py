"""The example, from a wheel, outside the checkout."""

import gzip
import os
import re
import subprocess
import sys
import zipfile

import pytest
from workflow_runs import CHECKOUT, parse_rule_names, read_result_table, run_workflow

KEYS = ["dataset", "method", "cell_order", "label_fraction", "epochs", "seed"]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The example's working directory, and an environment with the wheel on PYTHONPATH."""
    build_directory, work_directory = (
        tmp_path_factory.mktemp("wheel"),
        tmp_path_factory.mktemp("my résults"),
    )
    build_command = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        build_directory,
    ]
    subprocess.run(build_command, cwd=CHECKOUT, check=True, capture_output=True)
    with zipfile.ZipFile(next(build_directory.glob("*.whl"))) as wheel:
        wheel.extractall(build_directory / "site")
    env = os.environ | {"PYTHONPATH": str(build_directory / "site")}
    assert str(build_directory / "site/celltaxa/bundle") in run_workflow(
        work_directory, "--example", env=env
    )
    return work_directory, env


def test_accuracy_has_one_row_per_setting(example):
    scores = read_result_table(example[0], "cells/accuracy.tsv")
    assert list(scores)[:10] == [*KEYS, "accuracy", "accuracy_all", "balanced_accuracy", "macro_f1"]
    assert not scores.duplicated(KEYS).any()
    assert set(scores.groupby(KEYS[:4]).size()) == {3 * 10}
    assert scores[scores.label_fraction == 0.1].method.nunique() == 12
    assert {"scafg_directed", "order_only", "celltaxa"} < set(
        scores[scores.label_fraction == 0.05].method
    )
    assert set(scores[scores.cell_order == "shuffled"].method) == {"scafg_directed"}


def test_order_control_matches_directed_recipe(example):
    scores = read_result_table(example[0], "cells/accuracy.tsv").query(
        "label_fraction == 0.1 and epochs == 75"
    )
    mean = scores.groupby(["method", "cell_order"]).accuracy_all.mean()
    assert mean["scafg_directed", "file"] == pytest.approx(0.976, abs=0.03)
    assert mean["order_only", "file"] == pytest.approx(mean["scafg_directed", "file"], abs=0.02)
    assert mean["scafg_directed", "shuffled"] < 0.5
    assert mean["majority", "file"] == pytest.approx(213 / 460, abs=1e-5)
    assert mean["celltaxa", "file"] > mean["logistic_regression", "file"] > mean["majority", "file"]
    assert set(scores[scores.method == "scafg"].threshold) == {0.2}


def test_fused_rows_use_k_2_and_gcn_rows_average_thresholds(example):
    scores, by_k = (
        read_result_table(example[0], f"cells/{name}.tsv")
        .query("label_fraction == 0.1")
        .set_index(KEYS[1:])
        .sort_index()
        for name in ("accuracy", "by_fusion")
    )
    symmetric_scores = by_k.loc["scafg"]
    assert scores.loc["scafg"].accuracy.equals(symmetric_scores[symmetric_scores.k == 2].accuracy)
    assert symmetric_scores.threshold.nunique() == 9
    means = symmetric_scores.accuracy.groupby(KEYS[2:]).mean()
    assert scores.loc["gcn"].accuracy.tolist() == pytest.approx(means.tolist(), abs=1e-5)


def test_neuron_scores_and_report_are_written(example):
    scores = read_result_table(example[0], "neurons/accuracy.tsv")
    assert len(scores[scores.classifier != "celltaxa"]) == 5 * 4 * 3
    assert scores.accuracy.mean() > 0.6
    page = (example[0] / "results/report.html").read_text()
    assert "6 claims could not be tested: this run&#39;s neurons are simulated" in page
    assert "<th>published" not in page.partition('<section id="bmsf">')[2]
    assert 'class="tag doubt">matched by a control' in page
    assert 'alt="Figure 4: ' in page
    assert not re.search(r"(src|href)=\"(?!data:|#)", page)
    assert (
        len(list(example[0].glob("results/**/*.png")))
        == len(list(example[0].glob("results/**/*.pdf")))
        >= 7
    )


def test_second_run_has_no_jobs(example):
    output = run_workflow(example[0], "--example", env=example[1])
    assert "Nothing to be done" in output
    assert not parse_rule_names(output)


def test_snakemake_report_lists_both_papers(example):
    run_workflow(example[0], "--example", "--report", "snakemake.html", env=example[1])
    page = (example[0] / "snakemake.html").read_text()
    assert "Cells (SCAFG)" in page
    assert "Neurons (BMSF)" in page


def test_make_example_reproduces_bundled_file(shared_data, tmp_path):
    run_workflow(tmp_path, "make_example", "--config", f"mirror={shared_data / 'geo'}")
    generated_path, bundled_path = (
        tmp_path / "results/example/ning_subset.csv.gz",
        CHECKOUT / "src/celltaxa/example/ning_subset.csv.gz",
    )
    assert gzip.decompress(generated_path.read_bytes()) == gzip.decompress(
        bundled_path.read_bytes()
    )
    assert bundled_path.stat().st_size <= 3_000_000
