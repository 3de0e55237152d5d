"""Stability selection (Meinshausen and Bühlmann 2010), nested in cross-validation folds.

Each resample excludes one fold. The resamples that exclude the same fold give a selection that
can be evaluated on that fold.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import clone
from tqdm import tqdm

from celltaxa.array_types import Floats, Indices, Labels, Mask
from celltaxa.errors import InputError
from celltaxa.feature_selection.base import Selector, TrainingSet, check_size
from celltaxa.feature_selection.range_scaling import RangeScaler
from celltaxa.feature_selection.svc.cross_validation import encode_labels
from celltaxa.feature_selection.svc.search import compute_cv_score, search_grid
from celltaxa.feature_selection.svc.tuned import fit_predict_svc
from celltaxa.model_selection.folds import compute_rank_in_class
from celltaxa.model_selection.metrics import compute_classification_scores

FOLD_COUNT = 5
# Of the training folds. That is 64% of all rows: as many as a bootstrap sample holds.
_RESAMPLE_FRACTION = 0.8
# Limits for speed: time is quadratic in the rows, and more resamples reduce the variance of the
# selection more than more rows do.
_MAX_RESAMPLE_ROWS, _MAX_FORWARD_SELECTION_ROWS, _MAX_EVALUATION_ROWS = 500, 1500, 3000
# The default resample count is this budget over rows * features * classes: a minute of BMSF.
_COST_BUDGET, _RESAMPLE_COUNT_RANGE = 6_000_000, (30, 200)
_MIN_CLASS_SIZE, _MAX_CANDIDATE_FEATURES = 10, 40
# A noise feature survives a round of BMSF with a probability near 1/2, so the threshold is higher.
# On the neurons of benchmarks/select_stability.py, lower thresholds were less stable.
_FREQUENCY_THRESHOLD = 2 / 3
_MAX_SCORE_LOSS = 0.02  # The default of BMSF's `max_loss`.


@dataclass(frozen=True)
class StabilitySelection:
    selectors: dict[int, Selector]
    """The selector fitted to each resample, by its seed."""
    frequency: Floats
    """The fraction of the resamples that selected each feature."""
    support_mask: Mask
    scores: pd.DataFrame
    """Held-out scores with the selected features, with all, and with none."""


def select_stable_features(
    selector: Selector,
    features: pd.DataFrame,
    labels: Labels,
    groups: Labels | None,
    resample_count: int | None,
    seed: int,
    thread_count: int | None = None,
) -> StabilitySelection:
    """Select the features that `selector` selects most frequently over resamples of the rows.

    Each group stays in one fold. Row order, column order and `thread_count` have no effect.
    """
    check_size(features)
    X, class_codes = features.to_numpy(float), encode_labels(labels)[1]
    data = TrainingSet.from_arrays(X, class_codes, groups, features.columns.to_numpy())
    folds = [
        (data.row_indices[train], data.row_indices[test])
        for train, test in data.build_folds(FOLD_COUNT, seed)
        if np.ptp(data.class_codes[train])
    ]
    if not folds:
        raise InputError(
            "Every training fold has only one class. Each class needs at least 2 groups or rows."
        )

    cost = min(len(X), _MAX_RESAMPLE_ROWS) * X.shape[1] * (class_codes.max() + 1)
    resample_count = resample_count or int(np.clip(_COST_BUDGET // cost, *_RESAMPLE_COUNT_RANGE))
    balanced = selector.get_params().get("scoring") == "balanced_accuracy"
    select_columns = partial(_select_by_frequency, X=X, data=data, balanced=balanced)

    def fit_resample(index: int) -> Selector:
        train = folds[index % len(folds)][0]
        size = min(_RESAMPLE_FRACTION * len(train), _MAX_RESAMPLE_ROWS)
        rows = _subsample_rows(train, class_codes, size, np.random.default_rng([seed, index]))
        estimator = clone(selector)
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=seed + index)
        return estimator.fit(features.iloc[rows], labels[rows], _subset_groups(groups, rows))

    def predict_fold(index: int) -> pd.DataFrame:
        """Predict one fold with the selection of the resamples that exclude it."""
        train, test = folds[index]
        selected_columns = select_columns(support_masks[index :: len(folds)].mean(axis=0), train)
        rng = np.random.default_rng(seed)
        rows = _subsample_rows(train, class_codes, _MAX_EVALUATION_ROWS, rng)
        predictions = pd.DataFrame({"y_true": class_codes[test]})
        for name, columns in (("chosen", selected_columns), ("all", data.column_indices)):
            X_train, X_test = X[np.ix_(rows, columns)], X[np.ix_(test, columns)]
            predictions[name] = fit_predict_svc(
                X_train, class_codes[rows], X_test, seed, FOLD_COUNT
            )
        majority_class = np.bincount(class_codes[train]).argmax()
        return predictions.assign(none=majority_class, feature_count=len(selected_columns))

    with ThreadPoolExecutor(effective_n_jobs(thread_count or -1)) as pool:
        fits = pool.map(fit_resample, range(resample_count))
        selectors = list(tqdm(fits, total=resample_count, unit="resample", delay=2, disable=None))
        support_masks = np.array([estimator.support_ for estimator in selectors])
        frequency = support_masks.mean(axis=0)
        final_columns = pool.submit(select_columns, frequency, data.row_indices)
        predictions = pd.concat(pool.map(predict_fold, range(min(resample_count, len(folds)))))
    feature_counts = {"chosen": predictions["feature_count"].mean(), "all": X.shape[1], "none": 0}
    scores = pd.DataFrame(
        {"features": name, "n_features": round(count, 1), "rows_tested": len(predictions)}
        | compute_classification_scores(predictions["y_true"], predictions[name])
        for name, count in feature_counts.items()
    )
    support_mask = np.isin(np.arange(X.shape[1]), final_columns.result())
    selector_by_seed = dict(enumerate(selectors, seed))
    return StabilitySelection(selector_by_seed, frequency, support_mask, scores.round(4))


def _subsample_rows(
    rows: Indices, class_codes: Indices, size: float, rng: np.random.Generator
) -> Indices:
    """Draw about `size` of `rows`, stratified, with `_MIN_CLASS_SIZE` of a class if it has them."""
    shuffled_rows = rng.permutation(rows)
    class_sizes = np.maximum(np.bincount(class_codes[rows]) * size / len(rows), _MIN_CLASS_SIZE)
    shuffled_codes = class_codes[shuffled_rows]
    return shuffled_rows[compute_rank_in_class(shuffled_codes) < class_sizes[shuffled_codes]]


def _subset_groups(groups: np.ndarray | None, rows: Indices) -> np.ndarray | None:
    """Return the groups of `rows`, or None if there are too few to hold one out."""
    return groups[rows] if groups is not None and len(set(groups[rows])) > 1 else None


def _select_by_frequency(
    frequency: Floats, input_rows: Indices, X: Floats, data: TrainingSet, balanced: bool
) -> Indices:
    """Return the columns of `X` that reach `_FREQUENCY_THRESHOLD`, extended by forward selection.

    Correlated features divide their frequency, so all of them can miss the threshold. Features are
    therefore added greedily until the cross-validated score on `input_rows` is within
    `_MAX_SCORE_LOSS` of that of all features. This step does not depend on the seed.
    """
    allowed_rows = np.flatnonzero(np.isin(data.row_indices, input_rows))
    rng = np.random.default_rng(0)
    rows = _subsample_rows(allowed_rows, data.class_codes, _MAX_FORWARD_SELECTION_ROWS, rng)
    X = X[np.ix_(data.row_indices[rows], data.column_indices)]
    X, class_codes = RangeScaler.fit(X).transform(X), encode_labels(data.class_codes[rows])[1]
    group_codes = _subset_groups(data.group_codes, rows)
    subset = data._replace(class_codes=class_codes, group_codes=group_codes)
    folds = subset.build_folds(FOLD_COUNT, 0)

    def make_scorer(columns: Sequence[int] | slice) -> Callable[[float, float], float]:
        return partial(compute_cv_score, X[:, columns], class_codes, folds, balanced=balanced)

    frequency = frequency[data.column_indices]
    ranking = np.argsort(-frequency, kind="stable")
    columns = sorted(ranking[: max(1, np.count_nonzero(frequency >= _FREQUENCY_THRESHOLD))])
    candidates = sorted(ranking[len(columns) :][:_MAX_CANDIDATE_FEATURES])
    target_score = search_grid(make_scorer(slice(None))).score - _MAX_SCORE_LOSS
    best = search_grid(make_scorer(columns))
    while candidates and best.score < target_score:
        scores = [make_scorer([*columns, column])(best.C, best.gamma) for column in candidates]
        if max(scores) <= best.score:
            break
        columns = sorted([*columns, candidates.pop(int(np.argmax(scores)))])
        grid_points = best._replace(score=max(scores)), search_grid(make_scorer(columns))
        best = max(grid_points, key=lambda point: point.score)
    return data.column_indices[columns]
