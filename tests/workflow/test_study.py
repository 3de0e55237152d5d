"""A study of many samples, from `celltaxa init` on. The tests share two runs."""

import gzip
import io
import os
import re
import shutil
import subprocess
import sys
from urllib.parse import unquote

import anndata
import pandas as pd
import pytest
import yaml
from loopback import start_server
from scipy.io import mmwrite
from workflow_runs import (
    CHECKOUT,
    parse_job_wildcards,
    parse_rule_names,
    read_result_table,
    run_workflow,
    write_config,
)

from celltaxa.cells.simulation import CELL_TYPES, PROPORTIONS

STUDY = "cells/simulated_study"
SUMMARY_RULES = {"read_sheet", "compare_samples", "report_page", "name_failures"}
REMOVED_SAMPLE = "simulated_control_2"
# A sitecustomize module that simulates the kernel's out-of-memory killer.
KILL_ON_OPEN = """
import os, signal, sys

def kill_on_open(event, arguments):
    if event == "open" and str(arguments[0]) == "killed.csv" and "annotate_sample" in sys.argv[0]:
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill_on_open)
"""


def build_series_routes(directory):
    """Return the routes of a series with a triplet, a missing file, and a bulk sample."""
    cells, matrix = anndata.read_h5ad(directory / "simulated/atlas.h5ad"), io.BytesIO()
    mmwrite(matrix, cells.X.T)
    files = {
        "GSM1_a_matrix.mtx.gz": matrix.getvalue(),
        "GSM1_a_barcodes.tsv.gz": "\n".join(cells.obs_names).encode(),
        "GSM1_a_genes.tsv.gz": "\n".join(f"{gene}\t{gene}" for gene in cells.var_names).encode(),
    }
    lines = ["^DATABASE = GeoMiame", "^SERIES = GSE5", "!Series_title = Simulated"]
    for sample, names in {"GSM1": files, "GSM2": ["GSM2.h5"], "GSM3": ["GSM3.txt"]}.items():
        lines += [f"^SAMPLE = {sample}", f"!Sample_title = title of {sample}"]
        lines += ["!Sample_characteristics_ch1 = Disease: none"]
        lines += [
            f"!Sample_supplementary_file_{number} = ftp://ftp.ncbi.nlm.nih.gov/geo/samples/{name}"
            for number, name in enumerate(names, 1)
        ]
    routes = {f"/samples/{name}": content for name, content in files.items()}
    routes["/series/GSEnnn/GSE5/soft/GSE5_family.soft.gz"] = "\n".join([*lines, ""]).encode()
    return {path: gzip.compress(content) for path, content in routes.items()}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("my study")
    subprocess.run([sys.executable, "-m", "celltaxa", "init", directory], check=True)
    return directory, run_workflow(directory)


@pytest.fixture(scope="module")
def edited_project(project, tmp_path_factory):
    """A copy without one sample, and with valid, invalid, merged and killed ones and a series."""
    directory = tmp_path_factory.mktemp("edited") / "study"
    shutil.copytree(project[0], directory)
    shutil.copy(directory / "simulated/atlas.h5ad", directory / "config/new.h5ad")
    (directory / "cut.h5ad").write_bytes((directory / "config/new.h5ad").read_bytes()[:3000])
    merged = anndata.read_h5ad(directory / "config/new.h5ad")
    merged.to_df().to_csv(directory / "killed.csv")
    merged.obs["origin"] = ["#1"] * 100 + ["#2"] * 200
    merged.write_h5ad(directory / "merged.h5ad")
    paths = {"Patient 7/β": "new.h5ad", "cut": "cut.h5ad", "gone": "gone.h5ad"}
    paths |= {"killed": "killed.csv", "#1": "merged.h5ad", "#2": "merged.h5ad"}
    sheet_path = directory / "config/samples.tsv"
    lines = [line for line in sheet_path.read_text().splitlines() if REMOVED_SAMPLE not in line]
    lines += [f"{name}\t{path}\tlate" for name, path in paths.items()]
    sheet_path.write_text("\n".join(lines))
    (directory / "sitecustomize.py").write_text(KILL_ON_OPEN)
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(directory), str(CHECKOUT / "src")])}
    config = yaml.safe_load((directory / "config/config.yaml").read_text())
    config["cells"]["series"] = {"samples": {"geo": "GSE5"}, "markers": "blood"}
    with start_server() as server:
        server.routes = build_series_routes(directory)
        write_config(
            directory, **config | {"only": "simulated_study,series", "geo_url": server.url}
        )
        return directory, run_workflow(directory, fails=True, env=env)


def test_init_project_recovers_simulated_proportions(project):
    directory, output = project
    assert len(parse_job_wildcards(output, "fit_reference")) == 1
    composition = read_result_table(directory, f"{STUDY}/composition.tsv")
    assert list(composition) == ["sample", "condition", "label", "cells", "share"]
    assert composition.groupby("sample").share.sum().tolist() == pytest.approx([1] * 4)
    for (sample, condition), rows in composition.groupby(["sample", "condition"]):
        labels = pd.read_csv(directory / f"results/{STUDY}/samples/{sample}/labels.csv").label
        rows = rows.set_index("label")
        assert rows.cells[rows.cells > 0].to_dict() == labels.value_counts().to_dict()
        assert rows.share[list(CELL_TYPES)].tolist() == pytest.approx(
            PROPORTIONS[condition], abs=0.1
        )


