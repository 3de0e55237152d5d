"""Threshold the similarities at nine levels."""

from typing import TYPE_CHECKING

import numpy as np

from celltaxa.io.atomic_write import write_array
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.fusion import compute_threshold_levels

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    write_array(
        compute_threshold_levels(np.load(snakemake.input["similarity"])), snakemake.output["levels"]
    )
