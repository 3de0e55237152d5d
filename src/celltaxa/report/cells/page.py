"""Write the evidence page of an annotation, and its tables."""

from pathlib import Path

import numpy as np
import pandas as pd

from celltaxa.cells.result import Annotation
from celltaxa.io.atomic_write import write_table
from celltaxa.report.cells import FILES, dot_plot, summaries, umap_svg
from celltaxa.report.cells.genes import collect_gene_evidence
from celltaxa.report.cells.overview import Overview, get_sample_names
from celltaxa.report.page import get_versions, write_page

_PACKAGES = ("anndata", "faiss-cpu", "graspologic-native", "numba", "numpy", "scipy")


def write_report(results: list[Annotation], output_directory: str | Path) -> None:
    """Write `FILES` for samples that were annotated from the same reference and markers."""
    page, probabilities, markers, clusters, to_name = (
        Path(output_directory, name) for name in FILES
    )
    overview = Overview(results)
    genes = collect_gene_evidence(overview)
    write_table(_build_probability_table(results), probabilities)
    write_table(genes.to_frame(), markers)
    write_table(overview.clusters, clusters)
    write_table(_build_naming_table(overview), to_name)
    write_page(
        "cells/page.html.jinja",
        page,
        overview=overview,
        first=results[0],
        genes=genes,
        summaries=summaries,
        plots=umap_svg.build_umap_plots(overview),
        confidence_colors=umap_svg.CONFIDENCE_COLORS,
        sample_colors=umap_svg.assign_sample_colors(overview),
        panels=dot_plot.build_panels(genes),
        has_doublet_scores=not all(result.doublet_skip_reason for result in results),
        versions=get_versions(*_PACKAGES),
    )


def _build_probability_table(results: list[Annotation]) -> pd.DataFrame:
    """Return the rows of the output table, with a column for every class of any sample."""
    if len(results) == 1:
        return results[0].probability_table()
    tables = [result.probability_table().iloc[:, 1:] for result in results]
    table = pd.concat(tables, ignore_index=True).fillna(0)
    names = np.concatenate([result.names for result in results])
    table.insert(0, Annotation.NAME_COLUMN, names, allow_duplicates=True)
    return table


def _build_naming_table(overview: Overview) -> pd.DataFrame:
    """Return a label table of each unknown group's representative cells."""
    rows = [
        (cell, named.name, sample)
        for named in overview.groups
        for cell, sample in zip(
            named.result.names[named.group.representative_rows],
            get_sample_names(named.result)[named.group.representative_rows],
            strict=True,
        )
    ]
    table = pd.DataFrame(rows, columns=["cell", "label", "sample"])
    return table if len(overview.sample_counts) > 1 else table.drop(columns="sample")
