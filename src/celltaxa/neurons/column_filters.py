"""Identify the numeric columns of a table that are not features. Each maps to its reason."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from celltaxa.array_types import Floats, Labels
from celltaxa.io.dialect import is_total_name
from celltaxa.neurons.morphometry.functions import FUNCTIONS, STATISTICS

IDENTIFIER, CLASS_CODE, TOTAL = "ids or numbering", "cluster or class numbers", "totals"
LABEL_COPY = "copies of the label"
POSE_DEPENDENT, SAMPLING_DEPENDENT = "changed by turning the neuron", "descriptions of the file"

_WORD_PATTERN = re.compile(r"[A-Z]{2,}(?![a-z]{2})|[A-Z]?[a-z]+|[^\W\d_]+")
_ENTITY_WORDS = (
    "specimen|sample|cell|neuron|nmo|body|skeleton|root|animal|mouse|rat|fly|subject|donor|patient|"
    "slice|slide|batch|plate|well|experiment|exp|session|trial|run|row|record|serial|file|image|"
    "lab|laboratory|archive|replicate|rep|fold|split|date|year|unnamed|object|roi|case|item|entry"
)
_NUMBERING_WORDS = "no|nr|num|number|index|idx|key|code|name|accession"
_IDENTIFIER_PATTERN = re.compile(
    rf"(.* )?(ids?|uu?id|guid|skid|identifier|({_ENTITY_WORDS})id)( .*)?"
    rf"|(({_ENTITY_WORDS}|{_NUMBERING_WORDS}) ?)*"
)
_CLASS_WORDS = (
    "(sub)?(cluster|class|group|type|category)(s|es|ing)?|labels?|celltype|leiden|louvain|k ?means|"
    "snn res|community|prediction|predicted|target|guess|genotype|condition|treatment|sex"
)
_CLASS_CODE_PATTERN = re.compile(rf"(.* )?({_CLASS_WORDS})( .*)?")
_MEASUREMENT_PATTERN = re.compile(
    r"^n |^(num|number|no) of |count|length|area|surface|volume|diam|radi|width|height|depth|dist|"
    r"branch|stem|tip|bif|fork|node|spine|synap|dendrit|axon|soma|neurite|pole|order|sholl|angle|"
    r"size|cable|reach|termin|segment|intersect|crossing"
)
_FUNCTION_PATTERN = re.compile(
    rf"({'|'.join(FUNCTIONS)})(?:_({'|'.join(STATISTICS)}))?", re.IGNORECASE
)
_POSE_FUNCTIONS = ("helix", "bif_torque_local", "bif_torque_remote")
_EXTENT_FUNCTIONS = ("width", "height", "depth")
_SAMPLING_FUNCTIONS = ("type", "fragmentation", "terminalsegment")
_EXTENSIVE_FUNCTIONS = ("length", "surface", "volume", "soma_surface")
_INTENSIVE_FUNCTIONS = (
    *("diameter", "diameter_pow", "sectionarea"),
    *("eucdistance", "pathdistance", "branch_order", "terminal_degree"),
)

# With fewer rows, or fewer repeated labels, a real count could fit the pattern by chance.
_MIN_ROW_COUNT, _MIN_REPEAT_COUNT = 10, 6
# Length and Width are common names, so this many functions are needed to identify L-Measure.
_MIN_FUNCTION_COUNT = 8
# Accession numbers have many digits, and about the same number of them.
_MIN_ACCESSION_NUMBER = 1e6
_ROW_SUM_TOLERANCE = 1e-5
# Serial numbers are nearly consecutive.
_MAX_RANGE_PER_ROW = 1.5


def find_metadata_columns(features: pd.DataFrame) -> dict[str, str]:
    """Find identifiers, cluster numbers and totals, by their headers or their values."""
    reasons, functions = {}, _parse_lmeasure_columns(features)
    row_sums = features.sum(axis=1).to_numpy()
    for name, column in features.items():
        header, values = _normalise_header(str(name)), column.dropna().to_numpy()
        if name in functions or not len(values):
            continue
        is_integer = (values == values.round()).all()
        is_measurement = _MEASUREMENT_PATTERN.search(header)
        is_row_sum = features.shape[1] > 2 and np.allclose(
            2 * column, row_sums, rtol=_ROW_SUM_TOLERANCE
        )
        if is_total_name(str(name)) or (is_row_sum and values.any() and not is_measurement):
            reasons[str(name)] = TOTAL
        elif is_integer and _CLASS_CODE_PATTERN.fullmatch(header) and not is_measurement:
            reasons[str(name)] = CLASS_CODE
        elif is_integer and (
            (header and _IDENTIFIER_PATTERN.fullmatch(header))
            or (not is_measurement and _is_serial_number(values))
        ):
            reasons[str(name)] = IDENTIFIER
    return reasons


def find_label_copies(features: pd.DataFrame, labels: Labels) -> dict[str, str]:
    """Find columns that are a function of the label, such as its code or one-hot encoding."""
    reasons, functions, labelled_mask = {}, _parse_lmeasure_columns(features), pd.notna(labels)
    by_class = features[labelled_mask].groupby(labels[labelled_mask])
    repeat_counts = (by_class.count() - 1).clip(lower=0).sum()
    is_determined = by_class.nunique().le(1).all() & (features[labelled_mask].nunique() > 1)
    for name in features.columns[is_determined & (repeat_counts >= _MIN_REPEAT_COUNT)]:
        if name not in functions and not _MEASUREMENT_PATTERN.search(_normalise_header(name)):
            reasons[name] = LABEL_COPY
    return reasons


def find_artifact_columns(
    features: pd.DataFrame, requested_reasons: Collection[str]
) -> dict[str, str]:
    """Find L-Measure's columns that depend on the pose or on the sampling density."""
    reasons, functions = {}, _parse_lmeasure_columns(features)
    # NeuroMorpho.Org's tables have no torques, and their extents lie along principal axes.
    is_unaligned = any(function in _POSE_FUNCTIONS for function, _ in functions.values())
    for name, (function, statistic) in functions.items():
        if function in _POSE_FUNCTIONS or (function in _EXTENT_FUNCTIONS and is_unaligned):
            reasons[name] = POSE_DEPENDENT
        elif (
            function in _SAMPLING_FUNCTIONS
            or (function in _EXTENSIVE_FUNCTIONS and statistic not in ("", "sum"))
            or (function in _INTENSIVE_FUNCTIONS and statistic in ("count", "sum"))
        ):
            reasons[name] = SAMPLING_DEPENDENT
    return {name: reason for name, reason in reasons.items() if reason in requested_reasons}


def _parse_lmeasure_columns(features: pd.DataFrame) -> dict[str, tuple[str, str]]:
    """Map each column to its function and statistic; empty unless the table is L-Measure's."""
    matches = filter(None, map(_FUNCTION_PATTERN.fullmatch, features.columns))
    functions = {match[0]: (match[1].lower(), (match[2] or "").lower()) for match in matches}
    return functions if len(functions) >= _MIN_FUNCTION_COUNT else {}


def _normalise_header(header: str) -> str:
    return " ".join(_WORD_PATTERN.findall(header)).casefold()


def _is_serial_number(values: Floats) -> bool:
    """Return whether integer `values` are unique, and nearly consecutive or accession numbers."""
    if len(values) < _MIN_ROW_COUNT or len(np.unique(values)) < len(values):
        return False
    is_dense = np.ptp(values) < _MAX_RANGE_PER_ROW * len(values)
    is_accession = values.min() > max(_MIN_ACCESSION_NUMBER, values.max() / 10)
    return bool(is_dense or is_accession)
