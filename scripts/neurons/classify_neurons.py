"""Label the unlabelled neurons of one dataset."""

from typing import TYPE_CHECKING

from celltaxa.io.atomic_write import write_table
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset_classification import classify_dataset
from celltaxa.report.neurons.page import write_report

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    input_files = dict(snakemake.input.items())
    result = classify_dataset(snakemake.params["entry"], input_files, snakemake.threads)
    write_table(result.table(), snakemake.output["labels"])
    write_table(result.reference.recall, snakemake.output["classes"])
    write_report(
        result, snakemake.output["report"], "simulate" in snakemake.params["entry"]["source"]
    )
