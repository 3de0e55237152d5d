"""Reject a marker table if a column without a role could change its meaning."""

import re

import pandas as pd

from celltaxa.cells.genes.matching import match_genes
from celltaxa.cells.markers.columns import MALIGNANCY, TextTable
from celltaxa.cells.markers.fields import (
    GENE_COLUMN_FRACTION,
    compute_symbol_fraction,
    is_gene_column,
    parse_numbers,
    sample_gene_names,
    select_gene_estimator,
)
from celltaxa.cells.markers.headers import (
    EFFECT_ROLES,
    has_role,
    is_comment_header,
    is_gene_property,
    is_metadata_header,
)
from celltaxa.cells.markers.notation import extract_gene_names, parse_genes
from celltaxa.cells.markers.options import MarkerOptions
from celltaxa.cells.markers.signs import (
    BOOLEAN_WORDS,
    SIGN_WORDS,
    SIGNS,
    get_sign_key,
    has_negation,
    is_negative_phrase,
    normalize_text,
)
from celltaxa.errors import InputError, format_examples
from celltaxa.io.number_format import MISSING_VALUES, is_number
from celltaxa.labels.columns import normalize_header

# URLs, DOIs, citations, dates, and database accessions such as CL:0000084 or ENSG00000198851.
_REFERENCE = re.compile(
    r"https?://|\b10\.\d{4,}/|\bet al\b|\w,? \(?(19|20)\d\d\b|^[A-Za-z]+[:_ ]{0,2}\d{5,}"
    r"|^\d{4}-\d\d-\d\d"
)
# "Absent in NK cells" and "absent in melanoma 2" do not negate the marker of their row.
_NEGATING_COMMENT = re.compile(
    r"\b(negative marker|exclu(d|sion)|(should|must) (not|be (negative|off|low))"
    r"|absent(?!,| (in|on|from) (?!this|these))|not (in|on) (this|these))",
    re.IGNORECASE,
)
_MEASUREMENT_HEADER = re.compile("pct|percent|%|expr|level|mean|score|intensity", re.IGNORECASE)
_MIN_PROSE_WORD_COUNT = 3
# A column with at most this many values is categorical, however few rows the table has.
_MIN_CATEGORY_COUNT = 3
_ROW_SAMPLE_SIZE = 200

_SIGN_ADVICE = "If it separates positive from negative markers, set --marker-sign-column {name!r}"
_SCORE_ADVICE = (
    "If it is an effect size or a score, set --marker-score-column {name!r}; if it separates "
    "positive from negative markers, set --marker-sign-column {name!r}"
)
_LABEL_ADVICE = "Set --marker-label-column to the column with the cell types"
_GENE_ADVICE = (
    "Set --marker-gene-column to the column with the positive markers, and name a column of "
    "negative markers negative_markers"
)
_NEGATION_ADVICE = "If it lists negative markers, name it negative_markers"
_DUPLICATE_ADVICE = "Its header occurs twice: put the columns below one another"
_CATEGORY_ADVICE = (
    "If it holds the cell types or the signs, set --marker-label-column or --marker-sign-column "
    "to it; if it holds tissues or species, name it tissue or species"
)


def check_unused_columns(
    table: TextTable, roles: dict[str, list[int]], labels: pd.Series, options: MarkerOptions
) -> None:
    """Raise InputError for the first column outside `roles` that is not provably irrelevant."""
    # An optional tissue column is unused unless --tissue is set.
    used = [index for role in roles.keys() - {"optional_tissue"} for index in roles[role]]
    for index in table.headers:
        column = table.body[index]
        values = [value for value in column.unique() if value not in MISSING_VALUES]
        if index in used or not values:
            continue
        if advice := _get_advice(table, index, values, roles, labels, options):
            name = table.get_name(index)
            raise InputError(
                f"the column {name!r} (values {format_examples(values)}) is not understood, and "
                f"could change the markers. {advice.format(name=name)}. To skip it, set "
                f"--marker-ignore-column {name!r}."
            )


