"""Read a study's sample sheet: the name, matrix path and metadata of each sample."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from celltaxa.errors import InputError, format_examples
from celltaxa.io.dialect import is_total_name
from celltaxa.io.table import Table
from celltaxa.io.workbook import is_workbook, read_worksheets
from celltaxa.labels.columns import find_column

log = logging.getLogger(__name__)

_REQUIRED_HEADERS = {
    "sample": ("sample", "sample_id", "sample_name"),
    "path": ("path", "file", "matrix", "url"),
}
# Columns that the study's tables add to those of the sheet.
_RESERVED_COLUMNS = ("label", "cells", "share", "unknown", "confidence", "odd", "problem", "page")
_MAX_NAME_BYTES = 200
_NUMBERED_NAME = r"#\d.*"
_HEX_COLOR = r"#[0-9a-fA-F]{6}"
_NO_BREAK_SPACE = "[\u00a0\u202f]"
_MAX_LISTED_ROWS = 12


def read_sheet(path: str | Path) -> pd.DataFrame:
    """Return the sheet with its required columns renamed to `sample` and `path`.

    Every value is a string, so that `007` stays `007`.
    """
    _check_single_worksheet(path)
    sheet = Table(path).read_text_frame()
    if (renames := _match_required_columns(sheet.columns)) is None:
        raise InputError(
            f"{path}: a sample sheet needs the columns `sample` and `path`. "
            f"Its columns are {format_examples(sheet.columns, 12)}."
        )
    sheet = sheet.rename(columns=renames)
    if (duplicates := sheet.columns[sheet.columns.duplicated() & (sheet.columns != "")]).size:
        raise InputError(f"{path}: duplicate column names: {format_examples(duplicates)}.")
    sheet = _drop_comment_rows(sheet, path).loc[:, sheet.columns != ""]
    if (unnamed_paths := sheet["path"][sheet["sample"] == ""]).size:
        raise InputError(
            f"{path}: the row with path {format_examples(unnamed_paths)} has no `sample`."
        )
    is_total_row = sheet["sample"].map(is_total_name).astype(bool) & (sheet["path"] == "")
    if is_total_row.any():
        names = format_examples(sheet["sample"][is_total_row])
        log.warning("%s: skipped the row %s, which has no path.", path, names)
    # A path is not normalized, since it must match the file system.
    text_columns = sheet.columns.drop("path")
    no_break_spaces = dict.fromkeys(text_columns, _NO_BREAK_SPACE)
    return sheet[~is_total_row].replace(no_break_spaces, " ", regex=True)


def get_sample_metadata(sheet: pd.DataFrame) -> pd.DataFrame:
    """Return `sample` and the metadata columns. A reserved name gets the prefix `sample_`."""
    renames = {name: f"sample_{name}" for name in _RESERVED_COLUMNS if name in sheet}
    for name, new_name in renames.items():
        if new_name in sheet:
            raise InputError(
                f"The sheet's column {name!r} is written to the results as {new_name!r}, "
                "which is also a column of the sheet. Rename one of them."
            )
    metadata = sheet.drop(columns=["sample", "path"]).rename(columns=renames)
    return pd.concat([sheet["sample"], metadata], axis=1)


def build_sample_jobs(sheet: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Map each sample's directory name to its `name` and either its `path` or its `urls`."""
    if sheet.empty:
        raise InputError("The sheet lists no sample.")
    directory_names = sheet["sample"].map(_make_directory_name)
    # Some file systems are case-insensitive.
    is_collision = directory_names.str.casefold().duplicated(keep=False)
    if is_collision.any():
        raise InputError(
            "Sample names must differ in more than letter case or punctuation: "
            f"{format_examples(sheet['sample'][is_collision], 6)}."
        )
    rows = zip(directory_names, sheet["sample"], sheet["path"], strict=True)
    return {directory: {"name": name, **_parse_location(path)} for directory, name, path in rows}


def select_condition_column(metadata: pd.DataFrame, requested: str | None) -> str | None:
    """Return the column `requested`, else `condition`, else the first whose values repeat."""
    columns = metadata.columns.drop("sample")
    if column := find_column(columns, requested or "condition"):
        return column
    if requested:
        raise InputError(
            f"condition={requested!r} is not among the sheet's columns: "
            f"{format_examples(columns, 12)}."
        )
    max_group_count = len(metadata) / 2
    return next(
        (name for name in columns if 2 <= metadata[name].nunique() <= max_group_count), None
    )


def _match_required_columns(headers: Iterable[str]) -> dict[str, str] | None:
    """Map the headers of the required columns to `sample` and `path`; None if one is missing."""
    headers, renames = list(headers), {}
    for name, aliases in _REQUIRED_HEADERS.items():
        matches = (find_column(headers, alias) for alias in aliases)
        if (header := next(filter(None, matches), None)) is None:
            return None
        renames[header] = name
    return renames


def _check_single_worksheet(path: str | Path) -> None:
    """Reject a workbook that lists samples in more than one worksheet."""
    worksheets = read_worksheets(path) if is_workbook(path) else {}
    names = [name for name, rows in worksheets.items() if any(map(_match_required_columns, rows))]
    if len(names) > 1:
        raise InputError(
            f"{path}: the worksheets {format_examples(names, 6)} all list samples. "
            "Move the samples into one worksheet, and delete the others."
        )


def _drop_comment_rows(sheet: pd.DataFrame, path: str | Path) -> pd.DataFrame:
    """Drop the rows that start with `#`, except where that starts a value, as in `#3`."""
    first_fields, has_path = sheet.iloc[:, 0], sheet["path"] != ""
    has_hash = first_fields.str.startswith("#")
    is_numbered = first_fields.str.fullmatch(_NUMBERED_NAME) & (
        has_path | ~first_fields.str.contains(" ")
    )
    if is_numbered.any() and first_fields.str.match(r"\d").any():
        value = first_fields[is_numbered].iloc[0]
        raise InputError(
            f"{path}: {value!r} is ambiguous, since other rows start with a digit. To comment the "
            f"row out, write '# {value[1:]}'. To keep it, remove the '#' or move that column right."
        )
    is_color = first_fields.str.fullmatch(_HEX_COLOR) & (sheet.columns[0] != "sample")
    is_comment = has_hash & ~is_numbered & ~is_color
    if (skipped := sheet["sample"][is_comment & has_path]).size:
        log.warning(
            "%s: skipped the rows that start with '#': %s.",
            *(path, format_examples(skipped, _MAX_LISTED_ROWS)),
        )
    return sheet[~is_comment]


def _make_directory_name(sample_name: str) -> str:
    """Replace the characters that are special in a path or a shell with `_`."""
    name = re.sub(r"[^\w.+ -]|^[.-]", "_", unicodedata.normalize("NFC", sample_name))
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise InputError(
            f"The sample name {format_examples([sample_name])} is longer than {_MAX_NAME_BYTES} "
            "bytes."
        )
    return name


def _parse_location(path: str | Sequence[str]) -> dict[str, Any]:
    if not isinstance(path, str):
        return {"urls": list(path)}
    return {"urls": [path]} if path.startswith(("http://", "https://")) else {"path": path}
