"""Format the `note` column."""

import numpy as np

from celltaxa.array_types import Indices, Labels, Mask
from celltaxa.cells.classifiers.prediction import Prediction
from celltaxa.cells.tools.doublets import Doublets
from celltaxa.labels.unlabelled import UNKNOWN_CELL_NOTE

# Conventions: a cell is ambiguous if its top two classes have this total probability, and at most
# these odds between them.
_MIN_PAIR_PROBABILITY, _MAX_PAIR_ODDS = 0.95, 3


def format_notes(
    prediction: Prediction,
    is_labelled: Mask,
    top_two: Indices,
    is_low_depth: Mask,
    doublets: Doublets,
) -> Labels:
    """Return one note for each cell, in embedding order. Later rules override earlier ones.

    In `doublets.class_pairs`, the code after the last class denotes an unknown type.
    """
    classes, is_mislabelled = prediction.classes, prediction.is_mislabelled
    notes = np.full(len(is_labelled), "", dtype=object)
    probabilities = np.take_along_axis(prediction.probabilities, top_two, axis=1)
    is_ambiguous = probabilities.sum(axis=1) * (1 - prediction.novelty) >= _MIN_PAIR_PROBABILITY
    is_ambiguous &= probabilities[:, 0] <= _MAX_PAIR_ODDS * probabilities[:, 1]
    is_ambiguous &= ~is_labelled & ~prediction.is_unknown & (len(classes) > 1)
    notes[is_ambiguous] = _format_pairs("either {} or {}", classes, top_two[is_ambiguous])
    notes[is_mislabelled] = "looks like " + classes[top_two[is_mislabelled, 0]]
    notes[is_low_depth & ~is_mislabelled] = "too few counts to judge"
    notes[doublets.cells] = _format_pairs(
        "looks like a mix of {} and {}", [*classes, "another type"], doublets.class_pairs
    )
    is_unknown = prediction.is_unknown & ~is_labelled
    notes[is_unknown & (notes != "")] += f"; {UNKNOWN_CELL_NOTE}"
    notes[is_unknown & (notes == "")] = UNKNOWN_CELL_NOTE
    return notes


def _format_pairs(template: str, names: Labels | list[str], pairs: Indices) -> Labels:
    """Format each distinct pair once, so that millions of cells share a few strings."""
    codes, inverse = np.unique(pairs[:, 0] * len(names) + pairs[:, 1], return_inverse=True)
    texts = [template.format(*(names[i] for i in divmod(code, len(names)))) for code in codes]
    return np.array(texts, dtype=object)[inverse]
