"""Parse a marker table without a known header, by locating the gene names in it."""

import re

import pandas as pd

from celltaxa.cells.markers.fields import (
    GENE_COLUMN_FRACTION,
    MIN_GENE_FRACTION,
    GeneFractionEstimator,
    compute_numbered_fraction,
    fill_forward,
    join_fields,
    sample_fields,
    sample_gene_names,
    select_gene_estimator,
)
from celltaxa.cells.markers.headers import has_role, is_gene_property
from celltaxa.cells.markers.ranking import MAX_RANKED_GENES, score_entries
from celltaxa.cells.markers.signs import (
    LEVEL_WORDS,
    SIGN_SYMBOLS,
    SIGN_WORDS,
    get_sign_key,
    has_negation,
)
from celltaxa.errors import InputError, format_examples
from celltaxa.io.number_format import is_mostly_numeric

UNKNOWN_FORMAT_MESSAGE = (
    "cannot distinguish the cell types from the genes. Add a header with the columns label and "
    "gene, or set --marker-label-column and --marker-gene-column. See docs/markers.md."
)
_SIGNS = SIGN_SYMBOLS | SIGN_WORDS | LEVEL_WORDS
_MIN_EVIDENCE_COUNT = 3
_LABEL_SUFFIX = r"(?:[=:(>]| [-\u2013\u2014] ) *([\w+-]+)$"
# The parts of a header that do not change what its genes mean, as in "Main marker" and "gene A".
_NEUTRAL_HEADER_PART = re.compile(
    r"genes?|markers?|main|key|top|primary|secondary|first|second|third|other|additional"
    r"|(?<![a-z])[a-z](?![a-z])|[\d\W_]"
)


