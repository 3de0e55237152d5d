import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_classification
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from celltaxa import svc_cross_val_predict
from celltaxa.errors import InputError
from celltaxa.feature_selection.svc import kernel, one_vs_one
from celltaxa.feature_selection.svc.search import compute_cv_score, search_grid

pytestmark = pytest.mark.filterwarnings("ignore:The least populated class")


def make_overlapping_classes(row_count=300, class_count=3, seed=0):
    X, y = make_classification(
        row_count, 6, n_informative=4, n_classes=class_count, flip_y=0.1, random_state=seed
    )
    return minmax_scale(X, (-1, 1)), y


def assert_matches_sklearn(X, y, cv=5, groups=None, **params):
    y_pred = svc_cross_val_predict(X, y, cv=cv, groups=groups, **params)
    sklearn_pred = ms.cross_val_predict(SVC(**params), X, y, cv=cv, groups=groups)
    assert np.mean(y_pred == sklearn_pred) >= 0.995


@pytest.mark.parametrize("load_dataset", [load_breast_cancer, load_wine, load_digits])
@pytest.mark.parametrize(("C", "gamma"), [(2**-5, 0.1), (1, 0.5), (32, 2**-5), (2**15, 2**-13)])
def test_svc_matches_sklearn_on_real_datasets(load_dataset, C, gamma):
    X, y = load_dataset(return_X_y=True)
    assert_matches_sklearn(minmax_scale(X[:600], (-1, 1)), y[:600], C=C, gamma=gamma)


@pytest.mark.parametrize("seed", range(20))
def test_svc_matches_sklearn_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    X, y = make_overlapping_classes(rng.integers(400, 700), rng.integers(2, 6), seed)
    X = X[:, : rng.integers(2, 7)]
    assert_matches_sklearn(X, y, C=2.0 ** rng.integers(-3, 10), gamma=2.0 ** rng.integers(-6, 4))


def test_svc_handles_more_free_weights_than_working_set():
    assert_matches_sklearn(*make_overlapping_classes(2000, 2), cv=3, C=10, gamma=60)


def test_svc_handles_nearly_singular_kernel():
    assert_matches_sklearn(*make_overlapping_classes(400, 2), C=2**15, gamma=2**-5)


def test_svc_resolves_equal_classes_by_kernel_tail():
    X, y = load_digits(return_X_y=True)
    rows = np.concatenate([np.flatnonzero(y == digit)[:30] for digit in range(10)])
    assert_matches_sklearn(X[rows], y[rows], C=1, gamma=2)


def test_svc_handles_duplicate_rows_with_different_labels():
    X, y = make_overlapping_classes(600, 2)
    assert_matches_sklearn((2 * X[:, :3]).round(), y, C=0.3, gamma=0.5)


def test_svc_is_invariant_to_large_offset():
    X, y = make_overlapping_classes()
    y_pred = svc_cross_val_predict(X + 1e9, y, C=8, gamma=1)
    assert np.mean(y_pred == ms.cross_val_predict(SVC(C=8, gamma=1), X, y)) >= 0.995


@pytest.mark.parametrize(
    "cv",
    [
        2,
        ms.KFold(7, shuffle=True, random_state=1),
        ms.GroupKFold(4),
        ms.LeaveOneGroupOut(),
        ms.LeaveOneOut(),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_svc_accepts_sklearn_splitters(cv):
    X, y = make_overlapping_classes(90)
    assert_matches_sklearn(X, y, cv, np.arange(90) % 9, C=4, gamma=1)


def test_svc_accepts_bootstrap_training_rows():
    X, y = make_overlapping_classes()
    rng = np.random.default_rng(0)
    folds = [(rng.choice(train, 120), test) for train, test in ms.KFold(4).split(X)]
    assert_matches_sklearn(X, y, folds, C=2, gamma=1)


def test_held_out_labels_do_not_leak():
    X, y = make_overlapping_classes()
    folds = list(ms.KFold(5).split(X))
    test_indices = folds[0][1]
    y_modified = y.copy()
    y_modified[test_indices] = (y[test_indices] + 1) % 3
    first, second = (
        svc_cross_val_predict(X, labels, cv=folds, C=100, gamma=2) for labels in (y, y_modified)
    )
    assert (first[test_indices] == second[test_indices]).all()


def test_svc_accepts_string_labels_frames_and_absent_classes():
    X, y = make_overlapping_classes()
    labels = np.array(["b", "01", "None"], object)[y]
    labels[:3] = ["singleton", "pair", "pair"]
    assert_matches_sklearn(pd.DataFrame(X), pd.Series(labels), ms.KFold(5), C=8, gamma=2)


def test_single_class_fold_predicts_that_class():
    y_pred = svc_cross_val_predict(np.eye(4), list("aabb"), cv=ms.KFold(2), gamma=1)
    assert list(y_pred) == list("bbaa")


@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_svc_accepts_named_gamma_and_sparse_input(gamma):
    X, y = make_overlapping_classes()
    assert_matches_sklearn(sparse.csr_matrix(X), y, gamma=gamma)


def test_memory_limits_do_not_affect_predictions(monkeypatch):
    monkeypatch.setattr(kernel, "CACHE_BYTES", 10_000)
    monkeypatch.setattr(one_vs_one, "MAX_WEIGHT_BYTES", 100_000)
    monkeypatch.setattr(one_vs_one, "PREDICTION_BATCH_SIZE", 50)
    assert_matches_sklearn(*make_overlapping_classes(600), C=8, gamma=2)


def test_cache_size_is_bounded():
    assert (
        kernel.allocate_cache_buffer(40_000).nbytes
        == kernel.allocate_cache_buffer(400_000).nbytes
        <= 2**29
    )


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"C": 0}, "C must be"),
        ({"gamma": "wide"}, "gamma must be"),
        ({"gamma": np.nan}, "gamma must be"),
        ({"cv": ms.ShuffleSplit(3)}, "exactly one test set"),
        ({"cv": [(np.array([], int), np.arange(300))]}, "no training rows"),
        ({"y": np.zeros(300)}, "one class"),
        ({"y": np.arange(300)}, "300 classes"),
    ],
)
def test_invalid_argument_raises_input_error(params, message):
    X, y = make_overlapping_classes()
    with pytest.raises(InputError, match=message):
        svc_cross_val_predict(**{"X": X, "y": y} | params)


def test_svc_rejects_nan():
    X, y = make_overlapping_classes()
    X[3, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        svc_cross_val_predict(X, y)


def test_balanced_score_matches_sklearn():
    X, y = make_overlapping_classes()
    y[:100] = 0
    folds = list(ms.KFold(4).split(X))
    expected = balanced_accuracy_score(y, ms.cross_val_predict(SVC(gamma=2), X, y, cv=folds))
    assert compute_cv_score(X, y, folds, 1, 2, True) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("peak", [(-5, -15), (15, 3), (3, -7), (13, -15)])
def test_search_grid_finds_maximum_without_exhaustive_search(peak):
    evaluated_points = []

    def compute_score(C, gamma):
        evaluated_points.append((C, gamma))
        return -np.hypot(np.log2(C) - peak[0], np.log2(gamma) - peak[1])

    assert search_grid(compute_score) == (2.0 ** peak[0], 2.0 ** peak[1], 0)
    assert len(evaluated_points) == len(set(evaluated_points)) < 30
