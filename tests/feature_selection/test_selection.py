import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.feature_selection import RFE
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from celltaxa import BMSF
from celltaxa.errors import InputError
from celltaxa.feature_selection import base
from celltaxa.feature_selection.range_scaling import RangeScaler
from celltaxa.feature_selection.rough_set import RoughSetReduct
from celltaxa.feature_selection.shuffling import draw_subset_matrix, estimate_feature_effects
from celltaxa.feature_selection.svm_rfe import SVMRFE

SELECTOR_CLASSES = [BMSF, SVMRFE, RoughSetReduct]


def make_noise(row_count=200, feature_count=12, seed=0):
    values = np.random.default_rng(seed).uniform(-1, 1, (row_count, feature_count))
    return pd.DataFrame(values).add_prefix("f")


def make_three_classes():
    X = make_noise()
    return X, np.select([X.f0 + X.f1 > 0.4, X.f2 > 0], ["a", "b"], "c")


def get_selected_names(selector):
    return set(selector.get_feature_names_out())


@pytest.mark.parametrize("selector_class", SELECTOR_CLASSES)
def test_selector_passes_estimator_checks(selector_class):
    check_estimator(selector_class(), on_skip=None)


@pytest.mark.parametrize("selector_class", SELECTOR_CLASSES)
def test_selector_finds_informative_features_despite_nan_and_constant_columns(selector_class):
    X, y = make_three_classes()
    X = X.assign(constant=3.0, empty=np.nan)
    X.loc[::40, "f1"] = np.nan
    selected_names = get_selected_names(selector_class().fit(X, y))
    assert {"f0", "f1", "f2"} <= selected_names and len(selected_names) <= 6
    assert not {"constant", "empty"} & selected_names


@pytest.mark.parametrize("selector_class", SELECTOR_CLASSES)
@pytest.mark.parametrize("grouped", [False, True])
def test_selection_is_invariant_to_order_and_units(selector_class, grouped):
    # With random labels, any dependence on order changes the selection.
    rng = np.random.default_rng(1)
    X, y = make_noise(80).round(1), rng.integers(3, size=80)
    X["duplicate"] = X.f3
    groups = rng.integers(9, size=80) if grouped else None
    rows = rng.permutation(80)
    X_permuted = X.iloc[rows, rng.permutation(13)].assign(f5=lambda table: table.f5 * 1000 + 7)
    first = selector_class().fit(X, y, groups)
    second = selector_class().fit(X_permuted, y[rows], groups[rows] if grouped else None)
    assert get_selected_names(first) == get_selected_names(second)
    assert [step.score for step in first.history_] == [step.score for step in second.history_]


def test_bmsf_depends_on_seed_but_not_thread_count():
    X, y = make_noise(80), np.arange(80) % 2
    first = BMSF(random_state=1).fit(X, y).history_
    assert first == BMSF(random_state=1, n_jobs=3).fit(X, y).history_
    assert first != BMSF(random_state=2).fit(X, y).history_


def test_bmsf_selects_interacting_features():
    X = make_noise(300, 20)
    selected_names = get_selected_names(BMSF().fit(X, X.f0 * X.f1 > 0))
    assert {"f0", "f1"} <= selected_names and len(selected_names) <= 6


def test_bmsf_finds_signal_masked_by_noise_features():
    X = make_noise(150, 43)
    assert "f0" in get_selected_names(BMSF().fit(X, X.f0.abs() < 0.2))


def test_bmsf_selects_one_feature_when_all_scores_tie():
    y = np.arange(60) % 2
    assert len(get_selected_names(BMSF().fit(make_noise(60, 40).add(10 * y, axis=0), y))) == 1


def test_grouped_folds_prevent_group_leakage():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(30), 8)
    y = groups % 2
    X = pd.DataFrame(rng.normal(size=(30, 4))[groups]).add_prefix("group_effect")
    X["signal"] = y + rng.normal(0, 0.35, len(y))
    assert BMSF().fit(X, y).score_ > 0.99
    for selector in (BMSF(), BMSF(cv=GroupKFold(5))):
        assert "signal" in get_selected_names(selector.fit(X, y, groups))
        assert selector.score_ < 0.98


def test_history_scores_match_sklearn_on_custom_folds():
    X, y = make_three_classes()
    selector = BMSF(cv=KFold(4), C=10, gamma=0.3).fit(X, y)
    X_scaled, previous_columns = minmax_scale(X, (-1, 1)), set(range(12))
    for step in selector.history_:
        y_pred = cross_val_predict(SVC(C=10, gamma=0.3), X_scaled[:, step.kept], y, cv=KFold(4))
        assert step.score == pytest.approx(np.mean(y_pred == y), abs=0.006)
        assert set(step.kept) <= previous_columns
        assert step.stage == "start" or set(step.effects) == previous_columns
        previous_columns = set(step.kept)
    assert previous_columns == set(selector.get_support(indices=True))
    assert {step.stage for step in selector.history_} == {"start", "shuffle", "eliminate"}
    assert "eliminate" not in {step.stage for step in BMSF(eliminate=False).fit(X, y).history_}


