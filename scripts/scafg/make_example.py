"""Generate the example's matrix from the GEO file."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.example import write_gene_subset

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    input_path, output_path = Path(snakemake.input["matrix"]), Path(snakemake.output["subset"])
    write_gene_subset(input_path, output_path, snakemake.params["gene_count"])
