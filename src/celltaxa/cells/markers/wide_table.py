"""Parse marker tables whose header names the cell types: grouped columns, and 0/1 matrices."""

import re

import pandas as pd

from celltaxa.cells.markers.columns import TextTable
from celltaxa.cells.markers.fields import is_gene_column, select_gene_estimator
from celltaxa.cells.markers.headers import has_role, is_metadata_header, match_roles
from celltaxa.cells.markers.unused_columns import has_negative_comment
from celltaxa.io.number_format import MISSING_VALUES, parse_number
from celltaxa.labels.columns import normalize_header

# scanpy's tutorial abbreviates each group's columns to one letter: 0_n, 0_p.
_ABBREVIATIONS = {"n": "names", "s": "scores", "l": "logfoldchanges", "p": "pvals_adj"}
_GROUP_HEADER = re.compile(
    r"(.+?)(?:[_.](?:n|names)|[_. ](?i:(?:avg[_. ])?log2?[_. ]?(?:fc|fold[_. ]?changes?)))"
)
_INDICATOR_WORDS = {"false": 0.0, "no": 0.0, "true": 1.0, "yes": 1.0, "x": 1.0}


def stack_groups(table: TextTable) -> TextTable | None:
    """Reshape to a long table if each group has its own columns, as in Cell Ranger's output."""
    matches = map(_GROUP_HEADER.fullmatch, table.headers.values())
    groups = sorted({match[1] for match in matches if match}, key=len, reverse=True)
    # The prefixes of Seurat's FindConservedMarkers are conditions, not cell types.
    if len(groups) < 2 or "maxpval" in map(normalize_header, table.headers.values()):
        return None
    shared_columns: dict[str, pd.Series] = {}
    group_columns: dict[str, dict[str, pd.Series]] = {}
    for index, header in table.headers.items():
        group = next((name for name in groups if re.match(f"{re.escape(name)}[_. ]", header)), None)
        if group is None:
            shared_columns[table.get_name(index)] = table.body[index]
        else:
            suffix = header[len(group) + 1 :]
            columns = group_columns.setdefault(group, {})
            columns[_ABBREVIATIONS.get(suffix, suffix)] = table.body[index]
    if len({frozenset(columns) for columns in group_columns.values()}) > 1:
        return None
    parts = [
        pd.DataFrame(shared_columns | columns).assign(label=group)
        for group, columns in group_columns.items()
    ]
    stacked = pd.concat(parts, ignore_index=True)
    headers = dict(enumerate(map(str, stacked.columns)))
    return TextTable(headers, stacked.set_axis(list(headers), axis=1))


def parse_indicator_matrix(table: TextTable) -> pd.DataFrame | None:
    """Return the entries of a 0/1 matrix of genes by cell types (CellAssign), or its transpose."""
    headers = table.headers
    name_index = next(
        (index for index in headers if has_role(headers[index], "gene")), min(headers)
    )
    column_names = pd.Series(
        {
            index: header
            for index, header in headers.items()
            if index != name_index and not is_metadata_header(header)
        },
        dtype=object,
    )
    metadata = (index for index in headers if index != name_index and index not in column_names)
    if any(has_negative_comment(table.body[index], headers[index]) for index in metadata):
        return None
    # T is a cell type more often than a t statistic.
    roles = match_roles(dict(enumerate(column_names))).keys() - {"signed_effect"}
    if len(column_names) < 2 or table.body.empty or not column_names.all() or roles:
        return None
    fields = table.body[column_names.index].to_numpy().ravel()
    weights = {field: _parse_indicator(field) for field in pd.unique(fields)}
    if None in weights.values():
        return None

    row_names = table.body[name_index]
    has_gene_rows = has_role(headers[name_index], "gene")
    if not has_role(headers[name_index], "gene", "label"):
        estimator = select_gene_estimator(pd.concat([row_names, column_names]))
        has_gene_rows = is_gene_column(row_names, estimator)
        if has_gene_rows == is_gene_column(column_names, estimator):
            return None
    row_role, column_role = ("gene", "label") if has_gene_rows else ("label", "gene")
    return pd.DataFrame(
        {
            row_role: row_names.repeat(len(column_names)).to_numpy(),
            column_role: column_names.tolist() * len(row_names),
            "weight": [weights[field] for field in fields],
        }
    )


def _parse_indicator(field: str) -> float | None:
    """Return the weight -1, 0 or 1 that `field` denotes, or None."""
    if field in MISSING_VALUES:
        return 0.0
    weight = _INDICATOR_WORDS.get(field.casefold(), parse_number(field.replace(",", "."), "."))
    return weight if weight in (-1, 0, 1) else None
