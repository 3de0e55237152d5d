"""Select the layer that holds the expression, by its name and a sample of its rows."""

import re
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from celltaxa.cells.io.assay_selection import MAX_NAMES_SHOWN, find_name, remove_assay_prefix
from celltaxa.cells.io.contents import Contents, Layer
from celltaxa.cells.io.lazy_matrices import read_rows, stack_blocks
from celltaxa.errors import InputError, format_examples

ValueType = Literal["counts", "not counts", "scaled", "empty"]

_SAMPLE_BLOCK_COUNT = 8
_SAMPLE_BLOCK_ENTRIES = 2**21
_SAMPLE_BLOCK_ROW_RANGE = (16, 512)
# Negative sum / positive sum: 1 after centring, and near 0 after a correction of counts or logs.
_MIN_SCALED_NEGATIVE_RATIO = 0.1

_COUNTS_NAME = re.compile(r"x|(?!.*(log|norm|scale|sct)).*(count|umi).*|raw.*|matrix|total")
_NAME_PRIORITY = (
    _COUNTS_NAME,
    re.compile(r".*(log|norm|[tc]pm|pkm|expr|count|correct|soup|decont|cellbender).*|data"),
    re.compile(r".*(spliced|mature|exon).*"),
)
_NON_EXPRESSION_NAME = re.compile(
    r".*(unspliced|ambiguous|nascent|intron|spanning|velocity|ambient|background|mask|binar|adt|"
    r"antibod|crispr|multiplex|peaks|protein|weight).*|m[su]|fit_.*"
)
# HDF5 paths and Python attributes, for the layers whose names here are shorter.
_LAYER_ALIASES = {"raw.X": "raw", "raw/X": "raw", "matrix": "X"}


@dataclass(frozen=True)
class Expression:
    values: Any
    genes: pd.DataFrame
    sampled_rows: sparse.csr_array
    """Evenly spaced blocks of rows, or all rows of a small matrix."""
    value_type: ValueType


def select_expression(contents: Contents, layer: str | None) -> tuple[Expression, list[str]]:
    """Open the requested `layer`, or else the default one. Also return notes on the selection."""
    requested = reduce(remove_assay_prefix, contents.assay_path, layer)
    if requested is None:
        return _select_default_layer(contents.layers)
    alias = _LAYER_ALIASES.get(requested, requested.removeprefix("layers/"))
    name = find_name(contents.layers, requested) or find_name(contents.layers, alias)
    if name is None:
        available = format_examples([*contents.layers, *contents.other_assays], MAX_NAMES_SHOWN)
        raise InputError(
            f"has no layer {layer!r}. --layer (`layer=` in Python) must be one of: {available}."
        )
    return _open_layer(name, contents.layers[name]), [f"Using the values in {name!r}."]


def _select_default_layer(layers: dict[str, Layer]) -> tuple[Expression, list[str]]:
    """Prefer counts in a layer named for them, then unscaled values, then scaled values."""
    names = [name for name in layers if not _NON_EXPRESSION_NAME.fullmatch(name.lower())]
    if not names:
        advice = f", only {format_examples(layers, MAX_NAMES_SHOWN)}. Select one with --layer"
        raise InputError(
            f"holds no expression values in X, a layer or raw{advice if layers else ''}."
        )
    names.sort(key=_get_sort_key)
    open_cached = cache(lambda name: _open_layer(name, layers[name]))
    preferences = (
        ([name for name in names if _COUNTS_NAME.fullmatch(name.lower())], {"counts"}),
        # Some aligners divide a read between genes, so their counts are not integers.
        ([name for name in ("counts", *names) if name in layers], {"counts", "not counts"}),
        (names, {"scaled"}),
        (names, {"empty"}),
    )
    selected = next(
        name
        for candidates, value_types in preferences
        for name in candidates
        if open_cached(name).value_type in value_types
    )
    if selected == "X" or len(layers) == 1:
        return open_cached(selected), []
    reason = f"X is {open_cached('X').value_type}, so using" if "X" in layers else "Using"
    return open_cached(selected), [f"{reason} the values in {selected!r}."]


def _get_sort_key(name: str) -> tuple[bool | str, ...]:
    lowercase = name.lower()
    return (
        name != "X",
        lowercase != "counts",
        "count" not in lowercase or "log" in lowercase,
        *(not pattern.fullmatch(lowercase) for pattern in _NAME_PRIORITY),
        lowercase,
    )


def _open_layer(name: str, layer: Layer) -> Expression:
    values = layer.open_values()
    if values.shape[1] != len(layer.genes):
        raise InputError(
            f"damaged: {name} has {values.shape[1]} genes and {len(layer.genes)} gene names."
        )
    sampled_rows = _sample_rows(values)
    return Expression(values, layer.genes, sampled_rows, _detect_value_type(sampled_rows.data))


def _sample_rows(values: Any) -> sparse.csr_array:
    row_count, column_count = values.shape
    size = int(np.clip(_SAMPLE_BLOCK_ENTRIES // max(1, column_count), *_SAMPLE_BLOCK_ROW_RANGE))
    if row_count <= _SAMPLE_BLOCK_COUNT * size:
        return read_rows(values, slice(None))
    starts = np.linspace(0, row_count - size, _SAMPLE_BLOCK_COUNT).astype(int)
    return stack_blocks([read_rows(values, slice(start, start + size)) for start in starts])


def _detect_value_type(data: np.ndarray) -> ValueType:
    finite = data[np.isfinite(data)]
    positive, negative = finite[finite > 0], finite[finite < 0]
    if -negative.sum(dtype=float) > _MIN_SCALED_NEGATIVE_RATIO * positive.sum(dtype=float):
        return "scaled"
    if not len(positive):
        return "empty"
    return "counts" if np.array_equal(positive, np.rint(positive)) else "not counts"
