"""Select the one worksheet of a workbook that holds its table.

A worksheet is skipped only on positive evidence that it is not part of the table. Worksheets of
the same kind are never concatenated, because their names may carry meaning, such as the sample.
"""

import logging
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from celltaxa.errors import InputError, format_examples
from celltaxa.io.number_format import is_mostly_numeric, is_number
from celltaxa.io.workbook import read_worksheets

log = logging.getLogger(__name__)

_NOTES_SHEET_NAME = re.compile(
    r"[\W\d_]*(read[ _-]?me|notes?|legend|info(rmation)?|about|instructions?|descriptions?|help"
    r"|(table of )?contents|cover|comments?|change ?log|(data )?dictionary|glossary|methods)"
    r"[\W\d_]*",
    re.IGNORECASE,
)
_NOTES_KEY = re.compile(
    r".+:|(authors?|contact|dates?|created|exported|prepared|updated|version|title|notes?|project"
    r"|description|comments?|licen[cs]e|citation|column|field|variable|key)( (by|on|name))?",
    re.IGNORECASE,
)
_PLAIN_WORDS = re.compile(r"[^\W\d_][a-z]+( [^\W\d_]+)*")
_MIN_SENTENCE_WORD_COUNT = 6
_MIN_LIST_LENGTH = 3
_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class _Worksheet:
    name: str
    rows: list[list[str]]

    @cached_property
    def filled_rows(self) -> list[list[str]]:
        """The non-empty fields of the first non-empty rows."""
        rows = ([*filter(None, map(str.strip, row[:_SAMPLE_SIZE]))] for row in self.rows)
        return [row for row in rows if row][:_SAMPLE_SIZE]

    @cached_property
    def records(self) -> list[list[str]]:
        """The rows with several fields, which excludes titles."""
        return [row for row in self.filled_rows if len(row) > 1]

    @cached_property
    def header(self) -> set[str]:
        return {field.casefold() for row in self.records[:1] for field in row}

    def is_matrix(self) -> bool:
        values = [field for row in self.records[1:] for field in row[1:]]
        return len(values) > len(self.records) and all(map(is_number, values))

    def has_numeric_values(self) -> bool:
        values = [field for row in self.records[1:] for field in row[1:]]
        return bool(values) and is_mostly_numeric(values)

    def is_notes(self) -> bool:
        """Return whether the name or the content is that of free text or of a legend."""
        if _NOTES_SHEET_NAME.fullmatch(self.name):
            return not self.is_matrix()
        if not self.records:
            name_count = sum(" " not in row[0] for row in self.filled_rows)
            return name_count < max(_MIN_LIST_LENGTH, len(self.filled_rows) / 2)
        note_count = sum(map(_is_note, self.records))
        return 2 * note_count >= len(self.records) and not self.is_matrix()

    def is_legend_of(self, other: "_Worksheet") -> bool:
        """Return whether each row describes one column of `other`."""
        described = {row[0].casefold() for row in self.records[1:]} & other.header
        return 2 * len(described) >= len(self.records) > 1 and not self.has_numeric_values()


def read_data_worksheet(path: Path) -> list[list[str]]:
    """Return the rows of the only worksheet with data. Raise `InputError` if there are several."""
    worksheets = [_Worksheet(*item) for item in read_worksheets(path).items()]
    if len(worksheets) < 2:
        return worksheets[0].rows if worksheets else []
    first, *others = [
        worksheet
        for worksheet in worksheets
        if not worksheet.is_notes()
        and not any(worksheet.is_legend_of(other) for other in worksheets if other is not worksheet)
    ] or worksheets
    # Text that follows a matrix, such as cell metadata, cannot be more of the matrix.
    if first.is_matrix():
        others = [worksheet for worksheet in others if worksheet.has_numeric_values()]
    skipped = [worksheet for worksheet in worksheets if worksheet is not first]
    conflicting = [
        worksheet.name
        for worksheet in skipped
        if worksheet in others
        or (len(worksheet.header & first.header) > 1 and worksheet.records[1:])
    ]
    if conflicting:
        raise InputError(
            f"{path}: the worksheets {format_examples([first.name, *conflicting], 12)} all hold "
            "data, and only one table can be read. Combine them into one worksheet, or save the "
            "one to use as a separate file. A worksheet named 'Notes' is skipped."
        )
    skipped_names = format_examples((worksheet.name for worksheet in skipped), 12)
    log.info("%s: reading the worksheet %r, not %s.", path, first.name, skipped_names)
    return first.rows


def _is_note(row: list[str]) -> bool:
    """Return whether a row is a document property, or a plain word with its explanation."""
    has_sentence = any(len(field.split()) >= _MIN_SENTENCE_WORD_COUNT for field in row)
    return bool(_NOTES_KEY.fullmatch(row[0]) or (has_sentence and _PLAIN_WORDS.fullmatch(row[0])))
