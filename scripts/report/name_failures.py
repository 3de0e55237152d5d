"""Exit with an error if any sample or external method failed."""

from typing import TYPE_CHECKING

from celltaxa.io.job_failures import report_failures
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    report_failures([path for path in snakemake.input if path != snakemake.input["page"]])
