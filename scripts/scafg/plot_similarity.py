"""Plot the histogram of similarities for one dataset."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.figures.similarity import plot_similarity_histogram
from celltaxa.plotting.style import save_figure

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    similarity = np.load(snakemake.input["similarity"])
    fusion = read_json(snakemake.input["fusion"])
    figure = plot_similarity_histogram(snakemake.wildcards["dataset"], similarity, fusion)
    save_figure(figure, Path(snakemake.output["figure"]).with_suffix(""))
