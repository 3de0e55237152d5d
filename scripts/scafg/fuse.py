"""Fuse the incidence matrices, for k = 1 to 9."""

from typing import TYPE_CHECKING

import numpy as np

from celltaxa.io.atomic_write import write_json
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.fusion import summarize_fusion

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    agreement = np.loadtxt(snakemake.input["agreement"], dtype=np.int64)
    fusion = summarize_fusion(np.load(snakemake.input["levels"]), agreement)
    write_json(fusion, snakemake.output["fusion"])
