import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from celltaxa.model_selection.calibration import Prior, fit_calibration


def draw_terms(weights, offsets, item_count=6000):
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(len(weights), item_count, len(offsets)))
    probabilities = softmax(np.tensordot(weights, terms, 1) + offsets, axis=1)
    return terms, (probabilities.cumsum(axis=1) < rng.random((item_count, 1))).sum(axis=1)


def test_calibration_recovers_weights_and_offsets():
    terms, codes = draw_terms([2.0, -0.5], [0.6, 0.0, -0.6])
    fitted = fit_calibration(terms, codes, [Prior(0, 5)] * 2, offset_std=5)
    assert fitted.weights == pytest.approx([2.0, -0.5], abs=0.1)
    assert fitted.offsets == pytest.approx([0.6, 0.0, -0.6], abs=0.1)
    bounded = fit_calibration(terms, codes, [Prior(1, 5, minimum=0)] * 2)
    assert bounded.weights[1] == pytest.approx(0)
    assert not bounded.offsets.any()


def test_calibration_without_items_returns_prior_means():
    fitted = fit_calibration(np.zeros((2, 0, 3)), np.zeros(0, int), [Prior(7, 3), Prior(0.5, 1)])
    assert fitted.weights.tolist() == [7, 0.5]


def test_label_noise_prevents_flattened_probabilities():
    terms, codes = draw_terms([12.0], [0, 0, 0])
    codes[:60] = (codes[:60] + 1) % 3
    assert fit_calibration(terms, codes, [Prior(5, 5)]).weights[0] < 9
    assert fit_calibration(terms, codes, [Prior(5, 5)], label_noise=0.01).weights[0] > 10.5


def test_two_class_calibration_matches_scikit_learn():
    rng = np.random.default_rng(1)
    features = rng.normal(size=(80, 3))
    y_true = (features @ [1, -2, 0] + rng.logistic(size=80) > 0).astype(int)
    expected = LogisticRegression(C=0.25, fit_intercept=False, tol=1e-8).fit(features, y_true)
    terms = np.stack([np.zeros_like(features.T), features.T], axis=2)
    weights = fit_calibration(terms, y_true, [Prior(0, 0.5)] * 3).weights
    assert weights == pytest.approx(expected.coef_[0], abs=1e-3)
