"""Read a study's sample sheet, validate its markers, and remove the results of unlisted samples."""

from pathlib import Path
from typing import TYPE_CHECKING

from celltaxa.cells.io.sample_sheet import (
    build_sample_jobs,
    get_sample_metadata,
    read_sheet,
    select_condition_column,
)
from celltaxa.cells.job_markers import read_configured_markers
from celltaxa.cells.job_outputs import remove_stale_samples
from celltaxa.datasets.geo import build_series_sheet
from celltaxa.io.atomic_write import write_json
from celltaxa.io.job_log import log_job

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    dataset_config, path = snakemake.params["dataset_config"], Path(snakemake.input["sheet"])
    if isinstance(series := dataset_config["samples"], dict):
        sheet = build_series_sheet(path, snakemake.params["geo_url"], series.get("keep", ""))
    else:
        sheet = read_sheet(path)
    read_configured_markers(dataset_config)
    metadata, jobs = get_sample_metadata(sheet), build_sample_jobs(sheet)
    summary = {
        "jobs": jobs,
        "sheet": metadata.to_dict("list"),
        "condition": select_condition_column(metadata, dataset_config.get("condition")),
    }
    summary_path = Path(snakemake.output["summary"])
    remove_stale_samples(summary_path.parent, jobs)
    write_json(summary, summary_path)
