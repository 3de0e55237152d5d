"""Match the keys of a label table to the names of an input's items."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import chain, takewhile
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices
from celltaxa.errors import InputError, format_examples

Names: TypeAlias = Sequence[str] | pd.Index

SEPARATORS = "-_.:#|/ "
_SEPARATORS_TO_PERIOD = str.maketrans(SEPARATORS, "." * len(SEPARATORS))
_INTEGRAL_FLOAT = re.compile(r"[+-]?\d+(?:\.0*|\.\d+e\+\d+)")
_BARCODE = re.compile(r"(|.*?\.)([acgtn]{8,}(?:[.+][acgtn]{6,})*)(x?|\..*)")
# Barcodes of different samples collide, but in a far smaller fraction than this.
_MIN_SAMPLE_OVERLAP = 0.5


class _Affix(NamedTuple):
    """The tokens before and after a stem, such as a sample name and 10x's -1."""

    prefix: list[str]
    suffix: list[str]


class _ParsedNames(NamedTuple):
    table: pd.DataFrame
    """One row per name: its `position`, its `stem`, and `affix`, an index into `affixes`."""
    affixes: list[_Affix]


def match_names(keys: Names, names: Names) -> Indices:
    """Return the index in `names` of each key, or -1 if it matches none or several.

    Matching ignores letter case, the choice of separator, R's `make.names`, and a prefix or suffix
    that only one side has.
    """
    keys, names = pd.Index(keys, dtype=object), pd.Index(names, dtype=object)
    indices = _match_exactly(keys, names)
    if (indices >= 0).all() or np.count_nonzero(np.bincount(indices + 1)[1:]) == len(names):
        return indices
    normalized_keys, normalized_names = _normalize_names(keys), _normalize_names(names)
    normalized_indices = _match_exactly(normalized_keys, normalized_names)
    is_new_match = (indices < 0) & ~np.isin(normalized_indices, indices)
    indices = np.where(is_new_match, normalized_indices, indices)
    if (indices >= 0).all():
        return indices
    parsed_keys = _parse_names(normalized_keys)
    # An unmatched key with the affix of a matched key names a cell that is absent.
    affix_ids = parsed_keys.table["affix"]
    if np.isin(affix_ids, affix_ids[indices >= 0]).all():
        return indices
    stem_indices = _match_stems(parsed_keys, _parse_names(normalized_names), keys)
    return np.where(indices < 0, stem_indices, indices)


def normalize_integer(text: str) -> str:
    """Return "1" for "1.0", as an integer column with gaps is written. Other text is unchanged."""
    if _INTEGRAL_FLOAT.fullmatch(text) and float(text).is_integer():
        return str(int(float(text))) if "e" in text else text.partition(".")[0]
    return text


def is_subsequence(tokens: list[str], sequence: list[str]) -> bool:
    """Return whether `tokens` is a subsequence of `sequence`."""
    remaining = iter(sequence)
    return all(token in remaining for token in tokens)


def _match_exactly(keys: pd.Index, names: pd.Index) -> Indices:
    if names.is_unique:
        return names.get_indexer(keys)
    unique_indices = np.flatnonzero(~names.duplicated(keep=False))
    return np.append(unique_indices, -1)[names[unique_indices].get_indexer(keys)]


def _normalize_names(names: pd.Index) -> pd.Index:
    text = "\0".join(map(normalize_integer, names) if str(names[0])[:1].isdigit() else names)
    text = unicodedata.normalize("NFC", text).casefold().translate(_SEPARATORS_TO_PERIOD)
    # R prefixes X to a name that starts with a digit.
    return pd.Index(re.sub(r"\0x(?=\d)", "\0", f"\0{text}").split("\0")[1:], dtype=object)


