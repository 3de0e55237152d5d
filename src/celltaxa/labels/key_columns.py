"""Tell whether a label table's key column identifies items, groups of items or its own rows.

Clusters, samples and rows are usually numbered from 0 or 1, and so are the cells of many
matrices. A successful join on such keys is therefore no evidence that the join is correct.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices
from celltaxa.errors import InputError, format_examples
from celltaxa.io.dialect import NAME_COLUMNS, are_row_numbers
from celltaxa.labels.columns import find_column, normalize_header

# These patterns match normalized headers.
_ITEM_HEADER = re.compile("(cell|neuron|file|spot|specimen|obs)(id|name|index)?|.*barcodes?")
_CLUSTER_HEADER = re.compile(
    r".*(cluster|leiden|louvain|snnres|phenograph|kmeans|metacell|communit).*"
    r"|(active)?ident(s|ity)?|res(olution)?\d+|cl"
)
_GROUP_HEADER = re.compile(
    "(orig)?(sample|group|donor|patient|subject|individual|animal|mouse|batch|library|lane|plate"
    r"|condition|replicate|region|fov|slide|section|partition|niche|domain|topic|ident)s?"
    r"(id|name|number|no|index)?"
)
_ROW_NUMBER_HEADER = re.compile(r"|x1?|#|unnamed:0|row(number|no|id|index)?|index|no|nr")
_NAME_HEADERS = {
    normalize_header(name) for name in (*NAME_COLUMNS, "barcodes", "cells", "cell_id", "cell_name")
}
_ID_HEADER = re.compile(
    r"(?i:(.*[\W_])?(id|name|barcode|index|number|no\.?)|specimen)|.*[a-z](ID|Id)"
)
# Name matching lets "1.0" and "1:" match the item 1.
_GROUP_NUMBER = re.compile(r"(\d+)(?:\.0+)?\W*")
_MAX_GROUP_COUNT = 100


def is_name_header(header: str) -> bool:
    """Return whether `header` is a conventional header of item names, such as `cell` or `id`."""
    return normalize_header(header) in _NAME_HEADERS


def is_id_header(header: str) -> bool:
    """Return whether `header` is that of any identifier, such as `cell` or `SpecimenID`."""
    return is_name_header(header) or bool(_ID_HEADER.fullmatch(str(header).strip()))


def is_item_header(header: str) -> bool:
    """Return whether `header` can only identify cells or neurons, unlike `id` or `name`."""
    return bool(_ITEM_HEADER.fullmatch(normalize_header(header)))


def is_cluster_header(header: str) -> bool:
    return bool(_CLUSTER_HEADER.fullmatch(normalize_header(header)))


def is_group_header(header: str) -> bool:
    """Return whether `header` is that of clusters, samples or other groups of items."""
    return is_cluster_header(header) or bool(_GROUP_HEADER.fullmatch(normalize_header(header)))


def validate_key_column(
    header: str,
    keys: Sequence[str],
    item_indices: Indices,
    item_count: int,
    annotations: pd.DataFrame | None,
    source_name: str,
    is_file: bool,
) -> None:
    """Raise `InputError` if `keys` may have matched the items' names by coincidence.

    `item_indices[i]` is the item that `keys[i]` matched, or -1. `annotations` has a row per item.
    """
    if is_item_header(header):
        return
    matched_count = len(np.unique(item_indices[item_indices >= 0]))
    prefix = f"{source_name}: the key column {header!r} ({format_examples(keys)})"
    rename_advice = "If it does hold item names, give it the header `cell` (`file` for neurons)."
    group_column = _find_group_column(header, keys, annotations)
    if group_column or _has_group_keys(header, keys, matched_count, item_count, is_file):
        raise InputError(
            f"{prefix} identifies clusters or other groups, not single items. To label clusters "
            f"of cells, pass --clusters {group_column or 'COLUMN'} (`clusters` in a config). "
            + rename_advice
        )
    if (
        matched_count
        and _ROW_NUMBER_HEADER.fullmatch(normalize_header(header))
        and are_row_numbers(keys)
    ):
        is_shifted = matched_count < min(len(keys), item_count)
        is_permuted = is_file and (np.diff(item_indices[item_indices >= 0]) < 0).any()
        if is_shifted or is_permuted:
            raise InputError(
                f"{prefix} holds row numbers, and the input's items are numbered differently. "
                f"Add a column of item names. {rename_advice}"
            )


def _has_group_keys(
    header: str, keys: Sequence[str], matched_count: int, item_count: int, is_file: bool
) -> bool:
    """Judge from the header and the keys alone."""
    if is_cluster_header(header):
        return matched_count < item_count  # In a pseudobulk matrix the items are the clusters.
    if not 0 < 2 * matched_count < item_count or not all(map(_GROUP_NUMBER.fullmatch, keys)):
        return False
    numbers = {int(_GROUP_NUMBER.sub(r"\1", key)) for key in keys}
    if is_group_header(header):
        return max(numbers) <= item_count
    is_enumeration = min(numbers) <= 1 and max(numbers) - min(numbers) < len(numbers)
    is_short = len(numbers) <= _MAX_GROUP_COUNT
    return is_file and is_enumeration and is_short and not is_id_header(header)


def _find_group_column(
    header: str, keys: Sequence[str], annotations: pd.DataFrame | None
) -> str | None:
    """Return the column of `annotations` whose repeated values are what `keys` enumerates."""
    if annotations is None or 2 * len(key_set := set(keys)) > len(annotations):
        return None
    same_header = find_column(annotations, header)
    has_integer_keys = all(map(str.isdecimal, key_set))
    for column, values in annotations.items():
        if column == same_header or (has_integer_keys and is_group_header(str(column))):
            groups = set(map(str, values.dropna().unique()))
            is_match = bool(key_set & groups) if column == same_header else key_set == groups
            if is_match and 2 * len(groups) <= len(annotations):
                return str(column)
    return None
