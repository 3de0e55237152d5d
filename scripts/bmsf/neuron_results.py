"""Score the comparison on neurons, and write its tables."""

from typing import TYPE_CHECKING

from celltaxa.io.atomic_write import write_table
from celltaxa.io.job_log import log_job
from celltaxa.papers.bmsf.results import BmsfResults
from celltaxa.papers.bmsf.tables import build_tables

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    files, params = snakemake.input, snakemake.params
    all_results = [
        BmsfResults.from_files(dataset, files[f"outputs_{dataset}"], params["first_classes"])
        for dataset in params["datasets"]
    ]
    for name, table in build_tables(all_results, params["published"]).items():
        write_table(table, snakemake.output[name])
