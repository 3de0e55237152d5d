"""Fit the stacking priors and the novelty model of the semi-supervised classifier.

Only the design datasets are used, with seeds that no benchmark uses. The novelty features depend on
the bundled stacking priors, so if a fit changes the priors, repeat it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from annotate_trials import EmbeddedDataset, remove_class_labels
from cell_datasets import ADDITIONAL_STUDIES, DATASETS, HELD_OUT_DATASETS, PRIMARY_STUDIES
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression

from celltaxa.cells.classifiers.novelty import LinearNovelty, build_probability_features
from celltaxa.cells.classifiers.parameters import Parameters
from celltaxa.cells.classifiers.semi_supervised.learners import (
    Learner,
    RandomLabelsLearner,
    SelectedLabelsLearner,
)
from celltaxa.model_selection.calibration import Prior, fit_calibration

DESIGN_DATASETS = [
    name
    for name in (*DATASETS, *PRIMARY_STUDIES, *ADDITIONAL_STUDIES)
    if name not in (*HELD_OUT_DATASETS, "baron_mouse")  # This duplicates pancreas/baron_mouse.
]
DECIMALS = 2
SEEDS = (100, 101, 102)
# This many classes are held out in turn, drawn from the largest ones.
HELD_OUT_CLASS_COUNT, CANDIDATE_CLASS_COUNT = 4, 8
CELLS_PER_RUN = 500
WEAK_PRIOR = Prior(0.5, 0.5, 0)
LABEL_NOISE = 0.01
# The target fraction of known cells that are predicted unknown, by labelling strategy.
FALSE_UNKNOWN_RATES = {"selected": 0.027, "random": 0.033}
# The total sample weight of each strategy's novel cells, and of its known cells.
NOVEL_WEIGHT, KNOWN_WEIGHT = 3000, 15_000
# In the probability model, the weight of a run with a held-out class, relative to one without.
HELD_OUT_RUN_WEIGHT = 0.1


def fit_semi_supervised_parameters(data_directory: Path) -> Parameters:
    """Run every labelling on every design dataset, and fit parameters rounded to `DECIMALS`."""
    stacking_weights = defaultdict(list)
    tables, features, unseen_class_rates = [], [], []
    for name in DESIGN_DATASETS:
        dataset = EmbeddedDataset(data_directory, name)
        rows = dataset.embedding.cell_indices
        learners: dict[str, Learner] = {
            "selected": SelectedLabelsLearner(dataset.embedding),
            "random": RandomLabelsLearner(dataset.embedding),
        }
        for strategy, codes, has_held_out_class in _generate_runs(dataset):
            # Consecutive codes in embedding order. In `y_true`, a novel class is -1.
            classes = pd.Index(np.unique(codes[codes >= 0]))
            y_given, y_true = (classes.get_indexer(y[rows]) for y in (codes, dataset.y_true))
            if strategy in learners and not has_held_out_class:
                learner = learners[strategy]
                stacking_weights[learner.name].append(_fit_oracle_weights(learner, y_given, y_true))
            sampled = np.random.default_rng(0).choice(np.flatnonzero(y_given < 0), CELLS_PER_RUN)
            novelty_features = dataset.score_cells(codes).novelty_features
            features.append(novelty_features.blocks[0][sampled])
            unseen_class_rates.append(novelty_features.unseen_class_rate)
            run = {"strategy": strategy, "has_held_out_class": has_held_out_class}
            tables.append(pd.DataFrame({"is_novel": y_true[sampled] < 0}).assign(**run))

    cells = pd.concat(tables, ignore_index=True)
    coefficients = _fit_novelty_coefficients(cells, np.vstack(features))
    probability_features = [
        build_probability_features(run_features @ coefficients, rate)
        for run_features, rate in zip(features, unseen_class_rates, strict=True)
    ]
    sample_weights = np.where(cells["has_held_out_class"], HELD_OUT_RUN_WEIGHT, 1)
    model = LogisticRegression(fit_intercept=False)
    model.fit(np.vstack(probability_features), cells["is_novel"], sample_weights)
    return Parameters(
        LinearNovelty(_round_values(coefficients), _round_values(model.coef_[0])),
        stacking_priors={name: _fit_priors(weights) for name, weights in stacking_weights.items()},
    )


def _draw_labellings(dataset: EmbeddedDataset) -> dict[str, list[np.ndarray]]:
    """Return several arrays of class codes for each labelling strategy."""
    per_class = [dataset.label_random_per_class(seed) for seed in SEEDS[:2]]
    labellings = {
        "selected": [dataset.label_typical_cells(), *per_class],
        "random": [dataset.label_fraction(0.1, seed) for seed in SEEDS],
        "sparse": [
            dataset.label_fraction(0.02, SEEDS[0]),
            dataset.label_random_per_class(SEEDS[0], count=1),
        ],
    }
    if dataset.donors.nunique() > 1:
        labellings["donor"] = [dataset.label_donor(donor) for donor in dataset.donors.unique()[:2]]
    return labellings


def _generate_runs(dataset: EmbeddedDataset) -> Iterator[tuple[str, np.ndarray, bool]]:
    """Yield each run's labelling strategy, its class codes, and whether a class is held out."""
    candidates = np.argsort(-np.bincount(dataset.y_true))[:CANDIDATE_CLASS_COUNT]
    held_out_classes = np.random.default_rng(0).permutation(candidates)[:HELD_OUT_CLASS_COUNT]
    for strategy, labellings in _draw_labellings(dataset).items():
        for codes in labellings:
            yield strategy, codes, False
        for index, class_code in enumerate(held_out_classes):
            codes = labellings[index % len(labellings)]
            yield strategy, remove_class_labels(codes, class_code), True


