"""Normalize values to labels: one spelling per class, and None for a missing label."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from celltaxa.array_types import Labels
from celltaxa.errors import format_examples
from celltaxa.io.number_format import SPREADSHEET_ERRORS
from celltaxa.labels.name_matching import normalize_integer
from celltaxa.labels.unlabelled import UNLABELLED

log = logging.getLogger(__name__)

# Programs write these for a missing value, so they are never class names.
_MISSING_VALUES = {*SPREADSHEET_ERRORS, "<NA>", "NULL"}
_SPREADSHEET_ERROR_PATTERN = re.compile(r"#\D+[!?]|Err:\d{3}")
# Maps dashes and the typographic apostrophe to ASCII, and deletes zero-width characters.
_CONFUSABLE_CHARACTERS = str.maketrans(
    "\u2010\u2011\u2012\u2013\u2014\u2212\u2019", "------'", "\u00ad\u200b\u200c\u200d\u2060\ufeff"
)
_PERIOD_AFTER_WORD = re.compile(r"(?<=[^\W\d])\.\Z")
_INTEGER_WITH_DECIMAL_COMMA = re.compile(r"\A(\d+),0{1,2}\Z")


def clean_labels(values: Iterable[Any], unlabelled: Collection[str] = UNLABELLED) -> Labels:
    """Convert `values` to labels. Equivalent spellings become the most frequent of them."""
    is_array = isinstance(values, pd.Series | pd.Index | np.ndarray)
    codes, unique_values = pd.factorize(values if is_array else np.array(list(values), object))
    counts = np.bincount(codes[codes >= 0], minlength=len(unique_values))
    texts = list(map(_format_value, unique_values))
    keys = list(map(compute_label_key, texts))
    spellings_by_key: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, text, count in zip(keys, texts, counts, strict=True):
        if text not in _MISSING_VALUES and not _SPREADSHEET_ERROR_PATTERN.fullmatch(text):
            spellings_by_key[key][text] += count
    label_by_key = {}
    for key in sorted(spellings_by_key.keys() - {"", *map(compute_label_key, unlabelled)}):
        spellings = spellings_by_key[key]
        is_integer = key.isdigit() and key in spellings
        label_by_key[key] = key if is_integer else max(sorted(spellings), key=spellings.__getitem__)
        if len(spellings) > 1:
            log.warning(
                "Merging the spellings %s into %r.", format_examples(spellings), label_by_key[key]
            )
    return np.array([*map(label_by_key.get, keys), None], dtype=object)[codes]


def compute_label_key(text: str) -> str:
    """Return a key that ignores case, spacing, Unicode form, a final period, and 1 versus 1.0."""
    text = unicodedata.normalize("NFKC", text).translate(_CONFUSABLE_CHARACTERS)
    text = _PERIOD_AFTER_WORD.sub("", " ".join(text.split()).casefold())
    return normalize_integer(_INTEGER_WITH_DECIMAL_COMMA.sub(r"\1", text))


def _format_value(value: Any) -> str:
    # An integer column with missing values is stored as floats; its labels are 1 and 2, not 1.0.
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text.strip())