def _match_stems(keys: _ParsedNames, names: _ParsedNames, original_keys: pd.Index) -> Indices:
    """Join on stems, accepting or rejecting all keys with one affix (one sample) together."""
    pairs = keys.table.merge(names.table, on="stem", suffixes=("_key", "_name"))
    accepted_pairs, ambiguous_ids = [], []
    for name_id, key_ids in _find_compatible_affixes(keys, names, pairs).items():
        name_tokens = Counter(chain(*names.affixes[name_id]))
        # Keys with tokens that the names lack may be another sample's, unless there is no other.
        subset_ids = [i for i in key_ids if Counter(chain(*keys.affixes[i])) <= name_tokens]
        if subset_ids or len(key_ids) == 1:
            accepted_pairs += [(key_id, name_id) for key_id in subset_ids or key_ids]
        else:
            ambiguous_ids += key_ids
    pairs = pairs[pd.MultiIndex.from_frame(pairs[["affix_key", "affix_name"]]).isin(accepted_pairs)]
    if ambiguous_ids and pairs.empty:
        ambiguous_keys = keys.table[keys.table["affix"].isin(ambiguous_ids)]
        example_keys = original_keys[ambiguous_keys.drop_duplicates("affix")["position"]]
        raise InputError(
            "Labels with different prefixes or suffixes match the same cells: "
            f"{format_examples(example_keys)}. Keep only this sample's rows, or name the matrix "
            "after its prefix."
        )
    key_positions = pairs["position_key"]
    is_repeated = key_positions.duplicated(keep=False)
    if 2 * key_positions[is_repeated].nunique() > key_positions.nunique():
        raise InputError(
            f"The labels for {format_examples(original_keys[key_positions[is_repeated].unique()])} "
            "match several cells each. Add the prefix or suffix that these names have in the input."
        )
    indices = np.full(len(keys.table), -1)
    indices[key_positions[~is_repeated]] = pairs["position_name"][~is_repeated]
    return indices


def _find_compatible_affixes(
    keys: _ParsedNames, names: _ParsedNames, pairs: pd.DataFrame
) -> dict[int, list[int]]:
    """Map each name affix to the key affixes that agree with it and share enough stems."""
    key_counts, name_counts = np.bincount(keys.table["affix"]), np.bincount(names.table["affix"])
    compatible_ids: dict[int, list[int]] = {}
    for (key_id, name_id), pair_count in pairs.value_counts(["affix_key", "affix_name"]).items():
        key_affix, name_affix = keys.affixes[key_id], names.affixes[name_id]
        min_count = _MIN_SAMPLE_OVERLAP * min(key_counts[key_id], name_counts[name_id])
        has_overlap = not any(key_affix) or pair_count >= min_count
        if has_overlap and all(map(_is_compatible, key_affix, name_affix)):
            compatible_ids.setdefault(name_id, []).append(key_id)
    return compatible_ids


def _parse_names(names: pd.Index) -> _ParsedNames:
    """Split normalized names into a stem and an affix.

    The stem is the barcode or, if no name has one, the name without the tokens that all share.
    """
    matches = list(map(_BARCODE.fullmatch, names))
    if any(matches):
        parts = [
            match.groups() if match else ("", name, "")
            for match, name in zip(matches, names, strict=True)
        ]
    else:
        start = _get_common_prefix_length(list(names))
        end = _get_common_prefix_length([name[start:][::-1] for name in names])
        if start and all(name[start : len(name) - end].isdigit() for name in names):
            # A number alone does not identify a cell, so the stem keeps the preceding token.
            start = names[0].rfind(".", 0, start - 1) + 1
        parts = [(n[:start], n[start : len(n) - end], n[len(n) - end :]) for n in names]
    affix_ids: dict[tuple[str, str], int] = {}
    table = pd.DataFrame(
        {
            "position": range(len(names)),
            "stem": [stem for _, stem, _ in parts],
            "affix": [
                affix_ids.setdefault((prefix, suffix), len(affix_ids))
                for prefix, _, suffix in parts
            ],
        }
    )
    return _ParsedNames(table, [_Affix(*map(_split_tokens, affix)) for affix in affix_ids])


def _get_common_prefix_length(names: list[str]) -> int:
    """Return the length in characters of the whole tokens that every name starts with."""
    pairs = zip(min(names).split(".")[:-1], max(names).split(".")[:-1], strict=False)
    return sum(len(token) + 1 for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _split_tokens(text: str) -> list[str]:
    return list(filter(None, text.split(".")))


def _is_compatible(first: list[str], second: list[str]) -> bool:
    return is_subsequence(first, second) or is_subsequence(second, first)