def _fit_oracle_weights(learner: Learner, y_given: np.ndarray, y_true: np.ndarray) -> np.ndarray:
    """Return the weights of the learner's terms that best fit the unlabelled cells' `y_true`."""
    train, test = np.flatnonzero(y_given >= 0), np.flatnonzero((y_given < 0) & (y_true >= 0))
    terms = learner.fit(train, y_given[train], np.bincount(y_given[train]))(test)
    priors = [WEAK_PRIOR] * len(terms)
    return fit_calibration(terms, y_true[test], priors, label_noise=LABEL_NOISE).weights


def _fit_priors(run_weights: list[np.ndarray]) -> list[Prior]:
    """Return each term's median weight over runs, and half its central 68% range as the std."""
    low, median, high = np.quantile(run_weights, [0.16, 0.5, 0.84], axis=0)
    means, stds = _round_values(median), _round_values((high - low) / 2)
    return [Prior(mean, std, 0) for mean, std in zip(means, stds, strict=True)]


def _fit_novelty_coefficients(cells: pd.DataFrame, features: np.ndarray) -> np.ndarray:
    """Fit a logistic regression, then shift its last two coefficients to `FALSE_UNKNOWN_RATES`.

    The last column of `features` is 1, and the one before is high for randomly sampled labels.
    """
    group_sizes = cells.groupby(["strategy", "is_novel"])["is_novel"].transform("size")
    sample_weights = np.where(cells["is_novel"], NOVEL_WEIGHT, KNOWN_WEIGHT) / group_sizes
    model = LogisticRegression(max_iter=1000)
    model.fit(features[:, :-1], cells["is_novel"], sample_weights)
    coefficients = np.append(model.coef_, model.intercept_)

    def compute_excess_rate(shift: float, column: int, strategy: str) -> float:
        is_known = ~cells["is_novel"] & ~cells["has_held_out_class"]
        known_features = features[(cells["strategy"] == strategy) & is_known]
        scores = known_features @ coefficients + shift * known_features[:, column]
        return np.mean(scores > 0) - FALSE_UNKNOWN_RATES[strategy]

    for column, strategy in ((-1, "selected"), (-2, "random")):
        coefficients[column] += brentq(compute_excess_rate, -10, 10, (column, strategy))
    return coefficients


def _round_values(values: Iterable[float]) -> list[float]:
    return [round(float(value), DECIMALS) for value in values]
