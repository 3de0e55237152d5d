"""Run one selector on every split."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.neurons.methods import run_selector
from celltaxa.io.atomic_write import write_json
from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset import load_neurons

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    features = load_neurons(snakemake.input["dataset"]).features
    plan = read_json(snakemake.input["plan"])["plan"]
    selections = run_selector(features, plan, snakemake.params["selector"], snakemake.threads)
    write_json({"selections": selections}, snakemake.output["selections"])
