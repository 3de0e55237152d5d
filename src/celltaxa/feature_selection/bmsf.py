"""The binary matrix shuffling filter."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from tqdm import tqdm

from celltaxa.errors import InputError
from celltaxa.feature_selection.base import Selector, TrainingSet, check_integer, draw_seed
from celltaxa.feature_selection.bmsf_search import BMSFSearch
from celltaxa.feature_selection.svc.cross_validation import check_positive
from celltaxa.feature_selection.svc.search import LOG2_C, LOG2_GAMMA

# With two features, the only matrix without an empty row never evaluates them together.
MIN_FEATURES_TO_SHUFFLE = 3
MAX_FEATURES_TO_ELIMINATE = 100


class BMSF(Selector):
    """Select features with the binary matrix shuffling filter.

    A round scores random halves of the features with a cross-validated RBF support vector
    classifier, and keeps the features that raise the score. Rounds repeat until none is dropped.
    This is a reconstruction of the method of Sun et al. (2015, doi:10.1155/2015/626975), and
    docs/select.md lists the steps that are inferred.

    Parameters
    ----------
    n_subsets : rows of the binary matrix, K.
    cv : a number of folds (stratified, and of whole groups if `fit` is given `groups`), or a
        scikit-learn splitter or index pairs, which are applied to the rows in input order.
    C, gamma : the SVC's parameters, for features scaled to [-1, 1]. None tunes on the grid.
    log2_C, log2_gamma : the grids, as base-2 exponents.
    retune : tune again whenever the feature count has halved since the last tuning.
        Distances shrink with the feature count, which calls for a larger gamma.
    max_loss : the maximum drop in score from that of all features. A round that would exceed it
        drops fewer features. None, with `retune=False`, is the paper's filter, which has no limit.
    eliminate : finish with backward elimination, while the score does not decrease. Its time is
        quadratic in the remaining features, so it is skipped if there are over 100.
    scoring : "accuracy", or "balanced_accuracy" to give rare classes equal weight.
    random_state : the seed of the folds and the matrices.
    n_jobs : the thread count, which does not affect the result. None is one and -1 is all.
    verbose : show progress. None does so on a terminal only.

    Attributes
    ----------
    support_ : a mask of the selected features.
    history_ : a `Step` for the start, each shuffle and each elimination attempt.
    score_ : the selected features' cross-validated score. The search maximises it, so it is
        optimistically biased.
    C_, gamma_ : the values at which `score_` was measured.
    """

    def __init__(
        self,
        *,
        n_subsets: int = 50,
        cv: Any = 10,
        C: float | None = None,
        gamma: float | None = None,
        log2_C: Sequence[float] = LOG2_C,
        log2_gamma: Sequence[float] = LOG2_GAMMA,
        retune: bool = True,
        max_loss: float | None = 0.02,
        eliminate: bool = True,
        scoring: str = "accuracy",
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_subsets = n_subsets
        self.cv = cv
        self.C = C
        self.gamma = gamma
        self.log2_C = log2_C
        self.log2_gamma = log2_gamma
        self.retune = retune
        self.max_loss = max_loss
        self.eliminate = eliminate
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _select_features(self, data: TrainingSet) -> np.ndarray:
        check_integer("n_subsets", self.n_subsets, min_value=4)
        if self.scoring not in ("accuracy", "balanced_accuracy"):
            raise InputError(
                f"scoring must be 'accuracy' or 'balanced_accuracy', not {self.scoring!r}."
            )
        if self.max_loss is not None and not 0 <= self.max_loss <= 1:
            raise InputError(f"max_loss must be from 0 to 1, or None, not {self.max_loss!r}.")
        grids = (
            _build_log2_grid("C", self.C, self.log2_C),
            _build_log2_grid("gamma", self.gamma, self.log2_gamma),
        )
        seed = draw_seed(self.random_state)
        rng = np.random.default_rng(seed)
        thread_count = effective_n_jobs(self.n_jobs)
        disable_progress = None if self.verbose is None else not self.verbose
        with (
            ThreadPoolExecutor(thread_count) as pool,
            tqdm(desc="BMSF", unit=" fits", disable=disable_progress) as progress_bar,
        ):
            search = BMSFSearch(
                data,
                data.build_folds(self.cv, seed),
                self.scoring == "balanced_accuracy",
                pool.map if thread_count > 1 else map,
                progress_bar,
            )
            search.tune_parameters(*grids)
            search.record_step("start", search.active_features, {})
            min_score = 0 if self.max_loss is None else search.history[0].score - self.max_loss
            while len(search.active_features) >= MIN_FEATURES_TO_SHUFFLE:
                if not search.run_shuffle_round(self.n_subsets, min_score, rng):
                    break
                if self.retune and 2 * len(search.active_features) <= search.tuned_feature_count:
                    search.tune_parameters(*grids)
            while self.eliminate and 1 < len(search.active_features) <= MAX_FEATURES_TO_ELIMINATE:
                if not search.eliminate_feature():
                    break
        self.history_ = search.history
        self.score_ = search.score_subset(search.active_features)
        self.C_, self.gamma_ = search.C, search.gamma
        return search.active_features


def _build_log2_grid(
    name: str, fixed_value: float | None, log2_grid: Sequence[float]
) -> Sequence[float]:
    if fixed_value is not None:
        check_positive(name, fixed_value)
        return [float(np.log2(fixed_value))]
    if not len(log2_grid):
        raise InputError(f"log2_{name} is empty. Give at least one value, or set {name}.")
    return log2_grid
