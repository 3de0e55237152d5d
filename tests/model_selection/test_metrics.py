import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from celltaxa.evaluation.cells.splits import sample_train_indices
from celltaxa.model_selection.metrics import (
    compute_calibration_error,
    compute_classification_scores,
    compute_paired_interval,
)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("seed", range(10))
def test_scores_match_sklearn(seed):
    rng = np.random.default_rng(seed)
    y_true, y_pred = rng.choice(list("abcd"), 25), rng.choice(list("bcde"), 25)
    assert compute_classification_scores(y_true, y_pred) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y_true, y_pred),
            "balanced_accuracy": metrics.balanced_accuracy_score(y_true, y_pred),
            "macro_f1": metrics.f1_score(y_true, y_pred, average="macro"),
        }
    )


def test_calibration_error_weights_bins_by_size():
    error = compute_calibration_error([0.25, 0.25, 0.95, 1.0], [True, False, True, False])
    assert error == pytest.approx(0.5 * 0.25 + 0.5 * 0.475)


def test_paired_interval_matches_scipy():
    first, second = np.random.default_rng(0).normal(size=(2, 10))
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert compute_paired_interval(first - second)[1:] == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("cell_count", "fraction", "expected_size"), [(460, 0.1, 46), (4, 0.05, 1), (4, 0.99, 3)]
)
def test_labelled_indices_are_distinct_and_seeded(cell_count, fraction, expected_size):
    indices = sample_train_indices(cell_count, fraction, 3)
    assert len(set(indices)) == expected_size
    np.testing.assert_array_equal(indices, sample_train_indices(cell_count, fraction, 3))
