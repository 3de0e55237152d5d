"""Write the anonymised cells that external methods read."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.cells.external_inputs import write_external_inputs
from celltaxa.evaluation.cells.trials import Trials
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    trials = Trials.load(snakemake.input["trials"])
    write_external_inputs(
        snakemake.input["cells"],
        trials,
        trials.list_runs(**snakemake.params["sampling"]),
        snakemake.output["external_input"],
        keep_batch_names=snakemake.wildcards["split"] == "transfer",
    )
