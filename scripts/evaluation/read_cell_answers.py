"""Read an external method's predictions for one split of a dataset of cells."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.cells.external_outputs import read_external_predictions
from celltaxa.evaluation.cells.trials import Trials
from celltaxa.evaluation.external_failures import record_method_failure
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    directory, outputs = snakemake.input["external_output"], snakemake.output
    trials = Trials.load(snakemake.input["trials"])
    runs = trials.list_runs(**snakemake.params["sampling"])
    with record_method_failure(snakemake.wildcards, directory, outputs, snakemake.log[0]):
        read_external_predictions(directory, trials, runs).save(outputs["predictions"])
