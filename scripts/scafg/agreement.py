"""Compute the agreement matrix H."""

from typing import TYPE_CHECKING

import numpy as np

from celltaxa.io.atomic_write import write_atomically
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.fusion import compute_agreement

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    agreement = compute_agreement(np.load(snakemake.input["levels"]))
    with write_atomically(snakemake.output["agreement"]) as temporary_path:
        np.savetxt(temporary_path, agreement, fmt="%d", delimiter="\t")