def _get_advice(
    table: TextTable,
    index: int,
    values: list[str],
    roles: dict[str, list[int]],
    labels: pd.Series,
    options: MarkerOptions,
) -> str | None:
    """Return how to resolve the column `index`, or None if it can be ignored."""
    header, column, genes = table.headers[index], table.body[index], table.body[roles["gene"][0]]
    used = [used_index for indices in roles.values() for used_index in indices]
    if any(column.equals(table.body[other]) for other in used if other != index):
        return None
    if header and any(table.headers[other] == header for other in used if other != index):
        return _DUPLICATE_ADVICE
    has_effect = not roles.keys().isdisjoint((*EFFECT_ROLES, "score"))
    has_direction = has_effect or "sign" in roles
    is_signed = has_direction or "negative" in roles
    if not is_signed and _has_negating_comment(column, header, genes, labels):
        return _SIGN_ADVICE
    if is_metadata_header(header):
        # A comment such as "negative marker" is redundant if the gene itself is marked.
        comments = column[~genes.str.endswith("-")]
        return _SIGN_ADVICE if not is_signed and has_negative_comment(comments, header) else None
    if has_negation(header) and not has_effect and values != ["-"]:
        return _NEGATION_ADVICE
    if all(map(is_gene_property, values)) or all(map(MALIGNANCY.fullmatch, values)):
        return None
    if has_role(header, "label") and len(values) > 1 and "label" in roles:
        is_optional_tissue = [index] == roles.get("optional_tissue") and labels.nunique() > 1
        if not (options.label_column or is_optional_tissue) and _is_alternative_label(
            column, labels, table.headers[roles["label"][0]]
        ):
            return _LABEL_ADVICE
        if all(value.isdecimal() for value in values) and not has_role(header, "optional_tissue"):
            return None
    if all(is_number(value) or value == "-" for value in values) and values != ["-"]:
        return None if has_effect else _get_number_advice(column.replace("-", ""), header, labels)
    estimator = select_gene_estimator(genes)
    if is_gene_column(column, estimator) and not has_role(header, "label"):
        if options.gene_column and has_role(header, "gene"):
            return None
        if _is_gene_synonym(column, genes, header, table.headers[roles["gene"][0]]):
            return None
        # For a species without a gene table, a label's code looks like a gene.
        if (
            estimator is compute_symbol_fraction
            or has_role(header, "gene", "negative")
            or not header
        ):
            return _GENE_ADVICE
    # A dash alone is a placeholder, unless it distinguishes some rows from blank ones.
    signs = [SIGNS.get(get_sign_key(value), 0) for value in values[:_ROW_SAMPLE_SIZE]]
    is_placeholder = values == ["-"] and column.nunique() == 1
    if all(signs) and not is_placeholder and (-1 in signs or column.nunique() > 1):
        # Beside an effect size, a flag marks significance. Without a negative value, that effect
        # size may be a magnitude, whose direction is in this column.
        is_flag = all(get_sign_key(value) in BOOLEAN_WORDS for value in values)
        effects = (table.body[roles[role][0]] for role in (*EFFECT_ROLES, "score") if role in roles)
        is_redundant = any(is_flag or effect.str.startswith("-").any() for effect in effects)
        return None if is_redundant else _SIGN_ADVICE
    if not has_direction and any(map(is_negative_phrase, values[:_ROW_SAMPLE_SIZE])):
        return _SIGN_ADVICE
    if has_role(header, "label", "optional_tissue") or _is_function_of(column, labels):
        return None
    if _is_free_text(column, values, genes):
        return None
    return _CATEGORY_ADVICE


def has_negative_comment(column: pd.Series, header: str) -> bool:
    """Return whether a column of comments or metadata declares some markers to be negative."""
    values = [value for value in column.unique() if value not in (*MISSING_VALUES, "-")]
    if not is_comment_header(header):
        keys = set(map(get_sign_key, values[:_ROW_SAMPLE_SIZE]))
        return keys <= SIGN_WORDS.keys() and any(SIGN_WORDS[key] < 0 for key in keys)
    return any(is_negative_phrase(value) or get_sign_key(value) == "low" for value in values)


def _has_negating_comment(
    column: pd.Series, header: str, genes: pd.Series, labels: pd.Series
) -> bool:
    """Return whether text such as "should be absent" describes a gene that has no qualifier."""
    if is_metadata_header(header) and not is_comment_header(header):
        return False
    comments = [text for text in column.unique() if _NEGATING_COMMENT.search(normalize_text(text))]
    return (
        bool(comments)
        and not _is_function_of(column, labels)
        and not all(map(_has_negative_marker, genes[column.isin(comments)]))
    )


