"""Read a dataset of cells, and write its summary."""

from typing import TYPE_CHECKING

from celltaxa.cells.dataset import summarize_dataset
from celltaxa.cells.job_inputs import get_matrix_path, read_job_dataset
from celltaxa.evaluation.cells.datasets import create_random_trials, write_sample
from celltaxa.io.atomic_write import write_array, write_json
from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    dataset_config, input_paths = snakemake.params["dataset_config"], snakemake.input
    sample = read_job_dataset(dataset_config, input_paths)
    write_sample(sample, snakemake.output["cells"])
    trials = create_random_trials(sample)
    trials.save(snakemake.output["trials"])
    write_array(trials.class_codes, snakemake.output["classes"])
    receipts = [read_json(path) for path in input_paths["receipts"]]
    matrix_path = get_matrix_path(dataset_config, input_paths)
    summary = summarize_dataset(sample, dataset_config, matrix_path, receipts)
    write_json(summary, snakemake.output["summary"])
