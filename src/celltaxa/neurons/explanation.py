"""Explain a prediction by its nearest labelled neurons and its most influential features."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from celltaxa.array_types import Floats, Indices
from celltaxa.neurons.classifiers.distances import compute_squared_distances
from celltaxa.neurons.classifiers.feature_masks import get_robust_mask
from celltaxa.neurons.classifiers.novelty import compute_class_moments
from celltaxa.neurons.result import Classification

_MAX_FEATURES = 4
# A feature is redundant if its correlation with a selected one exceeds this.
_MAX_CORRELATION = 0.85


class FeatureSummary(NamedTuple):
    name: str
    value: float
    quartiles: Floats
    """Shape (2, 3): the quartiles of the predicted class, then of the alternative."""


class Explanation(NamedTuple):
    predicted_code: int
    alternative_code: int
    """The given label if it differs from the prediction; otherwise the next most probable class."""
    neighbours: list[int]
    """Rows of the reference: two of the predicted class, then one of the alternative."""
    features: list[FeatureSummary]


class Explainer:
    """Summarises the fitted model of a result. It fits nothing."""

    def __init__(self, result: Classification) -> None:
        self._result = result
        self._model = model = result.model
        self._values = result.sample.features[model.feature_names].to_numpy(float)
        self._scaler = model.scorers.scaler
        self._robust_mask = get_robust_mask(model.feature_names)
        self._train_points = self._scaler.transform(model.train_values)[:, self._robust_mask]
        self._train_standardised = self._scaler.standardise_values(model.train_values)
        by_class = pd.DataFrame(model.train_values).groupby(model.class_codes)
        self._quartiles = np.stack([by_class.quantile(q) for q in (0.25, 0.5, 0.75)], axis=2)
        self._class_means, self._class_stds = compute_class_moments(model)

    def explain_row(self, row: int, by_deviation: bool = False) -> Explanation:
        """With `by_deviation`, rank the features by |z-score| within the predicted class."""
        result, values = self._result, self._values[row]
        predicted = int(result.predicted_indices[row])
        priorities = result.probabilities[row] + (result.classes == result.given_labels[row])
        priorities[predicted] = -1
        alternative = int(priorities.argmax())
        importances = (
            self._compute_deviations(values, predicted)
            if by_deviation
            else self._compute_contributions(values, predicted, alternative)
        )
        quartiles = self._quartiles[[predicted, alternative]]
        features = [
            FeatureSummary(self._model.feature_names[index], values[index], quartiles[:, index])
            for index in self._select_features(importances)
        ]
        neighbours = self._find_neighbours(values, predicted, alternative)
        return Explanation(predicted, alternative, neighbours, features)

    def _find_neighbours(self, values: Floats, predicted: int, alternative: int) -> list[int]:
        model = self._model
        point = self._scaler.transform(values[None])[:, self._robust_mask]
        distances = compute_squared_distances(point, self._train_points)[0]
        order: Indices = np.argsort(distances, kind="stable")
        is_same_row = ((model.train_values == values) | np.isnan(values)).all(axis=1)
        order = order[~(is_same_row | model.is_mislabelled)[order]]
        class_codes = model.class_codes[order]
        return [*order[class_codes == predicted][:2], *order[class_codes == alternative][:1]]

    def _compute_contributions(self, values: Floats, predicted: int, alternative: int) -> Floats:
        """Return each feature's term in the discriminant's log odds of `predicted`.

        The term is (x - midpoint of the two class medians) * (difference of the coefficients). It
        is 0 unless x is closer to the predicted class's median, so that the report's values support
        it.
        """
        standardised = self._scaler.standardise_values(values)
        coefficients = self._model.scorers.discriminant.get_coefficients(values, standardised)
        medians = self._quartiles[[predicted, alternative], :, 1]
        predicted_median, alternative_median = self._scaler.standardise_values(medians)
        offsets = standardised - (predicted_median + alternative_median) / 2
        is_closer = offsets * (predicted_median - alternative_median) > 0
        is_closer &= np.isfinite(values + medians[0])
        return offsets * (coefficients[:, predicted] - coefficients[:, alternative]) * is_closer

    def _compute_deviations(self, values: Floats, class_code: int) -> Floats:
        residuals = self._scaler.compute_z_scores(values) - self._class_means[class_code]
        return np.nan_to_num(np.abs(residuals) / self._class_stds[class_code])

    def _select_features(self, importances: Floats) -> list[int]:
        """Select features greedily by positive importance, and skip redundant ones."""
        selected_indices: list[int] = []
        # Ties go to the later column, which prefers a dendrite descriptor to the whole cell's.
        ranking = np.argsort(importances, kind="stable")[::-1]
        for index in ranking[: np.count_nonzero(importances > 0)]:
            column = self._train_standardised[:, index]
            selected = self._train_standardised[:, selected_indices]
            bounds = _MAX_CORRELATION * np.linalg.norm(column) * np.linalg.norm(selected, axis=0)
            if (np.abs(column @ selected) <= bounds).all():
                selected_indices.append(int(index))
            if len(selected_indices) == _MAX_FEATURES:
                break
        return selected_indices
