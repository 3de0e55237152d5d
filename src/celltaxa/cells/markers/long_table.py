"""Parse a marker table that has a header, and a label and its genes in each row."""

import numpy as np
import pandas as pd

from celltaxa.cells.genes.identifiers import SPECIES
from celltaxa.cells.markers.columns import MAX_LISTED_COLUMNS, TextTable, assign_roles
from celltaxa.cells.markers.fields import fill_forward, join_fields, parse_numbers
from celltaxa.cells.markers.headers import STATISTIC_ROLES, has_role
from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cells.markers.ranking import score_entries
from celltaxa.cells.markers.signs import (
    BOOLEAN_WORDS,
    SIGNS,
    get_sign_key,
    has_negation,
)
from celltaxa.cells.markers.species import parse_species
from celltaxa.cells.markers.unused_columns import check_unused_columns
from celltaxa.errors import InputError, format_examples
from celltaxa.io.number_format import MISSING_VALUES, is_number
from celltaxa.labels.columns import normalize_header

_SIGNS = SIGNS | {"": 1}
_TRUE_PATTERN = r"1([.,]0+)?|yes|true|y|x"
# Chosen, not fitted: the weight of a non-canonical marker, and of one that PanglaoDB never
# detected in its cell type, which is also how it reports a cell type without samples.
_NON_CANONICAL_WEIGHT = 0.5
_UNDETECTED_WEIGHT = 0.1
_CHANCE_AUC = 0.5

Roles = dict[str, list[int]]


def parse_long_table(
    table: TextTable, options: MarkerOptions, default_label: str | None = None
) -> pd.DataFrame:
    """Return marker entries. `default_label` applies if `table` has no label column."""
    table = _merge_species_flags(table)
    roles = assign_roles(table, options)
    columns = {role: table.body[indices[0]] for role, indices in roles.items()}
    if "label" not in roles and default_label is None:
        raise InputError(
            "no column holds the cell types. Add a column label, or set --marker-label-column to "
            f"one of {format_examples(map(table.get_name, table.headers), MAX_LISTED_COLUMNS)}."
        )
    labels = columns.get("label", pd.Series(default_label, table.body.index, dtype=object))
    entries = pd.DataFrame(
        {"label": fill_forward(labels), "gene": join_fields(table.body[roles["gene"]])}
    )
    check_unused_columns(table, roles, entries["label"], options)
    for role in columns.keys() & {"tissue", "optional_tissue", "species"}:
        entries[role] = _fill_merged_cells(columns[role], labels, is_tissue=role != "species")

    signs = None
    if "sign" in roles:
        signs = _parse_signs(columns["sign"], table.get_name(roles["sign"][0]), options)
    if STATISTIC_ROLES.isdisjoint(roles):
        entries["weight"] = _parse_weights(table, roles, signs)
    else:
        entries = score_entries(entries, _parse_statistics(table, roles))
        if signs is not None:
            entries["is_upregulated"] &= signs > 0
    if "negative" in roles:
        _check_negative_column(columns["negative"], table.get_name(roles["negative"][0]))
        negative = entries.drop(columns=["rank_score", "is_upregulated"], errors="ignore")
        negative = negative.assign(gene=columns["negative"], weight=-entries["weight"].abs())
        entries = pd.concat([entries, negative])
    if "species" in roles:
        entries = _expand_species(entries, table, roles)
    return entries


def _merge_species_flags(table: TextTable) -> TextTable:
    """Replace the boolean columns `human` and `mouse` of decoupler's table by `species`."""
    indices = [index for species in SPECIES for index in table.find_columns(species)]
    flags = table.body[indices].map(str.casefold)
    if len(indices) != len(SPECIES) or not flags.isin(["true", "false", "1", "0"]).all(axis=None):
        return table
    names = np.where(flags.isin(["true", "1"]), SPECIES, "")
    table = table.drop_columns(indices[1:])
    body = table.body.copy()
    body[indices[0]] = join_fields(pd.DataFrame(names, body.index))
    return TextTable(table.headers | {indices[0]: "species"}, body)


def _fill_merged_cells(column: pd.Series, labels: pd.Series, is_tissue: bool) -> pd.Series:
    """Fill the blanks that continue a merged cell: below a label, or below each tissue."""
    if is_tissue and not column[column != ""].duplicated().any():
        return fill_forward(column)
    return (
        column.groupby((labels != "").cumsum()).transform(fill_forward)
        if ((labels == "").any())
        else column
    )


def _is_boolean(column: pd.Series) -> bool:
    keys = {value.casefold() for value in column.unique() if value not in (*MISSING_VALUES, "-")}
    return bool(keys) and keys <= {*BOOLEAN_WORDS, "0", "1", "x"}


def _check_negative_column(column: pd.Series, name: str) -> None:
    """Raise InputError if a column such as `negative` holds flags, whose true value is negative."""
    if _is_boolean(column):
        raise InputError(
            f"the column {name!r} holds flags, not genes. Replace it by a column sign with + and "
            f"-, or set --marker-ignore-column {name!r}."
        )