def parse_unnamed_table(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Parse one column per cell type, or labels in one column and genes in the others."""
    if frame.shape[1] < 2:
        raise InputError(UNKNOWN_FORMAT_MESSAGE)
    body = frame[1:] if len(frame) > 1 else frame
    estimator = select_gene_estimator(body)
    # A label such as "CD4 T" contains a gene name, so possible labels are tested as whole fields.
    if estimator(sample_fields(body.iloc[:, :1])) <= GENE_COLUMN_FRACTION:
        if not _has_unknown_header(frame, estimator):
            return _parse_rows(frame, estimator, notes)
        # Below an unknown header, the first column may hold aliases or genes with qualifiers.
        names = sample_gene_names(body.iloc[:, :1])
        if estimator(names) <= GENE_COLUMN_FRACTION:
            if compute_numbered_fraction(names) > GENE_COLUMN_FRACTION:
                raise InputError(UNKNOWN_FORMAT_MESSAGE)
            return _parse_rows(frame, estimator, notes)
    header_fraction = estimator(sample_fields(frame[:1]))
    if estimator(sample_gene_names(body.iloc[:, 1:])) >= GENE_COLUMN_FRACTION >= header_fraction:
        # A first row of one label and its genes fits both orientations.
        if estimator(sample_fields(frame.iloc[:1, 1:])) > GENE_COLUMN_FRACTION:
            raise InputError(UNKNOWN_FORMAT_MESSAGE)
        return _parse_columns(frame, estimator)
    labels = sample_fields(body.iloc[:, 1:])
    is_sign_column = all(get_sign_key(label) in _SIGNS for label in labels)
    if labels and is_mostly_numeric(labels):
        raise InputError(
            f"the genes are followed by numbers ({format_examples(dict.fromkeys(labels), 6)}) that "
            f"are not a 0/1 matrix of genes by cell types: {UNKNOWN_FORMAT_MESSAGE}"
        )
    if frame.shape[1] > 2 or estimator(labels) > GENE_COLUMN_FRACTION or is_sign_column:
        raise InputError(UNKNOWN_FORMAT_MESSAGE)
    return _parse_rows(frame.iloc[:, ::-1], estimator, notes)


def _has_unknown_header(frame: pd.DataFrame, estimator: GeneFractionEstimator) -> bool:
    """Return whether the first row is a header that may consist of cell types."""
    corner = frame.iat[0, 0]
    has_genes = estimator(sample_fields(frame.iloc[:1, 1:])) > GENE_COLUMN_FRACTION
    return bool(corner) and not has_role(corner, "label") and not has_genes


def _parse_columns(frame: pd.DataFrame, estimator: GeneFractionEstimator) -> pd.DataFrame:
    """Parse a table with a cell type above each column of genes."""
    labels, body = frame.iloc[0], frame[1:]
    if not labels.all() or any(has_role(label, "gene", "negative") for label in labels):
        raise InputError(UNKNOWN_FORMAT_MESSAGE)
    _check_gene_columns(body, estimator)
    entries = body.set_axis(labels, axis=1).melt(var_name="label", value_name="gene")
    # So many genes for every cell type are scanpy's or COSG's ranking, not a curated list.
    if len(body) > MAX_RANKED_GENES and (entries["gene"] != "").all():
        return score_entries(entries, {})
    return entries.assign(weight=1.0)


def _parse_rows(
    frame: pd.DataFrame, estimator: GeneFractionEstimator, notes: list[str]
) -> pd.DataFrame:
    """Parse a table with a label at the start of each row of genes."""
    first_label = frame.iat[0, 0]
    first_genes = sample_gene_names(frame.iloc[:1, 1:])
    has_header = not first_label or has_role(first_label, "label") or not estimator(first_genes)
    body = frame[1:] if has_header else frame
    labels, genes = body.iloc[:, 0], body.iloc[:, 1:]
    # GMT has one row for each gene set, with a description in its second column.
    descriptions = genes.iloc[:, 0]
    is_gmt = not labels.duplicated().any() or descriptions.str.match("https?://").all()
    if genes.shape[1] > 1 and not has_header and is_gmt:
        is_signed = any(get_sign_key(field) in _SIGNS for field in descriptions if field != "-")
        if not is_signed and estimator(sample_gene_names(descriptions)) < GENE_COLUMN_FRACTION:
            genes = genes.iloc[:, 1:]
    if estimator(sample_gene_names(genes)) < MIN_GENE_FRACTION or not labels.any():
        raise InputError(UNKNOWN_FORMAT_MESSAGE)
    # After an unknown separator, as in "T cell = CD3D, CD3E", each first gene is in the label.
    suffixes = labels.str.extract(_LABEL_SUFFIX, expand=False).fillna("")
    if not has_header and suffixes.all() and estimator(suffixes) > GENE_COLUMN_FRACTION:
        raise InputError(UNKNOWN_FORMAT_MESSAGE)
    _check_gene_columns(genes, estimator)
    if has_header:
        # Headers other than "gene A" or "top 1" may give the columns different meanings.
        headers = [header for header in frame.iloc[0, 1:] if header]
        stems = {_NEUTRAL_HEADER_PART.sub("", header.casefold()) for header in headers}
        stems = {"" if is_gene_property(stem) else stem for stem in stems}
        if len(stems) > 1 or any(map(has_negation, headers)):
            raise InputError(
                f"the columns {format_examples(headers)} are unknown: {UNKNOWN_FORMAT_MESSAGE}"
            )
        notes.append(
            f"Read the marker row {format_examples(filter(None, frame.iloc[0]))} as a header."
        )
    return pd.DataFrame({"label": fill_forward(labels), "gene": join_fields(genes), "weight": 1.0})


def _check_gene_columns(genes: pd.DataFrame, estimator: GeneFractionEstimator) -> None:
    """Raise InputError if a column among the genes holds signs, numbers or other text."""
    for index in genes.columns:
        column = genes[index]
        fields = list(filter(None, column.tolist()))
        # The last columns of ragged rows have too few names to judge.
        if len(column) > 2 * len(fields) and len(fields) > _MIN_EVIDENCE_COUNT:
            continue
        if estimator(names := sample_gene_names(column)) >= MIN_GENE_FRACTION:
            continue
        has_gene_form = all(any(map(str.isupper, name[1:])) for name in names)
        is_text = len(names) >= _MIN_EVIDENCE_COUNT and not has_gene_form
        is_flag = len(fields) < len(column) and set(fields) == {"-"}
        if is_text or is_flag or (names and is_mostly_numeric(names)):
            raise InputError(
                f"column {index + 1} (values {format_examples(dict.fromkeys(fields))}) does not "
                "hold genes, and could change the markers. Add a header that names each "
                "column (label, gene, sign, weight, tissue, species), or set "
                "--marker-label-column, --marker-gene-column or --marker-ignore-column."
            )
