"""Fit the score scale and the noisy-OR novelty model of label transfer or marker scoring."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, softmax
from transfer_trials import Trial

from celltaxa.cells.classifiers.novelty import NoisyOrNovelty
from celltaxa.cells.classifiers.parameters import Parameters

DECIMALS = 2
FALSE_UNKNOWN_RATE = 0.04
# Each kind of trial's weight in the novelty model's likelihood, and its assumed frequency in use.
KIND_WEIGHTS = {"whole": 3, "lacking": 1, "pure": 0.6, "few": 0.3, "new": 0.3, "foreign": 1.5}
KIND_PRIORS = {"whole": 1, "lacking": 0.2, "pure": 0.05, "few": 0.05, "new": 0.01, "foreign": 0.1}
KNOWN_CELL_WEIGHT = 2
MIN_CELL_COUNT = 10  # A trial with fewer known or novel cells has proportionally less weight.
L2_PENALTY = 0.5
INITIAL_INTERCEPT = -3.0
PROBABILITY_FLOOR = 1e-3


def fit_noisy_or_parameters(trials: list[Trial]) -> Parameters:
    """Fit the coefficients, then the threshold and the midpoint, each rounded to `DECIMALS`."""
    trial_blocks = (trial.output.novelty_features.blocks for trial in trials)
    blocks = [np.vstack(term_blocks) for term_blocks in zip(*trial_blocks, strict=True)]
    # In `whole` trials, a type that the reference lacks is often a subtype of one that it has.
    coefficients = _fit_coefficients(
        blocks,
        _compute_group_weights(trials, "is_novel", KIND_WEIGHTS | {"whole": 0}),
        KNOWN_CELL_WEIGHT * _compute_group_weights(trials, "is_known", KIND_WEIGHTS),
    )
    # The midpoint is fitted with a threshold of 0.
    model = NoisyOrNovelty(coefficients, midpoint=0.0, threshold=0.0)
    scores = model.score_groups(blocks)
    novel_weights = _compute_group_weights(trials, "is_novel", KIND_PRIORS, of_all_cells=True)
    known_weights = _compute_group_weights(trials, "is_known", KIND_PRIORS, of_all_cells=True)

    def compute_brier_score(midpoint: float) -> float:
        probabilities = replace(model, midpoint=midpoint).compute_probability(scores)
        return novel_weights @ (1 - probabilities) ** 2 + known_weights @ probabilities**2

    midpoint = minimize_scalar(compute_brier_score, bounds=(-3, 3)).x
    weights = _compute_group_weights(trials, "is_known", {"lacking": 1})
    quantile = np.quantile(scores, 1 - FALSE_UNKNOWN_RATE, weights=weights, method="inverted_cdf")
    scale = _fit_score_scale([trial for trial in trials if trial.kind == "whole"])
    midpoint, threshold, scale = (round(float(x), DECIMALS) for x in (midpoint, quantile, scale))
    return Parameters(NoisyOrNovelty(coefficients, midpoint, threshold), scale)


def _compute_group_weights(
    trials: list[Trial],
    mask_name: Literal["is_known", "is_novel"],
    kind_weights: dict[str, float],
    of_all_cells: bool = False,
) -> np.ndarray:
    """Return each metacell's number of masked cells, times the weight of its trial's kind.

    The number is a fraction of the trial's masked cells, or with `of_all_cells` of all its cells.
    """
    weights = []
    for trial in trials:
        mask = getattr(trial, mask_name)
        counts = np.bincount(trial.output.novelty_features.group_codes, mask)
        total = len(mask) if of_all_cells else max(counts.sum(), MIN_CELL_COUNT)
        weights.append(kind_weights.get(trial.kind, 0) * counts / total)
    return np.concatenate(weights)


def _fit_coefficients(
    blocks: Sequence[np.ndarray], novel_weights: np.ndarray, known_weights: np.ndarray
) -> list[list[float]]:
    """Minimise known_weights @ h - novel_weights @ log(1 - exp(-h)) + L2_PENALTY / 2 * |w|^2.

    h = sum_k log(1 + exp(z_k @ w_k + b_k)), where z_k is `blocks[k]`, standardised. The result has
    each term's coefficients on the original scale, then its intercept.
    """
    designs = [np.c_[(x - x.mean(axis=0)) / x.std(axis=0), np.ones(len(x))] for x in blocks]
    split_indices = np.cumsum([design.shape[1] for design in designs])[:-1]
    penalties = np.concatenate([[L2_PENALTY] * x.shape[1] + [0] for x in blocks])

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logits = [x @ w for x, w in zip(designs, np.split(parameters, split_indices), strict=True)]
        hazard = sum(np.logaddexp(0, logit) for logit in logits) + PROBABILITY_FLOOR
        derivative = known_weights - novel_weights / np.expm1(hazard)
        gradient = [derivative * expit(logit) @ x for logit, x in zip(logits, designs, strict=True)]
        loss = known_weights @ hazard - novel_weights @ np.log(-np.expm1(-hazard))
        loss += penalties @ parameters**2 / 2
        return loss, np.concatenate(gradient) + penalties * parameters

    # The last term detects another tissue. Its initial values and its upper bound of 0 stop it from
    # converging to a copy of the first term.
    initial = np.where(penalties, 0, INITIAL_INTERCEPT)
    is_last_term = np.arange(len(penalties)) >= split_indices[-1]
    initial[is_last_term] = 2 * initial[is_last_term] - 1
    bounds = [(None, 0 if is_last else None) for is_last in is_last_term]
    solution = minimize(compute_loss, initial, jac=True, bounds=bounds).x
    coefficients = []
    for term, block in zip(np.split(solution, split_indices), blocks, strict=True):
        slopes = term[:-1] / block.std(axis=0)
        intercept = term[-1] - slopes @ block.mean(axis=0)
        coefficients.append(np.append(slopes, intercept).round(DECIMALS).tolist())
    return coefficients


def _fit_score_scale(trials: list[Trial]) -> float:
    """Minimise the sum over trials of the known cells' mean log loss (temperature scaling)."""

    def compute_loss(scale: float) -> float:
        loss = 0.0
        for trial in trials:
            probabilities = softmax(scale * trial.output.scores, axis=1)
            is_true_class = trial.query.y_true[:, None] == trial.output.classes
            loss -= np.log(probabilities[is_true_class] + PROBABILITY_FLOOR).mean()
        return loss

    return minimize_scalar(compute_loss, bounds=(0.05, 2), options={"xatol": 0.01}).x
