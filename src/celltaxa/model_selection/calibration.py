"""Calibrate decision scores on held-out items: P = softmax(sum_k w_k * terms[k] + offsets).

One term is temperature scaling (Guo et al. 2017), and several are stacking (Wolpert 1992). Each
weight has a Gaussian prior, which regularises the fit when labels are few.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from celltaxa.array_types import Floats, Indices


class Prior(NamedTuple):
    """A Gaussian prior on one weight, truncated below at `minimum`."""

    mean: float
    std: float
    minimum: float = -np.inf


class Calibration(NamedTuple):
    weights: Floats
    """Shape (term_count,)."""
    offsets: Floats
    """Shape (class_count,)."""

    def predict_proba(self, terms: Floats) -> Floats:
        """Map (term_count, item_count, class_count) to (item_count, class_count)."""
        return softmax(np.tensordot(self.weights, terms, 1) + self.offsets, axis=-1)


def fit_calibration(
    terms: Floats,
    y_true: Indices,
    priors: list[Prior],
    *,
    offset_std: float = 0.0,
    label_noise: float = 0.0,
) -> Calibration:
    """Maximise sum(log(P[y_true] + label_noise / class_count)) + log prior, by L-BFGS.

    The offsets have the prior N(0, offset_std), so by default they are 0. `label_noise` is the
    fraction of labels that may be wrong: it stops a few from flattening all probabilities.
    """
    from scipy.optimize import minimize  # Slow to import, and `predict_proba` does not need it.

    term_count, _, class_count = terms.shape
    means, stds, minima = np.array([*priors, *[Prior(0.0, offset_std)] * class_count]).T
    rows, floor = np.arange(len(y_true)), max(label_noise / class_count, 1e-300)

    def build_calibration(z_scores: Floats) -> Calibration:
        return Calibration(*np.split(means + z_scores * stds, [term_count]))

    def compute_loss(z_scores: Floats) -> tuple[float, Floats]:
        residuals = build_calibration(z_scores).predict_proba(terms)
        likelihoods = residuals[rows, y_true]
        residuals[rows, y_true] -= 1
        residuals *= (likelihoods / (likelihoods + floor))[:, None]
        gradient = np.r_[np.tensordot(terms, residuals, 2), residuals.sum(axis=0)]
        loss = z_scores @ z_scores / 2 - np.log(likelihoods + floor).sum()
        return loss, z_scores + gradient * stds

    with np.errstate(divide="ignore"):
        bounds = [(bound, None) for bound in (minima - means) / stds]
    return build_calibration(
        minimize(compute_loss, np.zeros(len(means)), jac=True, bounds=bounds).x
    )
