"""Concatenate a query dataset and its reference."""

from typing import TYPE_CHECKING

from celltaxa.cells.job_inputs import read_job_dataset
from celltaxa.cells.job_references import read_reference_cells
from celltaxa.evaluation.cells.cross_study import concatenate_studies
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    reference = read_reference_cells(snakemake.params["reference_config"], snakemake.input)
    query = read_job_dataset(snakemake.params["dataset_config"], snakemake.input)
    concatenate_studies(reference, query, snakemake.output["cells"]).save(
        snakemake.output["trials"]
    )
