"""Load neurons and their labels, for the commands, the Python API and the workflow."""

import logging
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from celltaxa.array_types import Labels
from celltaxa.errors import InputError, format_examples
from celltaxa.labels.columns import detect_label_column, find_column, normalize_header
from celltaxa.labels.label_table import LabelSource, LabelTable
from celltaxa.labels.loading import is_table, read_labels
from celltaxa.labels.normalization import clean_labels
from celltaxa.labels.saved_reference import is_saved_reference
from celltaxa.labels.unlabelled import UNLABELLED
from celltaxa.neurons import column_filters as columns
from celltaxa.neurons.feature_table import FeatureTable, read_feature_table
from celltaxa.neurons.io.discovery import TracingListing, find_tracings
from celltaxa.neurons.io.formats import parse_tracing_name
from celltaxa.neurons.sample import Neurons

logger = logging.getLogger(__name__)

_MAX_LISTED_NAMES = 12

Source: TypeAlias = str | Path | Sequence[str | Path] | pd.DataFrame
"""A directory or a list of tracings, or a table with a row of features for each neuron."""


def read_neurons(
    source: Source,
    labels: LabelSource | None = None,
    *,
    label_column: str | None = None,
    require_labels: bool = False,
    group: str | None = None,
    unlabelled: Collection[str] = UNLABELLED,
    ignore: Collection[str] = (),
    keep: Collection[str] = (),
    excluded_reasons: Collection[str] = (columns.POSE_DEPENDENT,),
    scale: float = 1.0,
    threads: int | None = None,
) -> Neurons:
    """Read tracings or a feature table, and join their labels.

    `labels` is a table, or a column of `source`. If it is None, `require_labels` takes them from
    `label_column` or a column with a standard name. `group` is an optional column of either table.
    `ignore` and `keep` override which columns are features. `without` holds the reasons for which
    L-Measure's columns are excluded: dependence on the pose, on the sampling density, or both.
    """
    source_name = _format_source_name(source)
    table = None
    if listing := list_source_tracings(source):
        listing.log_unread_files()
        names, annotations = listing.files, pd.DataFrame()
    else:
        assert isinstance(source, str | Path | pd.DataFrame)
        label_columns = [
            labels if labels is not None and not is_table(labels) else label_column,
            group,
        ]
        table = read_feature_table(source, [*map(str, filter(None, label_columns)), *ignore])
        for name in (*ignore, *keep):
            if find_column(table.text, name) is None:
                raise InputError(
                    f"{source_name} has no column {name!r}. "
                    f"It has {format_examples(table.text, _MAX_LISTED_NAMES)}."
                )
        table = table.drop_features(columns.find_metadata_columns(table.features), keep)
        names, annotations = table.names, table.annotations

    if labels is None and require_labels:
        labels = label_column or detect_label_column(annotations, source_name)
        if labels is None or table is None:
            raise InputError(
                f"{source_name} has no column of labels. Name one with --label-column, or give "
                "a table of them with --labels (--reference-labels for a reference)."
            )
    row_labels = np.full(len(names), None, dtype=object)
    if labels is not None:
        if table and is_table(labels):
            _check_row_identifiers(table, LabelTable(labels, label_column), source_name)
        row_labels = read_labels(labels, names, annotations, unlabelled, True, label_column)
    groups = _read_groups(group, labels, label_column, names, annotations)
    if table is None:
        # Deferred, because a feature table does not need Numba.
        from celltaxa.neurons.features.extraction import extract_features

        features, thumbnails, errors = extract_features(names, scale, threads)
        return Neurons(
            names, row_labels, groups, features, source_name, thumbnails, read_errors=errors
        )

    table = table.drop_features(columns.find_label_copies(table.features, row_labels), keep)
    table = table.drop_features(
        columns.find_artifact_columns(table.features, excluded_reasons), keep
    )
    excluded_columns = _report_excluded_columns(table, source_name)
    return Neurons(
        names,
        row_labels,
        groups,
        table.features,
        source_name,
        None,
        table.annotations,
        excluded_columns,
    )


def has_column(table: object, column: str) -> bool:
    """Return whether `table` is a label or feature table that has `column`."""
    if isinstance(table, str | Path) and is_table(table) and not is_saved_reference(table):
        return LabelTable(table, column).has_column(column)
    return isinstance(table, pd.DataFrame) and find_column(table, column) is not None


def list_tracing_files(source: Source) -> list[str]:
    """Return the tracing files of `source`, including skipped duplicates; [] for a table."""
    listing = list_source_tracings(source)
    return listing.protected_files if listing else []


def list_source_tracings(source: Source) -> TracingListing | None:
    """Return the listing of a directory, a tracing or a list of them; None for a table."""
    if isinstance(source, pd.DataFrame):
        return None
    if isinstance(source, str | Path) and not (Path(source).is_dir() or parse_tracing_name(source)):
        return None
    listing = find_tracings(source)
    if not listing.files:
        raise InputError("The list of tracing files is empty.")
    return listing


def _format_source_name(source: Source) -> str:
    if isinstance(source, str | Path):
        return Path(os.path.abspath(source)).name  # noqa: PTH100 (symbolic links are not resolved)
    return "the table" if isinstance(source, pd.DataFrame) else f"{len(source):,} tracings"


def _check_row_identifiers(table: FeatureTable, label_table: LabelTable, source_name: str) -> None:
    """Reject labels keyed by an id column that `table` lacks: they would join by row number."""
    key = label_table.find_key_column()
    if table.name_column is None and re.fullmatch("(?!row).+id", normalize_header(key)):
        raise InputError(
            f"The labels are keyed by {key!r}, but {source_name} has neither that column nor "
            "row names. Add the column to it."
        )


def _read_groups(
    group: str | None,
    labels: LabelSource | None,
    label_column: str | None,
    names: list[str],
    annotations: pd.DataFrame,
) -> Labels:
    if group and labels is not None and is_table(labels):
        label_table = LabelTable(labels, label_column)
        if label_table.has_column(group):
            return label_table.align_labels(
                *label_table.match_rows(names, True, annotations), names, column=group
            )
    if group and (column := find_column(annotations, group)):
        return clean_labels(annotations[column])
    return np.full(len(names), None, dtype=object)


def _report_excluded_columns(table: FeatureTable, source_name: str) -> dict[str, str]:
    """Log the columns that are not features, and return the reason for each."""
    excluded_columns = {
        name: table.excluded_columns.get(name, "names or text") for name in table.annotations
    }
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in excluded_columns.items():
        names_by_reason.setdefault(reason, []).append(name)
    summary = "; ".join(
        f"{format_examples(names, _MAX_LISTED_NAMES)} ({reason})"
        for reason, names in names_by_reason.items()
    )
    hint = " --keep makes a numeric column a feature." if table.excluded_columns else ""
    if table.features.empty:
        raise InputError(
            f"{source_name}: no column is left as a feature. Left out: {summary}.{hint}"
        )
    logger.info(
        "%s: %d features. Left out: %s.%s",
        source_name,
        table.features.shape[1],
        summary or "nothing",
        hint,
    )
    if table.summary_rows:
        logger.info(
            "%s: the rows %s are not neurons.",
            source_name,
            format_examples(table.summary_rows, _MAX_LISTED_NAMES),
        )
    return excluded_columns
