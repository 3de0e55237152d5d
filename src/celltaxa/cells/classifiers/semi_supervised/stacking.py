"""Stack the learners' scores by cross-validation, and detect mislabelled cells."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from celltaxa.array_types import Floats, Indices, Mask
from celltaxa.cells.chunks import split_range
from celltaxa.cells.classifiers.linear import compute_logits, fit_logistic_regression
from celltaxa.cells.classifiers.parameters import load_parameters
from celltaxa.cells.classifiers.semi_supervised.learners import (
    Learner,
    RandomLabelsLearner,
    SelectedLabelsLearner,
)
from celltaxa.cells.preprocessing.embedding import Embedding
from celltaxa.cells.preprocessing.pca import normalize_l2
from celltaxa.model_selection.calibration import Calibration, fit_calibration
from celltaxa.model_selection.folds import assign_stratified_folds, compute_rank_in_class

_FOLD_COUNT = 5
# These bound time and memory. A linear model of a hundred features gains little from more cells.
_MAX_TRAIN_SIZE = 10_000
_MAX_CALIBRATION_SIZE = 5000
_CHUNK_SIZE = 20_000
_LABEL_NOISE = 0.01  # Assumed, so that a few wrong labels do not flatten all probabilities.
_MISLABEL_PROBABILITY = 0.03  # Tuned: flags 90% of wrong labels and 1% of correct ones.
# Tuned: cosine margin times the class's label count, for selected and for random labels.
_MISLABEL_MARGINS = (1.2, 0.5)
# Tuned: the normalised Hellinger distance of random labels from the class proportions, and of
# selected labels from equal counts.
_RANDOM_LABEL_DISTANCE, _SELECTED_LABEL_DISTANCE = 2.0, 0.4


@dataclass(frozen=True)
class StackedPrediction:
    probabilities: Floats
    """Out-of-fold for a labelled cell, unless it is the only one of its class."""
    is_mislabelled: Mask
    representativeness: float
    """From 0 for equal label counts to 1 for counts in proportion to the class sizes."""


def predict_stacked(embedding: Embedding, class_codes: Indices) -> StackedPrediction:
    """Return the mixture of both learners, weighted by the labels' representativeness.

    `class_codes` are consecutive from 0, with -1 for an unlabelled cell.
    """
    labelled, class_count = np.flatnonzero(class_codes >= 0), class_codes.max() + 1
    probabilities = np.zeros((len(class_codes), class_count), np.float32)
    is_mislabelled = np.zeros(len(class_codes), bool)
    if class_count == 1:
        return StackedPrediction(probabilities + 1, is_mislabelled, 0.0)
    representativeness = _estimate_representativeness(embedding, class_codes)
    learners: list[tuple[float, Learner]] = []
    if representativeness > 0:
        learners.append((representativeness, RandomLabelsLearner(embedding)))
    if representativeness < 1:
        learners.append((1 - representativeness, SelectedLabelsLearner(embedding)))

    # A wrong label can make correct ones look wrong, so the second pass trains without it.
    for _ in range(2):
        train_codes, previous = np.where(is_mislabelled, -1, class_codes), is_mislabelled
        validations = [_cross_validate(learner, labelled, train_codes) for _, learner in learners]
        probabilities[labelled] = sum(
            weight * out_of_fold
            for (weight, _), (out_of_fold, _) in zip(learners, validations, strict=True)
        )
        is_mislabelled = is_mislabelled.copy()
        is_mislabelled[labelled] = _flag_mislabelled_cells(
            embedding.features[labelled],
            class_codes[labelled],
            probabilities[labelled],
            representativeness,
        )
        if np.array_equal(is_mislabelled, previous):
            break

    trusted = np.flatnonzero((class_codes >= 0) & ~is_mislabelled)
    train, unlabelled = _subsample_cells(trusted, class_codes), np.flatnonzero(class_codes < 0)
    for (weight, learner), (_, calibration) in zip(learners, validations, strict=True):
        scorer = learner.fit(train, class_codes[train], np.bincount(class_codes[trusted]))
        for row_slice in split_range(len(unlabelled), _CHUNK_SIZE):
            cells = unlabelled[row_slice]
            probabilities[cells] += weight * calibration.predict_proba(scorer(cells))
    return StackedPrediction(probabilities, is_mislabelled, representativeness)


def _estimate_representativeness(embedding: Embedding, class_codes: Indices) -> float:
    """Compare the label counts' Hellinger distances from equal counts and from predicted sizes.

    Each squared distance is divided by its expectation for a random sample.
    """
    labelled = np.flatnonzero(class_codes >= 0)
    counts, train = np.bincount(class_codes[labelled]), _subsample_cells(labelled, class_codes)
    model = fit_logistic_regression(embedding.features[train], class_codes[train], len(counts))
    y_pred = compute_logits(model, embedding.features[: embedding.sketch_size]).argmax(axis=1)
    expected = (len(counts) - 1) / (4 * counts.sum())
    from_equal, from_sizes = (
        np.sum((np.sqrt(counts / counts.sum()) - np.sqrt(sizes / sizes.sum())) ** 2) / expected
        for sizes in (np.ones(len(counts)), np.bincount(y_pred, minlength=len(counts)))
    )
    excess = max(from_sizes - _RANDOM_LABEL_DISTANCE, 0) + _SELECTED_LABEL_DISTANCE
    return float(np.clip(2 * from_equal / (from_equal + excess) - 0.5, 0, 1))


def _subsample_cells(cells: Indices, class_codes: Indices) -> Indices:
    class_quota = _MAX_TRAIN_SIZE // (class_codes[cells].max() + 1)
    return cells[compute_rank_in_class(class_codes[cells]) <= class_quota]


def _cross_validate(
    learner: Learner, cells: Indices, class_codes: Indices
) -> tuple[Floats, Calibration]:
    """Return out-of-fold probabilities of `cells`. Those with code -1 are never trained on."""
    codes, priors = class_codes[cells], load_parameters("semi_supervised").stacking_priors
    counts, folds = np.bincount(codes[codes >= 0]), assign_stratified_folds(codes + 1, _FOLD_COUNT)
    is_singleton = (codes >= 0) & (counts[codes] == 1)
    folds[is_singleton] = folds[~is_singleton].min(initial=_FOLD_COUNT)
    terms = np.empty((len(priors[learner.name]), len(cells), len(counts)), np.float32)
    for fold in np.unique(folds):
        train_mask = (codes >= 0) & (is_singleton | (folds != fold))
        train = _subsample_cells(cells[train_mask], class_codes)
        scorer = learner.fit(train, class_codes[train], counts)
        terms[:, folds == fold] = scorer(cells[folds == fold])
    held_out = np.flatnonzero((codes >= 0) & ~is_singleton)[:_MAX_CALIBRATION_SIZE]
    label_noise = _LABEL_NOISE + 1 / len(cells)  # Allows for one wrong label among few.
    calibration = fit_calibration(
        terms[:, held_out], codes[held_out], priors[learner.name], label_noise=label_noise
    )
    return calibration.predict_proba(terms), calibration


def _flag_mislabelled_cells(
    features: Floats, class_codes: Indices, probabilities: Floats, representativeness: float
) -> Mask:
    """Flag labels of low out-of-fold probability on cells nearer to another class's centroid.

    Few labels can miss a subpopulation of their class, so the required margin is inversely
    proportional to their count. Each class retains one label.
    """
    rows, counts = np.arange(len(class_codes)), np.bincount(class_codes)
    suspects = np.flatnonzero(probabilities[rows, class_codes] < _MISLABEL_PROBABILITY)
    sums = sparse.csr_array((np.ones(len(rows), np.float32), (class_codes, rows))) @ features
    points, codes = features[suspects], class_codes[suspects]
    predicted_centroids = normalize_l2(sums[probabilities[suspects].argmax(axis=1)])
    margins = np.sum(points * (predicted_centroids - normalize_l2(sums[codes] - points)), axis=1)
    order = np.argsort(-margins, kind="stable")
    min_margins = np.interp(representativeness, (0, 1), _MISLABEL_MARGINS) / counts[codes[order]]
    is_removable = compute_rank_in_class(codes[order]) < counts[codes[order]] - 1
    return np.isin(rows, suspects[order[(margins[order] > min_margins) & is_removable]])
