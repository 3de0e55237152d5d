"""The selectors' base class: scikit-learn's contract, scaling, folds and a canonical order."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from celltaxa.errors import InputError
from celltaxa.feature_selection.canonical import compute_canonical_order
from celltaxa.feature_selection.range_scaling import RangeScaler
from celltaxa.feature_selection.svc.cross_validation import encode_labels, split_rows
from celltaxa.model_selection.folds import Fold, build_grouped_folds, build_stratified_folds

MAX_ROWS = 100_000
MAX_FEATURES = 100_000
_FLOAT32_DECIMALS = 7


@dataclass(frozen=True)
class Step:
    """One step of a search. Features are column indices of the fitted `X`."""

    stage: str
    kept: tuple[int, ...]
    score: float
    C: float | None = None
    gamma: float | None = None
    effects: dict[int, float] = field(default_factory=dict)
    """For each feature that the step evaluated, the score with it minus the score without it."""


class TrainingSet(NamedTuple):
    """Training data scaled to [-1, 1], without constant columns, in canonical order."""

    X: np.ndarray
    class_codes: np.ndarray
    group_codes: np.ndarray | None
    row_indices: np.ndarray
    """Each row's index in the input."""
    column_indices: np.ndarray
    """Each column's index in the input."""

    @classmethod
    def from_arrays(
        cls,
        X: np.ndarray,
        class_codes: np.ndarray,
        groups: ArrayLike | None,
        feature_names: np.ndarray,
    ) -> Self:
        # Rounding makes the result independent of the features' units; adding 0 removes -0.0.
        X = np.round(RangeScaler.fit(X).transform(X), _FLOAT32_DECIMALS)
        X = X.astype(np.float32) + np.float32(0)
        variable_columns = np.flatnonzero(np.ptp(X, axis=0))
        if not len(variable_columns):
            raise InputError("Every feature is constant or empty, so there is nothing to select.")
        group_codes, row_codes = None, class_codes
        if groups is not None:
            group_codes = np.unique(np.asarray(groups), return_inverse=True)[1]
            row_codes = class_codes + (class_codes.max() + 1) * group_codes
        row_indices, column_order = compute_canonical_order(
            X[:, variable_columns], row_codes, feature_names[variable_columns]
        )
        column_indices = variable_columns[column_order]
        return cls(
            X[np.ix_(row_indices, column_indices)].astype(np.float64),
            class_codes[row_indices],
            None if group_codes is None else group_codes[row_indices],
            row_indices,
            column_indices,
        )

    def get_input_columns(self, columns: Sequence[int] | np.ndarray) -> tuple[int, ...]:
        """Map column indices of `X` to the input's, sorted."""
        return tuple(sorted(self.column_indices[columns].tolist()))

    def build_folds(self, cv: Any, seed: int) -> list[Fold]:
        if not isinstance(cv, Integral):
            # A splitter or index pairs refer to the input's row order.
            inverse = np.argsort(self.row_indices)
            groups = None if self.group_codes is None else self.group_codes[inverse]
            folds = split_rows(cv, self.X[inverse], self.class_codes[inverse], groups)
            return [(np.sort(inverse[train]), np.sort(inverse[test])) for train, test in folds]
        check_integer("cv", cv, min_value=2)
        if self.group_codes is None:
            return build_stratified_folds(self.class_codes, int(cv), seed)
        return build_grouped_folds(self.class_codes, self.group_codes, int(cv), seed)


class Selector(SelectorMixin, BaseEstimator):
    """A supervised feature selector that is invariant to the order of rows and columns."""

    history_: list[Step]
    score_: float

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Select features. `X` may hold NaN. Rows with equal `groups` stay in one fold."""
        values, labels = validate_data(
            self, X, y, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2
        )
        check_size(values)
        self.classes_, class_codes = encode_labels(labels)
        check_classification_targets(labels)
        check_consistent_length(labels, groups)
        columns = np.arange(values.shape[1])
        feature_names = getattr(self, "feature_names_in_", columns)
        data = TrainingSet.from_arrays(values, class_codes, groups, feature_names)
        self.support_ = np.isin(columns, data.column_indices[self._select_features(data)])
        return self

    @abstractmethod
    def _select_features(self, data: TrainingSet) -> np.ndarray:
        """Set `history_` and `score_`, and return the selected column indices of `data.X`."""

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def check_size(X: Any) -> None:
    if len(X) > MAX_ROWS or X.shape[1] > MAX_FEATURES:
        raise InputError(
            f"The table has {len(X):,} rows and {X.shape[1]:,} features. The limits "
            f"are {MAX_ROWS:,} and {MAX_FEATURES:,}: select on a subsample."
        )


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def check_integer(name: str, value: object, min_value: int) -> None:
    if not isinstance(value, Integral) or int(value) < min_value:
        raise InputError(f"{name} must be an integer of at least {min_value}, not {value!r}.")
