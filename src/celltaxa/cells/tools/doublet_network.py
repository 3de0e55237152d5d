"""A one-hidden-layer network that separates simulated doublets from observed cells.

It is implemented in NumPy: importing a library takes longer than the fit, and the loss must allow
for doublets among the observed cells (positive-unlabelled learning).
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import expit

from celltaxa.array_types import Floats, Indices
from celltaxa.cells.preprocessing.neighbors import diffuse_values

# Tuned on the design studies of benchmarks/doublets.py.
_HIDDEN_SIZE, _STEPS_PER_ROUND, _BATCH_SIZE, _ROUND_COUNT = 128, 200, 128, 3
_LEARNING_RATE = 0.03
_FIRST_MOMENT_RATE, _SECOND_MOMENT_RATE = 0.1, 0.01  # Adam's 1 - beta1 and 1 - beta2.
_MIN_WEIGHT_DECAY, _WEIGHT_DECAY_SCALE = 3e-4, 1.5  # Weight decay is the scale / cell_count.
_MIN_LOG_RATIO, _SUSPECT_LOG_RATIO = -6, -1.1
_DOUBLET_RATE = 0.02  # Among the cells that are retained as singlets.


def fit_doublet_network(
    cells: Floats, doublets: Floats, transition_matrix: sparse.csr_array, class_codes: Indices
) -> Callable[[Floats], Floats]:
    """Return f(x) = relu(x @ W1) @ w2, which estimates log p(x | doublet) / p(x | singlet).

    Training uses Adam (Kingma and Ba 2015). Each round after the first excludes suspected doublets.
    """
    rng, feature_count = np.random.default_rng(0), cells.shape[1]
    hidden = rng.standard_normal((feature_count, _HIDDEN_SIZE), np.float32) / feature_count**0.5
    output = np.zeros(_HIDDEN_SIZE, np.float32)
    layers, step_count = (hidden, output), _ROUND_COUNT * _STEPS_PER_ROUND
    moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in layers]
    weight_decay = max(_MIN_WEIGHT_DECAY, _WEIGHT_DECAY_SCALE / len(cells))

    def compute_log_ratio(features: Floats) -> Floats:
        return np.maximum(features @ hidden, 0) @ output

    for first_step in range(0, step_count, _STEPS_PER_ROUND):
        singlets: Indices = np.arange(len(cells))
        if first_step:
            singlets = _select_singlets(compute_log_ratio(cells), transition_matrix, class_codes)
        shape = _STEPS_PER_ROUND, _BATCH_SIZE
        batches = zip(rng.choice(singlets, shape), rng.choice(len(doublets), shape), strict=True)
        for step, (observed, simulated) in enumerate(batches, start=first_step + 1):
            gradients = _compute_gradients(
                np.vstack([cells[observed], doublets[simulated]]), *layers
            )
            bias_correction = (1 - (1 - _SECOND_MOMENT_RATE) ** step) ** 0.5
            rate = _LEARNING_RATE * (1 - step / step_count) * bias_correction
            for layer, gradient, (mean, square) in zip(layers, gradients, moments, strict=True):
                gradient += weight_decay * layer
                mean += _FIRST_MOMENT_RATE * (gradient - mean)
                square += _SECOND_MOMENT_RATE * (gradient**2 - square)
                layer -= rate * mean / (np.sqrt(square) + 1e-8)
    return compute_log_ratio


def _compute_gradients(batch: Floats, hidden: Floats, output: Floats) -> tuple[Floats, Floats]:
    """Differentiate the logistic loss of a batch of observed cells, then simulated doublets."""
    activations = np.maximum(batch @ hidden, 0)
    logits = activations @ output
    residuals = expit(logits)
    residuals[:_BATCH_SIZE] -= expit(logits[:_BATCH_SIZE] + np.log(_DOUBLET_RATE))
    residuals[_BATCH_SIZE:] -= 1
    residuals /= len(residuals)
    return (batch.T * residuals) @ (activations > 0) * output, activations.T @ residuals


def _select_singlets(
    log_ratios: Floats, transition_matrix: sparse.csr_array, class_codes: Indices
) -> Indices:
    """Return the cells outside any neighbourhood with a high mean log ratio.

    Doublets of one pair of types form a cluster, which would otherwise be learnt as singlets. A
    class that is mostly suspect is retained: it is a real type between two others.
    """
    smoothed = diffuse_values(np.clip(log_ratios, _MIN_LOG_RATIO, 0), transition_matrix, 2)
    is_suspect = smoothed > max(_SUSPECT_LOG_RATIO, float(np.median(smoothed)))
    is_suspect_class = 2 * np.bincount(class_codes + 1, is_suspect) > np.bincount(class_codes + 1)
    return np.flatnonzero(~is_suspect | (is_suspect_class[class_codes + 1] & (class_codes >= 0)))
