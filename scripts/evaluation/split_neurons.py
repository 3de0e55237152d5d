"""Create the training and test sets of one dataset."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.neurons.splits import plan_splits
from celltaxa.io.atomic_write import write_json
from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset import load_neurons

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    neurons = load_neurons(snakemake.input["dataset"])
    summary = read_json(snakemake.input["summary"])
    plan = plan_splits(neurons, summary, **snakemake.params["settings"])
    write_json({"plan": plan}, snakemake.output["plan"])
