"""Detect the separator and the header row of a delimited table from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from celltaxa.errors import InputError
from celltaxa.io.number_format import is_mostly_numeric, is_number

# In order of precedence on a tie: fields often contain commas, and seldom tabs.
_SEPARATORS = "\t;,|"
# Headers of columns that name the rows, in order of preference. Names may look like numbers.
NAME_COLUMNS = ("file", "cell", "barcode", "neuron", "neuron_name", "name", "neuron_id", "id")
_INDEX_HEADERS = {*NAME_COLUMNS, "gene", "sample", "cluster"}
_TOTAL_NAMES = {"total", "totals", "grand total", "sum"}
_COMMENT_PREFIX = re.compile(r"\A#+ *(?![\d#])")
# Free text or a rule after "#", or a Markdown code fence; not the names "#3", "#3 left" or "#N/A".
_COMMENT_TEXT = re.compile(r"#+(\s.*|[^\d#]\S*\s.*|[-=*_]*)|```\w*", re.DOTALL)
_MAX_SAMPLE_COLUMNS = 200
_MAX_ROW_NUMBERS_CHECKED = 2000
# Fractions of rows with the modal field count.
_MIN_SEPARATOR_CONSISTENCY = 0.25
_MIN_SPACE_CONSISTENCY = 0.5

_NumberedRow = tuple[int, list[str]]
"""The 1-based number of a row's last line, and the row's fields."""


@dataclass(frozen=True)
class TableLayout:
    separator: str
    header: list[str]
    """One name per field of a row; "" where the file has none."""
    header_line_number: int
    """The 1-based number of the header's last line."""
    sample_rows: list[list[str]]
    """The first data rows, each padded to the header's length."""
    sample_line_numbers: list[int]
    """The 1-based number of the last line of each sampled row."""

    def is_numeric_column(self, column_index: int) -> bool:
        """Return whether a column is mostly numeric, so that a non-numeric field is an error."""
        return is_mostly_numeric([row[column_index] for row in self.sample_rows])

    def is_padding(self, column_index: int) -> bool:
        """Return whether a column has no header and no sampled value."""
        return not self.header[column_index] and not any(
            row[column_index] for row in self.sample_rows
        )

    def is_row_number_column(self, column_index: int) -> bool:
        """Return whether a column is the unnamed row index that R and pandas write."""
        fields = [row[column_index] for row in self.sample_rows]
        return not self.header[column_index] and are_row_numbers(fields)


def are_row_numbers(fields: Sequence[str]) -> bool:
    """Return whether the first 2,000 fields are consecutive integers from 0 or 1."""
    head = list(fields[:_MAX_ROW_NUMBERS_CHECKED])
    return any(head == [str(start + index) for index in range(len(head))] for start in (0, 1))


def is_total_name(name: str) -> bool:
    """Return whether `name` is that of a spreadsheet's row or column of sums."""
    return name.casefold() in _TOTAL_NAMES


def is_comment(row: list[str], column_count: int) -> bool:
    """Return whether a row below the header starts like a comment and is not shaped like data."""
    if not row or not _COMMENT_TEXT.fullmatch(row[0]):
        return False
    return len(row) != column_count or not any(row[1:])


