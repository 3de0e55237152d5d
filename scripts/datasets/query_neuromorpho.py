"""List NeuroMorpho.Org's neurons of the seven types."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.datasets.neuromorpho_api import open_site, query_manifest
from celltaxa.io.atomic_write import write_table
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    with open_site(snakemake.params["url"], Path(snakemake.config["downloads"])) as site:
        manifest = query_manifest(site, snakemake.params["uploaded_before"])
    write_table(manifest, snakemake.output["manifest"])
