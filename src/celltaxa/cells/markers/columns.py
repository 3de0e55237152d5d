"""Assign roles to the columns of a long marker table, from options, headers and values."""

import re
from dataclasses import dataclass

import pandas as pd

from celltaxa.cells.markers.fields import is_gene_column, select_gene_estimator
from celltaxa.cells.markers.headers import (
    STATISTIC_ROLES,
    has_role,
    is_metadata_header,
    match_roles,
)
from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cells.markers.signs import SIGN_SYMBOLS, SIGN_WORDS, get_sign_key, has_negation
from celltaxa.cells.markers.species import parse_species
from celltaxa.errors import InputError, format_examples
from celltaxa.io.number_format import MISSING_VALUES
from celltaxa.labels.columns import normalize_header

MAX_LISTED_COLUMNS = 30
_MAX_CATEGORY_COUNT = 12
# CellMarker's `cell_type` holds these; its labels are in `cell_name`.
MALIGNANCY = re.compile(r"(normal|cancer) cell", re.IGNORECASE)
# Beside a label column, one of these roles identifies a row as the header of a long table.
_LONG_TABLE_ROLES = STATISTIC_ROLES - {"signed_effect"}
_LONG_TABLE_ROLES |= {"gene", "negative", "sign", "weight", "species", "tissue"}


@dataclass(frozen=True)
class TextTable:
    """A table of text fields. `headers` and the columns of `body` are keyed by column index."""

    headers: dict[int, str]
    body: pd.DataFrame

    def get_name(self, index: int) -> str:
        return get_column_name(self.headers[index], index)

    def find_columns(self, name: str) -> list[int]:
        """Return the indices of the columns called `name`; an exact match takes precedence."""
        names = {index: self.get_name(index) for index in self.headers}
        return [index for index in names if names[index] == name] or [
            index for index in names if normalize_header(names[index]) == normalize_header(name)
        ]

    def drop_columns(self, indices: list[int]) -> "TextTable":
        headers = {index: name for index, name in self.headers.items() if index not in indices}
        return TextTable(headers, self.body[list(headers)])


def get_column_name(header: str, index: int) -> str:
    """Return the name that messages and options use. A blank header gives `column N`."""
    return header or f"column {index + 1}"


def is_long_header(headers: list[str], has_default_label: bool = False) -> bool:
    """Return whether `headers` names the columns of a table with a label in each row."""
    if not has_default_label and not any(has_role(header, "label") for header in headers):
        return False
    roles = match_roles(dict(enumerate(headers)))
    return ("label" in roles or has_default_label) and not _LONG_TABLE_ROLES.isdisjoint(roles)


def assign_roles(table: TextTable, options: MarkerOptions) -> dict[str, list[int]]:
    """Return the column indices by role. Options override values, which override headers."""
    roles = {}
    for role, name in options.columns_by_role.items():
        if not (indices := table.find_columns(name)):
            raise InputError(
                f"--marker-{role}-column {name!r} is not one of the columns "
                f"{format_examples(map(table.get_name, table.headers), MAX_LISTED_COLUMNS)}."
            )
        roles[role] = indices[:1]
    headers = dict(table.headers)
    for index, header in table.headers.items():
        values = set(table.body[index].unique()).difference(MISSING_VALUES)
        if [index] in roles.values() or not 0 < len(values) <= _MAX_CATEGORY_COUNT:
            continue
        if all(map(MALIGNANCY.fullmatch, values)) and "cellname" in map(
            normalize_header, headers.values()
        ):
            del headers[index]
        elif (inferred := _infer_role(header, values)) and inferred not in match_roles(
            headers, roles
        ):
            roles[inferred] = [index]
    roles = match_roles(headers, roles)
    if "gene" not in roles:
        roles["gene"] = [_find_gene_column(table, roles)]
    # Genes may continue to the right, under no header.
    trailing = [index for index in table.headers if index > roles["gene"][-1]]
    if not any(table.headers[index] or [index] in roles.values() for index in trailing):
        estimator = select_gene_estimator(table.body[roles["gene"]])
        if trailing and is_gene_column(table.body[trailing], estimator):
            roles["gene"] += trailing
    return roles


def _infer_role(header: str, values: set[str]) -> str | None:
    """Return `sign` or `species` if `values` can mean nothing else."""
    keys = set(map(get_sign_key, values))
    if keys <= SIGN_WORDS.keys() | SIGN_SYMBOLS.keys() and not is_metadata_header(header):
        # Under another header, + and - may mean "validated" or "missing".
        is_unnamed = not any(map(str.isalpha, header))
        if keys <= SIGN_WORDS.keys() or (is_unnamed and "+" in keys):
            return "sign"
    species = [parse_species(value) for value in values]
    is_short = all(len(value.split()) <= 2 for value in values)
    has_species_name = not {"human", "mouse"}.isdisjoint(map(str.casefold, values))
    return "species" if all(species) and is_short and has_species_name else None


def _find_gene_column(table: TextTable, roles: dict[str, list[int]]) -> int:
    used = {index for indices in roles.values() for index in indices}
    unused = [index for index in table.headers if index not in used]
    estimator = select_gene_estimator(table.body[unused])
    candidates = [
        index
        for index in unused
        if is_gene_column(table.body[index], estimator) and not has_negation(table.headers[index])
    ]
    if not STATISTIC_ROLES.isdisjoint(roles) and not candidates and 0 in unused:
        return 0  # R's row names.
    if not candidates:
        raise InputError(
            "no column holds the marker genes. Set --marker-gene-column to one of "
            f"{format_examples(map(table.get_name, table.headers), MAX_LISTED_COLUMNS)}."
        )
    return candidates[0]
