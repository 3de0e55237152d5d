"""Write the run's HTML page, and the summary that the console prints."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.io.job_log import log_job
from celltaxa.report.run.page import write_run_report
from celltaxa.report.run.result_files import ResultFiles

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    page_path, summary_path = Path(snakemake.output["page"]), Path(snakemake.output["summary"])
    files = ResultFiles(page_path.parent, list(snakemake.input))
    log_directory = Path(snakemake.log[0]).parent
    write_run_report(files, log_directory, snakemake.params["run_config"], page_path, summary_path)
