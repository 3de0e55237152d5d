"""The neuron classifier: two scorers, calibrated out of fold and mixed by a row's proximity.

Near the training data, kernel ridge regression on all features is the more accurate. Far from it,
as another laboratory's neurons are, only the linear discriminant is used, with lower confidence.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from tqdm import tqdm

from celltaxa.array_types import Floats, Indices, Labels, Mask
from celltaxa.errors import InputError, format_examples
from celltaxa.model_selection.calibration import Prior, fit_calibration
from celltaxa.model_selection.folds import assign_stratified_folds, to_folds
from celltaxa.neurons.classifiers.discriminant import DiscriminantScorer
from celltaxa.neurons.classifiers.distances import compute_canonical_order
from celltaxa.neurons.classifiers.kernel_ridge import KernelScorer
from celltaxa.neurons.classifiers.scaling import FeatureScaler

FOLD_COUNT = 5
MAX_CLASSES = 500
# The prediction is argmax(probability / class_size ** exponent). An exponent of 0 minimises the
# error rate, and 1 the balanced error rate.
_NEAR_SIZE_EXPONENT = 0.75
# Far from the training data, class sizes enter the probabilities with this exponent, and the
# prediction divides them out again.
_FAR_SIZE_EXPONENT = 0.5
# Priors on the weights of the kernel score, the discriminant score and the log class size, centred
# near the fit to the neurons of benchmarks/classify.py. The far model has no kernel term.
_NEAR_PRIORS = [Prior(6.0, 3.0, 0), Prior(0.3, 0.3, 0), Prior(0.5, 0.5)]
_FAR_PRIORS = [Prior(1.2, 0.6, 0), Prior(0.5, 0.5)]
_CLASS_OFFSET_STD = 0.5
# These three were selected with each source held out, as in benchmarks/classify_unknown.py.
_EQUAL_WEIGHT_Z_SCORE = 1.25  # The log distance's z-score at which both models have equal weight.
_FAR_SCORE_DAMPING = 0.85
_FAR_NOVEL_PROBABILITY = 0.1
# A label is flagged if its out-of-fold probability is under this multiple of its class's frequency,
# in a class of at least this size. Not tuned.
_MISLABEL_PROBABILITY_RATIO, _MISLABEL_MIN_CLASS_SIZE = 0.1, 5
# Keeps the log finite for duplicates. The mean squared distance between training rows is 1.
_DISTANCE_OFFSET = 0.01


class Prediction(NamedTuple):
    class_codes: Indices
    probabilities: Floats
    """Shape (row_count, class_count)."""
    proximity: Floats
    """The weight of the near model: from 0, far from every training row, to 1."""


class Scores(NamedTuple):
    kernel: Floats
    discriminant: Floats
    log_distances: Floats
    """The log of the mean squared distance to the nearest training rows."""


class Scorers:
    """The feature scaler and both scorers, fitted to the same rows."""

    def __init__(
        self, feature_names: pd.Index, values: Floats, class_codes: Indices, class_count: int
    ) -> None:
        self.scaler = FeatureScaler(values, class_codes)
        self._kernel = KernelScorer(self.scaler.transform(values), class_codes, class_count)
        self.discriminant = DiscriminantScorer(
            feature_names, values, self.scaler.standardise_values(values), class_codes, class_count
        )

    def compute_scores(self, values: Floats) -> Scores:
        kernel_scores, distances = self._kernel.compute_scores(self.scaler.transform(values))
        standardised = self.scaler.standardise_values(values)
        discriminant_scores = self.discriminant.compute_scores(values, standardised)
        return Scores(kernel_scores, discriminant_scores, np.log(distances + _DISTANCE_OFFSET))


class NeuronClassifier:
    """Fitted on construction. The fit is deterministic and independent of the row order."""

    def __init__(self, features: pd.DataFrame, labels: ArrayLike) -> None:
        self.classes, self.class_codes = _encode_labels(labels)
        self.feature_names, self.train_values = features.columns, _to_finite_array(features)
        self.class_sizes = np.bincount(self.class_codes)
        scores = self._compute_out_of_fold_scores()

        # A singleton class is absent from the model that scores its row, so it cannot calibrate.
        calibration_mask = self.class_sizes[self.class_codes] > 1
        terms = self._stack_terms(scores)[:, calibration_mask]
        y_true = self.class_codes[calibration_mask]
        self._near_calibration = fit_calibration(
            terms, y_true, _NEAR_PRIORS, offset_std=_CLASS_OFFSET_STD
        )
        self._far_scale = (
            _FAR_SCORE_DAMPING * fit_calibration(terms[1:], y_true, _FAR_PRIORS).weights[0]
        )
        # Each class gets one pseudo-observation at the overall mean, and the variance one of 1.
        log_distances = scores.log_distances
        distance_sums = np.bincount(self.class_codes, log_distances) + log_distances.mean()
        self._distance_means = distance_sums / (self.class_sizes + 1)
        sum_of_squares = np.square(log_distances - self._distance_means[self.class_codes]).sum()
        self._distance_std = np.sqrt((sum_of_squares + 1) / (calibration_mask.sum() + 1))

        self.out_of_fold = self._combine_scores(scores)
        """The cross-validated prediction for each training row."""
        self.is_mislabelled = self._find_mislabelled_rows()
        """The training rows that cross-validation contradicts. `scorers` is fitted without them."""
        self.scorers = self._fit_scorers(~self.is_mislabelled)

    def predict(self, features: pd.DataFrame) -> Prediction:
        return self._combine_scores(self.scorers.compute_scores(_to_finite_array(features)))

    def _fit_scorers(self, rows: Indices | Mask) -> Scorers:
        return Scorers(
            self.feature_names, self.train_values[rows], self.class_codes[rows], len(self.classes)
        )

    def _compute_out_of_fold_scores(self) -> Scores:
        values, class_codes = self.train_values, self.class_codes
        order = compute_canonical_order(FeatureScaler(values, class_codes).transform(values))
        folds = to_folds(assign_stratified_folds(class_codes, FOLD_COUNT, order))
        fold_scores = [
            self._fit_scorers(train).compute_scores(values[test])
            for train, test in tqdm(folds, unit="fold", delay=2, disable=None)
        ]
        row_order = np.argsort(np.concatenate([test for _, test in folds]))
        fields = zip(*fold_scores, strict=True)
        return Scores(*(np.concatenate(arrays)[row_order] for arrays in fields))

    def _stack_terms(self, scores: Scores) -> Floats:
        """Return the terms of the calibration, of shape (3, row_count, class_count)."""
        log_sizes = np.log(self.class_sizes)
        return np.stack(np.broadcast_arrays(scores.kernel, scores.discriminant, log_sizes))

    def _combine_scores(self, scores: Scores) -> Prediction:
        """Mix the models: P = w * P_near + (1 - w) * P_far, with w = (1 - tanh(z - 1.25)) / 2.

        z is the z-score of the row's log distance, within the class that the discriminant predicts.
        """
        sizes = self.class_sizes
        distance_means = self._distance_means[scores.discriminant.argmax(axis=1)]
        z_scores = (scores.log_distances - distance_means) / self._distance_std
        proximity = (1 - np.tanh(z_scores - _EQUAL_WEIGHT_Z_SCORE)) / 2
        near = self._near_calibration.predict_proba(self._stack_terms(scores))
        far = softmax(
            self._far_scale * scores.discriminant + _FAR_SIZE_EXPONENT * np.log(sizes), axis=1
        )
        far *= 1 - _FAR_NOVEL_PROBABILITY
        probabilities = far + proximity[:, None] * (near - far)
        # The singleton fraction estimates the probability of an unseen class (Good 1953), unless
        # equal class sizes show that the labels were sampled per class.
        probabilities *= 1 - np.mean(sizes[self.class_codes] == 1) * (1 - sizes.min() / sizes.max())
        exponents = _FAR_SIZE_EXPONENT + proximity * (_NEAR_SIZE_EXPONENT - _FAR_SIZE_EXPONENT)
        predicted_codes = (probabilities / sizes ** exponents[:, None]).argmax(axis=1)
        return Prediction(predicted_codes, probabilities, proximity)

    def _find_mislabelled_rows(self) -> Mask:
        y_true, sizes = self.class_codes, self.class_sizes[self.class_codes]
        label_probabilities = self.out_of_fold.probabilities[np.arange(len(y_true)), y_true]
        is_flagged = label_probabilities < _MISLABEL_PROBABILITY_RATIO * sizes / len(y_true)
        is_flagged &= self.out_of_fold.class_codes != y_true
        # If half of a class is flagged, the class is hard to separate rather than mislabelled.
        is_minority = 2 * np.bincount(y_true, is_flagged)[y_true] < sizes
        return is_flagged & is_minority & (sizes >= _MISLABEL_MIN_CLASS_SIZE)


def predict(train: ArrayLike, labels: ArrayLike, test: ArrayLike, seed: int = 0) -> Labels:
    """Fit on `train` and return the labels of `test`. NaN is allowed, and `seed` is unused."""
    model = NeuronClassifier(pd.DataFrame(train), labels)
    return model.classes[model.predict(pd.DataFrame(test)).class_codes]


def _encode_labels(labels: ArrayLike) -> tuple[Labels, Indices]:
    classes, class_codes = np.unique(np.asarray(labels), return_inverse=True)
    if len(classes) < 2:
        raise InputError(
            "Two or more classes are needed among the neurons that could be measured. "
            f"Found {format_examples(classes) or 'none'}."
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"The labels have {len(classes):,} classes ({format_examples(classes)}), over the "
            f"limit of {MAX_CLASSES}. Check --label-column."
        )
    return classes, class_codes


def _to_finite_array(table: pd.DataFrame) -> Floats:
    """Return the values as floats, with NaN for infinity."""
    values = table.to_numpy(float)
    return np.where(np.isfinite(values), values, np.nan)
