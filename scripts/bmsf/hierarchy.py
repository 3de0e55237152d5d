"""Run the binary classifiers of the hierarchy."""

from typing import TYPE_CHECKING

from celltaxa.io.atomic_write import write_json
from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset import load_neurons
from celltaxa.papers.bmsf.hierarchy import run_hierarchy

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    features = load_neurons(snakemake.input["dataset"]).features
    plan = read_json(snakemake.input["plan"])["plan"]
    records = run_hierarchy(
        features, plan, threads=snakemake.threads, **snakemake.params["settings"]
    )
    write_json({"hierarchy": records}, snakemake.output["hierarchy"])
