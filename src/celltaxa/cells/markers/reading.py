"""Read marker genes from a file, a bundled list, a dict or a data frame."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from celltaxa.cells.markers.bundled import BUNDLED_NAMES, find_bundled_path
from celltaxa.cells.markers.garnett import is_garnett_file, parse_garnett_file
from celltaxa.cells.markers.lists import MarkerLists, build_marker_lists
from celltaxa.cells.markers.mappings import parse_document, parse_mapping
from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cells.markers.ranking import select_top_genes
from celltaxa.cells.markers.tables import convert_frame_to_rows, parse_table, split_lines
from celltaxa.cells.markers.tissues import select_tissue
from celltaxa.cells.markers.worksheets import parse_workbook
from celltaxa.errors import InputError
from celltaxa.io.read_errors import add_path_to_errors
from celltaxa.io.table import read_lines
from celltaxa.io.workbook import is_workbook, read_worksheets

MarkerSource: TypeAlias = str | Path | Mapping[Any, Iterable[str]] | pd.DataFrame | MarkerLists

_DOCUMENT_FORMATS = {".json": "JSON", ".yaml": "YAML", ".yml": "YAML"}


def read_markers(
    source: MarkerSource, tissue: str | None = None, options: MarkerOptions | None = None
) -> MarkerLists:
    """Read marker genes in any format of docs/markers.md.

    Args:
        source: A path, the name of a bundled list, a dict of genes by label, a data frame, or
            scanpy's `uns["rank_genes_groups"]`.
        tissue: For a table of several tissues: a name, comma-separated names, or `all`.
        options: The columns and the worksheet to read, where they cannot be detected.

    Raises:
        InputError: If a column, worksheet, key or qualifier is not understood.
    """
    if isinstance(source, MarkerLists):
        return source
    options = options or MarkerOptions()
    notes: list[str] = []
    if isinstance(source, str | Path):
        name = str(source)
        entries = _read_file(_resolve_path(name, notes), options, notes)
    else:
        name = "markers"
        with add_path_to_errors(name):
            entries = _parse_object(source, options, notes)
    with add_path_to_errors(name):
        entries = entries.reset_index(drop=True)
        entries["species"] = entries["species"].fillna("") if "species" in entries else ""
        entries = select_top_genes(select_tissue(entries, tissue, notes), notes)
        return build_marker_lists(name, entries, notes)


def _resolve_path(name: str, notes: list[str]) -> Path:
    path, bundled_path = Path(name), find_bundled_path(name)
    # A directory named blood more likely holds the cells than the markers.
    if bundled_path and not path.is_file():
        notes.append(f"The markers are celltaxa's own model-written list for {bundled_path.stem}.")
        return bundled_path
    if not path.exists():
        raise InputError(
            f"{name} is neither a file nor a bundled list ({', '.join(BUNDLED_NAMES)})."
        )
    return path


def _read_file(path: Path, options: MarkerOptions, notes: list[str]) -> pd.DataFrame:
    if is_workbook(path):
        worksheets = read_worksheets(path)
        with add_path_to_errors(path):
            return parse_workbook(worksheets, options, notes)
    lines = read_lines(path)
    with add_path_to_errors(path):
        # The last suffix may be that of a compression format.
        for suffix in path.suffixes[-2:]:
            if format_name := _DOCUMENT_FORMATS.get(suffix.lower()):
                _check_options(options, is_table=False)
                return parse_document("\n".join(lines), format_name)
        is_table = not is_garnett_file(lines)
        _check_options(options, is_table)
        if is_table:
            return parse_table(split_lines(lines, options), options, notes)
        return parse_garnett_file(lines, notes)


def _parse_object(source: object, options: MarkerOptions, notes: list[str]) -> pd.DataFrame:
    _check_options(options, is_table=isinstance(source, pd.DataFrame))
    if isinstance(source, pd.DataFrame):
        return parse_table(convert_frame_to_rows(source), options, notes)
    if isinstance(source, Mapping):
        return parse_mapping(source)
    raise InputError(
        f"expected a path, a dict of genes by label or a data frame, not {type(source).__name__}."
    )


def _check_options(options: MarkerOptions, is_table: bool) -> None:
    """Raise InputError for options that do not apply to a source other than a workbook."""
    if options.sheet is not None:
        raise InputError(f"--marker-sheet {options.sheet!r} is set, but this is no xlsx workbook.")
    if not is_table and options != MarkerOptions():
        raise InputError("a --marker-*-column option is set, but this format has no columns.")
