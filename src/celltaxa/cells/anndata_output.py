"""Store an annotation in the AnnData of its cells."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from celltaxa.cells.anndata_slots import store_annotation
from celltaxa.cells.io.h5ad_writer import build_anndata
from celltaxa.cells.io.matrix import Matrix
from celltaxa.cells.result import COLUMNS, Annotation
from celltaxa.errors import InputError


def check_key_prefix(prefix: str, label_key: str | None) -> None:
    """Reject a `prefix` with which an output column would be named `label_key`."""
    if label_key in [f"{prefix}_{column}" for column in COLUMNS]:
        raise InputError(
            f"The results would overwrite the labels in {label_key!r}. "
            "Rename that column, or in Python give another key_added."
        )


def store_result(result: Annotation, adata: AnnData, prefix: str) -> None:
    """Store `result` in the AnnData that it was computed from. Empty droplets get NaN."""
    matrix = result.sample.matrices[0]
    if matrix.source_indices is None:
        store_annotation(result, adata, prefix)
        return
    subset = build_anndata(adata.obs.iloc[matrix.source_indices, :0])
    store_annotation(result, subset, prefix)
    for name, column in subset.obs.items():
        values = column.astype("boolean") if column.dtype == bool else column
        adata.obs[name] = restore_excluded_rows(values.values, matrix, adata.n_obs)
    for name, array in subset.obsm.items():
        adata.obsm[name] = restore_excluded_rows(array, matrix, adata.n_obs)
    adata.uns.update(subset.uns)


def restore_excluded_rows(values: Any, matrix: Matrix, row_count: int) -> Any:
    """Expand one row per cell of `matrix` to the `row_count` rows of its source, with NaN."""
    if matrix.source_indices is None:
        return values
    indices = np.full(row_count, -1)
    indices[matrix.source_indices] = np.arange(len(matrix.source_indices))
    return pd.api.extensions.take(values, indices, allow_fill=True)
