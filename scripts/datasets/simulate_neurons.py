"""Simulate the example's neurons."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.datasets.simulated_neurons import write_simulated_neurons
from celltaxa.io.atomic_write import write_table
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    labels = write_simulated_neurons(Path(snakemake.output["folder"]), snakemake.params["seed"])
    write_table(labels, snakemake.output["labels"])
