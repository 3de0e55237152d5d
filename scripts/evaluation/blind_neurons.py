"""Write the anonymised neurons that external methods read."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.neurons.external_methods import write_external_inputs
from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset import load_neurons

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    features = load_neurons(snakemake.input["dataset"]).features
    plan = read_json(snakemake.input["plan"])["plan"]
    write_external_inputs(features, plan, snakemake.output["external_input"])
