import subprocess
import sys

import numpy as np
import pytest
from sklearn import model_selection

from celltaxa.errors import InputError
from celltaxa.model_selection.folds import (
    assign_stratified_folds,
    build_grouped_folds,
    build_grouped_split,
    build_stratified_folds,
    build_stratified_split,
    compute_rank_in_class,
)


def make_imbalanced_labels(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(list("abcde"), [rng.integers(30, 90), 25, 7, 2, 1]))
    return labels, rng.integers(12, size=len(labels))


def assert_partition(folds, row_count):
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(row_count))
    for train, test in folds:
        assert len(test) and sorted([*train, *test]) == list(range(row_count))


@pytest.mark.parametrize("seed", range(10))
def test_stratified_folds_balance_every_class(seed):
    labels, _ = make_imbalanced_labels(seed)
    folds = build_stratified_folds(labels, 10, seed)
    assert len(folds) == 10
    assert_partition(folds, len(labels))
    assert np.ptp([len(test) for _, test in folds]) <= 1
    for name in set(labels):
        assert np.ptp([np.sum(labels[test] == name) for _, test in folds]) <= 1


@pytest.mark.parametrize("seed", range(10))
def test_grouped_folds_never_split_group(seed):
    labels, groups = make_imbalanced_labels(seed)
    folds = build_grouped_folds(labels, groups, 5, seed)
    assert len(folds) == 5
    assert_partition(folds, len(labels))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in folds)


def test_grouped_folds_are_stratified():
    groups = np.repeat(np.arange(8), 5)
    labels = groups // 4
    assert all(set(labels[test]) == {0, 1} for _, test in build_grouped_folds(labels, groups, 4, 0))


def test_fold_count_is_limited_by_row_or_group_count():
    assert len(build_stratified_folds(list("aab"), 10, 0)) == 3
    assert len(build_grouped_folds(list("abab"), list("xxyy"), 10, 0)) == 2
    with pytest.raises(InputError, match="one group"):
        build_grouped_folds(list("abab"), list("xxxx"), 10, 0)


def test_stratified_split_reproduces_bmsf_paper_sizes():
    labels = np.repeat(np.arange(7), [4758, 447, 391, 142, 72, 36, 16])
    train, test = build_stratified_split(labels, 0.33333, 0)
    assert (len(train), len(test)) == (3908, 1954)
    assert np.abs(np.bincount(labels[test]) - [1586, 149, 130, 48, 24, 12, 5]).max() <= 1
    assert set(test) != set(build_stratified_split(labels, 0.33333, 1)[1])


@pytest.mark.parametrize("seed", range(10))
def test_splits_keep_every_class_in_training_set(seed):
    labels, groups = make_imbalanced_labels(seed)
    train, test = build_stratified_split(labels, 1 / 3, seed)
    assert set(labels[train]) == set("abcde") and set(labels[test]) == set("abcd")
    train, test = build_grouped_split(labels, groups, 1 / 3, seed)
    assert set(labels[train]) == set("abcde")
    assert not set(groups[train]) & set(groups[test])
    assert 0.1 < len(test) / len(labels) < 0.6


def test_rank_in_class_counts_earlier_samples():
    codes = np.random.default_rng(0).integers(-1, 4, 50)
    assert compute_rank_in_class(codes).tolist() == [
        sum(codes[:i] == c) for i, c in enumerate(codes)
    ]


def test_fold_assignment_is_round_robin_across_classes():
    codes = np.array([1, 0, 0, 1, 0, 0])
    assert assign_stratified_folds(codes, 3).tolist() == [1, 0, 1, 2, 2, 0]
    assert assign_stratified_folds(codes, 3, np.arange(6)[::-1]).tolist() == [2, 0, 2, 1, 1, 0]


def test_stratified_folds_accept_small_classes_that_sklearn_rejects():
    labels = np.repeat(list("abc"), 4)
    with pytest.raises(ValueError, match="n_splits=5"):
        list(model_selection.StratifiedKFold(5).split(labels, labels))
    assert_partition(build_stratified_folds(labels, 5, 0), len(labels))


def test_grouped_folds_accept_few_groups_unlike_sklearn():
    labels, groups = np.arange(30) % 2, np.arange(30) % 3
    try:
        folds = list(model_selection.StratifiedGroupKFold(5).split(labels, labels, groups))
    except ValueError as error:  # The outcome depends on scikit-learn's version.
        assert "n_splits=5" in str(error)
    else:
        assert min(len(test) for _, test in folds) == 0
    assert_partition(build_grouped_folds(labels, groups, 5, 0), len(labels))


def test_stratified_split_accepts_singleton_class_that_sklearn_rejects():
    labels = np.repeat(list("abc"), [20, 9, 1])
    with pytest.raises(ValueError, match="least populated class"):
        model_selection.train_test_split(labels, stratify=labels, random_state=0)
    assert set(labels[build_stratified_split(labels, 0.25, 0)[0]]) == set("abc")


def test_grouped_split_keeps_classes_that_sklearn_drops_from_training():
    labels, groups = make_imbalanced_labels(0)
    splitter = model_selection.GroupShuffleSplit(20, test_size=1 / 3, random_state=0)
    assert min(len(set(labels[train])) for train, _ in splitter.split(labels, labels, groups)) < 5
    splits = [build_grouped_split(labels, groups, 1 / 3, seed) for seed in range(20)]
    assert all(set(labels[train]) == set("abcde") for train, _ in splits)


def test_modules_used_by_annotate_do_not_import_sklearn():
    code = "import sys; from celltaxa.model_selection import folds, recall; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy.stats"} & set(modules)
