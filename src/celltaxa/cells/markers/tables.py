"""Split a marker file into rows, locate its header, and dispatch on the table's format."""

import csv
import re
from collections import Counter
from itertools import pairwise

import pandas as pd

from celltaxa.cells.markers.columns import (
    MAX_LISTED_COLUMNS,
    TextTable,
    get_column_name,
    is_long_header,
)
from celltaxa.cells.markers.fields import (
    Rows,
    convert_to_text,
    is_gene_column,
    select_gene_estimator,
)
from celltaxa.cells.markers.headers import is_comment_header
from celltaxa.cells.markers.long_table import parse_long_table
from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cells.markers.signs import is_negative_phrase
from celltaxa.cells.markers.unnamed_table import UNKNOWN_FORMAT_MESSAGE, parse_unnamed_table
from celltaxa.cells.markers.unused_columns import has_negative_comment
from celltaxa.cells.markers.wide_table import parse_indicator_matrix, stack_groups
from celltaxa.errors import InputError, format_examples
from celltaxa.io.csv_writer import unescape_formula
from celltaxa.io.dialect import are_row_numbers
from celltaxa.io.number_format import is_number
from celltaxa.labels.columns import normalize_header

_MAX_TITLE_ROWS = 30


def split_lines(lines: list[str], options: MarkerOptions) -> Rows:
    """Split on the delimiter that yields a known header, else on the first of most lines."""
    for delimiter in "\t;,|":
        rows = _split_on_delimiter(lines[:_MAX_TITLE_ROWS], delimiter)
        if _find_header_index([row for row in rows if len(row) > 1], options) is not None:
            return _split_on_delimiter(lines, delimiter)
    unquoted_lines = (re.sub(r'"[^"]*"', "", line) for line in lines)
    matches = (re.search("\t", line) or re.search(r"[;,|]|:(?= )", line) for line in unquoted_lines)
    counts = Counter(match[0] for match in matches if match)
    return _split_on_delimiter(lines, max(counts, key=counts.__getitem__, default=" "))


def convert_frame_to_rows(frame: pd.DataFrame) -> Rows:
    """Return the header and the rows as text. An index that is not positional is a column."""
    if (
        frame.index.nlevels > 1
        or frame.index.name
        or not pd.api.types.is_integer_dtype(frame.index)
    ):
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    return [list(map(str, frame.columns)), *convert_to_text(frame).to_numpy().tolist()]


def parse_table(
    rows: Rows, options: MarkerOptions, notes: list[str], default_label: str | None = None
) -> pd.DataFrame:
    """Return the marker entries of `rows`, which may be ragged and may have no header.

    Entries have the columns `label`, `gene` (an unparsed field) and `weight`, and optionally
    `species`, `tissue`, `optional_tissue` and those that `score_entries` adds. `default_label` is
    the label of a table that has none.
    """
    rows = _remove_comments([[field.strip() for field in row] for row in rows])
    has_default_label = default_label is not None
    header_index = _find_header_index(rows, options, has_default_label)
    if header_index is None:
        if has_default_label and (genes := _find_gene_list(rows)):
            return pd.DataFrame({"label": default_label, "gene": genes, "weight": 1.0})
        # A title has one field, as only the last rows of a table with a column per type may.
        indices = (index for index, row in enumerate(rows) if sum(map(bool, row)) > 1)
        if (header_index := next(indices, None)) is None:
            raise InputError(UNKNOWN_FORMAT_MESSAGE)
        if _has_sections(rows):
            raise InputError(UNKNOWN_FORMAT_MESSAGE)
    table = _drop_ignored_columns(_build_table(rows[header_index:]), options, has_default_label)
    headers = list(table.headers.values())
    if options.label_column or is_long_header(headers):
        return parse_long_table(table, options, default_label)

    table = _drop_uninformative_columns(table)
    if (stacked_table := stack_groups(table)) is not None:
        return parse_long_table(stacked_table, options)
    if options.columns_by_role:
        return parse_long_table(table, options, default_label)
    if (entries := parse_indicator_matrix(table)) is not None:
        return entries
    if is_long_header(headers, has_default_label):
        return parse_long_table(table, options, default_label)
    frame = pd.concat([pd.DataFrame([table.headers]), table.body], ignore_index=True)
    return parse_unnamed_table(frame, notes)


