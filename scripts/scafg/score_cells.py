"""Score the predictions on one dataset of cells."""

from typing import TYPE_CHECKING

from celltaxa.evaluation.cells.results import CellResults
from celltaxa.evaluation.cells.tables import get_skip_reasons
from celltaxa.io.atomic_write import write_json, write_table
from celltaxa.io.intermediate_files import read_json
from celltaxa.io.job_log import log_job
from celltaxa.papers.scafg.scores import build_score_tables, summarize_fused_graph

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with log_job(snakemake.log[0]):
    files, params = snakemake.input, snakemake.params
    results = CellResults.from_files(
        snakemake.wildcards["dataset"],
        params["method_configs"],
        files["trials"],
        files["predictions"],
        files["failures"],
    )
    fusion = read_json(*files["fusion"]) if files["fusion"] else None
    for name, table in build_score_tables(results, fusion, params["epochs"]).items():
        write_table(table, snakemake.output[name])
    summary = read_json(files["summary"])
    overview = {
        "dataset": results.dataset,
        **summary,
        **summarize_fused_graph(fusion),
        "devices": results.devices,
        "left_out": get_skip_reasons(results, summary, params["max_pairwise_cells"]),
    }
    write_json(overview, snakemake.output["overview"])
