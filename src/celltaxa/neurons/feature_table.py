"""A table with one row per sample, split into numeric features and other columns."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from celltaxa.array_types import Floats
from celltaxa.errors import InputError, format_examples
from celltaxa.io.dialect import NAME_COLUMNS, is_total_name
from celltaxa.io.table import Table
from celltaxa.labels.columns import find_column
from celltaxa.neurons.column_filters import IDENTIFIER

_NAME_COLUMNS = (*NAME_COLUMNS, "")  # R and pandas write no header for the row names.
_NAME_SUFFIX_PATTERN = re.compile("(id|name)$", re.IGNORECASE)
_SUMMARY_ROW_NAMES = {
    "mean",
    "average",
    "median",
    "sd",
    "std",
    "stdev",
    "sem",
    "min",
    "max",
    "count",
}


@dataclass(frozen=True)
class FeatureTable:
    text: pd.DataFrame
    """Every column, as text."""
    features: pd.DataFrame
    excluded_columns: dict[str, str]
    """The reason that each excluded numeric column is not a feature."""
    summary_rows: list[str]
    """The names of the trailing rows of sums or means, which are dropped."""

    @property
    def annotations(self) -> pd.DataFrame:
        return self.text.drop(columns=list(self.features))

    @property
    def name_column(self) -> str | None:
        """The column that names the rows: a standard one such as `file`, leading text, or an id."""
        annotations = self.annotations
        columns_by_key = {column.casefold(): column for column in annotations}
        standard_columns = [columns_by_key[key] for key in _NAME_COLUMNS if key in columns_by_key]
        text_columns = [
            name
            for name in annotations
            if name == self.text.columns[0] and name not in self.excluded_columns
        ]
        id_columns = [
            name
            for name in annotations
            if self.excluded_columns.get(name) == IDENTIFIER or _NAME_SUFFIX_PATTERN.search(name)
        ]
        unique_columns = [
            name
            for name in (*standard_columns, *text_columns, *id_columns)
            if annotations[name].is_unique and all(annotations[name])
        ]

        def is_row_number(name: str) -> bool:
            return not name and annotations[name].str.isdecimal().all()

        return min([*unique_columns, *standard_columns], key=is_row_number, default=None)

    @property
    def names(self) -> list[str]:
        if (column := self.name_column) is None:
            return [str(row + 1) for row in range(len(self.text))]
        return self.text[column].tolist()

    def drop_features(self, reasons: dict[str, str], keep: Collection[str] = ()) -> Self:
        """Exclude the columns in `reasons`, except those in `keep`."""
        kept_columns = {find_column(self.features, name) for name in keep}
        reasons = {name: reason for name, reason in reasons.items() if name not in kept_columns}
        features = self.features.drop(columns=list(reasons))
        return type(self)(self.text, features, self.excluded_columns | reasons, self.summary_rows)


def read_feature_table(
    source: str | Path | pd.DataFrame, text_columns: Collection[str] = ()
) -> FeatureTable:
    """Read a table. Missing and infinite values become NaN.

    Non-numeric columns, name columns and `text_columns`, in any letter case, are not features.
    """
    if isinstance(source, pd.DataFrame):
        source_name, frame = "The table", _move_index_to_column(source)
        text = frame.astype(object).where(frame.notna(), "").astype(str)
    else:
        source_name, table = str(source), Table(source)
        text = table.read_text_frame()
    if (duplicate_columns := text.columns[text.columns.duplicated()]).size:
        raise InputError(
            f"{source_name}: duplicate column names: {format_examples(duplicate_columns)}. Rename "
            "them."
        )
    summary_rows: list[str] = []
    while len(text) and (summary_names := [*filter(_is_summary_name, text.iloc[-1, :2])]):
        text, summary_rows = text.iloc[:-1], [summary_names[0], *summary_rows]

    requested_columns = {find_column(text, name) for name in text_columns}
    features = {}
    for column in text:
        if column not in requested_columns and column.casefold() not in _NAME_COLUMNS:
            if isinstance(source, pd.DataFrame):
                numbers = _to_floats(frame[column].iloc[: len(text)])
            else:
                numbers = table.parse_numeric_column(text[column])
            if numbers is not None:
                features[column] = np.where(np.isfinite(numbers), numbers, np.nan)
    if not features or text.empty:
        raise InputError(
            f"{source_name}: no column holds numbers. Found {format_examples(text, 6)}."
        )
    return FeatureTable(text, pd.DataFrame(features), {}, summary_rows)


def _move_index_to_column(frame: pd.DataFrame) -> pd.DataFrame:
    """Make a named or non-default index the first column, as it would be in a file."""
    if frame.index.name or not frame.index.equals(pd.RangeIndex(len(frame))):
        frame = frame.rename_axis(frame.index.name or "").reset_index(allow_duplicates=True)
    return frame.rename(columns=str)


def _to_floats(column: pd.Series) -> Floats | None:
    column = column.infer_objects()
    return column.to_numpy(float, na_value=np.nan) if column.dtype.kind in "iuf" else None


def _is_summary_name(field: str) -> bool:
    return is_total_name(field) or field.casefold() in _SUMMARY_ROW_NAMES
