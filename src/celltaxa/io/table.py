"""The table reader: delimited text, compressed or not, and xlsx worksheets."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import compress, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from celltaxa.errors import InputError
from celltaxa.io.csv_writer import unescape_formula
from celltaxa.io.dialect import TableLayout, detect_layout, is_comment
from celltaxa.io.number_format import (
    MISSING_VALUES,
    detect_decimal_separator,
    is_mostly_numeric,
    is_number,
    parse_number,
)
from celltaxa.io.read_errors import add_path_to_errors
from celltaxa.io.text_files import TextFile
from celltaxa.io.workbook import is_workbook
from celltaxa.io.worksheet_selection import read_data_worksheet

if TYPE_CHECKING:
    import pyarrow as pa

_MIN_HEAD_LINES = 24
_MAX_HEAD_LINES = 200
_MAX_HEAD_LENGTH = 1 << 18
_MAX_SAMPLE_SIZE = 200
_MAX_SAMPLE_NUMBERS = 4000
_LINES_PER_BLOCK = 200  # Arrow has an overhead per column per block, and reads many blocks ahead.
_MIN_BLOCK_BYTES = 1 << 21
_MAX_BLOCK_BYTES = 1 << 27
_MAX_BYTES_PER_CHARACTER = 4

_Block = tuple[list[list[str]], NDArray[np.float32]]


class Table:
    """A table on disk, whose layout is detected from its first lines."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._file = _open_table_file(self.path)
        with add_path_to_errors(self.path):
            lines = self._file.read_head(_MIN_HEAD_LINES, _MAX_HEAD_LINES, _MAX_HEAD_LENGTH)
            self.layout: TableLayout = detect_layout(lines)
        self._max_line_length = max(map(len, lines))
        self.header = [unescape_formula(name) for name in self.layout.header]
        self.columns = [i for i in range(len(self.header)) if not self.layout.is_padding(i)]
        """Indices of the non-empty columns."""

    def read_text_frame(self) -> pd.DataFrame:
        """Return every field as stripped text. Short rows are padded with empty fields."""
        column_count, rows = len(self.header), []
        with add_path_to_errors(self.path):
            text, header_line_number = self._file.read_text(), self.layout.header_line_number
            lines = islice(io.StringIO(text, newline=""), header_line_number, None)
            reader = csv.reader(lines, delimiter=self.layout.separator, skipinitialspace=True)
            clean_field = _clean_field if "'" in text else str.strip
            has_comments = "#" in text or "```" in text
            for fields in reader:
                row = list(map(clean_field, fields))
                if not any(row) or (has_comments and is_comment(row, column_count)):
                    continue
                if any(row[column_count:]):
                    raise InputError(
                        f"line {header_line_number + reader.line_num} has {len(row)} fields, not "
                        f"{column_count}. Quote the fields that contain {self.layout.separator!r}."
                    )
                rows.append(row[:column_count] + [""] * (column_count - len(row)))
        frame = pd.DataFrame(rows, columns=self.header, dtype=object)
        keep_mask = [bool(name or frame.iloc[:, i].any()) for i, name in enumerate(self.header)]
        return frame.iloc[:, keep_mask]

    def parse_numeric_column(self, column: pd.Series) -> NDArray[np.float64] | None:
        """Parse a column of text as numbers, NaN where missing. Return None if not numeric."""
        is_present = ~column.isin(MISSING_VALUES).to_numpy()
        fields = column[is_present].tolist()
        if not is_mostly_numeric(fields[:_MAX_SAMPLE_SIZE]):
            return None
        numbers = np.full(len(column), np.nan)
        if self._decimal_separator == ".":
            with suppress(ValueError):
                numbers[is_present] = np.array(fields, dtype=object)
                return numbers
        with add_path_to_errors(f"{self.path}, column {column.name!r}"):
            decimal_separator = detect_decimal_separator(
                self._sample_numbers + fields, self.layout.separator
            )
        values = [parse_number(field, decimal_separator) for field in fields]
        if None in values:
            raise self._build_number_error(fields[values.index(None)], str(column.name))
        numbers[is_present] = values
        return numbers

    def iter_blocks(
        self, text_columns: list[int], number_columns: list[int], skip_rows: int = 0
    ) -> Iterator[_Block]:
        """Stream the table as blocks of (text columns, numbers), NaN where missing.

        The numbers have shape (len(number_columns), row_count). `first_row` skips that many rows
        of `layout.sample`.
        """
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        separator = self.layout.separator

        def handle_ragged_row(row: arrow_csv.InvalidRow) -> str:
            is_blank = not row.text.strip(f" \t{separator}")
            is_skipped = is_blank or is_comment(row.text.split(separator), len(self.header))
            return "skip" if is_skipped else "error"

        column_types = {str(index): pa.binary() for index in text_columns}
        column_types |= {str(index): pa.float32() for index in number_columns}
        block_bytes = max(
            min(self._max_line_length * _LINES_PER_BLOCK, _MAX_BLOCK_BYTES),
            self._max_line_length * _MAX_BYTES_PER_CHARACTER,
            _MIN_BLOCK_BYTES,
        )
        line_numbers = [self.layout.header_line_number, *self.layout.sample_line_numbers]
        options = (
            arrow_csv.ReadOptions(
                column_names=[str(index) for index in range(len(self.header))],
                skip_rows=line_numbers[skip_rows],
                block_size=block_bytes,
                encoding=self._file.encoding,
            ),
            arrow_csv.ParseOptions(delimiter=separator, invalid_row_handler=handle_ragged_row),
            arrow_csv.ConvertOptions(
                column_types=column_types,
                include_columns=list(column_types),
                null_values=MISSING_VALUES,
                decimal_point=self._decimal_separator,
            ),
        )
        try:
            with add_path_to_errors(self.path), self._file.open_binary() as stream:
                for batch in filter(len, arrow_csv.open_csv(stream, *options)):
                    yield _convert_batch(batch, len(text_columns))
        except pa.ArrowInvalid as error:
            if match := re.search(r"column #(\d+).*invalid value '(.*)'", str(error)):
                raise self._build_number_error(match[2], self.header[int(match[1])]) from error
            raise InputError(f"{self.path}: truncated or ragged ({str(error)[:160]}).") from error

    def _build_number_error(self, field: str, column: str) -> InputError:
        location = f"{self.path}: {field!r} in column {column!r}"
        if is_number(field):
            return InputError(
                f"{location} is not in the format of the other numbers. "
                "Save them all with a decimal point and no thousands separator."
            )
        return InputError(f"{location} is not a number.")

    @cached_property
    def _sample_numbers(self) -> list[str]:
        # The first column is excluded because names such as 1.10 do not show the number format.
        indices = list(filter(self.layout.is_numeric_column, self.columns[1:_MAX_SAMPLE_SIZE]))
        fields = dict.fromkeys(row[index] for row in self.layout.sample_rows for index in indices)
        return list(islice(fields, _MAX_SAMPLE_NUMBERS))

    @cached_property
    def _decimal_separator(self) -> str:
        with add_path_to_errors(self.path):
            return detect_decimal_separator(self._sample_numbers, self.layout.separator)


