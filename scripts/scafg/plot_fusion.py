"""Plot Figures 3, 4 and 5 for one dataset."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.io.intermediate_files import read_results
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.figures.fusion import plot_accuracy_by_epochs, plot_accuracy_by_fusion
from celltaxa.plotting.style import save_figure

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    scores = read_results(snakemake.input["by_fusion"])
    save_figure(
        plot_accuracy_by_epochs(scores), Path(snakemake.output["by_epochs"]).with_suffix("")
    )
    save_figure(
        plot_accuracy_by_fusion(scores), Path(snakemake.output["by_fusion"]).with_suffix("")
    )
