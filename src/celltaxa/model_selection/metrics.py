"""Classification and calibration metrics, and a confidence interval for paired differences."""

import numpy as np
from numpy.typing import ArrayLike


def compute_classification_scores(y_true: ArrayLike, y_pred: ArrayLike) -> dict[str, float]:
    """Compute accuracy, balanced accuracy and macro-F1, as scikit-learn defines them.

    Balanced accuracy is the mean of TP / (TP + FN) over the classes in `y_true`, and macro-F1 the
    mean of 2 TP / (2 TP + FP + FN) over the classes in either array. Counting here spares each
    scoring job scikit-learn's import and its validation on every call: benchmarks/metrics_speed.py
    measures both.
    """
    y_true, y_pred = np.asarray(y_true), np.asarray(y_pred)
    classes, class_codes = np.unique(np.concatenate([y_true, y_pred]), return_inverse=True)
    true_codes, predicted_codes = np.split(class_codes, 2)
    support, predicted_counts, true_positives = (
        np.bincount(codes, minlength=len(classes))
        for codes in (true_codes, predicted_codes, true_codes[true_codes == predicted_codes])
    )
    return {
        "accuracy": float(true_positives.sum() / len(y_true)),
        "balanced_accuracy": float(np.mean(true_positives[support > 0] / support[support > 0])),
        "macro_f1": float(np.mean(2 * true_positives / (support + predicted_counts))),
    }


def compute_calibration_error(
    confidence: ArrayLike, is_correct: ArrayLike, bin_count: int = 10
) -> float:
    """Compute the expected calibration error over bins of equal width (Naeini et al. 2015).

    ECE = sum_b |sum_{i in b} (confidence_i - is_correct_i)| / n, for two arrays of shape (n,).
    """
    confidence = np.asarray(confidence, dtype=float)
    bin_indices = np.minimum((confidence * bin_count).astype(int), bin_count - 1)
    residuals = confidence - np.asarray(is_correct, dtype=float)
    return float(np.abs(np.bincount(bin_indices, weights=residuals)).sum() / len(confidence))


def compute_paired_interval(
    differences: ArrayLike, level: float = 0.95
) -> tuple[float, float, float]:
    """Compute the mean of n paired differences, and the bounds mean +- t_{n-1} * std / sqrt(n).

    The bounds are NaN for a single pair.
    """
    from scipy.special import stdtrit

    differences = np.asarray(differences, dtype=float)
    mean, pair_count = float(differences.mean()), len(differences)
    if pair_count < 2:
        return mean, np.nan, np.nan
    t_quantile = stdtrit(pair_count - 1, (1 + level) / 2)
    margin = float(t_quantile * differences.std(ddof=1) / np.sqrt(pair_count))
    return mean, mean - margin, mean + margin
