"""Annotate one sample of a study."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.cells.job_inputs import find_sibling_names, read_study_sample
from celltaxa.cells.job_references import load_label_sources
from celltaxa.cells.pipeline import annotate_sample
from celltaxa.errors import InputError
from celltaxa.io.atomic_write import write_table
from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_failures import record_failure
from celltaxa.io.job_log import log_job
from celltaxa.report.cells.page import write_report

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    row, dataset_config = snakemake.params["sample"], snakemake.params["dataset_config"]
    output, download_directory = snakemake.output, snakemake.input.get("download_directory")
    description = f"sample {row['name']} of {snakemake.wildcards['dataset']}"
    with record_failure(
        description, output["failure"], output, snakemake.log[0], download_directory
    ):
        if not snakemake.resources["attempts_left"]:
            raise InputError(
                "its job was killed, most likely for exceeding a memory or time limit. Run fewer "
                "jobs at once with --cores, or on a cluster raise the limit with "
                "--set-resources annotate_sample:mem_mb=... or annotate_sample:runtime=..."
            )
        rows = read_json(snakemake.input["sheet"])["jobs"]
        sibling_names = find_sibling_names(rows[snakemake.wildcards["sample"]], rows.values())
        sample = read_study_sample(row, sibling_names, dataset_config, download_directory)
        label_sources = load_label_sources(dataset_config, snakemake.input)
        result = annotate_sample(sample, **label_sources, threads=snakemake.threads)
        write_report([result], Path(output["report"]))
        write_table(result.table(), output["labels"])
