"""Combine the predictions from labels, markers and a reference."""

import numpy as np

from celltaxa.array_types import Mask
from celltaxa.cells.classifiers.prediction import Prediction
from celltaxa.cells.preprocessing.aggregation import build_mean_matrix

# Round values, checked by the tests that name a new type beside a reference.
_MAX_FALLBACK_WEIGHT = 0.95
_MIN_SUPPORT = 0.05
_SUPPORT_MULTIPLE = 4


def combine_predictions(primary: Prediction, fallback: Prediction, is_labelled: Mask) -> Prediction:
    """Return the mixture (1 - w) * primary + w * fallback, on the union of their classes.

    A cell's w is high if `primary` finds it novel, or if `fallback` assigns it a class that
    `primary` lacks and that the members of its primary class do not get. `is_labelled` marks the
    training cells of `primary`, if it has any. Class names are matched ignoring case.
    """
    spellings = {name.casefold(): name for name in primary.classes}
    fallback_classes = np.array(
        [spellings.get(name.casefold(), name) for name in fallback.classes], object
    )
    classes = np.union1d(primary.classes, fallback_classes)
    primary_columns = np.searchsorted(classes, primary.classes)
    fallback_columns = np.searchsorted(classes, fallback_classes)

    # Probability is redistributed among the shared classes in proportion to sqrt(fallback).
    _, shared, fallback_shared = np.intersect1d(
        primary_columns, fallback_columns, return_indices=True
    )
    adjusted = primary.probabilities.copy()
    support = np.sqrt(fallback.probabilities[:, fallback_shared] + _MIN_SUPPORT)
    products = adjusted[:, shared] * support
    mass = adjusted[:, shared].sum(axis=1, keepdims=True)
    adjusted[:, shared] = products * mass / np.maximum(products.sum(axis=1, keepdims=True), 1e-20)

    y_pred = adjusted.argmax(axis=1)
    is_member = is_labelled if is_labelled.any() else ~primary.is_unknown
    mean_matrix = build_mean_matrix(y_pred[is_member], len(primary_columns))
    confusion = mean_matrix @ fallback.probabilities[is_member]
    dissimilarity = 1 - np.minimum(confusion / _MIN_SUPPORT / _SUPPORT_MULTIPLE, 1)
    dissimilarity = dissimilarity * ~np.isin(fallback_columns, primary_columns)
    disagreement = np.einsum("ij,ij->i", fallback.probabilities, dissimilarity[y_pred])
    disagreement = disagreement * (1 - fallback.novelty)
    weights = np.maximum(
        primary.novelty, _MAX_FALLBACK_WEIGHT * np.maximum(primary.is_unknown, disagreement)
    )

    probabilities = np.zeros((len(adjusted), len(classes)), np.float32)
    probabilities[:, primary_columns] = adjusted * (1 - weights)[:, None]
    known_weights = weights * (1 - fallback.novelty)
    probabilities[:, fallback_columns] += fallback.probabilities * known_weights[:, None]
    probabilities /= np.maximum(probabilities.sum(axis=1, keepdims=True), 1e-20)
    return Prediction(
        classes=classes,
        probabilities=probabilities,
        novelty=weights * fallback.novelty,
        is_unknown=primary.is_unknown & fallback.is_unknown,
        is_mislabelled=primary.is_mislabelled,
        notes=primary.notes + fallback.notes,
        warnings=primary.warnings + fallback.warnings,
    )
