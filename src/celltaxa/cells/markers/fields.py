"""Classify and convert the text fields of a marker table."""

import re
from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import TypeAlias

import pandas as pd

from celltaxa.cells.genes.identifiers import compute_known_gene_fraction
from celltaxa.cells.markers.notation import extract_gene_names
from celltaxa.errors import InputError
from celltaxa.io.number_format import MISSING_VALUES, detect_decimal_separator, parse_number

Rows: TypeAlias = list[list[str]]
GeneFractionEstimator: TypeAlias = Callable[[Iterable[object]], float]

# A gene column exceeds this fraction of known symbols, and a label column does not. Lists contain
# aliases and misspellings, and cell types are sometimes named CD4 and CD8.
GENE_COLUMN_FRACTION = 0.5
MIN_GENE_FRACTION = 0.25
_FIELD_SAMPLE_SIZE = 200
_NUMBER_SAMPLE_SIZE = 1000


def sample_fields(fields: pd.DataFrame | pd.Series) -> list[str]:
    """Return an evenly spaced sample of the non-missing fields, without trailing signs."""
    values = fields.to_numpy()
    values = values[values != ""]
    values = values[:: max(1, len(values) // _FIELD_SAMPLE_SIZE)]
    return [field.rstrip("+-") or field for field in values if field not in MISSING_VALUES]


def sample_gene_names(fields: pd.DataFrame | pd.Series) -> list[str]:
    return extract_gene_names(sample_fields(fields))


def compute_symbol_fraction(names: Iterable[object]) -> float:
    """Return the fraction of `names` that are human or mouse genes. T counts as a cell type."""
    return compute_known_gene_fraction(name if len(str(name)) > 1 else "" for name in names)


def compute_numbered_fraction(names: Iterable[object]) -> float:
    """Return the fraction of `names` with a digit after a letter, as most gene names have."""
    is_numbered = [bool(re.fullmatch(r"\S*[A-Za-z]\d\S*", str(name))) for name in names]
    return sum(is_numbered) / max(1, len(is_numbered))


def select_gene_estimator(fields: pd.DataFrame | pd.Series) -> GeneFractionEstimator:
    """Use the gene tables if `fields` has human or mouse genes, else the form of the names."""
    is_known_species = compute_symbol_fraction(sample_gene_names(fields)) > MIN_GENE_FRACTION
    return compute_symbol_fraction if is_known_species else compute_numbered_fraction


def is_gene_column(fields: pd.DataFrame | pd.Series, estimator: GeneFractionEstimator) -> bool:
    return estimator(sample_gene_names(fields)) >= GENE_COLUMN_FRACTION


def parse_numbers(column: pd.Series, header: str) -> pd.Series:
    """Convert a text column to floats, with NaN for missing values. `<0.001` gives 0.001."""
    fields = {field: field.lstrip("< ") for field in column.unique() if field not in MISSING_VALUES}
    separator = detect_decimal_separator(list(fields.values())[:_NUMBER_SAMPLE_SIZE], ",")
    values = {field: parse_number(text, separator) for field, text in fields.items()}
    if invalid := [field for field, value in values.items() if value is None]:
        raise InputError(
            f"{invalid[0]!r} in the column {header!r} is not a number. Correct it, or skip the "
            f"column with --marker-ignore-column {header!r}."
        )
    return column.map(values).astype(float)


def fill_forward(column: pd.Series) -> pd.Series:
    """Repeat each value over the blank fields below it, as merged spreadsheet cells mean."""
    values: list[str] = list(accumulate(column, lambda previous, value: value or previous))
    return pd.Series(values, column.index, dtype=object)


def join_fields(columns: pd.DataFrame) -> pd.Series:
    """Return each row's non-empty fields as one comma-separated field."""
    fields = [",".join(filter(None, row)) for row in columns.to_numpy()]
    return pd.Series(fields, columns.index, dtype=object)


def convert_to_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(object).where(frame.notna(), "").astype(str)
