"""Make the `obsm` and `uns` of independently annotated samples fit in one AnnData."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from celltaxa.cells.anndata_slots import format_ranked_genes
from celltaxa.cells.diagnostics import profile_groups
from celltaxa.cells.result import Annotation
from celltaxa.cells.tools.rank_genes import pool_profiles

_UMAP_TILE_SCALE = 1.15  # The side of a tile, relative to the widest UMAP.
_EMBEDDING_OFFSET = 4.0  # Twice the largest distance between two cells' unit vectors.


def pool_results(
    results: Sequence[Annotation],
    adatas: Sequence[AnnData],
    gene_names: Sequence[pd.Index],
    prefix: str,
) -> dict[str, Any]:
    """Align the `obsm` of `adatas` in place, and return the `uns` of their concatenation.

    `adatas[i]` stores `results[i]`, whose genes are named `gene_names[i]` in the concatenation.
    """
    _tile_umaps(adatas, f"X_{prefix}")
    _separate_embeddings(adatas, f"{prefix}_embedding")
    value_kinds = [adata.uns[prefix]["values"] for adata in adatas]
    uns: dict[str, Any] = {
        prefix: {
            "values": "; ".join(dict.fromkeys(value_kinds)),
            "classes": _align_probabilities(adatas, prefix),
            "samples": np.array([result.sample.name for result in results], dtype=object),
            "sample_values": np.array(value_kinds, dtype=object),
        }
    }
    profiles = pool_profiles(
        [
            profile_groups(result, result.labels[result.embedding.cell_indices], genes)
            for result, genes in zip(results, gene_names, strict=True)
        ]
    )
    if len(profiles.groups) > 1:
        uns[f"{prefix}_markers"] = format_ranked_genes(profiles, f"{prefix}_label")
    return uns


def _tile_umaps(adatas: Sequence[AnnData], key: str) -> None:
    """Translate each sample's UMAP to its own tile of a square grid, in row-major order."""
    tile_size = _UMAP_TILE_SCALE * max(np.ptp(adata.obsm[key], axis=0).max() for adata in adatas)
    column_count = math.ceil(math.sqrt(len(adatas)))
    for index, adata in enumerate(adatas):
        row, column = divmod(index, column_count)
        origin = np.array([column, -row], np.float32) * max(tile_size, 1)
        adata.obsm[key] = adata.obsm[key] - adata.obsm[key].min(axis=0) + origin


def _separate_embeddings(adatas: Sequence[AnnData], key: str) -> None:
    """Zero-pad to one width, and append a column that is `_EMBEDDING_OFFSET` * sample index.

    Each sample has its own PCA basis, so distances between samples are meaningless. The extra
    column keeps a Euclidean kNN graph from linking them.
    """
    width = max(adata.obsm[key].shape[1] for adata in adatas) + 1
    for index, adata in enumerate(adatas):
        embedding = np.pad(adata.obsm[key], ((0, 0), (0, width - adata.obsm[key].shape[1])))
        embedding[:, -1] = index * _EMBEDDING_OFFSET
        adata.obsm[key] = embedding


def _align_probabilities(adatas: Sequence[AnnData], prefix: str) -> np.ndarray:
    """Reindex the probabilities to the union of the classes, filling with 0, and return that."""
    key = f"{prefix}_probabilities"
    classes = pd.unique(np.concatenate([adata.uns[prefix]["classes"] for adata in adatas]))
    for adata in adatas:
        probabilities = np.zeros((adata.n_obs, len(classes)), np.float32)
        class_indices = pd.Index(classes).get_indexer(adata.uns[prefix]["classes"])
        probabilities[:, class_indices] = adata.obsm[key]
        adata.obsm[key] = probabilities
    return classes
