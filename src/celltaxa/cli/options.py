"""Options that several subcommands share."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from celltaxa.labels.unlabelled import UNLABELLED

# Takes `required=`, since labels are optional for some subcommands.
labels: Callable[..., Any] = partial(
    click.option,
    "--labels",
    metavar="LABELS",
    help="A table of names and labels, or the name of a column in the input.",
)

label_column = click.option(
    "--label-column",
    metavar="NAME",
    help="The column of a label table, or of REF, that holds the labels.  "
    "[default: label or cell_type]",
)

reference = click.option(
    "--reference",
    metavar="REF",
    type=click.Path(exists=True, path_type=Path),
    help="Transfer labels from another study: a labelled input, or a --save-reference file.",
)

reference_labels = click.option(
    "--reference-labels",
    metavar="TABLE",
    help="A table of names and labels for REF, if it has no label column.",
)

save_reference = click.option(
    "--save-reference",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the reference fitted on this run's labels, for use as REF.",
)

report = click.option(
    "--report",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write an HTML report of diagnostics, and its tables.",
)

threads = click.option(
    "--threads",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of threads.  [default: all available cores]",
)

unlabelled = click.option(
    "--unlabelled",
    metavar="WORDS",
    default=", ".join(UNLABELLED),
    show_default=True,
    callback=lambda _context, _option, value: tuple(value.split(",")),
    help="Comma-separated labels that mean 'no label', in any letter case. A blank always does.",
)


def _check_table_suffix(_context: click.Context, _option: click.Parameter, path: Path) -> Path:
    if path.suffix.lower() in (".xlsx", ".xls", ".h5ad"):
        raise click.BadParameter(
            f"the output is delimited text, so end {path.name} in .csv or .tsv."
        )
    return path


out = click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_check_table_suffix,
    help="The output table: .csv, or .tsv for tab-separated values.",
)