def test_init_does_not_overwrite_files(project):
    init = [sys.executable, "-m", "celltaxa", "init", project[0]]
    assert "is left as it is" in subprocess.run(init, capture_output=True, text=True).stderr


def test_sample_labels_equal_annotate_command(project, tmp_path):
    directory, sample = project[0], "simulated_treated_1"
    command = [sys.executable, "-m", "celltaxa", "annotate", f"simulated/{sample}.h5ad"]
    command += ["--reference", "simulated/atlas.h5ad", "--out", tmp_path / "out.csv"]
    subprocess.run(command, cwd=directory, check=True)
    label_path = directory / f"results/{STUDY}/samples/{sample}/labels.csv"
    assert label_path.read_text() == (tmp_path / "out.csv").read_text()


def test_sample_reruns_on_content_change_only(project, tmp_path):
    shutil.copytree(project[0], directory := tmp_path / "study")
    touched, replaced, other = sorted(directory.glob("simulated/simulated_*"))[:3]
    touched.touch()
    shutil.copy(other, replaced)
    os.utime(replaced, (0, 0))
    output = run_workflow(directory, "-n")
    assert parse_job_wildcards(output, "annotate_sample") == [
        f"simulated_study, sample={replaced.stem}"
    ]
    assert "fit_reference" not in parse_rule_names(output)


def test_only_added_samples_run_and_failures_are_reported(edited_project):
    directory, output = edited_project
    jobs = [
        job
        for job in parse_job_wildcards(output, "annotate_sample")
        if job.startswith("simulated_study")
    ]
    expected = ["Patient 7_β", "_1", "_2", "cut", "gone", "killed", "killed"]
    assert sorted(job.partition("sample=")[2] for job in jobs) == expected
    assert parse_rule_names(output) - SUMMARY_RULES == {
        "annotate_sample",
        "download",
        "fetch_sample",
    }
    assert "4 failed" in output
    assert "sample killed of simulated_study: its job was killed" in output
    assert "sample gone of simulated_study: gone.h5ad is neither" in output
    assert "Traceback" not in (directory / f"logs/{STUDY}/samples/cut.log").read_text()
    composition = read_result_table(directory, f"{STUDY}/composition.tsv")
    assert composition["sample"].unique().tolist()[3:] == ["Patient 7/β", "#1", "#2"]
    samples = read_result_table(directory, f"{STUDY}/samples.tsv")
    assert samples["sample"][samples.problem.notna()].tolist() == ["cut", "gone", "killed"]
    assert not list(directory.glob(f"results/{STUDY}/samples/cut/*"))
    assert "simulated_study" in (directory / "results/report.html").read_text()


def test_merged_object_is_split_by_sample(edited_project):
    cell_counts = (
        read_result_table(edited_project[0], f"{STUDY}/samples.tsv").set_index("sample").cells
    )
    assert cell_counts[["#1", "#2"]].tolist() == [100, 200]


def test_removed_sample_loses_its_results(edited_project):
    directory, output = edited_project
    assert f"no longer in the sheet: '{REMOVED_SAMPLE}'" in output
    assert not list(directory.glob(f"results/**/{REMOVED_SAMPLE}*"))


def test_changed_mirror_file_reruns_its_jobs(edited_project, tmp_path):
    shutil.copytree(edited_project[0], directory := tmp_path / "study")
    (directory / "mirror").mkdir()
    for name in ("GSM1_a_genes.tsv.gz", "GSE5_family.soft.gz"):
        (directory / "mirror" / name).write_text("changed")
        output = run_workflow(directory, "-n", "--config", "mirror=mirror", "only=series")
        expected_job = "series, sample=GSM1" if "GSM1" in name else f"series, file={name}"
        assert expected_job in parse_job_wildcards(output, "(?:fetch_sample|download)")


def test_page_links_each_annotated_sample(edited_project):
    page = edited_project[0] / f"results/{STUDY}/report.html"
    links = set(re.findall(r'href="(samples/[^"]*)"', page.read_text()))
    assert len(links) == 6
    assert all((page.parent / unquote(link)).is_file() for link in links)
    assert "gone.h5ad is neither" in page.read_text()


def test_geo_series_serves_as_sheet(edited_project):
    directory, output = edited_project
    composition = read_result_table(directory, "cells/series/composition.tsv")
    assert list(composition)[:3] == ["sample", "title", "disease"]
    assert set(composition["sample"]) == {"GSM1"}
    y_true = anndata.read_h5ad(directory / "simulated/atlas.h5ad").obs.label.to_numpy()
    labels = pd.read_csv(directory / "results/cells/series/samples/GSM1/labels.csv")
    assert (labels.best_guess == y_true).mean() > 0.9
    assert re.search("sample GSM2 of series: .*404", output)
    assert "no 10x triplet or h5 file: 'GSM3'" in output


def test_next_run_retries_only_failed_samples(edited_project):
    jobs = parse_job_wildcards(run_workflow(edited_project[0], "-n"), "annotate_sample")
    assert sorted(job.partition("sample=")[2] for job in jobs) == ["GSM2", "cut", "gone", "killed"]
