"""Build one dataset's table of neurons, and its summary."""

from typing import TYPE_CHECKING

from celltaxa.io.atomic_write import write_json, write_table
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset import read_dataset, read_problem_tables, summarise_dataset

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    dataset_config, features = snakemake.params["entry"], snakemake.input["features"]
    dataset = read_dataset(dataset_config, features, snakemake.input.get("labels"))
    problems = read_problem_tables(snakemake.input["problems"])
    write_table(dataset, snakemake.output["dataset"])
    write_table(problems, snakemake.output["problems"])
    write_json(
        summarise_dataset(dataset, dataset_config, features, len(problems)),
        snakemake.output["summary"],
    )
