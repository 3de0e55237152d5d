"""Read an external method's predictions for every split of a dataset of neurons."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.external_failures import record_method_failure
from celltaxa.evaluation.neurons.external_methods import read_external_predictions
from celltaxa.io.atomic_write import write_json
from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    directory, outputs = snakemake.input["external_output"], snakemake.output
    plan, predictions = read_json(snakemake.input["plan"])["plan"], []
    with record_method_failure(snakemake.wildcards, directory, outputs, snakemake.log[0]):
        predictions = read_external_predictions(directory, plan, snakemake.wildcards["run"])
    write_json({"predictions": predictions}, outputs["predictions"])
