"""Plot the comparison on one dataset of neurons."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.io.job_log import log_job
from celltaxa.papers.bmsf.figures import plot_figures
from celltaxa.papers.bmsf.results import BmsfResults
from celltaxa.plotting.style import save_figure

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    dataset, params = snakemake.wildcards["dataset"], snakemake.params
    results = BmsfResults.from_files(
        dataset, snakemake.input["job_outputs"], params["first_classes"]
    )
    for name, figure in plot_figures(results, params["titles"], params["published"]).items():
        save_figure(figure, Path(snakemake.output[name]).with_suffix(""))
