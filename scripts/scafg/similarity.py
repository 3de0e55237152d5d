"""Compute the cosine similarity between cells."""

from typing import TYPE_CHECKING

from scipy import sparse

from celltaxa.io.atomic_write import write_array
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.similarity import compute_cosine_similarity

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    similarity = compute_cosine_similarity(sparse.load_npz(snakemake.input["normalised"]))
    write_array(similarity, snakemake.output["similarity"])