def detect_layout(lines: list[str]) -> TableLayout:
    """Return the layout of the table that starts with `lines`."""
    # NumPy and many other programs write the header as a comment.
    comment_lines = list(
        takewhile(lambda line: _COMMENT_PREFIX.match(line) or not line.strip(), lines)
    )
    comment_count = len(comment_lines)
    lines = [_COMMENT_PREFIX.sub("", line) for line in comment_lines] + lines[comment_count:]
    separator = _detect_separator(lines)
    rows = _parse_rows(lines, separator)
    column_count, _ = _find_modal_field_count(rows)
    if column_count < 2:
        raise InputError("expected two or more columns, separated by commas, tabs or semicolons.")
    rows = [(number, row) for number, row in rows if not is_comment(row, column_count)]
    # The header is compared with the columns that have values, whatever padding surrounds them.
    complete_rows = [row for _, row in rows if len(row) == column_count]
    used_columns = [
        index for index in range(column_count) if any(row[index] for row in complete_rows)
    ]
    for row_index, (line_number, row) in enumerate(rows[:-1] if used_columns else ()):
        line_numbers = [number for number, _ in rows[row_index + 1 :]]
        next_rows = [fields for _, fields in rows[row_index + 1 :]]
        may_be_comment = line_number <= comment_count and row[0].casefold() not in _INDEX_HEADERS
        if may_be_comment and (line_numbers[0] <= comment_count or _has_leading_header(next_rows)):
            continue
        if _is_header(row, next_rows, column_count, used_columns):
            # R omits the header field above the row names.
            lacks_index_header = len(row) == used_columns[-1] == column_count - 1
            header = _pad_row(["", *row] if lacks_index_header else row, column_count)
            sample = [_pad_row(fields, column_count) for fields in next_rows]
            return TableLayout(separator, header, line_number, sample, line_numbers)
    raise InputError("found no header row with rows below it.")


def _pad_row(row: list[str], column_count: int) -> list[str]:
    return row[:column_count] + [""] * (column_count - len(row))


def _parse_rows(lines: list[str], separator: str) -> list[_NumberedRow]:
    """Return the non-empty rows, with stripped fields."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = ((reader.line_num, [field.strip() for field in row]) for row in reader)
    return [(line_number, row) for line_number, row in rows if any(row)]


def _find_modal_field_count(rows: list[_NumberedRow]) -> tuple[int, float]:
    """Return the most frequent field count above one, and the fraction of rows that have it."""
    frequencies = Counter(len(row) for _, row in rows if len(row) > 1)
    if not frequencies:
        return 1, 0.0
    field_count = max(frequencies, key=lambda count: (frequencies[count], count))
    return field_count, frequencies[field_count] / len(rows)


def _compute_consistency(lines: list[str], separator: str) -> float:
    """Return the fraction of rows that have the modal field count under `separator`."""
    if not any(separator in line for line in lines):
        return 0.0
    try:
        return _find_modal_field_count(_parse_rows(lines, separator))[1]
    except csv.Error:  # Under the wrong separator, a long line exceeds the field size limit.
        return 0.0


def _detect_separator(lines: list[str]) -> str:
    consistencies = {separator: _compute_consistency(lines, separator) for separator in _SEPARATORS}
    separator = max(consistencies, key=consistencies.__getitem__)
    # Names and titles contain spaces too, so a space is the separator of last resort.
    if (
        consistencies[separator] < _MIN_SEPARATOR_CONSISTENCY
        and _compute_consistency(lines, " ") > _MIN_SPACE_CONSISTENCY
    ):
        return " "
    return separator


def _is_header(
    row: list[str], next_rows: list[list[str]], column_count: int, used_columns: list[int]
) -> bool:
    """Distinguish the header from the titles and comments above it."""
    if row[0].startswith("!"):  # GEO's metadata lines start with "!".
        return False
    if len(row) == 1 and column_count == 2 and _is_r_vector(row[0], next_rows):
        return True
    filled_count, used_count = sum(map(bool, row)), len(used_columns)
    if filled_count >= used_count:
        return len(row) == column_count or filled_count == used_count
    if (
        len(row) < used_columns[-1]
        or 2 * filled_count < used_count
        or not any(row[used_columns[0] + 1 :])
    ):
        return False
    lacks_only_index_header = filled_count == used_count - 1 > 2 and not row[used_columns[0]]
    return lacks_only_index_header or not _has_leading_header(next_rows)


def _is_r_vector(name: str, rows: list[list[str]]) -> bool:
    """Return whether `name` heads one numeric column with row names, as R's write.table writes."""
    is_named_number = (
        len(row) == 2 and is_number(row[1]) and not is_number(row[0]) for row in rows
    )
    return " " not in name and all(is_named_number)


def _has_leading_header(rows: list[list[str]]) -> bool:
    """Return whether the first row has no number and the second has one."""
    has_number = [any(map(is_number, row[:_MAX_SAMPLE_COLUMNS])) for row in rows[:2]]
    return has_number == [False, True]
