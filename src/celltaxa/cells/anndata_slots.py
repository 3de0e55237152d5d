"""Store an annotation in the AnnData slots where scanpy's plots expect it."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from celltaxa.array_types import Floats
from celltaxa.cells.diagnostics import profile_groups
from celltaxa.cells.result import COLUMNS, Annotation
from celltaxa.cells.tools.rank_genes import ExpressionProfiles

_MARKER_COUNT = 100
_MAX_HEADER_BYTES, _BYTES_PER_FIELD = 60_000, 80  # HDF5 limits a compound type's header to 64 kB.


def store_annotation(result: Annotation, adata: AnnData, prefix: str) -> None:
    """Write `obs`, `obsm` and `uns`, replacing any earlier results with this `prefix`."""
    _store_columns(result, adata, prefix)
    rows = result.embedding.cell_indices

    def restore_order(values: Floats) -> Floats:
        ordered = np.zeros((adata.n_obs, values.shape[1]), np.float32)
        ordered[rows] = values
        return ordered

    adata.obsm[f"X_{prefix}"] = restore_order(result.umap)
    adata.obsm[f"{prefix}_embedding"] = restore_order(result.embedding.features)
    adata.uns[prefix] = {"values": result.embedding.value_kind.description}
    adata.obsm.pop(f"{prefix}_probabilities", None)
    adata.uns.pop(f"{prefix}_markers", None)
    if result.is_suggestion_only:
        return
    # An array and not a data frame, since HDF5 reads a slash in a column name as a group.
    adata.obsm[f"{prefix}_probabilities"] = result.compute_final_probabilities()
    adata.uns[prefix]["classes"] = result.classes
    profiles = profile_groups(result, result.labels[rows], result.sample.genes.index)
    if len(profiles.groups) > 1:
        adata.uns[f"{prefix}_markers"] = format_ranked_genes(profiles, f"{prefix}_label")


def _store_columns(result: Annotation, adata: AnnData, prefix: str) -> None:
    table = result.table()
    for column in COLUMNS:
        key = f"{prefix}_{column}"
        adata.uns.pop(f"{key}_colors", None)  # scanpy's colours for the earlier categories.
        if column in table:
            values = result.clusters.copy() if column == "cluster" else table[column].array
            adata.obs[key] = pd.Categorical(values) if values.dtype.kind == "O" else values
        elif key in adata.obs:
            del adata.obs[key]


def format_ranked_genes(profiles: ExpressionProfiles, group_key: str) -> dict[str, Any]:
    """Return the layout of `scanpy.tl.rank_genes_groups`: a record array for each statistic."""
    header_sizes = np.cumsum([_BYTES_PER_FIELD + len(name.encode()) for name in profiles.groups])
    groups = profiles.groups[header_sizes < _MAX_HEADER_BYTES]
    tables = [profiles.rank_genes(group, _MARKER_COUNT) for group in groups]

    def build_records(column: str, dtype: type) -> np.recarray:
        arrays = [table[column].to_numpy(dtype) for table in tables]
        return np.rec.fromarrays(arrays, dtype=[(group, dtype) for group in groups])

    for table in tables:
        table["adjusted"] = np.minimum(table["p_value"] * len(profiles.genes), 1)
    settings = {"groupby": group_key, "reference": "rest", "method": "t-test", "use_raw": False}
    return {
        "params": settings | {"corr_method": "bonferroni"},
        "names": build_records("gene", object),
        "scores": build_records("score", np.float32),
        "logfoldchanges": build_records("log2_fold_change", np.float32),
        "pvals": build_records("p_value", float),
        "pvals_adj": build_records("adjusted", float),
    }
