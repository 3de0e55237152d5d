"""Score each sketch cell's distance to the nearest label against that of random labels."""

import numpy as np

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.preprocessing.neighbors import find_neighbors
from celltaxa.model_selection.folds import compute_rank_in_class

# Tuned by the recall of held-out types, with a random tenth of the labels.
_RATIO_WEIGHT = 2.5
_DISTANCE_WEIGHT = 4.0
_BASELINE_SCORE, _CLASS_OFFSET_WEIGHT = 0.3, 2
_MAX_CONTROLS_PER_LABEL = 10
_PSEUDO_LABEL_COUNT = 2
_MIN_DISTANCE = 0.02


def compute_label_distance(points: Floats, class_codes: Indices, y_pred: Indices) -> Floats:
    """Return a * log(d / d0) + b * d - offset[y_pred], of shape (sketch_size,).

    d is the cosine distance to the nearest labelled cell. d0 is that to the k-th nearest control,
    where the controls are k random cells for each label, from the same predicted class. So d0
    estimates the expected d, whatever the number and the balance of the labels.
    """
    labelled = np.flatnonzero(class_codes >= 0)
    counts = np.bincount(class_codes[labelled], minlength=y_pred.max() + 1)
    k = min(round(len(class_codes) / len(labelled)), _MAX_CONTROLS_PER_LABEL)
    controls = np.flatnonzero(
        compute_rank_in_class(y_pred) < k * (counts[y_pred] + _PSEUDO_LABEL_COUNT)
    )
    observed = _compute_kth_distance(points, labelled, 1)
    expected = _compute_kth_distance(points, controls, k)
    scores = _RATIO_WEIGHT * np.log((observed + _MIN_DISTANCE) / (expected + _MIN_DISTANCE))
    scores += _DISTANCE_WEIGHT * observed

    # The offset is the score of a class's own labelled cells, shrunk towards the overall mean. If
    # every class has one label, that mean is the median cell's score.
    paired = labelled[counts[class_codes[labelled]] > 1]
    overall = np.append(scores[paired], np.median(scores)).mean()
    sums = np.bincount(class_codes[paired], scores[paired], len(counts))
    sums = sums + _PSEUDO_LABEL_COUNT * overall
    class_means = sums / (np.where(counts > 1, counts, 0) + _PSEUDO_LABEL_COUNT)
    return scores - _CLASS_OFFSET_WEIGHT * np.maximum(class_means - _BASELINE_SCORE, 0)[y_pred]


def _compute_kth_distance(points: Floats, targets: Indices, k: int) -> Floats:
    """Return each point's cosine distance to the k-th nearest of `targets`, excluding itself."""
    similarities, _ = find_neighbors(points[targets], points, k + 1)
    columns = np.full(len(points), k - 1)
    columns[targets] += 1
    columns = np.minimum(columns, similarities.shape[1] - 1)
    return np.maximum(1 - similarities[np.arange(len(points)), columns], 0)
