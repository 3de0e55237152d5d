"""Create the trials that each hold out one donor or batch."""

from typing import TYPE_CHECKING

from celltaxa.cells.job_inputs import read_job_dataset
from celltaxa.evaluation.cells.datasets import create_hold_out_trials, write_sample
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    dataset_config = snakemake.params["dataset_config"]
    group_column = dataset_config["hold_out"]
    sample = read_job_dataset(dataset_config | {"batch": group_column}, snakemake.input)
    create_hold_out_trials(sample, group_column).save(snakemake.output["trials"])
    write_sample(sample, snakemake.output["cells"])
