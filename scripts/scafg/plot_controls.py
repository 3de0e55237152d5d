"""Plot the directed recipe with its controls."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.io.intermediate_files import read_results
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.figures.controls import plot_controls
from celltaxa.plotting.style import save_figure

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    accuracy, table2 = (read_results(snakemake.input[name]) for name in ("accuracy", "table2"))
    figure = plot_controls(accuracy, table2, snakemake.params["label_fraction"])
    save_figure(figure, Path(snakemake.output["figure"]).with_suffix(""))
