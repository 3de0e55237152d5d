"""Fetch the files of one sample of a study."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.datasets.samples import fetch_sample
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    mirror = snakemake.config["mirror"]
    fetch_sample(
        snakemake.params["sample"]["urls"],
        Path(snakemake.output["folder"]),
        cache_directory=Path(snakemake.config["downloads"]),
        mirror_directory=Path(mirror) if mirror else None,
        geo_url=snakemake.config["geo_url"],
    )
