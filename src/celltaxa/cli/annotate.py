"""`celltaxa annotate`. Library imports are deferred, so that `--help` does not load them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cli import options

if TYPE_CHECKING:
    from celltaxa.cells.result import Annotation

_OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
_KEY_PREFIX = "celltaxa"


@dataclass(frozen=True)
class _Arguments:
    matrices: tuple[Path, ...]
    labels: str | None
    reference: Path | None
    markers: str | None
    out: Path
    report: Path | None
    label_column: str | None
    layer: str | None
    reference_labels: str | None
    reference_layer: str | None
    tissue: str | None
    marker_options: MarkerOptions
    save_reference: Path | None
    h5ad: Path | None
    plot: Path | None
    suggest: int
    batch: str | None
    clusters: str | None
    cells_in: Literal["rows", "columns"] | None
    unlabelled: tuple[str, ...]
    threads: int | None


@click.command("annotate")
@click.argument(
    "matrices",
    metavar="MATRIX...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@options.labels(required=False)
@options.reference
@click.option(
    "--markers",
    metavar="MARKERS",
    help="A table of labels and their marker genes, or a bundled list: see `celltaxa markers`.",
)
@options.out
@options.report
@options.label_column
@click.option(
    "--layer",
    metavar="NAME",
    help="The matrix of each MATRIX file to read, such as X, raw or a layer.  [default: counts, "
    "wherever they are stored]",
)
@options.reference_labels
@click.option("--reference-layer", metavar="NAME", help="As --layer, for REF.")
@click.option("--tissue", metavar="NAME", help="The tissue to use, if MARKERS covers several.")
@click.option("--marker-label-column", metavar="NAME", help="The label column of MARKERS.")
@click.option("--marker-gene-column", metavar="NAME", help="The gene column of MARKERS.")
@click.option(
    "--marker-score-column",
    metavar="NAME",
    help="The column of MARKERS that ranks each label's genes, highest first.",
)
@click.option(
    "--marker-sign-column",
    metavar="NAME",
    help="The column of MARKERS that separates positive from negative markers.",
)
@click.option("--marker-sheet", metavar="NAME", help="The only worksheet of MARKERS to read.")
@click.option(
    "--marker-ignore-column",
    "marker_ignore_columns",
    metavar="NAME",
    multiple=True,
    help="A column of MARKERS to ignore. Can be repeated.",
)
@options.save_reference
@click.option("--h5ad", type=_OUTPUT_FILE, help="Also write a copy of the data with the results.")
@click.option(
    "--plot", type=_OUTPUT_FILE, help="Also plot a UMAP by label and confidence: .png or .pdf."
)
@click.option(
    "--suggest",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Print the N most informative cells to label next. Needs no labels.",
)
@click.option(
    "--batch",
    metavar="COLUMN",
    help="A column of MATRIX or LABELS with each cell's batch, for batch correction.",
)
@click.option(
    "--clusters",
    metavar="COLUMN",
    help="A column of MATRIX or LABELS with each cell's cluster, instead of Leiden clusters. "
    "LABELS can then be a table from cluster to label.",
)
@click.option(
    "--cells-in",
    type=click.Choice(["rows", "columns"]),
    help="The orientation of a table, if it cannot be detected from its names.",
)
@options.unlabelled
@options.threads
def command(**parameters: Any) -> None:
    """Annotate cell types from a reference, marker genes, a few labels, or any combination.

    MATRIX is an h5ad, zarr, h5mu or loom file, a Seurat or SingleCellExperiment object, 10x output
    or a table. It may hold counts, TPM, log values or centred values. Several matrices are
    annotated independently or, with --labels, as batches of one dataset.
    """
    marker_fields = {
        name.removeprefix("marker_"): parameters.pop(name)
        for name in list(parameters)
        if name.startswith("marker_")
    }
    arguments = _Arguments(**parameters, marker_options=MarkerOptions(**marker_fields))
    _check_usage(arguments)
    _check_paths(arguments)
    _write_outputs(_annotate_matrices(arguments), arguments)


def _check_usage(arguments: _Arguments) -> None:
    has_label_table = arguments.labels and Path(arguments.labels).exists()
    has_training_labels = arguments.labels or arguments.reference
    for is_invalid, error_message in (
        (
            not (has_training_labels or arguments.markers or arguments.suggest),
            "Give --labels, --reference or --markers, or --suggest N to select the cells to "
            "label first.",
        ),
        (
            arguments.save_reference and not has_training_labels,
            "--save-reference needs --labels or --reference. To build a reference from markers, "
            "check a run's output table, then give it as --labels with --label-column best_guess.",
        ),
        (
            arguments.label_column and not (has_label_table or arguments.reference),
            "--label-column is for a label table or REF. For a column of MATRIX, use --labels.",
        ),
        (
            arguments.reference_labels and not arguments.reference,
            "--reference-labels needs --reference.",
        ),
        (
            arguments.reference_layer and not arguments.reference,
            "--reference-layer needs --reference.",
        ),
        (arguments.tissue and not arguments.markers, "--tissue needs --markers."),
        (
            arguments.marker_options != MarkerOptions() and not arguments.markers,
            "The --marker-* options need --markers.",
        ),
        (
            arguments.plot and arguments.plot.suffix not in (".png", ".pdf"),
            "--plot must end in .png or .pdf.",
        ),
    ):
        if is_invalid:
            raise click.UsageError(error_message)


def _check_paths(arguments: _Arguments) -> None:
    from celltaxa.cells.io.formats import list_input_files
    from celltaxa.io.atomic_write import check_outputs
    from celltaxa.report.cells import FILES

    matrix_paths = [*arguments.matrices, *filter(None, [arguments.reference])]
    names = filter(None, (arguments.labels, arguments.reference_labels, arguments.markers))
    # A column or a bundled list can have the name of a directory, which is not an input.
    table_paths = [name for name in names if Path(name).is_file() or name.endswith(".zarr")]
    report_paths = [arguments.report / name for name in FILES] if arguments.report else []
    check_outputs(
        [arguments.out, arguments.h5ad, arguments.plot, arguments.save_reference, *report_paths],
        table_paths + [file for path in matrix_paths for file in list_input_files(path)],
    )
    if arguments.h5ad:
        from celltaxa.cells.anndata_output import check_key_prefix

        check_key_prefix(_KEY_PREFIX, arguments.labels)


def _annotate_matrices(arguments: _Arguments) -> list["Annotation"]:
    import numpy as np

    from celltaxa.cells.concatenation import derive_sample_names
    from celltaxa.cells.loading import load_sample, read_label_table
    from celltaxa.cells.markers.reading import read_markers
    from celltaxa.cells.pipeline import annotate_sample
    from celltaxa.cells.reference_loading import load_reference

    markers, reference = None, None
    if arguments.markers:
        markers = read_markers(arguments.markers, arguments.tissue, arguments.marker_options)
    label_column = arguments.label_column
    table = read_label_table(arguments.labels, label_column)
    if arguments.reference:
        # --label-column applies to the label table, the reference, or both.
        is_table_column = bool(table and label_column and table.has_column(label_column))
        if label_column and not is_table_column:
            table = read_label_table(arguments.labels, None)
        reference = load_reference(
            arguments.reference,
            labels=arguments.reference_labels,
            label_column=label_column,
            is_column_optional=is_table_column,
            layer=arguments.reference_layer,
            unlabelled=arguments.unlabelled,
            threads=arguments.threads,
        )
    known_genes = [
        *(reference.genes.index if reference else ()),
        *(markers.table["gene"] if markers else ()),
    ]
    paths = arguments.matrices
    are_independent = len(paths) > 1 and not arguments.labels and (reference or markers)
    sample_names, results = derive_sample_names(paths), []
    for index, source in enumerate(paths if are_independent else [paths]):
        sample = load_sample(
            source,
            labels=table or arguments.labels,
            batch=arguments.batch,
            clusters=arguments.clusters,
            layer=arguments.layer,
            cells_in=arguments.cells_in,
            unlabelled=arguments.unlabelled,
            known_genes=known_genes,
        )
        if are_independent:
            origins = np.full(len(sample.cells), sample_names[index], dtype=object)
            sample = replace(sample, name=sample_names[index], source_names=origins)
        results.append(
            annotate_sample(
                sample,
                reference=reference,
                markers=markers,
                suggest=arguments.suggest,
                with_umap=bool(arguments.h5ad or arguments.plot or arguments.report),
                threads=arguments.threads,
            )
        )
    return results


def _write_outputs(results: list["Annotation"], arguments: _Arguments) -> None:
    import pandas as pd

    from celltaxa.cells.pipeline import build_reference
    from celltaxa.io.atomic_write import write_table

    table = pd.concat([result.table() for result in results], ignore_index=True)
    write_table(table, arguments.out)
    if arguments.suggest:
        suggestions = table.dropna(subset="suggested").sort_values("suggested", kind="stable")
        click.echo("\n".join(map("\t".join, suggestions.filter(["cell", "sample"]).to_numpy())))
    if arguments.save_reference:
        build_reference(results[0], arguments.threads).save(arguments.save_reference)
    if arguments.h5ad:
        from celltaxa.cells.h5ad_copy import write_annotated_copy

        write_annotated_copy(results, _KEY_PREFIX, arguments.h5ad)
    if arguments.plot:
        from celltaxa.report.cells.umap_plot import plot_umaps

        plot_umaps(results, arguments.plot)
    if arguments.report:
        from celltaxa.report.cells.page import write_report

        write_report(results, arguments.report)
        click.echo(f"The report is in {arguments.report / 'report.html'}.", err=True)