def test_balanced_scoring_selects_rare_class_feature():
    X = make_noise(300, 6)
    y = np.select([X.f0 > 0.9, X.f1 > 0], ["rare", "a"], "b")
    assert {"f0", "f1"} <= get_selected_names(BMSF(scoring="balanced_accuracy").fit(X, y))


def test_max_loss_bounds_score_decrease():
    X, y = load_digits(return_X_y=True)
    X, y = X[:250], y[:250]
    losses = [
        (history := BMSF(n_subsets=8, cv=3, max_loss=max_loss).fit(X, y).history_)[0].score
        - history[-1].score
        for max_loss in (0.01, None)
    ]
    assert losses[0] <= 0.01 < losses[1]


def test_bmsf_fits_in_pipeline():
    X, y = make_three_classes()
    assert cross_val_score(make_pipeline(BMSF(cv=3), SVC(C=10)), X, y, cv=3).mean() > 0.85


def test_verbose_shows_progress(capsys):
    BMSF(verbose=True).fit(*make_three_classes())
    assert "features score" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (BMSF(n_subsets=1), "n_subsets"),
        (BMSF(cv=1), "cv must be"),
        (BMSF(scoring="auc"), "'auc'"),
        (BMSF(max_loss=5), "max_loss"),
        (BMSF(C=-1), "C must be"),
        (BMSF(log2_gamma=()), "log2_gamma is empty"),
        (RoughSetReduct(coverage=2), "coverage"),
    ],
)
def test_invalid_parameter_raises_input_error(selector, message):
    with pytest.raises(InputError, match=message):
        selector.fit(*make_three_classes())


def test_fit_rejects_constant_or_oversized_input(monkeypatch):
    X, y = make_three_classes()
    with pytest.raises(InputError, match="constant"):
        BMSF().fit(0 * X, y)
    monkeypatch.setattr(base, "MAX_ROWS", 100)
    with pytest.raises(InputError, match="200 rows"):
        BMSF().fit(X, y)


@pytest.mark.parametrize("feature_count", [3, 4, 43])
def test_subset_matrix_has_balanced_columns_and_no_empty_row(feature_count):
    for seed in range(20):
        matrix = draw_subset_matrix(50, feature_count, np.random.default_rng(seed))
        assert (matrix.sum(axis=0) == 25).all() and matrix.any(axis=1).all()


def test_effects_match_explicit_column_inversion():
    rng = np.random.default_rng(0)
    matrix = draw_subset_matrix(50, 9, rng)
    scores = 0.9 + 0.02 * matrix[:, 0] - 0.01 * matrix[:, 1] + rng.normal(0, 0.002, 50)
    z_scores = (scores - scores.mean()) / scores.std()
    regression = SVR().fit(matrix, z_scores)
    expected = []
    for feature in range(9):
        inverted = matrix.copy()
        inverted[:, feature] ^= True
        y_pred = regression.predict(inverted)
        included_mean = np.where(matrix[:, feature], z_scores, y_pred).mean()
        excluded_mean = np.where(matrix[:, feature], y_pred, z_scores).mean()
        expected.append((included_mean - excluded_mean) * scores.std())
    assert estimate_feature_effects(matrix, scores) == pytest.approx(expected, abs=2e-5)


def test_svm_rfe_order_matches_sklearn_rfe():
    X, y = make_three_classes()
    ranking = RFE(LinearSVC(dual=False), n_features_to_select=1).fit(minmax_scale(X, (-1, 1)), y)
    for step in SVMRFE().fit(X, y).history_:
        assert set(step.kept) == set(np.flatnonzero(ranking.ranking_ <= len(step.kept)))


def test_rough_set_matches_brute_force():
    X, y = make_three_classes()
    X_scaled = minmax_scale(X)

    def compute_dependency(columns):
        neighbor_mask = cdist(X_scaled[:, columns], X_scaled[:, columns]) <= 0.1
        return np.mean(~(neighbor_mask & (y[:, None] != y)).any(axis=1))

    history, previous_columns = RoughSetReduct().fit(X, y).history_, []
    for step in history:
        best = max(
            compute_dependency([*previous_columns, column])
            for column in range(12)
            if column not in previous_columns
        )
        assert step.score == pytest.approx(compute_dependency(list(step.kept))) == best
        previous_columns = list(step.kept)
    assert history[-2].score < 0.95 * compute_dependency(list(range(12))) <= history[-1].score


def test_range_scaler_uses_training_statistics_only():
    scaler = RangeScaler.fit(np.array([[0, 5, np.nan], [1, 5, np.nan], [4, 5, np.nan]]))
    X_scaled = scaler.transform(np.array([[8, 9, 1], [np.nan] * 3]))
    assert X_scaled.tolist() == [[3, 0, 0], [-0.5, 0, 0]]


@pytest.mark.parametrize("selector", [SVMRFE(), BMSF(C=1, gamma=1)])
def test_tied_scores_select_smallest_subset(selector):
    y = np.repeat(["a", "b"], 20)
    X = make_noise(40, 2) / 10 + (y == "a")[:, None]
    assert selector.fit(X, y).support_.sum() == 1
