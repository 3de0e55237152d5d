"""Hypothesis strategies that write a table's rows to a file in the ways that people save them."""

import csv
import gzip
import io
from dataclasses import dataclass

import openpyxl
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

SEEDED = settings(
    max_examples=120,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.too_slow],
)
NOTES_WORKSHEETS = [
    ("README", [["Column", "Meaning"], ["first", "identifier"]]),
    ("Sheet2", [["Exported from the lab's database."], [], ["Ask Ann before use."]]),
    ("Run 4", [["Author", "Ann"], ["Date", "2024-03-01"]]),
]


@dataclass(frozen=True)
class FileFormat:
    suffix: str
    separator: str
    quoting: int
    encoding: str
    line_terminator: str
    title: str | None
    blank_row_indices: frozenset[int]
    is_padded: bool
    """Whether titles and blank rows have all fields, as when a spreadsheet saves them."""
    has_decimal_comma: bool
    has_final_line_terminator: bool
    notes: tuple[int, tuple[str, list]] | None
    """The index, name and rows of a further worksheet."""

    def write(self, rows, directory):
        """Write `rows`, whose fields are `str` or `float`, and return the path."""
        path = directory / f"table{self.suffix}"
        padding = [""] * (len(rows[0]) - 1) if self.is_padded else []
        file_rows = [[self.title, *padding]] if self.title else []
        for index, row in enumerate(rows):
            if index in self.blank_row_indices:
                file_rows.append(["", *padding] if padding else [])
            file_rows.append(row)
        if self.suffix == ".xlsx":
            worksheets = [("Data", file_rows)]
            if self.notes:
                worksheets.insert(*self.notes)
            return write_workbook(dict(worksheets), path)
        text = self.line_terminator.join(map(self._format_row, file_rows))
        content = (text + self.line_terminator * self.has_final_line_terminator).encode(
            self.encoding
        )
        path.write_bytes(gzip.compress(content) if self.suffix.endswith(".gz") else content)
        return path

    def _format_row(self, row):
        decimal_separator = "," if self.has_decimal_comma else "."
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=self.separator, quoting=self.quoting).writerow(
            field if isinstance(field, str) else repr(field).replace(".", decimal_separator)
            for field in row
        )
        return buffer.getvalue().removesuffix("\r\n")


def write_workbook(worksheets, path):
    workbook = openpyxl.Workbook(write_only=True)
    for name, rows in worksheets.items():
        worksheet = workbook.create_sheet(name)
        for row in rows:
            worksheet.append(row)
    workbook.save(path)
    return path


FILE_FORMATS = st.builds(
    FileFormat,
    suffix=st.sampled_from([".csv", ".tsv", ".txt", ".csv.gz", ".xlsx"]),
    separator=st.sampled_from(",\t;|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_terminator=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from([None, "Table S1", "Run 4, exported; final", "# Written by R 4.3"]),
    blank_row_indices=st.frozensets(st.integers(0, 6), max_size=2),
    is_padded=st.booleans(),
    has_decimal_comma=st.booleans(),
    has_final_line_terminator=st.booleans(),
    notes=st.none() | st.tuples(st.integers(0, 1), st.sampled_from(NOTES_WORKSHEETS)),
)
# All encodable in Windows-1252.
NAMES = st.one_of(
    st.sampled_from(["01", "1e3", "#3", "#a", "Zoë-1", "c 2", "a,b", "a;b", 'a"b', "1-Mar", "µ"]),
    st.builds("{}-1".format, st.text("ACGT", min_size=8, max_size=8)),
    st.builds("c{}".format, st.integers(0, 99)),
)
