"""A table of names and labels, and its join to the items (cells or neurons) of an input."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices, Labels
from celltaxa.errors import InputError, format_examples
from celltaxa.io.dialect import are_row_numbers
from celltaxa.io.table import Table
from celltaxa.labels.columns import (
    detect_label_column,
    extract_labels,
    find_column,
    is_label_header,
    is_likely_label_header,
    normalize_header,
)
from celltaxa.labels.key_columns import (
    is_cluster_header,
    is_group_header,
    is_id_header,
    is_item_header,
    is_name_header,
    validate_key_column,
)
from celltaxa.labels.name_matching import Names, match_names, normalize_integer
from celltaxa.labels.path_matching import match_paths
from celltaxa.labels.unlabelled import UNLABELLED

log = logging.getLogger(__name__)

LabelSource: TypeAlias = str | Path | pd.DataFrame | pd.Series | Mapping[Any, Any]

_MAX_HEADER_SEARCH_ROWS = 5
_SAMPLE_ROW_COUNT = 2000


class LabelTable:
    """A table of names and labels, with or without a header."""

    def __init__(self, source: LabelSource, column: str | None = None) -> None:
        """`column` holds the labels; by default, the conventionally named or only other column."""
        self._requested_column = column
        self._is_file = isinstance(source, str | Path)
        self._validated_keys: set[str] = set()
        if isinstance(source, str | Path):
            self.source_name = str(source)
            self.rows, self._has_header = _split_header(Table(source).read_text_frame(), column)
        else:
            self.source_name, self._has_header = "The labels", True
            if not isinstance(source, pd.DataFrame):
                source = pd.Series(source).to_frame(column or "label")
            self.rows = source.set_axis(_make_unique(source.columns), axis=1).reset_index(drop=True)
            if not source.index.equals(pd.RangeIndex(len(source))) or source.shape[1] == 1:
                index_header = _make_unique([*self.rows, source.index.name or ""])[-1]
                self.rows.insert(0, index_header, source.index)

    def has_column(self, column: str) -> bool:
        return find_column(self.rows, column) is not None

    def find_key_column(self) -> str:
        """Return the most likely column of item names, without reference to an input."""
        return self._rank_key_columns()[0]

    def get_keys(self) -> list[str]:
        return _format_keys(self.rows[self.find_key_column()])

    def find_cluster_column(
        self, cluster_key: str | None, cluster_names: Collection[str] = ()
    ) -> str | None:
        """Return the key column if the table has one row per cluster, or None if one per item.

        The column is `cluster_key`, or has a header such as `cluster` or `leiden`. Under any other
        header, or none, it is recognized if it lists most of `cluster_names` and nothing else.
        """
        columns = self._get_non_label_columns()
        key = find_column(columns, cluster_key) if cluster_key else None
        # Without a header, the first row's values, such as the label "cluster 3", name the columns.
        if key is None and self._has_header:
            key = next(filter(is_cluster_header, columns), None)
        if key is None:
            return self._find_column_by_values(set(cluster_names)) if len(cluster_names) else None
        is_unique = self.rows[key].is_unique
        # In `sample,cluster`, the clusters are the labels.
        if key == self.rows.columns[-1] and len(columns) == self.rows.shape[1]:
            has_label_column = any(map(is_likely_label_header, set(columns) - {key}))
            if not has_label_column:
                return None
        for column in columns:
            is_before_key = columns.index(column) < columns.index(key)
            if column == key or is_cluster_header(column) or is_likely_label_header(column):
                continue
            if is_item_header(column) and (is_before_key or self.rows.shape[1] > 2):
                return None
            if is_unique and (not is_before_key or self._is_row_number_column(column)):
                continue
            if self.rows[column].is_unique or (is_before_key and not self._has_repeats(column)):
                return None
        return key

    def look_up_labels(
        self,
        names: Names,
        unlabelled: Collection[str] = UNLABELLED,
        as_paths: bool = False,
        annotations: pd.DataFrame | None = None,
    ) -> Labels:
        """Return the label of each name. `annotations` may share an id column with this table."""
        key, item_indices = self.match_rows(names, as_paths, annotations)
        return self.align_labels(key, item_indices, names, unlabelled)

    def match_rows(
        self, names: Names, as_paths: bool = False, annotations: pd.DataFrame | None = None
    ) -> tuple[str, Indices]:
        """Return the key column that matches most items, and each row's index in `names` or -1."""
        match_keys = match_paths if as_paths else match_names
        best_join: tuple[int, str, Indices, bool] | None = None
        for key, targets, is_shared_id in self._iter_join_candidates(names, annotations):
            item_indices = match_keys(_format_keys(self.rows[key]), targets)
            matched_count = int(np.count_nonzero(np.bincount(item_indices + 1)[1:]))
            if best_join is None or matched_count > best_join[0]:
                best_join = matched_count, key, item_indices, is_shared_id
            # Row numbers match any small integer, so they never take precedence over an id.
            if 2 * matched_count > min(len(item_indices), len(names)) or (
                matched_count and are_row_numbers(names)
            ):
                break
        assert best_join is not None
        _, key, item_indices, is_shared_id = best_join
        if not is_shared_id:
            self._validate_key(key, item_indices, len(names), annotations)
        self._validated_keys.add(key)
        return key, item_indices

    def align_labels(
        self,
        key: str,
        item_indices: Indices,
        names: Names,
        unlabelled: Collection[str] = UNLABELLED,
        column: str | None = None,
    ) -> Labels:
        """Return the labels, or `column`, in the order of `names`, given the result of `join`."""
        if key not in self._validated_keys:
            self._validate_key(key, item_indices, len(names), None)
        is_matched = item_indices >= 0
        if not is_matched.any():
            raise InputError(
                f"No name in {self.source_name} matches the input. The labels name "
                f"{format_examples(self.rows[key].iloc[int(not self._has_header) :])}; "
                f"the input has {format_examples(names)}."
            )
        unmatched = self.rows[key][~is_matched].drop([] if self._has_header else 0, errors="ignore")
        if len(unmatched) and column is None:
            log.warning(
                "%s: %d names are not in the input, or match several items: %s",
                *(self.source_name, len(unmatched), format_examples(unmatched)),
            )
        label_column = self.find_label_column(key, column)
        row_labels = extract_labels(self.rows[is_matched], label_column, unlabelled)
        has_label = pd.notna(row_labels)
        item_indices, row_labels = item_indices[is_matched][has_label], row_labels[has_label]
        labels = np.full(len(names), None, dtype=object)
        labels[item_indices[::-1]] = row_labels[::-1]
        for row_index in np.flatnonzero(labels[item_indices] != row_labels)[:1]:
            index = item_indices[row_index]
            raise InputError(
                f"{self.source_name} labels {names[index]!r} both {labels[index]!r} and "
                f"{row_labels[row_index]!r}."
            )
        return labels

    def find_label_column(self, key: str, column: str | None = None) -> str:
        """Return `column`, or the column of labels, given the key column `key`."""
        requested = column or self._requested_column
        candidates = [header for header in self.rows if header != key]
        candidates = [
            header for header in candidates if normalize_header(header) or len(candidates) == 1
        ]
        if requested:
            label_column = find_column(self.rows, requested)
        elif len(candidates) == 1:
            label_column = candidates[0]
        else:
            label_column = detect_label_column(candidates, self.source_name)
        if label_column is None:
            raise InputError(
                f"{self.source_name}: no column is called {requested or 'label'!r}. "
                f"Found {format_examples(candidates, 12)}."
                + ("" if requested else " Select the column of labels with --label-column.")
            )
        return label_column

    def _validate_key(
        self, key: str, item_indices: Indices, item_count: int, annotations: pd.DataFrame | None
    ) -> None:
        # An unrecognized header is kept as the first row, where it matches no item.
        start = int(not self._has_header and item_indices[0] < 0 and not key.isdecimal())
        header = key if self._has_header or start else "column 1"
        if keys := _format_keys(self.rows[key])[start:]:
            validate_key_column(
                *(header, keys, item_indices[start:], item_count),
                *(annotations, self.source_name, self._is_file),
            )

    def _find_column_by_values(self, cluster_names: set[str]) -> str | None:
        key = self.find_key_column()
        keys = set(_format_keys(self.rows[key])) - ({key} - cluster_names)
        is_match = keys <= cluster_names and 2 * len(keys) > len(cluster_names)
        return key if is_match and not is_item_header(key) else None

    def _iter_join_candidates(
        self, names: Names, annotations: pd.DataFrame | None
    ) -> Iterator[tuple[str, Names, bool]]:
        """Yield (key column, values to match, whether both have one header), most likely first."""
        keys = self._rank_key_columns()
        if annotations is not None:
            id_columns = list(filter(is_id_header, annotations))
            pairs = [(key, find_column(id_columns, key), True) for key in keys]
            if are_row_numbers(names) and normalize_header(keys[0]) not in ("", "cell", "name"):
                pairs += [(keys[0], id_column, False) for id_column in id_columns]
            for key, id_column, is_shared_id in pairs:
                if id_column is not None and annotations[id_column].is_unique:
                    yield key, _format_keys(annotations[id_column]), is_shared_id
        yield from ((key, names, False) for key in keys)

    def _rank_key_columns(self) -> list[str]:
        """Return the columns that could identify the rows, most likely first."""
        if cluster_column := self.find_cluster_column(None):
            return [cluster_column]
        columns = self._get_non_label_columns()
        # R and pandas write row numbers under no header. They are the key of last resort.
        named_columns = [key for key in columns if not self._is_row_number_column(key)]
        if self.rows.shape[1] > 2 and not all(map(self._has_repeats, named_columns)):
            columns = named_columns
        primary, *others = sorted(
            columns,
            key=lambda key: (
                self._has_repeats(key),
                not is_name_header(key),
                bool(normalize_header(key)) and not is_id_header(key),
            ),
        )
        return [primary, *filter(self._is_alternative_key, others)]

    def _get_non_label_columns(self) -> list[str]:
        if self._requested_column and (label := find_column(self.rows, self._requested_column)):
            return [header for header in self.rows if header != label] or list(self.rows)
        return [header for header in self.rows if not is_label_header(header)] or list(self.rows)

    def _is_alternative_key(self, column: str) -> bool:
        """Exclude counts and other integers, which match numbered items by coincidence."""
        keys = _format_keys(self.rows[column].head(_SAMPLE_ROW_COUNT))
        is_integer = all(key.isdecimal() for key in keys if key)
        return not self._has_repeats(column) and (is_id_header(column) or not is_integer)

    def _has_repeats(self, column: str) -> bool:
        sample = self.rows[column].head(_SAMPLE_ROW_COUNT)
        return 2 * sample.nunique() <= len(sample)

    def _is_row_number_column(self, column: str) -> bool:
        sample = self.rows[column].head(_SAMPLE_ROW_COUNT)
        return not normalize_header(column) and are_row_numbers(_format_keys(sample))


