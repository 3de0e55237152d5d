"""Linear classifiers. A model has shape (feature_count + 1, class_count), intercepts last."""

import numpy as np
from scipy.special import softmax

from celltaxa.array_types import Floats, Indices

# Tuned.
_L2_PENALTY = 0.04
_MAX_ITERATIONS = 50
_EM_ITERATIONS = 5
_UNLABELLED_WEIGHT = 0.5
_SHRINKAGE = 1.0
_MEAN_CURVATURE = 0.05  # A typical p * (1 - p), for preconditioning.


def compute_logits(model: Floats, features: Floats) -> Floats:
    """Return features @ W + b, for one model or a stack of models."""
    return features @ model[..., :-1, :] + model[..., -1:, :]


def fit_logistic_regression(features: Floats, class_codes: Indices, class_count: int) -> Floats:
    """Minimise class-balanced cross-entropy + _L2_PENALTY / 2 * |W|^2, by preconditioned L-BFGS.

    This equals scikit-learn's LogisticRegression on [features, 1], whose import takes longer than
    all fits of a typical run: see benchmarks/logistic_regression.py.
    """
    from scipy.optimize import minimize  # Slow to import, and label transfer does not need it.

    rows = np.arange(len(class_codes))
    design = np.column_stack([features, np.ones(len(class_codes))])
    weights = len(class_codes) / class_count / np.bincount(class_codes)[class_codes, None]
    eigenvalues, preconditioner = np.linalg.eigh(design.T @ (design * weights))
    curvature = _MEAN_CURVATURE * eigenvalues + _L2_PENALTY
    preconditioner /= np.sqrt(curvature)
    design, penalty = (design @ preconditioner).astype(np.float32), _L2_PENALTY / curvature[:, None]
    weighted_design = (design * weights).astype(np.float32)

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        model = parameters.reshape(-1, class_count)
        # Shape (class_count, cell_count), since NumPy reduces slowly along a short last axis.
        logits = model.T.astype(np.float32) @ design.T
        logits -= logits.max(axis=0)
        residuals = np.exp(logits)
        normalizers = residuals.sum(axis=0)
        log_losses = np.log(normalizers) - logits[class_codes, rows]
        residuals /= normalizers
        residuals[class_codes, rows] -= 1
        loss = np.sum(penalty * model**2) / 2 + log_losses @ weights[:, 0]
        return loss, ((residuals @ weighted_design).T + penalty * model).ravel()

    initial = np.zeros(len(preconditioner) * class_count)
    options = {"maxiter": _MAX_ITERATIONS, "ftol": 1e-5}
    solution = minimize(compute_loss, initial, jac=True, method="L-BFGS-B", options=options).x
    return (preconditioner @ solution.reshape(-1, class_count)).astype(np.float32)


def fit_semi_supervised_lda(
    features: Floats, class_codes: Indices, unlabelled: Floats, initial_model: Floats
) -> Floats:
    """Run EM for a Gaussian mixture with one shrunken covariance matrix (McLachlan 1975).

    The labelled `features` identify the classes, and the `unlabelled` ones refine the covariance.
    """
    one_hot = np.eye(initial_model.shape[1], dtype=np.float32)[class_codes]
    scatter = features.T @ features + _UNLABELLED_WEIGHT * (unlabelled.T @ unlabelled)
    model = initial_model
    for _ in range(_EM_ITERATIONS):
        responsibilities = _UNLABELLED_WEIGHT * softmax(compute_logits(model, unlabelled), axis=1)
        sizes = one_hot.sum(axis=0) + responsibilities.sum(axis=0)
        means = (features.T @ one_hot + unlabelled.T @ responsibilities) / sizes
        model = build_lda_model(means, (scatter - (means * sizes) @ means.T) / sizes.sum())
    return model


def build_lda_model(means: Floats, covariance: Floats, shrinkage: float = _SHRINKAGE) -> Floats:
    """Return W = (covariance + r I)^-1 means and b = -diag(means.T W) / 2.

    `means` has shape (feature_count, class_count), and r is `shrinkage` times the mean variance.
    """
    ridge = (shrinkage * np.trace(covariance) + 0.01) / len(covariance)
    slopes = np.linalg.solve(covariance + ridge * np.eye(len(covariance)), means)
    return np.vstack([slopes, -0.5 * np.sum(means * slopes, axis=0)]).astype(np.float32)
