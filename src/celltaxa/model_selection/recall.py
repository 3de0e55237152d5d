"""Per-class recall and precision of cross-validated predictions."""

import numpy as np
import pandas as pd

from celltaxa.array_types import Indices, Labels

_Z_95 = 1.96  # The standard normal quantile for a two-sided 95% interval.


def build_recall_table(
    classes: Labels, true_codes: Indices, predicted_codes: Indices
) -> pd.DataFrame:
    """Build a table of recall and precision by class. The codes are indices into `classes`.

    For k true positives of n, the Wilson score interval of recall is
    (k + z^2 / 2 +- z * sqrt(k * (1 - k / n) + z^2 / 4)) / (n + z^2). A class with one sample cannot
    be cross-validated, and gets NaN. `celltaxa annotate` calls this, so it imports neither
    scikit-learn nor scipy.stats.
    """
    confusion = np.zeros((len(classes), len(classes)))
    np.add.at(confusion, (true_codes, predicted_codes), 1)
    support, true_positives = np.bincount(true_codes), confusion.diagonal()
    errors, predicted_counts = confusion - np.diag(true_positives), confusion.sum(axis=0)
    recall, denominator = true_positives / support, support + _Z_95**2
    center = (true_positives + _Z_95**2 / 2) / denominator
    margin = _Z_95 * np.sqrt(true_positives * (1 - recall) + _Z_95**2 / 4) / denominator
    estimates = pd.DataFrame(
        {
            "recall": recall,
            "recall_low": np.maximum(center - margin, 0),
            "recall_high": center + margin,
            "precision": true_positives / np.where(predicted_counts > 0, predicted_counts, np.nan),
            "mistaken_for": np.where(errors.any(axis=1), classes[errors.argmax(axis=1)], None),
        }
    )
    table = pd.DataFrame({"label": classes, "labelled": support})
    return table.join(estimates[support > 1].round(3))
