"""Smooth decision scores over the kNN graph."""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from celltaxa.array_types import Floats
from celltaxa.cells.preprocessing.neighbors import diffuse_values

# Tuned on the design pairs of docs/measurements.md.
_ITERATION_COUNT = 3
_NEIGHBOR_PRIOR_WEIGHT = 2.0
_MIN_PRIOR = 0.01


def add_neighbor_prior(scores: Floats, transition_matrix: sparse.csr_array) -> Floats:
    """Iterate S = scores + w * log(T @ T @ softmax(S) + _MIN_PRIOR): mean-field inference.

    The prior dominates in a low-count cell, while a deep cell of a rare type can override it.
    """
    posterior = scores
    for _ in range(_ITERATION_COUNT):
        prior = diffuse_values(softmax(posterior, axis=1), transition_matrix, 2)
        log_prior = np.log(prior + np.float32(_MIN_PRIOR))
        posterior = scores + np.float32(_NEIGHBOR_PRIOR_WEIGHT) * log_prior
    return posterior
