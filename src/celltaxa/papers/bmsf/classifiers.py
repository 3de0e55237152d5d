"""The three classifiers of the BMSF paper, which gives no hyperparameters.

Imputation, scaling and fitting use the training rows alone. Each returns a label for each test row.
"""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier

from celltaxa.feature_selection.range_scaling import scale_train_test
from celltaxa.feature_selection.svc.tuned import fit_predict_svc


def predict_naive_bayes(
    train_features: ArrayLike, train_labels: ArrayLike, test_features: ArrayLike, seed: int
) -> np.ndarray:
    """Fit Gaussian naive Bayes, which is deterministic and ignores `seed`."""
    train_features, test_features = scale_train_test(train_features, test_features)
    return GaussianNB().fit(train_features, train_labels).predict(test_features)


def predict_bpnn(
    train_features: ArrayLike,
    train_labels: ArrayLike,
    test_features: ArrayLike,
    seed: int,
    hidden_units: int = 20,
    penalty: float = 0.1,
    iterations: int = 200,
) -> np.ndarray:
    """Fit a back-propagation neural network with one tanh hidden layer, by L-BFGS."""
    train_features, test_features = scale_train_test(train_features, test_features)
    network = MLPClassifier(
        (hidden_units,),
        "tanh",
        solver="lbfgs",
        alpha=penalty,
        max_iter=iterations,
        random_state=seed,
    )
    # Stopping at `iterations` is intended.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(train_features, train_labels).predict(test_features)


def predict_svc(
    train_features: ArrayLike,
    train_labels: ArrayLike,
    test_features: ArrayLike,
    seed: int,
    **settings: Any,
) -> np.ndarray:
    """Fit an RBF SVC whose C and gamma are tuned by cross-validation."""
    return fit_predict_svc(train_features, train_labels, test_features, seed, **settings)