def _split_header(text: pd.DataFrame, column: str | None) -> tuple[pd.DataFrame, bool]:
    """Return the data rows and whether a header was recognized.

    Without one, the first row serves both as the header and as a data row.
    """
    rows = np.vstack([text.columns, text.to_numpy()])
    # A title can have as many fields as the header, so the following rows are searched too.
    for index, row in enumerate(rows[:_MAX_HEADER_SEARCH_ROWS].tolist()):
        names_both_columns = any(map(is_name_header, row)) and any(map(is_likely_label_header, row))
        if (
            names_both_columns
            or any(map(is_label_header, row))
            or (column and find_column(row, column))
        ):
            return pd.DataFrame(rows[index + 1 :], columns=_make_unique(row)), True
    has_header = not rows[0, 0] or is_id_header(rows[0, 0]) or any(map(_has_group_header, rows.T))
    return pd.DataFrame(rows[int(has_header) :], columns=_make_unique(rows[0])), has_header


def _has_group_header(column: Labels) -> bool:
    """Tell the headers `cluster` and `leiden_0.5` from a first value such as "cluster 1"."""
    header, *values = column[:_MAX_HEADER_SEARCH_ROWS]
    if is_cluster_header(header) and all(map(str.isdecimal, values)):
        return True
    return is_group_header(header) and header.replace("_", "").isalpha()


def _make_unique(headers: Iterable[Any]) -> list[str]:
    """Append spaces to repeated headers until all differ."""
    unique_headers: list[str] = []
    for header in map(str, headers):
        while header in unique_headers:
            header += " "
        unique_headers.append(header)
    return unique_headers


def _format_keys(column: pd.Series) -> list[str]:
    if column.dtype.kind == "f":
        return [normalize_integer(str(value)) for value in column]
    return column.astype(str).tolist()
