"""Write a run's HTML page, and the text summary that the console prints."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from celltaxa.io.atomic_write import write_text
from celltaxa.papers.bmsf import claims as bmsf
from celltaxa.papers.scafg import claims as scafg
from celltaxa.papers.verdicts import TOLERANCE
from celltaxa.report.page import get_versions, write_page
from celltaxa.report.run.costs import read_job_costs
from celltaxa.report.run.datasets import (
    DatasetSummary,
    summarize_cell_dataset,
    summarize_cohort,
    summarize_neuron_dataset,
)
from celltaxa.report.run.result_files import ResultFiles
from celltaxa.report.run.tables import TableBuilder

_PACKAGES = ("anndata", "numba", "numpy", "pandas", "scikit-learn", "scipy", "torch")
_SUMMARY_SENTENCE_COUNT = 2
_SUMMARY_WIDTH = 100


def write_run_report(
    files: ResultFiles,
    log_directory: Path,
    run_config: Mapping[str, Any],
    page_path: Path,
    summary_path: Path,
) -> None:
    """`run_config` holds the workflow's datasets, methods, settings and published values."""
    cohorts = [summarize_cohort(files, name) for name in run_config["cohorts"]]
    cells = [summarize_cell_dataset(files, name, run_config) for name in run_config["cells"]]
    neurons = [summarize_neuron_dataset(files, name, run_config) for name in run_config["neurons"]]
    datasets = sorted(cohorts + cells + neurons, key=lambda dataset: not dataset.is_user_data)
    published = run_config["scafg"]
    tested_names = {
        scafg.find_paper_dataset(dataset.metadata, published)
        for dataset in cells
        if dataset.assessment
    }
    write_page(
        "run/page.html.jinja",
        page_path,
        files=files,
        tables=TableBuilder(files, run_config),
        datasets=datasets,
        cells=cells,
        neurons=neurons,
        warnings=[warning for dataset in datasets for warning in dataset.list_warnings(files)],
        claims={"scafg": scafg.CLAIMS, "bmsf": bmsf.CLAIMS},
        untested_datasets=[
            name.capitalize() for name in published["accuracy"] if name not in tested_names
        ],
        settings=run_config["settings"],
        tolerance=TOLERANCE,
        versions=get_versions(*_PACKAGES) | {"snakemake": run_config["snakemake"]},
        costs=read_job_costs(log_directory, [dataset.directory for dataset in datasets]),
    )
    write_text("".join(map(_format_paragraph, datasets)), summary_path)


def _format_paragraph(dataset: DatasetSummary) -> str:
    text = f"{dataset.title}: {' '.join(dataset.sentences[:_SUMMARY_SENTENCE_COUNT])}"
    return textwrap.fill(text, _SUMMARY_WIDTH, subsequent_indent="  ") + "\n"
