"""Fetch one file."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.datasets.download import download_file
from celltaxa.io.atomic_write import write_json
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    # These settings are not rule parameters, so that changing the cache's path reruns nothing.
    mirror = snakemake.config["mirror"]
    receipt = download_file(
        output_path=Path(snakemake.output["file"]),
        cache_directory=Path(snakemake.config["downloads"]),
        mirror_directory=Path(mirror) if mirror else None,
        geo_url=snakemake.config["geo_url"],
        **snakemake.params["request"],
    )
    write_json(receipt, snakemake.output["receipt"])
