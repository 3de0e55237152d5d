"""Parse a workbook of markers: one table, or one worksheet for each cell type."""

import re

import pandas as pd

from celltaxa.cells.genes.identifiers import compute_known_gene_fraction
from celltaxa.cells.markers.columns import MAX_LISTED_COLUMNS, is_long_header
from celltaxa.cells.markers.fields import GENE_COLUMN_FRACTION, Rows, compute_numbered_fraction
from celltaxa.cells.markers.notation import extract_gene_names
from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cells.markers.signs import SIGN_WORDS, get_sign_key
from celltaxa.cells.markers.tables import parse_table
from celltaxa.errors import InputError, format_examples

_DOCUMENTATION_NAME = re.compile(
    r"read ?me|notes?|legend|info|about|contents?|description|references?|sources?|citations?"
    r"|change ?log|history",
    re.IGNORECASE,
)
# The names of worksheets that are not cell types.
_GENERIC_NAME = re.compile(
    r"(sheet|tabelle|feuil|hoja|foglio|blad|planilha|(supp\w*\W*)?table\W*s?|v|version)\W*\d+\w?"
    r"|(all )?(markers?|genes?)|all|summary|data|old|new|human|mouse",
    re.IGNORECASE,
)
_SIGN_SUFFIX = re.compile(r"(.*?)[\W_]+(neg|negative|down|dn)\W*", re.IGNORECASE)


def parse_workbook(
    worksheets: dict[str, Rows], options: MarkerOptions, notes: list[str]
) -> pd.DataFrame:
    """Return the marker entries of `options.sheet`, or of every worksheet that has genes."""
    listing = format_examples(worksheets, MAX_LISTED_COLUMNS)
    if not worksheets:
        raise InputError("the workbook is empty.")
    if options.sheet is not None:
        if options.sheet not in worksheets:
            raise InputError(f"--marker-sheet {options.sheet!r} is not one of {listing}.")
        return parse_table(worksheets[options.sheet], options, notes)
    names = [name for name, rows in worksheets.items() if _has_markers(name, rows)]
    names = names or list(worksheets)
    if skipped_names := [name for name in worksheets if name not in names]:
        notes.append(
            f"Skipped the worksheets {format_examples(skipped_names)}, which list no markers."
        )
    if len(names) == 1:
        return parse_table(worksheets[names[0]], options, notes)

    advice = f"Select one of the worksheets {listing} with --marker-sheet."
    parts: dict[str, pd.DataFrame] = {}
    for name in names:
        try:
            entries = parse_table(worksheets[name], options, notes, default_label=name)
        except InputError as error:
            raise InputError(f"worksheet {name!r}: {error} {advice}") from error
        labels = entries["label"].unique().tolist()
        if not labels:  # A header alone: the cell type has no significant gene.
            notes.append(f"Skipped the worksheet {name!r}, which has no rows.")
            continue
        # Worksheets with several or shared labels may be tissues, species or versions.
        is_unnamed = labels == [name] and _GENERIC_NAME.fullmatch(name.strip())
        if len(labels) > 1 or labels[0] in parts or is_unnamed or _is_sign_name(name, names):
            raise InputError(
                f"the workbook has {len(names)} worksheets of markers, and {name!r} is not that "
                f"of one cell type. {advice}"
            )
        parts[labels[0]] = entries
    if not parts:
        raise InputError("no worksheet has a marker.")
    return pd.concat(parts.values(), ignore_index=True)


def _has_markers(name: str, rows: Rows) -> bool:
    """Return whether a worksheet has a marker header, or genes and is not documentation."""
    is_documentation = bool(_DOCUMENTATION_NAME.fullmatch(name.strip()))
    if is_long_header(rows[0], has_default_label=not is_documentation):
        return True
    if is_documentation:
        return False
    gene_lists = (extract_gene_names([field]) for row in rows for field in row if field)
    return any(
        max(compute_known_gene_fraction(genes), compute_numbered_fraction(genes))
        > GENE_COLUMN_FRACTION
        for genes in gene_lists
    )


def _is_sign_name(name: str, names: list[str]) -> bool:
    """Return whether `name` is like "negative", or like "T_down" beside "T_up"."""
    if match := _SIGN_SUFFIX.fullmatch(name):
        return sum(other.startswith(match[1]) for other in names) > 1
    return get_sign_key(name) in SIGN_WORDS
