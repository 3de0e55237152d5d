"""Find the column of labels, and exclude the rows that are an earlier run's predictions."""

import logging
import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from celltaxa.array_types import Labels, Mask
from celltaxa.errors import InputError, format_examples
from celltaxa.labels.normalization import clean_labels, compute_label_key
from celltaxa.labels.unlabelled import EMPTY_CELL_NOTE, UNKNOWN_CELL_NOTE

log = logging.getLogger(__name__)

# These patterns match normalized headers, and are in decreasing order of certainty.
_DEFINITE_HEADERS = (re.compile("(celltaxa)?labels?"), re.compile("(cell|neuron)types?"))
_GENERIC_HEADER = re.compile("types?|class(es)?")
_LIKELY_HEADER = re.compile(f"{_GENERIC_HEADER.pattern}|.*(celltype|annotation|label)s?")
_POSSIBLE_HEADER = re.compile(
    ".*(type|class|label|annot|cluster)(?!.*(id|score|confidence)$).*|ident(ity)?"
)


def find_column(columns: Iterable[str], name: str) -> str | None:
    """Return the column equal to `name`, else equal ignoring case, else ignoring punctuation."""
    columns = list(columns)
    for normalize in (str, compute_label_key, normalize_header):
        if matches := [
            column for column in columns if normalize(str(column)) == normalize(name) != ""
        ]:
            return matches[0]
    return None


def normalize_header(header: str) -> str:
    """Return `header` case-folded, without whitespace, periods, underscores or hyphens."""
    return re.sub(r"[\s._-]+", "", compute_label_key(str(header)))


def is_label_header(header: str) -> bool:
    return any(
        pattern.fullmatch(normalize_header(header))
        for pattern in (*_DEFINITE_HEADERS, _GENERIC_HEADER)
    )


def is_likely_label_header(header: str) -> bool:
    return bool(_LIKELY_HEADER.fullmatch(normalize_header(header)))


def detect_label_column(columns: Iterable[str], source_name: object) -> str | None:
    """Return the column of labels, judged by its header. Raise `InputError` if it is ambiguous."""
    columns = list(columns)
    possible_columns = [
        column for column in columns if _POSSIBLE_HEADER.fullmatch(normalize_header(column))
    ]
    for pattern in (*_DEFINITE_HEADERS, _LIKELY_HEADER):
        if matches := [column for column in columns if pattern.fullmatch(normalize_header(column))]:
            break
    else:
        return None
    candidates = possible_columns if pattern is _LIKELY_HEADER else matches
    if len(candidates) > 1:
        raise InputError(
            f"{source_name}: the labels could be in any of {format_examples(candidates, 12)}. "
            "Select one with --label-column (`column` in a config)."
        )
    label_column = matches[0]
    if alternatives := [
        column for column in possible_columns if column != label_column and "cluster" not in column
    ]:
        log.info(
            "%s: taking the labels from %r, not %s. --label-column selects another.",
            *(source_name, label_column, format_examples(alternatives, 6)),
        )
    return label_column


def extract_labels(table: pd.DataFrame, column: str, unlabelled: Collection[str]) -> Labels:
    """Return `table[column]` as labels. In a celltaxa result, unedited predictions become None."""
    labels = clean_labels(table[column], unlabelled)
    is_prediction = _find_unedited_predictions(table, str(column), labels) & pd.notna(labels)
    if is_prediction.any():
        log.info(
            "%d values of %r are an earlier run's predictions, and do not count as labels. To keep "
            "one, set its `source` to 'given'; to keep all, use the `best_guess` column.",
            *(is_prediction.sum(), column),
        )
    labels[is_prediction] = None
    return labels


def _find_unedited_predictions(table: pd.DataFrame, column: str, labels: Labels) -> Mask:
    empty_mask = np.zeros(len(table), bool)
    if not column.casefold().endswith("label"):
        return empty_mask
    prefix = column[: -len("label")]  # In `obs`, the columns of one run share a prefix.
    source_column, best_guess_column, note_column, reason_column = (
        find_column(table, prefix + name) for name in ("source", "best_guess", "note", "reason")
    )
    if source_column is None:
        if best_guess_column is None:
            return empty_mask
        raise InputError(
            f"Without its `source` column, a result does not show which values of {column!r} are "
            f"labels and which are predictions. Restore it, or delete {best_guess_column!r} to use "
            "them all."
        )
    sources = _normalize_values(table[source_column])
    is_predicted = sources == "predicted"
    if best_guess_column is None:
        if is_predicted.any() and set(sources) <= {"given", "predicted", ""}:
            log.warning("Corrections cannot be detected without the `best_guess` column.")
            return is_predicted
        return empty_mask
    # A row that was `unknown` has been edited even if it now equals `best_guess`.
    was_unknown = empty_mask
    if note_column:
        was_unknown = (
            table[note_column]
            .astype(str)
            .str.contains(f"{UNKNOWN_CELL_NOTE}|{EMPTY_CELL_NOTE}")
            .to_numpy()
        )
    elif reason_column:  # A predicted neuron has a `reason` only if it is `unknown`.
        was_unknown = _normalize_values(table[reason_column]) != ""
    equals_best_guess = _normalize_values(labels) == _normalize_values(table[best_guess_column])
    return is_predicted & equals_best_guess & ~was_unknown


def _normalize_values(values: pd.Series | Labels) -> Labels:
    codes, unique_values = pd.factorize(values)
    return np.array(
        [*(compute_label_key(str(value)) for value in unique_values), ""], dtype=object
    )[codes]
