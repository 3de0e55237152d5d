"""Novelty detection: from novelty features to the probability that a cell's type has no class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from celltaxa.array_types import Floats

_HAZARD_RANGE = (0.02, 4.0)  # Values outside this range change no prediction.
_SIGMOID_SLOPE = 2.5  # Tuned by calibration error. Values from 2 to 4 perform alike.
# Tuned.
_CLEAR_NOVELTY_SCORE = 1.5
_UNKNOWN_FRACTION_RANGE = (0.15, 0.4)
_UNCOVERED_SLOPE = 2


@dataclass(frozen=True)
class NoisyOrNovelty:
    """The model for a reference or markers: a noisy-OR of logistic regressions (Pearl 1988).

    Its three terms are: the cells fit their class poorly; other, distinct cells of the query fit
    that class better; and the whole query is from another tissue.
    """

    coefficients: Sequence[Sequence[float]]
    """For each term, one coefficient for each feature, then the intercept."""
    midpoint: float
    """The score at which the probability is 0.5."""
    threshold: float
    """The score above which a cell is unknown. About 4% of known cells exceed it."""

    def score_groups(self, blocks: Sequence[Floats]) -> Floats:
        """Return log(exp(h) - 1), where h = sum_k log(1 + exp(blocks[k] @ w_k + b_k))."""
        terms = zip(blocks, self.coefficients, strict=True)
        hazard = sum(np.logaddexp(0, x @ weights[:-1] + weights[-1]) for x, weights in terms)
        return np.log(np.expm1(np.clip(hazard, *_HAZARD_RANGE)))

    def compute_probability(self, scores: Floats, unseen_class_rate: float = 0.0) -> Floats:
        """Return a sigmoid of `scores`, at least 0.5 above `threshold`.

        The sigmoid corrects for the prior: novel types are rarer in use than in the fitted trials.
        """
        probabilities = 1 / (1 + np.exp(_SIGMOID_SLOPE * (self.midpoint - scores)))
        return np.where(scores > self.threshold, np.maximum(probabilities, 0.5), probabilities)


@dataclass(frozen=True)
class LinearNovelty:
    """The model for labels on the query: a logistic regression on one block of features."""

    coefficients: Sequence[float]
    probability_coefficients: Sequence[float]
    """Of the columns of `build_probability_features`."""
    threshold: float = 0.0

    def score_groups(self, blocks: Sequence[Floats]) -> Floats:
        return blocks[0] @ np.array(self.coefficients, np.float32)

    def compute_probability(self, scores: Floats, unseen_class_rate: float) -> Floats:
        """Return the fitted sigmoid, which assumes that the labels cover most cells.

        As the unknown fraction grows, as when the labels name one new type beside a reference, it
        is blended into a sigmoid that is 0.5 at the threshold.
        """
        features = build_probability_features(scores, unseen_class_rate)
        fitted = expit(features @ np.array(self.probability_coefficients, np.float32))
        unknown_fraction = np.mean(scores > self.threshold)
        weight = np.float32(np.interp(unknown_fraction, _UNKNOWN_FRACTION_RANGE, (0, 1)))
        return fitted + weight * (expit(_UNCOVERED_SLOPE * scores) - fitted)


def build_probability_features(scores: Floats, unseen_class_rate: float) -> Floats:
    """Return [score, log(prior), 1] for each cell. The prior adds the clearly novel fraction."""
    prior = unseen_class_rate + np.mean(scores > _CLEAR_NOVELTY_SCORE)
    return np.stack(np.broadcast_arrays(scores, np.log(prior), 1), axis=1, dtype=np.float32)
