"""Apply PsiNorm."""

from typing import TYPE_CHECKING

import anndata
from scipy import sparse

from celltaxa.io.atomic_write import write_atomically
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.similarity import apply_psinorm

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    normalised = apply_psinorm(anndata.read_h5ad(snakemake.input["cells"]).X)
    with write_atomically(snakemake.output["normalised"]) as temporary_path:
        sparse.save_npz(temporary_path, normalised, compressed=False)
