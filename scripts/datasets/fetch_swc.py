"""Fetch the SWC files of a manifest."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.datasets.neuromorpho_api import open_site, read_manifest
from celltaxa.datasets.neuromorpho_files import fetch_swc_files
from celltaxa.io.atomic_write import write_table
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset import build_problem_table

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    manifest, mirror = read_manifest(snakemake.input["manifest"]), snakemake.config["mirror"]
    with open_site(snakemake.params["url"], Path(snakemake.config["downloads"])) as site:
        files, errors = fetch_swc_files(site, manifest, Path(mirror) if mirror else None)
    write_table(files, snakemake.output["files"])
    write_table(build_problem_table(errors), snakemake.output["missing"])