def _is_function_of(column: pd.Series, keys: pd.Series) -> bool:
    """Return whether `column` has one value for each key, allowing for merged cells."""
    is_continuation = (column == "") & keys.duplicated()
    is_filled_once = ((column == "") | ~keys.duplicated()).all() and (
        column[~keys.duplicated()] != ""
    ).all()
    rows = ~is_continuation if is_filled_once else slice(None)
    return bool((column[rows].groupby(keys[rows]).nunique() <= 1).all())


def _is_alternative_label(column: pd.Series, labels: pd.Series, label_header: str) -> bool:
    """Return whether `column` divides the labels, and so may be the intended label column."""
    if _is_function_of(column, labels):
        return False
    # Several numbered clusters commonly share one cell type.
    is_numbered = all(value.isdecimal() for value in column.unique() if value)
    return labels.nunique() == 1 or not (is_numbered or normalize_header(label_header) == "label")


def _get_number_advice(column: pd.Series, header: str, labels: pd.Series) -> str | None:
    numbers = parse_numbers(column, header).dropna()
    # Counts, ranks, identifiers and row indices are integers.
    is_count = (numbers % 1 == 0).all() and (numbers.min() >= 1 or numbers.is_unique)
    is_count &= not _MEASUREMENT_HEADER.search(header)
    is_flag = numbers.isin([0, 1]).all() and column.nunique() > 1
    if not is_flag and numbers.min() >= 0 and (is_count or _is_function_of(column, labels)):
        return None
    return _SCORE_ADVICE


def _is_gene_synonym(column: pd.Series, genes: pd.Series, header: str, gene_header: str) -> bool:
    """Return whether `column` names the same genes as `genes`, row by row, without qualifiers."""
    if has_role(header, "negative"):
        return False
    if has_role(header, "gene"):
        for synonym, gene in zip(column, genes, strict=True):
            if synonym != gene and _has_negative_marker(synonym) and not _has_negative_marker(gene):
                return False
        # As in CellMarker's table, a marker's common name is mapped to its gene symbol.
        if normalize_header(header) in ("marker", "cellmarker") and "symbol" in gene_header.lower():
            return True
    if all(name.startswith("ENS") for name in sample_gene_names(column)):
        return True
    step = max(1, len(column) // _ROW_SAMPLE_SIZE)
    pairs = [
        (synonym_names[0], gene_names[0])
        for synonym, gene in zip(column[::step], genes[::step], strict=True)
        if (synonym_names := extract_gene_names([synonym]))
        and (gene_names := extract_gene_names([gene]))
    ]
    if not pairs:
        return False
    match = match_genes(*(pd.DataFrame(index=list(names)) for names in zip(*pairs, strict=True)))
    # R and pandas append a number to repeated row names.
    is_same = [synonym.casefold().startswith(gene.casefold()) for synonym, gene in pairs]
    is_matched = (match.query_groups >= 0) & (match.query_groups == match.reference_groups)
    return bool((is_matched | is_same).mean() >= GENE_COLUMN_FRACTION)


def _has_negative_marker(field: str) -> bool:
    try:
        return any(sign < 0 for _, sign in parse_genes(field))
    except InputError:  # A protein's full name, such as "Insulin receptor".
        return False


def _is_free_text(column: pd.Series, values: list[str], genes: pd.Series) -> bool:
    """Return whether `column` holds references, sentences or a name for each gene."""
    if 2 * sum(bool(_REFERENCE.search(value)) for value in values) > len(values):
        return True
    if len(sample_gene_names(genes[:_ROW_SAMPLE_SIZE])) >= 2 * min(len(genes), _ROW_SAMPLE_SIZE):
        return False  # Each row is a gene set, so the column may name a subtype or a tissue.
    is_prose = all(len(value.split()) >= _MIN_PROSE_WORD_COUNT for value in values)
    if is_prose and not column[column.isin(values)].duplicated().any():
        return True
    return len(values) > max(_MIN_CATEGORY_COUNT, genes.nunique() / 2)