def read_lines(path: str | Path) -> list[str]:
    """Return a file's lines without their ends, for files with no header or with ragged rows."""
    file = _open_table_file(Path(path))
    with add_path_to_errors(path):
        return re.split(r"\r\n?|\n", file.read_text().rstrip("\r\n"))


def _open_table_file(path: Path) -> TextFile:
    """Open a text file, or convert a workbook to CSV so that one parser serves both."""
    source: Path | bytes = path
    if is_workbook(path):
        buffer = io.StringIO()
        csv.writer(buffer).writerows(read_data_worksheet(path))
        source = buffer.getvalue().encode()
    with add_path_to_errors(path):
        return TextFile(source)


def _convert_batch(batch: "pa.RecordBatch", text_column_count: int) -> _Block:
    """Split a batch, which Arrow has transcoded to UTF-8, into text and numbers."""
    text = [
        [_clean_field(field.decode()) for field in batch.column(index).to_pylist()]
        for index in range(text_column_count)
    ]
    if text_column_count == batch.num_columns:
        return text, np.empty((0, len(batch)), np.float32)
    number_batch = batch.select(range(text_column_count, batch.num_columns))
    numbers = number_batch.to_tensor(null_to_nan=True, row_major=False).to_numpy().T
    # A spreadsheet pads blank rows and comments with empty fields, so Arrow parses them as data.
    keep_mask = [
        bool(name and not is_comment([name], 1)) or not np.isnan(numbers[:, index]).all()
        for index, name in enumerate(text[0] if text else ())
    ]
    if all(keep_mask):
        return text, numbers
    return [list(compress(fields, keep_mask)) for fields in text], numbers[:, keep_mask]


def _clean_field(field: str) -> str:
    return unescape_formula(field.strip())
