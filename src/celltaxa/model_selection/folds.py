"""Stratified and grouped cross-validation folds and train/test splits.

These replace scikit-learn's splitters, which reject or mishandle rare classes: here a class may
have a single sample. `celltaxa annotate` also uses this module, and avoids scikit-learn's import
time. tests/model_selection/test_folds.py shows each difference.
"""

import numpy as np
from numpy.typing import ArrayLike

from celltaxa.errors import InputError

Fold = tuple[np.ndarray, np.ndarray]
"""Training indices and test indices."""


def compute_rank_in_class(class_codes: np.ndarray) -> np.ndarray:
    """Return each sample's rank in its class: the count of earlier samples with the same code."""
    order = np.argsort(class_codes, kind="stable")
    sorted_codes, ranks = class_codes[order], np.empty_like(order)
    ranks[order] = np.arange(len(class_codes)) - np.searchsorted(sorted_codes, sorted_codes)
    return ranks


def assign_stratified_folds(
    class_codes: np.ndarray, fold_count: int, order: np.ndarray | None = None
) -> np.ndarray:
    """Assign stratified folds round-robin, class by class. Return each sample's fold index.

    `order` is a permutation that orders the samples within a class, by default the identity.
    One that is derived from the samples' values makes the folds independent of row order.
    """
    sample_count = len(class_codes)
    order = np.arange(sample_count) if order is None else order
    fold_indices = np.empty(sample_count, int)
    fold_indices[_sort_by_class(class_codes, order)] = np.arange(sample_count) % fold_count
    return fold_indices


def build_stratified_folds(labels: ArrayLike, fold_count: int, seed: int) -> list[Fold]:
    """Build min(fold_count, sample_count) shuffled, stratified folds.

    `StratifiedKFold` raises instead if every class is smaller than `fold_count`.
    """
    class_codes = _encode_values(labels)
    order = np.random.default_rng(seed).permutation(len(class_codes))
    return to_folds(assign_stratified_folds(class_codes, fold_count, order))


def build_grouped_folds(
    labels: ArrayLike, groups: ArrayLike, fold_count: int, seed: int
) -> list[Fold]:
    """Build min(fold_count, group_count) stratified folds of whole groups.

    `StratifiedGroupKFold` instead raises, or yields empty test sets, if there are few groups.
    """
    group_codes, counts = _count_group_classes(labels, groups)
    if len(counts) < 2:
        raise InputError("Grouped folds need at least 2 groups, but all rows are in one group.")
    class_fractions, group_sizes = counts / counts.sum(axis=0), counts.sum(axis=1)
    order = np.random.default_rng(seed).permutation(len(counts))
    fold_fractions, fold_sizes = np.zeros((fold_count, counts.shape[1])), np.zeros(fold_count)
    fold_indices = np.empty(len(counts), int)
    # Greedy, largest group first: each goes to the fold with the smallest fraction of its classes.
    for group in order[np.argsort(-group_sizes[order], kind="stable")]:
        fold = np.lexsort((fold_sizes, fold_fractions @ class_fractions[group]))[0]
        fold_indices[group] = fold
        fold_fractions[fold] += class_fractions[group]
        fold_sizes[fold] += group_sizes[group]
    return to_folds(fold_indices[group_codes])


def build_stratified_split(labels: ArrayLike, test_fraction: float, seed: int) -> Fold:
    """Split each class to within one sample of `test_fraction`, keeping one for training.

    `StratifiedShuffleSplit` instead raises for a class of one, and may not test a class of two.
    """
    class_codes = _encode_values(labels)
    class_sizes = np.bincount(class_codes)
    # Rounding the cumulative sum, not each class, keeps the total at test_fraction too.
    test_sizes = np.diff(np.round(np.cumsum(class_sizes) * test_fraction), prepend=0)
    test_sizes = np.minimum(np.maximum(test_sizes, 1), class_sizes - 1)
    order = np.random.default_rng(seed).permutation(len(class_codes))
    test_mask = compute_rank_in_class(class_codes[order]) < test_sizes[class_codes[order]]
    return np.sort(order[~test_mask]), np.sort(order[test_mask])


def build_grouped_split(
    labels: ArrayLike, groups: ArrayLike, test_fraction: float, seed: int
) -> Fold:
    """Split whole groups, greedily in random order, towards `test_fraction` of each class.

    The loss is sum_c (test_size_c / class_size_c - test_fraction)^2. Unlike `GroupShuffleSplit`,
    this keeps every class in the training set, so a class within one group is never tested.
    """
    group_codes, counts = _count_group_classes(labels, groups)
    class_sizes = counts.sum(axis=0)
    test_sizes, is_test_group = np.zeros_like(class_sizes), np.zeros(len(counts), bool)

    def compute_loss(sizes: np.ndarray) -> float:
        return np.square(sizes / class_sizes - test_fraction).sum()

    for group in np.random.default_rng(seed).permutation(len(counts)):
        new_sizes = test_sizes + counts[group]
        if (new_sizes < class_sizes).all() and compute_loss(new_sizes) < compute_loss(test_sizes):
            test_sizes, is_test_group[group] = new_sizes, True
    test_mask = is_test_group[group_codes]
    return np.flatnonzero(~test_mask), np.flatnonzero(test_mask)


def to_folds(fold_indices: np.ndarray) -> list[Fold]:
    """Convert each sample's fold index to one `Fold` for each non-empty fold."""
    return [
        (np.flatnonzero(fold_indices != fold), np.flatnonzero(fold_indices == fold))
        for fold in np.unique(fold_indices)
    ]


def _encode_values(values: ArrayLike) -> np.ndarray:
    return np.unique(np.asarray(values), return_inverse=True)[1]


def _sort_by_class(class_codes: np.ndarray, order: np.ndarray) -> np.ndarray:
    return order[np.argsort(class_codes[order], kind="stable")]


def _count_group_classes(labels: ArrayLike, groups: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's group code, and counts of shape (group_count, class_count)."""
    class_codes, group_codes = _encode_values(labels), _encode_values(groups)
    counts = np.zeros((group_codes.max() + 1, class_codes.max() + 1), int)
    np.add.at(counts, (group_codes, class_codes), 1)
    return group_codes, counts