def _parse_signs(column: pd.Series, name: str, options: MarkerOptions) -> pd.Series:
    """Return +1 or -1 for each row. A blank is positive, and the number 0 is negative."""
    if has_negation(name):
        _check_negative_column(column, name)
    values = [value for value in column.unique() if value not in MISSING_VALUES]
    if values and all(map(is_number, values)):
        numbers = parse_numbers(column, name)
        if options.sign_column or numbers.dropna().isin([-1, 0, 1]).all():
            # Beside -1 and 1, the number 0 means neither.
            zero_sign = 0 if (numbers < 0).any() else -1
            return pd.Series(np.sign(numbers.fillna(1))).replace(0, zero_sign)
    signs = column.map({value: _SIGNS.get(get_sign_key(value)) for value in column.unique()})
    is_blank = column == ""
    is_below_negative = is_blank & (signs.mask(is_blank).ffill() < 0)
    if signs.isna().any():
        problem = f"{column[signs.isna()].iloc[0]!r}"
    elif is_below_negative.any() and (signs[~is_blank] > 0).any():
        problem = "a blank below a negative marker"
    else:
        return signs.astype(float)
    raise InputError(
        f"cannot determine whether {problem} in the column {name!r} denotes a positive or a "
        f"negative marker. Write + or - in each row, or set --marker-ignore-column {name!r}."
    )


def _parse_column(table: TextTable, index: int) -> pd.Series:
    return parse_numbers(table.body[index], table.get_name(index))


def _parse_weights(table: TextTable, roles: Roles, signs: pd.Series | None) -> pd.Series:
    weights = pd.Series(1.0, table.body.index)
    if "weight" in roles:
        weights = _parse_column(table, roles["weight"][0]).fillna(1)
    if np.isinf(weights).any():
        raise InputError(
            f"the column {table.get_name(roles['weight'][0])!r} has an infinite value."
        )
    if signs is not None:
        weights = weights.abs() * signs
    if "canonical" in roles:
        is_canonical = table.body[roles["canonical"][0]].str.fullmatch(_TRUE_PATTERN, case=False)
        weights *= is_canonical.map({True: 1, False: _NON_CANONICAL_WEIGHT})
    return weights


def _parse_statistics(table: TextTable, roles: Roles) -> dict[str, pd.Series]:
    """Return the `statistics` of `score_entries`. Of several conditions, the weakest counts."""
    statistics = {}
    direct_roles = {"log_fold_change", "statistic", "p_value", "fraction_in", "fraction_out"}
    for role in roles.keys() & {*direct_roles, "weight"}:
        columns = pd.concat([_parse_column(table, index) for index in roles[role]], axis=1)
        statistics[role] = columns.max(axis=1) if role == "p_value" else columns.min(axis=1)
    if "score" in roles:
        statistics["score"] = _parse_effect(table, roles["score"][0])
    fallbacks = [role for role in ("fold_change", "signed_effect", "auc") if role in roles]
    if fallbacks and "log_fold_change" not in roles:
        statistics["effect"] = _parse_effect(table, roles[fallbacks[0]][0])
    return statistics


def _parse_effect(table: TextTable, index: int) -> pd.Series:
    """Convert a column to values that increase with up-regulation, and are positive only for it."""
    header, values = table.headers[index], _parse_column(table, index)
    if has_role(header, "auc"):
        return values - _CHANCE_AUC
    if has_role(header, "fold_change") and not (values < 0).any():
        return values - 1  # A ratio, not a logarithm.
    if has_role(header, "p_value") or normalize_header(header) == "rank":
        return values.rank(ascending=False)
    return values


def _expand_species(entries: pd.DataFrame, table: TextTable, roles: Roles) -> pd.DataFrame:
    """Return one row for each species that a row names, with PanglaoDB's weights if present.

    The weight is multiplied by max(sensitivity - specificity, 0.1). PanglaoDB's specificity is
    the fraction of other cell types' clusters that express the gene.
    """
    species = {field: parse_species(field) for field in entries["species"].unique()}
    unknown = [field for field, names in species.items() if not names]
    if unknown and len(species) > 1:
        name = table.get_name(roles["species"][0])
        raise InputError(
            f"the column {name!r} has the unknown species {format_examples(unknown)}. Write human, "
            f"mouse or both, or use all rows with --marker-ignore-column {name!r}."
        )
    entries = entries.assign(species=entries["species"].map(species)).explode("species")
    entries["species"] = entries["species"].fillna("")
    for name in SPECIES:
        if {f"sensitivity_{name}", f"specificity_{name}"} <= roles.keys():
            margin = _parse_column(table, roles[f"sensitivity_{name}"][0])
            margin -= _parse_column(table, roles[f"specificity_{name}"][0])
            factors = margin.fillna(0).clip(lower=_UNDETECTED_WEIGHT).loc[entries.index]
            entries["weight"] *= np.where(entries["species"] == name, factors, 1)
    return entries
