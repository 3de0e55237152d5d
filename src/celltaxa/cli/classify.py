"""`celltaxa classify`: label neurons by their morphology."""

from pathlib import Path

import click

from celltaxa.cli import neuron_options, options


@click.command("classify")
@click.argument("source", metavar="DIRECTORY_OR_TABLE", type=click.Path(exists=True))
@options.labels(required=False)
@options.label_column
@options.reference
@options.reference_labels
@options.out
@options.report
@options.save_reference
@click.option(
    "--classes",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the cross-validated estimate for each class, which is always printed.",
)
@neuron_options.ignore
@neuron_options.keep
@neuron_options.scale
@options.unlabelled
@options.threads
def command(
    source: str,
    labels: str | None,
    label_column: str | None,
    reference: Path | None,
    reference_labels: str | None,
    out: Path,
    report: Path | None,
    save_reference: Path | None,
    classes: Path | None,
    ignore: list[str],
    keep: list[str],
    scale: float,
    unlabelled: tuple[str, ...],
    threads: int | None,
) -> None:
    """Label every neuron from the labels of some, from a reference, or from both.

    The input is a directory of SWC or Neurolucida ASC files, searched recursively, or a table with
    a row of features for each neuron. A label matches a neuron by path, file name, stem or id.
    """
    if not (labels or label_column or reference):
        raise click.UsageError("Give --labels, --reference, or both.")

    from celltaxa.io.atomic_write import check_outputs, write_table
    from celltaxa.neurons.api import classify
    from celltaxa.neurons.loading import list_tracing_files
    from celltaxa.report.neurons.page import REPORT_FILES, write_report

    if not reference and list_tracing_files(source) == [source]:
        raise click.UsageError(f"{source} is one neuron. Give the directory of all tracings.")
    # An output may be in a directory of tracings, so each input file is checked individually.
    sources = [str(path) for path in (source, reference) if path]
    input_files = [file for path in sources for file in list_tracing_files(path) or [path]]
    check_outputs(
        [out, classes, save_reference, *(report / name for name in REPORT_FILES if report)],
        [*input_files, labels, reference_labels],
    )
    result = classify(
        source,
        labels,
        reference=reference,
        reference_labels=reference_labels,
        label_column=label_column,
        unlabelled=unlabelled,
        ignore=ignore,
        keep=keep,
        scale=scale,
        threads=threads,
    )
    write_table(result.table(), out)
    recall = result.reference.recall
    if classes:
        write_table(recall, classes)
    if save_reference:
        result.reference.save(save_reference)
    if report:
        write_report(result, report)
    click.echo("Cross-validated on the labelled neurons:")
    click.echo(recall.fillna({"mistaken_for": ""}).to_string(index=False, na_rep=""))
