"""Write a study's composition, its sample table and its page."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from celltaxa.cells.tools.composition import summarize_samples
from celltaxa.io.atomic_write import write_table
from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_failures import read_error_message, remove_placeholders
from celltaxa.io.job_log import log_job
from celltaxa.report.cohort.page import write_cohort_page

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    study, output = read_json(snakemake.input["sheet"]), snakemake.output
    error_messages = [read_error_message(path) for path in snakemake.input["failures"]]
    remove_placeholders(snakemake.input["failures"])
    composition, samples = summarize_samples(
        pd.DataFrame(study["sheet"]), snakemake.input["labels"], error_messages, study["condition"]
    )
    write_table(composition, output["composition"])
    write_table(samples, output["samples"])
    page_path = Path(output["page"])
    figure_paths = [Path(output["figure"]), Path(output["figure_pdf"])]
    links = [f"samples/{directory}/report/report.html" for directory in study["jobs"]]
    samples["page"] = pd.Series(links).where(samples.problem == "", "")
    name = snakemake.wildcards["dataset"]
    write_cohort_page(name, composition, samples, study["condition"], page_path, figure_paths)
