"""Run the classifiers on one selector's features, on every split."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.neurons.methods import run_classifiers
from celltaxa.io.atomic_write import write_json
from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset import load_neurons

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    features = load_neurons(snakemake.input["dataset"]).features
    plan = read_json(snakemake.input["plan"])["plan"]
    selections_path = snakemake.input.get("selections")
    selections = read_json(selections_path)["selections"] if selections_path else None
    predictions = run_classifiers(features, plan, selections, snakemake.params["classifiers"])
    write_json({"predictions": predictions}, snakemake.output["predictions"])
