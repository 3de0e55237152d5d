"""Fetch the published features of a manifest."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.datasets.neuromorpho_api import fetch_published_features, open_site, read_manifest
from celltaxa.io.atomic_write import write_table
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset import build_problem_table

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    manifest = read_manifest(snakemake.input["manifest"])
    with open_site(snakemake.params["url"], Path(snakemake.config["downloads"])) as site:
        features, errors = fetch_published_features(site, manifest)
    write_table(features, snakemake.output["features"])
    write_table(build_problem_table(errors), snakemake.output["missing"])
