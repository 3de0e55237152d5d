"""The training and test sets on which every method for neurons is evaluated."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

import numpy as np

from celltaxa.array_types import Indices
from celltaxa.errors import InputError
from celltaxa.model_selection.folds import Fold, build_grouped_split, build_stratified_split
from celltaxa.neurons.sample import Neurons

STRATIFIED, BY_ARCHIVE = "stratified", "by_archive"
_MAX_ATTEMPTS_PER_SPLIT = 10

Split = dict[str, Any]
"""`scheme`, `replicate` (from 1), `seed`, and the row indices in `train` and `test`."""

SplitPlan = Mapping[str, Any]
"""`data`, `files`, `labels`, `features`, `splits`, and `left_out`: skip reasons by scheme."""


class DataOrigin(StrEnum):
    """The values of a plan's `data`, and of the result tables' `data` column."""

    SIMULATED = "simulated"
    PAPER = "the paper's"
    OTHER = "not the paper's"


def plan_splits(
    neurons: Neurons,
    summary: Mapping[str, Any],
    *,
    replicates: int,
    test_fraction: float,
    min_archives: int,
    seed: int,
) -> dict[str, Any]:
    """Return the `SplitPlan` of one dataset, with stratified splits and splits by archive."""
    origin = DataOrigin.PAPER if summary["paper_data"] else DataOrigin.OTHER
    plan: dict[str, Any] = {
        "data": DataOrigin.SIMULATED if summary["simulated"] else origin,
        "files": list(neurons.files),
        "labels": list(neurons.labels),
        "features": list(neurons.features),
        "splits": [],
        "left_out": {},
    }
    if skip_reason := summary.get("left_out"):
        return plan | {"files": [], "labels": [], "left_out": {STRATIFIED: skip_reason}}

    # Sorting by file name makes the splits independent of the row order.
    row_indices = np.argsort(np.asarray(neurons.files), kind="stable")
    labels = np.array(neurons.labels, str)[row_indices]
    archives = np.array([name or "" for name in neurons.groups])[row_indices]
    if np.sum(np.unique(labels, return_counts=True)[1] > 1) < 2:
        raise InputError("The comparison needs two classes with at least two neurons each.")
    folds = [
        build_stratified_split(labels, test_fraction, seed + offset) for offset in range(replicates)
    ]
    plan["splits"] += _create_splits(STRATIFIED, row_indices, folds, seed)

    has_archive = archives != ""
    labels, archives = labels[has_archive], archives[has_archive]
    if (archive_count := len(set(archives))) < min_archives:
        plan["left_out"][BY_ARCHIVE] = (
            f"{archive_count} archives are known, and {min_archives} are needed"
        )
        return plan
    # With few archives many seeds give the same split, and duplicates would understate the std.
    distinct_folds: dict[bytes, Fold] = {}
    for offset in range(_MAX_ATTEMPTS_PER_SPLIT * replicates):
        train, test = build_grouped_split(labels, archives, test_fraction, seed + offset)
        if len(distinct_folds) < replicates and len(set(labels[test])) > 1:
            distinct_folds[test.tobytes()] = train, test
    folds = list(distinct_folds.values())
    plan["splits"] += _create_splits(BY_ARCHIVE, row_indices[has_archive], folds, seed)
    if not folds:
        plan["left_out"][BY_ARCHIVE] = "too few classes come from more than one archive"
    return plan


def _create_splits(
    scheme: str, row_indices: Indices, folds: Sequence[Fold], first_seed: int
) -> list[Split]:
    """Convert `folds`, which index `row_indices`, to splits that index the dataset."""
    return [
        {
            "scheme": scheme,
            "replicate": index + 1,
            "seed": first_seed + index,
            "train": row_indices[train].tolist(),
            "test": row_indices[test].tolist(),
        }
        for index, (train, test) in enumerate(folds)
    ]
