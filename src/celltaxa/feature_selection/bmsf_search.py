"""The state of one BMSF search, and the steps that update it."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from tqdm import tqdm

from celltaxa.feature_selection.base import Step, TrainingSet
from celltaxa.feature_selection.shuffling import draw_subset_matrix, estimate_feature_effects
from celltaxa.feature_selection.svc.search import compute_cv_score, search_grid
from celltaxa.model_selection.folds import Fold

FALLBACK_C = 32


class BMSFSearch:
    """The active features, the SVC's parameters, and a cache of the subsets' scores."""

    def __init__(
        self,
        data: TrainingSet,
        folds: list[Fold],
        balanced: bool,
        map_function: Callable[..., Iterable[float]],
        progress_bar: tqdm,
    ) -> None:
        self.data, self.folds, self.balanced = data, folds, balanced
        self.map_function, self.progress_bar = map_function, progress_bar
        self.active_features = np.arange(data.X.shape[1])
        self.history: list[Step] = []
        self._score_cache: dict[tuple[bytes, float, float], float] = {}

    def score_subset(self, subset: np.ndarray) -> float:
        return self._compute_score(subset, self.C, self.gamma)

    def _compute_score(self, subset: np.ndarray, C: float, gamma: float) -> float:
        key = subset.tobytes(), C, gamma
        if key not in self._score_cache:
            self._score_cache[key] = compute_cv_score(
                self.data.X[:, subset], self.data.class_codes, self.folds, C, gamma, self.balanced
            )
            self.progress_bar.update()
        return self._score_cache[key]

    def tune_parameters(self, log2_C: Sequence[float], log2_gamma: Sequence[float]) -> None:
        best = search_grid(
            lambda C, gamma: self._compute_score(self.active_features, C, gamma),
            log2_C,
            log2_gamma,
            self.map_function,
        )
        self.tuned_feature_count = len(self.active_features)
        if self.history and best.score <= self.history[-1].score:
            return
        self.C: float = best.C
        self.gamma: float = best.gamma
        # A best score within one standard error of the majority baseline tends to come from a
        # constant classifier. That would score all subsets equally, so use a flexible one instead.
        class_sizes = np.bincount(self.data.class_codes)
        row_count = class_sizes.sum()
        baseline = 1 / len(class_sizes) if self.balanced else class_sizes.max() / row_count
        if best.score <= baseline + np.sqrt(baseline * (1 - baseline) / row_count):
            total_variance = self.data.X[:, self.active_features].var(axis=0).sum()
            self.C = _round_to_grid(FALLBACK_C, log2_C)
            self.gamma = _round_to_grid(1 / total_variance, log2_gamma)

    def run_shuffle_round(
        self, subset_count: int, min_score: float, rng: np.random.Generator
    ) -> bool:
        """Drop features with effect <= 0, down to `min_score`. Return whether any was dropped."""
        features = self.active_features
        subset_matrix = draw_subset_matrix(subset_count, len(features), rng)
        scores = self._score_subsets([features[mask] for mask in subset_matrix])
        effects = estimate_feature_effects(subset_matrix, scores)
        keep_mask = effects > 0
        if not keep_mask.any():
            keep_mask = subset_matrix[np.lexsort((subset_matrix.sum(axis=1), -scores))[0]]
        drop_indices = np.flatnonzero(~keep_mask)[np.argsort(effects[~keep_mask], kind="stable")]
        while (
            len(drop_indices) and self.score_subset(np.delete(features, drop_indices)) < min_score
        ):
            drop_indices = drop_indices[: len(drop_indices) // 2]
        effect_by_feature = dict(zip(features, effects, strict=True))
        self.record_step("shuffle", np.delete(features, drop_indices), effect_by_feature)
        return len(drop_indices) > 0

    def eliminate_feature(self) -> bool:
        """Drop the feature with the lowest effect if that is <= 0. Return whether it was."""
        features = self.active_features
        subsets = [np.delete(features, index) for index in range(len(features))]
        effects = self.score_subset(features) - self._score_subsets(subsets)
        is_dropped = bool(effects.min() <= 0)
        next_features = subsets[effects.argmin()] if is_dropped else features
        self.record_step("eliminate", next_features, dict(zip(features, effects, strict=True)))
        return is_dropped

    def record_step(self, stage: str, features: np.ndarray, effects: dict[int, float]) -> None:
        """Make `features` the active ones, and append a `Step` in the input's column indices."""
        self.active_features, score = features, self.score_subset(features)
        input_columns = self.data.get_input_columns(features)
        input_effects = sorted(
            (int(self.data.column_indices[feature]), float(effect))
            for feature, effect in effects.items()
        )
        step = Step(stage, input_columns, score, self.C, self.gamma, dict(input_effects))
        self.history.append(step)
        self.progress_bar.set_postfix_str(f"{stage}: {len(features)} features score {score:.3f}")

    def _score_subsets(self, subsets: list[np.ndarray]) -> np.ndarray:
        return np.array([*self.map_function(self.score_subset, subsets)])


def _round_to_grid(value: float, log2_grid: Sequence[float]) -> float:
    return 2.0 ** min(log2_grid, key=lambda exponent: abs(exponent - np.log2(value)))
