"""Compute one dataset's descriptors, for celltaxa's classifier."""

from typing import TYPE_CHECKING

from celltaxa.io.atomic_write import write_table
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset import describe_dataset, load_neurons

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    neurons = load_neurons(snakemake.input["dataset"])
    is_traced = bool(snakemake.input.get("folder") or snakemake.input.get("listing"))
    descriptors = describe_dataset(neurons, is_traced, snakemake.params["scale"], snakemake.threads)
    write_table(descriptors, snakemake.output["descriptors"])
