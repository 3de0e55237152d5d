"""Measure the tracings of one dataset."""

from typing import TYPE_CHECKING

from celltaxa.io.atomic_write import write_table
from celltaxa.io.job_log import log_job
from celltaxa.neurons.dataset import build_problem_table, get_tracing_source
from celltaxa.neurons.morphometry.batch import measure

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    paths = get_tracing_source(dict(snakemake.input.items()))
    scale, threads = snakemake.params["scale"], snakemake.threads
    features = measure(paths, scale=scale, principal_axes=True, threads=threads)
    write_table(features, snakemake.output["features"])
    problems = features.attrs["broken"] | features.attrs["skipped"]
    write_table(build_problem_table(problems), snakemake.output["broken"])
