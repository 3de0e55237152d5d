"""Transfer labels from a reference to a query whose own labels are masked."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.cells.cross_study import transfer_labels
from celltaxa.evaluation.cells.trials import Trials
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    files, params = snakemake.input, snakemake.params
    trials = Trials.load(files["trials"])
    predictions = transfer_labels(
        params["dataset_config"], params["reference_config"], files, trials, snakemake.threads
    )
    predictions.save(snakemake.output["predictions"])
