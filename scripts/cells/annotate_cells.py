"""Annotate the unlabelled cells of one dataset."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.cells.job_inputs import read_job_dataset
from celltaxa.cells.job_references import load_label_sources
from celltaxa.cells.pipeline import annotate_sample
from celltaxa.io.atomic_write import write_table
from celltaxa.io.job_log import log_job
from celltaxa.report.cells.page import write_report
from celltaxa.report.cells.umap_plot import plot_umaps

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    dataset_config, input_paths = snakemake.params["dataset_config"], snakemake.input
    sample = read_job_dataset(dataset_config, input_paths)
    label_sources = load_label_sources(dataset_config, input_paths)
    result = annotate_sample(sample, **label_sources, threads=snakemake.threads)
    write_table(result.table(), snakemake.output["labels"])
    plot_umaps([result], Path(snakemake.output["figure"]), Path(snakemake.output["figure_pdf"]))
    write_report([result], Path(snakemake.output["report"]))
