"""Write the page that links every sample's page, and lists the outliers and the failed samples."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from celltaxa.plotting.style import save_figure
from celltaxa.report.cells.display import assign_label_colors, sort_label_counts
from celltaxa.report.cohort import plot
from celltaxa.report.page import to_data_url, write_page


def write_cohort_page(
    name: str,
    composition: pd.DataFrame,
    samples: pd.DataFrame,
    condition: str | None,
    page: Path,
    figures: Sequence[Path],
) -> None:
    """Write the page, and the plot by condition to each of `figures`.

    The tables are those of `summarize_samples`, and `samples` also has `page`: the
    path of each sample's own page relative to this page.
    """
    succeeded = samples[samples["problem"] == ""].set_index("sample")
    counts = composition.pivot(index="sample", columns="label", values="cells").reindex(
        succeeded.index
    )
    totals = sort_label_counts(counts.sum()[counts.any()])
    counts = counts[totals.index]
    conditions = pd.Series("all samples", succeeded.index)
    if condition:
        conditions = succeeded[condition].fillna("").replace("", "not given")
    figure = plot.plot_composition(counts.div(counts.sum(axis=1), axis=0), conditions)
    for path in figures:
        save_figure(figure, path.with_suffix(""), formats=(path.suffix[1:],))
    with TemporaryDirectory() as directory:
        save_figure(figure, Path(directory, "plot"), formats=("svg",))
        image = to_data_url(Path(directory, "plot.svg"))
    write_page(
        "cohort/page.html.jinja",
        page,
        name=name,
        succeeded=succeeded,
        failed=samples[samples["problem"] != ""],
        counts=counts,
        totals=totals,
        colors=pd.Series(assign_label_colors(totals))[totals.index],
        condition=condition,
        conditions=conditions,
        image=image,
        plot=plot,
    )
