"""Write a sample as the h5ad file that methods read, and create its trials."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from celltaxa.array_types import Labels
from celltaxa.cells.io.h5ad_writer import build_anndata, write_h5ad
from celltaxa.cells.io.lazy_matrices import list_row_slices
from celltaxa.cells.sample import Sample
from celltaxa.errors import InputError, format_examples
from celltaxa.evaluation.cells.trials import Trials

# Every method runs once for each group. A column with more values holds identifiers, not batches.
_MAX_GROUP_COUNT = 200


def write_cells(
    path: str | Path,
    values: Any,
    cell_names: pd.Index,
    gene_names: pd.Index,
    **obs_columns: Labels | None,
) -> None:
    """Write an h5ad file with only the basic encodings, which every h5ad reader supports."""
    obs = pd.DataFrame(index=pd.Index(list(cell_names), dtype=object))
    for name, column in obs_columns.items():
        if column is not None:
            codes, categories = pd.factorize(column, sort=True)
            obs[name] = pd.Categorical.from_codes(codes, pd.Index(categories, dtype=object))
    write_h5ad(path, values, build_anndata(obs), pd.DataFrame(index=pd.Index(list(gene_names))))


def check_finite(values: sparse.csr_array, sample_name: str) -> None:
    """Raise InputError for NaN or infinite `values`, which the baselines do not check."""
    if not np.isfinite(values.data).all():
        raise InputError(
            f"{sample_name}: holds missing or infinite values. Write 0 for 'not detected'."
        )


def write_sample(sample: Sample, path: str | Path) -> None:
    """Write `sample` as h5ad. X is omitted unless every cell is labelled, as evaluation needs."""
    if is_fully_labelled := pd.notna(sample.labels).all():
        for row_slice in list_row_slices(sample.values):
            check_finite(sample.read_block(row_slice), sample.name)
    values, gene_names = sample.values if is_fully_labelled else None, sample.genes.index
    write_cells(path, values, sample.cells, gene_names, label=sample.labels, batch=sample.batches)


def create_random_trials(sample: Sample) -> Trials:
    """Create trials that each train on a random sample of the cells."""
    class_codes, class_names = pd.factorize(sample.labels, sort=True)
    return Trials(list(class_names), class_codes.astype(np.int64))


def create_hold_out_trials(sample: Sample, column: str) -> Trials:
    """Create leave-one-group-out trials over `sample.batches`, which were read from `column`."""
    group_codes, group_names = pd.factorize(sample.batches, sort=True)
    if not 2 <= len(group_names) <= _MAX_GROUP_COUNT:
        raise InputError(
            f"`hold_out` needs 2 to {_MAX_GROUP_COUNT} groups, but {column!r} has "
            f"{len(group_names):,}: {format_examples(group_names)}."
        )
    trials = create_random_trials(sample)
    if (pd.Series(group_codes).groupby(trials.class_codes).nunique() == 1).all():
        raise InputError(
            f"Each label occurs in only one group of {column!r}, so no held-out class is in the "
            "training set. Set `hold_out` to another column."
        )
    return Trials(
        trials.class_names, trials.class_codes, list(group_names), group_codes.astype(np.int64)
    )
