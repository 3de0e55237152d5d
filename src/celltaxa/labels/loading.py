"""Load the labels of an input's items from a table, or from one of the input's columns."""

import logging
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from celltaxa.array_types import Labels
from celltaxa.errors import InputError, format_examples
from celltaxa.labels.columns import extract_labels, find_column
from celltaxa.labels.label_table import LabelSource, LabelTable
from celltaxa.labels.name_matching import Names
from celltaxa.labels.unlabelled import UNLABELLED

log = logging.getLogger(__name__)


def is_table(source: LabelSource) -> bool:
    """Return whether `source` is a table of labels, as opposed to a column name."""
    return not isinstance(source, str | Path) or Path(source).is_file()


def read_labels(
    source: LabelSource,
    names: Names,
    annotations: pd.DataFrame | None = None,
    unlabelled: Collection[str] = UNLABELLED,
    as_paths: bool = False,
    column: str | None = None,
) -> Labels:
    """Return the label of each name, from a label table or from a column of `annotations`.

    `column` is the table's column of labels. With `as_paths`, a name matches by its path, file
    name or stem.
    """
    if is_table(source):
        table = LabelTable(source, column)
        return log_label_counts(table.look_up_labels(names, unlabelled, as_paths, annotations))
    annotations = pd.DataFrame() if annotations is None else annotations
    if (label_column := find_column(annotations, str(source))) is None:
        columns = (
            f"Its columns are {format_examples(annotations, 12)}." if annotations.shape[1] else ""
        )
        raise InputError(
            f"Labels {str(source)!r} are neither a file nor a column of the input. {columns}"
        )
    return log_label_counts(extract_labels(annotations, label_column, unlabelled))


def log_label_counts(labels: Labels) -> Labels:
    """Log the numbers of labelled items, classes and unlabelled items, and return `labels`."""
    given_labels = labels[pd.notna(labels)]
    log.info(
        "%d labelled, in %d classes; %d unlabelled.",
        *(len(given_labels), len(set(given_labels)), len(labels) - len(given_labels)),
    )
    return labels
