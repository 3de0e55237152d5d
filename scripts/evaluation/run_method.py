"""Run one built-in method on one split of a dataset of cells."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.cells.methods import load_unlabelled_cells, run_method
from celltaxa.evaluation.cells.trials import Trials
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    trials = Trials.load(snakemake.input["trials"])
    cells = load_unlabelled_cells(*snakemake.input["values"])
    runs = trials.list_runs(**snakemake.params["sampling"])
    predictions = run_method(cells, trials, runs, **snakemake.params["method"])
    predictions.save(snakemake.output["predictions"])
