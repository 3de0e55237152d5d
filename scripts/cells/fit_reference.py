"""Fit one dataset's reference, or validate and copy a saved one."""

from typing import TYPE_CHECKING

from celltaxa.cells.job_references import fit_reference
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    reference_config = snakemake.params["reference_config"]
    reference = fit_reference(reference_config, snakemake.input, snakemake.threads)
    reference.save(snakemake.output["reference"])
