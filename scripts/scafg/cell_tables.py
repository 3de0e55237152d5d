"""Concatenate the scores on cells, and write Tables 1 and 2."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.cells.tables import build_skipped_table, concatenate_table_files
from celltaxa.io.atomic_write import write_table
from celltaxa.io.intermediate_files import read_json, read_results
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.tables import build_table1, build_table2

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    accuracy = read_results(*snakemake.input["accuracy"])
    overviews = [read_json(path) for path in snakemake.input["overview"]]
    write_table(accuracy, snakemake.output["accuracy"])
    write_table(read_results(*snakemake.input["by_fusion"]), snakemake.output["by_fusion"])
    for name in ("scores", "recall", "confusion"):
        concatenate_table_files(snakemake.input[name], snakemake.output[name])
    write_table(build_skipped_table(overviews), snakemake.output["left_out"])
    write_table(build_table1(overviews), snakemake.output["table1"])
    table2 = build_table2(accuracy, snakemake.params["published"], snakemake.params["methods"])
    write_table(table2, snakemake.output["table2"])