def _split_on_delimiter(lines: list[str], delimiter: str) -> Rows:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    return [[unescape_formula(field.strip()) for field in row] for row in reader]


def _remove_comments(rows: Rows) -> Rows:
    """Remove blank rows and comments. Raise InputError if one heads a section of negatives."""
    for row in rows:
        if row and row[0] and not any(row[1:]) and is_negative_phrase(row[0]):
            raise InputError(
                f"the heading {row[0]!r} is not supported. Remove it, and write - after each "
                "negative marker (CD4-) or add a column sign with + and -."
            )
    return [row for row in rows if any(row) and not row[0].startswith("# ")]


def _find_header_index(
    rows: Rows, options: MarkerOptions, has_default_label: bool = False
) -> int | None:
    """Return the index of the first row with the columns of `options`, or with known headers."""
    requested_keys = set(map(normalize_header, options.columns_by_role.values()))
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        names = (get_column_name(header, position) for position, header in enumerate(row))
        if requested_keys and requested_keys <= set(map(normalize_header, names)):
            return index
        if is_long_header(row, has_default_label):
            return index
    return None


def _has_sections(rows: Rows) -> bool:
    """Return whether labels and genes alternate on separate lines, which is not a table."""
    is_single = [len(row) == 1 for row in rows]
    section_count = sum(first and not second for first, second in pairwise(is_single))
    return section_count > 1 and 2 * sum(is_single) >= len(rows)


def _find_gene_list(rows: Rows) -> list[str]:
    """Return the fields of a single column of genes, without its title; else an empty list."""
    if any(sum(map(bool, row)) > 1 for row in rows):
        return []
    fields = pd.Series([field for row in rows for field in row if field], dtype=object)
    estimator = select_gene_estimator(fields)
    if fields.empty:
        return []
    title_count = int(len(fields) > 1 and not is_gene_column(fields[:1], estimator))
    if not is_gene_column(fields[title_count:], estimator):
        return []
    # An unknown name in upper case or with a digit is a gene, and not a title.
    if re.fullmatch(r"[A-Z]{3,}|\S+\d\S*", fields[0]):
        title_count = 0
    return fields.tolist()[title_count:]


def _build_table(rows: Rows) -> TextTable:
    """Take the first of `rows` as the header, and remove its repetitions."""
    header = rows[0]
    body_rows = [row for row in rows[1:] if row != header]
    # R's write.table omits the header above the row names.
    if body_rows and all(len(row) == len(header) + 1 and row[-1] for row in body_rows):
        first_row = body_rows[0]
        has_statistics = len(header) > 2 and is_long_header(header)
        if has_statistics or first_row[0].isdecimal() or is_number(first_row[-1]):
            header = ["", *header]
    frame = pd.DataFrame([header, *body_rows], dtype=object).fillna("")
    return TextTable(dict(enumerate(frame.iloc[0])), frame[1:])


def _drop_ignored_columns(table: TextTable, options: MarkerOptions, is_optional: bool) -> TextTable:
    """Drop `options.ignore_columns`. If `is_optional`, they need not all exist."""
    indices = {name: table.find_columns(name) for name in options.ignore_columns}
    missing_names = [name for name in indices if not indices[name]]
    if missing_names and not is_optional:
        raise InputError(
            f"--marker-ignore-column {format_examples(missing_names)} is not one of the columns "
            f"{format_examples(map(table.get_name, table.headers), MAX_LISTED_COLUMNS)}."
        )
    table = table.drop_columns([index for name in indices for index in indices[name]])
    if not table.headers:
        raise InputError("--marker-ignore-column names every column.")
    return table


def _drop_uninformative_columns(table: TextTable) -> TextTable:
    """Drop empty columns, comments, and the row numbers that pandas and R write."""
    table = table.drop_columns(
        [
            index
            for index, header in table.headers.items()
            if is_comment_header(header) and not has_negative_comment(table.body[index], header)
        ]
    )
    unnamed_indices = [index for index, header in table.headers.items() if not header]
    table = table.drop_columns([index for index in unnamed_indices if not table.body[index].any()])
    if len(table.headers) > 2:
        index, header = next(iter(table.headers.items()))
        if not header and are_row_numbers(list(table.body[index])):
            return table.drop_columns([index])
    if not table.headers:
        raise InputError(UNKNOWN_FORMAT_MESSAGE)
    return table
